"""Random graphs for the property tests."""

from hypothesis import strategies as st


@st.composite
def graphs(draw, weights=None, most_vertices=24):
    """(ids, edges, directed), with loops, repeats and isolated vertices."""
    kind = draw(st.sampled_from([st.integers(-40, 40), st.text("abé0", min_size=1, max_size=9)]))
    ids = draw(st.lists(kind, min_size=1, max_size=most_vertices, unique=True))
    end = st.sampled_from(ids)
    edge = st.tuples(end, end, st.integers(0, 9).map(float) if weights is None else weights)
    edges = draw(st.lists(edge, min_size=draw(st.integers(0, 2 * len(ids))), max_size=80))
    return sorted(ids), edges, draw(st.booleans())

"""What a vertex can read of others: `edges_of`, `value_of` and indices; and `id_map`, which searches rest on."""

import math
from typing import NamedTuple

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import graphs

import pregel
from pregel.testing import run_vertex


class Seen(NamedTuple):
    reached: int = 0
    last: pregel.Id = None
    hops: int = 0
    heard: float = 0.0
    next: pregel.Id = None


@pregel.program(value=Seen, reads_edges=True, reads_values=True)
def look_around(v, messages):
    """Every third vertex sleeps after the search, so that a value must outlast the supersteps that leave it alone."""
    if v.superstep == 0:
        hops = v.id_map(0)
        hops[v.id] = 0
        for id in hops:
            for edge in v.edges_of(id):
                if edge.target not in hops:
                    hops[edge.target] = hops[id] + 1
        following = v.id_at((v.index_of(v.id) + 1) % v.num_vertices)
        v.value = Seen(len(hops), next(reversed(hops)), sum(count for _, count in hops.items()), len(hops), following)
    else:
        edges = v.edges_of(v.value.next, "in")
        v.value = v.value._replace(heard=sum(edge.weight + v.value_of(edge.source).heard for edge in edges))
    if v.superstep == v.index_of(v.id) % 3 * 2:
        v.vote_to_halt()


@settings(max_examples=15)
@given(graphs(), st.sampled_from([0, 2, 3]), st.sampled_from(["compiled", "python"]))
@pytest.mark.also_on_cluster
def test_they_are_what_a_plain_loop_sees(drawn, workers, mode):
    ids, edges, directed = drawn
    ids, edges = list(range(0, 2 * len(ids), 2)), [(2 * ids.index(a), 2 * ids.index(b), w) for a, b, w in edges]
    arcs = sorted(edges + [(b, a, w) for a, b, w in edges if a != b and not directed])
    theirs = nx.DiGraph([arc[:2] for arc in arcs])
    theirs.add_nodes_from(ids)
    hops = {id: nx.single_source_shortest_path_length(theirs, id) for id in ids}
    following, heard = dict(zip(ids, ids[1:] + ids[:1], strict=True)), {id: len(hops[id]) for id in ids}
    for superstep in range(1, 5):
        awake = [id for at, id in enumerate(ids) if superstep <= at % 3 * 2]
        heard |= {id: sum(w + heard[a] for a, b, w in arcs if b == following[id]) for id in awake}
    expected = {id: (len(own), [*own][-1], sum(own.values()), heard[id], following[id]) for id, own in hops.items()}
    graph = pregel.Graph.from_edges(edges, directed=directed, vertices=ids)
    assert pregel.run(look_around, graph, workers=workers, mode=mode).to_dict() == expected
    alone = run_vertex(
        look_around, other_edges=edges, directed=directed, other_values=dict.fromkeys(ids, Seen(0, 0, 0, 0, 0))
    )
    assert alone.value[:3] == expected[0][:3]


@pytest.mark.also_on_cluster
def test_values_are_read_after_a_resume_and_by_a_watch(tmp_path, mode):
    graph, options = pregel.read("sample:karate"), {"mode": mode, "checkpoint": tmp_path}
    whole = pregel.run(look_around, graph, mode=mode, watch=[2], workers=2)
    pregel.run(look_around, graph, max_supersteps=3, workers=3, **options)
    rest = pregel.run(look_around, graph, workers=2, **options)
    assert (rest.resumed_from, rest.to_dict()) == (3, whole.to_dict())
    assert whole.trace[-1].value == whole.to_dict()[2]


def test_edges_attributes_and_values_follow_a_change_to_the_graph(mode):
    @pregel.program(value=int, reads_edges=True, reads_values=True)
    def rewire(v, messages):
        if v.superstep == 0 and v.id == "c":
            v.add_vertex("a", 500)
            v.add_edge("a")
        v.value = sum((edge["size"] or 0) + v.value_of(edge.target) for edge in v.edges_of("c"))

    edges = {"source": ["b", "c"], "target": ["c", "d"], "size": [1, 20]}
    graph = pregel.Graph.from_edges(pl.DataFrame(edges), edge_attributes=True)
    result = pregel.run(rewire, graph, mode=mode, workers=2, max_supersteps=2)
    assert result.to_dict() == dict.fromkeys("abcd", 20 + 20 + 500)


def test_id_maps_are_apart_start_empty_and_keep_every_number(mode):
    @pregel.program(value=list[float])
    def fill(v, messages, odd):
        maps = [v.id_map(-1.0) for _ in range(6)]
        flags, before = v.id_map(True), [each[1] for each in maps]
        for at, each in enumerate(maps):
            each[1] = odd[at]
        flags[2] = False
        v.value = before[:1] + [each[1] for each in maps] + [flags[1], flags[2], len(flags)]
        flags.clear()
        v.value.append(2 in flags)
        v.vote_to_halt()

    odd = np.array([0.0, -0.0, math.inf, -1.0, 5e-324, np.array(-1).view(float)])
    for row in pregel.run(fill, pregel.Graph.from_edges([(1, 2)]), params={"odd": odd}, mode=mode).to_dict().values():
        assert repr(row) == repr([-1.0, *odd.tolist(), 1.0, 0.0, 1.0, 0.0])


def misuse(v, messages, how):
    if how == 0:
        v.edges_of(v.id)
    elif how == 1:
        v.value_of(v.id)
    elif how == 2:
        v.id_at(-1)
    elif how == 3:
        v.id_map(0)[v.id] = 0.5
    elif how == 4:
        v.id_map(0)[7] = 1
    else:
        v.id_map(None)


def test_misuse_is_named(mode):
    causes = "reads_edges=True", "reads_values=True", "index -1", "must be an int", "the id 7", "default of an id map"
    for how, cause in enumerate(causes):
        with pytest.raises(pregel.ProgramError, match=cause):
            pregel.run(
                pregel.program(value=int)(misuse), pregel.Graph.from_edges([(1, 2)]), params={"how": how}, mode=mode
            )
    with pytest.raises(pregel.ProgramError, match="reads_values needs"):
        pregel.program(value=list[int], reads_values=True)

"""Modularity: the share of the weight that lies within communities, less the share that chance would put there.

Newman, "Modularity and Community Structure in Networks", 2006. Leicht and Newman, "Community Structure in Directed
Networks", 2008.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Unpack

import pregel
from mapreduce.errors import brief

from ._arguments import check_call, number, uses_weights


class Ends(NamedTuple):
    leaving: float
    entering: float


def add(a: Ends, b: Ends) -> Ends:
    return Ends(a.leaving + b.leaving, a.entering + b.entering)


@pregel.program(
    value=int,
    message=Ends,
    combine=add,
    aggregators={"all": "sum", "within": "sum", "chance": "sum"},
    reads_values=True,
)
def weigh(v: pregel.Vertex, messages: Sequence[Ends], weighted: bool, directed: bool) -> None:
    """A value is a community's number. The vertex with that index adds up its members' degrees."""
    v.vote_to_halt()
    if messages:
        v.aggregate("chance", messages[0].leaving * messages[0].entering)
        return
    leaving = within = 0.0
    for edge in v.out_edges:
        weight = (edge.weight if weighted else 1.0) * (1 + (edge.target == v.id and not directed))
        leaving, within = leaving + weight, within + weight * (v.value_of(edge.target) == v.value)
    entering = sum(edge.weight if weighted else 1.0 for edge in v.in_edges) if directed else leaving
    v.aggregate("all", leaving)
    v.aggregate("within", within)
    v.send(v.id_at(v.value), Ends(leaving, entering))


def _numbered(graph: pregel.Graph, communities: Any) -> Any:
    """A table of every id, and its community's number."""
    import polars as pl

    if isinstance(communities, Mapping):
        numbers: dict[Any, int] = {}
        labels = [None if each is None else numbers.setdefault(each, len(numbers)) for each in communities.values()]
        communities = pl.DataFrame({"id": list(communities), "community": labels}, strict=False)
    elif not hasattr(communities, "to_polars") and not hasattr(communities, "columns"):
        raise pregel.InputError(f"communities must be a result, a mapping or a table, not {brief(communities)}")
    table = communities.to_polars() if hasattr(communities, "to_polars") else pl.DataFrame(communities)
    if table.width != 2 and "community" not in table.columns[1:]:
        raise pregel.InputError("communities: the table must have two columns, or one that is named `community`")
    label = pl.nth(1) if table.width == 2 else pl.col("community")
    table = table.select(id=pl.nth(0), community=label.rank("dense").cast(pl.Int64) - 1).drop_nulls("community")
    if len(table) < graph.num_vertices:
        lacking = next(iter(sorted(set(graph.ids) - set(table["id"]))))
        raise pregel.InputError(f"communities: vertex {brief(lacking)} has none")
    return table


def modularity(
    graph: pregel.Graph,
    communities: Any,
    weighted: bool = False,
    resolution: float = 1.0,
    **options: Unpack[pregel.RunOptions],
) -> float:
    """Measure how well communities divide a graph. It gives a number up to 1, which is 0 for chance or no edges.

    Parameters
    ----------
    graph : Graph
        Direction counts. To ignore it, as `louvain` does, pass ``graph.to_undirected("keep")``.
    communities : Result, mapping or table
        From every id to any label.
    weighted, resolution
        As for `louvain`.
    **options
        Those of `pregel.run`, but ``values``, ``watch`` and ``max_supersteps``.

    Raises
    ------
    InputError
        If a vertex has no community, an id is no vertex's, a weight is not finite, or an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> graph = pregel.Graph.from_edges([(1, 2), (3, 4)], directed=False)
    >>> pregel.algorithms.modularity(graph, {1: "a", 2: "a", 3: "b", 4: "b"})
    0.5
    """
    check_call("modularity", graph, options)
    if options.get("max_supersteps") is not None or options.get("watch"):
        raise pregel.InputError("modularity gives only a number, so it cannot take max_supersteps or watch")
    params = {"weighted": uses_weights("modularity", graph, weighted, "finite", options), "directed": graph.directed}
    resolution, options["values"] = number("resolution", resolution), _numbered(graph, communities)
    try:
        steps = pregel.run(weigh, graph, params=params, **options).steps
    except pregel.InputError as error:
        raise pregel.InputError(re.sub("^values", "communities", str(error))) from None
    total, within, chance = (sum(step.aggregated[name] for step in steps) for name in ("all", "within", "chance"))
    return within / total - resolution * chance / total / total if total else 0.0

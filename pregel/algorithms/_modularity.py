"""Modularity: the share of the weight that lies within communities, less the share that chance would put there.

Newman, "Modularity and Community Structure in Networks", 2006. Leicht and Newman, "Community Structure in Directed
Networks", 2008.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

import pregel
from mapreduce.errors import brief

from ..engine.driver.starting_values import checked_values
from ..graph.public import data_of
from ..model.schema import Schema
from ..results.result import values_of
from ._arguments import check_call, for_preparing, number, uses_weights
from ._degrees import degrees


@pregel.program(value=float, aggregators={"within": "sum"})
def weigh(v: pregel.Vertex, messages: Sequence[float], labels: Any, weighted: bool, directed: bool) -> None:
    """A value is the weight that leaves the vertex. An undirected edge is looked at from one end, and counts twice."""
    own, within = labels[v.index_of(v.id)], 0.0
    leaving = sum(edge.weight for edge in v.out_edges) if weighted else float(v.out_degree)
    for edge in v.out_edges:
        weight = edge.weight if weighted else 1.0
        if not directed and edge.target >= v.id:
            if edge.target > v.id:
                break
            leaving += weight
        within += weight * bool(labels[v.index_of(edge.target)] == own)
    v.value = leaving
    v.aggregate("within", within if directed else 2 * within)
    v.vote_to_halt()


def _from_a_table(graph: pregel.Graph, communities: Any) -> Any:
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
    try:
        checked: Any = checked_values(table, Schema(int), data_of(graph).ids)
    except pregel.InputError as error:
        raise pregel.InputError(str(error).replace("values", "communities", 1)) from None
    places, found = checked
    for lacking in np.flatnonzero(np.bincount(places, minlength=graph.num_vertices) == 0)[:1].tolist():
        raise pregel.InputError(f"communities: vertex {brief(data_of(graph).ids[lacking])} has none")
    return found


def _labels(graph: pregel.Graph, communities: Any) -> Any:
    """A number for each vertex, from 0 and below the number of vertices. A result on this graph often has those."""
    if isinstance(communities, pregel.Result) and communities.graph is graph:
        found = values_of(communities)
        is_whole = isinstance(found, np.ndarray) and found.dtype.kind in "iu" and found.ndim == 1
        if is_whole and 0 <= found.min(initial=0) <= found.max(initial=0) < graph.num_vertices:
            return found
    return _from_a_table(graph, communities)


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
    weighted, resolution = (
        uses_weights("modularity", graph, weighted, "finite", options),
        number("resolution", resolution),
    )
    labels = _labels(graph, communities)
    params = {"labels": labels.astype(np.int64), "weighted": weighted, "directed": graph.directed}
    result = pregel.run(weigh, graph, params=params, **options)
    leaving = entering = np.bincount(labels, values_of(result))
    if graph.directed:
        entering = np.bincount(labels, values_of(degrees(graph, weighted, **for_preparing(options)))["in_degree"])
    if not (total := float(leaving.sum())):
        return 0.0
    return float(
        result.steps[0].aggregated["within"] / total - resolution * (leaving / total * (entering / total)).sum()
    )

"""Triangles and local clustering. A message for each wedge would exhaust memory, so vertices read each other's lists.

Of two neighbours, the one with the longer list goes through the other's, counts what they share, and tells it.

Chiba and Nishizeki, "Arboricity and Subgraph Listing Algorithms", 1985.
"""

from collections.abc import Sequence
from typing import Unpack

import pregel

from ..results.result import named
from ._arguments import check_call


def is_lesser(v: pregel.Vertex, other: pregel.Id) -> bool:
    """Whether it has the shorter list. Ids break ties, so that each pair meets once."""
    return (len(v.neighbors_of(other, "both")), other) < (len(v.neighbors_of(v.id, "both")), v.id)


@pregel.program(value=int, combine="sum", reads_neighbors=True)
def count_triangles(v: pregel.Vertex, messages: Sequence[int]) -> None:
    if v.superstep:
        v.value = (v.value + sum(messages)) // 2  # each has two sides that end here
        v.vote_to_halt()
        return
    for other in v.neighbors_of(v.id, "both"):
        if is_lesser(v, other) and (count := v.count_shared_neighbors(other, "both", "both")):
            v.value += count
            v.send(other, count)


@pregel.program(value=float, message=int, combine="sum", reads_neighbors=True)
def share_of_links(v: pregel.Vertex, messages: Sequence[int], directed: bool) -> None:
    """A vertex's links are the edges from one of its neighbours to another."""
    mine = v.neighbors_of(v.id, "both")
    if v.superstep:
        v.value = (v.value + sum(messages)) / max(len(mine) * (len(mine) - 1), 1)
        v.vote_to_halt()
        return
    for other in mine:
        if is_lesser(v, other):
            links = v.count_shared_neighbors(other, "both", "out")
            v.value += links
            if links := v.count_shared_neighbors(other, "out", "both") if directed else links:
                v.send(other, links)


def triangles(graph: pregel.Graph, **options: Unpack[pregel.RunOptions]) -> pregel.Result:
    """Count the triangles at each vertex of the simple undirected graph. Column: ``triangles``.

    Parameters
    ----------
    graph : Graph
        Direction, weights, loops and repeated edges are ignored.
    **options
        Those of `pregel.run`. See `pregel.RunOptions`.

    Raises
    ------
    InputError
        If ``values`` is given, or an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> pregel.algorithms.triangles(pregel.Graph.from_edges([(1, 2), (2, 3), (3, 1), (3, 4)])).to_dict()
    {1: 1, 2: 1, 3: 1, 4: 0}
    """
    check_call("triangles", graph, options)
    return named(pregel.run(count_triangles, graph, **options), "triangles")


def clustering(graph: pregel.Graph, **options: Unpack[pregel.RunOptions]) -> pregel.Result:
    """Find the share of the possible edges among each vertex's neighbours that exist. Column: ``clustering``.

    Neighbours are in or out, and each direction between two of them counts, as in Graphalytics.

    Parameters
    ----------
    graph : Graph
    **options
        Those of `pregel.run`. See `pregel.RunOptions`.

    Raises
    ------
    InputError
        If ``values`` is given, or an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> pregel.algorithms.clustering(pregel.Graph.from_edges([(1, 2), (2, 3), (3, 1)])).to_dict()
    {1: 0.5, 2: 0.5, 3: 0.5}
    """
    check_call("clustering", graph, options)
    return named(pregel.run(share_of_links, graph, params={"directed": graph.directed}, **options), "clustering")

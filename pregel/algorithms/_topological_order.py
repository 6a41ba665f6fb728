"""Topological levels: what can be done first, and what must wait for it.

A vertex is ready when all those that lead to it are, and its level is that superstep. Any that never are lie on a cycle
or after one. Each of those has another before it, so going backward finds a cycle.

Kahn, "Topological Sorting of Large Networks", 1962.
"""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

import pregel
from mapreduce.errors import brief

from ..results.result import named, pieces_of
from ._arguments import check_call, for_preparing
from ._routes import ids_at

MOST_SHOWN = 12


class Cyclic(pregel.InputError):
    pass


@pregel.program(value=int, combine="sum")
def kahn(v: pregel.Vertex, messages: Sequence[int]) -> None:
    """Until it is ready, a vertex's value is minus the number of edges that it waits for."""
    v.value = v.value + sum(messages) if v.superstep else -v.in_degree
    if v.value == 0:
        v.value = v.superstep
        v.send_to_neighbors(1)
    v.vote_to_halt()


@pregel.program(value=int)
def waits_for(v: pregel.Vertex, messages: Sequence[int], levels: Any) -> None:
    v.value = next((v.index_of(edge.source) for edge in v.in_edges if levels[v.index_of(edge.source)] < 0), -1)
    v.vote_to_halt()


def _a_cycle(graph: pregel.Graph, levels: Any, options: Any) -> list[pregel.Id]:
    before = pregel.run(waits_for, graph, params={"levels": levels}, **for_preparing(options)).to_numpy()
    places: dict[int, int] = {}
    at = int(levels.argmin())
    while at not in places:
        places[at], at = len(places), int(before[at])
    cycle = list(places)[places[at] :][::-1]
    return ids_at(graph, np.roll(cycle, -int(np.argmin(cycle))))


def topological_order(graph: pregel.Graph, **options: Unpack[pregel.RunOptions]) -> pregel.Result:
    """Order the vertices so that every edge leads forward. Column: ``level``, the longest path that ends there.

    Parameters
    ----------
    graph : Graph
        It must be directed.
    **options
        Those of `pregel.run`. Under ``max_supersteps``, a vertex that was not reached has a negative level.

    Raises
    ------
    InputError
        If the graph has a cycle, which the message shows; if it is undirected; or if an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> graph = pregel.Graph.from_edges([("socks", "shoes"), ("pants", "trousers"), ("trousers", "shoes")])
    >>> pregel.algorithms.topological_order(graph).to_dict()
    {'pants': 0, 'shoes': 2, 'socks': 0, 'trousers': 1}
    """
    check_call("topological_order", graph, options)
    if not graph.directed:
        raise pregel.InputError("topological_order needs a directed graph, and this one is undirected")
    result = pregel.run(kahn, graph, **options)
    if result.ending != "limit" and any(levels.min() < 0 for levels in pieces_of(result)):
        cycle = _a_cycle(graph, result.to_numpy(), options)
        shown = [*map(brief, cycle[:MOST_SHOWN]), *[f"({len(cycle) - MOST_SHOWN:,} more)"] * (len(cycle) > MOST_SHOWN)]
        raise Cyclic(f"the graph has no topological order, because of this cycle: {' → '.join(shown)} → {shown[0]}")
    return named(result, "level", is_score=False)

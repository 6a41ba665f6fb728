"""Core numbers: the largest k for which a vertex is in a subgraph whose degrees are all k or more.

Peeling. A vertex whose degree has fallen to the level leaves, and tells its neighbours. When none
is left to tell, the master raises the level.

Batagelj and Zaversnik, "An O(m) Algorithm for Cores Decomposition of Networks", 2003.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pregel


class Peel(NamedTuple):
    core: int = -1
    degree: int = 0


def neighbours(v: pregel.Vertex) -> Iterator[pregel.Id]:
    """Each once, and not the vertex itself: a merge of two ordered lists."""
    outward, inward, last = v.out_edges, v.in_edges, v.id
    ahead = behind = 0
    while ahead < len(outward) or behind < len(inward):
        if behind == len(inward) or (ahead < len(outward) and outward[ahead].target < inward[behind].source):
            other, ahead = outward[ahead].target, ahead + 1
        else:
            other, behind = inward[behind].source, behind + 1
        if other != last and other != v.id:
            yield other
        last = other


@pregel.program(value=Peel, message=int, combine="sum", aggregators={"lowest": "min"})
def peel(v: pregel.Vertex, messages: Sequence[int], simple: bool, level: int = 0) -> None:
    if v.value.core < 0:
        if v.superstep:
            degree = v.value.degree - sum(messages)
        else:
            degree = v.out_degree if simple else sum(1 for _ in neighbours(v))
        v.value = Peel(level if degree <= level else -1, degree)
        if degree > level:
            v.aggregate("lowest", degree)
        elif simple:
            v.send_to_neighbors(1)
        else:
            for other in neighbours(v):
                v.send(other, 1)
    v.vote_to_halt()


@peel.master
def raise_level(step: Any) -> None:
    """A degree only falls, and each fall is seen, so no vertex is below the lowest since all were woken."""
    lowest = min(step.params.pop("lowest", float("inf")), step.aggregated["lowest"])
    if step.messages:
        step.params["lowest"] = lowest
    elif lowest < float("inf"):
        step.params["level"] = int(lowest)
        step.wake_all()


def core_numbers(graph: pregel.Graph, **options: Any) -> pregel.Result:
    """Find each vertex's core number in the simple undirected graph. Column: ``core``.

    Examples
    --------
    >>> core_numbers(pregel.Graph.from_edges([(1, 2), (2, 3), (3, 1), (3, 4)])).to_dict()
    {1: 2, 2: 2, 3: 2, 4: 1}
    """
    facts = graph.describe() if isinstance(graph, pregel.Graph) else None
    simple = facts is not None and not facts.directed and facts._is_simple
    return pregel.run(peel, graph, params={"simple": simple}, **options)._field("core", "core")

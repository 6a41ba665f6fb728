"""Core numbers: the largest k for which a vertex is in a subgraph whose degrees are all k or more.

Peeling. A vertex whose degree has fallen to the level leaves, and its neighbours' degrees fall. When none
has left, the level rises to the lowest degree.

That is hundreds of short waves, so on a graph of moderate size one vertex does it all (`peel_alone`). In `peel`
each wave is a superstep. Only vertices that are near the level stay awake, and the master wakes the others when those
run out.

Batagelj and Zaversnik, "An O(m) Algorithm for Cores Decomposition of Networks", 2003.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Unpack

import pregel

from ..graph.public import data_of
from ..results.result import named
from ._methods import first_that_resumes, suits_one_vertex

LONG_RUN = 12  # waves, after which waiting vertices sleep: a path has as many waves as vertices


class Peel(NamedTuple):
    core: int = -1
    degree: int = 0


def neighbours(id: pregel.Id, outward: Sequence[pregel.Edge], inward: Sequence[pregel.Edge]) -> Iterator[pregel.Id]:
    """Each once, and not the vertex itself: a merge of two ordered lists."""
    ahead, behind, last = 0, 0, id
    while ahead < len(outward) or behind < len(inward):
        if behind == len(inward) or (ahead < len(outward) and outward[ahead].target < inward[behind].source):
            other, ahead = outward[ahead].target, ahead + 1
        else:
            other, behind = inward[behind].source, behind + 1
        if other != last and other != id:
            yield other
        last = other


@pregel.program(value=Peel, message=int, combine="sum", aggregators={"level": "max", "lowest": "min", "wave": "max"})
def peel(v: pregel.Vertex, messages: Sequence[int], simple: bool, near: int = -1) -> None:
    if v.value.core >= 0:
        v.vote_to_halt()
        return
    if v.superstep:
        degree = v.value.degree - sum(messages)
    else:
        degree = v.out_degree if simple else sum(1 for _ in neighbours(v.id, v.out_edges, v.in_edges))
    # Which wave of leavers came last at this level; negative if none did.
    wave, lowest = v.aggregated("wave"), v.aggregated("lowest")
    level = v.aggregated("level") if wave > 0 else lowest if lowest <= near else -1.0
    v.value = Peel(int(level) if degree <= level else -1, degree)
    if degree > level:
        v.aggregate("lowest", degree)
        if degree > abs(near) or wave >= LONG_RUN:
            v.vote_to_halt()
        return
    v.aggregate("level", level)
    v.aggregate("wave", max(wave, 0.0) + 1)
    if simple:
        v.send_to_neighbors(1)
    else:
        for other in neighbours(v.id, v.out_edges, v.in_edges):
            v.send(other, 1)
    v.vote_to_halt()


@peel.master
def wake_the_rest(step: pregel.Step) -> None:
    """After everyone has run in one superstep, the lowest degree is exact. Until then, `near` is negative."""
    params, lowest, wave = step.params, step.aggregated["lowest"], step.aggregated["wave"]
    everyone, dozing = params.get("everyone", step.superstep == 0), params.get("dozing", False)
    params["everyone"], params["dozing"] = False, step.messages > 0 and (dozing or wave >= LONG_RUN)
    if step.messages:
        return
    near = abs(params["near"])
    if everyone and near > 1 and lowest <= near:
        params["near"] = near  # and those are awake already
    elif everyone and lowest < math.inf:
        params["near"] = int(lowest) * 4 // 3 + 1
        step.wake_all()
    elif not everyone and (dozing or wave > 0 or lowest > params["near"]):
        params["near"], params["everyone"] = -near if dozing else -(near * 4 // 3 + 2), True
        step.wake_all()


def peel_all(v: pregel.Vertex, simple: bool) -> None:
    """A degree goes on falling after its vertex has left, so that it comes down to the level only once."""
    degrees, staying, level = v.id_map(0), [v.id_at(index) for index in range(v.num_vertices)], -1
    for id in staying:
        degrees[id] = v.value_of(id)
    while staying:
        level, kept, leaving = level + 1, 0, staying[:0]
        for id in staying:
            staying[kept] = id
            kept += degrees[id] > level
            if degrees[id] == level:
                leaving.append(id)
        del staying[kept:]
        for id in leaving:
            v.send(id, level)
            if simple:
                for edge in v.edges_of(id):
                    degrees[edge.target] = left = degrees[edge.target] - 1
                    if left == level:
                        leaving.append(edge.target)
            else:
                for other in neighbours(id, v.edges_of(id), v.edges_of(id, "in")):
                    degrees[other] = left = degrees[other] - 1
                    if left == level:
                        leaving.append(other)


@pregel.program(value=int, combine="sum", reads_edges=True, reads_values=True)
def peel_alone(v: pregel.Vertex, messages: Sequence[int], simple: bool) -> None:
    if v.superstep == 0:
        v.value = v.out_degree if simple else sum(1 for _ in neighbours(v.id, v.out_edges, v.in_edges))
        if v.index_of(v.id) == 0:
            return
    elif v.superstep == 1:
        peel_all(v, simple)
    else:
        v.value = messages[0]
    v.vote_to_halt()


def core_numbers(graph: pregel.Graph, **options: Unpack[pregel.RunOptions]) -> pregel.Result:
    """Find each vertex's core number in the simple undirected graph. Column: ``core``.

    Parameters
    ----------
    graph : Graph
        Direction, weights, loops and repeated edges are ignored.
    **options
        Those of `pregel.run`. See `pregel.RunOptions`.

    Raises
    ------
    InputError
        If an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> pregel.algorithms.core_numbers(pregel.Graph.from_edges([(1, 2), (2, 3), (3, 1), (3, 4)])).to_dict()
    {1: 2, 2: 2, 3: 2, 4: 1}
    """
    facts = data_of(graph).description
    params = {"simple": not facts.directed and facts._is_simple}

    def alone() -> pregel.Result:
        return named(pregel.run(peel_alone, graph, params=params, **options), "core")

    def in_waves() -> pregel.Result:
        return named(pregel.run(peel, graph, params=params, **options), "core", field="core")

    is_alone = suits_one_vertex(graph, options) and options.get("values") is None
    return first_that_resumes({peel_alone: alone, peel: in_waves} if is_alone else {peel: in_waves, peel_alone: alone})

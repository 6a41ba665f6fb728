"""Strongly connected components.

`search` is for a graph of moderate size. If that is dense, it most likely has one large component, which is all that
the best connected vertex both reaches and is reached from. Two breadth-first searches find it without looking at most
edges. One vertex then finds all other components, in one depth-first search.

Slota, Rajamanickam and Madduri, "BFS and Coloring-Based Parallel Algorithms for Strongly Connected Components and
Related Problems", IPDPS 2014. Tarjan, "Depth-First Search and Linear Graph Algorithms", 1972.

In `colour`, each vertex takes the lowest rank that can reach it as its colour. One that keeps its own is a root,
and its component is all of that colour that reach it. Those leave, and the rest start again. Ranks
are shuffled, since with ids in their place a chain of components would take a round for each.

Orzan, "On Distributed Verification and Verified Distribution", 2004.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Unpack

import numpy as np

import pregel

from ..graph.public import data_of
from ..results.result import dataset_near, values_of, with_values
from ._arguments import check_call, for_preparing
from ._methods import first_that_resumes, suits_one_vertex

START, FORWARD, TURN, BACKWARD, REST, END = range(6)
DENSE = 8  # edges for each vertex
UNSEEN, REACHED, JOINED = 2**34, 2**33, 2**32  # a value or a message is one of these, or the index of a lowest member


def search_the_rest(v: pregel.Vertex) -> None:
    """Tarjan's method. A vertex's entry is its place on the stack, or the lowest place that it is known to reach."""
    lows, stack, path = v.id_map(0), [v.id], [(v.id, 0, 0)]  # the first of each only gives the list its type
    for index in range(v.num_vertices):
        id = v.id_at(index)
        if id in lows or v.value_of(id) <= JOINED:
            continue
        at, place = 0, len(stack)
        lows[id] = low = place
        stack.append(id)
        while True:
            edges = v.edges_of(id)
            while at < len(edges):
                other, at = edges[at].target, at + 1
                if other in lows:
                    low = min(low, lows[other])
                elif v.value_of(other) <= JOINED:
                    lows[other] = UNSEEN
                else:
                    lows[id] = low
                    path.append((id, at, place))
                    id, edges, at, place = other, v.edges_of(other), 0, len(stack)
                    lows[id] = low = place
                    stack.append(id)
            if low == place:
                lowest = v.index_of(min(stack[member] for member in range(place, len(stack))))
                while len(stack) > place:
                    lows[member := stack.pop()] = UNSEEN
                    if v.index_of(member) != lowest:
                        v.send(member, lowest)
            else:
                lows[id] = low
            if len(path) == 1:
                break
            id, at, place = path.pop()
            low = min(low, lows[id])


@pregel.program(
    value=int,
    combine="min",
    aggregators={"pivot": "max", "lowest": "min"},
    best_first=True,
    reads_edges=True,
    reads_values=True,
)
def search(v: pregel.Vertex, messages: Sequence[int], phase: int = START, pivot: int = 0) -> None:
    index = v.index_of(v.id)
    is_called = index == pivot or len(messages) > 0
    if phase == START:
        v.value = UNSEEN
        if v.num_edges > DENSE * v.num_vertices:
            v.aggregate("pivot", min(v.in_degree * v.out_degree, 2**20) * JOINED + index)
    elif phase == FORWARD and v.value == UNSEEN and is_called:
        v.value = REACHED
        v.send_to_neighbors(REACHED)
    elif phase == BACKWARD and v.value == REACHED and is_called:
        v.value = JOINED
        v.send_to_neighbors(JOINED, direction="in")
    elif phase == REST:
        if v.value == JOINED:
            v.aggregate("lowest", index)
        if index == pivot:
            search_the_rest(v)
    elif phase == END:
        v.value = int(v.aggregated("lowest")) if v.value == JOINED else min(index, min(messages, default=index))
    v.vote_to_halt()


@search.master
def next_search(step: pregel.Step) -> None:
    phase = step.params["phase"]
    if phase == END or (step.messages and phase != REST):
        return
    if phase == START and step.aggregated["pivot"] >= 0:
        step.params["phase"], step.params["pivot"] = FORWARD, int(step.aggregated["pivot"]) % JOINED
    else:
        step.params["phase"] = BACKWARD if phase == FORWARD else END if phase == REST else REST
    step.wake_all()


class Colouring(NamedTuple):
    rank: int
    colour: int
    done: bool


@pregel.program(value=Colouring, message=int, combine="min", aggregators={"left": "sum"})
def colour(v: pregel.Vertex, messages: Sequence[int], phase: int = START) -> None:
    paint(v, messages, phase)


@pregel.program(value=Colouring, message=int, combine="min", aggregators={"left": "sum"})
def colour_by_lot(v: pregel.Vertex, messages: Sequence[int], phase: int = START) -> None:
    """Each vertex draws its own rank, so no process need hold them all. The lower half of it is the index."""
    if v.superstep == 0:
        v.value = Colouring(int(v.random() * 2**31) * JOINED + v.index_of(v.id), 0, False)
    paint(v, messages, phase)


@pregel.program(value=int)
def keep(v: pregel.Vertex, messages: Sequence[int]) -> None:
    v.vote_to_halt()


def paint(v: pregel.Vertex, messages: Sequence[int], phase: int) -> None:
    v.vote_to_halt()
    rank, own, done = v.value
    if done:
        return
    if phase == START:
        trivial = not (v.in_degree and v.out_degree)
        v.value = Colouring(rank, rank, trivial)
        if not trivial:
            v.send_to_neighbors(rank)
            v.aggregate("left", 1)
    elif phase == FORWARD:
        if messages[0] < own:
            v.value = Colouring(rank, messages[0], False)
            v.send_to_neighbors(messages[0])
    elif own == (rank if phase == TURN else -messages[0]):
        # No successor has a higher colour, so the highest that arrives is this one, if any is.
        v.value = Colouring(rank, own, True)
        v.send_to_neighbors(-own, direction="in")


@colour.master
@colour_by_lot.master
def next_phase(step: pregel.Step) -> None:
    phase = step.params["phase"]
    if phase == START and not step.aggregated["left"]:
        return
    if step.messages:
        step.params["phase"] = FORWARD if phase <= FORWARD else BACKWARD
    else:
        step.params["phase"] = TURN if phase <= FORWARD else START
        step.wake_all()


def strongly_connected_components(graph: pregel.Graph, **options: Unpack[pregel.RunOptions]) -> pregel.Result:
    """Label each vertex with the smallest id that it can reach and be reached from. Column: ``component``.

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
    >>> graph = pregel.Graph.from_edges([(1, 2), (2, 3), (3, 2)])
    >>> pregel.algorithms.strongly_connected_components(graph).to_dict()
    {1: 1, 2: 2, 3: 2}
    """
    check_call("strongly_connected_components", graph, options)
    methods = {search: _by_search, colour: _by_colouring, colour_by_lot: _by_lot}
    is_spread = data_of(graph).ids.stay_on_nodes and options.get("max_supersteps") is None
    first = search if suits_one_vertex(graph, options) else colour_by_lot if is_spread else colour
    return first_that_resumes({each: partial(methods[each], graph, options) for each in (first, *methods)})


def _by_lot(graph: pregel.Graph, options: pregel.RunOptions) -> pregel.Result:
    import polars as pl

    table = dataset_near(result := pregel.run(colour_by_lot, graph, **options))
    smallest = table.group_by("colour").agg(smallest=(pl.col("rank") % JOINED).min())
    labels = table.select("id", "colour").join(smallest, on="colour").select("id", "smallest")
    placed = pregel.run(keep, graph, **for_preparing(options) | {"values": labels})
    return with_values(result, "component", placed, kind=pregel.Id)


def _by_search(graph: pregel.Graph, options: pregel.RunOptions) -> pregel.Result:
    result = pregel.run(search, graph, **options)
    found = values_of(result)
    if result.ending == "limit":  # only when another call's checkpoint is resumed
        found = np.where(found < JOINED, found, np.arange(len(found)))
    return with_values(result, "component", found, kind=pregel.Id)


def _by_colouring(graph: pregel.Graph, options: pregel.RunOptions) -> pregel.Result:
    import polars as pl

    ranks = np.random.RandomState(0).permutation(graph.num_vertices)  # whose numbers NumPy never changes
    values = pl.DataFrame({"id": data_of(graph).ids.series(), "rank": ranks, "colour": ranks, "done": False})
    result = pregel.run(colour, graph, **options | {"values": values[: len(ranks)]})
    colours, smallest = result.to_numpy()["colour"], np.full(len(ranks), len(ranks), np.uint32)
    np.minimum.at(smallest, colours, np.arange(len(ranks), dtype=np.uint32))
    return with_values(result, "component", smallest[colours], kind=pregel.Id)

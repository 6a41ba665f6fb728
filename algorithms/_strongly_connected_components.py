"""Strongly connected components, by colouring.

Each vertex takes the lowest rank that can reach it as its colour. One that keeps its own is a root,
and its component is all of that colour that reach it. Those leave, and the rest start again. Ranks
are shuffled, since with ids in their place a chain of components would take a round for each.

Orzan, "On Distributed Verification and Verified Distribution", 2004.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import pregel

from ..engine.running import check_graph_and_limit
from ..result import Column
from ..schema import Schema

START, FORWARD, TURN, BACKWARD = range(4)


class Colouring(NamedTuple):
    rank: int
    colour: int
    done: bool


@pregel.program(value=Colouring, message=int, combine="min", aggregators={"left": "sum"})
def colour(v: pregel.Vertex, messages: Sequence[int], phase: int = START) -> None:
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
def next_phase(step: Any) -> None:
    phase = step.params["phase"]
    if phase == START and not step.aggregated["left"]:
        return
    if step.messages:
        step.params["phase"] = FORWARD if phase <= FORWARD else BACKWARD
    else:
        step.params["phase"] = TURN if phase <= FORWARD else START
        step.wake_all()


def strongly_connected_components(graph: pregel.Graph, **options: Any) -> pregel.Result:
    """Label each vertex with the smallest id that it can reach and be reached from. Column: ``component``.

    Examples
    --------
    >>> strongly_connected_components(pregel.Graph.from_edges([(1, 2), (2, 3), (3, 2)])).to_dict()
    {1: 1, 2: 2, 3: 2}
    """
    import polars as pl

    check_graph_and_limit(graph, None)
    if options.pop("values", None) is not None:
        raise pregel.InputError("strongly_connected_components sets its own starting values")
    ranks = np.random.RandomState(0).permutation(graph.num_vertices)  # whose numbers NumPy never changes
    values = pl.DataFrame({"id": graph._ids.series(), "rank": ranks, "colour": ranks, "done": False})
    result = pregel.run(colour, graph, values=values[: len(ranks)], **options)
    colours, smallest = result._column.values["colour"], np.full(len(ranks), len(ranks), np.uint32)
    np.minimum.at(smallest, colours, np.arange(len(ranks), dtype=np.uint32))
    result._column = Column(smallest[colours], Schema(pregel.Id), "component")
    return result

"""Strongly connected components, by colouring.

Each vertex takes the lowest rank that can reach it as its colour. One that keeps its own is a root,
and its component is all of that colour that reach it. Those leave, and the rest start again. Ranks
are shuffled, since with ids in their place a chain of components would take a round for each.

Orzan, "On Distributed Verification and Verified Distribution", 2004.
"""

from collections.abc import Sequence
from typing import NamedTuple, Unpack

import numpy as np

import pregel

from ..graph.public import data_of
from ..results.result import with_values
from ._arguments import check_call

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
    import polars as pl

    check_call("strongly_connected_components", graph, options)
    ranks = np.random.RandomState(0).permutation(graph.num_vertices)  # whose numbers NumPy never changes
    values = pl.DataFrame({"id": data_of(graph).ids.series(), "rank": ranks, "colour": ranks, "done": False})
    options["values"] = values[: len(ranks)]
    result = pregel.run(colour, graph, **options)
    colours, smallest = result.to_numpy()["colour"], np.full(len(ranks), len(ranks), np.uint32)
    np.minimum.at(smallest, colours, np.arange(len(ranks), dtype=np.uint32))
    return with_values(result, "component", smallest[colours], kind=pregel.Id)

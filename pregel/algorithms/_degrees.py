"""Degrees: how many edges enter and leave each vertex, or how much weight."""

from collections.abc import Sequence
from typing import NamedTuple, Unpack

import pregel

from ._arguments import check_call, flag


class Degrees(NamedTuple):
    in_degree: int
    out_degree: int


class Strengths(NamedTuple):
    in_degree: float
    out_degree: float


@pregel.program(value=Degrees)
def count_edges(v: pregel.Vertex, messages: Sequence[Degrees], count_loops_twice: bool) -> None:
    loops = sum(edge.target == v.id for edge in v.out_edges) if count_loops_twice else 0
    v.value = Degrees(v.in_degree + loops, v.out_degree + loops)
    v.vote_to_halt()


@pregel.program(value=Strengths)
def add_weights(v: pregel.Vertex, messages: Sequence[Strengths], directed: bool) -> None:
    inward = outward = 0.0
    if directed:
        for edge in v.in_edges:
            inward += edge.weight
        for edge in v.out_edges:
            outward += edge.weight
    else:
        for edge in v.out_edges:
            inward = outward = outward + edge.weight * (1 + (edge.target == v.id))
    v.value = Strengths(inward, outward)
    v.vote_to_halt()


def degrees(graph: pregel.Graph, weighted: bool = False, **options: Unpack[pregel.RunOptions]) -> pregel.Result:
    """Count each vertex's edges. Columns: ``in_degree`` and ``out_degree``.

    In an undirected graph the two are equal, and a loop counts twice.

    Parameters
    ----------
    graph : Graph
    weighted : bool
        Add up their weights instead.
    **options
        Those of `pregel.run`. See `pregel.RunOptions`.

    Raises
    ------
    InputError
        If ``values`` is given, or an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> pregel.algorithms.degrees(pregel.Graph.from_edges([(1, 2), (1, 3)])).to_dict()[1]
    Degrees(in_degree=0, out_degree=2)
    """
    check_call("degrees", graph, options)
    if flag("weighted", weighted):
        return pregel.run(add_weights, graph, params={"directed": graph.directed}, **options)
    twice = graph.describe().self_loops > 0 and not graph.directed
    return pregel.run(count_edges, graph, params={"count_loops_twice": twice}, **options)

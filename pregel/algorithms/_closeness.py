"""Closeness and harmonic centrality: how near the others are to each vertex.

Exactly, by a search backward from each vertex. Or approximately: each vertex keeps a HyperLogLog sketch of those that
can reach it in so many hops, and its growth in a superstep tells how many are just that far.

Wasserman and Faust, "Social Network Analysis", 1994. Boldi and Vigna, "In-Core Computation of Geometric Centralities
with HyperBall", 2013.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

import pregel

from ..model.blobs import Blobs
from ..results.result import mapped, named
from ._arguments import check_call, flag, options_for, uses_weights
from ._searches import deal, nearest_first, own_sources, steps_of_search

REGISTERS = 256  # for a typical error of 6.5%
POWERS = 0.5 ** np.arange(256)


@pregel.program(value=float, combine="sum", reads_edges=True)
def measure(
    v: pregel.Vertex, messages: Sequence[float], sources: Any, hosts: Any, turns: int, weighted: bool, harmonic: bool
) -> None:
    v.value += sum(messages)
    if not (own := own_sources(v, sources, hosts, turns)):
        return
    distances = v.id_map(math.inf)
    for source in own:
        total = 0.0
        if weighted:
            for distance, _ in nearest_first(v, source, "in", distances):
                total += 1 / distance if harmonic and distance else distance
        else:
            distances.clear()
            distances[source] = 0.0
            for id, distance in distances.items():
                total += 1 / distance if harmonic and distance else distance
                for edge in v.edges_of(id, "in"):
                    if edge.source not in distances:
                        distances[edge.source] = distance + 1
        others = len(distances) - 1
        v.send(source, total if harmonic or not total else others / total * (others / (v.num_vertices - 1)))


class Ball(NamedTuple):
    harmonic: float
    size: float
    sketch: NDArray[np.uint8]


def size_of(sketch: NDArray[np.uint8]) -> float:
    total, empty = 0.0, 0
    for register in sketch:
        total, empty = total + float(POWERS[register]), empty + bool(register == 0)
    size = 0.7213 / (1 + 1.079 / REGISTERS) * REGISTERS * REGISTERS / total
    return REGISTERS * math.log(REGISTERS / empty) if empty and size < 2.5 * REGISTERS else size


@pregel.program(value=Ball, message=NDArray[np.uint8], combine="max")
def hyperball(v: pregel.Vertex, messages: Sequence[NDArray[np.uint8]]) -> None:
    v.vote_to_halt()
    if v.superstep == 0:
        sketch = np.zeros(REGISTERS, np.uint8)
        sketch[int(v.random() * REGISTERS)] = 1 + int(-math.log2(1 - v.random()))
        v.value = Ball(0.0, size_of(sketch), sketch)
    elif np.array_equal(sketch := np.maximum(v.value.sketch, messages[0]), v.value.sketch):
        return
    else:
        size = max(size_of(sketch), v.value.size)
        v.value = Ball(v.value.harmonic + (size - v.value.size) / v.superstep, size, sketch)
    v.send_to_neighbors(sketch)


def _first_fields(balls: Blobs) -> Any:
    return balls.words[balls.starts + 1].view(float)


def _exactly(name: str, graph: pregel.Graph, weighted: Any, options: Any) -> pregel.Result:
    check_call(name, graph, options)
    weighted = uses_weights(name, graph, weighted, "finite and not negative", options)
    steps = graph.num_vertices * steps_of_search(graph, weighted)
    options = options_for(steps, graph, options, name, "For an estimate by hops, use harmonic with approximate=True.")
    params = deal(graph, np.arange(graph.num_vertices), weighted, options)
    params |= {"weighted": weighted, "harmonic": name == "harmonic"}
    return named(pregel.run(measure, graph, params=params, **options), name)


def closeness(graph: pregel.Graph, weighted: bool = False, **options: Unpack[pregel.RunOptions]) -> pregel.Result:
    """Find how near the others are to each vertex. Column: ``closeness``.

    It is 1 over the mean distance from those that can reach the vertex, times their share of all the others.
    It makes a search from every vertex, and warns at the start if that may take hours.

    Parameters
    ----------
    graph : Graph
        For distances outward, pass ``graph.reverse()``.
    weighted : bool
        Take the weights as lengths. They must be finite and not negative.
    **options
        Those of `pregel.run`. See `pregel.RunOptions`.

    Raises
    ------
    InputError
        If a weight is out of its range, ``values`` is given, or an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> pregel.algorithms.closeness(pregel.Graph.from_edges([(1, 2), (2, 3)], directed=False)).top(1)
    [(2, 1.0)]
    """
    return _exactly("closeness", graph, weighted, options)


def harmonic(
    graph: pregel.Graph, weighted: bool = False, approximate: bool = False, **options: Unpack[pregel.RunOptions]
) -> pregel.Result:
    """Add up 1 over the distance from every other vertex. Column: ``harmonic``.

    It makes a search from every vertex, and warns at the start if that may take hours.

    Parameters
    ----------
    graph : Graph
        For distances outward, pass ``graph.reverse()``.
    weighted : bool
        Take the weights as lengths. They must be finite and not negative.
    approximate : bool
        Estimate it instead, typically to within 7%, in a superstep for each hop of the longest shortest path.
    **options
        Those of `pregel.run`. See `pregel.RunOptions`.

    Raises
    ------
    InputError
        If it is both weighted and approximate, a weight is out of its range, or an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> pregel.algorithms.harmonic(pregel.Graph.from_edges([(1, 2), (2, 3)])).to_dict()
    {1: 0.0, 2: 1.0, 3: 1.5}
    """
    if not flag("approximate", approximate):
        return _exactly("harmonic", graph, weighted, options)
    check_call("harmonic", graph, options)
    if flag("weighted", weighted):
        raise pregel.InputError("approximate harmonic counts hops, so it cannot be weighted")
    result = pregel.run(hyperball, graph, **options)
    return mapped(result, "harmonic", partial(_first_fields))

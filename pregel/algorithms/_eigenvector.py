"""Eigenvector and Katz centrality: a vertex counts for as much as those that link to it.

Both repeat a product with the adjacency matrix, as networkx does, and stop by its rule.

Bonacich, "Power and Centrality: A Family of Measures", 1987. Katz, "A New Status Index", 1953.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np

import pregel

from ..results.result import mapped, named, pieces_of
from ._arguments import check_call, number, uses_weights, whole_number


class NotConverged(pregel.InputError):
    pass


class Score(NamedTuple):
    eigenvector: float
    next: float  # yet to be scaled, since its length is known only a superstep later


@pregel.program(value=Score, message=float, combine="sum", aggregators={"squares": "sum", "change": "sum"})
def power_iteration(v: pregel.Vertex, messages: Sequence[float], weighted: bool, enough: float, most: int) -> None:
    """A vertex adds its own score too. That changes no eigenvector, and keeps a bipartite graph from oscillating."""
    if v.superstep == 0:
        v.value = Score(1 / v.num_vertices, 1 / v.num_vertices)
        v.aggregate("squares", 1 / v.num_vertices)
    else:
        scale = 1 / (math.sqrt(v.aggregated("squares")) or 1.0)
        v.aggregate("change", abs(v.value.next * scale - v.value.eigenvector))
        v.value = Score(v.value.next * scale, (v.value.next + sum(messages)) * scale)
        v.aggregate("squares", v.value.next * v.value.next)
    v.send_to_neighbors(v.value.next, weighted=weighted)


@power_iteration.master
def stop_when_settled(step: pregel.Step) -> None:
    if not step.active or (step.superstep > 1 and step.aggregated["change"] < step.params["enough"]):
        step.halt()
    elif step.aggregated["squares"] == math.inf:
        raise pregel.InputError("eigenvector: the weights are too large to square")
    elif step.superstep > step.params["most"]:
        raise NotConverged(
            f"eigenvector did not converge in {step.params['most']} iterations: allow more, or a larger tolerance"
        )


@pregel.program(value=float, combine="sum", aggregators={"change": "sum"})
def katz_iteration(
    v: pregel.Vertex, messages: Sequence[float], weighted: bool, enough: float, most: int, alpha: float, beta: float
) -> None:
    new = alpha * sum(messages) + beta
    v.aggregate("change", abs(new - v.value))
    v.value = new
    v.send_to_neighbors(new, weighted=weighted)


@katz_iteration.master
def stop_when_summed(step: pregel.Step) -> None:
    if not step.active or step.aggregated["change"] < step.params["enough"]:
        step.halt()
    elif step.superstep + 1 >= step.params["most"] or not step.aggregated["change"] < math.inf:
        raise NotConverged(
            f"katz did not converge in {step.superstep + 1} iterations: "
            "alpha must be below 1 over the largest eigenvalue, as 1 over the largest degree is"
        )


def _params(name: str, graph: pregel.Graph, weighted: Any, tolerance: Any, iterations: Any, options: Any) -> Any:
    check_call(name, graph, options)
    enough, most = number("tolerance", tolerance, 0) * graph.num_vertices, whole_number("iterations", iterations, 1)
    return {"weighted": uses_weights(name, graph, weighted, "finite", options), "enough": enough, "most": most}


def eigenvector(
    graph: pregel.Graph,
    weighted: bool = False,
    tolerance: float = 1e-6,
    iterations: int = 100,
    **options: Unpack[pregel.RunOptions],
) -> pregel.Result:
    """Score each vertex by the scores of those that link to it. Column: ``eigenvector``, whose squares sum to 1.

    Parameters
    ----------
    graph : Graph
        Each of several parallel edges counts.
    weighted : bool
        Multiply each link's score by its weight.
    tolerance : float
        Stop when the scores change by less than this, on average.
    iterations : int
        The most to make.
    **options
        Those of `pregel.run`. See `pregel.RunOptions`.

    Raises
    ------
    InputError
        If it does not converge, an argument or a weight is out of its range, or an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> [id for id, score in pregel.algorithms.eigenvector(pregel.read("sample:karate")).top(3)]
    [33, 0, 2]
    """
    params = _params("eigenvector", graph, weighted, tolerance, iterations, options)
    return named(pregel.run(power_iteration, graph, params=params, **options), "eigenvector", field="eigenvector")


def katz(
    graph: pregel.Graph,
    alpha: float = 0.1,
    beta: float = 1.0,
    weighted: bool = False,
    tolerance: float = 1e-6,
    iterations: int = 1000,
    **options: Unpack[pregel.RunOptions],
) -> pregel.Result:
    """Count the walks that end at each vertex, the longer ones for less. Column: ``katz``, whose squares sum to 1.

    Parameters
    ----------
    graph : Graph
        Each of several parallel edges counts.
    alpha : float
        What each step of a walk multiplies it by. It must be below 1 over the graph's largest eigenvalue.
    beta : float
        What each vertex has to start with.
    weighted, tolerance, iterations
        As for `eigenvector`.
    **options
        Those of `pregel.run`. See `pregel.RunOptions`.

    Raises
    ------
    InputError
        If it does not converge, an argument or a weight is out of its range, or an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> [id for id, score in pregel.algorithms.katz(pregel.read("sample:karate")).top(3)]
    [33, 0, 32]
    """
    params = _params("katz", graph, weighted, tolerance, iterations, options)
    params |= {"alpha": number("alpha", alpha), "beta": number("beta", beta)}
    result = pregel.run(katz_iteration, graph, params=params, **options)
    largest = max((float(np.abs(scores).max()) for scores in pieces_of(result)), default=0) or 1
    length = math.sqrt(sum(np.square(scores / largest).sum() for scores in pieces_of(result))) or 1
    return mapped(result, "katz", partial(_scaled, largest, length))


def _scaled(largest: float, length: float, scores: Any) -> Any:
    return scores / largest / length

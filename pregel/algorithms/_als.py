"""Alternating least squares: a vector for each user and each item, whose dot product estimates a rating.

The two sides take turns. Each vertex of one side hears the vectors of its neighbours, and solves for its own.
A breadth-first search tells the sides apart. The first turns have a heavier penalty: without it, a small
`regularization` often leads into a fit whose vectors grow without end.

Zhou, Wilkinson, Schreiber and Pan, "Large-Scale Parallel Collaborative Filtering for the Netflix Prize", 2008.
"""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

import pregel
from mapreduce.errors import brief

from ..results.result import dataset_near, named, pieces_of
from ._arguments import check_call, execution_of, for_preparing, number, options_for, uses_weights, whole_number
from ._bfs import bfs
from ._connected_components import connected_components
from ._routes import ids_at

Vector = np.ndarray
DAMPED, FADING = 10, 0.7  # turns, at most; and what is left of the damping after each


@pregel.program(value=int, combine="min")
def neighbour_on_own_side(v: pregel.Vertex, messages: Sequence[int]) -> None:
    """The even side tells its indices, and then the odd one."""
    if v.superstep == 0:
        v.value = -1
    if v.superstep == v["hops"] % 2:
        v.send_to_neighbors(v.index_of(v.id))
    elif v.superstep == v["hops"] % 2 + 1 and messages:
        v.value = messages[0]
    if v.superstep:
        v.vote_to_halt()


@pregel.program(value=Vector)
def alternate(v: pregel.Vertex, messages: Sequence[Any], rank: int, iterations: int, regularization: float) -> None:
    """Messages come in the order of their senders, as the edges do."""
    if v.superstep == 0:
        v.value = np.array([v.random() / rank * bool(v.out_degree) for _ in range(rank)])
        if v.out_degree:
            v.value[0] = sum(edge.weight for edge in v.out_edges) / v.out_degree
    else:
        theirs, ratings = np.array(messages), np.array([edge.weight for edge in v.out_edges])
        products, penalty = theirs.T @ theirs, regularization * len(ratings)
        if v.superstep <= min(iterations, DAMPED):
            penalty = max(penalty, FADING ** (v.superstep - 1) * float((products * np.eye(rank)).sum()) / rank)
        v.value = np.linalg.solve(products + penalty * np.eye(rank), ratings @ theirs)
    if v.superstep < 2 * iterations and (v.superstep > 0 or v["hops"] % 2 == 0):
        v.send_to_neighbors(v.value)
    v.vote_to_halt()


def _with_sides(graph: pregel.Graph, options: pregel.RunOptions) -> pregel.Graph:
    """With the attribute ``hops``, which is even on one side."""
    import polars as pl

    execution, components = execution_of(options), dataset_near(connected_components(graph, **options))
    firsts = components.filter(pl.col("id") == pl.col("component")).to_polars(**execution)["id"]
    hops = bfs(graph, firsts, **options) if len(firsts) else pl.DataFrame({"id": firsts, "hops": firsts.cast(int)})
    graph, before = graph.with_attributes(hops, **execution), 0
    for others in pieces_of(pregel.run(neighbour_on_own_side, graph, **options)):
        for at in np.flatnonzero(others >= 0)[:1]:
            one, other = map(brief, ids_at(graph, np.array([before + at, others[at]])))
            raise pregel.InputError(
                f"als needs edges that join two kinds of vertex, and {one} and {other} are joined though of one kind\n"
                'If users and items are numbered alike, read the graph with bipartite=("user", "item").'
            )
        before += len(others)
    return graph


def als(
    graph: pregel.Graph,
    rank: int = 16,
    iterations: int = 10,
    regularization: float = 0.1,
    **options: Unpack[pregel.RunOptions],
) -> pregel.Result:
    """Fit vectors to ratings, by alternating least squares. Column: ``factors``.

    The dot product of two vertices' factors estimates the weight of an edge between them. A vertex with no edges gets
    zeros. ``result.to_numpy()`` is a matrix.

    Parameters
    ----------
    graph : Graph
        Each edge joins a user and an item, in either direction, and its weight is the rating.
    rank : int
        The length of a vector.
    iterations : int
        How often each side is solved for.
    regularization : float
        The penalty on a vector's squared length, for each of its edges. It must be above 0.
    **options
        Those of `pregel.run`. See `pregel.RunOptions`.

    Raises
    ------
    InputError
        If the vertices are not of two kinds, an argument or a weight is out of its range, or an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> ratings = pregel.Graph.from_edges([(1, 1, 4), (1, 2, 2), (2, 1, 2)], bipartite=("user", "film"))
    >>> factors = pregel.algorithms.als(ratings, rank=1, iterations=50, regularization=0.001).to_dict()
    >>> round(float(factors["user:2"] @ factors["film:2"]), 1)
    1.0
    """
    check_call("als", graph, options)
    params: dict[str, Any] = {
        "rank": whole_number("rank", rank, 1),
        "iterations": whole_number("iterations", iterations, 1),
    }
    params["regularization"] = number("regularization", regularization, 0)
    uses_weights("als", graph, True, "finite", options)
    steps = (graph.num_edges + graph.num_vertices * rank / 4) * rank * rank * iterations / 4
    options = options_for(steps, graph, options, "als", "Take a lower rank.")
    ratings = graph.to_undirected("keep", **execution_of(options)) if graph.directed else graph
    ratings = _with_sides(ratings, for_preparing(options))
    return named(pregel.run(alternate, ratings, params=params, **options), "factors", graph=graph)

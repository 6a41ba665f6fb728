"""Embeddings: a vector for each vertex, which is near those of the vertices around it.

Each vertex draws a sparse random vector, and then three times takes the direction of its neighbours' sum. The embedding
is the sum of the last two, which say who lies two and three hops away.

Chen and others, "Fast and Accurate Network Embeddings via Very Sparse Random Projection", CIKM 2019.
"""

from collections.abc import Sequence
from typing import Unpack

import numpy as np
from numpy.typing import NDArray

import pregel

from ..results.result import named
from ._arguments import check_call, whole_number

Vector = NDArray[np.float32]
FIRST_COUNTED, LAST = 2, 3
SIGNS = np.array([1, -1, 0, 0, 0, 0], np.float32)


def unit(vector: Vector) -> Vector:
    return vector / np.float32(np.linalg.norm(vector) or 1)


@pregel.program(value=Vector, combine="sum")
def project(v: pregel.Vertex, messages: Sequence[Vector], dimensions: int) -> None:
    if v.superstep == 0:
        vector = v.value = np.zeros(dimensions, np.float32)
        vector = vector.copy()
        for at in range(dimensions):
            vector[at] = SIGNS[int(v.random() * len(SIGNS))]
    else:
        vector = unit(messages[0])
        if v.superstep >= FIRST_COUNTED:
            v.value += vector
    if v.superstep < LAST:
        v.send_to_neighbors(vector, "both")
    v.vote_to_halt()


def embeddings(graph: pregel.Graph, dimensions: int = 128, **options: Unpack[pregel.RunOptions]) -> pregel.Result:
    """Give each vertex a vector that is near its neighbours', by FastRP. Column: ``embedding``, of 32-bit floats.

    Compare them by their cosine. A vertex with no edges gets zeros. ``result.to_numpy()`` is a matrix.

    Parameters
    ----------
    graph : Graph
        Direction and weights are ignored.
    dimensions : int
    **options
        Those of `pregel.run`. Another ``seed`` gives other vectors.

    Raises
    ------
    InputError
        If `dimensions` is below 1, ``values`` is given, or an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> pregel.algorithms.embeddings(pregel.read("sample:karate"), dimensions=8).to_numpy().shape
    (34, 8)
    """
    check_call("embeddings", graph, options)
    params = {"dimensions": whole_number("dimensions", dimensions, 1)}
    return named(pregel.run(project, graph, params=params, **options), "embedding")

"""Who is like whom: for each vertex, those that share the most of its neighbours.

Each vertex goes out along its edges and back along others, and counts where it arrives. So the work is the sum of the
squares of the in-degrees, and the memory is that of the result.

Liben-Nowell and Kleinberg, "The Link Prediction Problem for Social Networks", 2003.
"""

import heapq
import math
from collections.abc import Sequence
from typing import NamedTuple, Unpack

import pregel
from mapreduce.errors import check_choice

from ..results.result import named
from ._arguments import check_call, for_preparing, options_for, whole_number
from ._degrees import degrees

METRICS = ("jaccard", "cosine", "overlap", "common", "adamic_adar")
JACCARD, COSINE, OVERLAP, COMMON, ADAMIC_ADAR = range(5)


class Similar(NamedTuple):
    id: pregel.Id
    score: float


def score_of(metric: int, shared: float, mine: int, theirs: int) -> float:
    if metric == JACCARD:
        return shared / (mine + theirs - shared)
    if metric == COSINE:
        return shared / math.sqrt(mine * theirs)
    return shared / min(mine, theirs) if metric == OVERLAP else shared


@pregel.program(value=list[Similar], message=bool, reads_neighbors=True)
def most_alike(v: pregel.Vertex, messages: Sequence[bool], k: int, metric: int) -> None:
    shared, mine = v.id_map(0.0), v.neighbors_of(v.id)
    for middle in mine:
        others = v.neighbors_of(middle, "in")
        worth = 1 / math.log(max(len(others), 2)) if metric == ADAMIC_ADAR else 1.0
        for other in others:
            shared[other] += worth
    best: list[tuple[float, int]] = []  # a heap, with the worst first
    for other, count in shared.items():
        entry = score_of(metric, count, len(mine), len(v.neighbors_of(other))), -v.index_of(other)
        if (len(best) < k or entry > best[0]) and other != v.id:
            heapq.heappush(best, entry)
            if len(best) > k:
                heapq.heappop(best)
    v.value = [Similar(v.id_at(-index), score) for score, index in sorted(best, reverse=True)]
    v.vote_to_halt()


def similarity(
    graph: pregel.Graph, k: int = 10, metric: str = "jaccard", **options: Unpack[pregel.RunOptions]
) -> pregel.Result:
    """List the vertices that share the most out-neighbours with each. Column: ``similar``, of ``id`` and ``score``.

    A list has the best first, with ties in id order, and no score of 0. It warns at the start if it may take hours.

    Parameters
    ----------
    graph : Graph
        Weights, loops and repeated edges are ignored.
    k : int
        The most to list for a vertex.
    metric : {"jaccard", "cosine", "overlap", "common", "adamic_adar"}
        The number of shared neighbours: over that of all their neighbours, over the geometric mean of their degrees,
        over the lesser degree, as it is, or with each counted as 1 over the logarithm of its in-degree.
    **options
        Those of `pregel.run`. See `pregel.RunOptions`.

    Raises
    ------
    InputError
        If `k` is below 1, the metric is unknown, ``values`` is given, or an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> graph = pregel.Graph.from_edges([("Ann", "tea"), ("Ann", "jam"), ("Bob", "tea")])
    >>> pregel.algorithms.similarity(graph).to_dict()["Ann"]
    [Similar(id='Bob', score=0.5)]
    """
    check_call("similarity", graph, options)
    check_choice("metric", metric, METRICS)
    params = {"k": whole_number("k", k, 1), "metric": METRICS.index(metric)}
    steps = (degrees(graph, **for_preparing(options)).to_numpy()["in_degree"] ** 2.0).sum()
    advice = "For an estimate, compare embeddings. Or filter out the vertices with the most in-edges."
    return named(
        pregel.run(most_alike, graph, params=params, **options_for(steps, graph, options, "similarity", advice)),
        "similar",
    )

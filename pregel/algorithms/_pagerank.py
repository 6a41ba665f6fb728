"""PageRank: the share of time that a random walk, with restarts, spends at each vertex.

Power iteration. A vertex with no out-edges hands its rank to all, as a restart does, so the ranks
sum to 1. The error shrinks by at least the damping factor in each superstep.

Page, Brin, Motwani and Winograd, "The PageRank Citation Ranking", 1999.
"""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Unpack

import pregel
from mapreduce.errors import brief, warn

from ..graph.public import data_of
from ..results.result import named
from ._arguments import uses_weights, whole_number
from ._biases import restarts

UNDAMPED_LIMIT = 10_000
ORDINARY = 1e100  # a rank can be divided by a weight up to this, or down to its inverse, and lose no digits


@pregel.program(value=float, combine="sum", aggregators={"lost": "sum", "change": "sum"})
def rank(v: pregel.Vertex, messages: Sequence[float], damping: float, tolerance: float, rounds: int) -> None:
    n = v.num_vertices
    if v.superstep == 0:
        v.value = 1 / n
    else:
        new = (1 - damping + damping * v.aggregated("lost")) / n + damping * sum(messages)
        v.aggregate("change", abs(new - v.value))
        v.value = new
    if v.superstep == rounds:
        v.vote_to_halt()
    elif v.out_degree:
        v.send_to_neighbors(v.value / v.out_degree)
    else:
        v.aggregate("lost", v.value)


class Walk(NamedTuple):
    rank: float
    restart: float  # the share of restarts that come here
    heaviest: float  # of its out-edges, if they must be divided by it to keep their sum in range; or else 1
    total: float


@pregel.program(value=Walk, message=float, combine="sum", aggregators={"lost": "sum", "change": "sum"})
def biased_rank(
    v: pregel.Vertex,
    messages: Sequence[float],
    damping: float,
    tolerance: float,
    rounds: int,
    weighted: bool,
    personal: bool,
) -> None:
    old, restart, heaviest, total = v.value
    if v.superstep == 0:
        new, restart, total = 1 / v.num_vertices, restart if personal else 1 / v.num_vertices, float(v.out_degree)
        if weighted:
            heaviest, total = 1.0, float(sum(edge.weight for edge in v.out_edges))
        if weighted and not 1 / ORDINARY < total < ORDINARY:
            heaviest = max((edge.weight for edge in v.out_edges), default=0.0)
            total = float(sum(edge.weight / heaviest for edge in v.out_edges)) if heaviest else 0.0
    else:
        new = (1 - damping + damping * v.aggregated("lost")) * restart + damping * sum(messages)
        v.aggregate("change", abs(new - old))
    v.value = Walk(new, restart, heaviest, total)
    if v.superstep == rounds:
        v.vote_to_halt()
    elif not total:
        v.aggregate("lost", new)
    elif weighted and 1 / ORDINARY < heaviest < ORDINARY:
        v.send_to_neighbors(new / total / heaviest, weighted=True)
    elif weighted:
        share = new / total
        for edge in v.out_edges:
            v.send(edge.target, share * (edge.weight / heaviest))
    else:
        v.send_to_neighbors(new / total)


@rank.master
@biased_rank.master
def stop_when_settled(step: pregel.Step) -> None:
    if step.superstep and step.aggregated["change"] < step.params["tolerance"]:
        step.halt()


def pagerank(
    graph: pregel.Graph,
    damping: float = 0.85,
    tolerance: float = 1e-10,
    iterations: int | None = None,
    weighted: bool = False,
    personalization: Any = None,
    engine: str = "pregel",
    **options: Unpack[pregel.RunOptions],
) -> pregel.Result:
    """Rank the vertices by the links that lead to them. Column: ``rank``, which sums to 1.

    Parameters
    ----------
    graph : Graph
    damping : float
        The chance that the walk follows an edge, from 0 to 1.
    tolerance : float
        Stop when the ranks change by less than this, summed over all vertices. It warns if they never do.
    iterations : int, optional
        Make exactly this many updates instead.
    weighted : bool
        Follow each edge in proportion to its weight, which must be finite and not negative.
    personalization : mapping or table, optional
        From ids to their shares of the restarts, in any unit. By default all have the same.
    engine : {"pregel", "mapreduce", "dataflow"}
        The last two run a job for each iteration: through files, or with the state in memory.
    **options
        Those of `pregel.run`. See `pregel.RunOptions`.

    Raises
    ------
    InputError
        If an argument, a weight or a share is out of its range, or an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> [id for id, rank in pregel.algorithms.pagerank(pregel.read("sample:karate")).top(3)]
    [33, 0, 32]
    """
    if not (isinstance(damping, numbers.Real) and 0 <= damping <= 1):
        raise pregel.InputError(f"damping must be a number from 0 to 1, not {brief(damping)}")
    weighted = uses_weights("weighted PageRank", graph, weighted, "finite and not negative", options)
    bias = weighted, None if personalization is None else restarts(data_of(graph), personalization)
    if iterations is not None:
        rounds = whole_number("iterations", iterations, 0)
        return _run(graph, engine, *bias, options, damping=float(damping), tolerance=0.0, rounds=rounds)
    if not (isinstance(tolerance, numbers.Real) and tolerance > 0):
        raise pregel.InputError(f"tolerance must be a number above 0, not {brief(tolerance)}")
    # Past this many rounds, what is left of the change is rounding, or a walk that cycles.
    enough = math.log(min(tolerance, 1) / 2) / math.log(damping) if 0 < damping < 1 else UNDAMPED_LIMIT
    rounds = math.ceil(enough) + 10
    result = _run(graph, engine, *bias, options, damping=float(damping), tolerance=float(tolerance), rounds=rounds)
    if result.ending == "halted" and graph.num_vertices:
        warn(f"PageRank did not settle: the ranks still change by {result.steps[-1].aggregated['change']:.2g}")
    return result


def _run(
    graph: pregel.Graph, engine: str, weighted: bool, shares: Any, options: Mapping[str, Any], **params: Any
) -> pregel.Result:
    if engine != "pregel":
        from ._jobs import pagerank

        return named(pagerank.pagerank(graph, engine, weighted, shares, options, **params), "rank")
    if not weighted and shares is None:
        return named(pregel.run(rank, graph, params=params, **options), "rank")
    if options.get("values") is not None:
        raise pregel.InputError("pagerank sets its own starting values")
    params |= {"weighted": bool(weighted), "personal": shares is not None}
    values = None if shares is None else shares.with_columns(rank=0.0, heaviest=0.0, total=0.0)
    options = {**options, "values": values}
    return named(pregel.run(biased_rank, graph, params=params, **options), "rank", field="rank")

"""Hubs and authorities: a good hub links to good authorities, and a good authority is linked to by good hubs.

The authorities are the first eigenvector of AᵀA. Repeating that product can take millions of rounds on a mesh, so this
uses Lanczos's method, which takes about their square root. It makes a series of orthogonal vectors, and the master
finds the mix of them that is the eigenvector. A vertex keeps only the last two, so a second pass makes them again, to
mix them.

Kleinberg, "Authoritative Sources in a Hyperlinked Environment", 1999. Cullum and Willoughby, "Lanczos Algorithms for
Large Symmetric Eigenvalue Computations", 1985.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np

import pregel

from ..results.result import mapped, pieces_of
from ._arguments import check_call, uses_weights

TOLERANCE = 1e-10  # for the residual, over the eigenvalue
NO_MIX = np.zeros(0)


class Scores(NamedTuple):
    hub: float
    authority: float


class Series(NamedTuple):
    hub: float
    authority: float
    latest: float
    earlier: float


@pregel.program(value=Series, message=float, combine="sum", aggregators={"squares": "sum"})
def lanczos(v: pregel.Vertex, messages: Sequence[float], weighted: bool, start: int = 0, mix: Any = NO_MIX) -> None:
    """Even supersteps make a vector, and send it against the edges. Odd ones scale it, and send its product back."""
    hub, authority, latest, earlier = v.value
    count, is_odd = divmod(v.superstep - start, 2)
    if is_odd:
        length = math.sqrt(v.aggregated("squares"))
        latest, earlier, product = latest / length, earlier * length, sum(messages) / length
        if len(mix):
            hub, authority = hub + mix[count] * product, authority + mix[count] * latest
        v.aggregate("squares", product * product)
        v.send_to_neighbors(product, weighted=weighted)
    else:
        if count:
            latest, earlier = sum(messages) - v.aggregated("squares") * latest - earlier, latest
        else:
            latest, earlier = 1.0, 0.0
        v.aggregate("squares", latest * latest)
        v.send_to_neighbors(latest, "in", weighted)
    v.value = Series(hub, authority, latest, earlier)


@lanczos.master
def find_the_mix(step: pregel.Step) -> None:
    """The sums of squares, in turn, are the tridiagonal matrix whose first eigenvector is the mix."""
    from scipy.linalg import eigh_tridiagonal

    if len(step.params["mix"]) or not step.active:
        if step.superstep + 1 >= step.params["start"] + 2 * len(step.params["mix"]):
            step.halt()
        return
    sums = step.params.setdefault("sums", [])
    sums.append(step.aggregated["squares"])
    if not sums[-1] < math.inf:
        raise pregel.InputError("hits: the weights are too large")
    count, is_odd = divmod(step.superstep, 2)
    if is_odd or not count or (count % (1 + count // 32) and math.sqrt(sums[-1]) > TOLERANCE * sums[1]):
        return
    lengths = np.sqrt(sums[2::2])
    [value], mix = eigh_tridiagonal(sums[1::2], lengths[:-1], select="i", select_range=(count - 1, count - 1))
    if lengths[-1] * abs(mix[-1, 0]) <= TOLERANCE * value:
        step.params.update(start=step.superstep + 1, mix=mix[:, 0] * np.sign(mix[0, 0]))


def hits(graph: pregel.Graph, weighted: bool = False, **options: Unpack[pregel.RunOptions]) -> pregel.Result:
    """Score hubs, which link to good authorities, and authorities. Columns: ``hub`` and ``authority``.

    Each column sums to 1, unless the graph has no edges. Where several answers fit, it is the one that
    Kleinberg's iteration reaches from equal authorities.

    Parameters
    ----------
    graph : Graph
        Each of several parallel edges counts.
    weighted : bool
        Multiply each link's score by its weight, which must be finite and not negative.
    **options
        Those of `pregel.run`. See `pregel.RunOptions`.

    Raises
    ------
    InputError
        If a weight is out of its range, ``values`` is given, or an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> scores = pregel.algorithms.hits(pregel.Graph.from_edges([(1, 3), (2, 3), (2, 4)]))
    >>> scores.top(1, by="hub")[0][0], scores.top(1, by="authority")[0][0]
    (2, 3)
    """
    check_call("hits", graph, options)
    weighted = uses_weights("hits", graph, weighted, "finite and not negative", options)
    result = pregel.run(lanczos, graph, params={"weighted": weighted}, **options)
    sums = [[x["hub"].any(), *(np.maximum(x[name], 0).sum() for name in Scores._fields)] for x in pieces_of(result)]
    has_edges, *totals = np.reshape(sums, (-1, 3)).sum(axis=0).tolist()
    return mapped(result, Scores, partial(_as_shares, [total or 1 if has_edges else math.inf for total in totals]))


def _as_shares(totals: list[float], found: Any) -> Any:
    scores = np.empty(len(found), [(name, float) for name in Scores._fields])
    for name, total in zip(Scores._fields, totals, strict=True):
        scores[name] = np.maximum(found[name], 0) / total
    return scores

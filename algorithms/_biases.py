"""Checks what steers a weighted or personalised PageRank."""

from typing import Any

import numpy as np

import pregel
from mapreduce.errors import brief

from ..engine.starting_values import checked_values
from ..partitions import arcs
from ..schema import Schema


def check_weights(graph: pregel.Graph) -> None:
    for part in graph._partitions:
        weights = np.ones(0) if part.outward.weights is None else part.outward.weights.view()
        if weights.min(initial=0) < 0 or weights.max(initial=0) == np.inf:
            at = int(weights.argmin() if weights.min() < 0 else weights.argmax())
            source, target = (brief(graph._ids[int(end[0])]) for end in arcs([part], at, at + 1, True)[:2])
            raise pregel.InputError(
                f"weighted PageRank needs weights that are finite and not negative, "
                f"and the edge from {source} to {target} has {weights[at]:g}"
            )


def restarts(graph: pregel.Graph, personalization: Any) -> Any:
    """A table of ``id`` and ``restart``, which sums to 1."""
    import polars as pl

    try:
        checked = checked_values(personalization, Schema(float), graph._ids)
    except pregel.InputError as error:
        raise pregel.InputError(str(error).replace("values", "personalization", 1)) from None
    assert checked is not None
    positions, shares = checked
    for at in np.flatnonzero(~((shares >= 0) & (shares < np.inf)))[:1].tolist():
        id = brief(graph._ids[positions[at]])
        raise pregel.InputError(
            f"personalization: the share of {id} is {shares[at]:g}, and must be finite and not negative"
        )
    if not shares.any():
        raise pregel.InputError(f"personalization: {'its shares sum to zero' if len(shares) else 'it names no vertex'}")
    shares = shares / shares.max()
    return pl.DataFrame({"id": graph._ids.series().gather(positions), "restart": shares / shares.sum()})

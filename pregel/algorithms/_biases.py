"""Checks the shares of a personalised PageRank."""

from typing import Any

import numpy as np

import pregel
from mapreduce.errors import brief

from ..engine.driver.starting_values import checked_values
from ..model.schema import Schema
from ..storage.partitioned_graph import PartitionedGraph


def restarts(graph: PartitionedGraph, personalization: Any) -> Any:
    """A table of ``id`` and ``restart``, which sums to 1."""
    import polars as pl

    try:
        checked = checked_values(personalization, Schema(float), graph.ids)
    except pregel.InputError as error:
        raise pregel.InputError(str(error).replace("values", "personalization", 1)) from None
    assert checked is not None
    positions, shares = checked
    for at in np.flatnonzero(~((shares >= 0) & (shares < np.inf)))[:1].tolist():
        id = brief(graph.ids[positions[at]])
        raise pregel.InputError(
            f"personalization: the share of {id} is {shares[at]:g}, and must be finite and not negative"
        )
    if not shares.any():
        raise pregel.InputError(f"personalization: {'its shares sum to zero' if len(shares) else 'it names no vertex'}")
    shares = shares / shares.max()
    return pl.DataFrame({"id": graph.ids.among(positions).series(), "restart": shares / shares.sum()})

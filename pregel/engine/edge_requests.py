"""From what vertices asked for to the edits of the edges.

The driver does this for a few requests. Of many, each worker keeps its own, and hands each edit to the workers of
its two ends.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mapreduce.errors import ProgramError, brief
from mapreduce.toolkit.data import Array, SharedArray

from ..model.vertex import ADD_EDGE, REMOVE_EDGE
from ..storage.ids import Ids
from .protocol import Edits, Located, Requests, VertexChange

MOST_FOR_THE_DRIVER = 1 << 14  # requests, from one worker in one superstep
WIDTH = 4  # of an edit on its way: its source, its target, the copies that are cut or -1, and a weight's bits
NO_EDITS = Edits(np.empty((3, 0), np.int64), np.empty((2, 0), np.int64), np.empty(0))


class Extent(NamedTuple):
    cuts: int
    additions: int
    has_weights: bool


class Routed(NamedTuple):
    rows: SharedArray  # by the worker that they are for
    ends: Array  # of each worker's


class SharedEdits(NamedTuple):
    """For a graph that is built anew."""

    cut: SharedArray  # as keys
    ends: SharedArray
    weights: SharedArray | None


def for_the_driver(own: Located, is_spread: bool) -> Located:
    """All of a few. Otherwise only those that are about vertices, and on several nodes only a few of those."""
    kinds, senders, ids, weights, values = own.requests
    if len(kinds) <= MOST_FOR_THE_DRIVER:
        return own
    kept = np.flatnonzero((kinds != ADD_EDGE) & (kinds != REMOVE_EDGE))
    if not (has_vertices := not is_spread or len(kept) <= MOST_FOR_THE_DRIVER):
        kept, values = kept[:0], None
    requests = Requests(kinds[kept], senders[kept], ids.among(kept), weights[kept], values)
    return Located(requests, own.places[kept], own.copies[kept], False, has_vertices)


def keys_of(sources: Array, targets: Array, directed: bool) -> Array:
    ends = (sources, targets) if directed else (np.minimum(sources, targets), np.maximum(sources, targets))
    return ends[0].astype(np.int64) << 32 | ends[1]


def distinct(ends: Array, directed: bool) -> Array:
    """Of rows whose first two are sources and targets."""
    return ends[:, np.unique(keys_of(ends[0], ends[1], directed), return_index=True)[1]]


def resolved(own: Located, change: VertexChange, old_ids: Ids, directed: bool, name: str, superstep: int) -> Edits:
    """Its cuts have the old numbers, and its additions the new ones."""
    (kinds, senders, named, weights, _), found = own.requests, own.places
    exists = (found >= 0) & ((kinds == ADD_EDGE) | (kinds == REMOVE_EDGE))
    exists[exists] = ~change.gone_before.has(found[exists])
    cut = distinct(np.array((senders, found, own.copies))[:, (kinds == REMOVE_EDGE) & exists], directed)
    adding, sources, places = np.flatnonzero(kinds == ADD_EDGE), senders, found
    if (new := change.renumbering) and new.added is not None:
        sources, places = new[senders], np.array(new.added.positions(named))
        places[places >= 0] = new.places(places[places >= 0])
        places[found >= 0] = new[found[found >= 0]]

    # A vertex cannot know of a removal in the same superstep, which takes its new edge along.
    absent = (places[adding] < 0) | change.gone.has(places[adding])
    for request in adding[absent & ~exists[adding]][:1].tolist():
        where = f"in {name}, at vertex {brief(old_ids[int(senders[request])])}, superstep {superstep}"
        raise ProgramError(f"ValueError {where}\nadd_edge: no vertex has the id {brief(named[request])}")
    adding = adding[~absent & ~change.gone.has(sources[adding])]
    return Edits(cut, np.array((sources[adding], places[adding])), weights[adding] + 0.0)


def joined(parts: Sequence[Edits], directed: bool) -> Edits:
    cut, added, weights = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
    return Edits(distinct(cut, directed), added, weights)


def extent_of(edits: Edits) -> Extent:
    return Extent(edits.cut.shape[1], len(edits.weights), bool((edits.weights != 1).any()))


def shared(edits: Edits, directed: bool, folder: str | None) -> SharedEdits:
    cut, ends = keys_of(edits.cut[0], edits.cut[1], directed), edits.added.T.astype(np.uint32).ravel()
    weights = SharedArray.of(edits.weights, folder) if extent_of(edits).has_weights else None
    return SharedEdits(SharedArray.of(cut, folder), SharedArray.of(ends, folder), weights)


def routed(edits: Edits, bounds: Sequence[int], folder: str | None) -> Routed:
    cuts = edits.cut.shape[1]
    rows = np.zeros((cuts + len(edits.weights), WIDTH), np.int64)
    rows[:cuts, :3], rows[cuts:, :2] = edits.cut.T, edits.added.T
    rows[cuts:, 2], rows[cuts:, 3] = -1, edits.weights.view(np.int64)
    owners = (np.searchsorted(bounds, rows[:, :2], "right") - 1).astype(np.uint16)
    owners[owners[:, 0] == owners[:, 1], 1] = len(bounds)  # so that it goes only once
    order, counts = np.argsort(owners.ravel(), kind="stable"), np.bincount(owners.ravel(), minlength=len(bounds))
    ends = np.cumsum(counts[: len(bounds) - 1])
    return Routed(SharedArray.of(rows[order[: ends[-1]] >> 1].ravel(), folder), WIDTH * np.append(0, ends))


def received(parts: Sequence[Routed], worker: int, directed: bool) -> Edits:
    rows = np.concatenate([part.rows.read(*part.ends[worker : worker + 2]) for part in parts]).reshape(-1, WIDTH)
    cut, added = rows[rows[:, 2] >= 0], rows[rows[:, 2] < 0]
    return Edits(distinct(cut[:, :3].T, directed), added[:, :2].T, added[:, 3].copy().view(np.float64))

"""From what vertices asked for to the vertices that come and go.

The driver settles that for the whole graph, unless the graph is on several nodes and the changes are many. Each worker
then settles it for its own range of the ids.
"""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mapreduce.errors import InputError, ProgramError
from mapreduce.toolkit.data import Array, SharedArray, pack, unpack

from ..loading.build.renumbering import Renumbering, merged_range
from ..loading.placing import Piece
from ..model.program import Definition
from ..model.vertex import ADD_VERTEX, REMOVE_VERTEX
from ..storage.ids import Ids
from ..storage.marks import NO_MARKS, Marks, Share
from .edge_requests import Routed
from .placed_values import as_cargo, typed_values
from .protocol import Assignment, Located

NONE = NO_MARKS.numbers


class Asked(NamedTuple):
    """In the order of the requests."""

    removals: Array
    ids: Any = None  # a series, if any vertex is to be added
    places: Array = NONE  # of those ids, or -1
    values: Sequence[Any] = ()


class Settled(NamedTuple):
    """By the old numbers."""

    removed: Array
    gone: Array  # with those of earlier supersteps, and those that are added again
    added: Asked  # only the requests that take effect
    fresh: Array = NONE  # which of those have new ids, in the order of the ids

    def fresh_ids(self) -> Ids:
        return Ids.of_series(self.added.ids.gather(self.fresh))

    def renumbered(
        self, new: Renumbering, before: int, ids: Ids, program: Definition, superstep: int
    ) -> tuple[Array, tuple[Array, Any]]:
        """Those that are gone, and the added ones' starting values. So many were added `before` this range."""
        places = self.added.places.copy()
        if len(places):
            places[places >= 0] = new[places[places >= 0]]
            places[self.fresh] = new.places(np.arange(len(new.marks)))
        order = np.argsort(places)
        positions, values = places[order] + before, [self.added.values[at] for at in order.tolist()]
        try:
            typed = values if program.value is None else typed_values(values, positions.tolist(), program.value, ids)
        except InputError as error:
            raise ProgramError(f"add_vertex in {program.name}, superstep {superstep}: {error}") from None
        return np.setdiff1d(new[self.gone] + before, positions), (positions, typed)


def asked_in(own: Located) -> Asked:
    kinds = own.requests.kinds
    removals = own.places[(kinds == REMOVE_VERTEX) & (own.places >= 0)]
    if not len(adding := np.flatnonzero(kinds == ADD_VERTEX)):
        return Asked(removals)
    return Asked(removals, own.requests.ids.series().gather(adding), own.places[adding], unpack(own.requests.values))


def _additions(asked: Asked, chosen: Array, removals: Array = NONE) -> Asked:
    if not len(chosen):
        return Asked(removals)
    return Asked(removals, asked.ids.gather(chosen), asked.places[chosen], [asked.values[at] for at in chosen.tolist()])


def settled(parts: Sequence[Asked], gone_before: Array) -> Settled:
    """Of several requests to add one id, the first counts."""
    removals = np.concatenate([part.removals for part in parts])
    removed = np.unique(removals[~np.isin(removals, gone_before)])
    gone = np.union1d(gone_before, removed) if len(removed) else gone_before
    if not (parts := [part for part in parts if part.values]):
        return Settled(removed, gone, Asked(NONE))
    import polars as pl

    ids, places = pl.concat([part.ids for part in parts]), np.concatenate([part.places for part in parts])
    wins = ((places < 0) | np.isin(places, gone)) & ids.is_first_distinct().to_numpy()
    every = Asked(NONE, ids, places, [value for part in parts for value in part.values])
    is_new = places[wins] < 0
    fresh = np.flatnonzero(is_new)[ids.filter(wins & (places < 0)).arg_sort().to_numpy()]
    return Settled(removed, gone, _additions(every, np.flatnonzero(wins)), fresh)


class Summary(NamedTuple):
    """What a worker tells the driver of its range."""

    gone_before: Share
    removed: Share
    gone: Share
    additions: int


class Merged(NamedTuple):
    ids: Ids  # the range's, with the new ones
    fresh: Ids
    marks: Share


class OwnRange:
    """A worker's part in it. Its methods are called in their order."""

    def __init__(self, job: Assignment) -> None:
        self._job, self._part = job, job.partition

    def route(self, own: Located | None) -> Routed:
        """Each request goes to the worker whose range has its id, or would have."""
        job, asked = self._job, asked_in(own) if own else Asked(NONE)
        workers = np.flatnonzero(np.diff(job.bounds))
        firsts = np.array(job.bounds)[workers[1:]]
        adders = job.ids.among(firsts).series().search_sorted(asked.ids, "right").to_numpy() if asked.values else NONE
        removals, additions = (
            np.split(np.argsort(owners, kind="stable"), np.bincount(owners, minlength=len(job.bounds)).cumsum()[:-2])
            for owners in (workers[firsts.searchsorted(asked.removals, "right")], workers[adders])
        )
        data, ends = SharedArray(np.uint8, job.folder), [0]
        for gone, chosen in zip(removals, additions, strict=True):
            share = _additions(asked, chosen, asked.removals[gone])
            data.append(np.frombuffer(pickle.dumps(share._replace(values=pack(list(share.values)))), np.uint8))
            ends.append(len(data))
        return Routed(data, np.array(ends))

    def settle(self, routed: Sequence[Routed]) -> Summary:
        job = self._job
        parts = [pickle.loads(own.rows.read(*own.ends[job.worker : job.worker + 2]).data) for own in routed]
        gone_before = job.removed + self._part.first
        own = self._settled = settled([part._replace(values=unpack(part.values)) for part in parts], gone_before)
        shares = [Share.of(numbers, job.folder) for numbers in (gone_before, own.removed, own.gone)]
        return Summary(shares[0], shares[1], shares[2], len(own.added.values))

    def merge(self) -> Merged:
        """If any worker has additions."""
        job, own = self._job, self._settled
        fresh = own.fresh_ids() if own.added.values else job.ids.among(NONE)
        ids, marks = merged_range(job.ids, self._part.first, self._part.last, fresh)
        self._renumbering = Renumbering(Marks(marks), len(job.ids), fresh)
        return Merged(ids, fresh, Share.of(marks, job.folder))

    def finish(self, ids: Ids, befores: Sequence[int], superstep: int) -> tuple[Share, list[Piece]]:
        """Given the new ids. Gives those that are gone, and the starting values."""
        job = self._job
        common = self._renumbering, befores[job.worker], ids, job.program.get(), superstep
        gone, (positions, values) = self._settled.renumbered(*common)
        pieces = [Piece.of(positions, as_cargo(values), job.folder)] if len(positions) else []
        return Share.of(gone, job.folder), pieces

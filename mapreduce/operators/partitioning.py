"""The ways of dealing a table's rows out to partitions, and the map side of a shuffle."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from ..execution.budget import Budget
from ..shuffle.map_output import MapOutput
from ..shuffle.spills import Spill
from .frames import Frames, gathered, taken
from .keys import stable_hash
from .nesting import OWN, frame_of
from .rewriting import named
from .sorting import Order

Places = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Partitioner:
    count: int

    def places(self, frame: pl.DataFrame) -> Places:
        return np.zeros(len(frame), np.uint16)

    def deal(self, frame: pl.DataFrame) -> tuple[pl.DataFrame, Places]:
        return frame, self.places(frame)

    def by(self, keys: tuple[str, ...]) -> Partitioner:
        """With its keys under other names."""
        return replace(self, keys=keys) if keys else self  # type: ignore[call-arg]

    def findings(self) -> Any:
        """What the driver should know, once a task has dealt all of its rows."""


@dataclass(frozen=True)
class ByHash(Partitioner):
    """Polars' hash differs between its versions, so this is only for data that is not kept."""

    keys: tuple[str, ...]

    def places(self, frame: pl.DataFrame) -> Places:
        # The middle bits: Polars' own tables use both ends, and would be lopsided within a partition.
        return ((hash_rows(frame, self.keys) >> 24 & 0xFFFF) * self.count >> 16).astype(np.uint16)


def hash_rows(frame: pl.DataFrame, keys: tuple[str, ...], seed: int = 1) -> Places:
    columns = [frame[key] for key in keys if frame[key].dtype != pl.Null] or [pl.zeros(len(frame), eager=True)]
    columns = [column.cast(pl.String) if column.dtype == pl.Categorical else column for column in columns]
    return (columns[0].hash(seed) if len(columns) == 1 else pl.DataFrame(columns).hash_rows(seed)).to_numpy()


@dataclass(frozen=True)
class ByBucket(Partitioner):
    """By a hash that never changes, for outputs."""

    keys: tuple[str, ...]

    def places(self, frame: pl.DataFrame) -> Places:
        keys = frame_of(frame[key] for key in self.keys)
        distinct = keys.unique()
        columns = [[key if key == key else None for key in column.to_list()] for column in distinct]
        buckets = [stable_hash(key) % self.count for key in (zip(*columns, strict=True) if columns[1:] else columns[0])]
        table = distinct.with_columns(pl.Series(OWN, buckets, pl.UInt16))
        if not (on := [named(column.name) for column in keys if column.dtype != pl.Null]):
            return np.repeat(table[OWN].to_numpy(), len(frame))
        return keys.join(table, on, "left", nulls_equal=True, maintain_order="left")[OWN].to_numpy()


@dataclass(frozen=True, eq=False)
class ByRange(Partitioner):
    order: Order  # of as many of the sort's columns as the bounds need
    bounds: pl.DataFrame

    def places(self, frame: pl.DataFrame) -> Places:
        if len(self.order.columns) == 1 and not self.bounds.dtypes[0].is_nested():
            keys, bounds = frame[self.order.columns[0]], self.bounds.to_series().drop_nulls()
            places = bounds.search_sorted(keys, "right", descending=self.order.descending[0]).to_numpy()
            return np.where(keys.is_null().to_numpy(), self.count - 1, places).astype(np.uint16)
        permutation = self.order.permutation(pl.concat([self.bounds, frame.select(self.order.columns)]))
        places = np.empty(len(permutation), np.uint16)
        places[permutation] = np.cumsum(permutation < len(self.bounds))
        return places[len(self.bounds) :]


@dataclass(frozen=True, eq=False)
class Spreading(Partitioner):
    """Rows with a hot key, or a null one, go to each partition in turn."""

    others: ByHash
    hot: pl.DataFrame
    reached: Places  # for each hot key, whether each partition got it

    def places(self, frame: pl.DataFrame) -> Places:
        places, nulls = self.others.places(frame), [frame[key].is_null().to_numpy() for key in self.others.keys]
        which = _positions(frame, self.hot)
        spread = np.flatnonzero((which >= 0) | np.any(nulls, axis=0))
        # In runs, not one by one: two hot keys that alternate would each miss half of the partitions.
        places[spread] = np.arange(len(spread)) * self.count // max(len(spread), 1)
        self.reached[which[which >= 0], places[which >= 0]] = True
        return places

    def findings(self) -> Places:
        return self.reached


@dataclass(frozen=True, eq=False)
class Replicating(Spreading):
    """A row with a hot key is copied to just those partitions that got the key from the other side.

    So every copy finds a match, and an outer join has no unmatched row to report twice.
    """

    def deal(self, frame: pl.DataFrame) -> tuple[pl.DataFrame, Places]:
        places, which = self.others.places(frame), _positions(frame, self.hot)
        is_hot = np.append(self.reached.any(axis=1), False)[which]
        cold, hot = np.flatnonzero(~is_hot), np.flatnonzero(is_hot)
        copies, destinations = np.nonzero(self.reached[which[hot]])
        return frame[np.concatenate((cold, hot[copies]))], np.concatenate((places[cold], destinations))


def _positions(frame: pl.DataFrame, hot: pl.DataFrame) -> Places:
    if not len(hot):
        return np.full(len(frame), -1)
    keys, numbered = frame_of(frame[key] for key in hot.columns), hot.hstack([pl.Series(OWN, np.arange(len(hot)))])
    return (
        keys.join(numbered, list(map(named, hot.columns)), "left", maintain_order="left")[OWN].fill_null(-1).to_numpy()
    )


def scatter(partitioner: Partitioner, budget: Budget, spill: Spill, frames: Frames) -> tuple[MapOutput, Any]:
    """Also gives the partitioner's findings."""
    output = MapOutput(partitioner.count, spill)
    copies = partitioner.count if isinstance(partitioner, Replicating) else 1
    for frame in gathered(frames, min(budget.held // copies, 2 * budget.batch)):
        counts = np.array([len(frame)])
        if partitioner.count > 1 and len(frame):
            frame, places = partitioner.deal(frame)
            places = places.astype(np.uint8 if partitioner.count <= 256 else np.uint16)  # for a radix sort
            frame, counts = taken(frame, np.argsort(places, kind="stable")), np.bincount(places)
        output.deal(frame, counts)
    return output, partitioner.findings()

"""Joining and grouping by integers that lie close together, where a key is its own place in a table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

SLOTS_FOR_A_ROW = 4  # past this, clearing the table costs more than hashing
FOLDS = {"sum": np.add, "min": np.minimum, "max": np.maximum}
STARTS = {"sum": 0, "min": 2**63 - 1, "max": -(2**63)}
FEWEST_IN_A_CHUNK = 1 << 14  # rows, for it to be quicker to use where it lies than to join to the others
MARGIN = 32  # one in so many of a table's slots lies beyond the keys that were seen first


def _span(keys: pl.Series, rows: int) -> tuple[int, int] | None:
    """The lowest key and the size of the table, if one is worth making for this many rows."""
    if keys.dtype != pl.Int64 or keys.null_count() or not len(keys):
        return None
    ends: Any = keys.min(), keys.max()
    return (ends[0], ends[1] - ends[0] + 1) if ends[1] - ends[0] < min(SLOTS_FOR_A_ROW * rows, 2**31 - 1) else None


def positions(keys: pl.Series, among: pl.Series) -> pl.Series | None:
    """Where each key is among some distinct ones, or null. None if those are not dense."""
    span = _span(among, len(keys) + len(among))
    if span is None or keys.null_count():
        return None
    (low, size), absent = span, len(among)
    table = np.full(size + 1, absent, np.uint32)
    table[among.to_numpy() - low] = np.arange(len(among), dtype=np.uint32)
    offsets = (keys.to_numpy() - low).view(np.uint64)  # so a key below the table is far above it
    found = table.take(np.minimum(offsets, size, out=offsets).view(np.int64))
    missing = np.flatnonzero(found == absent)
    return pl.Series(found).scatter(missing, None) if len(missing) else pl.Series(found)


def are_distinct(keys: pl.DataFrame) -> bool:
    column = keys.to_series()
    if keys.width > 1 or (span := _span(column, 8 * len(column))) is None:
        return keys.n_unique() == len(keys) if keys.width > 1 else column.n_unique() == len(column)
    seen = np.zeros(span[1], bool)
    seen[column.to_numpy() - span[0]] = True
    return np.count_nonzero(seen) == len(column)


def _ends(frame: pl.DataFrame, name: str) -> tuple[int, int]:
    """Taking a column of one constant out of its frame would write it out."""
    column = pl.nth(frame.get_column_index(name))
    low, high = frame.select(low=column.min(), high=column.max()).row(0)
    return low or 0, high or 0


class Groups:
    """A row for each key of a range, to which frames are added. Floats are added in the order of the rows."""

    def __init__(self, key: str, merges: Sequence[tuple[str, str]], like: pl.Schema, low: int, size: int) -> None:
        self._key, self._merges, self._like, self._low, self.rows = key, dict(merges), like, low, 0
        self._counts, self._reach = np.zeros(size, np.int64), 0  # no sum is further from zero than that
        self._tables: dict[str, Any] = {}  # but for the sums that have had only ones

    @classmethod
    def of(cls, frame: pl.DataFrame, key: str, merges: Sequence[tuple[str, str]]) -> Groups | None:
        """With these rows, and room for keys near theirs."""
        types = frame.schema
        plain = (
            how in FOLDS and (types[n] == pl.Int64 or (types[n], how) == (pl.Float64(), "sum")) for n, how in merges
        )
        if not (all(plain) and (span := _span(frame[key], len(frame)))):
            return None
        (lowest, size), margin = span, span[1] // MARGIN
        low = 0 if 0 <= lowest <= 2 * margin else max(lowest - margin, -(2**63))
        groups = cls(key, merges, types, low, lowest + size + margin - low)
        return groups if groups._add(frame) else None

    def add(self, frame: pl.DataFrame) -> bool:
        """False if they do not fit."""
        keys: Any = frame[self._key]
        if frame.schema != self._like or keys.null_count():
            return False
        is_near = not len(keys) or self._low <= keys.min() <= keys.max() < self._low + len(self._counts)
        return is_near and self._add(frame)

    def _add(self, frame: pl.DataFrame) -> bool:
        summed = [name for name, how in self._merges.items() if how == "sum" and self._like[name] == pl.Int64]
        ends = {name: _ends(frame, name) for name in summed}
        reach = self._reach + len(frame) * max((abs(end) for own in ends.values() for end in own), default=0)
        if reach >= 2**63 or any(frame.null_count().row(0)):
            return False
        columns = {name: frame[name] for name in self._merges if name in self._tables or ends.get(name) != (1, 1)}
        tables = {name: self._table(name) for name in columns}
        keys, start = frame[self._key], 0
        for chunk in keys.get_chunks() if len(keys) > FEWEST_IN_A_CHUNK * keys.n_chunks() else [keys]:
            places = chunk.to_numpy() - self._low if self._low else chunk.to_numpy()
            for name, table in tables.items():
                with np.errstate(all="ignore"):
                    FOLDS[self._merges[name]].at(table, places, columns[name].slice(start, len(chunk)).to_numpy())
            np.add.at(self._counts, places, 1)
            start += len(chunk)
        self._reach, self.rows = reach, self.rows + len(frame)
        return True

    def _table(self, name: str) -> Any:
        if name not in self._tables:
            how, dtype = self._merges[name], self._like[name].to_python()
            is_count = (how, dtype) == ("sum", int)
            self._tables[name] = self._counts.copy() if is_count else np.full(len(self._counts), STARTS[how], dtype)
        return self._tables[name]

    def frame(self) -> pl.DataFrame:
        """In order of key."""
        present = np.flatnonzero(self._counts > 0)
        merged = {name: self._tables.get(name, self._counts)[present] for name in self._merges}
        return pl.DataFrame({self._key: present + self._low} | merged)

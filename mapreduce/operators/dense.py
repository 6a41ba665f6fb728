"""Joining and grouping by integers that lie close together, where a key is its own place in a table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from ..transport.arrays import Array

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


def arrays_of(column: pl.Series) -> list[Array]:
    """Its values, of which none is null: without a copy, unless they lie in many small chunks."""
    is_in_large_chunks = 1 < column.n_chunks() < len(column) // FEWEST_IN_A_CHUNK
    return [chunk.to_numpy() for chunk in (column.get_chunks() if is_in_large_chunks else [column])]


class Index:
    """The row of each of some keys. Of a key that is repeated, it has the last."""

    def __init__(self, keys: pl.Series, low: int, size: int) -> None:
        self._low = 0 if 1 <= low <= size else low - 1  # both ends of the table are empty
        self.rows = np.zeros(low + size + 1 - self._low, np.uint32)  # from 1
        self.rows[keys.to_numpy() - self._low] = np.arange(1, len(keys) + 1, dtype=np.uint32)
        self.are_distinct = np.count_nonzero(self.rows) == len(keys)

    @classmethod
    def of(cls, keys: pl.Series, uses: int) -> Index | None:
        """If they are dense enough for so many look-ups."""
        span = _span(keys, len(keys) + uses)
        return cls(keys, *span) if span and span[0] > -(2**63) else None

    def find(self, keys: pl.Series) -> Array:
        """One more than the row of each, or 0."""
        found = [
            self.rows.take(own - self._low if self._low else own, mode="clip")
            for own in arrays_of(keys.fill_null(self._low) if keys.null_count() else keys)
        ]
        return found[0] if len(found) == 1 else np.concatenate(found)


def distinct(frame: pl.DataFrame) -> pl.DataFrame:
    """In the order of their first rows."""
    keys = frame.to_series() if frame.width == 1 else None
    if keys is None or (span := _span(keys, len(keys))) is None:
        return frame.unique(maintain_order=True)
    firsts = np.full(span[1], len(keys), np.uint32)
    np.minimum.at(firsts, keys.to_numpy() - span[0], np.arange(len(keys), dtype=np.uint32))
    return frame[np.sort(firsts[firsts < len(keys)])]


def _ends(frame: pl.DataFrame, name: str) -> tuple[int, int]:
    """Taking a column of one constant out of its frame would write it out."""
    column = pl.nth(frame.get_column_index(name))
    low, high = frame.select(low=column.min(), high=column.max()).row(0)
    return low or 0, high or 0


def of_runs(frame: pl.DataFrame, key: str, merges: Sequence[tuple[str, str]]) -> pl.DataFrame | None:
    """A row for each key, if they are in order and all is whole numbers."""
    types, keys = frame.schema, frame[key]
    if not all(how in FOLDS and types[name] == pl.Int64 for name, how in [(key, "min"), *merges]):
        return None
    if not len(frame) or any(frame.null_count().row(0)) or not keys.is_sorted():
        return None
    values = keys.to_numpy()
    lasts = np.append(np.flatnonzero(values[1:] != values[:-1]), len(values) - 1)
    merged = {key: values.take(lasts)}
    for name, how in merges:
        if how != "sum":
            merged[name] = FOLDS[how].reduceat(frame[name].to_numpy(), np.append(0, lasts[:-1] + 1))
        elif max(map(abs, _ends(frame, name))) * len(frame) < 2**63:
            merged[name] = np.diff(frame[name].to_numpy().cumsum().take(lasts), prepend=0)
        else:
            return None
    return pl.DataFrame(merged)


class Groups:
    """A row for each key of a range, to which frames are added. Floats are added in the order of the rows."""

    def __init__(self, key: str, merges: Sequence[tuple[str, str]], like: pl.Schema, low: int, size: int) -> None:
        self._key, self._merges, self._like, self._low, self.rows = key, dict(merges), like, low, 0
        self._counts, self._reach = np.zeros(size, np.uint32), 0  # no sum is further from zero than that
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
        if reach >= 2**63 or self.rows + len(frame) >= 2**32 or any(frame.null_count().row(0)):
            return False
        columns = {name: frame[name] for name in self._merges if name in self._tables or ends.get(name) != (1, 1)}
        tables = {name: self._table(name) for name in columns}
        keys, start = frame[self._key], 0
        for chunk in arrays_of(keys):
            places = chunk - self._low if self._low else chunk
            for name, table in tables.items():
                with np.errstate(all="ignore"):
                    FOLDS[self._merges[name]].at(table, places, columns[name].slice(start, len(chunk)).to_numpy())
            np.add.at(self._counts, places, np.uint32(1))
            start += len(chunk)
        self._reach, self.rows = reach, self.rows + len(frame)
        return True

    def _table(self, name: str) -> Any:
        if name not in self._tables:
            how, dtype = self._merges[name], self._like[name].to_python()
            is_count = (how, dtype) == ("sum", int)
            self._tables[name] = (
                self._counts.astype(np.int64) if is_count else np.full(len(self._counts), STARTS[how], dtype)
            )
        return self._tables[name]

    def frame(self) -> pl.DataFrame:
        """In order of key."""
        present = np.flatnonzero(self._counts > 0)
        merged = {
            name: self._tables[name].take(present)
            if name in self._tables
            else self._counts.take(present).astype(np.int64)
            for name in self._merges
        }
        return pl.DataFrame({self._key: present + self._low} | merged)

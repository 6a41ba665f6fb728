"""Joining and grouping by integers that lie close together, where a key is its own place in a table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

SLOTS_FOR_A_ROW = 4  # past this, clearing the table costs more than hashing
FOLDS = {"sum": np.add, "min": np.minimum, "max": np.maximum}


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


def reduce(frame: pl.DataFrame, key: str, merges: Sequence[tuple[str, str]]) -> pl.DataFrame | None:
    """A row for each key, in order; floats are added in the order of the rows. None if this cannot be done."""
    plain = (frame[n].dtype == pl.Int64 or (frame[n].dtype, how) == (pl.Float64(), "sum") for n, how in merges)
    span = (
        all(plain)
        and all(how in FOLDS for _, how in merges)
        and not any(column.null_count() for column in frame)
        and _span(frame[key], len(frame))
    )
    if not span:
        return None
    (low, size), start = span, {"sum": 0, "min": 2**63 - 1, "max": -(2**63)}
    places = frame[key].to_numpy() - low if low else frame[key].to_numpy()
    counts = np.bincount(places, minlength=size)
    present = np.flatnonzero(counts)
    columns = {key: present + low}
    for name, how in merges:
        column = frame[name]
        if how == "sum" and column.dtype == pl.Int64 and column[0] == column[-1] == 1 == column.min() == column.max():
            table = counts
        else:
            table = np.full(size, start[how], column.dtype.to_python())
            with np.errstate(all="ignore"):
                FOLDS[how].at(table, places, column.to_numpy())
        columns[name] = table[present]
    return pl.DataFrame(columns)

"""Numbers the sessions of each key, in a stream that is sorted by key and time."""

from __future__ import annotations

from datetime import timedelta

import polars as pl

from ..errors import InputError, brief
from .frames import Frames


def as_time(name: str, dtype: pl.DataType) -> pl.Expr:
    """Text is read as ISO 8601, and numbers count as seconds."""
    if dtype == pl.String:
        return pl.col(name).str.to_datetime(time_zone="UTC", time_unit="us")
    if dtype.is_numeric() or dtype == pl.Null:
        return pl.col(name).cast(pl.Int64 if dtype.is_integer() else pl.Float64)
    if dtype not in (pl.Datetime, pl.Date, pl.Duration):
        raise InputError(f"the column {brief(name)} holds {dtype}, not times")
    return pl.col(name)


def number_sessions(keys: tuple[str, ...], time: str, gap: timedelta, frames: Frames) -> Frames:
    """A row with no time has no session."""
    before = None  # the last row so far, whose session the next frame may continue
    for frame in frames:
        rows = frame.select(*keys, time, session=pl.lit(0, pl.Int64)) if len(frame) else None
        if rows is None:
            yield frame.with_columns(session=pl.lit(None, pl.Int64))
            continue
        rows = rows if before is None else pl.concat([before, rows])
        limit = gap.total_seconds() if rows[time].dtype.is_numeric() else gap
        first = pl.any_horizontal(pl.col(key).ne_missing(pl.col(key).shift()) for key in keys)
        first |= pl.int_range(pl.len()) == 0
        pauses = (pl.col(time).diff() > limit).fill_null(False).cast(pl.Int64).cum_sum()
        rows = rows.with_columns(session=pauses - pl.when(first).then(pauses - pl.col("session")).forward_fill())
        before, sessions = rows.tail(1), rows["session"].tail(len(frame))
        yield frame.with_columns(session=pl.when(pl.col(time).is_not_null()).then(sessions))

"""From frames to Python's values, and to text. Polars would panic at a time that these cannot hold."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from ..errors import ProgramError, brief
from .nesting import leaf_columns
from .types import leaves

PYTHON_YEARS, TEXT_YEARS = range(1, 10_000), range(-260_000, 260_000)


def distant_time(column: pl.Series, years: range) -> str | None:
    """One of its dates or times that is outside these years, if it has any."""
    for leaf in leaf_columns(column) if any(t in (pl.Date, pl.Datetime) for t in leaves(column.dtype)) else ():
        if leaf.dtype in (pl.Date, pl.Datetime) and leaf.null_count() < len(leaf):
            counts = leaf.to_physical()
            unit: Any = getattr(leaf.dtype, "time_unit", "D")
            ends: list[Any] = [counts.min(), counts.max()]
            for time in (np.datetime64(count, unit) for count in ends if unit != "ns"):
                if time.astype("datetime64[Y]").astype(int).item() + 1970 not in years:
                    return str(time)
    return None


def check_times(frame: pl.DataFrame, years: range) -> pl.DataFrame:
    for column in frame:
        if distant := distant_time(column, years):
            raise ProgramError(
                f"{distant} in the column {brief(column.name)} is outside the years {years[0]} to {years[-1]}\n"
                "Filter it out, or keep to table operations and write Parquet."
            )
    return frame


def rows_of(frame: pl.DataFrame, named: bool = True) -> Iterator[Any]:
    """Dicts, or tuples."""
    check_times(frame, PYTHON_YEARS)
    return frame.iter_rows(named=True) if named else frame.iter_rows()


def as_line(record: Any) -> str:
    """Its fields, with tabs between them."""
    if type(record) is str:
        return record
    fields = record.values() if isinstance(record, dict) else record if isinstance(record, tuple | list) else [record]
    return "\t".join("" if field is None else str(field) for field in fields)

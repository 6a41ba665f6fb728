"""From what the user's code gives to frames: records, and the results of `map_batches`."""

from __future__ import annotations

import dataclasses
import datetime
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from ..errors import ProgramError, blame, brief
from .frames import Frames, TypeClash
from .records import USER_ERRORS, UserFunction, name_of

# Polars would make one of these from the other, and say nothing.
FAMILIES = {bool: "bool", int: "number", float: "number", list: "list", tuple: "list", datetime.date: "date"}


def form_of(record: Any) -> str:
    if isinstance(record, Mapping) or hasattr(record, "_fields") or dataclasses.is_dataclass(record):
        return "rows"
    return "tuples" if isinstance(record, tuple | list) else "values"


def to_frame(records: list[Any]) -> pl.DataFrame:
    """Dicts, named tuples and dataclasses name their columns. A pair is `key` and `value`."""
    examples = {type(record): record for record in records}.values()
    forms = {form_of(record): record for record in examples}
    if len(forms) > 1:
        raise TypeClash(f"the records must be alike to form a table, not {' and '.join(map(brief, forms.values()))}")
    if "rows" in forms:
        rows = records if all(type(record) is dict for record in examples) else list(map(_as_dict, records))
        names = dict.fromkeys(name for keys in dict.fromkeys(map(tuple, rows)) for name in keys)
        for name in names:
            if not isinstance(name, str):
                raise TypeClash(f"a column's name must be text, not {brief(name)}")
        return pl.DataFrame([_column(name, [row.get(name) for row in rows]) for name in names])
    if "tuples" in forms:
        widths = {len(record): record for record in records}
        if len(widths) > 1:
            raise TypeClash(f"the records must be of one length, not {' and '.join(map(brief, widths.values()))}")
        headings = ["key", "value"] if 2 in widths else [f"column_{at}" for at in range(len(records[0]))]
        return pl.DataFrame([_column(name, [row[at] for row in records]) for at, name in enumerate(headings)])
    return pl.DataFrame([_column("value", records)] if records else None)


def _as_dict(record: Any) -> Any:
    if isinstance(record, Mapping):
        return record
    return record._asdict() if hasattr(record, "_fields") else dataclasses.asdict(record)


def _column(name: str, values: list[Any]) -> pl.Series:
    classes = set(map(type, values)) - {type(None)}
    if any(issubclass(cls, np.generic) for cls in classes):
        return _column(name, [x.item() if isinstance(x, np.generic) else x for x in values])
    if len({FAMILIES.get(cls, cls) for cls in classes}) > 1:
        examples = {FAMILIES.get(type(x), type(x)): x for x in values if x is not None}
        raise TypeClash(f"the column {brief(name)} holds both {' and '.join(map(brief, examples.values()))}")
    try:
        if classes & {dict, list, tuple}:
            return _nested(name, values, dict in classes)
        series = pl.Series(name, values, pl.Float64 if float in classes else None)
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        raise TypeClash(f"the column {brief(name)} has no one type: {str(error).splitlines()[0]}") from None
    if series.dtype == pl.Object:
        raise TypeClash(f"the column {brief(name)} holds a {classes.pop().__name__}, which a table cannot")
    return series


def _nested(name: str, values: list[Any], structs: bool) -> pl.Series:
    """Typed by all of the items, where Polars would go by the first."""
    present = [x for x in values if x is not None]
    if structs:
        return pl.Series(name, values, pl.Struct(to_frame(present).schema))
    inner = _column(name, [item for x in present for item in x]).dtype
    return pl.Series(name, [x if x is None else list(x) for x in values], pl.List(inner), strict=False)


def map_batches(shipped: UserFunction, frames: Frames) -> Iterator[pl.DataFrame]:
    function = shipped.get()
    for frame in frames:
        try:
            result = function(frame.clone())
        except USER_ERRORS as error:
            start = f"that starts with {brief(frame.row(0, named=True))}" if len(frame) else "with no rows"
            raise blame(error, f"in {name_of(function)}, at the batch {start}", function) from error
        if not isinstance(result, pl.DataFrame):
            raise ProgramError(f"{name_of(function)} must return a Polars DataFrame, not {brief(type(result))}")
        yield result

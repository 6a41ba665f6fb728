"""Takes columns of lists and structs apart, and puts them together."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

OWN = "†"  # ends the name of a column that the planner adds for its own use
DEEPEST = 50  # lists and structs inside one another; Arrow's files end at 64
TOO_DEEP = f"is nested deeper than the limit of {DEEPEST} levels"


def is_deeper(values: Iterable[Any], levels: int) -> bool:
    """Whether lists and dicts go on for more than this many levels. One that holds itself does."""
    for _ in range(levels + 1):
        nested = {id(value): value for value in values if isinstance(value, dict | list | tuple)}
        if not nested:
            return False
        values = [item for each in nested.values() for item in (each.values() if isinstance(each, dict) else each)]
    return True


def items_of(lists: pl.Series) -> pl.Series:
    return lists.explode(empty_as_null=False, keep_nulls=False)


def leaf_columns(column: pl.Series) -> Iterator[pl.Series]:
    """The values that a nested column is made of, or the column itself."""
    column = column.rename("")  # Polars might take its name for a pattern
    if isinstance(column.dtype, pl.Struct):
        for field in column.struct.unnest():
            yield from leaf_columns(field)
    elif column.dtype.is_nested():
        yield from leaf_columns(column.map.entries() if isinstance(column.dtype, pl.Map) else items_of(column))
    else:
        yield column


def frame_of(columns: Iterable[pl.Series], height: int | None = None) -> pl.DataFrame:
    """A column whose name is empty keeps it, and rows with no columns are still rows."""
    named = {column.name: column for column in columns}
    if height is None and len({len(column) for column in named.values()}) == 1:
        first, *others = named.values()
        return first.to_frame().hstack(others)  # in a third of the constructor's time
    return pl.DataFrame(named or None, height=height)


def owners(lengths: pl.Series) -> np.ndarray:
    """For each item of some lists, the row that it is in."""
    return np.repeat(np.arange(len(lengths)), lengths.fill_null(0).to_numpy().astype(np.int64))


def lists_of(items: pl.Series, lengths: pl.Series) -> pl.Series:
    """A null length gives a null list. This does not go through Arrow, which lacks some of Polars' types."""
    frame = pl.DataFrame({"row": owners(lengths), "item": items}).set_sorted("row")
    filled = frame.group_by("row", maintain_order=True).agg("item")["item"]
    if len(filled) == len(lengths):
        return filled
    places = (lengths > 0).cum_sum() * (lengths > 0)  # 0 is the empty list
    return pl.concat([items.clear().implode(), filled]).gather(places)


def structs_of(fields: Sequence[pl.Series], present: pl.Series) -> pl.Series:
    structs = frame_of(fields).to_struct() if fields else pl.Series([{}] * len(present), dtype=pl.Struct({}))
    return structs if present.all() else structs.gather(pl.int_range(len(present), eager=True).set(~present, None))

"""`bipartite=`: sources and targets number different things, so each id gets the name of its side."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from mapreduce.errors import InputError, brief
from mapreduce.toolkit.data import SharedArray

from ...storage.attributes import Attribute, Column
from ...storage.ids import Ids
from .batches import ROWS_AT_ONCE, EdgeBatch

SIDE = "side"


def checked_sides(given: Any) -> tuple[str, str] | None:
    if given is None:
        return None
    is_pair = isinstance(given, tuple | list) and len(given) == 2 and given[0] != given[1]
    if not (is_pair and all(isinstance(name, str) and name and ":" not in name for name in given)):
        raise InputError(f'bipartite= takes two names with no colon, such as ("user", "movie"), not {brief(given)}')
    return given[0], given[1]


def _named(sides: tuple[str, str], lists: Any, folder: str | None) -> Ids:
    import polars as pl

    return Ids.of_series(
        pl.concat([f"{side}:" + ids.cast(str) for side, ids in zip(sides, lists, strict=True)]), folder
    )


def named_numbers(sides: tuple[str, str], numbers: tuple[Ids, Ids]) -> Ids:
    return _named(sides, [ids.series() for ids in numbers], None)


def with_sides(batch: EdgeBatch, sides: tuple[str, str], folder: str | None) -> EdgeBatch:
    """A batch with no edges has such ids already."""
    if not batch.size:
        return batch
    pairs, ids, ends = batch.ends.view().reshape(-1, 2), batch.ids.series(), SharedArray(np.uint32, folder)
    used = np.zeros((2, len(ids)), bool)
    used[0, pairs[:, 0]] = used[1, pairs[:, 1]] = True
    numbers = (np.cumsum(used) - 1).reshape(2, -1)
    for at in range(0, len(pairs), ROWS_AT_ONCE):
        ends.append(numbers[[0, 1], pairs[at : at + ROWS_AT_ONCE]].ravel())
    return replace(batch, ids=_named(sides, [ids.filter(own) for own in used], folder), ends=ends)


def side_column(ids: Ids, first: int, last: int, sides: tuple[str, str]) -> tuple[Column]:
    """A listed vertex of neither side has null."""
    import polars as pl

    names, ids = sorted(sides), ids.part(first, last)
    codes = ids.series().cast(str).str.extract("^([^:]*):").replace_strict(names, [0, 1], default=-128).to_numpy()
    return (Column.of(Attribute(SIDE, "text", "int8", texts=Ids.of_series(pl.Series(names))), codes),)

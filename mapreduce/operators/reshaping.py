"""The small steps: renaming, exploding, unnesting, sampling and cutting short."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from ..errors import InputError, brief
from ..execution.budget import Budget
from ..shuffle.spills import Batch, weigh
from .frames import Frames
from .nesting import frame_of
from .types import is_list


def rename(names: Mapping[str, str], frames: Frames) -> Frames:
    return (frame_of(column.alias(names.get(column.name, column.name)) for column in frame) for frame in frames)


def explode(name: str, budget: Budget, frames: Frames) -> Frames:
    """In pieces, since each item gets a copy of the rest of its row."""
    for frame in frames:
        lists = frame[name].rename("")
        if lists.dtype == pl.Null:
            yield frame
            continue
        if not is_list(lists.dtype):
            raise InputError(f"explode needs a column of lists, and {brief(name)} is of {lists.dtype}")
        lists = lists.arr.to_list() if isinstance(lists.dtype, pl.Array) else lists
        items, counts = lists.explode(empty_as_null=False, keep_nulls=True), lists.list.len().fill_null(1)
        rows, others = np.arange(len(frame)).repeat(counts.to_numpy()), frame_of(c for c in frame if c.name != name)
        step = max(budget.batch * len(frame) // (weigh(others) + 8 * len(frame) + 1), 1)
        for at in range(0, len(rows) or 1, step):
            own = items[at : at + step].alias(name)
            yield frame_of(own if column.name == name else column.gather(rows[at : at + step]) for column in frame)


def unnest(name: str, frames: Frames) -> Frames:
    for frame in frames:
        if not isinstance(frame[name].dtype, pl.Struct):
            raise InputError(f"unnest needs a column of structs, and {brief(name)} is of {frame[name].dtype}")
        fields = frame[name].rename("").struct.unnest()
        for clash in sorted(set(fields.columns) & set(frame.columns) - {name}):
            raise InputError(f"unnest: {brief(clash)} is both a field of {brief(name)} and a column: rename the column")
        yield frame_of(each for column in frame for each in (fields if column.name == name else [column]))


def sample(fraction: float, seed: tuple[int, int], batches: Iterator[Batch]) -> Iterator[Batch]:
    random = np.random.Generator(np.random.PCG64(seed))
    for batch in batches:
        chosen = random.random(len(batch)) < fraction
        if not isinstance(batch, list):
            yield batch.filter(chosen)
        elif chosen.any():
            yield list(itertools.compress(batch, chosen))


def first_rows(count: int, batches: Iterator[Batch]) -> Iterator[Batch]:
    for batch in batches:
        if count or not isinstance(batch, list):
            yield batch[:count]
        count -= len(batch)
        if count <= 0:
            return

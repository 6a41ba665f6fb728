"""The two ways of joining within a task: by hashing one side, and by merging two sorted sides."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ..execution.budget import Budget
from ..shuffle.spills import Chunk, Spill, weigh
from . import dense
from .conversion import convert, without_misfits
from .frames import Frames, conform, gathered, sliced, take_within
from .nesting import OWN, frame_of
from .rewriting import named
from .sorting import Order, sort

Input = Callable[[], Frames]
FEWEST_TO_NARROW = 1 << 13  # rows
MIRRORED = {"inner": "inner", "left": "right", "right": "left", "full": "full", "cross": "cross"}


@dataclass(frozen=True, eq=False)
class Joining:
    """The sides share no column but the keys, so the result's columns do not depend on which is which."""

    keys: tuple[str, ...]
    how: str
    result: pl.DataFrame  # empty
    budget: Budget
    settled: tuple[str, ...] = ()  # those keys that have one value on both sides, within a merge

    def mirrored(self) -> Joining:
        return replace(self, how=MIRRORED[self.how])

    @property
    def merge_key(self) -> str:
        return next(key for key in self.keys if key not in self.settled)

    @property
    def keeps_left(self) -> bool:
        """Whether its unmatched rows are in the result."""
        return self.how in ("left", "full", "anti")

    @property
    def keeps_right(self) -> bool:
        return self.how in ("right", "full")


def probe(join: Joining, right: pl.DataFrame, lefts: Frames) -> Frames:
    """Join a stream with a frame."""
    keys, unmatched = join.keys, right
    how: Any = {"right": "inner", "full": "left"}.get(join.how, join.how)
    counts, on = None, list(map(named, keys))
    if how in ("inner", "left") and not dense.are_distinct(_only(right, keys)):
        counts = right.group_by(on).len(OWN)
    # Polars builds its hash table for each call, so a call should have enough rows to pay for that.
    for batch in gathered(lefts, min(max(4 * weigh(right), join.budget.batch), join.budget.held)):
        for left in (
            [batch] if counts is None else _bounded(batch, counts, join.budget.batch // (8 * join.result.width))
        ):
            yield conform(_in_memory(left, right, keys, how, unique=counts is None), join.result)
        if join.keeps_right:
            unmatched = unmatched.join(_only(batch, keys), on, "anti", maintain_order="left")
    if join.keeps_right:
        yield conform(unmatched, join.result)


def _only(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    return frame_of(frame[name] for name in names)


def _in_memory(left: pl.DataFrame, right: pl.DataFrame, keys: Sequence[str], how: Any, unique: bool) -> pl.DataFrame:
    """In the order of the left side, and then of the right."""
    if unique and len(keys) == 1 and left[key := keys[0]].dtype == pl.Int64:
        import pyarrow.compute

        right = _within_reach(right, left[key])
        # The commonest join is a look-up, and as one it takes a third of the time.
        if (places := dense.positions(left[key], right[key])) is None:
            places = pl.Series(pyarrow.compute.index_in(left[key].to_arrow(), right[key].to_arrow(), skip_nulls=True))
        if how == "anti":
            return left.filter(places.is_null())
        if how != "left" and places.null_count():
            left, places = left.filter(places.is_not_null()), places.drop_nulls()
        return left.hstack([column.gather(places) for column in right if column.name != key])
    order: Any = "left" if unique else "left_right"
    return left.lazy().join(right.lazy(), list(map(named, keys)), how, maintain_order=order).collect(engine="in-memory")


def _within_reach(right: pl.DataFrame, keys: pl.Series) -> pl.DataFrame:
    """Files are often in the order of a key. A batch then needs a table of only a small part of the other side."""
    if len(right) < FEWEST_TO_NARROW or keys.null_count() == len(keys):
        return right
    is_near = right[keys.name].is_between(keys.min(), keys.max())
    return right.filter(is_near) if 2 * is_near.sum() < len(right) else right


def _bounded(left: pl.DataFrame, counts: pl.DataFrame, most_rows: int) -> Frames:
    """Slices that each give about this many rows, however often their keys match."""
    keys = counts.columns[:-1]
    matches = _in_memory(_only(left, keys), counts, keys, "left", unique=True)[OWN].fill_null(1).to_numpy()
    totals = np.cumsum(matches, dtype=np.int64) // max(most_rows, 2 * int(counts[OWN].sum()))
    for start, stop in itertools.pairwise([0, *(np.flatnonzero(np.diff(totals)) + 1).tolist(), len(left)]):
        yield left.slice(start, stop - start)


def cross(join: Joining, right: Input, lefts: Frames) -> Frames:
    """Every pair. If the right side is too large to hold, it is read again for each batch of the left."""
    whole, _ = take_within(right(), join.budget.held)
    yield join.result
    for left in lefts:
        for block in gathered(right(), join.budget.held) if whole is None else [whole]:
            pair = weigh(left) // max(len(left), 1) + weigh(block) // max(len(block), 1) + 1
            step = max(join.budget.batch // (pair * max(len(block), 1)), 1)
            for at in range(0, len(left) if len(block) else 0, step):
                pairs = left.slice(at, step).join(block, how="cross", maintain_order="left_right")
                yield from sliced(conform(pairs, join.result), join.budget.batch)


def broadcast(join: Joining, right: Input, lefts: Frames) -> Frames:
    return probe(join, pl.concat(right(), rechunk=True), lefts)


def hash_join(join: Joining, left: Input, right: Input) -> Frames:
    """If the right side proves too large to hold, this partition is sorted and merged instead."""
    whole, rights = take_within(right(), join.budget.held)
    return sort_merge(join, left, lambda: rights) if whole is None else probe(join, whole, left())


def sort_merge(join: Joining, left: Input, right: Input) -> Frames:
    order, half = Order.ascending(join.merge_key), replace(join.budget, memory=join.budget.memory // 2)
    return merge(join, lambda: sort(order, half, left()), lambda: sort(order, half, right()))


class _Side:
    """A sorted stream. Its null keys come last, and are handed out only by `rest`."""

    def __init__(self, frames: Frames, key: str) -> None:
        self._frames, self._key = frames, key
        self._front = next(frames)
        self._fill()

    def _fill(self) -> None:
        while not len(self._front) and (frame := next(self._frames, None)) is not None:
            self._front = frame
        self.keys = self._front[self._key].drop_nulls()

    def take(self, bound: pl.Series, side: Any) -> pl.DataFrame:
        count = self.keys.search_sorted(bound, side)[0] if len(self.keys) else 0
        taken, self._front = self._front.head(count), self._front.slice(count)
        self._fill()
        return taken

    def group(self, bound: pl.Series, or_empty: bool = False) -> Frames:
        if or_empty:
            yield self._front.clear()
        while len(rows := self.take(bound, "right")):
            yield rows

    def rest(self) -> Frames:
        return itertools.chain([self._front], self._frames)


def merge(join: Joining, left_input: Input, right_input: Input) -> Frames:
    """Keys below the lower of the two fronts' last keys are complete in memory. That key itself is streamed."""
    left, right = _Side(left_input(), join.merge_key), _Side(right_input(), join.merge_key)
    yield join.result
    while len(left.keys) and len(right.keys):
        bound = pl.concat([left.keys.tail(1), right.keys.tail(1)]).sort().head(1)
        yield from probe(join, right.take(bound, "left"), iter([left.take(bound, "left")]))
        if len(settled := (*join.settled, join.merge_key)) == len(join.keys):
            yield from _one_key(join, left.group(bound), right.group(bound))
        else:  # by the next key
            groups = (partial(side.group, bound, or_empty=True) for side in (left, right))
            yield from hash_join(replace(join, settled=settled), *groups)
    for side, kept in ((left, join.keeps_left), (right, join.keeps_right)):
        if kept:
            yield from (conform(frame, join.result) for frame in side.rest())


def _one_key(join: Joining, lefts: Frames, rights: Frames) -> Frames:
    first = next(rights, None)
    if first is None:
        yield from (conform(frame, join.result) for frame in lefts if join.keeps_left)
        return
    spill = Spill(join.budget.scratch)
    more: list[Chunk] = [spill.overflow(frame) for frame in rights]

    def all_rights() -> Iterator[pl.DataFrame]:
        return itertools.chain([first], (chunk.load() for chunk in more))

    matched = False
    for left in lefts:
        matched = True
        if join.how == "semi":
            yield conform(left, join.result)
        elif join.how != "anti":
            for right in all_rights():
                yield from probe(replace(join, how="inner"), right, iter([left]))
    if join.keeps_right and not matched:
        yield from (conform(frame, join.result) for frame in all_rights())


def prepare(types: dict[str, pl.DataType], drop_nulls: bool, keys_only: bool, frames: Frames) -> Frames:
    """Give one side the shared types of the keys, and drop what cannot matter before it is shuffled.

    A key that does not fit its type equals none on the other side. If its row had to be kept, it would fit.
    """
    for frame in frames:
        frame = _only(frame, list(types)).unique(maintain_order=True) if keys_only else frame
        for key, dtype in types.items():
            if frame[key].dtype != dtype:
                frame = (
                    without_misfits(frame, key, dtype) if drop_nulls else frame.with_columns(convert(frame[key], dtype))
                )
            if drop_nulls and frame[key].null_count():
                frame = frame.filter(frame[key].is_not_null())
        yield frame

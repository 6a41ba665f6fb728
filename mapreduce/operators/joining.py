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
from ..execution.metrics import running
from ..shuffle.spills import Chunk, Spill, weigh
from ..transport.arrays import Array
from ..workers.memos import remembered
from . import dense
from .conversion import convert, without_misfits
from .frames import Frames, conform, gathered, sliced, take_within, taken
from .nesting import OWN, frame_of
from .partitioning import hash_rows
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


class Lookup:
    """The side of a join that is held in memory."""

    def __init__(self, rows: pl.DataFrame, keys: Sequence[str], is_unique: bool = False) -> None:
        """With `is_unique`, it does not matter if a key is repeated."""
        self.rows, self._keys, self._others = rows, keys, frame_of(c for c in rows if c.name not in keys)
        self._is_by_integer = len(keys) == 1 and rows[keys[0]].dtype == pl.Int64
        self._index = dense.Index.of(rows[keys[0]], len(rows)) if self._is_by_integer else None
        self._counts, self._most = None, 1  # of the rows of one key
        if not (is_unique or (self._index.are_distinct if self._index else _are_distinct(_only(rows, keys)))):
            counts = rows.lazy().group_by(map(named, keys)).len(OWN).collect(engine="in-memory")
            self._counts, self._most = Lookup(counts, keys, is_unique=True), counts[OWN].to_numpy().max()

    @property
    def has_index(self) -> bool:
        return self._index is not None and self._counts is None

    @property
    def size(self) -> int:
        helps = (self._index.rows.nbytes if self._index else 0) + (self._counts.size if self._counts else 0)
        return weigh(self.rows) + helps

    def slices(self, left: pl.DataFrame, most_rows: int) -> Frames:
        """Each gives about this many rows, however often its keys match."""
        most_rows = max(most_rows, 2 * len(self.rows))
        if self._counts is None or len(left) * int(self._most) <= most_rows:
            yield left
            return
        matches = self._counts.join(_only(left, self._keys), "left")[OWN].fill_null(1).to_numpy()
        totals = np.cumsum(matches, dtype=np.int64) // most_rows
        for start, stop in itertools.pairwise([0, *(np.flatnonzero(np.diff(totals)) + 1).tolist(), len(left)]):
            yield left.slice(start, stop - start)

    def join(self, left: pl.DataFrame, how: Any) -> pl.DataFrame:
        """In the order of the left side, and then of this one."""
        if self._counts or not self._is_by_integer:
            order: Any = "left_right" if self._counts else "left"
            joined = left.lazy().join(self.rows.lazy(), list(map(named, self._keys)), how, maintain_order=order)
            return joined.collect(engine="in-memory")
        # The commonest join is a look-up, and as one it takes a third of the time.
        others, found = self._find(left[self._keys[0]])
        if how == "anti":
            return left.filter(pl.Series(found == 0))
        if how != "left" and not found.all():
            left, found = taken(left, hits := np.flatnonzero(found != 0)), found.take(hits)
        if not others.width:
            return left
        places = pl.Series(found - 1)
        return left.hstack(others[places if found.all() else places.scatter(np.flatnonzero(found == 0), None)])

    def _find(self, keys: pl.Series) -> tuple[pl.DataFrame, Array]:
        """Some of the other columns' rows, and for each key one more than its row among those, or 0."""
        if self._index:
            return self._others, self._index.find(keys)
        own, others = self.rows[keys.name], self._others
        # Files are often in the order of a key. A batch then needs a table of only a small part of this side.
        if len(own) >= FEWEST_TO_NARROW and keys.null_count() < len(keys):
            is_near = own.is_between(keys.min(), keys.max())
            if 2 * is_near.sum() < len(own):
                own, others = own.filter(is_near), others.filter(is_near) if others.width else others
        if index := dense.Index.of(own, len(keys)):
            return others, index.find(keys)
        import pyarrow.compute

        places = pyarrow.compute.index_in(keys.alias("").to_arrow(), own.alias("").to_arrow(), skip_nulls=True)
        return others, (places.fill_null(-1).to_numpy() + 1).view(np.uint32)


def _lookup(join: Joining, right: pl.DataFrame) -> Lookup:
    return Lookup(right, join.keys, join.how in ("semi", "anti"))


def _are_distinct(keys: pl.DataFrame) -> bool:
    """It may be wrong to say that they are not, which only costs time."""
    if keys.width == 1 and keys.dtypes[0] == pl.Int64 and not keys.to_series().null_count():
        values = np.sort(keys.to_series().to_numpy())
    else:
        values = np.sort(hash_rows(keys, tuple(keys.columns)))
    return not (values[1:] == values[:-1]).any()


def probe(join: Joining, right: pl.DataFrame | Lookup, lefts: Frames) -> Frames:
    """Join a stream with a frame."""
    lookup = right if isinstance(right, Lookup) else _lookup(join, right)
    unmatched, how = lookup.rows, {"right": "inner", "full": "left"}.get(join.how, join.how)
    # Without an index a table is built for each batch, which should have enough rows to pay for that.
    size = min(max(4 * weigh(lookup.rows), join.budget.batch), join.budget.held)
    for batch in gathered(lefts, join.budget.batch // 4 if lookup.has_index else size):
        for left in lookup.slices(batch, join.budget.batch // (8 * join.result.width)):
            yield conform(lookup.join(left, how), join.result)
        if join.keeps_right:
            on = list(map(named, join.keys))
            unmatched = unmatched.join(_only(batch, join.keys), on, "anti", maintain_order="left")
    if join.keeps_right:
        yield conform(unmatched, join.result)


def _only(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    return frame_of(frame[name] for name in names)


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


def broadcast(join: Joining, right: Input, name: int, lefts: Frames) -> Frames:
    """The `name` is this step's alone."""

    def load() -> Lookup:
        before = running.metrics.rows_in
        lookup = _lookup(join, pl.concat(right(), rechunk=True))
        running.metrics.rows_in = before  # each task counts them, whether or not it is the one to load them
        return lookup

    lookup = remembered(name, load, lambda own: own.size, 2 * join.budget.held)
    running.metrics.rows_in += len(lookup.rows)
    return probe(join, lookup, lefts)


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
        for key, dtype in types.items():
            if frame[key].dtype != dtype:
                frame = (
                    without_misfits(frame, key, dtype) if drop_nulls else frame.with_columns(convert(frame[key], dtype))
                )
            if drop_nulls and frame[key].null_count():
                frame = frame.filter(frame[key].is_not_null())
        yield _key_set(_only(frame, list(types))) if keys_only else frame


def _key_set(keys: pl.DataFrame) -> pl.DataFrame:
    """If they were sorted, they still are."""
    if keys.dtypes != [pl.Int64] or (column := keys.to_series()).null_count() or len(keys) < 2:
        return keys.unique(maintain_order=True)
    values = column.to_numpy() if column.is_sorted() else np.sort(column.to_numpy())
    return frame_of([pl.Series(column.name, values[np.append(True, values[1:] != values[:-1])])])

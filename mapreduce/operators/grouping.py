"""Aggregation in two steps: partial results in each task, merged where a group's rows meet."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ..errors import InputError, ProgramError, brief
from ..execution.budget import Budget
from ..shuffle.spills import weigh
from ..transport.shipping import Shipped
from . import dense
from .conversion import Misfit, convert
from .expressions import Prepared, evaluating
from .frames import Frames, conform, gathered, joined, take_within
from .nesting import OWN, frame_of
from .partitioning import hash_rows
from .rewriting import named
from .sorting import Order, sort
from .types import MOST_DIGITS

BLOOM_BITS_PER_ROW, BLOOM_HASHES = 10, 7  # a full filter mistakes 0.8% of new rows for old
NO_KEY = pl.lit(0).alias("no key")
LARGEST_SUMS: dict[Any, float] = {pl.Int128: 2.0**127, pl.Decimal: 10.0**MOST_DIGITS, pl.Duration: 2.0**63}


@dataclass(frozen=True)
class Grouping:
    keys: tuple[str, ...]
    merges: tuple[tuple[str, str], ...] = ()  # each other column, and how it merges

    def reduce_run(self, first: pl.DataFrame, rest: Frames) -> tuple[pl.DataFrame, int, pl.DataFrame | None]:
        """As `reduce`, with any later frames that fit the same table. Also gives their rows, and the next frame."""
        if len(self.keys) != 1 or not self.merges or first[self.keys[0]].dtype != pl.Int64:
            return self.reduce(first), len(first), next(rest, None)
        if (runs := dense.of_runs(narrow := self._narrow(first), self.keys[0], self.merges)) is not None:
            return _widened(runs, first.clear()), len(first), next(rest, None)
        if (groups := dense.Groups.of(narrow, self.keys[0], self.merges)) is None:
            return self.reduce(first), len(first), next(rest, None)
        while (frame := next(rest, None)) is not None and groups.add(self._narrow(frame)):
            pass
        return _widened(groups.frame(), first.clear()), groups.rows, frame

    def _narrow(self, frame: pl.DataFrame) -> pl.DataFrame:
        wide = [name for name, dtype in frame.schema.items() if dtype in (pl.Int128, pl.Decimal)]
        narrow = [_narrowed(frame[name]) for name in wide if (name, "sum") in self.merges]
        return frame.with_columns(narrow) if narrow else frame

    def reduce(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A row for each group, in an order that the frame alone decides."""
        if not self.merges or not len(frame):
            return dense.distinct(frame)
        sums = {name for name, how in self.merges if how == "sum"}
        are_numbers = bool(self.keys) and all(_is_plain(frame[key].dtype) for key in self.keys)
        is_sorted = are_numbers and len(self.keys) == 1 and frame[self.keys[0]].is_sorted()
        has_nulls = any(column.null_count() for column in frame)
        # Polars is the fastest for text, and for runs of a key beside nulls, but not at adding floats in their order.
        has_floats = any(frame[name].dtype.is_float() for name in sums)
        is_plain = (are_numbers and not (is_sorted and has_nulls)) or has_floats
        if is_plain and (found := self._reduce_numbers(self._narrow(frame))) is not None:
            return _widened(found, frame)
        for name in sums:
            _refuse_overflow(frame, self.keys, name)
        if not self.keys:
            return conform(frame.select(self.merged(frame)), frame.clear())
        frame = frame.with_columns(frame[self.keys[0]].set_sorted()) if is_sorted else frame
        return conform(_in_polars(frame, self.keys, self.merged(frame)), frame.clear())

    def _reduce_numbers(self, frame: pl.DataFrame) -> pl.DataFrame | None:
        if len(self.keys) == 1 and (runs := dense.of_runs(frame, self.keys[0], self.merges)) is not None:
            return runs
        if len(self.keys) == 1 and (table := dense.Groups.of(frame, self.keys[0], self.merges)):
            return table.frame()
        plain_keys = all(_is_plain(frame[key].dtype) or frame[key].dtype == pl.String for key in self.keys)
        plain_values = (
            how in dense.FOLDS and (_is_plain(frame[n].dtype) or (frame[n].dtype, how) == (pl.Float64(), "sum"))
            for n, how in self.merges
        )
        if not (self.keys and plain_keys and all(plain_values)):
            return None
        place = {name: f"c{at}" for at, name in enumerate(frame.columns)}
        table = frame_of(c.alias(place[c.name]) for c in frame).to_arrow(compat_level=pl.CompatLevel.oldest())
        groups = table.group_by([place[key] for key in self.keys], use_threads=False)
        groups = groups.aggregate([(place[name], how) for name, how in self.merges])
        names = *self.keys, *(name for name, _ in self.merges)
        return frame_of(map(pl.Series.alias, pl.DataFrame(groups), names))

    def merged(self, frame: pl.DataFrame) -> list[pl.Expr]:
        return [_merged(frame[name], how) for name, how in self.merges]


@dataclass(frozen=True)
class Picking(Grouping):
    """Keeps one whole row of each group. A null in `order` is neither first nor last, if there is anything else."""

    order: tuple[str, ...] = ()
    keep: Any = "first"

    def reduce(self, frame: pl.DataFrame) -> pl.DataFrame:
        rows = frame_of([*(frame[name] for name in {*self.keys, *self.order}), pl.Series(OWN, np.arange(len(frame)))])
        if self.order:
            rows = rows.sort(map(named, self.order), nulls_last=self.keep == "first", maintain_order=True)
        ends = getattr(pl.col(OWN), self.keep)()
        return frame[_in_polars(rows, self.keys, [ends])[OWN].sort()]


def _in_polars(frame: pl.DataFrame, keys: Sequence[str], results: list[pl.Expr]) -> pl.DataFrame:
    groups = frame.lazy().group_by(*map(named, keys), *[NO_KEY] * (not keys), maintain_order=True)
    return groups.agg(results).collect(engine="in-memory")


def with_whole_groups(how: Grouping, whole: Shipped[Prepared], frames: Frames) -> Frames:
    """`reduce`, beside aggregations that need all of a group. No group may reach out of its frame."""
    prepared = whole.get()
    for frame in frames:
        for name in (name for name, merge in how.merges if merge == "sum"):
            _refuse_overflow(frame, how.keys, name)
        with evaluating(prepared.shown):
            results = [*how.merged(frame), *prepared.for_types(frame)]
            # A result that Polars cannot begin in pieces keeps it from adding floats in the order of its threads.
            found = _in_polars(frame, how.keys, [*results, pl.int_range(pl.len()).max().alias(OWN)]).drop(OWN)
            if not how.keys and not len(frame):
                of_none = (each if each.meta.is_scalar(schema=frame.schema) else each.implode() for each in results)
                found = frame.select(of_none)
        yield found


def _is_plain(dtype: pl.DataType) -> bool:
    return (dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128)) or dtype in (pl.Boolean, pl.Date, pl.Datetime)


def _narrowed(column: pl.Series) -> pl.Series:
    """As 64 bits, if no sum of these can overflow that."""
    narrow = column.to_physical().cast(pl.Int64, strict=False)
    ends: list[Any] = [narrow.min() or 0, narrow.max() or 0]
    safe = narrow.null_count() == column.null_count() and max(map(abs, ends)) * len(column) < 2**63
    return narrow if safe else column


def _widened(groups: pl.DataFrame, like: pl.DataFrame) -> pl.DataFrame:
    """Back from `_narrowed`."""

    def decimals(digits: pl.Series, dtype: Any) -> pl.Series:
        import pyarrow as pa

        low, words = digits.rechunk().to_arrow(), np.empty((len(digits), 2), np.int64)
        words[:, 0] = (digits.fill_null(0) if low.null_count else digits).to_numpy()
        np.right_shift(words[:, 0], 63, out=words[:, 1])
        buffers = [low.is_valid().buffers()[1] if low.null_count else None, pa.py_buffer(words)]
        return pl.Series(digits.name, pa.Array.from_buffers(pa.decimal128(MOST_DIGITS, dtype.scale), len(low), buffers))

    types = like.schema
    is_digits = {name for name, own in groups.schema.items() if types[name].is_decimal() and own == pl.Int64}
    return conform(frame_of(decimals(c, types[c.name]) if c.name in is_digits else c for c in groups), like.clear())


def _refuse_overflow(frame: pl.DataFrame, keys: tuple[str, ...], name: str) -> None:
    """For the types that have no wider one to be summed in. Polars would wrap around."""
    dtype = frame[name].dtype
    if dtype.base_type() in LARGEST_SUMS:
        values, most = frame[name].to_physical(), LARGEST_SUMS[dtype.base_type()]
        ends: list[Any] = [values.min() or 0, values.max() or 0]
        if max(map(abs, ends)) * len(values) >= most:
            sizes = values.cast(pl.Float64).abs()
            totals = frame.with_columns(sizes).select((pl.col(name).sum().over(keys or pl.lit(0)) >= most).any())
            if totals.item():
                raise ProgramError(f"a sum of {dtype} overflows: cast the column to a float")


def _merged(column: pl.Series, how: str) -> pl.Expr:
    values = pl.col(column.name)
    if column.dtype == pl.Null or how in ("first", "last"):
        return values.last() if how == "last" else values.first()
    if how == "max_of_numbers":
        return values.max()
    if how == "sum":
        # Polars' own sum of floats depends on its threads, and differs from run to run.
        total = values.cum_sum().forward_fill().last() if column.dtype.is_float() else values.sum()
        return pl.when(values.count() > 0).then(total) if column.null_count() or not len(column) else total
    return values.min() if how == "min" else values.nan_max() if column.dtype.is_float() else values.max()


def summable(name: str, source: str, dtype: pl.DataType) -> pl.Expr:
    """The column as a type in which a sum cannot wrap around."""
    if dtype.is_integer() or dtype in (pl.Boolean, pl.Null):
        return pl.col(source).cast(pl.Int128)
    if not (dtype.is_numeric() or dtype == pl.Duration):
        raise InputError(f"{brief(name)}: a column of {dtype} cannot be summed")
    if isinstance(dtype, pl.Decimal):
        return pl.col(source).cast(pl.Decimal(MOST_DIGITS, dtype.scale))
    return pl.col(source).cast(pl.Float64) if dtype.is_float() else pl.col(source)


def _has_hot_key(grouping: Grouping, frame: pl.DataFrame) -> bool:
    sample = frame.select(grouping.keys).sample(min(len(frame), 1000), seed=0)
    return sample.n_unique() < 0.98 * len(sample)


def combine(grouping: Grouping, budget: Budget, frames: Frames) -> Frames:
    """Reduce as far as is cheap, before a shuffle."""
    held: list[pl.DataFrame] = []
    weight, frame = 0, next(frames, None)
    while frame is not None:
        groups, rows, frame = grouping.reduce_run(frame, frames)
        held.append(groups)
        weight += weigh(groups)
        if len(groups) > rows // 2 > 10_000:  # so many groups that only a hot one is worth the time
            yield from held
            frames = itertools.chain([] if frame is None else [frame], frames)
            yield from (grouping.reduce(rest) if _has_hot_key(grouping, rest) else rest for rest in frames)
            return
        if weight > budget.held // 2:
            held = [grouping.reduce(joined(held))]
            if (weight := weigh(held[0])) > budget.held // 4:
                yield held[0]
                held, weight = [held[0].clear()], 0
    yield held[0] if len(held) == 1 else grouping.reduce(joined(held))


def merge(grouping: Grouping, budget: Budget, frames: Frames) -> Frames:
    """Reduce completely: by hashing if the groups fit in memory, and otherwise by sorting."""
    whole, frames = take_within(frames, budget.held, rechunk=False)
    if whole is None:
        whole, frames = take_within(combine(grouping, budget, frames), budget.held)
    if whole is not None:
        yield grouping.reduce(whole)
        return
    unfinished: list[pl.DataFrame] = []
    for frame in gathered(sort(Order.ascending(*grouping.keys), budget, frames), budget.batch):
        groups = grouping.reduce(pl.concat([*unfinished, frame]))
        yield groups.head(-1)
        unfinished = [groups.tail(1)]
    yield from unfinished


def one_row_for_each(keys: Sequence[str], distinct: Sequence[str], frames: Frames) -> Frames:
    """Set each column that is counted distinctly on rows of its own, where it will be a key too."""
    for frame in frames:
        own_rows = (frame.select(*keys, name).drop_nulls(name) for name in distinct)
        yield pl.concat([frame.drop(distinct), *own_rows], how="diagonal")


def finish(keys: Sequence[str], results: dict[str, tuple[str, ...]], frames: Frames) -> Frames:
    """From merged partial results to the named ones. Each is a function, and its columns."""
    for frame in frames:
        if not keys and not len(frame):
            frame = frame.clear(1)  # SQL gives a row even for no rows
        columns = [frame[key] for key in keys]
        for name, (function, stem, *more) in results.items():
            column = frame[stem]
            if function in ("count", "count_distinct"):
                column = column.fill_null(0)
            elif function == "mean":
                column = (column if column.dtype == pl.Duration else column.cast(pl.Float64)) / frame[more[0]]
            columns.append(column.alias(name))
        yield frame_of(columns)


def past_signed(names: Sequence[str], read: Callable[[], Frames]) -> set[str]:
    """Those of the sums that have a value above every Int64."""
    return {name for frame in read() for name in names if (frame[name] >= 2**63).any()}


def narrow_sums(types: Mapping[str, pl.DataType], frames: Frames) -> Frames:
    for frame in frames:
        try:
            frame = frame.with_columns([convert(frame[name], dtype) for name, dtype in types.items()])
        except Misfit as misfit:
            raise ProgramError(f"the sum {brief(misfit.name)} overflows 64 bits: cast the column to a float") from None
        yield frame


def probably_new(rows: int, frames: Frames) -> Frames:
    """Distinct rows by a Bloom filter, sized for this many. None is repeated, and a few are lost."""
    size = np.uint64(max(rows * BLOOM_BITS_PER_ROW, 1 << 16))
    seen = np.zeros(int(size) // 8 + 1, np.uint8)
    for frame in frames:
        frame = frame.unique(maintain_order=True)
        first, step = (hash_rows(frame, tuple(frame.columns), seed) % size for seed in (2, 3))
        bits = [(first + np.uint64(i) * step) % size for i in range(BLOOM_HASHES)]
        places = [(bit >> 3, (1 << (bit & 7)).astype(np.uint8)) for bit in bits]
        is_new = np.any([seen[byte] & mask == 0 for byte, mask in places], axis=0)
        for byte, mask in places:
            np.bitwise_or.at(seen, byte, mask)
        yield frame.filter(is_new)

"""What one side of a join tells the other: which keys are worth keeping. It may let others through, as Bloom's does."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from ..shuffle.spills import Chunk, Spill
from .frames import Frames
from .nesting import frame_of
from .rewriting import named

BITS_FOR_A_KEY, FEWEST_BITS = 32, 1 << 23  # by hash, a thirtieth or fewer of the other keys get through
WORTH_GOING_ON = 0.8  # of the rows get through, at most


@dataclass(frozen=True, eq=False)
class KeyFilter:
    """A bit for each integer from `low` to `high`, or else for each hash. With no `bits`, all are set."""

    column: str
    dtype: Any = None  # unknown while a job is only explained
    bits: Chunk | None = None
    low: int | None = None
    high: int | None = None
    is_hashed: bool = False
    share: float = 0.25  # of the rows that may get through, at a guess
    may_give_up: bool = True  # not below a group, which must lose all of its rows or none

    def __str__(self) -> str:
        return f"filter {self.column} by the other side's keys"

    def fits(self, dtype: Any) -> bool:
        return bool(dtype == self.dtype or (_is_small_integer(dtype) and self.low is not None))

    @property
    def is_selective(self) -> bool:
        """So that a reader gains by decoding the other columns only for the rows that get through."""
        return self.bits is not None and not self.is_hashed and self.share < 0.3

    def test(self) -> Callable[[pl.Series], pl.Series]:
        if self.bits is None:
            return lambda keys: keys.cast(pl.Int64).is_between(self.low, self.high)
        import pyarrow as pa

        packed = self.bits.load()
        if self.is_hashed or 8 * len(packed) > FEWEST_BITS:
            bits = pl.Series(pa.BooleanArray.from_buffers(pa.bool_(), 8 * len(packed), [None, pa.py_buffer(packed)]))
            return lambda keys: bits.gather(_slots(keys, self, len(bits)))
        before = (self.low or 0) - 1
        flags = np.unpackbits(np.frombuffer(packed, np.uint8), bitorder="little").view(bool)  # three times as fast
        return lambda keys: pl.Series(
            flags.take(keys.cast(pl.Int64).fill_null(before).to_numpy() - before, mode="clip")
        )

    def predicate(self) -> pl.Expr:
        return named(self.column).map_batches(self.test(), pl.Boolean, is_elementwise=True)


def _is_small_integer(dtype: Any) -> bool:
    return dtype.is_integer() and dtype not in (pl.UInt64, pl.Int128, pl.UInt128)


def can_filter_by(dtype: Any) -> bool:
    return _is_small_integer(dtype) or dtype in (pl.String, pl.Date, pl.Datetime, pl.Decimal, pl.Binary)


def _slots(keys: pl.Series, own: KeyFilter, size: int) -> pl.Series:
    keys = keys.cast(pl.Int64) if keys.dtype.is_integer() else keys
    if own.is_hashed:
        return (keys.hash(5) & size - 1).cast(pl.UInt32)
    assert own.low is not None and own.high is not None
    return (keys.clip(own.low - 1, own.high + 1) - (own.low - 1)).cast(pl.UInt32)  # those two ends are not set


def filters_of(
    reads: Sequence[Callable[[], Frames]], columns: Sequence[str], memory: int, scratch: str
) -> list[KeyFilter]:
    """For each of these columns. Their values must fit in memory."""
    table = pl.concat(frame_of(frame[name] for name in columns) for read in reads for frame in read())
    found, spill = [], Spill(scratch, memory)
    for keys in (column.drop_nulls() for column in table):
        own = KeyFilter(keys.name, keys.dtype, is_hashed=True)
        size = min(1 << max(BITS_FOR_A_KEY * len(keys), 8).bit_length(), 1 << memory.bit_length() - 1, 1 << 30)
        ends: Any = (keys.min(), keys.max()) if _is_small_integer(keys.dtype) and len(keys) else (0, -1)
        low, high = ends
        if low <= high:
            is_close = high - low < max(size, min(FEWEST_BITS, memory)) and -(2**63) < low <= high < 2**63 - 1
            own, size = replace(own, low=low, high=high, is_hashed=not is_close), high - low + 3 if is_close else size
        bits = np.zeros(size, bool)
        bits[_slots(keys, own, size).to_numpy()] = True
        count = np.count_nonzero(bits)
        if own.is_hashed or count < size - 2:
            own = replace(own, bits=spill.write(np.packbits(bits, bitorder="little").tobytes()))
        found.append(own if own.is_hashed else replace(own, share=count / (size - 2)))
    return found


def keep_rows(own: KeyFilter, frames: Frames) -> Frames:
    test, seen, kept = functools.cache(own.test), 0, 0
    for frame in frames:
        if len(frame) and not (own.may_give_up and seen > 10_000 and kept > WORTH_GOING_ON * seen):
            seen, frame = seen + len(frame), frame.filter(test()(frame[own.column]))
            kept += len(frame)
        yield frame

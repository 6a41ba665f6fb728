"""What one side of a join tells the other: which keys are worth keeping. It may let others through, as Bloom's does."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from ..shuffle.spills import Chunk, Spill
from ..transport.arrays import Array
from ..workers.memos import remembered
from . import dense
from .frames import Frames
from .nesting import frame_of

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
    room: int = 0  # for a worker to keep its bits from task to task

    def __str__(self) -> str:
        return f"filter {self.column} by the other side's keys"

    def fits(self, dtype: Any) -> bool:
        return bool(dtype == self.dtype or (_is_small_integer(dtype) and self.low is not None))

    @property
    def before(self) -> int:
        """The integer of the first bit, which like the last is not set. If it can, a key is its own place."""
        assert self.low is not None and self.high is not None
        return 0 if 0 < self.low <= (self.high - self.low) // 8 else self.low - 1

    def test(self) -> Callable[[pl.Series], pl.Series]:
        if (chunk := self.bits) is None:
            return lambda keys: keys.cast(pl.Int64).is_between(self.low, self.high)
        if self.is_hashed or 8 * chunk.size > FEWEST_BITS:
            packed = remembered((chunk.checksum, "bits"), lambda: np.frombuffer(chunk.load(), np.uint8), len, self.room)
            return lambda keys: pl.Series(_bits_at(packed, _slots(keys, self, 8 * len(packed))))
        before = self.before

        def unpacked() -> Array:  # three times as fast to look in
            return np.unpackbits(np.frombuffer(chunk.load(), np.uint8), bitorder="little").view(bool)

        flags = remembered((chunk.checksum, "flags"), unpacked, len, self.room)

        def test(keys: pl.Series) -> pl.Series:
            keys = keys if keys.dtype == pl.Int64 else keys.cast(pl.Int64)
            found = [
                flags.take(own - before if before else own, mode="clip")
                for own in dense.arrays_of(keys.fill_null(before) if keys.null_count() else keys)
            ]
            return pl.Series(found[0] if len(found) == 1 else np.concatenate(found))

        return test


def _is_small_integer(dtype: Any) -> bool:
    return dtype.is_integer() and dtype not in (pl.UInt64, pl.Int128, pl.UInt128)


def can_filter_by(dtype: Any) -> bool:
    return _is_small_integer(dtype) or dtype in (pl.String, pl.Date, pl.Datetime, pl.Decimal, pl.Binary)


def _bits_at(packed: Array, slots: Array) -> Array:
    return (packed.take(slots >> 3) >> (slots.astype(np.uint8) & 7) & 1).view(bool)


def _slots(keys: pl.Series, own: KeyFilter, size: int) -> Array:
    keys = keys.cast(pl.Int64) if keys.dtype.is_integer() else keys
    if own.is_hashed:
        return keys.hash(5).to_numpy().view(np.int64) & size - 1
    values = (keys.fill_null(own.before) if keys.null_count() else keys).to_numpy()
    return (values - own.before if own.before else values).clip(0, size - 1)


def filters_of(
    reads: Sequence[Callable[[], Frames]], columns: Sequence[str], memory: int, scratch: str
) -> list[KeyFilter]:
    """For each of these columns. Their values must fit in memory."""
    table = pl.concat(frame_of(frame[name] for name in columns) for read in reads for frame in read())
    found, spill = [], Spill(scratch, memory)
    for keys in (column.drop_nulls() if column.null_count() else column for column in table):
        own = KeyFilter(keys.name, keys.dtype, is_hashed=True, room=memory)
        size = min(1 << max(BITS_FOR_A_KEY * len(keys), 8).bit_length(), 1 << memory.bit_length() - 1, 1 << 30)
        ends: Any = (keys.min(), keys.max()) if _is_small_integer(keys.dtype) and len(keys) else (0, -1)
        low, high = ends
        if low <= high:
            is_close = high - low < max(size, min(FEWEST_BITS, memory)) and -(2**63) < low <= high < 2**63 - 1
            own = replace(own, low=low, high=high, is_hashed=not is_close)
            size = high - own.before + 2 if is_close else size
        bits = np.zeros(size, bool)
        bits[_slots(keys, own, size)] = True
        count = int(np.count_nonzero(bits))
        if own.is_hashed or count <= high - low:
            own = replace(own, bits=spill.write(np.packbits(bits, bitorder="little").tobytes()))
        found.append(own if own.is_hashed else replace(own, share=count / (high - low + 1)))
    return found


def keep_rows(own: KeyFilter, frames: Frames) -> Frames:
    test, seen, kept = functools.cache(own.test), 0, 0
    for frame in frames:
        if len(frame) and not (own.may_give_up and seen > 10_000 and kept > WORTH_GOING_ON * seen):
            seen, frame = seen + len(frame), frame.filter(test()(frame[own.column]))
            kept += len(frame)
        yield frame

"""Sorting frames, in memory or beyond it. Nulls come last, and ties keep their order."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from ..execution.budget import FAN_IN, Budget
from ..shuffle.spills import Chunk, Spill
from .frames import Frames, gathered, sliced, take_within

FEWEST_TO_PACK = 1 << 12


@dataclass(frozen=True)
class Order:
    columns: tuple[str, ...]
    descending: tuple[bool, ...]

    @classmethod
    def ascending(cls, *columns: str) -> Order:
        return cls(columns, (False,) * len(columns))

    def sort(self, frame: pl.DataFrame) -> pl.DataFrame:
        if len(self.columns) == 1 and (order := _by_number(frame[self.columns[0]], self.descending[0])) is not None:
            return frame[order]
        return frame.sort(self.columns, descending=self.descending, nulls_last=True, maintain_order=True)

    def permutation(self, frame: pl.DataFrame) -> np.ndarray:
        ranks = pl.arg_sort_by(self.columns, descending=self.descending, nulls_last=True, maintain_order=True)
        return frame.select(ranks).to_series().to_numpy()


def _by_number(column: pl.Series, descending: bool) -> np.ndarray | None:
    """Each key's leading bits and its row go in one word, since NumPy sorts words four times as fast as Polars."""
    if len(column) < FEWEST_TO_PACK or column.null_count() or column.flags["SORTED_ASC"]:
        return None
    if (column := column.to_physical() if column.dtype.is_temporal() else column).dtype.is_signed_integer():
        if column.dtype == pl.Int128:
            return None
        keys = column.cast(pl.Int64).to_numpy()
    elif column.dtype == pl.Float64 and not column.is_nan().any():
        keys = (column.to_numpy() + 0.0).view(np.int64)  # which makes -0.0 equal to 0.0
        keys ^= keys >> 63 & 2**63 - 1
    else:
        return None
    keys = ~keys if descending else keys
    words, row_bits = (keys - keys.min()).view(np.uint64), len(keys).bit_length()
    lost = max(int(words.max()).bit_length() + row_bits - 64, 0)
    words >>= lost
    words <<= row_bits
    words |= np.arange(len(keys), dtype=np.uint32)
    words.sort()
    order = words.astype(np.uint32) & (1 << row_bits) - 1
    if lost:
        words >>= row_bits
        is_tied = np.append(words[1:] == words[:-1], False)
        tied = np.flatnonzero(is_tied | np.roll(is_tied, 1))
        order[tied] = order[tied][np.argsort(keys[order[tied]], kind="stable")]
    return order


def sort(order: Order, budget: Budget, frames: Frames) -> Frames:
    whole, frames = take_within(frames, budget.held)
    if whole is not None:
        whole = order.sort(whole)
        yield from sliced(whole, budget.batch)
        return

    def write(sorted_frames: Frames, spill: Spill) -> list[Chunk]:
        return [spill.overflow(block) for frame in sorted_frames for block in sliced(frame, budget.block)]

    spill = Spill(budget.scratch)
    runs = [write(iter([order.sort(frame)]), spill) for frame in gathered(frames, budget.held)]
    while len(runs) > FAN_IN:
        spill = Spill(budget.scratch)
        runs = [write(_merge(runs[at : at + FAN_IN], order, budget), spill) for at in range(0, len(runs), FAN_IN)]
    for frame in _merge(runs, order, budget):
        yield from sliced(frame, budget.batch)


def _merge(runs: list[list[Chunk]], order: Order, budget: Budget) -> Frames:
    """Sort the fronts of all runs together. What precedes the first run to be used up is final."""
    unread = [run[::-1] for run in runs]
    shares = [max(run[0].rows, 1) * max(FAN_IN // len(runs) // 2, 1) for run in runs]
    fronts = [run.pop().load() for run in unread]
    while True:
        for at, run in enumerate(unread):
            while run and len(fronts[at]) < shares[at]:
                fronts[at] = pl.concat([fronts[at], run.pop().load()])
        frame, ends = pl.concat(fronts, rechunk=True), np.cumsum([len(front) for front in fronts])
        permutation = order.permutation(frame)
        if not any(unread):
            yield frame[permutation]
            return
        is_last = np.zeros(len(frame), bool)
        is_last[ends[[bool(run) for run in unread]] - 1] = True
        final = permutation[: is_last[permutation].argmax() + 1]
        taken = np.bincount(np.searchsorted(ends, final, "right"), minlength=len(runs))
        fronts = [front.slice(count) for front, count in zip(fronts, taken.tolist(), strict=True)]
        yield frame[final]


def winners(order: Order, count: int, budget: Budget, frames: Frames) -> Frames:
    """Rows among which the first `count` are sure to be."""
    best = None
    for frame in frames:
        if len(frame) > count > 0:  # ties at the edge all stay, so that the earliest can win
            first, descending = frame[order.columns[0]], order.descending[0]
            edge = (first.top_k(count) if descending else first.bottom_k(count)).sort(descending=not descending)
            if not edge.null_count() and not first.dtype.is_nested():
                frame = frame.filter(first >= edge[:1] if descending else first <= edge[:1])
        best = order.sort(frame if best is None else pl.concat([best, frame])).head(count)
        if best.estimated_size() > budget.batch:
            yield best
            best = best.clear()
    assert best is not None
    yield best

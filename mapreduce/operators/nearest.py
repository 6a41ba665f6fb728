"""The task of `nearest`: each row of the left side, beside the rows of the right that are nearest to it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..execution.budget import Budget
from ..shuffle.spills import Chunk, Spill, weigh
from .frames import Frames, gathered
from .neighbors import Best, Block
from .nesting import frame_of
from .partitioning import Partitioner, Places
from .vectors import Matrix, Space


class Stored(NamedTuple):
    """Some rows of the right side, and the corners of a box around their points."""

    chunk: Chunk
    low: Matrix
    high: Matrix


def block_bytes(budget: Budget) -> int:
    """Its points, and their tree, take as much again."""
    return budget.held // 2


def store_blocks(space: Space, width: int, budget: Budget, spill: Spill, frames: Frames) -> list[Stored]:
    blocks = []
    for frame in filter(len, gathered(frames, block_bytes(budget))):
        points = space.points(frame, width)
        blocks.append(Stored(spill.write(frame), points.min(axis=0), points.max(axis=0)))
    return blocks


@dataclass(frozen=True, eq=False)
class ByCell(Partitioner):
    """Space is halved again and again, at the medians of a sample, so that a partition's points lie together."""

    space: Space
    width: int
    axes: Matrix
    cuts: Matrix  # as a heap: the halves of cell `i` are `2i` and `2i + 1`

    @classmethod
    def of(cls, space: Space, width: int, sample: pl.DataFrame, wanted: int) -> ByCell:
        count = 1 << (wanted - 1).bit_length()
        cells, axes, cuts = [np.empty(0), space.points(sample, width)], np.zeros(count, int), np.zeros(count)
        for at in range(1, count):
            if len(own := cells[at]):
                axes[at] = np.ptp(own, axis=0).argmax()
                cuts[at] = np.median(own[:, axes[at]])
            cells += own[own[:, axes[at]] <= cuts[at]], own[own[:, axes[at]] > cuts[at]]
        return cls(count, space, width, axes, cuts)

    def places(self, frame: pl.DataFrame) -> Places:
        points, cells = self.space.points(frame, self.width), np.ones(len(frame), int)
        for _ in range(self.count.bit_length() - 1):
            cells = 2 * cells + (points[np.arange(len(cells)), self.axes[cells]] > self.cuts[cells])
        return cells - self.count


@dataclass(frozen=True, eq=False)
class Search:
    space: Space
    width: int
    k: int
    blocks: list[Stored]
    names: dict[str, str]  # of the right side's columns, in the result
    result: pl.DataFrame  # empty
    budget: Budget

    def __call__(self, lefts: Frames) -> Frames:
        yield self.result
        count = sum(block.chunk.rows for block in self.blocks)
        if not (k := min(self.k, count)):
            return
        each = k * (sum(block.chunk.weight for block in self.blocks) // count + 64) + 8 * self.width
        opened: dict[int, tuple[pl.DataFrame, Block]] = {}
        for batch in filter(len, gathered(lefts, self.budget.held)):
            step = max(self.budget.held // (each + weigh(batch) // len(batch)), 1)
            for left in batch.iter_slices(step):
                best = self._search(self.space.points(left, self.width), k, opened)
                yield from self._joined(left, best, opened)

    @property
    def _starts(self) -> Matrix:
        return np.cumsum([0, *(block.chunk.rows for block in self.blocks)])

    def _search(self, queries: Matrix, k: int, opened: dict[int, tuple[pl.DataFrame, Block]]) -> Best:
        """The nearest block comes first, and stays open. Another is searched only by the points that reach its box."""
        best, starts = Best(len(queries), k), self._starts
        centre, low, high = np.median(queries[:: len(queries) // 256 or 1], axis=0), queries.min(0), queries.max(0)
        for turn, at in enumerate(np.argsort([_gap(centre, centre, x) for x in self.blocks], kind="stable").tolist()):
            stored, reach = self.blocks[at], best.distances[:, -1]
            if turn and _gap(low, high, stored) >= reach.max():
                continue
            chosen = np.flatnonzero(_gap(queries, queries, stored) < reach) if turn else np.arange(len(queries))
            if not turn and at not in opened:
                opened.clear()
                frame = stored.chunk.load()
                opened[at] = frame, Block(self.space.points(frame, self.width), np.arange(*starts[at : at + 2]))
            if at in opened:
                opened[at][1].search(queries, chosen, best)
            elif len(chosen):
                points, own, radii = (
                    self.space.points(stored.chunk.load(), self.width),
                    queries[chosen],
                    reach[chosen, None] * (1 + 1e-9),
                )
                near = np.flatnonzero(((own - radii).min(0) <= points).all(1) & (points <= (own + radii).max(0)).all(1))
                if len(near):
                    Block(points if len(near) == len(points) else points[near], near + starts[at]).search(
                        queries, chosen, best
                    )
        return best

    def _joined(self, left: pl.DataFrame, best: Best, opened: dict[int, tuple[pl.DataFrame, Block]]) -> Frames:
        rows, distances = best.rows.ravel(), self.space.distances(best.distances.ravel())
        if len(self.blocks) == 1:
            right = opened[0][0]
        else:
            wanted, rows = np.unique(rows, return_inverse=True)
            right = pl.concat(self._fetched(wanted, opened))
        step = max(self.budget.batch // (weigh(left) // len(left) + weigh(right) // len(right) + 8), 1)
        for at in range(0, len(rows), step):
            own, theirs = left[np.arange(at, min(at + step, len(rows))) // best.k], right[rows[at : at + step]]
            renamed = (column.alias(self.names[column.name]) for column in theirs)
            yield frame_of([*own, *renamed, pl.Series("distance", distances[at : at + step])])

    def _fetched(self, wanted: Matrix, opened: dict[int, tuple[pl.DataFrame, Block]]) -> Iterator[pl.DataFrame]:
        starts = self._starts
        for at, own in enumerate(np.split(wanted, np.searchsorted(wanted, starts[1:-1]))):
            if len(own):
                yield (opened[at][0] if at in opened else self.blocks[at].chunk.load())[own - starts[at]]


def _gap(low: Matrix, high: Matrix, stored: Stored) -> Any:
    """No more than the distance between two boxes, whatever the rounding."""
    gaps = np.maximum(np.maximum(stored.low - high, low - stored.high), 0)
    return np.sqrt((gaps * gaps).sum(axis=-1)) * (1 - 1e-12)

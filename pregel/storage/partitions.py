"""How a graph is stored: contiguous ranges of vertices, each with its edges in both directions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mapreduce.errors import Damaged, Error
from mapreduce.toolkit.data import Array, Segment, SharedArray
from mapreduce.toolkit.running import NodeLost

MOST_VERTICES = 2**32 - 2
COPY_ROWS = 1 << 20


def block_shift(num_vertices: int) -> int:
    """Vertices form blocks of `2 ** shift`, which no partition cuts.

    Blocks depend on the graph alone, so floats that are added by block give the same bits anywhere.
    """
    return min(max((num_vertices - 1).bit_length() - 10, 0), 16)


def count_blocks(num_vertices: int) -> int:
    return -(-num_vertices >> block_shift(num_vertices))


def block_costs(num_vertices: int, out_edges: Array, in_edges: Array) -> Array:
    """Most of a superstep goes into gathering over in-edges; a vertex costs about seven of those."""
    return out_edges + 7 * in_edges + (56 << block_shift(num_vertices))


def balance(costs: Array, num_vertices: int, parts: int) -> list[int]:
    """The first vertex of each partition, and the number of vertices."""
    middles = np.cumsum(costs) - costs / 2
    cuts = np.searchsorted(middles, costs.sum() * np.arange(1, parts) / parts)
    return [0, *np.minimum(cuts << block_shift(num_vertices), num_vertices).tolist(), num_vertices]


@dataclass(frozen=True)
class Adjacency:
    """Compressed sparse rows. A vertex's edges are in order of the other end, then of weight, then of attributes."""

    starts: SharedArray
    others: SharedArray
    weights: SharedArray | None
    columns: tuple[SharedArray, ...] = ()  # the codes of each attribute

    @classmethod
    def empty(cls, weighted: bool, folder: str | None, dtypes: Iterable[Any] = ()) -> Adjacency:
        starts, weights = (
            SharedArray.of(np.zeros(1, np.int64), folder),
            SharedArray(float, folder) if weighted else None,
        )
        return cls(starts, SharedArray(np.uint32, folder), weights, tuple(SharedArray(each, folder) for each in dtypes))

    def like(self, starts: SharedArray, arrays: Iterable[SharedArray]) -> Adjacency:
        """With others in the place of its `arrays`."""
        others, *rest = arrays
        return Adjacency(starts, others, None if self.weights is None else rest.pop(0), tuple(rest))

    def arrays(self) -> list[SharedArray]:
        return [self.starts, self.others, *([] if self.weights is None else [self.weights]), *self.columns]

    def verify(self) -> None:
        """Native code trusts every edge, so those on a disk are checked before a run."""
        try:
            for array in self.arrays():
                array.verify()
        except NodeLost:
            raise
        except Damaged:
            raise Error("the graph's edges in scratch were damaged: read the graph again") from None


@dataclass(frozen=True)
class Partition:
    """The vertices from `first` up to `last`. In an undirected graph `inward` is `outward`."""

    first: int
    last: int
    outward: Adjacency
    inward: Adjacency
    derived: dict[Any, Segment] = field(default_factory=dict)  # such as tiles, which a run has left for the next

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"derived": {}} | state)  # which one in a checkpoint of the first release lacks

    @property
    def is_remote(self) -> bool:
        return any(array.is_remote for side in (self.outward, self.inward) for array in side.arrays())

    def own(self, vertices: Array) -> Array:
        """Those that are in this partition, counted from its first."""
        return vertices[(vertices >= self.first) & (vertices < self.last)] - self.first if len(vertices) else vertices

    def verify(self) -> None:
        self.outward.verify()
        if self.inward is not self.outward:
            self.inward.verify()


def overlapping(partitions: Sequence[Partition], first: int, last: int) -> Sequence[Partition]:
    """Those with a vertex in this range; or any one, if it is empty."""
    return [part for part in partitions if max(first, part.first) < min(last, part.last)] or partitions[:1]


def cut_partition(old: Sequence[Partition], first: int, last: int, folder: str | None) -> Partition:
    """A task that copies one range of vertices out of the partitions that overlap it."""

    def copy(side: str) -> Adjacency:
        new = Adjacency.empty(old[0].outward.weights is not None, folder, (c.dtype for c in old[0].outward.columns))
        for part in old:
            low, high = max(first, part.first) - part.first, min(last, part.last) - part.first
            if low >= high:
                continue
            source: Adjacency = getattr(part, side)
            starts = source.starts.read(low, high + 1)
            new.starts.append(starts[1:] - starts[0] + len(new.others))
            for at in range(starts[0], starts[-1], COPY_ROWS):
                for origin, target in zip(source.arrays()[1:], new.arrays()[1:], strict=True):
                    target.append(origin.read(at, min(at + COPY_ROWS, starts[-1])))
        return new

    for part in old:
        part.verify()
    outward = copy("outward")
    return Partition(first, last, outward, outward if old[0].inward is old[0].outward else copy("inward"))


def view_partition(whole: Partition, first: int, last: int) -> Partition:
    """A range of a saved graph's vertices, whose edges stay in its file."""

    def view(side: Adjacency) -> Adjacency:
        starts = side.starts.read(first, last + 1)
        own = (array.part(int(starts[0]), int(starts[-1])) for array in side.arrays()[1:])
        return side.like(SharedArray.of(starts - starts[0]), own)

    outward = view(whole.outward)
    return Partition(first, last, outward, outward if whole.inward is whole.outward else view(whole.inward))


def holding(partitions: Sequence[Partition], start: int, stop: int) -> tuple[Sequence[Partition], int]:
    """Those with a range of the graph's out-edges, or else the last; and the number of edges before them."""
    ends = np.cumsum([0, *(len(part.outward.others) for part in partitions)])
    low = min(int(np.searchsorted(ends, start, "right")), len(partitions)) - 1
    return partitions[low : max(int(np.searchsorted(ends, stop)), low + 1)], int(ends[low])


def arcs(partitions: Sequence[Partition], start: int, stop: int, directed: bool) -> list[Array]:
    """Dense sources and targets, weights, and each attribute's codes, by their place among these out-edges."""
    pieces, (partitions, before) = [], holding(partitions, start, stop)
    for part in partitions:
        edges, count = part.outward, len(part.outward.others)
        low, high = (min(max(edge - before, 0), count) for edge in (start, stop))
        starts = edges.starts.view()
        first, last = np.searchsorted(starts, low, "right") - 1, np.searchsorted(starts, high)
        degrees = np.diff(np.clip(starts[first : last + 1], low, high))
        sources = np.repeat(part.first + first + np.arange(len(degrees)), degrees)
        weights = np.ones(high - low) if edges.weights is None else edges.weights.read(low, high)
        pieces.append((sources, edges.others.read(low, high), weights, *(c.read(low, high) for c in edges.columns)))
        before += count
    columns = list(map(np.concatenate, zip(*pieces, strict=True)))
    once = slice(None) if directed else columns[0] <= columns[1]
    return [column[once] for column in columns]

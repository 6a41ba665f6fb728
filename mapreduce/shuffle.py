"""What a map task hands to the reducers: runs of rows, each in partition order, and their index."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import DTypeLike

from .arrays import Array, SharedArray
from .errors import Damaged
from .segments import Blob


class MapOutput:
    """Rows are whole 64-bit words. On a disk, the sum of each partition's words is its checksum."""

    def __init__(self, dtype: DTypeLike, partitions: int, folder: str | None) -> None:
        self.dtype, self.rows = np.dtype(dtype), Blob(folder)
        self.counts = np.zeros(partitions, np.int64)
        self.sums = None if folder is None else np.zeros(partitions, np.uint64)
        self._index = SharedArray(np.int64)  # for each run, where each partition's bytes start, and the end

    def spill(self, run: Array, counts: Array) -> None:
        """Add rows that are in partition order, given how many each partition has."""
        starts = np.concatenate(([0], np.cumsum(counts))) * self.dtype.itemsize
        self._index.append(self.rows.size + starts)
        self.rows.append(run.view(np.uint8))
        self.counts += counts
        if self.sums is not None:
            self.sums[counts > 0] += np.add.reduceat(run.view(np.uint64), starts[:-1][counts > 0] // 8)

    def check(self, total: np.uint64, first: int, last: int) -> None:
        if self.sums is not None and total != self.sums[first:last].sum():
            raise Damaged("temporary data was damaged")

    def extents(self, first: int, last: int) -> list[list[int]]:
        """Where each run keeps the partitions from `first` up to `last`."""
        return self._index.view().reshape(-1, len(self.counts) + 1)[:, [first, last]].tolist()

    def nearby(self, first: int, last: int, folder: str | None) -> MapOutput:
        """With these partitions on this node. A few large transfers are far quicker than one for each read."""
        if not self.rows.far:
            return self
        extents, near = self.extents(first, last), copy.copy(self)
        near.rows, near._index = Blob(folder), SharedArray(np.int64)
        before = np.cumsum([0, *(stop - start for start, stop in extents[:-1])])[:, None]
        index = self._index.view().reshape(len(extents), -1)
        near._index.append((index - index[:, [first]] + before).ravel())
        for piece in self.rows.far.stream([(start, stop - start) for start, stop in extents]):
            near.rows.append(piece)
        return near


def fetch(outputs: Sequence[MapOutput], first: int, last: int) -> Array:
    """The rows of the partitions from `first` up to `last`, in the order of the tasks and their runs."""
    rows = np.empty(sum(int(output.counts[first:last].sum()) for output in outputs), outputs[0].dtype)
    data, filled = rows.view(np.uint8), 0
    for output in outputs:
        begun = filled
        for start, stop in output.extents(first, last):
            output.rows.read_into(start, data[filled : filled + stop - start])
            filled += stop - start
        if output.sums is not None:
            output.check(data[begun:filled].view(np.uint64).sum(), first, last)
    return rows


def fetch_in_ranges(
    outputs: Sequence[MapOutput], first: int, last: int, most: int, folder: str | None
) -> Iterator[Array]:
    """As `fetch`, but about `most` rows at a time, in rising ranges of their first word."""
    count = sum(int(output.counts[first:last].sum()) for output in outputs)
    if count <= most:
        yield fetch(outputs, first, last)
        return
    ranges, dtype = 2 * count // most, outputs[0].dtype

    def runs() -> Iterator[tuple[Array, Array]]:
        for output in outputs:
            total = np.zeros(1, np.uint64)
            for start, stop in output.extents(first, last):
                words = np.frombuffer(output.rows.read(start, stop - start), np.uint64)
                total += words.sum()
                yield words.view(dtype), words[:: dtype.itemsize // 8]
            output.check(total[0], first, last)

    sample = np.sort(np.concatenate([keys[:: most // 256].copy() for _, keys in runs()]))
    bounds, dealt = sample[len(sample) * np.arange(1, ranges) // ranges], MapOutput(dtype, ranges, folder)
    for rows, keys in runs():
        places = np.searchsorted(bounds, keys, "right")
        dealt.spill(rows[np.argsort(places, kind="stable")], np.bincount(places, minlength=ranges))
    for at in range(ranges):
        yield fetch([dealt], at, at + 1)

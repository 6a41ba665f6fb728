"""A run's values while they are still where the workers made them."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mapreduce.errors import Error
from mapreduce.toolkit.data import Array, SharedArray, any_lost

from ..model.blobs import Blobs

ROWS_IN_A_PIECE, BYTES_IN_A_PIECE = 1 << 20, 32 << 20


class ResultLost(Error):
    pass


@dataclass(frozen=True)
class OnNodes:
    """Values of a fixed size."""

    array: SharedArray
    field: str | None = None
    change: partial[Array] | None = None  # made to each piece as it is read, before a field is taken

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, field: str) -> OnNodes:
        return replace(self, field=field)

    @property
    def nbytes(self) -> int:
        return len(self.array) * self.array.dtype.itemsize

    def pieces(self) -> list[tuple[int, int]]:
        """They do not depend on the partitions, so that neither does the result of a job that reads them."""
        rows = min(ROWS_IN_A_PIECE, max(BYTES_IN_A_PIECE * len(self) // self.nbytes, 1))
        return list(itertools.pairwise([*range(0, len(self), rows), len(self)]))

    def read(self, first: int, last: int) -> Any:
        values = self.change(self._items(first, last)) if self.change else self._items(first, last)
        return values if self.field is None else values[self.field]

    def _items(self, first: int, last: int) -> Array:
        if self.array.backup is None:
            self.check()
        return self.array.read(first, last)

    def check(self) -> None:
        if self.array.is_remote and any_lost(self.array):
            raise ResultLost("this result was lost with a node: run again, which with checkpoint= takes no supersteps")


@dataclass(frozen=True)
class BlobsOnNodes(OnNodes):
    """Each worker's part of the array has where each of its blobs ends, and then the blobs, in order."""

    bounds: Sequence[int] = ()  # of the partitions
    places: Sequence[int] = ()  # of their parts

    def __len__(self) -> int:
        return self.bounds[-1]

    def read(self, first: int, last: int) -> Blobs:
        words, lengths = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for (low, high), place in zip(itertools.pairwise(self.bounds), self.places, strict=False):
            start, stop = max(first, low) - low, min(last, high) - low
            if start < stop:
                ends = self._items(place + max(start - 1, 0), place + stop)
                ends, place = ends if start else np.append(0, ends), place + high - low
                words.append(self._items(place + ends[0], place + ends[-1]))
                lengths.append(np.diff(ends))
        return Blobs(np.concatenate(words), np.cumsum(each := np.concatenate(lengths)) - each)


def part_of(blobs: Blobs, folder: str | None) -> SharedArray:
    """One worker's, for `BlobsOnNodes`."""
    part = SharedArray.of(ends := np.cumsum(blobs.words[blobs.starts]), folder)
    cuts = np.flatnonzero(np.diff(ends // (BYTES_IN_A_PIECE // 8))) + 1
    for first, last in itertools.pairwise([0, *cuts.tolist(), len(blobs)]):
        piece = blobs[first:last]
        part.append(piece.copy_to(np.empty(piece.size(), np.int64)).words)
    return part

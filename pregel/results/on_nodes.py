"""A run's values while they are still where the workers made them."""

from __future__ import annotations

import bisect
import itertools
import pickle
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mapreduce.errors import Error
from mapreduce.toolkit.data import Array, SharedArray, any_lost, unpack

from ..model.blobs import Blobs

ROWS_IN_A_PIECE, BYTES_IN_A_PIECE = 1 << 20, 32 << 20
OBJECTS_IN_A_PIECE, OBJECTS_IN_A_BATCH = 1 << 16, 1 << 12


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
        values = self.change(self._values(first, last)) if self.change else self._values(first, last)
        return values if self.field is None else values[self.field]

    def _values(self, first: int, last: int) -> Any:
        return self._items(first, last)

    def _items(self, first: int, last: int) -> Array:
        if self.array.backup is None:
            self.check()
        elif last - first == len(self.array):
            return self.array.view()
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

    def _values(self, first: int, last: int) -> Blobs:
        words, lengths = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for (low, high), place in zip(itertools.pairwise(self.bounds), self.places, strict=False):
            start, stop = max(first, low) - low, min(last, high) - low
            if start < stop:
                ends = self._items(place + max(start - 1, 0), place + stop)
                ends, place = ends if start else np.append(0, ends), place + high - low
                words.append(self._items(place + ends[0], place + ends[-1]))
                lengths.append(np.diff(ends))
        return Blobs(np.concatenate(words), np.cumsum(each := np.concatenate(lengths)) - each)


@dataclass(frozen=True)
class ObjectsOnNodes(OnNodes):
    """The array has one packed batch of them after another."""

    rows: Sequence[int] = ()  # where each batch starts, and the last ends
    places: Sequence[int] = ()  # likewise, in the array

    def __len__(self) -> int:
        return self.rows[-1]

    @property
    def nbytes(self) -> int:
        return len(self.array)

    def pieces(self) -> list[tuple[int, int]]:
        return list(itertools.pairwise([*range(0, len(self), OBJECTS_IN_A_PIECE), len(self)]))

    def _values(self, first: int, last: int) -> list[Any]:
        low, high = bisect.bisect_right(self.rows, first) - 1, bisect.bisect_left(self.rows, min(last, len(self)))
        data = self._items(self.places[low], self.places[high])
        batches = np.split(data, np.subtract(self.places[low + 1 : high + 1], self.places[low]).tolist())[:-1]
        objects = [each for batch in batches for each in unpack(pickle.loads(batch.data))]
        return objects[first - self.rows[low] : last - self.rows[low]]


def part_of_objects(
    batches: Iterable[tuple[int, Any]], folder: str | None
) -> tuple[SharedArray, list[tuple[int, int]]]:
    """One worker's, from the count and the packed form of each batch. Also gives the rows and the bytes of each."""
    part, sizes = SharedArray(np.uint8, folder), []
    for count, packed in batches:
        part.append(data := np.frombuffer(pickle.dumps(packed), np.uint8))
        sizes.append((count, len(data)))
    return part, sizes


def part_of(blobs: Blobs, folder: str | None) -> SharedArray:
    """One worker's, for `BlobsOnNodes`."""
    part = SharedArray.of(ends := np.cumsum(blobs.words[blobs.starts]), folder)
    cuts = np.flatnonzero(np.diff(ends // (BYTES_IN_A_PIECE // 8))) + 1
    for first, last in itertools.pairwise([0, *cuts.tolist(), len(blobs)]):
        piece = blobs[first:last]
        part.append(piece.copy_to(np.empty(piece.size(), np.int64)).words)
    return part

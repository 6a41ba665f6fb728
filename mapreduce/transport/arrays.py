"""NumPy arrays that one task writes and any process can read."""

from __future__ import annotations

import mmap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xxhash
from numpy.typing import DTypeLike, NDArray

from .joined import JoinedBlob
from .segments import Blob, Segment

Array = NDArray[Any]
ITEMS_IN_A_PIECE = 1 << 20
BYTES_WORTH_A_READ = 1 << 14  # fewer are read along with their neighbours, rather than skipped


class SharedArray:
    def __init__(self, dtype: DTypeLike, folder: str | None = None) -> None:
        self.dtype = np.dtype(dtype)
        self._blob = Blob(folder)
        self._checksums: list[tuple[int, int]] | None = None if folder is None else []  # with the size of each piece

    @classmethod
    def of(cls, array: Array, folder: str | None = None) -> SharedArray:
        shared = cls(array.dtype, folder)
        shared.append(array)
        return shared

    @classmethod
    def over(cls, blob: Blob, dtype: DTypeLike) -> SharedArray:
        shared = cls(dtype)
        shared._blob = blob
        return shared

    @classmethod
    def joined(cls, parts: Sequence[SharedArray]) -> SharedArray:
        """Which stay where they are."""
        return cls.over(JoinedBlob([part._blob for part in parts]), parts[0].dtype)

    @property
    def as_joined(self) -> JoinedBlob | None:
        return self._blob if isinstance(self._blob, JoinedBlob) else None

    @property
    def backup(self) -> SharedArray | None:
        """If it is joined, and the driver has copied it."""
        blob = self.as_joined and self.as_joined.backup
        return self.over(blob, self.dtype) if blob else None

    def back_up(self, folder: str, most: int) -> SharedArray:
        if self.as_joined:
            self.as_joined.back_up(folder, most)
        return self

    def renew(self, same: SharedArray) -> None:
        """If it is joined: use the parts of an equal array, since some of its own were lost."""
        if self.as_joined:
            self.as_joined.parts = same.as_joined.parts if same.as_joined else [same._blob]

    @property
    def is_stored(self) -> bool:
        return self._blob.is_stored

    @property
    def is_mappable(self) -> bool:
        return self._blob.is_mappable

    @property
    def is_remote(self) -> bool:
        return self._blob.remote is not None

    def local_copy(self) -> SharedArray:
        """Where no node's loss can touch it."""
        return self.of(self.read(0, len(self))) if self.is_remote or self.as_joined else self

    def part(self, start: int, stop: int) -> SharedArray:
        """Of a stored array, without a copy."""
        return self.over(self._blob.part(start * self.dtype.itemsize, (stop - start) * self.dtype.itemsize), self.dtype)

    def __len__(self) -> int:
        return self._blob.size // self.dtype.itemsize

    def append(self, items: Array) -> None:
        data = np.ascontiguousarray(items, self.dtype).view(np.uint8)
        self._blob.append(data)
        if self._checksums is not None:
            self._checksums.append((len(data), xxhash.xxh3_64_intdigest(data.data)))

    def verify(self) -> None:
        """Raises `Damaged` if the items are on a disk, and have changed."""
        offset = 0
        for size, checksum in self._checksums or ():
            if xxhash.xxh3_64_intdigest(self._blob.read(offset, size)) != checksum:
                raise self._blob.damage()
            offset += size

    def read_into(self, start: int, items: Array) -> None:
        self._blob.read_into(start * self.dtype.itemsize, items.view(np.uint8))

    def read(self, start: int, stop: int) -> Array:
        """A copy of some items."""
        items = np.empty(min(stop, len(self)) - start, self.dtype)
        self.read_into(start, items)
        return items

    def take(self, starts: Array, stops: Array | None = None) -> Array:
        """The items at some places, or in some ranges, which are in order and apart. It reads little else."""
        starts = starts.astype(np.int64, copy=False)
        starts, stops = (starts, starts + 1) if stops is None else (starts[starts < stops], stops[starts < stops])
        if not len(starts):
            return np.empty(0, self.dtype)
        size, found = self.dtype.itemsize, []
        gap = ITEMS_IN_A_PIECE if self.is_stored else BYTES_WORTH_A_READ // size  # one at a URI is slow to answer
        breaks = (starts[1:] - stops[:-1] > gap) | (np.diff(starts // ITEMS_IN_A_PIECE) > 0)
        bounds = np.concatenate([[0], np.flatnonzero(breaks) + 1, [len(starts)]])  # of the stretches that are read
        lows, lengths = starts[bounds[:-1]], stops[bounds[1:] - 1] - starts[bounds[:-1]]
        for own in np.split(np.arange(len(lows)), np.flatnonzero(np.diff(lengths.cumsum() // ITEMS_IN_A_PIECE)) + 1):
            ends, wanted = lengths[own].cumsum(), slice(bounds[own[0]], bounds[own[-1] + 1])
            items, marks = np.empty(ends[-1], self.dtype), np.zeros(ends[-1] + 1, np.int8)
            buffers = np.split(items.view(np.uint8), size * ends[:-1])
            self._blob.read_each(list(zip((size * lows[own]).tolist(), buffers, strict=True)))
            shifts = np.repeat(ends - lengths[own] - lows[own], bounds[own + 1] - bounds[own])
            marks[starts[wanted] + shifts] = 1
            marks[stops[wanted] + shifts] -= 1
            found.append(items[marks.cumsum(dtype=np.int8)[:-1].view(bool)])
        return np.concatenate(found)

    def pieces(self) -> Iterator[Array]:
        return (self.read(at, at + ITEMS_IN_A_PIECE) for at in range(0, len(self), ITEMS_IN_A_PIECE))

    def view(self) -> Array:
        """All of the items, read-only and without a copy."""
        return np.frombuffer(self._blob.view(), self.dtype)


def working_array(size: int, dtype: DTypeLike, folder: str | None) -> Array:
    """Uninitialised, and for this process alone: in memory, or mapped from the disk that holds `folder`."""
    if folder is None:
        return np.empty(size, dtype)
    return np.frombuffer(Segment.create(folder, size * np.dtype(dtype).itemsize).map(writable=True), dtype)


def side_by_side(arrays: Sequence[SharedArray], places: Sequence[int]) -> Array:
    """Each at its place, which must be the start of a page. The last place is the end. Changes are private."""
    dtype = arrays[0].dtype
    whole = np.frombuffer(mmap.mmap(-1, max(places[-1], 1) * dtype.itemsize, mmap.MAP_PRIVATE), dtype)
    for array, place in zip(arrays, places, strict=False):
        own, segment = whole[place : place + len(array)], array._blob.segment
        if not (segment and segment.map_over(own)):
            array.read_into(0, own)
    return whole

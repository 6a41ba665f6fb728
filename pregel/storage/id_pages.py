"""A copy of a list of ids that lies on other nodes. It takes memory only for the pages that have been asked for."""

from __future__ import annotations

import fcntl
from collections.abc import Sequence

import numpy as np

from mapreduce.toolkit.data import Array, Segment, SharedArray

PAGE_BITS = 16  # so many ids take about as long to cross as the call for them does
MOST_IN_A_READ = 16  # pages


class IdPages:
    def __init__(self, sources: Sequence[SharedArray], homes: Sequence[Segment] = ()) -> None:
        """`sources` are the arrays of an `Ids`. Processes that give the same two `homes` share the copy."""
        self._sources, self._homes = sources, homes or (Segment.create(), Segment.create())
        self._is_text, self._flags_at = len(sources) > 1, 8 * len(sources[0])
        self._count = len(sources[0]) - self._is_text
        self._homes[0].reserve(self._flags_at + (self._count >> PAGE_BITS) + 1, sparse=True)
        self._homes[1].reserve(len(sources[1]) if self._is_text else 0, sparse=True)
        memory, self.text = (np.frombuffer(home.map(), np.uint8) for home in self._homes)
        self.numbers, self.flags = memory[: self._flags_at].view(np.int64), memory[self._flags_at :]

    def missing(self, first: int, last: int) -> Array:
        """The pages of those positions."""
        low = first >> PAGE_BITS
        return np.flatnonzero(self.flags[low : -(-min(last, self._count) >> PAGE_BITS)] == 0) + low

    def hold(self, first: int, last: int) -> None:
        while len(self.missing(first, last)):
            fcntl.flock(self._homes[0].descriptor, fcntl.LOCK_EX)  # so that a page crosses once to a node
            try:
                if len(pages := self.missing(first, last)[:MOST_IN_A_READ]):
                    self._fetch(int(pages[0]), int((pages - pages[0] == np.arange(len(pages))).sum()))
            finally:
                fcntl.flock(self._homes[0].descriptor, fcntl.LOCK_UN)

    def _fetch(self, page: int, count: int) -> None:
        first = page << PAGE_BITS
        numbers = self._sources[0].read(first, first + (count << PAGE_BITS) + self._is_text)
        self._homes[0].write(8 * first, numbers.view(np.uint8))
        if self._is_text:
            self._homes[1].write(int(numbers[0]), self._sources[1].read(numbers[0], numbers[-1]))
        self._homes[0].write(self._flags_at + page, bytes([1] * count))

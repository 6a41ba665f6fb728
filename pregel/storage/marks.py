"""Sorted lists of dense numbers, such as those of the vertices that a program has removed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from mapreduce.toolkit.data import Array, SharedArray

from .partitions import Partition

PAGE = 1 << 16
Side = Literal["left", "right"]


class Marks:
    """In this process's memory."""

    is_spread = False

    def __init__(self, numbers: Any) -> None:
        self.numbers = numbers

    def __len__(self) -> int:
        return len(self.numbers)

    def before(self, others: Any, side: Side = "left") -> Array:
        """As `np.searchsorted`."""
        return np.searchsorted(self.numbers, others, side)

    def has(self, others: Array) -> Array:
        return np.isin(others, self.numbers)

    def at(self, places: Array) -> Array:
        return self.numbers[places]

    def between(self, first: int, last: int) -> Array:
        return self.numbers[slice(*self.before([first, last]))]

    def own(self, part: Partition) -> Array:
        """Those in a partition, counted from its first."""
        return self.between(part.first, part.last) - part.first if len(self) else NO_MARKS.numbers

    def for_range(self, first: int, last: int) -> Marks:
        """Enough for a task that looks only there."""
        return self if self.is_spread or not len(self) else Marks(self.between(first, last))


NO_MARKS = Marks(np.empty(0, np.int64))


class Share(NamedTuple):
    """One worker's marks."""

    numbers: SharedArray
    firsts: Array  # of its pages

    @classmethod
    def of(cls, numbers: Array, folder: str | None) -> Share:
        return cls(SharedArray.of(numbers.astype(np.int64), folder), numbers[::PAGE].astype(np.int64))


class SpreadMarks(Marks):
    """They stay with the workers that made them, and are read a page at a time."""

    is_spread = True

    def __init__(self, shares: Sequence[Share]) -> None:
        super().__init__(SharedArray.joined([share.numbers for share in shares]))
        ends = np.cumsum([0, *(len(share.numbers) for share in shares)])
        self._firsts = np.concatenate([share.firsts for share in shares])
        self._starts = np.concatenate([*map(np.arange, ends[:-1], ends[1:], [PAGE] * len(shares)), ends[-1:]])

    def _by_page(self, others: Array, side: Side, look: Callable[[int, Array, Array], Array]) -> Array:
        """`look(start, page, its others)`, or 0 for those before the first page."""
        pages, found = self._firsts.searchsorted(others, side) - 1, np.zeros(len(others), np.int64)
        order = np.argsort(pages, kind="stable")
        for own in filter(len, np.split(order, np.flatnonzero(np.diff(pages[order])) + 1)):
            if (page := pages[own[0]]) >= 0:
                start, stop = self._starts[page : page + 2].tolist()
                found[own] = look(start, self.numbers.read(start, stop), others[own])
        return found

    def before(self, others: Any, side: Side = "left") -> Array:
        return self._by_page(np.asarray(others), side, lambda start, page, own: start + page.searchsorted(own, side))

    def has(self, others: Array) -> Array:
        return self._by_page(others, "right", lambda _, page, own: np.isin(own, page)) > 0

    def at(self, places: Array) -> Array:
        distinct, choices = np.unique(places, return_inverse=True)
        return self.numbers.take(distinct)[choices]

    def between(self, first: int, last: int) -> Array:
        return self.numbers.read(*self.before([first, last]).tolist())

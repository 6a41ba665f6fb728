"""Gives each distinct id of one task a small number, so that an edge is kept in eight bytes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mapreduce.toolkit.data import SharedArray

from ...compiler.kernels import Kernel
from ...compiler.primitives import Array, Native, shift_right, word_at
from ...storage.id_table import GOLDEN, IdTable, empty_slots, insert_all, table_over
from ...storage.ids import Ids

__native__ = True

SHORT = 7  # text up to this long is its own key; a longer one's key is a hash, and negative


class Spellings(Native):
    """Text ids: those of this block, and the distinct ones so far."""

    text: Array
    spans: Array
    starts: Array
    seen: Array

    def matches(self, index: int, number: int) -> Any:
        at, start = self.spans[2 * index], self.starts[number]
        length = self.spans[2 * index + 1] - at
        if length != self.starts[number + 1] - start:
            return False
        for offset in range(0, length - 8, 8):
            if word_at(self.text, at + offset) != word_at(self.seen, start + offset):
                return False
        return word_at(self.text, at + length - 8) == word_at(self.seen, start + length - 8)

    def keep(self, index: int, number: int) -> None:
        end = self.starts[number]
        for at in range(self.spans[2 * index], self.spans[2 * index + 1]):
            self.seen[end] = self.text[at]
            end += 1
        self.starts[number + 1] = end


def text_keys(text: Array, spans: Array, count: int, keys: Array) -> None:
    for index in range(count):
        at, length = spans[2 * index], spans[2 * index + 1] - spans[2 * index]
        if length <= SHORT:  # no id holds a zero byte, so the padding is unambiguous
            keys[index] = word_at(text, at) & ((1 << 8 * length) - 1)
            continue
        key = length
        for offset in range(0, length - 8, 8):
            key = (key ^ word_at(text, at + offset)) * GOLDEN
            key ^= shift_right(key, 29)
        keys[index] = shift_right((key ^ word_at(text, at + length - 8)) * GOLDEN, 1) | -(2**63)


def intern(table: IdTable, keys: Array, count: int, distinct: Array, size: int, codes: Array, text: Any) -> int:
    """Gives the new number of distinct ids."""
    for index in range(count):
        table.warm(keys, index, count)
        key = keys[index]
        at = table.slot(key)
        if text is not None:
            while key < 0 and table.numbers[at] and not text.matches(index, table.numbers[at] - 1):
                at = table.probe(key, (at + 1) & table.mask)
        if not table.numbers[at]:
            if text is not None:
                text.keep(index, size)
            distinct[size] = key
            size += 1
            table.keys[at], table.numbers[at] = key, size
        codes[index] = table.numbers[at] - 1
    return size


def _with_room(array: Array, size: int) -> Array:
    if size <= len(array):
        return array
    larger = np.empty(2 * size, array.dtype)
    larger[: len(array)] = array
    return larger


class Interner:
    """Takes integers or text, but not both."""

    def __init__(self) -> None:
        self._size = 0
        self._slots = empty_slots(0)
        self._keys = np.empty(0, np.int64)
        self._starts, self._text = np.zeros(1, np.int64), np.empty(0, np.uint8)
        self._intern, self._text_keys = Kernel(intern), Kernel(text_keys)

    def add_integers(self, keys: Array, spellings: Spellings | None = None) -> Array:
        most = self._size + len(keys)
        self._keys = _with_room(self._keys, most)
        if 4 * most > 3 * len(self._slots) or 2 * self._size > len(self._slots):
            self._slots = empty_slots(most)
            Kernel(insert_all)(table_over(self._slots), self._keys, 0, self._size)
        codes, table = np.empty(len(keys), np.uint32), table_over(self._slots)
        self._size = self._intern(table, keys, len(keys), self._keys, self._size, codes, spellings)
        return codes

    def add_text(self, text: Array, spans: Array) -> Array:
        keys = np.empty(spans.size // 2, np.int64)
        self._text_keys(text, spans, len(keys), keys)
        self._starts = _with_room(self._starts, self._size + len(keys) + 1)
        self._text = _with_room(self._text, int(self._starts[self._size]) + len(text))
        return self.add_integers(keys, Spellings(text, spans, self._starts, self._text))

    def ids(self, folder: str | None) -> Ids:
        """The distinct ids, in the order of their numbers."""
        if not len(self._text):
            return Ids(SharedArray.of(self._keys[: self._size], folder))
        return self.texts(folder)

    def texts(self, folder: str | None) -> Ids:
        starts = self._starts[: self._size + 1]
        return Ids(SharedArray.of(starts, folder), SharedArray.of(self._text[: starts[-1]], folder))


class RangeInterner:
    """For integers that are all at hand and lie close together: a place for each in their range, and no hashing."""

    def __init__(self, columns: Sequence[Array], low: int, high: int) -> None:
        self._low, self._present = low, np.zeros(high - low + 1, bool)
        for column in columns:
            self._present[column - low] = True
        self._numbers = np.cumsum(self._present, dtype=np.uint32) - np.uint32(1)

    def add_integers(self, keys: Array) -> Array:
        return self._numbers[keys - self._low]

    def ids(self, folder: str | None) -> Ids:
        return Ids.of_integers(np.flatnonzero(self._present) + self._low, folder)


def interner_for(columns: Sequence[Array]) -> Interner | RangeInterner:
    """A range serves where it takes no more memory than the columns do."""
    if count := sum(map(len, columns)):
        low, high = min(int(each.min()) for each in columns), max(int(each.max()) for each in columns)
        if 5 * (high - low) < 8 * count:
            return RangeInterner(columns, low, high)
    return Interner()

"""`v.id_map` as native code: a word for every vertex, and a list of those in use, by which they are cleared."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...compiler.errors import OVERFLOW
from ...compiler.primitives import Array, Native, bits, fail, from_bits, kind, rarely, select
from ...compiler.runtime.numpy_scalars import unwrap
from ...model.id_map import IdMap
from .ids import WRONG_TYPE, encode_scalar

__native__ = True

MOST_MAPS = 32
MAPS_FULL = f"MemoryError: one call can make {MOST_MAPS} id maps: make them outside any loop, and `clear` them"
# A word is 0 if it is not in use, so a number is stored with the bits of one that it cannot be flipped.
NO_INT, NO_FLOAT = -(2**63), -1


class CompiledIdMap(Native):
    _stands_for = IdMap
    _ids: Any
    _default: Any
    _words: Array
    _used: Array
    _count: Array

    def __len__(self) -> Any:
        return self._count[0]

    def __contains__(self, id: Any) -> Any:
        return self._words[self._ids.position(id)] != 0

    def _number(self, word: int) -> Any:
        if kind(self._default) is float:
            return from_bits(word ^ NO_FLOAT)
        return word & 1 != 0 if kind(self._default) is bool else word ^ NO_INT

    def __getitem__(self, id: Any) -> Any:
        word = self._words[self._ids.position(id)]
        return select(word == 0, self._default, self._number(word))

    def __setitem__(self, id: Any, number: Any) -> None:
        at, stored = self._ids.position(id), encode_scalar(None, kind(self._default), number)
        word = bits(stored) ^ NO_FLOAT if kind(stored) is float else int(stored) ^ NO_INT
        if rarely(word == 0):
            word = bits(math.nan) ^ NO_FLOAT if kind(stored) is float else fail(OVERFLOW)
        if self._words[at] == 0:
            self._used[self._count[0]] = at
            self._count[0] += 1
        self._words[at] = word

    def __iter__(self) -> Any:
        at = 0
        while at < len(self):
            yield self._ids.at(self._used[at])
            at += 1

    def _backwards(self, at: int) -> Any:
        while 0 <= at < len(self):
            yield self._ids.at(self._used[at])
            at -= 1

    def __reversed__(self) -> Any:
        return self._backwards(len(self) - 1)

    def items(self) -> Any:
        for id in self:
            yield id, self._number(self._words[id._dense])

    def clear(self) -> None:
        at, count = 0, len(self)
        while at < count:
            self._words[self._used[at]], at = 0, at + 1
        self._count[0] = 0


class IdMaps(Native):
    """A worker's. Memory that a program never touches is never taken."""

    words: Array
    used: Array
    counts: Array
    size: int
    capacity: int

    def take(self, which: int, ids: Any, default: Any) -> Any:
        if which == self.capacity:
            fail(MAPS_FULL)
        if not isinstance(unwrap(default), (int, float)):
            fail(WRONG_TYPE)
        start = which * self.size
        made = CompiledIdMap(ids, unwrap(default), self.words[start:], self.used[start:], self.counts[which:])
        made.clear()
        return made


def new_id_maps(size: int, capacity: int) -> IdMaps:
    size += 72  # so that one vertex's words in several maps do not compete for a place in the cache
    words, used = np.zeros(capacity * size, np.int64), np.empty(capacity * size, np.uint32)
    return IdMaps(words, used, np.zeros(capacity, np.int64), size, capacity)

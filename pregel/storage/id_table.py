"""A hash table from 64-bit keys to dense numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..compiler.primitives import Array, Native, prefetch, shift_right

__native__ = True

SLOT = np.dtype([("key", np.int64), ("number", np.uint32)])  # `number` is one too high, so 0 is empty
GOLDEN = -0x61C8864680B583EB  # 2**64 over the golden ratio, which spreads regular keys
LOOK_AHEAD = 16  # keys between a prefetch and its use


class IdTable(Native):
    keys: Array
    numbers: Array
    mask: int

    def home(self, key: int) -> Any:
        return shift_right((key ^ shift_right(key, 32)) * GOLDEN, 30) & self.mask

    def slot(self, key: int) -> Any:
        """The first slot that holds the key or is empty."""
        return self.probe(key, self.home(key))

    def probe(self, key: int, at: int) -> Any:
        while self.keys[at] != key and self.numbers[at]:
            at = (at + 1) & self.mask
        return at

    def find(self, key: int) -> Any:
        return self.numbers[self.slot(key)] - 1

    def warm(self, keys: Array, at: int, count: int) -> None:
        if at + LOOK_AHEAD < count:
            prefetch(self.keys, self.home(keys[at + LOOK_AHEAD]))


def empty_slots(entries: int) -> Array:
    """Room for this many keys, with at least half of it empty."""
    return np.zeros(1 << max(2 * entries - 1, 1).bit_length(), SLOT)


def table_over(slots: Array) -> IdTable:
    return IdTable(slots["key"], slots["number"], len(slots) - 1)


def insert_all(table: IdTable, keys: Array, first: int, last: int) -> None:
    """Number the keys by position. Equal keys get a slot each."""
    for number in range(first, last):
        table.warm(keys, number, last)
        at = table.home(keys[number])
        while table.numbers[at]:
            at = (at + 1) & table.mask
        table.keys[at], table.numbers[at] = keys[number], number + 1


def find_all(table: IdTable, keys: Array, count: int, numbers: Array) -> None:
    for at in range(count):
        table.warm(keys, at, count)
        numbers[at] = table.find(keys[at])

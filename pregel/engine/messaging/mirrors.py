"""A node's slots for the vertices of other nodes: only for those that its edges name.

They are packed against the node's own slots, below and above, so the rest of a broadcast array is never touched and
takes no memory. They keep their order, so a pull adds in the same order as on one machine. After a program has edited
the edges, they are numbered anew.

Gonzalez and others, "PowerGraph", OSDI 2012; Zhu and others, "Gemini", OSDI 2016.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mapreduce.toolkit.data import Segment

from ...compiler.kernels import Kernel
from ...compiler.primitives import Array, count_ones, trailing_zeros
from ...storage.edges import Edges

__native__ = True

WORD = np.dtype([("at", np.int64), ("bits", np.int64)])  # 64 vertices of a set, of which at least one is in it


def _mark(edges: Edges, rows: int, first: int, size: int, bits: Array) -> None:
    for row in range(rows):
        for at in range(edges.start(row), edges.stop(row)):
            other = edges.others[at]
            if not 0 <= other - first < size:
                bits[other >> 6] |= 1 << (other & 63)


def _renumber(edges: Edges, rows: int, first: int, size: int, bits: Array, slots: Array, new: Array) -> None:
    for row in range(rows):
        for at in range(edges.start(row), edges.stop(row)):
            other = edges.others[at]
            if not 0 <= other - first < size:
                above = size if other >= first else 0
                other = slots[other >> 6] + count_ones(bits[other >> 6] & (1 << (other & 63)) - 1) + above
            new[at] = other


def _list(places: Array, bits: Array, count: int, members: Array) -> None:
    found = 0
    for at in range(count):
        word = bits[at]
        while word:
            members[found] = places[at] << 6 | trailing_zeros(word)
            found, word = found + 1, word & word - 1


def _words(bits: Array) -> Array:
    words = np.empty(np.count_nonzero(bits), WORD)
    words["at"] = np.flatnonzero(bits)
    words["bits"] = bits[words["at"]]
    return words


def named_by(edges: Edges, rows: int, own: range, total: int) -> Array:
    """The words of the vertices outside a range that some edges name."""
    bits = np.zeros((total >> 6) + 1, np.int64)  # a page of it takes memory only if it is written
    Kernel(_mark)(edges, rows, own.start, len(own), bits)
    return _words(bits)


def within(words: Array, first: int, last: int) -> Array:
    low, high = np.searchsorted(words["at"], (first >> 6, (last + 63) >> 6))
    own = words[low:high].copy()
    for end, mask in ((first, ~((1 << (first & 63)) - 1)), (last, (1 << (last & 63)) - 1)):
        own["bits"][own["at"] == end >> 6] &= mask
    return own


def count(words: Array) -> int:
    return int(np.bitwise_count(words["bits"].astype(np.uint64)).sum())


def members(words: Array) -> Array:
    listed = np.empty(count(words), np.uint32)
    Kernel(_list)(words["at"].copy(), words["bits"].copy(), len(words), listed)
    return listed


class Numbering:
    """Of the slots of one node, which has the range `own`."""

    def __init__(self, own: range, total: int) -> None:
        self._own, self._bits = own, np.zeros((total >> 6) + 1, np.int64)

    def add(self, words: Array) -> None:
        self._bits[words["at"]] |= words["bits"]

    def settle(self) -> None:
        self.words = _words(self._bits)
        self._lowest = self._own.start - count(within(self.words, 0, self._own.start))

    def slots_of(self, first: int, last: int) -> range:
        """Those of the mirrors in another node's range."""
        start = self._lowest + count(within(self.words, 0, first)) + len(self._own) * (first >= self._own.stop)
        return range(start, start + count(within(self.words, first, last)))

    def renumbered(self, edges: Edges, rows: int, folder: str | None) -> Segment:
        counts = np.bitwise_count(self.words["bits"].astype(np.uint64))
        slots, segment = np.zeros(len(self._bits), np.uint32), Segment.create(folder, 4 * len(edges.others))
        slots[self.words["at"]] = self._lowest + np.cumsum(counts, dtype=np.int64) - counts
        new = np.frombuffer(segment.map(writable=True, whole=folder is None), np.uint32)
        Kernel(_renumber)(edges, rows, self._own.start, len(self._own), self._bits, slots, new)
        return segment


class Mirrors(NamedTuple):
    """For pulling over the edges of one direction."""

    wanted: dict[int, Array]  # by each worker that brings them to its node: which of this worker's vertices
    slots: dict[int, range]  # for each worker whose messages this one brings: where they go

"""A node's slots for the vertices of other nodes: only for those that its edges name.

They are packed against the node's own slots, below and above, so the rest of a broadcast array is never touched and
takes no memory. They keep their order, so a pull adds in the same order as on one machine.

Gonzalez and others, "PowerGraph", OSDI 2012; Zhu and others, "Gemini", OSDI 2016.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from mapreduce.toolkit.data import Segment

from ...compiler.kernels import Kernel
from ...compiler.primitives import Array, count_ones, trailing_zeros
from .sending import BroadcastArray

__native__ = True

WORD = np.dtype([("at", np.int64), ("bits", np.int64)])  # 64 vertices of a set, of which at least one is in it


def _mark(others: Array, count: int, first: int, size: int, bits: Array) -> None:
    for at in range(count):
        other = others[at]
        if not 0 <= other - first < size:
            bits[other >> 6] |= 1 << (other & 63)


def _renumber(others: Array, count: int, first: int, size: int, bits: Array, slots: Array, new: Array) -> None:
    for at in range(count):
        other = others[at]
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


def _gather(slots: BroadcastArray, wanted: Array, count: int, messages: Array, flags: Array) -> int:
    """The messages of those that have one. Gives how many."""
    found = 0
    for at in range(count):
        messages[found], flags[at] = slots.messages[wanted[at]], slots.flags[wanted[at]]
        found += slots.flags[wanted[at]]
    return found


def _scatter(messages: Array, slots: BroadcastArray, count: int) -> None:
    found = 0
    for at in range(count):
        if slots.flags[at]:
            slots.messages[at], found = messages[found], found + 1


def _words(bits: Array) -> Array:
    words = np.empty(np.count_nonzero(bits), WORD)
    words["at"] = np.flatnonzero(bits)
    words["bits"] = bits[words["at"]]
    return words


def named_by(others: Array, own: range, total: int) -> Array:
    """The words of the vertices outside a range that some edges name."""
    bits = np.zeros((total >> 6) + 1, np.int64)  # a page of it takes memory only if it is written
    Kernel(_mark)(others, len(others), own.start, len(own), bits)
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

    def slots_of(self, first: int, last: int) -> slice:
        """Those of the mirrors in another node's range."""
        start = self._lowest + count(within(self.words, 0, first)) + len(self._own) * (first >= self._own.stop)
        return slice(start, start + count(within(self.words, first, last)))

    def renumbered(self, others: Array, folder: str | None) -> Segment:
        counts = np.bitwise_count(self.words["bits"].astype(np.uint64))
        slots, segment = np.zeros(len(self._bits), np.uint32), Segment.create(folder, 4 * len(others))
        slots[self.words["at"]] = self._lowest + np.cumsum(counts, dtype=np.int64) - counts
        new = np.frombuffer(segment.map(writable=True, whole=folder is None), np.uint32)
        Kernel(_renumber)(others, len(others), self._own.start, len(self._own), self._bits, slots, new)
        return segment


class Mirrors(NamedTuple):
    """For pulling over the edges of one direction."""

    wanted: dict[int, Array]  # by each worker that brings them to its node: which of this worker's vertices
    slots: dict[int, slice]  # for each worker whose messages this one brings: where they go


class Packer:
    """Between slots and what crosses: the messages that there are, and a bit for each slot unless all have one."""

    def __init__(self) -> None:
        self._gather, self._scatter = Kernel(_gather), Kernel(_scatter)

    def pack(self, slots: BroadcastArray, wanted: Array) -> list[Array]:
        messages, flags = np.empty(len(wanted) + 1, slots.messages.dtype), np.empty(len(wanted), np.uint8)
        found = self._gather(slots, wanted, len(wanted), messages, flags)
        return [messages[:found].view(np.uint8), *([np.packbits(flags)] if found < len(wanted) else [])]

    def unpack(self, frames: Any, slots: BroadcastArray, identity: Any) -> None:
        """With no frames, the slots are emptied."""
        messages = np.frombuffer(frames[0] if frames else b"", slots.messages.dtype)
        if len(messages) == len(slots.flags):
            slots.messages.view(np.uint8)[:], slots.flags[:] = messages.view(np.uint8), 1
            return
        if identity is not None:
            slots.messages[:] = identity
        slots.flags[:] = np.unpackbits(np.frombuffer(frames[1], np.uint8), count=len(slots.flags)) if frames else 0
        self._scatter(np.require(messages, requirements="A"), slots, len(slots.flags))

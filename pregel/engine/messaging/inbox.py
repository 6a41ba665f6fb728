"""Which vertices of a partition are due to run, and where their messages are."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...compiler.primitives import LANES, Array, Native, count_ones, number_lanes, shift_right, trailing_zeros

__native__ = True

SPARE_PLACES = LANES + 2
FEW_VERTICES = 1 << 14  # whose data stay in the cache, so that prefetching only costs


class VertexSet(Native):
    """A bitmap, under a summary of its words, so that finding a few members among millions is quick.

    It always holds one member past the last vertex, where a search ends.
    """

    words: Array
    summary: Array  # a word that is not zero has its bit set here

    def add(self, vertex: int) -> None:
        self.summary[vertex >> 12] |= 1 << (vertex >> 6 & 63)
        self.words[vertex >> 6] |= 1 << (vertex & 63)

    def add_word(self, first: int, members: int) -> None:
        """Those of the 64 vertices from `first` whose bits are set."""
        if members:
            self.words[first >> 6] |= members
            self.summary[first >> 12] |= 1 << (first >> 6 & 63)

    def remove(self, vertex: int) -> None:
        """A member."""
        word = self.words[vertex >> 6] = self.words[vertex >> 6] & ~(1 << (vertex & 63))
        self.summary[vertex >> 12] ^= (word == 0) << (vertex >> 6 & 63)

    def following(self, vertex: int) -> Any:
        """The first member from this vertex on."""
        rest = shift_right(self.words[vertex >> 6], vertex & 63)
        if rest:
            return vertex + trailing_zeros(rest)
        word = (vertex >> 6) + 1
        group = word >> 6
        rest = self.summary[group] & -1 << (word & 63)
        while not rest:
            group += 1
            rest = self.summary[group]
        word = group << 6 | trailing_zeros(rest)
        return word << 6 | trailing_zeros(self.words[word])


def new_vertex_set(size: int) -> VertexSet:
    return VertexSet(np.zeros((size >> 6) + 1, np.int64), np.zeros((size >> 12) + 1, np.int64))


def add_all(vertices: VertexSet, size: int) -> None:
    """Every vertex, and the member that ends a search."""
    for bitmap, last in ((vertices.words, size), (vertices.summary, size >> 6)):
        bitmap.fill(-1)
        if last & 63 < 63:
            bitmap[-1] = (2 << (last & 63)) - 1


def members(vertices: VertexSet, size: int) -> Array:
    return np.unpackbits(vertices.words.view(np.uint8), count=size, bitorder="little").view(bool)


def set_members(vertices: VertexSet, flags: Array) -> None:
    flags = np.append(flags, True)
    for bitmap in (vertices.words, vertices.summary):
        bitmap[:] = 0
        bitmap.view(np.uint8)[: -(-len(flags) // 8)] = np.packbits(flags, bitorder="little")
        flags = bitmap != 0


class Inbox(Native):
    """Vertex `i` has `counts[i]` messages: at `firsts[i]`, or at `i` if they are combined."""

    size: int
    counts: Array
    firsts: Array  # or None
    due: VertexSet  # awake, or woken by a message


def list_due(inbox: Inbox, vertices: Array, most: int, start: int) -> int:
    """About `most`, from `start` on, and after them the next one or the end. Gives how many.

    `vertices` needs room for `SPARE_PLACES` more.
    """
    words, summary, word, count = inbox.due.words, inbox.due.summary, start >> 6, 0
    members, group, later = words[word] & -1 << (start & 63), word >> 6, summary[word >> 6] & -2 << (word & 63)
    while True:
        count += _list_members(vertices[count:], word << 6, members)
        if word == inbox.size >> 6 or count > most:
            return count - 1
        while not later:
            group += 1
            later = summary[group]
        word, later = group << 6 | trailing_zeros(later), later & later - 1
        members = words[word]


def _list_members(vertices: Array, first: int, members: int) -> Any:
    """Two at a time, whether they are there or not, so that a word of a sparse set takes no branch."""
    count, at = count_ones(members), 0
    if count == LANES:
        number_lanes(vertices, first)
        return count
    while True:
        rest = members & members - 1
        vertices[at], vertices[at + 1] = first + trailing_zeros(members), first + trailing_zeros(rest)
        members, at = rest & rest - 1, at + 2
        if not members:
            return count


def put_to_sleep(inbox: Inbox, vertices: Array, count: int) -> None:
    for at in range(count):
        inbox.due.remove(vertices[at])

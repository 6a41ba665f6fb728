"""A slot for each out-edge, for a sum to which most vertices send a different message along each of theirs.

A log holds an address with each message, and its reader jumps about in memory. But where the addresses are the edges'
own, they can be sorted beforehand. Within each *window* of a partition's edges, the slots are in order of the *band* of
receivers that they lead to. A sender writes only the message, and a receiver adds up one band at a time, in the cache.

The slots are a stretch of the sender's log, and each receiver meets its messages in the order of sending. So they
give the bits that a log gives, and each worker chooses for itself when to use them. It then runs a second compilation
of the program, which can send in no other way. At the first vertex that this fails for, it goes back to the usual one.

Beamer, Asanović and Patterson, "Reducing PageRank Communication via Propagation Blocking", IPDPS 2017.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from mapreduce.toolkit.data import Segment

from ...compiler.kernels import Kernel
from ...compiler.primitives import (
    Array,
    Native,
    address_of,
    at_address,
    fail,
    kind,
    local,
    pointer,
    prefetch,
    rarely,
    shift_right,
    unchanging,
    word_at,
)
from ...storage.edges import Edges
from .combiners import identical
from .tiles import LINE

__native__ = True

WINDOW_BITS, BAND_BITS = 15, 15
WINDOW = 1 << WINDOW_BITS
READ_AHEAD = 256  # slots

# How far a worker has got with its slots in one superstep.
FIRST, FILLED, SENT, MESSAGES_ADDRESS, MOVES_ADDRESS = range(5)
PROGRESS = 5
SKIPS_AN_EDGE, NEEDS_LOG = "an edge has no message", "a message does not suit the edge slots"
MOST_SLOTS_FOR_A_MESSAGE = 3  # beyond which a log is cheaper


def vacant(like: Any) -> Any:
    """What the slot of an edge with no message holds. A message with these bits goes to the log."""
    return -0.0 if kind(like) is float else -1 << 63


class Layout(Native):
    """Of one worker's slots. A band that two workers share counts as two, so a band's number includes its worker's."""

    moves: Array  # from each edge's number to its slot's
    rows: Array  # for each slot, its receiver's place in the band
    runs: Array  # for each window, where the slots of each band start in it, and its size
    bands: int

    def read(self, messages: Array, windows: tuple[int, int], band: int, base: int, visit: Any) -> None:
        """`visit(base + row, message)` for each slot of a band, the vacant ones too."""
        rows = pointer("uint8", address_of(self.rows))

        def visit_four(packed: int, own: Array) -> None:
            visit(base + (packed & 0xFFFF), own[0])
            visit(base + (packed >> 16 & 0xFFFF), own[1])
            visit(base + (packed >> 32 & 0xFFFF), own[2])
            visit(base + shift_right(packed, 48), own[3])

        for window in range(windows[0], windows[1]):
            run, first = self.runs[window * (self.bands + 1) + band :], window << WINDOW_BITS
            at, end = first + run[0], first + run[1]
            leap = first + WINDOW + run[self.bands + 1] - end  # to the band's next run
            while at + LINE <= end:
                ahead = at + READ_AHEAD + leap * (at + READ_AHEAD >= end)
                prefetch(messages, ahead)
                prefetch(self.rows, ahead)
                # Rows are read first, so that no load has to wait for the address of a store.
                low, high = word_at(rows, 2 * at), word_at(rows, 2 * at + 8)
                visit_four(low, messages[at:])
                visit_four(high, messages[at + 4 :])
                at += LINE
            for rest in range(at, end):
                visit(base + self.rows[rest], messages[rest])


def layout_at(place: Array) -> Any:
    """Given the addresses of its arrays, and its number of bands."""
    return Layout(pointer("int16", place[0]), pointer("uint16", place[1]), pointer("uint16", place[2]), place[3])


def count_bands(bounds: list[int]) -> int:
    return (bounds[-1] >> BAND_BITS) + len(bounds) - 1


def open_layout(memory: Any, bands: int) -> Layout:
    words = np.frombuffer(memory, np.uint16)
    slots = len(words) // (2 * WINDOW + bands + 1) * WINDOW
    return Layout(words[:slots].view(np.int16), words[slots : 2 * slots], words[2 * slots :], bands)


def _arrange(layout: Layout, others: Array, count: int, owners: Array, shift: int, places: Array) -> None:
    """A counting sort of each window."""
    for first in range(0, count, WINDOW):
        own, size, total = others[first:], min(count - first, WINDOW), 0
        runs = layout.runs[(first >> WINDOW_BITS) * (layout.bands + 1) :]
        for band in range(layout.bands + 1):
            places[band] = 0
        for at in range(size):
            places[(own[at] >> BAND_BITS) + owners[own[at] >> shift]] += 1
        for band in range(layout.bands + 1):
            runs[band], places[band], total = total, total, total + places[band]
        for at in range(size):
            band = (own[at] >> BAND_BITS) + owners[own[at] >> shift]
            slot, places[band] = places[band], places[band] + 1
            layout.moves[first + at], layout.rows[first + slot] = slot - at, own[at] & (1 << BAND_BITS) - 1


def make_layout(segment: Segment, others: Array, bands: int, owners: Array, shift: int) -> None:
    """Given the worker of each block of vertices. It has a window to spare, for reading ahead."""
    segment.reserve(2 * (2 * WINDOW + bands + 1) * ((len(others) >> WINDOW_BITS) + 2))
    layout = open_layout(segment.map(writable=True, whole=segment.folder is None), bands)
    Kernel(_arrange)(layout, others, len(others), owners, shift, np.empty(bands + 1, np.int64))


def follow_edges(addresses: Array, count: int, others: Array, end: int) -> Any:
    """Whether these messages went along enough of the edges before `end`, and in their order."""
    for edge in range(end - 1, max(end - MOST_SLOTS_FOR_A_MESSAGE * count, 0) - 1, -1):
        count -= others[edge] == addresses[count - 1]
        if not count:
            return True
    return False


class Slots(Native):
    """A worker's own, in one superstep. Those of the edges from `FIRST` up to `FILLED` are written."""

    progress: Array
    messages: Array
    moves: Array

    def of(self, edge: int) -> Any:
        return self.messages[edge + unchanging(self.moves, edge) :]

    def vacate(self, start: int, stop: int) -> None:
        for edge in range(start, stop):
            self.of(edge)[0] = vacant(self.messages[0])

    def cursor(self, edges: Edges, vertex: int, may_skip: bool) -> Any:
        start = edges.start(vertex)
        if start - self.progress[FIRST] > MOST_SLOTS_FOR_A_MESSAGE * (self.progress[SENT] + WINDOW):
            fail(NEEDS_LOG)
        own = Slots(self.progress, self.messages[start:], self.moves[start:])
        return Cursor(own, may_skip, edges.others[start:], start, edges.degree(vertex), local(0), local(0))


def own_slots(progress: Array, like_messages: Array) -> Any:
    messages = at_address(like_messages, progress[MESSAGES_ADDRESS])
    return Slots(progress, messages, pointer("int16", progress[MOVES_ADDRESS]))


class Cursor(Native):
    """One vertex's way along its edges. What it writes counts only once it is kept, so the vertex can run again."""

    slots: Slots  # counted from its first edge
    may_skip: bool
    others: Array
    start: int
    degree: int
    passed: Any
    skipped: Any

    def put(self, address: int, message: Any) -> None:
        """Unless it `may_skip`, its tests vanish from a loop that sends along each edge."""
        while self.passed[0] < self.degree and rarely(unchanging(self.others, self.passed[0]) != address):
            if not self.may_skip:
                fail(SKIPS_AN_EDGE)
            self._write(vacant(message))
            self.skipped[0] += 1
        if self.passed[0] >= self.degree or identical(message, vacant(message)):
            fail(NEEDS_LOG)
        self._write(message)

    def _write(self, message: Any) -> None:
        prefetch(self.slots.messages, self.passed[0] + WINDOW)
        self.slots.of(self.passed[0])[0] = message
        self.passed[0] += 1

    def first(self) -> Any:
        return self.slots.of(0)[0]

    def is_broadcast(self) -> Any:
        if self.passed[0] != self.degree or self.skipped[0]:
            return False
        return all(identical(self.slots.of(at)[0], self.first()) for at in range(1, self.degree))

    def keep(self) -> None:
        progress = self.slots.progress
        self.slots.vacate(progress[FILLED] - self.start, 0)
        progress[FILLED] = self.start + self.passed[0]
        progress[SENT] += self.passed[0] - self.skipped[0]

"""What takes the place of `tiles` once a broadcast array outgrows the last cache. Sums have the same bits.

Each band of receivers would read all the slots from memory, to use a few. Instead, one pass over the slots copies out
those that each band needs, and the band reads its copies in order. An edge takes two bytes, as does a copy's origin.

Lakhotia, Kannan and Prasanna, "Accelerating PageRank using Partition-Centric Processing", USENIX ATC 2018.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from mapreduce.toolkit.data import Segment, working_array

from ...compiler.kernels import Kernel
from ...compiler.primitives import Array, Native, address_of, pointer, prefetch, trailing_zeros, word_at
from ...storage.edges import Edges
from .tiles import LINE, ROW_BITS

__native__ = True

MOST_CACHED = 3 << 19  # slots; more outgrow the last cache
STRETCH_BITS = 15  # of slots, which stay in a near cache while every band copies from them
ROWS, STRETCH = 1 << ROW_BITS, 1 << STRETCH_BITS
AHEAD = 512  # bytes


class Bands(Native):
    rows: int
    stretches: int
    starts: Array  # of each band's entries
    firsts: Array  # for each band and stretch, the number of the first copy
    entries: Array  # in order of sender: the row in its band, and a bit that moves on to the next copy
    origins: Array  # of each copy, in its stretch
    copies: Array  # for as many bands at a time as there is room for
    room: int

    def gather(self, slots: Array, totals: Array, rows: tuple[int, int], add: Any) -> None:
        """`add(row, slot)` for each edge of a range of rows."""
        first = rows[0] >> ROW_BITS
        while first << ROW_BITS < rows[1]:
            last, base = first + 1, self.firsts[first * self.stretches]
            while last << ROW_BITS < rows[1] and self.firsts[(last + 1) * self.stretches] - base <= self.room:
                last += 1
            for stretch in range(self.stretches):
                self._copy(slots[stretch << STRETCH_BITS :], self.firsts[stretch:], first, last, self.copies[-base:])
            for band in range(first, last):
                for row in range(band << ROW_BITS, min((band + 1) << ROW_BITS, self.rows), LINE):
                    prefetch(totals, row)
                self._add(band, self.copies[self.firsts[band * self.stretches] - base - 1 :], add)
            first = last

    def _copy(self, slots: Array, firsts: Array, first: int, last: int, copies: Array) -> None:
        step, origins = self.stretches, self.origins
        if 2 * sum(firsts[band * step + 1] - firsts[band * step] for band in range(first, last)) > STRETCH // LINE:
            for slot in range(0, STRETCH, LINE):
                prefetch(slots, slot)
        for band in range(first, last):
            at, end = firsts[band * step], firsts[band * step + 1]
            while at + 4 <= end:
                prefetch(origins, at + AHEAD // 2)
                prefetch(copies, at + AHEAD // 8)
                a, b, c, d = slots[origins[at]], slots[origins[at + 1]], slots[origins[at + 2]], slots[origins[at + 3]]
                copies[at], copies[at + 1], copies[at + 2], copies[at + 3] = a, b, c, d
                at += 4
            for rest in range(at, end):
                copies[rest] = slots[origins[rest]]

    def _add(self, band: int, copies: Array, add: Any) -> None:
        def visit(entry: int, copy: int) -> Any:
            add((band << ROW_BITS) + (entry >> 1 & ROWS - 1), copies[copy + (entry & 1)])
            return copy + (entry & 1)

        def visit_four(four: int, copy: int) -> Any:
            return visit(four >> 48, visit(four >> 32, visit(four >> 16, visit(four, copy))))

        data, at, end, copy = pointer("uint8", address_of(self.entries)), self.starts[band], self.starts[band + 1], 0
        while at + 8 <= end:
            prefetch(self.entries, at + AHEAD, False)
            prefetch(copies, copy + AHEAD // 4)
            # Entries are read first, so that no load has to wait for the address of a store.
            low, high = word_at(data, 2 * at), word_at(data, 2 * at + 8)
            copy, at = visit_four(high, visit_four(low, copy)), at + 8
        for rest in range(at, end):
            copy = visit(self.entries[rest], copy)


class Sorter(Native):
    """Of one band's edges by sender: into stretches, and then within each."""

    stretches: int
    ends: Array  # of each stretch's edges
    edges: Array  # each as its sender's place in the stretch, and its row
    counts: Array  # for each such place
    seen: Array  # a bit for each


def _sort_band(
    sorter: Sorter, edges: Edges, entries: Array, origins: Array, firsts: Array, first: int, last: int
) -> int:
    """Of the rows from `first` up to `last`. Gives the number of copies."""
    ends, total, copies = sorter.ends, 0, 0
    for stretch in range(sorter.stretches):
        ends[stretch] = 0
    for at in range(edges.start(first), edges.start(last)):
        ends[edges.others[at] >> STRETCH_BITS] += 1
    for stretch in range(sorter.stretches):
        ends[stretch], total = total, total + ends[stretch]
    for row in range(first, last):
        for at in range(edges.start(row), edges.stop(row)):
            stretch = edges.others[at] >> STRETCH_BITS
            sorter.edges[ends[stretch]] = (edges.others[at] & STRETCH - 1) << 16 | (row - first) << 1
            ends[stretch] += 1
    for stretch in range(sorter.stretches):
        start = ends[stretch - 1] if stretch else 0
        copies += _sort_stretch(sorter, start, ends[stretch], entries[edges.start(first) :], origins[copies:])
        firsts[(first >> ROW_BITS) * sorter.stretches + stretch + 1] = (
            firsts[(first >> ROW_BITS) * sorter.stretches] + copies
        )
    return copies


def _sort_stretch(sorter: Sorter, start: int, stop: int, entries: Array, origins: Array) -> Any:
    counts, seen, found, total = sorter.counts, sorter.seen, 0, start
    for at in range(start, stop):
        counts[sorter.edges[at] >> 16] += 1
        seen[sorter.edges[at] >> 22] |= 1 << (sorter.edges[at] >> 16 & 63)
    for word in range(STRETCH >> 6 if start < stop else 0):
        members, seen[word] = seen[word], 0
        while members:
            origin = origins[found] = word << 6 | trailing_zeros(members)
            total += counts[origin]
            counts[origin], members, found = total, members & members - 1, found + 1
    for at in range(start, stop):
        counts[sorter.edges[at] >> 16] -= 1
        entries[counts[sorter.edges[at] >> 16]] = sorter.edges[at]
    for at in range(found):
        entries[counts[origins[at]]] |= 1
        counts[origins[at]] = 0
    return found


def _shape(edges: Edges, num_vertices: int) -> tuple[int, int, Array, int]:
    """The rows, the stretches, each band's first edge, and the number of `firsts`."""
    rows, stretches = len(edges.starts) - 1, (num_vertices >> STRETCH_BITS) + 1
    starts = np.append(edges.starts[:rows:ROWS], edges.starts[rows])
    return rows, stretches, starts, (len(starts) - 1) * stretches + 1


def no_bands(dtype: np.dtype[Any]) -> Bands:
    """Of the right types, to stand in until some are made."""
    wide, narrow = np.empty(0, np.int64), np.empty(0, np.uint16)
    return Bands(0, 0, wide, wide, narrow, narrow, np.empty(0, dtype), 0)


def make_bands(edges: Edges, num_vertices: int, folder: str | None) -> Segment:
    """Takes as long as a few pulls."""
    rows, stretches, starts, count = _shape(edges, num_vertices)
    segment, largest = Segment.create(folder, 8 * count + 2 * len(edges.others)), int(np.diff(starts).max(initial=0))
    memory, origins = segment.map(True, whole=folder is None), np.empty(min(largest, num_vertices), np.uint16)
    counters = np.zeros(STRETCH, np.int64), np.zeros(STRETCH >> 6, np.int64)
    sorter = Sorter(stretches, np.empty(stretches, np.int64), working_array(largest, np.uint32, folder), *counters)
    entries, firsts = np.frombuffer(memory, np.uint16, offset=8 * count), np.frombuffer(memory, np.int64, count)
    sort = Kernel(_sort_band, sorter, edges, entries, origins, firsts)
    for first in range(0, rows, ROWS):
        segment.write(segment.size, origins[: sort(first, min(first + ROWS, rows))].view(np.uint8))
    return segment


def open_bands(segment: Segment, edges: Edges, num_vertices: int, dtype: np.dtype[Any], spare_bytes: int) -> Bands:
    rows, stretches, starts, count = _shape(edges, num_vertices)
    memory = segment.map(whole=segment.folder is None)
    firsts, narrow = np.frombuffer(memory, np.int64, count), np.frombuffer(memory, np.uint16, offset=8 * count)
    room = int(min(firsts[-1], max(spare_bytes // dtype.itemsize, np.diff(firsts[::stretches]).max(initial=0))))
    return Bands(rows, stretches, starts, firsts, narrow, narrow[len(edges.others) :], np.empty(room, dtype), room)

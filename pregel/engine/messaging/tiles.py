"""A second order for a partition's edges, in which a sum over a large graph stays in the cache.

Once a broadcast array outgrows the nearest caches, a pull by rows waits for nearly every edge. So edges
are regrouped into tiles of `2 ** ROW_BITS` receivers by `2 ** SLOT_BITS` senders, where an edge takes three
bytes. Each receiver still meets its senders in order, wherever the partition starts.

Buluç and others, "Parallel Sparse Matrix-Vector and Matrix-Transpose-Vector Multiplication Using
Compressed Sparse Blocks", SPAA 2009.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from mapreduce.toolkit.data import Segment

from ...compiler.kernels import Kernel
from ...compiler.primitives import Array, Native, prefetch, word_at
from ...storage.edges import Edges
from ...storage.editing import EditableRows
from ..editing import RowEdits

__native__ = True

ROW_BITS, SLOT_BITS = 15, 9  # a tile's sums fill half of a 512 kB cache
SWEEP = 1 << 20 >> SLOT_BITS  # tiles, whose slots stay in the last cache while all bands of rows pass them
FEWEST_VERTICES, FEWEST_IN_A_TILE = 1 << 14, 16  # that pay: fewer vertices' slots are close at hand anyway
ENTRY = np.dtype([("low", np.uint16), ("high", np.uint8)])
LINE = 8  # slots in a cache line


def are_worthwhile(num_vertices: int, num_edges: int) -> bool:
    """Tiles add floats in another order than rows do, so this depends on the graph alone."""
    tiles = (num_vertices >> ROW_BITS) * (num_vertices >> SLOT_BITS)
    return num_vertices >= FEWEST_VERTICES and num_edges >= FEWEST_IN_A_TILE * tiles


class Tiles(Native):
    rows: int
    across: int  # the tiles in a band of rows
    starts: Array  # of each tile's entries, band by band
    entries: Array
    data: Array  # the entries, as bytes
    ends: Array = None  # of each tile's entries, once they have been edited

    def gather(self, slots: Array, totals: Array, rows: tuple[int, int], add: Any) -> None:
        """`add(row, slot)` for each edge of a range of rows."""
        for sweep in range(0, self.across, SWEEP):
            for first in range(rows[0], rows[1], 1 << ROW_BITS):
                for row in range(first, min(first + (1 << ROW_BITS), self.rows), LINE):
                    prefetch(totals, row)
                starts = self.starts[(first >> ROW_BITS) * self.across :]
                ends = starts[1:] if self.ends is None else self.ends[(first >> ROW_BITS) * self.across :]
                for tile in range(sweep, min(sweep + SWEEP, self.across)):
                    self._gather_tile(slots[tile << SLOT_BITS :], first, starts[tile], ends[tile], add)

    def _gather_tile(self, slots: Array, first: int, at: int, end: int, add: Any) -> None:
        def visit(entry: int) -> None:
            add(first + (entry >> SLOT_BITS & (1 << ROW_BITS) - 1), slots[entry & (1 << SLOT_BITS) - 1])

        if 4 * (end - at) > (1 << SLOT_BITS) // LINE:  # the next tile is likely to be as full
            for slot in range(1 << SLOT_BITS, 2 << SLOT_BITS, 2 * LINE):
                prefetch(slots, slot)
                prefetch(slots, slot + LINE)
        while at + 8 <= end:
            prefetch(self.data, 3 * at + 1024, False)
            # Entries are read first, so that no load has to wait for the address of a store.
            a, b = word_at(self.data, 3 * at), word_at(self.data, 3 * at + 6)
            c, d = word_at(self.data, 3 * at + 12), word_at(self.data, 3 * at + 18)
            visit(a)
            visit(a >> 24)
            visit(b)
            visit(b >> 24)
            visit(c)
            visit(c >> 24)
            visit(d)
            visit(d >> 24)
            at += 8
        for rest in range(at, end):
            visit(word_at(self.data, 3 * rest))


def _fill(tiles: Tiles, edges: Edges) -> None:
    """A counting sort of each band."""
    total = 0
    for first in range(0, tiles.rows, 1 << ROW_BITS):
        last, places = min(first + (1 << ROW_BITS), tiles.rows), tiles.starts[(first >> ROW_BITS) * tiles.across + 1 :]
        for row in range(first, first + 1 if edges.ends is None else last):  # with no gaps, the band is one run
            for at in range(edges.start(row), edges.start(last) if edges.ends is None else edges.stop(row)):
                places[edges.others[at] >> SLOT_BITS] += 1
        for tile in range(tiles.across):
            places[tile], total = total, total + places[tile]
        for row in range(first, last):
            for at in range(edges.start(row), edges.stop(row)):
                tile, slot = edges.others[at] >> SLOT_BITS, edges.others[at] & (1 << SLOT_BITS) - 1
                entry, place = (row - first) << SLOT_BITS | slot, places[tile]
                prefetch(tiles.data, 3 * place + 8 * LINE)  # a core cannot follow so many streams by itself
                tiles.entries[place], places[tile] = (entry, entry >> 16), place + 1


def _shape(edges: Edges, num_vertices: int) -> tuple[int, int, int]:
    rows, across = len(edges.starts) - 1, (num_vertices >> SLOT_BITS) + 1
    return rows, across, -(-rows >> ROW_BITS) * across + 1


def no_tiles(edited: bool = False) -> Tiles:
    """Of the right types, to stand in until some are made."""
    starts = np.empty(0, np.int64)
    return Tiles(0, 0, starts, np.empty(0, ENTRY), np.empty(0, np.uint8), starts if edited else None)


def open_tiles(segment: Segment, edges: Edges, num_vertices: int, writable: bool = False) -> Tiles:
    return _tiles_in(segment.map(writable, whole=segment.folder is None), edges, num_vertices)


def _tiles_in(memory: Any, edges: Edges, num_vertices: int) -> Tiles:
    rows, across, count = _shape(edges, num_vertices)
    data = np.frombuffer(memory, np.uint8, offset=8 * count)
    starts = np.frombuffer(memory, np.int64, count)
    return Tiles(rows, across, starts, data.view(ENTRY), data, None if edges.ends is None else starts[1:])


def make_tiles(edges: Edges, num_vertices: int, folder: str | None) -> Segment:
    """Takes as long as a few pulls."""
    segment = Segment.create(folder, 8 * _shape(edges, num_vertices)[2] + 3 * (len(edges.others) + 2))
    Kernel(_fill)(open_tiles(segment, edges, num_vertices, writable=True), edges)
    return segment


class EditedTiles:
    """A copy, which follows the changes to the edges that it was made from."""

    def __init__(self, segment: Segment, edges: Edges, num_vertices: int, folder: str | None) -> None:
        tiles = _tiles_in(segment.map() if folder else segment.draft(), edges, num_vertices)
        self._shape, self._rows = (tiles.rows, tiles.across), EditableRows(tiles.starts, [tiles.entries], False, folder)

    def _places(self, rows: Array, others: Array) -> tuple[Array, Array]:
        """Each edge's tile, and its entry there."""
        entries = (rows & (1 << ROW_BITS) - 1) << SLOT_BITS | others & (1 << SLOT_BITS) - 1
        return (rows >> ROW_BITS) * self._shape[1] + (others >> SLOT_BITS), entries

    def apply(self, edits: RowEdits) -> Tiles:
        self._rows.remove(*self._places(edits.cut_rows, edits.cut_keys))
        tiles, keys = self._places(edits.new_rows, edits.new_keys)
        entries = np.empty(len(keys), ENTRY)
        entries["low"], entries["high"] = keys, keys >> 16
        self._rows.add(tiles, keys, edits.weights, [entries])
        [own] = self._rows.columns
        return Tiles(*self._shape, self._rows.starts, own, own.view(np.uint8), self._rows.ends)

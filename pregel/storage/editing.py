"""Sorted rows that can be changed where they lie, at a cost that follows the rows which change.

Each row has its own end. So a removal closes up its row and leaves a gap, and a row that grows moves to the spare room
behind all the others. A partition's edges are such rows, and so are its tiles.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mapreduce.toolkit.data import working_array

from ..compiler.kernels import Kernel
from ..compiler.primitives import Array, Native, move_bytes, pointer, word_at

__native__ = True

PADDING = 64  # items; a key is read as a whole word, and a pull looks a little past its row
IN_A_PIECE = 1 << 16


class Table(Native):
    starts: Array
    ends: Array
    columns: Array  # the address and the item size of each; the first has the keys
    width: int
    weights: Array  # which order equal keys; or None

    def key(self, at: int) -> Any:
        return word_at(pointer("uint8", self.columns[0]), at * self.columns[1]) & (1 << 8 * self.columns[1]) - 1

    def first_from(self, low: int, high: int, key: int, weight: Any) -> Any:
        """The first place whose entry does not come before this one."""
        while low < high:
            middle = (low + high) >> 1
            is_before = self.key(middle) < key
            if weight is not None and self.weights is not None:
                is_before = is_before or (self.key(middle) == key and self.weights[middle] < weight)
            low, high = (middle + 1, high) if is_before else (low, middle)
        return low

    def move(self, start: int, stop: int, to: int, target: Any) -> Any:
        """Gives the place after them."""
        for at in range(0, 2 * self.width, 2):
            size = self.columns[at + 1]
            old, new = pointer("uint8", self.columns[at]), pointer("uint8", target.columns[at])
            move_bytes(new[to * size :], old[start * size :], (stop - start) * size)
        return to + stop - start


def _count(table: Table, rows: Array, keys: Array, count: int, found: Array) -> None:
    for at in range(count):
        end = table.ends[rows[at]]
        first = table.first_from(table.starts[rows[at]], end, keys[at], None)
        found[at] = table.first_from(first, end, keys[at] + 1, None) - first


def _remove(table: Table, rows: Array, keys: Array, count: int) -> None:
    at = 0
    while at < count:
        row = rows[at]
        end = table.ends[row]
        read = written = table.first_from(table.starts[row], end, keys[at], None)
        while at < count and rows[at] == row:
            first = table.first_from(read, end, keys[at], None)
            written, read = table.move(read, first, written, table), table.first_from(first, end, keys[at] + 1, None)
            at += 1
        table.ends[row] = end if read == written else table.move(read, end, written, table)


def _make_places(table: Table, rows: Array, keys: Array, weights: Array, count: int, tail: int, places: Array) -> int:
    at = 0
    while at < count:
        row = rows[at]
        read, end, table.starts[row] = table.starts[row], table.ends[row], tail
        while at < count and rows[at] == row:
            following = table.first_from(read, end, keys[at], weights[at])
            places[at] = table.move(read, following, tail, table)
            read, tail, at = following, places[at] + 1, at + 1
        tail = table.ends[row] = table.move(read, end, tail, table)
    return tail


def _pack(table: Table, first: int, last: int, target: Table) -> None:
    """Rows that lie end to end are moved as one."""
    start = stop = written = 0
    for row in range(first, last):
        if table.starts[row] != stop:
            start, written = table.starts[row], table.move(start, stop, written, target)
        stop = table.ends[row]
    table.move(start, stop, written, target)


class EditableRows:
    """`starts` has one more item than there are rows, which is where the spare room begins.

    Columns that can be written to must be padded, and are changed. Others are copied first.
    """

    def __init__(self, starts: Array, columns: Sequence[Array], has_weights: bool, folder: str | None) -> None:
        self._has_weights, self._folder = has_weights, folder
        self._count, self._remove = Kernel(_count), Kernel(_remove)
        self._make_places, self._pack = Kernel(_make_places), Kernel(_pack)
        self._use(starts.copy(), list(columns))
        if not all(column.flags.writeable for column in columns):
            self._repack(0)

    def _use(self, starts: Array, columns: list[Array]) -> None:
        self.starts, self.ends, self.columns = starts, starts[1:].copy(), columns
        self._own = self._table(columns)

    def _table(self, columns: Sequence[Array]) -> Table:
        layout = np.array([(column.ctypes.data, column.itemsize) for column in columns], np.int64).reshape(-1)
        return Table(self.starts, self.ends, layout, len(columns), columns[1] if self._has_weights else None)

    def packed_starts(self) -> Array:
        starts = np.zeros(len(self.starts), np.int64)
        np.cumsum(self.ends - self.starts[:-1], out=starts[1:])
        return starts

    def pieces(self, starts: Array) -> Iterator[list[Array]]:
        """The columns with no gaps, given `packed_starts`. Each piece takes the place of the one before."""
        bounds = np.unique([*np.searchsorted(starts, np.arange(0, starts[-1], IN_A_PIECE)), len(self.ends)])
        sizes = np.diff(starts[bounds])
        columns = [working_array(sizes.max(initial=0) + PADDING, each.dtype, self._folder) for each in self.columns]
        target = self._table(columns)
        for first, last, size in zip(bounds.tolist(), bounds[1:].tolist(), sizes.tolist(), strict=False):
            self._pack(self._own, first, last, target)
            yield [column[:size] for column in columns]

    def _repack(self, room: int) -> None:
        starts = self.packed_starts()
        columns = [working_array(starts[-1] + room + PADDING, each.dtype, self._folder) for each in self.columns]
        self._pack(self._own, 0, len(self.ends), self._table(columns))
        self._use(starts, columns)

    def count(self, rows: Array, keys: Array) -> Array:
        """The entries with each of these rows and keys."""
        self._count(self._own, rows, keys, len(rows), found := np.empty(len(rows), np.int64))
        return found

    def remove(self, rows: Array, keys: Array) -> None:
        """Every entry with one of these rows and keys."""
        if len(rows):
            order = np.lexsort((keys, rows))
            self._remove(self._own, rows[order], keys[order], len(rows))

    def add(self, rows: Array, keys: Array, weights: Array, entries: Sequence[Any]) -> None:
        """`entries` has, for each column, an array or one value for all. Each comes before any that it equals."""
        if not len(rows):
            return
        order, touched, places = np.lexsort((weights, keys, rows)), np.unique(rows), np.empty(len(rows), np.int64)
        needed = len(rows) + int((self.ends[touched] - self.starts[touched]).sum())
        if self.starts[-1] + needed + PADDING > len(self.columns[0]):
            self._repack(needed + int((self.ends - self.starts[:-1]).sum()) // 2)
        own = rows[order], keys[order], weights[order], len(rows), int(self.starts[-1]), places
        self.starts[-1] = self._make_places(self._own, *own)
        for column, given in zip(self.columns, entries, strict=True):
            column[places] = given[order] if isinstance(given, np.ndarray) else given

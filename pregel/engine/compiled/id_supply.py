"""Gives compiled code the ids that it noted that it needs. A program that only passes and compares ids needs none."""

from __future__ import annotations

import numpy as np

from ...compiler.kernels import Kernel
from ...storage.id_pages import PAGE_BITS
from ...storage.id_table import empty_slots, insert_all, table_over
from ...storage.ids import Ids
from .ids import LITERAL, NEEDS_IDS, NEEDS_TABLE, WANTED, IntegerIds, PagedNumbers, PagedTable, Pages, TextIds

PAGE = 1 << PAGE_BITS
TRIES_FOR_A_DOUBLING = 4


class IdSupply:
    def __init__(self, ids: Ids, may_fail: bool = True) -> None:
        """Code that may fail, and be run again, gets ids from other nodes only as it asks for them."""
        self._ids, self._pages, self._wanted = ids, ids.pages if may_fail else None, np.zeros(1, np.int64)
        self._in_table: list[int] = []  # where each page starts
        self._asker, self._tries = (-1, -1), 0
        self.native: IntegerIds | TextIds
        if ids.is_text:
            self.native = TextIds(np.empty(0, np.int64))
        elif self._pages:
            numbers = PagedNumbers(Pages(self._pages.flags, self._wanted), self._pages.numbers)
            self.native = IntegerIds(numbers, PagedTable(table_over(empty_slots(0)), self._wanted))
        else:
            self.native = IntegerIds(np.empty(0, np.int64), table_over(empty_slots(0)))

    def supply(self, notes: list[str]) -> None:
        """Kernels made from now on will see it."""
        ids, pages, native = self._ids, self._pages, self.native
        if isinstance(native, TextIds):
            ranks = [ids.rank(each.removeprefix(LITERAL)) if each.startswith(LITERAL) else 0 for each in notes]
            addresses = ids.addresses(checks_pages=pages is not None) if NEEDS_IDS in notes else (0, 0)
            native.ranks = np.array([*addresses, pages.flags.ctypes.data if pages else 0, 0, len(ids), *ranks])
            self._wanted = native.ranks[WANTED:]
            return
        if NEEDS_IDS in notes and not pages:
            native.numbers = ids.numbers
        if NEEDS_TABLE in notes and not pages:
            native.table = ids.table()

    def _reach(self, position: int, asker: tuple[int, int]) -> range:
        """The pages to get for a position. A vertex that keeps asking gets ever more, since each try starts afresh."""
        self._asker, self._tries = asker, self._tries + 1 if asker == self._asker else 0
        size = PAGE << min(self._tries // TRIES_FOR_A_DOUBLING, 32)
        return range(first := position // size * size, min(first + size, len(self._ids)), PAGE)

    def fetch(self, asker: tuple[int, int]) -> None:
        """The id that was not held. The asker is a superstep and a vertex."""
        assert self._pages
        reach = self._reach(int(self._wanted[0]), asker)
        self._pages.hold(reach.start, reach.stop)

    def look_up(self, asker: tuple[int, int]) -> bool:
        """Gives whether the id that was not found is a vertex's, and only now in the table. Refresh kernels then."""
        paged = getattr(self.native, "table", None)
        if not (self._pages and isinstance(paged, PagedTable)):
            return False
        position = self._ids.find(int(self._wanted[0]))
        if position is None or position // PAGE * PAGE in self._in_table:
            return False
        reach = self._reach(position, asker)
        self._pages.hold(reach.start, reach.stop)
        self._in_table += (new := sorted({*reach} - {*self._in_table}))
        if (room := 2 * min(PAGE * len(self._in_table), len(self._ids))) > paged.table.mask + 1:
            paged.table, new = table_over(empty_slots(room // 2)), self._in_table
        insert = Kernel(insert_all, paged.table, self._pages.numbers)
        for first in new:
            insert(first, min(first + PAGE, len(self._ids)))
        return True

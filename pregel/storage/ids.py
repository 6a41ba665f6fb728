"""Lists of ids, all integers or all text. In a graph's sorted list, a position is a dense number."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mapreduce.toolkit.data import Array, Segment, SharedArray
from mapreduce.toolkit.running import usable_memory

from ..compiler.kernels import Kernel
from . import id_table
from .id_pages import PAGE_BITS, IdPages

if TYPE_CHECKING:
    import polars as pl

LONGEST_ID = 1 << 20  # bytes
TOO_LONG = "an id is longer than the limit of 1 MiB"
IDS_IN_A_MERGE, IDS_IN_A_PIECE = 1 << 22, 1 << 19
MOST_FOR_THE_DRIVER = 1 << 19  # vertices on several nodes, whose ids and values it copies. More stay there.


def _distinct(parts: Sequence[Array]) -> Array:
    merged = np.concatenate(parts, dtype=np.int64)
    merged.sort()
    first = np.ones(len(merged), bool)
    first[1:] = merged[1:] != merged[:-1]
    return merged[first]


def distinct_in(pieces: Iterable[Array]) -> Array:
    """Of integers, in order. It holds little more than those at a time."""
    held = [np.empty(0, np.int64)]
    for piece in pieces:
        held.append(piece)
        if sum(map(len, held)) > 2 * len(held[0]) + IDS_IN_A_MERGE:
            held = [_distinct(held)]
    return _distinct(held)


class Ids:
    def __init__(self, numbers: SharedArray, text: SharedArray | None = None) -> None:
        """`numbers` are the ids; or with `text`, which is UTF-8, where each starts and the last ends."""
        self._numbers, self._text = numbers, text
        self._slots: SharedArray | None = None

    @classmethod
    def of_integers(cls, ids: Array, folder: str | None = None) -> Ids:
        return cls(SharedArray.of(ids.astype(np.int64, copy=False), folder))

    @classmethod
    def of_series(cls, ids: pl.Series, folder: str | None = None) -> Ids:
        if ids.dtype.is_integer():
            return cls.of_integers(ids.to_numpy(), folder)
        starts = np.concatenate(([0], np.cumsum(ids.str.len_bytes().to_numpy(), dtype=np.int64)))
        text = np.frombuffer(ids.str.join("").item().encode(), np.uint8)
        return cls(SharedArray.of(starts, folder), SharedArray.of(text, folder))

    @classmethod
    def sorted_union(cls, lists: Sequence[Ids]) -> Ids:
        """A few lists at a time, since together they can be as long as the edges."""
        held: list[Ids] = []
        size = 0
        for at, ids in enumerate(lists, 1):
            for array in ids.arrays():
                array.verify()
            held, size = [*held, ids], size + len(ids)
            if at == len(lists) or size > 2 * len(held[0]) + IDS_IN_A_MERGE:
                held = [cls._merged(held)]
                size = len(held[0])
        return held[0]

    @classmethod
    def _merged(cls, lists: Sequence[Ids]) -> Ids:
        if any(ids.is_text for ids in lists):
            import polars as pl

            return cls.of_series(pl.concat([ids.series().cast(str) for ids in lists]).unique().sort())
        return cls.of_integers(_distinct([ids._numbers.view() for ids in lists]))

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("_numbers", "_text", "_slots")}

    def local_copy(self) -> Ids:
        """Where no node's loss can touch them."""
        if not any(array.is_remote or array.as_joined for array in (*self.arrays(), self._slots) if array is not None):
            return self
        return Ids(*(array.local_copy() for array in self.arrays()))

    def for_the_driver(self, scratch: str) -> Ids:
        """A copy of a few. Many stay on the nodes, with a backup."""
        if not self.stay_on_nodes:
            return self.local_copy()
        for array in self.arrays():
            array.back_up(scratch, usable_memory())
        return self

    @property
    def backup(self) -> Ids | None:
        arrays = [backup for array in self.arrays() if (backup := array.backup) is not None]
        return Ids(*arrays) if len(arrays) == len(self.arrays()) else None

    @property
    def is_joined(self) -> bool:
        """From parts that lie on the nodes."""
        return self._numbers.as_joined is not None

    @property
    def stay_on_nodes(self) -> bool:
        return self.is_joined and self.are_many(len(self))

    @staticmethod
    def are_many(count: int) -> bool:
        return count > MOST_FOR_THE_DRIVER

    @cached_property
    def pages(self) -> IdPages | None:
        """Those that have been fetched, if the list is on other nodes."""
        return IdPages(self.arrays()) if self.is_joined and not self._numbers.backup else None

    def paged(self, homes: Sequence[Segment]) -> Ids:
        """The same list, for one of the workers of a node."""
        same = Ids(self._numbers, self._text)
        same.pages = IdPages(self.arrays(), homes)
        return same

    def part(self, first: int, last: int) -> Ids:
        """A copy of some, which reads no others."""
        pages: IdPages | None = vars(self).get("pages")
        if (first, last) == (0, len(self)) and not (pages or self.is_joined):
            return self
        pages = pages if pages and first < last and not len(pages.missing(first, last)) else None
        numbers = (
            pages.numbers[first : last + self.is_text] if pages else self._numbers.read(first, last + self.is_text)
        )
        if self._text is None:
            return Ids(SharedArray.of(numbers))
        text = pages.text[numbers[0] : numbers[-1]] if pages else self._text.read(numbers[0], numbers[-1])
        return Ids(SharedArray.of(numbers - numbers[0]), SharedArray.of(text))

    def at_each(self, positions: Array) -> Iterator[Any]:
        """As `among`, but as objects."""
        for at in range(0, len(positions), IDS_IN_A_PIECE):
            yield from self.among(positions[at : at + IDS_IN_A_PIECE]).to_list()

    def among(self, positions: Array) -> Ids:
        """Those at some distinct positions, which must be in order. It holds only a piece of the list at a time."""
        if self._text is None:
            return Ids(SharedArray.of(self._numbers.take(positions)))
        both = np.column_stack((positions, positions + 1)).ravel()
        is_new = np.diff(both, prepend=-1) > 0
        starts, stops = self._numbers.take(both[is_new])[is_new.cumsum() - 1].reshape(-1, 2).T
        return Ids(
            SharedArray.of(np.append(0, (stops - starts).cumsum())), SharedArray.of(self._text.take(starts, stops))
        )

    def arrays(self) -> list[SharedArray]:
        return [self._numbers] if self._text is None else [self._numbers, self._text]

    @property
    def is_text(self) -> bool:
        return self._text is not None

    @cached_property
    def numbers(self) -> Array:
        if self.pages is None:
            return self._numbers.view()
        self.pages.hold(0, len(self))
        return self.pages.numbers

    @cached_property
    def _items(self) -> memoryview:
        """Which gives one of the numbers much faster. Of pages, only those that are held are right."""
        return (self.pages or self).numbers.data

    @cached_property
    def _bytes(self) -> Array:
        """Likewise."""
        assert self._text is not None
        return self.pages.text if self.pages else self._text.view()

    def __len__(self) -> int:
        return len(self._numbers) - self.is_text

    def __getitem__(self, position: int) -> Any:
        if self.pages and not self.pages.flags[position >> PAGE_BITS]:
            self.pages.hold(position, position + 1)
        if not self.is_text:
            return self._items[position]
        return self._bytes[self._items[position] : self._items[position + 1]].tobytes().decode()

    def to_list(self) -> list[Any]:
        if not self.is_text:
            return self.numbers.tolist()
        starts, text = self.numbers.tolist(), self._bytes.tobytes()
        return [text[start:stop].decode() for start, stop in itertools.pairwise(starts)]

    def series(self) -> pl.Series:
        import polars as pl

        if not self.is_text:
            return pl.Series("id", np.array(self.numbers))
        import pyarrow as pa

        buffers = pa.py_buffer(self.numbers), pa.py_buffer(self._bytes.copy())
        return pl.Series("id", pa.LargeStringArray.from_buffers(len(self), *buffers))

    def count_starting_with(self, marks: bytes) -> int:
        return (
            int(np.isin(self._bytes[self.numbers[:-1][np.diff(self.numbers) > 0]], list(marks)).sum())
            if self.is_text
            else 0
        )

    def addresses(self, checks_pages: bool = False) -> tuple[int, int]:
        """Of a list of texts: where its starts and its bytes are, for as long as it lives.

        All of it is fetched first, unless the reader `checks_pages` and asks for those that it lacks.
        """
        numbers = self.pages.numbers if checks_pages and self.pages else self.numbers
        return numbers.ctypes.data, self._bytes.ctypes.data

    def is_kind_of(self, value: Any) -> bool:
        return isinstance(value, str if self.is_text else (int, np.integer))

    def count_before(self, value: Any) -> int:
        """In a sorted list."""
        items: Any = self if self.is_text or self.pages else self._items
        page = self._page_for(value) if self.pages else range(len(self))
        return bisect.bisect_left(items, value, page.start, page.stop)

    @cached_property
    def _first_of_page(self) -> Callable[[int], Any]:
        bare = Ids(self._numbers, self._text)
        return cache(lambda first: bare.part(first, first + 1)[0])

    def _page_for(self, value: Any) -> range:
        """Of a sorted list: the positions of the page where an id would be. It fetches no page."""
        size = 1 << PAGE_BITS
        first = size * bisect.bisect_right(range(size, len(self), size), value, key=self._first_of_page)
        return range(first, min(first + size, len(self)))

    def rank(self, value: Any) -> int:
        """Twice the id's position in a sorted list; for an absent id, the odd number where it would be."""
        at = self.count_before(value)
        return 2 * at if at < len(self) and self[at] == value else 2 * at - 1

    def find(self, value: Any) -> int | None:
        """The position of an id in a sorted list."""
        position, absent = divmod(self.rank(value), 2) if self.is_kind_of(value) else (0, 1)
        return None if absent else position

    def table(self) -> id_table.IdTable:
        """From integer ids to positions. Once built, it travels with the list."""
        if self._slots is None:
            slots = id_table.empty_slots(len(self))
            Kernel(id_table.insert_all)(id_table.table_over(slots), self.numbers, 0, len(self))
            self._slots = SharedArray.of(slots)
            return id_table.table_over(slots)
        return id_table.table_over(self._slots.view())

    def positions(self, others: Ids) -> Array:
        """As `locate`, in a sorted list. A few are searched for one by one, since a table would cost as much as all."""
        if self.is_joined or self.pages:
            return self._positions_by_page(others)
        if 256 * len(others) >= len(self):
            return self.locate(others)
        if self.is_text:
            return np.array([-1 if (at := self.find(id)) is None else at for id in others.to_list()], np.int64)
        places = np.searchsorted(self.numbers[:-1], others.numbers)
        return np.where(self.numbers[places] == others.numbers, places, -1)

    def _positions_by_page(self, others: Ids) -> Array:
        keys, found, start = others.series(), np.empty(len(others), np.int64), 0
        keys = keys.gather(order := keys.arg_sort().to_numpy())
        while start < len(keys):
            first, last = (page := self._page_for(keys[start])).start, page.stop
            stop = keys.search_sorted(self._first_of_page(last), "left") if last < len(self) else len(keys)
            places = self.part(first, last).positions(Ids.of_series(keys[start:stop]))
            found[order[start:stop]], start = np.where(places < 0, -1, places + first), stop
        return found

    def locate(self, others: Ids) -> Array:
        """Where each of the others is, or -1. An integer matches the text that spells it."""
        if self.is_text or others.is_text:
            mine = self.series().cast(str).to_frame().with_row_index("at")
            found = others.series().cast(str).to_frame().join(mine, "id", "left", maintain_order="left")
            return found["at"].cast(int).fill_null(-1).to_numpy()
        positions = np.empty(len(others), np.int64)
        Kernel(id_table.find_all)(self.table(), others.numbers, len(others), positions)
        return positions

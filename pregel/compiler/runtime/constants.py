"""Containers that a function finds in its globals or parameters, compiled in as read-only tables."""

from typing import Any, ClassVar

import numpy as np

from ..primitives import Native, embed, fail, kind, refuse
from ..types import fits
from .lists import Range, Sequence, View, to_list
from .numbers import number

__native__ = True

CONTAINERS = (list, tuple, dict, set, frozenset, range, np.ndarray)


def _column(items: Any) -> Any:
    """An array that gives back exactly these items, if there is one. Runs while compiling."""
    classes = set(map(type, items))
    if classes <= {np.int64, int} and all(map(fits, items)):
        return np.array(items, np.int64)
    for cls, dtype in (({float, np.float64}, np.float64), ({bool}, np.bool_)):
        if classes <= cls:
            return np.array(items, dtype)
    return None


def prepare(container: Any) -> Any:
    """A native function that makes the table, and its arguments; or None. Runs while compiling."""
    cls = type(container)
    if cls is range:
        return Range, container.start, container.step, len(container)
    if cls is np.ndarray:
        usable = container.ndim == 1 and container.dtype in (np.int64, np.float64)
        return (_table, NumPyTable, container, len(container)) if usable else None
    keys = _column(list(container))
    if keys is None:
        return None
    if cls is list or cls is tuple:
        return _table, ListTable if cls is list else Table, keys, len(keys)
    order = np.argsort(keys)
    if cls is not dict:
        return _set, keys[order], len(keys)
    values = _column(list(container.values()))
    return None if values is None else (_dict, keys[order], len(keys), values[order], np.argsort(order))


class Table(Sequence):
    _items: Any
    _size: int

    def __len__(self) -> Any:
        return self._size

    def _at(self, at: int) -> Any:
        return self._items[at]

    def __setitem__(self, at: Any, item: Any) -> None:
        refuse("changing a global or a parameter")


class ListTable(Table):
    _stands_for = list

    def _slice(self, positions: Any) -> Any:
        return to_list(View(self, positions))


class NumPyTable(Table):
    _stands_for = np.ndarray

    def __getitem__(self, at: Any) -> Any:
        if kind(at) is slice or kind(at) is bool or kind(at) is tuple or at is None:
            refuse("indexing an array with anything but an integer")
        return Table.__getitem__(self, at)


class SetTable(Native):
    _stands_for: ClassVar[type] = set
    _keys: Any  # sorted

    def __len__(self) -> Any:
        return len(self._keys)

    def _find(self, key: Any) -> Any:
        if key is None:
            return -1
        wanted, low, high = number(key), 0, len(self)
        while low < high:
            middle = (low + high) >> 1
            if self._keys._at(middle) < wanted:
                low = middle + 1
            else:
                high = middle
        return low if low < len(self) and self._keys._at(low) == wanted else -1

    def __contains__(self, key: Any) -> Any:
        return self._find(key) >= 0

    def _members(self) -> Any:
        return self._keys


class DictTable(SetTable):
    _stands_for = dict
    _values: Any
    _insertion_order: Any

    def __getitem__(self, key: Any) -> Any:
        at = self._find(key)
        return self._values[at] if at >= 0 else fail("KeyError: the key is absent")

    def get(self, key: Any, default: Any = None, /) -> Any:
        at = self._find(key)
        return self._values[at] if at >= 0 else default

    def __iter__(self) -> Any:
        for at in self._insertion_order:
            yield self._keys._at(at)


def _table(cls: Any, items: Any, size: int) -> Any:
    return cls(embed(items), size)


def _set(keys: Any, size: int) -> Any:
    return SetTable(_table(Table, keys, size))


def _dict(keys: Any, size: int, values: Any, order: Any) -> Any:
    return DictTable(_table(Table, keys, size), embed(values), _table(Table, order, size))

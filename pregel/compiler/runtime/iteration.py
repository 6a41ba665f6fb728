"""The built-in functions that consume or wrap an iterable."""

import functools
import operator
from typing import Any

from ..primitives import Native, fail, kind, refuse, static
from .dicts import any_order
from .lists import to_list
from .numbers import index

__native__ = True

ABSENT = object()


def _extreme(beats: Any, arguments: Any, key: Any, default: Any) -> Any:
    if len(arguments) == 0 or (len(arguments) > 1 and default is not ABSENT):
        fail("TypeError: the arguments do not match the function")
    if len(arguments) == 2 and key is None:
        return arguments[1] if beats(arguments[1], arguments[0]) else arguments[0]
    items = arguments if len(arguments) > 1 else arguments[0]
    best = None
    for item in any_order(items) if key is None else items:
        rank = item if key is None else key(item)
        if best is None or beats(rank, best[0]):
            best = rank, item
    return _chosen(best, default)


def _chosen(best: Any, default: Any) -> Any:
    if best is not None:
        return best[1]
    return fail("ValueError: the sequence is empty") if default is ABSENT else default


def min_(*arguments: Any, key: Any = None, default: Any = ABSENT) -> Any:
    return _extreme(operator.lt, arguments, key, default)


def max_(*arguments: Any, key: Any = None, default: Any = ABSENT) -> Any:
    return _extreme(operator.gt, arguments, key, default)


def any_(items: Any, /) -> Any:
    for item in any_order(items):  # noqa: SIM110
        if item:
            return True
    return False


def all_(items: Any, /) -> Any:
    for item in any_order(items):  # noqa: SIM110
        if not item:
            return False
    return True


def sorted_(items: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    result = to_list(any_order(items) if key is None else items)
    result.sort(key=key, reverse=reverse)
    return result


def next_(iterator: Any, default: Any = ABSENT, /) -> Any:
    if _is_container(iterator):
        fail("TypeError: this is not an iterator")
    for item in iterator:
        return item
    return fail("StopIteration") if default is ABSENT else default


def _is_container(items: Any) -> Any:
    return static(issubclass, kind(items), (Native, tuple, list, dict, set, frozenset, range))


def reduce_(function: Any, items: Any, initial: Any = ABSENT, /) -> Any:
    total = None if initial is ABSENT else (None, initial)
    for item in items:
        total = None, item if total is None else function(total[1], item)
    return _chosen(total, ABSENT)


def iter_(items: Any, /) -> Any:
    for item in items:  # noqa: UP028
        yield item


def enumerate_(iterable: Any, start: Any = 0) -> Any:
    count = index(start)
    for item in iterable:
        yield count, item
        count = operator.add(count, 1)


class Numbered(Native):
    items: Any
    start: int

    def __len__(self) -> Any:
        return len(self.items)

    def _at(self, at: int) -> Any:
        return self.start + at, self.items._at(at)


def _backwards(items: Any, at: int) -> Any:
    while 0 <= at < len(items):
        yield items[at]
        at -= 1


def _has_own_order(items: Any) -> Any:
    """Whether it is a container of ours that is not indexed by position."""
    return isinstance(items, Native) and static(hasattr, kind(items), "__reversed__")


def reversed_(items: Any, /) -> Any:
    if isinstance(items, dict):
        refuse("reversing a dict")
    if _has_own_order(items):
        return items.__reversed__()
    return _backwards(items, len(items) - 1)


def _row(columns: Any, at: int) -> Any:
    return () if len(columns) == 0 else (columns[0][at],) + _row(columns[1:], at)  # noqa: RUF005


def _has_row(columns: Any, at: int) -> Any:
    if len(columns) == 0:
        return True
    if not _is_container(columns[0]) or isinstance(columns[0], dict) or _has_own_order(columns[0]):
        refuse("`zip` with anything but sequences after its first argument")
    return at < len(columns[0]) and _has_row(columns[1:], at)


def zip_(first: Any, /, *others: Any, strict: Any = False) -> Any:
    at = 0
    for item in first:
        if not _has_row(others, at):
            return fail("ValueError: the lengths differ") if strict else None
        yield (item,) + _row(others, at)  # noqa: RUF005
        at += 1
    if strict:
        for other in others:
            if len(other) != at:
                fail("ValueError: the lengths differ")


def map_(function: Any, items: Any, /) -> Any:
    for item in items:
        yield function(item)


def filter_(test: Any, items: Any, /) -> Any:
    for item in items:
        if item if test is None else test(item):
            yield item


REPLACEMENTS = {
    min: min_,
    max: max_,
    any: any_,
    all: all_,
    sorted: sorted_,
    next: next_,
    iter: iter_,
    enumerate: enumerate_,
    reversed: reversed_,
    zip: zip_,
    map: map_,
    filter: filter_,
    functools.reduce: reduce_,
}

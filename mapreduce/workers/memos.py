"""What the tasks of a stage have in common, such as the small side of a join, is worked out once in each process."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass
class _Memos:
    stage: Hashable
    values: dict[Hashable, Any] = field(default_factory=dict)
    size: int = 0


class _Current(threading.local):
    memos: _Memos | None = None


_current = _Current()


def remembered(key: Hashable, make: Callable[[], T], size: Callable[[T], int], room: int) -> T:
    """`make()`, or what it gave an earlier task of this stage, if that left all of them within `room` bytes.

    The value must not depend on the task, and no task may change it.
    """
    if (memos := _current.memos) is not None and key in memos.values:
        return memos.values[key]
    value = make()
    if memos is not None and (total := memos.size + size(value)) <= room:
        memos.values[key], memos.size = value, total
    return value


def enter(stage: Hashable | None) -> None:
    """For a worker, which is not told when a stage ends. Outside any stage, nothing is remembered."""
    if _current.memos is None or _current.memos.stage != stage:
        _current.memos = None if stage is None else _Memos(stage)


def holds_any() -> bool:
    return bool(_current.memos and _current.memos.values)


@contextmanager
def of_one_stage() -> Iterator[None]:
    outer, _current.memos = _current.memos, _Memos(None)
    try:
        yield
    finally:
        _current.memos = outer

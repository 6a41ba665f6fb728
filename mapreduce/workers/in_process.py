"""The pool that is the calling process itself, where a debugger works."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from . import memos
from .pool import Actors, Arguments, OneMachine


class InProcessPool(OneMachine):
    size = 1

    def map(
        self, title: str, function: Callable[..., Any], tasks: Sequence[Arguments], finished: Callable[[int, Any], None]
    ) -> int:
        with memos.of_one_stage():
            for index, task in enumerate(tasks):
                finished(index, function(*task))
        return 0

    def actors(self, make: Callable[..., Any], arguments: Sequence[Arguments]) -> AbstractContextManager[Actors]:
        return nullcontext(_Actor(make(*arguments[0])))


class _Actor:
    def __init__(self, target: Any) -> None:
        self._target = target

    def call(self, method: str, *arguments: Any, only: Sequence[int] | None = None) -> list[Any]:
        return [getattr(self._target, method)(*arguments)] if only is None or only else []

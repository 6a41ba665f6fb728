"""Where tasks run. `Pool` is all that the engines know of it; each module here is one form of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

Arguments = tuple[Any, ...]


class Actors(Protocol):
    """An object on each worker, which keeps its state between calls."""

    def call(self, method: str, *arguments: Any, only: Sequence[int] | None = None) -> list[Any]:
        """Call a method on all of them at once, or on some. The lowest worker's exception is raised."""


class Pool(Protocol):
    @property
    def size(self) -> int:
        """How many things run at once."""

    def map(
        self, function: Callable[..., Any], tasks: Sequence[Arguments], finished: Callable[[int, Any], None]
    ) -> None:
        """Give each task to a free worker, and report its index and result.

        If tasks fail, the exception raised is that of the first in order.
        """

    def actors(self, make: Callable[..., Any], arguments: Sequence[Arguments]) -> AbstractContextManager[Actors]:
        """`make(*arguments[i])` on worker `i`, for the length of a `with` block."""

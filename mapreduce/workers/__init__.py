"""Where tasks run. `Pool` is all that the engines know of it; each module here is one form of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from ..errors import Error

Arguments = tuple[Any, ...]
MOST_TRIES = 5  # of a task or a superstep whose worker is lost


class WorkerLost(Error):
    """A worker died or froze, and is gone now."""

    def __init__(self, process: int, how: str, advice: str = "") -> None:
        super().__init__(f"worker process {process} {how}")
        self._how, self._advice = how, advice

    def every_time(self, work: str) -> Error:
        return Error(f"{work} lost its worker {MOST_TRIES} times; the last {self._how}\n{self._advice}".strip())


class Actors(Protocol):
    """An object on each worker, which keeps its state between calls."""

    def call(self, method: str, *arguments: Any, only: Sequence[int] | None = None) -> list[Any]:
        """Call a method on all of them at once, or on some.

        Raises `WorkerLost`, after which these actors are of no more use, or else the lowest worker's error.
        """


class Pool(Protocol):
    @property
    def size(self) -> int:
        """How many things run at once."""

    def map(
        self, title: str, function: Callable[..., Any], tasks: Sequence[Arguments], finished: Callable[[int, Any], None]
    ) -> int:
        """Give each task to a free worker, and report its index and result, once.

        A task may be attempted again, even twice at one time. Gives the number of such attempts.
        If tasks fail, the exception raised is that of the first in order.
        """

    def actors(self, make: Callable[..., Any], arguments: Sequence[Arguments]) -> AbstractContextManager[Actors]:
        """`make(*arguments[i])` on worker `i`, for the length of a `with` block."""

"""Where tasks run. `Pool` is all that the engines know of it; each module here is one form of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from ..errors import Damaged, Error
from ..transport.segments import Segment

Arguments = tuple[Any, ...]
MOST_TRIES = 5  # of a task or a superstep whose worker is lost
MEMORY_ADVICE = "That can mean that memory ran out: try fewer workers, or a lower memory= budget."


class WorkerLost(Error):
    """A worker died or froze, and is gone now."""

    def __init__(self, who: str, how: str, advice: str = "") -> None:
        super().__init__(who, how, advice)
        self._who, self._how, self._advice = who, how, advice

    def __str__(self) -> str:
        return f"{self._who} {self._how}"

    def every_time(self, work: str) -> Error:
        return Error(f"{work} lost its worker {MOST_TRIES} times; the last {self._how}\n{self._advice}".strip())


class NodeLost(WorkerLost, Damaged):
    """A node of a cluster died or froze, and its workers and its data went with it."""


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

    def nodes(self) -> list[int]:
        """The node of each worker, as a number from 0."""

    def segments(self, folders: Sequence[Sequence[str | None]]) -> list[list[Segment]]:
        """For each node, a new and empty one in each of these folders, for its workers to write."""

    def map(
        self, title: str, function: Callable[..., Any], tasks: Sequence[Arguments], finished: Callable[[int, Any], None]
    ) -> int:
        """Give each task to a free worker, and report its index and result: again, if that is then lost.

        A task may be attempted again, even twice at one time. Gives the number of such attempts.
        If tasks fail, the exception raised is that of the first in order.
        Raises `Damaged` if an input is damaged or lost, and cannot be made again by the pool's earlier tasks.
        With as many tasks as workers, task `i` prefers the node of worker `i`.
        """

    def forget(self) -> None:
        """How the data so far was made, and so let go of what is kept only to make it again."""

    def replicate(self, value: Any) -> None:
        """Have the segments in it outlive the loss of any one node, if there is room."""

    def actors(self, make: Callable[..., Any], arguments: Sequence[Arguments]) -> AbstractContextManager[Actors]:
        """`make(*arguments[i])` on worker `i`, for the length of a `with` block."""


class OneMachine:
    """What the pools that are not clusters have in common."""

    size: int

    def nodes(self) -> list[int]:
        return [0] * self.size

    def segments(self, folders: Sequence[Sequence[str | None]]) -> list[list[Segment]]:
        return [list(map(Segment.create, own)) for own in folders]

    def forget(self) -> None:
        pass

    def replicate(self, value: Any) -> None:
        pass

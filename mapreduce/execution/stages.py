"""Runs one stage of a job: a function over a list of tasks, on the pool."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..display.progress import bar
from ..errors import Damaged, Error, Replaced, notice
from ..workers.pool import MOST_TRIES, NodeLost
from .options import Execution

T = TypeVar("T")


def run_stage(
    execution: Execution,
    title: str,
    function: Callable[..., T],
    tasks: Sequence[tuple[Any, ...]],
    detail: str = "",
    take: Callable[[T], None] = lambda result: None,
) -> list[T]:
    """`function(*task)` for each task, in order. It may run again, so it must leave its arguments alone.

    Each result also goes to `take`, as soon as those before it have. If that finds it `Damaged`, it may get the result
    of the same task again.
    """
    results: dict[int, T] = {}
    taken = 0

    def take_those_ready() -> None:
        nonlocal taken
        while taken in results:
            take(results[taken])
            taken += 1

    with bar(execution.progress, title.capitalize(), len(tasks)) as advance:

        def finished(index: int, result: T) -> None:
            is_new, results[index] = index not in results, result
            advance(f"{len(results)}/{len(tasks)} tasks", is_new)
            if index == taken:
                take_those_ready()

        execution.retries += execution.pool.map(f"{title}: {detail}" if detail else title, function, tasks, finished)
    take_those_ready()
    return [results[index] for index in range(len(tasks))]


def recomputing(work: Callable[[], T], repair: Callable[[], None] = lambda: None) -> T:
    """Do some work, and do it again from its inputs if it finds that its temporary data is damaged or lost."""
    for _ in range(MOST_TRIES):
        try:
            return work()
        except Damaged as error:
            cause, on_disk = str(error), not isinstance(error, NodeLost | Replaced)
        notice(f"{cause}; computing it again")
        repair()
    raise Error(f"{cause}, {MOST_TRIES} times over{': the disk that holds scratch= may be failing' * on_disk}")

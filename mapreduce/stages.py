"""Runs one stage of a job: a function over a list of tasks, on the pool."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from .execution import Execution
from .progress import bar

T = TypeVar("T")


def run_stage(
    execution: Execution, title: str, function: Callable[..., T], tasks: Sequence[tuple[Any, ...]]
) -> list[T]:
    """`function(*task)` for each task, in order. A task must leave its arguments as they were."""
    results: dict[int, T] = {}
    with bar(execution.progress, title, len(tasks)) as advance:

        def finished(index: int, result: T) -> None:
            results[index] = result
            advance(f"{len(results)}/{len(tasks)} tasks")

        execution.pool().map(function, tasks, finished)
    return [results[index] for index in range(len(tasks))]

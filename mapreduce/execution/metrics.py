"""What the running task has counted."""

from __future__ import annotations

import numbers
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ..errors import Damaged, brief


@dataclass
class TaskMetrics:
    rows_in: int = 0
    rows_out: int = 0
    bytes_spilled: int = 0
    rows_skipped: int = 0
    first_skipped: Any = None  # a split, and the fault in it
    damage: Damaged | None = None  # noted as well as raised, since a reducer may catch what its values raise
    counters: Counter[str] = field(default_factory=Counter)
    side_files: Any = None  # a `SideFiles`, if the job watches for them
    reading: str | None = None  # the input file that the last batch came from


class _Running(threading.local):
    def __init__(self) -> None:
        self.metrics = TaskMetrics()  # outside a task, counts go here and are never read


running = _Running()


@contextmanager
def collecting_metrics() -> Iterator[TaskMetrics]:
    outer, running.metrics = running.metrics, TaskMetrics()
    try:
        yield running.metrics
    finally:
        running.metrics = outer


def increment(name: str, by: int = 1) -> None:
    """Add to a counter, from inside a mapper, reducer or other function. The totals are in ``report.counters``.

    Parameters
    ----------
    name : str
    by : int

    Raises
    ------
    TypeError
        If `name` is not text, or `by` is not a number. The job then fails with a `ProgramError`.

    Examples
    --------
    >>> import mapreduce as mr
    >>> def clean(word):
    ...     mr.increment("letters", len(word))
    ...     return word.lower()
    >>> mr.from_items(["To", "Be"]).map(clean).run().report.counters
    {'letters': 4}
    """
    if type(name) is not str or not (type(by) is int or isinstance(by, numbers.Real)):
        raise TypeError(f"a counter needs a name and a number, not {brief(name)} and {brief(by)}")
    running.metrics.counters[name] += by

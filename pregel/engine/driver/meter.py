"""Times a run's supersteps, counts what they cost, and shows their progress."""

from __future__ import annotations

import time
from collections.abc import Callable

from ...results.statistics import SECONDS
from ..protocol import Outcome
from .run import Run


class Meter:
    def __init__(self, run: Run, advance: Callable[..., None]) -> None:
        self._run, self._advance = run, advance

    def __enter__(self) -> None:
        self._started, self._run.phase = time.perf_counter(), "superstep {}"

    def __exit__(self, *exception: object) -> None:
        self._seconds = time.perf_counter() - self._started

    def record(self, outcome: Outcome) -> None:
        """Add the supersteps that were just timed to the history. The last is charged with the driver's time."""
        run, rows = self._run, outcome.rows
        rows[-1, SECONDS] = rows.item(-1, SECONDS) + max(self._seconds - outcome.nanoseconds * 1e-9, 0)
        run.cost.bytes_shuffled += outcome.bytes_sent
        run.history.steps.add(rows)
        run.history.window, run.reached = outcome.window, run.supersteps
        if run.plan.progress:
            step = run.history.steps.last
            remark = f"superstep {run.supersteps - 1}: {step.active:,} active, {step.messages:,} messages"
            self._advance(remark, len(rows))

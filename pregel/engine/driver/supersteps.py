"""The superstep loop.

Malewicz and others, "Pregel: A System for Large-Scale Graph Processing", SIGMOD 2010, sections 2 and 4.
"""

from __future__ import annotations

import sys

from mapreduce.toolkit.display import bar

from . import checkpointing
from .meter import Meter
from .run import Run
from .worker_group import WorkerGroup


def run_supersteps(run: Run, workers: WorkerGroup, wake: bool) -> str:
    """From where the run's history ends. Gives how the run ended."""
    with bar(run.plan.progress, f"Running {run.definition.name}", run.limit and run.limit - run.supersteps) as advance:
        meter = Meter(run, advance)
        while run.supersteps != run.limit:
            with meter:
                # In each superstep, every vertex that is awake or has messages runs, and then all wait at the
                # barrier. The workers go on to the next by themselves, unless one of the steps below is due.
                outcome = workers.compute(_last_without_driver(run, workers), wake)
                workers.fold_typed_aggregators()
                workers.apply_merges(outcome)
                outcome = workers.apply_mutations(outcome)
            meter.record(outcome)
            halt, wake = run.master.review(run.history.steps)
            all_asleep = not outcome.due and not (wake and run.history.topology.num_vertices)
            ending = "stopped" if halt else "halted" if all_asleep else None
            checkpointing.save_if_due(run, workers, wake, ending)
            if ending:
                return ending
            workers.update_parameters()
    return "limit"


def _last_without_driver(run: Run, workers: WorkerGroup) -> int:
    """The number of supersteps at which the workers must report, whatever happens."""
    needs_driver = run.definition.typed_aggregators or len(run.history.topology.removed)
    if needs_driver or (run.master.exists and not workers.checks_master):
        return run.supersteps + 1
    return min(run.limit or sys.maxsize, checkpointing.next_by_count(run) or sys.maxsize)

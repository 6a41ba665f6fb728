"""Runs a plan, and takes its result to the driver."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import polars as pl

from ..errors import InputError
from ..execution.report import Report
from ..execution.stages import recomputing
from ..operators.python_values import rows_of
from ..shuffle.spills import Batch, Chunk, Spill
from . import lineage, nodes
from .flow import Flow, load_chunks
from .planner import Planner


class Results:
    """A finished job's records, which are loaded a batch at a time, and may be iterated again.

    Attributes
    ----------
    report : Report
        What the job did.

    Examples
    --------
    >>> import mapreduce as mr
    >>> results = mr.from_items("to be".split()).map(str.upper).run()
    >>> list(results), results.report.rows
    (['TO', 'BE'], 2)
    """

    def __init__(self, kept: nodes.Ready, report: Report) -> None:
        self._kept, self.report = kept, report

    def __iter__(self) -> Iterator[Any]:
        flow = self._kept.flow
        for chunks in lineage.chunk_lists(self._kept):
            for at in range(len(chunks)):
                batch = recomputing(partial(_load, chunks, at, flow), partial(lineage.repair, self._kept))
                yield from rows_of(batch) if flow.is_table else batch

    def __repr__(self) -> str:
        return f"<Results: {self.report}>"


def _load(chunks: list[Chunk], at: int, flow: Flow) -> Batch:
    return next(load_chunks([chunks[at]], flow.empty))


def run(node: nodes.Node, options: Mapping[str, Any]) -> Results:
    return Results(*lineage.keep(node, options, "collect"))


def to_polars(node: nodes.Node, options: Mapping[str, Any]) -> pl.DataFrame:
    def gather(planner: Planner) -> pl.DataFrame:
        flow = planner.result()
        if all(task.is_at_hand for task in flow.tasks) and flow.is_table:
            planner.job.check_inputs()
        else:
            flow = planner.job.store(flow, "collect") if flow.is_table else planner.as_table(flow)
        planner.job.report()
        return pl.concat(itertools.chain.from_iterable(task() for task in flow.tasks), rechunk=False)

    return lineage.run_plan(node, options, gather)


def _count(spill: Spill, batches: Iterator[Batch]) -> int:
    return sum(map(len, batches))


def count(node: nodes.Node, options: Mapping[str, Any]) -> int:
    def add_up(planner: Planner) -> int:
        total = sum(planner.job.run(planner.result(set()), "count", _count))
        planner.job.report()
        return total

    return lineage.run_plan(node, options, add_up)


def schema(node: nodes.Node) -> pl.Schema:
    planner = Planner(node, {}, explaining=True)
    if (empty := planner.as_table(planner.result()).empty) is None:
        raise InputError("the columns depend on what a function of yours gives, so only a run can tell: persist() it")
    return empty.schema


def persist(node: nodes.Node, options: Mapping[str, Any]) -> tuple[nodes.Ready, Report]:
    return lineage.keep(node, options, "persist")

"""Repeats a run that the driver had no part in, such as a search of a small graph, without setting a driver up.

That would take several times as long as the search. If this run turns out to need one, it is dropped and made in the
usual way: compiled code has no effects.
"""

from __future__ import annotations

import sys
import weakref
from functools import partial

from mapreduce.toolkit.data import Shipped

from ...graph.public import Graph
from ...model.program import Definition
from ...results.column import Column
from ...results.result import Result
from ...results.statistics import Cost, StepLog
from ...storage.partitioned_graph import PartitionedGraph
from ..compiled.spares import MOST_KEPT
from ..protocol import Outcome, Parameters
from ..worker import Worker
from .run import Run

LONGEST_NANOSECONDS = 20_000_000

# Oldest first. A worker holds its program, and goes when the graph does, so neither number of a key is used again.
_workers: dict[tuple[int, int], tuple[Worker, weakref.ref[PartitionedGraph]]] = {}


def _is_all(outcome: Outcome | None, requests: object) -> bool:
    return outcome is not None and not (outcome.due or outcome.has_merges or requests)


def remember(run: Run, worker: Worker, outcome: Outcome) -> None:
    """Given a worker in this process that has retired, and the outcome of its last call."""
    program = run.definition
    is_plain = not (run.master.exists or program.typed_aggregators or program.reads_values or program.lists_whole_graph)
    is_brief = len(outcome.rows) == run.supersteps and outcome.nanoseconds < LONGEST_NANOSECONDS
    if is_plain and is_brief and _is_all(outcome, run.graph is not run.original):
        key = id(run.original), id(program)
        _workers.pop(key, None)
        _workers[key] = worker, weakref.ref(run.original, partial(_workers.pop, key))
        for old in list(_workers)[:-MOST_KEPT]:  # a program may hold its graph
            _workers.pop(old, None)


def repeat(program: Definition, graph: Graph, data: PartitionedGraph, parameters: Shipped[Parameters]) -> Result | None:
    kept = _workers.pop(key := (id(data), id(program)), None)
    if kept is None or not (worker := kept[0]).comes_back() or worker.prepare(True, parameters):
        return None
    outcome, requests = worker.advance(0, sys.maxsize, None, None, True, None)
    if outcome is None or not _is_all(outcome, requests):
        return None
    steps, column = StepLog(program.aggregators), Column(worker.values().copy(), program.value)
    steps.add(outcome.rows)
    worker.retire()
    if outcome.nanoseconds < LONGEST_NANOSECONDS:
        _workers[key] = kept
    return Result(graph, column, "halted", steps, "compiled", Cost(bytes_shuffled=outcome.bytes_sent), 0)

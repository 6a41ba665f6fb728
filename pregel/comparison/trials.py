"""Runs each engine in turn, with workers of its own, and measures it."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from mapreduce.toolkit.running import stop_all

from .. import algorithms
from ..algorithms._connected_components import by_spreading
from ..graph.public import Graph, data_of
from ..results.result import Result, cost_of, values_of
from . import baseline
from .peaks import Peak, segments


@dataclass(frozen=True)
class Trial:
    seconds: float  # the sum of the next three
    load_seconds: float  # reading the graph, starting workers, laying the edges out, and fetching the result
    compile_seconds: float
    iteration_seconds: float
    iterations: int | None
    bytes_shuffled: int
    bytes_written: int
    peak_memory: int | None
    max_difference: float  # from the vertex program's values; for components, between positions in id order
    seconds_by_iteration: list[float]
    work_by_iteration: list[int]


def _difference(values: Any, reference: Result) -> float:
    return float(np.abs(values.astype(float) - values_of(reference)).max(initial=0))


def run_trials(
    algorithm: str, graph: Graph, reading_seconds: float, params: dict[str, Any], execution: dict[str, Any]
) -> Iterator[tuple[str, Trial]]:
    """The graph is read once, and each engine is charged for that. Only the first needs it kept in memory."""
    reference = None
    for engine in ("pregel", "dataflow", "mapreduce"):
        stop_all()
        held, started = sum(segments(os.getpid()).values()) * (engine == "pregel"), time.perf_counter()
        with Peak() as peak:
            if (algorithm, engine) == ("connected_components", "pregel"):  # by the method that the jobs use
                result = by_spreading(graph, **execution)
            else:
                result = getattr(algorithms, algorithm)(graph, **params, engine=engine, **execution)
            total = reading_seconds + time.perf_counter() - started
        cost, each, reference = cost_of(result), [step.seconds for step in result.steps], reference or result
        times = total, total - cost.compile_seconds - sum(each), cost.compile_seconds, sum(each)
        sizes = cost.bytes_shuffled, cost.bytes_written, None if peak.bytes is None else peak.bytes + held
        work = cost.work or [step.active + step.messages for step in result.steps]
        difference = _difference(values_of(result), reference)
        yield engine, Trial(*times, len(each) - 1, *sizes, difference, each, work)
    assert reference is not None
    stop_all()
    yield "scipy", _scipy(algorithm, graph, reading_seconds, params, reference)


def _scipy(algorithm: str, graph: Graph, reading_seconds: float, params: dict[str, Any], reference: Result) -> Trial:
    arguments: tuple[Any, ...] = ()
    if algorithm == "pagerank":
        arguments = reference.supersteps - 1, params.get("damping", 0.85)
    elif algorithm == "bfs":
        arguments = (data_of(graph).ids.find(params["source"]),)
    with Peak() as peak:
        started = time.perf_counter()
        prepared = baseline.prepare(algorithm, data_of(graph))
        loaded = time.perf_counter()
        values, each = getattr(baseline, algorithm)(prepared, *arguments)
        load, running = reading_seconds + loaded - started, time.perf_counter() - loaded
    rounds, difference = len(each) - 1 if each else None, _difference(values, reference)
    return Trial(load + running, load, 0.0, running, rounds, 0, 0, peak.bytes, difference, each, [])

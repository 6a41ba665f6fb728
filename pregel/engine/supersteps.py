"""`pregel.run`: the superstep loop."""

from __future__ import annotations

import numbers
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from mapreduce.errors import InputError, ProgramError, brief, is_own, quote_code, unknown, warn
from mapreduce.execution import Execution
from mapreduce.packing import unpack
from mapreduce.progress import bar
from mapreduce.shipping import Shipped
from mapreduce.workers import Actors

from ..compiler.errors import Site
from ..definition import Definition, Program
from ..graph import Graph
from ..result import Column, Cost, Result, Superstep
from .barrier import Barrier
from .master import Master
from .protocol import NO_CONTRIBUTION, Assignment, Mail, Parameters, Report
from .starting_values import deal_values
from .worker import Worker

MODES = ("auto", "compiled", "python")
# For choosing workers: the bytes of text that take as long to read as an edge takes in a run.
COMPILED_COST, PYTHON_COST = 16, 256


def run(
    program: Program,
    graph: Graph,
    *,
    params: Mapping[str, Any] | None = None,
    values: Any = None,
    mode: str = "auto",
    max_supersteps: int | None = None,
    **execution: Any,
) -> Result:
    """Run a vertex program until every vertex sleeps and no message is in flight.

    Within one mode the result is the same, bit for bit, for any workers and any order of the rows.

    Parameters
    ----------
    program : a function decorated with `pregel.program`
    graph : Graph
    params : dict, optional
        The program's arguments after ``v, messages``.
    values : mapping or table, optional
        Starting values by id. A table's first column is the id.
    mode : {"auto", "compiled", "python"}
        ``"auto"`` compiles, or else warns of the line in the way and runs in Python.
    max_supersteps : int, optional
    **execution
        ``workers``, ``memory``, ``scratch`` and ``progress``.

    Raises
    ------
    ProgramError
        If the program fails: with its line, the vertex and the superstep.
    InputError
        For a bad option, parameter or starting value.

    Examples
    --------
    >>> import pregel
    >>> @pregel.program(value=pregel.Id, combine="max")
    ... def largest(v, messages):
    ...     best = max(messages, default=v.id)
    ...     if v.superstep == 0 or best > v.value:
    ...         v.value = best
    ...         v.send_to_neighbors(best)
    ...     v.vote_to_halt()
    >>> pregel.run(largest, pregel.Graph.from_edges([(3, 1), (1, 2)])).to_dict()
    {1: 3, 2: 3, 3: 3}
    """
    _check_arguments(program, graph, mode, max_supersteps)
    definition = program._definition
    master = Master(program, graph._ids, params)
    parameters = master.changed_parameters()
    assert parameters is not None
    if mode == "compiled" and definition.value is None:
        raise ProgramError(f"{definition.name} cannot compile, because it declares no value= type")
    compiled = mode != "python" and definition.value is not None
    size = graph.num_edges + graph.num_vertices
    plan = Execution.of(execution, size * (COMPILED_COST if compiled else PYTHON_COST))
    with plan.pool().actors(Worker, _assign(definition, graph, values, plan)) as workers:
        started = time.perf_counter()
        # One worker goes first, so that the others find its machine code in the cache.
        if compiled and (obstacle := workers.call("compile", True, parameters, only=[0])[0]):
            if mode == "compiled":
                raise ProgramError(_cannot_compile(definition, obstacle))
            warn(_cannot_compile(definition, obstacle, ", so it runs in Python, more slowly"))
            compiled = False
        _prepare(workers, definition, compiled, parameters)
        cost = Cost(compile_seconds=time.perf_counter() - started)
        ending, steps = _loop(workers, definition, graph, master, compiled, max_supersteps, plan, cost)
        column = _collect(workers, definition)
    return Result(graph, column, ending, steps, "compiled" if compiled else "python", cost)


def _check_arguments(program: Any, graph: Any, mode: Any, limit: Any) -> None:
    if not isinstance(program, Program):
        raise ProgramError(f"{brief(program)} is not a program: decorate the function with @pregel.program")
    if mode not in MODES:
        raise InputError(unknown("mode", mode, MODES))
    check_graph_and_limit(graph, limit)


def check_graph_and_limit(graph: Any, limit: Any) -> None:
    if not isinstance(graph, Graph):
        raise InputError(f"{brief(graph)} is not a graph: make one with pregel.read or Graph.from_edges")
    if limit is not None and (not isinstance(limit, numbers.Integral) or int(limit) < 0):
        raise InputError(f"max_supersteps must be a whole number, 0 or more, not {brief(limit)}")


def _assign(definition: Definition, graph: Graph, values: Any, plan: Execution) -> list[tuple[Assignment]]:
    partitions = graph._partitioned(plan)
    bounds = [*(part.first for part in partitions), graph.num_vertices]
    starting = deal_values(values, definition.value, graph._ids, bounds)
    shipped = Shipped(definition, f"the program {definition.name}")
    folder = plan.folder_for(32 * graph.num_edges)
    common = graph._ids, graph.num_edges, graph.directed, Mail.create(len(partitions), folder), folder
    return [(Assignment(shipped, at, bounds, part, *common, starting[at]),) for at, part in enumerate(partitions)]


def _cannot_compile(definition: Definition, site: Site, consequence: str = "") -> str:
    line = "" if is_own(site.filename) else f"\n{quote_code(site.filename, site.line)}"
    return f"{definition.name} does not compile{consequence}: {site.reason} is not supported{line}"


def _prepare(workers: Actors, definition: Definition, compiled: bool, parameters: Shipped[Parameters]) -> None:
    for obstacle in filter(None, workers.call("prepare", compiled, parameters)):
        raise ProgramError(_cannot_compile(definition, obstacle, ' with its new parameters (pass mode="python")'))


def _loop(
    workers: Actors,
    definition: Definition,
    graph: Graph,
    master: Master,
    compiled: bool,
    limit: int | None,
    plan: Execution,
    cost: Cost,
) -> tuple[str, list[Superstep]]:
    steps: list[Superstep] = []
    aggregated = tuple(NO_CONTRIBUTION[operation] for operation in definition.aggregators.values())
    barrier = Barrier(workers, plan.pool().size, graph, compiled and definition.combine is not None)
    wake = True
    with bar(plan.progress, f"Running {definition.name}", limit) as advance:
        while len(steps) != limit:
            superstep, started = len(steps), time.perf_counter()
            reports = barrier.step(superstep, aggregated, wake)
            aggregated = _aggregate(definition, reports)
            active, messages = sum(r.active for r in reports), sum(r.sent.messages for r in reports)
            named = dict(zip(definition.aggregators, aggregated, strict=True))
            steps.append(Superstep(active, messages, named, time.perf_counter() - started - barrier.seconds_compiling))
            cost.compile_seconds += barrier.seconds_compiling
            cost.work.append(active + messages)
            cost.bytes_shuffled += barrier.bytes_sent
            advance(f"superstep {superstep}: {active:,} active, {messages:,} messages")
            stop, wake = master.review(superstep, steps[-1])
            if stop:
                return "stopped", steps
            if not (messages or (wake and graph.num_vertices) or any(report.awake for report in reports)):
                return "halted", steps
            if parameters := master.changed_parameters():
                _prepare(workers, definition, compiled, parameters)
    return "limit", steps


def _aggregate(definition: Definition, reports: list[Report]) -> tuple[float, ...]:
    operations = list(definition.aggregators.values())
    if not operations:
        return ()
    empty = np.array([NO_CONTRIBUTION[operation] for operation in operations]).tobytes()
    blocks = np.frombuffer(b"".join([empty, *(report.partials for report in reports)])).reshape(-1, len(operations))
    folds = {"sum": np.add, "min": np.minimum, "max": np.maximum}
    with np.errstate(all="ignore"):  # `accumulate` goes strictly in order, which `reduce` does not promise
        return tuple(float(folds[op].accumulate(blocks[:, at])[-1]) for at, op in enumerate(operations))


def _collect(workers: Actors, definition: Definition) -> Column:
    parts = workers.call("values")
    if definition.value is None:
        return Column([value for part in parts for value in unpack(part)], None)
    return Column(np.concatenate([part.view() for part in parts]), definition.value)

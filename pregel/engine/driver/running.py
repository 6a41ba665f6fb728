"""`pregel.run`: its options, and their checks."""

from __future__ import annotations

import functools
import inspect
import numbers
import os
import time
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from mapreduce.errors import InputError, ProgramError, brief, unknown
from mapreduce.toolkit.files import Location, PathLike, clear_abandoned
from mapreduce.toolkit.running import ExecutionOptions

from ...checkpoints.checkpointer import Checkpointer
from ...checkpoints.identity import Identity
from ...graph.public import Graph, data_of
from ...model.program import Program
from ...results.result import Result
from . import brief_runs
from .attempts import run_to_the_end
from .master import Master, find_vertex
from .run import Run
from .saved_master import History
from .starting_values import for_a_digest, starting_values

MODES = ("auto", "compiled", "python")
# For choosing workers: the bytes of text that take as long to read as an edge takes in a run.
COMPILED_COST, PYTHON_COST = 16, 256


class RunOptions(ExecutionOptions, total=False):
    """The keywords of `pregel.run`, other than ``params``. Every built-in algorithm takes them.

    Attributes
    ----------
    values, mode, max_supersteps, seed, watch, checkpoint, checkpoint_every
        As for `pregel.run`.
    workers, memory, scratch, cluster, worker_timeout, progress
        As in `ExecutionOptions`.

    Examples
    --------
    >>> import pregel
    >>> options: pregel.RunOptions = {"max_supersteps": 3, "workers": 0}
    >>> pregel.algorithms.pagerank(pregel.read("sample:karate"), **options).ending
    'limit'
    """

    values: Any
    mode: str
    max_supersteps: int | None
    seed: int
    watch: Iterable[Any]
    checkpoint: PathLike | None
    checkpoint_every: int | None


def run(
    program: Program,
    graph: Graph,
    *,
    params: Mapping[str, Any] | None = None,
    values: Any = None,
    mode: str = "auto",
    max_supersteps: int | None = None,
    seed: int = 0,
    watch: Iterable[Any] = (),
    checkpoint: PathLike | None = None,
    checkpoint_every: int | None = None,
    **execution: Unpack[ExecutionOptions],
) -> Result:
    """Run a vertex program until every vertex sleeps and no message is in flight.

    Within one mode the result is the same, bit for bit, for any workers and any order of the rows.
    A worker that dies or freezes is replaced, and that changes nothing either.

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
    seed : int
        For ``v.random()``.
    watch : ids
        Vertices whose value and messages are recorded in ``result.trace``.
    checkpoint : path, optional
        A folder or URI that outlives the process. The same call then resumes from it, or returns the result
        if the run had finished. It may hold pickles, so open only your own.
    checkpoint_every : int, optional
        Supersteps between checkpoints. By default they are spaced by time.
    **execution
        ``workers``, ``memory``, ``scratch``, ``cluster``, ``worker_timeout`` and ``progress``.

    Raises
    ------
    ProgramError
        If the program fails: with its line, the vertex and the superstep.
    InputError
        For a bad option, parameter or starting value, or a checkpoint of another run.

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
    check_program(program)
    if mode not in MODES:
        raise InputError(unknown("mode", mode, MODES))
    data = data_of(graph)
    check_limit(max_supersteps)
    if not isinstance(seed, (int, numbers.Integral)):
        raise InputError(f"seed must be a whole number, not {brief(seed)}")
    if checkpoint_every is not None and not (isinstance(checkpoint_every, numbers.Integral) and checkpoint_every > 0):
        raise InputError(f"checkpoint_every must be a whole number, 1 or more, not {brief(checkpoint_every)}")
    if not (checkpoint is None or isinstance(checkpoint, str | os.PathLike | Location)):
        raise InputError(f"checkpoint must be the path of a folder, not {brief(checkpoint)}")
    definition = program._definition
    master = Master(program, data.ids, params)
    parameters = master.parameters()  # which checks them
    is_plain = values is None and checkpoint is None and max_supersteps is None and mode != "python"
    is_plain = is_plain and not (seed or execution or checkpoint_every) and type(watch) is tuple and not watch
    if is_plain and (result := brief_runs.repeat(definition, graph, data, parameters)) is not None:
        return result
    if mode == "compiled" and definition.value is None:
        raise ProgramError(f"{definition.name} cannot compile, because it declares no value= type")
    mode = "python" if definition.value is None else mode
    size = graph.num_edges + graph.num_vertices
    plan = data.execution(execution, size * (PYTHON_COST if mode == "python" else COMPILED_COST))
    starting = starting_values(values, definition.value, data, execution, checkpoint is not None)
    listed = [watch] if isinstance(watch, str) or not isinstance(watch, (tuple, Iterable)) else watch
    watched = [data.ids[find_vertex(data.ids, "id to watch", id)] for id in listed]
    _clear_scratch(plan.scratch, int(time.monotonic()))
    with Checkpointer(plan, checkpoint_every) as checkpointer:
        if checkpoint is not None:
            identity = Identity(program, data, master.given, for_a_digest(starting), int(seed), plan)
            checkpointer.use_folder(checkpoint, identity, mode, max_supersteps)
        mode = checkpointer.latest.facts["mode"] if checkpointer.latest else mode
        asked = definition, data, master, starting, max_supersteps, checkpoint_every, int(seed), watched
        return run_to_the_end(Run(*asked, plan, checkpointer, mode, History.empty(data, definition), is_plain), graph)


@functools.lru_cache(1)
def _clear_scratch(scratch: str, second: int) -> None:
    """Once in a second, since listing a crowded folder can take longer than a small run."""
    clear_abandoned(scratch)


def check_program(program: Any) -> None:
    if isinstance(program, Program):
        return
    if inspect.isfunction(program) and str(program.__module__).startswith("pregel.algorithms."):
        name = program.__name__
        raise ProgramError(f"{name} is an algorithm, which runs itself: write pregel.algorithms.{name}(graph, ...)")
    raise ProgramError(f"{brief(program)} is not a program: decorate the function with @pregel.program")


def check_limit(limit: Any) -> None:
    if limit is not None and (not isinstance(limit, numbers.Integral) or int(limit) < 0):
        raise InputError(f"max_supersteps must be a whole number, 0 or more, not {brief(limit)}")

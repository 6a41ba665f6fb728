"""`pregel.run`: its options, and the attempts that it takes to get through lost workers."""

from __future__ import annotations

import numbers
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from mapreduce.errors import InputError, ProgramError, brief, notice, unknown
from mapreduce.io.uris import PathLike
from mapreduce.scratch import clear_abandoned
from mapreduce.workers import MOST_TRIES, WorkerLost

from ..checkpoints.identity import Identity
from ..checkpoints.keeper import Keeper, keeping
from ..checkpoints.parts import DamagedCheckpoint
from ..definition import Program
from ..graph import Graph
from ..result import Result
from .master import Master, find_vertex
from .starting_values import checked_values
from .supersteps import Options, Run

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
    seed: int = 0,
    watch: Iterable[Any] = (),
    checkpoint: PathLike | None = None,
    checkpoint_every: int | None = None,
    **execution: Any,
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
    _check_arguments(program, graph, mode, max_supersteps)
    if not isinstance(seed, numbers.Integral):
        raise InputError(f"seed must be a whole number, not {brief(seed)}")
    if checkpoint_every is not None and not (isinstance(checkpoint_every, numbers.Integral) and checkpoint_every > 0):
        raise InputError(f"checkpoint_every must be a whole number, 1 or more, not {brief(checkpoint_every)}")
    if not (checkpoint is None or isinstance(checkpoint, str | os.PathLike)):
        raise InputError(f"checkpoint must be the path of a folder, not {brief(checkpoint)}")
    definition = program._definition
    master = Master(program, graph._ids, params)
    master.changed_parameters()  # which checks them
    if mode == "compiled" and definition.value is None:
        raise ProgramError(f"{definition.name} cannot compile, because it declares no value= type")
    mode = "python" if definition.value is None else mode
    size = graph.num_edges + graph.num_vertices
    plan = graph._execution(execution, size * (PYTHON_COST if mode == "python" else COMPILED_COST))
    starting = checked_values(values, definition.value, graph._ids)
    listed = [watch] if isinstance(watch, str) or not isinstance(watch, Iterable) else watch
    watched = [graph._ids[find_vertex(graph._ids, "id to watch", id)] for id in listed]
    clear_abandoned(plan.scratch)
    with keeping(plan, checkpoint_every) as keeper:
        if checkpoint is not None:
            keeper.use_folder(
                checkpoint, Identity(program, graph, master.given, starting, int(seed), plan), mode, max_supersteps
            )
        options = Options(starting, mode, max_supersteps, int(seed), watched)
        return _persevere(Run(definition, graph, master, options, plan, keeper), graph, keeper)


def _persevere(run: Run, graph: Graph, keeper: Keeper) -> Result:
    losses: Counter[str] = Counter()  # by place, since the run last got further than before
    furthest = 0
    while True:
        graph._restore()
        try:
            return run.attempt()
        except DamagedCheckpoint as damage:
            keeper.reject_latest(str(damage))
        except WorkerLost as loss:
            if len(run.history.steps) > furthest:
                furthest = len(run.history.steps)
                losses.clear()
            losses[run.place] += 1
            if losses[run.place] == MOST_TRIES:
                raise loss.every_time(run.place) from None
            run.plan.retries += 1
            back = f"the checkpoint at superstep {keeper.latest.supersteps}" if keeper.latest else "the start"
            notice(f"{loss} in {run.place}; recovering from {back}")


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

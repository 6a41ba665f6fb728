"""Saves a run between two supersteps, and brings its workers back to such a point."""

from __future__ import annotations

from functools import partial
from typing import Any

from mapreduce.errors import ProgramError, notice
from mapreduce.toolkit.data import Shipped, any_lost
from mapreduce.toolkit.files import Location

from ...checkpoints.folder import Checkpoint
from ...checkpoints.parts import DamagedCheckpoint, part_name, read_part, shared, verified, viewed, write_part
from ...storage.saved import save as save_graph
from . import saved_master
from .run import Run
from .worker_group import WorkerGroup

OBJECT_COST = 200  # the bytes that take as long to save as an object does


def restore(run: Run, workers: WorkerGroup, saved: Checkpoint) -> None:
    known = Shipped(run.checkpointer.known_to_workers if run.mode == "python" else {}, "a class or a function")
    read = partial(read_part, saved.path)
    readers = [
        partial(read, part) if run.checkpointer.is_shared else partial(viewed, shared(read(part), run.plan.scratch))
        for part in saved.facts["parts"]
    ]
    for copies in saved.on_nodes:
        if (left := next((copy for copy in copies if not any_lost(copy)), None)) is None:
            raise DamagedCheckpoint("both copies of a part were lost with their nodes")
        readers.append(partial(verified, left))
    workers.actors.call("restore", readers, saved.facts["bounds"], known)
    if not run.begun:
        run.resumed_from = saved.supersteps
        notice(f"resumed from superstep {saved.supersteps}")


def _size(run: Run) -> int:
    """A guess at a checkpoint's bytes."""
    python, messages = run.mode == "python" or run.definition.is_rich, run.history.steps.last.messages
    changed = run.graph is not run.original or run.history.topology.edited_edges is not None
    items = messages * (python or run.definition.combine is None) + run.graph.num_edges * changed
    return 12 * items + 2 * (OBJECT_COST if python else 12) * run.graph.num_vertices


def next_by_count(run: Run) -> int | None:
    """The number of supersteps at which the user has asked for the next one."""
    every = run.checkpoint_every
    return every and (run.supersteps // every + 1) * every


def save_if_due(run: Run, workers: WorkerGroup, wake: bool, ending: str | None) -> None:
    at_limit = run.supersteps == run.limit
    if not run.checkpointer.is_due(run.supersteps, partial(_size, run), last=bool(ending) or at_limit):
        return
    workers.gather_graph()
    try:
        if not ending:
            workers.deliver(run.supersteps)
    except ProgramError:
        if at_limit:
            return  # the combiner failed in a superstep that this run leaves out
        raise
    run.phase = "the checkpoint at superstep {}"
    workers.gather_visits()
    workers.gather_groups()
    stays_on_nodes = workers.is_spread and not run.checkpointer.is_shared
    write = partial(_write_parts, run, workers, wake, ending, stays_on_nodes)
    run.checkpointer.save(run.supersteps, write, partial(_keep_on_nodes, run, workers) if stays_on_nodes else list)


def _keep_on_nodes(run: Run, workers: WorkerGroup) -> tuple[Any, Any]:
    if changed := run.graph is not run.original:
        run.graph.replicate(run.plan)
    return workers.state_in_two_copies(), run.graph if changed else None


def _write_parts(
    run: Run, workers: WorkerGroup, wake: bool, ending: str | None, stays_on_nodes: bool, folder: Location
) -> dict[str, Any]:
    master = saved_master.save(folder, run.history, run.master.changes(), run.definition, run.original)
    if run.graph is not run.original and not stays_on_nodes:
        save_graph(run.graph, folder / "graph")
    if run.checkpointer.is_shared:
        parts = workers.actors.call("save", folder)
    elif stays_on_nodes:
        parts = []
    else:
        parts = [write_part(folder / part_name(at), own) for at, own in enumerate(workers.actors.call("hand_over"))]
    facts: dict[str, Any] = {"mode": run.mode, "wake": wake, "ending": ending, "bounds": workers.bounds}
    if run.history.window or run.history.has_merged or run.definition.is_rich:
        facts |= {"version": 2, "window": run.history.window}
    return facts | {"master": master, "parts": parts}

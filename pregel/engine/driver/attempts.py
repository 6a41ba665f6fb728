"""Gets a run to its end: after a lost worker, a new attempt starts from the latest checkpoint."""

from __future__ import annotations

from mapreduce.errors import notice
from mapreduce.toolkit.data import Shipped
from mapreduce.toolkit.running import MOST_TRIES, WorkerLost

from ...checkpoints.parts import DamagedCheckpoint
from ...graph.public import Graph
from ...model.program import Definition
from ...results.result import Result
from ...results.trace import Trace
from . import checkpointing, saved_master
from .run import Run
from .saved_master import History
from .starting_values import restored
from .supersteps import run_supersteps
from .worker_group import WorkerGroup


def run_to_the_end(run: Run, graph: Graph) -> Result:
    program, checkpointer = Shipped(run.definition, f"the program {run.definition.name}"), run.checkpointer
    losses: dict[str, int] = {}  # by place, since the run last got further than before
    furthest = 0
    while True:
        run.original.restore()
        try:
            return _attempt(run, program, graph)
        except DamagedCheckpoint as damage:
            checkpointer.reject_latest(str(damage))
        except WorkerLost as loss:
            if run.reached > furthest:
                furthest = run.reached
                losses.clear()
            losses[run.place] = losses.get(run.place, 0) + 1
            if losses[run.place] == MOST_TRIES:
                raise loss.every_time(run.place) from None
            run.plan.retries += 1
            latest = checkpointer.latest
            back = f"the checkpoint at superstep {latest.supersteps}" if latest else "the start"
            notice(f"{loss} in {run.place}; recovering from {back}")


def _attempt(run: Run, program: Shipped[Definition], graph: Graph) -> Result:
    run.phase, saved = "the start", run.checkpointer.latest
    changes, wake, ending = None, True, None
    if saved:
        given = run.checkpointer.known, run.plan, run.checkpointer.is_shared
        run.history, changes = saved_master.load(saved, run.definition, run.original, *given)
        wake, ending = saved.facts["wake"], saved.facts["ending"]
    elif run.supersteps or run.begun:
        run.history = History.empty(run.original, run.definition)
    run.reached = run.supersteps
    run.master.go_back(None if ending else changes)
    run.starting = run.starting if saved else restored(run.starting)
    with WorkerGroup(run, program).started(None if saved else run.starting) as workers:
        if saved:
            checkpointing.restore(run, workers, saved)
        run.begun = True
        run.checkpointer.start_clock(after_a_loss=run.plan.retries > 0)
        ending = ending or run_supersteps(run, workers, wake)
        run.phase = "the end"
        column = workers.finish()
    final, steps = run.history.topology.without_removed(run.plan), run.history.steps
    trace = Trace(visit for visit in run.history.visits if visit.id in run.watched) if run.watched else None
    if final is not run.original and run.plan.cluster:
        final.back_up(run.plan).replicate(run.plan)  # which it did not need during the run
    graph = graph if final is run.original else Graph(final)
    return Result(graph, column, ending, steps, run.mode, run.cost, run.plan.retries, run.resumed_from, trace)

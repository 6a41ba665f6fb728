"""The superstep loop: one attempt at a run, from its latest checkpoint to its result."""

from __future__ import annotations

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mapreduce.arrays import SharedArray
from mapreduce.errors import ProgramError, is_own, notice, quote_code, warn
from mapreduce.execution import Execution
from mapreduce.io.uris import Uri
from mapreduce.packing import unpack
from mapreduce.progress import bar
from mapreduce.shipping import Shipped
from mapreduce.workers import Actors

from ..checkpoints.folder import Checkpoint
from ..checkpoints.keeper import Keeper
from ..checkpoints.parts import part_name, read_part, shared, viewed, write_part
from ..compiler.errors import Site
from ..definition import Definition
from ..graph import Graph
from ..result import Column, Cost, Result, Superstep
from ..trace import Trace, Visit
from . import saved_master, tiles
from .barrier import Barrier
from .master import Master
from .mutation import NONE, Topology, apply
from .protocol import NO_CONTRIBUTION, Assignment, Mail, Parameters, Report
from .saved_master import History
from .starting_values import Starting, deal_values
from .worker import Worker

# For spacing checkpoints: the bytes that take as long to save as an object does.
OBJECT_COST = 200


@dataclass(frozen=True)
class Options:
    starting: Starting
    mode: str
    limit: int | None
    seed: int
    watched: list[Any]


class Run:
    def __init__(
        self, definition: Definition, graph: Graph, master: Master, options: Options, plan: Execution, keeper: Keeper
    ) -> None:
        self._definition, self._original, self._master, self._options = definition, graph, master, options
        self.plan, self._keeper = plan, keeper
        self._mode = keeper.latest.facts["mode"] if keeper.latest else options.mode
        self._shipped = Shipped(definition, f"the program {definition.name}")
        self._cost, self._begun, self._phase = Cost(), False, ""
        self._resumed_from: int | None = None
        self.history = History(Topology(graph))

    @property
    def place(self) -> str:
        """What the workers are doing."""
        return f"{self._phase.format(len(self.history.steps))} of {self._definition.name}"

    @property
    def _graph(self) -> Graph:
        return self.history.topology.graph

    def attempt(self) -> Result:
        """Raises `WorkerLost` or `DamagedCheckpoint`, and may then be called again."""
        self._phase, saved = "the start", self._keeper.latest
        self.history, changes, wake, ending = History(Topology(self._original)), None, True, None
        if saved:
            self.history, changes = saved_master.load(
                saved, self._definition, self._original, self._keeper.known, self.plan.scratch
            )
            wake, ending = saved.facts["wake"], saved.facts["ending"]
        self._master.go_back(None if ending else changes)
        with self.plan.pool.actors(Worker, self._assignments(None if saved else self._options.starting)) as workers:
            self._compile(workers)
            if saved:
                self._restore(workers, saved)
            self._begun = True
            ending = ending or self._loop(workers, wake)
            self._phase = "the end"
            column = _collect(workers, self._definition, self.history.topology)
            self._gather_visits(workers)
            self._keep_tiles(workers)
        graph, steps = self.history.topology.without_removed(self.plan), self.history.steps
        self._cost.work = [step.active + step.messages for step in steps]
        trace = Trace(visit for visit in self.history.visits if visit.id in self._options.watched)
        return Result(
            graph, column, ending, steps, self._mode, self._cost, self.plan.retries, self._resumed_from, trace
        )

    def _keep_tiles(self, workers: Actors) -> None:
        vertices, edges = self._graph.num_vertices, self._graph.num_edges
        at_home = all(part.is_far == bool(self.plan.cluster) for part in self._partitions)
        if tiles.are_worthwhile(vertices, edges) and edges <= tiles.MOST_KEPT and at_home:
            for part, made in zip(self._partitions, workers.call("tiles"), strict=True):
                part.tiles.update((way, segment) for way, segment in made.items() if segment.folder is None)

    def _gather_visits(self, workers: Actors) -> None:
        if self._options.watched:
            visits = [Visit(*row) for packed in workers.call("visits") for row in unpack(packed)]
            self.history.visits += sorted(visits, key=lambda visit: visit.superstep)

    def _assignments(self, starting: Starting) -> list[tuple[Assignment]]:
        """For the graph as it is now."""
        topology, graph = self.history.topology, self._graph
        self._master.use_ids(graph._ids)
        self._partitions, folder = graph._partitioned(self.plan), self.plan.folder_for(32 * graph.num_edges)
        self._bounds = [*(part.first for part in self._partitions), graph.num_vertices]
        self._mail, values = Mail.create(self.plan.pool, folder), deal_values(starting, self._bounds)
        watched = np.unique([graph._ids.find(id) for id in self._options.watched]).astype(np.int64)
        common = graph._ids, topology.num_vertices, graph.num_edges, graph.directed, self._mail, folder
        return [
            (
                Assignment(
                    self._shipped,
                    at,
                    self._bounds,
                    part,
                    *common,
                    self._options.seed,
                    values[at],
                    part.own(topology.removed),
                    part.own(watched),
                ),
            )
            for at, part in enumerate(self._partitions)
        ]

    def _compile(self, workers: Actors) -> None:
        """One worker goes first, so that the others find its machine code in the cache."""
        started, parameters = time.perf_counter(), self._master.changed_parameters()
        assert parameters is not None
        if self._mode != "python":
            obstacle = workers.call("compile", True, parameters, only=[0])[0]
            if obstacle and self._mode == "compiled":
                raise ProgramError(_cannot_compile(self._definition, obstacle))
            if obstacle:
                warn(_cannot_compile(self._definition, obstacle, ", so it runs in Python, more slowly"))
            self._mode = "python" if obstacle else "compiled"
        self._prepare(workers, parameters)
        self._cost.compile_seconds += time.perf_counter() - started

    def _prepare(self, workers: Actors, parameters: Shipped[Parameters]) -> None:
        for obstacle in filter(None, workers.call("prepare", self._mode == "compiled", parameters)):
            consequence = ' with its new parameters (pass mode="python")'
            raise ProgramError(_cannot_compile(self._definition, obstacle, consequence))

    def _restore(self, workers: Actors, saved: Checkpoint) -> None:
        known = Shipped(self._keeper.known if self._mode == "python" else {}, "a class or a function")
        read = partial(read_part, saved.path)
        readers = [
            partial(read, part) if self._keeper.is_shared else partial(viewed, shared(read(part), self.plan.scratch))
            for part in saved.facts["parts"]
        ]
        workers.call("restore", readers, saved.facts["bounds"], known)
        if not self._begun:
            self._resumed_from = saved.supersteps
            notice(f"resumed from superstep {saved.supersteps}")

    def _new_barrier(self, workers: Actors, superstep: int) -> Barrier:
        combined = self._mode == "compiled" and self._definition.combine is not None
        return Barrier(workers, self._mail.nodes, self._graph, combined, superstep)

    def _loop(self, workers: Actors, wake: bool) -> str:
        definition, steps, cost, limit = self._definition, self.history.steps, self._cost, self._options.limit
        nothing = (NO_CONTRIBUTION[operation] for operation in definition.aggregators.values())
        aggregated = tuple(steps[-1].aggregated.values() if steps else nothing)
        self._barrier = self._new_barrier(workers, len(steps))
        self._keeper.start_clock(after_a_loss=self.plan.retries > 0)
        with bar(self.plan.progress, f"Running {definition.name}", limit and limit - len(steps)) as advance:
            while len(steps) != limit:
                superstep, started, barrier, self._phase = (
                    len(steps),
                    time.perf_counter(),
                    self._barrier,
                    "superstep {}",
                )
                crossed = self.plan.pool.bytes_between_nodes
                reports = barrier.step(superstep, aggregated, wake)
                aggregated = _aggregate(definition, reports)
                active, messages = sum(r.active for r in reports), sum(r.sent.messages for r in reports)
                dropped, due = 0, bool(messages) or any(report.awake for report in reports)
                if (asked := any(report.requests for report in reports)) or len(self.history.topology.removed):
                    dropped, due = self._change_graph(workers, superstep, asked)
                named = dict(zip(definition.aggregators, aggregated, strict=True))
                seconds = time.perf_counter() - started - barrier.seconds_compiling
                steps.append(Superstep(active, messages, named, seconds, dropped))
                cost.compile_seconds += barrier.seconds_compiling
                cost.bytes_shuffled += barrier.bytes_sent
                cost.bytes_between_nodes.append(self.plan.pool.bytes_between_nodes - crossed)
                advance(f"superstep {superstep}: {active:,} active, {messages:,} messages")
                stop, wake = self._master.review(superstep, steps[-1])
                ending = (
                    "stopped" if stop else None if due or (wake and self.history.topology.num_vertices) else "halted"
                )
                if self._keeper.is_due(len(steps), self._size(messages), last=bool(ending) or len(steps) == limit):
                    self._save(workers, wake, ending)
                if ending:
                    return ending
                if parameters := self._master.changed_parameters():
                    self._prepare(workers, parameters)
        return "limit"

    def _change_graph(self, workers: Actors, superstep: int, asked: bool) -> tuple[int, bool]:
        """Gives how many messages were dropped, and whether any vertex is due."""
        self._barrier.deliver(superstep + 1)
        change = (
            apply(self.history.topology, workers.call("requests"), self._definition, superstep, self.plan)
            if asked
            else None
        )
        dropped, due = zip(*workers.call("drop", change.removed if change else NONE), strict=True)
        if change is None:
            return sum(dropped), any(due)
        self._gather_visits(workers)
        parts, bounds, self.history.topology = workers.call("hand_over"), self._bounds, change.topology
        for worker, assignment in enumerate(self._assignments(change.added)):
            workers.call("assign", *assignment, only=[worker])
        self._compile(workers)
        workers.call("take_over", parts, bounds, SharedArray.of(change.renumbering))
        self._barrier = self._new_barrier(workers, superstep + 1)
        return sum(dropped), any(due) or bool(change.added and len(change.added[0]))

    def _size(self, messages: int) -> int:
        """A guess at a checkpoint's bytes."""
        python, changed = self._mode == "python", self._graph is not self._original
        items = messages * (python or self._definition.combine is None) + self._graph.num_edges * changed
        return 12 * items + 2 * (OBJECT_COST if python else 12) * self._graph.num_vertices

    def _save(self, workers: Actors, wake: bool, ending: str | None) -> None:
        def write_parts(folder: Path | Uri) -> dict[str, Any]:
            facts = {"mode": self._mode, "wake": wake, "ending": ending, "bounds": self._bounds}
            master = saved_master.save(folder, self.history, self._master.changes(), self._definition, self._original)
            if self._keeper.is_shared:
                return facts | {"master": master, "parts": workers.call("save", folder)}
            handed = enumerate(workers.call("hand_over"))
            return facts | {"master": master, "parts": [write_part(folder / part_name(at), own) for at, own in handed]}

        supersteps = len(self.history.steps)
        try:
            if not ending:
                self._barrier.deliver(supersteps)
        except ProgramError:
            if supersteps == self._options.limit:
                return  # the combiner failed in a superstep that this run leaves out
            raise
        self._phase = "the checkpoint at superstep {}"
        self._gather_visits(workers)
        self._keeper.save(supersteps, write_parts)


def _cannot_compile(definition: Definition, site: Site, consequence: str = "") -> str:
    line = "" if is_own(site.filename) else f"\n{quote_code(site.filename, site.line)}"
    return f"{definition.name} does not compile{consequence}: {site.reason} is not supported{line}"


def _aggregate(definition: Definition, reports: list[Report]) -> tuple[float, ...]:
    operations = list(definition.aggregators.values())
    if not operations:
        return ()
    empty = np.array([NO_CONTRIBUTION[operation] for operation in operations]).tobytes()
    blocks = np.frombuffer(b"".join([empty, *(report.partials for report in reports)])).reshape(-1, len(operations))
    folds = {"sum": np.add, "min": np.minimum, "max": np.maximum}
    with np.errstate(all="ignore"):  # `accumulate` goes strictly in order, which `reduce` does not promise
        return tuple(float(folds[op].accumulate(blocks[:, at])[-1]) for at, op in enumerate(operations))


def _collect(workers: Actors, definition: Definition, topology: Topology) -> Column:
    parts, kept = workers.call("values"), topology.kept() if len(topology.removed) else None
    if definition.value is None:
        objects = [value for part in parts for value in unpack(part)]
        return Column(objects if kept is None else [objects[at] for at in kept.tolist()], None)
    values = np.concatenate([part.view() for part in parts])
    return (
        Column(values, definition.value)
        if kept is None
        else Column(values[kept], definition.value, ids=topology.graph._ids)
    )

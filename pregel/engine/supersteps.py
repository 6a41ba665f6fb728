"""The superstep loop: one attempt at a run, from its latest checkpoint to its result."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

import numpy as np

from mapreduce.errors import ProgramError, is_own, notice, quote_code, warn
from mapreduce.execution import Execution
from mapreduce.packing import unpack
from mapreduce.progress import bar
from mapreduce.shipping import Shipped
from mapreduce.workers import Actors

from ..checkpoints.folder import Checkpoint
from ..checkpoints.keeper import Keeper
from ..compiler.errors import Site
from ..definition import Definition
from ..graph import Graph
from ..result import Column, Cost, Result, Superstep
from . import saved_master, tiles
from .barrier import Barrier
from .master import Master
from .protocol import NO_CONTRIBUTION, Assignment, Mail, Parameters, Report
from .starting_values import Starting, deal_values
from .worker import Worker

# For spacing checkpoints: the bytes that take as long to save as an object does.
OBJECT_COST = 200


class Run:
    def __init__(
        self,
        definition: Definition,
        graph: Graph,
        master: Master,
        starting: Starting,
        mode: str,
        limit: int | None,
        seed: int,
        plan: Execution,
        keeper: Keeper,
    ) -> None:
        self._definition, self._graph, self._master, self._starting = definition, graph, master, starting
        self._limit, self._seed, self.plan, self._keeper = limit, seed, plan, keeper
        self._mode = keeper.latest.facts["mode"] if keeper.latest else mode
        self._shipped = Shipped(definition, f"the program {definition.name}")
        self._partitions = graph._partitioned(plan)
        self._bounds = [*(part.first for part in self._partitions), graph.num_vertices]
        self._cost, self._begun = Cost(), False
        self._resumed_from: int | None = None
        self.steps: list[Superstep] = []
        self._phase = ""

    @property
    def place(self) -> str:
        """What the workers are doing."""
        return f"{self._phase.format(len(self.steps))} of {self._definition.name}"

    def attempt(self) -> Result:
        """Raises `WorkerLost` or `DamagedCheckpoint`, and may then be called again."""
        self._phase, saved = "the start", self._keeper.latest
        self.steps, changes = saved_master.load(saved, self._definition, self._keeper.known) if saved else ([], None)
        wake, ending = (saved.facts["wake"], saved.facts["ending"]) if saved else (True, None)
        self._master.go_back(None if ending else changes)
        with self.plan.pool().actors(Worker, self._assignments(None if saved else self._starting)) as workers:
            self._compile(workers)
            if saved:
                self._restore(workers, saved)
            self._begun = True
            ending = ending or self._loop(workers, wake)
            self._phase = "the end"
            column = _collect(workers, self._definition)
            self._keep_tiles(workers)
        self._cost.work = [step.active + step.messages for step in self.steps]
        history = self.steps, self._mode, self._cost, self.plan.retries, self._resumed_from
        return Result(self._graph, column, ending, *history)

    def _keep_tiles(self, workers: Actors) -> None:
        vertices, edges = self._graph.num_vertices, self._graph.num_edges
        if tiles.are_worthwhile(vertices, edges) and edges <= tiles.MOST_KEPT:
            for part, made in zip(self._partitions, workers.call("tiles"), strict=True):
                part.tiles.update((way, segment) for way, segment in made.items() if segment.folder is None)

    def _assignments(self, starting: Starting) -> list[tuple[Assignment]]:
        graph, folder = self._graph, self.plan.folder_for(32 * self._graph.num_edges)
        mail, values = Mail.create(len(self._partitions), folder), deal_values(starting, self._bounds)
        common = graph._ids, graph.num_edges, graph.directed, mail, folder, self._seed
        return [
            (Assignment(self._shipped, at, self._bounds, part, *common, values[at]),)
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
        workers.call("restore", saved.path, saved.facts["parts"], saved.facts["bounds"], known)
        if not self._begun:
            self._resumed_from = saved.supersteps
            notice(f"resumed from superstep {saved.supersteps}")

    def _loop(self, workers: Actors, wake: bool) -> str:
        definition, steps, cost = self._definition, self.steps, self._cost
        nothing = (NO_CONTRIBUTION[operation] for operation in definition.aggregators.values())
        aggregated = tuple(steps[-1].aggregated.values() if steps else nothing)
        combined = self._mode == "compiled" and definition.combine is not None
        barrier = Barrier(workers, len(self._partitions), self._graph, combined, len(steps))
        self._keeper.start_clock(after_a_loss=self.plan.retries > 0)
        each = OBJECT_COST if self._mode == "python" else 12
        with bar(self.plan.progress, f"Running {definition.name}", self._limit and self._limit - len(steps)) as advance:
            while len(steps) != self._limit:
                superstep, started, self._phase = len(steps), time.perf_counter(), "superstep {}"
                reports = barrier.step(superstep, aggregated, wake)
                aggregated = _aggregate(definition, reports)
                active, messages = sum(r.active for r in reports), sum(r.sent.messages for r in reports)
                named = dict(zip(definition.aggregators, aggregated, strict=True))
                steps.append(
                    Superstep(active, messages, named, time.perf_counter() - started - barrier.seconds_compiling)
                )
                cost.compile_seconds += barrier.seconds_compiling
                cost.bytes_shuffled += barrier.bytes_sent
                advance(f"superstep {superstep}: {active:,} active, {messages:,} messages")
                stop, wake = self._master.review(superstep, steps[-1])
                goes_on = messages or (wake and self._graph.num_vertices) or any(report.awake for report in reports)
                ending = "stopped" if stop else None if goes_on else "halted"
                size = 2 * each * self._graph.num_vertices + (0 if combined else 12 * messages)
                if self._keeper.is_due(len(steps), size, last=bool(ending) or len(steps) == self._limit):
                    self._save(workers, barrier, wake, ending)
                if ending:
                    return ending
                if parameters := self._master.changed_parameters():
                    self._prepare(workers, parameters)
        return "limit"

    def _save(self, workers: Actors, barrier: Barrier, wake: bool, ending: str | None) -> None:
        def write_parts(folder: Path) -> dict[str, Any]:
            facts = {"mode": self._mode, "wake": wake, "ending": ending, "bounds": self._bounds}
            master = saved_master.save(folder, self.steps, self._definition, self._master)
            return facts | {"master": master, "parts": workers.call("save", folder)}

        try:
            if not ending:
                barrier.deliver(len(self.steps))
        except ProgramError:
            if len(self.steps) == self._limit:
                return  # the combiner failed in a superstep that this run leaves out
            raise
        self._phase = "the checkpoint at superstep {}"
        self._keeper.save(len(self.steps), write_parts)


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


def _collect(workers: Actors, definition: Definition) -> Column:
    parts = workers.call("values")
    if definition.value is None:
        return Column([value for part in parts for value in unpack(part)], None)
    return Column(np.concatenate([part.view() for part in parts]), definition.value)

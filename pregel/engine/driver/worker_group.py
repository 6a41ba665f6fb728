"""The workers of one attempt at a run: setting them up, calling them, and taking their results."""

from __future__ import annotations

import itertools
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from mapreduce.errors import ProgramError, is_own, quote_code, warn
from mapreduce.toolkit.data import Segment, SharedArray, Shipped, unpack, whereabouts
from mapreduce.toolkit.running import Actors, WorkerLost, usable_memory

from ...compiler.errors import Site
from ...loading.build.renumbering import Renumbering
from ...model.blobs import Blobs
from ...model.program import Definition
from ...model.rich_schema import RichSchema
from ...results.column import Column
from ...results.on_nodes import BlobsOnNodes, ObjectsOnNodes, OnNodes
from ...results.statistics import DROPPED
from ...results.trace import Visit
from ...storage import groups
from ...storage.ids import Ids
from ...storage.marks import NO_MARKS
from ...storage.neighbors import list_neighbors
from .. import edge_requests
from ..edge_requests import Extent
from ..messaging import reports, tiles
from ..protocol import Assignment, DueEdits, Edits, Lease, Located, MessageBuffers, Outcome, Parameters, VertexChange
from ..worker import Worker
from . import aggregating, attribute_names, brief_runs, mutation
from .advice import advice_for
from .leases import lease_for
from .run import Run
from .starting_values import Spread, Starting, deal_values

SECONDS_TO_CONNECT = 30
EDGES_AT_A_VERTEX = 16  # at a guess
_compiled_before: WeakValueDictionary[int, Definition] = WeakValueDictionary()  # by workers


class WorkerGroup:
    actors: Actors
    bounds: list[int]  # of the partitions
    is_spread: bool  # over several nodes
    checks_master: bool  # by themselves, after each superstep
    _buffers: MessageBuffers | None  # if the workers are other processes
    _master_numbers: str | None
    _requests: list[Located]  # for changes to the graph, from the last superstep
    _master: Shipped[Any] | None = None
    _due: DueEdits | None = None  # sent with the next call, so that no worker waits between receiving and computing

    def __init__(self, run: Run, program: Shipped[Definition]) -> None:
        self._run, self._program = run, program
        reads_afar = run.plan.cluster and (run.definition.reads_values or run.definition.reads_edges)
        self._may_keep = not reads_afar and run.graph is run.original  # its buffers, for another run

    @contextmanager
    def started(self, starting: Starting | Spread) -> Iterator[WorkerGroup]:
        """Ready for the superstep at which the run's history ends."""
        assignments = self._assignments(starting)
        with self._run.plan.pool.actors(Worker, assignments) as self.actors:
            has_spares = self._may_keep and self._run.mode != "python" and self._take_spares(assignments)
            if self.is_spread and not has_spares:
                self.actors.call("connect", self.actors.call("listen", secrets.token_bytes(32)), SECONDS_TO_CONNECT)
            self._compile()
            yield self

    def _take_spares(self, assignments: list[tuple[Assignment]]) -> bool:
        """All the workers go on with an earlier run's buffers, or none does."""
        signs = self.actors.call("take_spare")
        if not (self._buffers and any(signs)):
            return False
        if len({sign.inode if isinstance(sign, Segment) else sign and tuple(sign) for sign in signs}) > 1:
            self._assign(assignments)
            return False
        self._buffers = self._buffers if self.is_spread else replace(self._buffers, reports=signs[0])
        return True

    def _assign(self, assignments: list[tuple[Assignment]]) -> None:
        for worker, assignment in enumerate(assignments):
            self.actors.call("assign", *assignment, only=[worker])

    def _assignments(self, starting: Starting | Spread) -> list[tuple[Assignment]]:
        """For the graph as it is now."""
        run, topology, graph = self._run, self._run.history.topology, self._run.graph
        run.master.use_ids(graph.ids)
        self._has_edited = self._has_shared_values = False
        self._partitions, folder = graph.partitions_for(run.plan), run.plan.folder_for(32 * graph.num_edges)
        self.bounds = [*(part.first for part in self._partitions), graph.num_vertices]
        self._buffers = (
            MessageBuffers.create(run.plan.pool, run.definition, folder, run.plan.scratch) if run.plan.workers else None
        )
        self.is_spread = bool(self._buffers and not self._buffers.reports)
        values = deal_values(starting, self.bounds)
        watched = np.unique([graph.ids.find(id) or 0 for id in run.watched]) if run.watched else mutation.NONE
        common = graph.ids, topology.num_vertices, graph.num_edges, graph.directed, self._buffers, folder, run.seed
        settled = None if run.history.groups is None else SharedArray.of(run.history.groups)
        lists = (
            list_neighbors(self._partitions, graph.directed, run.plan, folder) if run.definition.reads_neighbors else ()
        )
        rest: Any = lists, settled, run.plan.memory, run.plan.scratch, graph.edge_attributes, graph.vertex_attributes
        rest += (graph.in_one_piece(run.plan, folder) if run.definition.reads_edges else None,)
        has_lease = self._buffers and self._may_keep and graph is run.original and run.mode != "python"
        rest += (self._lease() if has_lease else None,)
        if graph is run.original:  # a changed one is in the checkpoints
            graph.replicate(run.plan)
        run.plan.pool.forget()
        assignments = []
        for at, part in enumerate(self._partitions):
            own = values[at], topology.removed.for_range(part.first, part.last), part.own(watched)
            assignments.append((Assignment(self._program, at, self.bounds, part, *common, *own, *rest),))
        return assignments

    def _lease(self) -> Lease:
        assert self._buffers
        run, setting = self._run, (self._buffers.nodes, self._buffers.slow_link)
        on_cluster = run.plan.cluster and (setting, whereabouts(run.graph.ids))
        return lease_for(self._partitions[0], run.definition, on_cluster)

    def _compile(self) -> None:
        """One worker goes first, so that the others find its machine code in the cache, unless it was run before."""
        run, definition = self._run, self._run.definition
        started, parameters = time.perf_counter(), run.master.parameters()
        at_once = run.plan.pool.size == 1 or id(definition) in _compiled_before
        if run.mode == "python":
            attribute_names.check_bytecode(definition, run.graph)
        else:
            method, only = ("prepare", None) if at_once else ("compile", [0])
            obstacle = self.actors.call(method, True, parameters, only=only)[0]
            if obstacle:
                attribute_names.check_obstacle(definition, run.graph, obstacle)
                attribute_names.check_bytecode(definition, run.graph)
            if obstacle and run.mode == "compiled":
                raise ProgramError(_cannot_compile(definition, obstacle))
            if obstacle:
                warn(_cannot_compile(definition, obstacle, ", so it runs in Python, more slowly"))
            run.mode = "python" if obstacle else "compiled"
        if run.mode == "python" or not at_once:
            self._prepare(parameters)
        if run.mode == "compiled" and not at_once:
            _compiled_before[id(definition)] = definition
        self.checks_master, self._master_numbers = False, None
        self._offer_master()
        run.cost.compile_seconds += time.perf_counter() - started

    def _prepare(self, parameters: Shipped[Parameters]) -> None:
        for obstacle in filter(None, self.actors.call("prepare", self._run.mode == "compiled", parameters)):
            consequence = ' with its new parameters (pass mode="python")'
            raise ProgramError(_cannot_compile(self._run.definition, obstacle, consequence))

    def update_parameters(self) -> None:
        """If the master has changed any."""
        if parameters := self._run.master.changed_parameters():
            self._prepare(parameters)
        self._offer_master()

    def _offer_master(self) -> None:
        """For the native loop, which then returns to the driver only when the master has something to do."""
        run = self._run
        function = run.master.to_check(run.supersteps) if run.mode == "compiled" else None
        if function and (numbers := repr(run.master.numbers())) != self._master_numbers:
            self._master_numbers, self._master = numbers, self._master or Shipped(function, "the master")
            try:
                self.checks_master = all(self.actors.call("check_master", self._master, run.master.numbers()))
            except ProgramError:  # it cannot be sent
                self.checks_master = False
            if not self.checks_master:
                run.master.does_not_compile()

    def compute(self, stop: int, wake: bool) -> Outcome:
        """At least one superstep, and no more than make `stop` in all."""
        history = self._run.history
        last = history.steps.last.aggregated if len(history.steps) else None
        aggregated = last and [last[name] for name in self._run.definition.aggregators]
        if last and history.steps.typed:
            self.actors.call("set_aggregated", aggregating.for_workers(self._run))
        if self._run.definition.reads_values and not self._has_shared_values:
            self._has_shared_values = True
            self.actors.call("share_values")
            if self.is_spread:
                self.actors.call("bring_values", self._run.supersteps)
        due, self._due = self._due, None
        try:
            replies = self.actors.call("advance", self._run.supersteps, stop, aggregated, history.window, wake, due)
        except WorkerLost:
            self._run.reached = max(self._run.reached, self._furthest_signalled())
            raise
        self._requests = [requests for _, requests in replies if requests]
        self._outcome: Outcome = replies[0][0]
        return self._outcome

    def deliver(self, superstep: int) -> None:
        """Have the messages for a superstep received ahead of it."""
        due, self._due = self._due, None
        self.actors.call("deliver", superstep, due)

    def state_in_two_copies(self) -> list[tuple[Any, Any]]:
        """Each worker's, on the disks of its own node and of the next."""
        assert self._buffers
        nodes, parts = self._buffers.nodes, self.actors.call("hand_over", True)
        nexts = [(node + 1) % (max(nodes) + 1) for node in nodes]
        keepers = [nodes.index(node) + worker % nodes.count(node) for worker, node in enumerate(nexts)]
        copies = self.actors.call("keep_copies", parts, keepers)
        return [(part, copies[keeper][at]) for at, (part, keeper) in enumerate(zip(parts, keepers, strict=True))]

    def _count_crossings(self, crossed: Sequence[list[tuple[int, int]]]) -> None:
        if self._buffers:
            counts = np.zeros((self._run.supersteps + 1, max(self._buffers.nodes) + 1), np.int64)
            for node, own in zip(self._buffers.nodes, crossed, strict=True):
                supersteps, sizes = np.array(own, np.int64).reshape(-1, 2).T
                np.add.at(counts[:, node], supersteps, sizes)
            self._run.cost.bytes_to_nodes = counts[:-1]

    def _furthest_signalled(self) -> int:
        shared = self._buffers and self._buffers.reports
        if not shared or shared.is_remote or not shared.size:
            return 0
        return int(
            reports.open_reports(shared.map(), 0, len(self.bounds) - 1)
            .signals[reports.SUPERSTEP :: reports.SIGNALS]
            .max()
        )

    def fold_typed_aggregators(self) -> None:
        if self._run.definition.typed_aggregators:
            self._run.history.steps.typed.append(aggregating.folded(self._run, self.actors.call("contributions")))

    def apply_merges(self, outcome: Outcome) -> None:
        """The first worker settles everyone's merges, and the others copy the groups from it."""
        if outcome.has_merges:
            self._run.history.has_merged, others = True, range(1, len(self.bounds) - 1)
            forests = self.actors.call("forest", only=others) if others else []
            [settled] = self.actors.call("settle", forests, bool(others), only=[0])
            if others:
                self.actors.call("use_groups", settled, only=others)

    def gather_groups(self) -> None:
        if self._run.history.has_merged:
            [settled] = self.actors.call("groups", only=[0])
            self._run.history.groups = settled.read(0, len(settled))

    def apply_mutations(self, outcome: Outcome) -> Outcome:
        """Make the changes that vertices asked for, and drop the messages to those that are gone."""
        run, actors = self._run, self.actors
        if not (self._requests or len(run.history.topology.removed)):
            return outcome
        if run.definition.best_first:
            raise ProgramError(f"{run.definition.name} changes the graph, which a best_first program cannot")
        superstep = run.supersteps + len(outcome.rows) - 1
        change, edits, extents = self._resolve(superstep) if self._requests else (None, None, [])
        removed, replies = change.vertices.removed if change else NO_MARKS, [(0, outcome.due)]
        if len(removed) or len(run.history.topology.removed):
            self.deliver(superstep + 1)
            replies = actors.call("drop", removed)
        dropped, due = zip(*replies, strict=True)
        if change and change.fits_in_place(extents, run.graph, run.definition):
            self._edit(change.vertices, edits, sum(each.additions for each in extents))
        elif change:
            self.deliver(superstep + 1)
            self._move_to(change, edits)
        outcome.rows[-1, DROPPED] = sum(dropped)
        return outcome._replace(due=any(due) or bool(change and change.added))

    def _resolve(self, superstep: int) -> tuple[mutation.Change | None, Edits | None, list[Extent]]:
        """With the edits of the edges, unless those are so many that they stay with the workers."""
        graph, program, edits = self._run.graph, self._run.definition, None
        old, rest = self._run.history.topology, (program, superstep, self._run.plan)
        by_workers = mutation.is_for_workers(old, self._requests, self.is_spread)
        change = (
            mutation.of_ranges(old, self.actors, *rest)
            if by_workers
            else mutation.of_vertices(old, self._requests, *rest)
        )
        is_light = (
            not by_workers and EDGES_AT_A_VERTEX * len(change.vertices.removed) <= edge_requests.MOST_FOR_THE_DRIVER
        )
        if is_light and all(own.is_whole for own in self._requests):
            common = change.vertices, graph.ids, graph.directed, program.name, superstep
            edits = edge_requests.joined(
                [edge_requests.resolved(own, *common) for own in self._requests], graph.directed
            )
        extents = [edge_requests.extent_of(edits)] if edits else self.actors.call("resolve", change.vertices, superstep)
        return None if change.is_none(extents) else change, edits, extents

    def _edit(self, change: VertexChange, edits: Edits | None, additions: int) -> None:
        old = self._run.history.topology
        if edits and len(change.removed):
            cut = np.concatenate([edits.cut, *self.actors.call("incident_edges", change.removed)], axis=1)
            edits = edits._replace(cut=edge_requests.distinct(cut, old.graph.directed))
        cuts = (
            edits.cut[2].sum()
            if edits
            else sum(self.actors.call("take_edits", self.actors.call("route", change.removed)))
        )
        edges = old.num_edges + additions - int(cuts)
        new = self._run.history.topology = mutation.Topology(old.graph, change.gone, edges)
        self._due, self._has_edited = DueEdits(edits, change.removed, new.num_vertices, edges), True

    def gather_graph(self) -> None:
        """If the workers have edited it since the last call."""
        history = self._run.history
        if self._due:
            self.deliver(self._run.supersteps)
        if history.topology.edited_edges is not None:
            history.topology = history.topology.with_edits(self.actors.call("edited_partition"), self._run.plan.cluster)

    def _move_to(self, change: mutation.Change, edits: Edits | None) -> None:
        """The workers hand over their state, and take it back under its numbers in the changed graph."""
        self.gather_visits()
        self.gather_groups()
        self.gather_graph()
        run, size = self._run, self._run.graph.num_vertices
        renumbering = change.vertices.renumbering or Renumbering(NO_MARKS, size)
        if (old := run.history.groups) is not None:
            run.history.groups = groups.renumbered(old, renumbering[np.arange(size)], len(change.ids))
        edges = [edge_requests.shared(edits, run.graph.directed, None)] if edits else self.actors.call("share_edits")
        run.history.topology = change.rebuilt(edges, run.graph, run.plan)
        parts, bounds = self.actors.call("hand_over"), self.bounds
        self._assign(self._assignments(change.added))
        self._compile()
        self.actors.call("take_over", parts, bounds, renumbering)

    def gather_visits(self) -> None:
        if self._run.watched:
            visits = [Visit(*row) for packed in self.actors.call("visits") for row in unpack(packed)]
            self._run.history.visits += sorted(visits, key=lambda visit: visit.superstep)

    def finish(self) -> Column:
        """Gives the values, and brings in all else that a result needs."""
        self.gather_graph()
        run, graph, topology, schema = (
            self._run,
            self._run.graph,
            self._run.history.topology,
            self._run.definition.value,
        )
        stays = self.is_spread and graph.ids.stay_on_nodes and Ids.are_many(topology.num_vertices)
        with_derived = tiles.are_worthwhile(graph.num_vertices, graph.num_edges) and not self._has_edited
        with_derived = with_derived and all(part.is_remote == bool(run.plan.cluster) for part in self._partitions)
        self.gather_visits()
        keeps = self._may_keep and graph is run.original
        endings = self.actors.call("conclude", stays, with_derived, keeps and bool(self._buffers))
        values, crossed, derived = zip(*endings, strict=True)
        bounds = (self.bounds - topology.removed.before(self.bounds)).tolist()
        column = Column((self._on_nodes if stays else self._gathered)(values, bounds), schema)
        if len(topology.removed) and schema and schema.has_ids:
            column = replace(
                column, named_ids=graph.ids.for_the_driver(run.plan.scratch) if stays else graph.ids.local_copy()
            )
        if self.is_spread:
            self._count_crossings(crossed)
        for part, made in zip(self._partitions, derived, strict=True):
            part.derived.update((key, segment) for key, segment in made.items() if segment.folder is None)
        if keeps and not self._buffers:  # only now have its values been copied
            worker = self.actors.call("retire")[0]
            if worker and self._run.has_no_options:
                brief_runs.remember(self._run, worker, self._outcome)
        return column

    def _on_nodes(self, parts: Sequence[Any], bounds: list[int]) -> Any:
        schema = self._run.definition.value
        arrays = parts if schema else [array for array, _ in parts]
        array = SharedArray.joined(arrays).back_up(self._run.plan.scratch, usable_memory())
        if schema is None:
            rows, places = np.cumsum([(0, 0), *(size for _, sizes in parts for size in sizes)], axis=0).T.tolist()
            return ObjectsOnNodes(array, rows=rows, places=places)
        if not isinstance(schema, RichSchema):
            return OnNodes(array)
        return BlobsOnNodes(array, bounds=bounds, places=[0, *itertools.accumulate(map(len, parts))])

    def _gathered(self, parts: Sequence[Any], bounds: list[int]) -> Any:
        if (schema := self._run.definition.value) is None:
            return [value for part in parts for value in unpack(part)]
        if isinstance(schema, RichSchema):
            folder = self._run.plan.folder_for(4 * 8 * sum(map(len, parts)))
            return Blobs.joined([Blobs.from_array(part.view()) for part in parts], folder)
        values = np.empty(bounds[-1], schema.dtype) if self._buffers else parts[0].copy()
        for part, (first, last) in zip(parts if self._buffers else (), itertools.pairwise(bounds), strict=False):
            part.read_into(0, values[first:last])
        return values


def _cannot_compile(definition: Definition, site: Site, consequence: str = "") -> str:
    line = "" if is_own(site.filename) else f"\n{quote_code(site.filename, site.line)}"
    cause = f"{site.reason} is not supported{line}{advice_for(site.reason)}"
    return f"{definition.name} does not compile{consequence}: {cause}"

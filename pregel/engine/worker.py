"""The actor that holds one partition for the length of a run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mapreduce.toolkit.data import Array, SharedArray, Shipped, pack
from mapreduce.toolkit.files import Location

from ..checkpoints import worker_state
from ..checkpoints.parts import Part, Reader, copied, part_name, shared, viewed, write_part
from ..compiler.errors import Fault, Site, Unsupported
from ..loading.build.renumbering import Renumbering
from ..model.blobs import Blobs
from ..model.vertex import REMOVE_EDGE
from ..results import on_nodes
from ..storage.edges import IN, OUT
from ..storage.marks import Marks
from . import edge_requests
from .compiled import spares
from .compiled.mode import CompiledMode, describe_fault
from .edge_requests import NO_EDITS, Extent, Routed, SharedEdits
from .editing import Edited, EditedEdges
from .messaging.superstep import BYTES, DUE, HAS_MERGES, HAS_REQUESTS, NANOSECONDS, ROWS, SUPERSTEP
from .placed_values import PlacedValues, own_values
from .protocol import Assignment, DueEdits, Ending, Located, Outcome, Parameters, VertexChange
from .python.mode import PythonMode, at_vertex
from .vertex_requests import OwnRange


class Worker:
    def __init__(self, job: Assignment) -> None:
        self._master: Callable[..., Any] | None = None
        self._job = job
        self.assign(job)

    def listen(self, secret: bytes) -> str:
        """On several nodes. Gives its address."""
        from mapreduce.toolkit.cluster import Link

        self._job = replace(self._job, link=Link(self._job.worker, secret))
        return self._job.link.address

    def connect(self, addresses: list[str], seconds: float) -> None:
        assert self._job.buffers is not None
        nodes, worker = self._job.buffers.nodes, self._job.worker
        leaders = {nodes.index(node) for node in nodes}
        self._job.link.connect(addresses, sorted(leaders - {worker}) if worker in leaders else [], seconds)

    def assign(self, job: Assignment) -> None:
        if job.buffers and (homes := job.buffers.ids[job.buffers.nodes[job.worker]]):
            job = replace(job, ids=job.ids.paged(homes), link=self._job.link, crossed=self._job.crossed)
            job = job.with_own_texts()
        if isinstance(job.starting, PlacedValues):
            job = replace(job, starting=own_values(job.starting, job.partition, job.program.get().value))
        if isinstance(job.removed, Marks):
            job = replace(job, removed=job.removed.own(job.partition))
        self._job = job
        job.partition.verify()
        self._mode: CompiledMode | PythonMode | None = None
        self._edited: EditedEdges | None = None
        self._asked: Located | None = None  # in the last superstep
        self._own_range: OwnRange | None = None
        self._edits = NO_EDITS  # that come of many such requests: first of its own, and then those of its edges

    def take_spare(self) -> Any:
        """Gives the table of reports, or the workers' addresses, which show whether all have theirs from one run."""
        if not (self.comes_back() and self._job.buffers):
            return None
        return self._job.link.addresses if self._job.link else self._job.buffers.reports

    def comes_back(self) -> bool:
        """To the buffers of an earlier run, if they are still kept."""
        self._mode, self._job = spares.take(self._job) or (None, self._job)
        return self._mode is not None

    def compile(self, compiled: bool, parameters: Shipped[Parameters]) -> Site | None:
        """Gives what is in the way of compiling with these parameters, if anything."""
        try:
            if self._mode is None or isinstance(self._mode, CompiledMode) != compiled:
                self._mode = CompiledMode(self._job) if compiled else PythonMode(self._job)
            self._mode.set_parameters(parameters.get())
        except Unsupported as error:
            return error.site
        return None

    def prepare(self, compiled: bool, parameters: Shipped[Parameters]) -> Site | None:
        """Compile, and then get ready for a superstep."""
        obstacle = self.compile(compiled, parameters)
        if self._mode is not None and obstacle is None:
            self._mode.open()
        return obstacle

    def check_master(self, master: Shipped[Callable[..., Any]], numbers: dict[str, Any]) -> bool:
        assert isinstance(self._mode, CompiledMode)
        self._master = self._master or master.get()
        return self._mode.check_master(self._master, numbers)

    def advance(
        self,
        first: int,
        stop: int,
        aggregated: list[float] | None,
        window: list[float] | None,
        wake: bool,
        due: DueEdits | None,
    ) -> tuple[Outcome | None, Located | None]:
        """Run supersteps until the driver is needed. The first worker gives the outcome, and each any requests."""
        assert self._mode is not None
        if due and not self.deliver(first, due):
            return None, None
        exchange = self._mode.exchange
        if wake:
            exchange.wake_all()
            if len(self._job.removed):
                exchange.drop(self._job.removed)
        if aggregated:
            exchange.aggregators.results[:] = aggregated
        if window:
            exchange.window[:] = window
        if not self._run(first, stop):
            return None, None
        state, window = exchange.state, exchange.window.tolist() if exchange.schedule else None
        self._asked = self._requests() if state[HAS_REQUESTS] else None
        requests = self._asked and edge_requests.for_the_driver(self._asked, self._job.link is not None)
        if self._job.worker:
            return None, requests
        rows, flags = exchange.history[: state[ROWS]].copy(), (bool(state[DUE]), bool(state[HAS_MERGES]))
        return Outcome(rows, *flags, window, state[NANOSECONDS], state[BYTES]), requests

    def share_values(self) -> None:
        """As they are at the start, or after a recovery or a change to the graph."""
        assert self._mode is not None and self._mode.exchange.shared is not None
        shared = self._mode.exchange.shared
        own = slice(shared.first, shared.first + shared.size)
        shared.even[own] = shared.odd[own] = self._mode.values()

    def bring_values(self, superstep: int) -> None:
        assert self._mode is not None
        self._mode.exchange.bring_values(superstep)

    def deliver(self, superstep: int, due: DueEdits | None) -> bool:
        """Receive a superstep's messages ahead of it, over the edges as they were, and then make any edits."""
        if (is_done := self._run(superstep, None)) and due:
            self._edit(due)
        return is_done

    def _run(self, first: int, stop: int | None) -> bool:
        """False if another worker failed."""
        assert self._mode is not None
        exchange = self._mode.exchange
        try:
            return exchange.run(self._mode, first, stop)
        except Fault as fault:
            id = self._job.ids[self._job.partition.first + int(exchange.current[0])]
            where = at_vertex(f"the combiner of {self._job.program.get().name}", id, exchange.state[SUPERSTEP])
            raise describe_fault(fault.site, where) from None

    def _sections(self) -> dict[str, Any]:
        assert self._mode is not None
        return worker_state.sections_of(self._mode.state(), self._job.program.get().name, self._job.scratch)

    def save(self, folder: Location) -> Part:
        return write_part(folder / part_name(self._job.worker), self._sections())

    def restore(self, readers: list[Reader], bounds: list[int], known: Shipped[dict[str, Any]]) -> None:
        assert self._mode is not None
        own = range(self._job.partition.first, self._job.partition.last)
        if state := worker_state.load(readers, bounds, own, self._job.program.get(), known.get()):
            self._mode.restore(state)

    def _requests(self) -> Located:
        """The changes that its vertices asked for in the last superstep."""
        assert self._mode is not None
        own = self._mode.requests()
        places, copies = self._job.ids.positions(own.ids), np.zeros(len(own.kinds), np.int64)
        cuts = np.flatnonzero((own.kinds == REMOVE_EDGE) & (places >= 0))
        if len(cuts) and not self._job.program.get().lists_whole_graph:
            copies[cuts] = self._editable().copies(own.senders[cuts], places[cuts])
        return Located(own, places, copies)

    def contributions(self) -> list[Blobs]:
        """To each typed aggregator, in the last superstep: a partial result for each block that has one."""
        assert self._mode is not None
        return self._mode.contributions()

    def set_aggregated(self, results: list[Blobs]) -> None:
        assert self._mode is not None
        self._mode.set_aggregated(results)

    def forest(self) -> SharedArray:
        assert self._mode is not None
        return SharedArray.of(self._mode.grouping.forest)

    def settle(self, forests: list[SharedArray], for_others: bool) -> SharedArray | None:
        """On the first worker, given the others' merges."""
        assert self._mode is not None
        self._mode.grouping.settle(forests)
        return self.groups() if for_others else None

    def groups(self) -> SharedArray:
        assert self._mode is not None
        return SharedArray.of(self._mode.grouping.settled)

    def use_groups(self, settled: SharedArray) -> None:
        assert self._mode is not None
        settled.read_into(0, self._mode.grouping.settled)

    def drop(self, removed: Marks) -> tuple[int, bool]:
        """Gives how many messages removed vertices had, after any combiner, and whether any vertex is still due."""
        assert self._mode is not None
        job = self._job
        counts = self._mode.exchange.drop(np.union1d(job.removed, removed.own(job.partition)))
        return int((counts > 0 if job.program.get().combine else counts).sum()), self._mode.exchange.is_any_due()

    def _editable(self) -> EditedEdges:
        self._edited = self._edited or EditedEdges(self._job)
        return self._edited

    def incident_edges(self, vertices: Marks) -> Array:
        return self._editable().incident(vertices.own(self._job.partition))

    def settle_vertices(self, step: str, *arguments: Any) -> Any:
        """Calls a method of `OwnRange`."""
        if step == "route":
            self._own_range, arguments = OwnRange(self._job), (self._asked,)
        return getattr(self._own_range, step)(*arguments)

    def resolve(self, change: VertexChange, superstep: int) -> Extent:
        job, asked, self._asked, self._own_range = self._job, self._asked, None, None
        common = change, job.ids, job.directed, job.program.get().name, superstep
        self._edits = edge_requests.resolved(asked, *common) if asked else NO_EDITS
        return edge_requests.extent_of(self._edits)

    def share_edits(self) -> SharedEdits:
        return edge_requests.shared(self._edits, self._job.directed, self._job.folder)

    def route(self, removed: Marks) -> Routed:
        cut = np.concatenate([self._edits.cut, self.incident_edges(removed)], axis=1)
        return edge_requests.routed(self._edits._replace(cut=cut), self._job.bounds, self._job.folder)

    def take_edits(self, parts: list[Routed]) -> int:
        """Gives how many edges are cut, of those whose lower end it has."""
        self._edits = edge_requests.received(parts, self._job.worker, self._job.directed)
        sources, targets, copies = self._edits.cut
        return int(copies[np.minimum(sources, targets) >= self._job.partition.first].sum())

    def _edit(self, due: DueEdits) -> None:
        assert self._mode is not None
        job, edited = self._job, self._editable()
        done, gone, self._edits = edited.apply(due.edits or self._edits), job.removed, NO_EDITS
        gone = np.union1d(gone, due.removed.own(job.partition)) if len(due.removed) else gone
        self._job = replace(job, removed=gone, num_vertices=due.num_vertices, num_edges=due.num_edges)
        self._mode.exchange.follow_edits(self._job, {way: edited.edges(way) for way in (OUT, IN)}, done)
        self._mode.follow_edits(self._job, edited, done)

    def edited_partition(self) -> Edited:
        return self._editable().as_partition()

    def hand_over(self, to_disk: bool = False) -> dict[str, SharedArray]:
        return shared(self._sections(), self._job.scratch if to_disk else self._job.folder)

    def keep_copies(self, parts: list[dict[str, SharedArray]], keepers: list[int]) -> dict[int, dict[str, SharedArray]]:
        """Of those of other nodes' parts that are this worker's to keep."""
        own = (at for at, keeper in enumerate(keepers) if keeper == self._job.worker)
        return {at: copied(parts[at], self._job.scratch) for at in own}

    def take_over(self, parts: list[dict[str, SharedArray]], bounds: list[int], numbers: Renumbering) -> None:
        """From the partitions of the graph as it was before a change. Added vertices keep their starting values."""
        assert self._mode is not None
        job = self._job
        own = numbers.old_range(job.partition.first, job.partition.last)
        readers = [partial(viewed, part) for part in parts]
        if old := worker_state.load(readers, bounds, own, job.program.get(), {}):
            places = numbers[np.arange(own.start, own.stop)] - job.partition.first
            places[np.isin(places, job.starting[0] if job.starting else ())] = -1
            self._mode.restore(worker_state.renumbered(old, self._mode.state(), numbers, places, job.program.get()))

    def visits(self) -> Any:
        """Those since the last call."""
        assert self._mode is not None
        rows = [tuple(vars(visit).values()) for visit in self._mode.visits]
        self._mode.visits.clear()
        return pack(rows)

    def conclude(self, to_stay: bool, with_derived: bool, to_retire: bool) -> Ending:
        assert self._mode is not None
        ending = Ending(self.values(to_stay), self._job.crossed, self._mode.exchange.derived if with_derived else {})
        if to_retire:
            self.retire()
        return ending

    def values(self, to_stay: bool = False) -> Any:
        """Without those of removed vertices."""
        assert self._mode is not None
        if to_stay and isinstance(self._mode, PythonMode) and not self._job.program.get().value:
            return on_nodes.part_of_objects(self._mode.batches(on_nodes.OBJECTS_IN_A_BATCH), self._job.scratch)
        values, removed = self._mode.values(), self._job.removed
        if len(removed) and self._job.program.get().value:
            values = values[np.delete(np.arange(len(values)), removed)]
        if isinstance(values, Blobs):
            folder = self._job.scratch if 8 * values.size() > self._job.memory // 4 else None
            return on_nodes.part_of(values, folder) if to_stay else values.shared(folder)
        return SharedArray.of(values) if isinstance(values, np.ndarray) and self._job.buffers else values

    def retire(self) -> Worker | None:
        """At the end of a run. One in the driver's process gives itself, if it can come back."""
        mode, self._mode = self._mode, None
        is_kept = isinstance(mode, CompiledMode) and spares.keep(self._job, mode)
        return self if is_kept and not self._job.buffers else None

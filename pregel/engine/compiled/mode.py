"""Runs a partition as machine code."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np

from mapreduce.errors import ProgramError, blame, is_own, quote_code
from mapreduce.toolkit.data import working_array

from ...checkpoints.worker_state import State
from ...compiler.errors import HEAP_FULL, OVERFLOW, Fault, Site
from ...compiler.kernels import Kernel, is_passed
from ...compiler.primitives import Static
from ...compiler.runtime import arrays
from ...model.blobs import Blobs
from ...model.combining import fold_for
from ...model.random_numbers import NEEDS_KEYS
from ...model.rich_schema import RichSchema
from ...model.vertex import Vertex
from ...results.trace import Visit
from ...storage.edges import IN, OUT, open_edges
from ...storage.partitions import block_shift
from ..editing import EditedEdges, RowEdits
from ..grouping import Grouping
from ..messaging.combiners import FloatSum, combiner_for
from ..messaging.edge_slots import SKIPS_AN_EDGE
from ..messaging.exchange import Exchange
from ..messaging.inbox import SPARE_PLACES
from ..messaging.snapshots import Snapshot
from ..messaging.superstep import (
    AFTER_RECEIVING,
    ALONG_EDGES,
    ATTENDED,
    BEFORE_COMPUTING,
    EDGE_KERNEL,
    EDGE_PROGRAM,
    MASTER,
    MASTER_WORDS,
    MERGES,
    PROGRAM,
    PROGRAM_WORDS,
    RECOVERY,
    STATUS,
    SUPERSTEP,
    VERTEX,
)
from ..protocol import Assignment, Parameters, Requests
from ..python import context as python_context
from ..python.mode import at_vertex
from ..python.observing import observe
from . import requests as compiled_requests
from . import vertex as compiled_vertex
from .attributes import open_attributes
from .holdings import Holdings
from .id_maps import MAPS_FULL, MOST_MAPS, new_id_maps
from .id_supply import IdSupply
from .ids import NO_SUCH_VERTEX, NOT_HELD, codec_for
from .master import MasterCheck
from .neighbors import open_neighbors
from .partition import AT_ONCE, POST_AFTER, IdParameter, run_vertices
from .payloads import Payloads
from .rich import TOO_LARGE
from .vertex import BROADCASTS, BUFFER_FULL, NEEDS_GROUPS, READS_OWN_EDGES

MOST_IN_A_SNAPSHOT = 1 << 16  # vertices
LARGEST_HEAP = 1 << 32  # for the lists, dicts, sets and arrays that one vertex makes in one superstep


def _compile_alike(before: Any, now: Any) -> bool:
    if type(before) is Static and type(now) is Static:
        return before.value is now.value and type(now.value) in (str, type(None))
    return type(before) is type(now)


def _argument(x: Any) -> Any:
    return x if is_passed(x) else arrays.outside(x) if arrays.is_supported(x) else Static(x)


class CompiledMode:
    def __init__(self, job: Assignment) -> None:
        self._job, self._program = job, job.program.get()
        program, part = self._program, job.partition
        assert program.value is not None and program.message is not None
        self._schemas = program.value, program.message
        outward, inward = open_edges(part.outward), open_edges(part.inward)
        self._ids = IdSupply(job.ids)
        self._combiner_ids = IdSupply(job.ids, may_fail=False)  # a combiner cannot be run again
        combiner = None
        if not isinstance(program.message, RichSchema):
            codec = codec_for(program.message, self._combiner_ids.native)
            combiner = combiner_for(program.combine, program.message, codec)
        self.exchange = Exchange(job, outward, inward, program.message.dtype, combiner)
        self.grouping = Grouping(len(job.ids), job.groups)
        self._edge_codes, self._vertex_codes = job.edge_codes(), job.own_vertex_codes()
        self._whole = job.whole.open() if job.whole else []
        self._holdings = holdings = Holdings(job, self.exchange, self._ids.native)
        self._context = compiled_vertex.Context(
            ids=self._ids.native,
            value=holdings.value_codec,
            new_value=holdings.new_value_codec,
            message=holdings.message_codec,
            first=part.first,
            num_vertices=job.num_vertices,
            num_edges=job.num_edges,
            directed=Static(job.directed),
            outward=outward,
            inward=inward,
            attributes=self._open_attributes(),
            reads_own_edges=False,
            sums_floats=Static(isinstance(combiner, FloatSum)),
            aggregators=Static(tuple(program.aggregators)),
            operations=Static(tuple(program.aggregators.values())),
            aggregated=self.exchange.aggregators.results,
            partials=self.exchange.aggregators.partials,
            typed=holdings.typed,
            shift=block_shift(len(job.ids)),
            keys=np.empty(0, np.int64),
            neighbors=tuple(map(open_neighbors, job.open_neighbors())),
            whole=tuple((edges, open_attributes(job.edge_attributes, codes)) for edges, codes in self._whole),
            shared=self.exchange.shared,
            id_maps=new_id_maps(len(job.ids), 0),
            num_ids=len(job.ids),
            forest=np.empty(0, np.uint32),
            settled=np.empty(0, np.uint32),
            has_merged=self.exchange.progress[MERGES:],
            requests=holdings.requests,
        )
        self._heap = np.empty(1 << 20, np.uint8)
        self._parameters = Parameters({}, {})
        self._passed: tuple[Any, ...] = ()
        self._is_open = False
        self._notes: list[str] = []
        self._master: MasterCheck | None = None
        self._along_edges: Kernel | None = None
        self._at_start: Snapshot | None = None
        self.visits: list[Visit] = []
        self.exchange.state[ATTENDED] = len(job.watched) or isinstance(program.message, RichSchema)
        if notes := self.exchange.bind():
            self._combiner_ids.supply(notes)
            self.exchange.bind()
        self.exchange.make_room_to_send(8 * POST_AFTER)

    def __del__(self) -> None:
        if "_in_python" in vars(self):
            self._in_python.close()

    def retire(self) -> None:
        """Let go of the graph, whose death is what frees this."""
        del self._job, self.exchange.job

    def restart(self, job: Assignment) -> bool:
        """For another run of the same program on the same partition. False if what was compiled in has changed."""
        if not (self._run.is_current() and self.exchange.phases.is_current()):
            return False
        self._job = job
        self.exchange.restart(job)
        if self._at_start and job.starting is None:
            self._at_start.restore()
        else:
            pairs = [*self.exchange.starting_contents(), (self._holdings.slots, job.initial_values(self._schemas[0]))]
            for array, contents in pairs:
                array[:] = contents
            if job.starting is None and len(job.ids) <= MOST_IN_A_SNAPSHOT:
                self._at_start = Snapshot(*(array for array, _ in pairs))
        self.grouping.restart()
        if len(self._context.keys):
            self._context.keys[:] = job.random_keys()
        if self._master and not self._master.is_current():
            self._master = None
        return True

    def _open_attributes(self) -> tuple[Any, ...]:
        of_edges = (open_attributes(self._job.edge_attributes, self._edge_codes[way]) for way in (OUT, IN))
        return *of_edges, open_attributes([each.attribute for each in self._job.vertex_attributes], self._vertex_codes)

    def follow_edits(self, job: Assignment, edited: EditedEdges, done: dict[int, RowEdits]) -> None:
        context, self._job, self._edge_codes = self._context, job, {way: edited.codes(way) for way in (OUT, IN)}
        is_first, context.outward, context.inward = context.outward.ends is None, edited.edges(OUT), edited.edges(IN)
        context.num_vertices, context.num_edges = job.num_vertices, job.num_edges
        context.attributes = self._open_attributes()
        if is_first:
            self._bind()
        else:
            self._run.refresh()  # the outboxes have the edges too
        if "_in_python" in vars(self):
            self._in_python.follow_edits(job, edited, done)

    def check_master(self, function: Callable[..., Any], numbers: dict[str, Any]) -> bool:
        """Have the native loop ask whether the master would act, if it compiles."""
        if self._master is None or self._master.function is not function:
            self._master = MasterCheck(function)
        kernel, state = self._master.kernel(numbers, self.exchange), self.exchange.state
        state[MASTER], state[MASTER_WORDS] = kernel.addresses if kernel else (0, 0)
        return kernel is not None

    def set_parameters(self, parameters: Parameters) -> None:
        """Raises `Unsupported` if the program does not compile with them."""
        before, self._parameters = self._passed, parameters
        self._passed = self._arguments()
        if self._is_open and all(map(_compile_alike, before, self._passed)):
            if self._passed:
                self._run.refix(2, self._passed)
            return
        self._is_open = False
        notes = self._notes = self._bind()
        self._ids.supply(notes)
        if NEEDS_KEYS in notes and not len(self._context.keys):
            self._context.keys = self._job.random_keys()
        self._context.reads_own_edges = READS_OWN_EDGES in notes
        if NEEDS_GROUPS in notes:
            self._context.forest, self._context.settled = self.grouping.forest, self.grouping.settled
        self._directions = [way for way, note in BROADCASTS.items() if note in notes]

    def open(self) -> None:
        if not self._is_open:
            self.exchange.open_broadcasts(self._directions)
            self._bind()
            self._is_open = True

    def _arguments(self) -> tuple[Any, ...]:
        """Numbers, ids and arrays are passed in, so that changing one compiles nothing."""
        values, positions = self._parameters
        return tuple(IdParameter(positions[name]) if name in positions else _argument(x) for name, x in values.items())

    def _bind(self) -> list[str]:
        """Gives the program's notes."""
        exchange, state = self.exchange, self.exchange.state
        program = Static(self._program.compute), Static(tuple(self._parameters.values)), self._passed
        partition = self._context, exchange.inbox, self._holdings.slots, exchange.progress
        room = exchange.send_buffer, self._heap, len(self._heap), exchange.outboxes, exchange.messages[:0]
        due = np.empty(AT_ONCE + SPARE_PLACES, np.uint32)
        self._run = Kernel(run_vertices, *program, *partition, *room, due, None)
        self._along_edges, state[EDGE_PROGRAM] = None, 0
        notes = self._run.compile().notes
        state[PROGRAM], state[PROGRAM_WORDS] = self._run.addresses
        return notes

    @property
    def payloads(self) -> Payloads | None:
        return self._holdings.payloads

    def attend(self, need: int) -> None:
        state = self.exchange.state
        payloads = self.payloads
        if need == AFTER_RECEIVING and payloads:
            payloads.open_incoming()
        elif need == BEFORE_COMPUTING:
            if payloads:
                payloads.open_outgoing()
            self._watch()
        elif need == EDGE_KERNEL:
            self._send_along_edges(may_skip=False)
        elif need == RECOVERY:
            kernel = self._along_edges if self._along_edges and state[ALONG_EDGES] else self._run
            fault, state[STATUS] = kernel.fault(state[STATUS]), 0
            if not isinstance(fault, Fault):
                raise fault
            self._recover(fault.site, state[VERTEX])

    def _send_along_edges(self, may_skip: bool) -> None:
        self._along_edges = self._run.variant(may_skip)
        self.exchange.state[EDGE_PROGRAM] = self._along_edges.addresses[0]

    def _recover(self, site: Site, index: int) -> None:
        """Make room for the vertex to run again, or raise its error."""
        compiled_requests.forget(self._context.requests, index)
        if site.reason == SKIPS_AN_EDGE:
            return self._send_along_edges(may_skip=True)
        if self.exchange.state[ALONG_EDGES]:
            self.exchange.state[ALONG_EDGES] = 0
            return
        if self._holdings.make_room(site.reason):
            return
        asker = self.exchange.state[SUPERSTEP], index
        if site.reason == NOT_HELD:
            return self._ids.fetch(asker)
        if site.reason == NO_SUCH_VERTEX and self._ids.look_up(asker):
            return self._run.refresh()
        in_reach = len(self._job.ids) * self._program.reads_edges  # each new try may be a search of them all
        if site.reason == compiled_requests.REQUESTS_FULL:
            self._context.requests = self._holdings.more_requests()
        elif site.reason == MAPS_FULL and (capacity := self._context.id_maps.capacity) < MOST_MAPS:
            self._context.id_maps = new_id_maps(len(self._job.ids), max(2 * capacity, 4))
        elif site.reason == BUFFER_FULL:
            self.exchange.make_room_to_send(max(4 * self.exchange.send_buffer.capacity, 2 * in_reach))
        elif site.reason == HEAP_FULL and len(self._heap) < LARGEST_HEAP:
            size = min(max(4 * len(self._heap), 64 * in_reach), LARGEST_HEAP)
            self._heap = working_array(size, np.uint8, self._job.scratch if size > self._job.memory else None)
        else:
            id = self._job.ids[self._job.partition.first + index]
            where = at_vertex(self._program.name, id, self.exchange.state[SUPERSTEP])
            if site.reason not in (HEAP_FULL, MAPS_FULL, OVERFLOW, TOO_LARGE):  # Python could take for ever over these
                try:  # whose exception says more than machine code can
                    self._replay(index)
                except (Exception, SystemExit) as error:
                    raise blame(error, where) from error
            raise describe_fault(site, where)
        self._bind()

    def _watch(self) -> None:
        for index in self._job.watched.tolist():
            if self.exchange.inbox.due.words[index >> 6].item() >> (index & 63) & 1:
                with suppress(Exception):  # which the machine code is about to raise too
                    self.visits.append(self._replay(index))

    @cached_property
    def _in_python(self) -> python_context.Context:
        outward, inward, shared = self._context.outward, self._context.inward, self.exchange.shared
        return python_context.Context(
            self._job, self._program, outward, inward, self.grouping, self._edge_codes, shared
        )

    def _replay(self, index: int) -> Visit:
        """Run a vertex in Python, to no effect."""
        context, inbox, holdings = self._in_python, self.exchange.inbox, self._holdings
        value, message = self._schemas
        context.set_aggregated(holdings.aggregated)
        context.take_contributions()
        context.begin(self.exchange.state[SUPERSTEP], self.exchange.aggregators)
        context.addresses, context.requests, context.merges, context.last_draw = [], [], [], (-1, -1, 0)
        first = index if inbox.firsts is None else inbox.firsts[index]
        stored = holdings.messages(self.exchange.messages[first : first + int(inbox.counts[index])])
        received = message.to_objects(stored, lambda: context.ids)
        if len(received) > 1 and (fold := fold_for(self._program.combine, message, context.check_combined)):
            received = [fold(received)]
        vertex = Vertex(context)
        vertex._index, [vertex._value] = index, value.to_objects(holdings.values(index), lambda: context.ids)
        return observe(partial(self._program.compute, **self._parameters.values), context, vertex, tuple(received))

    def requests(self) -> Requests:
        return self._holdings.take_requests(self._job, self._notes)

    def contributions(self) -> list[Blobs]:
        return self._holdings.take_contributions()

    def set_aggregated(self, results: list[Blobs]) -> None:
        self._holdings.set_aggregated(results)

    def values(self) -> Any:
        return self._holdings.values()

    def state(self) -> State:
        due, counts, received = self.exchange.contents()
        return State(self.values(), due, counts, self._holdings.messages(received), None, *self.exchange.best_so_far())

    def restore(self, state: State) -> None:
        self._holdings.set_values(state.values)
        self.exchange.refill(state.due, state.counts, self._holdings.handles(state.messages))
        if state.best is not None and state.marks is not None:
            self.exchange.restore_best(state.best, state.marks)


def describe_fault(site: Site, where: str) -> ProgramError:
    kind, _, detail = site.reason.partition(": ")
    lines = [f"{kind} {where}" if detail else f"an exception {where}"]
    if not is_own(site.filename):
        lines.append(quote_code(site.filename, site.line))
    if site.reason == HEAP_FULL:
        detail = f"the vertex made over {LARGEST_HEAP >> 30} GiB of lists, dicts, sets and arrays: use Python mode"
    return ProgramError("\n".join([*lines, detail]).strip())

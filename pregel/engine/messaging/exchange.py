"""One worker's part in moving messages, in both modes: its buffers, and what the native loop needs of Python."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from mapreduce.toolkit.data import Array, Segment, working_array

from ...compiler.kernels import Kernel
from ...compiler.primitives import LANES, Static
from ...model.combining import NO_CONTRIBUTION
from ...results import statistics
from ...storage.edges import BY_WEIGHT, IN, OUT, Edges
from ...storage.partitions import block_shift, count_blocks
from ..editing import RowEdits
from ..protocol import Assignment, MessageBuffers
from . import aggregators, bands, best_first, phases, receiving, reports, sending, shared_values, superstep, tiles
from .combiners import ByFunction, Combiner, FloatSum, IntegerSum
from .inbox import Inbox, add_all, members, new_vertex_set, put_to_sleep, set_members
from .logs import MappedLogs
from .pending import SPARSE, TOUCHED, Pending
from .recent import Recent, new_recent
from .sending import BroadcastArray, Outbox, SendBuffer
from .snapshots import Snapshot

if TYPE_CHECKING:
    from .relay import Payloads, Relay

# Up to this many messages, or this share of the edges, pushing in case it is wanted costs less than being asked to.
PUSH_UNASKED, SHARE_UNASKED = 2048, 1 / 128
SHARE_FOR_COPIES, COPIES_FOR_A_VERTEX = 1 / 4, 4  # at most, in `bands`: of the budget; and what makes a pass pay
MOST_SUPERSTEPS = 1 << 12  # in a row, without the driver
PATIENCE_NANOSECONDS = 100_000_000  # after which the driver is due, for progress, checkpoints and Ctrl-C
OPERATIONS = {"sum": aggregators.SUM, "min": aggregators.MIN, "max": aggregators.MAX}


class Mode(Protocol):
    @property
    def payloads(self) -> Payloads | None: ...

    def attend(self, need: int) -> None:
        """Meet one of the needs that depend on how vertices are run."""


class Exchange:
    def __init__(
        self, job: Assignment, outward: Edges, inward: Edges, dtype: np.dtype[Any], combiner: Combiner | None
    ) -> None:
        self.job, self._dtype, self._combiner = job, dtype, combiner
        self._edges = {OUT: outward, IN: inward}
        self.buffers = job.buffers or MessageBuffers.for_one_worker(job)
        self._relay = self._new_relay()
        self._slots: dict[int, Array] = {}  # on several nodes: those of the other ends of the edges, by direction
        size = job.partition.last - job.partition.first
        firsts = np.zeros(size, np.int64) if combiner is None else None
        # Native code takes these two `LANES` at a time, and so may pass their ends.
        counts = np.zeros(size + LANES, np.uint32 if combiner is None else np.uint8)[:size]
        self.inbox, self.messages = Inbox(size, counts, firsts, new_vertex_set(size)), np.zeros(size + LANES, dtype)
        self.send_buffer = SendBuffer(np.empty(0, np.int64), np.empty(0, dtype), 0)
        self.current = np.zeros(1, np.int64)
        self._state = np.zeros(superstep.STATE_SIZE, np.int64)
        self.state = self._state.data  # which gives an item much faster than the array does
        self._use_messages(self.messages)
        add_all(self.inbox.due, size)
        self.wake_all = Snapshot(self.inbox.due.words, self.inbox.due.summary).restore
        self.broadcast_arrays: list[dict[int, BroadcastArray]] = [{}, {}]
        self.logs = MappedLogs(job, self.buffers, dtype, isinstance(combiner, FloatSum | IntegerSum))
        self.aggregators = self._new_aggregators()
        self.shared = shared_values.open_shared_values(job, self.buffers)
        self.table = self._open_table()
        self.window = np.array(best_first.FIRST_WINDOW)
        self._pending, self.schedule = self._new_pending()
        self._recent = self._new_recent()
        self.outboxes = self._new_outbox(), self._new_outbox()
        self.history = np.empty((MOST_SUPERSTEPS, statistics.AGGREGATED + self.aggregators.count))
        self._tiles = self._no_tiles()
        self._unedited_tiles: dict[int, Segment] = {}
        self._edited_tiles: dict[int, tiles.EditedTiles] = {}
        self.derived = dict(job.partition.derived)
        self._phase_addresses = np.zeros(len(phases.KERNELS), np.int64)
        self._loop = Kernel(superstep.advance, self._new_loop())
        self._loop.compile()

    def _new_relay(self) -> Relay | None:
        if self.job.link is None:
            return None
        from .relay import Relay

        return Relay(self.job, self.buffers, self.job.link)

    def restart(self, job: Assignment) -> None:
        """After a run that ended well. Slots are emptied before each use anyway."""
        self.job, self.state[superstep.IN_FLIGHT], self.state[superstep.MASTER] = job, 0, 0
        if self._relay:
            self._relay.restart()
            self.state[superstep.PULLED_WAYS] = self.state[superstep.STRETCH] = 0

    def starting_contents(self) -> list[tuple[Array, Any]]:
        """The arrays that a run leaves changed, each with what it holds at the start."""
        signal = self.table.signals[self.job.worker * reports.SIGNALS + reports.SUPERSTEP :][:1]
        pairs = [(signal, 0), (self.inbox.counts, 0), (self.aggregators.results, self.aggregators.identities)]
        if pending := self._pending:
            own = self._combined_here()
            pairs += [(pending.messages[own], pending.combiner.identity), (pending.marks[own], 0), (pending.count, 0)]
        if self._recent:
            pairs.append((self._recent.words, 0))
        return [*pairs, (self.schedule.counts, 0), (self.window, best_first.FIRST_WINDOW)] if self.schedule else pairs

    @property
    def progress(self) -> Array:
        return self._state

    def _is_tiled(self) -> bool:
        is_sum = isinstance(self._combiner, FloatSum | IntegerSum)
        return is_sum and tiles.are_worthwhile(len(self.job.ids), self.job.num_edges)

    def _has_bands(self) -> bool:
        """Unlike tiles, they cannot follow edits."""
        return len(self.job.ids) > bands.MOST_CACHED and self._edges[OUT].ends is None

    def _no_tiles(self) -> list[Any] | None:
        if not self._is_tiled():
            return None
        return [
            bands.no_bands(self._dtype) if self._has_bands() else tiles.no_tiles(self._edges[OUT].ends is not None)
        ] * 2

    def follow_edits(self, job: Assignment, edges: dict[int, Edges], done: dict[int, RowEdits]) -> None:
        """Between two supersteps, when no message is in flight. From here on all is as on the changed graph."""
        is_first, has_moved = (
            self._edges[OUT].ends is None,
            any(self._edges[way].starts is not edges[way].starts for way in edges),
        )
        had_bands = self._has_bands()
        self.job, self._edges, self.derived, self._slots = job, edges, {}, {}
        if self._relay:
            self._relay.forget_mirrors()
        for outbox in self.outboxes:
            outbox.outward, outbox.inward, outbox.weights = self._unweighted(OUT), self._unweighted(IN), self._weights()
        has_changed = self._is_tiled() != (self._tiles is not None) or had_bands
        if has_changed or self._relay:  # whose slots move
            self._edited_tiles, self.state[superstep.TILED_WAYS] = {}, 0
        self._tiles = self._no_tiles()
        for way in (OUT, IN):
            if self._tiles and self.state[superstep.TILED_WAYS] & way:
                if made := self._unedited_tiles.pop(way, None):
                    self._edited_tiles[way] = tiles.EditedTiles(made, edges[way], len(job.ids), job.folder)
                self._tiles[way - OUT] = self._edited_tiles[way].apply(done.get(way ^ 3, done[OUT]))
        if is_first or has_changed:
            self.bind()
        elif has_moved:
            self.phases.refix(0, self._messaging())
        self.phases.refix(2, self._tiles and tuple(self._tiles))
        self._loop.refix(0, self._new_loop())

    def _new_aggregators(self) -> aggregators.Aggregators:
        operations, part, total = self.job.program.get().aggregators.values(), self.job.partition, len(self.job.ids)
        identities, shift = np.array([NO_CONTRIBUTION[each] for each in operations], float), block_shift(total)
        codes = np.array([OPERATIONS[each] for each in operations], np.int64)
        partials = np.tile(identities, -(part.first - part.last >> shift))
        blocks = part.first >> shift, count_blocks(total), shift
        return aggregators.Aggregators(len(codes), codes, identities, partials, identities.copy(), *blocks)

    def _open_table(self) -> reports.Reports:
        workers = len(self.buffers.nodes)
        size = reports.size_of_reports(workers, self.aggregators.blocks * self.aggregators.count)
        if shared := self.buffers.reports:
            shared.reserve(size)
        table = reports.open_reports(shared.map(writable=True) if shared else bytearray(size), self.job.worker, workers)
        table.signals[self.job.worker * reports.SIGNALS + reports.PROCESS] = os.getpid()
        return table

    def _combined_here(self) -> slice:
        """The vertices whose places in `Pending` are used. The others take no memory."""
        return slice(self.job.partition.first, self.job.partition.last) if self._relay else slice(None)

    def _new_pending(self) -> tuple[Pending | None, best_first.Schedule | None]:
        if self._combiner is None or not self._combiner.exact:
            return None, None
        is_ordered, reach = self.job.program.get().best_first, len(self.job.ids) + 1
        arrays = np.empty(reach, self._dtype), np.zeros(reach, np.uint8)
        arrays[0][self._combined_here()] = self._combiner.identity
        is_sparse = self.job.num_edges * (1 if self.job.directed else 2) <= SPARSE * reach
        touched = np.empty(reach, np.uint32), np.zeros(1, np.int64)
        pending = Pending(self._combiner, Static(is_ordered), *arrays, *touched, is_sparse)
        if not is_ordered:
            return pending, None
        lists = np.empty(self.inbox.size + 1, np.uint32), np.zeros(2, np.int64)
        return pending, best_first.Schedule(
            pending, self.window, *lists, self._unweighted(OUT), self.job.partition.first
        )

    def _new_recent(self) -> Recent | None:
        if self._pending is None or self._relay is None:
            return None
        return new_recent(self.inbox.size, len(self._edges[OUT].others), len(self.job.ids), self._dtype)

    def _unweighted(self, way: int) -> Edges:
        """So that one kernel serves graphs with weights and without."""
        return Edges(self._edges[way].starts, self._edges[way].others, None, self._edges[way].ends)

    def _pulled(self, way: int) -> Edges:
        """The edges over which such a broadcast is pulled, with slots for their other ends."""
        edges = self._unweighted(way ^ 3)
        return Edges(edges.starts, self._slots.get(way if self.job.directed else OUT, edges.others), None, edges.ends)

    def _weights(self) -> tuple[Array, Array] | None:
        """Outward and inward, if a broadcast by weight can be pulled."""
        weights = self._edges[OUT].weights, self._edges[IN].weights
        return weights if isinstance(self._combiner, FloatSum) and weights[0] is not None else None

    def _new_outbox(self) -> Outbox:
        job, size, shift = self.job, self.inbox.size, self.aggregators.shift
        owners = np.searchsorted(job.bounds[1:], np.arange(self.aggregators.blocks) << shift, "right")
        unused = BroadcastArray(np.empty(1, self._dtype), np.empty(1, np.uint8))
        return Outbox(
            combiner=self._combiner,
            first=job.partition.first,
            size=size,
            outward=self._unweighted(OUT),
            inward=self._unweighted(IN),
            forward=unused,
            backward=unused,
            by_weight=unused,
            weights=self._weights(),
            senders=np.empty(size, np.uint32 if size <= 1 << 29 else np.int64),
            best=np.zeros(1, self._dtype),
            counters=np.zeros(sending.COUNTERS, np.int64),
            owners=owners.astype(np.uint8),
            shift=shift,
            workers=self.table.workers,
            cursors=np.zeros(self.table.workers, np.int64),
            pending=self._pending,
            recent=self._recent,
        )

    @property
    def _unasked(self) -> int:
        return max(PUSH_UNASKED, int(SHARE_UNASKED * self.job.num_edges)) if self.table.workers > 1 else 0

    def _new_loop(self) -> superstep.Loop:
        job = self.job
        push_cost, vertex_cost = superstep.COSTS_COMBINED_BY_SENDERS if self._pending else superstep.COSTS_THROUGH_LOGS
        return superstep.Loop(
            state=self._state,
            phases=self._phase_addresses,
            table=self.table,
            mapped_logs=self.logs.native.places,
            aggregators=self.aggregators,
            history=self.history.reshape(-1),
            window=self.window,
            shared=shared_values.as_bytes(self.shared),
            size=self.inbox.size,
            edges_in_a_pull=job.num_edges * (1 if job.directed else 2),
            cost_of_vertices=vertex_cost * len(job.ids),
            push_cost=push_cost,
            push_unasked=self._unasked,
            is_combined=self._combiner is not None,
            is_best_first=self.schedule is not None,
            is_spread=self.buffers.reports is None,
        )

    def _messaging(self) -> phases.Messaging:
        job, bests, vacant = self.job, None, np.array([len(self.job.ids)], np.uint32)
        if self._pending is not None:
            bests = self.table.words[reports.BEST :].view(self._dtype)[:: 8 * reports.WIDTH // self._dtype.itemsize]
        receiver = receiving.Receiver(self._combiner, self.inbox, job.worker, job.partition.first, self.current, vacant)
        sides = receiver, self.messages[:0], self.outboxes, (self._pulled(OUT), self._pulled(IN)), self.logs.native
        return phases.Messaging(self._state, self.table, bests, *sides, self.schedule, self.aggregators.shift)

    def bind(self) -> list[Any]:
        """Compile a combiner now, so that the run can still turn to Python. Gives its notes."""
        first = superstep.READ_LOGS if isinstance(self._combiner, ByFunction) else superstep.BEGIN
        arguments = self._messaging(), self.send_buffer, self._tiles and tuple(self._tiles)
        self.phases = Kernel(phases.KERNELS[first], *arguments)
        notes = self.phases.compile().notes
        self._phase_kernels, self._phase_addresses[:] = {first: self.phases}, 0
        self._phase_addresses[first], self.state[superstep.PHASE_WORDS] = self.phases.addresses
        return notes

    def open_broadcasts(self, directions: Iterable[int]) -> None:
        """Make ready for broadcasts in these directions. All workers do so before the same superstep."""
        total, part, new = len(self.job.ids) + 1, self.job.partition, set(directions) - self.broadcast_arrays[0].keys()
        for way in new:
            for parity, outbox in enumerate(self.outboxes):
                segment = self.buffers.broadcast_arrays[self.buffers.nodes[self.job.worker]][parity][way]
                segment.reserve(total * (self._dtype.itemsize + 1), sparse=self._relay is not None)
                memory = segment.map(writable=True, whole=self._relay is None)
                messages = np.frombuffer(memory, self._dtype, total)
                if self._combiner is not None and self._combiner.identity is not None:
                    messages[part.first : part.last] = messages[-1] = self._combiner.identity
                slots = BroadcastArray(messages, np.frombuffer(memory, np.uint8, total, messages.nbytes))
                self.broadcast_arrays[parity][way] = slots
                setattr(outbox, {OUT: "forward", IN: "backward", BY_WEIGHT: "by_weight"}[way], slots)
            if self._relay:
                even, odd = (each[way] for each in self.broadcast_arrays)
                self._relay.open_broadcasts(way, even, odd, self._combiner and self._combiner.identity)
        if new:
            self.phases.refix(0, self._messaging())

    def make_room_to_send(self, capacity: int) -> None:
        self.send_buffer = SendBuffer(np.empty(capacity, np.int64), np.empty(capacity, self._dtype), capacity)
        self.phases.refix(1, self.send_buffer)

    # Supersteps.

    def run(self, mode: Mode, first: int, stop: int | None) -> bool:
        """Supersteps from `first`, up to `stop` at most; or with no `stop`, only the receiving for `first`.

        Gives False if another worker failed. Raises `Fault` if the combiner does.
        """
        state, now = self.state, time.monotonic_ns()
        state[superstep.PHASE], state[superstep.SUPERSTEP], state[superstep.ROWS] = superstep.RECEIVE, first, 0
        state[superstep.STOP], state[superstep.RECEIVE_ONLY] = min(stop or 0, first + MOST_SUPERSTEPS), stop is None
        patience = PATIENCE_NANOSECONDS * (3 if self._relay else 1)  # a call through Ray takes milliseconds
        state[superstep.STARTED], state[superstep.DEADLINE] = now, now + patience
        state[superstep.NANOSECONDS] = state[superstep.BYTES] = 0
        need = superstep.ABANDONED
        try:
            while (need := self._loop()) > superstep.ABANDONED:
                if need in (superstep.REMOTE_MESSAGES, superstep.EARLY_SLOTS, superstep.REMOTE_REPORTS):
                    if not self._cross_nodes(need, mode):
                        break
                elif need < superstep.AFTER_RECEIVING:
                    self._provide(need, state[superstep.AMOUNT])
                else:
                    mode.attend(need)
        finally:
            if need != superstep.DONE:
                self.table.signals[self.job.worker * reports.SIGNALS + reports.GONE] = 1
                if self.job.link:
                    self.job.link.give_up()
        return need == superstep.DONE

    def last_reports(self) -> Array:
        """Each worker's, of the superstep before."""
        return self.table.words.reshape(2, -1, reports.WIDTH)[~self.state[superstep.SUPERSTEP] & 1]

    def _cross_nodes(self, need: int, mode: Mode) -> bool:
        """False if another worker has failed."""
        from .relay import Abandoned

        assert self._relay is not None
        with suppress(Abandoned):
            if need == superstep.REMOTE_REPORTS:
                self._meet(self._relay)
            elif need == superstep.EARLY_SLOTS:
                self._offer(self._relay, self.state[superstep.AMOUNT])
            else:
                self._bring(self._relay, mode.payloads)
            return True
        return False

    def _offer(self, relay: Relay, ready: int) -> None:
        """The slots of so many vertices, if they are likely to be pulled, as the last superstep's were."""
        number = self.state[superstep.SUPERSTEP]
        counters = self.outboxes[number & 1].counters
        if self.state[superstep.PULLED_WAYS] and counters[sending.IN_SLOTS] * self.inbox.size > self._unasked * ready:
            relay.offer_slots(number, int(counters[sending.WAYS]), ready)

    def _meet(self, relay: Relay) -> None:
        state, parity = self.state, self.state[superstep.SUPERSTEP] & 1
        if not state[superstep.LATE]:
            self._offer(relay, self.inbox.size)
            relay.end_offers()
            self.job.crossed.append((state[superstep.SUPERSTEP], relay.take_count()))
        relay.share_reports(self.table, self.aggregators, parity)
        if self.shared and not state[superstep.LATE]:
            self.bring_values(parity + 1)
            relay.wait_for_node()

    def _bring(self, relay: Relay, payloads: Payloads | None) -> None:
        state, ways = self.state, self.state[superstep.PULLED_WAYS]
        for way in relay.unopened(ways):
            self._slots[way] = relay.open_mirrors(way, self._unweighted(way ^ 3), self.derived)
            self.phases.refix(0, self._messaging())
        relay.bring(state[superstep.SUPERSTEP] - 1, self.last_reports(), ways, self.logs, payloads)
        needs_all = state[superstep.ATTENDED] or state[superstep.RECEIVE_ONLY] or self.schedule  # before any runs
        state[superstep.STRETCH] = 0 if needs_all else relay.stretch_for(ways, self.inbox.size)

    def bring_values(self, number: int) -> None:
        """Other nodes', as they are at the start of that superstep."""
        assert self.shared is not None and self._relay is not None
        self._relay.bring_values(number & 1, self.shared.odd if number & 1 else self.shared.even)

    def _provide(self, need: int, amount: int) -> None:
        parity = self.state[superstep.SUPERSTEP] & 1
        if need == superstep.PHASE_KERNEL:
            kernel = self._phase_kernels[amount] = self.phases.sibling(phases.KERNELS[amount])
            self._phase_addresses[amount] = kernel.addresses[0]
        elif need == superstep.PHASE_FAULT:
            raise self._phase_kernels[self.state[superstep.PHASE]].fault(amount)
        elif need == superstep.LOG_ROOM:
            self.logs.make_room(parity, int(self.outboxes[parity].counters[sending.CHUNKS]), amount)
        elif need == superstep.LOG_MAPPED:
            self.logs.map_again(1 - parity, amount)
        elif need == superstep.LAYOUT:
            self.logs.open_layout(amount, self.outboxes[parity])
        elif need == superstep.INBOX_ROOM:
            self._hold(amount)
        else:
            self._open_tiles(OUT if amount & OUT & ~self.state[superstep.TILED_WAYS] else IN)

    def _hold(self, count: int) -> None:
        if count > len(self.messages):
            self._use_messages(working_array(count + count // 4, self._dtype, self.job.folder))

    def _use_messages(self, messages: Array) -> None:
        self.messages = messages
        self.state[superstep.INBOX_CAPACITY], self.state[superstep.INBOX_ADDRESS] = len(messages), messages.ctypes.data

    def _open_tiles(self, way: int) -> None:
        assert self._tiles is not None
        edges, total, has_bands = self._pulled(way), len(self.job.ids), self._has_bands()
        if (key := ("tiles", way, self._relay and tuple(self.buffers.nodes))) not in self.derived:
            self.derived[key] = (bands.make_bands if has_bands else tiles.make_tiles)(edges, total, self.job.folder)
        if has_bands:
            spare_bytes = int(min(SHARE_FOR_COPIES * self.job.memory, COPIES_FOR_A_VERTEX * 8 * total))
            self._tiles[way - OUT] = bands.open_bands(self.derived[key], edges, total, self._dtype, spare_bytes)
        else:
            self._tiles[way - OUT] = tiles.open_tiles(self.derived[key], edges, total)
        self._unedited_tiles[way] = self.derived[key]
        self.state[superstep.TILED_WAYS] |= way
        self.phases.refix(2, tuple(self._tiles))

    # What the partition has received.

    def is_any_due(self) -> bool:
        return int(np.bitwise_count(self.inbox.due.words.view(np.uint64)).sum()) > 1  # one member ends a search

    def contents(self) -> tuple[Array, Array, Array]:
        """Which vertices are due, how many messages each has received, and those messages."""
        counts, size = self.inbox.counts, self.inbox.size
        received = self.messages[: counts.sum()] if self._combiner is None else self.messages[:size][counts > 0]
        return members(self.inbox.due, size), counts, received

    def refill(self, due: Array, counts: Array, received: Array) -> None:
        set_members(self.inbox.due, due)
        self.inbox.counts[:] = counts
        if self._combiner is None:
            self.inbox.firsts[:] = np.cumsum(counts) - counts
            self._hold(len(received))
            self.messages[: len(received)] = received
        else:
            self.messages[: len(counts)][counts > 0] = received

    def drop(self, vertices: Array) -> Array:
        """Put these to sleep, with no messages. Gives how many each had."""
        dropped = self.inbox.counts[vertices]
        if self._combiner is None and dropped.any():  # the others' messages must close up
            due, counts, received = self.contents()
            kept = np.ones(len(due), bool)
            kept[vertices] = False
            self.refill(due & kept, counts * kept, received[np.repeat(kept, counts)])
        elif len(awake := vertices[self.inbox.due.words[vertices >> 6] >> (vertices & 63) & 1 == 1]):
            self.inbox.counts[awake] = 0
            Kernel(put_to_sleep)(self.inbox, awake, len(awake))
        return dropped

    def best_so_far(self) -> tuple[Array, Array] | tuple[None, None]:
        """Under `best_first`: each vertex's best message, and its marks."""
        if self.schedule is None:
            return None, None
        own = slice(self.job.partition.first, self.job.partition.last)
        return self.schedule.pending.messages[own], self.schedule.pending.marks[own] & (0xFF ^ best_first.LISTED)

    def restore_best(self, messages: Array, marks: Array) -> None:
        assert self.schedule is not None
        pending, first = self.schedule.pending, self.job.partition.first
        touched, held = (first + np.flatnonzero(marks & mark) for mark in (TOUCHED, best_first.HELD))
        pending.messages[first : first + len(marks)], pending.marks[first : first + len(marks)] = messages, marks
        pending.marks[held] |= best_first.LISTED
        pending.touched[: len(touched)], pending.count[0] = touched, len(touched)
        self.schedule.waiting[: len(held)], self.schedule.counts[:] = held, len(held)

"""The phases of a superstep that touch messages. Each is a kernel, and says which phase comes next."""

from __future__ import annotations

from typing import Any

from ...compiler.primitives import Array, Native, at_address, select
from ...storage.edges import BY_WEIGHT, IN, OUT, Edges
from . import edge_slots, receiving, reports, sending, superstep
from .combiners import FloatSum, IntegerSum
from .receiving import Receiver
from .reports import Reports
from .sending import CHUNK, HEADER, Log, Outbox, SendBuffer
from .superstep import INBOX_ADDRESS, INBOX_CAPACITY, PHASE, PULLED_WAYS, SUPERSTEP, UNPULLED, need

__native__ = True

SHARE_BEFORE_EDGE_SLOTS = 128  # one in so many of a partition's edges


class Logs(Native):
    """Every worker's, as this process has them mapped."""

    places: Array  # for each parity and worker, an address and a number of chunks
    layouts: Array  # for each worker, the place of the layout of its edge slots; or None
    like: Log
    entry_size: int
    workers: int

    def of(self, parity: int, worker: int) -> Any:
        place = self.places[2 * (parity * self.workers + worker) :]
        entries = at_address(self.like.targets, place[0]), at_address(self.like.messages, place[0] + 4)
        return Log(entries[0], entries[1], place[1], None if self.layouts is None else self.layouts[4 * worker :])


class Messaging(Native):
    state: Array
    table: Reports
    bests: Array  # each report's `BEST`, as a message
    receiver: Receiver
    like_messages: Array
    outboxes: tuple[Outbox, Outbox]
    pulled: tuple[Edges, Edges]  # for broadcasts outward and inward, with slots for their other ends
    logs: Logs
    schedule: Any  # under `best_first`
    block_shift: int

    @property
    def parity(self) -> Any:
        return self.state[SUPERSTEP] & 1

    @property
    def messages(self) -> Any:
        return at_address(self.like_messages, self.state[INBOX_ADDRESS])

    def outbox(self, parity: int) -> Any:
        return select(parity == 0, self.outboxes[0], self.outboxes[1])

    def sender(self) -> Any:
        return self.outbox(self.parity), self.logs.of(self.parity, self.table.worker)

    def each_log(self, start: int, stop: int, visit: Any) -> None:
        """`visit(log, chunks, chunks)` in the senders' order, given the fields of a report that hold those, or -1."""
        parity, table = 1 - self.parity, self.table
        for worker in range(table.workers):
            report = table.of(parity, worker)
            if report[reports.RECEIVERS] >> table.worker % sending.RECEIVER_BITS & 1:
                visit(self.logs.of(parity, worker), report[start] if start >= 0 else 0, report[stop])


def read_logs(own: Messaging, buffer: SendBuffer, tiles: Any) -> Any:
    """Everything that was logged comes before anything from a slot, so that the order is the same for any workers."""
    state, receiver, messages, pending = own.state, own.receiver, own.messages, own.outboxes[0].pending
    if receiver.combiner is None:
        return _read_uncombined(own)

    if own.logs.layouts is not None:
        for worker in range(own.table.workers):
            has_slots = own.table.of(1 - own.parity, worker)[reports.RECEIVERS] & sending.HAS_EDGE_SLOTS
            if has_slots and not own.logs.layouts[4 * worker]:
                return need(state, superstep.LAYOUT, worker)
    is_sum = isinstance(receiver.combiner, (FloatSum, IntegerSum))
    is_dense = is_sum and own.table.total(1 - own.parity, reports.MESSAGES) > receiver.vacant[0]

    def read(log: Log, start: int, stop: int) -> None:
        if isinstance(receiver.combiner, (FloatSum, IntegerSum)) and is_dense:
            receiving.add_log(receiver, messages, log, start, stop)
        elif own.schedule is None:
            receiving.combine_log(receiver, messages, log, start, stop)
        else:
            receiving.offer_log(receiver, pending, log, start, stop)

    if is_sum and is_dense:
        receiving.start_totals(receiver, messages, (0, receiver.inbox.size))
    for pushed in range(1 if state[PULLED_WAYS] else 2):
        own.each_log(reports.LOGGED_CHUNKS if pushed else -1, reports.LOGGED_CHUNKS + pushed, read)
    if is_sum and is_dense:
        receiving.wake_by_totals(receiver, messages, (0, receiver.inbox.size))
    if receiver.combiner.exact and own.schedule is None:
        receiving.take_pending(receiver, messages, pending)
    state[PHASE] = superstep.PULL if state[PULLED_WAYS] else superstep.RECEIVED


def _read_uncombined(own: Messaging) -> Any:
    state, receiver = own.state, own.receiver
    if not state[superstep.COUNTED]:
        own.each_log(-1, reports.ALL_CHUNKS, lambda log, _, chunks: receiving.count_log(receiver, log, chunks))
        if (count := receiving.make_places(receiver.inbox)) > state[INBOX_CAPACITY]:
            state[superstep.COUNTED] = 1
            return need(state, superstep.INBOX_ROOM, count)
    messages = own.messages
    own.each_log(-1, reports.ALL_CHUNKS, lambda log, _, chunks: receiving.place_log(receiver, messages, log, chunks))
    state[PHASE], state[superstep.COUNTED] = superstep.RECEIVED, 0


def _pulled_from(own: Messaging, outbox: Outbox, way: int) -> Any:
    return select(way == OUT, (own.pulled[0], outbox.forward), (own.pulled[1], outbox.backward))


def pull(own: Messaging, buffer: SendBuffer, tiles: Any) -> Any:
    state, table, receiver, parity, ways = own.state, own.table, own.receiver, 1 - own.parity, own.state[PULLED_WAYS]
    if receiver.combiner is None:
        edges, broadcasts = _pulled_from(own, own.outbox(parity), ways)
        count = min(table.total(parity, reports.MESSAGES), edges.starts[receiver.inbox.size]) + 1
        if count > state[INBOX_CAPACITY]:
            return need(state, superstep.INBOX_ROOM, count)
        receiving.pull_each(receiver.inbox, edges, broadcasts, own.messages)
    elif tiles is not None and ways & (OUT | IN) & ~state[superstep.TILED_WAYS]:
        return need(state, superstep.TILES, ways)
    else:
        size = receiver.inbox.size
        first = size - (state[UNPULLED] or size)
        last = min(first + (state[superstep.STRETCH] or size), size)
        _pull_combined(own, parity, ways, tiles, (first, last))
        state[UNPULLED] = size - last
        if first:
            state[PHASE], state[superstep.VERTEX] = superstep.COMPUTE, receiver.inbox.due.following(first)
            return None
    state[PHASE] = superstep.RECEIVED


def _pull_combined(own: Messaging, parity: int, ways: int, tiles: Any, rows: tuple[int, int]) -> None:
    table, receiver, outbox, combiner = own.table, own.receiver, own.outbox(parity), own.receiver.combiner
    best, doubt = combiner.identity, isinstance(combiner, IntegerSum) or table.union(parity, reports.IDENTITY_SENT) != 0
    if combiner.exact:
        for worker in range(table.workers):
            best = combiner.combine(best, own.bests[parity * table.workers + worker])
        if own.schedule is None and not rows[0]:  # what was pushed in case it was wanted
            receiving.take_pending(receiver, own.messages, outbox.pending)
    for way in range(OUT, IN + 1):
        if ways & way:
            edges, broadcasts = _pulled_from(own, outbox, way)
            if own.schedule is not None:
                receiving.pull_better(receiver, outbox.pending, edges, broadcasts, best, doubt)
            elif tiles is not None:
                own_tiles = select(way == OUT, tiles[0], tiles[1])
                receiving.pull_tiled(receiver, own.messages, rows, edges, broadcasts, own_tiles, doubt)
            else:
                receiving.pull_combined(receiver, own.messages, rows, edges, broadcasts, best, doubt)
    if outbox.weights is not None and ways & BY_WEIGHT:
        receiving.pull_by_weight(receiver, own.messages, rows, own.pulled[0], outbox.weights[1], outbox.by_weight)


def begin(own: Messaging, buffer: SendBuffer, tiles: Any) -> None:
    state, table, inbox, parity = own.state, own.table, own.receiver.inbox, own.parity
    if own.schedule is not None:
        own.schedule.admit(inbox, own.messages, table.of(parity, table.worker), table.reals_of(parity, table.worker))
    sending.reset(own.outbox(parity))
    state[superstep.VERTEX] = first = inbox.due.following(0)
    state[superstep.FIRST_BLOCK] = state[superstep.LAST_BLOCK] = (
        min(first, inbox.size - state[UNPULLED]) >> own.block_shift
    )
    state[superstep.ACTIVE] = state[superstep.AWAKE] = state[superstep.PAYLOAD_BYTES] = 0
    state[PHASE], state[superstep.PUSHED], state[superstep.LATE] = superstep.COMPUTE, 0, 0
    state[superstep.ALONG_EDGES] = 0
    if state[superstep.ATTENDED]:
        need(state, superstep.BEFORE_COMPUTING, 0)


def _suits_edge_slots(own: Messaging, outbox: Outbox, buffer: SendBuffer) -> Any:
    """Whether enough compiled vertices have sent along their edges, for the rest to be likely to."""
    state, counters, edges = own.state, outbox.counters, outbox.outward
    if edges.ends is not None or counters[sending.EDGE_HEADER] or counters[sending.POSTED]:
        return False
    count, passed, total = state[superstep.BUFFERED], edges.start(state[superstep.VERTEX]), edges.start(outbox.size)
    sent = counters[sending.LOGGED] + count
    is_dense = sent * edge_slots.MOST_SLOTS_FOR_A_MESSAGE >= passed and sent * SHARE_BEFORE_EDGE_SLOTS >= total
    goes_on = state[superstep.PROGRAM] and not state[superstep.STATUS] and 2 * passed < total
    return goes_on and is_dense and count > 0 and edge_slots.follow_edges(buffer.addresses, count, edges.others, passed)


def _takes_edge_slots(own: Messaging, outbox: Outbox, buffer: SendBuffer, has_layout: bool) -> Any:
    """Making their layout costs more than one superstep saves, so it waits for a second that they suit."""
    state, mark = own.state, own.state[superstep.SUPERSTEP] + 1
    if (not has_layout and state[superstep.FIRST_SUITED] == mark) or not _suits_edge_slots(own, outbox, buffer):
        return False
    if state[superstep.FIRST_SUITED]:
        return True
    state[superstep.FIRST_SUITED] = mark
    return False


def post(own: Messaging, buffer: SendBuffer, tiles: Any) -> Any:
    state, (outbox, log) = own.state, own.sender()
    if log.layout is not None and _takes_edge_slots(own, outbox, buffer, log.layout[0] != 0):
        chunks = sending.chunks_for_edge_slots(outbox, own.logs.entry_size)
        room = chunks * (CHUNK - HEADER) + state[superstep.BUFFERED]
        if not log.layout[0]:
            return need(state, superstep.LAYOUT, own.table.worker)
        if outbox.lacks_room(log, room):
            return need(state, superstep.LOG_ROOM, room + room // 8)
        sending.post(outbox, buffer, log, state[superstep.BUFFERED])
        edge = outbox.outward.start(state[superstep.VERTEX])
        sending.claim_edge_slots(outbox, log, chunks, edge_slots.layout_at(log.layout).moves, edge)
        state[PHASE], state[superstep.ALONG_EDGES] = superstep.COMPUTE, 1
        return None
    counters, amount = outbox.counters, sending.post(outbox, buffer, log, state[superstep.BUFFERED])
    if outbox.combiner is None and amount == sending.PUSH_FIRST:
        if outbox.lacks_room(log, counters[sending.IN_SLOTS]):
            return need(state, superstep.LOG_ROOM, counters[sending.IN_SLOTS])
        sending.push(outbox, log)
        counters[sending.LOGGED] += counters[sending.IN_SLOTS]
        counters[sending.IN_ORDER], counters[sending.IN_SLOTS] = 1, 0
    elif amount:
        need(state, superstep.LOG_ROOM, amount)
    else:
        state[PHASE] = superstep.COMPUTE


def seal(own: Messaging, buffer: SendBuffer, tiles: Any) -> Any:
    """Close the log, and report what was sent. It comes again after a push."""
    state, table, parity, (outbox, log) = own.state, own.table, own.parity, own.sender()
    counters, report, pushed = outbox.counters, table.of(parity, table.worker), state[superstep.PUSHED]
    if not outbox.logs_at_once() and table.workers > 1 and outbox.lacks_room(log, outbox.pending.count[0]):
        return need(state, superstep.LOG_ROOM, outbox.pending.count[0])
    if log.layout is not None and counters[sending.EDGE_HEADER]:
        sending.close_edge_slots(outbox, log, own.like_messages)
    chunks = report[reports.ALL_CHUNKS] = sending.seal(outbox, log)
    entries = (
        chunks * (CHUNK - HEADER) - counters[sending.UNUSED] + (outbox.pending.count[0] if outbox.is_exact() else 0)
    )
    slots = counters[sending.SENDERS] if counters[sending.IN_SLOTS] and not pushed else 0
    report[reports.BYTES] = (entries + slots) * own.logs.entry_size - 4 * slots + state[superstep.PAYLOAD_BYTES]
    report[reports.RECEIVERS], state[PHASE] = counters[sending.RECEIVERS], superstep.WAIT
    if pushed:
        return None
    report[reports.MESSAGES] = counters[sending.LOGGED] + counters[sending.IN_SLOTS]
    report[reports.IN_SLOTS], report[reports.WAYS] = counters[sending.IN_SLOTS], counters[sending.WAYS]
    report[reports.LOGGED_CHUNKS], report[reports.IDENTITY_SENT] = chunks, counters[sending.IDENTITY_SENT]
    if outbox.is_exact():
        own.bests[parity * table.workers + table.worker] = outbox.best[0]
        table.reals_of(parity, table.worker)[reports.LOWEST_SENT] = outbox.combiner.rank(outbox.best[0])
    state[PHASE] = superstep.REPORT


def push(own: Messaging, buffer: SendBuffer, tiles: Any) -> Any:
    outbox, log = own.sender()
    if outbox.logs_at_once() and outbox.lacks_room(log, outbox.counters[sending.IN_SLOTS]):
        return need(own.state, superstep.LOG_ROOM, outbox.counters[sending.IN_SLOTS])
    sending.push(outbox, log)
    own.state[PHASE], own.state[superstep.PUSHED] = superstep.SEAL, 1


KERNELS = {
    superstep.READ_LOGS: read_logs,
    superstep.PULL: pull,
    superstep.BEGIN: begin,
    superstep.POST: post,
    superstep.SEAL: seal,
    superstep.PUSH: push,
}

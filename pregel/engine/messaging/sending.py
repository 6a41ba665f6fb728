"""Native code that takes buffered messages to where their receivers will look.

A vertex's first broadcast goes to its slot in a broadcast array, from which neighbours can pull it.
Anything else goes to a log, in chunks that each belong to one receiving worker, or in its `edge_slots`.
"""

from __future__ import annotations

from typing import Any

from ...compiler.primitives import Array, Native, address_of, prefetch, select
from ...storage.edges import BY_WEIGHT, IN, OUT, Edges
from . import edge_slots
from .combiners import identical
from .edge_slots import WINDOW, WINDOW_BITS
from .inbox import FEW_VERTICES

__native__ = True

# A chunk's first two entries are its header: the receiving worker, and where its entries end.
CHUNK, HEADER = 512, 2
# One with this for its worker stands before edge slots, and gives the chunks to the next, and a range of windows.
EVERY_WORKER = 1 << 31
SENDERS, IN_SLOTS, WAYS, IDENTITY_SENT, POSTED, CHUNKS, LOGGED, IN_ORDER, RECEIVERS, UNUSED = range(10)
EDGE_HEADER, EDGE_PROGRESS = 10, 11  # the entry that follows the header of the edge slots, or 0; and their progress
COUNTERS, COUNTERS_OF_SLOTS = EDGE_PROGRESS + edge_slots.PROGRESS, 4
PUSH_FIRST = -1
LOOK_AHEAD, SENDERS_AHEAD = 24, 8  # messages, and senders, between a prefetch and its use
RECEIVER_BITS = 62  # further workers share a bit
HAS_EDGE_SLOTS = 1 << RECEIVER_BITS  # beside those bits


class SendBuffer(Native):
    """Messages in the order of sending. An address is a vertex, or `~(sender << 2 | directions)`."""

    addresses: Array
    messages: Array
    capacity: int


class BroadcastArray(Native):
    """A slot for each vertex of the graph; or on several nodes, for the node's own and its `mirrors`."""

    messages: Array
    flags: Array


class Log(Native):
    targets: Array
    messages: Array
    chunks: int
    layout: Array = None  # the place of that of its edge slots, if it may have any


class Outbox(Native):
    combiner: Any
    first: int
    size: int
    outward: Edges
    inward: Edges
    forward: BroadcastArray
    backward: BroadcastArray
    by_weight: BroadcastArray
    weights: Any  # outward and inward; None unless floats are summed over a graph with weights
    senders: Array  # those with a slot, in order, as `vertex << 3 | ways`
    best: Array  # of the messages in slots, and under `best_first` of all
    counters: Array
    owners: Array  # the worker of each block
    shift: int
    workers: int
    cursors: Array  # the next entry of each worker's open chunk
    pending: Any  # with an exact combiner
    recent: Any  # then too, on several nodes: for other workers' vertices, which `pending` does not have

    def is_exact(self) -> Any:
        return self.combiner is not None and self.combiner.exact

    def logs_at_once(self) -> Any:
        return not self.is_exact() or self.recent is not None

    def append(self, log: Log, target: int, message: Any) -> Any:
        """Gives its place."""
        worker = self.owners[target >> self.shift]
        at = self.cursors[worker]
        if at & (CHUNK - 1) == 0:
            at = self.counters[CHUNKS] * CHUNK
            self.counters[CHUNKS] += 1
            self.counters[RECEIVERS] |= 1 << worker % RECEIVER_BITS
            log.targets[at], log.targets[at + 1] = worker, CHUNK
            at += HEADER
        prefetch(log.targets, at + 64)
        log.targets[at], log.messages[at] = target, message
        self.cursors[worker] = at + 1
        return at

    def emit(self, log: Log, target: int, message: Any) -> None:
        if not self.is_exact():
            self.append(log, target, message)
        elif self.recent is None or 0 <= target - self.first < self.size:
            self.pending.offer(target, message)
        else:
            self.recent.send(self, log, target, message)

    def reach(self, vertex: int, ways: int) -> Any:
        outward = self.outward.degree(vertex) if ways & (OUT | BY_WEIGHT) else 0
        return outward + (self.inward.degree(vertex) if ways & IN else 0)

    def place(self, vertex: int, ways: int, message: Any, counters: Array, best: Array) -> None:
        """Put a broadcast in its sender's slot. Vertices must come in order, and each at most once.

        The last two are this outbox's, or copies of them.
        """
        slot, degree = self.first + vertex, self.reach(vertex, ways)
        if not degree:
            return
        if ways & OUT:
            self.forward.messages[slot], self.forward.flags[slot] = message, 1
        if ways & IN:
            self.backward.messages[slot], self.backward.flags[slot] = message, 1
        if self.weights is not None and ways & BY_WEIGHT:
            self.by_weight.messages[slot], self.by_weight.flags[slot] = message, 1
        self.senders[counters[SENDERS]] = vertex << 3 | ways
        counters[SENDERS] += 1
        counters[IN_SLOTS] += degree
        counters[WAYS] |= ways
        if self.has_identity() and identical(message, self.combiner.identity):
            counters[IDENTITY_SENT] = 1
        if self.is_exact():
            best[0] = self.combiner.better(best[0], message)

    def spread(self, log: Log, edges: Edges, vertex: int, message: Any) -> None:
        for at in range(edges.start(vertex), edges.stop(vertex)):
            self.emit(log, edges.others[at], message)

    def lacks_room(self, log: Log, messages: int) -> Any:
        free = (log.chunks - self.counters[CHUNKS] - self.workers) * (CHUNK - HEADER)
        return messages > max(free, 0)

    def has_identity(self) -> Any:
        return self.combiner is not None and self.combiner.identity is not None


def _better(outbox: Outbox, best: Any, message: Any) -> Any:
    return outbox.combiner.better(best, message) if outbox.is_exact() and outbox.pending.best_first else best


def post(outbox: Outbox, buffer: SendBuffer, log: Log, count: int) -> int:
    """Gives 0 when done; or PUSH_FIRST, or the room that it needs, and is then called again.

    Uncombined messages arrive in the order of sending. So before the first is logged, the
    broadcasts so far are pushed, and from then on all are logged.
    """
    counters, uncombined = outbox.counters, outbox.combiner is None
    at, sent, need, best = counters[POSTED], 0, 0, outbox.best[0]
    if outbox.logs_at_once() and outbox.lacks_room(log, count - at):
        return count - at
    while at < count:
        address, message = buffer.addresses[at], buffer.messages[at]
        if outbox.is_exact():
            outbox.pending.warm(buffer.addresses[min(at + LOOK_AHEAD, count - 1)])
        if outbox.recent is not None:
            outbox.recent.warm(buffer.addresses[min(at + LOOK_AHEAD, count - 1)])
        vertex, ways = ~address >> 2, ~address & 3
        if uncombined and not counters[IN_ORDER]:
            if address >= 0 or (counters[SENDERS] > 0 and outbox.senders[counters[SENDERS] - 1] >> 3 == vertex):
                need = PUSH_FIRST
                break
            outbox.place(vertex, ways, message, counters, outbox.best)
        elif address >= 0:
            outbox.emit(log, address, message)
            sent, best = sent + 1, _better(outbox, best, message)
        else:
            degree = outbox.reach(vertex, ways)
            if outbox.logs_at_once() and outbox.lacks_room(log, degree + count - at):
                need = degree + count - at
                break
            if ways & OUT:
                outbox.spread(log, outbox.outward, vertex, message)
            if ways & IN:
                outbox.spread(log, outbox.inward, vertex, message)
            sent, best = sent + degree, _better(outbox, best, message) if degree else best
        at += 1
    counters[POSTED], outbox.best[0] = at if need else 0, best
    counters[LOGGED] += sent
    return need


def chunks_for_edge_slots(outbox: Outbox, entry_size: int) -> Any:
    return 8 * (outbox.outward.start(outbox.size) + WINDOW) // (CHUNK * entry_size) + 2


def claim_edge_slots(outbox: Outbox, log: Log, chunks: int, moves: Array, edge: int) -> None:
    """For the edges from this one on. The log must have room."""
    counters, progress, header = outbox.counters, outbox.counters[EDGE_PROGRESS:], seal(outbox, log) * CHUNK
    log.targets[header], log.targets[header + 1], log.targets[header + 2] = EVERY_WORKER, chunks, edge >> WINDOW_BITS
    counters[EDGE_HEADER] = header + CHUNK
    counters[CHUNKS] += chunks
    counters[RECEIVERS] = 2 * HAS_EDGE_SLOTS - 1
    counters[UNUSED] += chunks * (CHUNK - HEADER)
    progress[edge_slots.MOVES_ADDRESS] = address_of(moves)
    progress[edge_slots.FIRST] = progress[edge_slots.FILLED] = edge & -WINDOW
    _find_edge_slots(outbox, log)


def _find_edge_slots(outbox: Outbox, log: Log) -> None:
    """They move when the log grows."""
    address = address_of(log.targets[outbox.counters[EDGE_HEADER] :])
    outbox.counters[EDGE_PROGRESS + edge_slots.MESSAGES_ADDRESS] = address


def close_edge_slots(outbox: Outbox, log: Log, like_messages: Array) -> None:
    _find_edge_slots(outbox, log)
    counters, progress = outbox.counters, outbox.counters[EDGE_PROGRESS:]
    windows = (progress[edge_slots.FILLED] + WINDOW - 1) >> WINDOW_BITS
    end = min(windows << WINDOW_BITS, outbox.outward.start(outbox.size))
    edge_slots.own_slots(progress, like_messages).vacate(progress[edge_slots.FILLED], end)
    log.targets[counters[EDGE_HEADER] - CHUNK + 3], counters[EDGE_HEADER] = windows, 0
    counters[LOGGED] += progress[edge_slots.SENT]
    counters[UNUSED] -= progress[edge_slots.SENT]


def push(outbox: Outbox, log: Log) -> None:
    """Send the messages in slots along their edges. The log must have room."""
    count = outbox.counters[SENDERS]
    for at in range(count):
        vertex, ways = outbox.senders[at] >> 3, outbox.senders[at] & 7
        if outbox.size > FEW_VERTICES:
            ahead = outbox.senders[min(at + SENDERS_AHEAD, count - 1)] >> 3
            prefetch(outbox.outward.others, outbox.outward.start(ahead))
        if ways & OUT:
            outbox.spread(log, outbox.outward, vertex, outbox.forward.messages[outbox.first + vertex])
        if ways & IN:
            outbox.spread(log, outbox.inward, vertex, outbox.backward.messages[outbox.first + vertex])
        if outbox.weights is not None and ways & BY_WEIGHT:
            message = outbox.by_weight.messages[outbox.first + vertex]
            for edge in range(outbox.outward.start(vertex), outbox.outward.stop(vertex)):
                outbox.append(log, outbox.outward.others[edge], message * outbox.weights[0][edge])


def seal(outbox: Outbox, log: Log) -> int:
    """Log what is pending for other workers, for which there must be room, and close the chunks. Gives their number."""
    if not outbox.logs_at_once() and outbox.workers > 1:
        pending, kept = outbox.pending, 0
        for at in range(pending.count[0]):
            target = pending.touched[at]
            if 0 <= target - outbox.first < outbox.size:
                pending.touched[kept], kept = target, kept + 1
            else:
                outbox.append(log, target, pending.messages[target])
                pending.release(target)
        pending.count[0] = kept
    for worker in range(outbox.workers):
        end = outbox.cursors[worker] & (CHUNK - 1)
        if end:
            log.targets[outbox.cursors[worker] - end + 1] = end
            outbox.counters[UNUSED] += CHUNK - end
        outbox.cursors[worker] = 0
    return outbox.counters[CHUNKS]


def _vacate(outbox: Outbox, broadcasts: BroadcastArray, slot: int) -> None:
    broadcasts.flags[slot] = 0
    if outbox.has_identity():
        broadcasts.messages[slot] = outbox.combiner.identity


def _vacate_all(outbox: Outbox, broadcasts: BroadcastArray) -> None:
    for slot in range(outbox.first, outbox.first + outbox.size):
        broadcasts.flags[slot] = 0
    if outbox.has_identity():
        for slot in range(outbox.first, outbox.first + outbox.size):
            broadcasts.messages[slot] = outbox.combiner.identity


def reset(outbox: Outbox) -> None:
    """Empty the slots that were filled two supersteps ago, when these arrays were last used."""
    if 4 * outbox.counters[SENDERS] > outbox.size:  # then it is quicker to empty every slot
        for way in range(OUT, IN + 1):
            if outbox.counters[WAYS] & way:
                _vacate_all(outbox, select(way == OUT, outbox.forward, outbox.backward))
        if outbox.weights is not None and outbox.counters[WAYS] & BY_WEIGHT:
            _vacate_all(outbox, outbox.by_weight)
    else:
        for at in range(outbox.counters[SENDERS]):
            slot, ways = outbox.first + (outbox.senders[at] >> 3), outbox.senders[at] & 7
            if ways & OUT:
                _vacate(outbox, outbox.forward, slot)
            if ways & IN:
                _vacate(outbox, outbox.backward, slot)
            if outbox.weights is not None and ways & BY_WEIGHT:
                _vacate(outbox, outbox.by_weight, slot)
    for counter in range(COUNTERS):
        outbox.counters[counter] = 0
    if outbox.is_exact():
        outbox.best[0] = outbox.combiner.identity
    if outbox.recent is not None:
        outbox.recent.begin_superstep()

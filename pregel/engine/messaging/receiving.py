"""Native code that fills a partition's inbox, from logs and from broadcast arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...compiler.primitives import (
    LANES,
    Array,
    Native,
    address_of,
    at_address,
    embed,
    fill_lanes,
    kind,
    lanes_unlike,
    local,
    prefetch,
    select,
    shift_right,
    trailing_zeros,
    unpack_lanes,
)
from ...storage.edges import Edges
from .bands import MOST_CACHED, Bands
from .combiners import STREAM_AHEAD, Row, identical
from .edge_slots import BAND_BITS, layout_at, vacant
from .inbox import Inbox
from .pending import Pending
from .sending import CHUNK, EVERY_WORKER, HEADER, LOOK_AHEAD, BroadcastArray, Log
from .tiles import LINE, Tiles

__native__ = True

ONE = np.ones(1)
LOG_AHEAD = 128  # entries
Rows = tuple[int, int]  # a range of the partition, which begins where a band of tiles would


class Receiver(Native):
    combiner: Any
    inbox: Inbox
    worker: int
    first: int
    current: Array  # the vertex whose messages are being combined, for an error
    vacant: Array  # the number of each broadcast array's last slot, which belongs to no vertex

    def attend(self, vertex: int) -> None:
        if self.combiner.can_fail:
            self.current[0] = vertex

    def deliver(self, messages: Array, vertex: int, message: Any) -> None:
        if self.inbox.counts[vertex]:
            self.attend(vertex)
            messages[vertex] = self.combiner.combine(messages[vertex], message)
        else:
            messages[vertex], self.inbox.counts[vertex] = message, 1
            self.inbox.due.add(vertex)

    def read(self, log: Log, start: int, stop: int, wanted: Array, visit: Any, visit_slot: Any = None) -> None:
        """Visit this worker's entries in a range of chunks. A visit will use its vertex's item of `wanted`."""
        chunk = start * CHUNK
        while chunk < stop * CHUNK:
            if log.targets[chunk] == self.worker:
                end = chunk + log.targets[chunk + 1]
                for at in range(chunk + HEADER, end):
                    prefetch(log.targets, at + LOG_AHEAD, False)
                    prefetch(wanted, log.targets[min(at + LOOK_AHEAD, end - 1)] - self.first)
                    visit(log.targets[at] - self.first, log.messages[at])
            elif log.layout is not None and log.targets[chunk] == EVERY_WORKER:
                messages = at_address(wanted, address_of(log.targets[chunk + CHUNK :]))
                self._read_slots(log.layout, messages, (log.targets[chunk + 2], log.targets[chunk + 3]), visit_slot)
                chunk += (log.targets[chunk + 1] - 1) * CHUNK
            chunk += CHUNK

    def _read_slots(self, place: Array, messages: Array, windows: tuple[int, int], visit: Any) -> None:
        for band in range(self.first >> BAND_BITS, ((self.first + self.inbox.size - 1) >> BAND_BITS) + 1):
            layout_at(place).read(messages, windows, band + self.worker, (band << BAND_BITS) - self.first, visit)


# With a combiner.


def combine_log(receiver: Receiver, messages: Array, log: Log, start: int, stop: int) -> None:
    def deliver(vertex: int, message: Any) -> None:
        receiver.deliver(messages, vertex, message)

    def deliver_slot(vertex: int, message: Any) -> None:
        if not identical(message, vacant(message)):
            deliver(vertex, message)

    receiver.read(log, start, stop, messages, deliver, deliver_slot)


def add_log(receiver: Receiver, totals: Array, log: Log, start: int, stop: int) -> None:
    """For a sum of many messages, between `start_totals` and `wake_by_totals`. It touches half as much memory."""

    def add(vertex: int, message: Any) -> None:
        receiver.attend(vertex)
        total = totals[vertex] = receiver.combiner.combine(totals[vertex], message)
        if identical(total, receiver.combiner.identity):
            receiver.inbox.counts[vertex] = 1

    def add_slot(vertex: int, message: Any) -> None:
        if kind(message) is float:  # a vacant slot changes no total, and no other leaves the identity
            totals[vertex] += message
        elif message != vacant(message):
            add(vertex, message)

    receiver.read(log, start, stop, totals, add, add_slot)


def _any_sender(broadcasts: BroadcastArray, edges: Edges, vertex: int) -> Any:
    return any(broadcasts.flags[edges.others[at]] for at in range(edges.start(vertex), edges.stop(vertex)))


def _wake(receiver: Receiver, totals: Array, first: int, doubt: bool, edges: Any, broadcasts: Any) -> None:
    """Those of the `LANES` vertices from `first` that have a message.

    Testing a flag on each edge doubles the time of a pull, so silent senders' slots hold the identity.
    Flags are read only where the total is the identity and, given `doubt`, may yet be a message.
    """
    inbox = receiver.inbox
    present = shift_right(-1, max(first + LANES - inbox.size, 0))
    woken = present & (lanes_unlike(totals[first:], receiver.combiner.identity) | lanes_unlike(inbox.counts[first:], 0))
    unsure = present & ~woken if doubt else 0
    while edges is not None and unsure:
        woken |= _any_sender(broadcasts, edges, first + trailing_zeros(unsure)) << trailing_zeros(unsure)
        unsure &= unsure - 1
    unpack_lanes(inbox.counts[first:], woken)
    inbox.due.add_word(first, woken)


def start_totals(receiver: Receiver, totals: Array, rows: Rows) -> None:
    """The identity, for each vertex that has no message yet."""
    counts, identity = receiver.inbox.counts, receiver.combiner.identity
    for first in range(rows[0], rows[1], LANES):
        if lanes_unlike(counts[first:], 0):
            for vertex in range(first, first + LANES):
                totals[vertex] = select(counts[vertex] != 0, totals[vertex], identity)
        else:
            fill_lanes(totals[first:], identity)


def wake_by_totals(
    receiver: Receiver, totals: Array, rows: Rows, doubt: bool = False, edges: Any = None, broadcasts: Any = None
) -> None:
    for first in range(rows[0], rows[1], LANES):
        _wake(receiver, totals, first, doubt, edges, broadcasts)


def _warm(receiver: Receiver, rows: Rows, broadcasts: BroadcastArray) -> None:
    """The slots were written by other cores, and come over faster in order than at random."""
    for slot in range(0, 0 if rows[0] else min(receiver.vacant[0], MOST_CACHED), LINE):
        prefetch(broadcasts.messages, slot)


def _row(receiver: Receiver, edges: Edges, broadcasts: BroadcastArray, vertex: int) -> Any:
    return Row(broadcasts.messages, edges.others[edges.start(vertex) :], edges.degree(vertex), receiver.vacant)


def take_pending(receiver: Receiver, messages: Array, pending: Pending) -> None:
    for at in range(pending.count[0]):
        target = pending.touched[at]
        receiver.deliver(messages, target - receiver.first, pending.messages[target])
        pending.release(target)
    pending.count[0] = 0


def offer_log(receiver: Receiver, pending: Pending, log: Log, start: int, stop: int) -> None:
    first = receiver.first
    receiver.read(log, start, stop, pending.messages[first:], lambda own, message: pending.offer(first + own, message))


def pull_better(
    receiver: Receiver, pending: Pending, edges: Edges, broadcasts: BroadcastArray, best: Any, doubt: bool
) -> None:
    """Under `best_first`. A vertex that has had as good a message as any in the slots does not look at them."""
    combiner, size, looking = receiver.combiner, receiver.inbox.size, local(0, LANES)
    for first in range(0, size, LANES):
        count = 0
        for vertex in range(first, min(first + LANES, size)):
            looking[count] = vertex
            count += pending.may_take(receiver.first + vertex, best) & (edges.degree(vertex) > 0)
        for at in range(count):
            prefetch(edges.others, edges.start(looking[at]))
        for at in range(count):
            vertex = looking[at]
            total = combiner.gather(_row(receiver, edges, broadcasts, vertex), best)
            if not identical(total, combiner.identity) or (doubt and _any_sender(broadcasts, edges, vertex)):
                pending.offer(receiver.first + vertex, total)


def pull_combined(
    receiver: Receiver, messages: Array, rows: Rows, edges: Edges, broadcasts: BroadcastArray, best: Any, doubt: bool
) -> None:
    """Under an exact combiner, `best` is that of all the slots."""
    combiner, inbox = receiver.combiner, receiver.inbox
    if combiner.identity is None:
        for vertex in range(rows[0], rows[1]):
            for at in range(edges.start(vertex), edges.stop(vertex)):
                if broadcasts.flags[edges.others[at]]:
                    receiver.deliver(messages, vertex, broadcasts.messages[edges.others[at]])
        return
    _warm(receiver, rows, broadcasts)
    for first in range(rows[0], rows[1], LANES):
        any_logged = lanes_unlike(inbox.counts[first:], 0) != 0
        for vertex in range(first, min(first + LANES, inbox.size)):
            receiver.attend(vertex)
            total = combiner.gather(_row(receiver, edges, broadcasts, vertex), best)
            if any_logged and inbox.counts[vertex]:
                total = combiner.combine(messages[vertex], total)
            messages[vertex] = total
        _wake(receiver, messages, first, doubt, edges, broadcasts)


def pull_by_weight(
    receiver: Receiver, totals: Array, rows: Rows, edges: Edges, weights: Array, broadcasts: BroadcastArray
) -> None:
    """Only a silent sender's slot holds the identity, which must stay so whatever the weight.

    Multiplied, it gives a zero or NaN. So a sum that is neither is right, and the others are made again with care.
    """
    identity = receiver.combiner.identity
    _warm(receiver, rows, broadcasts)
    start_totals(receiver, totals, rows)
    for vertex in range(rows[0], rows[1]):
        row, own = _row(receiver, edges, broadcasts, vertex), weights[edges.start(vertex) :]
        total = _sum_of_products(row, own, identity, lambda message, weight: message * weight)
        if not abs(total) > 0 and row.size:
            total = _sum_of_products(row, own, identity, lambda m, w: select(identical(m, identity), m, m * w))
        totals[vertex] += total
    wake_by_totals(receiver, totals, rows, True, edges, broadcasts)


def _sum_of_products(row: Row, weights: Array, identity: float, times: Any) -> Any:
    """As `FloatSum.gather`."""

    def product(at: int) -> Any:
        return times(row.fetch(at), weights[at])

    def product_or_identity(at: int) -> Any:
        return times(row.fetch_or_identity(at), select(at < row.size, weights[at:], embed(ONE))[0])

    a, b, c, d, at = identity, identity, identity, identity, 0
    while at + 4 < row.size:
        prefetch(weights, at + STREAM_AHEAD // 2, False)
        prefetch(row.others, at + STREAM_AHEAD, False)
        a, b, c, d, at = a + product(at), b + product(at + 1), c + product(at + 2), d + product(at + 3), at + 4
    a, b = a + product_or_identity(at), b + product_or_identity(at + 1)
    return (a + b) + ((c + product_or_identity(at + 2)) + (d + product_or_identity(at + 3)))


def pull_tiled(
    receiver: Receiver,
    messages: Array,
    rows: Rows,
    edges: Edges,
    broadcasts: BroadcastArray,
    tiles: Tiles | Bands,
    doubt: bool,
) -> None:
    """As `pull_combined`, for a sum."""
    combiner = receiver.combiner

    def add(vertex: int, message: Any) -> None:
        receiver.attend(vertex)
        messages[vertex] = combiner.combine(messages[vertex], message)

    start_totals(receiver, messages, rows)
    tiles.gather(broadcasts.messages, messages, rows, add)
    wake_by_totals(receiver, messages, rows, doubt, edges, broadcasts)


# Without one, each vertex's messages lie together, and the vertices in order.


def count_log(receiver: Receiver, log: Log, chunks: int) -> None:
    inbox = receiver.inbox

    def count(vertex: int, message: Any) -> None:
        if inbox.counts[vertex] == 0:
            inbox.due.add(vertex)
        inbox.counts[vertex] += 1

    receiver.read(log, 0, chunks, inbox.counts, count)


def make_places(inbox: Inbox) -> int:
    """Turn the counts into places, to be counted up again. Gives the number of messages."""
    total, vertex = 0, inbox.due.following(0)
    while vertex < inbox.size:
        inbox.firsts[vertex], total = total, total + inbox.counts[vertex]
        inbox.counts[vertex] = 0
        vertex = inbox.due.following(vertex + 1)
    return total


def place_log(receiver: Receiver, messages: Array, log: Log, chunks: int) -> None:
    inbox = receiver.inbox

    def place(vertex: int, message: Any) -> None:
        messages[inbox.firsts[vertex] + inbox.counts[vertex]] = message
        inbox.counts[vertex] += 1

    receiver.read(log, 0, chunks, inbox.firsts, place)


def pull_each(inbox: Inbox, edges: Edges, broadcasts: BroadcastArray, messages: Array) -> None:
    """Writes one place past the last message."""
    total = 0
    for vertex in range(inbox.size):
        first = total
        for at in range(edges.start(vertex), edges.stop(vertex)):
            prefetch(edges.others, at + STREAM_AHEAD, False)
            sender = edges.others[at]
            messages[total] = broadcasts.messages[sender]
            total += broadcasts.flags[sender]
        if total > first:
            inbox.firsts[vertex], inbox.counts[vertex] = first, total - first
            inbox.due.add(vertex)

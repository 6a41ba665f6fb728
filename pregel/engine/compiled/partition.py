"""The native loop that runs a program on the due vertices of a partition.

A vertex changes nothing until its call returns. So after a failure it can run again: with more
room, or in Python, to say what went wrong.
"""

from __future__ import annotations

from typing import Any

from ...compiler.primitives import (
    Array,
    Native,
    at_address,
    call_by_name,
    kind,
    local,
    on_failure,
    prefetch,
    select,
    use_heap,
)
from ...storage.edges import OUT, Edges
from ..messaging import edge_slots
from ..messaging.combiners import identical
from ..messaging.inbox import FEW_VERTICES, Inbox, list_due
from ..messaging.sending import COUNTERS_OF_SLOTS, EDGE_PROGRESS, IN_ORDER, Outbox, SendBuffer
from ..messaging.superstep import (
    ACTIVE,
    AWAKE,
    BUFFERED,
    COUNTED_BY_VERTICES,
    INBOX_ADDRESS,
    INBOX_CAPACITY,
    LAST_BLOCK,
    SUPERSTEP,
    UNPULLED,
    VERTEX,
)
from .vertex import CompiledVertex, Context, Messages

__native__ = True

POST_AFTER = 1 << 14  # messages; they are still in the cache when they are posted
AT_ONCE, FAR_APART = 128, 4  # vertices
EDGES_IN_A_LINE = 16


class IdParameter(Native):
    dense: int


def _copy(source: Any, target: Any, count: int) -> None:
    if count:  # unrolled, so that the slots can live in registers
        target[count - 1] = source[count - 1]
        _copy(source, target, count - 1)


def _arguments(ids: Any, values: Any) -> Any:
    if len(values) == 0:
        return ()
    first = ids.at(values[0].dense) if kind(values[0]) is IdParameter else values[0]
    return (first,) + _arguments(ids, values[1:])  # noqa: RUF005


def _is_broadcast(buffer: SendBuffer, start: int, stop: int, edges: Edges, vertex: int) -> Any:
    """Whether a vertex sent one and the same message along each of its edges, as a broadcast does faster."""
    if stop - start != edges.degree(vertex):
        return False
    targets, first = edges.others[edges.start(vertex) - start :], buffer.messages[start]
    return all(
        (buffer.addresses[at] == targets[at]) & identical(buffer.messages[at], first) for at in range(start, stop)
    )


def _warm(context: Context, values: Array, due: Array, count: int) -> None:
    """Vertices, or their edges, that lie far apart would each wait for memory in turn."""
    outward, are_far = context.outward, due[count] - due[0] > FAR_APART * count
    if are_far or (
        context.reads_own_edges and outward.start(due[count]) - outward.start(due[0]) > EDGES_IN_A_LINE * count
    ):
        for at in range(count):
            prefetch(values, due[at])
            prefetch(outward.others, outward.start(due[at]))
            if outward.weights is not None and are_far and context.reads_own_edges:
                prefetch(outward.weights, outward.start(due[at]))


def _loaded(array: Array, count: int) -> Any:
    return () if count == 0 else _loaded(array, count - 1) + (array[count - 1],)  # noqa: RUF005


class Tally(Native):
    """What the vertices count. It is kept in registers, and written out when the loop ends or fails."""

    progress: Any
    counters: Any  # of the outbox
    best: Any
    block: Any
    partials: Any  # of that block's aggregators

    def enter_block(self, context: Context, block: int) -> None:
        self.block[0] = block
        _copy(context.partials[block * len(context.aggregators) :], self.partials, len(context.aggregators))

    def leave_block(self, context: Context) -> None:
        _copy(self.partials, context.partials[self.block[0] * len(context.aggregators) :], len(context.aggregators))

    def load(self, context: Context, progress: Array, outbox: Outbox) -> None:
        _copy(progress, self.progress, COUNTED_BY_VERTICES)
        _copy(outbox.counters, self.counters, COUNTERS_OF_SLOTS)
        self.progress[BUFFERED] = 0
        self.enter_block(context, progress[VERTEX] >> context.shift)

    def save(self, context: Context, progress: Array, outbox: Outbox) -> None:
        _copy(self.progress, progress, COUNTED_BY_VERTICES)
        _copy(self.counters, outbox.counters, COUNTERS_OF_SLOTS)
        outbox.best[0], progress[LAST_BLOCK] = self.best[0], self.block[0] + 1
        self.leave_block(context)


def run_vertices(
    compute: Any,
    names: Any,
    parameters: Any,
    context: Context,
    inbox: Inbox,
    values: Array,
    progress: Array,
    buffer: SendBuffer,
    heap: Array,
    heap_size: int,
    outboxes: tuple[Outbox, Outbox],
    like_messages: Array,
    due: Array,
    may_skip: bool | None,
) -> None:
    """Runs from `progress[VERTEX]` until the last vertex that has its messages, or until it is time to post.

    Unless `may_skip` is None, it sends to edge slots.
    """
    superstep, messages = progress[SUPERSTEP], at_address(like_messages, progress[INBOX_ADDRESS])
    outbox = select(superstep & 1 == 0, outboxes[0], outboxes[1])
    aggregators, arguments = len(context.aggregators), _arguments(context.ids, parameters)
    aggregated, in_order = _loaded(context.aggregated, aggregators), outbox.counters[IN_ORDER]
    done, at, count, ready = local(0, COUNTED_BY_VERTICES), 0, 0, inbox.size - progress[UNPULLED]
    tally = Tally(done, local(0, COUNTERS_OF_SLOTS), local(outbox.best[0]), local(0), local(0.0, aggregators))
    tally.load(context, progress, outbox)
    slots = None if may_skip is None else edge_slots.own_slots(outbox.counters[EDGE_PROGRESS:], like_messages)
    on_failure(Tally.save, tally, context, progress, outbox)

    def may_hold(waiting: int) -> Any:
        """An uncombined message must not overtake those that are bound for the log."""
        return outbox.combiner is not None or (waiting | in_order) == 0

    while done[VERTEX] < ready and done[BUFFERED] < POST_AFTER:
        at, count = 0, list_due(inbox, due, AT_ONCE, done[VERTEX])
        while due[count - 1] >= ready:
            count -= 1
        if inbox.size > FEW_VERTICES and slots is None:
            _warm(context, values, due, count)
        while (at < count) & (done[BUFFERED] < POST_AFTER):
            index = done[VERTEX] = due[at]
            use_heap(heap, heap_size)
            if context.message.is_rich:
                first = inbox.firsts[index]
                received = context.message.received(
                    messages[first:], inbox.counts[index], progress[INBOX_CAPACITY] - first
                )
            elif inbox.firsts is None:
                received = Messages(context.message, messages[index:], inbox.counts[index] & 1)
            else:
                received = Messages(context.message, messages[inbox.firsts[index] :], inbox.counts[index])
            if aggregators and index >> context.shift != tally.block[0]:
                tally.leave_block(context)
                tally.enter_block(context, index >> context.shift)
            value = local(context.value.decode(values[index]) if context.value.is_rich else values[index])
            halted, start, partials = local(False), done[BUFFERED], local(0.0, aggregators)
            buffered, ways, held = local(start), local(0), local(buffer.messages[0])
            _copy(tally.partials, partials, aggregators)
            cursor = None if slots is None else slots.cursor(context.outward, index, may_skip)
            vertex = CompiledVertex(
                context,
                buffer,
                index,
                superstep,
                aggregated,
                may_hold,
                value,
                halted,
                buffered,
                partials,
                ways,
                held,
                local(0),
                local(0),
                context.typed.begin(),
                cursor,
            )
            call_by_name(compute, (vertex, received), names, arguments)
            if context.value.is_rich:
                values[index] = context.value.pile.replace(values[index], context.value.encode(value[0]))
            else:
                if context.shared is not None and not identical(value[0], values[index]):
                    context.shared.change(superstep, index, value[0])
                values[index] = value[0]
            if len(context.typed.names):
                context.typed.commit(vertex._contributions, index >> context.shift)
            _copy(partials, tally.partials, aggregators)
            inbox.counts[index], end = 0, buffered[0]
            if cursor is not None and cursor.passed[0]:
                if not ways[0] and cursor.is_broadcast():
                    ways[0], held[0] = OUT, cursor.first()
                else:
                    cursor.keep()
            if ways[0]:
                outbox.place(index, ways[0], held[0], tally.counters, tally.best)
            elif end > start and may_hold(start) and _is_broadcast(buffer, start, end, context.outward, index):
                outbox.place(index, OUT, buffer.messages[start], tally.counters, tally.best)
                end = start
            if halted[0]:
                inbox.due.remove(index)
            else:
                done[AWAKE] += 1
            at, done[BUFFERED], done[ACTIVE] = at + 1, end, done[ACTIVE] + 1
        done[VERTEX] = due[at]
    tally.save(context, progress, outbox)

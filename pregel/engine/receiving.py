"""Native code that fills a partition's inbox, from logs and from boards."""

from __future__ import annotations

from typing import Any

from ..compiler.primitives import Array, Native
from .combiners import Row, identical
from .sending import CHUNK, HEADER, Board, Log
from .structures import Edges, Inbox

__native__ = True

LOOK_AHEAD = 48  # edges between a prefetch and its use


class Receiver(Native):
    combiner: Any
    inbox: Inbox
    worker: int
    first: int
    current: Array  # the vertex whose messages are being combined, for an error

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

    def read(self, log: Log, start: int, stop: int, visit: Any) -> None:
        """Visit this worker's entries in a range of chunks."""
        for chunk in range(start * CHUNK, stop * CHUNK, CHUNK):
            if log.targets[chunk] == self.worker:
                for at in range(chunk + HEADER, chunk + log.targets[chunk + 1]):
                    visit(log.targets[at] - self.first, log.messages[at])


# With a combiner.


def combine_log(receiver: Receiver, messages: Array, log: Log, start: int, stop: int) -> None:
    receiver.read(log, start, stop, lambda vertex, message: receiver.deliver(messages, vertex, message))


def _any_sender(board: Board, edges: Edges, vertex: int) -> Any:
    return any(board.flags[edges.others[at]] for at in range(edges.starts[vertex], edges.starts[vertex + 1]))


def pull_combined(
    receiver: Receiver, messages: Array, edges: Edges, board: Board, bests: Array, workers: int, doubt: bool
) -> None:
    """Testing a flag on each edge doubles the time, so silent senders' slots hold the identity.

    Flags are read only where the result is the identity and, given `doubt`, may yet be a message.
    """
    combiner = receiver.combiner
    best, last = combiner.identity, edges.starts[receiver.inbox.size]
    if combiner.exact:
        for worker in range(workers):
            best = combiner.combine(best, bests[worker])
    for vertex in range(receiver.inbox.size):
        start, end = edges.starts[vertex], edges.starts[vertex + 1]
        if combiner.identity is None:
            for at in range(start, end):
                if board.flags[edges.others[at]]:
                    receiver.deliver(messages, vertex, board.messages[edges.others[at]])
        else:
            receiver.attend(vertex)
            row = Row(board.messages, edges.others[start:], end - start, min(LOOK_AHEAD, last - end))
            total = combiner.gather(row, best)
            if not identical(total, combiner.identity) or (doubt and _any_sender(board, edges, vertex)):
                receiver.deliver(messages, vertex, total)


# Without one, each vertex's messages lie together, and the vertices in order.


def count_log(receiver: Receiver, log: Log, chunks: int) -> None:
    inbox = receiver.inbox

    def count(vertex: int, message: Any) -> None:
        if inbox.counts[vertex] == 0:
            inbox.due.add(vertex)
        inbox.counts[vertex] += 1

    receiver.read(log, 0, chunks, count)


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

    receiver.read(log, 0, chunks, place)


def pull_each(inbox: Inbox, edges: Edges, board: Board, messages: Array) -> None:
    """Writes one place past the last message."""
    total = 0
    for vertex in range(inbox.size):
        first = total
        for at in range(edges.starts[vertex], edges.starts[vertex + 1]):
            sender = edges.others[at]
            messages[total] = board.messages[sender]
            total += board.flags[sender]
        if total > first:
            inbox.firsts[vertex], inbox.counts[vertex] = first, total - first
            inbox.due.add(vertex)

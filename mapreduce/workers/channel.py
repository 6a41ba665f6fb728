"""Messages over a Unix socket: a pickle, and the descriptors of the segments that it mentions.

The two ends take turns, so a read never runs into the next message.
"""

from __future__ import annotations

import os
import select
import socket
import struct
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from ..errors import Error
from ..transport.segments import Segment, pickled, unpickled

HEADER = struct.Struct("QQ")  # the pickle's size, and how many descriptors follow it
BATCH = 250  # the most descriptors that one system call carries; each batch rides on one byte
EAGER_SECONDS = 300e-6
ROOM_FOR_A_BATCH = socket.CMSG_SPACE(4 * BATCH)
NO_SIGPIPE, NOT_INHERITED, TRUNCATED = (
    int(getattr(socket, flag, 0)) for flag in ("MSG_NOSIGNAL", "MSG_CMSG_CLOEXEC", "MSG_CTRUNC")
)


class Message(NamedTuple):
    data: Any
    segments: list[Segment]

    @classmethod
    def of(cls, value: Any) -> Message:
        return cls(*pickled(value))

    def value(self) -> Any:
        return unpickled(*self)


def wait(poller: select.poll, milliseconds: float | None = None) -> list[tuple[int, int]]:
    """Look again and again at first: waking a sleeping core takes longer than a small superstep."""
    until = time.perf_counter() + EAGER_SECONDS
    while not (ready := poller.poll(0)) and time.perf_counter() < until:
        os.sched_yield()
    return ready or poller.poll(milliseconds)


def _patiently(stalled: Callable[[], None] | None, call: Callable[..., Any], *arguments: Any) -> Any:
    """`stalled` is called each time that the socket's own timeout passes, and may raise."""
    while True:
        try:
            return call(*arguments)
        except BlockingIOError:
            if stalled:
                stalled()


def send(channel: socket.socket, message: Message, stalled: Callable[[], None] | None = None) -> None:
    rest = memoryview(HEADER.pack(len(message.data), len(message.segments)) + message.data)
    while rest:
        rest = rest[_patiently(stalled, channel.send, rest, NO_SIGPIPE) :]
    for start in range(0, len(message.segments), BATCH):
        batch = message.segments[start : start + BATCH]
        rights = struct.pack(f"{len(batch)}i", *(segment.descriptor for segment in batch))
        _patiently(stalled, channel.sendmsg, [b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, rights)], NO_SIGPIPE)


def receive(channel: socket.socket, stalled: Callable[[], None] | None = None) -> Message:
    """Raises `EOFError` if the other end has gone."""
    data = bytearray()
    segments: list[Segment] = []
    size = expected = 0
    while len(data) < max(expected, HEADER.size):
        chunk, extras, status, _ = _patiently(stalled, channel.recvmsg, 1 << 16, ROOM_FOR_A_BATCH, NOT_INHERITED)
        for _, _, rights in extras:
            segments += map(Segment, memoryview(rights).cast("i"))
        if status & TRUNCATED:
            raise Error("too many open files: raise the limit, with `ulimit -n`")
        if not chunk:
            raise EOFError
        data += chunk
        if not expected and len(data) >= HEADER.size:
            size, count = HEADER.unpack_from(data)
            expected = HEADER.size + size + -(-count // BATCH)
    return Message(memoryview(data)[HEADER.size : HEADER.size + size], segments)

"""Segments that are on another node, and the calls that read them through Ray's object store."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import ray

from ...errors import Error
from ...transport.segments import Segment
from ..pool import NodeLost
from .segment_store import Handle

# What one reader has in the object store at a time.
LARGEST_PIECE, BYTES_IN_FLIGHT, CALLS_IN_FLIGHT = 8 << 20, 32 << 20, 64
GONE = (ray.exceptions.RayActorError, ray.exceptions.ActorUnschedulableError, ray.exceptions.ObjectLostError)
GONE += (ray.exceptions.OutOfMemoryError,)  # type: ignore[assignment]


class StoreClient:
    """Calls to one node's segment store."""

    def __init__(self, name: str, actor: Any) -> None:
        self.name, self._actor = name, actor

    def start(self, method: str, *arguments: Any) -> Any:
        return getattr(self._actor, method).remote(*arguments)

    def result(self, call: Any) -> Any:
        try:
            return ray.get(call)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except GONE:
            raise loss(self.name) from None
        except ray.exceptions.RayError as error:
            raise Error(f"Ray could not move data between nodes: {error}") from None

    def call(self, method: str, *arguments: Any) -> Any:
        return self.result(self.start(method, *arguments))


def loss(store: str, how: str = "was lost", advice: str = "") -> NodeLost:
    return NodeLost(f"the node {store.partition('/')[0]}", how, advice)


class RemoteSegment(Segment):
    """It can be read but not written. Mapping it makes a copy here."""

    is_remote = True

    def __init__(self, handle: Handle, client: StoreClient) -> None:
        self.handle, self.client, self.folder = handle, client, None

    def __del__(self, close: Any = None) -> None:
        pass

    @property
    def size(self) -> int:
        """As it was when its handle was made."""
        return self.handle.size

    @property
    def inode(self) -> int:
        return self.handle.inode

    def pieces(self) -> Iterator[Any]:
        return self.stream([(0, self.size)])

    @property
    def descriptor(self) -> int:  # type: ignore[override]
        return self._kept_copy.descriptor

    @cached_property
    def _kept_copy(self) -> Segment:
        return self.copy()

    def copy(self) -> Segment:
        return self.complete(Segment.create(self.folder))

    def complete(self, copy: Segment) -> Segment:
        at = copy.size
        for piece in self.stream([(at, self.size - at)]):
            copy.write(at, piece)
            at += len(piece)
        return copy

    def map(self, writable: bool = False, whole: bool = False) -> Any:
        assert not writable
        return self.copy().map(whole=whole)

    def read_into(self, offset: int, buffer: Any) -> None:
        self.read_together([(self, offset, memoryview(buffer))])

    @staticmethod
    def read_together(reads: Sequence[tuple[RemoteSegment, int, memoryview]]) -> None:
        """Each from an offset into a buffer, with no wait for one before the next is asked for."""
        rests = [buffer for _, _, buffer in reads]
        for at, piece in fetch(Stretch(segment, offset, len(buffer)) for segment, offset, buffer in reads):
            rests[at][: len(piece)] = piece
            rests[at] = rests[at][len(piece) :]

    def stream(self, extents: Iterable[tuple[int, int]]) -> Iterator[Any]:
        """The bytes at each offset and size, in pieces."""
        return (piece for _, piece in fetch(Stretch(self, *extent) for extent in extents))


class Stretch(NamedTuple):
    segment: Any  # a `RemoteSegment`
    offset: int
    size: int


class _Call(NamedTuple):
    client: StoreClient
    indices: list[int]
    pieces: list[tuple[Handle, int, int]]

    @property
    def size(self) -> int:
        return sum(piece[2] for piece in self.pieces)


def _calls(stretches: Iterable[Stretch]) -> Iterator[_Call]:
    """An object costs as much to move as megabytes do, so neighbours from one node share one."""
    call, room = None, 0
    for index, (segment, offset, size) in enumerate(stretches):
        for at in range(0, size, LARGEST_PIECE):
            count = min(LARGEST_PIECE, size - at)
            if call is None or call.client is not segment.client or count > room:
                if call:
                    yield call
                call, room = _Call(segment.client, [], []), LARGEST_PIECE
            call.indices.append(index)
            call.pieces.append((segment.handle, offset + at, count))
            room -= count
    if call:
        yield call


def fetch(stretches: Iterable[Stretch]) -> Iterator[tuple[int, Any]]:
    """Arrays of bytes, in order, each with the index of its stretch. Several are on their way at once."""
    started: deque[tuple[_Call, Any]] = deque()
    in_flight = 0

    def take() -> Iterator[tuple[int, Any]]:
        nonlocal in_flight
        call, reply = started.popleft()
        pieces, in_flight = call.client.result(reply), in_flight - call.size
        return zip(call.indices, pieces, strict=True)

    for call in _calls(stretches):
        while len(started) >= CALLS_IN_FLIGHT or in_flight >= BYTES_IN_FLIGHT:
            yield from take()
        started.append((call, call.client.start("read", call.pieces)))
        in_flight += call.size
    while started:
        yield from take()

"""Segments that are on another node, and the calls that read them."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import ray

from ...errors import Error, InputError
from ...transport.segments import Segment
from ..pool import NodeLost
from .doors import Address, Piece, Reader
from .segment_store import Handle

LARGEST_PIECE, CALLS_IN_FLIGHT = 8 << 20, 4
PATIENCE, SECONDS_TO_CONNECT = 1.0, 30
GONE = (ray.exceptions.RayActorError, ray.exceptions.ActorUnschedulableError, ray.exceptions.ObjectLostError)
GONE += (ray.exceptions.OutOfMemoryError,)  # type: ignore[assignment]


class StoreClient:
    """Calls to one node's segment store."""

    def __init__(self, name: str, actor: Any) -> None:
        self.name, self._actor = name, actor
        self._idle: list[Reader] = []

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

    def check(self) -> None:
        """Raises `NodeLost` if that is known already."""

    @cached_property
    def _door(self) -> Address:
        return self.call("door")

    def _ping(self) -> None:
        self.call("look", [])

    def _reader(self) -> Reader:
        with suppress(IndexError):
            return self._idle.pop()
        door, deadline, patience = self._door, time.monotonic() + SECONDS_TO_CONNECT, PATIENCE
        while True:
            try:
                return Reader(door, patience)
            except OSError as error:
                self._ping()
                if not isinstance(error, TimeoutError) or time.monotonic() > deadline:
                    raise InputError(
                        f"the node {self.name.partition('/')[0]} cannot be reached at {door.host}:{door.port}: "
                        f"{error}\n"
                        "Let the nodes open TCP connections to each other, on any port."
                    ) from None
                patience *= 2

    def begin_reading(self, pieces: list[Piece]) -> Reader:
        self.check()
        reader = self._reader()
        with suppress(OSError):  # which shows again when it is read
            reader.ask(pieces, self._ping)
        return reader

    def finish_reading(self, reader: Reader, pieces: list[Piece], buffers: Sequence[Any]) -> None:
        """A connection that broke for no fault of the store's, as an idle one may, is replaced once."""
        for is_last in (False, True):
            try:
                for buffer in buffers:
                    reader.read_into(buffer, self._ping)
                return self._idle.append(reader)
            except OSError as error:
                self.call("check", pieces)
                if is_last:
                    raise loss(self.name, f"broke off its connection ({error.strerror})") from None
                self._idle.clear()
                reader = self.begin_reading(pieces)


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
        for call, reader in _begun(_Stretch(segment, offset, len(buffer)) for segment, offset, buffer in reads):
            places = zip(call.indices, call.pieces, strict=True)
            buffers = [reads[at][2][offset - reads[at][1] :][:count] for at, (*_, offset, count) in places]
            call.client.finish_reading(reader, call.pieces, buffers)

    def stream(self, extents: Iterable[tuple[int, int]]) -> Iterator[Any]:
        """The bytes at each offset and size, in pieces."""
        for call, reader in _begun(_Stretch(self, *extent) for extent in extents):
            ends = np.cumsum([count for *_, count in call.pieces])
            call.client.finish_reading(reader, call.pieces, [data := np.empty(ends[-1], np.uint8)])
            yield from np.split(data, ends[:-1])


class _Stretch(NamedTuple):
    segment: Any  # a `RemoteSegment`
    offset: int
    size: int


class _Call(NamedTuple):
    client: StoreClient
    indices: list[int]
    pieces: list[Piece]


def _calls(stretches: Iterable[_Stretch]) -> Iterator[_Call]:
    """Neighbours from one node share one."""
    call, room = None, 0
    for index, (segment, offset, size) in enumerate(stretches):
        own = segment.handle
        for at in range(0, size, LARGEST_PIECE):
            count = min(LARGEST_PIECE, size - at)
            if call is None or call.client is not segment.client or count > room:
                if call:
                    yield call
                call, room = _Call(segment.client, [], []), LARGEST_PIECE
            call.indices.append(index)
            call.pieces.append((own.descriptor, own.inode, own.size, offset + at, count))
            room -= count
    if call:
        yield call


def _begun(stretches: Iterable[_Stretch]) -> Iterator[tuple[_Call, Reader]]:
    """Several are on their way at once."""
    begun: deque[tuple[_Call, Reader]] = deque()
    for call in _calls(stretches):
        begun.append((call, call.client.begin_reading(call.pieces)))
        if len(begun) == CALLS_IN_FLIGHT:
            yield begun.popleft()
    yield from begun

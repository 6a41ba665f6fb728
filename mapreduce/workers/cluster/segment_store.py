"""The actor that holds a node's segments, so that they outlive the workers that wrote them."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import ray

from ...errors import Damaged
from ...transport.segments import Segment, allow_many_files
from ..liveness import processor_time
from .doors import BUFFER_BYTES, Address, Piece, open_door
from .versions import versions


class Handle(NamedTuple):
    store: str  # the actor's name
    process: int
    descriptor: int
    inode: int  # the other numbers are used again
    size: int

    def open(self) -> Segment:
        """On the store's own node. Raises `OSError` if it is gone."""
        segment = _borrow(self.process, self.descriptor)
        if os.fstat(segment.descriptor).st_ino != self.inode:
            raise FileNotFoundError
        return segment


def _borrow(process: int, descriptor: int) -> Segment:
    return Segment(os.open(f"/proc/{process}/fd/{descriptor}", os.O_RDWR))


class SegmentStore:
    def __init__(self, name: str) -> None:
        allow_many_files()
        self._name = name
        self._held: dict[Handle, Segment] = {}
        self._mirrors: dict[Handle, tuple[Handle, Segment]] = {}  # of other nodes' segments
        self._door = open_door(ray.util.get_node_ip_address(), self._read)

    def versions(self) -> dict[str, str]:
        return versions()

    def look(self, processes: list[int]) -> dict[int, int | None]:
        return {process: processor_time(process) for process in processes}

    def _handle(self, segment: Segment) -> Handle:
        status = os.fstat(segment.descriptor)
        return Handle(self._name, os.getpid(), segment.descriptor, status.st_ino, status.st_size)

    def _hold(self, segments: list[Segment]) -> list[Handle]:
        held = {self._handle(segment): segment for segment in segments}
        self._held |= held
        return list(held)

    def _segment(self, handle: Handle) -> Segment:
        if (segment := self._held.get(handle)) is None:
            raise Damaged("temporary data was let go too soon")
        return segment

    def create(self, folders: list[str | None], size: int) -> list[Handle]:
        return self._hold([Segment.create(folder, size) for folder in folders])

    def adopt(self, process: int, descriptors: list[int]) -> list[Handle]:
        return self._hold([_borrow(process, descriptor) for descriptor in descriptors])

    def write(self, handle: Handle, offset: int, data: Any) -> None:
        self._segment(handle).write(offset, data)

    def door(self) -> Address:
        return self._door

    def _read(self, piece: Piece) -> Iterator[bytearray]:
        descriptor, inode, size, offset, count = piece
        segment = self._segment(Handle(self._name, os.getpid(), descriptor, inode, size))
        return (segment.read(offset + at, min(BUFFER_BYTES, count - at)) for at in range(0, count, BUFFER_BYTES))

    def check(self, pieces: list[Piece]) -> None:
        """Raises whatever is in the way of reading them."""
        for piece in pieces:
            deque(self._read(piece), 0)

    def digest(self, handle: Handle) -> int:
        return self._segment(handle).take_digest()

    def mirror(self, original: Handle, folder: str | None) -> Handle:
        """Where this node's one copy of it goes. The first worker to need it fills it."""
        segment = Segment.create(folder)
        return self._mirrors.setdefault(original, (self._handle(segment), segment))[0]

    def release(self, handles: list[Handle]) -> None:
        for handle in handles:
            self._held.pop(handle, None)
            self._mirrors.pop(handle, None)

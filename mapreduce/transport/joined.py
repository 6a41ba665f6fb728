"""Bytes that lie in parts on several nodes, and are read as one."""

from __future__ import annotations

import bisect
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from ..errors import Damaged
from .segments import Blob

PIECE = 1 << 20
_backs_up = ContextVar("backs_up", default=True)


@contextmanager
def no_backups() -> Iterator[None]:
    """For what is of no use once the cluster has gone, as in a command, which ends first."""
    token = _backs_up.set(False)
    try:
        yield
    finally:
        _backs_up.reset(token)


class JoinedBlob(Blob):
    """Reading some of it fetches only that. A view of it is a copy of it all."""

    def __init__(self, parts: list[Blob]) -> None:
        self.parts, self.size = parts, sum(part.size for part in parts)
        self.restore: Callable[[], None] | None = None  # on the driver: renews the parts after a node is lost
        self.backup: Blob | None = None  # on the driver, which then reads nothing else

    def __reduce__(self) -> tuple[Any, ...]:
        return JoinedBlob, (self.parts,)

    @property
    def remote(self) -> Any:
        return next((part.remote for part in self.parts if part.remote is not None), None)

    def back_up(self, folder: str, most: int) -> None:
        """To the disk of `folder`, so that it outlives the cluster. Not if it has over `most` bytes, or lacks room."""
        disk = os.statvfs(folder)
        if _backs_up.get() and not self.backup and self.size <= min(most, disk.f_bavail * disk.f_frsize // 2):
            self.backup = self._copied(folder)

    def _copied(self, folder: str | None) -> Blob:
        copy, buffer = Blob(folder), memoryview(bytearray(min(PIECE, self.size)))
        for at in range(0, self.size, PIECE):
            self.read_into(at, piece := buffer[: self.size - at])
            copy.append(piece)
        return copy

    def read_into(self, offset: int, buffer: Any) -> None:
        self.read_each([(offset, buffer)])

    def read_each(self, places: Sequence[tuple[int, Any]]) -> None:
        if self.backup:
            self.backup.read_each(places)
            return
        try:
            self._read_parts(places)
        except Damaged:
            if self.restore is None:
                raise
            self.restore()
            self._read_parts(places)

    def _read_parts(self, places: Sequence[tuple[int, Any]]) -> None:
        starts = [0, *itertools.accumulate(part.size for part in self.parts)]
        reads: list[Any] = []
        for offset, buffer in places:
            rest = memoryview(buffer)
            while rest:
                at = bisect.bisect_right(starts, offset) - 1
                count = min(len(rest), starts[at + 1] - offset)
                reads.append((self.parts[at], offset - starts[at], rest[:count]))
                offset, rest = offset + count, rest[count:]
        if len(afar := [(part.remote, *place) for part, *place in reads if part.remote is not None]) > 1:
            with suppress(Damaged):  # one by one, a lost part may yet be had from a replica
                afar[0][0].read_together(afar)
                reads = [each for each in reads if each[0].remote is None]
        for part, start, buffer in reads:
            part.read_into(start, buffer)

    def read(self, offset: int, size: int) -> bytes:
        self.read_into(offset, buffer := bytearray(size))
        return bytes(buffer)

    def view(self) -> Any:
        return (self.backup or self._copied(None)).view()

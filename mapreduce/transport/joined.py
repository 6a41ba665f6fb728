"""Bytes that lie in parts on several nodes, and are read as one."""

from __future__ import annotations

import bisect
import fcntl
import itertools
from collections.abc import Callable
from typing import Any

from ..errors import Damaged
from .segments import Blob, Segment

PIECE = 8 << 20


class JoinedBlob(Blob):
    """Reading some of it fetches only that. A view of it is a copy of it all."""

    def __init__(self, parts: list[Blob]) -> None:
        self.parts, self.size = parts, sum(part.size for part in parts)
        self.home: Segment | None = None  # for the copy, if the processes of a node are to share one
        self.restore: Callable[[], None] | None = None  # on the driver: renews the parts after a node is lost
        self._copy: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return JoinedBlob, (self.parts,)

    @property
    def remote(self) -> Any:
        return next((part.remote for part in self.parts if part.remote is not None), None)

    def read_into(self, offset: int, buffer: Any) -> None:
        if self._copy is not None:
            memoryview(buffer)[:] = memoryview(self._copy)[offset : offset + len(buffer)]
            return
        try:
            self._read_parts(offset, memoryview(buffer))
        except Damaged:
            if self.restore is None:
                raise
            self.restore()
            self._read_parts(offset, memoryview(buffer))

    def _read_parts(self, offset: int, rest: memoryview) -> None:
        starts = [0, *itertools.accumulate(part.size for part in self.parts)]
        while rest:
            at = bisect.bisect_right(starts, offset) - 1
            count = min(len(rest), starts[at + 1] - offset)
            self.parts[at].read_into(offset - starts[at], rest[:count])
            offset, rest = offset + count, rest[count:]

    def read(self, offset: int, size: int) -> bytes:
        self.read_into(offset, buffer := bytearray(size))
        return bytes(buffer)

    def view(self) -> Any:
        if self._copy is None:
            home = self.home or Segment.create()
            fcntl.flock(home.descriptor, fcntl.LOCK_EX)  # if its holder dies, the next goes on from where it was
            try:
                for at in range(home.size, self.size, PIECE):
                    home.write(at, self.read(at, min(PIECE, self.size - at)))
            finally:
                fcntl.flock(home.descriptor, fcntl.LOCK_UN)
            self._copy = home.map()
        return self._copy

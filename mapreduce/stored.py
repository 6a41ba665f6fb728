"""Bytes in a file that outlives the run. Each page is checked before this process first uses it."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass
from typing import Any, BinaryIO

import xxhash

from .errors import InputError
from .segments import Blob, Segment

PAGE = 1 << 20


class PageWriter:
    """Writes to a file, and keeps an 8-byte checksum of each page."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._digest, self._done = file, xxhash.xxh3_64(), bytearray()
        self.size = 0

    def write(self, data: Any) -> None:
        rest = memoryview(data)
        self._file.write(rest)
        while piece := rest[: PAGE - self.size % PAGE]:
            self._digest.update(piece)
            rest, self.size = rest[len(piece) :], self.size + len(piece)
            if self.size % PAGE == 0:
                self._done += self._digest.digest()
                self._digest.reset()

    def checksums(self) -> bytes:
        return bytes(self._done) + (self._digest.digest() if self.size % PAGE else b"")


@functools.lru_cache(32)
def _checked_pages(*version_of_a_file: Any) -> set[int]:
    return set()


@dataclass(frozen=True)
class Pages:
    name: str  # as errors show it
    segment: Segment
    size: int
    checksums: bytes

    def check(self, start: int, stop: int) -> None:
        status = os.fstat(self.segment.descriptor)
        checked = _checked_pages(status.st_dev, status.st_ino, status.st_ctime_ns, status.st_size, self.checksums)
        for page in range(start // PAGE, -(-stop // PAGE)):
            if page not in checked:
                try:
                    data = os.pread(self.segment.descriptor, min(PAGE, self.size - page * PAGE), page * PAGE)
                except OSError as error:
                    raise InputError(f"{self.name}: {error.strerror}") from None
                if xxhash.xxh3_64_digest(data) != self.checksums[8 * page : 8 * page + 8]:
                    raise InputError(f"{self.name}: the file is damaged, in the megabyte from byte {page * PAGE:,}")
                checked.add(page)


class Window(Blob):
    """A stretch of such a file, which can only be read."""

    def __init__(self, pages: Pages, start: int, size: int) -> None:
        self._pages, self._start, self.size = pages, start, size

    def part(self, offset: int, size: int) -> Window:
        return Window(self._pages, self._start + offset, size)

    def read_into(self, offset: int, buffer: Any) -> None:
        self._pages.check(self._start + offset, self._start + offset + len(buffer))
        self._pages.segment.read_into(self._start + offset, buffer)

    def read(self, offset: int, size: int) -> bytes:
        return bytes(self.part(offset, size).view())

    def view(self) -> Any:
        self._pages.check(self._start, self._start + self.size)
        return memoryview(self._pages.segment.map())[self._start : self._start + self.size]

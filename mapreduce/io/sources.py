"""An input file, opened as a stream of UTF-8."""

from __future__ import annotations

import codecs
import io
import os
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

from ..errors import InputError
from ..transport.segments import Segment
from .compression import COMPRESSED_SUFFIXES, DAMAGE, compression_of, decompressed
from .finding import FolderValues, Found, find_files
from .location import Location
from .paths import PathLike, shown

TYPICAL_COMPRESSION = 4
STANDARD_INPUT = "standard input"


@dataclass(frozen=True)
class Source:
    name: str  # as errors show it
    content: Location | Segment  # which is absolute; or the copy of a stream that can be read only once
    size: int
    compression: str | None
    encoding: str
    suffix_of_content: str = ""  # if it was made from a file in another format
    folder_values: FolderValues = ()  # the columns that the names of its folders hold

    @property
    def suffix(self) -> str:
        """The format's suffix, under any for compression."""
        stem, suffix = os.path.splitext(self.name.lower())
        return self.suffix_of_content or (os.path.splitext(stem)[1] if suffix in COMPRESSED_SUFFIXES else suffix)

    @property
    def location(self) -> str | None:
        """Which no output may replace. A stream has none."""
        return None if isinstance(self.content, Segment) else str(self.content)

    @property
    def local(self) -> Path | None:
        """Its file, if that is on this machine's file system."""
        return None if isinstance(self.content, Segment) else self.content.local

    @property
    def splittable(self) -> bool:
        return self.compression is None and self.encoding == "utf-8"

    @property
    def expanded_size(self) -> int:
        """An estimate, for choosing workers and budgets."""
        return self.size * (TYPICAL_COMPRESSION if self.compression else 1)

    def head(self, size: int) -> bytes:
        """The first bytes, after decompression and before any decoding."""
        with replace(self, encoding="utf-8").open() as file:
            return file.read(size)

    def open_raw(self) -> Any:
        """The bytes as they are stored."""
        return _open_raw(self.content)

    def carried(self, scratch: str) -> Source:
        """A copy that travels with a task."""
        with self.open_raw() as file:
            return replace(self, content=_copy(file, scratch))

    def unpacked(self, scratch: str) -> Source:
        """A copy that can be split."""
        with self.open() as file:
            copy = _copy(file, scratch)
        return replace(self, content=copy, size=copy.size, compression=None, encoding="utf-8")

    @contextmanager
    def open(self) -> Iterator[Any]:
        """A file with `read`, and `seek` if the source is splittable."""
        try:
            with self.open_raw() as raw:
                file = decompressed(raw, self.compression)
                yield file if self.encoding == "utf-8" else _Recoded(file, self.encoding)
        except UnicodeError as error:
            raise InputError(f"{self.name}: this is not {self.encoding} text: {error}") from None
        except DAMAGE as error:
            damaged = self.compression and not getattr(error, "errno", None)
            cause = f"the {self.compression} data is damaged or cut off" if damaged else _cause(error)
            raise InputError(f"{self.name}: {cause}") from None


class _Recoded:
    def __init__(self, file: Any, encoding: str) -> None:
        self._reader = codecs.getreader(encoding)(file)

    def read(self, size: int) -> bytes:
        return self._reader.read(size).encode()


def _open_raw(content: Location | Segment) -> Any:
    return io.BufferedReader(_SegmentFile(content)) if isinstance(content, Segment) else content.open()


class _SegmentFile(io.RawIOBase):
    """Processes share a descriptor's position, so each reader keeps its own."""

    def __init__(self, segment: Segment) -> None:
        self._segment, self._position = segment, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._segment.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = max(min(len(buffer), self._segment.size - self._position), 0)
        self._segment.read_into(self._position, memoryview(buffer)[:count])
        self._position += count
        return count


def _cause(error: Exception) -> str:
    return "no such file" if isinstance(error, FileNotFoundError) else getattr(error, "strerror", None) or str(error)


def find_sources(path: PathLike | Location, encoding: str = "utf-8", scratch: str | None = None) -> list[Source]:
    """The files of a path, folder or pattern in name order, or standard input for `-`. There is at least one."""
    if (found := find_files(path)).is_store:
        raise InputError(
            f"{shown(path)}: this is a store; read it with mapreduce.read, or open it with mapreduce.Store"
        )
    if sources := sources_of(found, encoding, scratch):
        return sources
    raise InputError(f"{shown(path)}: no files found")


def sources_of(found: Found, encoding: str, scratch: str | None) -> list[Source]:
    try:
        "".encode(encoding)
        encoding = codecs.lookup(encoding).name.removesuffix("-sig")
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}") from None

    def source(file: Location) -> Source:
        name = STANDARD_INPUT if found.standard_input else file.shown
        try:
            content = _copy(sys.stdin.buffer, scratch) if found.standard_input else _content(file, scratch)
            with _open_raw(content) as raw:
                head, size = raw.read(16), raw.seek(0, os.SEEK_END)
        except OSError as error:
            raise InputError(f"{name}: {_cause(error)}") from None
        return Source(name, content, size, compression_of(head), encoding, folder_values=found.files[file])

    if all(file.local for file in found.files):
        return list(map(source, found.files))
    with ThreadPoolExecutor(16) as threads:  # each takes a request or two
        return list(threads.map(source, found.files))


def without_empty(sources: list[Source]) -> list[Source]:
    """Hive and Hadoop leave parts of no bytes, which have no rows in any format. If all are such, they stay."""
    return [source for source in sources if source.size] or sources


def _content(file: Location, scratch: str | None) -> Location | Segment:
    if not file.local or file.is_file():
        return file.resolved()
    with file.open() as stream:
        return _copy(stream, scratch)


def _copy(stream: BinaryIO, scratch: str | None) -> Segment:
    segment = Segment.create(scratch or tempfile.gettempdir())
    while chunk := stream.read(1 << 20):
        segment.write(segment.size, chunk)
    return segment

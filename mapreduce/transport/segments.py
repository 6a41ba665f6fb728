"""Bytes that processes share: files with no name, so that no crash can leave one behind.

A segment travels between processes as a file descriptor, and lasts while any of them holds it.
On a cluster, one that is on another node is a `workers.cluster.remote_segments.RemoteSegment`.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import pickle
import resource
import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, Generic, TypeVar

import xxhash

from ..errors import Damaged, Error

T = TypeVar("T")
FEWEST_TO_MAP = PIECE = 1 << 18  # bytes
MAP_FIXED = 0x10  # which Python's mmap does not offer

_mmap = ctypes.CDLL(None).mmap
_mmap.restype, _mmap.argtypes = ctypes.c_size_t, [*[ctypes.c_size_t] * 2, *[ctypes.c_int] * 3, ctypes.c_long]


class _Transit(threading.local):
    segments: list[Segment] | None = None  # those of the message that is being pickled or unpickled


transit = _Transit()


class Segment:
    is_remote = False
    digest: int | None = None  # of its bytes, where a copy may have to stand in for it
    _mapping: Any = None  # a weak reference

    def __init__(self, descriptor: int, folder: str | None = None) -> None:
        self.descriptor, self.folder = descriptor, folder

    @classmethod
    def create(cls, folder: str | None = None, size: int = 0) -> Segment:
        """A segment on the disk that holds `folder`, or else in memory."""
        allow_many_files()
        with _space(folder):
            if folder is None and hasattr(os, "memfd_create"):
                segment = cls(os.memfd_create("segment"))
            else:
                with tempfile.TemporaryFile(dir=folder) as file:
                    segment = cls(os.dup(file.fileno()), folder)
        segment.reserve(size)
        return segment

    def __del__(self, close: Any = os.close) -> None:
        close(self.descriptor)

    def __reduce__(self) -> tuple[Any, ...]:
        if transit.segments is None:
            return _copied, (self.read(0, self.size),)
        transit.segments.append(self)
        return _received, (len(transit.segments) - 1, self.folder)

    @property
    def size(self) -> int:
        return os.fstat(self.descriptor).st_size

    @property
    def inode(self) -> int:
        return os.fstat(self.descriptor).st_ino

    def is_lost(self) -> bool:
        return False

    def become(self, other: Any) -> None:
        """Take the bytes of one that is then of no more use."""
        self.descriptor, other.descriptor, self._mapping = other.descriptor, self.descriptor, None

    def damage(self, how: str) -> Damaged:
        error = Damaged(f"temporary data {how}")
        error.inode = self.inode
        return error

    def pieces(self) -> Iterator[Any]:
        """All of its bytes. Each piece is good until the next."""
        buffer, size = memoryview(bytearray(PIECE)), self.size
        for at in range(0, size, PIECE):
            self.read_into(at, piece := buffer[: size - at])
            yield piece

    def take_digest(self) -> int:
        digest = xxhash.xxh3_64()
        for piece in self.pieces():
            digest.update(piece)
        return digest.intdigest()

    def reserve(self, size: int, sparse: bool = False) -> None:
        """Grow to this size. Space is claimed now, since a mapped page that a disk has no room for would crash.

        If it is `sparse`, a page takes memory only once it is used.
        """
        old = self.size
        if size > old:
            with _space(self.folder):
                if hasattr(os, "posix_fallocate") and not sparse:
                    os.posix_fallocate(self.descriptor, old, size - old)
                else:
                    os.ftruncate(self.descriptor, size)

    def write(self, offset: int, data: Any) -> None:
        view = memoryview(data)
        with _space(self.folder):
            while view:
                written = os.pwrite(self.descriptor, view, offset)
                view, offset = view[written:], offset + written

    def read_into(self, offset: int, buffer: Any) -> None:
        view = memoryview(buffer)
        while view:
            try:
                count = os.preadv(self.descriptor, [view], offset)
            except OSError as error:
                raise self.damage(f"cannot be read: {error.strerror}") from None
            if not count:
                raise self.damage("is shorter than when it was written")
            view, offset = view[count:], offset + count

    def read(self, offset: int, size: int) -> bytearray:
        buffer = bytearray(size)
        self.read_into(offset, buffer)
        return buffer

    def draft(self) -> Any:
        """A mapping whose changes stay in this process, and take memory only for the pages that they touch."""
        return mmap.mmap(self.descriptor, 0, access=mmap.ACCESS_COPY)

    def map(self, writable: bool = False, whole: bool = False) -> Any:
        """With `whole`, every page is mapped now, which is quicker than one fault after another."""
        if not self.size:
            return bytearray()
        flags = mmap.MAP_SHARED | (getattr(mmap, "MAP_POPULATE", 0) if whole else 0)
        return mmap.mmap(self.descriptor, 0, flags, mmap.PROT_READ | (mmap.PROT_WRITE if writable else 0))

    def map_over(self, pages: Any, writable: bool = True) -> bool:
        """Have pages of an anonymous mapping show it. Any changes are private. Gives whether that was possible."""
        at, size = ctypes.addressof((ctypes.c_char * 0).from_buffer(pages)), memoryview(pages).nbytes
        protection, flags = (mmap.PROT_WRITE, mmap.MAP_PRIVATE) if writable else (0, mmap.MAP_SHARED)
        return bool(_mmap(at, size, mmap.PROT_READ | protection, MAP_FIXED | flags, self.descriptor, 0) == at)

    def window(self, offset: int, size: int) -> Any:
        """Unlike `map`, it holds no descriptor, so a user may keep any number. Those that are alive share a mapping."""
        if (memory := self._mapping and self._mapping()) is None or len(memory) < offset + size:
            if not self.map_over(memory := mmap.mmap(-1, self.size, mmap.MAP_PRIVATE), writable=False):
                return self.read(offset, size)
            self._mapping = weakref.ref(memory)
        return memoryview(memory).toreadonly()[offset : offset + size]


def pickled(value: Any) -> tuple[bytes, list[Segment]]:
    """The segments are left out of the pickle, to travel beside it."""
    outer, transit.segments = transit.segments, []
    try:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL), transit.segments
    finally:
        transit.segments = outer


class PickledOnce(Generic[T]):
    """For what goes into many messages. It is unpickled anew from each."""

    def __init__(self, value: T) -> None:
        self.value = value

    @cached_property
    def _pickled(self) -> tuple[bytes, list[Segment]]:
        return pickled(self.value)

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, self._pickled


def _arrived(data: bytes, segments: list[Segment]) -> PickledOnce[Any]:
    return PickledOnce(unpickled(data, segments))


def unpickled(data: Any, segments: list[Segment]) -> Any:
    outer, transit.segments = transit.segments, segments
    try:
        return pickle.loads(data)
    finally:
        transit.segments = outer


def any_lost(value: Any) -> bool:
    """Whether some of it was on a node that is gone."""
    return any(segment.is_lost() for segment in pickled(value)[1])


def whereabouts(value: Any) -> list[Any]:
    """Of its parts on nodes. This changes when one is replaced."""
    return [getattr(segment, "handle", None) for segment in pickled(value)[1]]


def _received(index: int, folder: str | None) -> Segment:
    assert transit.segments is not None
    transit.segments[index].folder = folder
    return transit.segments[index]


def _copied(data: bytes) -> Segment:
    segment = Segment.create()
    segment.write(0, data)
    return segment


@contextmanager
def _space(folder: str | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = f" in {folder} (scratch=)" if folder else " in memory"
        raise Error(f"cannot store temporary data{place}: {error.strerror}") from None


def allow_many_files() -> None:
    """Each segment is an open file, and the usual soft limit of 1,024 is a relic of `select`."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 1 << 16 if hard == resource.RLIM_INFINITY else min(hard, 1 << 16)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class Blob:
    """Bytes that are appended by one task and then only read. Small ones travel inside messages."""

    is_stored = False  # in a file that outlives the run

    def __init__(self, folder: str | None = None, largest_inline: int = 1 << 17) -> None:
        self.size = 0
        self._folder, self._largest_inline = folder, largest_inline
        self._store: bytearray | Segment = bytearray()

    def append(self, data: Any) -> None:
        """Add a buffer of single bytes."""
        size = len(data)
        if isinstance(self._store, bytearray) and self.size + size > self._largest_inline:
            held, self._store = self._store, Segment.create(self._folder)
            self._store.write(0, held)
        if isinstance(self._store, Segment):
            self._store.write(self.size, data)
        else:
            self._store += memoryview(data)
        self.size += size

    @property
    def segment(self) -> Segment | None:
        """One that holds just these bytes, if there is one."""
        return store if isinstance(store := getattr(self, "_store", None), Segment) else None

    def damage(self) -> Damaged:
        return self.segment.damage("was damaged") if self.segment else Damaged("temporary data was damaged")

    @property
    def remote(self) -> Any:
        """Its segment, if that is on another node."""
        return self._store if isinstance(self._store, Segment) and self._store.is_remote else None

    @property
    def is_mappable(self) -> bool:
        """Whether it is stored, in a file that this process can map."""
        return False

    def part(self, offset: int, size: int) -> Blob:
        """Of a stored one, without a copy."""
        raise NotImplementedError

    def read_into(self, offset: int, buffer: Any) -> None:
        if isinstance(self._store, Segment):
            self._store.read_into(offset, buffer)
        else:
            memoryview(buffer)[:] = memoryview(self._store)[offset : offset + len(buffer)]

    def read_each(self, places: Sequence[tuple[int, Any]]) -> None:
        """From each offset into its buffer."""
        for offset, buffer in places:
            self.read_into(offset, buffer)

    def read(self, offset: int, size: int) -> bytes:
        if isinstance(self._store, Segment):
            with suppress(OSError):  # `pread` gives at most 2 GiB
                if not self.remote and len(data := os.pread(self._store.descriptor, size, offset)) == size:
                    return data
            return bytes(self._store.read(offset, size))
        return bytes(self._store[offset : offset + size])

    def window(self, offset: int, size: int) -> Any:
        """As `read`, but if they are many and in this machine's memory, without a copy."""
        store = self.segment
        if store is None or store.is_remote or store.folder or size < FEWEST_TO_MAP or store.size < offset + size:
            return self.read(offset, size)
        return store.window(offset, size)

    def view(self) -> Any:
        """All of the bytes, read-only and without a copy."""
        return self._store.map() if isinstance(self._store, Segment) else memoryview(self._store).toreadonly()

"""Files on this machine's own file system."""

from __future__ import annotations

import ctypes
import os
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from ..errors import InputError
from .location import Entries, Location
from .scratch import clear_abandoned, lock, new_name

START_WRITING = 2  # for sync_file_range


@dataclass(frozen=True, init=False)
class LocalPath(Location):
    _text: str  # as the user spelled it

    def __init__(self, path: str | os.PathLike[str]) -> None:
        object.__setattr__(self, "_text", os.fspath(path))

    @property
    def local(self) -> Path:
        return Path(self._text)

    def __str__(self) -> str:
        return self._text

    def __truediv__(self, name: str) -> LocalPath:
        return LocalPath(self.local / name)

    @property
    def name(self) -> str:
        return self.local.name

    @property
    def parent(self) -> LocalPath:
        return LocalPath(self.local.parent)

    def resolved(self) -> LocalPath:
        return LocalPath(os.path.realpath(self._text))

    def exists(self) -> bool:
        return os.path.lexists(self._text)

    def is_file(self) -> bool:
        return os.path.isfile(self.local)

    def is_dir(self) -> bool:
        return os.path.isdir(self.local)

    def is_same_file(self, other: Location) -> bool:
        with suppress(OSError):
            return other.local is not None and self.local.samefile(other.local)
        return False

    def blocks_a_file(self) -> bool:
        return self.is_dir()

    def check_root(self) -> None:
        if not self.resolved().parent.is_dir():
            raise InputError(f"{self.shown}: the folder to write it in does not exist")

    def size(self) -> int | None:
        return self.local.stat().st_size if self.is_file() else None

    def files(self) -> dict[str, int]:
        sizes = {}
        for path in sorted(Path(folder, name) for folder, _, names in os.walk(self.local) for name in names):
            with suppress(FileNotFoundError, NotADirectoryError):  # another job may be replacing the folder
                if stat.S_ISREG((status := path.stat()).st_mode):
                    sizes[str(path.relative_to(self.local))] = status.st_size
        return sizes

    def entries(self, above: tuple[str, ...] = ()) -> Entries:
        """A link back to a folder `above` leads to nothing new."""
        if (real := os.path.realpath(self._text)) in above:
            return {}
        try:
            paths = {name: self / name for name in os.listdir(self.local)}
        except OSError as error:
            raise InputError(f"{self.shown}: {error.strerror}") from None
        return {name: partial(path.entries, (*above, real)) if path.is_dir() else None for name, path in paths.items()}

    def open(self) -> Any:
        return open(self._text, "rb")

    def read_bytes(self) -> bytes:
        return self.local.read_bytes()

    def unlink(self) -> None:
        self.local.unlink(missing_ok=True)

    @contextmanager
    def create(self) -> Iterator[BinaryIO]:
        with open(self._text, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())

    @property
    def is_stream(self) -> bool:
        return os.path.exists(self.local) and not os.path.isfile(self.local)

    def replace_whole(self, durable: bool = True) -> AbstractContextManager[BinaryIO]:
        return open(self.local, "wb") if self.is_stream else _replacing(self.local.resolve(), durable)


def start_syncing(file: BinaryIO) -> None:
    """Have the disk take what is written so far, while more is. The sync at the end then has little left to do."""
    if call := getattr(ctypes.CDLL(None), "sync_file_range", None):
        with suppress(OSError, AttributeError):
            call(file.fileno(), ctypes.c_int64(0), ctypes.c_int64(0), START_WRITING)


def sync(path: Path | str) -> None:
    """Make a file, or the names in a folder, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_name(target: Path) -> None:
    with suppress(OSError):  # the folder may be closed to reading, and the output is in place
        sync(target.parent)


@contextmanager
def _replacing(target: Path, durable: bool) -> Iterator[BinaryIO]:
    """A draft has a name only where it must, and is locked so that the next run can clear one that is left."""
    draft = target.with_name(new_name())
    if durable:
        clear_abandoned(target.parent)
    try:
        try:
            descriptor = os.open(target.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
        except (AttributeError, OSError):
            descriptor = os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666)
        with open(descriptor, "wb") as file:
            lock(descriptor)
            yield file
            file.flush()
            with suppress(FileNotFoundError):
                os.fchmod(descriptor, stat.S_IMODE(target.stat().st_mode))
            if durable:
                os.fsync(descriptor)
            if not draft.exists():
                # Only with a `dir_fd`, which an absolute path ignores, does Python follow the link.
                os.link(f"/proc/self/fd/{descriptor}", draft, src_dir_fd=descriptor)
            os.replace(draft, target)
        if durable:
            sync_name(target)
    finally:
        draft.unlink(missing_ok=True)

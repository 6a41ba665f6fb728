"""Files on any of pyarrow's file systems, such as `s3://bucket/key`."""

from __future__ import annotations

import errno
import functools
import io
import os
import posixpath
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

from ..errors import InputError, printable
from .location import Entries, Location
from .scratch import private_folder

OBJECT_STORES = ("s3", "gs", "gcs")  # where an upload appears whole or not at all
DENIED = re.compile(r"ACCESS_DENIED|INVALID_ACCESS_KEY|SIGNATURE|HTTP status 40[13]|credential|PERMISSION_DENIED", re.I)
UNREACHED = re.compile(r"NETWORK_CONNECTION|resolve|connect", re.IGNORECASE)
CREDENTIALS = {
    "s3": "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE.",
    "gs": "Set GOOGLE_APPLICATION_CREDENTIALS.",
}
SMALLEST_READ, LARGEST_READ = 1 << 16, 16 << 20


@functools.lru_cache(16)
def _file_system(root: str, settings: tuple[tuple[str, str], ...]) -> tuple[Any, str]:
    """It reads its settings from the environment, so there is a new one when those change."""
    import pyarrow.fs

    return pyarrow.fs.FileSystem.from_uri(root)


@dataclass(frozen=True)
class Uri(Location):
    scheme: str
    host: str
    key: str  # taken as it is, with no percent-decoding, as `aws s3` takes it
    user: str = field(default="", repr=False, compare=False)
    query: str = field(default="", repr=False, compare=False)

    @property
    def local(self) -> None:
        return None

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}/{self.key}".removesuffix("/")

    def __truediv__(self, name: str) -> Uri:
        return replace(self, key=posixpath.join(self.key, name))

    @property
    def name(self) -> str:
        return posixpath.basename(self.key)

    @property
    def parent(self) -> Uri:
        return replace(self, key=posixpath.dirname(self.key))

    @contextmanager
    def _reach(self) -> Iterator[tuple[Any, str]]:
        """The file system, and this path on it. Any failure but an absent file is an `InputError`."""
        import pyarrow as pa

        root = f"{self.scheme}://{self.user}{'@' * bool(self.user)}{self.host}/{self.query}"
        settings = tuple(pair for pair in os.environ.items() if pair[0].startswith(("AWS_", "GOOGLE_", "AZURE_")))
        try:
            system, base = _file_system(root, settings)
            yield system, posixpath.join(base, self.key) if self.key else base
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, "no such file") from None
        except (OSError, ImportError, pa.ArrowException) as error:
            cause = str(error).replace(root, str(self)).replace(self.user or "\0", "…").partition("\n")[0]
            if DENIED.search(cause):
                cause = f"access is denied: credentials are missing or wrong. {CREDENTIALS.get(self.scheme, '')}"
            elif UNREACHED.search(cause):
                advice = " Check AWS_ENDPOINT_URL and AWS_REGION." * (self.scheme == "s3")
                cause = f"the storage cannot be reached.{advice} ({cause})"
            raise InputError(f"{self.shown}: {printable(cause.strip(), 400)}") from None

    def _info(self) -> Any:
        with self._reach() as (system, path):
            return system.get_file_info(path)

    def exists(self) -> bool:
        return self._info().type.name != "NotFound"

    def is_file(self) -> bool:
        return self._info().is_file

    def is_dir(self) -> bool:
        return self._info().type.name == "Directory"

    def blocks_a_file(self) -> bool:
        """An object store may keep the marker of a folder that is gone."""
        return self.is_dir() and bool(self.files())

    def is_same_file(self, other: Location) -> bool:
        return self == other

    def resolved(self) -> Uri:
        return self

    def size(self) -> int | None:
        info = self._info()
        return info.size if info.is_file else None

    def files(self) -> dict[str, int]:
        import pyarrow.fs

        with self._reach() as (system, path):
            infos = system.get_file_info(pyarrow.fs.FileSelector(path, allow_not_found=True, recursive=True))
        found = {info.path[len(path) :].lstrip("/"): info.size for info in infos if info.is_file}
        return dict(sorted(found.items(), key=lambda pair: pair[0].split("/")))

    def entries(self) -> Entries:
        """From one listing of all that is below, since each is a request."""
        return _entries([name.split("/") for name in self.files()])

    def open(self) -> io.BufferedReader:
        with self._reach() as (system, path):
            return io.BufferedReader(_ReadAhead(self, system.open_input_file(path)))

    def read_bytes(self) -> bytes:
        with self._reach() as (system, path), system.open_input_stream(path, compression=None) as file:
            return file.read()

    def tag(self) -> str | None:
        """What an object store changes whenever the contents change."""
        with self._reach() as (system, path), system.open_input_file(path) as file:
            return next((value.decode() for name, value in file.metadata().items() if name.lower() == "etag"), None)

    @contextmanager
    def create(self) -> Iterator[Any]:
        with self._reach() as (system, path):
            if self.scheme not in OBJECT_STORES:
                system.create_dir(posixpath.dirname(path))
            with system.open_output_stream(path, compression=None) as file:
                yield file

    def upload(self, local: Path) -> None:
        """Whole or not at all."""
        import pyarrow.fs

        with self._reach() as (system, path):
            draft = path
            if self.scheme not in OBJECT_STORES:
                system.create_dir(posixpath.dirname(path))
                draft = posixpath.join(posixpath.dirname(path), f".{secrets.token_hex(8)}")
            pyarrow.fs.copy_files(str(local), draft, pyarrow.fs.LocalFileSystem(), system)
            if draft != path:
                system.move(draft, path)

    @contextmanager
    def replace_whole(self, durable: bool = True) -> Iterator[BinaryIO]:
        with private_folder(tempfile.gettempdir()) as folder:
            with open(folder / "draft", "wb") as draft:
                yield draft
            self.upload(folder / "draft")

    def unlink(self) -> None:
        with suppress(FileNotFoundError), self._reach() as (system, path):
            system.delete_file(path)

    def remove_if_empty(self) -> None:
        """On an object store, deleting a file leaves a marker for its folder."""
        if not self.files() and self.is_dir():
            with self._reach() as (system, path):
                system.delete_dir(path)

    def check_root(self) -> None:
        if not replace(self, key="").is_dir():
            raise InputError(f"{self.shown}: there is no bucket or file system {printable(self.host)}")


def _entries(paths: list[list[str]]) -> Entries:
    folders: dict[str, list[list[str]]] = {}
    for name, *below in paths:
        if below:
            folders.setdefault(name, []).append(below)
    # An object store may have an object with a folder's name, as a marker.
    files: Entries = {path[0]: None for path in paths}
    return files | {name: functools.partial(_entries, below) for name, below in folders.items()}


class _ReadAhead(io.RawIOBase):
    """Each read is a request, so they grow for as long as they follow one another."""

    def __init__(self, uri: Uri, file: Any) -> None:
        self._uri, self._file = uri, file
        self._position = self._start = 0
        self._held = memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._file.size())[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        at, left = self._position - self._start, max(self._file.size() - self._position, 0)
        if left and not 0 <= at < len(self._held):
            ahead = 2 * len(self._held) if at == len(self._held) else 0
            size = min(max(len(buffer), SMALLEST_READ, ahead), LARGEST_READ, left)
            with self._uri._reach():
                self._held, self._start, at = memoryview(self._file.read_at(size, self._position)), self._position, 0
        piece = self._held[at : at + min(len(buffer), left)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)

    def close(self) -> None:
        self._file.close()
        super().close()

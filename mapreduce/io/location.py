"""What every place for a file can do, whether it is a local path or a URI."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, BinaryIO, Self

from ..errors import printable

Entries = dict[str, "Callable[[], Entries] | None"]  # for a file None, and for a folder the way to list it


class Location(ABC):
    """Its `str` has no keys or options in it."""

    @property
    @abstractmethod
    def local(self) -> Path | None:
        """Its path on this machine's file system, which alone can rename, lock and map."""

    @property
    def shown(self) -> str:
        """As errors name it."""
        return printable(str(self), None)

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def parent(self) -> Self: ...

    @abstractmethod
    def __truediv__(self, name: str) -> Self: ...

    @abstractmethod
    def resolved(self) -> Self:
        """Absolute, and through any links."""

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def is_file(self) -> bool: ...

    @abstractmethod
    def is_dir(self) -> bool: ...

    @abstractmethod
    def is_same_file(self, other: Location) -> bool: ...

    @abstractmethod
    def blocks_a_file(self) -> bool:
        """Whether a folder is in the way of writing a file here."""

    @abstractmethod
    def check_root(self) -> None:
        """Raises `InputError` if the folder or the bucket that should hold it does not exist."""

    @abstractmethod
    def size(self) -> int | None:
        """None if it is not a file."""

    @abstractmethod
    def files(self) -> dict[str, int]:
        """The size of each file under this folder, by its path from here, in the order of a walk by name."""

    @abstractmethod
    def entries(self) -> Entries:
        """What is in this folder. Raises `InputError` if it cannot be listed."""

    @abstractmethod
    def open(self) -> Any:
        """A binary file to read, which can seek."""

    @abstractmethod
    def read_bytes(self) -> bytes: ...

    @abstractmethod
    def unlink(self) -> None:
        """Remove this file, if it is there."""

    @abstractmethod
    def create(self) -> AbstractContextManager[Any]:
        """A new file that is durable when the block ends. It may be left cut short, so something must vouch for it."""

    @property
    def is_stream(self) -> bool:
        """A pipe or a device, which takes what is written at once."""
        return False

    @abstractmethod
    def replace_whole(self, durable: bool = True) -> AbstractContextManager[BinaryIO]:
        """A file that takes this name, and replaces an earlier one, only when the block ends well."""

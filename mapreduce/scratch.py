"""Folders that only a running process needs. Each is locked by its process, so the next can tell that it died."""

from __future__ import annotations

import fcntl
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from .errors import Error, printable

NAME = re.compile(r"\.mapreduce-[0-9a-f]{16}")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Raises `BlockingIOError` if a live process has the folder."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def clear_abandoned(parent: str | Path) -> None:
    with suppress(OSError), os.scandir(parent) as entries:
        for entry in entries:
            if NAME.fullmatch(entry.name):
                with suppress(OSError):
                    if entry.stat(follow_symlinks=False).st_uid == os.geteuid():
                        with locked(Path(entry)):
                            shutil.rmtree(entry)


def _claim(parent: str | Path, mode: int) -> tuple[Path, AbstractContextManager[None]]:
    while True:
        folder = Path(parent, f".mapreduce-{secrets.token_hex(8)}")
        try:
            folder.mkdir(mode)
        except OSError as error:
            raise Error(f"cannot write in {printable(str(parent), None)}: {error.strerror}") from None
        lock = locked(folder)
        with suppress(BlockingIOError, FileNotFoundError):  # another process may clear it before it is locked
            lock.__enter__()
            folder.stat()
            return folder, lock


@contextmanager
def private_folder(parent: str | Path) -> Iterator[Path]:
    """A new folder for the length of the block, which only this user can enter."""
    clear_abandoned(parent)
    folder, lock = _claim(parent, 0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        lock.__exit__(None, None, None)

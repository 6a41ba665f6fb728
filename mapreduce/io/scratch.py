"""Files and folders that only a running process needs. It locks them, so the next can tell that it died."""

from __future__ import annotations

import fcntl
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..errors import Error, printable

NAME = re.compile(r"\.mapreduce-[0-9a-f]{16}")


def new_name() -> str:
    return f".mapreduce-{secrets.token_hex(8)}"


def lock(descriptor: int) -> bool:
    """Raises `BlockingIOError` if a live process has the lock. Gives whether the file system has locks."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise
    except OSError:
        return False
    return True


@contextmanager
def locked(path: Path) -> Iterator[bool]:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        yield lock(descriptor)
    finally:
        os.close(descriptor)


def clear_abandoned(parent: str | Path) -> None:
    with suppress(OSError):
        for path in [Path(parent, name) for name in os.listdir(parent) if NAME.fullmatch(name)]:
            with suppress(OSError):
                if path.lstat().st_uid == os.geteuid() and not path.is_symlink():
                    with locked(path) as abandoned:
                        if abandoned:
                            shutil.rmtree(path) if path.is_dir() else path.unlink()


@contextmanager
def private_folder(parent: str | Path) -> Iterator[Path]:
    """A new folder for the length of the block, which only this user can enter."""
    clear_abandoned(parent)
    with ExitStack() as stack:
        while True:
            folder = Path(parent, new_name())
            try:
                folder.mkdir(0o700)
            except OSError as error:
                raise Error(f"cannot write in {printable(str(parent), None)}: {error.strerror}") from None
            with suppress(BlockingIOError, FileNotFoundError):  # another process may clear it before it is locked
                stack.enter_context(locked(folder))
                folder.stat()
                break
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


def cache_folder(name: str) -> Path:
    """One that only this user can write to. May raise `OSError`."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("PREGEL_CACHE_DIR") or Path(home, "pregel"), name)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o022:
        raise PermissionError(f"others can write to {folder}")
    return folder

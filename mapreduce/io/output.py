"""Outputs that appear whole or not at all."""

from __future__ import annotations

import ctypes
import os
import secrets
import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ..errors import Error, InputError
from .local import sync, sync_name
from .location import Location
from .paths import PathLike, locate, shown
from .scratch import private_folder


def check_destination(path: PathLike | Location, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work is done, a file that cannot or must not be written."""
    target = locate(path)
    target.check_root()
    if target.blocks_a_file():
        raise InputError(f"{target.shown}: cannot write a file here, because it is a folder")
    if any(target.is_same_file(locate(each)) for each in inputs):
        raise InputError(f"{target.shown}: this is an input, and will not be overwritten")


@contextmanager
def whole_file(path: PathLike | Location, durable: bool = True) -> Iterator[BinaryIO]:
    """A file that takes its name, and replaces an earlier one, only when the block ends well."""
    with writing(path), locate(path).replace_whole(durable) as file:
        yield file


@contextmanager
def writing(path: PathLike | Location) -> Iterator[None]:
    """Name the output, if the system refuses a write."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Error(f"cannot write {shown(path)}: {error.strerror or error}") from None


@contextmanager
def draft_folder(target: Path) -> Iterator[Path]:
    """An empty folder for `publish`, inside a private one that is removed with anything else that is put in it."""
    with writing(target), private_folder(target.parent) as holder:
        (holder / "output").mkdir()
        yield holder / "output"


def publish(draft: Path, target: Path) -> None:
    """Put a folder in the place of whatever has this name."""
    for folder, _, _ in os.walk(draft):
        sync(folder)
    if target.exists():
        _exchange(draft, target)
    else:
        draft.rename(target)
    sync_name(target)


def _exchange(first: Path, second: Path) -> None:
    """In one step where the system can, so that the name is never missing."""
    here, exchange = -100, 2  # AT_FDCWD and RENAME_EXCHANGE
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    if not rename or rename(here, bytes(first), here, bytes(second), exchange):
        aside = second.rename(second.with_name(f"{second.name}.{secrets.token_hex(4)}.old"))
        first.rename(second)
        aside.rename(first)


@contextmanager
def to_pipe(pipe: BinaryIO) -> Iterator[BinaryIO]:
    """A reader that has seen enough, as `head` has, ends the command quietly."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    with writing("standard output"):
        yield pipe
        pipe.flush()

"""Outputs that appear whole or not at all."""

from __future__ import annotations

import ctypes
import os
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ..errors import Error, InputError, printable

PathLike = str | os.PathLike[str]


def check_destination(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work is done, a file that cannot or must not be written."""
    name, target = printable(os.fspath(path), None), Path(path).resolve()
    if target.is_dir():
        raise InputError(f"{name}: cannot write a file here, because it is a folder")
    if not target.parent.is_dir():
        raise InputError(f"{name}: the folder to write it in does not exist")
    if target.exists() and any(os.path.exists(source) and target.samefile(source) for source in inputs):
        raise InputError(f"{name}: this is an input, and will not be overwritten")


@contextmanager
def whole_file(path: PathLike, durable: bool = True) -> Iterator[BinaryIO]:
    """A file that takes its name, and replaces an earlier one, only when the block ends well."""
    is_stream = os.path.exists(path) and not os.path.isfile(path)  # a pipe or a device
    with writing(path), open(path, "wb") if is_stream else _replacing(Path(path).resolve(), durable) as file:
        yield file


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Name the output, if the system refuses a write."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Error(f"cannot write {printable(os.fspath(path), None)}: {error.strerror or error}") from None


@contextmanager
def _replacing(target: Path, durable: bool) -> Iterator[BinaryIO]:
    draft = target.with_name(f".{secrets.token_hex(8)}.draft")
    try:
        try:  # a file with no name yet is not left behind even by SIGKILL
            descriptor = os.open(target.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
        except (AttributeError, OSError):
            descriptor = os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666)
        with open(descriptor, "wb") as file:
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
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def whole_folder(path: PathLike) -> Iterator[Path]:
    """A draft folder, which takes the place of whatever has this name only when the block ends well."""
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.draft")
    with writing(path):
        draft.mkdir()
        try:
            yield draft
            if target.exists():
                _exchange(draft, target)
            else:
                draft.rename(target)
        finally:
            shutil.rmtree(draft) if draft.is_dir() else draft.unlink(missing_ok=True)


def _exchange(first: Path, second: Path) -> None:
    """In one step where the system can, so that the name is never missing."""
    here, exchange = -100, 2  # AT_FDCWD and RENAME_EXCHANGE
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    if not rename or rename(here, bytes(first), here, bytes(second), exchange):
        aside = second.rename(first.with_suffix(".old"))
        first.rename(second)
        aside.rename(first)

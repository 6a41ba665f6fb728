"""Outputs that appear whole or not at all."""

from __future__ import annotations

import ctypes
import os
import secrets
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ..errors import Error, InputError
from ..scratch import clear_abandoned, lock, new_name, private_folder
from .uris import PathLike, Uri, locate, shown


def check_destination(path: PathLike | Uri, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work is done, a file that cannot or must not be written."""
    name, target, sources = shown(path), locate(path), list(map(locate, inputs))
    if isinstance(target, Uri):
        target.check_root()
        is_folder, is_input = bool(target.files()) if target.is_dir() else False, target in sources
    else:
        if not target.resolve().parent.is_dir():
            raise InputError(f"{name}: the folder to write it in does not exist")
        here = [source for source in sources if isinstance(source, Path) and os.path.exists(source)]
        is_folder, is_input = target.is_dir(), target.exists() and any(map(target.samefile, here))
    if is_folder:
        raise InputError(f"{name}: cannot write a file here, because it is a folder")
    if is_input:
        raise InputError(f"{name}: this is an input, and will not be overwritten")


@contextmanager
def whole_file(path: PathLike | Uri, durable: bool = True) -> Iterator[BinaryIO]:
    """A file that takes its name, and replaces an earlier one, only when the block ends well."""
    target = locate(path)
    if isinstance(target, Uri):
        with writing(path), private_folder(tempfile.gettempdir()) as folder:
            with open(folder / "draft", "wb") as draft:
                yield draft
            target.upload(folder / "draft")
        return
    is_stream = os.path.exists(target) and not os.path.isfile(target)  # a pipe or a device
    with writing(path), open(target, "wb") if is_stream else _replacing(target.resolve(), durable) as file:
        yield file


@contextmanager
def writing(path: PathLike | Uri) -> Iterator[None]:
    """Name the output, if the system refuses a write."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Error(f"cannot write {shown(path)}: {error.strerror or error}") from None


def size_of(place: Path | Uri) -> int | None:
    """None if it is not a file."""
    return place.size() if isinstance(place, Uri) else place.stat().st_size if place.is_file() else None


def sync(path: PathLike) -> None:
    """Make a file, or the names in a folder, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _sync_name(target: Path) -> None:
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
            _sync_name(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def whole_folder(path: PathLike) -> Iterator[Path]:
    """A draft folder, which takes the place of whatever has this name only when the block ends well.

    The folder that holds the draft is private, and is removed with anything else that is put in it.
    """
    target = Path(path).resolve()
    with writing(path), private_folder(target.parent) as holder:
        draft = holder / "output"
        draft.mkdir()
        yield draft
        for folder, _, _ in os.walk(draft):
            sync(folder)
        if target.exists():
            _exchange(draft, target)
        else:
            draft.rename(target)
        _sync_name(target)


def _exchange(first: Path, second: Path) -> None:
    """In one step where the system can, so that the name is never missing."""
    here, exchange = -100, 2  # AT_FDCWD and RENAME_EXCHANGE
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    if not rename or rename(here, bytes(first), here, bytes(second), exchange):
        aside = second.rename(second.with_name(f"{second.name}.{secrets.token_hex(4)}.old"))
        first.rename(second)
        aside.rename(first)

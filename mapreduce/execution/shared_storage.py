"""Checks, before any work, that every node of a cluster reaches the storage that a job names."""

from __future__ import annotations

import socket
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import xxhash

from ..errors import InputError, printable
from ..io.location import Location
from ..io.paths import shown
from ..io.scratch import private_folder
from ..io.sources import Source
from .options import Execution
from .stages import run_stage

FILES_CHECKED, BYTES_CHECKED = 16, 1 << 16
CURE = "Put it on storage that every node has at the same path, or at a URI such as s3://bucket/key."


def check_inputs(execution: Execution, sources: Sequence[Source]) -> None:
    """A node may have another file of the same name, so the ends of some are compared."""
    named = [source for source in sources if source.location]
    if execution.cluster and named:
        chosen = named[:: -(-len(named) // FILES_CHECKED)]
        _on_each(execution, _compare, [(source, _glance(source)) for source in chosen])


def check_shared(execution: Execution, folder: Location, purpose: str) -> None:
    if execution.cluster and folder.local:
        with private_folder(folder.local) as marker:
            _on_each(execution, _find, marker, purpose)
    elif execution.cluster:
        _on_each(execution, folder.check_root)


def is_shared(execution: Execution, folder: Location) -> bool:
    try:
        check_shared(execution, folder, "the output")
    except InputError:
        return False
    return True


def _on_each(execution: Execution, check: Callable[..., None], *arguments: Any) -> None:
    run_stage(execution, "Checking the nodes", _here, [(check, arguments)] * execution.workers)


def _here(check: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    try:
        check(*arguments)
    except InputError as error:
        note = "\nEach node needs its own: the driver's are not sent." * ("credentials" in str(error))
        raise InputError(f"on the node {printable(socket.gethostname())}, {error}{note}") from None


def _glance(source: Source) -> int:
    try:
        with source.open_raw() as file:
            head, size = file.read(BYTES_CHECKED), file.seek(0, 2)
            file.seek(max(size - BYTES_CHECKED, 0))
            return xxhash.xxh3_64_intdigest(head + file.read(), size)
    except OSError as error:
        raise InputError(f"{source.name} cannot be seen: {(error.strerror or '').lower()}\n{CURE}") from None


def _compare(expected: list[tuple[Source, int]]) -> None:
    for source, glance in expected:
        if _glance(source) != glance:
            raise InputError(f"{source.name} is not the file that the driver sees\n{CURE}")


def _find(marker: Path, purpose: str) -> None:
    if not marker.is_dir():
        raise InputError(f"{shown(marker.parent)}, the folder for {purpose}, cannot be seen\n{CURE}")

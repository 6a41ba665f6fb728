"""A folder of checkpoints. Only what has one of their names is ever removed from it."""

from __future__ import annotations

import re
import secrets
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from mapreduce.errors import warn
from mapreduce.toolkit.files import LocalPath, Location, locked, sealed, shown, sync, unsealed, writing

from .parts import write_part

VERSION, NEWEST_VERSION = 1, 2  # the second only for a run that the first release could not resume
MANIFEST, DRAFT = "manifest", ".draft"
FOLDER_NAME = re.compile(r"superstep-(\d{9,})-[0-9a-f]{8}(\.draft)?")
FILE_NAME = re.compile(r"manifest|master|graph|part-\d{5}")


class Checkpoint(NamedTuple):
    path: Location
    facts: dict[str, Any]  # its manifest
    on_nodes: Sequence[tuple[Any, Any]] = ()  # instead of files, if the nodes share no folder: two copies of each part
    graph: Any = None  # likewise, if it has changed. It has replicas.

    @property
    def supersteps(self) -> int:
        return self.facts["supersteps"]


def new_name(supersteps: int) -> str:
    return f"superstep-{supersteps:09d}-{secrets.token_hex(4)}"


def seal(facts: dict[str, Any]) -> bytes:
    return sealed("pregel checkpoint", VERSION, facts)


def sound(manifests: Iterable[tuple[Location, bytes]]) -> list[Checkpoint]:
    found = []
    for path, data in manifests:
        if facts := unsealed(data, NEWEST_VERSION, shown(path)):
            found.append(Checkpoint(path, facts))
        else:
            warn_of_damage(path, "its manifest is not as it was written")
    return found


def warn_of_damage(path: Location, cause: str) -> None:
    warn(f"the checkpoint {shown(path)} is damaged ({cause}), so the run falls back to before it")


class Folder:
    """On a file system, where a checkpoint comes to exist by being renamed."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def claim(self) -> AbstractContextManager[Any]:
        """Raises `BlockingIOError` if another run is using it."""
        self.path.mkdir(parents=True, exist_ok=True)
        return locked(self.path)

    def _ours(self) -> list[Path]:
        paths = (path for path in self.path.iterdir() if FOLDER_NAME.fullmatch(path.name))
        return sorted(path for path in paths if path.is_dir() and not path.is_symlink())

    def _finished(self) -> list[Path]:
        return [path for path in self._ours() if path.suffix != DRAFT]

    def checkpoints(self) -> list[Checkpoint]:
        """Oldest first."""
        manifests = (path / MANIFEST for path in self._finished())
        return sound((LocalPath(file.parent), file.read_bytes() if file.exists() else b"") for file in manifests)

    def add(self, supersteps: int, write_parts: Callable[[Location], dict[str, Any]]) -> Checkpoint:
        """`write_parts(folder)` gives the facts for the manifest."""
        draft = self.path / f"{new_name(supersteps)}{DRAFT}"
        try:
            with writing(draft):
                draft.mkdir(0o700)
            write_part(LocalPath(draft / MANIFEST), {MANIFEST: seal(facts := write_parts(LocalPath(draft)))})
            with writing(draft):
                sync(draft)
                path = draft.rename(draft.with_suffix(""))
                sync(self.path)
            return Checkpoint(LocalPath(path), facts)
        finally:
            _remove(draft)

    def keep_only(self, kept: Collection[Location]) -> None:
        for path in self._ours():
            if LocalPath(path) not in kept:
                with suppress(OSError):  # as a draft, so that a half-removed one is not taken for damaged
                    _remove(path.rename(path.with_suffix(DRAFT)))

    def clear_drafts(self) -> None:
        self.keep_only(list(map(LocalPath, self._finished())))


def _remove(path: Path) -> None:
    with suppress(OSError):
        for file in list(path.iterdir()):
            if FILE_NAME.fullmatch(file.name):
                file.unlink()
        path.rmdir()

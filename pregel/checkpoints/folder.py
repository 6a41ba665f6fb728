"""A folder of checkpoints. Only what has one of their names is ever removed from it."""

from __future__ import annotations

import re
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from mapreduce.errors import printable, warn
from mapreduce.io.manifests import sealed, unsealed
from mapreduce.io.output import sync, writing

from .parts import write_part

VERSION = 1
MANIFEST, DRAFT = "manifest", ".draft"
FOLDER_NAME = re.compile(r"superstep-(\d{9,})-[0-9a-f]{8}(\.draft)?")
FILE_NAME = re.compile(r"manifest|master|graph|part-\d{5}")


class Checkpoint(NamedTuple):
    path: Path
    facts: dict[str, Any]  # its manifest

    @property
    def supersteps(self) -> int:
        return self.facts["supersteps"]


def _ours(folder: Path) -> list[Path]:
    paths = (path for path in folder.iterdir() if FOLDER_NAME.fullmatch(path.name))
    return sorted(path for path in paths if path.is_dir() and not path.is_symlink())


def list_checkpoints(folder: Path) -> list[Checkpoint]:
    """Oldest first."""
    found = []
    for path in (path for path in _ours(folder) if path.suffix != DRAFT):
        data = b""
        with suppress(FileNotFoundError):
            data = (path / MANIFEST).read_bytes()
        if facts := unsealed(data, VERSION, path):
            found.append(Checkpoint(path, facts))
        else:
            warn_of_damage(path, "its manifest is not as it was written")
    return found


def warn_of_damage(path: Path, cause: str) -> None:
    warn(f"the checkpoint {printable(str(path), None)} is damaged ({cause}), so the run falls back to before it")


@contextmanager
def draft(folder: Path, supersteps: int) -> Iterator[Path]:
    """Where the parts go. It is removed, unless the block has finished it."""
    path = folder / f"superstep-{supersteps:09d}-{secrets.token_hex(4)}{DRAFT}"
    try:
        with writing(path):
            path.mkdir(0o700)
        yield path
    finally:
        _remove(path)


def finish(draft: Path, facts: dict[str, Any]) -> Checkpoint:
    write_part(draft / MANIFEST, {MANIFEST: sealed("pregel checkpoint", VERSION, facts)})
    with writing(draft):
        sync(draft)
        path = draft.rename(draft.with_suffix(""))
        sync(path.parent)
    return Checkpoint(path, facts)


def keep_only(folder: Path, kept: Collection[Path]) -> None:
    for path in _ours(folder):
        if path not in kept:
            with suppress(OSError):  # as a draft, so that a half-removed one is not taken for damaged
                _remove(path.rename(path.with_suffix(DRAFT)))


def clear_drafts(folder: Path) -> None:
    keep_only(folder, [path for path in _ours(folder) if path.suffix != DRAFT])


def _remove(path: Path) -> None:
    with suppress(OSError):
        for file in list(path.iterdir()):
            if FILE_NAME.fullmatch(file.name):
                file.unlink()
        path.rmdir()

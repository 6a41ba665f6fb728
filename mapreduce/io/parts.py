"""A folder of parts that a job wrote, and its manifest: what makes it that job's, and how to read it back.

At a URI there is no rename, so each attempt at a part has its own name, and the manifest says which count.
"""

from __future__ import annotations

import functools
import json
import re
import secrets
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from ..errors import InputError
from .location import Location
from .output import whole_file

MANIFEST, VERSION = "_manifest.json", 2
RECEIPTS = "_receipts"  # a folder beside the parts, of the jobs that wrote them under `if_changed`
ATTEMPT = re.compile(r"part-\d{5,}-[0-9a-f]{16}\.[a-z0-9.]+")


@dataclass(frozen=True)
class Manifest:
    format: str  # of the files, or "store"
    files: dict[str, int]  # their sizes, in order
    schema: str | None = None  # an Arrow schema in base64
    key: str | None = None  # that the files are bucketed by: file `i` holds bucket `i`, sorted
    # Version 2 adds these, for a store that has been updated or has several key columns.
    keys: list[str] | None = None
    segments: list[list[str]] | None = None  # the files of each bucket, oldest first
    dead_bytes: list[int] | None = None  # in each bucket, of rows that later segments replace or delete

    @property
    def key_columns(self) -> list[str]:
        return self.keys or ([] if self.key is None else [self.key])

    @property
    def buckets(self) -> list[list[str]]:
        return self.segments or [[name] for name in self.files]

    def save(self, folder: Location) -> None:
        """In version 1 if that can say it all."""
        fields = asdict(self)
        if not (is_newer := self.keys or self.segments):
            del fields["keys"], fields["segments"], fields["dead_bytes"]
        with whole_file(folder / MANIFEST) as file:
            file.write(json.dumps({"mapreduce": VERSION if is_newer else 1, **fields}, indent=1).encode())

    def verify(self, folder: Location, names: Iterable[str] | None = None) -> None:
        """Of these parts, or all."""
        sizes = folder.files()
        for name in self.files if names is None else names:
            if sizes.get(name) != self.files[name]:
                advice = "\nIf you removed its partition, the next job that writes there will leave that out." * (
                    "/" in name
                )
                raise InputError(
                    f"{(folder / name).shown}: this part is missing, or has changed since it was written{advice}"
                )


def load_manifest(folder: Location) -> Manifest | None:
    path = folder / MANIFEST
    if not path.is_file():
        return None
    try:
        fields = json.loads(path.read_bytes())
        if not isinstance(fields, dict) or "mapreduce" not in fields:
            return None  # some other tool's
        if fields.pop("mapreduce") > VERSION:
            raise InputError(f"{path.shown}: this was written by a newer release")
        return Manifest(**fields)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path.shown}: this is damaged: {error}") from None


def name_for_attempt(name: str, job: str) -> str:
    """The job's 8 digits come first."""
    stem, suffix = name.split(".", 1)
    return name if ATTEMPT.fullmatch(name) else f"{stem}-{job}{secrets.token_hex(4)}.{suffix}"


def uncommitted(files: Iterable[Location]) -> set[Location]:
    """Those that a stopped job left beside a finished one's. If no job finished there, that is an error."""

    @functools.cache
    def listed(folder: Location) -> set[Location] | None:
        if manifest := load_manifest(folder):
            return {folder / name for name in manifest.files}
        return listed(folder.parent) if "=" in folder.name else None

    left = set()
    for file in files:
        if ATTEMPT.fullmatch(file.name):
            committed = listed(file.parent)
            if committed is None and not file.local:
                raise InputError(f"{file.shown}: this is part of an output that was not finished: it has no {MANIFEST}")
            if committed is not None and file not in committed:
                left.add(file)
    return left

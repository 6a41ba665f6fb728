"""One file of a checkpoint: sections of bytes, end to end. The manifest has their sizes and a checksum."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import xxhash

from mapreduce.arrays import Array
from mapreduce.errors import Error
from mapreduce.io.output import writing


class DamagedCheckpoint(Error):
    pass


class Part(TypedDict):
    file: str
    sections: dict[str, int]
    checksum: str


def write_part(path: Path, sections: Mapping[str, Any]) -> Part:
    """Sections are bytes or arrays."""
    digest, sizes = xxhash.xxh3_128(), {}
    with writing(path), open(path, "xb") as file:
        for name, section in sections.items():
            data = section if isinstance(section, bytes) else np.ascontiguousarray(section).view(np.uint8).data
            digest.update(data)
            sizes[name] = file.write(data)
        file.flush()
        os.fsync(file.fileno())
    return {"file": path.name, "sections": sizes, "checksum": digest.hexdigest()}


def read_part(folder: Path, part: Part) -> dict[str, Array]:
    digest, sections = xxhash.xxh3_128(), {}
    try:
        with open(folder / part["file"], "rb") as file:
            for name, size in part["sections"].items():
                sections[name] = np.fromfile(file, np.uint8, size)
                digest.update(sections[name].data)
    except OSError as error:
        raise DamagedCheckpoint(f"{part['file']}: {error.strerror}") from None
    if digest.hexdigest() != part["checksum"]:
        raise DamagedCheckpoint(f"{part['file']} is not as it was written")
    return sections

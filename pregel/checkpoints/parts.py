"""One file of a checkpoint: sections of bytes, end to end. The manifest has their sizes and a checksum."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypedDict

import numpy as np
import xxhash

from mapreduce.errors import Damaged, Error
from mapreduce.toolkit.data import Array, SharedArray
from mapreduce.toolkit.files import Location, writing
from mapreduce.toolkit.running import NodeLost

BYTES_AT_ONCE = 16 << 20


class DamagedCheckpoint(Error):
    pass


class Part(TypedDict):
    file: str
    sections: dict[str, int]
    checksum: str


Reader = Callable[[], Mapping[str, Array]]  # of one part's sections


def part_name(worker: int) -> str:
    return f"part-{worker:05d}"


def _pieces(section: Any) -> Iterable[Any]:
    if isinstance(section, SharedArray):
        return (
            section.read(at, at + BYTES_AT_ONCE).view(np.uint8).data for at in range(0, len(section), BYTES_AT_ONCE)
        )
    return [section if isinstance(section, bytes) else np.ascontiguousarray(section).view(np.uint8).data]


def write_part(path: Location, sections: Mapping[str, Any]) -> Part:
    """Sections are bytes, arrays, or shared arrays."""
    digest, sizes = xxhash.xxh3_128(), dict.fromkeys(sections, 0)
    with writing(path), path.create() as file:
        for name, section in sections.items():
            for data in _pieces(section):
                digest.update(data)
                sizes[name] += file.write(data)
    return {"file": path.name, "sections": sizes, "checksum": digest.hexdigest()}


def read_part(folder: Location, part: Part) -> dict[str, Array]:
    digest, sections, path = xxhash.xxh3_128(), {}, folder / part["file"]
    try:
        with path.open() as file:
            for name, size in part["sections"].items():
                sections[name] = data = np.empty(size, np.uint8)
                digest.update(data.data[: file.readinto(data.data)])
    except OSError as error:
        raise DamagedCheckpoint(f"{part['file']}: {error.strerror}") from None
    if digest.hexdigest() != part["checksum"]:
        raise DamagedCheckpoint(f"{part['file']} is not as it was written")
    return sections


def shared(sections: Mapping[str, Any], folder: str | None) -> dict[str, SharedArray]:
    def share(section: Any) -> SharedArray:
        array = SharedArray(np.uint8, folder)
        for data in _pieces(section):
            array.append(np.frombuffer(data, np.uint8))
        return array

    return {name: section if isinstance(section, SharedArray) else share(section) for name, section in sections.items()}


def viewed(sections: Mapping[str, SharedArray]) -> dict[str, Array]:
    return {name: array.view().view(np.uint8) for name, array in sections.items()}


def verified(sections: Mapping[str, SharedArray]) -> dict[str, Array]:
    """Of a part that a node holds."""
    try:
        for array in sections.values():
            array.verify()
    except NodeLost:
        raise
    except Damaged:
        raise DamagedCheckpoint("a node's part is not as it was written") from None
    return viewed(sections)


def copied(sections: Mapping[str, SharedArray], folder: str | None) -> dict[str, SharedArray]:
    copies = {name: SharedArray(array.dtype, folder) for name, array in sections.items()}
    for name, array in sections.items():
        for piece in array.pieces():
            copies[name].append(piece)
    return copies

"""A JSON object on one line, and under it the line's checksum."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import xxhash

from ..errors import InputError, printable


def sealed(kind: str, version: int, facts: dict[str, Any]) -> bytes:
    line = json.dumps({"format": kind, "version": version, **facts}).encode()
    return b"%s\n%s\n" % (line, xxhash.xxh3_128_hexdigest(line).encode())


def unsealed(data: bytes, newest_version: int, place: Path | str) -> dict[str, Any] | None:
    """None if it is damaged."""
    line, _, checksum = data.partition(b"\n")
    if checksum != b"%s\n" % xxhash.xxh3_128_hexdigest(line).encode():
        return None
    facts = json.loads(line)
    if facts["version"] > newest_version:
        raise InputError(f"{printable(str(place), None)}: this was written by a newer release")
    return facts

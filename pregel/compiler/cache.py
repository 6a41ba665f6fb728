"""Keeps object code on disk, in a folder that only its user can write to."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple

import msgpack
import xxhash

from mapreduce.toolkit.files import cache_folder, whole_file

from .errors import Site

MOST_ENTRIES = 2000


class MachineCode(NamedTuple):
    code: bytes
    sites: list[Site]
    notes: list[Any]


def fetch(key: str) -> MachineCode | None:
    """The entry, unless it is absent or damaged."""
    with suppress(OSError):
        data = (cache_folder("kernels") / key).read_bytes()
        if data[:16] == xxhash.xxh3_128_digest(data[16:]):
            code, sites, notes = msgpack.unpackb(data[16:], unicode_errors="surrogatepass")
            return MachineCode(code, [Site(*site) for site in sites], notes)
    return None


def keep(key: str, entry: MachineCode) -> None:
    """Store an entry if that is possible: without the cache, a run only starts more slowly."""
    data = msgpack.packb(entry, unicode_errors="surrogatepass")
    with suppress(OSError):
        folder = cache_folder("kernels")
        with whole_file(folder / key, durable=False) as file:
            file.write(xxhash.xxh3_128_digest(data) + data)
        entries = list(folder.iterdir())
        if len(entries) > MOST_ENTRIES:
            for old in sorted(entries, key=lambda path: path.stat().st_atime)[: MOST_ENTRIES // 2]:
                old.unlink()

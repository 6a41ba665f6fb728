"""A digest of what a file holds. It is cached under the file's status, so an untouched file is not read again."""

from __future__ import annotations

import hashlib
import os
import sqlite3
import stat
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import xxhash

from .location import Location
from .scratch import cache_folder
from .uris import Uri

ABSENT = "absent"
MOST_ENTRIES = 500_000
# File times advance in ticks. A digest is cached only once its file's tick has passed, so any later write shows.
TICK, COARSE_TICK = 11_000_000, 2_000_000_000


def status_of(path: str | Path) -> str:
    """It changes with any write, even one that puts the time of modification back."""
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return ABSENT
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def despite_links(status: str) -> str:
    """The part of a status that stays the same when a link to the file is made or removed."""
    return status.rpartition(" ")[0]


def digests_of(places: Iterable[Location]) -> list[str | None]:
    """That of a folder is of the names in it. A pipe, or a file that is being written, has none."""
    places = list(places)
    remote = [place for place in places if isinstance(place, Uri)]
    with ThreadPoolExecutor(16) as threads, _cache() as cache:
        at_uris = threads.map(_at_uri, remote)
        return [cache.digest(place.local) if place.local else next(at_uris) for place in places]


@contextmanager
def keeping_digests(paths: list[Path]) -> Iterator[None]:
    """For a block that only makes or removes links to these files, which changes their status."""
    with _cache() as cache:
        known = [(path, status, digest) for path in paths if (digest := cache.get(path, status := status_of(path)))]
    yield
    with _cache() as cache:
        for path, before, digest in known:
            if despite_links(now := status_of(path)) == despite_links(before):
                cache.put(path, now, digest)


def _at_uri(place: Uri) -> str:
    try:
        if tag := place.tag():
            return tag
        with place.open() as file:
            return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
    except FileNotFoundError:
        return ABSENT


class _Cache:
    def __init__(self, database: sqlite3.Connection | None) -> None:
        self._database, self.added = database, list[tuple[bytes, str, str]]()

    def get(self, path: Path, status: str) -> str | None:
        query = "SELECT digest FROM files WHERE path = ? AND status = ?"
        with suppress(sqlite3.Error):
            for (digest,) in self._database.execute(query, (bytes(path), status)).fetchall() if self._database else ():
                return digest
        return None

    def put(self, path: Path, status: str, digest: str) -> None:
        self.added.append((bytes(path), status, digest))

    def digest(self, path: Path) -> str | None:
        if (status := status_of(path)) == ABSENT:
            return ABSENT
        if known := self.get(path, status):
            return known
        try:
            found = path.stat()
            if stat.S_ISDIR(found.st_mode):
                return xxhash.xxh3_128_hexdigest(b"/".join(sorted(os.listdir(bytes(path)))))
            if not stat.S_ISREG(found.st_mode):
                return None
            left = found.st_ctime_ns + (TICK if found.st_ctime_ns % 10**9 else COARSE_TICK) - time.time_ns()
            time.sleep(left / 1e9 if 0 < left <= TICK else 0)
            with open(path, "rb") as file:
                digest = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
        except OSError:
            return None
        if status_of(path) != status:
            return None
        if left <= TICK:
            self.put(path, status, digest)
        return digest


@contextmanager
def _cache() -> Iterator[_Cache]:
    """Without it, files are only read more often."""
    database = None
    with suppress(OSError, sqlite3.Error):
        database = sqlite3.connect(cache_folder("digests") / "files-1.sqlite")
        database.executescript(
            "PRAGMA synchronous=OFF; CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, status, digest)"
        )
    cache = _Cache(database)
    try:
        yield cache
    finally:
        if database:
            with suppress(sqlite3.Error), closing(database), database:
                if cache.added:
                    database.executemany("REPLACE INTO files VALUES (?, ?, ?)", cache.added)
                    database.execute("DELETE FROM files WHERE rowid < last_insert_rowid() - ?", (MOST_ENTRIES,))

"""Lets jobs that write to one place take turns."""

from __future__ import annotations

import fcntl
import os
import re
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import xxhash

from ..errors import notice
from .location import Location
from .output import writing
from .scratch import lock
from .uris import Uri

CLAIM = re.compile(r"_lock-(\d+)-[0-9a-f]{16}")
CLAIM_SECONDS = 60  # nothing at a URI shows that a job has died, so its claim lapses
PATIENCE_SECONDS = 5


class _Held(threading.local):
    def __init__(self) -> None:
        self.places: set[Location] = set()


_held = _Held()


@contextmanager
def exclusive(place: Location) -> Iterator[None]:
    """Waits for any other job that holds this resolved place. It may be entered again from within."""
    if place in _held.places:
        yield
        return
    with _claimed(place) if isinstance(place, Uri) else _locked(place):
        _held.places.add(place)
        try:
            yield
        finally:
            _held.places.remove(place)


def _pauses(place: Location) -> Iterator[None]:
    since: float | None = time.monotonic()
    while True:
        yield
        time.sleep(0.002 * (1 + secrets.randbelow(10 if place.local else 100)))
        if since and time.monotonic() - since > PATIENCE_SECONDS:
            notice(f"waiting for another job that writes {place.shown}")
            since = None


@contextmanager
def _locked(place: Location) -> Iterator[None]:
    """The lock is a file beside the place, which may itself be replaced. Its holder removes it."""
    path = Path(str(place.parent), f".mapreduce-lock-{xxhash.xxh3_64_hexdigest(os.fsencode(place.name))}")
    for _ in _pauses(place):
        with writing(place):
            descriptor = os.open(path, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o666)
        with suppress(BlockingIOError, FileNotFoundError):
            lock(descriptor)
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                break
        os.close(descriptor)
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked process may share the descriptor
        os.close(descriptor)


@contextmanager
def _claimed(place: Uri) -> Iterator[None]:
    """Of two jobs that each write a claim and then list the folder, at least one sees the other's."""
    for _ in _pauses(place):
        own = place / f"_lock-{int(time.time())}-{secrets.token_hex(8)}"
        with own.create():
            pass
        others = [claim for name in place.files() if name != own.name and (claim := CLAIM.fullmatch(name))]
        if all(int(claim[1]) < time.time() - CLAIM_SECONDS for claim in others):
            break
        own.unlink()
    try:
        for claim in others:
            (place / claim[0]).unlink()
        yield
    finally:
        own.unlink()

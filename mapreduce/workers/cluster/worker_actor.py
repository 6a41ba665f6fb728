"""The actor that is one worker. It answers the same requests as a worker process does."""

from __future__ import annotations

import fcntl
import functools
import io
import os
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

import ray

from ...transport.importing import become_worker
from ...transport.segments import Segment, allow_many_files
from .. import serving
from ..channel import Message
from ..children import ONE_THREAD
from ..liveness import start_heartbeat
from ..pool import NodeLost
from . import modules
from .remote_segments import RemoteSegment, StoreClient, loss
from .segment_store import Handle


@functools.lru_cache(1024)
def _client(store: str) -> StoreClient:
    try:
        return StoreClient(store, ray.get_actor(store))
    except ValueError:
        raise loss(store) from None


class _Mirrored(RemoteSegment):
    """It is copied once for all the workers of this node."""

    def __init__(self, handle: Handle, own_store: str) -> None:
        self.handle, self.folder, self._own_store = handle, None, own_store

    @property
    def client(self) -> StoreClient:  # type: ignore[override]
        return _client(self.handle.store)

    def copy(self) -> Segment:
        mirror = _opened(_client(self._own_store).call("mirror", self.handle, self.folder))
        mirror.folder = self.folder
        fcntl.flock(mirror.descriptor, fcntl.LOCK_EX)  # if its holder dies, the next goes on from where it was
        try:
            return self.complete(mirror)
        finally:
            fcntl.flock(mirror.descriptor, fcntl.LOCK_UN)

    def map(self, writable: bool = False, whole: bool = False) -> Any:
        return self._kept_copy.map(writable, whole)


def _opened(handle: Handle) -> Segment:
    try:
        return handle.open()
    except (FileNotFoundError, ProcessLookupError, PermissionError):  # the last, while a process is dying
        raise loss(handle.store) from None


class WorkerActor:
    def __init__(self, store: str) -> None:
        os.environ.update(ONE_THREAD)
        allow_many_files()
        start_heartbeat()
        become_worker()
        self._shelf = store

    def process(self) -> int:
        return os.getpid()

    def answer(
        self, context: modules.Context | None, data: bytes, handles: list[Handle], with_digests: bool
    ) -> tuple[Any, ...]:
        """Gives the reply, the handles of its segments, any digests of those, and what it printed.

        Ray would forward prints late, and leave out lines that look alike.
        """
        if context:
            modules.adopt(context)
        printed = io.StringIO(), io.StringIO()
        try:
            segments = [_opened(h) if h.store == self._shelf else _Mirrored(h, self._shelf) for h in handles]
            with redirect_stdout(printed[0]), redirect_stderr(printed[1]):
                reply = serving.answer(Message(data, segments))
            handles = self._deposit(reply.segments)
        except NodeLost as error:
            reply, handles = Message.of((False, error)), []
        serving.free_discarded()
        digests = [each.take_digest() if with_digests and not each.is_remote else None for each in reply.segments]
        return reply.data, handles, digests, [text.getvalue() for text in printed]

    def _deposit(self, segments: list[Segment]) -> list[Handle]:
        own = [segment.descriptor for segment in segments if not segment.is_remote]
        adopted = iter(_client(self._shelf).call("adopt", os.getpid(), own) if own else ())
        return [segment.handle if isinstance(segment, RemoteSegment) else next(adopted) for segment in segments]

"""Requests to worker processes, and the wait for their replies."""

from __future__ import annotations

import select
import time
from functools import partial
from typing import Any, NamedTuple

from . import WorkerLost, children
from .channel import Message, receive, send, wait
from .children import LOOK_EVERY, Child

GRACE = 0.2  # after an error, a worker that finishes within these seconds is kept


class Reply(NamedTuple):
    worker: Child
    succeeded: bool
    result: Any  # or the error, which is `WorkerLost` if the worker never answered


class Round:
    """Requests in flight. If it is left before all have replied, their workers are stopped."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._busy: dict[int, Child] = {}
        self._lost: list[Reply] = []
        self._poller = select.poll()
        self._next_look = time.monotonic() + LOOK_EVERY

    def __enter__(self) -> Round:
        children.lock.acquire()
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            for worker in self._busy.values():
                worker.stop()
        finally:
            children.lock.release()

    def ask(self, worker: Child, request: Message) -> None:
        descriptor = worker.channel.fileno()
        self._busy[descriptor] = worker
        try:
            send(worker.channel, request, partial(worker.look, self._timeout))
            self._poller.register(descriptor, select.POLLIN)
        except (OSError, WorkerLost) as error:
            del self._busy[descriptor]
            self._lost.append(_loss(worker, error))

    def reply(self) -> Reply | None:
        """The next, or None if there is none for a moment."""
        if time.monotonic() > self._next_look:
            self._next_look = time.monotonic() + LOOK_EVERY
            for descriptor, worker in list(self._busy.items()):
                try:
                    worker.look(self._timeout)
                except WorkerLost as error:
                    self._forget(descriptor)
                    self._lost.append(_loss(worker, error))
        if self._lost:
            return self._lost.pop()
        for descriptor, _ in wait(self._poller, LOOK_EVERY * 1000):
            worker = self._busy[descriptor]
            try:
                message = receive(worker.channel, partial(worker.look, self._timeout))
            except (EOFError, OSError, WorkerLost) as error:
                self._forget(descriptor)
                return _loss(worker, error)
            self._forget(descriptor)
            return Reply(worker, *message.value())
        return None

    def cancel(self, worker: Child) -> None:
        if (descriptor := worker.channel.fileno()) in self._busy:
            self._forget(descriptor)
        self._lost = [reply for reply in self._lost if reply.worker is not worker]
        worker.stop()

    def wind_down(self) -> None:
        until = time.monotonic() + GRACE
        while self._busy and time.monotonic() < until:
            self.reply()

    def _forget(self, descriptor: int) -> None:
        self._poller.unregister(descriptor)
        del self._busy[descriptor]


def _loss(worker: Child, error: Exception) -> Reply:
    return Reply(worker, False, error.with_traceback(None) if isinstance(error, WorkerLost) else worker.bury())

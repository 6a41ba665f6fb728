"""The pool of worker processes on this machine."""

from __future__ import annotations

import itertools
import os
import pickle
import select
import sys
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any

from ..errors import Error
from . import children, serving
from .channel import Message, receive, send, wait
from .children import ONE_THREAD, Child
from .liveness import LOOK_EVERY
from .mending import MendingPool
from .pool import Actors, Arguments, OneMachine, WorkerLost
from .rounds import RemoteActors, Reply, Round
from .scheduling import Schedule, Tasks

_tokens = itertools.count()


class _Context:
    """The driver's import path, folder and environment. A worker takes them on as it unpickles this."""

    def __init__(self) -> None:
        self._pickled = pickle.dumps((sys.path, os.getcwd(), os.environ | ONE_THREAD))

    def __reduce__(self) -> tuple[Any, ...]:
        return serving.follow_driver, (self._pickled,)


class ProcessPool(MendingPool, OneMachine):
    def __init__(self, size: int, timeout: float) -> None:
        super().__init__()
        self.size, self._round = size, partial(_Round, timeout)

    def _request_context(self) -> _Context:
        return self._context

    @cached_property
    def _context(self) -> _Context:
        return _Context()

    def _deal(self, tasks: Tasks) -> None:
        with self._round(is_eager=False) as round_:  # which would take a core from the tasks
            Schedule(round_, self.size, tasks).run()

    @contextmanager
    def actors(self, make: Callable[..., Any], arguments: Sequence[Arguments]) -> Iterator[Actors]:
        workers, token, context = children.acquire(self.size), next(_tokens), _Context()
        try:
            requests = [Message.of((context, serving.create, (token, make, each))) for each in arguments]
            self._round().ask_each(workers, requests)
            yield RemoteActors(workers, token, self._round)
        finally:
            alive = [worker for worker in workers if worker.process.poll() is None]
            with suppress(Error):
                self._round().ask_each(alive, [Message.of((None, serving.discard, (token,)))] * len(alive))


class _Round(Round):
    _busy: dict[int, Child]

    def __init__(self, timeout: float, is_eager: bool = True) -> None:
        self._timeout = timeout
        self._busy = {}
        self._lost: list[Reply] = []
        self._poller = select.poll()
        self._wait = partial(wait, self._poller) if is_eager else self._poller.poll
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

    def acquire(self, count: int, besides: Collection[Child] = ()) -> list[Child]:
        return children.acquire(count, besides)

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
        for descriptor, _ in self._wait(LOOK_EVERY * 1000):
            worker = self._busy[descriptor]
            try:
                message = receive(worker.channel, partial(worker.look, self._timeout))
            except (EOFError, OSError, WorkerLost) as error:
                self._forget(descriptor)
                return _loss(worker, error)
            self._forget(descriptor)
            succeeded, result = message.value()
            return Reply(worker, succeeded, result, message.segments)
        return None

    def cancel(self, worker: Child) -> None:
        if (descriptor := worker.channel.fileno()) in self._busy:
            self._forget(descriptor)
        self._lost = [reply for reply in self._lost if reply.worker is not worker]
        worker.stop()

    def _forget(self, descriptor: int) -> None:
        self._poller.unregister(descriptor)
        del self._busy[descriptor]


def _loss(worker: Child, error: Exception) -> Reply:
    return Reply(worker, False, error.with_traceback(None) if isinstance(error, WorkerLost) else worker.reap())

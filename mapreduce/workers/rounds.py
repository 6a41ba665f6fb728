"""Requests to workers, and the wait for their replies."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from ..transport.segments import Segment
from .channel import Message
from .pool import WorkerLost

GRACE = 0.2  # after an error, a worker that finishes within these seconds is kept
Worker = Any


class Reply(NamedTuple):
    worker: Worker
    succeeded: bool
    result: Any  # or the error, which is `WorkerLost` if the worker never answered
    segments: Sequence[Segment] = ()  # that the result has


class Round(AbstractContextManager["Round"], ABC):
    """Requests in flight. If it is left before all have replied, their workers are stopped."""

    _busy: Collection[Any]

    @abstractmethod
    def acquire(self, count: int, besides: Collection[Worker] = ()) -> list[Worker]:
        """This many live workers."""

    @abstractmethod
    def ask(self, worker: Worker, request: Message) -> None: ...

    @abstractmethod
    def reply(self) -> Reply | None:
        """The next, or None if there is none for a moment."""

    @abstractmethod
    def cancel(self, worker: Worker) -> None: ...

    def wind_down(self) -> None:
        until = time.monotonic() + GRACE
        while self._busy and time.monotonic() < until:
            self.reply()

    def ask_each(self, workers: Sequence[Worker], requests: Sequence[Message]) -> list[Any]:
        """An error is raised once every earlier worker has replied, so that it is the same in every run."""
        results: dict[Worker, Any] = {}
        failed: set[Worker] = set()
        with self:
            for worker, request in zip(workers, requests, strict=True):
                self.ask(worker, request)
            for worker in workers:
                while worker not in results:
                    if reply := self.reply():
                        results[reply.worker] = reply.result
                        if not reply.succeeded:
                            failed.add(reply.worker)
                            worker = reply.worker if isinstance(reply.result, WorkerLost) else worker
                if worker in failed:
                    self.wind_down()
                    reply = None  # an error that its own traceback holds would keep the job's data alive
                    raise results.pop(worker)
        return [results[worker] for worker in workers]


class RemoteActors:
    def __init__(self, workers: list[Worker], token: int, new_round: Callable[[], Round]) -> None:
        self._workers, self._token, self._new_round = workers, token, new_round

    def call(self, method: str, *arguments: Any, only: Sequence[int] | None = None) -> list[Any]:
        workers = self._workers if only is None else [self._workers[index] for index in only]
        request = Message.of((None, (self._token, method), arguments))
        return self._new_round().ask_each(workers, [request] * len(workers))

"""The pool of worker processes on this machine."""

from __future__ import annotations

import itertools
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ..errors import Error
from . import Actors, Arguments, WorkerLost, serving
from .channel import Message
from .children import ONE_THREAD, Child, hire
from .rounds import Round
from .scheduling import Schedule

_tokens = itertools.count()


class _Context:
    """The driver's import path, folder and environment. A worker takes them on as it unpickles this."""

    def __init__(self) -> None:
        self._pickled = pickle.dumps((sys.path, os.getcwd(), os.environ | ONE_THREAD))

    def __reduce__(self) -> tuple[Any, ...]:
        return serving.follow_driver, (self._pickled,)


def _ask_each(workers: Sequence[Child], requests: Sequence[Message], timeout: float) -> list[Any]:
    """An error is raised once every earlier worker has replied, so that it is the same in every run."""
    results: dict[Child, Any] = {}
    failed: set[Child] = set()
    with Round(timeout) as round_:
        for worker, request in zip(workers, requests, strict=True):
            round_.ask(worker, request)
        for worker in workers:
            while worker not in results:
                if reply := round_.reply():
                    results[reply.worker] = reply.result
                    if not reply.succeeded:
                        failed.add(reply.worker)
                        worker = reply.worker if isinstance(reply.result, WorkerLost) else worker
            if worker in failed:
                round_.wind_down()
                reply = None  # an error that its own traceback holds would keep the job's data alive
                raise results.pop(worker)
    return [results[worker] for worker in workers]


class ProcessPool:
    def __init__(self, size: int, timeout: float) -> None:
        self.size, self._timeout = size, timeout

    def map(
        self, title: str, function: Callable[..., Any], tasks: Sequence[Arguments], finished: Callable[[int, Any], None]
    ) -> int:
        context = _Context()

        def request(task: int) -> Message:
            return Message.of((context, function, tasks[task]))

        with Round(self._timeout) as round_:
            return Schedule(round_, self.size, title, len(tasks), request).run(finished)

    @contextmanager
    def actors(self, make: Callable[..., Any], arguments: Sequence[Arguments]) -> Iterator[Actors]:
        workers, token, context = hire(self.size), next(_tokens), _Context()
        try:
            requests = [Message.of((context, serving.create, (token, make, each))) for each in arguments]
            _ask_each(workers, requests, self._timeout)
            yield _Actors(workers, token, self._timeout)
        finally:
            alive = [worker for worker in workers if worker.process.poll() is None]
            with suppress(Error):
                _ask_each(alive, [Message.of((None, serving.discard, (token,)))] * len(alive), self._timeout)


class _Actors:
    def __init__(self, workers: list[Child], token: int, timeout: float) -> None:
        self._workers, self._token, self._timeout = workers, token, timeout

    def call(self, method: str, *arguments: Any, only: Sequence[int] | None = None) -> list[Any]:
        workers = self._workers if only is None else [self._workers[index] for index in only]
        return _ask_each(workers, [Message.of((None, (self._token, method), arguments))] * len(workers), self._timeout)

"""The pool of worker processes on this machine. They are started once, and kept between jobs.

A worker is a fresh interpreter. A fork of the user's process can hang on a lock that one of its
threads held, and `multiprocessing` would run the user's script again.
"""

from __future__ import annotations

import atexit
import itertools
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from ..errors import Error
from ..segments import allow_many_files
from . import Actors, Arguments, serving
from .channel import Message, receive, send, wait

START = """
import sys
sys.path[:] = {path!r}
from mapreduce.workers.serving import serve
serve({channel}, {lifeline})
"""
ONE_THREAD = dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
# A process that a worker forked can keep its socket open, so a silent worker is looked at this often.
CHECK_EVERY_MS = 500
# After an error, a worker that finishes within this time is kept; the others are stopped.
GRACE_MS = 200


class _Worker:
    def __init__(self) -> None:
        self.channel, theirs = socket.socketpair()
        lifeline, self._lifeline = os.pipe()
        self.context: Any = None
        path = [entry for entry in sys.path if isinstance(entry, str)]
        script = START.format(path=path, channel=theirs.fileno(), lifeline=lifeline)
        with theirs, open(lifeline, "rb", buffering=0):
            self.process = subprocess.Popen(
                [sys.executable, "-P", *["-O"] * sys.flags.optimize, "-c", script],
                stdin=subprocess.DEVNULL,
                pass_fds=(theirs.fileno(), lifeline),
                env=os.environ | ONE_THREAD,
                start_new_session=True,  # Ctrl-C is for the driver to handle
            )

    def let_go(self) -> None:
        if self.channel.fileno() >= 0:
            self.channel.close()
            os.close(self._lifeline)

    def stop(self) -> None:
        self.process.kill()
        self.let_go()
        self.process.wait()

    def report_death(self) -> NoReturn:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        code = self.process.returncode or 0
        how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"
        hint = " (the system does that when memory runs out)" if code == -signal.SIGKILL else ""
        raise Error(f"a worker died: process {self.process.pid} {how}{hint}")


_workers: list[_Worker] = []
_lock = threading.RLock()  # held for one round of requests and replies
_tokens = itertools.count()


def start(count: int) -> list[_Worker]:
    """This many live workers."""
    with _lock:
        allow_many_files()
        for dead in [worker for worker in _workers if worker.process.poll() is not None]:
            dead.let_go()
            _workers.remove(dead)
        while len(_workers) < count:
            _workers.append(_Worker())
        return _workers[:count]


def process_ids() -> list[int]:
    return [worker.process.pid for worker in list(_workers)]


@atexit.register
def stop_all() -> None:
    while _workers:
        _workers.pop().stop()


def _forget_after_fork() -> None:
    global _lock
    _lock = threading.RLock()
    for worker in _workers:
        worker.let_go()
        worker.process.returncode = 0  # it is not this process's child
    _workers.clear()


os.register_at_fork(after_in_child=_forget_after_fork)


class _Round:
    """Requests in flight. If it is left before all have replied, their workers are stopped."""

    def __init__(self) -> None:
        self._busy: dict[int, tuple[_Worker, int]] = {}
        self._poller = select.poll()
        self._failed: dict[int, Error] = {}

    def __enter__(self) -> _Round:
        _lock.acquire()
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            for worker, _ in self._busy.values():
                worker.stop()
        finally:
            _lock.release()

    def ask(self, worker: _Worker, index: int, request: Message) -> None:
        descriptor = worker.channel.fileno()
        self._busy[descriptor] = worker, index
        try:
            send(worker.channel, request)
        except OSError:
            worker.report_death()
        self._poller.register(descriptor, select.POLLIN)

    def reply(self) -> tuple[_Worker, int, Any]:
        """The worker, index and result of the next call to succeed.

        An error is raised once no earlier request is in flight, so that it is the same in every run.
        """
        while not self._failed or any(index < min(self._failed) for _, index in self._busy.values()):
            worker, index, succeeded, result = self._read()
            if not succeeded:
                self._failed[index] = result
            elif not self._failed:
                return worker, index, result
        while self._busy and self._poller.poll(GRACE_MS):
            self._read()
        raise self._failed[min(self._failed)]

    def _read(self) -> tuple[_Worker, int, bool, Any]:
        while not (ready := wait(self._poller, CHECK_EVERY_MS)):
            for worker, _ in self._busy.values():
                if worker.process.poll() is not None:
                    worker.report_death()
        descriptor = ready[0][0]
        worker, index = self._busy[descriptor]
        try:
            message = receive(worker.channel)
        except (EOFError, OSError):
            worker.report_death()
        self._poller.unregister(descriptor)
        del self._busy[descriptor]
        succeeded, result = message.value()
        return worker, index, succeeded, result


def _ask_each(workers: Sequence[_Worker], requests: Sequence[Message]) -> list[Any]:
    results: list[Any] = [None] * len(workers)
    with _Round() as round_:
        for index, worker in enumerate(workers):
            round_.ask(worker, index, requests[index])
        for _ in workers:
            _, index, results[index] = round_.reply()
    return results


class ProcessPool:
    def __init__(self, size: int) -> None:
        self.size = size

    def _ready(self) -> list[_Worker]:
        workers = start(self.size)
        context = list(sys.path), os.getcwd(), os.environ | ONE_THREAD
        behind = [worker for worker in workers if worker.context != context]
        _ask_each(behind, [Message.of((serving.follow_driver, context))] * len(behind))
        for worker in behind:
            worker.context = context
        return workers

    def map(
        self, function: Callable[..., Any], tasks: Sequence[Arguments], finished: Callable[[int, Any], None]
    ) -> None:
        waiting = iter(enumerate(tasks))
        with _Round() as round_:
            for worker, (index, task) in zip(self._ready(), waiting, strict=False):
                round_.ask(worker, index, Message.of((function, task)))
            for _ in tasks:
                worker, index, result = round_.reply()
                for following, task in itertools.islice(waiting, 1):
                    round_.ask(worker, following, Message.of((function, task)))
                finished(index, result)

    @contextmanager
    def actors(self, make: Callable[..., Any], arguments: Sequence[Arguments]) -> Iterator[Actors]:
        workers, token = self._ready(), next(_tokens)
        try:
            _ask_each(workers, [Message.of((serving.create, (token, make, each))) for each in arguments])
            yield _Actors(workers, token)
        finally:
            alive = [worker for worker in workers if worker.process.poll() is None]
            with suppress(Error):
                _ask_each(alive, [Message.of((serving.discard, (token,)))] * len(alive))


class _Actors:
    def __init__(self, workers: list[_Worker], token: int) -> None:
        self._workers, self._token = workers, token

    def call(self, method: str, *arguments: Any, only: Sequence[int] | None = None) -> list[Any]:
        workers = self._workers if only is None else [self._workers[index] for index in only]
        return _ask_each(workers, [Message.of(((self._token, method), arguments))] * len(workers))

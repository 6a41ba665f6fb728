"""Deals a stage's tasks to workers, with a new attempt for one that is lost or slow."""

from __future__ import annotations

import statistics
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import Error, notice
from .channel import Message
from .pool import MOST_TRIES, WorkerLost
from .rounds import Reply, Round, Worker

# A straggler has run for this long, and for this many times as long as most that have finished.
PATIENCE_SECONDS, PATIENCE_RATIO = 2.0, 3.0


@dataclass
class Tasks:
    title: str
    count: int
    due: Sequence[int]
    request: Callable[[int], Message]
    finished: Callable[[int, Reply], None]
    attempts: int = 0  # so far


class _Attempt(NamedTuple):
    task: int
    started: float


class Schedule:
    def __init__(self, round_: Round, size: int, tasks: Tasks) -> None:
        self._round, self._size, self._tasks = round_, size, tasks
        self._waiting = deque(tasks.due)
        self._running: dict[Worker, _Attempt] = {}
        self._idle = self._round.acquire(size)
        self._seconds: list[float] = []
        self._losses: Counter[int] = Counter()
        self._failed: dict[int, Error] = {}

    def run(self) -> None:
        """An error is raised once every earlier task has ended, so that it is the same in every run."""
        self._deal()
        while any(map(self._matters, (attempt.task for attempt in self._running.values()))):
            reply = self._round.reply()
            task = reply and self._take(reply)
            self._deal()
            if reply and reply.succeeded and task is not None:
                self._tasks.finished(task, reply)
        if self._failed:
            self._round.wind_down()
            raise self._failed.pop(min(self._failed))

    def _matters(self, task: int) -> bool:
        return task < min(self._failed, default=self._tasks.count)

    def _deal(self) -> None:
        while self._idle and (pair := self._next()):
            worker, task = pair
            if self._matters(task):
                self._idle.remove(worker)
                self._running[worker] = _Attempt(task, time.monotonic())
                self._round.ask(worker, self._tasks.request(task))
                self._tasks.attempts += 1

    def _next(self) -> tuple[Worker, int] | None:
        if not self._waiting:
            return None if (task := self._straggler()) is None else (self._idle[0], task)
        worker, task = self._match()
        self._waiting.remove(task)
        return worker, task

    def _match(self) -> tuple[Worker, int]:
        """An idle worker, and the waiting task for it."""
        return self._idle[0], self._waiting[0]

    def _straggler(self) -> int | None:
        if not self._seconds or self._failed:
            return None
        before = time.monotonic() - max(PATIENCE_SECONDS, PATIENCE_RATIO * statistics.median(self._seconds))
        attempts = Counter(attempt.task for attempt in self._running.values())
        return next(
            (task for task, started in self._running.values() if started < before and attempts[task] == 1), None
        )

    def _take(self, reply: Reply) -> int:
        task, started = self._running.pop(reply.worker)
        backups = [worker for worker, attempt in self._running.items() if attempt.task == task]
        if not reply.succeeded and isinstance(reply.result, WorkerLost):
            self._lose(task, reply.result, again=not backups)
        else:
            self._idle.append(reply.worker)
            if reply.succeeded:
                self._seconds.append(time.monotonic() - started)
            else:
                self._failed[task] = reply.result
            for backup in backups:
                self._round.cancel(backup)
                del self._running[backup]
        if missing := self._size - len(self._idle) - len(self._running):
            self._idle += self._round.acquire(missing, besides=[*self._idle, *self._running])
        return task

    def _lose(self, task: int, loss: WorkerLost, again: bool) -> None:
        self._losses[task] += 1
        name = f"task {task + 1} of {self._tasks.count} ({self._tasks.title})"
        if again and self._losses[task] >= MOST_TRIES:
            self._failed[task] = loss.every_time(name)
        elif again:
            notice(f"{loss}; running {name} again")
            self._waiting = deque(sorted([task, *self._waiting]))

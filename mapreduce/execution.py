"""The options that say where and with how much a job runs, and their defaults."""

from __future__ import annotations

import numbers
import os
import re
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import InputError, brief, unknown
from .workers import Pool, in_process, processes

OPTIONS = ("workers", "memory", "scratch", "worker_timeout", "progress")
MOST_WORKERS = 256
DEFAULT_TIMEOUT = 20.0
# Starting a worker costs about as much as reading this much text.
BYTES_WORTH_A_WORKER = 8 << 20
UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


@dataclass
class Execution:
    workers: int
    memory: int  # bytes for each worker
    scratch: str
    worker_timeout: float
    progress: bool
    retries: int = 0  # so far

    @classmethod
    def of(cls, options: dict[str, Any], input_bytes: int) -> Execution:
        """Check the user's options, and choose those left out for an input of this size."""
        for name in options.keys() - OPTIONS:
            raise TypeError(unknown("option", name, OPTIONS))
        workers, memory, scratch, timeout, progress = map(options.get, OPTIONS)
        if workers is None:
            workers = min(usable_cores(), input_bytes // BYTES_WORTH_A_WORKER, MOST_WORKERS)
            workers = workers if workers > 1 else 0
        if not isinstance(workers, numbers.Integral) or not 0 <= int(workers) <= MOST_WORKERS:
            raise InputError(f"workers must be a whole number from 0 to {MOST_WORKERS}, not {brief(workers)}")
        scratch = os.path.abspath(scratch or tempfile.gettempdir())
        if not os.path.isdir(scratch):
            raise InputError(f"scratch must be a folder, and {brief(scratch)} is not")
        if timeout is not None and not (isinstance(timeout, numbers.Real) and float(timeout) > 0):
            raise InputError(f"worker_timeout must be a number of seconds above 0, not {brief(timeout)}")
        if progress is None:
            progress = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        budget = usable_memory() // 2 // max(int(workers), 1) if memory is None else parse_size(memory)
        return cls(int(workers), budget, scratch, float(timeout or DEFAULT_TIMEOUT), bool(progress))

    def pool(self) -> Pool:
        return processes.ProcessPool(self.workers, self.worker_timeout) if self.workers else in_process.InProcessPool()

    def folder_for(self, total_bytes: int) -> str | None:
        """Where shared data of this size goes: to scratch, or (None) to memory."""
        return self.scratch if total_bytes > self.memory * max(self.workers, 1) else None


def parse_size(size: Any) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", str(size).strip().lower())
    number = match and int(float(match[1]) * (1024 if match[3] else 1000) ** UNITS[match[2] or ""])
    if not number:
        raise InputError(f'memory must be a size such as "256MB", not {brief(size)}')
    return number


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # a container's limit, if there is one
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, max(quota // period, 1))
    return cores


def usable_memory() -> int:
    size = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):
        size = min(size, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return size

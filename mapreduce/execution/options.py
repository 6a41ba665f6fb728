"""The options that say where and with how much a job runs, and their defaults."""

from __future__ import annotations

import numbers
import os
import re
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from ..errors import InputError, brief, unknown
from ..imports.extras import require
from ..workers import in_process, processes
from ..workers.pool import Pool
from .limits import usable_cores, usable_memory

MOST_WORKERS = 256
DEFAULT_TIMEOUT = 20.0
# Starting a worker costs about as much as reading this much text.
BYTES_WORTH_A_WORKER = 8 << 20
UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


class ExecutionOptions(TypedDict, total=False):
    """The keywords that say where, and with how much, a job runs. Every call that does work takes them.

    Attributes
    ----------
    workers : int, optional
        How many processes, up to 256. With 0 the work is done in the calling process, where a debugger works.
        By default 0 for a small input, and up to one for each usable core.
    memory : str or int, optional
        The budget of each worker, such as ``"256MB"``. Data that would pass it goes to `scratch`.
    scratch : path, optional
        A folder for temporary data; by default the system's.
    cluster : str, optional
        ``"auto"``, or the ``host:port`` of a Ray cluster. By default the cluster that holds the input, if one does.
    worker_timeout : float, optional
        Seconds without a sign of life before a worker is replaced; by default 20.
    progress : bool, optional
        Whether to show bars on stderr. By default at a terminal or in a notebook.

    Examples
    --------
    >>> import mapreduce as mr
    >>> options: mr.ExecutionOptions = {"workers": 0, "memory": "64MB"}
    >>> mr.from_items([1, 2]).collect(**options)
    [1, 2]
    """

    workers: int | None
    memory: str | int | None
    scratch: str | os.PathLike[str] | None
    cluster: str | None
    worker_timeout: float | None
    progress: bool | None


OPTIONS = tuple(ExecutionOptions.__annotations__)


class _EachNodesOwn(str):
    """The default scratch folder, which is the temporary folder of whichever process unpickles it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _default_scratch, ()


def _default_scratch() -> str:
    folder = tempfile.gettempdir()
    return _EachNodesOwn(folder if folder.startswith("/") else os.path.abspath(folder))


@dataclass
class Execution:
    workers: int
    memory: int  # bytes for each worker
    scratch: str
    cluster: str | None
    progress: bool
    pool: Pool
    retries: int = 0  # so far

    @classmethod
    def of(
        cls, options: Mapping[str, Any], input_bytes: int, held_on: str | None = None, held_by: int = 0
    ) -> Execution:
        """Check the user's options, and choose those left out for an input of this size.

        An input that is `held_on` a cluster stays there, with the workers that it is `held_by` if it says.
        """
        scratch = cls.scratch_for(options)
        asked, memory, _, cluster, timeout, progress = map(options.get, OPTIONS)
        if asked is not None and not (isinstance(asked, numbers.Integral) and 0 <= int(asked) <= MOST_WORKERS):
            raise InputError(f"workers must be a whole number from 0 to {MOST_WORKERS}, not {brief(asked)}")
        if timeout is not None and not (isinstance(timeout, numbers.Real) and float(timeout) > 0):
            raise InputError(f"worker_timeout must be a number of seconds above 0, not {brief(timeout)}")
        if cluster is not None and not (cluster and isinstance(cluster, str)):
            raise InputError(f'cluster must be a Ray address or "auto", not {brief(cluster)}')
        if cluster and asked == 0:
            raise InputError("workers=0 runs in this process, so it cannot go with cluster=")
        if progress is None:
            progress = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        budget, timeout = memory is not None and parse_size(memory), float(timeout or DEFAULT_TIMEOUT)
        workers, wanted = None if asked is None else int(asked), input_bytes // BYTES_WORTH_A_WORKER
        pool: Pool
        if cluster := cluster or (held_on if workers != 0 else None):
            require("ray", "cluster=", "ray")
            from ..workers.cluster.pool import ClusterPool

            pool = ClusterPool(cluster, workers, held_by or wanted, held_by or MOST_WORKERS, timeout, scratch, budget)
            return cls(pool.size, pool.budget, scratch, cluster, bool(progress), pool)
        if workers is None:
            workers = min(usable_cores(), wanted, MOST_WORKERS) if wanted > 1 else 0
            workers = workers if workers > 1 else 0
        pool = processes.ProcessPool(workers, timeout) if workers else in_process.InProcessPool()
        return cls(workers, budget or usable_memory() // 2 // pool.size, str(scratch), None, bool(progress), pool)

    @staticmethod
    def scratch_for(options: Mapping[str, Any]) -> str:
        for name in options.keys() - OPTIONS:
            raise TypeError(unknown("option", name, OPTIONS))
        if not options.get("scratch"):
            return _default_scratch()
        if "://" in str(options["scratch"]):
            raise InputError("scratch must be a folder on a disk, not a URI")
        if not os.path.isdir(scratch := os.path.abspath(options["scratch"])):
            raise InputError(f"scratch must be a folder, and {brief(scratch)} is not")
        return scratch

    def folder_for(self, total_bytes: int) -> str | None:
        """Where shared data of this size goes: to scratch, or (None) to memory."""
        return self.scratch if total_bytes > self.memory * max(self.workers, 1) else None


def parse_size(size: Any) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", str(size).strip().lower())
    number = match and int(float(match[1]) * (1024 if match[3] else 1000) ** UNITS[match[2] or ""])
    if not number:
        raise InputError(f'memory must be a size such as "256MB", not {brief(size)}')
    return number

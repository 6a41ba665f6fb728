"""Keeps a run's buffers, mappings and bound kernels for the next run of that program on that graph.

On a small graph, making them takes longer than running. On a large one, touching each page anew is a third of a search.
"""

from __future__ import annotations

import os
import select
import threading
import time
import weakref
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ..protocol import Assignment
from .mode import CompiledMode

MOST_KEPT, LARGEST_IN_THE_DRIVER = 8, 1 << 20  # vertices and edges
BYTES_FOR_A_VERTEX, SHARE_OF_MEMORY = 96, 1 / 8
SECONDS_KEPT, SECONDS_BETWEEN_LOOKS = 30, 0.1
SECONDS_ON_A_CLUSTER = 3  # where no pipe tells that the graph has gone
# A worker gets new copies for each run, and compiled code has the bare addresses of the texts in the last three.
BOUND_TO = "program", "buffers", "link", "ids", "edge_attributes", "vertex_attributes"


class Spare(NamedTuple):
    mode: CompiledMode
    kept: dict[str, Any]  # the fields of an assignment that the mode is bound to
    owner: Any  # a `Lease`, or in the driver a weak reference to the edges
    size: int = 0
    until: float = 0


_kept: dict[Hashable, Spare] = {}  # oldest first
_lock = threading.RLock()
_watcher: threading.Thread | None = None


def _key(job: Assignment) -> Hashable | None:
    """In the driver, the mode holds the program, and goes when the edges do, so neither number is used again."""
    if len(job.watched) or len(job.removed) or job.folder or job.groups is not None:
        return None
    if job.buffers:
        return job.lease and (job.lease.name, job.worker)
    is_small = job.num_vertices + job.num_edges <= LARGEST_IN_THE_DRIVER
    return (id(job.partition.outward), id(job.program.get())) if is_small else None


def take(job: Assignment) -> tuple[CompiledMode, Assignment] | None:
    with _lock:
        spare = _kept.pop(_key(job), None)
    if spare is None:
        return None
    job = replace(job, **spare.kept) if spare.kept else job
    return (spare.mode, job) if spare.mode.restart(job) else None


def keep(job: Assignment, mode: CompiledMode) -> bool:
    """After a run that ended well. Gives whether it is of a kind that is kept."""
    global _watcher
    key, program = _key(job), job.program.get()
    if key is None or program.is_rich or program.reads_neighbors:
        return False
    if job.buffers:
        own = (each[job.worker] for each in (*job.buffers.logs, job.buffers.layouts) if each)
        segments = *mode.exchange.derived.values(), *own
        size = BYTES_FOR_A_VERTEX * len(job.ids) + sum(segment.size for segment in segments)
        kept = {name: getattr(job, name) for name in BOUND_TO}
        seconds = SECONDS_KEPT if job.lease and job.lease.pipe else SECONDS_ON_A_CLUSTER
        spare = Spare(mode, kept, job.lease, size, time.monotonic() + seconds)
    else:
        spare = Spare(mode, {}, weakref.ref(job.partition.outward, partial(_kept.pop, key)))
    mode.retire()
    with _lock:
        _kept[key] = spare
        while len(_kept) > MOST_KEPT or (spare.size and _size() > SHARE_OF_MEMORY * job.memory):
            _kept.pop(next(iter(_kept.copy())), None)
        if job.buffers and _watcher is None:
            _watcher = threading.Thread(target=_watch, daemon=True)
            _watcher.start()
    return True


def _size() -> int:
    return sum(spare.size for spare in _kept.values())


def _is_over(spare: Spare) -> bool:
    poller = select.poll()
    if spare.owner.pipe:
        poller.register(spare.owner.pipe.descriptor, select.POLLIN)
    return time.monotonic() > spare.until or bool(poller.poll(0))


def _watch() -> None:
    """In a worker process, which cannot see the graph go."""
    global _watcher
    while True:
        time.sleep(SECONDS_BETWEEN_LOOKS)
        with _lock:
            for key in [key for key, own in _kept.items() if own.until and _is_over(own)]:
                del _kept[key]
            if not _kept:
                _watcher = None
                return


def _forget_after_fork() -> None:
    """Their memory is shared with the parent."""
    global _lock, _watcher
    _lock, _watcher = threading.RLock(), None
    _kept.clear()


os.register_at_fork(after_in_child=_forget_after_fork)

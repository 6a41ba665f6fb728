"""Keeps a small graph's buffers and bound kernels for its next run, since making them takes longer than running."""

from __future__ import annotations

import os
import threading
import weakref
from functools import partial
from typing import Any

from ..protocol import Assignment
from .mode import CompiledMode

MOST_KEPT, LARGEST_GRAPH = 8, 1 << 20  # vertices and edges

_kept: dict[tuple[int, int], tuple[Any, CompiledMode]] = {}  # oldest first
_lock = threading.RLock()


def _is_wanted(job: Assignment) -> bool:
    program = job.program.get()
    in_process, is_plain = job.buffers is None, not (len(job.watched) or len(job.removed) or job.folder)
    is_plain = is_plain and job.groups is None and not (program.is_rich or program.lists_whole_graph)
    return in_process and is_plain and job.num_vertices + job.num_edges <= LARGEST_GRAPH


def _key(job: Assignment) -> tuple[int, int]:
    """The mode holds the program, and goes when the edges do, so neither number is used again while it is kept."""
    return id(job.partition.outward), id(job.program.get())


def take(job: Assignment) -> CompiledMode | None:
    with _lock:
        _, mode = _kept.pop(_key(job), (None, None)) if _is_wanted(job) else (None, None)
    return mode if mode is not None and mode.restart(job) else None


def keep(job: Assignment, mode: CompiledMode) -> None:
    """After a run that ended well."""
    if _is_wanted(job):
        mode.retire()
        key = _key(job)
        with _lock:
            _kept[key] = weakref.ref(job.partition.outward, partial(_kept.pop, key)), mode
            if len(_kept) > MOST_KEPT:
                _kept.pop(next(iter(_kept.copy())), None)


def _forget_after_fork() -> None:
    """Their memory is shared with the parent."""
    global _lock
    _lock = threading.RLock()
    _kept.clear()


os.register_at_fork(after_in_child=_forget_after_fork)

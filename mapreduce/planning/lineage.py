"""Computes damaged data again, from the plan that made it."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ..errors import Damaged, Error
from ..execution.report import Report
from ..execution.stages import recomputing
from ..io.finding import Found
from ..shuffle.spills import Chunk
from ..transport.segments import any_lost
from .flow import Stored
from .nodes import Node, Ready, substituted
from .planner import Planner

T = TypeVar("T")
_serials = itertools.count()


@dataclass(frozen=True, eq=False)
class Lineage:
    """How some kept data was made."""

    plan: Node
    options: Mapping[str, Any]
    serial: int
    kept: weakref.WeakSet[Ready]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()

    def parents(self) -> list[Lineage]:
        return [node.lineage for node in self.plan.walk() if isinstance(node, _Earlier)]


@dataclass(frozen=True, eq=False)
class _Earlier(Node):
    """Stands for kept data in the plan of a lineage, without keeping it alive."""

    lineage: Lineage


def run_plan(node: Node, options: Mapping[str, Any], action: Callable[[Planner], T]) -> T:
    """Shuffled data is let go as a job goes on, so after damage the job starts again from what is kept."""
    retries = 0

    def attempt() -> T:
        nonlocal retries
        inputs: list[Found] = []
        try:
            planner = Planner(node, options, found=inputs)
            planner.job.execution.retries = retries
            try:
                return action(planner)
            finally:
                retries = planner.job.execution.retries + 1
        except Error:
            for found in inputs:
                found.check()
            raise

    return recomputing(attempt, lambda: repair(node))


def keep(node: Node, options: Mapping[str, Any], ending: str) -> tuple[Ready, Report]:
    plan = substituted(node, lambda leaf: _Earlier(leaf.lineage) if isinstance(leaf, Ready) and leaf.lineage else leaf)
    lineage = Lineage(plan, options, next(_serials), weakref.WeakSet())

    def store(planner: Planner) -> tuple[Ready, Report]:
        flow = replace(planner.job.store(planner.result(), ending), label="persisted data")
        return Ready(flow, tuple(planner.inputs), lineage, planner.job.execution.cluster), planner.job.report()

    ready, report = run_plan(node, options, store)
    lineage.kept.add(ready)
    return ready, report


def repair(plan: Node) -> None:
    """Restore, in place, any kept data of a plan that is damaged or was on a lost node."""
    for node in plan.walk():
        if isinstance(node, Ready) and node.restore:
            node.restore()
        if isinstance(node, Ready) and node.lineage and _is_spoilt(lists := chunk_lists(node)):
            again = {chunk.checksum: chunk for own in chunk_lists(_recompute(node.lineage)) for chunk in own}
            for chunks in lists:
                chunks[:] = [again.get(chunk.checksum, chunk) for chunk in chunks]
            if _is_spoilt([[chunk for chunk in chunks if chunk.checksum not in again] for chunks in lists]):
                raise Error("kept data was damaged or lost, and cannot be restored: its job now gives other rows")


def chunk_lists(node: Ready) -> list[list[Chunk]]:
    return [task.source.chunks for task in node.flow.tasks if isinstance(task.source, Stored)]


def _is_spoilt(lists: list[list[Chunk]]) -> bool:
    return any_lost(lists) or any(_is_damaged(chunk) for chunks in lists for chunk in chunks)


def _is_damaged(chunk: Chunk) -> bool:
    try:
        chunk.read()
    except Damaged:
        return True
    return False


def _recompute(wanted: Lineage) -> Ready:
    """First those of its ancestors that are gone, oldest first, each held until its last use."""
    held: dict[Lineage, Ready] = {}
    missing, last_use = [wanted], {wanted: wanted.serial + 1}
    for lineage in missing:
        for parent in lineage.parents():
            held.update((parent, data) for data in parent.kept)
            if parent not in held and parent not in last_use:
                missing.append(parent)
            last_use[parent] = max(last_use.get(parent, 0), lineage.serial)
    for lineage in sorted(missing, key=lambda lineage: lineage.serial):
        plan = substituted(lineage.plan, lambda leaf: held[leaf.lineage] if isinstance(leaf, _Earlier) else leaf)
        held[lineage], _ = keep(plan, lineage.options, "persist")
        for parent in lineage.parents():
            if last_use[parent] == lineage.serial:
                held.pop(parent, None)
    return held[wanted]

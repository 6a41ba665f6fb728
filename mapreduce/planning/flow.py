"""Tasks that have been planned but not run. Steps are added to them until a shuffle or an output ends the stage."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from ..errors import ProgramError, printable
from ..execution.metrics import running
from ..operators.frames import conform
from ..operators.partitioning import Partitioner
from ..operators.types import TypeClash
from ..shuffle.spills import Batch, Chunk

Step = Callable[[Iterator[Batch]], Iterator[Batch]]


@contextmanager
def in_own_words() -> Iterator[None]:
    """For running steps. What Polars cannot do with a type, such as sort by it, is the program's fault."""
    try:
        yield
    except (TypeClash, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ProgramError(printable(str(error).partition("\n")[0], 400)) from None


@dataclass(frozen=True)
class Task:
    source: Callable[[], Iterator[Batch]]
    steps: tuple[Step, ...] = ()
    is_at_hand: bool = False  # it only loads what a reader's first pass has stored

    def __call__(self) -> Iterator[Batch]:
        batches = self.source()
        for step in self.steps:
            batches = step(batches)
        return batches


def load_chunks(chunks: Iterable[Chunk], empty: pl.DataFrame | None = None) -> Iterator[Batch]:
    """A task's input. Frames are given the columns and types of `empty`."""
    nothing = True
    for chunk in chunks:
        nothing = False
        running.metrics.rows_in += chunk.rows
        yield chunk.load() if empty is None else conform(chunk.load(), empty)
    if nothing and empty is not None:
        yield empty


@dataclass(frozen=True)
class Stored:
    """The source of a task that reads what an earlier stage wrote."""

    chunks: list[Chunk]
    empty: pl.DataFrame | None

    def __call__(self) -> Iterator[Batch]:
        return load_chunks(self.chunks, self.empty)


@dataclass(frozen=True, eq=False)
class Flow:
    tasks: list[Task]
    size: int  # bytes in memory: exact for stored data, and otherwise a guess
    label: str
    is_table: bool
    empty: pl.DataFrame | None = None  # a table's columns, which only `explain` can leave unknown
    repeatable: bool = False  # it can be sampled or run twice: it calls no user code, and is cheap
    keys: tuple[str, ...] | None = None  # rows that are equal in these columns are in one task
    partitioner: Partitioner | None = None  # which put them there, if another table can follow it
    is_sorted: bool = False  # by `keys`, within each task
    is_stored: bool = False  # reading it again costs no more than that, and its size is known
    form: str = "rows"  # what the records were, if the table was made from tuples or single values

    def then(self, label: str, step: Step, /, **changes: Any) -> Flow:
        """Add a step. A table's new columns are found by trying it on no rows."""
        if "empty" not in changes and self.empty is not None:
            with in_own_words():
                changes["empty"] = next(step(iter([self.empty]))).clear() if changes.get("is_table", True) else None
        changes.setdefault("is_stored", False)
        tasks = [Task(task.source, (*task.steps, step)) for task in self.tasks]
        return replace(self, tasks=tasks, label=f"{self.label} → {label}" if label else self.label, **changes)

    def scattered(self) -> Flow:
        return replace(self, keys=None, partitioner=None, is_sorted=False)

    def with_keys_named(self, names: Mapping[str, str]) -> Flow:
        """After a step that has changed or dropped every column but these, which it may have renamed."""
        if not all(key in names for key in self.keys or ()):
            return self.scattered()
        keys, partitioner = self.keys and tuple(map(names.__getitem__, self.keys)), self.partitioner
        return replace(self, keys=keys, partitioner=partitioner and partitioner.by(keys or ()))

    def is_grouped_by(self, keys: Sequence[str]) -> bool:
        return len(self.tasks) == 1 or (self.keys is not None and set(self.keys) <= set(keys))

    @property
    def has_no_columns(self) -> bool:
        """As a table made from no records has. Any column may be asked of it."""
        return self.empty is not None and not self.empty.width


def reading(chunks: Sequence[Sequence[Chunk]], like: Flow, label: str) -> Flow:
    """A task for each list of chunks."""
    tasks = [Task(Stored(list(own), like.empty)) for own in chunks]
    size = sum(chunk.weight for own in chunks for chunk in own)
    return replace(like, tasks=tasks, size=size, label=label, repeatable=True, is_stored=True)


def _concatenated(tasks: Sequence[Task]) -> Iterator[Batch]:
    return itertools.chain.from_iterable(task() for task in tasks)


def in_fewer_tasks(flow: Flow, most: int) -> Flow:
    step = -(-len(flow.tasks) // most)
    tasks = [Task(partial(_concatenated, flow.tasks[at : at + step])) for at in range(0, len(flow.tasks), step)]
    return replace(flow.scattered(), tasks=tasks)

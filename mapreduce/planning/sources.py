"""Plans the first step of a flow: reading files, or records that the driver holds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import polars as pl

from ..execution.budget import Budget
from ..execution.metrics import running
from ..formats.files import Files
from ..formats.reader import Request
from ..operators.frames import sliced
from ..operators.nesting import frame_of
from ..operators.partitioning import ByBucket
from ..operators.records import batched
from ..operators.tabulating import refuse_objects
from ..shuffle.spills import Batch, Spill, weigh
from ..transport.shipping import Shipped
from .flow import Flow, Task, reading
from .job import Job
from .pushing import Conditions

T = TypeVar("T")
# The splits depend on the input alone, so that a result does not depend on the workers.
SPLITS_WANTED, SMALLEST_SPLIT, LARGEST_SPLIT = 8, 1 << 20, 64 << 20
MOST_FILES_IN_A_TASK = 256


def _read_pieces(
    reads: Sequence[tuple[str, Callable[[], Iterator[Batch]]]], empty: pl.DataFrame | None
) -> Iterator[Batch]:
    nothing = True
    for running.metrics.reading, read in reads:
        for batch in read():
            running.metrics.rows_in += len(batch)
            nothing = False
            yield batch
    if nothing and empty is not None:
        yield empty


def packed(pieces: list[T], sizes: list[int]) -> list[list[T]]:
    """Into tasks."""
    groups: list[list[T]] = [[]]
    held, most = 0, _split_size(sum(sizes))
    for piece, size in zip(pieces, sizes, strict=True):
        if groups[-1] and (held + size > most or len(groups[-1]) == MOST_FILES_IN_A_TASK):
            groups.append([])
            held = 0
        groups[-1].append(piece)
        held += size
    return groups


def _split_size(total: int) -> int:
    return min(max(-(-total // SPLITS_WANTED), SMALLEST_SPLIT), LARGEST_SPLIT)


def scan(job: Job, files: Files, columns: set[str] | None, given: Conditions) -> tuple[Flow, Conditions]:
    """Also gives the conditions that the reader has left."""
    filters, keys = given.filters, given.keys
    size = _split_size(sum(source.expanded_size for source in files.sources))
    empty, pieces = files.open(Request(columns, filters, size, job.budget, job.inspect, keys, job.may_keep))
    total, manifest = sum(piece.size for piece in pieces), files.manifest
    label = f"read {files.sources[0].name if len(files.sources) == 1 else f'{len(files.sources)} files'}"
    if empty is not None and len(empty.columns) < len(files.columns() or ()):
        label += f" (columns {', '.join(empty.columns)})"
    if filters:
        label += f" (where {' and '.join(map(str, filters))})"
    layout: dict[str, Any] = {}
    groups = packed(pieces, [piece.size for piece in pieces])
    if files.is_bucketed and manifest and manifest.key and empty is not None and manifest.key in empty:
        groups = [[piece for piece in pieces if piece.source is source] for source in files.sources]
        layout = {"keys": (manifest.key,), "partitioner": ByBucket(len(groups), (manifest.key,)), "is_sorted": True}
    tasks = [
        Task(
            partial(_read_pieces, [(piece.source.location or piece.source.name, piece.read) for piece in group], empty),
            is_at_hand=all(piece.is_kept for piece in group),
        )
        for group in groups
    ]
    applied = set(map(id, files.applied))
    late = Conditions(tuple(each for each in filters if id(each) not in applied), given.keys)
    return Flow(tasks, total, label, empty is not None, empty, repeatable=True, **layout), late


def _read_records(shipped: Shipped[list[Any]], budget: Budget) -> Iterator[Batch]:
    running.metrics.rows_in += len(shipped.get())
    return batched(shipped.get(), budget)


def items(job: Job, given: Any, columns: set[str] | None) -> Flow:
    if isinstance(given, list):
        # Even a few records are split, since each may stand for much work.
        size = weigh(given)
        step = -(-len(given) // max(SPLITS_WANTED, size // LARGEST_SPLIT)) or 1
        parts = [Shipped(given[at : at + step], "an item") for at in range(0, len(given) or 1, step)]
        tasks = [Task(partial(_read_records, part, job.budget)) for part in parts]
        return Flow(tasks, size, f"{len(given):,} items", is_table=False, repeatable=True)
    table = frame_of([c for c in given if columns is None or c.name in columns] or given.get_columns()[:1])
    spill, size = Spill(job.budget.scratch, job.budget.memory), weigh(refuse_objects(table))
    chunks = [
        [spill.write(batch) for batch in sliced(part, job.budget.batch)] for part in sliced(table, _split_size(size))
    ]
    return reading(chunks, Flow([], size, "", True, table.clear()), f"a table of {len(table):,} rows")

"""Plans the joins by similarity: `nearest`, and the pairs of texts behind `fuzzy_join`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ..display.terminal import size_text
from ..errors import InputError, brief
from ..operators import near_texts
from ..operators.frames import Frames
from ..operators.near_texts import PAIR, ByPiece
from ..operators.nearest import ByCell, Search, block_bytes, store_blocks
from ..operators.neighbors import MOST_DIMENSIONS_FOR_A_TREE
from ..operators.nesting import frame_of
from ..operators.types import is_text
from ..operators.vectors import Space
from ..shuffle.spills import Spill
from . import nodes
from .columns import right_names
from .flow import Flow, Stored, Task, in_fewer_tasks
from .job import Job
from .reshaping import renamed

MOST_PARTITIONS, TASKS_WANTED = 4096, 8


def _chunks(flow: Flow) -> list[Any]:
    return [chunk for task in flow.tasks if isinstance(task.source, Stored) for chunk in task.source.chunks]


def _rows(flow: Flow) -> int:
    return sum(chunk.rows for chunk in _chunks(flow))


def _in_even_tasks(flow: Flow, count: int) -> Flow:
    """A few rows can be much work here, so even one chunk of a stored flow is shared out. The order stays."""
    total, tasks = _rows(flow), []
    for start, stop in ((total * at // count, total * (at + 1) // count) for at in range(count)):
        spans, before = [], 0
        for chunk in _chunks(flow):
            if max(start, before) < min(stop, before + chunk.rows):
                spans.append((Stored([chunk], flow.empty), max(start - before, 0), stop - max(start, before)))
            before += chunk.rows
        tasks.append(Task(partial(_read_spans, spans, flow.empty)))
    return replace(flow.scattered(), tasks=tasks)


def _read_spans(spans: list[tuple[Stored, int, int]], empty: pl.DataFrame | None) -> Frames:
    yield from Stored([], empty)()
    for stored, start, count in spans:
        yield from (frame.slice(start, count) for frame in stored())


def _tasks_against_an_index(probing: int, indexed: int) -> int:
    """Each task builds the index for itself, which should take no longer than its share of the work."""
    return max(min(4 * probing // max(indexed, 1), TASKS_WANTED, probing >> 12), 1 + (probing > 1 << 16))


def _present(space: Space, frames: Frames) -> Frames:
    return map(space.present, frames)


def _some_rows(count: int, spill: Spill, frames: Frames) -> list[pl.DataFrame]:
    return [frame.sample(min(count, len(frame)), seed=0) for frame in frames]


def nearest(job: Job, node: nodes.Nearest, left: Flow, right: Flow) -> Flow:
    space, result, names = Space(node.on, node.metric), None, {}
    if left.empty is not None and right.empty is not None:
        space.check(left.empty, "left")
        space.check(right.empty, "right")
        names = right_names(left.empty.columns, right.empty.columns, ())
        if "distance" in (*left.empty.columns, *names):
            raise InputError("nearest adds the column 'distance', which one side has already: rename that")
        theirs = (column.alias(names[column.name]) for column in right.empty)
        result = frame_of([*left.empty, *theirs, pl.Series("distance", dtype=pl.Float64)])
    left, right = (job.store(side.then("", partial(_present, space))) for side in (left, right))
    label, blocks, width = f"{node.k} nearest in ({right.label})", [], 0
    if chunks := _chunks(right):
        width = space.width(job.inspect("look at a vector", _first_row, [(chunks[0],)])[0])
        has_tree, wanted = width <= MOST_DIMENSIONS_FOR_A_TREE, -(-right.size // block_bytes(job.budget))
        if has_tree and wanted > 1:
            count = min(2 * wanted, MOST_PARTITIONS)
            samples = job.run(right, "sample", partial(_some_rows, 1 + 64 * count // len(chunks)))
            cells = ByCell.of(space, width, pl.concat(frame for own in samples for frame in own), count)
            left, right = (job.shuffle(side, cells, "by cells of space")[0] for side in (left, right))
        else:
            count = (
                _tasks_against_an_index(_rows(left), _rows(right))
                if has_tree
                else min(1 + _rows(left) // 512, TASKS_WANTED)
            )
            left = _in_even_tasks(left, max(count, left.size // job.budget.held))
            right = in_fewer_tasks(right, -(-wanted // 4))
        blocks = [
            x for own in job.run(right, "make blocks", partial(store_blocks, space, width, job.budget)) for x in own
        ]
    elif job.explaining:
        job.explain(
            f"nearest: by k-d trees in up to {MOST_DIMENSIONS_FOR_A_TREE} dimensions, and else by matrix products; "
            f"the right side is searched in blocks of {size_text(block_bytes(job.budget))}"
        )
    search = Search(space, width, node.k, blocks, names, pl.DataFrame() if result is None else result, job.budget)
    size = node.k * (left.size + right.size * _rows(left) // max(sum(block.chunk.rows for block in blocks), 1))
    return left.scattered().then(label, search, empty=result, size=size, repeatable=False, form="rows")


def _first_row(chunk: Any) -> pl.DataFrame:
    return chunk.load()[[0]]


def _as_text(frames: Frames) -> Frames:
    return (frame.to_series().cast(pl.String).drop_nulls().to_frame("text") for frame in frames)


def _lengths(spill: Spill, frames: Frames) -> Any:
    return np.unique(np.concatenate([near_texts.lengths_of(frame.to_series()) for frame in frames]))


def near_pairs(job: Job, node: nodes.NearTexts, left: Flow, right: Flow) -> Flow:
    """Each side is one column of distinct texts. The one with more is indexed, since a probe has more pieces."""
    for side, flow in (("left", left), ("right", right)):
        for column in () if flow.empty is None else flow.empty:
            if not (is_text(column.dtype) or column.dtype == pl.Null):
                raise InputError(f"fuzzy_join needs text, and on the {side} {brief(column.name)} is of {column.dtype}")
    left, right = (job.store(flow.scattered().then("", _as_text)) for flow in (left, right))
    is_mirrored = _rows(left) > _rows(right)
    probing, indexed = (right, left) if is_mirrored else (left, right)
    find, size = partial(near_texts.pairs, node.max_edits, job.budget), left.size + right.size
    blocks = (
        max(
            2 * indexed.size // job.budget.held,
            _rows(indexed) // near_texts.rows_in_an_index(node.max_edits, job.budget),
        )
        + 1
    )
    if blocks <= 2 * (node.max_edits + 1) or job.explaining:
        count = max(_tasks_against_an_index(_rows(probing), _rows(indexed)), probing.size // job.budget.held)
        whole = in_fewer_tasks(indexed, 1).tasks[0]
        tasks = [Task(partial(find, whole, task)) for task in _in_even_tasks(probing, count).tasks]
    else:
        count, lengths = min(blocks * (node.max_edits + 2), MOST_PARTITIONS), job.run(indexed, "lengths", _lengths)
        theirs, _ = job.shuffle(indexed, ByPiece(count, node.max_edits, None), "by pieces")
        mine, _ = job.shuffle(probing, ByPiece(count, node.max_edits, np.unique(np.concatenate(lengths))), "by pieces")
        tasks = [Task(partial(find, *pair)) for pair in zip(theirs.tasks, mine.tasks, strict=True)]
    empty = pl.DataFrame(schema=dict(zip(PAIR, (pl.String, pl.String, pl.Int64), strict=True)))
    flow = Flow(tasks, size, f"texts of ({probing.label}) in an index of pieces of ({indexed.label})", True, empty)
    return renamed(flow, {PAIR[0]: PAIR[1], PAIR[1]: PAIR[0]}) if is_mirrored else flow

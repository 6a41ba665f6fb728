"""Gives a graph's vertices their attributes. Of a large graph on several nodes, each worker makes and keeps a range."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mapreduce.errors import InputError, brief
from mapreduce.toolkit.data import SharedArray
from mapreduce.toolkit.running import Execution, run_stage, usable_memory

from ...storage.attributes import Attribute, Column
from ...storage.ids import Ids
from .batches import EdgeBatch
from .codes import Recoder, settled
from .numbering import Numbers, number_ids, ranges_of

Columns = tuple[Column, ...]


class _Rows(NamedTuple):
    """Those of one batch that are vertices', by range."""

    places: SharedArray
    codes: list[SharedArray]  # of each attribute
    cuts: list[int]  # where each range starts, and the last ends


def _rows(batch: EdgeBatch, ids: Ids | Numbers, attributes: Sequence[Attribute], bounds: list[int]) -> _Rows:
    places = ids.locate(batch.ids)[batch.ends.view()[::2]]
    order = np.flatnonzero(places >= 0)
    order = order[np.argsort(places[order])] if len(bounds) > 2 else order
    codes = []
    for attribute in attributes:
        Recoder(batch.columns, attribute).read_into(0, given := np.empty(batch.size, attribute.dtype))
        codes.append(SharedArray.of(given[order]))
    cuts = [0, *np.searchsorted(places[order], bounds[1:-1]).tolist(), len(order)]
    return _Rows(SharedArray.of(places[order].astype(np.uint32)), codes, cuts)


def _placed(
    ids: Ids, first: int, last: int, at: int, rows: Sequence[_Rows], attributes: Sequence[Attribute], what: str
) -> Columns:
    places = np.concatenate([own.places.read(*own.cuts[at : at + 2]) for own in rows]) - first
    for repeated in np.flatnonzero(np.bincount(places) > 1)[:1].tolist():
        raise InputError(f"{what}: vertex {brief(ids[first + repeated])} is given twice")
    columns = []
    for number, attribute in enumerate(attributes):
        codes = np.full(last - first, attribute.null, attribute.dtype)
        codes[places] = np.concatenate([own.codes[number].read(*own.cuts[at : at + 2]) for own in rows])
        columns.append(Column.of(attribute, codes))
    return tuple(columns)


def vertex_columns(batches: Sequence[EdgeBatch], ids: Ids, what: str, plan: Execution) -> Columns:
    """From batches in which each row is an edge from a vertex to itself.

    A vertex with no row has nulls, and a row that is no vertex's is passed over.
    """
    if not any(batch.columns for batch in batches):
        return ()
    ranges, title = ranges_of(ids, len(ids), plan), "Placing attributes"
    [attributes] = run_stage(plan, title, settled, [([(batch.size, batch.columns) for batch in batches],)])
    locators: Sequence[Any] = [ids] * len(batches)
    if len(ranges) > 1 and (ids.is_text or not any(batch.ids.is_text for batch in batches)):
        shards = run_stage(plan, title, Ids.part, [(ids, *own) for own in ranges])
        locators = number_ids([batch.ids for batch in batches], shards, plan)[1]
    bounds = [0, *(last for _, last in ranges)]
    rows = run_stage(plan, title, _rows, [(*own, attributes, bounds) for own in zip(batches, locators, strict=True)])
    if len(ids) and any(batch.size for batch in batches) and not any(len(own.places) for own in rows):
        raise InputError(f"{what}: none of these ids is a vertex of the graph")
    tasks = [(ids, *own, at, rows, attributes, what) for at, own in enumerate(ranges)]
    return _joined(run_stage(plan, title, _placed, tasks), plan)


def _for_other_ids(new: Ids, first: int, last: int, columns: Columns, old: Ids) -> Columns:
    own = new.part(first, last)
    low, high = ((old.rank(own[0]) + 1) // 2, old.rank(own[len(own) - 1]) // 2 + 1) if len(own) else (0, 0)
    positions = old.part(low, high).locate(own)
    return tuple(
        Column.of(each.attribute, np.append(each.codes.read(low, high), each.attribute.null)[positions])
        for each in columns
    )


def for_other_ids(columns: Columns, old: Ids, new: Ids, plan: Execution) -> Columns:
    """A new vertex has nulls."""
    return by_ranges(new, plan, _for_other_ids, columns, old)


def by_ranges(ids: Ids, plan: Execution, task: Callable[..., Columns], *arguments: Any) -> Columns:
    """From `task(ids, first, last, *arguments)`."""
    tasks = [(ids, *own, *arguments) for own in ranges_of(ids, len(ids), plan)]
    return _joined(run_stage(plan, "Placing attributes", task, tasks), plan)


def _joined(parts: Sequence[Columns], plan: Execution) -> Columns:
    if len(parts) == 1:
        return tuple(column.local_copy() for column in parts[0])
    columns = tuple(
        Column(
            replace(own[0].attribute.local_copy(), has_nulls=any(each.attribute.has_nulls for each in own)),
            SharedArray.joined([each.codes for each in own]).back_up(plan.scratch, usable_memory()),
        )
        for own in zip(*parts, strict=True)
    )
    plan.pool.replicate(columns)
    return columns

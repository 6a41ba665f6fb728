"""Gives a graph's vertices their attributes. Of a large graph on several nodes, each worker makes and keeps a range."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mapreduce.errors import InputError, brief
from mapreduce.toolkit.data import Array, SharedArray
from mapreduce.toolkit.running import Execution, run_stage, usable_memory

from ...storage.attributes import Attribute, Column
from ...storage.ids import Ids
from .batches import EdgeBatch
from .codes import Recoder, settled
from .dictionaries import settle, too_many_for_one
from .numbering import Numbers, number_ids, ranges_of

TITLE = "Placing attributes"
Columns = tuple[Column, ...]
Rows = list[Array]  # the places of some vertices, and then their codes of each attribute


class _Routed(NamedTuple):
    arrays: list[SharedArray]  # the `Rows` of one batch, in order of place
    cuts: list[int]  # where each range starts, and the last ends


def _rows(batch: EdgeBatch, ids: Ids | Numbers, attributes: Sequence[Attribute]) -> Rows:
    rows = [ids.locate(batch.ids)[batch.ends.view()[::2]], *(np.empty(batch.size, x.dtype) for x in attributes)]
    for attribute, codes in zip(attributes, rows[1:], strict=True):
        Recoder(batch.columns, attribute).read_into(0, codes)
    return rows if (known := rows[0] >= 0).all() else [each[known] for each in rows]


def _placed(ids: Ids, first: int, last: int, rows: list[Rows], attributes: Sequence[Attribute], what: str) -> Columns:
    """The places count from `first`."""
    for repeated in np.flatnonzero(np.bincount(np.concatenate([own[0] for own in rows])) > 1)[:1].tolist():
        raise InputError(f"{what}: vertex {brief(ids[first + repeated])} is given twice")
    columns = []
    for at, attribute in enumerate(attributes, 1):
        codes = np.full(last - first, attribute.null, attribute.dtype)
        for own in rows:
            codes[own[0]] = own[at]
        columns.append(Column.of(attribute, codes))
    return tuple(columns)


def _check_any(known: int, batches: Sequence[EdgeBatch], ids: Ids, what: str) -> None:
    if len(ids) and any(batch.size for batch in batches) and not known:
        raise InputError(f"{what}: none of these ids is a vertex of the graph")


def _all_placed(ids: Ids, first: int, last: int, batches: Sequence[EdgeBatch], what: str) -> Columns:
    attributes = settled((batch.size, batch.columns) for batch in batches)
    rows = [_rows(batch, ids, attributes) for batch in batches]
    _check_any(sum(len(own[0]) for own in rows), batches, ids, what)
    return _placed(ids, first, last, rows, attributes, what)


def _routed(batch: EdgeBatch, ids: Ids | Numbers, attributes: Sequence[Attribute], bounds: list[int]) -> _Routed:
    order = np.argsort((rows := _rows(batch, ids, attributes))[0])
    return _Routed(
        [SharedArray.of(each[order]) for each in rows], np.searchsorted(rows[0], bounds, sorter=order).tolist()
    )


def _range_placed(ids: Ids, first: int, last: int, at: int, routed: Sequence[_Routed], *rest: Any) -> Columns:
    rows = ([array.read(*own.cuts[at : at + 2]) for array in own.arrays] for own in routed)
    return _placed(ids, first, last, [[places - first, *codes] for places, *codes in rows], *rest)


def vertex_columns(batches: Sequence[EdgeBatch], ids: Ids, what: str, plan: Execution) -> Columns:
    """From batches in which each row is an edge from a vertex to itself.

    A vertex with no row has nulls, and a row that is no vertex's is passed over.
    """
    if not any(batch.columns for batch in batches):
        return ()
    if len(ranges := ranges_of(ids, len(ids), plan)) == 1 and not too_many_for_one(batches, plan):
        return by_ranges(ids, plan, _all_placed, batches, what)
    attributes, for_batches = settle(batches, TITLE, plan)
    locators: Sequence[Any] = [ids] * len(batches)
    if ids.is_text or not any(batch.ids.is_text for batch in batches):
        shards = run_stage(plan, TITLE, Ids.part, [(ids, *own) for own in ranges])
        locators = number_ids([batch.ids for batch in batches], shards, plan)[1]
    bounds = [0, *(last for _, last in ranges)]
    routed = run_stage(
        plan, TITLE, _routed, [(*own, bounds) for own in zip(batches, locators, for_batches, strict=True)]
    )
    _check_any(sum(own.cuts[-1] for own in routed), batches, ids, what)
    tasks = [(ids, *own, at, routed, attributes, what) for at, own in enumerate(ranges)]
    return _joined(run_stage(plan, TITLE, _range_placed, tasks), plan, attributes)


def _for_other_ids(new: Ids, first: int, last: int, columns: Columns, old: Ids) -> Columns:
    positions, found = old.positions(new.part(first, last)), []
    for column in columns:
        codes = np.full(last - first, column.attribute.null, column.attribute.dtype)
        codes[positions >= 0] = column.codes.take(positions[positions >= 0])
        found.append(Column.of(column.attribute, codes))
    return tuple(found)


def for_other_ids(columns: Columns, old: Ids, new: Ids, plan: Execution) -> Columns:
    """A new vertex has nulls."""
    tasks = [(new, *own, columns, old) for own in ranges_of(new, len(new), plan)]
    return _joined(run_stage(plan, TITLE, _for_other_ids, tasks), plan, [each.attribute for each in columns])


def by_ranges(ids: Ids, plan: Execution, task: Callable[..., Columns], *arguments: Any) -> Columns:
    """From `task(ids, first, last, *arguments)`."""
    tasks = [(ids, *own, *arguments) for own in ranges_of(ids, len(ids), plan)]
    return _joined(run_stage(plan, TITLE, task, tasks), plan)


def _joined(parts: Sequence[Columns], plan: Execution, attributes: Sequence[Attribute] = ()) -> Columns:
    """`attributes` have their texts as the driver holds them already."""
    attributes = attributes or [column.attribute.for_the_driver(plan.scratch) for column in parts[0]]

    def codes(own: list[SharedArray]) -> SharedArray:
        return own[0].local_copy() if len(own) == 1 else SharedArray.joined(own).back_up(plan.scratch, usable_memory())

    columns = tuple(
        Column(replace(attribute, has_nulls=any(x.attribute.has_nulls for x in own)), codes([x.codes for x in own]))
        for attribute, *own in zip(attributes, *parts, strict=True)
    )
    plan.pool.replicate(columns)
    return columns

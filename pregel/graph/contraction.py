"""The groups that `contract` makes. Of a large graph on several nodes, each worker finds those of a range."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mapreduce.errors import InputError, brief
from mapreduce.toolkit.data import SharedArray
from mapreduce.toolkit.running import Execution, run_stage

from ..loading.build.numbering import Numbers, joined, number_ids, ranges_of
from ..loading.build.vertex_columns import by_ranges
from ..loading.tables.columns import id_column
from ..storage.attributes import Attribute, Column
from ..storage.ids import Ids

TITLE, SIZE = "Finding groups", Attribute("size", "integer", "int64", False)


class Groups(NamedTuple):
    ids: Ids
    of_vertices: SharedArray  # each old vertex's position among them
    sizes: Column


class _Renumbered(NamedTuple):
    of_vertices: SharedArray
    groups: SharedArray  # those that the range has, in order
    sizes: SharedArray
    cuts: dict[int, int]  # how many of them come before each bound of the new graph's ranges


def _in_range(ids: Ids, column: Column, first: int, last: int) -> Groups:
    attribute, codes = column.attribute, column.codes.read(first, last)
    for at in np.flatnonzero(codes == attribute.null)[:1].tolist():
        raise InputError(
            f"contract: vertex {brief(ids[first + at])} has no {brief(attribute.name)}\n"
            f"Leave such vertices out first, with filter(vertices=pl.col({attribute.name!r}).is_not_null())."
        )
    values, what = attribute.series(codes), f"contract({attribute.name!r})"
    names = id_column(values if values.dtype.is_numeric() else values.cast(str), what, "value", first)
    new = Ids.of_series(names.unique().sort())
    positions = new.locate(Ids.of_series(names))
    return Groups(new, SharedArray.of(positions), Column(SIZE, SharedArray.of(np.bincount(positions))))


def _renumbered(own: Groups, numbers: Numbers, bounds: list[int]) -> _Renumbered:
    new = numbers.locate(own.ids)
    cuts = dict(zip(bounds, new.searchsorted(bounds).tolist(), strict=True))
    return _Renumbered(SharedArray.of(new[own.of_vertices.view()]), SharedArray.of(new), own.sizes.codes, cuts)


def _sizes(ids: Ids, first: int, last: int, parts: Sequence[_Renumbered]) -> tuple[Column]:
    sizes = np.zeros(last - first, np.int64)
    for part in parts:
        own = part.cuts[first], part.cuts[last]
        sizes[part.groups.read(*own) - first] += part.sizes.read(*own)
    return (Column(SIZE, SharedArray.of(sizes)),)


def groups_of(ids: Ids, column: Column, plan: Execution) -> Groups:
    found = run_stage(plan, TITLE, _in_range, [(ids, column, *own) for own in ranges_of(ids, len(ids), plan)])
    if len(found) == 1:
        [(new, of_vertices, sizes)] = found
        return Groups(joined([new], plan), of_vertices, Column(SIZE, sizes.codes.local_copy()))
    new, numbers = number_ids([own.ids for own in found], None, plan)
    bounds = [0, *(last for _, last in ranges_of(new, len(new), plan))]
    parts = run_stage(plan, TITLE, _renumbered, [(*own, bounds) for own in zip(found, numbers, strict=True)])
    return Groups(new, SharedArray.joined([part.of_vertices for part in parts]), *by_ranges(new, plan, _sizes, parts))

"""The vertices that `filter` keeps. Of a large graph on several nodes, each worker chooses among a range."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from mapreduce.errors import InputError
from mapreduce.toolkit.data import Array, SharedArray, Shipped
from mapreduce.toolkit.running import Execution, run_stage
from mapreduce.toolkit.tables import evaluating, parse, structure_of

from ..loading.build.numbering import joined, ranges_of
from ..loading.placing import Piece, placed, positions_of, within
from ..loading.tables.columns import columns_of
from ..storage.attributes import Column
from ..storage.ids import Ids
from ..storage.partitioned_graph import PartitionedGraph
from .tables import vertex_frame

TITLE = "Choosing vertices"


def _matched(ids: Ids, table: Any) -> tuple[Array, None]:
    return np.sort(positions_of(columns_of(table, "vertices", 1, 1)[0], ids, "vertices")), None


def _chosen(ids: Ids, columns: Sequence[Column], wanted: Any, first: int, last: int) -> tuple[SharedArray, Ids]:
    """Each vertex's number among those of the range that are kept, or -1; and their ids."""
    kept, own = np.zeros(last - first, bool), ids.part(first, last)
    if isinstance(wanted, Shipped):
        with evaluating(wanted.get()):
            kept[own.locate(Ids.of_series(vertex_frame(ids, columns, first, last).filter(wanted.get())["id"]))] = True
    else:
        for piece in wanted:
            positions = piece.positions.read(0, len(piece.positions))
            kept[positions[(first <= positions) & (positions < last)] - first] = True
    return SharedArray.of(np.where(kept, np.cumsum(kept) - 1, -1)), Ids.of_series(own.series().filter(kept))


def _shifted(numbers: SharedArray, before: int) -> SharedArray:
    own = numbers.view()
    return SharedArray.of(np.where(own < 0, -1, own + before))


def _is_row_wise(expressions: list[pl.Expr]) -> bool:
    try:
        return not any(structure_of(each).is_opaque or structure_of(each).is_rewritten for each in parse(expressions))
    except InputError:
        return False


def listed(graph: PartitionedGraph, vertices: Any, options: Mapping[str, Any]) -> list[Piece]:
    """From a list, a table or a dataset of ids."""
    if (pieces := placed(vertices, graph, options, partial(_matched, graph.ids))) is not None:
        return pieces
    positions, _ = _matched(graph.ids, vertices)
    parts = np.split(positions, range(1 << 20, len(positions), 1 << 20))
    return [Piece.of(own) for own in parts if len(own)]


def choose(graph: PartitionedGraph, wanted: list[pl.Expr] | list[Piece], plan: Execution) -> tuple[SharedArray, Ids]:
    """Each vertex's new number or -1, and the new ids. One task sees all if an expression looks at whole columns."""
    ranges, own = ranges_of(graph.ids, graph.num_vertices, plan), list[Any](wanted)
    if own and isinstance(own[0], pl.Expr):
        if len(ranges) > 1 and not _is_row_wise(own):
            ranges = [(0, graph.num_vertices)]
        shipped = Shipped(own, "an expression")
        tasks: list[Any] = [(graph.ids, graph.vertex_attributes, shipped, *each) for each in ranges]
    else:
        tasks = [(graph.ids, (), within(own, *each), *each) for each in ranges]
    numbers, shards = zip(*run_stage(plan, TITLE, _chosen, tasks), strict=True)
    if len(numbers) > 1:
        befores = itertools.accumulate(map(len, shards), initial=0)
        numbers = tuple(run_stage(plan, TITLE, _shifted, list(zip(numbers, befores, strict=False))))
    return SharedArray.joined(numbers) if graph.ids.stay_on_nodes else numbers[0], joined(shards, plan)

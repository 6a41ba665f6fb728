"""Matches the rows of a dataset to the vertices of a graph whose ids lie on the nodes, and leaves them there."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from mapreduce.errors import InputError, brief
from mapreduce.toolkit.data import Array, SharedArray

from ..storage.ids import Ids
from ..storage.partitioned_graph import PartitionedGraph
from .tables.columns import id_column, is_dataset

if TYPE_CHECKING:
    import polars as pl

    from mapreduce.toolkit.tables import Planner

BYTES_IN_A_PIECE = 16 << 20
T = TypeVar("T")
Match = Callable[["pl.DataFrame"], tuple[Array, SharedArray | None]]  # gives positions in order, and what goes there


class Piece(NamedTuple):
    lowest: int
    highest: int
    positions: SharedArray
    cargo: Any

    @classmethod
    def of(cls, positions: Array, cargo: Any = None, folder: str | None = None) -> Piece:
        """There must be some, in order."""
        return cls(int(positions[0]), int(positions[-1]), SharedArray.of(positions, folder), cargo)


def positions_of(keys: Any, ids: Ids, what: str) -> Array:
    """Refuses an id that no vertex has."""
    wanted = Ids.of_series(id_column(keys, what, "id"))
    is_as_long = len(wanted) == len(ids) and not (ids.is_text or wanted.is_text or ids.is_joined)
    if is_as_long and np.array_equal(wanted.numbers, ids.numbers):  # an earlier result's, say
        return np.arange(len(ids))
    positions = ids.positions(wanted) if wanted.is_text == ids.is_text else np.full(len(wanted), -1)
    for row in np.flatnonzero(positions < 0)[:1].tolist():
        raise InputError(f"{what}: {brief(wanted[row])} is not a vertex of the graph")
    return positions


def is_for_the_nodes(table: Any, graph: PartitionedGraph) -> bool:
    """Whether the graph's ids lie there, and the table is a dataset or a result that does too."""
    return graph.ids.stay_on_nodes and (is_dataset(table) or getattr(table, "_is_on_nodes", False) is True)


def on_its_nodes(
    table: Any, graph: PartitionedGraph, options: Mapping[str, Any], work: Callable[[Planner], T], by_id: bool = False
) -> T | None:
    """Runs a dataset, or reads a result, where a large graph lies. None if it has to go through the driver instead."""
    cluster = options.get("cluster") or graph.cluster
    if not (cluster and is_for_the_nodes(table, graph)) or options.get("workers") == 0:
        return None
    import polars as pl

    from mapreduce.toolkit.tables import plan_of, run_plan

    dataset = table._on_nodes() if not is_dataset(table) else table.sort(pl.nth(0)) if by_id else table
    if dataset is None:
        return None
    is_begun = False

    def begin(planner: Planner) -> T:
        nonlocal is_begun
        is_begun = True
        return work(planner)

    try:
        return run_plan(plan_of(dataset), {**options, "cluster": cluster}, begin)
    except InputError:
        if is_begun:
            raise
        return None  # as when only the driver can see its files


def _pieces(match: Match, spill: Any, frames: Iterable[pl.DataFrame]) -> list[Piece]:
    from mapreduce.toolkit.tables import gathered

    matched = (match(frame) for frame in gathered(frames, BYTES_IN_A_PIECE) if len(frame))
    try:
        return [Piece.of(own, cargo) for own, cargo in matched]
    except InputError as error:  # a row's number in a sorted piece would mislead
        raise InputError(re.sub(r"^(\w+), row \d+:", r"\1, in one row:", str(error))) from None


def placed(table: Any, graph: PartitionedGraph, options: Mapping[str, Any], match: Match) -> list[Piece] | None:
    """The table is sorted by its first column, so that each task looks at few of the ids. None as `on_its_nodes`."""

    def work(planner: Planner) -> list[Piece]:
        flow = planner.as_table(planner.result())
        pieces = [piece for own in planner.job.run(flow, "find vertices", partial(_pieces, match)) for piece in own]
        planner.job.report()
        return pieces

    return on_its_nodes(table, graph, options, work, by_id=True)


def within(pieces: Iterable[Piece], first: int, last: int) -> list[Piece]:
    return [piece for piece in pieces if piece.lowest < last and piece.highest >= first]

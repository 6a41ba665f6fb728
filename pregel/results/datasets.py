"""A result that is still on the nodes, as a table that MapReduce tasks read in pieces."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import polars as pl
import xxhash

from mapreduce.errors import InputError
from mapreduce.toolkit.data import any_lost
from mapreduce.toolkit.files import PathLike
from mapreduce.toolkit.running import running
from mapreduce.toolkit.tables import Dataset, Flow, Ready, Task

from ..storage.ids import Ids
from ..storage.partitioned_graph import PartitionedGraph
from .column import Column
from .on_nodes import OnNodes, ResultLost


def _read(column: Column, ids: Ids, first: int, last: int) -> Iterator[pl.DataFrame]:
    running.metrics.rows_in += last - first
    yield Column.to_polars(*column.part(ids, first, last))


def _backup(column: Column, graph: PartitionedGraph) -> tuple[Column, Ids] | None:
    values, ids, named = column.held.array.backup, graph.ids.backup, column.named_ids and column.named_ids.backup
    if values is None or ids is None or (column.named_ids and not named):
        return None
    return replace(column, held=replace(column.held, array=values), named_ids=named), ids


def dataset_of(column: Column, graph: PartitionedGraph) -> Dataset:
    """Over the driver's backup if there is one, so that a job runs on the cluster only if it is told to."""
    backup = _backup(column, graph)
    return _dataset(*backup, graph, None) if backup else _dataset(column, graph.ids, graph, graph.cluster)


def write_parts(column: Column, graph: PartitionedGraph, path: PathLike) -> None:
    """By the nodes, if they still have the result and can see the place."""
    if _backup(column, graph) and not any_lost((column.held.array, graph.ids.arrays(), column.named_ids)):
        with suppress(ResultLost, InputError):
            _dataset(column, graph.ids, graph, graph.cluster).write(path)
            return
    dataset_of(column, graph).write(path)


def _dataset(column: Column, ids: Ids, graph: PartitionedGraph, cluster: str | None) -> Dataset:
    held: OnNodes = column.held
    column = replace(column)  # without any values that the driver has fetched
    tasks = [Task(partial(_read, column, ids, *piece)) for piece in held.pieces()]
    empty = Column.to_polars(*column.part(ids, 0, 0))

    def restore() -> None:
        held.check()
        graph.restore()

    def digest() -> str:
        arrays = held.array, *(column.named_ids.arrays() if column.named_ids else ())
        pieces = [xxhash.xxh3_128_hexdigest(piece.tobytes()) for array in arrays for piece in array.pieces()]
        return str((pieces, held.field, empty.schema, column.none, graph.digest()))

    flow = Flow(tasks, 8 * len(held) + held.nbytes, "a run's result", True, empty, repeatable=True)
    return Dataset(Ready(flow, tuple(graph.inputs), None, cluster, restore if cluster else None, digest))

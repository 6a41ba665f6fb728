"""A result that is still on the nodes, as a table that MapReduce tasks read there."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import polars as pl
import xxhash

from mapreduce.toolkit.running import running
from mapreduce.toolkit.tables import Dataset, Flow, Ready, Task

from ..storage.ids import Ids
from ..storage.partitioned_graph import PartitionedGraph
from .column import Column, OnNodes

ROWS_IN_A_TASK = 1 << 20  # whatever the partitions, so that a job's result does not depend on them


def _read(column: Column, ids: Ids, first: int, last: int) -> Iterator[pl.DataFrame]:
    running.metrics.rows_in += last - first
    yield replace(column, held=column.held.read(first, last), named_ids=ids).to_polars(ids.part(first, last))


def dataset_on_nodes(column: Column, graph: PartitionedGraph) -> Dataset:
    held: OnNodes = column.held
    column, total = replace(column), len(held.array)  # without any values that the driver has fetched
    ranges = itertools.pairwise([*range(0, total, ROWS_IN_A_TASK), total])
    tasks = [Task(partial(_read, column, graph.ids, first, last)) for first, last in ranges]
    empty = replace(column, held=held.read(0, 0)).to_polars(graph.ids.part(0, 0))

    def restore() -> None:
        held.check()
        graph.restore()

    def digest() -> str:
        pieces = [xxhash.xxh3_128_hexdigest(piece.tobytes()) for piece in held.array.pieces()]
        return str((pieces, held.field, empty.schema, column.none, graph.digest()))

    flow = Flow(tasks, 8 * empty.width * total, "a run's result", True, empty, repeatable=True)
    return Dataset(Ready(flow, tuple(graph.inputs), None, graph.cluster, restore, digest))

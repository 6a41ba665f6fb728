"""A result that is still on the nodes, as a table that MapReduce tasks read in pieces."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial, reduce
from typing import Any

import polars as pl
import xxhash

import mapreduce
from mapreduce.errors import InputError
from mapreduce.toolkit.data import Shipped, any_lost
from mapreduce.toolkit.files import PathLike
from mapreduce.toolkit.running import running
from mapreduce.toolkit.tables import Dataset, Flow, Ready, Task

from ..model.rich_schema import RichSchema
from ..storage.ids import Ids
from ..storage.partitioned_graph import PartitionedGraph
from .column import Column
from .on_nodes import OnNodes, ResultLost


def _read(
    bare: Column, schema: Shipped[Any], ids: Ids, types: pl.Schema, first: int, last: int
) -> Iterator[pl.DataFrame]:
    running.metrics.rows_in += last - first
    yield Column.to_polars(*replace(bare, schema=schema.get()).part(ids, first, last)).cast(types)


def _zoned(one: Any, other: Any) -> Any:
    """Of two types that differ at most in which of their times have a zone."""
    if isinstance(one, pl.Struct):
        return pl.Struct({a.name: _zoned(a.dtype, b.dtype) for a, b in zip(one.fields, other.fields, strict=True)})
    if isinstance(one, pl.List):
        return pl.List(_zoned(one.inner, other.inner))
    return other if isinstance(one, pl.Datetime) and other.time_zone else one


def _types(column: Column, ids: Ids) -> pl.Schema | None:
    """Those of objects take a look at each piece, and are None unless all agree. So do times, for their zones."""
    has_times = isinstance(column.schema, RichSchema) and any(x.cls is datetime for x in column.schema.type.within())
    pieces = column.held.pieces() if has_times or column.schema is None else [(0, 0)]
    found = [Column.to_polars(*column.part(ids, *piece)).schema for piece in pieces]
    if column.schema:
        return pl.Schema(reduce(_zoned, map(pl.Struct, found)).to_schema())
    first, *others = [types for types in found if types[column.name] != pl.Null] or found
    return first if first[column.name] != pl.Object and all(types == first for types in others) else None


def _backup(column: Column, graph: PartitionedGraph) -> tuple[Column, Ids] | None:
    values, ids, named = column.held.array.backup, graph.ids.backup, column.named_ids and column.named_ids.backup
    if values is None or ids is None or (column.named_ids and not named):
        return None
    return replace(column, held=replace(column.held, array=values), named_ids=named), ids


def dataset_of(column: Column, graph: PartitionedGraph) -> Dataset:
    """Over the driver's backup if there is one, so that a job runs on the cluster only if it is told to."""
    backup = _backup(column, graph)
    return _dataset(*backup, graph, None) if backup else _dataset(column, graph.ids, graph, graph.cluster)


def dataset_on_nodes(column: Column, graph: PartitionedGraph) -> Dataset | None:
    """For a job that runs there. None if the values make no one kind of column."""
    types = _types(column, graph.ids)
    return None if types is None else _typed_dataset(column, graph.ids, graph, graph.cluster, types)


def write_parts(column: Column, graph: PartitionedGraph, path: PathLike) -> None:
    """By the nodes, if they still have the result and can see the place."""
    if _backup(column, graph) and not any_lost((column.held.array, graph.ids.arrays(), column.named_ids)):
        with suppress(ResultLost, InputError):
            _dataset(column, graph.ids, graph, graph.cluster).write(path)
            return
    dataset_of(column, graph).write(path)


def _dataset(column: Column, ids: Ids, graph: PartitionedGraph, cluster: str | None) -> Dataset:
    if (types := _types(column, ids)) is None:
        return mapreduce.from_items(replace(column).to_storable(ids))
    return _typed_dataset(column, ids, graph, cluster, types)


def _typed_dataset(column: Column, ids: Ids, graph: PartitionedGraph, cluster: str | None, types: pl.Schema) -> Dataset:
    held: OnNodes = column.held
    empty = pl.DataFrame(schema=types)
    own = replace(column, schema=None), Shipped(column.schema, "the type of the values")  # which has the user's classes
    tasks = [Task(partial(_read, *own, ids, empty.schema, *piece)) for piece in held.pieces()]

    arrays = held.array, *(column.named_ids.arrays() if column.named_ids else ())

    def restore() -> None:
        for array in arrays:
            if (backup := array.backup) is not None and any_lost(array):
                array.renew(backup)
        held.check()
        graph.restore()

    def digest() -> str:
        pieces = [xxhash.xxh3_128_hexdigest(piece.tobytes()) for array in arrays for piece in array.pieces()]
        none = getattr(column.none, "__name__", column.none)
        return str((pieces, held.field, held.change and held.change.args, empty.schema, none, graph.digest()))

    flow = Flow(tasks, 8 * len(held) + held.nbytes, "a run's result", True, empty, repeatable=True)
    return Dataset(Ready(flow, tuple(graph.inputs), None, cluster, restore if cluster else None, digest))

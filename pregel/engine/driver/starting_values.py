"""The `values=` option: checked, and dealt out to the partitions."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mapreduce.errors import InputError, brief
from mapreduce.toolkit.data import Array, SharedArray, Shipped, any_lost
from mapreduce.toolkit.dependencies import InPieces

from ...loading.placing import Piece, placed, positions_of, within
from ...loading.tables.columns import columns_of
from ...model.blobs import Blobs
from ...model.rich_schema import AnySchema, RichSchema
from ...model.rich_types import Fields, Vector
from ...storage.ids import Ids
from ...storage.partitioned_graph import PartitionedGraph
from ..placed_values import PlacedValues, as_cargo, for_a_worker, typed_values, values_in

Starting = tuple[Any, Any] | None  # positions in order, and their values


def checked_values(given: Any, schema: AnySchema | None, ids: Ids) -> Starting:
    if given is None:
        return None
    is_vector = isinstance(schema, RichSchema) and isinstance(schema.type, Vector)
    if is_vector and isinstance(given, np.ndarray) and given.ndim == 2 and len(given) == len(ids):
        given = _with_ids(given, ids)
    keys, objects = _keys_and_values(given, schema)
    positions = positions_of(keys, ids, "values")
    typed = isinstance(objects, np.ndarray | Blobs)
    if (positions[1:] < positions[:-1]).any():
        order = np.argsort(positions, kind="stable")
        positions, objects = positions[order], objects[order] if typed else [objects[at] for at in order.tolist()]
    for repeat in positions[1:][positions[1:] == positions[:-1]][:1].tolist():
        raise InputError(f"values: vertex {brief(ids[repeat])} is given twice")
    return positions.astype(np.int64), objects if schema is None or typed else typed_values(
        objects, positions.tolist(), schema, ids
    )


def _with_ids(matrix: Any, ids: Ids) -> Any:
    """A row for each vertex, as `Result.to_numpy` gives."""
    import polars as pl

    if len(ids) and matrix.shape[1] > 1 and not ids.is_text and np.array_equal(np.sort(matrix[:, 0]), ids.numbers):
        raise InputError(
            "values: this matrix's first column could be the ids, or a part of the vectors\n"
            'Give a table, such as pl.DataFrame({"id": graph.ids, "value": vectors}).'
        )
    return pl.DataFrame({"id": ids.series(), "value": matrix})


@dataclass
class Spread:
    """Those of a dataset or an earlier result, for a graph whose ids lie on the nodes."""

    pieces: list[Piece]
    schema: AnySchema | None
    again: Callable[[], Starting | Spread] = lambda: None

    def arrays(self) -> tuple[Any, ...]:
        """As the identity of a run takes them from one machine, but a piece at a time."""
        count, pieces = sum(len(piece.positions) for piece in self.pieces), self.pieces
        positions = InPieces(np.dtype(np.int64), count, (own for x in pieces for own in x.positions.pieces()))
        if not isinstance(self.schema, RichSchema):
            return positions, InPieces(pieces[0].cargo.dtype, count, (values_in(x, self.schema) for x in pieces))
        befores = [0, *itertools.accumulate(len(x.cargo) - 1 - len(x.positions) for x in pieces)]
        starts = (values_in(x, self.schema).starts + before for x, before in zip(pieces, befores, strict=False))
        words = InPieces(positions.dtype, befores[-1], (values_in(x, self.schema).words for x in pieces))
        return positions, np.array([count]), InPieces(positions.dtype, count, starts), words


def _matched(schema: Shipped[AnySchema | None], ids: Ids, table: Any) -> tuple[Array, SharedArray]:
    checked = checked_values(table, schema.get(), ids)
    assert checked is not None
    return checked[0], as_cargo(checked[1])


def starting_values(
    given: Any, schema: AnySchema | None, graph: PartitionedGraph, options: Mapping[str, Any], is_saved: bool
) -> Starting | Spread:
    """A checkpoint that `is_saved` takes a digest of values of no declared type, for which it needs all at once."""
    if given is None:
        return None
    match = partial(_matched, Shipped(schema, "the type of the values"), graph.ids)
    pieces = placed(given, graph, options, match) if schema or not is_saved else None
    for before, after in itertools.pairwise(pieces or ()):
        if before.highest == after.lowest:
            raise InputError(f"values: vertex {brief(graph.ids[after.lowest])} is given twice")
        if before.highest > after.lowest:  # its first column sorts in an order of its own, as an Enum may
            pieces = None
    if not pieces:
        return checked_values(given, schema, graph.ids)
    return Spread(pieces, schema, partial(starting_values, given, schema, graph, options, is_saved))


def restored(starting: Starting | Spread) -> Starting | Spread:
    return starting.again() if isinstance(starting, Spread) and any_lost(starting.pieces) else starting


def for_a_digest(starting: Starting | Spread) -> Any:
    if isinstance(starting, Spread):
        return starting.arrays()
    return (starting[0], *starting[1].arrays()) if starting and isinstance(starting[1], Blobs) else starting


def deal_values(starting: Starting | Spread, bounds: list[int]) -> list[Any]:
    """For each partition, as `Assignment.starting`."""
    if starting is None:
        return [None] * (len(bounds) - 1)
    if isinstance(starting, Spread):
        return [PlacedValues(within(starting.pieces, *own)) for own in itertools.pairwise(bounds)]
    positions, values = starting
    cuts = itertools.pairwise(np.searchsorted(positions, bounds).tolist())
    try:
        return [
            (positions[low:high] - first, for_a_worker(values[low:high]))
            for first, (low, high) in zip(bounds, cuts, strict=False)
        ]
    except TypeError as error:
        raise InputError(f"values: one of them cannot be copied: {error}") from None


def _keys_and_values(given: Any, schema: AnySchema | None) -> tuple[Any, Any]:
    if isinstance(given, Mapping) or (type(given).__name__ == "Series" and hasattr(given, "items")):
        pairs = list(given.items())
        return [key for key, _ in pairs], [value for _, value in pairs]
    given = given.to_polars() if hasattr(given, "to_polars") else given  # a dataset, or an earlier result
    given = given if getattr(given, "width", 1) else []
    keys, *columns = columns_of(given, "values", 2, None)
    names = list(getattr(given, "column_names", None) or getattr(given, "columns", ()))[1:]
    if isinstance(schema, RichSchema):
        return keys, _rich_values(names, columns, schema)
    if schema is None or not schema.fields or (not names and len(columns) == 1 and _holds_tuples(columns[0])):
        column = _only_column(names, columns)
        return keys, column.to_numpy() if schema and _is_exactly(column, schema.cls) else list(column)
    if set(schema.cls._fields) <= set(names):
        columns = [columns[names.index(field)] for field in schema.cls._fields]
    elif set(schema.cls._fields) & set(names):
        raise InputError(f"values: the table needs the columns {', '.join(schema.cls._fields)}")
    if len(columns) == len(schema.fields) and all(map(_is_exactly, columns, schema.fields)):
        return keys, np.asarray(np.rec.fromarrays([column.to_numpy() for column in columns], schema.dtype)).view(
            schema.dtype
        )
    return keys, list(zip(*columns, strict=True))


def _holds_tuples(column: Any) -> bool:
    return not len(column) or isinstance(column[0], tuple)


def _only_column(names: list[str], columns: list[Any]) -> Any:
    if len(columns) > 1 and "value" not in names:
        raise InputError("values: the table must have two columns, or one that is named `value`")
    return columns[names.index("value") if len(columns) > 1 else 0]


def _rich_values(names: list[str], columns: list[Any], schema: RichSchema) -> Any:
    def listed(column: Any) -> list[Any]:
        return column if isinstance(column, list) else column.to_list()

    declared = schema.type
    if isinstance(declared, Fields) and set(declared.names) <= set(names):
        return list(zip(*(listed(columns[names.index(name)]) for name in declared.names), strict=True))
    if len(columns) > 1 and "value" not in names and isinstance(declared, Fields | Vector):
        if isinstance(declared, Fields) and set(declared.names) & set(names):
            raise InputError(f"values: the table needs the columns {', '.join(declared.names)}")
        return list(zip(*map(listed, columns), strict=True))
    column = _only_column(names, columns)
    matrix = _as_matrix(column, declared.cls) if isinstance(declared, Vector) else None
    return listed(column) if matrix is None else schema.of_matrix(matrix)


def _as_matrix(column: Any, dtype: str) -> Any:
    """If it is a series of vectors that need no checking."""
    import polars as pl

    if isinstance(column, list) or not column.dtype.is_nested() or column.dtype == pl.Struct or column.has_nulls():
        return None
    if column.dtype == pl.List:
        if (lengths := column.list.len()).n_unique() != 1 or not lengths[0]:
            return None
        column = column.list.to_array(lengths[0])
    elements = column.to_arrow().flatten()
    if elements.null_count or not column.dtype.inner.is_numeric() or column.dtype.inner.is_decimal():
        return None
    matrix = elements.to_numpy().reshape(len(column), column.dtype.size)
    return matrix if dtype.startswith("float") or matrix.dtype == dtype else None


def _is_exactly(column: Any, scalar: Any) -> bool:
    """Whether it is a series that needs no checking."""
    wanted = {int: "Int64", float: "Float64", bool: "Boolean"}.get(scalar)
    return not isinstance(column, list) and str(column.dtype) == wanted and not column.null_count()

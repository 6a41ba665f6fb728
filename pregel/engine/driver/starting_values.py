"""The `values=` option: checked, and dealt out to the partitions."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from mapreduce.errors import InputError, brief
from mapreduce.toolkit.data import pack

from ...loading.tables.columns import columns_of, id_column
from ...model.blobs import Blobs
from ...model.rich_schema import AnySchema, RichSchema
from ...model.rich_types import Fields, Vector
from ...storage.ids import Ids

Starting = tuple[Any, Any] | None  # positions in order, and their values


def checked_values(given: Any, schema: AnySchema | None, ids: Ids) -> Starting:
    if given is None:
        return None
    is_vector = isinstance(schema, RichSchema) and isinstance(schema.type, Vector)
    if is_vector and isinstance(given, np.ndarray) and given.ndim == 2 and len(given) == len(ids):
        given = _with_ids(given, ids)
    keys, objects = _keys_and_values(given, schema)
    positions = _positions(keys, ids)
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


def deal_values(starting: Starting, bounds: list[int]) -> list[Any]:
    """For each partition: None, or positions within it and their values."""
    if starting is None:
        return [None] * (len(bounds) - 1)
    positions, values = starting
    cuts = itertools.pairwise(np.searchsorted(positions, bounds).tolist())
    try:
        return [
            (positions[low:high] - first, _for_a_worker(values[low:high]))
            for first, (low, high) in zip(bounds, cuts, strict=False)
        ]
    except TypeError as error:
        raise InputError(f"values: one of them cannot be copied: {error}") from None


def _for_a_worker(values: Any) -> Any:
    return pack(values) if isinstance(values, list) else values.shared() if isinstance(values, Blobs) else values


def _keys_and_values(given: Any, schema: AnySchema | None) -> tuple[Any, Any]:
    if isinstance(given, Mapping) or (type(given).__name__ == "Series" and hasattr(given, "items")):
        pairs = list(given.items())
        return [key for key, _ in pairs], [value for _, value in pairs]
    given = given.to_polars() if hasattr(given, "to_polars") else given  # a dataset, or an earlier result
    keys, *columns = columns_of(given, "values", 2, None)
    names = list(getattr(given, "column_names", None) or getattr(given, "columns", ()))[1:]
    if isinstance(schema, RichSchema):
        return keys, _rich_values(names, columns, schema)
    if schema is None or not schema.fields or (not names and len(columns) == 1 and isinstance(columns[0][0], tuple)):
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


def _positions(keys: Any, ids: Ids) -> Any:
    wanted = Ids.of_series(id_column(keys, "values", "id"))
    if not (ids.is_text or wanted.is_text) and np.array_equal(wanted.numbers, ids.numbers):  # an earlier result's, say
        return np.arange(len(ids))
    positions = ids.locate(wanted) if wanted.is_text == ids.is_text else np.full(len(wanted), -1)
    for row in np.flatnonzero(positions < 0)[:1].tolist():
        raise InputError(f"values: {brief(wanted[row])} is not a vertex of the graph")
    return positions


def typed_values(objects: list[Any], positions: list[int], schema: AnySchema, ids: Ids) -> Any:
    @functools.cache
    def numbering() -> Any:
        """A search for each is quicker than a dict of all, for a few values of a fixed size."""
        is_few = 64 * len(objects) < len(ids) and not isinstance(schema, RichSchema)
        return ids.find if is_few else dict(zip(ids.to_list(), itertools.count())).get

    def check_id(id: Any) -> Any:
        if not ids.is_kind_of(id) or numbering()(id) is None:
            raise ValueError(f"no vertex has the id {brief(id)}")
        return id

    check, checked = schema.checker("value", check_id), []
    for position, value in zip(positions, objects, strict=True):
        try:
            if isinstance(schema, RichSchema):
                value = schema.type.adapted(value)
            checked.append(check(schema.cls(*value) if schema.fields and type(value) is tuple else value))
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"values, at vertex {brief(ids[position])}: {error}") from None
    return schema.to_array(checked, lambda id: numbering()(id))

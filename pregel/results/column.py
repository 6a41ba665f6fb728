"""Every vertex's value at the end of a run, and its forms as objects and as a table."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mapreduce.errors import InputError, unknown
from mapreduce.toolkit.data import Array

from ..model.rich_schema import AnySchema, RichSchema
from ..model.rich_types import Fields, Vector
from ..model.schema import Id, Schema
from ..storage.ids import Ids
from .on_nodes import OnNodes

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class _Ranks:
    """Stands for an array that has, for each of some sorted numbers, its place among them."""

    numbers: Array

    def __getitem__(self, numbers: Array) -> Array:
        return np.searchsorted(self.numbers, numbers)


@dataclass(frozen=True)
class Column:
    """In id order: an array or `Blobs` if there is a schema, or else a list. Methods take its vertices' ids."""

    held: Any  # the values, or `OnNodes`
    schema: AnySchema | None
    name: str = "value"
    named_ids: Ids | None = None  # that the values refer to, if these are not of all the vertices
    is_score: bool = True  # so a preview of numbers shows the largest
    none: Any = None  # the value that stands for None; for records, a function that tells which fields of each are

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"held": state.get("values")} | state)  # which one in a checkpoint of the first release lacks

    @cached_property
    def values(self) -> Any:
        return self.held.read(0, len(self.held)) if isinstance(self.held, OnNodes) else self.held

    @cached_property
    def missing(self) -> Array | None:
        if callable(self.none):
            return self.none(self.values)
        return None if self.none is None else self.values == self.none

    def reader(self, field: str) -> Callable[[int], Any]:
        """Of one field of a record, by position."""
        own = self.held[field]
        return (lambda at: own.read(at, at + 1).item()) if isinstance(own, OnNodes) else own.item

    def field(self, field: str, name: str) -> Column:
        """One field of a record, under a name of its own."""
        assert isinstance(self.schema, Schema)
        return Column(self.held[field], Schema(self.schema.fields[self.schema.cls._fields.index(field)]), name)

    def part(self, ids: Ids, first: int, last: int) -> tuple[Column, Ids]:
        """Of one that is on the nodes: some of its values and their vertices, for which it reads no others."""
        values, named = self.held.read(first, last), ids.part(0, 0)
        if self.schema and self.schema.has_ids:
            positions = np.unique(self.schema.ids_in(values))
            values, named = self.schema.renumbered(values, _Ranks(positions)), self._named(ids).among(positions)
        return replace(self, held=values, named_ids=named), ids.part(first, last)

    def _named(self, ids: Ids) -> Ids:
        return ids if self.named_ids is None else self.named_ids

    def _missing(self, field: str | None) -> Any:
        return self.missing[field] if self.missing is not None and self.missing.dtype.names and field else self.missing

    def _objects(self, positions: Any, ids: Callable[[], Any]) -> list[Any]:
        if self.schema is None:
            return self.values[positions]
        named = ids if self.named_ids is None else self.named_ids.to_list
        objects = self.schema.to_objects(self.values[positions], named)
        for field in (self.schema.dtype.names or [None]) if self.missing is not None else ():
            for at in np.flatnonzero(self._missing(field)[positions]).tolist():
                objects[at] = None if field is None else objects[at]._replace(**{field: None})
        return objects

    def to_dict(self, ids: Ids) -> dict[Any, Any]:
        keys = ids.to_list()
        return dict(zip(keys, self._objects(slice(None), lambda: keys), strict=True))

    def top(self, ids: Ids, k: int, by: str | None) -> list[tuple[Any, Any]]:
        if isinstance(self.held, OnNodes) and "values" not in vars(self):
            parts = (self.part(ids, *piece) for piece in self.held.pieces())
            best = (pair for column, own in parts for pair in column.top(own, k, by))
            return self._largest(best, k, by if not self.schema or hasattr(self.schema.cls, "_fields") else None)
        fields = self.schema.dtype.names or () if isinstance(self.schema, Schema) else None
        if isinstance(self.schema, RichSchema):
            if by is not None and by not in (names := getattr(self.schema.cls, "_fields", [self.name])):
                raise InputError(unknown("field", by, names))
            return self._top_objects(ids, k, by if hasattr(self.schema.cls, "_fields") else None)
        if by is not None and fields is not None and by not in (fields or [self.name]):
            raise InputError(unknown("field", by, fields or [self.name]))
        if fields is None or (fields and by is None):
            return self._top_objects(ids, k, by)
        keys = self.values[by] if fields else self.values
        present = np.arange(len(keys)) if self.missing is None else np.flatnonzero(~self._missing(by))
        falling = -keys[present] if keys.dtype.kind == "f" else ~keys[present]
        if 0 < k < len(present):
            near = ~(falling > np.partition(falling, k - 1)[k - 1])
            present, falling = present[near], falling[near]
        best = present[np.argsort(falling, kind="stable")[:k]].tolist()
        return list(zip(map(ids.__getitem__, best), self._objects(best, lambda: ids), strict=True))

    def _top_objects(self, ids: Ids, k: int, by: str | None) -> list[tuple[Any, Any]]:
        return self._largest((pair for pair in self.to_dict(ids).items() if pair[1] is not None), k, by)

    def _largest(self, pairs: Iterable[tuple[Any, Any]], k: int, by: str | None) -> list[tuple[Any, Any]]:
        def rank(pair: tuple[Any, Any]) -> tuple[bool, Any]:
            key = getattr(pair[1], by) if by else pair[1]
            if callable(self.none) and not by:  # a record, whose first field decides
                key = key[0]
            return bool(key is not None and key == key), key if key is not None else 0

        try:
            return heapq.nlargest(k, pairs, rank)
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(f"the values cannot be ranked: {error}") from None

    def to_polars(self, ids: Ids) -> pl.DataFrame:
        import polars as pl

        keys = ids.series()
        if self.schema is None:
            return pl.DataFrame([keys, _series_of_objects(self.name, self.values)])
        named = self.named_ids.series() if self.schema.has_ids and self.named_ids is not None else keys

        if isinstance(self.schema, RichSchema):
            declared, array = self.schema.type, self.schema.type.arrow(self.schema.heads(self.values), named.to_arrow())
            if not isinstance(declared, Fields) or declared.cls is tuple:
                return pl.DataFrame([keys, pl.Series(self.name, array)])
            names = ["value_id" if name == "id" else name for name in declared.names]
            return pl.DataFrame([keys, *map(pl.Series, names, array.flatten())])

        def series(name: str, scalar: Any, array: Array) -> pl.Series:
            values = named.gather(array) if scalar is Id else pl.Series(np.array(array))
            values = values if self.missing is None else values.set(pl.Series(np.array(self._missing(name))), None)
            return values.rename("value_id" if name == "id" else name)

        if not self.schema.fields:
            return pl.DataFrame([keys, series(self.name, self.schema.cls, self.values)])
        fields = zip(self.schema.cls._fields, self.schema.fields, strict=True)
        return pl.DataFrame([keys, *(series(name, scalar, self.values[name]) for name, scalar in fields)])

    def to_numpy(self, ids: Ids) -> Array:
        if isinstance(self.schema, RichSchema) and isinstance(self.schema.type, Vector):
            bounds, elements = self.schema.heads(self.values).elements(self.schema.cls)
            if len(bounds) > 1 and (np.diff(bounds) == bounds[1]).all():
                return elements.reshape(len(self.values), bounds[1])
        elif self.schema is not None:
            table = self.to_polars(ids)[:, 1:]
            if not any(dtype.is_nested() for dtype in table.dtypes):
                return (
                    table.to_series().to_numpy(writable=True) if table.width == 1 else table.to_numpy(structured=True)
                )
        objects = list(self.to_dict(ids).values())
        is_matrix = objects and all(isinstance(x, np.ndarray) and x.shape == objects[0].shape for x in objects)
        if is_matrix or (objects and {type(x) for x in objects} in ({int}, {float}, {bool})):
            return np.array(objects)
        return np.fromiter(objects, object, len(objects))

    def to_storable(self, ids: Ids) -> pl.DataFrame:
        """With objects that no file has a type for as their `repr`."""
        import polars as pl

        table = self.to_polars(ids)
        if table.dtypes[-1] != pl.Object:
            return table
        texts = [None if value is None else repr(value) for value in self.values]
        return table.with_columns(pl.Series(self.name, texts, pl.String))


def _series_of_objects(name: str, values: list[Any]) -> pl.Series:
    """A typed column only if it loses nothing: Polars would drop a dict's extra keys, for one."""
    import polars as pl

    from mapreduce.toolkit.tables import TypeClash, to_column

    classes = set(map(type, values)) - {type(None)}
    with suppress(TypeClash, TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        if classes <= {int, float, Decimal}:
            return to_column(name, values)
        series = pl.Series(name, values)  # a vertex's dict is often a map, and should not get a field for each key
        if series.to_list() == [list(x) if type(x) is tuple else x for x in values]:
            return series
    return pl.Series(name, values, pl.Object)

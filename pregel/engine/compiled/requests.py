"""Where compiled code notes the changes that it asks of the graph."""

from __future__ import annotations

from typing import Any

import numpy as np

from mapreduce.toolkit.data import pack

from ...compiler.primitives import Array, Native, fail
from ...model.blobs import Blobs
from ...model.rich_schema import AnySchema, RichSchema
from ...model.schema import STORAGE, Id
from ...model.vertex import ADD_VERTEX
from ...storage.ids import Ids
from ..protocol import Requests
from .ids import LITERAL

__native__ = True

REQUESTS_FULL = "the requests are full"
ROW = np.dtype([("kind", np.uint8), ("vertex", np.uint32), ("key", np.int64), ("weight", np.float64)])


class RequestBuffer(Native):
    rows: Array
    values: Array
    count: Array
    capacity: int

    def add(self, kind: int, vertex: int, key: int, weight: float) -> Any:
        at = self.count[0]
        if at == self.capacity:
            fail(REQUESTS_FULL)
        self.rows[at] = kind, vertex, key, weight
        self.count[0] = at + 1
        return at


def new_buffer(schema: AnySchema, count: Array, capacity: int = 64) -> RequestBuffer:
    if isinstance(schema, RichSchema):
        return RequestBuffer(np.empty(capacity, ROW), np.full(capacity, -1), count, capacity)
    scalars = [np.int64 if scalar is Id else STORAGE[scalar] for scalar in schema.fields or [schema.cls]]
    dtype = list(zip(schema.cls._fields, scalars, strict=True)) if schema.fields else scalars[0]
    return RequestBuffer(np.empty(capacity, ROW), np.zeros(capacity, dtype), count, capacity)


def grown(old: RequestBuffer, schema: AnySchema) -> RequestBuffer:
    new = new_buffer(schema, old.count, 4 * old.capacity)
    new.rows[: old.capacity], new.values[: old.capacity] = old.rows, old.values
    return new


def forget(buffer: RequestBuffer, vertex: int) -> None:
    """What a vertex asked for before its call failed."""
    buffer.count[0] = np.searchsorted(buffer.rows["vertex"][: buffer.count[0]], vertex)


class _Named:
    """The id that each key stands for."""

    def __init__(self, ids: Ids, notes: list[str]) -> None:
        self._ids, self._notes = ids, notes

    def __getitem__(self, key: int) -> Any:
        if not self._ids.is_text:
            return key
        return self._ids[key] if key >= 0 else self._notes[~key].removeprefix(LITERAL)


def take(buffer: RequestBuffer, schema: AnySchema, ids: Ids, first: int, notes: list[str], words: Any) -> Requests:
    """`words` holds the values of new vertices, if they are rich."""

    def named(keys: Array) -> Any:
        import polars as pl

        if 64 * len(keys) < len(ids):  # the list of all ids costs as much as they are long
            return pl.Series(list(map(_Named(ids, notes).__getitem__, keys.tolist())), dtype=pl.String)
        literals = pl.Series([note.removeprefix(LITERAL) for note in reversed(notes)], dtype=pl.String)
        if not ids.pages:
            return pl.concat([ids.series(), literals]).gather(np.array(keys))
        met = np.unique(keys[keys >= 0])
        return pl.concat([ids.among(met).series(), literals]).gather(np.where(keys < 0, keys, met.searchsorted(keys)))

    rows, buffer.count[0] = buffer.rows[: buffer.count[0]].copy(), 0
    added = buffer.values[: len(rows)][rows["kind"] == ADD_VERTEX]
    stored: Any = Blobs(words, added) if isinstance(schema, RichSchema) else added
    names: Any = _Named(ids, notes)
    values = schema.to_objects(stored, lambda: names)
    senders = rows["vertex"].astype(np.int64) + first
    others = Ids.of_series(named(rows["key"])) if ids.is_text else Ids.of_integers(rows["key"])
    return Requests(rows["kind"], senders, others, rows["weight"], pack(values))

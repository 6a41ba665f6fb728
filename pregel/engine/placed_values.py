"""Starting values as a worker needs them: typed, and if they lie on the nodes, taken from the pieces there."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from mapreduce.errors import InputError, brief
from mapreduce.toolkit.data import SharedArray, pack, unpack

from ..loading.placing import Piece
from ..loading.tables.columns import id_column
from ..model.blobs import Blobs
from ..model.rich_schema import AnySchema, RichSchema
from ..storage.ids import Ids
from ..storage.partitions import Partition


class PlacedValues(NamedTuple):
    pieces: list[Piece]  # in order


def as_cargo(values: Any) -> SharedArray:
    if isinstance(values, list):
        return SharedArray.of(np.frombuffer(pickle.dumps(pack(values)), np.uint8))
    return values.shared() if isinstance(values, Blobs) else SharedArray.of(values)


def values_in(piece: Piece, schema: AnySchema | None) -> Any:
    items = piece.cargo.read(0, len(piece.cargo))
    if schema is None:
        return unpack(pickle.loads(items.data))
    return Blobs.from_array(items) if isinstance(schema, RichSchema) else items


def for_a_worker(values: Any) -> Any:
    return pack(values) if isinstance(values, list) else values.shared() if isinstance(values, Blobs) else values


def own_values(given: PlacedValues, part: Partition, schema: AnySchema | None) -> tuple[Any, Any] | None:
    """As `Assignment.starting`."""
    positions, values = [], []
    for piece in given.pieces:
        own = piece.positions.read(0, len(piece.positions))
        low, high = own.searchsorted([part.first, part.last]).tolist()
        positions.append(own[low:high] - part.first)
        values.append(values_in(piece, schema)[low:high])
    if not positions:
        return None
    if schema is None:
        return np.concatenate(positions), pack([value for own in values for value in own])
    join = Blobs.joined if isinstance(schema, RichSchema) else np.concatenate
    return np.concatenate(positions), for_a_worker(join(values))


def typed_values(objects: list[Any], positions: list[int], schema: AnySchema, ids: Ids) -> Any:
    named: dict[Any, Any] = {}  # with each one's position, once those have been looked up together

    def check_id(id: Any) -> Any:
        if not ids.is_kind_of(id) or named.setdefault(id, 0) is None:
            raise ValueError(f"no vertex has the id {brief(id)}")
        return id

    def each_checked() -> Iterator[Any]:
        check = schema.checker("value", check_id)
        for position, value in zip(positions, objects, strict=True):
            try:
                if isinstance(schema, RichSchema):
                    value = schema.type.adapted(value)
                yield check(schema.cls(*value) if schema.fields and type(value) is tuple else value)
            except (TypeError, ValueError, OverflowError) as error:
                raise InputError(f"values, at vertex {brief(ids[position])}: {error}") from None

    checked = list(each_checked())
    named.update(zip(list(named), _found(list(named), ids), strict=True))
    if None in named.values():
        list(each_checked())  # which now names the vertex
    return schema.to_array(checked, named.__getitem__)


def _found(named: list[Any], ids: Ids) -> Iterable[int | None]:
    """A search for each is quicker for a few."""
    if 64 * len(named) < len(ids) and not ids.pages:
        return map(ids.find, named)
    with suppress(InputError):  # one of them could be no vertex's
        wanted = Ids.of_series(id_column(named, "values", "id")) if named else ids.part(0, 0)
        return (None if at < 0 else at for at in ids.positions(wanted).tolist())
    return map(ids.find, named)

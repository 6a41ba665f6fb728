"""Starting values that lie on the nodes, in pieces, from which each worker takes its own."""

from __future__ import annotations

import pickle
from typing import Any, NamedTuple

import numpy as np

from mapreduce.toolkit.data import SharedArray, pack, unpack

from ..loading.placing import Piece
from ..model.blobs import Blobs
from ..model.rich_schema import AnySchema, RichSchema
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

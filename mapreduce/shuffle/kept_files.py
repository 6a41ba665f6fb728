"""Batches in files that outlive the process, for `persist(path)`."""

from __future__ import annotations

import io
import pickle
import secrets
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgpack
import polars as pl
import xxhash

from ..dependencies.ownership import name_of
from ..errors import InputError, ProgramError
from ..execution.metrics import running
from ..io.location import Location
from ..io.output import writing
from ..transport.frozen import Frozen, thaw
from ..transport.shipping import Shipped, dump
from .spills import Batch, Spill, weigh


class Part(NamedTuple):
    name: str
    weight: int  # the bytes that it takes in memory
    batches: list[tuple[int, int]]  # the size and the checksum of each


def _encoded(batch: Batch) -> bytes:
    """Classes are listed apart, so that a later process can put its own in their place."""
    import pyarrow as pa

    if not isinstance(batch, list):
        batch.write_ipc_stream(file := io.BytesIO(), compression="lz4")
        return file.getvalue()
    try:
        data, definitions = Frozen.of(batch)
        return msgpack.packb([dump(definitions, with_imports=False), len(data), pa.compress(data, "lz4", asbytes=True)])
    except (TypeError, pickle.PicklingError) as error:
        raise ProgramError(f"a record cannot be kept: {error}") from None


def _records(encoded: bytes, known: Mapping[str, Any]) -> Batch:
    import pyarrow as pa

    copies, size, data = msgpack.unpackb(encoded)
    definitions = [known.get(name_of(each), each) for each in pickle.loads(copies)]
    return thaw(pa.decompress(data, size, "lz4", asbytes=True), definitions)


def write_part(folder: Location, entry: str, spill: Spill, batches: Iterator[Batch]) -> Part:
    name, weight, written = f"{entry}-{secrets.token_hex(8)}.part", 0, []
    with writing(folder), (folder / name).create() as file:
        for batch in filter(len, batches):
            file.write(data := _encoded(batch))
            written.append((len(data), xxhash.xxh3_64_intdigest(data)))
            weight += weigh(batch)
    return Part(name, weight, written)


def read_parts(
    folder: Location, parts: list[Part], empty: pl.DataFrame | None, known: Shipped[dict[str, Any]]
) -> Iterator[Batch]:
    for part in parts:
        place = folder / part.name
        try:
            with place.open() as file:
                for size, checksum in part.batches:
                    if xxhash.xxh3_64_intdigest(data := file.read(size)) != checksum:
                        raise InputError(f"{place.shown}: this is damaged; call persist again, which will mend it")
                    batch = _records(data, known.get()) if empty is None else pl.read_ipc_stream(data)
                    running.metrics.rows_in += len(batch)
                    yield batch
        except FileNotFoundError:
            raise InputError(f"{place.shown}: this has been removed; call persist again, which will mend it") from None
    if empty is not None and not any(part.batches for part in parts):
        yield empty

"""Batches that are put aside: between stages, and by a task that has reached its budget."""

from __future__ import annotations

import copy
import io
from typing import Any, NamedTuple

import numpy as np
import xxhash

from ..errors import Damaged
from ..execution.budget import mean_footprint
from ..execution.metrics import running
from ..transport.arrays import Array
from ..transport.packing import pack_batch, unpack_batch
from ..transport.segments import FEWEST_TO_MAP, Blob

Batch = Any  # a list of records, or a frame
RECORDS, FRAME, COLUMNS, BYTES = range(4)
UNCHECKED = 0  # in place of a checksum
ALIGNMENT, WORTH_A_WRITE = 64, 1 << 16
FLAT = {*(f"{u}Int{bits}" for u in ("", "U") for bits in (8, 16, 32, 64)), "Float32", "Float64", "Decimal", "Boolean"}
FLAT |= {"Date", "Datetime", "String"}
TEXTS = {"String", "Categorical", "Enum"}
LARGEST_INLINE = 1 << 13  # such a spill is copied to every task that reads any of it


class Chunk(NamedTuple):
    blob: Blob
    offset: int
    size: int
    checksum: int
    kind: int
    unpacked_size: int
    rows: int
    weight: int  # the bytes that it takes in memory

    def read(self, in_place: bool = False) -> Any:
        try:
            return self._verified((self.blob.window if in_place else self.blob.read)(self.offset, self.size))
        except Damaged as error:
            running.metrics.damage = copy.copy(error)  # without its traceback
            raise

    def read_into(self, buffer: Any) -> None:
        self.blob.read_into(self.offset, buffer)
        self._verified(buffer)

    def _verified(self, data: Any) -> Any:
        if self.checksum != UNCHECKED and xxhash.xxh3_64_intdigest(data) != self.checksum:
            raise self.blob.damage()
        return data

    def load(self) -> Batch:
        data = self.read(in_place=self.kind == COLUMNS)
        import pyarrow as pa

        if self.kind == RECORDS:
            return unpack_batch(pa.decompress(data, self.unpacked_size, "lz4", asbytes=True))
        if self.kind != BYTES:
            import polars as pl

            if self.kind == FRAME:
                return pl.read_ipc_stream(data)
            return pl.from_arrow(pa.ipc.open_stream(pa.py_buffer(data)).read_all(), rechunk=False)
        return data


def weigh(batch: Batch) -> int:
    if isinstance(batch, list):
        return len(batch) * mean_footprint(batch)
    # Polars leaves out the 16 bytes with which it refers to each text.
    return int(batch.estimated_size()) + 16 * len(batch) * sum(type(t).__name__ in TEXTS for t in batch.dtypes)


class _Appender:
    """A file for Arrow to write to. Its many small writes are made as one."""

    closed = False

    def __init__(self, blob: Blob) -> None:
        self._blob, self._held, self.digest = blob, bytearray(), xxhash.xxh3_64()

    def write(self, data: Any) -> None:
        self.digest.update(data := memoryview(data).cast("B"))
        if len(data) < WORTH_A_WRITE > len(self._held):
            self._held += data
        else:
            self.flush()
            self._blob.append(data)

    def flush(self) -> None:
        self._blob.append(self._held)
        self._held = bytearray()


class Spill:
    """Writes chunks: to shared memory up to an allowance, and after that to scratch, if there is one."""

    def __init__(self, scratch: str | None, allowance: int = 0) -> None:
        self._scratch, self._allowance = scratch, allowance
        self._in_memory, self._on_disk = Blob(None, LARGEST_INLINE), Blob(scratch, LARGEST_INLINE)

    @property
    def size(self) -> int:
        return self._in_memory.size + self._on_disk.size

    def write(self, batch: Batch, weight: int | None = None, compress: bool = False) -> Chunk:
        """Records are always compressed. For a frame that would cost more time than all else in a shuffle."""
        import pyarrow as pa

        if isinstance(batch, bytes | memoryview):
            return self._append(batch, BYTES, len(batch), 0, len(batch))
        weight = weigh(batch) if weight is None else weight
        if isinstance(batch, list):
            data = pack_batch(batch)
            return self._append(pa.compress(data, "lz4", asbytes=True), RECORDS, len(data), len(batch), weight)
        is_named = batch.width and all(name and "\0" not in name for name in batch.columns)  # as Arrow needs
        is_worth_mapping = is_named and not compress and weight >= FEWEST_TO_MAP
        if is_worth_mapping and all(type(dtype).__name__ in FLAT for dtype in batch.dtypes):
            return self._write_columns(batch, weight)
        file = io.BytesIO()
        batch.write_ipc_stream(file, compression="lz4" if compress else "uncompressed")
        return self._append(file.getbuffer(), FRAME, 0, len(batch), weight)

    def _write_columns(self, frame: Any, weight: int) -> Chunk:
        """Straight from their buffers, and aligned, so that they can be used where they lie."""
        import polars as pl
        import pyarrow as pa

        table = frame.to_arrow(compat_level=pl.CompatLevel.oldest())  # a view of text would bring its whole buffer
        blob = self._blob_for(table.nbytes)
        blob.append(bytes(-blob.size % ALIGNMENT))
        start, sink = blob.size, _Appender(blob)
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        sink.flush()
        return Chunk(blob, start, blob.size - start, sink.digest.intdigest(), COLUMNS, 0, len(table), weight)

    def write_rows(self, rows: Array, counts: Array) -> tuple[Blob, Array]:
        """An array in one write, as a chunk of each count: their blob, and a table of their other fields.

        Only what goes to a disk is worth a checksum.
        """
        data, blob = rows.view(np.uint8).data, self._blob_for(rows.nbytes)
        sizes = counts * rows.itemsize
        starts = np.cumsum(sizes) - sizes
        checksums = np.full(len(counts), UNCHECKED, np.uint64)
        if blob is self._on_disk and self._scratch is not None:
            spans = zip(starts.tolist(), sizes.tolist(), strict=True)
            checksums[:] = [xxhash.xxh3_64_intdigest(data[at : at + size]) for at, size in spans]
        fields = blob.size + starts, sizes, checksums, np.full(len(counts), BYTES), sizes, counts, sizes
        blob.append(data)
        return blob, np.stack([field.astype(np.uint64) for field in fields], axis=1)

    def overflow(self, batch: Batch, weight: int | None = None) -> Chunk:
        """Write what would have stayed in the task's memory, had there been room."""
        chunk = self.write(batch, weight, compress=True)
        running.metrics.bytes_spilled += chunk.size
        return chunk

    def _blob_for(self, size: int) -> Blob:
        return self._in_memory if self._in_memory.size + size <= self._allowance else self._on_disk

    def _append(self, data: Any, kind: int, unpacked_size: int, rows: int, weight: int) -> Chunk:
        blob = self._blob_for(len(data))
        chunk = Chunk(blob, blob.size, len(data), xxhash.xxh3_64_intdigest(data), kind, unpacked_size, rows, weight)
        blob.append(data)
        return chunk

"""Plans the last stage of `write`: one file, or a folder of parts."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from ..errors import Damaged
from ..formats.csv_text import has_null_rows
from ..formats.encoders import ROW_GROUP, Encoder
from ..formats.manifest import encode_schema
from ..formats.parquet_pieces import Joiner
from ..formats.storable import storable
from ..io.local import sync
from ..io.parts import Manifest
from ..operators.frames import Frames, gathered, in_equal_slices
from ..operators.partitioning import ByBucket
from ..operators.sorting import Order, sort
from ..shuffle.spills import Batch, Chunk, Spill
from . import partitions
from .flow import Flow
from .folders import FolderOutput, Sink, Written
from .job import Job

ROWS_IN_A_PIECE = 1 << 17  # with more, Polars tries dictionaries that outgrow the cache
BUCKETS = 16  # the same for every output, so that any two can be merged


def _encode(encoder: Encoder, spill: Spill, batches: Iterator[Batch]) -> list[tuple[Chunk, bool]]:
    """Each with whether it has a row of nulls, which the header has to announce."""
    return [
        (
            spill.write(encoder.encode(batch)),
            bool(encoder.separator) and not isinstance(batch, list) and has_null_rows(batch),
        )
        for batch in batches
        if len(batch)
    ]


def _encode_pieces(encoder: Encoder, spill: Spill, frames: Frames) -> list[tuple[Chunk, bytes]]:
    batches = filter(len, gathered(frames, ROW_GROUP, rechunk=False))
    pieces = (encoder.piece(each) for batch in batches for each in in_equal_slices(batch, ROWS_IN_A_PIECE))
    return [(spill.write(pages), footer) for pages, footer in pieces]


def _add_pieces(joiner: Joiner, begun: list[int], pieces: list[tuple[Chunk, bytes]]) -> None:
    """`begun` has the checksums of those that were added from an earlier attempt at this task, before one was lost."""
    if [pages.checksum for pages, _ in pieces[: len(begun)]] != begun:
        raise Damaged("part of the output was lost, and its task now gives other rows")
    buffer = memoryview(bytearray(max((pages.size for pages, _ in pieces), default=0)))  # which stays in the cache
    for pages, footer in pieces[len(begun) :]:
        pages.read_into(own := buffer[: pages.size])
        joiner.add(own, footer)
        begun.append(pages.checksum)
    begun.clear()


def one_file(job: Job, flow: Flow, encoder: Encoder, draft: BinaryIO | None = None) -> Callable[[BinaryIO], None]:
    """Run the stage, and give a function that joins its parts in a file. If that is a `draft`, it may begin now."""
    if encoder.format == "parquet" and flow.empty is not None and flow.empty.width:
        of_nothing, sink = encoder.piece(flow.empty), partial(_encode_pieces, encoder)
        if draft:
            job.run(flow, "write parquet", sink, take=partial(_add_pieces, joiner := Joiner(draft), []))
            return lambda file: joiner.finish(of_nothing)
        pieces = [each for own in job.run(flow, "write parquet", sink) for each in own]

        def join_pieces(file: BinaryIO) -> None:
            _add_pieces(joiner := Joiner(file), [], pieces)
            joiner.finish(of_nothing)

        return join_pieces
    if not encoder.is_text:
        stored = job.store(flow, f"write {encoder.format}")
        return partial(encoder.write, itertools.chain.from_iterable(task() for task in stored.tasks))
    parts = job.run(flow, f"write {encoder.format}", partial(_encode, encoder))

    def join(file: BinaryIO) -> None:
        file.write(encoder.header(flow.empty, any(nulls for part in parts for _, nulls in part)))
        file.writelines(chunk.load() for part in parts for chunk, _ in part)

    return join


def _write_part(
    encoder: Encoder, folder: Path, name: str, spill: Spill, batches: Iterator[Batch]
) -> tuple[Written, None]:
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        encoder.write(batches, file)
    sync(path)
    return {name: path.stat().st_size}, None


def _write_partitions(
    encoder: Encoder, columns: tuple[str, ...], folder: Path, name: str, spill: Spill, frames: Frames
) -> tuple[Written, None]:
    """The frames are sorted by the columns, so one file is open at a time."""

    def pieces() -> Iterator[tuple[str, pl.DataFrame]]:
        for frame in frames:
            parts = frame.partition_by(columns, maintain_order=True)
            firsts = frame[np.cumsum([0, *map(len, parts)])[:-1]]
            for piece, *values in zip(parts, *(partitions.as_text(firsts[column]) for column in columns), strict=True):
                yield "/".join(map(partitions.folder_name, columns, values)), piece.drop(columns)

    written: Written = {}
    for place, group in itertools.groupby(pieces(), lambda pair: pair[0]):
        written |= _write_part(encoder, folder, f"{place}/{name}", spill, (piece for _, piece in group))[0]
    return written, None


def bucketed(job: Job, flow: Flow, keys: tuple[str, ...], count: int = BUCKETS) -> Flow:
    partitioner = ByBucket(count, keys)
    if flow.partitioner != partitioner:
        flow, _ = job.shuffle(flow, partitioner, f"by {', '.join(keys)}")
    return flow if flow.is_sorted else flow.then("sort", partial(sort, Order.ascending(*keys), job.budget))


def _write_nothing(folder: Path, name: str, spill: Spill, batches: Iterator[Batch]) -> tuple[Written, None]:
    return {}, None


def folder(
    output: FolderOutput, flow: Flow, encoder: Encoder, partition_by: tuple[str, ...], bucket_by: str | None
) -> int:
    job, destination, empty = output.job, output.destination, flow.empty
    sink: Sink = partial(_write_part, encoder)
    if destination.prefix and empty is not None and empty.width:
        values = partitions.values_of_prefix(destination)
        partitions.check_columns(empty, values.columns)
        flow = flow.scattered().then("", partial(partitions.without_prefix, destination.shown, values))
        empty, partition_by = empty.with_columns(values.clear()), tuple(n for n in partition_by if n not in values)
    if bucket_by is not None:
        flow = bucketed(job, flow, (bucket_by,))
    elif flow.has_no_columns and not destination.is_whole:
        sink = _write_nothing
    elif partition_by and not flow.has_no_columns:
        if flow.empty is not None:
            partitions.check_columns(flow.empty, partition_by)
        flow = job.group(flow, partition_by).then("sort", partial(sort, Order.ascending(*partition_by), job.budget))
        sink = partial(_write_partitions, encoder, partition_by)
    schema = None if empty is None or encoder.format == "text" else encode_schema(storable(empty, "parquet"))

    def describe(earlier: Manifest | None, files: Written, _: object) -> Manifest:
        return partitions.merged(destination, earlier, Manifest(encoder.format, files, schema, bucket_by))

    return output.fill(flow, encoder.format, encoder.suffix, sink, describe)

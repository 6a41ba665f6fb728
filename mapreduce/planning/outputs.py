"""Plans the last stage of `write`: one file, or a folder of parts."""

from __future__ import annotations

import itertools
import urllib.parse
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from ..errors import InputError, brief
from ..formats.csv_text import has_null_rows
from ..formats.encoders import ROW_GROUP, Encoder
from ..formats.parquet_pieces import join_pieces
from ..formats.text_types import cast_to
from ..io.finding import NULL_FOLDER
from ..io.local import sync
from ..io.paths import PathLike
from ..operators.conversion import convert, refuse
from ..operators.frames import Frames, gathered
from ..operators.partitioning import ByBucket
from ..operators.python_values import TEXT_YEARS, check_times
from ..operators.sorting import Order, sort
from ..shuffle.spills import Batch, Chunk, Spill
from .flow import Flow
from .folders import Written, fill_folder
from .job import Job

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
    pieces = map(encoder.piece, filter(len, gathered(frames, ROW_GROUP)))
    return [(spill.write(pages), footer) for pages, footer in pieces]


def one_file(job: Job, flow: Flow, encoder: Encoder) -> Callable[[BinaryIO], None]:
    """Run the stage, and give a function that joins its parts in a file."""
    if encoder.format == "parquet" and flow.empty is not None and flow.empty.width:
        of_nothing = encoder.piece(flow.empty)
        pieces = [each for own in job.run(flow, "write parquet", partial(_encode_pieces, encoder)) for each in own]
        return partial(join_pieces, ((pages.load(), footer) for pages, footer in pieces) if pieces else [of_nothing])
    if not encoder.is_text:
        stored = job.store(flow, f"write {encoder.format}")
        return partial(encoder.write, itertools.chain.from_iterable(task() for task in stored.tasks))
    parts = job.run(flow, f"write {encoder.format}", partial(_encode, encoder))

    def join(file: BinaryIO) -> None:
        file.write(encoder.header(flow.empty, any(nulls for part in parts for _, nulls in part)))
        file.writelines(chunk.load() for part in parts for chunk, _ in part)

    return join


def _write_part(encoder: Encoder, folder: Path, name: str, spill: Spill, batches: Iterator[Batch]) -> Written:
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        encoder.write(batches, file)
    sync(path)
    return {name: path.stat().st_size}


def _write_partitions(
    encoder: Encoder, columns: tuple[str, ...], folder: Path, name: str, spill: Spill, frames: Frames
) -> Written:
    """The frames are sorted by the columns, so one file is open at a time."""

    def pieces() -> Iterator[tuple[str, pl.DataFrame]]:
        for frame in frames:
            parts = frame.partition_by(columns, maintain_order=True)
            firsts = frame[np.cumsum([0, *map(len, parts)])[:-1]]
            for piece, *values in zip(parts, *(_as_text(firsts[column]) for column in columns), strict=True):
                yield "/".join(map(_folder_name, columns, values)), piece.drop(columns)

    written: Written = {}
    for place, group in itertools.groupby(pieces(), lambda pair: pair[0]):
        written |= _write_part(encoder, folder, f"{place}/{name}", spill, (piece for _, piece in group))
    return written


def _as_text(values: pl.Series) -> pl.Series:
    """For folders' names, from which each must come back as it is."""
    text = convert(check_times(values.to_frame(), TEXT_YEARS).to_series(), pl.String())
    refuse(values, cast_to(text, values.dtype).ne_missing(values), values.dtype, "cannot be a folder's name")
    return text


def _folder_name(column: str, value: str | None) -> str:
    """Escaped, so that a value cannot name another folder, one that readers pass over, or that of the nulls."""
    name, text = (urllib.parse.quote(part, safe="") for part in (column, value or ""))
    name = _first_escaped(name) if name.startswith(("_", ".")) else name
    return f"{name}={NULL_FOLDER if value is None else _first_escaped(text) if text == NULL_FOLDER else text}"


def _first_escaped(text: str) -> str:
    return f"%{ord(text[0]):02X}{text[1:]}"


def _check_partitions(empty: pl.DataFrame, columns: tuple[str, ...]) -> None:
    if set(empty.columns) == set(columns):
        raise InputError("partition_by takes every column, which leaves none for the files")
    for name, dtype in ((name, empty[name].dtype) for name in columns):
        if dtype.is_nested() or dtype == pl.Duration:
            raise InputError(f"partition_by: the column {brief(name)} is of {dtype}, which cannot be a folder's name")


def bucketed(job: Job, flow: Flow, key: str, count: int = BUCKETS) -> Flow:
    partitioner = ByBucket(count, (key,))
    if flow.partitioner != partitioner:
        flow, _ = job.shuffle(flow, partitioner, f"by {key}")
    return flow if flow.is_sorted else flow.then("sort", partial(sort, Order.ascending(key), job.budget))


def folder(
    job: Job, flow: Flow, path: PathLike, encoder: Encoder, partition_by: tuple[str, ...], bucket_by: str | None
) -> int:
    encoder = replace(encoder, in_folder=True)
    sink = partial(_write_part, encoder)
    if bucket_by is not None:
        flow = bucketed(job, flow, bucket_by)
    elif partition_by and not flow.has_no_columns:
        if flow.empty is not None:
            _check_partitions(flow.empty, partition_by)
        flow = job.group(flow, partition_by).then("sort", partial(sort, Order.ascending(*partition_by), job.budget))
        sink = partial(_write_partitions, encoder, partition_by)
    return fill_folder(job, flow, path, encoder.suffix, sink, encoder.format, bucket_by)

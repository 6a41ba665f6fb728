"""Writes a table that the driver holds."""

from __future__ import annotations

from collections.abc import Iterable
from typing import BinaryIO

import polars as pl

from ..errors import InputError
from ..io.output import check_destination, to_pipe, whole_file
from ..io.paths import PathLike, shown
from ..operators.frames import sliced
from .encoders import ROW_GROUP, Encoder


def encoder_for(path: PathLike, inputs: Iterable[PathLike] = ()) -> Encoder:
    check_destination(path, inputs)
    encoder = Encoder.for_name(path)
    if encoder is None:
        suffixes = ".csv, .tsv, .jsonl, .txt, .parquet, .orc, .arrow or .xlsx"
        raise InputError(f"{shown(path)}: the name must end in {suffixes}")
    return encoder


def write_table(table: pl.DataFrame, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    encoder = encoder_for(path, inputs)
    with whole_file(path) as file:
        encoder.write(sliced(table, ROW_GROUP), file)


def write_to_pipe(table: pl.DataFrame, pipe: BinaryIO) -> None:
    with to_pipe(pipe):
        Encoder("csv").write(sliced(table, ROW_GROUP), pipe)

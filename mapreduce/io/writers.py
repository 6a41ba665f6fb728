"""Writes a table in the format that a file's name asks for."""

from __future__ import annotations

import json
import signal
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from ..errors import Error, InputError, printable
from .output import PathLike, check_destination, whole_file

if TYPE_CHECKING:
    import polars as pl

Writer = Callable[["pl.DataFrame", BinaryIO], None]
WRITERS: dict[str, Writer] = {
    ".csv": lambda table, file: write_csv(table, file),
    ".tsv": lambda table, file: write_csv(table, file, "\t"),
    ".parquet": lambda table, file: table.write_parquet(file),
    ".jsonl": lambda table, file: table.write_ndjson(file),
    ".ndjson": lambda table, file: table.write_ndjson(file),
}


def writer_for(path: PathLike, inputs: Iterable[PathLike] = ()) -> Writer:
    check_destination(path, inputs)
    suffix = Path(path).suffix.lower()
    if suffix not in WRITERS:
        raise InputError(f"{printable(str(path), None)}: the name must end in one of {', '.join(WRITERS)}")
    return WRITERS[suffix]


def write_table(table: pl.DataFrame, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    write = writer_for(path, inputs)
    with whole_file(path) as file:
        write(table, file)


def write_csv(table: pl.DataFrame, file: BinaryIO, separator: str = ",") -> None:
    """Text is written verbatim. A list or a struct, which CSV has no form for, becomes JSON."""
    import polars as pl

    nested = [
        pl.Series(column.name, [x if x is None else json.dumps(x, default=str) for x in column.to_list()], pl.String)
        for column in table
        if column.dtype.is_nested()
    ]
    table.with_columns(nested).write_csv(file, separator=separator)


def write_to_pipe(table: pl.DataFrame, pipe: BinaryIO) -> None:
    """CSV with a header. A reader that has seen enough, as `head` has, ends the command quietly."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        write_csv(table, pipe)
    except OSError as error:
        raise Error(f"cannot write to standard output: {error}") from None

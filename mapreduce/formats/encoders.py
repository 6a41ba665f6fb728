"""Writes a stream of batches to one file, in each format."""

from __future__ import annotations

import bz2
import gzip
import itertools
import json
import lzma
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import polars as pl

from ..errors import InputError, unknown, warn
from ..imports.extras import require
from ..io.compression import COMPRESSED_SUFFIXES
from ..io.kinds import SYNONYMS
from ..io.paths import PathLike, shown
from ..io.workbooks import write_workbook
from ..operators.frames import Frames, gathered
from ..operators.python_values import PYTHON_YEARS, TEXT_YEARS, as_line, check_times, rows_of
from ..operators.structure import first_line
from ..shuffle.spills import Batch
from .csv_text import announces_null_rows, header_line, row_lines
from .parquet_pieces import encode_piece
from .storable import json_of_records, storable

ROW_GROUP = 8 << 20


def _zstd(data: bytes) -> bytes:
    import pyarrow as pa

    return pa.compress(data, "zstd", asbytes=True)


# Each of these may be joined end to end, so tasks can compress their own parts of one file.
COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": lambda data: gzip.compress(data, 6, mtime=0),
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": _zstd,
}
TEXT_FORMATS = ("csv", "tsv", "jsonl", "text")
INNER_COMPRESSIONS = {
    "parquet": ("snappy", "zstd", "gzip", "lz4", "brotli", "uncompressed"),
    "orc": ("zstd", "snappy", "gzip", "lz4", "uncompressed"),
    "arrow": ("uncompressed", "zstd", "lz4"),
    "xlsx": (),
}


@dataclass(frozen=True)
class Encoder:
    format: str
    compression: str | None = None
    in_folder: bool = False

    def __post_init__(self) -> None:
        if self.format not in (*TEXT_FORMATS, *INNER_COMPRESSIONS):
            raise InputError(unknown("format", self.format, (*TEXT_FORMATS, *INNER_COMPRESSIONS)))
        choices = INNER_COMPRESSIONS.get(self.format, tuple(COMPRESSORS))
        if self.compression not in (None, *choices):
            raise InputError(unknown(f"compression for {self.format}", self.compression, choices))
        if self.format == "xlsx":
            require("xlsxwriter", "an xlsx file", "formats")

    @classmethod
    def for_name(cls, path: PathLike, compression: str | None = None) -> Encoder | None:
        """What a file of this name holds, if its suffix says."""
        stem, suffix = os.path.splitext(shown(path).lower())
        outer = COMPRESSED_SUFFIXES.get(suffix)
        name = (os.path.splitext(stem)[1] if outer else suffix)[1:]
        name = {**SYNONYMS, "txt": "text", "log": "text"}.get(name, name)
        if outer and (name not in TEXT_FORMATS or compression not in (None, outer)):
            raise InputError(f"{shown(path)}: {suffix} fits only .csv, .tsv, .jsonl or .txt in {outer}")
        return cls(name, outer or compression) if name in (*TEXT_FORMATS, *INNER_COMPRESSIONS) else None

    @property
    def is_text(self) -> bool:
        return self.format in TEXT_FORMATS

    @property
    def suffix(self) -> str:
        outer = [suffix for suffix, name in COMPRESSED_SUFFIXES.items() if name == self.compression and self.is_text]
        return "".join([".txt" if self.format == "text" else f".{self.format}", *outer])

    @property
    def separator(self) -> str | None:
        return {"csv": ",", "tsv": "\t"}.get(self.format)

    def header(self, empty: pl.DataFrame | None, has_null_rows: bool = False) -> bytes:
        if self.separator is None or empty is None or not empty.width:
            return self._compressed("")
        line = header_line(empty.columns, self.separator, has_null_rows)
        if has_null_rows and not announces_null_rows(line, self.separator):
            fate = "be read back as empty text" if empty.width == 1 else "be left out when it is read back"
            warn(f"a row of nulls in this file will {fate}\nTo keep it, write a folder, .jsonl or .parquet.")
        return self._compressed(line)

    def encode(self, batch: Batch) -> bytes:
        return self._compressed(self._text(batch)) if len(batch) else b""

    def _compressed(self, text: str) -> bytes:
        data = text.encode(errors="backslashreplace")
        return COMPRESSORS[self.compression](data) if self.compression else data

    def _text(self, batch: Batch) -> str:
        if self.format == "text":
            return "".join(f"{as_line(record)}\n" for record in (batch if isinstance(batch, list) else rows_of(batch)))
        if isinstance(batch, list):
            return json_of_records(batch)
        check_times(batch, TEXT_YEARS)
        if self.separator is None:
            return storable(batch, "jsonl").write_ndjson()
        return row_lines(_flattened(batch), self.separator, self.in_folder)

    def write(self, batches: Iterator[Batch], file: BinaryIO) -> None:
        if self.format == "xlsx":
            return write_workbook(map(_flattened, gathered(batches, 1 << 28)), file)
        if not self.is_text:
            return self._write_columnar(gathered(batches, ROW_GROUP), file)
        first: Batch = next(batches, [])
        file.write(self.header(None if isinstance(first, list) else first.clear()))
        for batch in itertools.chain([first], batches):
            file.write(self.encode(batch))

    def piece(self, frame: pl.DataFrame) -> tuple[memoryview, bytes]:
        """Of one Parquet file."""
        try:
            return encode_piece(storable(frame, "parquet"), self.compression or INNER_COMPRESSIONS["parquet"][0])
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(f"this table cannot be written as parquet: {first_line(error)}") from None

    def _write_columnar(self, frames: Frames, file: BinaryIO) -> None:
        import pyarrow as pa

        tables = (storable(frame, self.format).to_arrow(compat_level=pl.CompatLevel.oldest()) for frame in frames)
        first, sink = next(tables), _QuietFile(file)
        try:
            with self._writer(first.schema, sink if self.format == "orc" else file) as writer:
                for table in itertools.chain([first], tables):
                    writer.write(table)
                    sink.check()
        except (pa.ArrowNotImplementedError, pa.ArrowTypeError, pa.ArrowInvalid) as error:
            raise InputError(f"this table cannot be written as {self.format}: {error}") from None
        sink.check()

    def _writer(self, schema: Any, file: Any) -> Any:
        import pyarrow as pa

        compression = self.compression or INNER_COMPRESSIONS[self.format][0]
        if self.format == "parquet":
            import pyarrow.parquet

            # A dictionary rarely pays for numbers, and trying one takes most of the time.
            text = [field.name for field in schema if not pa.types.is_primitive(field.type)]
            codec = compression.replace("uncompressed", "none")
            return pyarrow.parquet.ParquetWriter(file, schema, compression=codec, use_dictionary=text)
        if self.format == "orc":
            import pyarrow.orc

            return pyarrow.orc.ORCWriter(file, compression=compression.replace("gzip", "zlib"))
        options = pa.ipc.IpcWriteOptions(compression=None if compression == "uncompressed" else compression)
        return pa.ipc.new_file(file, schema, options=options)


class _QuietFile:
    """For the ORC writer, which aborts the process if a write raises, and closes a file that is not its own."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.closed = file, False
        self._error: BaseException | None = None

    def write(self, data: Any) -> None:
        try:
            if self._error is None:
                self._file.write(data)
        except BaseException as error:
            self._error = error

    def flush(self) -> None:
        """The file's owner does that."""

    def close(self) -> None:
        self.closed = True

    def check(self) -> None:
        if self._error is not None:
            raise self._error


def _flattened(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(_flat(c) for c in frame if c.dtype.is_nested() or c.dtype in (pl.Duration, pl.Binary))


def _flat(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        check_times(column.to_frame(), PYTHON_YEARS)
        texts = [x if x is None else json.dumps(x, default=str, ensure_ascii=False) for x in column.to_list()]
        return pl.Series(column.name, texts, pl.String)
    return column.bin.encode("hex") if column.dtype == pl.Binary else column.dt.to_string("iso")

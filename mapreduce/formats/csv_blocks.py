"""Parses a split of a CSV or TSV file into columns, a block of whole records at a time."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from ..io.dialect import BARE_FIELDS, BLANKS, long_fields
from ..io.records import Scan, quote_scanner, quoted_field, whole_records
from ..io.splits import BadLine, Split, count_lines
from ..operators.conversion import nulls
from . import csv_plain
from .csv_layout import Layout
from .reader import SKIP_ADVICE, bad_rows
from .text_types import cast_to


def scanner(layout: Layout) -> Scan[None]:
    carefully = quote_scanner(layout.separator, layout.padded)

    def scan(text: bytes) -> tuple[int, int, None]:
        is_whole = b'"' in text and csv_plain.is_usual(layout) and csv_plain.has_whole_records(text, layout.separator)
        return (len(text), count_lines(text), None) if is_whole else carefully(text)

    return scan


def typed_as(
    frame: pl.DataFrame, types: Mapping[str, pl.DataType], layout: Layout
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """These columns of what a block gave: as they were, and cast. A value that does not fit becomes null."""
    given, typed = {}, {}
    for name, dtype in types.items():
        column = frame[name] if name in frame else nulls(name, pl.String, len(frame))
        if layout.separator == ";" and column.dtype == pl.String and (dtype.is_float() or dtype.is_decimal()):
            column = column.str.replace(",", ".", literal=True)
        given[name], typed[name] = column, cast_to(column, dtype)
    return pl.DataFrame(given), pl.DataFrame(typed)


def blocks(split: Split, layout: Layout, size: int) -> Iterator[Block]:
    for records in whole_records(split, layout.first_line, scanner(layout), size):
        if records.text if layout.blank_is_null else re.search(rb"[^\r\n]", records.text):
            yield Block(split, layout, records.line, records.text)


def _with_tabs(text: bytes, separator: str) -> bytes:
    """Aligned columns, with one tab between them."""
    gap = r"[ \t]+" if separator == BLANKS else r"(?! [^ \t])[ \t]+"
    pattern = rf"({quoted_field(separator)})|([ \t]++(?![^\r\n])|(?<![^\r\n])[ \t]+)|{gap}"
    return re.sub(pattern.encode(), lambda match: match[1] or (b"" if match[2] else b"\t"), text)


def _with_blanks_inside_quotes(text: bytes, separator: str) -> bytes:
    """`a, "b"` as `a," b"`, since Arrow opens a quote only right after the separator."""
    pattern = f" ?({quoted_field(separator, padded=True)})".encode()
    return re.sub(pattern, lambda match: b'" ' + match[1][1:], text)


class Block:
    def __init__(self, split: Split, layout: Layout, first_line: int, data: bytes) -> None:
        self._split, self._layout, self._first_line, self._separator = split, layout, first_line, layout.separator
        if layout.separator in BARE_FIELDS:
            data, self._separator = _with_tabs(data, layout.separator), "\t"
        elif layout.padded and b'"' in data:
            data = _with_blanks_inside_quotes(data, layout.separator)
        self._data = data
        self._wrong_widths: list[int] = []
        self._kept: pl.Series | None = None  # the positions of the rows that are not empty, if any is

    def parse_plain(self, types: Mapping[str, pl.DataType], short: frozenset[str] = frozenset()) -> pl.DataFrame | None:
        return csv_plain.parse(self._data, self._layout, types, short)

    @property
    def has_bad_rows(self) -> bool:
        return bool(self._wrong_widths)

    def parse(self, columns: dict[str, int], skip: bool, keep_empty_rows: bool = True) -> pl.DataFrame:
        """The columns at these positions, under these names."""
        frame = self._parse(columns)
        if self._wrong_widths:
            bad_rows(self._split, self._first_wrong, len(self._wrong_widths), skip)
        width = len(self._layout.names)
        if keep_empty_rows or width == 1 or not all(column.has_nulls() for column in frame):
            return frame
        if len(columns) == width:
            whole = frame
        elif self._may_have_an_empty_row():
            whole = self._parse({str(at): at for at in range(width)})
        else:
            return frame
        self._kept = whole.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_true()
        return frame if len(self._kept) == len(frame) else frame[self._kept]

    def _may_have_an_empty_row(self) -> bool:
        data = self._data.replace(b" ", b"") if self._layout.padded else self._data
        empty = self._separator.encode() * (len(self._layout.names) - 1)
        return data.startswith(empty) or b"\n" + empty in data or (b"\r" in data and b"\r" + empty in data)

    def _parse(self, columns: dict[str, int]) -> pl.DataFrame:
        import pyarrow as pa
        import pyarrow.csv

        keys, self._wrong_widths = list(map(str, columns.values())), []
        table = pyarrow.csv.read_csv(
            pa.py_buffer(self._data),
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=len(self._data) + 1,
                column_names=list(map(str, range(len(self._layout.names)))),
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=True,
                ignore_empty_lines=not self._layout.blank_is_null,
                invalid_row_handler=self._on_wrong_width,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()),
                include_columns=keys,
                null_values=["", " "] if self._layout.padded else [""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        frame = pl.DataFrame(table)
        frame.columns = list(columns)  # Arrow would hand a name over only as far as a NUL
        return frame.select(pl.all().str.strip_prefix(" ")) if self._layout.padded else frame

    def _on_wrong_width(self, row: Any) -> str:
        if row.text.strip(f" \t{self._separator}") and not re.match(r"\s*[#%]+(\s|$)", row.text):
            self._wrong_widths.append(row.actual_columns)
        return "skip"

    def _numbered(self) -> list[tuple[int, list[str]]]:
        """Each row with its first line. Slow: for errors and warnings."""
        reader, line, rows = csv.reader(io.StringIO(self._data.decode(), newline=""), delimiter=self._separator), 0, []
        with long_fields():
            for row in reader:
                rows.append((self._first_line + line, row))
                line = reader.line_num
        return rows

    def _first_wrong(self) -> BadLine:
        count, width = self._wrong_widths[0], len(self._layout.names)
        line = next((line for line, row in self._numbered() if len(row) == count and "".join(row).strip()), 0)
        return BadLine(line, f"this row has {count} field{'s' * (count > 1)}, and the first has {width}", SKIP_ADVICE)

    def line_of(self, position: int) -> int:
        """Of a row that `parse` gave."""
        width = len(self._layout.names)
        lines = [
            line for line, row in self._numbered() if len(row) == width or (self._layout.blank_is_null and not row)
        ]
        return lines[position if self._kept is None else self._kept[position]]

    def first_blank_line(self) -> tuple[int, bool] | None:
        """And whether a row follows it."""
        data = self._data
        if data[0] in b"\r\n" or b"\n\n" in data or (b"\r" in data and (b"\n\r" in data or b"\r\r" in data)):
            rows = self._numbered()
            for at in (at for at, (_, row) in enumerate(rows) if not row):
                return rows[at][0], any(row for _, row in rows[at:])
        return None

"""Reads the top of a CSV or TSV file: its separator, and the names of its columns."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..errors import brief
from ..io.dialect import find_separator
from ..io.sources import Source
from ..io.splits import LONGEST_LINE, BadLine, Split
from . import Options


@dataclass(frozen=True)
class Layout:
    separator: str
    names: tuple[str, ...]  # empty for a column that has none, and is not read
    first_line: int
    padded: bool = False  # the header has a blank after each separator, so such a blank is not part of a value


def numbered_rows(text: str, separator: str) -> Iterator[tuple[int, int, list[str]]]:
    """Each row with its first line and the line after it. Slow: for the top of a file, and for errors."""
    reader, start = csv.reader(io.StringIO(text, newline=""), delimiter=separator), 0
    limit = csv.field_size_limit(2 * LONGEST_LINE)
    try:
        for row in reader:
            if row:
                yield start, reader.line_num, row
            start = reader.line_num
    finally:
        csv.field_size_limit(limit)


def find_layout(source: Source, options: Options) -> Layout | None:
    split = Split(source)
    try:
        text = next(split.blocks(1 << 16), b"").decode()
    except BadLine as fault:
        raise split.locate(fault) from None
    lines = [line for line in re.split(r"\r\n|\r|\n", text)[:200] if line.strip()]
    named = "\t" if "tsv" in (options.format, source.suffix[1:]) else ","
    hint = re.fullmatch("sep=(.)", lines[0]) if lines else None  # Excel's
    separator = hint[1] if hint else find_separator(lines, named) or named
    if lines and separator not in lines[0] and (separator == "|" or len(lines) < 3):
        separator = named  # a single column, whose values have such marks in them
    rows = [row for row in numbered_rows(text, separator) if any(map(str.strip, row[2]))][bool(hint) : 50]
    if not rows:
        return None
    if not options.header:
        given = list(options.schema or ())
        names = given if len(given) == len(rows[0][2]) else [f"column_{at}" for at in range(len(rows[0][2]))]
        return Layout(separator, tuple(names), rows[0][0])
    # A title or a comment above the header fills one field, where the table has several.
    filled = [sum(map(bool, map(str.strip, row))) for _, _, row in rows]
    wide = 2 * sum(count > 1 for count in filled) > len(filled)
    _, end, header = next((row for row, count in zip(rows, filled, strict=True) if count > 1 and wide), rows[0])
    names = [name.strip() for name in header]
    for at, name in enumerate(names):
        if not name and any(row[at:][:1] not in ([], [""]) for _, _, row in rows):
            names[at] = f"column_{at}"
        elif name and name in names[:at]:
            raise split.locate(
                BadLine(end - 1, f"two columns are named {brief(name)}", "With no header, pass header=False.")
            )
    return Layout(separator, tuple(names), end, len(header) > 1 and all(name[:1] == " " for name in header[1:]))

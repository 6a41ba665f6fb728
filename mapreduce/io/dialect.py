"""The top of a delimited text file, and how it separates its fields. Edge lists and tables share this."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from .sources import Source
from .splits import LONGEST_LINE, BadLine, Split

# As separators: any run of spaces and tabs; and any but a single space, which may then be part of a field.
BLANKS, GAPS = " ", "  "
BARE_FIELDS = {BLANKS: r"[^ \t]+", GAPS: r"[^ \t]+(?: [^ \t]+)*"}
SEPARATORS = ("\t", ",", ";", "|")
# What R, databases and spreadsheets write for a missing number.
MISSING = r"NA|N/A|n/a|n\.a\.|<NA>|NULL|null|None|\\N|#N/A|#(DIV/0|VALUE|REF|NUM)!|--?|\u2013|\u2014|\?|\.\.?"
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
RULE = re.compile(r"[|:+\s]*[-=]{2}[-=|:+\s]*")  # a line under a header
QUOTED = re.compile(r'(?<![^\s,;|])"[^"]*+(?:""[^"]*+)*+"(?![^\s,;|])')  # beside any separator
SAMPLE_ROWS = 200


class Line(NamedTuple):
    number: int  # from 0
    text: str


class Top(NamedTuple):
    comments: list[Line]  # above the first row
    rows: list[Line]
    declared_separator: str | None  # by Excel's `sep=;`


def read_top(source: Source, comment_marks: tuple[str, ...] = ("#", "%")) -> Top:
    top, split, number = Top([], [], None), Split(source), 0
    try:
        for block in split.blocks(1 << 16):
            for raw in block.splitlines():
                line, number = Line(number, raw.decode()), number + 1
                if number == 1 and (declared := re.fullmatch(r'"?sep=([\t -~])"?', line.text)):
                    top = top._replace(declared_separator=declared[1])
                elif line.text.lstrip(" \t").startswith(comment_marks):
                    if not top.rows and len(top.comments) < SAMPLE_ROWS:
                        top.comments.append(line)
                elif line.text.strip(" \t,;"):
                    top.rows.append(line)
                if len(top.rows) == SAMPLE_ROWS or (len(top.rows) > 2 and len(raw) > 1 << 16):
                    return top
    except BadLine as fault:
        raise split.locate(fault) from None
    return top


@contextmanager
def long_fields() -> Iterator[None]:
    """The `csv` module has one limit for the whole process."""
    limit = csv.field_size_limit(2 * LONGEST_LINE)
    try:
        yield
    finally:
        csv.field_size_limit(limit)


def fields(line: str, separator: str) -> list[str]:
    """One record's fields, without their quotes or the blanks around them."""
    if separator in BARE_FIELDS:
        words = re.findall(rf'"((?:[^"]|"")*+)"|({BARE_FIELDS[separator]})', line)
        return [bare or quoted.replace('""', '"') for quoted, bare in words]
    if '"' not in line:
        return [field.strip(" \t") for field in line.split(separator)]
    with long_fields():
        row = next(csv.reader(io.StringIO(line), delimiter=separator, skipinitialspace=True))
    return [field.strip(" \t") for field in row]


def find_separator(lines: Sequence[str], preferred: str | None = None) -> str | None:
    """The separator that cuts most of the lines into the same number of fields, if one does."""
    if any(line.count('"') % 2 for line in lines):  # the lines inside a quoted field have no say
        lines = QUOTED.sub(lambda field: field[0].replace("\n", " "), "\n".join(lines)).split("\n")
    # `1 2<tab>0.5` and `1 2 0,5` are numbers between blanks, and not fields with a space in them.
    spaced = any(re.match(r"\s*-?\d+ +-?\d+(\s|$)|\s*-?\d+\t-?\d+ +[-.\d]+\s*$", line) for line in lines)
    if spaced and all(NUMBER.fullmatch(word) for line in lines[1:] for word in line.split()):
        return BLANKS
    best, best_score = None, 0.0
    bare = [QUOTED.sub('""', line) for line in lines]  # a mark in quotes is text, whichever separator they are beside
    for separator in SEPARATORS:
        widths = Counter(len(fields(line, separator)) for line in bare if separator in line)
        widths.pop(1, None)
        agreeing = max(widths.values(), default=0)
        # A decimal comma, or "Smith, Ann", is as regular as the real separator; the reverse is rare.
        score = agreeing + (0.5 if separator == preferred != "," else 0.25 * (separator != ","))
        if 2 * sum(widths.values()) >= len(lines) and agreeing and score > best_score:
            best, best_score = separator, score
    return best or _alignment(lines)


def _alignment(lines: Sequence[str]) -> str | None:
    """Columns that are padded with blanks, or of which one is all numbers. The first lines may be a title."""
    body = [line for line in lines if not RULE.fullmatch(line)][min(len(lines) // 3, 3) :]
    words, cells = ([fields(line, separator) for line in body] for separator in (BLANKS, GAPS))
    padded = {len(row) for row in cells} != {1} and len({len(row) for row in cells}) == 1
    spaced_names = any(" " in cell and not any(map(NUMBER.fullmatch, cell.split())) for row in cells for cell in row)
    if padded and spaced_names and not _flush_right(lines, body[-1]):
        return GAPS
    if len({len(row) for row in words}) == 1 and len(words[0]) > 1:
        numbers = len(words) > 1 and any(all(map(NUMBER.fullmatch, column)) for column in zip(*words[1:], strict=True))
        return BLANKS if numbers or any(len(row) > 1 for row in cells) else None
    return None


def _flush_right(lines: Sequence[str], row: str) -> bool:
    """Whether a single space parts two columns, as pandas prints `JFK LAX` under `From  To`.

    Another line then has its words end in the same places as the row's, with a wider gap where the row has a space.
    """

    def ends(line: str, separator: str) -> list[int]:
        return [field.end() for field in re.finditer(BARE_FIELDS[separator], line)]

    words, cells = ends(row, BLANKS), ends(row, GAPS)
    return any(ends(line, BLANKS) == words and ends(line, GAPS) != cells for line in lines)

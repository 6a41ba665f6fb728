"""Text whose records may run over several lines, inside quotes: whole records in each block, and in each split.

Tables and edge lists share this. Each brings a `Scan`, since only its parser knows what a comment hides.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from ..errors import InputError
from .dialect import BLANKS, GAPS
from .sources import Source
from .splits import BLOCK, BYTE_ORDER_MARK, LINE_END, LONGEST_LINE, BadLine, Split, count_lines, cut, cut_at


class HasFirstLine(Protocol):
    @property
    def first_line(self) -> int:
        """The lines above it are comments, titles or the header."""


T = TypeVar("T")
L = TypeVar("L", bound=HasFirstLine)
Scan = Callable[[bytes], tuple[int, int, T]]  # the bytes and the lines before any record that is open, and a result
RunTasks = Callable[[Callable[..., Any], list[tuple[Any, ...]]], list[Any]]


class CutInsideQuotes(Exception):
    """A split ends inside a quoted field, so the next one does not start at a record."""


class Records(NamedTuple, Generic[T]):
    line: int  # of the first, counted from the start of the split
    text: bytes
    stop: int  # the place in the file after the last
    found: T  # by the scan


def _opening(separator: str, padded: bool) -> str:
    """Where a quote opens a field. Anywhere else it is a character like any other, as in `5" disk`."""
    if separator in (BLANKS, GAPS):
        return r"(?<![^ \t\r\n])" + r"(?<![^ \t\r\n] )" * (separator == GAPS)
    mark = re.escape(separator)
    return rf"(?<![^{mark}\r\n ])(?<![^{mark}] )" if padded else rf"(?<![^{mark}\r\n])"


def quoted_field(separator: str, padded: bool = False) -> str:
    """A pattern. If text follows the closing quote on a later line, that is another field's, and this is not closed."""
    on_any_lines = rf'"[^"]*+(?:""[^"]*+)*+"(?![^{re.escape(separator[0])}\r\n \t])'
    return rf'{_opening(separator, padded)}(?:{on_any_lines}|"[^"\r\n]*+(?:""[^"\r\n]*+)*+")'


def record(separator: str, padded: bool = False) -> str:
    """A pattern for one, with its line end."""
    return rf'(?:[^"\r\n]++|{quoted_field(separator, padded)}|(?!{_opening(separator, padded)})")*+(?:[\r\n]|\Z)'


def quote_scanner(separator: str, padded: bool = False) -> Scan[None]:
    """For a parser that must be given whole records."""
    records = re.compile(f"(?:{record(separator, padded)})*+".encode())

    def scan(text: bytes) -> tuple[int, int, None]:
        whole = records.match(text) if b'"' in text else None
        size = whole.end() if whole else len(text)
        return size, count_lines(text[:size]), None

    return scan


def whole_records(split: Split, first_line: int, scan: Scan[T], size: int = BLOCK) -> Iterator[Records[T]]:
    """Blocks of the split, from this line of the file on. A record that is open is carried into the next."""
    rest, line, position, above = b"", 0, split.start, first_line if split.start == 0 else 0
    for block in split.blocks(size):
        position += len(block)
        if line < above:
            ends = [end.end() for end in itertools.islice(LINE_END.finditer(block), above - line)]
            top = block[: ends[-1]] if len(ends) == above - line else block
            block, line = block[len(top) :], line + count_lines(top)
        block = rest + block
        used, lines, found = scan(block)
        rest = block[used:]
        yield Records(line, block[:used], position - len(rest), found)
        line += lines
        if len(rest) > LONGEST_LINE:
            raise BadLine(line, "a quote is never closed")
    if rest:
        raise BadLine(line, "a quote is never closed") if split.stop is None else CutInsideQuotes()


def read_splits(
    files: Sequence[tuple[Source, L]],
    size: int,
    read: Callable[[Split, L], T],
    scanner: Callable[[L], Scan[Any]],
    run: RunTasks,
) -> Iterator[tuple[Split, L, T]]:
    """What `read` gives for each split, in order, up to the first fault.

    Splits are cut at any line's end. If one proves to end inside quotes, what the later ones gave means nothing,
    their errors included, so the rest of that file is cut again by following its quotes.
    """

    def attempt(splits: list[tuple[int, Split]]) -> list[tuple[int, Split, Any]]:
        outcomes = run(partial(_attempt, read), [(split, files[file][1]) for file, split in splits])
        return [(*each, outcome) for each, outcome in zip(splits, outcomes, strict=True)]

    waiting = attempt([(file, split) for file, (source, _) in enumerate(files) for split in cut(source, size)])[::-1]
    while waiting:
        file, split, outcome = waiting.pop()
        if isinstance(outcome, CutInsideQuotes):
            [starts] = run(_starts_of_records, [(replace(split, stop=None), files[file][1], scanner, size)])
            again = cut_at(split.source, starts)
            waiting = [each for each in waiting if each[0] != file] + attempt([(file, each) for each in again])[::-1]
        elif isinstance(outcome, Exception):
            raise split.locate(outcome) if isinstance(outcome, BadLine) else outcome
        else:
            yield split, files[file][1], outcome


def _attempt(read: Callable[[Split, L], T], split: Split, layout: L) -> T | Exception:
    try:
        return read(split, layout)
    except (BadLine, InputError, CutInsideQuotes) as error:
        return error


def _starts_of_records(split: Split, layout: L, scanner: Callable[[L], Scan[Any]], size: int) -> list[int]:
    """About `size` bytes apart. A source that came back from a task might no longer equal the driver's."""
    source, starts = split.source, [split.start]
    mark = len(BYTE_ORDER_MARK) if split.start == 0 and source.head(3) == BYTE_ORDER_MARK else 0  # in no block
    with suppress(BadLine):  # the last split will meet it again, after any earlier fault
        for records in whole_records(split, layout.first_line, scanner(layout), BLOCK // 4):
            if records.text and starts[-1] + size <= records.stop + mark < source.size:
                starts.append(records.stop + mark)
    return starts

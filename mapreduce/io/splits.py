"""Cuts text into splits, one for each map task, and a split into blocks of whole lines."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError, printable, warn
from .sources import Source

LONGEST_LINE = 16 << 20
BLOCK = 1 << 20  # fits a core's cache along with what is made from it
CACHED = 1 << 16
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
LINE_END = re.compile(rb"\r\n|\r|\n")
ENCODING_ADVICE = "If it is text in another encoding, name that with --encoding (encoding=), such as cp1252 or utf-16."


class BadLine(Exception):
    """A fault at a line that is counted from the start of its split, from 0."""

    def __init__(self, line: int, reason: str, advice: str = "") -> None:
        super().__init__(line, reason, advice)
        self.line, self.reason, self.advice = line, reason, advice


@dataclass(frozen=True)
class Split:
    """The bytes from `start` up to `stop`, both at the start of a line. None is the end of the text."""

    source: Source
    start: int = 0
    stop: int | None = None

    def blocks(self, size: int = BLOCK, checked: bool = True) -> Iterator[bytes]:
        """Text that ends at the end of a line, but for the last block. If `checked`, it is UTF-8."""
        done = 0
        for block in self._unchecked_blocks(size):
            if len(block) > LONGEST_LINE and not LINE_END.search(block, 0, LONGEST_LINE):
                raise BadLine(
                    self._lines_within(done), f"the line is longer than the limit of {LONGEST_LINE >> 20} MiB"
                )
            if checked and (fault := fault_in(block)):
                raise BadLine(self._lines_within(done + fault[0]), fault[1], ENCODING_ADVICE)
            done += len(block)
            yield block

    def _unchecked_blocks(self, size: int) -> Iterator[bytes]:
        held: list[bytes] = []
        waiting, first = 0, self.start == 0
        for chunk in self._chunks(size):
            chunk, first = chunk.removeprefix(BYTE_ORDER_MARK) if first else chunk, False
            # A final CR may be half of a CRLF.
            cut = max(chunk.rfind(b"\n"), chunk.rfind(b"\r", 0, -1)) + 1
            if not cut and waiting + len(chunk) <= LONGEST_LINE + 1:
                held, waiting = [*held, chunk], waiting + len(chunk)
                continue
            cut = cut or len(chunk)
            yield b"".join([*held, memoryview(chunk)[:cut]])
            held, waiting = [chunk[cut:]], len(chunk) - cut
        if waiting:
            yield b"".join(held)

    def _chunks(self, size: int) -> Iterator[bytes]:
        with self.source.open() as file:
            if self.start:
                file.seek(self.start)
            left = None if self.stop is None else self.stop - self.start
            while chunk := file.read(size if left is None else min(size, left)):
                left = None if left is None else left - len(chunk)
                yield chunk

    def _lines_within(self, length: int) -> int:
        lines = 0
        for block in self._unchecked_blocks(BLOCK):
            lines, length = lines + count_lines(block[:length]), length - len(block)
            if length <= 0:
                break
        return lines

    def number_of(self, line: int) -> int:
        """A line of this split, as the file's lines are counted from 1."""
        return line + 1 + (Split(self.source, 0, self.start)._lines_within(self.start) if self.start else 0)

    def locate(self, fault: BadLine) -> InputError:
        """The error for a fault, with its line's number in the file and its text."""
        number, text, passed = self.number_of(fault.line), b"", 0
        for block in self._unchecked_blocks(BLOCK):
            if passed + count_lines(block) + (block[-1:] not in b"\r\n") > fault.line:
                text = block.splitlines()[fault.line - passed]
                break
            passed += count_lines(block)
        quote = printable(text[:1000].decode(errors="backslashreplace"))
        lines = f"{self.source.name}, line {number}: {fault.reason}", f"  {number} | {quote}", fault.advice
        return InputError("\n".join(filter(None, lines)))


def warn_of_skipped(count: int, first: InputError) -> None:
    warn(f"skipped {count:,} bad row{'s' * (count > 1)}, such as {str(first).splitlines()[0]}")


def count_lines(text: bytes) -> int:
    """How many line ends there are, of any kind."""
    codes = np.frombuffer(text, np.uint8)  # several times as fast as `count`, if it stays in the cache
    feeds = sum(int(np.count_nonzero(codes[at : at + CACHED] == ord("\n"))) for at in range(0, len(codes), CACHED))
    return feeds + (b"\r" in text and text.count(b"\r") - text.count(b"\r\n"))


def fault_in(block: bytes) -> tuple[int, str] | None:
    """Where, and why, these bytes are not text."""
    if (at := block.find(b"\0")) >= 0:
        return at, "this is binary data, not text"
    try:
        if not block.isascii():
            block.decode()
    except UnicodeDecodeError as error:
        return error.start, "this is not UTF-8 text"
    return None


def cut(source: Source, size: int) -> list[Split]:
    """Splits of about this many bytes."""
    if not source.splittable or source.size <= size:
        return [Split(source)]
    count = -(-source.size // size)
    with source.open() as file:
        starts = {_next_line(file, source.size * part // count) for part in range(1, count)}
    return cut_at(source, [0, *sorted(start for start in starts if 0 < start < source.size)])


def cut_at(source: Source, starts: list[int]) -> list[Split]:
    return [Split(source, start, stop) for start, stop in zip(starts, [*starts[1:], None], strict=True)]


def _next_line(file: Any, position: int) -> int:
    """Where the next line starts; 0 if that is too far to look, and the split before must take it."""
    for window in (1 << 12, 1 << 20):
        file.seek(position)
        text = file.read(window)
        if (end := LINE_END.search(text)) and end.end() < len(text):
            return position + end.end()
    return 0

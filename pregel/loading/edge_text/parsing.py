"""The first map task: from one split of an edge list to a batch of edges."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np

from mapreduce.errors import InputError
from mapreduce.toolkit.data import Array, SharedArray
from mapreduce.toolkit.files import BYTE_ORDER_MARK, GAPS, BadLine, Split, whole_records

from ...compiler.kernels import Kernel
from ...compiler.primitives import Static
from ..build.batches import EdgeBatch
from ..build.interning import Interner
from . import tokenizer
from .fields import FieldReader, WrongGuess
from .layout import Layout

SKIP_ADVICE = 'Pass --on-error skip (on_error="skip") to leave such rows out.'
FEW_WEIGHTS = 1000  # not worth importing Arrow for
WEIGHT_ADVICE = "Pass --no-weights (weight_column=False) to ignore that column, or --on-error skip."
KIND_ADVICE = "Say which they all are: --directed or --undirected (directed=)."
JOINED = re.compile(BYTE_ORDER_MARK + rb"(?<![^\r\n]...)")
FLOAT = re.compile(rb"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE)


@dataclass(frozen=True)
class Parsed:
    batch: EdgeBatch | None = None
    skipped: int = 0
    first_skipped: BadLine | None = None
    repeated_header: BadLine | None = None
    stray_id: BadLine | None = None  # which looks like no id at all, among numbers
    # What the top of the file did not show, so that all must be read again.
    has_marked_id: bool = False  # which starts as a comment does
    has_late_weight: bool = False
    guesses: tuple[int, ...] = ()  # of the attributes' types


class _LateWeight(Exception):
    pass


class _Block(NamedTuple):
    """The good rows of a block."""

    text: Array
    id_spans: Array
    weights: Array | None
    lines: Array
    vertex_spans: Array  # of rows that are not edges


class Tokenizer:
    """Scans blocks for `whole_records`. The last one's rows are in `rows`."""

    def __init__(self, layout: Layout) -> None:
        columns = layout.width, layout.source, layout.target, layout.weight
        tag = None if layout.tag is None else ord(layout.tag or "\0")
        rare = (
            layout.separator == GAPS,
            layout.kind,
            layout.kind >= 0 and not layout.declared.directed,
            layout.node,
            tag,
            layout.optional_weights,
        )
        separator = Static(ord(layout.separator[0]))
        self._count, numbers = len(layout.fields), np.full(layout.width + 1, -1)
        numbers[[each.column for each in layout.fields]] = range(self._count)
        others: list[Any] = [*map(Static, rare), numbers if layout.fields else None, self._count]
        form = tokenizer.Format(separator, *columns, not layout.named, layout.marks_in_ids, *others)
        self._tokenize, self.rows = Kernel(tokenizer.tokenize, form), _room_for(0, self._count)

    def __call__(self, block: bytes) -> tuple[int, int, tuple[Array, int]]:
        """The result is the text without its quotes, and the number of rows."""
        if BYTE_ORDER_MARK[:1] in block:  # where files were joined; blanks keep the bytes in their places
            block = JOINED.sub(b"   ", block)
        text = np.frombuffer(bytearray().join((block, tokenizer.PADDING)), np.uint8)
        if len(self.rows.lines) <= len(block) // 2:
            self.rows = _room_for(len(block), self._count)
        count = self._tokenize(text, len(block), self.rows)
        consumed, lines = self.rows.totals.tolist()
        return consumed, lines, (text, count)


class _Reader:
    def __init__(self, split: Split, layout: Layout, skip_bad_rows: bool, folder: str | None = None) -> None:
        self.fields = [FieldReader(each, layout.wanted, layout.separator, folder) for each in layout.fields]
        self.split, self.layout, self.skip_bad_rows = split, layout, skip_bad_rows
        self.skipped = 0
        self.first_skipped: BadLine | None = None
        self._tokenizer, self._gather = Tokenizer(layout), Kernel(tokenizer.gather_weights)

    def guesses(self) -> tuple[int, ...]:
        return tuple(reader.guess for reader in self.fields)

    def blocks(self) -> Iterator[_Block]:
        for records in whole_records(self.split, self.layout.first_line, self._tokenizer):
            yield self._good_rows(*records.found, records.line)

    def _good_rows(self, text: Array, count: int, first_line: int) -> _Block:
        rows = self._tokenizer.rows
        spans, lines, faults = rows.id_spans[:count], rows.lines[:count], rows.faults[:count]
        weights = None
        if self.layout.weight >= 0:
            weights = self._weights(text, count)
            faults[np.isnan(weights) & (faults == 0)] = tokenizer.BAD_WEIGHT
        reasons: dict[int, str] = {}
        for at, reader in enumerate(self.fields):
            misfits, reason = reader.misfits(text, rows.field_spans[:count, at])
            misfits = misfits[faults[misfits] == 0]
            faults[misfits], reasons = tokenizer.MISFIT, reasons | dict.fromkeys(misfits[:1].tolist(), reason)
        vertices, good = spans[:0], cast(Any, slice(None))
        if faults.any():
            if self.layout.late_weights and tokenizer.TOO_MANY in faults:
                raise _LateWeight
            good, bad = faults == 0, (faults != 0) & (faults != tokenizer.A_VERTEX)
            mixed = faults == tokenizer.OTHER_KIND  # which it would be wrong to skip
            for row in np.flatnonzero(mixed if self.skip_bad_rows and mixed.any() else bad)[:1].tolist():
                code = int(faults[row])
                advice = {tokenizer.BAD_WEIGHT: WEIGHT_ADVICE, tokenizer.OTHER_KIND: KIND_ADVICE}.get(code, SKIP_ADVICE)
                fault = BadLine(first_line + int(lines[row]), reasons.get(row) or tokenizer.FAULTS[code], advice)
                if not self.skip_bad_rows or mixed[row]:
                    raise fault
                self.skipped += int(bad.sum())
                self.first_skipped = self.first_skipped or fault
            vertices = spans[faults == tokenizer.A_VERTEX]
            spans, lines, weights = spans[good], lines[good], None if weights is None else weights[good]
        for at, reader in enumerate(self.fields):
            reader.add(text, rows.field_spans[:count, at], good)
        return _Block(text, spans, weights, lines + np.int64(first_line), vertices)

    def _weights(self, text: Array, count: int) -> Array:
        """NaN where the text is not a number."""
        starts, digits = np.empty(count + 1, np.int32), np.empty(len(text), np.uint8)
        self._gather(text, self._tokenizer.rows.weight_spans, count, self.layout.separator == ";", starts, digits)
        if count > FEW_WEIGHTS:
            import pyarrow as pa

            column = pa.BinaryArray.from_buffers(pa.binary(), count, [None, *map(pa.py_buffer, (starts, digits))])
            with suppress(pa.ArrowInvalid):
                return np.frombuffer(column.cast(pa.float64()).buffers()[1], np.float64, count)
        written = digits[: starts[-1]].tobytes()
        written = written.lower().replace(b"d", b"e") if self.layout.fortran_weights else written
        words = (written[start:stop] for start, stop in pairwise(starts.tolist()))
        return np.array([float(word) if FLOAT.fullmatch(word) else np.nan for word in words], np.float64)


def _room_for(rows: int, fields: int) -> tokenizer.Rows:
    spans = np.empty((rows, 4), np.int32), np.empty((rows, 2), np.int32), np.empty((rows, fields, 2), np.int32)
    return tokenizer.Rows(*spans, np.empty(rows, np.int32), np.empty(rows, np.uint8), np.zeros(2, np.int64))


def parse_split(split: Split, layout: Layout, skip_bad_rows: bool, folder: str | None) -> Parsed:
    as_text = False
    while True:
        reader = _Reader(split, layout, skip_bad_rows, folder)
        try:
            if batch := _encode(reader, as_text, folder):
                return Parsed(batch, reader.skipped, reader.first_skipped, guesses=reader.guesses())
            as_text = True
        except _LateWeight:
            return Parsed(has_late_weight=True)
        except WrongGuess:
            layout = with_guesses(layout, reader.guesses())


def with_guesses(layout: Layout, guesses: Iterable[int]) -> Layout:
    pairs = zip(layout.fields, guesses, strict=True)
    return replace(layout, fields=tuple(each._replace(guess=guess) for each, guess in pairs))


def _encode(reader: _Reader, as_text: bool, folder: str | None) -> EdgeBatch | None:
    """None if the ids were taken for integers, and one is not."""
    interner, parse_integers = Interner(), Kernel(tokenizer.parse_integers)
    ends = SharedArray(np.uint32, folder)
    weights = SharedArray(np.float64, folder) if reader.layout.weight >= 0 else None
    for block in reader.blocks():
        spans = np.concatenate((block.id_spans, block.vertex_spans)) if len(block.vertex_spans) else block.id_spans
        if as_text:
            codes = interner.add_text(block.text, spans)
        else:
            numbers = np.empty(2 * len(spans), np.int64)
            if not parse_integers(block.text, spans, len(numbers), numbers):
                return None
            codes = interner.add_integers(numbers)
        ends.append(codes[: 2 * len(block.id_spans)])
        if weights is not None and block.weights is not None:
            weights.append(block.weights)
    return EdgeBatch(interner.ids(folder), ends, weights, tuple(each.finish() for each in reader.fields))


def line_of_edge(split: Split, layout: Layout, edge: int) -> int:
    """The line, within its split, that an edge of the split's batch came from."""
    given = tuple(each for each in layout.fields if each.name in layout.wanted.schema)  # which can make a row bad
    for block in _Reader(split, replace(layout, fields=given), skip_bad_rows=True).blocks():
        if edge < len(block.lines):
            return int(block.lines[edge])
        edge -= len(block.lines)
    raise InputError(f"{split.source.name}: the file changed while it was being read")

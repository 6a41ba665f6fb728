"""The attributes of an edge list: from the spans of their fields to codes, typed as `mapreduce.read` would type them.

A column is read as the first type that has not been ruled out. A value that does not fit rules it out, and if other
values were read as that type, the split starts again.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from mapreduce.toolkit.data import Array

from ...compiler.kernels import Kernel
from ...storage.attributes import NOTHING, NULL, Attribute
from ..build.codes import Coded, codes_of, float_codes, kind_of, refuse_integer
from ..build.interning import Interner
from ..tables.wanted import Wanted
from . import tokenizer
from .layout import Field

EMPTY, INTEGER, FLOAT, BOOL, DECIMAL_COMMA, TEXT = range(6)  # guesses
KINDS = (NOTHING, "integer", "float", "bool", "float", "text")


class WrongGuess(Exception):
    pass


class FieldReader:
    def __init__(self, field: Field, wanted: Wanted, separator: str, folder: str | None) -> None:
        self._name, self._wanted, self._separator, self._folder = field.name, wanted, separator, folder
        self._dtype = wanted.schema.get(field.name)
        self.guess = TEXT if self._dtype is not None and kind_of(self._dtype) == "text" else field.guess
        self._is_given = self._dtype is not None and self.guess != TEXT
        self._column: Coded | None = None
        self._nulls, self._interner = 0, Interner()  # the nulls before the first value
        self._integers, self._decimals = Kernel(tokenizer.parse_integers), Kernel(tokenizer.parse_decimals)
        self._gather = Kernel(tokenizer.gather_fields)

    def _series(self, text: Array, spans: Array) -> Any:
        import polars as pl
        import pyarrow as pa

        starts, data = np.empty(len(spans) + 1, np.int64), np.empty(len(text), np.uint8)
        self._gather(text, spans, len(spans), starts, data)
        return pl.Series(self._name, pa.LargeStringArray.from_buffers(len(spans), *map(pa.py_buffer, (starts, data))))

    def misfits(self, text: Array, spans: Array) -> tuple[Array, str]:
        """The rows of a block that do not fit `schema`, and what is wrong with the first."""
        if not self._is_given:
            return np.empty(0, np.int64), ""
        self._typed, rows, fault = self._wanted.typed(self._name, self._series(text, np.ascontiguousarray(spans)))
        return rows, fault

    def add(self, text: Array, spans: Array, good: Any) -> None:
        """`good` chooses among the rows that `misfits` saw."""
        if self._is_given:
            kind = kind_of(self._dtype) or str(self._dtype)
            attribute = Attribute(self._name, kind, "int64", zone=getattr(self._dtype, "time_zone", None))
            return self._append(attribute, codes_of(self._typed)[good] if kind_of(self._dtype) else np.empty(0, int))
        spans = (
            spans[good].view(f"V{2 * spans.itemsize}").copy().view(spans.dtype)
        )  # as one item, a span is copied faster
        present = spans[:, 0] != spans[:, 1]
        filled = spans if present.all() else spans[present]
        while (codes := self._read(text, filled)) is None:
            self.guess += 1
            if self._column is not None or (self._nulls and self.guess == TEXT):  # for which `""` is no null
                raise WrongGuess
        if self.guess == EMPTY:
            self._nulls += len(spans)
            return None
        attribute = Attribute(self._name, KINDS[self.guess], "int32" if self.guess == TEXT else "int64")
        if filled is not spans:
            codes, given = np.full(len(spans), attribute.null, attribute.dtype), codes
            codes[present] = given
            if (
                self.guess == TEXT
                and (quoted := ~present & (spans[:, 0] > 0) & (text[spans[:, 0] - 1] == ord('"'))).any()
            ):
                codes[quoted] = self._interner.add_text(text, spans[quoted])
        self._append(attribute, codes)

    def _append(self, attribute: Attribute, codes: Array) -> None:
        if self._column is None:
            self._column = Coded.empty(attribute, self._folder)
            self._column.append_narrowed(np.full(self._nulls, NULL), self._folder)
        self._column.append_narrowed(codes, self._folder)

    def _read(self, text: Array, spans: Array) -> Array | None:
        """None if the guess does not fit them."""
        if self.guess == TEXT:
            return self._interner.add_text(text, spans).view(np.int32)
        if not len(spans):
            return np.empty(0, np.int64)
        if self.guess == EMPTY or (self.guess == DECIMAL_COMMA and self._separator != ";"):
            return None
        numbers = np.empty(len(spans), np.int64)
        if self.guess == INTEGER and self._integers(text, spans, len(spans), numbers):
            return numbers if numbers.min() > NULL else refuse_integer(self._name, NULL)
        if self.guess == FLOAT and self._decimals(text, spans, len(spans), numbers.view(float)):
            return float_codes(numbers.view(float))
        if self.guess != BOOL and chr(text[spans[0, 0]]).lower() not in "0123456789+-.,in \t":
            return None
        if self.guess == BOOL and chr(text[spans[0, 0]]).lower() not in "tf \t":
            return None
        from mapreduce.toolkit.tables import read_as_type

        typed = read_as_type(self._series(text, spans), self.guess)
        return None if typed is None else codes_of(typed)

    def finish(self) -> Coded:
        if self._column is None:
            return Coded.empty(Attribute(self._name, NOTHING), None)
        if self.guess == TEXT:
            self._column.attribute = replace(self._column.attribute, texts=self._interner.texts(self._folder))
        return self._column

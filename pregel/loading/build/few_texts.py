"""Numbers the values of a text column that has few, with no look at their bytes.

Polars holds a text as a *view* of two words: the text itself if it is short, or else where it lies. Equal views are
equal texts. A reader of dictionaries, as in Parquet, also gives equal texts equal views.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...compiler.kernels import Kernel
from ...compiler.primitives import Array, shift_right
from ...storage.id_table import GOLDEN

if TYPE_CHECKING:
    import polars as pl

__native__ = True

MOST_VIEWS, SLOT_BITS = 127, 12  # so sparse that a search nearly always ends at its first slot
ROWS_WORTH_A_CALL = 1 << 14


def _number(words: Array, count: int, slots: Array, firsts: Array, codes: Array) -> int:
    """A slot has a view, and its number plus one. Gives how many views there are, or -1 if too many."""
    found = 0
    for row in range(count):
        low, high = words[2 * row], words[2 * row + 1]
        at = 3 * shift_right((low * GOLDEN ^ high) * GOLDEN, 64 - SLOT_BITS)
        while (slots[at] != low) | (slots[at + 1] != high) | (slots[at + 2] == 0):
            if slots[at + 2]:
                at += 3
            elif found == MOST_VIEWS:
                return -1
            else:
                firsts[found], found = row, found + 1
                slots[at], slots[at + 1], slots[at + 2] = low, high, found
        codes[row] = slots[at + 2] - 1
    return found


def places_among_few(column: pl.Series) -> tuple[pl.Series, Array] | None:
    """The distinct texts in order, and each row's place among them. None if they are many, or any is null."""
    import polars as pl

    if column.has_nulls() or len(column) < ROWS_WORTH_A_CALL:
        return None
    chunks = (column if len(column) >= ROWS_WORTH_A_CALL * column.n_chunks() else column.rechunk()).get_chunks()
    codes, firsts, texts = np.empty(len(column), np.int8), np.empty(MOST_VIEWS, np.int64), []
    parts = np.split(codes, np.cumsum([len(chunk) for chunk in chunks[:-1]], dtype=int))
    number = Kernel(_number)
    for chunk, part in zip(chunks, parts, strict=True):  # a view means something only in its own chunk
        array = chunk.to_arrow(compat_level=pl.CompatLevel.newest())
        words = np.frombuffer(array.buffers()[1], np.int64)[2 * array.offset :]
        slots = np.zeros(3 * ((1 << SLOT_BITS) + MOST_VIEWS), np.int64)
        if (found := number(words, len(chunk), slots, firsts, part)) < 0:
            return None
        texts.append([chunk.item(row) for row in firsts[:found].tolist()])
    places = {text: at for at, text in enumerate(sorted(set().union(*texts)))}
    if len(places) > MOST_VIEWS:
        return None
    for own, part in zip(texts, parts, strict=True):
        part[:] = np.array([places[text] for text in own], np.int8).take(part)
    return pl.Series(list(places)), codes

"""One Parquet file from pieces that workers encode apart.

Each piece is a whole small file. Its pages are copied as they are. The footers, which are in Thrift's compact protocol,
become one, with their offsets moved.
"""

from __future__ import annotations

import io
from collections.abc import Iterable
from typing import Any, BinaryIO

import polars as pl

from ..io.local import start_syncing

MAGIC = b"PAR1"
TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT = range(1, 13)
Struct = dict[int, tuple[int, Any]]  # each field's type and value, by its number

ROWS, ROW_GROUPS = 3, 4  # the fields of a file
COLUMNS, GROUP_OFFSET, ORDINAL = 1, 5, 7  # of a row group
CHUNK_OFFSET, DETAILS, PAGE_INDEXES = 2, 3, (4, 5, 6, 7)  # of a column chunk; those indexes hold offsets of their own
PAGE_OFFSETS = (9, 10, 11, 14)  # of its details


def _read_size(file: io.BytesIO) -> int:
    number = shift = 0
    while (byte := file.read(1)[0]) & 128:
        number, shift = number | (byte & 127) << shift, shift + 7
    return number | byte << shift


def _read(kind: int, file: io.BytesIO) -> Any:
    if kind in (I16, I32, I64):
        number = _read_size(file)
        return number >> 1 ^ -(number & 1)
    if kind in (LIST, SET):
        size, inner = divmod(file.read(1)[0], 16)
        return inner, [_read(inner, file) for _ in range(_read_size(file) if size == 15 else size)]
    if kind != STRUCT:
        return file.read(_read_size(file) if kind == BINARY else 8 if kind == DOUBLE else 1)
    fields, number = {}, 0
    while head := file.read(1)[0]:
        step, inner = divmod(head, 16)
        number = number + step if step else _read(I16, file)
        fields[number] = inner, b"" if inner in (TRUE, FALSE) else _read(inner, file)
    return fields


def _size(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _size(number >> 7)


def _spelled(kind: int, value: Any) -> bytes:
    if kind in (I16, I32, I64):
        return _size(value << 1 ^ value >> 63)
    if kind in (LIST, SET):
        inner, items = value
        head = bytes([min(len(items), 15) << 4 | inner]) + (_size(len(items)) if len(items) >= 15 else b"")
        return head + b"".join(_spelled(inner, item) for item in items)
    if kind != STRUCT:
        return _size(len(value)) + value if kind == BINARY else value
    parts, before = [], 0
    for number, (inner, own) in sorted(value.items()):
        is_near = number - before < 16
        parts += [bytes([(number - before) * is_near << 4 | inner]), b"" if is_near else _spelled(I16, number)]
        parts.append(_spelled(inner, own))
        before = number
    return b"".join(parts) + b"\0"


def encode_piece(frame: pl.DataFrame, compression: Any) -> tuple[memoryview, bytes]:
    """Its pages, and its footer."""
    file = io.BytesIO()
    frame.write_parquet(file, compression=compression, row_group_size=max(len(frame), 1))
    whole = file.getbuffer()
    start = len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
    return whole[len(MAGIC) : start], bytes(whole[start:-8])


def _move(fields: Struct, offsets: Iterable[int], shift: int) -> None:
    fields.update({at: (I64, fields[at][1] + shift) for at in offsets if at in fields and fields[at][1]})


class Joiner:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._facts, self._groups = file, Struct(), list[Struct]()
        self._rows = self._shift = 0
        file.write(MAGIC)

    def add(self, pages: memoryview, footer: bytes) -> None:
        self._file.write(pages)
        start_syncing(self._file)
        self._facts = _read(STRUCT, io.BytesIO(footer))
        for group in self._facts[ROW_GROUPS][1][1]:
            group.pop(ORDINAL, None)
            _move(group, [GROUP_OFFSET], self._shift)
            for chunk in group[COLUMNS][1][1]:
                _move(chunk, [CHUNK_OFFSET], self._shift)
                _move(chunk[DETAILS][1], PAGE_OFFSETS, self._shift)
                for field in PAGE_INDEXES:
                    chunk.pop(field, None)
            self._groups.append(group)
        self._rows, self._shift = self._rows + self._facts[ROWS][1], self._shift + len(pages)

    def finish(self, of_nothing: tuple[memoryview, bytes]) -> None:
        """That piece gives the columns, if there was no other."""
        if not self._facts:
            self.add(*of_nothing)
        footer = _spelled(STRUCT, self._facts | {ROWS: (I64, self._rows), ROW_GROUPS: (LIST, (STRUCT, self._groups))})
        self._file.write(footer + len(footer).to_bytes(4, "little") + MAGIC)

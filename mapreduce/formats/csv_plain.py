"""Parses a block of CSV straight into typed columns, once one pattern has shown that it holds nothing unusual.

Polars' parser is several times as fast as a look at each cell, but would take `007` for 7, and pad a short row.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress

import polars as pl

from ..io.dialect import BARE_FIELDS
from .csv_layout import Layout
from .text_types import FLOAT, INTEGER

SPELLINGS = {pl.Null(): "", pl.Int64(): INTEGER, pl.Float64(): FLOAT, pl.Boolean(): "(?i-u)true|false"}
SHORT_INTEGER = "0|-?[1-9][0-9]{0,14}"  # which a float holds too
MOST_COLUMNS = 1000  # a longer pattern outgrows the matcher's cache


def _matches(data: bytes, pattern: str) -> bool:
    with suppress(pl.exceptions.PolarsError):
        return bool(pl.Series([data]).cast(pl.String).str.contains(f"^(?:{pattern})*$")[0])
    return False


def _any_field(separator: str) -> str:
    return rf'[^"{re.escape(separator)}\r\n]*|"(?:[^"\r]|"")*"'


def is_usual(layout: Layout) -> bool:
    return 1 < len(layout.names) <= MOST_COLUMNS and not (layout.padded or layout.separator in BARE_FIELDS)


def has_whole_records(data: bytes, separator: str) -> bool:
    """False if there is any doubt."""
    return _matches(data, rf"(?:{_any_field(separator)})(?:{re.escape(separator)}|\r?\n)") and data.endswith(b"\n")


def parse(
    data: bytes, layout: Layout, types: Mapping[str, pl.DataType], short: frozenset[str] = frozenset()
) -> pl.DataFrame | None:
    """Those of the columns that the file has. One whose type is not in `SPELLINGS` comes as text.

    None unless each row is whole, has a value, and spells it in the usual way; for the `short` integers, in 15 digits.
    """
    columns = {name: layout.names.index(name) for name in types if name in layout.names}
    if not (columns and is_usual(layout)):
        return None
    fields = [_any_field(layout.separator)] * len(layout.names)
    schema: list[pl.DataType] = [pl.String()] * len(fields)
    for name, at in columns.items():
        if types[name] in SPELLINGS:
            fields[at] = f"(?:{SHORT_INTEGER if name in short else SPELLINGS[types[name]]})?"
            schema[at] = pl.String() if types[name] == pl.Null else types[name]
    names = list(map(str, range(len(fields))))
    data = data if data.endswith(b"\n") else data + b"\n"
    if not _matches(data, re.escape(layout.separator).join(f"(?:{each})" for each in fields) + r"\r?\n"):
        return None
    try:  # under a header, the first bytes cannot be taken for a byte order mark or for compression
        frame = pl.read_csv(
            f"{layout.separator.join(names)}\n".encode() + data,
            separator=layout.separator,
            schema=dict(zip(names, schema, strict=True)),
            columns=sorted(columns.values()),
        )
    except pl.exceptions.PolarsError:  # an integer past 64 bits
        return None
    if all(column.has_nulls() for column in frame) and frame.select(pl.all_horizontal(pl.all().is_null()).any()).item():
        return None
    own = ((name, frame[str(at)]) for name, at in columns.items())
    return pl.DataFrame({name: each.cast(pl.Null) if types[name] == pl.Null else each for name, each in own})

"""Takes columns out of the tables that users pass in, and refuses those that cannot be ids or weights."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from mapreduce.errors import InputError, brief
from mapreduce.toolkit.data import Array

from ...compiler.types import fits
from .checks import Values, as_ids, as_weights, fault_of
from .column_names import Choices, id_position, pick_attributes, pick_columns, pick_in_memory, usual_ends
from .wanted import Wanted

if TYPE_CHECKING:
    import polars as pl


def columns_of(table: Any, what: str, least: int, most: int | None) -> list[Any]:
    """The first columns, each a Polars series or a list."""
    return list(map(_values, _names_and_parts(table, what, least)[1][:most]))


def edge_columns(table: Any, what: str, choices: Choices) -> tuple[dict[int, Values], dict[str, Values]]:
    """The sources, the targets and any weights, by their positions; and the attributes, by their names.

    Without names, the first columns are the ends and the weights.
    """
    if _library(table) == "pandas" and all(isinstance(name, str) for name in table.index.names):
        names = list(map(str, getattr(table, "columns", ())))
        if len(names) < 2 or (not usual_ends(names) and usual_ends([*table.index.names, *names])):
            table = table.reset_index(allow_duplicates=True)  # a group-by leaves the ends there
    names, parts = _names_and_parts(table, what, 2)
    third_holds_numbers = bool(names[2:]) and _holds_numbers(_values(parts[2]))
    if not names and parts[2:] and isinstance(parts[2], list | tuple) and any(type(x) is dict for x in parts[2][:1]):
        raise InputError(f"{what}: the third column holds dicts\nGive a table, or use `Graph.from_networkx`.")
    if names:
        positions = pick_in_memory(what, names, third_holds_numbers, choices)
    else:
        names, weight = (
            [f"column_{at}" for at in range(len(parts))],
            2 if len(parts) > 2 and not choices.attributes else -1,
        )
        positions = [at for at in pick_columns(what, names, False, choices, weight) if at >= 0]
    attributes = pick_attributes(what, names, positions, choices.attributes)
    return {at: _values(parts[at]) for at in positions}, {
        name: _attribute(parts[at]) for name, at in attributes.items()
    }


def vertex_table_columns(table: Any, what: str, wanted: Wanted) -> tuple[Values, dict[str, Values]]:
    """The ids, which are the index of a pandas table, or are called `id`, or come first; and the attributes."""
    index = table.index if _library(table) == "pandas" and wanted else None
    if index is not None and (table.ndim == 1 or isinstance(index.name, str) or index.inferred_type == "string"):
        table = table.reset_index(allow_duplicates=True)
    names, parts = _names_and_parts(table, what, 1)
    own = id_position(names, wanted)
    chosen = wanted.choose(what, names or [f"column_{at}" for at in range(len(parts))], [own])
    return _values(parts[own]), {name: _attribute(parts[at]) for name, at in chosen.items()}


def attribute_columns(given: Mapping[str, Values], what: str, wanted: Wanted) -> Iterator[pl.Series]:
    for name, values in given.items():
        column, rows, fault = wanted.typed(name, values)
        if len(rows):
            _refuse(what, rows[0], fault)
        yield column


def _holds_numbers(values: Values) -> bool:
    import polars as pl

    if isinstance(values, list):
        return any(isinstance(value, numbers.Real | Decimal) and value == value for value in values)
    return values.dtype.is_numeric() or values.dtype == pl.Boolean


def is_dataset(table: Any) -> bool:
    return type(table).__module__ == "mapreduce.dataset"


def _library(table: Any) -> str:
    return type(table).__module__.partition(".")[0]


def _names_and_parts(table: Any, what: str, least: int) -> tuple[list[str], list[Any]]:
    """There may be no names. A part is a column as its own library holds it."""
    import polars as pl

    if is_dataset(table):
        table = table.to_polars()
        if not table.width:
            return [], [[]] * least
    names: Iterable[Any]
    parts: list[Any]
    if _library(table) == "pandas":
        frame = table if table.ndim == 2 else table.to_frame()
        names, parts = frame.columns, [part for _, part in frame.items()]
    elif _library(table) in ("polars", "pyarrow"):
        frame = pl.DataFrame(table.collect() if isinstance(table, pl.LazyFrame) else table)
        names, parts = frame.columns, frame.get_columns()
    elif isinstance(table, np.ndarray) and table.ndim in (1, 2):
        names = table.dtype.names or ()
        parts = [table[name] for name in names] or list(np.atleast_2d(table.T))
        names, parts = (names, parts) if table.size else ((), [[]] * least)
    elif (
        isinstance(table, Iterable)
        and not isinstance(table, str | bytes)
        and (least == 1 or not isinstance(table, dict))
    ):
        names, parts = _transpose(table, what, least)
    else:
        raise InputError(f"{what}: expected rows, an array or a table, not {brief(table)}")
    if len(parts) < least:
        raise InputError(f"{what}: expected at least {least} columns, and there are {len(parts)}")
    return list(map(str, names)), parts


def _transpose(table: Iterable[Any], what: str, least: int) -> tuple[Iterable[str], list[Any]]:
    table = list(table)
    if table and all(isinstance(row, Mapping) for row in table):
        names = list(dict.fromkeys(key for row in table for key in row))
        return names, [[row.get(name) for row in table] for name in names]
    rows = [row if isinstance(row, tuple | list | np.ndarray) else (row,) for row in table]
    for at, row in enumerate(rows):
        if len(row) != len(rows[0]) or len(row) < least:
            _refuse(what, at, f"expected {max(len(rows[0]), least)} fields, not {brief(row)}")
    if not rows:
        return (), [[]] * least
    return getattr(rows[0], "_fields", ()), [[row[column] for row in rows] for column in range(len(rows[0]))]


def _values(part: Any) -> Any:
    import polars as pl

    if _library(part) == "pandas":
        return part.tolist() if part.dtype == object else pl.from_pandas(part)
    if isinstance(part, np.ndarray):
        return pl.Series(part) if part.dtype.kind in "iuf" else part.tolist()
    return part.to_list() if isinstance(part, pl.Series) and part.dtype == pl.Object else part


def _attribute(part: Any) -> Any:
    """To pandas, a NaN among objects is a missing value."""
    is_of_objects = _library(part) == "pandas" and part.dtype == object
    return _values(part.where(part.notna(), None) if is_of_objects else part)


def _refuse(what: str, row: int, problem: str) -> NoReturn:
    raise InputError(f"{what}, row {row}: {problem}")


def checked_ids(values: Values, what: str, role: str, first_row: int = 0) -> pl.Series:
    ids = as_ids(values)
    for row in ids.is_null().arg_true()[:1]:
        _refuse(what, first_row + row, fault_of(role, values, row))
    return ids.rename("id")


def id_column(values: Values, what: str, role: str, first_row: int = 0) -> pl.Series:
    """64-bit integers or text, exactly as given: in memory, unlike in a file, a number never becomes text."""
    ids = checked_ids(values, what, role, first_row)
    if not ids.dtype.is_integer() and (isinstance(values, list) or values.dtype.is_numeric()):
        is_text = isinstance(values[0], str)
        for row, value in enumerate(values, first_row):
            if isinstance(value, str) != is_text:
                both = f"{brief(values[0])} and {brief(value)}"
                _refuse(what, row, f"the ids must be all integers or all text, not {both}")
            if not is_text and not fits(int(value)):
                fault = f"the {role} {brief(int(value))} is not a 64-bit integer, as it does not fit"
                _refuse(what, row, f"{fault}: pass the ids as text")
    return ids


def weight_column(values: Values, what: str) -> Array:
    """In memory a bool is a number, as it is to Python."""
    import polars as pl

    if not isinstance(values, list):
        values = values.cast(float) if values.dtype == pl.Boolean else values
    elif bool in set(map(type, values)):
        values = [int(value) if isinstance(value, bool) else value for value in values]
    weights = as_weights(values)
    for row in weights.is_null().arg_true()[:1]:
        _refuse(what, row, fault_of("weight", values, row))
    return weights.to_numpy()

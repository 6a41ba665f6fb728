"""From columns of text to typed ones, never changing what a value says: `007` stays `007`."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import polars as pl

from ..errors import brief
from ..io.splits import BadLine, Split
from ..operators.conversion import parse_decimals
from .reader import SKIP_ADVICE, bad_rows

INTEGER = r"0|-?[1-9][0-9]*"
# A whole number of more than 15 digits is left out, since a float would round it.
FLOAT = r"(?i-u)-?(0|[1-9]\d{0,14})|[-+]?((0|[1-9]\d*)?\.\d+|(0|[1-9]\d*)\.)(e[-+]?\d+)?|[-+]?\d(e[-+]\d+)|-?inf|nan"
EXACT_DIGITS = 15
FIRST_LOOK = 64  # values; most types that do not fit fail on these
TRUTHS = {"true": True, "false": False}
CANDIDATES: tuple[pl.DataType, ...] = (pl.Null(), pl.Int64(), pl.Float64(), pl.Boolean())
DECIMAL_COMMA = pl.Decimal(38, 1)  # as a candidate: floats that are written as 0,5, and never with a point


def _stripped(column: pl.Series) -> pl.Series:
    return column.str.strip_chars(" \t").replace("", None)


def _all_fit(column: pl.Series, pattern: str) -> bool:
    """But for blanks around a value, or in place of one."""
    return column.str.contains(rf"^[ \t]*({pattern})?[ \t]*$").all()


def _are_short(column: pl.Series) -> bool:
    return (column.str.len_bytes() <= EXACT_DIGITS).all()


def _none_overflows(integers: pl.Series) -> bool:
    return cast_to(integers, pl.Int64()).null_count() == _stripped(integers).null_count()


def possible_types(column: pl.Series, candidates: Iterable[pl.DataType]) -> list[pl.DataType]:
    """Those of the candidates that every value can be."""
    candidates = list(candidates)
    if candidates and len(column) > FIRST_LOOK:
        candidates = possible_types(column.head(FIRST_LOOK), candidates)
    if pl.Int64() in candidates and _are_short(column) and _all_fit(column, INTEGER):  # which every number type takes
        return [dtype for dtype in candidates if dtype.is_numeric() or _all_fit(column, "")]
    tests: dict[type, Callable[[], object]] = {
        pl.Null: lambda: _all_fit(column, ""),
        pl.Int64: lambda: _all_fit(column, INTEGER) and _none_overflows(column),
        pl.Float64: lambda: _all_fit(column, FLOAT),
        pl.Decimal: lambda: _all_fit(column.str.replace_many([".", ","], ["!", "."]), FLOAT),
        pl.Boolean: lambda: _all_fit(column, f"(?i-u){'|'.join(TRUTHS)}"),
    }
    return [dtype for dtype in candidates if tests[type(dtype)]()]


def best_type(possible: list[pl.DataType]) -> pl.DataType:
    """A column with no values at all has the type Null, which joins and unites with any other."""
    best = possible[0] if possible else pl.String()
    return pl.Float64() if best == DECIMAL_COMMA else best


def read_as_type(column: pl.Series, candidate: int) -> pl.Series | None:
    """If every value can be of this one of `CANDIDATES`, after which comes `DECIMAL_COMMA`."""
    dtype = (*CANDIDATES, DECIMAL_COMMA)[candidate]
    if not possible_types(column, [dtype]):
        return None
    return cast_to(column.str.replace(",", ".") if dtype == DECIMAL_COMMA else column, best_type([dtype]))


def cast_to(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Null where a value is not of this type."""
    if column.dtype != pl.String or dtype.to_python() is str:
        return column.cast(dtype, strict=False)
    is_number = dtype.is_integer() or dtype.is_float()
    if is_number and (numbers := column.cast(dtype, strict=False)).null_count() == column.null_count():
        return numbers  # stripping takes longer than the cast
    values = _stripped(column)
    if dtype == pl.Boolean:
        return values.str.to_lowercase().replace_strict(TRUTHS, default=None, return_dtype=pl.Boolean)
    if isinstance(dtype, pl.Decimal):
        return parse_decimals(values, dtype)
    if dtype in (pl.Date, pl.Datetime, pl.Time):
        times = _to_times(values, dtype)
        if times.null_count() > values.null_count():  # the seconds may be left out
            times = _to_times(values.str.replace(r"(^|[T ])(\d\d:\d\d)($|[-+Z])", "${1}${2}:00${3}"), dtype)
        return times
    return values.clear(len(values)).cast(dtype) if dtype == pl.Null else values.cast(dtype, strict=False)


def _to_times(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    if dtype == pl.Time:
        return values.str.to_time("%T%.f", strict=False)
    times = _to_datetime(values, dtype) if isinstance(dtype, pl.Datetime) else values.str.to_date("%F", strict=False)
    # Polars takes `01-02-03` for a day of the year 1.
    if times.to_frame().select(pl.all().min().dt.year() < 100).item():
        return times.scatter(values.str.contains(r"^\d\d?-").arg_true(), None)
    return times


def _to_datetime(values: pl.Series, dtype: pl.Datetime) -> pl.Series:
    """ISO 8601 alone, since a day and a month in another order could be taken for each other."""
    text = pl.col("text").str.replace(" ", "T").str.replace("Z$", "+00:00")
    zone, unit = dtype.time_zone or "UTC", dtype.time_unit
    local = [text.str.to_datetime(form, time_unit=unit, strict=False) for form in ("%FT%T%.f", "%F")]
    parsed = pl.coalesce(
        text.str.to_datetime("%FT%T%.f%#z", time_unit=unit, strict=False).dt.convert_time_zone(zone),
        pl.coalesce(local).dt.replace_time_zone(zone, ambiguous="null", non_existent="null"),
    )
    parsed = parsed if dtype.time_zone else parsed.dt.replace_time_zone(None)
    return values.to_frame("text").select(parsed.alias(values.name)).to_series()


def refuse_casts(
    split: Split, text: pl.DataFrame, typed: pl.DataFrame, line_of: Callable[[int], int], skip: bool
) -> pl.DataFrame:
    """The typed rows. One with a value that did not survive its cast is a bad row."""
    lost = {
        column.name: column.is_null() & _stripped(text[column.name]).is_not_null()
        for column in typed
        if column.null_count() > text[column.name].null_count() and text[column.name].dtype == pl.String
    }
    bad = pl.DataFrame(lost).select(pl.any_horizontal(pl.all())).to_series() if lost else None
    if bad is None or not bad.any():
        return typed
    row = bad.arg_true()[0]
    name = next(name for name, flags in lost.items() if flags[row])
    reason = f"{brief(text[row, name])} in the column {brief(name)} is not a {typed[name].dtype.base_type()}"
    bad_rows(split, lambda: BadLine(line_of(row), reason, SKIP_ADVICE), int(bad.sum()), skip)
    return typed.filter(~bad)

"""Polars expressions as steps, and what the planner can learn from one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, cast

import polars as pl

from ..errors import InputError, ProgramError, brief, printable, unknown
from ..transport.shipping import Shipped
from . import row_wise
from .frames import Frames
from .nesting import frame_of
from .rewriting import column_in, with_exact_products
from .structure import first_line, runnable, structure_of


def parse(
    given: Iterable[Any], named: dict[str, Any] | None = None, *, windows: bool = False, groups: bool = False
) -> list[pl.Expr]:
    """Names and expressions. Since a task sees only some rows, they must work on each by itself, but as allowed."""
    flat = [x for item in given for x in (item if isinstance(item, list | tuple) else [item])]
    expressions = [*map(_expression, flat), *(_expression(x).alias(name) for name, x in (named or {}).items())]
    for expression in expressions:
        found = structure_of(expression)
        fault = (not groups and found.across_rows) or found.fault
        if found.has_windows and not (windows or groups):
            fault = fault or "over cannot be used here\nAdd the window as a column first, with with_columns."
        if fault:
            raise InputError(f"in {printable(str(expression))}, {fault}")
    return expressions


def _expression(given: Any) -> pl.Expr:
    if isinstance(given, pl.Expr | str):
        return pl.col(given) if isinstance(given, str) else given
    try:
        if not callable(given):
            return pl.lit(given)
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        pass
    raise InputError(f"expected a column's name or a Polars expression, not {brief(given)}")


def inputs(expressions: Iterable[pl.Expr]) -> set[str] | None:
    """The columns that they read; None if a selector may read any."""
    structures = list(map(structure_of, expressions))
    if any(each.reads_any for each in structures):
        return None
    return {name for each in structures for name in each.columns}


def outputs(expressions: Sequence[pl.Expr]) -> list[str] | None:
    """The columns that they make; None if only the table's types can tell."""
    if any(structure_of(each).names_unknown for each in expressions):
        return None
    with evaluating(expressions):
        names = [each.meta.output_name(raise_if_undetermined=False) for each in expressions]
    return None if None in names else cast(list[str], names)


def names_made(expressions: Sequence[pl.Expr], frame: pl.DataFrame) -> list[str]:
    with evaluating(expressions):
        return frame.lazy().select(expressions).collect_schema().names()


def cannot_fail(expression: pl.Expr) -> bool:
    """Whether it is safe to run on rows that a later step would have removed."""
    return not structure_of(expression).can_fail


def calls_python(expressions: Iterable[pl.Expr]) -> bool:
    return any(structure_of(each).calls_python for each in expressions)


def has_windows(expressions: Iterable[pl.Expr]) -> bool:
    return any(structure_of(each).has_windows for each in expressions)


def check_columns(wanted: Iterable[str | pl.Expr], present: Sequence[str] | None) -> None:
    for item in wanted if present else ():
        for name in [item] if isinstance(item, str) else structure_of(item).columns:
            if present and name not in present:
                raise InputError(unknown("column", name, present))


@contextmanager
def evaluating(expressions: Iterable[Any]) -> Iterator[None]:
    """Polars passes on whatever a function inside an expression raises, and its panic is no `Exception`."""
    try:
        yield
    except (Exception, pl.exceptions.PanicException) as error:
        shown = printable(", ".join(map(str, expressions)), 200)
        if isinstance(error, InputError):  # a refusal that had to wait for the types, with Polars' plan after it
            raise InputError(f"in {shown}, " + str(error).partition("\n\n")[0]) from None
        is_text_date = ".dt." in shown and "not supported for dtype `str`" in str(error)
        advice = "\nA file's dates stay text, unless schema= gives their type." * is_text_date
        raise ProgramError(f"{shown} failed: {first_line(error)}{advice}") from None


class Prepared:
    """Expressions in the form in which they run. The planner tries each step on no rows before any task gets it."""

    def __init__(self, given: Sequence[pl.Expr], aggregations: Sequence[pl.Expr] = ()) -> None:
        """If they are `aggregations`, those are how the user wrote them."""
        self._given, self._in_groups = list(given), bool(aggregations)
        self._ready: list[pl.Expr] | None = None
        self.shown = list(map(str, aggregations or given))
        self.reads_rows = any(map(column_in, self._given))  # so that its results surely have a value for each

    def for_types(self, frame: pl.DataFrame) -> list[pl.Expr]:
        if self._ready is None:
            for each in (each for each in self._given if structure_of(each).is_opaque and not self._in_groups):
                one_for_each = each.meta.is_length_preserving(schema=frame.schema) or each.meta.is_scalar(
                    schema=frame.schema
                )
                if not (one_for_each and each.meta.is_row_separable(schema=frame.schema)):
                    raise InputError(f"a part {row_wise.NOT_KNOWN}")
            self._ready = [
                runnable(exact) for each in self._given for exact in with_exact_products(each, frame.clear())
            ]
            self._given = []
        return self._ready


def _prepare(given: Sequence[pl.Expr]) -> Shipped[Prepared]:
    return Shipped(Prepared(given), "an expression")


def computing(expressions: Sequence[pl.Expr], keep_others: bool) -> Callable[[Frames], Frames]:
    """The step of `with_columns`, or of `select`."""
    return partial(_compute, _prepare(expressions), keep_others)


def filtering(predicates: Sequence[pl.Expr]) -> Callable[[Frames], Frames]:
    return partial(_keep_rows, _prepare(predicates))


def _compute(shipped: Shipped[Prepared], keep_others: bool, frames: Frames) -> Frames:
    prepared = shipped.get()
    for frame in frames:
        with evaluating(prepared.shown):
            expressions = prepared.for_types(frame)
            if keep_others:
                result = frame.with_columns(expressions)
            elif prepared.reads_rows:
                result = frame.select(expressions)
            else:  # `select` would give one row for a list of literals
                result = frame.with_columns(expressions)
                places = list(map(result.get_column_index, frame.lazy().select(expressions).collect_schema()))
                result = result.select(pl.nth(places)) if places else frame_of([])
        yield result


def _keep_rows(shipped: Shipped[Prepared], frames: Frames) -> Frames:
    prepared = shipped.get()
    for frame in frames:
        with evaluating(prepared.shown):
            for predicate in prepared.for_types(frame):  # one by one, since an earlier one may guard a later
                frame = frame.filter(predicate)
        yield frame

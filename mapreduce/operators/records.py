"""Steps that call the user's function on each record."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..errors import ProgramError, blame, brief
from ..execution.budget import Budget, mean_footprint
from ..shuffle.spills import Batch
from ..transport.shipping import Shipped
from .python_values import rows_of

Records = Iterator[list[Any]]
UserFunction = Shipped[Callable[..., Any]]
MOST_RECORDS = 1 << 14
USER_ERRORS = (Exception, SystemExit)


def name_of(function: Any) -> str:
    return getattr(function, "__name__", type(function).__name__)


def at_record(error: BaseException, function: Any, record: Any, noun: str = "record") -> ProgramError:
    return blame(error, f"in {name_of(function)}, at the {noun} {brief(record)}", function)


def batched(records: Iterable[Any], budget: Budget) -> Records:
    """Lists that start short, and grow until they take about a batch's bytes."""
    records, count = iter(records), 16
    while batch := list(itertools.islice(records, count)):
        count = max(min(budget.batch // mean_footprint(batch), 4 * count, MOST_RECORDS), 1)
        yield batch


def rows_as_dicts(budget: Budget, frames: Iterator[Batch]) -> Records:
    return batched(itertools.chain.from_iterable(map(rows_of, frames)), budget)


def rows_as_given(form: str, budget: Budget, frames: Iterator[Batch]) -> Records:
    """Back to the tuples or single values that a table was made from."""
    rows = itertools.chain.from_iterable(rows_of(frame, named=False) for frame in frames)
    return batched(rows if form == "tuples" else (row[0] for row in rows), budget)


def _mapped(function: Any, records: Iterator[Any]) -> Iterator[Any]:
    for record in records:
        try:
            result = function(record)
        except USER_ERRORS as error:
            raise at_record(error, function, record) from error
        yield result


def _kept(function: Any, records: Iterator[Any]) -> Iterator[Any]:
    for record in records:
        try:
            if not function(record):
                continue
        except USER_ERRORS as error:
            raise at_record(error, function, record) from error
        yield record


def _flattened(function: Any, records: Iterator[Any]) -> Iterator[Any]:
    for record in records:
        try:
            yield from function(record)
        except USER_ERRORS as error:
            raise at_record(error, function, record) from error


def _through(function: Any, records: Iterator[Any]) -> Iterator[Any]:
    """An error from an earlier step reaches the function through its iterator. It is raised even if that catches it."""
    earlier: list[BaseException] = []

    def watched() -> Iterator[Any]:
        try:
            yield from records
        except USER_ERRORS as error:
            earlier.append(error)
            raise

    try:
        yield from function(watched())
    except USER_ERRORS as error:
        if not earlier:
            raise blame(error, f"in {name_of(function)}", function) from error
    for error_before in earlier:
        raise error_before


KINDS = {"map": _mapped, "filter": _kept, "flat_map": _flattened, "map_partitions": _through}


def apply(kind: str, function: UserFunction, budget: Budget, batches: Records) -> Records:
    return batched(KINDS[kind](function.get(), itertools.chain.from_iterable(batches)), budget)

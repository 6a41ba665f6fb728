"""Gives the two sides of a union, or the keys of a join, one type for each column."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import polars as pl

from ..errors import InputError
from ..operators.frames import keep_columns
from ..operators.settling import Read, Table, settle_tables
from .flow import Flow
from .job import Job


def common_columns(
    job: Job, sides: Sequence[Flow], operation: str, keys: Sequence[str] = (), kept: Sequence[bool] = (True, True)
) -> tuple[pl.DataFrame, list[Flow]]:
    """The columns, or just the keys, in types that hold every value of the `kept` sides. May raise `TypeClash`.

    Also gives the sides. One whose values had to be looked at may have been stored, so that no function runs twice.
    """
    flows = list(sides)

    def reads(at: int) -> Sequence[Read]:
        if not kept[at]:
            return []
        flows[at] = job.repeatable(flows[at])
        return (flows[at].then("", partial(keep_columns, keys)) if keys else flows[at]).tasks

    def locate(at: int, row: int, reason: str) -> InputError:
        place = f"in a {operation}, row {row + 1} of the {('left', 'right')[at]} side ({sides[at].label})"
        return InputError(f"{place}: {reason}\nCast one side, or read it with schema=.")

    tables = []
    for at, flow in enumerate(sides):
        assert flow.empty is not None
        empty = next(keep_columns(keys, iter([flow.empty]))) if keys else flow.empty
        tables.append(Table([empty], partial(reads, at), partial(locate, at)))
    return settle_tables(tables, job.inspect), flows

"""For what must see all of a key's rows at once: aggregates such as a median, and windows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from ..display.terminal import size_text
from ..errors import InputError, brief, printable
from ..execution.budget import Budget
from ..shuffle.spills import weigh
from .expression_trees import call_of, expression_of, overwrite, tree_of, variant
from .expressions import evaluating, parse
from .frames import Frames, gathered, joined, take_within
from .nesting import OWN
from .rewriting import named, one_for_each, pinned
from .sorting import Order, sort
from .structure import structure_of


def whole_groups(keys: tuple[str, ...], purpose: str, budget: Budget, frames: Frames) -> Frames:
    """Frames that no group reaches out of. A group's rows keep their order."""
    whole, frames = take_within(frames, budget.held)
    if whole is not None:
        yield whole
        return
    held: list[pl.DataFrame] = []  # of one group
    weight = 0
    for frame in gathered(sort(Order.ascending(*keys), budget, frames), budget.batch) if keys else frames:
        last = frame.tail(1)
        if len(frame) and (before := _others(frame, last, keys)) + (
            (held and _others(held[-1].tail(1), last, keys)) or 0
        ):
            yield joined([*held, frame.head(before)])
            held, weight, frame = [], 0, frame.slice(before)
        held += [frame] if len(frame) else []
        if (weight := weight + weigh(frame)) > budget.memory:
            rows = f"the rows of {brief({key: last[key][0] for key in keys})}" if keys else "all the rows"
            raise InputError(
                f"{purpose} needs {rows} at once, and they take more than {size_text(budget.memory)}\n"
                "Raise memory=. Sums, counts, means, minima and maxima in `agg` have no such limit."
            )
    yield joined(held)


def _others(frame: pl.DataFrame, row: pl.DataFrame, keys: tuple[str, ...]) -> int:
    """How many rows have another key than this one."""
    differences = pl.DataFrame([frame[key].ne_missing(row[key]) for key in keys])
    return int(differences.select(pl.any_horizontal(pl.all()).sum()).item()) if keys else 0


def shown(expressions: Sequence[pl.Expr]) -> str:
    return printable(", ".join(str(each.meta.undo_aliases()) for each in expressions), 100)


@dataclass(frozen=True, eq=False)
class Windows:
    """Those that have the same keys."""

    keys: list[pl.Expr]
    expressions: list[pl.Expr]


def without_windows(given: Sequence[pl.Expr], empty: pl.DataFrame | None) -> tuple[list[Windows], list[pl.Expr]]:
    """The windows, each under a name of its own; and the expressions, which read those columns instead."""
    found: dict[bytes, Windows] = {}
    count = 0

    def take_out(tree: object) -> None:
        nonlocal count
        kind, fields = variant(tree)
        if kind != "Over":
            for each in call_of(tree).inputs:
                take_out(each)
            return
        keys = parse(map(expression_of, fields["partition_by"]))
        if empty is not None:
            keys = [part for key in keys for part in one_for_each(key, empty) or [key]]
        keys = [key for key in keys if structure_of(key).columns or structure_of(key).reads_any]
        count += 1
        own = found.setdefault(b"".join(sorted(key.meta.serialize() for key in keys)), Windows(keys, []))
        own.expressions.append(expression_of(tree).alias(name := f"window {count}{OWN}"))
        overwrite(tree, tree_of(named(name)))

    rest = []
    for expression in given:
        with evaluating([expression]):
            expression = expression if empty is None else pinned(expression, empty)
            if not structure_of(expression).has_windows:
                rest.append(expression)
                continue
            parts = [expression] if empty is None else one_for_each(expression, empty)
            if parts is None:
                raise InputError("a window cannot make several columns in this way: write one for each")
            for part in parts:
                take_out(tree := tree_of(part))
                rest.append(expression_of(tree).alias(part.meta.output_name(raise_if_undetermined=False) or ""))
    return list(found.values()), rest

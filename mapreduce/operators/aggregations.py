"""Splits a Polars aggregation into terms that each task can begin, such as sums, and a formula over their results."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import polars as pl

from . import row_wise
from .expression_trees import Tree, call_of, expression_of, tree_of, variant, with_inputs
from .expressions import evaluating, names_made, outputs
from .rewriting import named, one_for_each, parts_of, pinned, types_made
from .structure import structure_of


@dataclass(frozen=True, eq=False)
class Aggregate:
    """Its function treats nulls as SQL does."""

    function: str
    column: str | pl.Expr | None
    name: str = ""


class _NeedsWholeGroups(Exception):
    pass


@dataclass
class Split:
    terms: list[Aggregate] = field(default_factory=list)
    whole: list[pl.Expr] = field(default_factory=list)  # these must see all of a group at once
    formulas: list[pl.Expr] = field(default_factory=list)  # for each result, from the columns of those two
    names: list[str] = field(default_factory=list)  # of the results


def split(results: Sequence[Aggregate | pl.Expr], empty: pl.DataFrame | None, keys: Collection[str]) -> Split:
    """`empty` is None when a job is only explained. As in Polars, a selector leaves out the keys."""
    found = _split(results, empty, keys, ())
    functions = {term.function for term in found.terms}
    if "count_distinct" in functions and functions & {"first", "last"}:  # counting would put the rows out of order
        return _split(results, empty, keys, ("first", "last"))
    return found


def _split(
    results: Sequence[Aggregate | pl.Expr], empty: pl.DataFrame | None, keys: Collection[str], barred: Collection[str]
) -> Split:
    found = Split()
    for result in results:
        if isinstance(result, Aggregate):
            found.terms.append(result)
            found.formulas.append(named(result.name))
            found.names.append(result.name)
            continue
        with evaluating([result]):
            result = result if empty is None else pinned(result, empty, keys)
            parts = [result] if empty is None else one_for_each(result, empty) or [result]
        for part in parts:
            names = outputs([part]) or [str(part)] if empty is None else names_made([part], empty)
            found.names += names
            try:
                splitter = _Splitter(names[0], empty)
                if len(names) > 1 or structure_of(part).is_opaque:
                    raise _NeedsWholeGroups
                formula = splitter.formula(tree_of(part.meta.undo_aliases()))
                if any(term.function in barred for term in splitter.terms):
                    raise _NeedsWholeGroups
                found.formulas.append(expression_of(formula).alias(names[0]))
                found.terms += splitter.terms
            except _NeedsWholeGroups:
                found.whole.append(part)
                found.formulas += map(named, names)
    return found


class _Splitter:
    def __init__(self, name: str, empty: pl.DataFrame | None) -> None:
        self._name, self._empty = name, empty
        self.terms: list[Aggregate] = []

    def _term(self, function: str, column: pl.Expr | None) -> pl.Expr:
        name = f"{self._name} (term {len(self.terms) + 1})" if self.terms else self._name
        self.terms.append(Aggregate(function, column, name))
        return named(name)

    def formula(self, tree: Tree) -> Tree:
        call = call_of(tree)
        if call.name == "Len":
            return tree_of(self._term("count", None))
        if call.name in row_wise.ACROSS_ROWS and len(call.inputs) == 1:
            return tree_of(self._aggregate(tree))
        if call.name in ("Literal.Dyn", "Literal.Scalar"):
            return tree
        if call.name not in row_wise.ROW_WISE or call.name in row_wise.OF_A_TABLE or not call.inputs:
            raise _NeedsWholeGroups
        return with_inputs(tree, list(map(self.formula, call.inputs)))

    def _aggregate(self, tree: Tree) -> pl.Expr:
        name, options, [operand] = call_of(tree)
        options = variant(tree["Agg"])[1] if name.startswith("Agg.") else options
        is_filtered = variant(operand)[0] == "Filter"
        values, *conditions = map(_row_wise, call_of(operand).inputs if is_filtered else [operand])
        rows = pl.when(*conditions).then(1) if is_filtered else None
        values = pl.when(*conditions).then(values) if is_filtered else values
        types = [pl.Int64()] if self._empty is None else types_made(tree_of(values), self._empty) or []
        if len(types) != 1:
            raise _NeedsWholeGroups
        is_number = types[0].is_numeric() or types[0] in (pl.Boolean, pl.Null)
        match name.rpartition(".")[2]:
            case "Count":
                return self._term("count", rows if options["include_nulls"] else values)
            case "NullCount":
                return self._term("count", rows) - self._term("count", values)
            case "Sum" if is_number or types[0] == pl.Duration:
                return self._term("sum", values).fill_null(strategy="zero")
            case "Mean" if is_number or types[0] == pl.Duration:
                return self._term("mean", values)
            case "Min" | "Max" as end if not (options["propagate_nans"] or types[0].is_nested()):
                return self._term("min" if end == "Min" else "max_of_numbers" if types[0].is_float() else "max", values)
            case "Any" | "All" as test if options["ignore_nulls"] and types[0] == pl.Boolean:
                return self._term("max" if test == "Any" else "min", values).fill_null(test == "All")
            case "NUnique" if not is_filtered:
                return self._term("count_distinct", values) + self._term("max", values.is_null()).fill_null(False)
            case "First" | "Last" as end if not is_filtered:
                return self._term(end.lower(), values)
        raise _NeedsWholeGroups


def _row_wise(tree: Tree) -> pl.Expr:
    """With a value for each row. Polars would take a constant for one value in all."""
    structure = structure_of(expression := expression_of(tree))
    reads_rows = any(variant(part)[0] in ("Column", "Selector") for part in parts_of(tree))
    if structure.across_rows or structure.has_windows or not reads_rows:
        raise _NeedsWholeGroups
    return expression

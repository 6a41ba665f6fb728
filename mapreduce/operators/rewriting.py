"""Turns expressions into others that mean the same, or that follow from them, for the planner to move about."""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import polars as pl

from ..errors import printable, warn
from .expression_trees import Tree, applied, call_of, expression_of, overwrite, tree_of, variant
from .structure import structure_of
from .types import Type, leaves

FINEST_PRODUCT = 20  # digits after the point. More would leave too few of the 38 before it.


def parts_of(tree: Tree) -> Iterator[Tree]:
    """The tree, and all that it is computed from."""
    yield tree
    for each in call_of(tree).inputs:
        yield from parts_of(each)


def types_made(tree: Tree, empty: pl.DataFrame) -> list[Type] | None:
    """None if it fails by itself, which the step that runs it will explain."""
    try:
        return empty.lazy().select(expression_of(tree)).collect_schema().dtypes()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None


def with_names(expression: pl.Expr, names: Mapping[str, str]) -> pl.Expr:
    """Reading other columns."""

    def change(part: Any) -> Any:
        if isinstance(part, dict) and part.keys() == {"Column"}:
            return {"Column": names.get(part["Column"], part["Column"])}
        if isinstance(part, dict):
            return {key: change(each) for key, each in part.items()}
        return list(map(change, part)) if isinstance(part, list) else part

    is_same = all(old == new for old, new in names.items())
    return expression if is_same else expression_of(change(tree_of(expression)))


def is_pattern(name: str) -> bool:
    """Whether Polars takes it for a regular expression, even as the name of a series."""
    return name.startswith("^") and name.endswith("$")


def named(name: str) -> pl.Expr:
    """`pl.col` would take some names for patterns."""
    return expression_of({"Column": name})


def column_in(expression: pl.Expr) -> str | None:
    """The one that it is, under any name."""
    plain = expression.meta.undo_aliases()
    return plain.meta.output_name() if plain.meta.is_column() else None


def conjuncts(predicate: pl.Expr) -> list[pl.Expr]:
    """The conditions that `&` joins."""

    def split(tree: Tree) -> list[Tree]:
        call = call_of(tree)
        return [part for each in call.inputs for part in split(each)] if call.name == "Operator.And" else [tree]

    if structure_of(predicate).reads_any or len(trees := split(tree_of(predicate))) == 1:
        return [predicate]
    parts = list(map(expression_of, trees))
    return parts if all(structure_of(each).columns for each in parts) else [predicate]


def implied(predicate: pl.Expr, names: Collection[str]) -> pl.Expr | None:
    """A condition on just these columns that cannot fail, and that every row which meets the predicate meets."""

    def weaken(tree: Tree) -> pl.Expr | None:
        call = call_of(tree)
        if call.name in ("Operator.And", "Operator.Or"):
            found = [each for each in map(weaken, call.inputs) if each is not None]
            if call.name == "Operator.And":
                return functools.reduce(operator.and_, found) if found else None
            return found[0] | found[1] if len(found) == 2 else None
        own = structure_of(part := expression_of(tree))
        return part if own.columns and not own.can_fail and all(name in names for name in own.columns) else None

    return None if structure_of(predicate).reads_any else weaken(tree_of(predicate))


def pinned(expression: pl.Expr, empty: pl.DataFrame, hidden: Collection[str] = ()) -> pl.Expr:
    """With each selector as a list of names, so that columns can be added. Only a name picks a `hidden` column."""
    if not structure_of(expression).reads_any or structure_of(expression).is_opaque:
        return expression
    tree = tree_of(expression)
    for part in (part for part in parts_of(tree) if variant(part)[0] == "Selector"):
        if variant(part["Selector"])[0] != "ByName":
            names = empty.lazy().select(expression_of(part)).collect_schema()
            part["Selector"] = {"ByName": {"names": [name for name in names if name not in hidden], "strict": True}}
    return expression_of(tree)


def one_for_each(expression: pl.Expr, empty: pl.DataFrame) -> list[pl.Expr] | None:
    """An expression for each column that a `pinned` one makes. None if it cannot be taken apart."""
    names = empty.lazy().select(expression).collect_schema().names()
    if not structure_of(expression).names_unknown:
        return [expression]
    if structure_of(expression).is_opaque:
        return None

    def choose(tree: Tree, at: int) -> None:
        kind, fields = variant(tree)
        if len(types_made(tree, empty) or ()) == 1:
            return
        if kind == "Selector" and len(listed := fields["ByName"]["names"]) == len(names):
            overwrite(tree, {"Column": listed[at]})
        else:
            for each in call_of(tree).inputs[: 1 if kind == "Over" else None]:
                choose(each, at)

    trees = [tree_of(expression) for _ in names]
    for at, tree in enumerate(trees):
        choose(tree, at)
    if any(len(types_made(tree, empty) or ()) != 1 for tree in trees):
        return None
    return [expression_of(tree).alias(name) for tree, name in zip(trees, names, strict=True)]


def with_exact_products(expression: pl.Expr, empty: pl.DataFrame) -> list[pl.Expr]:
    """Polars rounds a product of decimals to the finer of their scales. Its SQL product adds the scales."""
    structure = structure_of(expression)
    if not structure.multiplies:
        return [expression]
    has_decimals = any(leaf.is_decimal() for dtype in empty.dtypes for leaf in leaves(dtype))
    if not (has_decimals or b"Decimal" in expression.meta.serialize()):
        return [expression]

    def mend(tree: Tree, placed: Callable[[Tree], Tree]) -> None:
        name, options, inputs = call_of(tree)
        for each in inputs:
            mend(each, placed)
        if name.startswith("Eval."):
            mend(options[0], lambda part: placed({"Eval": tree["Eval"] | {"evaluation": part}}))
        if name == "Operator.Multiply":
            types = [leaf for each in inputs for t in types_made(placed(each), empty) or () for leaf in leaves(t)]
            scales = [dtype.scale for dtype in types if dtype.is_decimal()]
            if len(scales) == len(types) == 2 and sum(scales) <= FINEST_PRODUCT:
                overwrite(tree, applied(pl.sql_expr("a * b"), copy.copy(inputs)))
            elif len(scales) == len(types) == 2 and min(scales):
                warn(
                    f"in {printable(str(expression), 200)}, a product of decimals is rounded to {max(scales)} places\n"
                    f"To keep all {sum(scales)}, cast a factor to pl.Decimal(38, {sum(scales)})."
                )

    trees = list(map(tree_of, one_for_each(pinned(expression, empty), empty) or [expression]))
    for tree in trees:
        mend(tree, lambda part: part)
    return list(map(expression_of, trees))

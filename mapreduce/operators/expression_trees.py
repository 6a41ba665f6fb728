"""A Polars expression as a tree of calls, read from the form in which Polars serializes it."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgpack
import polars as pl

Tree = Any  # "Name", or {"Name": its fields}
_OPERANDS = {
    "BinaryExpr": ("left", "right"),
    "Cast": ("expr",),
    "Eval": ("expr",),
    "Explode": ("input",),
    "Filter": ("input", "by"),
    "Gather": ("expr", "idx"),
    "RenameAlias": ("expr",),
    "Rolling": ("function", "index_column"),
    "Slice": ("input", "offset", "length"),
    "Sort": ("expr",),
    "StructEval": ("expr",),
    "Ternary": ("predicate", "truthy", "falsy"),
}


class Call(NamedTuple):
    name: str  # Polars' own, such as "Cast" or "StringExpr.Strptime"
    options: Any
    inputs: list[Tree]  # of a function, this is the tree's own list


def tree_of(expression: pl.Expr) -> Tree:
    """The binary form is msgpack. The JSON form loses NaN and infinities, and spells out each byte of a long list."""
    return msgpack.unpackb(expression.meta.serialize(), strict_map_key=False)


def expression_of(tree: Tree) -> pl.Expr:
    return pl.Expr.deserialize(io.BytesIO(msgpack.packb(tree)))


def applied(model: pl.Expr, inputs: list[Tree]) -> Tree:
    """The model's outermost function, on other inputs."""
    name, fields = variant(tree_of(model))
    return {name: fields | {"input": inputs}}


def with_inputs(tree: Tree, inputs: list[Tree]) -> Tree:
    """For a call that works row by row."""
    kind, fields = variant(tree)
    if kind == "Alias":
        return {kind: [inputs[0], fields[1]]}
    return {
        kind: fields | ({"input": inputs} if kind == "Function" else dict(zip(_OPERANDS[kind], inputs, strict=True)))
    }


def overwrite(tree: Tree, other: Tree) -> None:
    tree.clear()
    tree.update(other)


def variant(tree: Tree) -> tuple[str, Any]:
    return (tree, None) if isinstance(tree, str) else next(iter(tree.items()))


def call_of(tree: Tree) -> Call:
    kind, fields = variant(tree)
    match kind:
        case "Function":
            name, options = variant(fields["function"])
            if _is_variant(options):
                member, options = variant(options)
                name = f"{name}.{member}"
            return Call(name, options, fields["input"])
        case "AnonymousFunction" | "PipeWithDtype":
            return Call(kind, fields.get("options"), fields["input"])
        case "Alias":
            return Call(kind, None, fields[:1])
        case "KeepName":
            return Call(kind, None, [fields])
        case "Agg":
            member, given = variant(fields)
            operand = given[0] if isinstance(given, list) else given if _is_variant(given) else given["input"]
            return Call(f"Agg.{member}", None, [operand])
        case "SortBy":
            return Call(kind, None, [fields["expr"], *fields["by"]])
        case "Over":
            return Call(kind, None, [fields["function"], *fields["partition_by"], *(fields["order_by"] or ())[:1]])
        case "Literal":
            return Call(f"Literal.{variant(fields)[0]}", None, [])
    inputs = [fields[name] for name in _OPERANDS.get(kind, ())]
    if kind == "BinaryExpr":
        return Call(f"Operator.{fields['op']}", None, inputs)
    if kind == "Eval":
        return Call(f"Eval.{variant(fields['variant'])[0]}", [fields["evaluation"]], inputs)
    if kind == "StructEval":
        return Call(kind, fields["evaluation"], inputs)
    return Call(kind, fields["dtype"] if kind == "Cast" else None if inputs else fields, inputs)


def _is_variant(value: Any) -> bool:
    """As against a record, whose fields are in lower case."""
    name = next(iter(value)) if isinstance(value, dict) and len(value) == 1 else value
    return isinstance(name, str) and name[:1].isupper()


def find(key: str, options: Any) -> Iterator[Any]:
    """Each value under this key, at any depth."""
    if isinstance(options, dict) and key in options:
        yield options[key]
    elif isinstance(options, dict | list):
        for value in options.values() if isinstance(options, dict) else options:
            yield from find(key, value)

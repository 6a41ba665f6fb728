"""Follows column names through a plan, so that an unknown one is reported before any work."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import polars as pl

from ..errors import InputError, brief
from ..operators.expressions import check_columns, outputs
from . import nodes

Names = list[str] | None  # None where only running can tell


def right_names(left: Sequence[str], right: Sequence[str], key: str) -> dict[str, str]:
    """What each of the right side's other columns is called in a join."""
    renamed = {name: f"{name}_right" if name in left else name for name in right if name != key}
    for old, new in renamed.items():
        if new != old and (new in left or new in right):
            raise InputError(f"both sides have {brief(old)}, and {brief(new)} is taken too: rename one with `select`")
    return renamed


def columns_of(node: nodes.Node, of_scan: Callable[[nodes.Scan], Names]) -> Names:
    if isinstance(node, nodes.Unary):
        return _of_unary(node, columns_of(node.child, of_scan))
    match node:
        case nodes.Scan():
            return of_scan(node) or None
        case nodes.Items(items):
            return (items.columns or None) if isinstance(items, pl.DataFrame) else None
        case nodes.Ready(flow):
            return None if flow.empty is None else flow.empty.columns or None
    assert isinstance(node, nodes.Join | nodes.Union)
    left, right = columns_of(node.left, of_scan), columns_of(node.right, of_scan)
    if isinstance(node, nodes.Union):
        return left and right and list(dict.fromkeys(left + right))
    check_columns([node.key], left)
    check_columns([node.key], right)
    if node.how in ("semi", "anti"):
        return left
    return left and right and [*left, *right_names(left, right, node.key).values()]


def _of_unary(node: nodes.Unary, names: Names) -> Names:
    check_columns(references(node), names)
    match node:
        case nodes.Compute():
            made = outputs(node.expressions)
            return made if not node.keep_others else names and made and list(dict.fromkeys(names + made))
        case nodes.Group():
            keys = outputs(node.keys)
            return None if keys is None else [*keys, *node.results]
        case nodes.Sessionize():
            return names and list(dict.fromkeys([*names, "session"]))
        case nodes.Filter() | nodes.Sort() | nodes.Distinct():
            return names
    return None


def references(node: nodes.Unary) -> list[pl.Expr]:
    """All that an operation reads by name."""
    match node:
        case nodes.Compute():
            return node.expressions
        case nodes.Filter():
            return [node.predicate]
        case nodes.Sort():
            return node.by
        case nodes.Sessionize():
            return [pl.col(name) for name in (*node.keys, node.time)]
        case nodes.Group():
            return [*node.keys, *(r.column for r in node.results.values() if isinstance(r.column, pl.Expr))]
    return []

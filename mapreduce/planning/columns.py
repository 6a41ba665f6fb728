"""Follows column names through a plan, so that an unknown one is reported before any work."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from ..errors import InputError, brief
from ..operators.aggregations import Aggregate
from ..operators.expressions import check_columns, outputs
from ..operators.near_texts import PAIR
from ..operators.rewriting import is_pattern, named
from . import nodes

Names = list[str] | None  # None where only running can tell


def right_names(left: Sequence[str], right: Sequence[str], keys: Sequence[str]) -> dict[str, str]:
    """What each of the right side's columns but its keys is called in a join."""
    others = [name for name in right if name not in keys]
    renamed = {name: f"{name}_right" if name in left else name for name in others}
    for old, new in renamed.items():
        if new != old and (new in left or new in others):
            raise InputError(f"both sides have {brief(old)}, and {brief(new)} is taken too: rename one")
    return renamed


def columns_of(node: nodes.Node, of_children: Sequence[Names]) -> Names:
    match node:
        case nodes.Unary():
            return _of_unary(node, of_children[0])
        case nodes.Items(items):
            return (items.columns or None) if isinstance(items, pl.DataFrame) else None
        case nodes.Ready(flow):
            return None if flow.empty is None else flow.empty.columns or None
        case nodes.Union():
            left, right = of_children
            return left and right and list(dict.fromkeys(left + right))
        case nodes.Nearest():
            left, right = of_children
            check_columns(node.on, left)
            check_columns(node.on, right)
            return left and right and [*left, *right_names(left, right, ()).values(), "distance"]
        case nodes.NearTexts():
            return list(PAIR)
        case nodes.Join():
            left, right = of_children
            check_columns(node.left_keys, left)
            check_columns(node.right_keys, right)
            if node.how in ("semi", "anti"):
                return left
            return left and right and [*left, *right_names(left, right, node.right_keys).values()]
    return None


def _check_patterns(node: nodes.Unary, names: Sequence[str]) -> None:
    """Polars would quietly read other columns in place of one that is named `*` or `^...$`."""
    for name in names:
        if name == "*" and isinstance(node, nodes.Group | nodes.Sort):  # elsewhere it is the usual way to say "all"
            is_read = any(each.meta.eq(pl.all()) for each in references(node))
        else:
            is_read = is_pattern(name) and any(str(pl.col(name)) in str(x) for x in references(node))
        if is_read:
            raise InputError(f"{brief(name)} is both a column's name and a pattern for names: rename that column first")


def _of_unary(node: nodes.Unary, names: Names) -> Names:
    check_columns(references(node), names)
    _check_patterns(node, names or ())
    match node:
        case nodes.Compute():
            made = outputs(node.expressions)
            return made if not node.keep_others else names and made and list(dict.fromkeys(names + made))
        case nodes.Group():
            return outputs([*node.keys, *(named(r.name) if isinstance(r, Aggregate) else r for r in node.results)])
        case nodes.Rename():
            return names and node.applied_to(names)
        case nodes.Drop():
            if names and set(names) <= set(node.names):
                raise InputError("drop would leave no column")
            return names and [name for name in names if name not in node.names]
        case nodes.Sessionize():
            return names and list(dict.fromkeys([*names, "session"]))
        case nodes.Filter() | nodes.Sort() | nodes.Distinct() | nodes.Explode() | nodes.Limit() | nodes.Sample():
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
            read = (result.column if isinstance(result, Aggregate) else result for result in node.results)
            return [*node.keys, *(each for each in read if isinstance(each, pl.Expr))]
        case nodes.Rename() | nodes.Drop():
            return list(map(named, node.names))
        case nodes.Explode() | nodes.Unnest():
            return [named(node.column)]
        case nodes.Distinct():
            return list(map(named, (*node.keys, *node.order_by)))
    return []

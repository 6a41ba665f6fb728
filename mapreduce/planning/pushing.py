"""Moves conditions toward the sources: the user's filters, and the keys that one side of a join tells the other of."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import polars as pl

from ..operators import expressions
from ..operators.key_filters import KeyFilter
from ..operators.rewriting import implied, with_names
from . import nodes
from .outline import SHARE, Outline

Origin = Callable[[str], str | None]


@dataclass(frozen=True)
class Conditions:
    filters: tuple[pl.Expr, ...] = ()  # in order, since an earlier one may guard a later
    keys: tuple[KeyFilter, ...] = ()  # these only save work, so they may be dropped

    @property
    def share(self) -> float:
        """Of the rows that meet them, at a guess."""
        return SHARE ** len(self.filters) * math.prod(own.share for own in self.keys)


def _below(predicate: pl.Expr, origin: Origin) -> pl.Expr | None:
    names = {name: found for name in expressions.inputs([predicate]) or () if (found := origin(name)) is not None}
    return with_names(predicate, names) if names and names.keys() == expressions.inputs([predicate]) else None


def through_step(outline: Outline, node: nodes.Unary, given: Conditions) -> tuple[Conditions, Conditions]:
    """Those for its child, and those that must wait for its result."""
    early: list[pl.Expr] = []
    late: list[pl.Expr] = []
    loses_values = isinstance(node, nodes.Explode)  # on which a condition might fail
    for predicate in given.filters:
        is_safe = expressions.cannot_fail(predicate) or not (late or loses_values)
        moved = _below(predicate, lambda name: outline.origin(node, name)) if is_safe else None
        (late if moved is None else early).append(predicate if moved is None else moved)
    origins, groups = (
        [outline.origin(node, own.column) for own in given.keys],
        isinstance(node, nodes.Group | nodes.Distinct),
    )
    pairs = list(zip(given.keys, origins, strict=True))
    keys = (
        replace(own, column=name, may_give_up=own.may_give_up and not groups) for own, name in pairs if name is not None
    )
    return Conditions(tuple(early), tuple(keys)), Conditions(
        tuple(late), tuple(own for own, name in pairs if name is None)
    )


def through_join(outline: Outline, node: nodes.Join, given: Conditions) -> tuple[Conditions, Conditions, Conditions]:
    """Those for the left side, for the right, and for the result."""
    origins = outline.origins(node, 0), outline.origins(node, 1)
    early: tuple[list[pl.Expr], list[pl.Expr]] = [], []
    late = []
    for predicate in given.filters:
        moved = [_below(predicate, own.get) if expressions.cannot_fail(predicate) else None for own in origins]
        if all(each is None for each in moved):
            late.append(predicate)
            weaker = [implied(predicate, own) for own in origins]
            moved = [None if each is None else _below(each, own.get) for each, own in zip(weaker, origins, strict=True)]
        for side, each in zip(early, moved, strict=True):
            side += [] if each is None else [each]
    if node.how in ("inner", "semi") and origins[0]:  # a key is as good on the one side as on the other
        origins = origins[0], origins[1] | dict(zip(node.left_keys, node.right_keys, strict=True))

    def keys(own: Mapping[str, str]) -> tuple[KeyFilter, ...]:
        return tuple(replace(each, column=own[each.column]) for each in given.keys if each.column in own)

    left_over = tuple(each for each in given.keys if not any(each.column in own for own in origins))
    left, right = (Conditions(tuple(filters), keys(own)) for filters, own in zip(early, origins, strict=True))
    return left, right, Conditions(tuple(late), left_over)

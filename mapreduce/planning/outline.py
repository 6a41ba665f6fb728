"""What can be told of a plan before any of it runs: what each step needs, what passes through it, and rough sizes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from ..formats.files import Files
from ..operators import expressions
from ..operators.rewriting import column_in, conjuncts
from ..shuffle.spills import weigh
from . import nodes
from .columns import Names, columns_of, references, right_names

Needed = set[str] | None  # None is every column
SHARE = 0.25  # of its rows that a condition leaves, at a guess


class Guess(NamedTuple):
    """It decides only which side of a join is computed first."""

    whole: float  # bytes, had no row been left out
    share: float = 1.0

    @property
    def size(self) -> float:
        return self.whole * self.share


def plus(needed: Needed, more: Sequence[pl.Expr]) -> Needed:
    read = expressions.inputs(more)
    return None if needed is None or read is None else needed | read


def in_use(node: nodes.Compute, wanted: Needed) -> list[pl.Expr]:
    """The expressions whose results are wanted, or that call the user's code."""
    made = expressions.outputs(node.expressions)
    if wanted is None or made is None or len(set(made)) < len(made):
        return node.expressions
    kept = [
        e for e, name in zip(node.expressions, made, strict=True) if name in wanted or expressions.calls_python([e])
    ]
    return kept or node.expressions[: not node.keep_others]


def copied(given: Sequence[pl.Expr]) -> dict[str, str]:
    """Each result that is just a column, with that column's name."""
    return {each.meta.output_name(): name for each in given if (name := column_in(each)) is not None}


class Outline:
    def __init__(self, files: Mapping[nodes.Scan, Files]) -> None:
        self._files = files
        self._guesses: dict[nodes.Node, Guess] = {}
        self._names: dict[nodes.Node, Names] = {}

    def columns(self, node: nodes.Node) -> Names:
        """An unknown column is reported. JSON Lines know theirs only once they have been opened."""
        if self._names.get(node) is None:
            for each in reversed(list(node.walk())):
                if self._names.get(each) is None:
                    given = self._files[each].columns() if isinstance(each, nodes.Scan) else None
                    self._names[each] = given or columns_of(each, [self._names[c] for c in each.children().values()])
        return self._names[node]

    def needs(self, node: nodes.Node, wanted: Needed) -> list[Needed]:
        """Of each of its children."""
        if isinstance(node, nodes.Union):
            return [wanted, wanted]
        if isinstance(node, nodes.Join):
            return self._needs_of_join(node, wanted)
        if isinstance(node, nodes.Nearest) and wanted is not None:  # a name on both sides must stay, for its suffix
            return [wanted | {name.removesuffix("_right") for name in wanted} | set(node.on)] * 2
        return [self._need(node, wanted)] if isinstance(node, nodes.Unary) else [None] * len(node.children())

    def _need(self, node: nodes.Unary, wanted: Needed) -> Needed:
        match node:
            case nodes.Compute():
                made, used = expressions.outputs(node.expressions), in_use(node, wanted)
                others = set() if not node.keep_others else None if wanted is None or made is None else wanted - {*made}
                return plus(others, used if self.columns(node.child) else node.expressions)
            case nodes.Group():
                return plus(set(), references(node))
            case nodes.Rename() | nodes.Drop() if self.columns(node.child):
                found = (self.origin(node, name) for name in (self.columns(node) or () if wanted is None else wanted))
                return {name for name in found if name is not None}
            case nodes.Apply() | nodes.MapBatches() | nodes.MapReduce() | nodes.Distinct(keep=None):
                return None
            case nodes.Sample():  # its rows must not depend on what is done with them
                return None
            case nodes.Sessionize() if wanted is not None:
                wanted = wanted - {"session"}
        return plus(wanted, references(node))

    def _needs_of_join(self, node: nodes.Join, wanted: Needed) -> list[Needed]:
        keys, names = (set(node.left_keys), set(node.right_keys)), self.names_in_join(node)
        if wanted is None:
            return [None, keys[1] if node.how in ("semi", "anti") else None]
        if names is None:  # a name that both sides have must stay on both, or the right one would not get its suffix
            wanted = wanted | {name.removesuffix("_right") for name in wanted}
            return [wanted | keys[0], keys[1] | (set() if node.how in ("semi", "anti") else wanted)]
        left = wanted & set(self.columns(node.left) or ())
        return [left | keys[0], {old for old, new in names.items() if new in wanted} | keys[1]]

    def names_in_join(self, node: nodes.Join) -> dict[str, str] | None:
        """What the right side's other columns are called in the result."""
        left, right = self.columns(node.left), self.columns(node.right)
        if not left or not right:
            return None
        return {} if node.how in ("semi", "anti") else right_names(left, right, node.right_keys)

    def origin(self, node: nodes.Unary, name: str) -> str | None:
        """The child's column that this one is, if choosing rows by it before the step is as good as after."""
        match node:
            case nodes.Compute() if not expressions.has_windows(node.expressions):
                made = expressions.outputs(node.expressions)
                is_kept = node.keep_others and made is not None and name not in made
                return name if is_kept else made and copied(node.expressions).get(name)  # type: ignore[return-value]
            case nodes.Rename():
                sources = {new: old for old, new in node.names.items()}
                return sources.get(name, None if name in node.names else name)
            case nodes.Group():
                return copied(node.keys).get(name)
            case nodes.Drop() if name not in node.names:
                return name
            case nodes.Explode() | nodes.Unnest() if name != node.column and name in (self.columns(node.child) or ()):
                return name
            case nodes.Distinct(approximate=False) if self.columns(node.child) and name in (node.keys or [name]):
                return name
            case nodes.Sort(limit=None):
                return name
        return None

    def origins(self, node: nodes.Join, side: int) -> dict[str, str]:
        """As `origin`, for the columns that come from one side. There are none if a row can be made without it."""
        if node.how in (("right", "full"), ("left", "full", "semi", "anti"))[side]:
            return {}
        if side == 0:
            return {name: name for name in self.columns(node.left) or ()}
        return {new: old for old, new in (self.names_in_join(node) or {}).items()}

    def shared(self, root: nodes.Node, needed: Needed) -> dict[nodes.Node, Needed]:
        """The steps that are used twice, and are worth computing only once, with the columns that any use needs."""
        wanted, uses, found = {root: needed}, Counter[nodes.Node](), {}
        for node in root.walk():
            if uses[node] > 1 and not self._is_only_read(node):
                found[node] = wanted[node]
            for child, own in zip(node.children().values(), self.needs(node, wanted[node]), strict=True):
                before = wanted.get(child, set())
                wanted[child] = None if own is None or before is None else before | own
                uses[child] += 1 if node in found else max(uses[node], 1)
        return found

    def _is_only_read(self, node: nodes.Node) -> bool:
        """Each use then reads just its own columns and rows, which costs less than keeping them all."""
        if isinstance(node, nodes.Compute):
            return len(copied(node.expressions)) == len(node.expressions) and self._is_only_read(node.child)
        if isinstance(node, nodes.Rename | nodes.Drop):
            return self._is_only_read(node.child)
        return self._files[node].is_columnar if isinstance(node, nodes.Scan) else not node.children()

    def guess(self, node: nodes.Node) -> Guess:
        if node not in self._guesses:
            self._guesses[node] = self._guess(node)
        return self._guesses[node]

    def _guess(self, node: nodes.Node) -> Guess:
        given = [self.guess(child) for child in node.children().values()]
        match node:
            case nodes.Scan():
                return Guess(sum(source.expanded_size for source in self._files[node].sources))
            case nodes.Items():
                return Guess(weigh(node.items))
            case nodes.Ready():
                return Guess(node.flow.size)
            case nodes.Union():
                return Guess(given[0].size + given[1].size)
            case nodes.Join(how="inner" | "semi"):
                whole = given[0].whole if node.how == "semi" else max(given[0].whole, given[1].whole)
                return Guess(whole, given[0].share * given[1].share)
            case nodes.Join():
                return max(given, key=lambda each: each.size) if node.how != "anti" else given[0]
            case nodes.Filter():
                return Guess(given[0].whole, given[0].share * SHARE ** len(conjuncts(node.predicate)))
            case nodes.Group(keys=[]) | nodes.Limit() | nodes.Sort(limit=int()):
                return Guess(given[0].whole, given[0].share * SHARE**5)
            case nodes.Group() | nodes.Distinct():
                return Guess(given[0].whole / 2, given[0].share)
            case nodes.Sample():
                return Guess(given[0].whole, given[0].share * node.fraction)
        return given[0]

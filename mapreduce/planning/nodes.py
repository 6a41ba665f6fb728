"""What a dataset is: a graph of operations, none of which has run."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

import polars as pl

from ..errors import InputError, brief
from ..execution.report import Report
from ..formats.reader import Options
from ..io.finding import Found, find_files
from ..io.paths import PathLike
from ..operators.aggregations import Aggregate
from .flow import Flow

Function = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Node:
    def children(self) -> dict[str, Node]:
        return {name: child for name, child in vars(self).items() if isinstance(child, Node)}

    def walk(self) -> Iterator[Node]:
        """Each once, and before any that it is made from."""
        every, users = [self], Counter[Node]()
        for node in every:
            for child in node.children().values():
                every += [child] * (not users[child])
                users[child] += 1
        ready = [self]
        while ready:
            yield (node := ready.pop())
            for child in reversed(node.children().values()):
                users[child] -= 1
                ready += [child] * (not users[child])


@dataclass(frozen=True, eq=False)
class Scan(Node):
    paths: tuple[PathLike, ...]
    options: Options
    streams: dict[str, Any] = field(default_factory=dict)
    files: Any = None  # a `Files`, if they have been found already

    def find(self) -> list[Found]:
        return [find_files(os.fspath(path)) for path in self.paths]


@dataclass(frozen=True, eq=False)
class Items(Node):
    items: Any  # a list, or a frame


@dataclass(frozen=True, eq=False)
class Ready(Node):
    """Data that tasks can read as it is: the result of `persist`, or the edges of a graph."""

    flow: Flow
    inputs: tuple[str, ...]  # the files that it came from
    lineage: Any = None  # a `Lineage`, if a job made it
    cluster: str | None = None  # that holds it, and where a job that reads it runs by default
    restore: Callable[[], None] | None = None  # if no job made it: renews its tasks after a node is lost
    digest: Callable[[], str] | None = None  # of its rows, if they are not in chunks
    report: Report | None = None  # if it is kept at a path: what its jobs counted
    remark: str = ""  # for `explain`
    held: Any = None  # what keeps its files from being removed


@dataclass(frozen=True, eq=False)
class Unary(Node):
    child: Node


@dataclass(frozen=True, eq=False)
class Apply(Unary):
    kind: str
    function: Function


@dataclass(frozen=True, eq=False)
class MapBatches(Unary):
    function: Function


@dataclass(frozen=True, eq=False)
class MapReduce(Unary):
    functions: tuple[Function | None, ...]  # in the order of `classic.Functions`
    partitions: int | None


@dataclass(frozen=True, eq=False)
class Compute(Unary):
    expressions: list[pl.Expr]
    keep_others: bool


@dataclass(frozen=True, eq=False)
class Filter(Unary):
    predicate: pl.Expr


@dataclass(frozen=True, eq=False)
class Sort(Unary):
    by: list[pl.Expr]
    descending: tuple[bool, ...]
    limit: int | None


@dataclass(frozen=True, eq=False)
class Distinct(Unary):
    approximate: bool
    keep: str | None = None  # with one, whole rows are kept
    keys: tuple[str, ...] = ()
    order_by: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Sessionize(Unary):
    keys: tuple[str, ...]
    time: str
    gap: timedelta


@dataclass(frozen=True, eq=False)
class Rename(Unary):
    names: dict[str, str]

    def applied_to(self, columns: list[str]) -> list[str]:
        made = [self.names.get(name, name) for name in columns]
        for name in (name for name, count in Counter(made).items() if count > 1):
            raise InputError(f"rename would give two columns the name {brief(name)}")
        return made


@dataclass(frozen=True, eq=False)
class Drop(Unary):
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Explode(Unary):
    column: str


@dataclass(frozen=True, eq=False)
class Unnest(Unary):
    column: str


@dataclass(frozen=True, eq=False)
class Sample(Unary):
    fraction: float
    seed: int


@dataclass(frozen=True, eq=False)
class Limit(Unary):
    count: int


@dataclass(frozen=True, eq=False)
class Group(Unary):
    keys: list[pl.Expr]
    results: list[Aggregate | pl.Expr]


@dataclass(frozen=True, eq=False)
class Join(Node):
    left: Node
    right: Node
    left_keys: tuple[str, ...]
    right_keys: tuple[str, ...]
    how: str
    strategy: str
    hot_keys: list[Any] | None


@dataclass(frozen=True, eq=False)
class Nearest(Node):
    left: Node
    right: Node
    on: tuple[str, ...]
    k: int
    metric: str


@dataclass(frozen=True, eq=False)
class NearTexts(Node):
    """Pairs of the texts in the one column of each side, with their edit distance. A pair may repeat."""

    left: Node
    right: Node
    max_edits: int


@dataclass(frozen=True, eq=False)
class Union(Node):
    left: Node
    right: Node


def substituted(root: Node, for_leaf: Callable[[Any], Node]) -> Node:
    new: dict[Node, Node] = {}
    for node in reversed(list(root.walk())):
        children: dict[str, Any] = {name: new[child] for name, child in node.children().items()}
        new[node] = replace(node, **children) if children else for_leaf(node)
    return new[root]

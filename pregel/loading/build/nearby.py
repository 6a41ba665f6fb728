"""Looks up the vertices that some edges name. Of what lies on the nodes, it copies only their items."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from mapreduce.toolkit.data import Array, SharedArray

from ...storage.ids import Ids, distinct_in
from ...storage.marks import Marks
from ...storage.partitions import Partition
from .renumbering import Renumbering

if TYPE_CHECKING:
    import polars as pl


class Nearby:
    def __init__(self, ends: Iterable[Array]) -> None:
        """They are read only if something lies on the nodes."""
        self._ends, self._copies = ends, dict[Any, Any]()

    @classmethod
    def of(cls, part: Partition) -> Nearby:
        return cls(chain(map(np.arange, [part.first], [part.last]), part.outward.others.pieces()))

    @cached_property
    def _named(self) -> Renumbering:
        named = distinct_in(self._ends)
        return Renumbering(Marks(named), int(named.max(initial=0)) + 1)

    def _places(self, vertices: Array) -> Array:
        """With all the named ones removed, a number falls by one more than its place among them."""
        return vertices - self._named[vertices] - 1

    def items(self, array: SharedArray, vertices: Array) -> Array:
        """Of an array with one for each vertex."""
        if id(array) not in self._copies:
            self._copies[id(array)] = array.take(self._named.marks.numbers) if array.as_joined else array.view()
        return self._copies[id(array)][self._places(vertices) if array.as_joined else vertices]

    def ids(self, ids: Ids, vertices: Array) -> pl.Series:
        if id(ids) not in self._copies:
            self._copies[id(ids)] = (ids.among(self._named.marks.numbers) if ids.is_joined else ids).series()
        return self._copies[id(ids)].gather(self._places(vertices) if ids.is_joined else vertices)

    def answers(self, marks: Marks, question: Callable[[Array], Array], vertices: Array) -> Array:
        """To a question that reads some marks."""
        if not marks.is_spread:
            return question(vertices)
        if (key := (id(marks), question.__name__)) not in self._copies:
            self._copies[key] = question(self._named.marks.numbers)
        return self._copies[key][self._places(vertices)]

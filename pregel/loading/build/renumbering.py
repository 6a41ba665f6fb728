"""A graph's ids with some added or some removed, and the dense numbers that the others then have."""

from __future__ import annotations

import bisect
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mapreduce.toolkit.data import Array
from mapreduce.toolkit.running import Execution, run_stage

from ...compiler.kernels import Kernel
from ...storage.ids import Ids
from ...storage.marks import Marks
from .numbering import joined, ranges_of

__native__ = True


def _move(marks: Array, firsts: Array, shift: int, step: int, numbers: Array, count: int) -> None:
    for at in range(count):
        low, high = firsts[numbers[at] >> shift], firsts[(numbers[at] >> shift) + 1]
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if marks[middle] <= numbers[at] else (low, middle)
        numbers[at] += step * low


@dataclass(frozen=True)
class Renumbering:
    """Stands for an array of each old vertex's new number, but takes room only for the changes."""

    marks: Marks  # the old numbers that were removed, or that an added id comes just before
    size: int  # of the old list
    added: Ids | None = None

    @cached_property
    def _index(self) -> tuple[Array, int]:
        """How many marks come before each block of numbers, and the bits of a block."""
        shift = (self.size // (4 * len(self.marks) + 1024)).bit_length()
        return self.marks.before(np.arange((self.size >> shift) + 2) << shift), shift

    def __getitem__(self, old: Any) -> Array:
        numbers, step = np.array(old, np.int64, order="C"), -1 if self.added is None else 1
        if self.marks.is_spread:
            numbers += step * self.marks.before(numbers.reshape(-1), "right").reshape(numbers.shape)
        elif len(self.marks):
            Kernel(_move)(self.marks.numbers, *self._index, step, numbers.reshape(-1), numbers.size)
        return numbers

    def places(self, which: Array) -> Array:
        """Of some of the added ids, in the new list."""
        return self.marks.at(which) + which

    def old_range(self, first: int, last: int) -> range:
        """After additions, the old vertices among these new ones."""
        added, place = range(len(self.marks)), lambda at: self.places(np.array([at]))[0]
        return range(*(bound - bisect.bisect_left(added, bound, key=place) for bound in (first, last)))


def _without(ids: Ids, first: int, last: int, removed: Marks) -> Ids:
    own, kept = ids.part(first, last), np.ones(last - first, bool)
    kept[removed.between(first, last) - first] = False
    return Ids.of_series(own.series().filter(kept)) if ids.is_text else Ids.of_integers(own.numbers[kept])


def merged_range(ids: Ids, first: int, last: int, added: Ids) -> tuple[Ids, Array]:
    """Also gives the old number that each added id comes before."""
    merged = Ids.sorted_union([ids.part(first, last), added])
    return Ids(*merged.arrays()), first + merged.positions(added) - np.arange(len(added))


def _with(ids: Ids, first: int, last: int, added: Ids) -> tuple[Ids, Array]:
    """Takes those that come before the next range."""
    cuts = (added.count_before(ids.part(at, at + 1)[0]) if 0 < at < len(ids) else None for at in (first, last))
    return merged_range(ids, first, last, added.part(*slice(*cuts).indices(len(added))[:2]))


def without(ids: Ids, removed: Marks, plan: Execution) -> tuple[Ids, Renumbering]:
    ranges = ranges_of(ids, len(ids), plan)
    tasks = [(ids, *own, removed.for_range(*own)) for own in ranges]
    shards = run_stage(plan, "Removing ids", _without, tasks) if len(tasks) > 1 else [_without(*tasks[0])]
    return joined(shards, plan), Renumbering(removed, len(ids))


def with_added(ids: Ids, added: Ids, plan: Execution) -> tuple[Ids, Renumbering]:
    """`added` is sorted, and has none of the others."""
    tasks = [(ids, *own, added) for own in ranges_of(ids, len(ids) + len(added), plan)]
    done = run_stage(plan, "Adding ids", _with, tasks) if len(tasks) > 1 else [_with(*tasks[0])]
    shards, marks = zip(*done, strict=True)
    return joined(shards, plan), Renumbering(Marks(np.concatenate(marks)), len(ids), added)

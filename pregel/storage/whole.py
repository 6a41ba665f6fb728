"""All of a graph's edges as one set of rows, for a program that `reads_edges`.

On one machine nothing is copied: the partitions' arrays are mapped side by side. Each must begin on a page, so there
are gaps between them, and every row has an end of its own.
"""

from __future__ import annotations

import itertools
import mmap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mapreduce.toolkit.data import Array, SharedArray, side_by_side

from .edges import Edges, open_edges
from .partitions import Adjacency, Partition


def _places(sides: Sequence[Adjacency]) -> list[int]:
    """Where each partition's edges begin, and where the last one's end."""
    return [0, *itertools.accumulate(-(-len(side.others) // mmap.PAGESIZE) * mmap.PAGESIZE for side in sides)]


def _bounds(sides: Sequence[Adjacency]) -> SharedArray:
    """Each row's start and then its end, so that both are in one cache line."""
    bounds = SharedArray(np.int64)
    for side, place in zip(sides, _places(sides), strict=False):
        starts = side.starts.view()
        pairs = np.empty((len(starts) - 1, 2), np.int64)
        np.add(starts[:-1], place, out=pairs[:, 0])
        np.add(starts[1:], place, out=pairs[:, 1])
        bounds.append(pairs.reshape(-1))
    bounds.append(np.zeros(4, np.int64))  # or a graph with no vertices would give arrays of another type
    return bounds


class Whole(NamedTuple):
    parts: Sequence[Partition]
    bounds: Sequence[SharedArray] = ()  # outward, and inward unless that is the same; if there are several parts

    @classmethod
    def of(cls, parts: Sequence[Partition]) -> Whole:
        whole = cls(parts)
        return whole if len(parts) == 1 else cls(parts, list(map(_bounds, whole._sides())))

    def _sides(self) -> list[list[Adjacency]]:
        outward, inward = [part.outward for part in self.parts], [part.inward for part in self.parts]
        return [outward] if outward[0] is inward[0] else [outward, inward]

    def open(self) -> list[tuple[Edges, list[Array]]]:
        """The edges and their attributes' codes, outward and inward."""
        for part in self.parts:
            part.verify()
        opened = list(itertools.starmap(_open, itertools.zip_longest(self._sides(), self.bounds)))
        return [opened[0], opened[-1]]


def _open(sides: list[Adjacency], bounds: SharedArray | None) -> tuple[Edges, list[Array]]:
    if bounds is None:
        return open_edges(sides[0]), [column.view() for column in sides[0].columns]
    columns, pairs = zip(*(side.arrays()[1:] for side in sides), strict=True), bounds.view()
    others, *rest = (side_by_side(arrays, _places(sides)) for arrays in columns)
    return Edges(pairs[::2], others, None if sides[0].weights is None else rest.pop(0), pairs[1::2]), rest

"""A worker's own copy of its partition's edges, which it makes when the program first changes them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from mapreduce.toolkit.data import SharedArray, side_by_side

from ..compiler.kernels import Kernel
from ..compiler.primitives import Array
from ..storage.edges import IN, OUT, Edges
from ..storage.editing import PADDING, EditableRows
from ..storage.partitions import Adjacency, Partition
from .protocol import Assignment, Edits

__native__ = True

LOOPS, REPEATS = 0, 1


class RowEdits(NamedTuple):
    """In one direction. A row is a vertex of the partition, and a key is the other end."""

    cut_rows: Array
    cut_keys: Array
    new_rows: Array
    new_keys: Array
    weights: Array


class Edited(NamedTuple):
    partition: Partition
    self_loops: int
    duplicates: int
    isolated: int
    lowest_weight: float


def _count(edges: Edges, first: int, size: int, directed: bool, counts: Array) -> None:
    loops = repeats = 0
    for row in range(size):
        before = -1
        for at in range(edges.start(row), edges.stop(row)):
            loops += edges.others[at] == first + row
            repeats += (edges.others[at] == before) & (directed | (first + row <= before))
            before = edges.others[at]
    counts[LOOPS], counts[REPEATS] = loops, repeats


class EditedEdges:
    def __init__(self, job: Assignment) -> None:
        self._job, part = job, job.partition
        self._weighted = part.outward.weights is not None
        self._rows = {OUT: self._copy(part.outward)} | ({IN: self._copy(part.inward)} if job.directed else {})

    def _copy(self, side: Adjacency) -> EditableRows:
        """In memory, a page is copied only when it changes."""
        (starts, *arrays), folder = side.arrays(), self._job.folder
        columns = [each.view() if folder else side_by_side([each], [0, len(each) + PADDING]) for each in arrays]
        return EditableRows(starts.view(), columns, self._weighted, folder)

    def edges(self, way: int) -> Edges:
        rows = self._rows.get(way, self._rows[OUT])
        return Edges(rows.starts, rows.columns[0], rows.columns[1] if self._weighted else None, rows.ends)

    def codes(self, way: int) -> list[Array]:
        return self._rows.get(way, self._rows[OUT]).columns[1 + self._weighted :]

    def incident(self, vertices: Array) -> Array:
        """The edges at these vertices of the partition, as in `Edits.cut`."""
        found = [np.empty((3, 0), np.int64)]
        for way, rows in self._rows.items():
            counts = rows.ends[vertices] - rows.starts[vertices]
            places = np.repeat(rows.starts[vertices] - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
            own, others = np.repeat(vertices.astype(np.int64), counts), rows.columns[0][places].astype(np.int64)
            ends = own + self._job.partition.first, others
            found.append(np.array([*(ends if way == OUT else ends[::-1]), rows.count(own, others)]))
        return np.concatenate(found, axis=1)

    def copies(self, sources: Array, targets: Array) -> Array:
        """Of edges from vertices of the partition."""
        return self._rows[OUT].count(sources - self._job.partition.first, targets)

    def _arcs(self, way: int, ends: Array, *others: Array) -> list[Array]:
        """The rows, the keys and the others of those edges that this partition lists in one direction."""
        first, last, columns = (
            self._job.partition.first,
            self._job.partition.last,
            [*ends[:: 1 if way == OUT else -1], *others],
        )
        if not self._job.directed:
            proper = ends[0] != ends[1]
            columns = [np.concatenate((a, b[proper])) for a, b in zip(columns, [*ends[::-1], *others], strict=True)]
        own = (columns[0] >= first) & (columns[0] < last)
        return [columns[0][own] - first, *(column[own] for column in columns[1:])]

    def apply(self, edits: Edits) -> dict[int, RowEdits]:
        """Gives what was done in each direction."""
        nulls: list[Any] = [attribute.null for attribute in self._job.edge_attributes]
        done = {}
        for way, rows in self._rows.items():
            own = done[way] = RowEdits(*self._arcs(way, edits.cut[:2]), *self._arcs(way, edits.added, edits.weights))
            rows.remove(own.cut_rows, own.cut_keys)
            rows.add(own.new_rows, own.new_keys, own.weights, [own.new_keys, *[own.weights] * self._weighted, *nulls])
        return done

    def as_partition(self) -> Edited:
        part, sides, has_edges, counts = self._job.partition, [], False, np.zeros(2, np.int64)
        Kernel(_count)(self.edges(OUT), part.first, part.last - part.first, self._job.directed, counts)
        lowest = np.inf if self._weighted else 1.0
        for way, rows in self._rows.items():
            starts, shared = rows.packed_starts(), [SharedArray(each.dtype, self._job.folder) for each in rows.columns]
            for piece in rows.pieces(starts):
                for array, column in zip(shared, piece, strict=True):
                    array.append(column)
                if way == OUT and self._weighted:
                    lowest = float(piece[1].min(initial=lowest))
            has_edges = has_edges | (np.diff(starts) > 0)
            sides.append(part.outward.like(SharedArray.of(starts, self._job.folder), shared))
        new = Partition(part.first, part.last, sides[0], sides[-1])
        return Edited(new, int(counts[LOOPS]), int(counts[REPEATS]), int(np.count_nonzero(~has_edges)), lowest)

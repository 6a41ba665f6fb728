"""A loaded graph."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash

from mapreduce.arrays import Array
from mapreduce.execution import Execution
from mapreduce.stages import run_stage

from .ids import Ids
from .partitions import COPY_ROWS, Partition, balance, cut_partition

if TYPE_CHECKING:
    from mapreduce import Dataset


@dataclass(frozen=True)
class Description:
    """What a graph holds, and what became of each row of its input."""

    num_vertices: int
    num_edges: int
    directed: bool
    weighted: bool
    id_type: str  # "integer" or "text"
    rows_read: int  # bad ones too; not comments, blank lines or headers
    rows_skipped: int
    duplicates: int  # rows that repeat an earlier edge, whether or not they were kept
    self_loops: int  # rows from a vertex to itself, whether or not they were kept
    isolated_vertices: int
    lowest_weight: float | None  # None if there are no edges


class Graph:
    """Vertices and edges, ready for `pregel.run`. Made by `pregel.read` or `Graph.from_edges`."""

    def __init__(
        self, ids: Ids, partitions: list[Partition], costs: Array, description: Description, inputs: list[str]
    ) -> None:
        self._ids, self._partitions, self._costs = ids, partitions, costs
        self._description, self._inputs = description, inputs

    @classmethod
    def from_edges(
        cls,
        edges: Any,
        *,
        directed: bool = True,
        vertices: Any = None,
        duplicates: str = "keep",
        self_loops: str = "keep",
        **execution: Any,
    ) -> Graph:
        """Build a graph from edges in memory.

        Parameters
        ----------
        edges : tuples, a NumPy array, a pandas, Polars or Arrow table, or a `mapreduce.Dataset`
            Its first columns are the source, the target and, if there is a third, the weight.
        directed, vertices, duplicates, self_loops, **execution
            As for `pregel.read`.

        Raises
        ------
        InputError
            If an id is missing, the ids mix integers with text, or a weight is not a number.

        Examples
        --------
        >>> Graph.from_edges([("Ann", "Bob"), ("Bob", "Cy")]).ids
        ['Ann', 'Bob', 'Cy']
        """
        from .loading.tables import from_edges

        return from_edges(edges, directed, vertices, duplicates, self_loops, execution)

    @property
    def num_vertices(self) -> int:
        return self._description.num_vertices

    @property
    def num_edges(self) -> int:
        """An undirected edge counts once."""
        return self._description.num_edges

    @property
    def directed(self) -> bool:
        return self._description.directed

    @property
    def ids(self) -> list[Any]:
        """The ids in order, as a new list."""
        return self._ids.to_list()

    def describe(self) -> Description:
        """Counts of what the graph holds, and of the rows that were read, skipped or repeated."""
        return self._description

    def edges(self) -> Dataset:
        """A `mapreduce.Dataset` of ``source``, ``target`` and ``weight``. An undirected edge appears once."""
        from .edge_table import edge_table

        return edge_table(self._ids, self._partitions, self.directed, self._inputs)

    def __repr__(self) -> str:
        kind = "directed" if self.directed else "undirected"
        weights = ", weighted" if self._description.weighted else ""
        return f"<Graph: {self.num_vertices:,} vertices, {self.num_edges:,} edges, {kind}{weights}>"

    @cached_property
    def _digest(self) -> str:
        """Of the ids and the edges, however they are partitioned."""
        degrees, others, weights = (xxhash.xxh3_128() for _ in range(3))
        for edges in (part.outward for part in self._partitions):
            degrees.update(np.diff(edges.starts.view()).data)
            for digest, array in zip((others, weights), edges.arrays()[1:], strict=False):
                for at in range(0, len(array), COPY_ROWS):
                    digest.update(array.read(at, at + COPY_ROWS).data)
        ids = [xxhash.xxh3_128(array.view().data) for array in self._ids.arrays()]
        digests = b"".join(digest.digest() for digest in (*ids, degrees, others, weights))
        return xxhash.xxh3_128_hexdigest(digests + bytes([self.directed]))

    def _matrix(self, weighted: bool) -> Any:
        from .matrices import adjacency_matrix

        return adjacency_matrix(self._partitions, weighted)

    def _partitioned(self, execution: Execution) -> list[Partition]:
        """One partition for each worker. A new layout replaces the old, so the edges are held once."""
        partitions, count = self._partitions, execution.pool().size
        if len(partitions) != count:
            folder = execution.folder_for(self.num_edges * (24 if self._description.weighted else 8))
            ranges = itertools.pairwise(balance(self._costs, self.num_vertices, count))
            tasks = [(partitions, first, last, folder) for first, last in ranges]
            partitions = self._partitions = run_stage(execution, "Partitioning", cut_partition, tasks)
        return partitions

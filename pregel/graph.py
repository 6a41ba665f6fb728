"""A loaded graph."""

from __future__ import annotations

import itertools
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash

from mapreduce.arrays import Array
from mapreduce.execution import Execution
from mapreduce.io.output import PathLike
from mapreduce.stages import run_stage

from .description import Description
from .ids import Ids
from .notebooks import html_table
from .partitions import COPY_ROWS, Partition, balance, cut_partition, view_partition

if TYPE_CHECKING:
    from mapreduce import Dataset


class Graph:
    """Vertices and edges, ready for `pregel.run`. Made by `pregel.read` or `Graph.from_edges`."""

    def __init__(
        self, ids: Ids, partitions: list[Partition], costs: Array, description: Description, inputs: list[str]
    ) -> None:
        self._ids, self._partitions, self._costs = ids, partitions, costs
        self._description, self._inputs = description, inputs
        self._saved = partitions[0] if partitions[0].outward.others.is_stored else None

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

    @classmethod
    def from_networkx(
        cls,
        graph: Any,
        *,
        weight: str | None = "weight",
        duplicates: str = "keep",
        self_loops: str = "keep",
        **execution: Any,
    ) -> Graph:
        """Build a graph from a networkx one, with its direction, parallel edges and isolated nodes.

        Parameters
        ----------
        graph : networkx graph
            Its nodes must be all integers or all text.
        weight : str or None
            The attribute that holds the weights, if any edge has it. It is 1 where it is absent.
        """
        from .interop import edges_of_networkx

        edges, directed, vertices = edges_of_networkx(graph, weight)
        policies: dict[str, Any] = {"duplicates": duplicates, "self_loops": self_loops}
        return cls.from_edges(edges, directed=directed, vertices=vertices, **policies, **execution)

    @classmethod
    def from_scipy(
        cls,
        matrix: Any,
        *,
        directed: bool = True,
        ids: Any = None,
        duplicates: str = "keep",
        self_loops: str = "keep",
        **execution: Any,
    ) -> Graph:
        """Build a graph with an edge from `i` to `j` for each entry of a square matrix, sparse or dense.

        Parameters
        ----------
        directed : bool
            If not, the matrix must be symmetric or triangular.
        ids : sequence, optional
            Of its rows. By default their numbers, from 0.

        Examples
        --------
        >>> Graph.from_scipy([[0, 2], [0, 0]], ids=["a", "b"]).edges().collect()
        [{'source': 'a', 'target': 'b', 'weight': 2.0}]
        """
        from .interop import edges_of_matrix

        edges, vertices = edges_of_matrix(matrix, directed, ids)
        policies: dict[str, Any] = {"duplicates": duplicates, "self_loops": self_loops}
        return cls.from_edges(edges, directed=directed, vertices=vertices, **policies, **execution)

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

    def to_scipy(self) -> Any:
        """A `scipy.sparse.csr_array` of the weights, with rows in the order of `ids`. Parallel edges are added up."""
        matrix = self._matrix(weighted=True)
        matrix.sum_duplicates()
        return matrix

    def to_networkx(self) -> Any:
        """A networkx graph, which is a multigraph only if there are parallel edges."""
        from .interop import to_networkx

        return to_networkx(self)

    def save(self, path: PathLike) -> None:
        """Write a file that `pregel.read` opens at once, at any size. It replaces only an earlier saved graph."""
        from .saved import save

        save(self, path)

    def _repr_html_(self) -> str:
        return html_table(repr(self)[1:-1], [], self._description._lines()[2:])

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

    def _check_saved(self) -> None:
        """All of its file, now."""
        for side in (self._saved.outward, self._saved.inward) if self._saved else ():
            for array in (*self._ids.arrays(), *side.arrays()):
                array.view()

    def _matrix(self, weighted: bool) -> Any:
        from .matrices import adjacency_matrix

        return adjacency_matrix(self._partitions, weighted)

    def _partitioned(self, execution: Execution) -> list[Partition]:
        """One partition for each worker. A new layout replaces the old, so the edges are held once."""
        partitions, count = self._partitions, execution.pool().size
        if len(partitions) != count:
            ranges = itertools.pairwise(balance(self._costs, self.num_vertices, count))
            if self._saved:
                partitions = [view_partition(self._saved, first, last) for first, last in ranges]
            else:
                folder = execution.folder_for(self.num_edges * (24 if self._description.weighted else 8))
                tasks = [(partitions, first, last, folder) for first, last in ranges]
                partitions = run_stage(execution, "Partitioning", cut_partition, tasks)
            self._partitions = partitions
        return partitions

"""A loaded graph."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from mapreduce.arrays import Array
from mapreduce.errors import Error
from mapreduce.execution import Execution
from mapreduce.io.uris import PathLike
from mapreduce.segments import any_lost
from mapreduce.stages import recomputing, run_stage

from .description import Description
from .digests import digest_on
from .ids import Ids
from .notebooks import html_table
from .partitions import Partition, balance, cut_partition, overlapping, view_partition

if TYPE_CHECKING:
    from mapreduce import Dataset


class Graph:
    """Vertices and edges, ready for `pregel.run`. Made by `pregel.read` or `Graph.from_edges`."""

    def __init__(
        self,
        ids: Ids,
        partitions: list[Partition],
        costs: Array,
        description: Description,
        inputs: list[str],
        cluster: str | None = None,
    ) -> None:
        self._ids, self._partitions, self._costs = ids, partitions, costs
        self._description, self._inputs, self._cluster = description, inputs, cluster
        self._saved = partitions[0] if partitions[0].outward.others.is_stored else None
        self._reload: Callable[[], Graph] | None = None  # from its source, if a cluster holds it
        self._known_digest: str | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_reload": None}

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

        return edge_table(self)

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

        recomputing(lambda: save(self, path), self._restore)

    def _repr_html_(self) -> str:
        return html_table(repr(self)[1:-1], [], self._description._lines()[2:])

    def __repr__(self) -> str:
        kind = "directed" if self.directed else "undirected"
        weights = ", weighted" if self._description.weighted else ""
        return f"<Graph: {self.num_vertices:,} vertices, {self.num_edges:,} edges, {kind}{weights}>"

    def _digest(self, execution: Execution | None = None) -> str:
        """Of the ids and the edges, however they are partitioned. A cluster's workers read their own."""

        def digest() -> str:
            plan = execution if execution and execution.cluster and (self._cluster or self._saved) else None
            return digest_on(plan, self._ids, self._partitioned(plan) if plan else self._partitions, self.directed)

        self._known_digest = self._known_digest or recomputing(digest, self._restore)
        return self._known_digest

    def _restore(self) -> None:
        """If some of its edges went with a node, get them again from where they came."""
        far = [part for part in self._partitions if part.is_far]
        for part in far:
            if any_lost(part.tiles):
                part.tiles.clear()
        if not any_lost(far):
            return
        if self._saved:
            self._partitions = [self._saved]
        elif self._reload is None:
            raise Error("a graph that a program changed was lost with a node: run the program again, and save it")
        else:
            again = self._reload()
            if again._digest() != self._digest():
                raise Error("part of the graph was lost with a node, and its source has changed since it was read")
            self._partitions = again._partitions

    def _check_saved(self) -> None:
        """All of its file, now."""
        for side in (self._saved.outward, self._saved.inward) if self._saved else ():
            for array in (*self._ids.arrays(), *side.arrays()):
                array.view()

    def _matrix(self, weighted: bool) -> Any:
        from .matrices import adjacency_matrix

        return recomputing(lambda: adjacency_matrix(self._partitions, weighted), self._restore)

    def _execution(self, options: dict[str, Any], input_bytes: int) -> Execution:
        """By default on the cluster that holds it, with a worker for each of the partitions there."""
        held_by = len(self._partitions) if any(part.is_far for part in self._partitions) else 0
        return Execution.of(options, input_bytes, self._cluster, held_by)

    def _partitioned(self, execution: Execution) -> list[Partition]:
        """One partition for each worker. A new layout replaces the old, so the edges are held once."""
        old, count = self._partitions, execution.pool.size
        mappable = self._saved is not None and self._saved.outward.others.is_mappable
        if len(old) == count and (mappable or old[0] is not self._saved):
            return old
        ranges = itertools.pairwise(balance(self._costs, self.num_vertices, count))
        if self._saved and mappable:
            self._partitions = [view_partition(self._saved, first, last) for first, last in ranges]
            return self._partitions
        folder = execution.folder_for(self.num_edges * (24 if self._description.weighted else 8))
        tasks = [(overlapping(old, first, last), first, last, folder) for first, last in ranges]
        if execution.cluster and not (self._cluster or self._saved):  # it stays here, and the nodes get copies
            self._partitions = list(itertools.starmap(cut_partition, tasks))
        else:
            self._partitions = run_stage(execution, "Partitioning", cut_partition, tasks)
        return self._partitions

"""A loaded graph."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from mapreduce.errors import InputError, brief
from mapreduce.toolkit.files import PathLike
from mapreduce.toolkit.running import ExecutionOptions, recomputing

from ..display.notebooks import html_table
from ..loading.build.batches import Policy
from ..loading.build.sides import checked_sides
from ..loading.tables.column_names import Choices
from ..loading.tables.wanted import Wanted
from ..storage.description import Description
from ..storage.partitioned_graph import PartitionedGraph
from ..storage.saved import save

if TYPE_CHECKING:
    from mapreduce import Dataset


class Graph:
    """Vertices and edges, ready for `pregel.run`. Made by `pregel.read` or `Graph.from_edges`.

    Examples
    --------
    >>> import pregel
    >>> graph = pregel.Graph.from_edges([("Ann", "Bob"), ("Bob", "Cy")])
    >>> graph.num_vertices, graph.num_edges
    (3, 2)
    """

    def __init__(self, data: PartitionedGraph) -> None:
        self._data = data

    def __setstate__(self, state: dict[str, Any]) -> None:
        """In the first release's pickles, which a checkpoint may hold, the data's fields are the graph's own."""
        fields = ("_ids", "_partitions", "_costs", "_description", "_inputs", "_cluster")
        self._data = state["_data"] if "_data" in state else PartitionedGraph(*(state[name] for name in fields))

    @classmethod
    def from_edges(
        cls,
        edges: Any,
        *,
        directed: bool = True,
        vertices: Any = None,
        duplicates: str = "keep",
        self_loops: str = "keep",
        weight_column: str | int | bool | None = None,
        edge_attributes: Sequence[str] | bool | None = None,
        vertex_attributes: Sequence[str] | bool | None = None,
        schema: Mapping[str, Any] | None = None,
        bipartite: tuple[str, str] | None = None,
        **execution: Unpack[ExecutionOptions],
    ) -> Graph:
        """Build a graph from edges in memory.

        Parameters
        ----------
        edges : tuples, a NumPy array, a pandas, Polars or Arrow table, or a `mapreduce.Dataset`
            Columns with names are picked as `pregel.read` picks them. Otherwise the first two are the source and
            the target. A third column of numbers that follows them is the weight, unless another is named weight.
            With `edge_attributes`, only a column named weight is.
        directed, vertices, duplicates, self_loops, weight_column, edge_attributes, vertex_attributes, schema, bipartite
            As for `pregel.read`.
        **execution
            As for `pregel.read`.

        Raises
        ------
        InputError
            If an id is missing, the ids mix integers with text, or a weight is not a number.

        Examples
        --------
        >>> import pregel
        >>> pregel.Graph.from_edges([("Ann", "Bob"), ("Bob", "Cy")]).ids
        ['Ann', 'Bob', 'Cy']
        """
        from ..loading.memory import from_edges

        wanted = Wanted.checked("edge", edge_attributes, schema), Wanted.checked("vertex", vertex_attributes, schema)
        choices = Choices(None, directed, None, None, None, weight_column, *wanted, checked_sides(bipartite))
        return cls(
            from_edges(edges, vertices, choices, Policy(directed, duplicates, self_loops, choices.sides), execution)
        )

    @classmethod
    def from_networkx(
        cls,
        graph: Any,
        *,
        weight: str | None = "weight",
        duplicates: str = "keep",
        self_loops: str = "keep",
        edge_attributes: Sequence[str] | bool | None = None,
        vertex_attributes: Sequence[str] | bool | None = None,
        schema: Mapping[str, Any] | None = None,
        **execution: Unpack[ExecutionOptions],
    ) -> Graph:
        """Build a graph from a networkx one, with its direction, parallel edges and isolated nodes.

        Parameters
        ----------
        graph : networkx graph
            Its nodes must be all integers or all text.
        weight : str or None
            The attribute that holds the weights, if any edge has it. It is 1 where it is absent.
        duplicates, self_loops, edge_attributes, vertex_attributes, schema, **execution
            As for `pregel.read`.

        Raises
        ------
        InputError
            If it is not a networkx graph, its nodes mix integers with text, or no edge has an attribute that you name.

        Examples
        --------
        >>> import networkx, pregel
        >>> pregel.Graph.from_networkx(networkx.path_graph(3)).ids
        [0, 1, 2]
        """
        from .interop import from_networkx

        wanted = Wanted.checked("edge", edge_attributes, schema), Wanted.checked("vertex", vertex_attributes, schema)
        return cls(from_networkx(graph, weight, *wanted, duplicates, self_loops, execution))

    @classmethod
    def from_scipy(
        cls,
        matrix: Any,
        *,
        directed: bool = True,
        ids: Any = None,
        duplicates: str = "keep",
        self_loops: str = "keep",
        **execution: Unpack[ExecutionOptions],
    ) -> Graph:
        """Build a graph with an edge from `i` to `j` for each entry of a square matrix.

        Parameters
        ----------
        matrix : SciPy sparse array, or a dense one
            Its entries are the weights.
        directed : bool
            If not, the matrix must be symmetric or triangular.
        ids : sequence, optional
            Of its rows. By default their numbers, from 0.
        duplicates, self_loops, **execution
            As for `pregel.read`.

        Raises
        ------
        InputError
            If the matrix is not square and real, holds a NaN, or does not fit `directed` or `ids`.

        Examples
        --------
        >>> import pregel
        >>> pregel.Graph.from_scipy([[0, 2], [0, 0]], ids=["a", "b"]).edges().collect()
        [{'source': 'a', 'target': 'b', 'weight': 2.0}]
        """
        from .interop import edges_of_matrix

        edges, vertices = edges_of_matrix(matrix, directed, ids)
        policies: dict[str, Any] = {"duplicates": duplicates, "self_loops": self_loops}
        return cls.from_edges(edges, directed=directed, vertices=vertices, **policies, **execution)

    @property
    def num_vertices(self) -> int:
        """How many vertices there are, isolated ones included.

        Examples
        --------
        >>> import pregel
        >>> pregel.Graph.from_edges([(1, 2)], vertices=[1, 2, 3]).num_vertices
        3
        """
        return self._data.description.num_vertices

    @property
    def num_edges(self) -> int:
        """How many edges there are. An undirected edge counts once.

        Examples
        --------
        >>> import pregel
        >>> pregel.Graph.from_edges([(1, 2), (2, 3)], directed=False).num_edges
        2
        """
        return self._data.description.num_edges

    @property
    def directed(self) -> bool:
        """Whether an edge leads only from its source to its target.

        Examples
        --------
        >>> import pregel
        >>> pregel.Graph.from_edges([(1, 2)]).directed
        True
        """
        return self._data.description.directed

    @property
    def ids(self) -> list[Any]:
        """The ids in order, as a new list.

        Examples
        --------
        >>> import pregel
        >>> pregel.Graph.from_edges([(30, 4)]).ids
        [4, 30]
        """
        return self._data.ids.to_list()

    def describe(self) -> Description:
        """Counts of what the graph holds, and of the rows that were read, skipped or repeated.

        Examples
        --------
        >>> import pregel
        >>> pregel.Graph.from_edges([(1, 2), (1, 2)]).describe().duplicates
        1
        """
        return self._data.description

    def edges(self) -> Dataset:
        """A dataset of ``source``, ``target``, ``weight`` and any attributes. An undirected edge appears once.

        Examples
        --------
        >>> import pregel
        >>> pregel.Graph.from_edges([(1, 2)]).edges().collect()
        [{'source': 1, 'target': 2, 'weight': 1.0}]
        """
        from .tables import edge_table

        return edge_table(self._data)

    def vertices(self) -> Dataset:
        """A `mapreduce.Dataset` of ``id`` and any attributes, in id order.

        Examples
        --------
        >>> import pregel
        >>> pregel.Graph.from_edges([(1, 1)], bipartite=("user", "movie")).vertices().collect()
        [{'id': 'movie:1', 'side': 'movie'}, {'id': 'user:1', 'side': 'user'}]
        """
        from .tables import vertex_table

        return vertex_table(self._data)

    def filter(self, *, vertices: Any = None, edges: Any = None, **execution: Unpack[ExecutionOptions]) -> Graph:
        """A new graph of some of the vertices and the edges. An edge goes with either of its ends.

        Parameters
        ----------
        vertices : Polars expression over `vertices`, or ids
            The expression may look at whole columns, as ``pl.col("size") == pl.col("size").max()`` does.
        edges : Polars expression over `edges`
            It must work row by row. A vertex that loses all its edges stays.
        **execution
            As for `pregel.read`.

        Raises
        ------
        InputError
            For an unknown column or id, or an expression over edges that looks at other rows.

        Examples
        --------
        >>> import polars as pl, pregel
        >>> pregel.read("sample:karate").filter(vertices=pl.col("id") < 10, edges=pl.col("weight") > 3)
        <Graph: 10 vertices, 7 edges, undirected, weighted>
        """
        from .operations import filtered

        return Graph(filtered(self._data, vertices, edges, execution))

    def reverse(self) -> Graph:
        """A new graph with every edge turned round. It shares this one's memory.

        Examples
        --------
        >>> import pregel
        >>> pregel.Graph.from_edges([(1, 2)]).reverse().edges().collect()
        [{'source': 2, 'target': 1, 'weight': 1.0}]
        """
        return Graph(self._data.sharing_edges(self._data.vertex_attributes, reverse=self.directed))

    def to_undirected(self, duplicates: str = "drop", **execution: Unpack[ExecutionOptions]) -> Graph:
        """A new graph whose edges lead both ways.

        Parameters
        ----------
        duplicates : {"drop", "keep", "sum"}
            For edges between the same two vertices. One that stands for several has the attributes of the lightest.
        **execution
            As for `pregel.read`.

        Raises
        ------
        InputError
            If `duplicates` is unknown.

        Examples
        --------
        >>> import pregel
        >>> pregel.Graph.from_edges([(1, 2), (2, 1)]).to_undirected("sum").edges().collect()
        [{'source': 1, 'target': 2, 'weight': 2.0}]
        """
        from .operations import undirected

        return Graph(undirected(self._data, duplicates, execution))

    def with_attributes(self, table: Any, **execution: Unpack[ExecutionOptions]) -> Graph:
        """A new graph with more attributes of vertices. It shares this one's edges.

        Parameters
        ----------
        table : `Result`, table or dataset
            Its first column is the id, and each other one adds or replaces an attribute. A vertex with no row
            gets nulls, and a row that is no vertex's is passed over.
        **execution
            As for `pregel.read`.

        Raises
        ------
        InputError
            If an id comes twice, no id is a vertex's, or a column is of a type that an attribute cannot have.

        Examples
        --------
        >>> import pregel
        >>> graph = pregel.Graph.from_edges([(1, 2)])
        >>> graph.with_attributes(pregel.algorithms.bfs(graph, 1)).vertices().collect()
        [{'id': 1, 'hops': 0}, {'id': 2, 'hops': 1}]
        """
        from .operations import with_attributes

        return Graph(with_attributes(self._data, table, execution))

    def contract(self, by: str, weighted: bool = True, **execution: Unpack[ExecutionOptions]) -> Graph:
        """A new graph with one vertex for each value of an attribute. Its only attribute is each one's ``size``.

        The weights between two groups are summed, and those within a group become a loop.

        Parameters
        ----------
        by : str
            An attribute of vertices, whose values become the ids.
        weighted : bool
            If not, a new weight is the number of edges that it stands for.
        **execution
            As for `pregel.read`.

        Raises
        ------
        InputError
            If there is no such attribute, or a vertex has null or a fraction for it.

        Examples
        --------
        >>> import pregel
        >>> graph = pregel.Graph.from_edges([(1, 1), (2, 1)], bipartite=("user", "movie"))
        >>> graph.contract("side").edges().collect()
        [{'source': 'user', 'target': 'movie', 'weight': 2.0}]
        """
        from .operations import contracted

        return Graph(contracted(self._data, by, weighted, execution))

    def write(self, path: PathLike, **execution: Unpack[ExecutionOptions]) -> None:
        """Write the graph for other tools, whole or not at all.

        Parameters
        ----------
        path : str or path
            A file or a URI. GraphML (.graphml) and GEXF (.gexf) hold all of the graph. Matrix Market (.mtx) holds
            no ids or attributes. A table, such as .csv or .parquet, holds `edges`.
        **execution
            As for `pregel.read`.

        Raises
        ------
        InputError
            If the suffix is unknown, the graph was read from that file, or XML cannot hold a character of some text.

        Examples
        --------
        >>> import pregel
        >>> pregel.read("sample:karate").write("karate.gexf")
        >>> pregel.read("karate.gexf")
        <Graph: 34 vertices, 78 edges, undirected, weighted>
        """
        from .writing import write

        write(self._data, path, execution)

    def to_scipy(self) -> Any:
        """A `scipy.sparse.csr_array` of the weights, with rows in the order of `ids`. Parallel edges are added up.

        Examples
        --------
        >>> import pregel
        >>> pregel.Graph.from_edges([("a", "b", 2), ("a", "b", 3)]).to_scipy().toarray().tolist()
        [[0.0, 5.0], [0.0, 0.0]]
        """
        matrix = self._data.matrix(weighted=True)
        matrix.sum_duplicates()
        return matrix

    def to_networkx(self) -> Any:
        """A networkx graph with all the attributes that are not null. With parallel edges it is a multigraph.

        Raises
        ------
        ImportError
            If networkx is not installed. The ``formats`` extra has it.

        Examples
        --------
        >>> import pregel
        >>> list(pregel.Graph.from_edges([(1, 2)]).to_networkx().edges)
        [(1, 2)]
        """
        from .interop import to_networkx

        return to_networkx(self._data)

    def save(self, path: PathLike) -> None:
        """Write a file that `pregel.read` opens at once, at any size.

        Parameters
        ----------
        path : str or path
            A file or a URI. It replaces only an earlier saved graph.

        Raises
        ------
        InputError
            If another kind of file is there, or its folder does not exist.

        Examples
        --------
        >>> import pregel
        >>> pregel.Graph.from_edges([(1, 2)]).save("web.pregel")
        >>> pregel.read("web.pregel").ids
        [1, 2]
        """
        recomputing(lambda: save(self._data, path), self._data.restore)

    def _repr_html_(self) -> str:
        return html_table(repr(self)[1:-1], [], summary(self)[2:])

    def __repr__(self) -> str:
        return repr(self._data)


def summary(graph: Graph) -> list[tuple[str, str]]:
    """For a person to read."""
    data = data_of(graph)
    owners = {"edge": data.edge_attributes, "vertex": [column.attribute for column in data.vertex_attributes]}
    attributes = [(f"{owner} attribute", f"{each.name} ({each.kind})") for owner, own in owners.items() for each in own]
    return data.description._lines() + attributes


def data_of(graph: Any) -> PartitionedGraph:
    """What the engine works on. This is the one way into a `Graph`."""
    if not isinstance(graph, Graph):
        raise InputError(f"{brief(graph)} is not a graph: make one with pregel.read or Graph.from_edges")
    return graph._data

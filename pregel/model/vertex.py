"""The vertex as a program sees it. Python mode uses this class; compiled mode follows it."""

from __future__ import annotations

import itertools
import json
import operator
from collections.abc import Callable, Collection, Iterable, Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, Protocol

from mapreduce.errors import unknown

from ..storage.edges import IN, OUT
from .id_map import IdMap
from .schema import Id

Direction = Literal["out", "in", "both"]
DIRECTIONS = {"out": OUT, "in": IN, "both": OUT | IN}
REMOVE_EDGE, REMOVE_VERTEX, ADD_VERTEX, ADD_EDGE = range(4)  # in the order in which they are applied
UNDECLARED = "for this, the program must be declared with {}=True"


class Edge(NamedTuple):
    """One of a vertex's `out_edges` or `in_edges`.

    Attributes
    ----------
    source, target : int or str
        The ids of its ends.
    weight : float
        1.0 if the graph has no weights.

    Notes
    -----
    An attribute is read as ``edge["time"]``, and is None where the edge has none.

    Examples
    --------
    >>> import pregel
    >>> @pregel.program
    ... def compute(v, messages):
    ...     v.value = v.out_edges[0]
    >>> pregel.testing.run_vertex(compute, id="a", out_edges={"b": 2.5}).value
    Edge(source='a', target='b', weight=2.5)
    """

    source: Id
    target: Id
    weight: float


def unknown_attribute(owner: str, name: Any, names: Collection[str]) -> str:
    if name in (Edge._fields if owner == "edge" else ("id", "value")):
        return f"{name!r} is not among the {owner} attributes\nWrite `{'edge' if owner == 'edge' else 'v'}.{name}`."
    advice = (
        f"\nAsk for it when you load the graph, with {owner}_attributes=[{name!r}]." if isinstance(name, str) else ""
    )
    return unknown(f"{owner} attribute", name, names) + advice


class UnknownAttribute(KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


class AttributedEdge(Edge):
    """An edge of a graph whose edges have attributes."""

    _attributes: Mapping[str, Any] = MappingProxyType({})

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return tuple.__getitem__(self, key)
        if key not in self._attributes:
            raise UnknownAttribute(unknown_attribute("edge", key, self._attributes))
        return self._attributes[key]

    def __getattr__(self, name: str) -> Any:
        advice = f": write edge[{json.dumps(name)}]" if name in self._attributes else ""
        raise AttributeError(f"an edge has no field {name!r}{advice}")

    def __repr__(self) -> str:
        return repr(Edge(*self))


class Context(Protocol):
    """What a vertex reads and writes in Python mode: its partition, as the engine holds it."""

    ids: Any  # by position
    first: int  # the position in `ids` of the partition's first vertex
    directed: bool
    superstep: int
    num_vertices: int
    num_edges: int
    out_degrees: list[int]
    in_degrees: list[int]
    addresses: list[int]  # of the messages so far: a position, or `~(sender << 2 | directions)`
    payloads: list[Any]
    check_value: Callable[[Any], Any]
    seal: Callable[[Any], Any]  # gives a message as it is now

    @property
    def num_ids(self) -> int: ...

    def position(self, id: Any) -> int: ...

    def check_id(self, id: Any) -> Any: ...

    def edges(self, way: int, vertex: int) -> tuple[Iterable[Any], Iterable[float]]: ...

    def edges_of(self, id: Any, way: int) -> tuple[Edge, ...]: ...

    def value_of(self, id: Any) -> Any: ...

    def edge_attributes(self, way: int, vertex: int) -> Iterable[Mapping[str, Any]] | None: ...

    def attribute(self, vertex: int, name: Any) -> Any: ...

    def request(self, kind: int, vertex: int, id: Any, weight: Any = 1.0, value: Any = None) -> None: ...

    def neighbors(self, id: Any, ways: int) -> tuple[Any, ...]: ...

    def count_shared(self, mine: tuple[Any, ...], theirs: tuple[Any, ...]) -> int: ...

    def merge(self, vertex: int, id: Any) -> None: ...

    def group(self, id: Any) -> tuple[Any, int]: ...

    def random(self, vertex: int) -> float: ...

    def aggregated(self, name: str) -> Any: ...

    def aggregate(self, vertex: int, name: str, x: Any) -> None: ...


class Vertex:
    """The first argument of a program. It is valid only during that call.

    `pregel.run` reports what its methods raise as a `ProgramError`, with the line, the vertex and the superstep.

    Examples
    --------
    >>> import pregel
    >>> @pregel.program
    ... def degree(v: pregel.Vertex, messages):
    ...     v.value = v.out_degree
    ...     v.vote_to_halt()
    >>> pregel.run(degree, pregel.Graph.from_edges([(1, 2), (1, 3)])).to_dict()
    {1: 2, 2: 0, 3: 0}
    """

    __slots__ = ("_context", "_halted", "_index", "_value")

    def __init__(self, context: Context) -> None:
        self._context = context
        self._index = 0  # within the partition
        self._value: Any = None
        self._halted = False

    def __repr__(self) -> str:
        return f"<Vertex {self.id!r}: {self._value!r}>"

    def __getitem__(self, name: str) -> Any:
        """One of the vertex's attributes, which is None where it has none. It cannot be assigned.

        Raises
        ------
        KeyError
            If the graph has no such attribute. A name that is written in the program is checked before the run.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.value = v["country"]
        >>> pregel.testing.run_vertex(compute, attributes={"country": "NZ"}).value
        'NZ'
        """
        return self._context.attribute(self._index, name)

    @property
    def id(self) -> Id:
        """The vertex's id, as the input gave it: an `int` or a `str`.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.value = v.id.upper()
        >>> pregel.testing.run_vertex(compute, id="Ann").value
        'ANN'
        """
        return self._context.ids[self._context.first + self._index]

    @property
    def value(self) -> Any:
        """The vertex's state, which may be assigned.

        It starts as zero or empty, as a record's defaults, as the vertex's own id for `pregel.Id`, or as None if it is
        optional or has no type. A list, a set, a dict or an array may also be changed in place.

        Raises
        ------
        TypeError
            If what is assigned is not of the declared type.
        OverflowError
            If a declared `int` passes 64 bits.
        ValueError
            If a declared `pregel.Id` names no vertex.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program(value=int)
        ... def compute(v, messages):
        ...     v.value += 1
        >>> pregel.testing.run_vertex(compute, value=4).value
        5
        """
        return self._value

    @value.setter
    def value(self, value: Any) -> None:
        self._value = self._context.check_value(value)

    @property
    def superstep(self) -> int:
        """The number of this superstep, from 0.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.value = v.superstep
        >>> pregel.testing.run_vertex(compute, superstep=3).value
        3
        """
        return self._context.superstep

    @property
    def num_vertices(self) -> int:
        """How many vertices the whole graph has.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.value = 1 / v.num_vertices
        >>> pregel.testing.run_vertex(compute, num_vertices=4).value
        0.25
        """
        return self._context.num_vertices

    @property
    def num_edges(self) -> int:
        """How many edges the whole graph has. An undirected edge counts once.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.value = v.num_edges
        >>> pregel.testing.run_vertex(compute, num_edges=78).value
        78
        """
        return self._context.num_edges

    @property
    def out_degree(self) -> int:
        """How many edges leave this vertex.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.value = v.out_degree
        >>> pregel.testing.run_vertex(compute, out_edges=[1, 2]).value
        2
        """
        return self._context.out_degrees[self._index]

    @property
    def in_degree(self) -> int:
        """How many edges enter this vertex. In an undirected graph it equals `out_degree`.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.value = v.in_degree
        >>> pregel.testing.run_vertex(compute, in_edges=[1]).value
        1
        """
        return self._context.in_degrees[self._index]

    @property
    def out_edges(self) -> tuple[Edge, ...]:
        """The edges that leave this vertex, in order of target, then of weight, and then of attributes.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.value = [edge.target for edge in v.out_edges]
        >>> pregel.testing.run_vertex(compute, out_edges=[2, 1]).value
        [1, 2]
        """
        context = self._context
        return edges_at(self.id, True, *context.edges(OUT, self._index), context.edge_attributes(OUT, self._index))

    @property
    def in_edges(self) -> tuple[Edge, ...]:
        """The edges that enter this vertex, in order of source, then of weight, and then of attributes.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.value = sum(edge.weight for edge in v.in_edges)
        >>> pregel.testing.run_vertex(compute, in_edges={1: 0.5, 2: 2}).value
        2.5
        """
        context = self._context
        return edges_at(self.id, False, *context.edges(IN, self._index), context.edge_attributes(IN, self._index))

    def edges_of(self, id: Id, direction: Literal["out", "in"] = "out") -> tuple[Edge, ...]:
        """The `out_edges` or the `in_edges` of any vertex. The program must be declared with ``reads_edges=True``.

        Parameters
        ----------
        id : int or str
        direction : {"out", "in"}

        Raises
        ------
        ValueError
            If no vertex has the id, the direction is unknown, or the program lacks the declaration.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program(reads_edges=True)
        ... def compute(v, messages):
        ...     v.value = v.edges_of(1)
        >>> pregel.testing.run_vertex(compute, other_edges=[(1, 2, 0.5)]).value
        (Edge(source=1, target=2, weight=0.5),)
        """
        if direction not in ("out", "in"):
            raise ValueError(unknown("direction", direction, ("out", "in")))
        return self._context.edges_of(id, DIRECTIONS[direction])

    def value_of(self, id: Id) -> Any:
        """Any vertex's value, as it was when this superstep began. The program must have ``reads_values=True``.

        Parameters
        ----------
        id : int or str

        Raises
        ------
        ValueError
            If no vertex has the id, or the program lacks the declaration.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program(value=int, reads_values=True)
        ... def compute(v, messages):
        ...     v.value = sum(v.value_of(edge.target) for edge in v.out_edges)
        >>> pregel.testing.run_vertex(compute, out_edges=[1, 2], other_values={1: 10, 2: 5}).value
        15
        """
        return self._context.value_of(id)

    def index_of(self, id: Id) -> int:
        """A vertex's place in id order, from 0. That is its row in `Result.to_numpy`.

        Parameters
        ----------
        id : int or str

        Raises
        ------
        ValueError
            If no vertex has the id.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.value = v.index_of(v.id)
        >>> pregel.testing.run_vertex(compute, id="Bob", out_edges=["Ann", "Cy"]).value
        1
        """
        return self._context.position(id)

    def id_at(self, index: int) -> Id:
        """The id at a place in id order: the inverse of `index_of`.

        Parameters
        ----------
        index : int
            From 0.

        Raises
        ------
        IndexError
            If no vertex has the index.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.value = v.id_at(v.num_vertices - 1)
        >>> pregel.testing.run_vertex(compute, id="Bob", out_edges=["Ann", "Cy"]).value
        'Cy'
        """
        if not 0 <= operator.index(index) < self._context.num_ids:
            raise IndexError(f"no vertex has the index {index}")
        return self._context.ids[operator.index(index)]

    def id_map(self, default: int | float) -> IdMap:
        """An empty map from ids to numbers, for this call. In compiled code it is as fast as an array.

        It has ``[]``, ``in``, `len`, `reversed`, ``items()`` and ``clear()``. A loop goes through the ids in the order
        in which they were first assigned, and takes in those that are assigned on the way.

        Parameters
        ----------
        default : int, float or bool
            What an id gives until it is assigned. The numbers have its type.

        Raises
        ------
        TypeError
            If the default is anything else.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     votes = v.id_map(0)
        ...     for id in messages:
        ...         votes[id] += 1
        ...     v.value = list(votes.items())
        >>> pregel.testing.run_vertex(compute, messages=[7, 3, 7]).value
        [(7, 2), (3, 1)]
        """
        return IdMap(default, self._context.check_id)

    def neighbors_of(self, id: Id, direction: Direction = "out") -> tuple[Id, ...]:
        """The neighbours of any vertex, in id order: each once, and never that vertex itself.

        The program must be declared with ``reads_neighbors=True``.

        Parameters
        ----------
        id : int or str
        direction : {"out", "in", "both"}
            Which edges to follow. All three are the same in an undirected graph.

        Raises
        ------
        ValueError
            If no vertex has the id, the direction is unknown, or the program lacks the declaration.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program(reads_neighbors=True)
        ... def compute(v, messages):
        ...     v.value = [v.neighbors_of(friend) for friend in v.neighbors_of(v.id)]
        >>> pregel.testing.run_vertex(compute, out_edges=[1], other_edges=[(1, 3), (1, 2)]).value
        [(2, 3)]
        """
        if direction not in DIRECTIONS:
            raise ValueError(unknown("direction", direction, DIRECTIONS))
        return self._context.neighbors(id, DIRECTIONS[direction] if self._context.directed else OUT)

    def count_shared_neighbors(self, id: Id, mine: Direction = "out", theirs: Direction = "out") -> int:
        """How many of this vertex's neighbours are also another's, as `neighbors_of` lists them.

        It takes time in proportion to the other's, so ask at the end with the longer list.

        Parameters
        ----------
        id : int or str
        mine, theirs : {"out", "in", "both"}
            Which edges to follow from this vertex, and from the other.

        Raises
        ------
        ValueError
            As `neighbors_of` does.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program(reads_neighbors=True)
        ... def compute(v, messages):
        ...     v.value = v.count_shared_neighbors(7)
        >>> pregel.testing.run_vertex(compute, out_edges=[1, 2], other_edges=[(7, 2), (7, 3)]).value
        1
        """
        return self._context.count_shared(self.neighbors_of(self.id, mine), self.neighbors_of(id, theirs))

    def merge(self, id: Id) -> None:
        """Make one group of this vertex's and another's, after this superstep. Each vertex starts alone in its own.

        Parameters
        ----------
        id : int or str
            Any vertex. It is not woken.

        Raises
        ------
        ValueError
            If no vertex has the id.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.merge(7)
        >>> pregel.testing.run_vertex(compute).merged
        [7]
        """
        self._context.merge(self._index, id)

    def group_of(self, id: Id) -> Id:
        """The smallest id in any vertex's group, after the merges of all earlier supersteps.

        Parameters
        ----------
        id : int or str

        Raises
        ------
        ValueError
            If no vertex has the id.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.value = v.group_of(v.id)
        >>> pregel.testing.run_vertex(compute, id=7, groups=[[3, 7, 9]]).value
        3
        """
        return self._context.group(id)[0]

    @property
    def group_size(self) -> int:
        """How many vertices are in this one's group, after the merges of all earlier supersteps.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.value = v.group_size
        >>> pregel.testing.run_vertex(compute, id=7, groups=[[3, 7, 9]]).value
        3
        """
        return self._context.group(self.id)[1]

    def send(self, id: Id, message: Any) -> None:
        """Send a message to any vertex, which gets it in the next superstep.

        Parameters
        ----------
        id : int or str
            The receiver. It need not be a neighbour.
        message : the program's message type
            An object is copied as it is now.

        Raises
        ------
        ValueError
            If no vertex has the id.
        TypeError
            If the message is not of the declared type, or the id is not of the graph's kind.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.send(7, "hello")
        >>> pregel.testing.run_vertex(compute).sent
        [(7, 'hello')]
        """
        context = self._context
        position = context.position(id)
        context.payloads.append(context.seal(message))
        context.addresses.append(position)

    def send_to_neighbors(self, message: Any, direction: Direction = "out", weighted: bool = False) -> None:
        """Send a message once along each edge. This is much faster than a `send` for each.

        Parameters
        ----------
        message : the program's message type
        direction : {"out", "in", "both"}
            Which edges to follow. All three are the same in an undirected graph.
        weighted : bool
            Multiply the message by each edge's weight.

        Raises
        ------
        ValueError
            If the direction is unknown.
        TypeError
            If the message is not of the declared type.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.send_to_neighbors("hello", direction="in")
        >>> pregel.testing.run_vertex(compute, out_edges=[1], in_edges=[2]).sent
        [(2, 'hello')]
        """
        context = self._context
        if direction not in DIRECTIONS:
            raise ValueError(unknown("direction", direction, DIRECTIONS))
        ways = DIRECTIONS[direction] if context.directed else OUT
        if weighted:
            for way in (OUT, IN):
                for other, weight in zip(*context.edges(way, self._index), strict=False) if ways & way else ():
                    self.send(other, message * weight)
            return
        context.payloads.append(context.seal(message))
        context.addresses.append(~(self._index << 2 | ways))

    def vote_to_halt(self) -> None:
        """Sleep after this superstep, until a message comes. The rest of this call still runs.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.vote_to_halt()
        >>> pregel.testing.run_vertex(compute).halted
        True
        """
        self._halted = True

    def add_edge(self, target: Id, weight: float = 1.0) -> None:
        """Add an edge from this vertex, after this superstep.

        Parameters
        ----------
        target : int or str
            A vertex that exists, or that is added in this superstep. Any other id fails the run.
        weight : float

        Raises
        ------
        TypeError, ValueError
            If no vertex of this graph could have the id, or the weight is not a number.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.add_edge(7, 0.5)
        >>> pregel.testing.run_vertex(compute).mutations
        [('add_edge', 7, 0.5)]
        """
        self._context.request(ADD_EDGE, self._index, target, weight)

    def remove_edge(self, target: Id) -> None:
        """Remove any edges from this vertex to the target, after this superstep.

        Parameters
        ----------
        target : int or str

        Raises
        ------
        TypeError, ValueError
            If no vertex of this graph could have the id.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.remove_edge(7)
        >>> pregel.testing.run_vertex(compute, out_edges=[7]).mutations
        [('remove_edge', 7)]
        """
        self._context.request(REMOVE_EDGE, self._index, target)

    def add_vertex(self, id: Id, value: Any) -> None:
        """Add a vertex after this superstep, unless it exists. It starts awake.

        If two vertices add the same one, the one with the lower id wins.

        Parameters
        ----------
        id : int or str
        value : the program's value type
            What the new vertex starts with.

        Raises
        ------
        TypeError, ValueError
            If no vertex of this graph could have the id, or the value is not of the declared type.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.add_vertex(7, "new")
        >>> pregel.testing.run_vertex(compute).mutations
        [('add_vertex', 7, 'new')]
        """
        self._context.request(ADD_VERTEX, self._index, id, value=value)

    def remove_vertex(self, id: Id) -> None:
        """Remove a vertex and its edges after this superstep, if it exists. Messages to it are then dropped.

        Parameters
        ----------
        id : int or str

        Raises
        ------
        TypeError, ValueError
            If no vertex of this graph could have the id.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.remove_vertex(v.id)
        >>> pregel.testing.run_vertex(compute, id=7).mutations
        [('remove_vertex', 7)]
        """
        self._context.request(REMOVE_VERTEX, self._index, id)

    def random(self) -> float:
        """A uniform number in [0, 1), fixed by the run's seed, this id, the superstep and the call's number.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def compute(v, messages):
        ...     v.value = 0 <= v.random() < 1
        >>> pregel.testing.run_vertex(compute, seed=1).value
        True
        """
        return self._context.random(self._index)

    def aggregate(self, name: str, x: Any) -> None:
        """Contribute to an aggregator, which all vertices can read in the next superstep.

        Parameters
        ----------
        name : str
            One of the program's ``aggregators``.
        x : float, or the type that the aggregator names

        Raises
        ------
        ValueError
            If the program declares no such aggregator.
        TypeError
            If `x` is not of that type.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program(aggregators={"total": "sum"})
        ... def compute(v, messages):
        ...     v.aggregate("total", 2)
        >>> pregel.testing.run_vertex(compute).aggregated
        {'total': 2.0}
        """
        self._context.aggregate(self._index, name, x)

    def aggregated(self, name: str) -> Any:
        """An aggregator's result from the superstep before.

        With no contribution it is 0 for a sum, inf for a minimum and -inf for a maximum. One that is not
        a number is then None.

        Parameters
        ----------
        name : str
            One of the program's ``aggregators``.

        Raises
        ------
        ValueError
            If the program declares no such aggregator.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program(aggregators={"total": "sum"})
        ... def compute(v, messages):
        ...     v.value = v.aggregated("total")
        >>> pregel.testing.run_vertex(compute, aggregated={"total": 6}).value
        6.0
        """
        return self._context.aggregated(name)


def edges_at(
    id: Id,
    outward: bool,
    others: Iterable[Id],
    weights: Iterable[float],
    attributes: Iterable[Mapping[str, Any]] | None,
) -> tuple[Edge, ...]:
    rows = zip(itertools.repeat(id), others, weights) if outward else zip(others, itertools.repeat(id), weights)
    edges: Any = tuple(map(tuple.__new__, itertools.repeat(Edge if attributes is None else AttributedEdge), rows))
    for edge, own in zip(edges, attributes or (), strict=False):
        edge._attributes = own
    return edges

"""The vertex as a program sees it. Python mode uses this class; compiled mode follows it."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from mapreduce.errors import unknown

from .schema import Id

if TYPE_CHECKING:
    from .engine.python_world import World

OUT, IN = 1, 2
DIRECTIONS = {"out": OUT, "in": IN, "both": OUT | IN}
REMOVE_EDGE, REMOVE_VERTEX, ADD_VERTEX, ADD_EDGE = range(4)  # in the order in which they are applied


class Edge(NamedTuple):
    source: Id
    target: Id
    weight: float


class Vertex:
    """The first argument of a program. It is valid only during that call."""

    __slots__ = ("_halted", "_index", "_value", "_world")

    def __init__(self, world: World) -> None:
        self._world = world
        self._index = 0  # within the partition
        self._value: Any = None
        self._halted = False

    def __repr__(self) -> str:
        return f"<Vertex {self.id!r}: {self._value!r}>"

    @property
    def id(self) -> Id:
        return self._world.ids[self._world.first + self._index]

    @property
    def value(self) -> Any:
        """The vertex's state, which may be assigned."""
        return self._value

    @value.setter
    def value(self, value: Any) -> None:
        self._value = self._world.check_value(value)

    @property
    def superstep(self) -> int:
        return self._world.superstep

    @property
    def num_vertices(self) -> int:
        return self._world.num_vertices

    @property
    def num_edges(self) -> int:
        return self._world.num_edges

    @property
    def out_degree(self) -> int:
        return self._world.out_degrees[self._index]

    @property
    def in_degree(self) -> int:
        return self._world.in_degrees[self._index]

    @property
    def out_edges(self) -> tuple[Edge, ...]:
        """In order of target, then of weight."""
        targets, weights = self._world.edges(OUT, self._index)
        return _edges(zip(itertools.repeat(self.id), targets, weights))

    @property
    def in_edges(self) -> tuple[Edge, ...]:
        """In order of source, then of weight."""
        sources, weights = self._world.edges(IN, self._index)
        return _edges(zip(sources, itertools.repeat(self.id), weights))

    def send(self, id: Id, message: Any) -> None:
        """Send a message to any vertex, which gets it in the next superstep."""
        world = self._world
        position = world.position(id)
        world.payloads.append(world.seal(message))
        world.addresses.append(position)

    def send_to_neighbors(self, message: Any, direction: Literal["out", "in", "both"] = "out") -> None:
        """Send a message once along each edge."""
        world = self._world
        if direction not in DIRECTIONS:
            raise ValueError(unknown("direction", direction, DIRECTIONS))
        world.payloads.append(world.seal(message))
        world.addresses.append(~(self._index << 2 | (DIRECTIONS[direction] if world.directed else OUT)))

    def vote_to_halt(self) -> None:
        """Sleep after this superstep, until a message comes."""
        self._halted = True

    def add_edge(self, target: Id, weight: float = 1.0) -> None:
        """Add an edge from this vertex. Like every change to the graph, it is made after this superstep."""
        self._world.request(ADD_EDGE, self._index, target, weight)

    def remove_edge(self, target: Id) -> None:
        """Remove any edges from this vertex to the target."""
        self._world.request(REMOVE_EDGE, self._index, target)

    def add_vertex(self, id: Id, value: Any) -> None:
        """Add a vertex, which is awake, unless it exists. Of two that add the same one, the lower id wins."""
        self._world.request(ADD_VERTEX, self._index, id, value=value)

    def remove_vertex(self, id: Id) -> None:
        """Remove a vertex, if it exists, with its edges. Messages to it are dropped from then on."""
        self._world.request(REMOVE_VERTEX, self._index, id)

    def random(self) -> float:
        """Uniform in [0, 1), and fixed by the run's seed, this id, the superstep and the call's number."""
        return self._world.random(self._index)

    def aggregate(self, name: str, x: float) -> None:
        """Contribute to an aggregator, which all vertices can read in the next superstep."""
        self._world.aggregate(self._index, name, x)

    def aggregated(self, name: str) -> float:
        """An aggregator's result from the superstep before."""
        return self._world.aggregated[self._world.aggregator(name)]


def _edges(rows: Any) -> tuple[Edge, ...]:
    return tuple(map(tuple.__new__, itertools.repeat(Edge), rows))

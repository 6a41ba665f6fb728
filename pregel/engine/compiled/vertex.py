"""`pregel.Vertex` as native code."""

from __future__ import annotations

from typing import Any

from ...compiler.primitives import (
    Array,
    Native,
    fail,
    kind,
    note,
    refuse,
    select,
    static,
    unchanging,
)
from ...compiler.runtime import numbers
from ...compiler.runtime.lists import Sequence
from ...model.random_numbers import NEEDS_KEYS, draw
from ...model.vertex import ADD_EDGE, ADD_VERTEX, DIRECTIONS, REMOVE_EDGE, REMOVE_VERTEX, Edge, Vertex
from ...storage import groups
from ...storage.edges import BY_WEIGHT, IN, OUT, Edges
from ..messaging.combiners import identical
from ..messaging.edge_slots import Cursor
from ..messaging.sending import SendBuffer
from ..messaging.shared_values import SharedValues
from .attributes import AttributedEdge, attribute_of
from .id_maps import IdMaps
from .ids import Codec, encode_scalar
from .neighbors import Neighbors
from .requests import RequestBuffer
from .stores import TypedAggregators

__native__ = True

BUFFER_FULL = "the send buffer is full"
BROADCASTS = {OUT: "broadcasts out", IN: "broadcasts in", BY_WEIGHT: "broadcasts by weight"}  # notes
NEEDS_GROUPS, READS_OWN_EDGES = "groups", "reads edges"  # and two more


class Context(Native):
    ids: Any
    value: Any  # a `Codec` or a `RichCodec`
    new_value: Any  # the same, for that of a vertex that is added
    message: Any  # a `Codec` or `RichMessages`
    first: int
    num_vertices: int
    num_edges: int
    directed: Any
    outward: Edges
    inward: Edges
    attributes: Any  # of outward edges, of inward edges and of vertices; or None for each
    reads_own_edges: bool
    sums_floats: Any
    aggregators: Any  # their names
    operations: Any
    aggregated: Array
    partials: Array  # for each block, a value for each aggregator
    typed: TypedAggregators
    shift: int
    keys: Array  # for random numbers
    neighbors: tuple[Neighbors, ...]  # by direction
    whole: Any  # the edges of the graph and their attributes, outward and inward; or nothing
    shared: SharedValues | None
    id_maps: IdMaps
    num_ids: int  # with those of removed vertices
    forest: Array
    settled: Array
    has_merged: Array
    requests: RequestBuffer


class Messages(Sequence):
    _codec: Codec
    _items: Array
    _size: int

    def __len__(self) -> Any:
        return self._size

    def _at(self, at: int) -> Any:
        return self._codec.decode(self._items[at])


class EdgeList(Sequence):
    _ids: Any
    _own: int
    _others: Array
    _weights: Array
    _size: int
    _outward: Any
    _attributes: Any
    _start: int

    def __len__(self) -> Any:
        return self._size

    def _at(self, at: int) -> Any:
        own, other = self._ids.at(self._own), self._ids.at(unchanging(self._others, at))
        weight = 1.0 if self._weights is None else unchanging(self._weights, at)
        source, target = (own, other) if self._outward else (other, own)
        if self._attributes is None:
            return Edge(source, target, weight)
        return AttributedEdge(source, target, weight, self._attributes, self._start + at)


def _find(names: Any, name: Any) -> Any:
    return names.index(name) if name in names else None


class CompiledVertex(Native):
    _stands_for = Vertex
    _context: Context
    _buffer: SendBuffer
    _index: int
    _superstep: int
    _aggregated: Any
    _may_hold: Any
    # Slots, copied out when the call returns:
    _value: Any
    _halted: Any
    _buffered: Any
    _partials: Any
    _held_ways: Any  # of a broadcast that can go straight to its slot, or 0
    _held: Any
    _draws: Any
    _maps_made: Any
    _contributions: Any  # to the typed aggregators
    _cursor: Cursor | None  # in the edge slots

    def __getitem__(self, name: Any) -> Any:
        return attribute_of(self._context.attributes[2], "Vertex", name, self._index)

    def __setitem__(self, name: Any, value: Any) -> None:
        fail("TypeError: an attribute cannot be assigned")

    @property
    def id(self) -> Any:
        return self._context.ids.at(self._context.first + self._index)

    @property
    def value(self) -> Any:
        return self._value[0] if self._context.value.is_rich else self._context.value.decode(self._value[0])

    @value.setter
    def value(self, value: Any) -> None:
        codec = self._context.value
        self._value[0] = codec.checked(value) if codec.is_rich else codec.encode(value)

    @property
    def superstep(self) -> Any:
        return self._superstep

    @property
    def num_vertices(self) -> Any:
        return self._context.num_vertices

    @property
    def num_edges(self) -> Any:
        return self._context.num_edges

    @property
    def out_degree(self) -> Any:
        return self._context.outward.degree(self._index)

    @property
    def in_degree(self) -> Any:
        return self._context.inward.degree(self._index)

    @property
    def out_edges(self) -> Any:
        note(READS_OWN_EDGES)
        return self._edges(self._context.outward, True)

    @property
    def in_edges(self) -> Any:
        return self._edges(self._context.inward, False)

    def _edges(self, edges: Edges, outward: bool) -> Any:
        attributes = self._context.attributes[0 if outward else 1]
        return self._edges_in_row(edges, attributes, self._index, self._context.first + self._index, outward)

    def _edges_in_row(self, edges: Edges, attributes: Any, row: int, own: int, outward: bool) -> Any:
        start, size = edges.start(row), edges.degree(row)
        weights = None if edges.weights is None else edges.weights[start:]
        return EdgeList(self._context.ids, own, edges.others[start:], weights, size, outward, attributes, start)

    def edges_of(self, id: Any, direction: Any = "out") -> Any:
        self._ways(direction)
        if direction == "both" or len(self._context.whole) == 0:
            fail("ValueError: the direction is unknown, or the program does not declare reads_edges")
        (edges, attributes), at = self._context.whole[0 if direction == "out" else 1], self._context.ids.position(id)
        return self._edges_in_row(edges, attributes, at, at, direction == "out")

    def value_of(self, id: Any) -> Any:
        shared, at = self._context.shared, self._context.ids.position(id)
        if shared is None:
            fail("ValueError: the program does not declare reads_values")
        return self._context.value.decode(shared.at_start_of(self._superstep)[at])

    def index_of(self, id: Any) -> Any:
        return self._context.ids.position(id)

    def id_at(self, index: Any) -> Any:
        at = numbers.index(index)
        return self._context.ids.at(at) if 0 <= at < self._context.num_ids else fail("IndexError: no vertex has it")

    def id_map(self, default: Any) -> Any:
        self._maps_made[0] += 1
        return self._context.id_maps.take(self._maps_made[0] - 1, self._context.ids, default)

    def _ways(self, direction: Any) -> Any:
        if kind(direction) is not str and isinstance(direction, str):
            refuse("a direction that is not a literal or a parameter")
        if kind(direction) is not str or direction not in DIRECTIONS:
            fail("ValueError: unknown direction")
        return DIRECTIONS[direction] if self._context.directed else OUT

    def _neighbors(self, direction: Any) -> Any:
        ways = self._ways(direction)
        if len(self._context.neighbors) == 0:
            fail("ValueError: the program does not declare reads_neighbors")
        return self._context.neighbors[ways - 1]

    def neighbors_of(self, id: Any, direction: Any = "out") -> Any:
        return self._neighbors(direction).of(self._context.ids, self._context.ids.position(id))

    def count_shared_neighbors(self, id: Any, mine: Any = "out", theirs: Any = "out") -> Any:
        return self._neighbors(mine).count_among(self._context.first + self._index, self.neighbors_of(id, theirs))

    def merge(self, id: Any) -> None:
        """Doing it again, when a vertex is run again, changes nothing."""
        note(NEEDS_GROUPS)
        groups.unite(self._context.forest, self._context.first + self._index, self._context.ids.position(id))
        self._context.has_merged[0] = 1

    def group_of(self, id: Any) -> Any:
        note(NEEDS_GROUPS)
        return self._context.ids.at(groups.lowest_member(self._context.settled, self._context.ids.position(id)))

    @property
    def group_size(self) -> Any:
        note(NEEDS_GROUPS)
        return groups.count_members(self._context.settled, self._context.first + self._index)

    def send(self, id: Any, message: Any) -> None:
        note(BROADCASTS[OUT])  # see `partition._is_broadcast`
        self._put(self._context.ids.position(id), self._context.message.encode(message))

    def send_to_neighbors(self, message: Any, direction: Any = "out", weighted: Any = False) -> None:
        ways = self._ways(direction)
        if weighted:
            return self._send_by_weight(message, ways)
        if ways & OUT:
            note(BROADCASTS[OUT])
        if ways & IN:
            note(BROADCASTS[IN])
        stored = self._context.message.encode(message)
        if not self._held_ways[0] and self._may_hold(self._buffered[0]):
            self._held_ways[0], self._held[0] = ways, stored
        else:
            self._put(~(self._index << 2 | ways), stored)

    def _send_by_weight(self, message: Any, ways: int) -> None:
        context = self._context
        if context.sums_floats and kind(message) is float and ways == OUT:
            way = OUT if context.outward.weights is None else BY_WEIGHT
            note(BROADCASTS[way])
            if not self._held_ways[0] and not identical(message, -0.0):
                self._held_ways[0], self._held[0] = way, message
                return
        if ways & OUT:
            for edge in self.out_edges:
                self.send(edge.target, message * edge.weight)
        if ways & IN:
            for edge in self.in_edges:
                self.send(edge.source, message * edge.weight)

    def _put(self, address: int, stored: Any) -> None:
        if self._cursor is not None:
            return self._cursor.put(address, stored)
        at = self._buffered[0]
        if at == self._buffer.capacity:
            fail(BUFFER_FULL)
        self._buffer.addresses[at], self._buffer.messages[at] = address, stored
        self._buffered[0] = at + 1

    def vote_to_halt(self) -> None:
        self._halted[0] = True

    def add_edge(self, target: Any, weight: Any = 1.0) -> None:
        number = encode_scalar(None, float, weight)
        if number != number:
            fail("ValueError: a weight cannot be NaN")
        self._request(ADD_EDGE, target, number)

    def remove_edge(self, target: Any) -> None:
        self._request(REMOVE_EDGE, target, 1.0)

    def add_vertex(self, id: Any, value: Any) -> None:
        stored = self._context.new_value.encode(value)
        self._context.requests.values[self._request(ADD_VERTEX, id, 1.0)] = stored

    def remove_vertex(self, id: Any) -> None:
        self._request(REMOVE_VERTEX, id, 1.0)

    def _request(self, what: int, id: Any, weight: float) -> Any:
        return self._context.requests.add(what, self._index, self._context.ids.key(id), weight)

    def random(self) -> Any:
        note(NEEDS_KEYS)
        self._draws[0] += 1
        return draw(self._context.keys[self._index], self._superstep, self._draws[0] - 1)

    def _typed(self, name: Any) -> Any:
        if kind(name) is not str and isinstance(name, str):
            refuse("an aggregator's name that is not a literal or a parameter")
        return static(_find, self._context.typed.names, name) if kind(name) is str else None

    def _aggregator(self, name: Any) -> Any:
        at = static(_find, self._context.aggregators, name) if kind(name) is str else None
        return fail("ValueError: unknown aggregator") if at is None else at

    def aggregate(self, name: Any, x: Any) -> None:
        if (typed := self._typed(name)) is not None:
            return self._context.typed.contribute(self._contributions, self._index >> self._context.shift, typed, x)
        at = self._aggregator(name)
        old, new, operation = self._partials[at], encode_scalar(None, float, x), self._context.operations[at]
        if operation == "sum":
            self._partials[at] = old + new
        else:
            self._partials[at] = select((new < old if operation == "min" else new > old) | (new != new), new, old)

    def aggregated(self, name: Any) -> Any:
        typed = self._typed(name)
        return self._aggregated[self._aggregator(name)] if typed is None else self._context.typed.result(typed)

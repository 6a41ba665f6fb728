"""`pregel.Vertex` as native code, and the loop that runs a program on the due vertices of a partition.

A vertex changes nothing until its call returns. So after a failure it can run again: with more
room, or in Python, to say what went wrong.
"""

from __future__ import annotations

from typing import Any

from ..compiler.primitives import (
    Array,
    Native,
    call_by_name,
    fail,
    kind,
    local,
    note,
    select,
    static,
    use_heap,
)
from ..compiler.runtime.lists import Sequence
from ..vertex import DIRECTIONS, IN, OUT, Edge, Vertex
from .compiled_ids import Codec, encode_scalar
from .structures import Edges, Inbox

__native__ = True

STAGE_FULL = "the stage is full"
BROADCASTS = {OUT: "broadcasts out", IN: "broadcasts in"}  # notes
VERTEX, STAGED, ACTIVE, AWAKE = range(4)
POST_AFTER = 1 << 13  # messages; they are still in the cache when they are posted


class World(Native):
    ids: Any
    value: Codec
    message: Codec
    first: int
    num_vertices: int
    num_edges: int
    directed: Any
    outward: Edges
    inward: Edges
    aggregators: Any  # their names
    operations: Any
    aggregated: Array
    partials: Array  # for each block, a value for each aggregator
    shift: int


class Stage(Native):
    """Messages in the order of sending. An address is a vertex, or `~(sender << 2 | directions)`."""

    addresses: Array
    messages: Array
    capacity: int


class IdParameter(Native):
    dense: int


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

    def __len__(self) -> Any:
        return self._size

    def _at(self, at: int) -> Any:
        own, other = self._ids.at(self._own), self._ids.at(self._others[at])
        weight = 1.0 if self._weights is None else self._weights[at]
        return Edge(own, other, weight) if self._outward else Edge(other, own, weight)


def _find(names: Any, name: Any) -> Any:
    return names.index(name) if name in names else None


class CompiledVertex(Native):
    _stands_for = Vertex
    _world: World
    _stage: Stage
    _index: int
    _superstep: int
    # Slots, copied out when the call returns:
    _value: Any
    _halted: Any
    _staged: Any
    _partials: Any

    @property
    def id(self) -> Any:
        return self._world.ids.at(self._world.first + self._index)

    @property
    def value(self) -> Any:
        return self._world.value.decode(self._value[0])

    @value.setter
    def value(self, value: Any) -> None:
        self._value[0] = self._world.value.encode(value)

    @property
    def superstep(self) -> Any:
        return self._superstep

    @property
    def num_vertices(self) -> Any:
        return self._world.num_vertices

    @property
    def num_edges(self) -> Any:
        return self._world.num_edges

    @property
    def out_degree(self) -> Any:
        return self._world.outward.degree(self._index)

    @property
    def in_degree(self) -> Any:
        return self._world.inward.degree(self._index)

    @property
    def out_edges(self) -> Any:
        return self._edges(self._world.outward, True)

    @property
    def in_edges(self) -> Any:
        return self._edges(self._world.inward, False)

    def _edges(self, edges: Edges, outward: bool) -> Any:
        start, own = edges.starts[self._index], self._world.first + self._index
        weights = None if edges.weights is None else edges.weights[start:]
        return EdgeList(self._world.ids, own, edges.others[start:], weights, edges.degree(self._index), outward)

    def send(self, id: Any, message: Any) -> None:
        self._put(self._world.ids.position(id), message)

    def send_to_neighbors(self, message: Any, direction: Any = "out") -> None:
        if kind(direction) is not str or direction not in DIRECTIONS:
            fail("ValueError: unknown direction")
        ways = DIRECTIONS[direction] if self._world.directed else OUT
        if ways & OUT:
            note(BROADCASTS[OUT])
        if ways & IN:
            note(BROADCASTS[IN])
        self._put(~(self._index << 2 | ways), message)

    def _put(self, address: int, message: Any) -> None:
        stored, at = self._world.message.encode(message), self._staged[0]
        if at == self._stage.capacity:
            fail(STAGE_FULL)
        self._stage.addresses[at], self._stage.messages[at] = address, stored
        self._staged[0] = at + 1

    def vote_to_halt(self) -> None:
        self._halted[0] = True

    def _aggregator(self, name: Any) -> Any:
        at = static(_find, self._world.aggregators, name) if kind(name) is str else None
        return fail("ValueError: unknown aggregator") if at is None else at

    def aggregate(self, name: Any, x: Any) -> None:
        at = self._aggregator(name)
        old, new, operation = self._partials[at], encode_scalar(None, float, x), self._world.operations[at]
        if operation == "sum":
            self._partials[at] = old + new
        else:
            self._partials[at] = select((new < old if operation == "min" else new > old) | (new != new), new, old)

    def aggregated(self, name: Any) -> Any:
        return self._world.aggregated[self._aggregator(name)]


def _copy(source: Any, target: Any, count: int) -> None:
    if count:  # unrolled, so that the slots can live in registers
        target[count - 1] = source[count - 1]
        _copy(source, target, count - 1)


def _arguments(ids: Any, values: Any) -> Any:
    if len(values) == 0:
        return ()
    first = ids.at(values[0].dense) if kind(values[0]) is IdParameter else values[0]
    return (first,) + _arguments(ids, values[1:])  # noqa: RUF005


def run_vertices(
    compute: Any,
    names: Any,
    parameters: Any,
    world: World,
    inbox: Inbox,
    values: Array,
    progress: Array,
    stage: Stage,
    heap: Array,
    heap_size: int,
    messages: Array,
    superstep: int,
) -> None:
    """Runs from `progress[VERTEX]` until the last vertex, or until it is time to post."""
    aggregators, arguments = len(world.aggregators), _arguments(world.ids, parameters)
    index, staged, partials = inbox.due.following(progress[VERTEX]), local(0), local(0.0, aggregators)
    progress[VERTEX], progress[STAGED] = index, 0
    while index < inbox.size and staged[0] < POST_AFTER:
        value, halted, count = local(values[index]), local(False), inbox.counts[index]
        if inbox.firsts is None:
            received = Messages(world.message, messages[index:], count & 1)
        else:
            received = Messages(world.message, messages[inbox.firsts[index] :], count)
        block = world.partials[(index >> world.shift) * aggregators :]
        _copy(block, partials, aggregators)
        use_heap(heap, heap_size)
        vertex = CompiledVertex(world, stage, index, superstep, value, halted, staged, partials)
        call_by_name(compute, (vertex, received), names, arguments)
        _copy(partials, block, aggregators)
        values[index], inbox.counts[index] = value[0], 0
        if halted[0]:
            inbox.due.remove(index)
        else:
            progress[AWAKE] += 1
        index = inbox.due.following(index + 1)
        progress[ACTIVE] += 1
        progress[VERTEX], progress[STAGED] = index, staged[0]

"""A partition as Python objects: all that `pregel.Vertex` reads and writes."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from mapreduce.errors import brief, unknown
from mapreduce.toolkit.data import Array, Packer

from ...compiler.types import fits
from ...model.blobs import Blobs
from ...model.program import Definition
from ...model.random_numbers import draw
from ...model.rich_schema import RichSchema
from ...model.schema import Schema
from ...model.vertex import ADD_VERTEX, UNDECLARED, Edge, UnknownAttribute, edges_at, unknown_attribute
from ...storage import groups
from ...storage.attributes import Attribute
from ...storage.edges import IN, OUT, Edges
from ...storage.ids import LONGEST_ID
from ...storage.partitions import block_shift
from ..editing import EditedEdges, RowEdits
from ..grouping import Grouping
from ..messaging.aggregators import Aggregators
from ..messaging.shared_values import SharedValues
from ..protocol import Assignment
from .named_ids import NamedIds, Positions

_as_float = Schema(float).checker("contribution", lambda id: id)
_as_weight = Schema(float).checker("weight", lambda id: id)
UNCHANGING = (float, str, bool, type(None))


class Context:
    def __init__(
        self,
        job: Assignment,
        program: Definition,
        outward: Edges,
        inward: Edges,
        grouping: Grouping,
        codes: dict[int, list[Array]],
        shared: SharedValues | None,
    ) -> None:
        self.first, self.directed = job.partition.first, job.directed
        self.num_vertices, self.num_edges = job.num_vertices, job.num_edges
        named = [each.others for each in (outward, inward)[: 1 + job.directed] if each.ends is None]
        self.ids: Any = NamedIds(job.ids, self.first, job.partition.last, named) if job.link else job.ids.to_list()
        self.out_degrees: list[int] = _degrees(outward).tolist()
        self.in_degrees: list[int] = _degrees(inward).tolist()
        self._job, self.last_draw = job, (-1, -1, 0)
        self._edges, self._codes = {OUT: outward, IN: inward}, codes
        self._grouping, self._shared = grouping, shared
        self._edges_read: dict[tuple[int, int], tuple[Edge, ...]] = {}
        self._values_read: dict[int, Any] = {}  # in this superstep
        self._listed: dict[tuple[int, int], tuple[Any, ...]] = {}
        self._sets: dict[int, tuple[Any, frozenset[Any]]] = {}  # the last lists of neighbours that were compared with
        self._id_class = str if job.ids.is_text else int
        self._is_id = job.ids.is_kind_of
        self._shift = block_shift(len(job.ids))
        self._aggregators = {name: at for at, name in enumerate(program.aggregators)}
        self._operations = list(program.aggregators.values())
        value, message, self.typed = program.value, program.message, program.typed_aggregators
        self.check_value = value.class_checker("value", self.check_id) if value else _unchecked
        self.settle_value = value.checker("value", self.check_id) if isinstance(value, RichSchema) else None
        self.check_message = message.checker("message", self.check_id) if message else _unchecked
        self.check_combined = message.class_checker("message", self.check_id) if message else _unchecked
        self.seal = self.check_message if isinstance(message, Schema) else self._freeze
        self._copy = {name: each.schema.checker("contribution", self.check_id) for name, each in self.typed.items()}
        self.typed_results: dict[str, Any] = {}  # of those that have any
        self._check_new_value = program.value.checker("value", self.check_kind) if program.value else copy.deepcopy
        # For one superstep:
        self.requests: list[tuple[int, int, Any, float, Any]] = []  # the kind, vertex, id, weight and value
        self.merges: list[tuple[int, int]] = []  # of positions
        self.superstep = 0
        self.results: tuple[float, ...] = ()
        self.typed_partials: dict[str, dict[int, Any]] = {name: {} for name in self.typed}  # by block
        self.partials: list[list[float]] = []
        self.addresses: list[int] = []
        self.payloads: list[Any] = []
        self.packer = Packer()

    def begin(self, superstep: int, aggregators: Aggregators) -> None:
        self.superstep, self.results = superstep, tuple(aggregators.results.tolist())
        self.partials = aggregators.partials.reshape(-1, aggregators.count).tolist() if aggregators.count else []
        self.payloads, self.packer, self._values_read = [], Packer(), {}

    def follow_edits(self, job: Assignment, edited: EditedEdges, done: dict[int, RowEdits]) -> None:
        self._job, self.num_vertices, self.num_edges = job, job.num_vertices, job.num_edges
        for way, degrees in ((OUT, self.out_degrees), (IN, self.in_degrees)):
            edges, self._codes[way], own = edited.edges(way), edited.codes(way), done.get(way, done[OUT])
            self._edges[way], rows = edges, np.union1d(own.cut_rows, own.new_rows)
            for row, degree in zip(rows.tolist(), (edges.ends[rows] - edges.starts[rows]).tolist(), strict=True):
                degrees[row] = degree

    def close(self) -> None:
        """Its checkers refer back to it, and that cycle would keep the graph in memory."""
        vars(self).clear()

    @cached_property
    def positions(self) -> dict[Any, int]:
        return Positions(self.ids) if self._job.link else dict(zip(self.ids, itertools.count()))

    @property
    def num_ids(self) -> int:
        return len(self._job.ids if self._job.link else self.ids)

    @cached_property
    def _keys(self) -> list[int]:
        return self._job.random_keys().tolist()

    def random(self, vertex: int) -> float:
        call = self.last_draw[2] + 1 if self.last_draw[:2] == (vertex, self.superstep) else 0
        self.last_draw = vertex, self.superstep, call
        return draw(self._keys[vertex], self.superstep, call)

    def check_kind(self, id: Any) -> Any:
        """Of an id that may not be a vertex's yet."""
        if not self._is_id(id):
            kind = "text" if self._id_class is str else "integers"
            raise TypeError(f"{brief(id)} is not an id: this graph's are {kind}")
        if not (0 < len(id.encode()) <= LONGEST_ID if isinstance(id, str) else fits(int(id))):
            raise ValueError(f"no vertex can have the id {brief(id)}")
        return self._id_class(id)

    def request(self, kind: int, vertex: int, id: Any, weight: Any = 1.0, value: Any = None) -> None:
        if (weight := _as_weight(weight)) != weight:
            raise ValueError("a weight cannot be NaN")
        value = self._check_new_value(value) if kind == ADD_VERTEX else None
        self.requests.append((kind, vertex, self.check_kind(id), weight, value))

    def position(self, id: Any) -> int:
        if type(id) is not self._id_class:
            self.check_kind(id)
        try:
            return self.positions[id]
        except KeyError:
            raise ValueError(f"no vertex has the id {brief(id)}") from None

    def check_id(self, id: Any) -> Any:
        return self.ids[self.position(id)]

    def _freeze(self, message: Any) -> Any:
        """A message as it is now. Bytes stand for anything that its sender or a receiver could change."""
        cls = type(message := self.check_message(message))
        return message if cls in UNCHANGING or (cls is int and fits(message)) else self.packer.pack(message)

    def _span(self, way: int, vertex: int) -> tuple[int, int]:
        start = self._edges[way].starts.item(vertex)
        return start, start + (self.out_degrees if way == OUT else self.in_degrees)[vertex]

    def edge_attributes(self, way: int, vertex: int) -> Iterable[Mapping[str, Any]] | None:
        return self._rows(self._codes[way], slice(*self._span(way, vertex))) if self._job.edge_attributes else None

    def _rows(self, codes: list[Array], span: slice) -> list[dict[str, Any]]:
        attributes = self._job.edge_attributes
        names = [each.name for each in attributes]
        columns = [each.objects(own[span]) for each, own in zip(attributes, codes, strict=True)]
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

    @cached_property
    def _vertex_columns(self) -> dict[str, tuple[Attribute, Array]]:
        pairs = zip(self._job.vertex_attributes, self._job.own_vertex_codes(), strict=True)
        return {column.attribute.name: (column.attribute, codes) for column, codes in pairs}

    def attribute(self, vertex: int, name: Any) -> Any:
        if not isinstance(name, str) or name not in self._vertex_columns:
            raise UnknownAttribute(unknown_attribute("vertex", name, self._vertex_columns))
        attribute, codes = self._vertex_columns[name]
        return attribute.objects(codes[vertex : vertex + 1])[0]

    def edges(self, way: int, vertex: int) -> tuple[Iterable[Any], Iterable[float]]:
        return self._ends(self._edges[way], *self._span(way, vertex))

    def _ends(self, edges: Edges, start: int, end: int) -> tuple[Iterable[Any], Iterable[float]]:
        weights = itertools.repeat(1.0) if edges.weights is None else edges.weights[start:end].tolist()
        return map(self.ids.__getitem__, edges.others[start:end].tolist()), weights

    def require(self, declaration: str) -> None:
        if not getattr(self._job.program.get(), declaration):
            raise ValueError(UNDECLARED.format(declaration))

    @cached_property
    def _whole(self) -> list[tuple[Edges, list[Array]]]:
        self.require("reads_edges")
        assert self._job.whole is not None
        return self._job.whole.open()

    def edges_of(self, id: Any, way: int) -> tuple[Edge, ...]:
        (edges, codes), at = self._whole[way - OUT], self.position(id)
        if (at, way) not in self._edges_read:
            start, end = int(edges.starts[at]), int(edges.starts[at + 1] if edges.ends is None else edges.ends[at])
            rows = self._rows(codes, slice(start, end)) if codes else None
            self._edges_read[at, way] = edges_at(self.ids[at], way == OUT, *self._ends(edges, start, end), rows)
        return self._edges_read[at, way]

    def value_of(self, id: Any) -> Any:
        if (at := self.position(id)) not in self._values_read:
            self.require("reads_values")
            schema, shared = self._job.program.get().value, self._shared
            assert schema is not None and shared is not None
            values = shared.odd if self.superstep & 1 else shared.even
            [self._values_read[at]] = schema.to_objects(values[at : at + 1], lambda: self.ids)
        return self._values_read[at]

    @cached_property
    def _neighbors(self) -> tuple[Edges, ...]:
        self.require("reads_neighbors")
        return self._job.open_neighbors()

    def neighbors(self, id: Any, ways: int) -> tuple[Any, ...]:
        lists, at = self._neighbors[ways - 1], self.position(id)
        if (at, ways) not in self._listed:
            others = lists.others[lists.starts[at] : lists.starts[at + 1]].tolist()
            self._listed[at, ways] = tuple(map(self.ids.__getitem__, others))
        return self._listed[at, ways]

    def count_shared(self, mine: tuple[Any, ...], theirs: tuple[Any, ...]) -> int:
        if id(mine) not in self._sets:
            self._sets = dict([*self._sets.items()][-2:]) | {id(mine): (mine, frozenset(mine))}
        return len(self._sets[id(mine)][1].intersection(theirs))

    def merge(self, vertex: int, id: Any) -> None:
        self.merges.append((self.first + vertex, self.position(id)))

    def group(self, id: Any) -> tuple[Any, int]:
        """Its smallest id, and its size."""
        settled, at = self._grouping.settled.data, self.position(id)
        return self.ids[groups.lowest_member(settled, at)], groups.count_members(settled, at)

    def _is_typed(self, name: str) -> bool:
        if not isinstance(name, str) or not (name in self._aggregators or name in self.typed):
            raise ValueError(unknown("aggregator", name, [*self._aggregators, *self.typed]))
        return name in self.typed

    def aggregated(self, name: str) -> Any:
        if not self._is_typed(name):
            return self.results[self._aggregators[name]]
        return self._copy[name](self.typed_results[name]) if name in self.typed_results else self.typed[name].empty

    def set_aggregated(self, results: list[Blobs]) -> None:
        """Of the typed aggregators: one item for each, or none."""
        pairs = zip(self.typed.items(), results, strict=True)
        self.typed_results = {
            name: x for (name, each), own in pairs for x in each.schema.to_objects(own, lambda: self.ids)
        }

    def take_contributions(self) -> list[Blobs]:
        partials, self.typed_partials = self.typed_partials, {name: {} for name in self.typed}
        return [self.typed[name].schema.to_array([*own.values()], self.position) for name, own in partials.items()]

    def aggregate(self, vertex: int, name: str, x: Any) -> None:
        if self._is_typed(name):
            partials, own, x = self.typed_partials[name], vertex >> self._shift, self._copy[name](x)
            partials[own] = self.typed[name].fold((partials[own], x)) if own in partials else x
            return
        at, block, new = self._aggregators[name], self.partials[vertex >> self._shift], _as_float(x)
        operation = self._operations[at]
        if operation == "sum":
            block[at] += new
        elif (new < block[at] if operation == "min" else new > block[at]) or new != new:
            block[at] = new


def _degrees(edges: Edges) -> Array:
    return np.diff(edges.starts) if edges.ends is None else edges.ends - edges.starts[:-1]


def _unchecked(value: Any) -> Any:
    return value

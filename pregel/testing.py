"""Run one vertex for one superstep, to test a program without a graph."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mapreduce.errors import InputError, brief, unknown
from mapreduce.toolkit.data import SharedArray, Shipped

from .engine.driver.master import Master
from .engine.driver.running import check_program
from .engine.grouping import Grouping
from .engine.protocol import Assignment
from .engine.python.context import Context
from .engine.python.observing import observe
from .loading.tables.columns import id_column
from .model.combining import NO_CONTRIBUTION, fold_for
from .model.program import Program
from .model.vertex import ADD_EDGE, ADD_VERTEX, Edge, UnknownAttribute, Vertex, edges_at, unknown_attribute
from .storage.edges import IN, OUT, open_edges
from .storage.ids import Ids
from .storage.partitions import Adjacency, Partition

__all__ = ["Outcome", "run_vertex"]

MUTATIONS = ("remove_edge", "remove_vertex", "add_vertex", "add_edge")
UNSET: Any = object()


@dataclass(frozen=True)
class Outcome:
    """What a vertex did in `run_vertex`.

    Attributes
    ----------
    value
        Its value at the end.
    sent : list
        A ``(target, message)`` for each message.
    halted : bool
        Whether it voted to halt.
    aggregated : dict
        Its own contribution to each aggregator.
    mutations : list
        The changes that it asked for, such as ``("add_edge", target, weight)`` and ``("remove_vertex", id)``.
    merged : list
        The ids that it merged with.

    Examples
    --------
    >>> import pregel
    >>> @pregel.program
    ... def reply(v, messages):
    ...     v.send(messages[0], "thanks")
    >>> pregel.testing.run_vertex(reply, messages=[7])
    Outcome(value=None, sent=[(7, 'thanks')], halted=False, aggregated={}, mutations=[])
    """

    value: Any
    sent: list[tuple[Any, Any]]
    halted: bool
    aggregated: dict[str, Any]
    mutations: list[tuple[Any, ...]]
    merged: list[Any] = field(default_factory=list, repr=False)


class _OpenContext(Context):
    """In which any id of the right kind is a vertex."""

    arcs: list[tuple[Any, Any, float, dict[str, Any]]]  # each way that an edge can be followed
    values: dict[Any, Any]
    groups: list[set[Any]]
    of_vertex: Mapping[str, Any]
    of_edges: dict[int, list[dict[str, Any]]]  # by direction

    def attribute(self, vertex: int, name: Any) -> Any:
        if name not in self.of_vertex:
            raise UnknownAttribute(unknown_attribute("vertex", name, self.of_vertex))
        return self.of_vertex[name]

    def edge_attributes(self, way: int, vertex: int) -> Iterable[Mapping[str, Any]] | None:
        return self._with_nulls(self.of_edges[way])

    def _with_nulls(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]] | None:
        names = dict.fromkeys(name for *_, row in self.arcs for name in row)
        return [names | row for row in rows] if names else None

    def edges_of(self, id: Any, way: int) -> tuple[Edge, ...]:
        self.require("reads_edges")
        id, own = self.check_kind(id), 0 if way == OUT else 1
        arcs = sorted((arc for arc in self.arcs if arc[own] == id), key=lambda arc: arc[:3])
        others, weights, rows = [arc[1 - own] for arc in arcs], [arc[2] for arc in arcs], [arc[3] for arc in arcs]
        return edges_at(id, way == OUT, others, weights, self._with_nulls(rows))

    def value_of(self, id: Any) -> Any:
        self.require("reads_values")
        if (id := self.check_kind(id)) not in self.values:
            raise ValueError(f"other_values has no value for {brief(id)}")
        return self.values[id]

    def neighbors(self, id: Any, ways: int) -> tuple[Any, ...]:
        self.require("reads_neighbors")
        id, pairs = self.check_kind(id), [arc[:2] for arc in self.arcs]
        found = {b for a, b in pairs if a == id and ways & OUT} | {a for a, b in pairs if b == id and ways & IN}
        return tuple(sorted(found - {id}))

    def group(self, id: Any) -> tuple[Any, int]:
        members = next((group for group in self.groups if id in group), {self.check_kind(id)})
        return min(members), len(members)

    def position(self, id: Any) -> int:
        if (id := self.check_kind(id)) not in self.positions:
            self.positions[id] = len(self.ids)
            self.ids.append(id)
        return self.positions[id]


def _described(other: Any, *parts: Any) -> tuple[Any, float, dict[str, Any]]:
    """An edge's other end, its weight and its attributes."""
    attributes: dict[str, Any] = {}
    for part in parts:
        attributes.update(part if isinstance(part, Mapping) else {"weight": part})
    return other, float(attributes.pop("weight", 1.0)), attributes


def _listed(edges: Iterable[Any]) -> list[tuple[Any, float, dict[str, Any]]]:
    given = edges.items() if isinstance(edges, Mapping) else edges
    rows = [_described(*edge) if isinstance(edge, tuple) else _described(edge) for edge in given]
    return sorted(rows, key=lambda row: (isinstance(row[0], str), *row[:2]))


def _adjacency(edges: list[tuple[Any, float, Any]], ids: Ids) -> Adjacency:
    others, weights = (
        np.array([ids.find(row[0]) for row in edges], np.uint32),
        np.array([row[1] for row in edges], float),
    )
    return Adjacency(SharedArray.of(np.array([0, len(edges)])), SharedArray.of(others), SharedArray.of(weights))


def run_vertex(
    program: Program,
    *,
    id: Any = 0,
    value: Any = UNSET,
    superstep: int = 0,
    messages: Iterable[Any] = (),
    out_edges: Iterable[Any] = (),
    in_edges: Iterable[Any] = (),
    directed: bool = True,
    num_vertices: int | None = None,
    num_edges: int | None = None,
    aggregated: Mapping[str, Any] | None = None,
    params: Mapping[str, Any] | None = None,
    seed: int = 0,
    other_edges: Iterable[tuple[Any, ...]] = (),
    groups: Iterable[Iterable[Any]] = (),
    attributes: Mapping[str, Any] | None = None,
    other_values: Mapping[Any, Any] | None = None,
) -> Outcome:
    """Call a program once, in Python and in this process, with the checks and the combiner of a real run.

    Whatever the program raises is passed on as it is.

    Parameters
    ----------
    program : a function decorated with `pregel.program`
    id : int or str
        The vertex's id. Every other id must be of the same kind.
    value : optional
        By default, the one that a vertex starts with.
    superstep : int
    messages : iterable
        What it receives, before any combiner.
    out_edges, in_edges : ids, or ``(id, weight)`` pairs, or a dict of weights
        The other ends. After a weight, or in its place, may stand a dict of attributes, with any ``"weight"`` in it.
    directed : bool
        If not, give `out_edges` alone.
    num_vertices, num_edges : int, optional
        By default, as many as are named here.
    aggregated : dict, optional
        What ``v.aggregated`` gives.
    params : dict, optional
        The program's arguments after ``v, messages``.
    seed : int
        For ``v.random()``.
    other_edges : ``(source, target)`` pairs
        Further edges, for ``v.neighbors_of`` and ``v.edges_of``. A weight or attributes may follow the ends.
    groups : lists of ids
        Those that have merged, for ``v.group_of`` and ``v.group_size``.
    attributes : dict, optional
        The vertex's own, for ``v[name]``.
    other_values : dict, optional
        By id, for ``v.value_of``.

    Raises
    ------
    ProgramError
        If `program` is not a program.
    InputError
        For an unknown aggregator or parameter, `in_edges` in an undirected graph, or an id in two groups.

    Examples
    --------
    >>> import pregel
    >>> @pregel.program(value=int, combine="max")
    ... def largest(v, messages):
    ...     v.value = max([v.value, *messages])
    ...     v.send_to_neighbors(v.value)
    >>> outcome = pregel.testing.run_vertex(largest, value=3, messages=[5, 9], out_edges=[1, 2])
    >>> outcome.value, outcome.sent, outcome.halted
    (9, [(1, 9), (2, 9)], False)
    """
    check_program(program)
    definition, outward, inward = program._definition, _listed(out_edges), _listed(in_edges)
    if inward and not directed:
        raise InputError("with directed=False, give every edge in out_edges")
    results, typed = dict(aggregated or {}), definition.typed_aggregators
    for name in results.keys() - {*definition.aggregators, *typed}:
        raise InputError(unknown("aggregator", name, [*definition.aggregators, *typed]))
    named = [x for name, x in (params or {}).items() if getattr(program._parameters.get(name), "is_id", False)]
    further = [(source, *_described(*rest)) for source, *rest in other_edges]
    merged, known = [set(group) for group in groups], dict(other_values or {})
    if sum(map(len, merged)) > len(set().union(*merged)):
        raise InputError("groups: an id can be in only one")
    mentioned = [id, *(end for end, *_ in outward + inward), *(x for x in named if x is not None)]
    mentioned += [each for ids in (*(edge[:2] for edge in further), *merged, known) for each in ids]
    ids = Ids.of_series(id_column(mentioned, "id= and the edges", "id").unique().sort())
    first, nothing = ids.rank(id) // 2, np.empty(0, np.int64)
    part = Partition(first, first + 1, _adjacency(outward, ids), _adjacency(inward if directed else outward, ids))
    sizes = (
        len(ids) if num_vertices is None else num_vertices,
        len(outward + inward) + len(further) if num_edges is None else num_edges,
    )
    job = Assignment(
        Shipped(definition, ""),
        0,
        [],
        part,
        ids,
        *sizes,
        directed,
        None,
        None,
        seed,
        None,
        nothing,
        nothing,
    )
    edges = open_edges(part.outward), open_edges(part.inward)
    context = _OpenContext(job, definition, *edges, Grouping(0, None), {}, None)
    context.of_vertex = attributes or {}
    context.of_edges = {OUT: [row[2] for row in outward], IN: [row[2] for row in (inward if directed else outward)]}
    arcs: Any = [*further, *((id, *edge) for edge in outward), *((end, id, *rest) for end, *rest in inward)]
    context.arcs, context.groups = arcs + [(b, a, *rest) for a, b, *rest in arcs if a != b and not directed], merged
    empty = {name: NO_CONTRIBUTION[operation] for name, operation in definition.aggregators.items()}
    context.superstep, context.partials = superstep, [list(empty.values())]
    context.results = tuple(float(results.get(name, default)) for name, default in empty.items())
    context.typed_results = {name: results[name] for name in typed if results.get(name) is not None}
    vertex, schema = Vertex(context), definition.value
    if value is not UNSET:
        vertex.value = context.settle_value(value) if context.settle_value else value
    elif schema is not None:
        [vertex._value] = schema.to_objects(job.initial_values(schema), lambda: context.ids)
    context.values = {id: context.check_value(each) for id, each in known.items()} | {id: vertex.value}
    received, fold = (
        tuple(map(context.check_message, messages)),
        fold_for(definition.combine, definition.message, context.check_combined),
    )
    parameters = Master(program, ids, params).changed_parameters()
    assert parameters is not None
    compute = functools.partial(definition.compute, **parameters.get().values)
    visit = observe(compute, context, vertex, (fold(received),) if fold and len(received) > 1 else received)
    mutations = [
        (MUTATIONS[kind], other, *{ADD_EDGE: [weight], ADD_VERTEX: [new]}.get(kind, []))
        for kind, _, other, weight, new in context.requests
    ]
    contributed = dict(zip(empty, context.partials[0], strict=True))
    contributed |= {name: own.get(0, typed[name].empty) for name, own in context.typed_partials.items()}
    return Outcome(visit.value, list(visit.sent), visit.halted, contributed, mutations, list(visit.merged))

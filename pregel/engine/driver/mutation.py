"""Turns a superstep's requests into a change to the graph.

The workers make most changes where their edges lie. One that needs new numbers or a new column builds the graph anew.
A removed vertex keeps its number until the run ends, since a value or a message may still name it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np

from mapreduce.errors import InputError, ProgramError
from mapreduce.toolkit.data import Array, SharedArray, no_backups, unpack
from mapreduce.toolkit.running import Execution, WorkerLost, recomputing

from ...loading.build.batches import EdgeBatch, Policy
from ...loading.build.deriving import derive
from ...loading.build.nearby import Nearby
from ...loading.build.renumbering import Renumbering, with_added, without
from ...model.program import Definition
from ...model.vertex import ADD_VERTEX, REMOVE_VERTEX
from ...storage.ids import Ids
from ...storage.partitioned_graph import PartitionedGraph
from ..edge_requests import Extent, SharedEdits, keys_of
from ..editing import Edited
from ..protocol import Located, VertexChange
from .starting_values import Starting, typed_values

NONE = np.empty(0, np.int64)
T = TypeVar("T")


@dataclass(frozen=True)
class Topology:
    graph: PartitionedGraph
    removed: Array = field(default_factory=lambda: NONE)  # in order
    edited_edges: int | None = None  # how many there are, if the workers have changes that `graph` lacks

    @property
    def num_vertices(self) -> int:
        return self.graph.num_vertices - len(self.removed)

    @property
    def num_edges(self) -> int:
        return self.graph.num_edges if self.edited_edges is None else self.edited_edges

    def without_removed(self, plan: Execution) -> PartitionedGraph:
        if not len(self.removed):
            return self.graph

        def build() -> PartitionedGraph:
            return _rebuilt(self.graph, *without(self.graph.ids, self.removed, plan), _Keys([]), NONE, [], plan)

        return recomputing(build, self.graph.restore)

    def with_edits(self, parts: Sequence[Edited], cluster: str | None) -> Topology:
        """Given each worker's partition as it is now."""
        old, edges = self.graph, self.num_edges
        description = replace(
            old.description,
            num_edges=edges,
            rows_read=edges,
            duplicates=sum(part.duplicates for part in parts),
            self_loops=sum(part.self_loops for part in parts),
            isolated_vertices=sum(part.isolated for part in parts),
            lowest_weight=min(part.lowest_weight for part in parts) if edges else None,
            rows_skipped=0,
            rows_dropped=0,
            unknown_ends=0,
            duplicates_policy="keep",
            self_loops_policy="keep",
        )
        partitions = [part.partition for part in parts]
        graph = PartitionedGraph(old.ids, partitions, old.costs, description, old.inputs, cluster)
        graph.edge_attributes, graph.vertex_attributes = old.edge_attributes, old.vertex_attributes
        return Topology(graph, self.removed)


class Change(NamedTuple):
    vertices: VertexChange
    ids: Ids  # of the changed graph
    added: Starting

    def is_none(self, edges: Sequence[Extent]) -> bool:
        return not (len(self.vertices.removed) or self.added or any(each.cuts or each.additions for each in edges))

    def fits_in_place(self, edges: Sequence[Extent], graph: PartitionedGraph, program: Definition) -> bool:
        has_columns = all(each.has_nulls for each in graph.edge_attributes)
        has_columns = has_columns and (graph.description.weighted or not any(each.has_weights for each in edges))
        has_room = has_columns or not any(each.additions for each in edges)
        return self.vertices.renumbering is None and not program.lists_whole_graph and has_room

    def rebuilt(self, edges: Sequence[SharedEdits], graph: PartitionedGraph, plan: Execution) -> Topology:
        renumbering, _, removed, gone = self.vertices
        batches, cut = [EdgeBatch.numbered(each.ends, each.weights) for each in edges], _Keys([x.cut for x in edges])
        return Topology(_in_a_run(partial(_rebuilt, graph, self.ids, renumbering, cut, removed, batches, plan)), gone)


def _in_a_run(job: Callable[[], T]) -> T:
    def attempt() -> T:
        try:
            with no_backups():
                return job()
        except WorkerLost as loss:  # of a node, with workers of the run: only the run itself can recover
            raise WorkerLost(*loss.args) from None

    return recomputing(attempt)


@dataclass
class _Keys:
    """Of the edges that are cut. Only a task reads them."""

    parts: list[SharedArray]

    @cached_property
    def in_order(self) -> Array:
        return np.sort(np.concatenate([NONE, *(part.read(0, len(part)) for part in self.parts)]))


def _surviving(
    directed: bool, new: Renumbering | None, cut: _Keys, removed: Array, edges: list[Array], _: Nearby
) -> list[Array]:
    lost = np.isin(edges[0], removed) | np.isin(edges[1], removed)
    if len(cut.in_order):
        keys = keys_of(edges[0], edges[1], directed)
        lost |= cut.in_order[np.searchsorted(cut.in_order[:-1], keys)] == keys
    sources, targets, *rest = (column[~lost] for column in edges)
    return [new[sources], new[targets], *rest] if new else [sources, targets, *rest]


def _rebuilt(
    graph: PartitionedGraph,
    ids: Ids,
    renumbering: Renumbering | None,
    cut: _Keys,
    removed: Array,
    more: list[EdgeBatch],
    plan: Execution,
) -> PartitionedGraph:
    change = partial(_surviving, graph.directed, renumbering, cut, removed)
    return derive(graph, plan, change, Policy(graph.directed, "keep", "keep"), ids, more)


def of_vertices(old: Topology, located: list[Located], program: Definition, superstep: int, plan: Execution) -> Change:
    old_ids, parts = old.graph.ids, [each.requests for each in located]
    kinds, found = np.concatenate([part.kinds for part in parts]), np.concatenate([each.places for each in located])
    exists = (found >= 0) & ~np.isin(found, old.removed)
    removed = np.unique(found[(kinds == REMOVE_VERTEX) & exists])
    gone = np.union1d(old.removed, removed) if len(removed) else old.removed
    none_added = Change(VertexChange(None, old.removed, removed, gone), old_ids, None)
    if not len(asked := np.flatnonzero(kinds == ADD_VERTEX)):
        return none_added
    import polars as pl

    named = pl.concat([part.ids.series() for part in parts]).gather(asked)
    wins = (~exists[asked] | np.isin(found[asked], removed)) & named.is_first_distinct().to_numpy()
    if not wins.any():
        return none_added

    new, places = named.filter(wins), found[asked][wins]
    fresh = np.flatnonzero(places < 0)[new.filter(places < 0).arg_sort().to_numpy()]
    ids, renumbering = _in_a_run(partial(with_added, old_ids, Ids.of_series(new.gather(fresh)), plan))
    places[places >= 0], places[fresh] = renumbering[places[places >= 0]], renumbering.places
    every, order = [value for part in parts for value in unpack(part.values)], np.argsort(places)
    positions, values = places[order], [every[at] for at in np.flatnonzero(wins)[order].tolist()]
    try:
        typed = values if program.value is None else typed_values(values, positions.tolist(), program.value, ids)
    except InputError as error:
        raise ProgramError(f"add_vertex in {program.name}, superstep {superstep}: {error}") from None
    gone = np.setdiff1d(renumbering[gone], places)
    return Change(VertexChange(renumbering, old.removed, removed, gone), ids, (positions, typed))

"""Turns a superstep's requests into a change to the graph.

The workers make most changes where their edges lie. One that needs new numbers or a new column builds the graph anew.
A removed vertex keeps its number until the run ends, since a value or a message may still name it.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np

from mapreduce.toolkit.data import Array, SharedArray, no_backups
from mapreduce.toolkit.running import Actors, Execution, WorkerLost, recomputing

from ...loading.build.batches import EdgeBatch, Policy
from ...loading.build.deriving import derive
from ...loading.build.nearby import Nearby
from ...loading.build.numbering import joined
from ...loading.build.renumbering import Renumbering, with_added, without
from ...model.program import Definition
from ...storage.ids import Ids
from ...storage.marks import NO_MARKS, Marks, SpreadMarks
from ...storage.partitioned_graph import PartitionedGraph
from .. import vertex_requests
from ..edge_requests import Extent, SharedEdits, keys_of
from ..editing import Edited
from ..protocol import Located, VertexChange
from .starting_values import Spread, Starting

NONE = np.empty(0, np.int64)
T = TypeVar("T")


@dataclass(frozen=True)
class Topology:
    graph: PartitionedGraph
    removed: Marks = NO_MARKS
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
            return _rebuilt(self.graph, *without(self.graph.ids, self.removed, plan), _Keys([]), NO_MARKS, [], plan)

        return _in_a_run(build)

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
    added: Starting | Spread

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
    directed: bool, new: Renumbering | None, cut: _Keys, removed: Marks, edges: list[Array], nearby: Nearby
) -> list[Array]:
    lost = nearby.answers(removed, removed.has, edges[0]) | nearby.answers(removed, removed.has, edges[1])
    if len(cut.in_order):
        keys = keys_of(edges[0], edges[1], directed)
        lost |= cut.in_order[np.searchsorted(cut.in_order[:-1], keys)] == keys
    edges = [column[~lost] for column in edges]
    return [*(nearby.answers(new.marks, new.__getitem__, ends) for ends in edges[:2]), *edges[2:]] if new else edges


def _rebuilt(
    graph: PartitionedGraph,
    ids: Ids,
    renumbering: Renumbering | None,
    cut: _Keys,
    removed: Marks,
    more: list[EdgeBatch],
    plan: Execution,
) -> PartitionedGraph:
    change = partial(_surviving, graph.directed, renumbering, cut, removed)
    return derive(graph, plan, change, Policy(graph.directed, "keep", "keep"), ids, more)


def is_for_workers(old: Topology, located: list[Located], is_spread: bool) -> bool:
    is_long = old.removed.is_spread or (is_spread and Ids.are_many(len(old.removed)))
    return is_long or not all(own.has_vertices for own in located)


def of_vertices(old: Topology, located: list[Located], program: Definition, superstep: int, plan: Execution) -> Change:
    own = vertex_requests.settled(list(map(vertex_requests.asked_in, located)), old.removed.numbers)
    if not own.added.values:
        return Change(VertexChange(None, old.removed, Marks(own.removed), Marks(own.gone)), old.graph.ids, None)
    ids, renumbering = _in_a_run(partial(with_added, old.graph.ids, own.fresh_ids(), plan))
    gone, starting = own.renumbered(renumbering, 0, ids, program, superstep)
    return Change(VertexChange(renumbering, old.removed, Marks(own.removed), Marks(gone)), ids, starting)


def of_ranges(old: Topology, actors: Actors, program: Definition, superstep: int, plan: Execution) -> Change:
    """As `of_vertices`, but each worker settles its own, and the lists stay with them."""
    call = partial(actors.call, "settle_vertices")
    *shares, additions = zip(*call("settle", call("route")), strict=True)
    gone_before, removed, gone = map(SpreadMarks, shares)
    if not any(additions):
        return Change(VertexChange(None, gone_before, removed, gone), old.graph.ids, None)
    shards, fresh, marks = zip(*call("merge"), strict=True)
    ids, added = (_in_a_run(partial(joined, each, plan)) for each in (shards, fresh))
    left, pieces = zip(*call("finish", ids, [0, *itertools.accumulate(map(len, fresh))], superstep), strict=True)
    change = VertexChange(
        Renumbering(SpreadMarks(marks), len(old.graph.ids), added), gone_before, removed, SpreadMarks(left)
    )
    return Change(change, ids, Spread([piece for own in pieces for piece in own], program.value))

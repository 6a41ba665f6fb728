"""Turns a superstep's requests into a change to the graph.

The workers make most changes where their edges lie. One that needs new numbers or a new column builds the graph anew.
A removed vertex keeps its number until the run ends, since a value or a message may still name it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mapreduce.errors import InputError, ProgramError, brief
from mapreduce.toolkit.data import Array, SharedArray, unpack
from mapreduce.toolkit.running import Execution, recomputing

from ...loading.build.batches import EdgeBatch, Policy
from ...loading.build.deriving import derive
from ...model.program import Definition
from ...model.vertex import ADD_EDGE, ADD_VERTEX, REMOVE_EDGE, REMOVE_VERTEX
from ...storage.ids import Ids
from ...storage.partitioned_graph import PartitionedGraph
from ..editing import Edited
from ..protocol import Edits, Located, Requests
from .starting_values import Starting, typed_values

NONE = np.empty(0, np.int64)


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
        return _rebuilt(self.graph, Ids.of_series(self.graph.ids.series().gather(self.kept())), NONE, NONE, [], plan)

    def kept(self) -> Array:
        return np.delete(np.arange(self.graph.num_vertices), self.removed)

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
    ids: Ids  # of the changed graph
    renumbering: Array | None  # each old vertex's new number, if any vertex is added
    removed: Array  # in this superstep, by their old numbers
    gone: Array  # by now, by their new numbers
    edits: Edits  # whose cuts have old numbers, and whose additions have new ones
    added: Starting

    def fits_in_place(self, graph: PartitionedGraph, program: Definition) -> bool:
        weights = self.edits.weights
        has_columns = all(each.has_nulls for each in graph.edge_attributes)
        has_columns = has_columns and (graph.description.weighted or bool((weights == 1).all()))
        return self.renumbering is None and not program.lists_whole_graph and (has_columns or not len(weights))

    def rebuilt(self, graph: PartitionedGraph, plan: Execution) -> Topology:
        cut, added, weights = self.edits
        ends = SharedArray.of(added.T.astype(np.uint32).ravel())
        batch = EdgeBatch(self.ids, ends, SharedArray.of(weights) if (weights != 1).any() else None)
        keys = np.sort(_keys(cut[0], cut[1], graph.directed))
        return Topology(_rebuilt(graph, self.ids, keys, self.removed, [batch], plan), self.gone)


def _keys(sources: Array, targets: Array, directed: bool) -> Array:
    ends = (sources, targets) if directed else (np.minimum(sources, targets), np.maximum(sources, targets))
    return ends[0].astype(np.int64) << 32 | ends[1]


def distinct(ends: Array, directed: bool) -> Array:
    """Of rows whose first two are sources and targets."""
    return ends[:, np.unique(_keys(ends[0], ends[1], directed), return_index=True)[1]]


def _surviving(directed: bool, cut: Array, removed: Array, edges: list[Array]) -> list[Array]:
    lost = np.isin(edges[0], removed) | np.isin(edges[1], removed)
    if len(cut):
        keys = _keys(edges[0], edges[1], directed)
        lost |= cut[np.searchsorted(cut[:-1], keys)] == keys
    return [column[~lost] for column in edges]


def _rebuilt(
    graph: PartitionedGraph, ids: Ids, cut: Array, removed: Array, more: list[EdgeBatch], plan: Execution
) -> PartitionedGraph:
    change, policy = partial(_surviving, graph.directed, cut, removed), Policy(graph.directed, "keep", "keep")
    return recomputing(lambda: derive(graph, plan, change, policy, ids, more), graph.restore)


def _named(parts: list[Requests]) -> Any:
    import polars as pl

    return pl.concat([part.ids.series() for part in parts])


def resolve(old: Topology, located: list[Located], program: Definition, superstep: int) -> Change | None:
    """None if the requests change nothing."""
    old_ids, parts = old.graph.ids, [each.requests for each in located]
    kinds, senders, weights = (np.concatenate([part[at] for part in parts]) for at in (0, 1, 3))
    found, copies = (np.concatenate([each[at] for each in located]) for at in (1, 2))
    exists = (found >= 0) & ~np.isin(found, old.removed)

    cutting = (kinds == REMOVE_EDGE) & exists
    cut = distinct(np.array((senders, found, copies))[:, cutting], old.graph.directed)
    removed = np.unique(found[(kinds == REMOVE_VERTEX) & exists])
    asked = np.flatnonzero(kinds == ADD_VERTEX)
    wins = ~exists[asked] | np.isin(found[asked], removed)
    wins &= _named(parts).gather(asked).is_first_distinct().to_numpy() if len(asked) else True
    adding = np.flatnonzero(kinds == ADD_EDGE)
    if not (cut.size or len(removed) or wins.any() or len(adding)):
        return None

    ids, renumbering, places, sources, gone = old_ids, None, found, senders, np.union1d(old.removed, removed)
    if wins.any():
        named = _named(parts)
        ids = Ids.sorted_union([old_ids, Ids.of_series(named.gather(asked[wins]))])
        renumbering, places = ids.locate(old_ids), ids.locate(Ids.of_series(named))
        sources, gone = renumbering[senders], np.setdiff1d(renumbering[gone], places[asked[wins]])

    # A vertex cannot know of a removal in the same superstep, which takes its new edge along.
    absent = (places[adding] < 0) | np.isin(places[adding], gone)
    for request in adding[absent & ~exists[adding]][:1].tolist():
        where = f"in {program.name}, at vertex {brief(old_ids[int(senders[request])])}, superstep {superstep}"
        raise ProgramError(f"ValueError {where}\nadd_edge: no vertex has the id {brief(_named(parts)[request])}")
    adding = adding[~absent & ~np.isin(sources[adding], gone)]
    edits = Edits(cut, np.array((sources[adding], places[adding])), weights[adding] + 0.0)
    if not wins.any():
        return Change(ids, None, removed, gone, edits, None)

    every, order = [value for part in parts for value in unpack(part.values)], np.argsort(places[asked[wins]])
    positions, values = places[asked[wins]][order], [every[at] for at in np.flatnonzero(wins)[order].tolist()]
    try:
        typed = values if program.value is None else typed_values(values, positions.tolist(), program.value, ids)
    except InputError as error:
        raise ProgramError(f"add_vertex in {program.name}, superstep {superstep}: {error}") from None
    return Change(ids, renumbering, removed, gone, edits, (positions, typed))

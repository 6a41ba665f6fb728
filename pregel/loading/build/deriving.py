"""Builds a graph from another's edges. The workers read their own partitions, so no edge passes through the driver."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from mapreduce.toolkit.data import Array, SharedArray
from mapreduce.toolkit.running import Execution, run_stage

from ...storage.attributes import Attribute
from ...storage.ids import Ids
from ...storage.partitioned_graph import PartitionedGraph
from ...storage.partitions import Partition, arcs
from .batches import EdgeBatch, Policy
from .building import PEAK_BYTES_PER_EDGE, build_graph
from .codes import Coded
from .nearby import Nearby
from .vertex_columns import for_other_ids

EDGES_AT_ONCE = 1 << 18
# From dense sources, dense targets, weights and the codes of each attribute, to the same for the new graph.
Change = Callable[[list[Array], Nearby], list[Array]]


def batch_from(
    part: Partition, directed: bool, attributes: Sequence[Attribute], change: Change | None, folder: str | None
) -> EdgeBatch:
    """`attributes` are all of the partition's, or none."""
    part.verify()
    nearby = Nearby.of(part)
    columns = tuple(Coded.empty(attribute, folder) for attribute in attributes)
    weights = None if part.outward.weights is None else SharedArray(float, folder)
    batch = EdgeBatch.numbered(SharedArray(np.uint32, folder), weights, columns)
    for at in range(0, len(part.outward.others), EDGES_AT_ONCE):
        edges = arcs([part], at, at + EDGES_AT_ONCE, directed)
        sources, targets, own, *codes = change(edges, nearby) if change else edges
        batch.ends.append(np.column_stack((sources, targets)).ravel())
        if weights is not None:
            weights.append(own)
        for column, each in zip(columns, codes, strict=False):
            column.append(each)
    return batch


def derive(
    graph: PartitionedGraph,
    plan: Execution,
    change: Change | None,
    policy: Policy,
    ids: Ids,
    more: Sequence[EdgeBatch] = (),
    contracted: bool = False,
) -> PartitionedGraph:
    """`ids` are the new graph's, and changed ends are positions in them. Unless it is contracted, attributes stay."""
    folder = plan.folder_for(PEAK_BYTES_PER_EDGE * graph.num_edges * (1 + len(graph.edge_attributes)))
    attributes = () if contracted else graph.edge_attributes
    tasks = [(part, graph.directed, attributes, change, folder) for part in graph.partitions_for(plan)]
    batches = run_stage(plan, "Changing the graph", batch_from, tasks)
    new = build_graph([*batches, *more], ids, policy, plan, lambda *unknown: None, 0, graph.inputs)
    if ids is graph.ids:
        new.vertex_attributes = graph.vertex_attributes
    elif graph.vertex_attributes and not contracted:
        new.vertex_attributes = for_other_ids(graph.vertex_attributes, graph.ids, ids, plan)
    return new

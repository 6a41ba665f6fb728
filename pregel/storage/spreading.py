"""Copies a saved graph that was opened on a cluster to where a loaded graph has its parts."""

from __future__ import annotations

import itertools
from dataclasses import replace

from mapreduce.toolkit.data import SharedArray
from mapreduce.toolkit.running import Execution, run_stage

from .attributes import Attribute, Column
from .ids import Ids
from .partitioned_graph import PartitionedGraph


def _copy_of(array: SharedArray, first: int, last: int) -> SharedArray:
    return SharedArray.of(array.read(first, last))


def spread_lists(graph: PartitionedGraph, plan: Execution) -> PartitionedGraph:
    """All but its edges. Long lists go to the nodes, and short ones to the driver."""

    def copied(array: SharedArray, length: int) -> SharedArray:
        if not Ids.are_many(length):
            return _copy_of(array, 0, len(array))
        ranges = itertools.pairwise(len(array) * at // plan.pool.size for at in range(plan.pool.size + 1))
        return SharedArray.joined(run_stage(plan, "Copying the graph", _copy_of, [(array, *own) for own in ranges]))

    def of_ids(ids: Ids) -> Ids:
        return Ids(*(copied(array, len(ids)) for array in ids.arrays()))

    def with_texts(own: Attribute) -> Attribute:
        return own if own.texts is None else replace(own, texts=of_ids(own.texts))

    graph.stored_lists = graph.beside_edges()
    graph.ids, graph.edge_attributes = of_ids(graph.ids), tuple(map(with_texts, graph.edge_attributes))
    graph.vertex_attributes = tuple(
        Column(with_texts(each.attribute), copied(each.codes, len(graph.ids))) for each in graph.vertex_attributes
    )
    graph.restore_when_read()
    return graph


def copied_to_nodes(saved: PartitionedGraph, plan: Execution) -> PartitionedGraph:
    """So that it outlives its file."""
    partitions = spread_lists(saved, plan).partitions_for(plan)
    graph = PartitionedGraph(saved.ids, partitions, saved.costs, saved.description, [], saved.cluster)
    graph.edge_attributes, graph.vertex_attributes = saved.edge_attributes, saved.vertex_attributes
    return graph

"""Has a saved graph that was opened on a cluster keep its long lists out of the driver, as a loaded graph does."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from mapreduce.toolkit.data import SharedArray
from mapreduce.toolkit.running import Execution, run_stage

from .attributes import Attribute, Column
from .ids import Ids
from .partitioned_graph import PartitionedGraph

Spread = Callable[[SharedArray, bool], SharedArray]  # given whether it belongs to a long list


def _change_lists(graph: PartitionedGraph, spread: Spread) -> None:
    def of_ids(ids: Ids) -> Ids:
        return Ids(*(spread(array, Ids.are_many(len(ids))) for array in ids.arrays()))

    def with_texts(own: Attribute) -> Attribute:
        return own if own.texts is None else replace(own, texts=of_ids(own.texts))

    graph.ids, graph.edge_attributes = of_ids(graph.ids), tuple(map(with_texts, graph.edge_attributes))
    graph.vertex_attributes = tuple(
        Column(with_texts(each.attribute), spread(each.codes, graph.ids.is_joined)) for each in graph.vertex_attributes
    )


def left_in_its_file(graph: PartitionedGraph, plan: Execution) -> PartitionedGraph:
    """Which each node reads its own parts from."""
    _change_lists(graph, lambda array, is_long: SharedArray.joined([array]) if is_long else array)
    graph.ids = graph.ids.for_the_driver(plan.scratch)
    return graph


def _copy_of(array: SharedArray, first: int, last: int) -> SharedArray:
    return SharedArray.of(array.read(first, last))


def _copied(plan: Execution, array: SharedArray, is_long: bool) -> SharedArray:
    if not is_long:
        return _copy_of(array, 0, len(array))
    ranges = itertools.pairwise(len(array) * at // plan.pool.size for at in range(plan.pool.size + 1))
    return SharedArray.joined(run_stage(plan, "Copying the graph", _copy_of, [(array, *own) for own in ranges]))


def copied_to_nodes(saved: PartitionedGraph, plan: Execution) -> PartitionedGraph:
    """So that it outlives its file."""
    graph = PartitionedGraph(saved.ids, saved.partitions_for(plan), saved.costs, saved.description, [], saved.cluster)
    graph.edge_attributes, graph.vertex_attributes = saved.edge_attributes, saved.vertex_attributes
    _change_lists(graph, partial(_copied, plan))
    graph.replicate(plan)
    return graph

"""The stages that follow any reader: distinct ids, translation and shuffle, and grouping."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mapreduce.errors import InputError
from mapreduce.toolkit.running import Execution, run_stage

from ...storage.description import Description
from ...storage.ids import Ids
from ...storage.partitioned_graph import PartitionedGraph
from ...storage.partitions import MOST_VERTICES, balance, block_costs
from .batches import EdgeBatch, Policy
from .dictionaries import settle
from .grouping import group_edges, shuffle_batch
from .numbering import number_ids
from .sides import side_column, with_sides
from .vertex_columns import by_ranges

PEAK_BYTES_PER_EDGE, SORTING_BYTES_PER_EDGE = 24, 64
# Lists of them; None, for all that the batches name; or the graph's own list, if their ends are positions in it.
Vertices = list[Ids] | Ids | None


def _distinct_ids(lists: list[Ids]) -> Ids:
    ids = Ids.sorted_union(lists)
    if not ids.is_text and len(ids) <= MOST_VERTICES:
        ids.table()
    return ids


def _numbered(of_batches: list[Ids], vertices: Vertices, execution: Execution) -> tuple[Ids, Sequence[Any]]:
    """The graph's ids, and for each batch what locates its own among them."""
    if isinstance(vertices, Ids):
        return vertices, [range(len(vertices))] * len(of_batches)
    defining = of_batches if vertices is None else vertices
    is_one_order = any(ids.is_text for ids in defining) or not any(ids.is_text for ids in of_batches)
    if is_one_order and max(execution.pool.nodes()):
        ids, locators = number_ids(of_batches, vertices, execution)
    else:
        [ids], locators = run_stage(execution, "Collecting ids", _distinct_ids, [(defining,)]), []
    if len(ids) > MOST_VERTICES:
        raise InputError(f"the graph has {len(ids):,} vertices, and the limit is {MOST_VERTICES:,}")
    return ids, locators or [ids] * len(of_batches)


def build_graph(
    batches: list[EdgeBatch],
    vertices: Vertices,
    policy: Policy,
    execution: Execution,
    on_unknown_end: Callable[[int, int, str], None],
    skipped: int = 0,
    inputs: list[str] | None = None,
) -> PartitionedGraph:
    """Empties `batches`, to free them early.

    `on_unknown_end(batch, edge, fault)` hears of the first edge whose end is not in `vertices`. Unless it
    raises, all such edges are skipped.
    """
    if not batches:
        batches.append(EdgeBatch.of_vertices(Ids.of_integers(np.empty(0))))
    rows = sum(batch.size for batch in batches)
    weighted = policy.duplicates == "sum" or any(batch.weights is not None for batch in batches)
    width = max(len(batch.columns) for batch in batches)
    folder = execution.folder_for(rows * PEAK_BYTES_PER_EDGE * (1 + weighted + width))
    if policy.sides:
        batches[:] = run_stage(
            execution, "Naming sides", with_sides, [(each, policy.sides, folder) for each in batches]
        )
    attributes, own = settle(batches, "Typing attributes", execution) if width else ((), [()] * len(batches))
    ids, locators = _numbered([batch.ids for batch in batches], vertices, execution)
    shuffled = run_stage(
        execution,
        "Shuffling edges",
        shuffle_batch,
        [(*pair, policy, weighted, each, folder) for *pair, each in zip(batches, locators, own, strict=True)],
    )
    batches.clear()
    del locators, own
    for index, task in enumerate(shuffled):
        if task.unknown:
            on_unknown_end(index, task.first_unknown, f"an end is not among the vertices: {task.unknown_id}")
            break
    out_edges = np.sum([task.outward.counts for task in shuffled], axis=0)
    in_edges = np.sum([task.inward.counts for task in shuffled], axis=0)
    costs = block_costs(len(ids), out_edges, in_edges)
    ranges = itertools.pairwise(balance(costs, len(ids), execution.pool.size))
    most = max(execution.memory // (SORTING_BYTES_PER_EDGE + 32 * width), 1 << 16)
    tasks = [(shuffled, len(ids), first, last, policy, folder, most) for first, last in ranges]
    grouped = run_stage(execution, "Grouping edges", group_edges, tasks)
    edges = sum(part.edges for part in grouped)
    lowest = min(part.lowest_weight for part in grouped) if weighted else 1.0
    unknown = sum(task.unknown for task in shuffled)
    description = Description(
        num_vertices=len(ids),
        num_edges=edges,
        directed=bool(policy.directed),
        weighted=weighted,
        id_type="text" if ids.is_text else "integer",
        rows_read=rows + skipped,
        rows_skipped=skipped + unknown,
        duplicates=sum(part.duplicates for part in grouped),
        self_loops=sum(task.self_loops for task in shuffled),
        isolated_vertices=sum(part.isolated for part in grouped),
        lowest_weight=lowest if edges else None,
        rows_dropped=rows - unknown - edges,
        unknown_ends=unknown,
        duplicates_policy=policy.duplicates,
        self_loops_policy=policy.self_loops,
    )
    partitions = [part.partition for part in grouped]
    graph = PartitionedGraph(
        ids.for_the_driver(execution.scratch), partitions, costs, description, inputs or [], execution.cluster
    )
    graph.edge_attributes = attributes
    if policy.sides:
        graph.vertex_attributes = by_ranges(graph.ids, execution, side_column, policy.sides)
    return graph


def restorable(graph: PartitionedGraph, execution: Execution, load: Callable[[], PartitionedGraph]) -> PartitionedGraph:
    """On a cluster, it is loaded again if a node is lost."""

    def reload() -> PartitionedGraph:
        with warnings.catch_warnings(action="ignore"):  # which the first load gave
            return load()

    if execution.cluster:
        graph.reload_with(reload, execution)
    return graph

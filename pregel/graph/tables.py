"""`Graph.edges` and `Graph.vertices`: a graph as tables that MapReduce tasks read."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from mapreduce.toolkit.data import Array
from mapreduce.toolkit.running import running
from mapreduce.toolkit.tables import Dataset, Flow, Ready, Task

from ..loading.build.nearby import Nearby
from ..storage.attributes import Attribute, Column
from ..storage.ids import Ids
from ..storage.partitioned_graph import PartitionedGraph
from ..storage.partitions import Partition, arcs, holding

ROWS_IN_A_TASK, ROWS_IN_A_BATCH = 1 << 21, 1 << 18


def edge_frame(
    names: Callable[[Array], pl.Series], attributes: Sequence[Attribute], edges: Sequence[Array]
) -> pl.DataFrame:
    """From what `arcs` gives."""
    sources, targets, weights, *codes = edges
    ends = names(sources).rename("source"), names(targets).rename("target")
    return pl.DataFrame([*ends, pl.Series("weight", weights), *map(Attribute.series, attributes, codes)])


def vertex_frame(ids: Ids, columns: Sequence[Column], start: int = 0, stop: int | None = None) -> pl.DataFrame:
    stop = len(ids) if stop is None else stop
    own = (column.attribute.series(column.codes.read(start, stop)) for column in columns)
    names = ids.part(start, stop).series() if ids.is_text else pl.Series("id", ids.arrays()[0].read(start, stop))
    return pl.DataFrame([names, *own])


def no_edges(graph: PartitionedGraph) -> pl.DataFrame:
    nothing = [np.empty(0, each) for each in (int, int, float, *(a.dtype for a in graph.edge_attributes))]
    return edge_frame(
        pl.Series(dtype=pl.String if graph.ids.is_text else pl.Int64).gather, graph.edge_attributes, nothing
    )


def _read_edges(
    ids: Ids, attributes: Sequence[Attribute], partitions: Sequence[Partition], directed: bool, start: int, stop: int
) -> Iterator[pl.DataFrame]:
    firsts = range(start, max(stop, start + 1), ROWS_IN_A_BATCH)
    batches: Iterable[list[Array]] = (arcs(partitions, at, min(at + ROWS_IN_A_BATCH, stop), directed) for at in firsts)
    if ids.is_joined:  # of which it takes only those that these edges name
        batches = list(batches)
    names = partial(Nearby(ends for edges in batches for ends in edges[:2]).ids, ids)
    for edges in batches:
        frame = edge_frame(names, attributes, edges)
        running.metrics.rows_in += len(frame)
        yield frame


def _read_vertices(ids: Ids, columns: Sequence[Column], start: int, stop: int) -> Iterator[pl.DataFrame]:
    running.metrics.rows_in += stop - start
    yield vertex_frame(ids, columns, start, stop)


def _ranges(total: int) -> Iterator[tuple[int, int]]:
    return ((start, min(start + ROWS_IN_A_TASK, total)) for start in range(0, total or 1, ROWS_IN_A_TASK))


def _edge_tasks(graph: PartitionedGraph, total: int) -> Iterator[Task]:
    for start, stop in _ranges(total):
        partitions, before = holding(graph.partitions, start, stop)
        own = partitions, graph.directed, start - before, stop - before
        yield Task(partial(_read_edges, graph.ids, graph.edge_attributes, *own))


def edge_table(graph: PartitionedGraph) -> Dataset:
    total, empty = sum(len(part.outward.others) for part in graph.partitions), no_edges(graph)
    flow = Flow(
        list(_edge_tasks(graph, total)), 8 * empty.width * total, "a graph's edges", True, empty, repeatable=True
    )

    def restore() -> None:
        graph.restore()
        flow.tasks[:] = _edge_tasks(graph, total)

    return Dataset(Ready(flow, tuple(graph.inputs), None, graph.cluster, restore, lambda: f"edges {graph.digest()}"))


def vertex_table(graph: PartitionedGraph) -> Dataset:
    own, total = (graph.ids, graph.vertex_attributes), graph.num_vertices
    tasks, empty = [Task(partial(_read_vertices, *own, *rows)) for rows in _ranges(total)], vertex_frame(*own, 0, 0)
    flow = Flow(tasks, 8 * empty.width * total, "a graph's vertices", True, empty, repeatable=True)
    return Dataset(Ready(flow, tuple(graph.inputs), None, graph.cluster, graph.restore, graph.digest))

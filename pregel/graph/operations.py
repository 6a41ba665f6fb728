"""What makes one graph of another: `filter`, `to_undirected`, `with_attributes` and `contract`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from mapreduce.errors import InputError, brief, unknown
from mapreduce.toolkit.data import Array, SharedArray
from mapreduce.toolkit.running import Execution, recomputing
from mapreduce.toolkit.tables import check_columns, filtering, parse

from ..loading.build.batches import Policy
from ..loading.build.building import restorable
from ..loading.build.deriving import derive
from ..loading.build.nearby import Nearby
from ..loading.memory import attributes_from
from ..loading.placing import is_for_the_nodes
from ..loading.tables.columns import columns_of, id_column
from ..storage.partitioned_graph import PartitionedGraph
from .choosing import choose, listed
from .contraction import groups_of
from .tables import edge_frame, no_edges

BYTES_PER_EDGE = 16  # of text that takes as long to read
Options = Mapping[str, Any]


def _derived(
    graph: PartitionedGraph, options: Options, build: Callable[[Execution], PartitionedGraph]
) -> PartitionedGraph:
    def load() -> PartitionedGraph:
        graph.restore()
        plan = graph.execution(options, BYTES_PER_EDGE * graph.num_edges)
        return restorable(build(plan), plan, lambda: recomputing(load))

    return recomputing(load)


def _expressions(given: Any) -> list[pl.Expr] | None:
    listed = list(given) if isinstance(given, list | tuple) else [given]
    return listed if listed and all(isinstance(each, pl.Expr) for each in listed) else None


class _Keeping:
    """Chooses among a stretch of edges."""

    def __init__(self, graph: PartitionedGraph, vertices: SharedArray | None, predicates: list[pl.Expr]) -> None:
        self._ids, self._attributes, self._vertices = graph.ids, graph.edge_attributes, vertices
        self._filter = filtering(predicates) if predicates else None
        if self._filter:
            list(self._filter(iter([no_edges(graph)])))

    def __call__(self, edges: list[Array], nearby: Nearby) -> list[Array]:
        if self._vertices is None:
            return self._passing(edges, edges, nearby)
        new = [nearby.items(self._vertices, ends) for ends in edges[:2]]
        both = (new[0] >= 0) & (new[1] >= 0)
        new = [column[both] for column in (*new, *edges[2:])]
        return self._passing(new, [edges[0][both], edges[1][both], *new[2:]], nearby) if self._filter else new

    def _passing(self, edges: list[Array], as_they_were: list[Array], nearby: Nearby) -> list[Array]:
        if self._filter is None:
            return edges
        frame = edge_frame(partial(nearby.ids, self._ids), self._attributes, as_they_were)
        # The rows' numbers ride in a column of their own type, which no selector of attributes picks.
        numbered = frame.with_columns(pl.Series("\0", np.arange(len(frame)).reshape(-1, 1), pl.Array(pl.Int64, 1)))
        [left] = self._filter(iter([numbered]))
        rows = left["\0"].to_numpy().reshape(-1)
        return [column[rows] for column in edges]


def filtered(graph: PartitionedGraph, vertices: Any, edges: Any, options: Options) -> PartitionedGraph:
    predicates = [] if edges is None else _expressions(edges)
    if predicates is None:
        raise InputError(f'edges= takes a Polars expression, such as pl.col("weight") > 1, not {brief(edges)}')
    check_columns(parse(predicates), no_edges(graph).columns)
    if (expressions := _expressions(vertices)) is not None:
        names = ["id", *(column.attribute.name for column in graph.vertex_attributes)]
        check_columns([name for each in expressions for name in each.meta.root_names()], names)
    elif vertices is not None and not is_for_the_nodes(vertices, graph):
        vertices = id_column(columns_of(vertices, "vertices", 1, 1)[0], "vertices", "id")  # it may be needed again

    def build(plan: Execution) -> PartitionedGraph:
        kept, ids = None, graph.ids
        if vertices is not None:
            kept, ids = choose(graph, expressions or listed(graph, vertices, options), plan)
        return derive(graph, plan, _Keeping(graph, kept, predicates), Policy(graph.directed, "keep", "keep"), ids)

    return _derived(graph, options, build)


def undirected(graph: PartitionedGraph, duplicates: str, options: Options) -> PartitionedGraph:
    policy = Policy(False, duplicates, "keep")
    return _derived(graph, options, lambda plan: derive(graph, plan, None, policy, graph.ids))


def with_attributes(graph: PartitionedGraph, table: Any, options: Options) -> PartitionedGraph:
    columns = (*graph.vertex_attributes, *attributes_from(table, graph, options))
    return graph.sharing_edges(tuple({column.attribute.name: column for column in columns}.values()))


def _between_groups(groups: SharedArray, weighted: bool, edges: list[Array], nearby: Nearby) -> list[Array]:
    return [*(nearby.items(groups, ends) for ends in edges[:2]), edges[2] if weighted else np.ones(len(edges[2]))]


def contracted(graph: PartitionedGraph, by: str, weighted: bool, options: Options) -> PartitionedGraph:
    columns = {column.attribute.name: column for column in graph.vertex_attributes}
    if not isinstance(by, str) or by not in columns:
        raise InputError(f"contract: {unknown('vertex attribute', by, columns)}")

    def build(plan: Execution) -> PartitionedGraph:
        (ids, positions, sizes), policy = groups_of(graph.ids, columns[by], plan), Policy(graph.directed, "sum", "keep")
        new = derive(graph, plan, partial(_between_groups, positions, weighted), policy, ids, contracted=True)
        new.vertex_attributes = (sizes,)
        return new

    return _derived(graph, options, build)

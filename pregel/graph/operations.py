"""What makes one graph of another: `filter`, `to_undirected`, `with_attributes` and `contract`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from mapreduce.errors import InputError, brief, unknown
from mapreduce.toolkit.data import Array, SharedArray, Shipped
from mapreduce.toolkit.running import Execution, recomputing, run_stage
from mapreduce.toolkit.tables import check_columns, evaluating, filtering, parse

from ..loading.build.batches import Policy
from ..loading.build.building import restorable
from ..loading.build.deriving import derive
from ..loading.build.numbering import joined
from ..loading.memory import attributes_from
from ..loading.tables.columns import columns_of, id_column
from ..storage.attributes import Attribute, Column
from ..storage.ids import Ids
from ..storage.partitioned_graph import PartitionedGraph
from .tables import edge_frame, no_edges, vertex_frame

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


def _chosen(ids: Ids, columns: Sequence[Column], wanted: Shipped[list[pl.Expr]] | Ids) -> tuple[SharedArray, Ids]:
    """Each vertex's new number or -1, and the new ids. One task sees all, so an expression may use whole columns."""
    kept = np.zeros(len(ids), bool)
    if isinstance(wanted, Ids):
        positions = ids.locate(wanted) if wanted.is_text == ids.is_text else np.full(len(wanted), -1)
        for row in np.flatnonzero(positions < 0)[:1].tolist():
            raise InputError(f"vertices: {brief(wanted[row])} is not a vertex of the graph")
    else:
        with evaluating(wanted.get()):
            positions = ids.locate(Ids.of_series(vertex_frame(ids, columns).filter(wanted.get())["id"]))
    kept[positions] = True
    return SharedArray.of(np.where(kept, np.cumsum(kept) - 1, -1)), Ids.of_series(ids.series().filter(kept))


class _Keeping:
    """Chooses among a stretch of edges."""

    def __init__(self, graph: PartitionedGraph, vertices: SharedArray | None, predicates: list[pl.Expr]) -> None:
        self._ids, self._attributes, self._vertices = graph.ids, graph.edge_attributes, vertices
        self._filter = filtering(predicates) if predicates else None
        self._names: pl.Series | None = None
        if self._filter:
            list(self._filter(iter([no_edges(graph)])))

    def __call__(self, edges: list[Array]) -> list[Array]:
        if self._vertices is None:
            return self._passing(edges)
        numbers = self._vertices.view()
        both = (numbers[edges[0]] >= 0) & (numbers[edges[1]] >= 0)
        sources, targets, *rest = self._passing([column[both] for column in edges])
        return [numbers[sources], numbers[targets], *rest]

    def _passing(self, edges: list[Array]) -> list[Array]:
        if self._filter is None:
            return edges
        self._names = self._ids.series() if self._names is None else self._names
        frame = edge_frame(self._names, self._attributes, edges)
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
    wanted: Any = None
    if (expressions := _expressions(vertices)) is not None:
        names = ["id", *(column.attribute.name for column in graph.vertex_attributes)]
        check_columns([name for each in expressions for name in each.meta.root_names()], names)
        wanted = Shipped(expressions, "an expression")
    elif vertices is not None:
        wanted = Ids.of_series(id_column(columns_of(vertices, "vertices", 1, 1)[0], "vertices", "id"))

    def build(plan: Execution) -> PartitionedGraph:
        kept, ids = None, graph.ids
        if wanted is not None:
            [(kept, ids)] = run_stage(plan, "Choosing vertices", _chosen, [(ids, graph.vertex_attributes, wanted)])
            ids = joined([ids], plan)
        return derive(graph, plan, _Keeping(graph, kept, predicates), Policy(graph.directed, "keep", "keep"), ids)

    return _derived(graph, options, build)


def undirected(graph: PartitionedGraph, duplicates: str, options: Options) -> PartitionedGraph:
    policy = Policy(False, duplicates, "keep")
    return _derived(graph, options, lambda plan: derive(graph, plan, None, policy, graph.ids))


def with_attributes(graph: PartitionedGraph, table: Any, options: Options) -> PartitionedGraph:
    columns = (*graph.vertex_attributes, *attributes_from(table, graph, options))
    return graph.sharing_edges(tuple({column.attribute.name: column for column in columns}.values()))


def _groups(ids: Ids, column: Column) -> tuple[Ids, SharedArray, Column]:
    """The new ids, each old vertex's position among them, and their sizes."""
    attribute, codes = column.attribute, column.codes.view()
    for at in np.flatnonzero(codes == attribute.null)[:1].tolist():
        raise InputError(
            f"contract: vertex {brief(ids[at])} has no {brief(attribute.name)}\n"
            f"Leave such vertices out first, with filter(vertices=pl.col({attribute.name!r}).is_not_null())."
        )
    values = attribute.series(codes)
    names = id_column(
        values if values.dtype.is_numeric() else values.cast(str), f"contract({attribute.name!r})", "value"
    )
    new = Ids.of_series(names.unique().sort())
    positions = new.locate(Ids.of_series(names))
    sizes = Column(
        Attribute("size", "integer", "int64", False), SharedArray.of(np.bincount(positions, minlength=len(new)))
    )
    return new, SharedArray.of(positions), sizes


def _between_groups(positions: SharedArray, weighted: bool, edges: list[Array]) -> list[Array]:
    groups = positions.view()
    return [groups[edges[0]], groups[edges[1]], edges[2] if weighted else np.ones(len(edges[2]))]


def contracted(graph: PartitionedGraph, by: str, weighted: bool, options: Options) -> PartitionedGraph:
    columns = {column.attribute.name: column for column in graph.vertex_attributes}
    if not isinstance(by, str) or by not in columns:
        raise InputError(f"contract: {unknown('vertex attribute', by, columns)}")

    def build(plan: Execution) -> PartitionedGraph:
        [(ids, positions, sizes)] = run_stage(plan, "Finding groups", _groups, [(graph.ids, columns[by])])
        ids, policy = joined([ids], plan), Policy(graph.directed, "sum", "keep")
        new = derive(graph, plan, partial(_between_groups, positions, weighted), policy, ids, contracted=True)
        new.vertex_attributes = (sizes.local_copy(),)
        return new

    return _derived(graph, options, build)

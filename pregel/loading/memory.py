"""`Graph.from_edges`: batches from edges that are already in memory."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from mapreduce.errors import InputError
from mapreduce.toolkit.running import Execution, recomputing

from ..storage.attributes import Column
from ..storage.partitioned_graph import PartitionedGraph
from .build.batches import EdgeBatch, Policy, batch_of
from .build.building import build_graph, restorable
from .build.sides import SIDE
from .build.vertex_columns import vertex_columns
from .placing import on_its_nodes
from .tables.checks import Values
from .tables.column_names import Choices
from .tables.columns import attribute_columns, edge_columns, id_column, is_dataset, weight_column
from .tables.wanted import Wanted
from .vertices import add_attributes, read_vertices, repeatable, rows_of_table

if TYPE_CHECKING:
    import polars as pl

    from mapreduce.toolkit.tables import Planner

TEXT_BYTES_PER_EDGE = 14
BYTES_AT_ONCE = 64 << 20
Columns: TypeAlias = "tuple[pl.Series, pl.Series, Any, list[pl.Series]]"  # the ends, any weights, and the attributes
Maker: TypeAlias = "Callable[[pl.DataFrame], EdgeBatch]"


def from_edges(
    edges: Any, vertices: Any, choices: Choices, policy: Policy, options: Mapping[str, Any]
) -> PartitionedGraph:
    for name in sorted(options.keys() & {"source", "target", "source_column", "target_column"}):
        raise TypeError(
            f"from_edges has no option {name!r}: name the columns first, with .select(source=..., target=...)"
        )
    vertices = repeatable(vertices)
    if vertices is None:
        choices.vertex_attributes.choose("with no vertices=", [SIDE] * bool(policy.sides))
    if is_dataset(edges):
        from mapreduce.toolkit.tables import plan_of

        return _from_dataset(plan_of(edges), vertices, choices, policy, options)
    ends, attributes = edge_columns(edges, "edges", choices)
    columns = checked_columns(list(ends.values()), attributes, "edges", choices)
    return from_columns(columns, vertices, choices, policy, options)


def from_columns(
    columns: Columns, vertices: Any, choices: Choices, policy: Policy, options: Mapping[str, Any]
) -> PartitionedGraph:
    sources, targets, weights, attributes = columns
    size, again = len(sources), partial(from_columns, columns, vertices, choices, policy, options)
    execution = Execution.of(options, size * TEXT_BYTES_PER_EDGE)
    step = -(-size // execution.pool.size) or 1

    def on_unknown_end(batch: int, edge: int, fault: str) -> None:
        raise InputError(f"edges, row {batch * step + edge}: {fault}")

    def batch(at: slice) -> EdgeBatch:
        own = None if weights is None else weights[at]
        return batch_of(sources[at], targets[at], own, None, [column[at] for column in attributes])

    def build() -> PartitionedGraph:
        batches = [batch(slice(at, at + step)) for at in range(0, size or bool(attributes), step)]
        return restorable(_built(batches, vertices, choices, policy, execution, on_unknown_end, []), execution, again)

    return recomputing(build)


def _built(
    batches: list[EdgeBatch],
    vertices: Any,
    choices: Choices,
    policy: Policy,
    execution: Execution,
    on_unknown_end: Callable[[int, int, str], None],
    inputs: list[str],
) -> PartitionedGraph:
    listed = read_vertices(vertices, "utf-8", ",", choices.vertex_attributes, execution)
    kinds = {batch.ids.is_text or bool(policy.sides) for batch in batches if batch.size}
    if listed.inputs is None and any(len(ids) and (not ids.is_text) in kinds for ids in listed.ids or ()):
        raise InputError("the ids must be all integers or all text, and the edges differ from the vertices")
    batches[:] = choices.attributes.finished("edges", batches)
    graph = build_graph(batches, listed.ids, policy, execution, on_unknown_end, 0, inputs)
    add_attributes(graph, listed.rows, "vertices", choices, execution)
    return graph


def _from_dataset(
    node: Any, vertices: Any, choices: Choices, policy: Policy, options: Mapping[str, Any]
) -> PartitionedGraph:
    from mapreduce.toolkit.tables import run_plan

    def on_unknown_end(batch: int, edge: int, fault: str) -> None:
        raise InputError(f"edges: {fault}")

    def maker(empty: pl.DataFrame, folder: str | None) -> Maker:
        ends, attributes = edge_columns(empty, "edges", choices)
        return partial(_batch_of_edges, list(ends), list(attributes), choices, folder)

    def build(planner: Planner) -> PartitionedGraph:
        again, execution = partial(_from_dataset, node, vertices, choices, policy, options), planner.job.execution
        batches = _run(planner, maker)
        graph = _built(batches, vertices, choices, policy, execution, on_unknown_end, planner.inputs)
        return restorable(graph, execution, again)

    return run_plan(node, options, build)


def _run(planner: Planner, maker: Callable[[pl.DataFrame, str | None], Maker]) -> list[EdgeBatch]:
    """The last stage of the dataset's own job makes the batches, so the rows never reach the driver."""
    flow, job = planner.as_table(planner.result()), planner.job
    batches = []
    if flow.empty is not None and not flow.has_no_columns:
        make = maker(flow.empty, job.execution.folder_for(2 * flow.size))
        sink = partial(_batches_of, make, min(job.budget.held, BYTES_AT_ONCE))
        batches = [batch for made in job.run(flow, "number ids", sink) for batch in made] or [make(flow.empty)]
    job.report()
    return batches


def _batches_of(make: Maker, size: int, spill: Any, frames: Any) -> list[EdgeBatch]:
    from mapreduce.toolkit.tables import gathered

    return list(map(make, gathered(frames, size)))


def _batch_of_edges(
    ends: list[int], names: list[str], choices: Choices, folder: str | None, frame: pl.DataFrame
) -> EdgeBatch:
    given = list(map(frame.to_series, ends)), {name: frame[name] for name in names}
    sources, targets, weights, attributes = checked_columns(*given, "a batch of edges", choices)
    return batch_of(sources, targets, weights, folder, attributes)


def checked_columns(
    columns: Sequence[Values], attributes: Mapping[str, Values], what: str, choices: Choices
) -> Columns:
    sources, targets = id_column(columns[0], what, "source"), id_column(columns[1], what, "target")
    if choices.sides and sources.dtype != targets.dtype:
        sources, targets = sources.cast(str), targets.cast(str)
    if len(sources) and sources.dtype != targets.dtype:
        one, other = ("text" if each.dtype.to_python() is str else "integers" for each in (sources, targets))
        raise InputError(
            f"{what}: the ids must be all integers or all text, but the sources are {one} and the targets {other}\n"
            "Cast the integers to text, or pass bipartite= if these are two kinds of vertex."
        )
    weights = weight_column(columns[2], what) if len(columns) == 3 else None
    return sources, targets, weights, list(attribute_columns(attributes, what, choices.attributes))


def attributes_from(table: Any, graph: PartitionedGraph, options: Mapping[str, Any]) -> tuple[Column, ...]:
    """For `Graph.with_attributes`."""
    what, wanted = "with_attributes", Wanted("vertex", None)

    def placed(rows: list[EdgeBatch], execution: Execution) -> tuple[Column, ...]:
        names = tuple(column.attribute.name for batch in rows for column in batch.columns)
        if not names:
            raise InputError(f"{what}: the table needs a column of ids, and then at least one attribute")
        return vertex_columns(Wanted("vertex", names).finished(what, rows), graph.ids, what, execution)

    def from_dataset(planner: Planner) -> tuple[Column, ...]:
        make = partial(rows_of_table, what=what, wanted=wanted)
        return placed(_run(planner, lambda *_: make), planner.job.execution)

    if columns := on_its_nodes(table, graph, options, from_dataset):
        return columns
    if not is_dataset(table):
        rows = rows_of_table(table.to_polars() if hasattr(table, "to_polars") else table, what, wanted)
        return recomputing(lambda: placed([rows], graph.execution(options, 0)))
    from mapreduce.toolkit.tables import plan_of, run_plan

    return run_plan(plan_of(table), options, from_dataset)

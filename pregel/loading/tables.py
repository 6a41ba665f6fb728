"""`Graph.from_edges`: batches from edges that are already in memory."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from mapreduce.arrays import SharedArray
from mapreduce.errors import InputError, brief
from mapreduce.execution import Execution
from mapreduce.stages import recomputing

from ..columns import columns_of, id_column, weight_column
from ..graph import Graph
from ..ids import Ids
from .batches import EdgeBatch, Policy
from .building import build_graph
from .interning import Interner
from .vertices import read_vertices

if TYPE_CHECKING:
    import polars as pl

    from mapreduce.planning.planner import Planner

TEXT_BYTES_PER_EDGE = 14
ROWS_AT_ONCE, BYTES_AT_ONCE = 1 << 16, 64 << 20


def no_edges() -> EdgeBatch:
    return EdgeBatch(Ids.of_integers(np.empty(0)), SharedArray(np.uint32), None)


def from_edges(
    edges: Any, directed: bool, vertices: Any, duplicates: str, self_loops: str, options: dict[str, Any]
) -> Graph:
    policy = Policy(directed, duplicates, self_loops)
    if type(edges).__module__ == "mapreduce.dataset":
        from mapreduce.planning.lineage import run_plan

        return run_plan(edges._node, options, lambda planner: _from_dataset(planner, vertices, policy))
    sources, targets, weights = _checked(edges, "edges")
    size = len(sources)
    execution = Execution.of(options, size * TEXT_BYTES_PER_EDGE)
    listed = read_vertices(vertices, "utf-8", ",", execution)
    if (
        size
        and not listed.sources
        and any(len(ids) and ids.is_text == sources.dtype.is_integer() for ids in listed.ids or ())
    ):
        raise InputError("the ids must be all integers or all text, and the edges differ from the vertices")
    step = -(-size // execution.pool().size) or 1

    def batches() -> list[EdgeBatch]:
        cuts = [slice(at, at + step) for at in range(0, size, step)]
        return [_batch(sources[cut], targets[cut], None if weights is None else weights[cut]) for cut in cuts]

    def on_unknown_end(batch: int, edge: int) -> None:
        row = batch * step + edge
        ends = f"{brief(sources[row])} to {brief(targets[row])}"
        raise InputError(f"edges, row {row}: an end of {ends} is not among the vertices")

    return recomputing(lambda: build_graph(batches() or [no_edges()], listed.ids, policy, execution, on_unknown_end))


def _from_dataset(planner: Planner, vertices: Any, policy: Policy) -> Graph:
    """The last stage of the dataset's own job makes the batches, so the edges never reach the driver."""
    flow, job = planner.as_table(planner.result()), planner.job
    batches = [] if flow.has_no_columns else [b for made in job.run(flow, "number ids", _batches_of) for b in made]
    job.report()
    listed = read_vertices(vertices, "utf-8", ",", job.execution)

    def on_unknown_end(batch: int, edge: int) -> None:
        ids, ends = kept[batch]
        source, target = (brief(ids[int(end)]) for end in ends.read(2 * edge, 2 * edge + 2))
        raise InputError(f"edges: an end of {source} to {target} is not among the vertices")

    kept = [(batch.ids, batch.ends) for batch in batches] if vertices is not None else []
    return build_graph(batches or [no_edges()], listed.ids, policy, job.execution, on_unknown_end, 0, planner.inputs)


def _batches_of(spill: Any, frames: Any) -> list[EdgeBatch]:
    from mapreduce.operators.frames import gathered

    batches = []
    for frame in gathered(frames, BYTES_AT_ONCE):
        sources, targets, weights = _checked(frame, "a batch of edges")
        batches.append(_batch(sources, targets, weights))
    return batches


def _checked(edges: Any, what: str) -> tuple[pl.Series, pl.Series, Any]:
    columns = columns_of(edges, what, 2, 3)
    sources, targets = id_column(columns[0], what, "source"), id_column(columns[1], what, "target")
    if len(sources) and sources.dtype != targets.dtype:
        raise InputError(f"{what}: the ids must be all integers or all text, and these columns differ")
    return sources, targets, weight_column(columns[2], what) if len(columns) == 3 else None


def _batch(sources: pl.Series, targets: pl.Series, weights: Any) -> EdgeBatch:
    import polars as pl

    ends, shared_weights = SharedArray(np.uint32), None if weights is None else SharedArray.of(weights)
    if not sources.dtype.is_integer():
        names = pl.concat([sources, targets]).unique()
        codes = [column.cast(pl.Enum(names)).to_physical().to_numpy() for column in (sources, targets)]
        ends.append(np.column_stack(codes).ravel())
        return EdgeBatch(Ids.of_series(names), ends, shared_weights)
    interner, columns = Interner(), (sources.to_numpy(), targets.to_numpy())
    for at in range(0, len(sources), ROWS_AT_ONCE):
        ends.append(interner.add_integers(np.column_stack([c[at : at + ROWS_AT_ONCE] for c in columns]).ravel()))
    return EdgeBatch(interner.ids(), ends, shared_weights)

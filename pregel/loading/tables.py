"""`Graph.from_edges`: batches from edges that are already in memory."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from mapreduce.arrays import SharedArray
from mapreduce.errors import InputError, brief
from mapreduce.execution import Execution

from ..columns import columns_of, id_column, weight_column
from ..graph import Graph
from ..ids import Ids
from .batches import EdgeBatch, Policy
from .building import build_graph
from .interning import Interner
from .vertices import read_vertices

if TYPE_CHECKING:
    import polars as pl

TEXT_BYTES_PER_EDGE = 14
ROWS_AT_ONCE = 1 << 16


def no_edges() -> EdgeBatch:
    return EdgeBatch(Ids.of_integers(np.empty(0)), SharedArray(np.uint32), None)


def from_edges(
    edges: Any, directed: bool, vertices: Any, duplicates: str, self_loops: str, options: dict[str, Any]
) -> Graph:
    policy = Policy(directed, duplicates, self_loops)
    columns = columns_of(edges, "edges", 2, 3)
    sources, targets = id_column(columns[0], "edges", "source"), id_column(columns[1], "edges", "target")
    weights = weight_column(columns[2], "edges") if len(columns) == 3 else None
    size = len(sources)
    execution = Execution.of(options, size * TEXT_BYTES_PER_EDGE)
    listed = read_vertices(vertices, "utf-8", ",", execution)
    kinds = {column.dtype.is_integer() for column in (sources, targets) if size}
    if len(kinds | {not ids.is_text for ids in listed.ids or () if len(ids) and not listed.sources}) > 1:
        raise InputError("edges: the ids must be all integers or all text, and these columns differ")
    step = -(-size // execution.pool().size) or 1
    batches = [
        _batch(
            sources[at : at + step],
            targets[at : at + step],
            None if weights is None else weights[at : at + step],
        )
        for at in range(0, size, step)
    ]

    def on_unknown_end(batch: int, edge: int) -> None:
        row = batch * step + edge
        ends = f"{brief(sources[row])} to {brief(targets[row])}"
        raise InputError(f"edges, row {row}: an end of {ends} is not among the vertices")

    return build_graph(batches or [no_edges()], listed.ids, policy, execution, on_unknown_end)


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

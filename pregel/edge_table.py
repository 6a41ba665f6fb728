"""`Graph.edges`: a graph's edges as a table that MapReduce tasks read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from mapreduce.arrays import Array
from mapreduce.dataset import Dataset
from mapreduce.planning.flow import Flow, Task
from mapreduce.planning.nodes import Ready
from mapreduce.tally import running

from .ids import Ids
from .partitions import Partition

EDGES_IN_A_TASK, EDGES_IN_A_BATCH = 1 << 21, 1 << 18


def arcs(partitions: Sequence[Partition], start: int, stop: int, directed: bool) -> tuple[Array, Array, Array]:
    """Dense sources, dense targets and weights, by their place in the whole graph however it is partitioned."""
    pieces, before = [], 0
    for part in partitions:
        edges, count = part.outward, len(part.outward.others)
        low, high = (min(max(edge - before, 0), count) for edge in (start, stop))
        starts = edges.starts.view()
        first, last = np.searchsorted(starts, low, "right") - 1, np.searchsorted(starts, high)
        degrees = np.diff(np.clip(starts[first : last + 1], low, high))
        sources = np.repeat(part.first + first + np.arange(len(degrees)), degrees)
        weights = np.ones(high - low) if edges.weights is None else edges.weights.read(low, high)
        pieces.append((sources, edges.others.read(low, high), weights))
        before += count
    sources, targets, weights = map(np.concatenate, zip(*pieces, strict=True))
    once = slice(None) if directed else sources <= targets
    return sources[once], targets[once], weights[once]


def _read(ids: Ids, partitions: Sequence[Partition], directed: bool, start: int, stop: int) -> Iterator[pl.DataFrame]:
    names = ids.series()
    for at in range(start, max(stop, start + 1), EDGES_IN_A_BATCH):
        sources, targets, weights = arcs(partitions, at, min(at + EDGES_IN_A_BATCH, stop), directed)
        frame = pl.DataFrame({"source": names.gather(sources), "target": names.gather(targets), "weight": weights})
        running.tally.rows_in += len(frame)
        yield frame


def edge_table(ids: Ids, partitions: Sequence[Partition], directed: bool, inputs: Sequence[str]) -> Dataset:
    total = sum(len(part.outward.others) for part in partitions)
    read = partial(_read, ids, partitions, directed)
    tasks = [Task(partial(read, at, min(at + EDGES_IN_A_TASK, total))) for at in range(0, total or 1, EDGES_IN_A_TASK)]
    kind = pl.String if ids.is_text else pl.Int64
    empty = pl.DataFrame(schema={"source": kind, "target": kind, "weight": pl.Float64})
    return Dataset(Ready(Flow(tasks, 24 * total, "a graph's edges", True, empty, repeatable=True), tuple(inputs)))

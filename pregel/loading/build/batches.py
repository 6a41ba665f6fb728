"""Edges as every reader hands them on, and the options for turning them into a graph."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mapreduce.errors import check_choice
from mapreduce.toolkit.data import Array, SharedArray
from mapreduce.toolkit.running import Execution, run_stage

from ...storage.ids import Ids
from .codes import Coded, coded
from .interning import interner_for

if TYPE_CHECKING:
    import polars as pl

ROWS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class EdgeBatch:
    ids: Ids  # those that this batch mentions
    ends: SharedArray  # each edge's source and then its target, as positions in `ids`
    weights: SharedArray | None
    columns: tuple[Coded, ...] = ()  # of attributes

    @classmethod
    def of_vertices(cls, ids: Ids) -> EdgeBatch:
        return cls(ids, SharedArray(np.uint32), None)

    @classmethod
    def numbered(cls, ends: SharedArray, weights: SharedArray | None, columns: tuple[Coded, ...] = ()) -> EdgeBatch:
        """Whose ends are the dense numbers of the graph that is built."""
        return cls(Ids.of_integers(np.empty(0)), ends, weights, columns)

    @property
    def size(self) -> int:
        return len(self.ends) // 2


@dataclass(frozen=True)
class Policy:
    directed: bool
    duplicates: str
    self_loops: str
    sides: tuple[str, str] | None = None  # of a bipartite graph

    def __post_init__(self) -> None:
        check_choice("directed", self.directed, (True, False))
        check_choice("duplicates", self.duplicates, ("keep", "drop", "sum"))
        check_choice("self_loops", self.self_loops, ("keep", "drop"))


def spelled(*columns: pl.Series) -> list[pl.Series]:
    """As a file's ids are: integers if every one is written as Python would print it, and otherwise text."""
    import polars as pl

    numbers = [column.cast(pl.Int64, strict=False) for column in columns]
    texts = ((column, number) for column, number in zip(columns, numbers, strict=True) if column.dtype == pl.String)
    canonical = all(number.cast(pl.String).eq_missing(column).all() for column, number in texts)
    return numbers if canonical else [column.cast(pl.String) for column in columns]


def batch_of(
    sources: pl.Series,
    targets: pl.Series,
    weights: Array | None,
    folder: str | None,
    attributes: Iterable[pl.Series] = (),
) -> EdgeBatch:
    """From ids that are all 64-bit integers or all text."""
    import polars as pl

    ends, shared_weights = SharedArray(np.uint32, folder), None if weights is None else SharedArray.of(weights, folder)
    own = tuple(coded(column, folder) for column in attributes)
    if not sources.dtype.is_integer():
        names = pl.concat([sources, targets]).unique()
        codes = [column.cast(pl.Enum(names)).to_physical().to_numpy() for column in (sources, targets)]
        ends.append(np.column_stack(codes).ravel())
        return EdgeBatch(Ids.of_series(names, folder), ends, shared_weights, own)
    columns = sources.to_numpy(), targets.to_numpy()
    interner = interner_for(columns)
    for at in range(0, len(sources), ROWS_AT_ONCE):
        ends.append(interner.add_integers(np.column_stack([c[at : at + ROWS_AT_ONCE] for c in columns]).ravel()))
    return EdgeBatch(interner.ids(folder), ends, shared_weights, own)


def mirrored(batch: EdgeBatch, folder: str | None, factor: float = 1.0) -> EdgeBatch:
    """Each edge the other way, but for loops. Weights are multiplied by the factor."""
    ends, weights = SharedArray(np.uint32, folder), None if batch.weights is None else SharedArray(np.float64, folder)
    columns = tuple(Coded.empty(column.attribute, folder) for column in batch.columns)
    for at in range(0, batch.size, ROWS_AT_ONCE):
        pairs = batch.ends.read(2 * at, 2 * (at + ROWS_AT_ONCE)).reshape(-1, 2)
        proper = pairs[:, 0] != pairs[:, 1]
        ends.append(pairs[proper, ::-1].ravel())
        if weights is not None and batch.weights is not None:
            weights.append(factor * batch.weights.read(at, at + ROWS_AT_ONCE)[proper])
        for old, new in zip(batch.columns, columns, strict=True):
            if len(old.codes):
                new.append(old.codes.read(at, at + ROWS_AT_ONCE)[proper])
    return EdgeBatch(batch.ids, ends, weights, columns)


def mirror_images(
    batches: list[EdgeBatch], execution: Execution, folder: str | None, factor: float = 1.0
) -> list[EdgeBatch]:
    return run_stage(execution, "Mirroring edges", mirrored, [(batch, folder, factor) for batch in batches])

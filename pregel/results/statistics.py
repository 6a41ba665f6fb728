"""What a run counted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mapreduce.toolkit.data import Array


@dataclass(frozen=True)
class Superstep:
    """What happened in one superstep. ``result.steps`` has one for each.

    Attributes
    ----------
    active : int
        How many vertices ran.
    messages : int
        How many were sent, before combining.
    aggregated : dict
        Each aggregator's result.
    seconds : float
    dropped : int
        Messages to removed vertices, after any combiner.

    Examples
    --------
    >>> import pregel
    >>> result = pregel.algorithms.bfs(pregel.Graph.from_edges([(1, 2), (2, 3)]), source=1)
    >>> [(step.active, step.messages) for step in result.steps]
    [(3, 1), (1, 1), (1, 0)]
    """

    active: int
    messages: int
    aggregated: dict[str, Any]
    seconds: float
    dropped: int = 0


ACTIVE, MESSAGES, SECONDS, DROPPED, AGGREGATED = range(5)  # a row of a `StepLog`


class StepLog(Sequence[Superstep]):
    """A row of floats for each superstep. A run may have millions, so objects are made only when asked for."""

    def __init__(self, aggregators: Iterable[str]) -> None:
        self._names = list(aggregators)
        self.typed: list[dict[str, Any]] = []  # for each superstep, if there are aggregators that are not of floats
        self._batches: list[Array] = []
        self._count = 0

    def add(self, rows: Array) -> None:
        if len(rows):
            self._batches.append(rows)
            self._count += len(rows)

    @property
    def rows(self) -> Array:
        self._batches = [np.concatenate([np.empty((0, AGGREGATED + len(self._names))), *self._batches])]
        return self._batches[0]

    @property
    def last(self) -> Superstep:
        return self._step(self._batches[-1][-1].tolist(), self._count - 1)

    def _step(self, row: list[float], at: int) -> Superstep:
        aggregated = dict(zip(self._names, row[AGGREGATED:], strict=True)) | (self.typed[at] if self.typed else {})
        return Superstep(int(row[ACTIVE]), int(row[MESSAGES]), aggregated, row[SECONDS], int(row[DROPPED]))

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, at: Any) -> Any:
        return list(self)[at]

    def __iter__(self) -> Iterator[Superstep]:
        return map(self._step, self.rows.tolist(), range(self._count))


@dataclass
class Cost:
    """What the commands show of a run."""

    compile_seconds: float = 0.0
    bytes_shuffled: int = 0
    bytes_written: int = 0
    work: list[int] = field(default_factory=list)  # the rows that each of a chain's jobs read
    bytes_to_nodes: Any = None  # on several nodes: what each received in each superstep, since the last recovery

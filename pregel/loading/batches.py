"""Edges as every reader hands them on, and the options for turning them into a graph."""

from __future__ import annotations

from dataclasses import dataclass

from mapreduce.arrays import SharedArray
from mapreduce.errors import check_choice

from ..ids import Ids


@dataclass(frozen=True)
class EdgeBatch:
    ids: Ids  # those that this batch mentions
    ends: SharedArray  # each edge's source and then its target, as positions in `ids`
    weights: SharedArray | None

    @property
    def size(self) -> int:
        return len(self.ends) // 2


@dataclass(frozen=True)
class Policy:
    directed: bool
    duplicates: str
    self_loops: str

    def __post_init__(self) -> None:
        check_choice("directed", self.directed, (True, False))
        check_choice("duplicates", self.duplicates, ("keep", "drop", "sum"))
        check_choice("self_loops", self.self_loops, ("keep", "drop"))

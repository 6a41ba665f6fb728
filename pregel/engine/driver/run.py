"""What a run is asked to do, and what lasts from one attempt at it to the next."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from mapreduce.toolkit.running import Execution

from ...checkpoints.checkpointer import Checkpointer
from ...model.program import Definition
from ...results.statistics import Cost
from ...storage.partitioned_graph import PartitionedGraph
from .master import Master
from .saved_master import History
from .starting_values import Spread, Starting


@dataclass
class Run:
    definition: Definition
    original: PartitionedGraph  # before any change that the program makes
    master: Master
    starting: Starting | Spread
    limit: int | None
    checkpoint_every: int | None
    seed: int
    watched: list[Any]
    plan: Execution
    checkpointer: Checkpointer
    mode: str  # "auto" only until the program has been compiled, or has failed to
    history: History
    has_no_options: bool  # but parameters
    cost: Cost = field(default_factory=Cost)
    phase: str = ""  # what the workers are doing, with `{}` for the number of supersteps
    reached: int = 0  # the superstep that the workers are at, which may be ahead of the history
    begun: bool = False
    resumed_from: int | None = None

    @property
    def graph(self) -> PartitionedGraph:
        return self.history.topology.graph

    @property
    def supersteps(self) -> int:
        return len(self.history.steps)

    @property
    def place(self) -> str:
        return f"{self.phase.format(self.reached)} of {self.definition.name}"

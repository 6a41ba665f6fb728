"""The driver's part of a checkpoint: the run so far, the parameters, and the graph if it has changed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mapreduce.errors import InputError
from mapreduce.toolkit.data import Array, any_lost
from mapreduce.toolkit.files import Location, find_sources
from mapreduce.toolkit.running import Execution

from ...checkpoints import objects
from ...checkpoints.folder import Checkpoint
from ...checkpoints.parts import DamagedCheckpoint, Part, read_part, write_part
from ...model.program import Definition
from ...results.statistics import ACTIVE, AGGREGATED, DROPPED, MESSAGES, SECONDS, StepLog
from ...results.trace import Visit
from ...storage.marks import Marks
from ...storage.partitioned_graph import PartitionedGraph
from ...storage.saved import open_saved
from ...storage.spreading import copied_to_nodes
from .mutation import Topology


@dataclass
class History:
    topology: Topology
    steps: StepLog
    visits: list[Visit] = field(default_factory=list)
    window: list[float] | None = None  # under `best_first`
    has_merged: bool = False
    groups: Array | None = None  # as the workers had them at the last checkpoint or change to the graph

    @classmethod
    def empty(cls, graph: PartitionedGraph, program: Definition) -> History:
        return cls(Topology(graph), StepLog(program.aggregators))


def _row(program: Definition) -> np.dtype[Any]:
    return np.dtype(",".join(["<i8", "<i8", *["<f8"] * (1 + len(program.aggregators))]))


def _saved_columns(program: Definition) -> list[int]:
    return [ACTIVE, MESSAGES, SECONDS, *range(AGGREGATED, AGGREGATED + len(program.aggregators))]


def save(folder: Location, history: History, changes: Any, program: Definition, original: PartitionedGraph) -> Part:
    from numpy.lib.recfunctions import unstructured_to_structured

    steps, topology = history.steps.rows, history.topology
    rows = unstructured_to_structured(steps[:, _saved_columns(program)], _row(program))
    sections: dict[str, Any] = {"steps": rows, "params": objects.encode(changes, f"a parameter of {program.name}")}
    if history.visits:
        sections["trace"] = objects.encode([tuple(vars(visit).values()) for visit in history.visits], "the trace")
    if history.steps.typed:
        sections["aggregated"] = objects.encode(history.steps.typed, "an aggregator")
    if history.groups is not None:
        sections["groups"] = history.groups
    if topology.graph is not original:
        sections |= {"removed": topology.removed.numbers, "dropped": steps[:, DROPPED].astype(np.int64)}
    return write_part(folder / "master", sections)


def load(
    saved: Checkpoint,
    program: Definition,
    original: PartitionedGraph,
    known: Mapping[str, Any],
    plan: Execution,
    is_shared: bool,
) -> tuple[History, Any]:
    """Also gives the master's changes. The checkpoint `is_shared` if the workers can read it."""
    sections = read_part(saved.path, saved.facts["master"])
    from numpy.lib.recfunctions import structured_to_unstructured

    saved_rows, history = sections["steps"].view(_row(program)), History.empty(original, program)
    rows = np.zeros((len(saved_rows), AGGREGATED + len(program.aggregators)))
    rows[:, _saved_columns(program)] = structured_to_unstructured(saved_rows)
    rows[:, DROPPED] = sections["dropped"].view(np.int64) if "dropped" in sections else 0
    history.steps.add(rows)
    history.window = saved.facts.get("window")
    if "aggregated" in sections:
        history.steps.typed = objects.decode(sections["aggregated"].tobytes(), known)
    if "groups" in sections:
        history.has_merged, history.groups = True, sections["groups"].view(np.uint32)
    if "trace" in sections:
        history.visits = [Visit(*row) for row in objects.decode(sections["trace"].tobytes(), known)]
    if "removed" in sections:
        history.topology = Topology(
            _changed_graph(saved, original, plan, is_shared), Marks(sections["removed"].view(np.int64))
        )
    return history, objects.decode(sections["params"].tobytes(), known)


def _changed_graph(saved: Checkpoint, original: PartitionedGraph, plan: Execution, is_shared: bool) -> PartitionedGraph:
    if graph := saved.graph:
        for part in graph.partitions:
            part.derived.clear()
        if any_lost((graph.partitions, graph.beside_edges())):
            raise DamagedCheckpoint("both copies of a part of the graph were lost with their nodes")
        return graph
    try:
        source = find_sources(saved.path / "graph")[0]  # which must outlive its checkpoint
        if plan.cluster and is_shared:
            graph = copied_to_nodes(open_saved(source, plan.cluster), plan)
        else:
            graph = open_saved(source if source.local else source.carried(plan.scratch))
            graph.verify_saved()
    except InputError:
        raise DamagedCheckpoint("graph is not as it was written") from None
    graph.inputs, graph.cluster = original.inputs, graph.cluster or original.cluster
    return graph

"""Several runs, one after another, that make one result."""

import os
from collections.abc import Mapping
from typing import Any

import pregel
from mapreduce.toolkit.files import locate

from ..graph.public import data_of
from ..results.result import Summary
from ._arguments import check_call, execution_of

FEW_EDGES = 100_000


class Chain:
    """Each run has a folder of its own under `checkpoint`. One that had finished then gives its result at once."""

    def __init__(self, algorithm: str, graph: pregel.Graph, options: Mapping[str, Any]) -> None:
        check_call(algorithm, graph, options)
        if options.get("max_supersteps") is not None:
            raise pregel.InputError(f"{algorithm} is several runs, so it cannot take max_supersteps")
        self._options, self._graph, self._here = dict(options), graph, dict[str, int]()
        self._summary, self._count, self._watched = Summary(), 0, [graph]

    def same_vertices(self, graph: pregel.Graph) -> pregel.Graph:
        """Have ``watch`` apply to this graph too. A contracted graph's ids mean something else."""
        self._watched.append(graph)
        return graph

    def for_smaller(self, graph: pregel.Graph) -> None:
        """From now on, work in this process if that is quicker than handing so few edges to workers."""
        is_local = not self._options.get("cluster") and not data_of(graph).cluster
        self._here = {"workers": 0} if is_local and graph.num_edges < FEW_EDGES and graph not in self._watched else {}

    @property
    def execution(self) -> pregel.ExecutionOptions:
        return execution_of(self._options | self._here)

    def run(self, program: pregel.Program, graph: pregel.Graph, values: Any = None, **params: Any) -> pregel.Result:
        options: Any = (
            self._options | self._here | {"values": values} | ({} if graph in self._watched else {"watch": ()})
        )
        if isinstance(folder := options.get("checkpoint"), str | os.PathLike):
            options["checkpoint"] = locate(folder) / f"run-{self._count + 1:04d}"
        result = pregel.run(program, graph, params=params, **options)
        self._summary.add(result)
        self._count += 1
        return result

    def finish(self, last: pregel.Result, graph: pregel.Graph | None = None) -> pregel.Result:
        """With the values of `last`, and the supersteps of all."""
        return self._summary.result(last, self._graph if graph is None else graph)

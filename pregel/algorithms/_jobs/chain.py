"""A chain of jobs: where its tables are kept from one job to the next, and what each iteration cost."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

import mapreduce as mr
import pregel
from mapreduce.errors import check_choice
from mapreduce.toolkit.display import bar
from mapreduce.toolkit.files import locate, private_folder
from mapreduce.toolkit.running import check_shared, parse_size, usable_memory
from mapreduce.toolkit.tables import report_of

from ...engine.driver.running import check_limit
from ...graph.public import data_of
from ...model.schema import Id, Schema
from ...results.column import Column
from ...results.statistics import Cost, Superstep

BYTES_PER_EDGE = 16


class Chain:
    def __init__(self, graph: pregel.Graph, engine: str, limit: int | None, options: Mapping[str, Any], folder: Path):
        self._graph, self._engine, self._limit, self._options, self._folder = graph, engine, limit, options, folder
        self._steps: list[Superstep] = []
        self._cost, self._rows, self._started = Cost(), 0, time.perf_counter()
        self._retries = 0
        self._latest: dict[str, Path] = {}
        self.advance: Any = None
        self.vertices = mr.from_items(data_of(graph).ids.series().to_frame())

    def keep(self, name: str, table: mr.Dataset) -> mr.Dataset:
        """Run a job. Its result takes the place of the last one of this name."""
        if self._engine == "dataflow":
            kept = table.persist(**self._options)
            self._count(report_of(kept))
            return kept
        path = self._folder / f"{name}-{len(self._steps)}"
        self._count(table.write(path, format="arrow", **self._options))
        if name in self._latest:
            shutil.rmtree(self._latest[name])
        self._latest[name] = path
        return mr.read(path)

    def load(self, edges: mr.Dataset) -> mr.Dataset:
        """Keep the edges, as ``id`` and ``target``, for every later job to read."""
        if self._engine == "dataflow":
            edges = edges.join(self.vertices, on="id", how="semi", strategy="partitioned_hash")
        edges = self.keep("edges", edges)
        self._cost = Cost()
        self._rows, self._started = 0, time.perf_counter()
        return edges

    def totals(self, table: mr.Dataset, **columns: pl.Expr) -> dict[str, Any]:
        results = (
            table.group_by().agg(**{name: mr.sum(column) for name, column in columns.items()}).run(**self._options)
        )
        self._count(results.report)
        return {name: total or 0 for name, total in next(iter(results)).items()}

    def along_edges(self, edges: mr.Dataset, senders: mr.Dataset) -> mr.Dataset:
        """Each edge of a sender, with its columns. Files are joined on the map side, if the senders fit there."""
        budget = self._options.get("memory")  # a default that varied with the workers would vary the bits
        fits = 64 * self._graph.num_vertices < (parse_size(budget) if budget else usable_memory() // 16)
        return self.join(edges, senders, "inner", "broadcast" if fits else "partitioned_hash")

    def join(self, left: mr.Dataset, right: mr.Dataset, how: str, in_files: str = "partitioned_hash") -> mr.Dataset:
        """Dataflow leaves the strategy to the planner, as a user's job would."""
        return left.join(right, on="id", how=how, strategy="auto" if self._engine == "dataflow" else in_files)

    def _count(self, report: Any) -> None:
        self._retries += report.retries
        self._cost.bytes_shuffled += report.bytes_shuffled
        self._cost.bytes_written += report.bytes_written + report.bytes_spilled
        self._rows += sum(stage.rows_in for stage in report.stages)

    def goes_on(self, active: int, messages: int, **aggregated: float) -> bool:
        """End an iteration, and say whether the limit allows another."""
        now = time.perf_counter()
        self._steps.append(Superstep(active, messages, aggregated, now - self._started))
        self._cost.work.append(self._rows)
        self._rows, self._started = 0, now
        self.advance(f"iteration {len(self._steps) - 1}")
        return len(self._steps) != self._limit

    def result(self, state: mr.Dataset, column: str, kind: type, ending: str) -> pregel.Result:
        values = state.select("id", column).to_polars(**self._options).sort("id")[column]
        array = (data_of(self._graph).ids.series().search_sorted(values) if kind is Id else values).to_numpy()
        schema = Schema(kind)
        stored = Column(array.astype(schema.dtype), schema)
        return pregel.Result(self._graph, stored, ending, self._steps, self._engine, self._cost, self._retries)


@contextmanager
def chain_of_jobs(graph: pregel.Graph, engine: str, options: Mapping[str, Any]) -> Iterator[Chain]:
    check_choice("engine", engine, ("pregel", "mapreduce", "dataflow"))
    options = {name: value for name, value in options.items() if value is not None}
    limit = options.pop("max_supersteps", None)
    data = data_of(graph)
    check_limit(limit)
    options.pop("seed", None)
    if options.pop("mode", "auto") != "auto":
        raise pregel.InputError(f'mode= is for vertex programs, and engine="{engine}" runs none')
    options = {name: value for name, value in options.items() if name != "watch" or value != ()}
    for name in options.keys() & {"values", "watch", "checkpoint", "checkpoint_every"}:
        raise pregel.InputError(f'{name}= needs engine="pregel"')
    if limit == 0:
        raise pregel.InputError(f'with engine="{engine}", max_supersteps must be 1 or more')
    plan = data.execution(options, BYTES_PER_EDGE * graph.num_edges)
    if engine == "mapreduce":
        check_shared(plan, locate(plan.scratch), 'the files of engine="mapreduce" (scratch=)')
    options = {**options, "workers": plan.workers, "cluster": plan.cluster, "progress": False}
    with private_folder(plan.scratch) as folder, bar(plan.progress, f"Running on {engine}", limit) as advance:
        chain = Chain(graph, engine, limit, options, folder)
        chain.advance = advance
        yield chain


def arcs(graph: pregel.Graph, both_ways: bool = False, weighted: bool = False) -> mr.Dataset:
    """``id`` and ``target`` for each way that an edge can be followed."""
    weight = {"weight": "weight"} if weighted else {}
    forward = graph.edges().select(id="source", target="target", **weight)
    if graph.directed and not both_ways:
        return forward
    backward = graph.edges().select(id="target", target="source", **weight)
    return forward.union(backward if graph.directed else backward.filter(pl.col("id") != pl.col("target")))

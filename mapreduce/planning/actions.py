"""Runs a plan, and takes its result to the driver or to files."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, BinaryIO

import polars as pl

from ..errors import InputError
from ..execution.report import Report
from ..execution.stages import recomputing
from ..formats.encoders import Encoder
from ..formats.one_table import to_pipe
from ..formats.store import write_bucket
from ..io.output import check_destination, whole_file
from ..io.paths import PathLike, locate
from ..operators.expressions import check_columns
from ..operators.python_values import rows_of
from ..shuffle.spills import Batch, Chunk, Spill
from . import folders, lineage, nodes, outputs
from .flow import Flow, load_chunks
from .job import Job
from .planner import Planner, with_null_columns


class Results:
    """A finished job's records, which are loaded a batch at a time, and may be iterated again.

    Attributes
    ----------
    report : Report
        What the job did.

    Examples
    --------
    >>> import mapreduce as mr
    >>> results = mr.from_items("to be".split()).map(str.upper).run()
    >>> list(results), results.report.rows
    (['TO', 'BE'], 2)
    """

    def __init__(self, kept: nodes.Ready, report: Report) -> None:
        self._kept, self.report = kept, report

    def __iter__(self) -> Iterator[Any]:
        flow = self._kept.flow
        for chunks in lineage.chunk_lists(self._kept):
            for at in range(len(chunks)):
                batch = recomputing(partial(_load, chunks, at, flow), partial(lineage.repair, self._kept))
                yield from rows_of(batch) if flow.is_table else batch

    def __repr__(self) -> str:
        return f"<Results: {self.report}>"


def _load(chunks: list[Chunk], at: int, flow: Flow) -> Batch:
    return next(load_chunks([chunks[at]], flow.empty))


def run(node: nodes.Node, options: Mapping[str, Any]) -> Results:
    return Results(*lineage.keep(node, options, "collect"))


def to_polars(node: nodes.Node, options: Mapping[str, Any]) -> pl.DataFrame:
    def gather(planner: Planner) -> pl.DataFrame:
        flow = planner.result()
        flow = planner.job.store(flow, "collect") if flow.is_table else planner.as_table(flow)
        planner.job.report()
        return pl.concat(itertools.chain.from_iterable(task() for task in flow.tasks), rechunk=False)

    return lineage.run_plan(node, options, gather)


def _count(spill: Spill, batches: Iterator[Batch]) -> int:
    return sum(map(len, batches))


def count(node: nodes.Node, options: Mapping[str, Any]) -> int:
    def add_up(planner: Planner) -> int:
        total = sum(planner.job.run(planner.result(set()), "count", _count))
        planner.job.report()
        return total

    return lineage.run_plan(node, options, add_up)


def schema(node: nodes.Node) -> pl.Schema:
    planner = Planner(node, {}, explaining=True)
    if (empty := planner.as_table(planner.result()).empty) is None:
        raise InputError("the columns depend on what a function of yours gives, so only a run can tell: persist() it")
    return empty.schema


def persist(node: nodes.Node, options: Mapping[str, Any]) -> tuple[nodes.Ready, Report]:
    return lineage.keep(node, options, "persist")


def explain(node: nodes.Node, options: Mapping[str, Any]) -> str:
    planner = Planner(node, options, explaining=True)
    planner.job.store(planner.result(), "result")
    return "\n".join(planner.job.explanation)


def _table_with(planner: Planner, names: list[str], or_no_columns: bool = False) -> Flow:
    check_columns(names, planner.columns)
    flow = planner.as_table(planner.result())
    flow = flow if or_no_columns else with_null_columns(flow, names)
    check_columns(names, None if flow.empty is None else flow.empty.columns)
    return flow


def _for_format(planner: Planner, format: str | None) -> Flow:
    """Text needs no table, and JSON Lines can do without one."""
    flow = planner.result()
    if format == "jsonl" and not flow.is_table:
        return planner.job.store_with_types(flow, "make a table", or_records=True)
    return flow if format == "text" else planner.as_table(flow)


def write(
    node: nodes.Node,
    path: PathLike,
    partition_by: tuple[str, ...],
    bucket_by: str | None,
    format: str | None,
    compression: str | None,
    options: Mapping[str, Any],
) -> Report:
    named = Encoder.for_name(path, compression)
    encoder = named or Encoder(format or "parquet", compression)
    keys = [*partition_by, *([] if bucket_by is None else [bucket_by])]
    if named and (keys or format not in (None, named.format)):
        raise InputError("this name is one file's, in the format of its suffix; a folder's name has no such suffix")
    if bucket_by is not None and (partition_by or encoder.format == "text"):
        raise InputError("bucket_by cannot be used with partition_by, or for plain text")

    def write_out(planner: Planner) -> Report:
        if named:
            check_destination(path, planner.inputs)
        else:
            folders.check_folder(path, planner.inputs, planner.job.execution)
        flow = _table_with(planner, keys, bool(partition_by)) if keys else _for_format(planner, encoder.format)
        if not named:
            return planner.job.report(outputs.folder(planner.job, flow, path, encoder, partition_by, bucket_by))
        join_parts = outputs.one_file(planner.job, flow, encoder)
        with whole_file(path) as file:
            join_parts(file)
        return planner.job.report(locate(path).size() or 0)

    return lineage.run_plan(node, options, write_out)


def write_store(node: nodes.Node, path: PathLike, key: str, options: Mapping[str, Any]) -> Report:
    def write_out(planner: Planner) -> Report:
        folders.check_folder(path, planner.inputs, planner.job.execution)
        flow = _table_with(planner, [key])
        flow = outputs.bucketed(planner.job, flow, key, min(planner.job.partitions_for(flow.size), 64))
        return planner.job.report(
            folders.fill_folder(planner.job, flow, path, ".sqlite", partial(write_bucket, key), "store", key)
        )

    return lineage.run_plan(node, options, write_out)


def write_to_pipe(
    node: nodes.Node, pipe: BinaryIO, format: str | None, compression: str | None, options: Mapping[str, Any]
) -> Report:
    """By default CSV, unless every record is text, which is written as lines."""
    Encoder(format or "csv", compression)

    def encode(planner: Planner) -> tuple[Callable[[BinaryIO], None], Job]:
        flow = _for_format(planner, format)
        is_text = flow.form == "values" and flow.empty is not None and flow.empty.dtypes == [pl.String]
        encoder = Encoder(format or ("text" if is_text else "csv"), compression)
        return outputs.one_file(planner.job, flow, encoder), planner.job

    join_parts, job = lineage.run_plan(node, options, encode)
    with to_pipe(pipe):  # which cannot start again
        join_parts(pipe)
    return job.report()

"""`pregel.read`."""

from __future__ import annotations

import os
from typing import Any

from mapreduce.errors import InputError, check_choice, printable
from mapreduce.execution import Execution
from mapreduce.io.output import PathLike
from mapreduce.io.sources import Source, find_sources
from mapreduce.io.splits import BadLine, warn_of_skipped
from mapreduce.stages import recomputing, run_stage

from .. import datasets
from ..graph import Graph
from ..ids import Ids
from .batches import EdgeBatch, Policy
from .building import build_graph
from .edge_lists import count_mentions, parse_files
from .layout import Choices, Column, Layout, describe_doubt, edge_layout
from .parsing import SKIP_ADVICE, line_of_edge
from .tables import no_edges
from .vertices import read_vertices


def read(
    path: PathLike,
    *,
    format: str | None = None,
    directed: bool | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
    source_column: Column | None = None,
    target_column: Column | None = None,
    weight_column: Column | bool | None = None,
    vertices: Any = None,
    duplicates: str = "keep",
    self_loops: str = "keep",
    on_error: str = "raise",
    **execution: Any,
) -> Graph:
    """Load a graph from an edge list.

    Parameters
    ----------
    path : str or path
        A file, a folder, a glob, ``-`` for standard input, or a sample such as ``sample:karate``.
    format : {"edgelist", "csv", "tsv"}, optional
        The last two fix the separator, which is otherwise found from the first rows.
    directed : bool, optional
        By default as the file says, and otherwise directed.
    header : bool, optional
        Whether the first row names the columns. By default, usual names or text above numbers do.
    encoding : str
    source_column, target_column, weight_column : str or int, optional
        A name, or a position from 0. ``weight_column=False`` ignores any weights.
    vertices : path, table or iterable, optional
        Every id, isolated ones too. An edge with an end that is not listed is a bad row.
    duplicates : {"keep", "drop", "sum"}
        ``"drop"`` keeps the lowest weight.
    self_loops : {"keep", "drop"}
    on_error : {"raise", "skip"}
        ``"skip"`` counts bad rows, and warns once.
    **execution
        ``workers``, ``memory``, ``scratch``, ``worker_timeout`` and ``progress``.

    Raises
    ------
    InputError
        With the file and the line.

    Examples
    --------
    >>> read("sample:karate")
    <Graph: 34 vertices, 78 edges, undirected, weighted>
    """
    check_choice("format", format, (None, "edgelist", "csv", "tsv"))
    check_choice("header", header, (None, True, False))
    check_choice("on_error", on_error, ("raise", "skip"))
    Policy(directed is None or directed, duplicates, self_loops)
    name = os.fspath(path)
    if name.startswith(datasets.PREFIX):
        sample = datasets.find_sample(name.removeprefix(datasets.PREFIX))
        path, directed = sample.path, sample.directed if directed is None else directed
    sources = find_sources(path, encoding, Execution.of(execution, 0).scratch)
    plan = Execution.of(execution, sum(source.expanded_size for source in sources))
    choices = Choices(format, header, source_column, target_column, weight_column)
    files = [(source, layout) for source in sources if (layout := edge_layout(source, choices))]
    _check_agreement(files)
    if directed is None:
        directed = not any(layout.directed is False for _, layout in files)
    policy = Policy(directed, duplicates, self_loops)
    return recomputing(lambda: _load(name, sources, files, vertices, encoding, policy, on_error, plan))


def _load(
    name: str,
    sources: list[Source],
    files: list[tuple[Source, Layout]],
    vertices: Any,
    encoding: str,
    policy: Policy,
    on_error: str,
    plan: Execution,
) -> Graph:
    pieces = parse_files(files, on_error == "skip", plan)
    batches = [piece.parsed.batch for piece in pieces if piece.parsed.batch]
    skipped = sum(piece.parsed.skipped for piece in pieces)
    faults = [(piece.split, piece.parsed.first_skipped) for piece in pieces if piece.parsed.first_skipped]
    origins = [(piece.split, piece.layout) for piece in pieces]
    del pieces
    if vertices is None and not any(batch.size for batch in batches):
        cause = f": all {skipped:,} of its rows are bad" if skipped else ""
        raise InputError(f"{printable(name, None)}: the file is empty of edges{cause}")
    listed = read_vertices(vertices, encoding, files[0][1].separator if files else " ", plan)
    _settle_doubts(files, listed.doubts, batches, plan)

    def on_unknown_end(batch: int, edge: int) -> None:
        split, layout = origins[batch]
        fault = BadLine(line_of_edge(split, layout, edge), "an end is not among the vertices", SKIP_ADVICE)
        if on_error == "raise":
            raise split.locate(fault)
        faults.append((split, fault))

    inputs = [source.content for source in (*sources, *listed.sources) if isinstance(source.content, str)]
    graph = build_graph(batches or [no_edges()], listed.ids, policy, plan, on_unknown_end, skipped, inputs)
    if faults:
        warn_of_skipped(graph.describe().rows_skipped, *faults[0])
    return graph


def _check_agreement(files: list[tuple[Source, Layout]]) -> None:
    for source, layout in files:
        if (layout.weight < 0) != (files[0][1].weight < 0):
            raise InputError(
                f"{source.name} and {files[0][0].name}: only one of them has weights\n"
                "Name the column with --weight-column, or pass --no-weights (weight_column=False)."
            )


def _settle_doubts(
    files: list[tuple[Source, Layout]],
    vertex_files: list[tuple[Source, Layout]],
    batches: list[EdgeBatch],
    execution: Execution,
) -> None:
    """A first row that might be a header is data if one of its names occurs in another edge."""
    own_row = 2
    with_header = any(layout.named for _, layout in files)
    doubts = [(*file, own_row) for file in files if file[1].doubtful][:1]
    doubts += [(*file, 0) for file in vertex_files if with_header]
    for source, layout, expected in doubts:
        import polars as pl

        names = Ids.of_series(pl.Series(layout.doubtful).unique())
        mentions = run_stage(execution, "Checking the header", count_mentions, [(b, names) for b in batches])
        # Every part of a folder may repeat the same header.
        repeats = sum(other.doubtful == layout.doubtful for _, other in files) or 1
        if sum(mentions) <= expected * repeats:
            raise describe_doubt(source, layout)

"""`pregel.read`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from mapreduce.errors import InputError, brief, check_choice
from mapreduce.execution import Execution
from mapreduce.io.sources import find_sources
from mapreduce.io.splits import BadLine, warn_of_skipped
from mapreduce.io.uris import PathLike, shown
from mapreduce.sharing import check_inputs
from mapreduce.stages import recomputing

from .. import datasets
from ..graph import Graph
from ..saved import open_saved
from .batches import Policy, mirror_images
from .building import build_graph, restorable
from .column_names import Choices, Column
from .formats import Request
from .formats.detection import check_format, common_format, read_as
from .parsing import SKIP_ADVICE
from .vertices import read_vertices, repeatable

# In these, `directed=True` takes each row as it stands. In the others, an undirected edge then goes both ways.
ROW_FORMATS = ("edgelist", "csv", "tsv", "xlsx")


def read(
    path: PathLike | Sequence[PathLike],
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
    """Load a graph from files, or open a saved one.

    Parameters
    ----------
    path : str or path, or several
        A file, a folder, a glob, ``-`` for standard input, or a sample such as ``sample:karate``.
    format : str, optional
        By default found from the first bytes, or else the name. One of edgelist, csv, tsv, adjlist,
        mtx, metis, dimacs, pajek, graphml, gexf, gml, xlsx, parquet, orc, arrow, jsonl and pregel.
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
        ``workers``, ``memory``, ``scratch``, ``cluster``, ``worker_timeout`` and ``progress``.

    Raises
    ------
    InputError
        With the file and the line.

    Examples
    --------
    >>> read("sample:karate")
    <Graph: 34 vertices, 78 edges, undirected, weighted>
    """
    format = check_format(format)
    check_choice("header", header, (None, True, False))
    check_choice("on_error", on_error, ("raise", "skip"))
    policy = Policy(directed is None or directed, duplicates, self_loops)
    paths = list(path) if isinstance(path, list | tuple) else [path]
    if not paths or not all(isinstance(each, str | os.PathLike) for each in paths):
        raise InputError(f"expected a path, not {brief(path)}; for edges in memory there is Graph.from_edges")
    name = ", ".join(shown(cast(PathLike, each)) for each in paths)
    if name.startswith(datasets.PREFIX):
        sample = datasets.find_sample(name.removeprefix(datasets.PREFIX))
        paths, directed = [sample.path], sample.directed if directed is None else directed
    scratch, vertices = Execution.scratch_for(execution), repeatable(vertices)
    sources = [source for each in paths for source in find_sources(cast(PathLike, each), encoding, scratch)]
    if name.startswith(datasets.PREFIX) and execution.get("cluster"):  # a node may have it at another path
        sources = [source.carried(scratch) for source in sources]
    choices = Choices(format, directed, header, source_column, target_column, weight_column)

    def load() -> Graph:
        plan = Execution.of(execution, sum(source.expanded_size for source in sources))
        check_inputs(plan, sources)
        request, kind = Request(sources, choices, on_error == "skip", plan), format or common_format(sources)
        if kind == "pregel":
            graph = open_saved(request.only_source, plan.cluster)
            as_saved = directed in (None, graph.directed) and weight_column is None and vertices is None
            if as_saved and duplicates == self_loops == "keep":
                return graph
        return restorable(_load(name, kind, request, vertices, encoding, policy), plan, lambda: recomputing(load))

    return recomputing(load)


def _load(name: str, format: str, request: Request, vertices: Any, encoding: str, policy: Policy) -> Graph:
    contents = read_as(format, request)
    batches, faults = contents.batches, [contents.first_skipped] if contents.first_skipped else []
    if vertices is None and contents.numbered is None and not any(len(batch.ids) for batch in batches):
        cause = f": all {contents.skipped:,} of its rows are bad" if contents.skipped else ""
        raise InputError(f"{name}: the file is empty of edges{cause}")
    listed = read_vertices(vertices, encoding, contents.separator, request.execution)
    if contents.settle_doubts:
        contents.settle_doubts(listed.doubts)
    if request.choices.directed and contents.directed is False and format not in ROW_FORMATS:
        batches += mirror_images(batches, request.execution, request.folder)
    directed = contents.directed is not False if request.choices.directed is None else request.choices.directed

    def on_unknown_end(batch: int, edge: int, reason: str) -> None:
        if contents.place_of_edge:
            split, line = contents.place_of_edge(batch, edge)
            faults.append(split.locate(BadLine(line, reason, SKIP_ADVICE)))
        else:
            faults.append(InputError(f"{name}: {reason}\n{SKIP_ADVICE}"))
        if not request.skip_bad_rows:
            raise faults.pop()

    inputs = [source.location for source in request.sources if source.location] + (listed.inputs or [])
    allowed = [contents.numbered] if listed.ids is None and contents.numbered is not None else listed.ids
    policy = replace(policy, directed=directed)
    graph = build_graph(batches, allowed, policy, request.execution, on_unknown_end, contents.skipped, inputs)
    if faults:
        warn_of_skipped(graph.describe().rows_skipped, faults[0])
    return graph

"""From the files that a path names to a graph."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from mapreduce.errors import InputError, brief
from mapreduce.toolkit.files import BadLine, PathLike, find_sources, shown, warn_of_skipped, without_empty
from mapreduce.toolkit.running import Execution, check_inputs, recomputing

from ..datasets import samples
from ..storage.partitioned_graph import PartitionedGraph
from ..storage.saved import open_saved
from ..storage.spreading import spread_lists
from .build.batches import Policy, mirror_images
from .build.building import build_graph, restorable
from .build.sides import SIDE
from .edge_text.parsing import SKIP_ADVICE
from .formats.detection import common_format, read_as
from .request import Request
from .tables.column_names import Choices
from .tables.wanted import Wanted
from .vertices import add_attributes, read_vertices, repeatable

# In these, `directed=True` takes each row as it stands. In the others, an undirected edge then goes both ways.
ROW_FORMATS = ("edgelist", "csv", "tsv", "xlsx")
WITH_COLUMNS = (*ROW_FORMATS, "parquet", "orc", "arrow", "jsonl")
# The driver reads these, so the workers have only as much to do as a far smaller edge list would give them.
MARKUP_FORMATS, MARKUP_PER_BYTE_OF_EDGES = ("graphml", "gexf", "gml"), 8


def from_files(
    path: PathLike | Sequence[PathLike],
    choices: Choices,
    for_saved: Choices,
    encoding: str,
    vertices: Any,
    policy: Policy,
    skip_bad_rows: bool,
    execution: Mapping[str, Any],
) -> PartitionedGraph:
    """`for_saved` differs in that a saved graph keeps its attributes, unless the user chooses among them."""
    paths = list(path) if isinstance(path, list | tuple) else [path]
    if not paths or not all(isinstance(each, str | os.PathLike) for each in paths):
        raise InputError(f"expected a path, not {brief(path)}; for edges in memory there is Graph.from_edges")
    name = ", ".join(shown(cast(PathLike, each)) for each in paths)
    if name.startswith(samples.PREFIX):
        sample = samples.find_sample(name.removeprefix(samples.PREFIX))
        paths = [sample.path]
        choices = replace(choices, directed=sample.directed) if choices.directed is None else choices
    scratch, vertices = Execution.scratch_for(execution), repeatable(vertices)
    sources = [source for each in paths for source in find_sources(cast(PathLike, each), encoding, scratch)]
    if name.startswith(samples.PREFIX) and execution.get("cluster"):  # a node may have it at another path
        sources = [source.carried(scratch) for source in sources]

    def load() -> PartitionedGraph:
        kind, size = choices.format or common_format(sources), sum(source.expanded_size for source in sources)
        plan = Execution.of(execution, size // MARKUP_PER_BYTE_OF_EDGES if kind in MARKUP_FORMATS else size)
        check_inputs(plan, sources)
        request = Request(without_empty(sources), choices, skip_bad_rows, plan)
        if choices.sides and kind not in (*WITH_COLUMNS, "mtx"):
            raise InputError(
                f"{name}: bipartite= is for edge lists, tables and matrices, and this is in the format {kind}"
            )
        if kind == "pregel":
            if choices.attributes.schema:
                raise InputError(f"{name}: the attributes of a saved graph have their types, so it takes no schema=")
            graph, request = open_saved(request.only_source, plan.cluster), replace(request, choices=for_saved)
            as_saved = choices.directed in (None, graph.directed) and choices.weight is None and vertices is None
            as_saved = as_saved and for_saved.attributes.names is None and for_saved.vertex_attributes.names is None
            if as_saved and policy.duplicates == policy.self_loops == "keep":
                return spread_lists(graph, plan).back_up(plan) if plan.cluster else graph
        return restorable(_load(name, kind, request, vertices, encoding, policy), plan, lambda: recomputing(load))

    return recomputing(load)


def _load(name: str, format: str, request: Request, vertices: Any, encoding: str, policy: Policy) -> PartitionedGraph:
    choices = request.choices
    if format not in (*WITH_COLUMNS, *MARKUP_FORMATS, "pregel"):
        choices.attributes.choose(name, [])
    # The attributes of vertices come from their own list, if there is one. Only a saved graph's may come from both.
    of_file = choices.vertex_attributes if vertices is None or format == "pregel" else Wanted("vertex")
    contents = read_as(format, replace(request, choices=replace(choices, vertex_attributes=of_file)))
    if contents.vertex_rows is None and set(of_file.names or ()) - ({SIDE} if choices.sides else set()):
        raise InputError(f"{name}: this format has no attributes of vertices\nPass a table of them as vertices=.")
    contents.batches[:] = choices.attributes.finished(name, contents.batches)
    batches, faults = contents.batches, [contents.first_skipped] if contents.first_skipped else []
    if vertices is None and contents.numbered is None and not any(len(batch.ids) for batch in batches):
        cause = f": all {contents.skipped:,} of its rows are bad" if contents.skipped else ""
        raise InputError(f"{name}: the file is empty of edges{cause}")
    listed = read_vertices(vertices, encoding, contents.separator, choices.vertex_attributes, request.execution)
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
    rows = listed.rows if any(own.columns for own in listed.rows) else contents.vertex_rows or []
    add_attributes(graph, rows, name if vertices is None else "vertices", choices, request.execution)
    if faults:
        warn_of_skipped(graph.description.rows_skipped, faults[0])
    return graph

"""`Graph.write`. For GraphML, GEXF and Matrix Market, workers spell the lines, and the driver joins their pieces."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from mapreduce.errors import InputError, brief, warn
from mapreduce.toolkit.data import SharedArray
from mapreduce.toolkit.files import PathLike, check_destination, shown, whole_file
from mapreduce.toolkit.running import recomputing, run_stage
from mapreduce.toolkit.writing import Encoder

from ..loading.build.nearby import Nearby
from ..storage.attributes import Attribute, Column
from ..storage.ids import Ids
from ..storage.partitioned_graph import PartitionedGraph
from ..storage.partitions import Partition, arcs
from ..storage.saved import save
from .tables import ROWS_IN_A_BATCH, edge_frame, edge_table, vertex_frame

ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
NOT_IN_XML = "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
XML_TYPES = {"integer": "long", "float": "double", "bool": "boolean"}  # all others are strings
XML_OPENING = '<?xml version="1.0" encoding="UTF-8"?>\n'
BYTES_AT_ONCE = 16 << 20


def _in_xml(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.cast(str).replace({"inf": "INF", "-inf": "-INF"})
    if column.dtype != pl.String:
        return column.dt.to_string("iso:strict") if column.dtype.is_temporal() else column.cast(str)
    for text in column.filter(column.str.contains(NOT_IN_XML))[:1]:
        raise InputError(f"XML has no way to write a character of {brief(text)}: write a table, or save the graph")
    return column.str.replace_many(ESCAPES)


def _escaped(text: str) -> str:
    return _in_xml(pl.Series([text]))[0]


def _joined(*parts: Any) -> pl.Expr:
    """Text is taken as it is, and a number is the position of a column. It is empty where a column is null."""
    return pl.concat_str(pl.lit(x) if type(x) is str else pl.nth(x) if type(x) is int else x for x in parts).fill_null(
        ""
    )


class Form(NamedTuple):
    """How one graph is written. The lines are expressions over the text of `vertices()` and of `edges()`."""

    opening: str
    vertex: pl.Expr | None
    middle: str
    edge: pl.Expr
    closing: str


def _graphml(graph: PartitionedGraph) -> Form:
    own = [column.attribute for column in graph.vertex_attributes]
    weight = [Attribute("weight", "float")] * graph.description.weighted
    keys = [("node", f"v{at}", each) for at, each in enumerate(own, 1)]
    keys += [("edge", f"e{at}", each) for at, each in enumerate([*weight, *graph.edge_attributes], 3 - len(weight))]
    declared = "".join(
        f'<key id="{key}" for="{part}" attr.name="{_escaped(a.name)}" attr.type="{XML_TYPES.get(a.kind, "string")}"/>\n'
        for part, key, a in keys
    )

    def data(part: str) -> list[pl.Expr]:
        return [_joined(f'<data key="{key}">', int(key[1:]), "</data>") for each, key, _ in keys if each == part]

    direction = "directed" if graph.directed else "undirected"
    return Form(
        f'{XML_OPENING}<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n{declared}'
        f'<graph edgedefault="{direction}">\n',
        _joined('<node id="', 0, '">', *data("node"), "</node>\n"),
        "",
        _joined('<edge source="', 0, '" target="', 1, '">', *data("edge"), "</edge>\n"),
        "</graph>\n</graphml>\n",
    )


def _gexf(graph: PartitionedGraph) -> Form:
    def parts(part: str, attributes: Sequence[Attribute], first: int) -> tuple[str, list[Any]]:
        own = [(at, each) for at, each in enumerate(attributes, first) if each.name != "label" or each.kind != "text"]
        labels = [_joined(' label="', at, '"') for at, each in enumerate(attributes, first) if (at, each) not in own]
        lines = "".join(
            f'<attribute id="{at}" title="{_escaped(a.name)}" type="{XML_TYPES.get(a.kind, "string")}"/>\n'
            for at, a in own
        )
        values = [_joined(f'<attvalue for="{at}" value="', at, '"/>') for at, _ in own]
        inner = ["<attvalues>", *values, "</attvalues>"] if own else []
        return f'<attributes class="{part}">\n{lines}</attributes>\n' * bool(own), [
            *labels,
            ">",
            *inner,
            f"</{part}>\n",
        ]

    for_nodes, node = parts("node", [column.attribute for column in graph.vertex_attributes], 1)
    for_edges, edge = parts("edge", graph.edge_attributes, 3)
    weight, direction = (
        [' weight="', 2, '"'] * graph.description.weighted,
        "directed" if graph.directed else "undirected",
    )
    return Form(
        f'{XML_OPENING}<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">\n'
        f'<graph mode="static" defaultedgetype="{direction}">\n{for_nodes}{for_edges}<nodes>\n',
        _joined('<node id="', 0, '"', *node),
        "</nodes>\n<edges>\n",
        _joined('<edge id="', -1, '" source="', 0, '" target="', 1, '"', *weight, *edge),
        "</edges>\n</graph>\n</gexf>\n",
    )


def _matrix_market(graph: PartitionedGraph) -> Form:
    """A symmetric matrix lists its lower triangle."""
    weighted, size = graph.description.weighted, graph.num_vertices
    kind = f"{'real' if weighted else 'pattern'} {'general' if graph.directed else 'symmetric'}"
    row, column = (0, 1) if graph.directed else (1, 0)
    edge = _joined(row, " ", column, *[" ", 2] * weighted, "\n")
    return Form(f"%%MatrixMarket matrix coordinate {kind}\n{size} {size} {graph.num_edges}\n", None, "", edge, "")


FORMS: dict[str, Callable[[PartitionedGraph], Form]] = {".graphml": _graphml, ".gexf": _gexf, ".mtx": _matrix_market}


def _spelled(frames: Iterator[pl.DataFrame], line: pl.Expr, folder: str | None) -> SharedArray:
    piece = SharedArray(np.uint8, folder)
    for frame in frames:
        text = pl.DataFrame(list(map(_in_xml, frame))).select(line.str.join("")).item()
        piece.append(np.frombuffer(text.encode(), np.uint8))
    return piece


def _spell_vertices(ids: Ids, columns: Sequence[Column], part: range, line: pl.Expr, folder: str | None) -> SharedArray:
    frames = vertex_frame(ids, columns, part.start, part.stop).iter_slices(ROWS_IN_A_BATCH)
    return _spelled(frames, line, folder)


def _spell_edges(
    ids: Ids | None,
    attributes: Sequence[Attribute],
    directed: bool,
    part: Partition,
    before: int,
    line: pl.Expr,
    folder: str | None,
) -> SharedArray:
    """An edge's number, in the last column, is its place among all the out-edges. With no ids, they count from 1."""

    def frames() -> Iterator[pl.DataFrame]:
        names = (
            (lambda ends: pl.Series(ends.astype(np.int64) + 1)) if ids is None else partial(Nearby.of(part).ids, ids)
        )
        for at in range(0, len(part.outward.others), ROWS_IN_A_BATCH):
            edges = arcs([part], at, at + ROWS_IN_A_BATCH, True)
            frame = edge_frame(names, attributes, edges).with_columns(
                pl.Series("\0", before + at + np.arange(len(edges[0])))
            )
            yield frame if directed else frame.filter(edges[0] <= edges[1])

    part.verify()
    return _spelled(frames(), line, folder)


def is_writable(path: PathLike) -> bool:
    """Whether its suffix is that of another tool's format."""
    return os.path.splitext(shown(path).lower())[1] in (*FORMS, ".gz") or Encoder.for_name(path) is not None


def check_suffix(path: PathLike) -> str:
    suffix, encoder = os.path.splitext(shown(path).lower())[1], Encoder.for_name(path)
    if suffix not in (*FORMS, ".pregel") and (encoder is None or encoder.format == "text"):
        suffixes = ".graphml, .gexf, .mtx, .csv, .tsv, .jsonl, .parquet, .orc, .arrow, .xlsx or .pregel"
        raise InputError(f"{shown(path)}: the name must end in {suffixes}")
    return suffix


def write(graph: PartitionedGraph, path: PathLike, options: Mapping[str, Any]) -> None:
    check_destination(path, graph.inputs)
    if (suffix := check_suffix(path)) in FORMS:
        recomputing(lambda: _write_form(graph, path, FORMS[suffix](graph), options), graph.restore)
    elif suffix == ".pregel":
        graph.execution(options, 0)
        recomputing(lambda: save(graph, path), graph.restore)
    else:
        edge_table(graph).write(path, **options)


def _write_form(graph: PartitionedGraph, path: PathLike, form: Form, options: Mapping[str, Any]) -> None:
    size = 64 * (graph.num_edges + graph.num_vertices)
    plan, ids, attributes = graph.execution(options, size), graph.ids, graph.edge_attributes
    partitions, folder = graph.partitions_for(plan), plan.folder_for(4 * size)
    vertices = []
    if form.vertex is None:
        attributes = ()
        _warn_of_losses(graph, path)
    else:
        lists = [
            (ids, graph.vertex_attributes, range(part.first, part.last), form.vertex, folder) for part in partitions
        ]
        vertices = run_stage(plan, "Writing vertices", _spell_vertices, lists)
    counts = np.cumsum([0, *(len(part.outward.others) for part in partitions)]).tolist()
    named = None if form.vertex is None else ids
    tasks = [
        (named, attributes, graph.directed, *own, form.edge, folder) for own in zip(partitions, counts, strict=False)
    ]
    edges = run_stage(plan, "Writing edges", _spell_edges, tasks)
    with whole_file(path) as file:
        for text, pieces in ((form.opening, vertices), (form.middle, edges), (form.closing, [])):
            file.write(text.encode())
            for piece in pieces:
                piece.verify()
                for at in range(0, len(piece), BYTES_AT_ONCE):
                    file.write(piece.read(at, at + BYTES_AT_ONCE).data)


def _warn_of_losses(graph: PartitionedGraph, path: PathLike) -> None:
    size = graph.num_vertices
    if size and (graph.ids[0], graph.ids[size - 1]) != (1, size):
        warn(f"{shown(path)}: Matrix Market has no ids, so the vertices are numbered from 1, in the order of graph.ids")
    if graph.edge_attributes or graph.vertex_attributes:
        warn(f"{shown(path)}: Matrix Market has no attributes, so they are left out")

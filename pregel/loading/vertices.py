"""The `vertices=` option: every id of a graph, from a file or from memory."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any

from mapreduce.errors import InputError
from mapreduce.execution import Execution
from mapreduce.io.sources import Source, find_sources

from ..columns import columns_of, id_column
from ..ids import Ids
from .edge_lists import parse_files
from .layout import Layout, vertex_layout


@dataclass(frozen=True)
class Listed:
    ids: list[Ids] | None = None
    sources: list[Source] = field(default_factory=list)
    doubts: list[tuple[Source, Layout]] = field(default_factory=list)


def read_vertices(vertices: Any, encoding: str, separator: str, execution: Execution) -> Listed:
    """`separator` is that of the edges, which tells whether an id can hold a blank."""
    if vertices is None:
        return Listed()
    if not isinstance(vertices, str | os.PathLike):
        return Listed([Ids.of_series(id_column(columns_of(vertices, "vertices", 1, 1)[0], "vertices", "id"))])
    sources = find_sources(vertices, encoding, execution.scratch)
    files = [(source, layout) for source in sources if (layout := vertex_layout(source, separator))]
    if not files:
        raise InputError(f"{sources[0].name}: the file is empty of vertices")
    ids = [piece.parsed.batch.ids for piece in parse_files(files, False, execution) if piece.parsed.batch]
    return Listed(ids, sources, [file for file in files if file[1].doubtful])

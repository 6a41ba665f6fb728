"""A graph in one file, whose arrays are mapped and not read. docs/graphs.md describes the format."""

from __future__ import annotations

import dataclasses
import os
import struct
from collections.abc import Iterator, Sequence

import numpy as np
import xxhash

from mapreduce.errors import InputError
from mapreduce.toolkit.data import Array, Segment, SharedArray
from mapreduce.toolkit.files import (
    Location,
    Pages,
    PageWriter,
    PathLike,
    Source,
    Window,
    check_destination,
    locate,
    sealed,
    shown,
    unsealed,
    whole_file,
)
from mapreduce.toolkit.running import is_shared, run_stage

from .attributes import Attribute, Column
from .description import Description
from .ids import Ids
from .partitioned_graph import PartitionedGraph
from .partitions import Adjacency, Partition

MAGIC, VERSION, WITH_ATTRIBUTES = b"\x89pregel\n", 1, 2  # the second version only where the first will not do
ALIGNMENT, USUAL_MANIFEST, LARGEST_MANIFEST = 64, 1 << 16, 1 << 26
FOOTER = struct.Struct("<Q")  # the size of the manifest
TYPES = {
    "ids": np.int64,
    "text": np.uint8,
    "costs": np.int64,
    "starts": np.int64,
    "others": np.uint32,
    "weights": float,
    "codes": np.int8,  # until the manifest says more
}


def check_replaceable(path: PathLike | Location, inputs: Sequence[str]) -> None:
    check_destination(path, inputs)
    place = locate(path)
    if place.is_file() and (not place.local or os.access(place.local, os.R_OK)):
        with place.open() as file:
            if file.read(len(MAGIC)) not in (MAGIC, b""):
                raise InputError(f"{shown(path)}: this is not a saved graph, and will not be replaced")


def _pieces(arrays: Sequence[SharedArray]) -> Iterator[Array]:
    return (piece for array in arrays for piece in array.pieces())


def _starts(sides: list[Adjacency]) -> Iterator[Array]:
    yield np.zeros(1, np.int64)
    for at, side in enumerate(sides):
        yield side.starts.view()[1:] + sum(len(earlier.others) for earlier in sides[:at])


def _sections(graph: PartitionedGraph) -> Iterator[tuple[str, Iterator[Array]]]:
    yield from ((name, _pieces([array])) for name, array in graph.lists())
    yield "costs", iter([graph.costs.astype(np.int64)])
    for way in ("outward", "inward") if graph.directed else ("outward",):
        sides: list[Adjacency] = [getattr(part, way) for part in graph.partitions]
        yield f"{way} starts", _starts(sides)
        codes = (f"{at} codes" for at in range(len(graph.edge_attributes)))
        for at, name in enumerate(("others", *["weights"] * graph.description.weighted, *codes), 1):
            yield f"{way} {name}", _pieces([side.arrays()[at] for side in sides])


def save(graph: PartitionedGraph, path: PathLike | Location) -> None:
    """A graph that is on a cluster is written by a worker, if the nodes reach the place."""
    check_replaceable(path, graph.inputs)
    place = locate(path).resolved()
    if graph.cluster and any(part.is_remote for part in graph.partitions) and (place.is_file() or not place.exists()):
        execution = graph.execution({"progress": False}, 0)
        if is_shared(execution, place.parent):
            return run_stage(execution, "Saving", _write, [(graph, place)])[0]
    _write(graph, path)


def _write(graph: PartitionedGraph, path: PathLike | Location) -> None:
    for part in graph.partitions:
        part.verify()
    with whole_file(path) as file:
        body, places = PageWriter(file), {}
        body.write(MAGIC)
        for name, pieces in _sections(graph):
            body.write(bytes(-body.size % ALIGNMENT))
            start = body.size
            for piece in pieces:
                body.write(piece.view(np.uint8).data)
            places[name] = start, body.size - start
        checksums = body.checksums()
        facts = {"description": dataclasses.asdict(graph.description), "sections": places, "size": body.size}
        if graph.edge_attributes or graph.vertex_attributes:
            facts["edge"] = [attribute.facts() for attribute in graph.edge_attributes]
            facts["vertex"] = [column.attribute.facts() for column in graph.vertex_attributes]
            facts["version"] = WITH_ATTRIBUTES
        manifest = sealed("pregel graph", VERSION, facts | {"checksums": xxhash.xxh3_128_hexdigest(checksums)})
        file.write(checksums + manifest + FOOTER.pack(len(manifest)))


def open_saved(source: Source, cluster: str | None = None) -> PartitionedGraph:
    """Only the manifest is checked now. Each array is, before it is used.

    A local file is held open and mapped. At a URI or on a cluster, each worker copies its own edges from it.
    """
    if source.compression:
        raise InputError(f"{source.name}: a saved graph cannot be opened through {source.compression}: unpack it")
    inputs, source = [source.location] if source.location else [], dataclasses.replace(source, encoding="utf-8")
    if source.local and not cluster:
        held = Segment(os.open(source.local, os.O_RDONLY), str(source.local.parent))
        source = dataclasses.replace(source, content=held)
    with source.open() as file:
        end = file.seek(0, os.SEEK_END)
        file.seek(max(end - USUAL_MANIFEST, 0))
        tail = file.read()
        length = FOOTER.size + int.from_bytes(tail[-FOOTER.size :], "little")
        if len(tail) < length <= min(end, LARGEST_MANIFEST):
            file.seek(end - length)
            tail = file.read()
        facts = unsealed(tail[-length : -FOOTER.size], WITH_ATTRIBUTES, source.name) if length <= len(tail) else None
        size = file.seek(facts["size"] if facts else end)
        checksums = file.read(max(end - length - size, 0))
    if not facts or xxhash.xxh3_128_hexdigest(checksums) != facts["checksums"]:
        raise InputError(f"{source.name}: this is not a saved graph, or it is damaged or cut off")
    pages, description = Pages(source, size, checksums), Description(**facts["description"])
    arrays = {
        name: SharedArray.over(Window(pages, *at), TYPES[name.split()[-1]]) for name, at in facts["sections"].items()
    }

    def attributes(owner: str) -> Iterator[Attribute]:
        for at, own in enumerate(facts.get(owner, ())):
            starts = arrays.get(f"{owner} {at} starts")
            yield Attribute(**own, texts=None if starts is None else Ids(starts, arrays[f"{owner} {at} text"]))

    def codes(owner: str, listed: Sequence[Attribute]) -> tuple[SharedArray, ...]:
        places = (facts["sections"][f"{owner} {at} codes"] for at in range(len(listed)))
        return tuple(SharedArray.over(Window(pages, *at), each.dtype) for at, each in zip(places, listed, strict=True))

    of_edges, of_vertices = tuple(attributes("edge")), tuple(attributes("vertex"))
    sides = [
        Adjacency(arrays[f"{way} starts"], arrays[f"{way} others"], arrays.get(f"{way} weights"), codes(way, of_edges))
        for way in (("outward", "inward") if description.directed else ("outward",))
    ]
    whole = Partition(0, description.num_vertices, sides[0], sides[-1])
    ids, costs = Ids(arrays["ids"], arrays.get("text")), arrays["costs"].read(0, len(arrays["costs"]))
    graph = PartitionedGraph(ids, [whole], costs, description, inputs, cluster)
    graph.edge_attributes, graph.vertex_attributes = (
        of_edges,
        tuple(map(Column, of_vertices, codes("vertex", of_vertices))),
    )
    return graph

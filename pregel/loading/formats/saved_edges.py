"""A saved graph as plain edges, for when it is read with options that change it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mapreduce.toolkit.data import SharedArray

from ...storage.attributes import Column
from ...storage.saved import open_saved
from ..build.batches import EdgeBatch
from ..build.codes import Coded
from ..build.deriving import batch_from
from ..request import Contents, Request


def read(request: Request) -> Contents:
    source, choices = request.only_source, request.choices
    graph, loops = open_saved(source), None
    batch = batch_from(graph.partitions[0], graph.directed, graph.edge_attributes, None, request.folder)
    names = [attribute.name for attribute in graph.edge_attributes]
    columns = tuple(
        batch.columns[at - 1] for at in choices.attributes.choose(source.name, ["weight", *names], [0]).values()
    )
    batch = replace(batch, weights=batch.weights if graph.description.weighted and request.wants_weights() else None)
    names = [column.attribute.name for column in graph.vertex_attributes]
    if chosen := choices.vertex_attributes.choose(source.name, names):
        ends = SharedArray.of(np.repeat(np.arange(graph.num_vertices, dtype=np.uint32), 2))
        loops = [EdgeBatch(graph.ids, ends, None, tuple(_coded(graph.vertex_attributes[at]) for at in chosen.values()))]
    return Contents([replace(batch, ids=graph.ids, columns=columns)], graph.directed, vertex_rows=loops or [])


def _coded(column: Column) -> Coded:
    own = Coded.empty(column.attribute, None)
    own.append(column.codes.view())
    return own

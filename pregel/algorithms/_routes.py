"""What `bfs` and `shortest_paths` share: lists of sources, and the way back to them.

The way back comes from a breadth-first search over the edges that lie on shortest paths. So among equally short paths
it has the fewest hops, and a cycle of no length cannot trap it.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

import pregel
from mapreduce.errors import brief

from ..engine.driver.master import find_vertex
from ..graph.public import data_of

UNREACHED = -1
EVERY_EDGE = np.zeros(0)


class Route(NamedTuple):
    hops: int = UNREACHED
    via: pregel.Id = None


@pregel.program(value=Route, message=pregel.Id, combine="min")
def trace_routes(v: pregel.Vertex, messages: Sequence[pregel.Id], distances: Any = EVERY_EDGE) -> None:
    """A source starts with 0 hops."""
    v.vote_to_halt()
    if v.value.hops != (UNREACHED if v.superstep else 0):
        return
    v.value = Route(v.superstep, min(messages, default=v.id))
    if not len(distances):
        v.send_to_neighbors(v.id)
        return
    for edge in v.out_edges:
        if distances[v.index_of(v.id)] + edge.weight <= distances[v.index_of(edge.target)] < np.inf:
            v.send(edge.target, v.id)


class Way(NamedTuple):
    distance: float
    hops: int
    via: int  # an index


@pregel.program(value=Way, message=Way)
def offer_routes(v: pregel.Vertex, messages: Sequence[Way]) -> None:
    """As `trace_routes`, but a vertex knows only its own distance. So it hears of every edge, and chooses."""
    v.vote_to_halt()
    distance, hops, _ = v.value
    if hops != (UNREACHED if v.superstep else 0):
        return
    via = v.num_vertices if v.superstep else v.index_of(v.id)
    for offer in messages:
        if offer.distance <= distance < math.inf:
            via = min(via, offer.via)
    if via < v.num_vertices:
        v.value = Way(distance, v.superstep, via)
        for edge in v.out_edges:
            v.send(edge.target, Way(distance + edge.weight, 0, v.index_of(v.id)))


def is_list(source: Any) -> bool:
    return not isinstance(source, (int, str, bytes)) and isinstance(source, Iterable)


def indices_of(graph: pregel.Graph, given: Any, name: str) -> Any:
    """Of one id or a list of them, in order and each once."""
    ids = data_of(graph).ids
    if not (indices := [find_vertex(ids, name, id) for id in (given if is_list(given) else [given])]):
        raise pregel.InputError(f"there must be at least one {name}, and {brief(given)} has none")
    return np.unique(indices)


def ids_at(graph: pregel.Graph, indices: Any) -> list[pregel.Id]:
    return list(map(data_of(graph).ids.__getitem__, indices.tolist()))


def starting_from(sources: list[pregel.Id]) -> dict[pregel.Id, Route]:
    """The starting values of `trace_routes`."""
    return {id: Route(0, id) for id in sources}

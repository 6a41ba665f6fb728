"""Searches from many sources, each made whole by one vertex, which reads the others' edges.

A search costs the same whoever makes it, but workers get their vertices by edges. So the searches are dealt out to
*hosts*, which are spaced evenly along the edges. In a superstep each host makes a few. That bounds the messages, and
leaves room for checkpoints.

Dijkstra, "A Note on Two Problems in Connexion with Graphs", 1959.
"""

import bisect
import heapq
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np

import pregel

from ._arguments import for_preparing
from ._degrees import degrees

FEWEST_HOSTS, MOST_HOSTS, MOST_MESSAGES = 16, 256, 1 << 22  # a host may send to every vertex
STEPS_IN_A_SUPERSTEP, EDGES_FOR_A_VERTEX = 1 << 28, 7


def steps_of_search(graph: pregel.Graph, weighted: bool) -> int:
    """At most, along edges or as costly."""
    return graph.num_edges * (1 if graph.directed else 2) + graph.num_vertices * (25 if weighted else 4) + 1


def deal(graph: pregel.Graph, sources: Any, weighted: bool, options: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters for `own_sources`. Sources and hosts are indices."""
    count = min(max(MOST_MESSAGES // max(graph.num_vertices, 1), FEWEST_HOSTS), MOST_HOSTS, len(sources))
    along = np.cumsum(degrees(graph, **for_preparing(options)).to_numpy()["in_degree"] + EDGES_FOR_A_VERTEX)
    hosts = np.searchsorted(along, (np.arange(count) + 0.5) / max(count, 1) * along[-1:])
    turns = max(STEPS_IN_A_SUPERSTEP // (steps_of_search(graph, weighted) * max(count, 1)), 4)
    return {"sources": np.asarray(sources, np.int64), "hosts": hosts, "turns": turns}


def own_sources(v: pregel.Vertex, sources: Any, hosts: Any, turns: int) -> list[pregel.Id]:
    """For this superstep. A vertex with no more to come votes to halt. A hub may be several hosts."""
    first, last = bisect.bisect_left(hosts, v.index_of(v.id)), bisect.bisect_right(hosts, v.index_of(v.id))
    start, stop = v.superstep * turns * len(hosts), min((v.superstep + 1) * turns * len(hosts), len(sources))
    if first == last or stop == len(sources):
        v.vote_to_halt()
    return [v.id_at(sources[at]) for host in range(first, last) for at in range(start + host, stop, len(hosts))]


def nearest_first(
    v: pregel.Vertex, source: pregel.Id, direction: Literal["out", "in"], best: Any
) -> Iterator[tuple[float, pregel.Id]]:
    """Each vertex that is reached, after its distance by weight. `best` is an id map of inf, for the work."""
    best.clear()
    best[source] = 0.0
    waiting = [(0.0, source)]
    while waiting:
        distance, id = heapq.heappop(waiting)
        if distance == best[id]:
            yield distance, id
            for edge in v.edges_of(id, direction):
                other = edge.target if direction == "out" else edge.source
                if distance + edge.weight < best[other]:
                    best[other] = distance + edge.weight
                    heapq.heappush(waiting, (distance + edge.weight, other))

"""Betweenness: the share of all shortest paths that pass through each vertex.

A search from each source lists the *links*: the edges that lie on shortest paths, nearest first. A pass forward over
them counts the paths to each vertex. A pass backward gives each vertex its share of the paths beyond it.

Brandes, "A Faster Algorithm for Betweenness Centrality", 2001. Brandes and Pich, "Centrality Estimation in Large
Networks", 2007, for samples.
"""

import math
import numbers
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

import pregel

from ..results.result import with_values
from ._arguments import check_call, flag, options_for, uses_weights, whole_number
from ._routes import indices_of
from ._searches import deal, nearest_first, own_sources, steps_of_search

Links = list[tuple[pregel.Id, pregel.Id]]
MOST_PATHS = 1e280  # a grid of 500 by 500 has more than a float can count


def list_by_hops(v: pregel.Vertex, source: pregel.Id, hops: Any, links: Links) -> None:
    hops[source] = 0
    for id in hops:
        further, last = hops[id] + 1, id
        for edge in v.edges_of(id):
            if hops[edge.target] >= further and edge.target != last:  # parallel edges make one path
                hops[edge.target], last = further, edge.target
                links.append((id, last))


def list_by_weight(v: pregel.Vertex, source: pregel.Id, best: Any, settled: Any, links: Links) -> None:
    for distance, id in nearest_first(v, source, "out", best):
        last = id
        for edge in v.edges_of(id, "in"):
            if settled[edge.source] + edge.weight == distance and edge.source != last:
                last = edge.source
                links.append((last, id))
        settled[id] = distance


def add_shares(source: pregel.Id, links: Links, paths: Any, beyond: Any, totals: Any) -> None:
    paths[source], most = 1.0, 1.0
    for near, far in links:
        paths[far] += paths[near]
        most = max(most, paths[far])
    if most > MOST_PATHS:  # count again, in logarithms
        for id in paths:
            paths[id] = 0.0 if id == source else -math.inf
        for near, far in links:
            paths[far] = max(paths[far], paths[near]) + math.log1p(math.exp(-abs(paths[far] - paths[near])))
    for near, far in reversed(links):
        share = math.exp(paths[near] - paths[far]) if most > MOST_PATHS else paths[near] / paths[far]
        beyond[near] += share * (1 + beyond[far])
    for id, share in beyond.items():
        if id != source:
            totals[id] += share


@pregel.program(value=float, combine="sum", reads_edges=True)
def brandes(v: pregel.Vertex, messages: Sequence[float], sources: Any, hosts: Any, turns: int, weighted: bool) -> None:
    v.value += sum(messages)
    if not (own := own_sources(v, sources, hosts, turns)):
        return
    paths, beyond, totals, hops = v.id_map(0.0), v.id_map(0.0), v.id_map(0.0), v.id_map(v.num_vertices + 1)
    best, settled = v.id_map(math.inf), v.id_map(math.nan)
    links: Links = []
    for source in own:
        if weighted:
            list_by_weight(v, source, best, settled, links)
        else:
            list_by_hops(v, source, hops, links)
        add_shares(source, links, paths, beyond, totals)
        for each in (links, paths, beyond, hops, settled):
            each.clear()
    for id, total in totals.items():
        v.send(id, total)


def betweenness(
    graph: pregel.Graph,
    weighted: bool = False,
    normalized: bool = True,
    samples: int | Sequence[pregel.Id] | None = None,
    **options: Unpack[pregel.RunOptions],
) -> pregel.Result:
    """Find the brokers: the share of shortest paths that pass through each vertex. Column: ``betweenness``.

    It makes a search from every vertex, and warns at the start if that may take hours.

    Parameters
    ----------
    graph : Graph
        Parallel edges make one path.
    weighted : bool
        Take the weights as lengths. They must be finite and above 0.
    normalized : bool
        Divide by the number of pairs of other vertices.
    samples : int or list of ids, optional
        Estimate it from this many sources, which ``seed`` picks, or from these.
    **options
        Those of `pregel.run`. See `pregel.RunOptions`.

    Raises
    ------
    InputError
        If an argument or a weight is out of its range, ``values`` is given, or an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> pregel.algorithms.betweenness(pregel.Graph.from_edges([(1, 2), (2, 3)], directed=False)).to_dict()
    {1: 0.0, 2: 1.0, 3: 0.0}
    """
    check_call("betweenness", graph, options)
    weighted, n = uses_weights("betweenness", graph, weighted, "finite and above 0", options), graph.num_vertices
    scale = 1 / max((n - 1) * (n - 2), 1) if flag("normalized", normalized) else 1 if graph.directed else 0.5
    sources = _sources(graph, samples, options.get("seed", 0))
    steps = len(sources) * steps_of_search(graph, weighted) * 1.5
    options = options_for(steps, graph, options, "betweenness", "For an estimate, pass samples=1000 or fewer.")
    result = pregel.run(
        brandes, graph, params=deal(graph, sources, weighted, options) | {"weighted": weighted}, **options
    )
    others = np.maximum(len(sources) - np.bincount(sources, minlength=n), 1)  # a source is not between its own paths
    return with_values(result, "betweenness", result.to_numpy() * (scale * ((n - 1) / others)))


def _sources(graph: pregel.Graph, samples: Any, seed: Any) -> Any:
    if samples is None:
        return np.arange(graph.num_vertices)
    if isinstance(samples, str | numbers.Number):
        random = np.random.RandomState(hash(seed) % 2**32)  # whose numbers NumPy never changes
        return random.permutation(graph.num_vertices)[: whole_number("samples", samples, 1)]
    return indices_of(graph, samples, "sample")

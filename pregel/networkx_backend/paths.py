"""networkx's shortest paths and searches. Among equally short paths, ours has the fewest hops."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import groupby
from typing import Any

import networkx as nx
import numpy as np

import pregel

from ..algorithms._shortest_paths import NegativeCycle
from ..results.result import values_of
from .converting import QUIET, converted, decline_if


class Lengths:
    """A graph with the lengths of its edges. Only Bellman and Ford's functions take `signed` ones."""

    def __init__(self, G: Any, weight: Any = None, signed: bool = False) -> None:
        self.ours = converted(G)
        self.weights = self.ours.weights(G, weight)
        decline_if(not signed and self.weights is not None and (self.weights < 0).any(), "negative weights here")
        self.graph = cache(partial(self.ours.graph, self.weights))


class Search:
    """From some sources, or backward to them."""

    def __init__(self, lengths: Lengths, sources: Any, paths: bool = False, reverse: bool = False) -> None:
        self._ours, self._weights, self._reverse = lengths.ours, lengths.weights, reverse
        if not sources:
            raise ValueError("sources must not be empty")
        for source in sources:
            if source not in self._ours.places:
                raise nx.NodeNotFound(f"Source {source} is not in G")
        places = [self._ours.places[source] for source in sources]
        search = pregel.algorithms.bfs if self._weights is None else pregel.algorithms.shortest_paths
        try:
            self._result = search(lengths.graph(reverse), places if places[1:] else places[0], paths=paths, **QUIET)
        except NegativeCycle:
            raise nx.NetworkXUnbounded("Negative cycle detected.") from None
        found = values_of(self._result)
        found = found[found.dtype.names[0]] if paths else found
        self.distances = np.where(found < 0, np.inf, found) if self._weights is None else found

    def _reached(self, cutoff: Any) -> Any:
        """Nearest first, as networkx lists them."""
        limit = np.finfo(float).max if cutoff is None or cutoff == np.inf else max(cutoff, 0)
        places = np.flatnonzero(self.distances <= limit)
        return places[np.argsort(self.distances[places], kind="stable")]

    def _typed(self, distances: Any) -> Any:
        return distances.astype(int if self._weights is None else self._weights.dtype).tolist()

    def lengths(self, cutoff: Any = None) -> dict[Any, Any]:
        places = self._reached(cutoff)
        return dict(zip(self._ours.named(places), self._typed(self.distances[places]), strict=True))

    def paths(self, cutoff: Any = None) -> dict[Any, list[Any]]:
        places, nodes, before = (
            self._reached(cutoff).tolist(),
            self._ours.nodes,
            self._result.to_polars()["via"].to_list(),
        )
        found: dict[int | None, list[Any]] = {None: []}
        for place in places:
            waiting = [place]
            while (via := before[waiting[-1]]) not in found:
                waiting.append(via)
            for at in reversed(waiting):
                found[at] = [nodes[at], *found[before[at]]] if self._reverse else [*found[before[at]], nodes[at]]
        return {nodes[place]: found[place] for place in places}

    def length(self, target: Any, cutoff: Any = None) -> Any:
        place = self._ours.places.get(target)
        if (
            place is None
            or self.distances[place] == np.inf
            or (cutoff is not None and self.distances[place] > max(cutoff, 0))
        ):
            raise nx.NetworkXNoPath(f"No path to {target}.")
        return self._typed(self.distances[place])

    def both(self, target: Any, cutoff: Any = None) -> tuple[Any, Any]:
        if target is None:
            return self.lengths(cutoff), self.paths(cutoff)
        return self.length(target, cutoff), self._ours.named(np.array(self._result.path(self._ours.places[target])))


def _from_each(lengths: Lengths, paths: bool, answer: Callable[[Search], Any]) -> Any:
    return ((node, answer(Search(lengths, [node], paths))) for node in lengths.ours.nodes)


def _levels(cutoff: Any) -> Any:
    """A search by hops goes on from every level that is below the cutoff."""
    return None if cutoff is None else np.ceil(cutoff)


def _with_target(G: Any, target: Any) -> Any:
    if target not in G:
        raise nx.NodeNotFound(f"Target {target} is not in G")
    return target


def single_source_shortest_path_length(G: Any, source: Any, cutoff: Any = None) -> Any:
    return Search(Lengths(G), [source]).lengths(_levels(cutoff))


def single_target_shortest_path_length(G: Any, target: Any, cutoff: Any = None) -> Any:
    return Search(Lengths(G), [_with_target(G, target)], reverse=True).lengths(_levels(cutoff))


def single_source_shortest_path(G: Any, source: Any, cutoff: Any = None) -> Any:
    return Search(Lengths(G), [source], paths=True).paths(_levels(cutoff))


def single_target_shortest_path(G: Any, target: Any, cutoff: Any = None) -> Any:
    if target not in G:
        raise nx.NodeNotFound(f"Target {target} not in G")
    return Search(Lengths(G), [target], paths=True, reverse=True).paths(_levels(cutoff))


def bidirectional_shortest_path(G: Any, source: Any, target: Any) -> Any:
    return Search(Lengths(G), [source], paths=True).both(_with_target(G, target))[1]


def all_pairs_shortest_path_length(G: Any, cutoff: Any = None) -> Any:
    return _from_each(Lengths(G), False, lambda search: search.lengths(_levels(cutoff)))


def all_pairs_shortest_path(G: Any, cutoff: Any = None) -> Any:
    return _from_each(Lengths(G), True, lambda search: search.paths(_levels(cutoff)))


def multi_source_dijkstra(G: Any, sources: Any, target: Any = None, cutoff: Any = None, weight: Any = "weight") -> Any:
    return Search(Lengths(G, weight), sources, paths=True).both(target, cutoff)


def multi_source_dijkstra_path(G: Any, sources: Any, cutoff: Any = None, weight: Any = "weight") -> Any:
    return Search(Lengths(G, weight), sources, paths=True).paths(cutoff)


def multi_source_dijkstra_path_length(G: Any, sources: Any, cutoff: Any = None, weight: Any = "weight") -> Any:
    return Search(Lengths(G, weight), sources).lengths(cutoff)


def single_source_dijkstra(G: Any, source: Any, target: Any = None, cutoff: Any = None, weight: Any = "weight") -> Any:
    return multi_source_dijkstra(G, [source], target, cutoff, weight)


def single_source_dijkstra_path(G: Any, source: Any, cutoff: Any = None, weight: Any = "weight") -> Any:
    return multi_source_dijkstra_path(G, [source], cutoff, weight)


def single_source_dijkstra_path_length(G: Any, source: Any, cutoff: Any = None, weight: Any = "weight") -> Any:
    return multi_source_dijkstra_path_length(G, [source], cutoff, weight)


def dijkstra_path(G: Any, source: Any, target: Any, weight: Any = "weight") -> Any:
    return single_source_dijkstra(G, source, target, weight=weight)[1]


def dijkstra_path_length(G: Any, source: Any, target: Any, weight: Any = "weight") -> Any:
    return Search(Lengths(G, weight), [source]).length(target)


def bidirectional_dijkstra(G: Any, source: Any, target: Any, weight: Any = "weight") -> Any:
    return Search(Lengths(G, weight), [source], paths=True).both(_with_target(G, target))


def all_pairs_dijkstra(G: Any, cutoff: Any = None, weight: Any = "weight") -> Any:
    return _from_each(Lengths(G, weight), True, lambda search: search.both(None, cutoff))


def all_pairs_dijkstra_path(G: Any, cutoff: Any = None, weight: Any = "weight") -> Any:
    return _from_each(Lengths(G, weight), True, lambda search: search.paths(cutoff))


def all_pairs_dijkstra_path_length(G: Any, cutoff: Any = None, weight: Any = "weight") -> Any:
    return _from_each(Lengths(G, weight), False, lambda search: search.lengths(cutoff))


def single_source_bellman_ford(G: Any, source: Any, target: Any = None, weight: Any = "weight") -> Any:
    if source == target and source in G:  # networkx does not look for a negative cycle then
        return 0, [source]
    return Search(Lengths(G, weight, signed=True), [source], paths=True).both(target)


def single_source_bellman_ford_path(G: Any, source: Any, weight: Any = "weight") -> Any:
    return Search(Lengths(G, weight, signed=True), [source], paths=True).paths()


def single_source_bellman_ford_path_length(G: Any, source: Any, weight: Any = "weight") -> Any:
    return Search(Lengths(G, weight, signed=True), [source]).lengths()


def bellman_ford_path(G: Any, source: Any, target: Any, weight: Any = "weight") -> Any:
    return single_source_bellman_ford(G, source, target, weight)[1]


def bellman_ford_path_length(G: Any, source: Any, target: Any, weight: Any = "weight") -> Any:
    return 0 if source == target and source in G else Search(Lengths(G, weight, signed=True), [source]).length(target)


def all_pairs_bellman_ford_path(G: Any, weight: Any = "weight") -> Any:
    return _from_each(Lengths(G, weight, signed=True), True, Search.paths)


def all_pairs_bellman_ford_path_length(G: Any, weight: Any = "weight") -> Any:
    return _from_each(Lengths(G, weight, signed=True), False, Search.lengths)


def _any_method(G: Any, source: Any, target: Any, weight: Any, method: str, paths: bool) -> Any:
    if method not in ("dijkstra", "bellman-ford"):
        raise ValueError(f"method not supported: {method}")
    signed = method == "bellman-ford" and weight is not None
    if source is None and target is None:
        return _from_each(Lengths(G, weight, signed), paths, Search.paths if paths else Search.lengths)
    if source is None or target is None:
        search = Search(Lengths(G, weight, signed), [target if source is None else source], paths, source is None)
        return search.paths() if paths else search.lengths()
    if signed:
        return (bellman_ford_path if paths else bellman_ford_path_length)(G, source, target, weight)
    if paths:
        return bidirectional_dijkstra(G, source, target, weight)[1]
    return Search(Lengths(G, weight), [source]).length(_with_target(G, target) if weight is None else target)


def shortest_path(G: Any, source: Any = None, target: Any = None, weight: Any = None, method: str = "dijkstra") -> Any:
    return _any_method(G, source, target, weight, method, True)


def shortest_path_length(
    G: Any, source: Any = None, target: Any = None, weight: Any = None, method: str = "dijkstra"
) -> Any:
    return _any_method(G, source, target, weight, method, False)


def has_path(G: Any, source: Any, target: Any) -> bool:
    lengths = Lengths(G)
    return bool(Search(lengths, [source]).distances[lengths.ours.places[_with_target(G, target)]] < np.inf)


def _hops(G: Any, sources: Iterable[Any], reverse: bool = False) -> dict[Any, int]:
    for source in sources:
        if source not in G:
            raise nx.NetworkXError(f"The node {source} is not in the {'digraph' if G.is_directed() else 'graph'}.")
    return Search(Lengths(G), sources, reverse=reverse).lengths() if sources else {}


def descendants(G: Any, source: Any) -> Any:
    return _hops(G, [source]).keys() - {source}


def ancestors(G: Any, source: Any) -> Any:
    return _hops(G, [source], reverse=True).keys() - {source}


def descendants_at_distance(G: Any, source: Any, distance: int) -> Any:
    return {node for node, hops in _hops(G, [source]).items() if hops == distance}


def bfs_layers(G: Any, sources: Any) -> Any:
    hops = _hops(G, [sources] if sources in G else set(sources))
    yield from (list(layer) for _, layer in groupby(hops, hops.get))

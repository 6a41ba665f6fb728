"""From a networkx graph to one of ours, whose ids are the places of its nodes."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import networkx as nx
import numpy as np

import pregel

from .choosing import CACHE_KEY

QUIET: Any = {"progress": False}
EXACT = 2**53  # a float holds every integer below this


def decline_if(condition: Any, what: str) -> None:
    if condition:
        raise NotImplementedError(f"pregel does not take {what}")


def _attributes(G: Any) -> Iterator[Any]:
    """Of each edge, from each end that it can be followed from."""
    found = chain.from_iterable(others.values() for others in G._adj.values())
    return chain.from_iterable(keyed.values() for keyed in found) if G.is_multigraph() else found


class Converted:
    """The nodes and edges of a graph. networkx drops it when they change. Weights are read again for every call."""

    def __init__(self, G: Any) -> None:
        self.nodes, self.directed = list(G), G.is_directed()
        self.places = dict(zip(self.nodes, range(len(G)), strict=True))
        rows, place = G._adj.values(), self.places.__getitem__
        size: Any = len if type(G._adj) is dict else lambda row: sum(1 for _ in row)  # a view's `len` can be wrong
        sources = np.repeat(np.fromiter(map(place, G._adj), int), np.fromiter(map(size, rows), int))
        targets = np.fromiter(map(place, chain.from_iterable(rows)), int, len(sources))
        if G.is_multigraph():
            counts = np.fromiter((size(keyed) for others in rows for keyed in others.values()), int)
            sources, targets = sources.repeat(counts), targets.repeat(counts)
        self._once = slice(None) if self.directed else sources <= targets
        self.sources, self.targets = sources[self._once], targets[self._once]  # in the order of `G.edges`
        self._graphs: dict[tuple[bool, bool], tuple[Any, pregel.Graph]] = {}

    def __reduce__(self) -> Any:
        """A copy or a pickle of the networkx graph starts without it."""
        return tuple, ()

    def weights(self, G: Any, weight: Any) -> Any:
        """As integers or floats, or None if all are 1."""
        if weight is None:
            return None
        decline_if(callable(weight), "a function for the weight")
        listed = [attributes.get(weight, 1) for attributes in _attributes(G)]
        kinds = set(map(type, listed))
        plain = int, float, np.integer
        decline_if(not all(issubclass(kind, plain) for kind in kinds), "weights other than integers and 64-bit floats")
        weights = np.array(listed)[self._once]
        decline_if(weights.dtype.kind not in "biuf", "integers that a float cannot hold")
        decline_if(not np.isfinite(weights).all(), "weights that are not finite")
        if weights.dtype.kind == "f":
            return weights
        decline_if(np.abs(weights.astype(float)).sum() >= EXACT, "integers whose sum a float cannot hold")
        return None if (weights == 1).all() else weights.astype(int)

    def graph(self, weights: Any = None, reverse: bool = False) -> pregel.Graph:
        import polars as pl

        key = weights is None, reverse and self.directed
        if key not in self._graphs or not np.array_equal(self._graphs[key][0], weights):
            ends = (self.targets, self.sources) if key[1] else (self.sources, self.targets)
            table = pl.DataFrame(dict(zip(("source", "target"), ends, strict=True)))
            table = table if weights is None else table.with_columns(weight=weights.astype(float))
            vertices = np.arange(len(self.nodes))
            graph = pregel.Graph.from_edges(table, directed=self.directed, vertices=vertices, **QUIET)
            self._graphs[key] = weights, graph
        return self._graphs[key][1]

    def run(self, algorithm: str, *arguments: Any, weights: Any = None, **keywords: Any) -> Any:
        keywords |= {} if weights is None else {"weighted": True}
        return getattr(pregel.algorithms, algorithm)(self.graph(weights), *arguments, **keywords, **QUIET)

    def by_node(self, values: Any) -> dict[Any, Any]:
        return dict(zip(self.nodes, values.tolist(), strict=True))

    def named(self, places: Any) -> list[Any]:
        return list(map(self.nodes.__getitem__, places.tolist()))

    def groups(self, labels: Any) -> list[list[Any]]:
        """The nodes of each label that is 0 or more, in the order of the labels."""
        order = np.argsort(labels, kind="stable")[np.count_nonzero(labels < 0) :]
        nodes, starts = self.named(order), np.flatnonzero(np.diff(labels[order], prepend=-1)).tolist()
        return [nodes[start:stop] for start, stop in zip(starts, [*starts[1:], None], strict=False)]


def converted(G: Any) -> Converted:
    """A view is not told when its graph changes, so nothing is kept for one."""
    cache = getattr(G, "__networkx_cache__", None)
    if cache is None or hasattr(G, "_graph") or not nx.config.cache_converted_graphs:
        return Converted(G)
    if not cache.get(CACHE_KEY):
        cache[CACHE_KEY] = Converted(G)
    return cache[CACHE_KEY]

"""networkx's communities."""

from typing import Any

import networkx as nx
import numpy as np

from .converting import converted, decline_if


def _communities(G: Any, algorithm: str, weight: Any, resolution: float, max_level: Any, seed: Any) -> Any:
    if max_level is not None and max_level <= 0:
        raise ValueError("max_level argument must be a positive integer or None")
    decline_if(max_level is not None, "max_level")
    decline_if(G.is_directed(), "a directed graph, since it ignores direction")
    ours = converted(G)
    weights = ours.weights(G, weight)
    result = ours.run(algorithm, weights=weights, resolution=resolution, seed=seed.randint(0, 2**31 - 1))
    return [set(group) for group in ours.groups(result.to_numpy())]


def louvain_communities(
    G: Any,
    weight: Any = "weight",
    resolution: float = 1,
    threshold: float = 1e-7,
    max_level: Any = None,
    seed: Any = None,
) -> Any:
    decline_if(threshold > 1e-7, "a threshold above the default, since it goes on while anything is gained")
    return _communities(G, "louvain", weight, resolution, max_level, seed)


def leiden_communities(
    G: Any, weight: Any = "weight", resolution: float = 1, max_level: Any = None, seed: Any = None
) -> Any:
    return _communities(G, "leiden", weight, resolution, max_level, seed)


def modularity(G: Any, communities: Any, weight: Any = "weight", resolution: float = 1) -> float:
    import polars as pl

    ours = converted(G)
    weights = ours.weights(G, weight)
    decline_if(not (len(ours.sources) if weights is None else weights.sum()), "a graph with no weight")
    decline_if(not np.isfinite(resolution), "a resolution that is not finite")  # before `communities` is used up
    communities = list(communities)
    members = [[ours.places.get(node, -1) for node in community] for community in communities]
    places = np.array([place for each in members for place in each], int)
    if not np.array_equal(np.sort(places), np.arange(len(G))):
        raise nx.community.quality.NotAPartition(G, communities)
    table = pl.DataFrame({"id": places, "community": np.arange(len(members)).repeat(list(map(len, members)))})
    return float(ours.run("modularity", table, weights=weights, resolution=resolution))

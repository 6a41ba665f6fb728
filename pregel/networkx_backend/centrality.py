"""networkx's scores of nodes."""

from typing import Any

import networkx as nx
import numpy as np

from ..algorithms._eigenvector import NotConverged
from .converting import converted, decline_if
from .paths import Lengths, Search


def _degree_centrality(G: Any, *columns: str) -> Any:
    if len(G) <= 1:
        return dict.fromkeys(G, 1)
    degrees = (ours := converted(G)).run("degrees").to_numpy()
    return ours.by_node(sum(degrees[column] for column in columns) * (1 / (len(G) - 1)))


def degree_centrality(G: Any) -> Any:
    return _degree_centrality(G, "out_degree", *["in_degree"] * G.is_directed())


def in_degree_centrality(G: Any) -> Any:
    return _degree_centrality(G, "in_degree")


def out_degree_centrality(G: Any) -> Any:
    return _degree_centrality(G, "out_degree")


def pagerank(
    G: Any,
    alpha: float = 0.85,
    personalization: Any = None,
    max_iter: int = 100,
    tol: float = 1e-6,
    nstart: Any = None,
    weight: Any = "weight",
    dangling: Any = None,
) -> Any:
    if not len(G):
        return {}
    decline_if(nstart is not None or dangling is not None, "nstart or dangling")
    ours = converted(G)
    if personalization is not None:
        personalization = {at: share for at, node in enumerate(G) if (share := personalization.get(node, 0))}
        if not personalization:
            raise ZeroDivisionError
    options = {"personalization": personalization, "max_supersteps": max(max_iter, 0) + 1}
    result = ours.run("pagerank", alpha, tol * len(G), weights=ours.weights(G, weight), **options)
    if result.ending != "stopped":
        raise nx.PowerIterationFailedConvergence(max_iter)
    return ours.by_node(result.to_numpy())


def _iterated(G: Any, algorithm: str, *arguments: Any, max_iter: int, tol: float, nstart: Any, weight: Any) -> Any:
    decline_if(nstart is not None, "nstart")
    if max_iter <= 0:
        raise nx.PowerIterationFailedConvergence(max_iter)
    ours = converted(G)
    try:
        result = ours.run(algorithm, *arguments, weights=ours.weights(G, weight), tolerance=tol, iterations=max_iter)
    except NotConverged:
        raise nx.PowerIterationFailedConvergence(max_iter) from None
    return ours.by_node(result.to_numpy())


def eigenvector_centrality(
    G: Any, max_iter: int = 100, tol: float = 1e-6, nstart: Any = None, weight: Any = None
) -> Any:
    if not len(G):
        raise nx.NetworkXPointlessConcept("cannot compute centrality for the null graph")
    return _iterated(G, "eigenvector", max_iter=max_iter, tol=tol, nstart=nstart, weight=weight or None)


def katz_centrality(
    G: Any,
    alpha: float = 0.1,
    beta: Any = 1.0,
    max_iter: int = 1000,
    tol: float = 1e-6,
    nstart: Any = None,
    normalized: bool = True,
    weight: Any = None,
) -> Any:
    if not len(G):
        return {}
    decline_if(not normalized, "normalized=False")
    return _iterated(G, "katz", alpha, beta, max_iter=max_iter, tol=tol, nstart=nstart, weight=weight)


def hits(G: Any, max_iter: int = 100, tol: float = 1e-8, nstart: Any = None, normalized: bool = True) -> Any:
    """Ours always converges, to within a smaller tolerance than networkx's default."""
    if not len(G):
        return {}, {}
    if max_iter <= 0:
        raise nx.PowerIterationFailedConvergence(max_iter)
    decline_if(max_iter < 100 or tol < 1e-8, "a max_iter or a tol below the default")
    decline_if(nstart is not None or not normalized, "nstart, or normalized=False")
    ours = converted(G)
    scores = ours.run("hits", weights=ours.weights(G, "weight")).to_numpy()
    decline_if(len(G) == 1 or not scores["hub"].any(), "a graph with one node or no weight")
    return ours.by_node(scores["hub"]), ours.by_node(scores["authority"])


def betweenness_centrality(
    G: Any, k: Any = None, normalized: bool = True, weight: Any = None, endpoints: bool = False, seed: Any = None
) -> Any:
    decline_if(endpoints, "endpoints=True")
    decline_if(k is not None and k < 2 and k != len(G), "a k below 2")
    ours = converted(G)
    weights = ours.weights(G, weight)
    decline_if(weights is not None and (weights <= 0).any(), "weights of 0 or less")  # before the seed is used
    samples = None if k in (None, len(G)) else [ours.places[node] for node in seed.sample(ours.nodes, k)]
    return ours.by_node(
        ours.run("betweenness", weights=weights, normalized=bool(normalized), samples=samples).to_numpy()
    )


def _distances_to(lengths: Lengths, node: Any) -> Any:
    """From those that reach it."""
    distances = Search(lengths, [node], reverse=True).distances
    return distances[distances < np.inf]


def closeness_centrality(G: Any, u: Any = None, distance: Any = None, wf_improved: bool = True) -> Any:
    if u is not None:
        distances = _distances_to(Lengths(G, distance), u)
        others, total = len(distances) - 1, float(distances.sum())
        return others / total * (others / (len(G) - 1) if wf_improved else 1) if total else 0.0
    ours = converted(G)
    if not wf_improved:  # which changes nothing if every node reaches every other
        labels = ours.run("strongly_connected_components" if ours.directed else "connected_components").to_numpy()
        decline_if(labels.any(), "wf_improved=False on a graph in several pieces")
    return ours.by_node(ours.run("closeness", weights=ours.weights(G, distance)).to_numpy())


def harmonic_centrality(G: Any, nbunch: Any = None, distance: Any = None, sources: Any = None) -> Any:
    decline_if(sources is not None, "sources")
    lengths = Lengths(G, distance)
    if nbunch is None:
        return lengths.ours.by_node(lengths.ours.run("harmonic", weights=lengths.weights).to_numpy())
    found = ((node, _distances_to(lengths, node)) for node in G.nbunch_iter(nbunch))
    return {node: float((1 / distances[distances > 0]).sum()) for node, distances in found}

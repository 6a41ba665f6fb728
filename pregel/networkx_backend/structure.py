"""networkx's triangles, cores, spanning trees and topological orders."""

import inspect
from itertools import chain, compress
from typing import Any

import networkx as nx
import numpy as np

import pregel

from ..algorithms._topological_order import Cyclic
from .converting import QUIET, converted, decline_if


def _chosen(G: Any, nodes: Any, found: Any) -> Any:
    if nodes is None:
        return found
    return found[nodes] if nodes in G else {node: found[node] for node in G.nbunch_iter(nodes)}


def _check_simple(G: Any) -> None:
    if G.is_multigraph():
        raise nx.NetworkXNotImplemented("not implemented for multigraph type")


def triangles(G: Any, nodes: Any = None) -> Any:
    if nodes is not None:
        _check_simple(G)
    ours = converted(G)
    return _chosen(G, nodes, ours.by_node(ours.run("triangles").to_numpy()))


def clustering(G: Any, nodes: Any = None, weight: Any = None) -> Any:
    _check_simple(G)
    decline_if(G.is_directed() or weight is not None, "directions or weights, for which its clustering is another")
    ours = converted(G)
    shares = ours.run("clustering").to_numpy().tolist()
    return _chosen(G, nodes, {node: share or 0 for node, share in zip(ours.nodes, shares, strict=True)})


def average_clustering(G: Any, nodes: Any = None, weight: Any = None, count_zeros: bool = True) -> float:
    shares = [share for share in clustering(G, nodes, weight).values() if share or count_zeros]
    return sum(shares) / len(shares)


def transitivity(G: Any) -> float:
    _check_simple(G)
    decline_if(G.is_directed(), "a directed graph")
    ours = converted(G)
    corners, joins = int(ours.run("triangles").to_numpy().sum()), ours.sources != ours.targets
    degrees = np.bincount(np.concatenate([ours.sources[joins], ours.targets[joins]]))
    return corners and 2 * corners / int((degrees * (degrees - 1)).sum())


def core_number(G: Any) -> Any:
    ours = converted(G)
    if (ours.sources == ours.targets).any():
        raise nx.NetworkXNotImplemented(
            "Input graph has self loops which is not permitted; "
            "Consider using G.remove_edges_from(nx.selfloop_edges(G))."
        )
    if ours.directed:
        forward, backward = ours.sources * len(G) + ours.targets, ours.targets * len(G) + ours.sources
        decline_if(np.isin(forward, backward).any(), "edges both ways, which networkx counts twice")
    return ours.by_node(ours.run("core_numbers").to_numpy())


def _from_cores(name: str) -> Any:
    """networkx's own function, given our core numbers."""
    theirs, ours = inspect.unwrap(getattr(nx, name)), core_number
    return lambda G, k=None, core_number=None: theirs(G, k, ours(G) if core_number is None else core_number)


k_core, k_shell, k_crust, k_corona = map(_from_cores, ("k_core", "k_shell", "k_crust", "k_corona"))


def _spanning_edges(G: Any, sign: int, algorithm: str, weight: Any, keys: bool = True, data: bool = True) -> Any:
    """Each edge weighs its place in Kruskal's order. So ties go as in networkx, and a weight names its edge."""
    if G.is_directed():
        raise nx.NetworkXNotImplemented("not implemented for directed type")
    decline_if(algorithm != "kruskal", "an algorithm but Kruskal's")
    ours = converted(G)
    weights = ours.weights(G, weight)
    order = np.arange(len(ours.sources)) if weights is None else np.argsort(sign * weights, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    forest = pregel.algorithms.spanning_forest(ours.graph(places), **QUIET).graph
    taken = np.zeros(len(order), bool)
    if forest.num_edges:
        taken[order[forest.edges().to_polars(**QUIET)["weight"].to_numpy().astype(int)]] = True
    if G.is_multigraph():
        edges = list(compress(G.edges(keys=keys, data=bool(data)), taken))
    else:
        edges = list(zip(ours.named(ours.sources[taken]), ours.named(ours.targets[taken]), strict=True))
        edges = [(u, v, G._adj[u][v]) for u, v in edges] if data else edges
    return (edges[at] for at in np.argsort(places[taken]).tolist())


def _spanning_tree(G: Any, sign: int, weight: Any, algorithm: str) -> Any:
    edges, tree = _spanning_edges(G, sign, algorithm, weight), G.__class__()
    tree.graph.update(G.graph)
    tree.add_nodes_from(G.nodes.items())
    tree.add_edges_from(edges)
    return tree


# A NaN is declined like any weight that is not finite, so `ignore_nan` has nothing to do.
def minimum_spanning_edges(
    G: Any,
    algorithm: str = "kruskal",
    weight: Any = "weight",
    keys: bool = True,
    data: bool = True,
    ignore_nan: bool = False,
) -> Any:
    return _spanning_edges(G, 1, algorithm, weight, keys, data)


def maximum_spanning_edges(
    G: Any,
    algorithm: str = "kruskal",
    weight: Any = "weight",
    keys: bool = True,
    data: bool = True,
    ignore_nan: bool = False,
) -> Any:
    return _spanning_edges(G, -1, algorithm, weight, keys, data)


def minimum_spanning_tree(G: Any, weight: Any = "weight", algorithm: str = "kruskal", ignore_nan: bool = False) -> Any:
    return _spanning_tree(G, 1, weight, algorithm)


def maximum_spanning_tree(G: Any, weight: Any = "weight", algorithm: str = "kruskal", ignore_nan: bool = False) -> Any:
    return _spanning_tree(G, -1, weight, algorithm)


def topological_generations(G: Any) -> Any:
    """A generator, which raises only when it is read, as networkx's does."""
    if not G.is_directed():
        raise nx.NetworkXError("Topological sort not defined on undirected graphs.")
    ours = converted(G)
    try:
        yield from ours.groups(ours.run("topological_order").to_numpy())
    except Cyclic:
        raise nx.NetworkXUnfeasible("Graph contains a cycle or graph changed during iteration") from None


def topological_sort(G: Any) -> Any:
    yield from chain.from_iterable(topological_generations(G))


def has_cycle(G: Any) -> bool:
    try:
        next(topological_generations(G), None)
    except nx.NetworkXUnfeasible:
        return True
    return False


def is_directed_acyclic_graph(G: Any) -> bool:
    return G.is_directed() and not has_cycle(G)

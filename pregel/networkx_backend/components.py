"""networkx's connected, weakly connected and strongly connected components."""

from typing import Any

import networkx as nx
import numpy as np

import pregel

from .converting import QUIET, converted


def _count(G: Any, algorithm: str) -> int:
    return int(np.count_nonzero(converted(G).run(algorithm).to_numpy() == np.arange(len(G))))


def _is_one(G: Any, algorithm: str) -> bool:
    if not len(G):
        raise nx.NetworkXPointlessConcept("Connectivity is undefined for the null graph.")
    return _count(G, algorithm) == 1


def connected_components(G: Any) -> Any:
    """In the order of their first nodes."""
    ours = converted(G)
    return (set(group) for group in ours.groups(ours.run("connected_components").to_numpy()))


def number_connected_components(G: Any) -> int:
    return _count(G, "connected_components")


def is_connected(G: Any) -> bool:
    return _is_one(G, "connected_components")


def node_connected_component(G: Any, n: Any) -> Any:
    ours = converted(G)
    place, labels = ours.places[n], ours.run("connected_components").to_numpy()
    return set(ours.named(np.flatnonzero(labels == labels[place])))


weakly_connected_components = connected_components
number_weakly_connected_components = number_connected_components
is_weakly_connected = is_connected


def strongly_connected_components(G: Any) -> Any:
    """As in networkx, a component comes after all that it leads to."""
    ours = converted(G)
    labels = ours.run("strongly_connected_components").to_numpy()
    backward = np.stack([labels[ours.targets], labels[ours.sources]], axis=1)
    between = pregel.Graph.from_edges(backward[backward[:, 0] != backward[:, 1]], vertices=np.arange(len(G)), **QUIET)
    levels = pregel.algorithms.topological_order(between, **QUIET).to_numpy()
    return (set(group) for group in ours.groups(levels[labels] * len(G) + labels))


def number_strongly_connected_components(G: Any) -> int:
    return _count(G, "strongly_connected_components")


def is_strongly_connected(G: Any) -> bool:
    return _is_one(G, "strongly_connected_components")

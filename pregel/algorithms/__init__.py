"""Built-in algorithms. Each is made of ordinary vertex programs, and takes `pregel.run`'s options."""

from typing import TYPE_CHECKING

from mapreduce.toolkit.imports import export_lazily

if TYPE_CHECKING:
    from ._als import als
    from ._betweenness import betweenness
    from ._bfs import bfs
    from ._closeness import closeness, harmonic
    from ._communities import leiden, louvain
    from ._connected_components import connected_components
    from ._core_numbers import core_numbers
    from ._degrees import degrees
    from ._eigenvector import eigenvector, katz
    from ._embeddings import embeddings
    from ._hits import hits
    from ._label_propagation import label_propagation
    from ._modularity import modularity
    from ._pagerank import pagerank
    from ._random_walks import random_walks
    from ._shortest_paths import shortest_paths
    from ._similarity import similarity
    from ._spanning_forest import spanning_forest
    from ._strongly_connected_components import strongly_connected_components
    from ._topological_order import topological_order
    from ._triangles import clustering, triangles

__all__ = [
    "als",
    "betweenness",
    "bfs",
    "closeness",
    "clustering",
    "connected_components",
    "core_numbers",
    "degrees",
    "eigenvector",
    "embeddings",
    "harmonic",
    "hits",
    "katz",
    "label_propagation",
    "leiden",
    "louvain",
    "modularity",
    "pagerank",
    "random_walks",
    "shortest_paths",
    "similarity",
    "spanning_forest",
    "strongly_connected_components",
    "topological_order",
    "triangles",
]

export_lazily(
    globals(),
    _als="als",
    _betweenness="betweenness",
    _bfs="bfs",
    _closeness="closeness harmonic",
    _communities="leiden louvain",
    _connected_components="connected_components",
    _core_numbers="core_numbers",
    _degrees="degrees",
    _eigenvector="eigenvector katz",
    _embeddings="embeddings",
    _hits="hits",
    _label_propagation="label_propagation",
    _modularity="modularity",
    _pagerank="pagerank",
    _random_walks="random_walks",
    _shortest_paths="shortest_paths",
    _similarity="similarity",
    _spanning_forest="spanning_forest",
    _strongly_connected_components="strongly_connected_components",
    _topological_order="topological_order",
    _triangles="clustering triangles",
)

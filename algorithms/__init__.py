"""Built-in algorithms. Each is an ordinary vertex program, and takes `pregel.run`'s options."""

from ._bfs import bfs
from ._connected_components import connected_components
from ._pagerank import pagerank
from ._shortest_paths import shortest_paths

__all__ = ["bfs", "connected_components", "pagerank", "shortest_paths"]

"""Whether a call is large enough to gain when the user did not ask for us by name."""

import inspect
from collections.abc import Iterable
from itertools import islice
from typing import Any

from _nx_pregel import FUNCTIONS

CACHE_KEY = "pregel"
WORTH_A_RUN = 0.03  # seconds in networkx
CONVERTING = 250  # nanoseconds for an edge or a vertex
LOCAL = "nodes", "u", "nbunch", "target", "cutoff"  # with one of these, networkx looks at only part of the graph
FAR = 16  # a search that reaches under this fraction of the vertices is networkx's


def _reaches_far(G: Any, sources: Iterable[Any]) -> bool:
    """It takes no longer than networkx's own search would."""
    seen = {source for source in sources if source in G}
    waiting = list(seen)
    for node in waiting:
        if len(seen) * FAR > len(G):
            return True
        waiting += (new := G._adj[node].keys() - seen)
        seen |= new
    return False


def should_run(name: str, arguments: Any, keywords: Any) -> bool | str:
    """True, or why not."""
    import networkx as nx

    function = FUNCTIONS[name]
    if name == "leiden_communities":  # networkx has none
        return True
    if not function.nanoseconds:
        return "networkx is as fast, or may choose another of several right answers"
    parameters = inspect.signature(getattr(nx, name, None) or getattr(nx.community, name)).parameters
    given = dict(zip(parameters, arguments, strict=False)) | keywords
    G = given["G"]
    if any(given.get(key) is not None for key in LOCAL):
        return "networkx need not look at the whole graph"
    sources = islice(G, 1) if function.searches else given.get("sources") or [given.get("source")]
    if function.module == "paths" and not _reaches_far(G, sources):
        return "the search reaches few nodes"
    if function.nanoseconds < CONVERTING and not function.searches and CACHE_KEY not in (G.__networkx_cache__ or ()):
        return "converting the graph takes longer than networkx does"
    searches = (given.get("k") or len(G)) if function.searches else 1
    seconds = function.nanoseconds * 1e-9 * searches * (len(G) + sum(map(len, G._adj.values())))
    return seconds >= WORTH_A_RUN or "the graph is too small to gain"

"""Each algorithm on each graph: warm calls, in seconds."""

import statistics

import numpy as np
import polars as pl

import pregel
from pregel import algorithms

from . import inputs
from .measuring import race, spread, verdict
from .peers import PEERS, ROUNDS

COLUMNS = ("Graph", "Work", "2 workers", "1 worker", *PEERS, "Ours over the fastest peer", "Target")
WORK = {"pagerank": "PageRank", "components": "Components", "bfs": "BFS", "shortest_paths": "Shortest paths"}


def as_array(result):
    """As the peers give it: a vertex is its position, and no path is an infinite one."""
    ids, values = result.to_polars()
    return (ids.search_sorted(values) if values.name == "component" else values).cast(float).fill_null(np.inf)


def ours(work, graph, source, workers):
    id = graph.ids[source]
    return {
        "pagerank": lambda: algorithms.pagerank(graph, iterations=ROUNDS, workers=workers),
        "components": lambda: algorithms.connected_components(graph, workers=workers),
        "bfs": lambda: algorithms.bfs(graph, id, workers=workers),
        "shortest_paths": lambda: algorithms.shortest_paths(graph, id, workers=workers),
    }[work], as_array


def against(names, title, path, most=None, times=None, works=WORK):
    """Weights are whole numbers from 1 to 255, as in the GAP suite. The source has an ordinary degree."""
    matrix = inputs.adjacency(path).copy()
    matrix.data[:] = np.random.default_rng(0).integers(1, 256, matrix.nnz)
    source = int(np.argmax(np.diff(matrix.indptr) >= matrix.nnz / matrix.shape[0]))
    peers = {name: PEERS[name](matrix, source) for name in names}
    graphs = {workers: pregel.read(path, workers=workers) for workers in (2, 1)}
    for work in works:
        if work == "shortest_paths":
            edges = pl.DataFrame([*matrix.nonzero(), matrix.data])
            graphs = {workers: pregel.Graph.from_edges(edges, workers=workers) for workers in graphs}
        entries = {workers: ours(work, graph, source, workers) for workers, graph in graphs.items()}
        entries |= {name: getattr(peer, work)() for name, peer in peers.items() if hasattr(peer, work)}
        calls, converters = zip(*entries.values(), strict=True)

        def agree(*results, converters=converters):
            first, *others = (convert(result) for convert, result in zip(converters, results, strict=True))
            for other in others:
                np.testing.assert_allclose(other, first, rtol=1e-9)

        seconds = dict(zip(entries, race(*calls, check=agree, times=times), strict=True))
        medians = {name: statistics.median(samples) for name, samples in seconds.items()}
        ratio = medians[2] / min(medians[name] for name in medians if name in PEERS)
        cells = (spread(seconds[name], "") if name in seconds else "" for name in (2, 1, *PEERS))
        yield title, WORK[work], *cells, f"{ratio:.2f}", verdict(ratio, most)


def yardstick():
    """networkx would need minutes and most of the memory."""
    return against(list(PEERS)[:4], "Yardstick", inputs.yardstick(), most=1)


def ten_times():
    """Only the peers that hold it in a few gigabytes. With weights too, the contenders would not fit in 24."""
    return against(list(PEERS)[:2], "10 times", inputs.ten_yardsticks(), times=1, works=list(WORK)[:3])


def grid():
    return against(PEERS, "Grid", inputs.generated("grid-1000.txt", "grid", "--rows", 1000, "--columns", 1000), times=3)


def wiki_vote():
    return against(PEERS, "wiki-Vote", inputs.wiki_vote())


BENCHMARKS = [yardstick, ten_times, grid, wiki_vote]

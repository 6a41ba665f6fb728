"""Warm `pregel.run` calls."""

import numpy as np

import pregel

from . import inputs, measuring, programs
from .measuring import alone, compared, race
from .scripts.scipy_pagerank import power_iteration


def values(result):
    return result.to_polars()[:, 1].to_numpy()


def pagerank():
    graph, matrix = pregel.read(inputs.yardstick(), workers=2), inputs.adjacency(inputs.yardstick())
    incoming, degrees = matrix.T.tocsr(), np.diff(matrix.indptr)
    ours, theirs = race(
        lambda: pregel.run(programs.rank, graph, workers=2),
        lambda: power_iteration(incoming, degrees, 20),
        check=lambda result, ranks: np.testing.assert_allclose(values(result), ranks, rtol=1e-9),
    )
    yield compared("PageRank, 20 rounds", ours, "SciPy", theirs, most=0.8)


def sparse_supersteps():
    """A frontier of one vertex."""
    graphs = [pregel.read(inputs.generated(f"path-{n}.txt", "path", "--vertices", n)) for n in (10**6, 10**4)]
    large, small = [], []
    for _ in range(measuring.repeats):
        for graph, record in zip(graphs, (large, small), strict=True):
            result = pregel.algorithms.bfs(graph, 0, workers=2, max_supersteps=5000)
            assert result.top(1) == [(4999, 4999)]
            record.append(1e6 * np.mean([step.seconds for step in result.steps[2:]]))
    work = "A BFS superstep on a path of a million"
    yield compared(work, large, "a path of 10,000", small, most=2, unit="µs")
    yield alone(work, large, "µs", most=300)


BENCHMARKS = [pagerank, sparse_supersteps]

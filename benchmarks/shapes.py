"""Graphs of the shapes that people have, as matrices of weights. One that is undirected has a symmetric matrix."""

from typing import NamedTuple

import networkit as nk
import numpy as np
import scipy.sparse
import scipy.spatial
from scipy.sparse import csgraph

from . import inputs


class Shape(NamedTuple):
    matrix: scipy.sparse.csr_array
    directed: bool


def _with_weights(matrix):
    """Whole numbers from 1 to 255, as in the GAP suite."""
    matrix = scipy.sparse.csr_array(matrix, dtype=float, copy=True)
    matrix.data[:] = np.random.default_rng(0).integers(1, 256, matrix.nnz)
    return matrix


def _undirected(sources, targets, size, weights=None):
    ends = np.minimum(sources, targets).astype(np.int32), np.maximum(sources, targets).astype(np.int32)
    upper = scipy.sparse.csr_array((np.ones(len(sources)) if weights is None else weights, ends), shape=(size, size))
    upper = _with_weights(upper) if weights is None else upper
    return Shape((upper + upper.T).tocsr(), False)


def from_edge_list(path):
    return Shape(_with_weights(inputs.adjacency(path)), True)


def power_grid():
    _, *lines = (inputs.PUBLIC / "graphs" / "power.graph").read_text().strip().splitlines()
    edges = np.array([(at, int(word) - 1) for at, line in enumerate(lines) for word in line.split()])
    return _undirected(*edges.T, len(lines))


def roads(size=30_000):
    """Random points, triangulated, and thinned to their spanning tree and enough other edges for 2.8 at a vertex."""
    rng = np.random.default_rng(0)
    points = rng.random((size, 2))
    starts, others = scipy.spatial.Delaunay(points).vertex_neighbor_vertices
    sources = np.repeat(np.arange(size), np.diff(starts))
    sources, targets = sources[sources < others], others[sources < others]
    lengths = np.linalg.norm(points[sources] - points[targets], axis=1)
    tree = csgraph.minimum_spanning_tree(scipy.sparse.csr_array((lengths, (sources, targets)), shape=(size, size)))
    in_tree = np.asarray((tree + tree.T)[sources, targets]) > 0
    kept = in_tree | (rng.random(len(sources)) < 0.4 * size / np.count_nonzero(~in_tree))
    return _undirected(sources[kept], targets[kept], size, lengths[kept])


def social(size):
    """Lancichinetti, Fortunato and Radicchi's model: skewed degrees of 20 on average, and skewed communities."""
    path = inputs.DATA / f"social-{size}.npy"
    if not path.exists():
        nk.setSeed(0, False)
        generator, most = nk.generators.LFRGenerator(size), min(size // 20, 2000)
        generator.generatePowerlawDegreeSequence(20, most, -2.2)
        generator.generatePowerlawCommunitySizeSequence(20, 2 * most, -1.5)
        generator.setMu(0.3)
        np.save(path, np.array(list(generator.generate().iterEdges()), np.int32))
    return _undirected(*np.load(path).T, size)


def grid_with_holes(shuffled, side=1000):
    rng = np.random.default_rng(0)
    ids = (rng.permutation(side * side) if shuffled else np.arange(side * side)).reshape(side, side)
    sources = np.concatenate((ids[:, :-1].ravel(), ids[:-1].ravel()))
    targets = np.concatenate((ids[:, 1:].ravel(), ids[1:].ravel()))
    kept = rng.random(len(sources)) >= 0.2
    return _undirected(sources[kept], targets[kept], side * side)


def uniform():
    return from_edge_list(inputs.generated("uniform.txt", "uniform", "--vertices", 10**6, "--edges", 8 * 10**6))


SHAPES = {
    "wiki-Vote": lambda: from_edge_list(inputs.wiki_vote()),
    "Power grid": power_grid,
    "Roads": roads,
    "Grid": lambda: grid_with_holes(shuffled=False),
    "Shuffled grid": lambda: grid_with_holes(shuffled=True),
    "Uniform": uniform,
    "Yardstick": lambda: from_edge_list(inputs.yardstick()),
}

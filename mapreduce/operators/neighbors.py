"""The exact nearest neighbours of some points, among others that come a block at a time.

In few dimensions a block is a k-d tree. In many, a matrix product in single precision rules out nearly all of it, with
room for its rounding errors, and what is left is measured in double precision.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from .vectors import Matrix

MOST_DIMENSIONS_FOR_A_TREE = 10
ROWS, COLUMNS = 512, 2048  # of a product that stays in the cache


class Best:
    """For each point, the `k` nearest so far, nearest first. Of two as near, the one that came first stays."""

    def __init__(self, count: int, k: int) -> None:
        self.distances, self.rows, self.k = np.full((count, k), np.inf), np.full((count, k), -1), k

    def offer_sorted(self, points: Matrix, distances: Matrix, rows: Matrix) -> None:
        if (self.rows[points, 0] >= 0).any() or distances.shape[1] < self.k:
            distances, rows = np.hstack([self.distances[points], distances]), np.hstack([self.rows[points], rows])
            order = np.argsort(distances, axis=1, kind="stable")[:, : self.k]
            distances, rows = np.take_along_axis(distances, order, 1), np.take_along_axis(rows, order, 1)
        self.distances[points], self.rows[points] = distances, rows

    def offer(self, points: Matrix, distances: Matrix, rows: Matrix) -> None:
        """Any number for each point, with the points in order."""
        own = points[np.flatnonzero(np.diff(points, prepend=-1))]
        points = np.concatenate([np.repeat(own, self.k), points])
        distances = np.concatenate([self.distances[own].ravel(), distances])
        order = np.lexsort([distances, points])
        chosen = order[np.searchsorted(points[order], own)[:, None] + np.arange(self.k)]
        self.rows[own] = np.concatenate([self.rows[own].ravel(), rows])[chosen]
        self.distances[own] = distances[chosen]


class Block:
    def __init__(self, points: Matrix, numbers: Matrix) -> None:
        self._points, self._numbers = points, numbers

    def search(self, queries: Matrix, chosen: Matrix, best: Best) -> None:
        """For the `chosen` of the queries."""
        if queries.shape[1] <= MOST_DIMENSIONS_FOR_A_TREE:
            self._by_tree(queries, chosen, best)
        else:
            for at in range(0, len(chosen), ROWS):
                self._by_products(queries, chosen[at : at + ROWS], best)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self._points, leafsize=24, balanced_tree=False, compact_nodes=False)

    def _by_tree(self, queries: Matrix, chosen: Matrix, best: Best) -> None:
        chosen = chosen[_along_a_grid(queries[chosen])]
        distances, rows = self._tree.query(queries[chosen], range(1, min(best.k, len(self._points)) + 1))
        best.offer_sorted(chosen, distances, self._numbers[rows])

    @cached_property
    def _centre(self) -> Matrix:
        return np.median(self._points[:: len(self._points) // 256 or 1], axis=0)

    @cached_property
    def _scale(self) -> float:
        return float(np.maximum(self._points.max(0) - self._centre, self._centre - self._points.min(0)).max()) or 1.0

    @cached_property
    def _single(self) -> Matrix:
        return self._lifted(self._points, np.float32)

    def _lifted(self, points: Matrix, dtype: Any) -> Matrix:
        """With a last column of half the squared length, less what rounding could add to a product."""
        lifted = np.empty((len(points), points.shape[1] + 1), dtype)
        for at in range(0, len(points), COLUMNS):
            own = (points[at : at + COLUMNS] - self._centre) / self._scale
            lifted[at : at + COLUMNS, :-1] = own
            lifted[at : at + COLUMNS, -1] = np.einsum("ij,ij->i", own, own) * (1 - _slack(own, dtype)) / 2
        return lifted

    def _by_products(self, queries: Matrix, chosen: Matrix, best: Best) -> None:
        """Half the squared distance is the two halves of squared lengths, less the product."""
        with np.errstate(over="ignore", invalid="ignore"):
            asking = {dtype: self._lifted(queries[chosen], dtype) for dtype in (np.float32, np.float64)}
            halves = {dtype: own[:, -1].astype(float) for dtype, own in asking.items()}
            for dtype, own in asking.items():
                is_too_far = ~(halves[dtype] < 1e30)  # for a product, so nothing is ruled out
                own[is_too_far], halves[dtype][is_too_far], own[:, -1] = 0, -np.inf, -1
            start, width = 0, min(max(2 * best.k, 32), COLUMNS)  # the limits are loose at first
            while start < len(self._points):
                limits, span = best.distances[chosen, -1], slice(start, start + width)
                for dtype in asking:
                    others = self._single[span] if dtype is np.float32 else self._lifted(self._points[span], dtype)
                    least = halves[dtype] - (limits / self._scale) ** 2 * (0.5 + _slack(queries, dtype)) - 1e-30
                    least, products = np.where(limits > 0, least, np.inf).astype(dtype), asking[dtype] @ others.T
                    hopeful = np.flatnonzero(products.max(axis=1) >= least)
                    passed = np.flatnonzero(products[hopeful] >= least[hopeful, None])
                    if len(passed) <= 8 * best.k * len(chosen) or start == 0:  # else the points are too close for it
                        break
                points, rows = np.divmod(passed, len(others))
                self._measure(queries, chosen[hopeful[points]], rows + start, best)
                start, width = start + width, min(start + width, COLUMNS)

    def _measure(self, queries: Matrix, points: Matrix, rows: Matrix, best: Best) -> None:
        distances, step = np.empty(len(points)), max((1 << 15) // queries.shape[1], 1)
        for at in range(0, len(points), step):
            gaps = queries[points[at : at + step]] - self._points[rows[at : at + step]]
            distances[at : at + step] = np.sqrt(np.einsum("ij,ij->i", gaps, gaps))
        if (better := distances < best.distances[points, -1]).any():
            best.offer(points[better], distances[better], self._numbers[rows[better]])


def _slack(points: Matrix, dtype: Any) -> float:
    """A bound on the error of a product, as a share of the two squared lengths."""
    return min(2 * (points.shape[1] + 8) * float(np.finfo(dtype).eps), 1)


def _along_a_grid(points: Matrix) -> Matrix:
    """An order in which one query follows another into the same part of the tree, which is then in the cache."""
    cells, bits = np.zeros(len(points), np.uint16), max(15 // points.shape[1], 1)
    for column in points.T if len(points) else ():
        low, high = np.quantile(column[:: len(column) // 1024 or 1], [0.01, 0.99])
        own = np.clip((column - low) / (high - low or 1), 0, 0.999) * (1 << bits)
        cells = cells << bits | own.astype(np.uint16)
    return np.argsort(cells, kind="stable")

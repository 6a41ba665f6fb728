"""k-means as jobs, on a table of numbers that need not fit in memory.

python examples/k_means.py points.parquet 8 256MB    # the number of centres, and each worker's memory

The points are read once and persisted. In each round, every batch sums its points by their nearest centre, and the
driver adds those few rows up. This is Lloyd's method, as in scikit-learn's `KMeans`.
"""

import sys

import numpy as np
import polars as pl
from scipy.cluster.vq import kmeans2, vq

import mapreduce as mr


def spread_out(points, k, **options):
    """Starting centres: the best of ten tries on a sample."""
    sample = points.sample(min(1000 * k / points.count(**options), 1)).to_polars(**options).to_numpy().astype(float)
    tries = (kmeans2(sample, k, minit="++", seed=seed)[0] for seed in range(10))
    return min(tries, key=lambda centres: np.sum(vq(sample, centres)[1] ** 2))


def k_means(points, centres, rounds=300, **options):
    for _ in range(rounds):

        def sums(batch, centres=centres):
            matrix = batch.to_numpy().astype(float)
            nearest, _ = vq(matrix, centres)
            columns = [np.bincount(nearest, weights, len(centres)) for weights in (np.ones(len(matrix)), *matrix.T)]
            return pl.DataFrame(np.column_stack(columns)).with_row_index("centre")

        totals = points.map_batches(sums).group_by("centre").agg(pl.all().sum()).to_polars(**options)
        counts, coordinates = np.hsplit(totals.sort("centre").drop("centre").to_numpy(), [1])
        before, centres = centres, np.where(counts > 0, coordinates / np.maximum(counts, 1), centres)
        if np.array_equal(before, centres):
            break
    return centres


if __name__ == "__main__":
    options = {"memory": sys.argv[3]} if sys.argv[3:] else {}
    points = mr.read(sys.argv[1]).persist(**options)
    for centre in k_means(points, spread_out(points, int(sys.argv[2]), **options), **options):
        print(*centre, sep=",")

"""Logistic regression as jobs, on a table of numbers that need not fit in memory.

python examples/logistic_regression.py rows.parquet clicked 256MB    # the column of 0 and 1, and each worker's memory

The rows are read once and persisted. In each round, every batch gives its share of the loss's gradient and curvature,
and the driver takes a step of Newton's method. The penalty is that of scikit-learn's `LogisticRegression`.
"""

import sys

import numpy as np
import polars as pl
from scipy.special import expit

import mapreduce as mr


def fit(rows, label, penalty=1.0, rounds=50, **options):
    """A weight for each other column, and then the intercept."""
    weights = np.zeros(len(rows.schema))
    penalties = np.append(np.full(len(weights) - 1, penalty), 0)
    for _ in range(rounds):

        def shares(batch, weights=weights):
            features = np.column_stack([batch.drop(label).to_numpy(), np.ones(len(batch))]).astype(float)
            chances = expit(features @ weights)
            gradient = features.T @ (chances - batch[label].to_numpy())
            curvature = features.T @ (features * (chances * (1 - chances))[:, None])
            return pl.DataFrame(np.column_stack([gradient, curvature])).with_row_index("weight")

        totals = rows.map_batches(shares).group_by("weight").agg(pl.all().sum()).to_polars(**options)
        gradient, curvature = np.hsplit(totals.sort("weight").drop("weight").to_numpy(), [1])
        step = np.linalg.solve(curvature + np.diag(penalties), gradient.ravel() + penalties * weights)
        weights = weights - step
        if np.abs(step).max() < 1e-9:
            return weights
    raise ArithmeticError(f"the weights have not settled after {rounds} rounds")


if __name__ == "__main__":
    path, label = sys.argv[1:3]
    options = {"memory": sys.argv[3]} if sys.argv[3:] else {}
    rows = mr.read(path).persist(**options)
    names = [*(name for name in rows.schema if name != label), "intercept"]
    for name, weight in zip(names, fit(rows, label, **options), strict=True):
        print(name, weight)

"""The benchmarks' inputs, made once and kept in benchmarks/data."""

import functools
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse

from .measuring import process

DATA = Path(__file__).parent / "data"
DATA.mkdir(exist_ok=True)


def generated(name, *arguments):
    path = DATA / name
    if not path.exists():
        process("-m", "pregel", "generate", *arguments, "--output", path)()
    return path


def yardstick():
    return generated("rmat-20.txt", "rmat", "--scale", 20)


@functools.cache
def adjacency(path):
    """The matrix, with rows and columns in id order, read without pregel."""
    ends = pl.read_csv(path, separator=" ", has_header=False).to_numpy().T
    present = np.zeros(ends.max() + 1, bool)
    present[ends] = True
    sources, targets = (np.cumsum(present, dtype=np.int32) - 1)[ends]
    return scipy.sparse.csr_array((np.ones(len(sources)), (sources, targets)), shape=(present.sum(),) * 2)

"""The peer for a whole process: `python scipy_pagerank.py EDGES RANKS ROUNDS`, with pyarrow and SciPy."""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.csv
import scipy.sparse


def power_iteration(incoming, degrees, rounds, damping=0.85):
    n = len(degrees)
    sinks, shares = np.flatnonzero(degrees == 0), damping / np.maximum(degrees, 1)
    ranks = np.full(n, 1 / n)
    for _ in range(rounds):
        lost = ranks[sinks].sum()
        ranks = incoming @ (ranks * shares)
        ranks += (1 - damping + damping * lost) / n
    return ranks


def main(edges, output, rounds):
    table = pyarrow.csv.read_csv(
        edges,
        pyarrow.csv.ReadOptions(column_names=["source", "target"]),
        pyarrow.csv.ParseOptions(delimiter=" "),
        pyarrow.csv.ConvertOptions(column_types={"source": pa.int32(), "target": pa.int32()}),
    )
    sources, targets = (column.to_numpy() for column in table.columns)
    # Small ids are assumed, so a lookup table can replace a sort.
    present = np.zeros(max(sources.max(), targets.max()) + 1, bool)
    present[sources] = present[targets] = True
    ids, dense = np.flatnonzero(present), np.cumsum(present, dtype=np.int32) - 1
    sources, targets = dense[sources], dense[targets]
    incoming = scipy.sparse.csr_array((np.ones(len(sources)), (targets, sources)), shape=(len(ids), len(ids)))
    ranks = power_iteration(incoming, np.bincount(sources, minlength=len(ids)), int(rounds))
    pyarrow.csv.write_csv(pa.table({"id": ids, "rank": ranks}), output)


if __name__ == "__main__":
    main(*sys.argv[1:])

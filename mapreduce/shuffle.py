"""What a map task hands to the reducers: runs of rows, each in partition order, and their index."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from .arrays import Array, SharedArray


class MapOutput:
    def __init__(self, dtype: DTypeLike, partitions: int, folder: str | None) -> None:
        self.rows = SharedArray(dtype, folder)
        self.counts = np.zeros(partitions, np.int64)
        self._index = SharedArray(np.int64, folder)  # for each run, where each partition starts, and the end

    def spill(self, run: Array, counts: Array) -> None:
        """Add rows that are in partition order, given how many each partition has."""
        self._index.append(len(self.rows) + np.concatenate(([0], np.cumsum(counts))))
        self.rows.append(run)
        self.counts += counts

    def extents(self, first: int, last: int) -> list[list[int]]:
        """Where each run keeps the partitions from `first` up to `last`."""
        return self._index.view().reshape(-1, len(self.counts) + 1)[:, [first, last]].tolist()


def fetch(outputs: Sequence[MapOutput], first: int, last: int) -> Array:
    """The rows of the partitions from `first` up to `last`, in the order of the tasks and their runs."""
    rows = np.empty(sum(int(output.counts[first:last].sum()) for output in outputs), outputs[0].rows.dtype)
    filled = 0
    for output in outputs:
        for start, stop in output.extents(first, last):
            output.rows.read_into(start, rows[filled : filled + stop - start])
            filled += stop - start
    return rows

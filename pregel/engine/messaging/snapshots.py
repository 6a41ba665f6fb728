"""Putting small arrays back as they were. NumPy takes longer to begin than to copy, which shows in a small run."""

from __future__ import annotations

import numpy as np

from mapreduce.toolkit.data import Array


class Snapshot:
    def __init__(self, *arrays: Array) -> None:
        self._pairs = [(array.view(np.uint8).data, array.tobytes()) for array in arrays]

    def restore(self) -> None:
        for place, contents in self._pairs:
            place[:] = contents

"""Turns a file's columns of ends, weights and attributes into batches, and finds its bad rows."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from mapreduce.toolkit.tables import weigh

from ..build.batches import EdgeBatch, batch_of, spelled
from ..build.codes import Coder
from .checks import Values, as_ids, as_weights, fault_of
from .wanted import Wanted

ROLES = ("source", "target", "weight")


class Rows:
    """A batch ends once its ends and weights take `size` bytes, or at `end_batch`."""

    def __init__(
        self, folder: str | None, wanted: Wanted, describe: Callable[[str, Values, int], str] = fault_of, size: int = 0
    ) -> None:
        self._folder, self._wanted, self._describe, self._size = folder, wanted, describe, size
        self._held: list[pl.DataFrame] = []
        self._types: list[pl.DataType] = []
        self._coders: list[Coder] = []
        self.batches: list[EdgeBatch] = []
        self.count = self.skipped = 0
        self.first_fault: tuple[int, str] | None = None  # the row, from 0, and what is wrong with it

    def add(self, given: Sequence[Values], attributes: Mapping[str, Values]) -> None:
        """Sources, targets and perhaps weights. Bad rows are left out."""
        table = pl.DataFrame(dict(zip(ROLES, [*map(as_ids, given[:2]), *map(as_weights, given[2:])], strict=False)))
        bad, faults, columns = (
            table.select(pl.any_horizontal(pl.all().is_null())).to_series().to_numpy(writable=True),
            [],
            [],
        )
        for row in np.flatnonzero(bad)[:1].tolist():
            at = table.row(row).index(None)
            faults.append((self.count + row, self._describe(ROLES[at], given[at], row)))
        for column, rows, fault in itertools.starmap(self._wanted.typed, attributes.items()):
            columns.append(column)
            bad[rows] = True
            faults += [(self.count + row, fault) for row in rows[:1].tolist()]
        good, self.first_fault = table, self.first_fault or min(faults, default=None)
        if faults:
            good, columns = table.filter(~bad), [column.filter(~bad) for column in columns]
        self.count, self.skipped = self.count + len(table), self.skipped + len(table) - len(good)
        self._hold(good, columns)

    def _hold(self, table: pl.DataFrame, columns: list[pl.Series]) -> None:
        if (types := [each.dtype for each in (*table, *columns)]) != self._types:
            self.end_batch()
        if not self._held:
            self._weight, self._types, self._coders = 0, types, [Coder(column, self._folder) for column in columns]
        self._held.append(table)
        self._weight += weigh(table)
        for coder, column in zip(self._coders, columns, strict=True):
            coder.add(column)
        if self._weight >= self._size:
            self.end_batch()

    def end_batch(self) -> None:
        if self._held:
            table, self._held = pl.concat(self._held, rechunk=False), []
            weights = table["weight"].to_numpy() if "weight" in table else None
            sources, targets = spelled(table["source"], table["target"])
            batch = batch_of(sources, targets, weights, self._folder)
            self.batches.append(replace(batch, columns=tuple(coder.coded() for coder in self._coders)))

"""Columns as a matrix of points, placed so that the straight distance between two gives their metric's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ..errors import InputError, brief
from .types import is_list, leaves

Matrix = np.ndarray[Any, Any]
METRICS = ("euclidean", "cosine", "haversine")
EARTH_RADIUS = 6371.0088  # the mean, in kilometres
LARGEST = 1e150  # its square still fits a float


@dataclass(frozen=True)
class Space:
    columns: tuple[str, ...]
    metric: str

    def check(self, empty: pl.DataFrame, side: str) -> None:
        for column in (empty[name] for name in self.columns):
            dtype: Any = column.dtype
            inner = dtype.inner if is_list(dtype) and len(self.columns) == 1 else dtype
            if not (inner.is_numeric() or inner == pl.Null):
                raise InputError(
                    f"nearest needs one column of lists of numbers, or several of numbers; "
                    f"on the {side}, {brief(column.name)} is of {column.dtype}"
                )

    def present(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A row whose vector is null, or has a null column, is near nothing."""
        for name in (name for name in self.columns if frame[name].null_count()):
            frame = frame.filter(frame[name].is_not_null())
        return frame

    def width(self, frame: pl.DataFrame) -> int:
        first = frame[self.columns[0]]
        return len(first[0]) if is_list(first.dtype) else len(self.columns)

    def points(self, frame: pl.DataFrame, width: int) -> Matrix:
        """Of rows that are `present`."""
        first = frame[self.columns[0]]
        if is_list(first.dtype):
            lengths = first.arr.len() if first.dtype == pl.Array else first.list.len()
            self._refuse(
                frame,
                (lengths != width).to_numpy() | (width == 0),
                f"does not have {width or 'any'} numbers, as others do",
            )
            given = first.explode().cast(pl.Float64).to_numpy()[: len(frame) * width].reshape(len(frame), width)
        else:
            self._refuse(
                frame, np.full(len(frame), len(self.columns) != width), f"does not have {width} numbers, as others do"
            )
            given = np.column_stack([frame[name].cast(pl.Float64).to_numpy() for name in self.columns])
        if len(frame) and not (given.min() > -LARGEST and given.max() < LARGEST):
            self._refuse(frame, ~(np.abs(given) < LARGEST).all(axis=1), "has a null, a NaN or a number beyond 1e150")
        if any(whole := [all(t.is_integer() for t in leaves(frame[name].dtype)) for name in self.columns]):
            self._refuse(
                frame,
                ((np.abs(given) >= 2**53) & whole).any(axis=1),
                "is past 2**53, where floats round: subtract a base",
            )
        if self.metric == "cosine":
            largest = np.abs(given).max(axis=1, initial=0)
            self._refuse(frame, largest == 0, "is zero, so it has no direction")
            given = given / largest[:, None]
            return given / np.linalg.norm(given, axis=1)[:, None]
        if self.metric == "haversine":
            self._refuse(frame, (np.abs(given[:, 0]) > 90) | (width != 2), "is not a latitude and then a longitude")
            north, east = np.radians(given.T[[0, -1]])
            return np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
        return given

    def distances(self, straight: Matrix) -> Matrix:
        if self.metric == "haversine":
            return 2 * EARTH_RADIUS * np.arcsin(np.minimum(straight / 2, 1))
        return straight**2 / 2 if self.metric == "cosine" else straight

    def _refuse(self, frame: pl.DataFrame, is_bad: Matrix, fault: str) -> None:
        for at in np.flatnonzero(is_bad)[:1].tolist():
            row = frame.row(at, named=True)
            vector = [row[name] for name in self.columns] if self.columns[1:] else row[self.columns[0]]
            raise InputError(f"in nearest, the vector {brief(vector)} {fault}\nIts row is {brief(row)}.")

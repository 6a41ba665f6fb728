"""Attributes of edges and of vertices. Each is a column of integer *codes*, in the same order as the values.

The lowest code of a column's type stands for null. Text is a position in a sorted dictionary. A float is its bits, with
those of a negative one turned over. So one sort orders parallel edges by any attributes, and null needs no flags.
"""

from __future__ import annotations

import dataclasses
import datetime
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mapreduce.toolkit.data import Array, SharedArray

from ..compiler.runtime.times import EPOCH
from .ids import Ids, distinct_in

if TYPE_CHECKING:
    import polars as pl

NULL, MAGNITUDE = -(2**63), 2**63 - 1
NOTHING = "null"  # the kind of a column that has no value at all
KINDS = (NOTHING, "integer", "float", "bool", "text", "date", "datetime", "datetime in nanoseconds")


def turned(bits: Array) -> Array:
    """From a float's bits to its code, and back."""
    return bits ^ (bits >> 63 & MAGNITUDE)


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: str
    dtype: str = "int8"  # of its codes
    has_nulls: bool = True
    zone: str | None = None
    texts: Ids | None = None
    known: Array | None = None  # in a worker: the codes whose texts it has, unless it has all

    @cached_property
    def null(self) -> int:
        return int(np.iinfo(self.dtype).min)

    def facts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("name", "kind", "dtype", "has_nulls", "zone")}

    def series(self, codes: Array) -> pl.Series:
        import polars as pl

        nulls = np.flatnonzero(codes == self.null)
        if self.texts is not None and self.texts.is_joined:
            known = distinct_in([codes[codes >= 0]])
            places = pl.Series(self.name, known.searchsorted(codes)).scatter(nulls, None)
            return self.texts.among(known).series().gather(places).rename(self.name)
        wide = turned(codes.astype(np.int64)).view(float) if self.kind == "float" else codes.astype(np.int64)
        values = pl.Series(self.name, wide).scatter(nulls, None) if len(nulls) else pl.Series(self.name, wide)
        if self.texts is not None:
            return self._dictionary.gather(values).rename(self.name)
        if self.kind.startswith("datetime"):
            moments = values.cast(pl.Datetime("us" if self.kind == "datetime" else "ns", self.zone and "UTC"))
            return moments.dt.convert_time_zone(self.zone) if self.zone else moments
        types = {NOTHING: pl.Null, "bool": pl.Boolean, "date": pl.Date}
        return values.cast(types[self.kind], strict=False) if self.kind in types else values

    @cached_property
    def _dictionary(self) -> pl.Series:
        assert self.texts is not None
        return self.texts.series()

    def __getstate__(self) -> dict[str, Any]:
        return self.facts() | {"texts": self.texts}

    def objects(self, codes: Array) -> list[Any]:
        """As a program sees them: a datetime has microseconds, and is in UTC if it has a zone."""
        null, listed = self.null, codes.tolist()
        values = turned(codes.astype(np.int64)).view(float).tolist() if self.kind == "float" else listed
        if self.kind in ("integer", "float") and not self.has_nulls:
            return values
        return [None if code == null else self._object(x) for code, x in zip(listed, values, strict=True)]

    def _object(self, x: Any) -> Any:
        if self.texts is not None:
            return self.texts[x if self.known is None else self.known.searchsorted(x)]
        if self.kind.startswith("datetime"):
            moment = EPOCH + datetime.timedelta(microseconds=x if self.kind == "datetime" else x // 1000)
            return moment.replace(tzinfo=datetime.UTC) if self.zone else moment
        return EPOCH.date() + datetime.timedelta(x) if self.kind == "date" else bool(x) if self.kind == "bool" else x

    def for_the_driver(self, scratch: str) -> Attribute:
        return self if self.texts is None else dataclasses.replace(self, texts=self.texts.for_the_driver(scratch))

    def for_codes(self, pieces: Iterable[Array]) -> Attribute:
        """If its texts lie on the nodes, with only those that these codes name."""
        if self.texts is None or not self.texts.is_joined:
            return self
        known = distinct_in(codes[codes >= 0] for codes in pieces)
        return dataclasses.replace(self, texts=self.texts.among(known), known=known)


@dataclass(frozen=True)
class Column:
    """An attribute with its codes: one for each vertex of a graph, or for each edge of a batch."""

    attribute: Attribute
    codes: SharedArray

    @classmethod
    def of(cls, attribute: Attribute, codes: Array) -> Column:
        has_nulls = bool((codes == attribute.null).any())
        return cls(
            dataclasses.replace(attribute, has_nulls=has_nulls),
            SharedArray.of(codes.astype(attribute.dtype, copy=False)),
        )

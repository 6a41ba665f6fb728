"""What a run gives back."""

from __future__ import annotations

import heapq
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mapreduce.arrays import Array
from mapreduce.errors import InputError, brief, unknown
from mapreduce.extras import require
from mapreduce.io.uris import PathLike

from .graph import Graph
from .ids import Ids
from .notebooks import html_table
from .schema import Id, Schema
from .trace import Trace

if TYPE_CHECKING:
    import polars as pl

ROWS_SHOWN = 10


@dataclass(frozen=True)
class Superstep:
    active: int  # vertices that ran
    messages: int  # sent, before combining
    aggregated: dict[str, float]
    seconds: float
    dropped: int = 0  # messages to removed vertices, after any combiner


@dataclass
class Cost:
    """What the commands show of a run."""

    compile_seconds: float = 0.0
    bytes_shuffled: int = 0
    bytes_written: int = 0
    work: list[int] = field(default_factory=list)  # in each superstep: vertices run and messages sent, or rows read
    bytes_between_nodes: list[int] = field(default_factory=list)  # in each superstep that was run, or run again


@dataclass(frozen=True)
class Column:
    """Every vertex's value, in id order: an array if there is a schema, and otherwise a list."""

    values: Any
    schema: Schema | None
    name: str = "value"
    missing: Array | None = None  # where the value is None
    ids: Ids | None = None  # that the values refer to, if vertices were removed


class Result:
    """The value of every vertex, and how the run went.

    Attributes
    ----------
    ending : {"stopped", "halted", "limit"}
        The first that holds: the master stopped it, all vertices slept, or `max_supersteps` ran.
    steps : list
        For each superstep: ``active``, ``messages``, ``aggregated`` and ``seconds``.
    mode : {"compiled", "python"}
        Or the engine, if a built-in ran on another.
    recoveries : int
        How many times a lost worker was replaced.
    resumed_from : int or None
        The superstep that an earlier run's checkpoint let this one start at.
    trace : tuple
        The ``superstep``, ``id``, ``received``, ``value``, ``sent`` and ``halted`` of each visit to a watched
        vertex. It prints as a table.
    graph : Graph
        After any changes that the program made.
    """

    def __init__(
        self,
        graph: Graph,
        column: Column,
        ending: str,
        steps: list[Superstep],
        mode: str,
        cost: Cost,
        recoveries: int,
        resumed_from: int | None = None,
        trace: Trace | None = None,
    ) -> None:
        self.graph, self.ending, self.steps, self.mode = graph, ending, steps, mode
        self.recoveries, self.resumed_from = recoveries, resumed_from
        self.trace = trace or Trace()
        self._column, self._cost = column, cost

    @property
    def supersteps(self) -> int:
        """How many ran."""
        return len(self.steps)

    def __repr__(self) -> str:
        size = f"{self._column.name} of {self.graph.num_vertices:,} vertices"
        return f"<Result: {size}; {self.ending} after {self.supersteps:,} supersteps, {self.mode}>"

    def _repr_html_(self) -> str:
        names, rows, remark = self._preview()
        return html_table(f"{repr(self)[1:-1]}. {remark}", names, rows)

    def _preview(self) -> tuple[list[str], list[Any], str]:
        """The names and a few rows, with a remark if there are more."""
        column, total = self._column, self.graph.num_vertices
        ranked = (
            column.name not in ("hops", "distance") and column.schema is not None and column.schema.cls in (int, float)
        )
        remark = f"The {'top' if ranked else 'first'} {ROWS_SHOWN} of {total:,}" if total > ROWS_SHOWN else ""
        if ranked:
            return ["id", column.name], self.top(ROWS_SHOWN), remark
        head = self._storable().head(ROWS_SHOWN)
        return head.columns, head.rows(), remark

    def to_dict(self) -> dict[Any, Any]:
        """``{id: value}``, in id order."""
        ids = self.graph.ids
        return dict(zip(ids, self._objects(slice(None), lambda: ids), strict=True))

    def top(self, k: int, by: str | None = None) -> list[tuple[Any, Any]]:
        """The `k` largest as ``(id, value)``, ties in id order. `by` names a field of a record.

        None is left out, and NaN comes last.
        """
        if not isinstance(k, int | np.integer) or k < 0:
            raise InputError(f"top needs a count of 0 or more, not {brief(k)}")
        column, ids = self._column, self.graph._ids
        fields = column.values.dtype.names or () if column.schema else None
        if by is not None and fields is not None and by not in (fields or [column.name]):
            raise InputError(unknown("field", by, fields or [column.name]))
        if fields is None or (fields and by is None):
            return self._top_objects(k, by)
        keys = column.values[by] if fields else column.values
        present = np.arange(len(keys)) if column.missing is None else np.flatnonzero(~column.missing)
        falling = -keys[present] if keys.dtype.kind == "f" else ~keys[present]
        if 0 < k < len(present):
            near = ~(falling > np.partition(falling, k - 1)[k - 1])
            present, falling = present[near], falling[near]
        best = present[np.argsort(falling, kind="stable")[:k]].tolist()
        return list(zip(map(ids.__getitem__, best), self._objects(best, lambda: ids), strict=True))

    def _top_objects(self, k: int, by: str | None) -> list[tuple[Any, Any]]:
        def rank(pair: tuple[Any, Any]) -> tuple[bool, Any]:
            key = getattr(pair[1], by) if by else pair[1]
            return key == key, key

        try:
            return heapq.nlargest(k, (pair for pair in self.to_dict().items() if pair[1] is not None), rank)
        except (TypeError, AttributeError) as error:
            raise InputError(f"the values cannot be ranked: {error}") from None

    def to_polars(self) -> pl.DataFrame:
        """A table in id order: ``id``, and then the value or a record's fields."""
        import polars as pl

        column, ids = self._column, self.graph._ids.series()
        if column.schema is None:
            return pl.DataFrame([ids, _series_of_objects(column.name, column.values)])

        def series(name: str, scalar: Any, array: Array) -> pl.Series:
            values = (
                (column.ids.series() if column.ids else ids).gather(array)
                if scalar is Id
                else pl.Series(np.array(array))
            )
            values = values if column.missing is None else values.set(pl.Series(column.missing), None)
            return values.rename("value_id" if name == "id" else name)

        if not column.schema.fields:
            return pl.DataFrame([ids, series(column.name, column.schema.cls, column.values)])
        fields = zip(column.schema.cls._fields, column.schema.fields, strict=True)
        return pl.DataFrame([ids, *(series(name, scalar, column.values[name]) for name, scalar in fields)])

    def to_arrow(self) -> Any:
        """`to_polars` as a `pyarrow.Table`. Objects that Arrow has no type for become their `repr`."""
        return self._storable().to_arrow()

    def to_pandas(self) -> Any:
        """`to_polars` as a pandas table."""
        require("pandas", "to_pandas", "formats")
        return self.to_polars().to_pandas()

    def write(self, path: PathLike) -> None:
        """Write `to_arrow`'s table, whole or not at all, in the format of the name's suffix."""
        from mapreduce.formats.one_table import write_table

        write_table(self._storable(), path, self.graph._inputs)

    def plot(self, path: PathLike) -> None:
        """Draw the supersteps and, for a small graph, the values. The name ends in .png, .svg or .pdf."""
        from .plotting import draw

        draw(self, path)

    def _field(self, field: str, name: str) -> Result:
        """Make one field of a built-in's record its column."""
        schema = self._column.schema
        assert schema is not None
        self._column = Column(self._column.values[field], Schema(schema.fields[schema.cls._fields.index(field)]), name)
        return self

    def _named(self, name: str, none: Any = None) -> Result:
        """Name a built-in's column, and say which of its values stands for None."""
        missing = None if none is None else self._column.values == none
        self._column = replace(self._column, name=name, missing=missing)
        return self

    def _storable(self) -> pl.DataFrame:
        import polars as pl

        table = self.to_polars()
        if table.dtypes[-1] != pl.Object:
            return table
        texts = [None if value is None else repr(value) for value in self._column.values]
        return table.with_columns(pl.Series(self._column.name, texts, pl.String))

    def _objects(self, positions: Any, ids: Any) -> list[Any]:
        column = self._column
        if column.schema is None:
            return column.values[positions]
        objects = column.schema.to_objects(column.values[positions], ids if column.ids is None else column.ids.to_list)
        if column.missing is not None:
            for at in np.flatnonzero(column.missing[positions]).tolist():
                objects[at] = None
        return objects


def _series_of_objects(name: str, values: list[Any]) -> pl.Series:
    """A typed column only if it loses nothing: Polars would drop a dict's extra keys, for one."""
    import polars as pl

    classes = set(map(type, values)) - {type(None)}
    with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        series = pl.Series(name, values, pl.Float64 if classes == {int, float} else None)
        if series.to_list() == [list(x) if type(x) is tuple else x for x in values] or classes == {float}:
            return series
    return pl.Series(name, values, pl.Object)

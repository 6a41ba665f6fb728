"""How Parquet, ORC and Arrow files are taken apart: into a schema, and parts that can be read by themselves."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..imports.extras import require
from ..operators.conversion import Misfit, convert, refuse
from ..operators.types import Type
from .arrow_types import from_arrow, with_leaves

BOTH_FAR_AND_FINE = "has nanoseconds, and the column has times before 1677 or after 2262: no type holds both"


class Part(NamedTuple):
    """A row group, a stripe or a record batch."""

    rows: int
    size: int


class Container(ABC):
    """An open file. Columns are given by position, in rising order, since two may have one name."""

    name: str
    schema: Any  # Arrow's

    @abstractmethod
    def __init__(self, file: Any) -> None: ...

    @abstractmethod
    def parts(self, size: int) -> list[Part]: ...

    @abstractmethod
    def tables(self, parts: range, columns: list[int], rows: int) -> Iterator[Any]:
        """Arrow data from these parts, if possible no more than `rows` at once."""

    def bounds(self, column: str) -> list[tuple[Any, Any]]:
        """The least and the greatest integer in each part that states them. The file may have been closed."""
        return []

    def has_wide_times(self) -> bool:
        """Whether it stores times in more than the 64 bits of nanoseconds that Arrow reads them as."""
        return False

    def has_distant_times(self, parts: range, column: int, rows: int) -> bool:
        """Whether any of the column's times is before 1677 or after 2262."""
        return False

    def tables_with_distant_times(
        self, parts: range, columns: list[int], distant: list[int], rows: int
    ) -> Iterator[Any]:
        """As `tables`, with the `distant` columns in microseconds. A finer value is a `Misfit` of the next table."""
        raise NotImplementedError

    def _names(self, columns: list[int]) -> list[str] | None:
        """None, which is all of them, if a name might be taken for another column or for a path into one."""
        names = self.schema.names
        if len(set(names)) < len(names) or any("." in names[at] and names[at].split(".")[0] in names for at in columns):
            return None
        return [names[at] for at in columns]


def in_microseconds(t: Any) -> Any:
    """An Arrow type, with its times changed."""
    import pyarrow as pa

    return with_leaves(t, lambda leaf: pa.timestamp("us", leaf.tz) if pa.types.is_timestamp(leaf) else leaf)


class ParquetFile(Container):
    name = "Parquet"

    def __init__(self, file: Any, int96_unit: str = "ns") -> None:
        import pyarrow.parquet

        self._file = file
        self._reader = pyarrow.parquet.ParquetFile(
            file, buffer_size=1 << 16, pre_buffer=False, coerce_int96_timestamp_unit=int96_unit
        )
        self.schema = self._reader.schema_arrow

    def parts(self, size: int) -> list[Part]:
        groups = map(self._reader.metadata.row_group, range(self._reader.num_row_groups))
        # The stated size is after encoding, which can leave a few bits of a value.
        return [Part(g.num_rows, max(g.total_byte_size, 8 * g.num_rows * g.num_columns)) for g in groups]

    def bounds(self, column: str) -> list[tuple[Any, Any]]:
        facts = self._reader.metadata
        places = [at for at in range(facts.num_columns) if facts.schema.column(at).path == column]
        stated = (
            facts.row_group(group).column(at).statistics for at in places for group in range(facts.num_row_groups)
        )
        return [(each.min, each.max) for each in stated if each and each.has_min_max and type(each.min) is int]

    def tables(self, parts: range, columns: list[int], rows: int) -> Iterator[Any]:
        names = self._names(columns)
        batches = self._reader.iter_batches(rows, list(parts), names, use_threads=False)
        return batches if names else (batch.select(columns) for batch in batches)

    def has_wide_times(self) -> bool:
        return any(column.physical_type == "INT96" for column in self._reader.schema)

    def has_distant_times(self, parts: range, column: int, rows: int) -> bool:
        import pyarrow as pa

        for table in ParquetFile(self._file, "us").tables(parts, [column], rows):
            try:
                table.column(0).cast(self.schema.types[column])
            except pa.ArrowInvalid:
                return True
        return False

    def tables_with_distant_times(
        self, parts: range, columns: list[int], distant: list[int], rows: int
    ) -> Iterator[Any]:
        def wrapped(times: pl.Series, dtype: Type) -> pl.Series:
            return (times.to_physical() * 1000).cast(dtype)

        coarse = ParquetFile(self._file, "us").tables(parts, columns, rows)
        for table, other in zip(self.tables(parts, columns, rows), coarse, strict=True):
            for at in map(columns.index, distant):
                # In nanoseconds a distant time wraps around, but still shows whether microseconds lose a digit.
                fine, times = (from_arrow(each.select([at])).to_series() for each in (table, other))
                refuse(times, convert(times, fine.dtype, wrapped).ne_missing(fine), times.dtype, BOTH_FAR_AND_FINE)
                table = table.set_column(at, other.field(at), other.column(at))
            yield table


class OrcFile(Container):
    name = "ORC"

    def __init__(self, file: Any) -> None:
        import pyarrow.orc

        self._file, self._reader = file, pyarrow.orc.ORCFile(file)
        self.schema = self._reader.schema

    def parts(self, size: int) -> list[Part]:
        rows, count = self._reader.nrows, max(self._reader.nstripes, 1)
        return [Part(rows // count, max(size, 8 * rows * len(self.schema)) // count)] * self._reader.nstripes

    def tables(self, parts: range, columns: list[int], rows: int) -> Iterator[Any]:
        names = self._names(columns)
        stripes = (self._reader.read_stripe(stripe, names) for stripe in parts)
        return stripes if names else (stripe.select(columns) for stripe in stripes)

    def has_wide_times(self) -> bool:
        return True

    def has_distant_times(self, parts: range, column: int, rows: int) -> bool:
        import pyarrow as pa

        try:
            for _ in self.tables(parts, [column], rows):
                pass
        except pa.ArrowInvalid:
            return True
        return False

    def tables_with_distant_times(
        self, parts: range, columns: list[int], distant: list[int], rows: int
    ) -> Iterator[Any]:
        import pyarrow as pa

        near = [column for column in columns if column not in distant]
        for stripe in parts:
            arrays = {column: self._distant_times(stripe, column) for column in distant}
            for table in self.tables(range(stripe, stripe + 1), near, rows) if near else ():
                arrays.update(zip(near, table.columns, strict=True))
            yield pa.table([arrays[at] for at in columns], [self.schema.names[at] for at in columns])

    def _distant_times(self, stripe: int, column: int) -> Any:
        """Arrow's reader has no unit but nanoseconds."""
        import pyarrow as pa

        pyorc = require("pyorc", "an ORC file with times before 1677 or after 2262", "formats")
        values: list[Any] = []
        field = self.schema.field(column)

        class Microseconds:
            to_orc = None

            @staticmethod
            def from_orc(seconds: int, nanoseconds: int, zone: Any) -> int:
                if nanoseconds % 1000:
                    time = f"{np.datetime64(seconds, 's')}.{nanoseconds:09}"
                    raise Misfit(time, field.name, pl.Datetime("us"), [len(values)], BOTH_FAR_AND_FINE)
                return seconds * 1_000_000 + nanoseconds // 1000

        converters = dict.fromkeys((pyorc.TypeKind.TIMESTAMP, pyorc.TypeKind.TIMESTAMP_INSTANT), Microseconds)
        try:
            for (value,) in pyorc.Reader(self._file, column_indices=[column], converters=converters).read_stripe(
                stripe
            ):
                values.append(value)
        except (pyorc.ParseError, RuntimeError, ValueError) as error:
            raise OSError(str(error)) from None
        return pa.array(values, in_microseconds(field.type))


class ArrowFile(Container):
    name = "Arrow"

    def __init__(self, file: Any) -> None:
        import pyarrow.ipc

        self._is_stream = file.read(6) != b"ARROW1"  # which can only be read from its start
        file.seek(0)
        self._reader = pyarrow.ipc.open_stream(file) if self._is_stream else pyarrow.ipc.open_file(file)
        self.schema = self._reader.schema

    def parts(self, size: int) -> list[Part]:
        count = 1 if self._is_stream else self._reader.num_record_batches
        return [Part(1, size // max(count, 1))] * count

    def tables(self, parts: range, columns: list[int], rows: int) -> Iterator[Any]:
        batches = self._reader if self._is_stream else map(self._reader.get_batch, parts)
        return (batch.select(columns) for batch in batches)

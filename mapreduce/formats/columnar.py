"""Parquet, ORC and Arrow as tables: files that declare their columns, and are split where they say."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from ..errors import InputError, printable
from ..io.sources import Source
from ..io.splits import BadLine
from ..operators.conversion import Misfit, nulls
from ..operators.expressions import Prepared, cannot_fail, evaluating, inputs
from ..operators.frames import Frames, sliced
from ..operators.key_filters import KeyFilter
from ..operators.nesting import frame_of
from ..operators.rewriting import named
from ..operators.settling import Table, settle_tables
from ..operators.types import Type, TypeClash, unify
from ..workers.memos import remembered
from .arrow_types import in_polars, is_readable, readable
from .containers import ArrowFile, Container, OrcFile, ParquetFile, Part, in_microseconds
from .given_types import as_given, less_bad_rows
from .reader import Format, Piece, Request, all_columns, distinct_names

TYPE_ADVICE = "Give its type with schema=."
BYTES_FOR_A_CHUNK = 1000  # in a parsed footer: for one column of one row group


@contextmanager
def _reading(source: Source, name: str) -> Iterator[None]:
    import pyarrow as pa

    if source.compression:
        raise InputError(f"{source.name}: {name} is compressed inside, and cannot be read through {source.compression}")
    try:
        yield
    except (pa.ArrowException, pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, UnicodeError) as error:
        cause = printable(str(error).partition("\n")[0], 200)
        raise InputError(f"{source.name}: this is not {name}, or is damaged: {cause}") from None


@contextmanager
def _opened(source: Source, container: type[Container]) -> Iterator[Container]:
    with _reading(source, container.name), source.open_raw() as file:
        yield container(file)


@dataclass(frozen=True)
class _File:
    schema: Any  # Arrow's
    names: list[str]  # no two alike
    parts: list[Part]
    has_wide_times: bool
    bounds: Callable[[str], list[tuple[Any, Any]]]

    @cached_property
    def is_plain(self) -> bool:
        """Whether Polars would read it as it is."""
        return not self.has_wide_times and self.names == self.schema.names and all(map(is_readable, self.schema))


@dataclass(frozen=True, eq=False)
class _Span:
    """Some parts of a file, and the columns that are read from them."""

    source: Source
    container: type[Container]
    parts: range
    columns: list[int]
    schema: Any  # Arrow's, of those columns as they are handed on
    distant: list[int]  # the columns whose times need microseconds
    size: int  # in memory, roughly
    batch_rows: int
    batch_size: int
    slices: list[tuple[int, int]] | None = None  # of the file's rows, if Polars is to read them
    footer_size: int = 0  # in memory, roughly

    def frames(self, filters: Sequence[pl.Expr] = ()) -> Frames:
        if self.slices is None:
            with _opened(self.source, self.container) as file:
                yield from (functools.reduce(pl.DataFrame.filter, filters, each) for each in self._through_arrow(file))
        else:
            with _reading(self.source, self.container.name):
                yield from self._through_polars(filters)

    def _through_arrow(self, file: Container) -> Frames:
        read = partial(file.tables_with_distant_times, distant=self.distant) if self.distant else file.tables
        count = 0
        try:
            for table in read(self.parts, self.columns, rows=self.batch_rows):
                table.validate(full=True)  # Polars would trust a damaged offset, or text that is not UTF-8
                frame = in_polars(table.rename_columns(self.schema.names).cast(self.schema))
                yield from sliced(frame, self.batch_size)
                count += len(table)
        except Misfit as misfit:
            raise self.locate(BadLine(count + int(misfit.rows[0]), str(misfit))) from None

    def _through_polars(self, filters: Sequence[pl.Expr]) -> Frames:
        assert self.source.local is not None and self.slices is not None
        opened = partial(pl.scan_parquet, self.source.local, glob=False, hive_partitioning=False)
        scan = remembered(self.source.local, opened, lambda _: self.footer_size, self.batch_size)
        for start, rows in self.slices:
            frame = functools.reduce(pl.LazyFrame.filter, filters, scan.slice(start, rows))
            yield from sliced(frame.select(pl.nth(self.columns)).collect(engine="in-memory"), 2 * self.batch_size)

    def locate(self, fault: BadLine) -> InputError:
        earlier = replace(self, parts=range(self.parts.start), slices=None)
        before = sum(map(len, earlier.frames())) if earlier.parts else 0
        return _at_row(self.source, before + fault.line, fault.reason, fault.advice)

    def distant_columns(self, doubtful: list[int]) -> list[int]:
        with _opened(self.source, self.container) as file:
            return [column for column in doubtful if file.has_distant_times(self.parts, column, self.batch_rows)]

    def read(self, empty: pl.DataFrame, given: dict[str, Type], filters: Sequence[pl.Expr], skip: bool) -> Frames:
        """The columns of `empty`: in the given types, and otherwise in the file's own."""

        def build(frame: pl.DataFrame, rows: np.ndarray | None) -> pl.DataFrame:
            frame = frame if rows is None else frame[rows]
            if not given and frame.schema == empty.schema:
                return frame
            own = frame.to_dict()
            columns = (own[name] if name in own else nulls(name, t, len(frame)) for name, t in empty.schema.items())
            return frame_of(as_given(each, given.get(each.name, each.dtype)) for each in columns)

        count = 0
        for frame in self.frames(filters):
            yield less_bad_rows(partial(build, frame), self, range(count, count + len(frame)), skip)
            count += len(frame)


def _at_row(source: Source, row: int, reason: str, advice: str = TYPE_ADVICE) -> InputError:
    return InputError(f"{source.name}, row {row + 1}: {reason}\n{advice}".rstrip())


class Columnar(Format):
    container: type[Container]

    @cached_property
    def _files(self) -> dict[Source, _File]:
        files = {}
        for source in self.sources:
            with _opened(source, self.container) as file:
                names = distinct_names(file.schema.names)
                files[source] = _File(file.schema, names, file.parts(source.size), file.has_wide_times(), file.bounds)
        return files

    def columns(self) -> list[str]:
        return all_columns({source: file.names for source, file in self._files.items()})

    def metadata(self) -> dict[bytes, bytes]:
        """What its writer noted in the first file."""
        return self._files[self.sources[0]].schema.metadata or {}

    def open(self, request: Request) -> tuple[pl.DataFrame, list[Piece]]:
        names = request.choose(self.columns())
        given = {name: dtype for name, dtype in (self.options.schema or {}).items() if name in names}
        sources = [source for source, file in self._files.items() if file.names]
        spans = {source: self._spans(source, names, request, []) for source in sources}
        for source, distant in self._distant_columns(spans, request).items():
            spans[source] = self._spans(source, names, request, distant)
        own = {source: _empty_of(spans[source][0], set(names) - set(given)) for source in sources}
        types = _common_types(own, spans, request).schema | given
        empty, pieces = pl.DataFrame(schema={name: types[name] for name in names}), []
        # A bad row is named by its number, so where there may be one, none is passed over.
        final = {name for name in names if not given and all(own[s].schema.get(name) == types[name] for s in sources)}
        early = [f for f in request.filters if cannot_fail(f) and (used := inputs([f])) and used <= final]
        keys = [k for k in request.keys if k.column in final and k.low is not None and k.fits(types[k.column])]
        filters = [each for f in early for each in _checked(f, empty)]
        ranges = (k for k in keys if any(self._reaches_past(source, k) for source in sources))
        filters += [named(k.column).is_between(k.low, k.high) for k in ranges]
        self.applied = early
        for source in sources:
            for span in (span for span in spans[source] if span.parts):
                read = partial(span.read, empty, given, filters, self.options.skip_bad_rows)
                pieces.append(Piece(source, read, span.size))
        return empty, pieces

    def _reaches_past(self, source: Source, keys: KeyFilter) -> bool:
        """Whether it has a part that lies wholly outside the keys' range. Otherwise testing that is time lost."""
        bounds = self._files[source].bounds(keys.column)
        return any(high < keys.low or keys.high < low for low, high in bounds)

    def _spans(self, source: Source, names: list[str], request: Request, distant: list[int]) -> list[_Span]:
        """At least one, and with at least one column, so that the rows can be counted."""
        import pyarrow as pa

        file, batch = self._files[source], request.budget.batch
        columns = [at for at, name in enumerate(file.names) if name in names] or [0]
        schema = pa.schema(self._field(source, at, at in distant) for at in columns)
        share = len(columns) / len(file.names)
        parts = [Part(part.rows, int(part.size * share) + 1) for part in file.parts]
        spans = []
        for group in list(_groups(parts, int(request.split_size * _growth(source, file.parts) * share))) or [range(0)]:
            rows, size = sum(parts[at].rows for at in group), sum(parts[at].size for at in group)
            slices = None if distant or not group else self._slices(source, parts, group, request)
            batch_rows = max(rows * batch // max(size, 1), 1)
            span = source, self.container, group, columns, schema, distant, size, batch_rows, batch
            spans.append(_Span(*span, slices, BYTES_FOR_A_CHUNK * len(parts) * len(file.names)))
        return spans

    def _field(self, source: Source, column: int, is_distant: bool) -> Any:
        import pyarrow as pa

        file = self._files[source]
        field = file.schema.field(column).with_name(file.names[column])
        if pa.types.is_decimal(field.type) and not is_readable(field) and field.name in (self.options.schema or {}):
            return field.with_type(pa.large_string())  # to be parsed as the given type
        try:
            field = readable(field)
        except TypeClash as clash:
            raise InputError(f"{source.name}: {clash}") from None
        return field.with_type(in_microseconds(field.type)) if is_distant else field

    def _slices(
        self, source: Source, parts: list[Part], group: range, request: Request
    ) -> list[tuple[int, int]] | None:
        return None

    def _distant_columns(self, spans: dict[Source, list[_Span]], request: Request) -> dict[Source, list[int]]:
        """Nothing in a file says how far its times reach, so those that might not fit nanoseconds are read first."""
        tasks = []
        for span in (span for own in spans.values() for span in own if self._files[span.source].has_wide_times):
            types = zip(span.columns, span.schema.types, strict=True)
            if doubtful := [column for column, t in types if in_microseconds(t) != t]:
                tasks.append((span, doubtful))
        distant: dict[Source, set[int]] = {}
        found = request.run_stage("check times", _Span.distant_columns, tasks) if tasks else []
        for (span, _), columns in zip(tasks, found, strict=True):
            distant.setdefault(span.source, set()).update(columns)
        return {source: sorted(columns) for source, columns in distant.items() if columns}


def _checked(predicate: pl.Expr, empty: pl.DataFrame) -> list[pl.Expr]:
    """If it does not suit the columns' types, that is not the file's fault."""
    with evaluating([predicate]):
        empty.filter(ready := Prepared([predicate]).for_types(empty))
    return ready


def _empty_of(span: _Span, names: set[str]) -> pl.DataFrame:
    try:
        empty = in_polars(span.schema.empty_table())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{span.source.name}: {printable(str(error).splitlines()[0], 200)}") from None
    return frame_of(column for column in empty if column.name in names)


def _common_types(own: dict[Source, pl.DataFrame], spans: dict[Source, list[_Span]], request: Request) -> pl.DataFrame:
    if len(own) == 1:
        return next(iter(own.values()))
    empty, seen = pl.DataFrame(), set()
    for source, types in own.items():
        if (schema := tuple(types.schema.items())) not in seen:
            seen.add(schema)
            try:
                empty = unify([empty, types])
            except TypeClash as clash:
                raise InputError(f"{source.name} and the files before it: {clash}\n{TYPE_ADVICE}") from None
    if len(seen) < 2:
        return empty
    tables = [
        Table([types], partial(list, [span.frames for span in spans[source] if span.parts]), partial(_at_row, source))
        for source, types in own.items()
    ]
    return settle_tables(tables, request.run_stage)


def _growth(source: Source, parts: list[Part]) -> float:
    """How much larger the data is in memory, up to a point: a very compressible file is still worth splitting."""
    return min(sum(part.size for part in parts) / max(source.size, 1), 4)


def _groups(parts: list[Part], size: int) -> Iterator[range]:
    """Each ends as near as it can to a multiple of the size, so that their number follows from the total."""
    ends = itertools.accumulate(part.size for part in parts)
    places = [(end - part.size / 2) // max(size, 1) for end, part in zip(ends, parts, strict=True)]
    starts = [at for at, place in enumerate(places) if not at or place != places[at - 1]]
    return itertools.starmap(range, itertools.pairwise([*starts, len(parts)]))


class Parquet(Columnar):
    container = ParquetFile

    def _slices(
        self, source: Source, parts: list[Part], group: range, request: Request
    ) -> list[tuple[int, int]] | None:
        """Polars is the faster, and passes over row groups by their statistics, but reads each one whole."""
        budget = request.budget
        if (
            source.local is None
            or max(parts[at].size for at in group) > budget.held
            or not self._files[source].is_plain
        ):
            return None
        start, slices = sum(part.rows for part in parts[: group.start]), []
        most = min(4 * budget.batch, budget.held // 2) if request.filters or request.keys else budget.batch
        for batch in _groups(parts[group.start : group.stop], most):
            slices.append((start, sum(parts[group.start + at].rows for at in batch)))
            start += slices[-1][1]
        return slices


class Orc(Columnar):
    container = OrcFile


class Arrow(Columnar):
    container = ArrowFile

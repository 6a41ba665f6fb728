"""The files behind a dataset: their format, and the columns that their folders' names hold."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from ..errors import InputError, ProgramError, brief, printable, unknown
from ..io.finding import Found
from ..io.kinds import SYNONYMS, format_by_opening
from ..io.parts import Manifest
from ..io.paths import PathLike, shown
from ..io.sources import Source, sources_of, without_empty
from ..io.workbooks import sheet_as_text
from ..operators.expressions import cannot_fail, check_columns, inputs
from ..operators.frames import conform
from ..operators.nesting import frame_of
from ..operators.rewriting import with_exact_products
from .access_log import AccessLog
from .columnar import Arrow, Columnar, Orc, Parquet
from .delimited import Delimited
from .json_lines import JsonLines
from .lines import Text
from .manifest import decode_schema
from .reader import Format, Options, Piece, Request
from .store import StoreTable
from .text_types import CANDIDATES, best_type, cast_to, possible_types

TABLES: dict[str, type[Format]] = {
    "csv": Delimited,
    "tsv": Delimited,
    "xlsx": Delimited,
    "jsonl": JsonLines,
    "parquet": Parquet,
    "orc": Orc,
    "arrow": Arrow,
}
WORTH_UNPACKING = 16 << 20
FORMATS: dict[str, type[Format]] = {**TABLES, "text": Text, "access_log": AccessLog}


def _format_of(source: Source, stated: str | None = None) -> str:
    name = stated or SYNONYMS.get(source.suffix[1:], source.suffix[1:])
    return name if name in TABLES else format_by_opening(source) or "csv"


class Files:
    """Looked at anew for each job, except for a stream, which `streams` keeps since it is read only once."""

    def __init__(
        self,
        paths: Sequence[PathLike],
        options: Options,
        scratch: str,
        streams: dict[str, Any],
        each_found: Sequence[Found],
    ) -> None:
        self.sources: list[Source] = []
        self.manifest: Manifest | None = None  # if these are the whole of a job's folder
        self._among: tuple[pl.DataFrame, pl.DataFrame | None] | None = None  # see `apart`
        manifest, written_by_jobs = None, True
        for path, found in zip((os.fspath(each) for each in paths), each_found, strict=True):
            if found.is_store and (len(paths) > 1 or options.format):
                raise InputError(f"{shown(path)}: this is a store, which is read alone, by `read`, with no format")
            sources = streams.get(path) or sources_of(found, options.encoding, scratch)
            if any(source.location is None for source in sources):
                streams[path] = sources
            self.sources += sources
            written_by_jobs &= found.manifest is not None
            if len(paths) == 1:
                manifest, self.manifest = found.manifest, found.manifest if found.whole else None
        if manifest and manifest.schema and options.format in (None, *TABLES):
            self._known = decode_schema(manifest.schema)
        else:
            self._known = {}
        self.paths = [source.location for source in self.sources if source.location]
        self._given = options.schema or {}
        if manifest and manifest.format == "store":
            self.format_name, self.manifest = "store", None
            self._format: Format = StoreTable(self.sources, options, manifest)
            return
        self.format_name = options.format or self._common_format()
        if FORMATS[self.format_name] in (Delimited, JsonLines):
            flat = {name: t for name, t in self._known.items() if not (t.is_nested() or t in (pl.Duration, pl.Binary))}
            options = replace(options, schema=flat | self._given, written_by_jobs=written_by_jobs)
        for at, source in enumerate(self.sources):
            if FORMATS[self.format_name] is Delimited and source.size and _format_of(source, options.format) == "xlsx":
                self.sources[at] = sheet_as_text(source, scratch)
        self._format = FORMATS[self.format_name](without_empty(self.sources), options)

    @property
    def is_bucketed(self) -> bool:
        """Not if a file has been added, or the key is being read as another type."""
        manifest = self.manifest
        return bool(manifest and len(manifest.files) == len(self.sources) and manifest.key not in self._given)

    @property
    def is_columnar(self) -> bool:
        return isinstance(self._format, Columnar)

    @property
    def finds_types(self) -> bool:
        """Whether it has to read all of its files for that."""
        return isinstance(self._format, Delimited | JsonLines)

    def own_types(self, request: Request) -> pl.DataFrame | None:
        """Without the columns in the names of folders."""
        return self._format.open(request)[0]

    def with_folder_columns(self, own: pl.DataFrame) -> pl.DataFrame:
        whole = own.hstack([column for column in self._from_folders().clear() if column.name not in own])
        return frame_of(whole[name] for name in self._known) if set(self._known) == set(whole.columns) else whole

    def apart(self, empty: pl.DataFrame | None = None) -> Callable[[int], Files]:
        """Gives one of the files by its number. It has the columns and types of `empty`, or else its own."""
        constants, options = self._from_folders(), self._format.options
        if empty is not None and self.finds_types:
            types = {name: t for name, t in empty.schema.items() if name not in constants and t != pl.Null}
            options = replace(options, schema=types)

        def one(at: int) -> Files:
            own = copy.copy(self)
            own.sources, own.manifest, own._among = [source := self.sources[at]], None, (constants.slice(at, 1), empty)
            own.paths, own._given = [source.location] if source.location else [], {}
            own._format = FORMATS[self.format_name](own.sources, options)
            return own

        return one

    @property
    def applied(self) -> Sequence[Any]:
        return self._format.applied

    def _common_format(self) -> str:
        sources = without_empty(self.sources)
        formats = {FORMATS[name]: (name, source) for source in sources if (name := _format_of(source))}
        if len(formats) > 1:
            names = " and ".join(source.name for _, source in formats.values())
            raise InputError(f"{names}: these are in different formats; read each, and `union` them")
        return next((name for name, _ in formats.values()), "csv")

    def _from_folders(self) -> pl.DataFrame:
        """A row for each file, of the values in folder names such as `day=3`."""
        if self._among:
            return frame_of(each for each in self._among[0] if each.name not in (self._format.columns() or ()))
        if not any(rows := [dict(source.folder_values) for source in self.sources]):
            return pl.DataFrame()
        own = self._format.columns() or ()
        names = dict.fromkeys(name for row in rows for name in row if name not in own)
        texts = [pl.Series(name, [row.get(name) for row in rows], pl.String) for name in names]
        types = self._known | self._given
        typed = [cast_to(t, types.get(t.name) or best_type(possible_types(t, CANDIDATES))) for t in texts]
        for text, column in zip(texts, typed, strict=True):
            for at in (column.is_null() & (text.str.strip_chars() != "")).arg_true()[:1]:
                reason = f"{brief(text[at])} in the column {brief(text.name)} is not a {column.dtype.base_type()}"
                raise InputError(f"{self.sources[at].name}: {reason}\nIts folder's name gives that column.")
        return pl.DataFrame(typed)

    def columns(self) -> list[str] | None:
        if self._among and self._among[1] is not None:
            return self._among[1].columns
        own = self._format.columns() if self.sources else list(self._known)
        if own is None:
            return None
        names = [*own, *self._from_folders().columns]
        check_columns(self._given, names)
        return list(self._known) if set(self._known) == set(names) else names

    def _unpack(self, request: Request) -> None:
        """A compressed file cannot be split. So one task unpacks a large one into scratch, and then all parse it."""
        least = max(4 * request.split_size, WORTH_UNPACKING)
        large = [source for source in self.sources if not source.splittable and source.expanded_size > least]
        if large and not self.is_columnar:
            copies = request.run_stage("unpack", Source.unpacked, [(each, request.budget.scratch) for each in large])
            new = dict(zip(large, copies, strict=True))
            self.sources = [new.get(source, source) for source in self.sources]
            self._format.use_copies(new)

    def open(self, request: Request) -> tuple[pl.DataFrame | None, list[Piece]]:
        if not self.sources:
            return pl.DataFrame(schema=self._known) if self.format_name != "text" else None, []
        self._unpack(request)
        empty, pieces = self._format.open(request)
        if empty is None:
            return None, pieces
        constants = self._from_folders()
        empty = empty.hstack(constants.clear())
        empty = frame_of(empty[name] for name in self.columns() or () if name in empty)
        if self._among and (whole := self._among[1]) is not None:
            empty = frame_of(whole[name] for name in request.choose(whole.columns))
        rows = {source: constants.slice(at, 1) for at, source in enumerate(self.sources)}
        for predicate in request.filters if constants.width else ():
            if cannot_fail(predicate) and (inputs([predicate]) or {""}) <= set(constants.columns):
                pieces = [piece for piece in pieces if _passes(rows[piece.source], predicate)]
        return empty, [
            p._replace(read=partial(_complete, p.read, rows[p.source], empty, p.source.name)) for p in pieces
        ]


def _passes(constants: pl.DataFrame, predicate: pl.Expr) -> bool:
    """Whether a file's rows can pass a filter on the columns in its folders' names."""
    try:
        return len(constants.filter(with_exact_products(predicate, constants.clear()))) > 0
    except pl.exceptions.PolarsError:
        columns = [constants[name] for name in dict.fromkeys(predicate.meta.root_names())]
        types = " and ".join(f"{brief(column.name)} is of the type {column.dtype.base_type()}" for column in columns)
        example = f"pl.col({brief(columns[0].name)}) == {brief(columns[0][0])}"
        raise ProgramError(
            f"{printable(str(predicate), 200)} failed: {types}\n"
            f"Compare it with a value of that type, as in {example}, or give it another with schema=."
        ) from None


def _complete(
    read: Callable[[], Iterator[pl.DataFrame]], constants: pl.DataFrame, empty: pl.DataFrame, name: str
) -> Any:
    for frame in read():
        if constants.width:
            frame = frame.with_columns(column.new_from_index(0, len(frame)) for column in constants)
        try:
            frame = conform(frame, empty)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{name}: {printable(str(error).partition(chr(10))[0], 300)}") from None
        yield frame


def check_format(name: str | None) -> str | None:
    if name is not None and SYNONYMS.get(name, name) not in TABLES:
        raise InputError(unknown("format", name, TABLES))
    return name and SYNONYMS.get(name, name)

"""The files of a store: for each bucket of keys, some SQLite databases, of which a later one overrides an earlier.

Each such *segment* has one table, of a key as text and its row. An empty row says that the key was deleted.
"""

from __future__ import annotations

import datetime
import decimal
import hashlib
import itertools
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgpack
import polars as pl
import xxhash

from ..errors import InputError, brief
from ..execution.budget import Budget
from ..io.location import Location
from ..io.parts import Manifest
from ..io.scratch import private_folder
from ..io.sources import Source
from ..io.splits import BadLine
from ..operators.frames import Frames
from ..operators.keys import spelled
from ..operators.nesting import frame_of
from ..operators.python_values import rows_of
from ..operators.records import batched
from ..shuffle.spills import Spill
from .given_types import as_given, less_bad_rows
from .manifest import decode_schema
from .reader import Format, Options, Piece, Request

# Rows are msgpack with these extensions, and never pickles, so a store from anyone is safe to open.
EXTENSIONS: list[tuple[type, Any, Any]] = [
    (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    (
        datetime.timedelta,
        lambda t: t // datetime.timedelta.resolution,
        lambda n: int(n) * datetime.timedelta.resolution,
    ),
    (decimal.Decimal, str, decimal.Decimal),
    (int, str, int),
]
MOST_SEGMENTS = 4  # a look-up tries each
WEIGHT = "(2 * length({key}) + length({row}) + 16)"  # the bytes that an entry takes, with its key's index


def _encode(value: Any) -> Any:
    for code, (cls, to_text, _) in enumerate(EXTENSIONS):
        if isinstance(value, cls):
            return msgpack.ExtType(code, str(to_text(value)).encode())
    raise InputError(f"a store cannot hold {brief(value)}")


def decode_row(data: bytes, store: str) -> dict[str, Any]:
    if data[:4] != xxhash.xxh32_digest(data[4:]):
        raise InputError(f"{store}: a row of the store is damaged")
    return msgpack.unpackb(
        data[4:], ext_hook=lambda code, text: EXTENSIONS[code][2](text.decode()), strict_map_key=False
    )


def unreadable(store: str, error: Exception) -> InputError:
    return InputError(f"{store}: the store cannot be read: {error}")


def connect(segments: Sequence[Path], new: Path | None = None) -> sqlite3.Connection:
    """The segments are its schemas `s0`, `s1` and so on. A `new` one is the main database, for writing."""
    database = sqlite3.connect(new.as_uri() if new else "file::memory:", uri=True, check_same_thread=False)
    try:
        if new:
            database.executescript("PRAGMA journal_mode=OFF; CREATE TABLE rows (key TEXT PRIMARY KEY, row BLOB)")
        for at, path in enumerate(segments):
            database.execute(f"ATTACH ? AS s{at}", (f"{path.as_uri()}?immutable=1&mode=ro",))
    except sqlite3.Error:
        database.close()
        raise
    return database


def newest(count: int, key: str) -> str:
    """SQL for a key's row in these segments: empty if it was deleted, and null if it never was there."""
    rows = [f"(SELECT row FROM s{at}.rows WHERE key = {key})" for at in reversed(range(count))]
    return f"coalesce({', '.join(rows)}, NULL)"


def in_force(count: int, with_deletions: bool = False) -> str:
    """SQL for the entries that no later segment overrides."""

    def of(at: int) -> str:
        later = [f"NOT EXISTS (SELECT 1 FROM s{n}.rows WHERE key = own.key)" for n in range(at + 1, count)]
        conditions = " AND ".join(later + ["length(row)"] * (at > 0 and not with_deletions)) or "1"
        return f"SELECT key, row FROM s{at}.rows AS own WHERE {conditions}"

    return " UNION ALL ".join(map(of, range(count)))


def at_hand(places: Iterable[Location], folder: Path) -> list[Path]:
    """Those at a URI are downloaded."""
    paths = []
    for place in places:
        paths.append(place.local or folder / place.name)
        if not place.local:
            with place.open() as source, open(paths[-1], "wb") as copy:
                shutil.copyfileobj(source, copy)
    return paths


@dataclass(frozen=True)
class Bucket:
    segments: list[str]
    dead_bytes: int


@dataclass(frozen=True)
class Writer:
    keys: tuple[str, ...]
    delete: str | None
    root: Location
    buckets: list[Bucket]  # none, unless it is an update

    def __call__(self, folder: Path, name: str, spill: Spill, frames: Frames) -> tuple[dict[str, int], Bucket]:
        number = int(name.partition(".")[0].split("-")[1])
        before = self.buckets[number] if self.buckets else Bucket([], 0)
        first = next(filter(len, frames), None)
        if first is None and self.buckets:
            return {}, before
        try:
            older, new = at_hand((self.root / each for each in before.segments), folder), folder / "new"
            dead = before.dead_bytes + self._write(
                older, new, itertools.chain([] if first is None else [first], frames)
            )
            start = self._first_to_merge([*older, new], dead, number)
            if start < len(older):
                dropped = _merge([*older[start:], new], new := folder / "merged", with_deletions=start > 0)
                dead = max(dead - dropped, 0) if start else 0
        except sqlite3.OperationalError as error:
            raise OSError(str(error)) from None
        except sqlite3.DatabaseError as error:
            raise unreadable(self.root.shown, error) from None
        with open(new, "rb") as file:  # a name always stands for the same rows, so a reader cannot mix two states
            own = f"part-{number:05d}-{hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()}.sqlite"
        return {own: new.rename(folder / own).stat().st_size}, Bucket([*before.segments[:start], own], dead)

    def _write(self, older: list[Path], new: Path, frames: Frames) -> int:
        """Gives the bytes that it makes dead."""
        pack, keys, delete, current = msgpack.Packer(default=_encode).pack, self.keys, self.delete, None
        named = brief(keys if len(keys) > 1 else keys[0])

        def entries() -> Iterator[tuple[str, bytes]]:
            nonlocal current
            for row in itertools.chain.from_iterable(map(rows_of, frames)):
                current = row[keys[0]] if len(keys) == 1 else tuple(map(row.__getitem__, keys))
                if current is None or (len(keys) > 1 and None in current):
                    raise InputError(f"the store's key {named} is null in the row {brief(row)}")
                data = None if delete is not None and row.pop(delete) else pack(row)
                yield spelled(current), xxhash.xxh32_digest(data) + data if data else b""

        with closing(connect(older, new)) as database, database:
            try:
                database.executemany("INSERT INTO main.rows VALUES (?, ?)", entries())
            except sqlite3.IntegrityError:
                raise InputError(f"the store's key {named} has the value {brief(current)} more than once") from None
            if not older:
                if delete is not None:
                    database.execute("DELETE FROM rows WHERE NOT length(row)")
                return 0
            before = f"nullif({newest(len(older), 'own.key')}, x'')"
            replaced, deletions = WEIGHT.format(key="key", row=before), WEIGHT.format(key="key", row="row")
            query = f"SELECT total({replaced}) + total({deletions} * NOT length(row)) FROM main.rows AS own"
            return int(database.execute(query).fetchone()[0])

    def _first_to_merge(self, segments: list[Path], dead: int, number: int) -> int:
        """Each segment stays well above those after it, so a row is copied only a few times."""
        sizes = [path.stat().st_size for path in segments]
        # Each bucket has its own limit, so that they do not all fall due in one update.
        if dead > sum(sizes) * (0.2 + 0.15 * number / max(len(self.buckets), 1)):
            return 0
        start = min(len(sizes), MOST_SEGMENTS) - 1
        while start and sizes[start - 1] <= 2 * sum(sizes[start:]):
            start -= 1
        return start


def _merge(segments: list[Path], merged: Path, with_deletions: bool) -> int:
    """Gives the bytes that it drops, where deletions stay."""
    weight = f"SELECT total({WEIGHT.format(key='key', row='row')}) FROM {{}}.rows"
    with closing(connect(segments, merged)) as database, database:
        database.execute(f"INSERT INTO main.rows {in_force(len(segments), with_deletions)}")
        schemas = [f"s{at}" for at in range(len(segments))] + ["main"] if with_deletions else []
        *before, after = [database.execute(weight.format(each)).fetchone()[0] for each in schemas] or [0]
        return int(sum(before) - after)


@contextmanager
def _opened(segments: list[Location], scratch: str) -> Iterator[sqlite3.Connection]:
    try:
        with private_folder(scratch) as folder, closing(connect(at_hand(segments, folder))) as database:
            yield database
    except (sqlite3.Error, FileNotFoundError) as error:
        raise unreadable(segments[0].parent.shown, error) from None


@dataclass(frozen=True)
class _Reader:
    segments: list[Location]
    types: dict[str, pl.DataType]
    options: Options
    budget: Budget

    def __call__(self) -> Frames:
        given, store = self.options.schema or {}, self.segments[0].parent.shown

        def build(frame: pl.DataFrame, rows: Any) -> pl.DataFrame:
            return frame_of(as_given(x, given.get(x.name, x.dtype)) for x in (frame if rows is None else frame[rows]))

        with _opened(self.segments, self.budget.scratch) as database:
            decoded = (decode_row(data, store) for _, data in database.execute(in_force(len(self.segments))))
            for rows in batched(decoded, self.budget):
                columns = (pl.Series(name, [row.get(name) for row in rows], t) for name, t in self.types.items())
                yield less_bad_rows(
                    partial(build, frame_of(columns)), self, range(len(rows)), self.options.skip_bad_rows
                )

    def locate(self, fault: BadLine) -> InputError:
        return InputError(f"{self.segments[0].parent.shown}: {fault.reason}\n{fault.advice}")


class StoreTable(Format):
    def __init__(self, sources: list[Source], options: Options, manifest: Manifest) -> None:
        super().__init__(sources, options)
        self._manifest, self._types = manifest, decode_schema(manifest.schema or "")

    def columns(self) -> list[str]:
        return list(self._types)

    def open(self, request: Request) -> tuple[pl.DataFrame, list[Piece]]:
        types = {name: self._types[name] for name in request.choose(self.columns())}
        by_name, pieces = dict(zip(self._manifest.files, self.sources, strict=True)), []
        for sources in ([by_name[name] for name in names] for names in self._manifest.buckets):
            places = [source.content for source in sources if isinstance(source.content, Location)]
            read = _Reader(places, types, self.options, request.budget)
            pieces.append(Piece(sources[0], read, sum(source.size for source in sources)))
        return pl.DataFrame(
            schema={name: (self.options.schema or {}).get(name, t) for name, t in types.items()}
        ), pieces

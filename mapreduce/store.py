"""An immutable key-value store: a SQLite file for each bucket of keys."""

from __future__ import annotations

import datetime
import decimal
import itertools
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import msgpack
import xxhash

from .errors import InputError, ProgramError, brief
from .formats.manifest import load_manifest
from .io.output import writing
from .io.uris import PathLike, Uri, locate, shown
from .operators.frames import Frames
from .operators.keys import spelled, stable_hash
from .scratch import private_folder
from .spills import Spill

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


def _encode(value: Any) -> Any:
    for code, (cls, to_text, _) in enumerate(EXTENSIONS):
        if isinstance(value, cls):
            return msgpack.ExtType(code, str(to_text(value)).encode())
    raise InputError(f"a store cannot hold {brief(value)}")


def write_bucket(key: str, folder: Path, name: str, spill: Spill, frames: Frames) -> dict[str, int]:
    pack, current = msgpack.Packer(default=_encode).pack, None

    def entries() -> Iterator[tuple[str, bytes]]:
        nonlocal current
        for row in itertools.chain.from_iterable(frame.iter_rows(named=True) for frame in frames):
            current = row[key]
            if current is None:
                raise InputError(f"the store's key {brief(key)} is null in the row {brief(row)}")
            data = pack(row)
            yield spelled(current), xxhash.xxh32_digest(data) + data

    try:
        with closing(sqlite3.connect(folder / name)) as database:
            database.executescript("PRAGMA journal_mode=OFF; CREATE TABLE rows (key TEXT PRIMARY KEY, row BLOB)")
            database.executemany("INSERT INTO rows VALUES (?, ?)", entries())
            database.commit()
    except sqlite3.IntegrityError:
        raise InputError(f"the store's key {brief(key)} has the value {brief(current)} more than once") from None
    except sqlite3.Error as error:
        raise OSError(str(error)) from None
    return {name: (folder / name).stat().st_size}


class Store(Mapping[Any, dict[str, Any]]):
    """What `Dataset.write_store` wrote: a read-only mapping from each key to its row.

    It keeps seeing the store as it was when opened, and can be used inside a job's functions.
    One at a URI is downloaded first.

    Examples
    --------
    >>> import mapreduce as mr, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report = mr.from_items([{"id": 7, "name": "Ann"}]).write_store(folder, "id")
    ...     mr.Store(folder)[7]
    {'id': 7, 'name': 'Ann'}
    """

    def __init__(self, path: PathLike) -> None:
        self._databases: list[sqlite3.Connection] = []
        self._downloads, place = ExitStack(), locate(path)
        self._path, manifest = place if isinstance(place, Uri) else place.resolve(), load_manifest(place)
        if manifest is None or manifest.format != "store":
            raise InputError(f"{shown(path)}: this is not a store")
        manifest.verify(place)
        self._key = manifest.key
        folder = self._download(self._path, manifest.files) if isinstance(self._path, Uri) else self._path
        for name in manifest.files:
            uri = f"{(folder / name).as_uri()}?immutable=1"
            self._databases.append(sqlite3.connect(uri, uri=True, check_same_thread=False))

    def _download(self, origin: Uri, names: Iterable[str]) -> Path:
        folder = self._downloads.enter_context(private_folder(tempfile.gettempdir()))
        for name in names:
            with writing(folder), (origin / name).open() as source, open(folder / Path(name).name, "wb") as copy:
                shutil.copyfileobj(source, copy)
        return folder

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self._path,)

    def __repr__(self) -> str:
        return f"<Store {str(self._path)!r}, by {self._key!r}>"

    def close(self) -> None:
        for database in self._databases:
            database.close()
        self._downloads.close()

    __del__ = close

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _query(self, database: sqlite3.Connection, sql: str, *values: Any) -> Iterator[Any]:
        try:
            for (value,) in database.execute(sql, values):
                yield value
        except sqlite3.DatabaseError as error:
            raise InputError(f"{shown(self._path)}: the store cannot be read: {error}") from None

    def _row(self, data: bytes) -> dict[str, Any]:
        if data[:4] != xxhash.xxh32_digest(data[4:]):
            raise InputError(f"{shown(self._path)}: a row of the store is damaged")
        return msgpack.unpackb(data[4:], ext_hook=lambda code, text: EXTENSIONS[code][2](text.decode()))

    def __getitem__(self, key: Any) -> dict[str, Any]:
        try:
            database = self._databases[stable_hash(key) % len(self._databases)]
        except ProgramError:
            raise KeyError(key) from None
        for data in self._query(database, "SELECT row FROM rows WHERE key = ?", spelled(key)):
            return self._row(data)
        raise KeyError(key)

    def __iter__(self) -> Iterator[Any]:
        for database in self._databases:
            for data in self._query(database, "SELECT row FROM rows ORDER BY rowid"):
                yield self._row(data)[self._key or ""]

    def __len__(self) -> int:
        return sum(sum(self._query(database, "SELECT count(*) FROM rows")) for database in self._databases)

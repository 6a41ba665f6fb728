"""`Store`: looks rows up in what `write_store` wrote."""

from __future__ import annotations

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from .errors import InputError, ProgramError
from .formats.manifest import decode_schema
from .formats.store import at_hand, connect, decode_row, in_force, newest, unreadable
from .io.digests import ABSENT, digests_of
from .io.local import LocalPath
from .io.location import Location
from .io.output import writing
from .io.parts import Manifest, load_manifest
from .io.paths import PathLike, locate, shown
from .io.scratch import private_folder
from .operators.keys import spelled, stable_hash
from .transport.segments import allow_many_files


class Store(Mapping[Any, dict[str, Any]]):
    """What `Dataset.write_store` wrote: a read-only mapping from each key to its row.

    It keeps seeing the store as it was when opened, and can be used inside a job's functions. If the key is of
    several columns, it is a tuple.

    Parameters
    ----------
    path : str or path
        The store's folder. One at a URI is downloaded first.

    Raises
    ------
    InputError
        If there is no store there, or it is damaged.

    Examples
    --------
    >>> import mapreduce as mr
    >>> report = mr.from_items([{"id": 7, "name": "Ann"}]).write_store("people", "id")
    >>> with mr.Store("people") as people:
    ...     people[7]
    {'id': 7, 'name': 'Ann'}
    """

    def __init__(self, path: PathLike) -> None:
        self._held, self._path = ExitStack(), locate(path).resolved()
        while True:
            manifest = load_manifest(self._path)
            if manifest is None or manifest.format != "store":
                raise InputError(f"{shown(path)}: this is not a store")
            try:
                manifest.verify(locate(path))
                return self._open(manifest, self._path)
            except InputError:
                self.close()
                if load_manifest(self._path) == manifest:  # and not an update that came between
                    raise

    def _open(self, manifest: Manifest, folder: Location) -> None:
        allow_many_files()
        self._manifest, self._shown = manifest, self._path.shown
        downloads = folder.local or self._held.enter_context(private_folder(tempfile.gettempdir()))
        self._buckets: list[tuple[sqlite3.Connection, str]] = []
        try:
            with writing(downloads):
                self._files = at_hand((folder / name for name in manifest.files), downloads)
            self._descriptors = [self._held.enter_context(open(file, "rb", 0)).fileno() for file in self._files]  # noqa: SIM115
            for names in manifest.buckets:
                self._held.callback((database := connect([downloads / name for name in names])).close)
                self._buckets.append((database, f"SELECT {newest(len(names), '?1')}"))
        except (sqlite3.Error, OSError) as error:
            raise unreadable(self._shown, error) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self._path.local or self._path,)

    def _for_workers(self) -> tuple[Any, ...]:
        """In place of `__reduce__`, when a function takes it to a worker."""
        return _as_opened, (self._path, self._manifest, [f"/proc/{os.getpid()}/fd/{n}" for n in self._descriptors])

    @cached_property
    def _stored_contents(self) -> list[bytes]:
        """For the walk over what a program depends on. A file that an update has removed is still open."""
        found = digests_of(map(LocalPath, self._files))
        held = (LocalPath(f"/proc/self/fd/{descriptor}") for descriptor in self._descriptors)
        digests = [own if own != ABSENT else digests_of([file])[0] for own, file in zip(found, held, strict=True)]
        return [bytes.fromhex(own or ABSENT) for own in digests]

    def __repr__(self) -> str:
        return f"<Store {str(self._path)!r}, by {self._manifest.keys or self._manifest.key!r}>"

    def close(self) -> None:
        """Close its files, and delete any that were downloaded. The end of a ``with`` block does this too.

        Examples
        --------
        >>> import mapreduce as mr
        >>> report = mr.from_items([{"id": 7}]).write_store("people", "id")
        >>> people = mr.Store("people")
        >>> 7 in people
        True
        >>> people.close()
        """
        self._held.close()

    __del__ = close

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @cached_property
    def _nulls(self) -> dict[str, None]:
        """An update may have added columns that older rows lack."""
        manifest = self._manifest
        return dict.fromkeys(decode_schema(manifest.schema)) if manifest.segments and manifest.schema else {}

    def __getitem__(self, key: Any) -> dict[str, Any]:
        try:
            database, query = self._buckets[stable_hash(key) % len(self._buckets)]
            [(data,)] = database.execute(query, (spelled(key),))
        except ProgramError:
            raise KeyError(key) from None
        except sqlite3.DatabaseError as error:
            raise unreadable(self._shown, error) from None
        if not data:
            raise KeyError(key)
        return self._nulls | decode_row(data, self._shown)

    def _select(self, what: str) -> Iterator[Any]:
        try:
            for (database, _), names in zip(self._buckets, self._manifest.buckets, strict=True):
                yield from (value for (value,) in database.execute(f"SELECT {what} FROM ({in_force(len(names))})"))
        except sqlite3.DatabaseError as error:
            raise unreadable(self._shown, error) from None

    def __iter__(self) -> Iterator[Any]:
        keys, rows = self._manifest.key_columns, (decode_row(data, self._shown) for data in self._select("row"))
        return (tuple(row[key] for key in keys) if keys[1:] else row[keys[0]] for row in rows)

    def __len__(self) -> int:
        return sum(self._select("count(*)"))


def _as_opened(path: Location, manifest: Manifest, held: list[str]) -> Store:
    """If the store has changed since, its files are copied from the process that has them open.

    Checkpoints may name this function.
    """
    store = Store(path)  # type: ignore[arg-type]
    if store._manifest != manifest:
        store.close()
        folder = store._held.enter_context(private_folder(tempfile.gettempdir()))
        try:
            for name, file in zip(manifest.files, held, strict=True):
                if not os.readlink(file).removesuffix(" (deleted)").endswith(name):  # that process is not here
                    raise FileNotFoundError
                shutil.copyfile(file, folder / name)
        except OSError:
            raise InputError(f"{path.shown}: this store has changed since it was opened; open it again") from None
        store._open(manifest, LocalPath(folder))
    return store

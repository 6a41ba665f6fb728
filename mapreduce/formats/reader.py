"""The file formats that a dataset can be read from. Each is a `Format`, listed in `files.FORMATS`."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import polars as pl

from ..errors import InputError, brief
from ..execution.budget import Budget
from ..execution.metrics import running
from ..io.sources import Source
from ..io.splits import BadLine, Split
from ..operators.key_filters import KeyFilter

SKIP_ADVICE = 'Pass on_error="skip" to leave such rows out.'


@dataclass(frozen=True)
class Options:
    encoding: str = "utf-8"
    skip_bad_rows: bool = False
    format: str | None = None
    header: bool = True
    schema: dict[str, pl.DataType] | None = None
    written_by_jobs: bool = False  # the files are in folders with manifests


@dataclass(frozen=True)
class Request:
    """What a job wants of some files."""

    columns: set[str] | None  # None is all of them
    filters: Sequence[
        pl.Expr
    ]  # a reader may use these to pass over rows; unless it lists them as `applied`, they run after it
    split_size: int
    budget: Budget
    run_stage: Callable[[str, Callable[..., Any], list[tuple[Any, ...]]], list[Any]]  # for a first pass
    keys: Sequence[KeyFilter] = ()  # it may pass over rows by these too, which always run after it
    may_keep: int = 0  # the bytes that a first pass may hold for the second, on all workers together

    def choose(self, names: Sequence[str]) -> list[str]:
        """Never none, so that the rows can still be counted."""
        return [name for name in names if self.columns is None or name in self.columns] or list(names[:1])


class Piece(NamedTuple):
    """A part of one file."""

    source: Source
    read: Callable[[], Iterator[Any]]
    size: int  # in memory, roughly
    is_kept: bool = False  # a first pass has stored its rows


class Format(ABC):
    applied: Sequence[pl.Expr] = ()  # the filters of the last request that every row of its pieces has passed

    def __init__(self, sources: list[Source], options: Options) -> None:
        self.sources, self.options = sources, options

    def use_copies(self, copies: Mapping[Source, Source]) -> None:
        """With the same text."""
        self.sources = [copies.get(source, source) for source in self.sources]

    @abstractmethod
    def columns(self) -> list[str] | None:
        """The names, if they can be had without reading everything."""

    @abstractmethod
    def open(self, request: Request) -> tuple[pl.DataFrame | None, list[Piece]]:
        """An empty frame with the chosen columns (None for records), and the pieces to read."""


class Place(Protocol):
    """A part of a file, such as a split, which can tell where in the file one of its rows is."""

    def locate(self, fault: BadLine) -> InputError: ...


def bad_rows(split: Place, first: Callable[[], BadLine], count: int, skip: bool) -> None:
    """Raise for the first of these rows, or count them."""
    if not skip:
        raise split.locate(first())
    running.metrics.rows_skipped += count
    running.metrics.first_skipped = running.metrics.first_skipped or (split, first())


def size_of(split: Split) -> int:
    return (split.source.expanded_size if split.stop is None else split.stop) - split.start


def all_columns(names: dict[Source, list[str]]) -> list[str]:
    """Of several files, in the order in which they first appear. In a file that lacks one, it is null."""
    found = dict.fromkeys(name for own in names.values() for name in own)
    for source, own in names.items():
        for name in (name for name, _ in source.folder_values if own and name in found and name not in own):
            raise InputError(f"{source.name}: {brief(name)} is in its folder's name, but is a column of other files")
    return list(found)


def distinct_names(names: list[str]) -> list[str]:
    """A second `score` is `score_1`."""
    taken, distinct = set(names), dict[str, None]()
    for name in names:
        if name in distinct:
            name = next(new for count in itertools.count(1) if (new := f"{name}_{count}") not in taken)
            taken.add(name)
        distinct[name] = None
    return list(distinct)

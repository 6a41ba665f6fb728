"""The functions that start a dataset. None of them reads anything until an action runs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from .dataset import Dataset
from .errors import InputError, brief, check_choice
from .formats.arrow_types import from_table
from .formats.files import check_format
from .formats.given_types import checked_schema
from .formats.reader import Options
from .io.paths import Paths
from .planning import nodes


def _scan(path: Paths, on_error: str, **options: Any) -> Dataset:
    check_choice("on_error", on_error, ("raise", "skip"))
    paths = tuple(path) if isinstance(path, Iterable) and not isinstance(path, str) else (path,)
    if not paths or not all(isinstance(each, str | os.PathLike) for each in paths):
        raise InputError(f"expected a path or several, not {brief(path)}")
    return Dataset(nodes.Scan(paths, Options(skip_bad_rows=on_error == "skip", **options)))


def read_text(path: Paths, *, encoding: str = "utf-8", on_error: str = "raise") -> Dataset:
    r"""A record for each line, without its line end.

    Parameters
    ----------
    path : str or path, or several
        A file, a folder, a glob, or ``-`` for standard input. It may be compressed, as for `read`.
    encoding : str
    on_error : {"raise", "skip"}
        ``"skip"`` counts bad lines, and warns once.

    Raises
    ------
    InputError
        If `path` is not a path, or `on_error` is unknown. A fault in a file is found when an action runs.

    Examples
    --------
    >>> import mapreduce as mr
    >>> from pathlib import Path
    >>> size = Path("play.txt").write_text("to be\nor not\n")
    >>> mr.read_text("play.txt").collect()
    ['to be', 'or not']
    """
    return _scan(path, on_error, format="text", encoding=encoding)


def read_access_log(path: Paths, *, encoding: str = "utf-8", on_error: str = "raise") -> Dataset:
    r"""A table from Apache's or nginx's common or combined log format.

    The columns are ``host``, ``time`` (in UTC), ``method``, ``url``, ``status``, ``bytes``,
    ``referrer`` and ``agent``. What the log gives as ``-``, or lacks, is null.

    Parameters
    ----------
    path : str or path, or several
        A file, a folder, a glob, or ``-`` for standard input. It may be compressed, as for `read`.
    encoding : str
    on_error : {"raise", "skip"}
        ``"skip"`` counts bad lines, and warns once.

    Raises
    ------
    InputError
        If `path` is not a path, or `on_error` is unknown. A fault in a file is found when an action runs.

    Examples
    --------
    >>> import mapreduce as mr
    >>> from pathlib import Path
    >>> size = Path("access.log").write_text('ann - - [01/Aug/1995:00:00:01 -0400] "GET /a HTTP/1.0" 200 18\n')
    >>> mr.read_access_log("access.log").select("url", "status").collect()
    [{'url': '/a', 'status': 200}]
    """
    return _scan(path, on_error, format="access_log", encoding=encoding)


def read(
    path: Paths,
    *,
    schema: Mapping[str, Any] | None = None,
    format: str | None = None,
    header: bool = True,
    encoding: str = "utf-8",
    on_error: str = "raise",
) -> Dataset:
    r"""A table from CSV, TSV, JSON Lines, Parquet, ORC, Arrow or xlsx files.

    Parameters
    ----------
    path : str or path, or several
        A file, a folder, a glob, or ``-`` for standard input. Text may be gzip, bzip2, xz or zstd.
    schema : dict, optional
        Polars or Python types for some columns. The others get the narrowest type that changes no
        value in any file, so ``007`` stays text.
    format : {"csv", "tsv", "jsonl", "parquet", "orc", "arrow", "xlsx"}, optional
        By default from the name, and otherwise from the first bytes.
    header : bool
        Whether a CSV or TSV file's first row names its columns.
    encoding : str
    on_error : {"raise", "skip"}
        ``"skip"`` counts bad rows, and warns once.

    Raises
    ------
    InputError
        If `path`, `schema`, `format` or `on_error` is not usable. A fault in a file is found when an action runs.

    Examples
    --------
    >>> import mapreduce as mr
    >>> from pathlib import Path
    >>> size = Path("agents.csv").write_text("code,age\n007,37\n")
    >>> mr.read("agents.csv").collect()
    [{'code': '007', 'age': 37}]
    """
    types = None if schema is None else checked_schema(schema)
    return _scan(path, on_error, format=check_format(format), header=header, encoding=encoding, schema=types)


def from_items(items: Any) -> Dataset:
    """A dataset of these records, or of the rows of a Polars, pandas or Arrow table.

    Parameters
    ----------
    items : iterable or table
        It is read now, and held in memory.

    Raises
    ------
    InputError
        If it is text, a mapping, or not iterable.

    Examples
    --------
    >>> import mapreduce as mr
    >>> mr.from_items(range(3)).map(lambda n: n * n).collect()
    [0, 1, 4]
    """
    if isinstance(items, pl.LazyFrame):
        items = items.collect()
    if type(items).__name__ in ("DataFrame", "Table", "RecordBatch"):
        return Dataset(nodes.Items(from_table(items)))
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InputError(f"expected records or a table, not {brief(items)}")
    return Dataset(nodes.Items(list(items)))

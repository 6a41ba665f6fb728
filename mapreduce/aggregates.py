"""Aggregates for `agg` that treat nulls as SQL does. Polars' own may stand beside them."""

from __future__ import annotations

import polars as pl

from .operators.aggregations import Aggregate


def count(column: str | pl.Expr | None = None) -> Aggregate:
    """The number of rows, or of a column's values that are not null.

    Parameters
    ----------
    column : str or Polars expression, optional

    Examples
    --------
    >>> import mapreduce as mr
    >>> import polars as pl
    >>> visits = mr.from_items(pl.DataFrame({"user": ["Ann", "Bob", "Ann"], "seconds": [4, 9, None]}))
    >>> visits.group_by().agg(rows=mr.count(), timed=mr.count("seconds")).collect()
    [{'rows': 3, 'timed': 2}]
    """
    return Aggregate("count", column)


def count_distinct(column: str | pl.Expr) -> Aggregate:
    """The exact number of different values, other than null.

    Parameters
    ----------
    column : str or Polars expression

    Examples
    --------
    >>> import mapreduce as mr
    >>> import polars as pl
    >>> visits = mr.from_items(pl.DataFrame({"user": ["Ann", "Bob", "Ann"], "seconds": [4, 9, None]}))
    >>> visits.group_by().agg(users=mr.count_distinct("user")).collect()
    [{'users': 2}]
    """
    return Aggregate("count_distinct", column)


def sum(column: str | pl.Expr) -> Aggregate:
    """The total, or null if there are no values. An integer total beyond 64 bits is an error.

    Parameters
    ----------
    column : str or Polars expression

    Examples
    --------
    >>> import mapreduce as mr
    >>> import polars as pl
    >>> visits = mr.from_items(pl.DataFrame({"user": ["Ann", "Bob", "Ann"], "seconds": [4, 9, None]}))
    >>> visits.group_by().agg(total=mr.sum("seconds")).collect()
    [{'total': 13}]
    """
    return Aggregate("sum", column)


def mean(column: str | pl.Expr) -> Aggregate:
    """The mean, or null if there are no values.

    Parameters
    ----------
    column : str or Polars expression

    Examples
    --------
    >>> import mapreduce as mr
    >>> import polars as pl
    >>> visits = mr.from_items(pl.DataFrame({"user": ["Ann", "Bob", "Ann"], "seconds": [4, 9, None]}))
    >>> visits.group_by().agg(typical=mr.mean("seconds")).collect()
    [{'typical': 6.5}]
    """
    return Aggregate("mean", column)


def min(column: str | pl.Expr) -> Aggregate:
    """The smallest value, or null if there is none.

    Parameters
    ----------
    column : str or Polars expression

    Examples
    --------
    >>> import mapreduce as mr
    >>> import polars as pl
    >>> visits = mr.from_items(pl.DataFrame({"user": ["Ann", "Bob", "Ann"], "seconds": [4, 9, None]}))
    >>> visits.group_by().agg(shortest=mr.min("seconds")).collect()
    [{'shortest': 4}]
    """
    return Aggregate("min", column)


def max(column: str | pl.Expr) -> Aggregate:
    """The largest value, or null if there is none.

    Parameters
    ----------
    column : str or Polars expression

    Examples
    --------
    >>> import mapreduce as mr
    >>> import polars as pl
    >>> visits = mr.from_items(pl.DataFrame({"user": ["Ann", "Bob", "Ann"], "seconds": [4, 9, None]}))
    >>> visits.group_by().agg(longest=mr.max("seconds")).collect()
    [{'longest': 9}]
    """
    return Aggregate("max", column)

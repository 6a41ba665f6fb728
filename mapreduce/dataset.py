"""`Dataset`: the operations that build a plan, and the actions that run it."""

from __future__ import annotations

import dataclasses
import numbers
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any, Unpack

import polars as pl

from .display.terminal import show
from .errors import InputError, brief, unknown
from .execution.options import ExecutionOptions
from .execution.report import Report
from .imports.extras import require
from .io.paths import PathLike, Paths
from .operators.aggregations import Aggregate
from .operators.expressions import has_windows, parse
from .operators.near_texts import MOST_EDITS, PAIR
from .operators.nesting import OWN
from .operators.python_values import rows_of
from .operators.rewriting import column_in
from .operators.rewriting import named as named_column
from .operators.streaming import Command
from .operators.vectors import METRICS
from .planning import actions, nodes, writes
from .planning.keeping import Keeper

Column = str | pl.Expr
Function = Callable[..., Any]
HOWS = ("inner", "left", "right", "full", "semi", "anti", "cross")
STRATEGIES = ("auto", "sort_merge", "broadcast", "partitioned_hash", "skewed", "map_merge")
MOST_PARTITIONS = 4096
KEPT = f"kept{OWN}"


class Dataset:
    """Python records, or the rows of a table. It is lazy and immutable: each operation gives a new one.

    A row reaches a function as a dict, and dicts can go on to the table operations. Nothing runs until an
    action such as `collect` or `write`, so that is when a bad row or an unknown column is reported. An action
    takes the `ExecutionOptions`. Its result, and its order, is the same for any number of workers.

    Examples
    --------
    >>> import mapreduce as mr
    >>> numbers = mr.from_items(range(5))
    >>> numbers.filter(lambda n: n % 2).map(str).collect()
    ['1', '3']
    """

    def __init__(self, node: nodes.Node, report: Report | None = None) -> None:
        self._node, self._report = node, report  # of the job that persisted it

    def __repr__(self) -> str:
        return f"<Dataset: {type(self._node).__name__.lower()}; see explain()>"

    # Records.

    def map(self, function: Function) -> Dataset:
        """Replace each record with what a function makes of it.

        Parameters
        ----------
        function : function of a record

        Raises
        ------
        InputError
            If `function` cannot be called.

        Examples
        --------
        >>> import mapreduce as mr
        >>> mr.from_items(["to", "not"]).map(len).collect()
        [2, 3]
        """
        return Dataset(nodes.Apply(self._node, "map", _function(function)))

    def flat_map(self, function: Function) -> Dataset:
        """Replace each record with any number of records.

        Parameters
        ----------
        function : function of a record
            Yields the records, or returns them in an iterable.

        Raises
        ------
        InputError
            If `function` cannot be called.

        Examples
        --------
        >>> import mapreduce as mr
        >>> mr.from_items(["to be", "or"]).flat_map(str.split).collect()
        ['to', 'be', 'or']
        """
        return Dataset(nodes.Apply(self._node, "flat_map", _function(function)))

    def filter(self, condition: Function | pl.Expr) -> Dataset:
        """Keep the records for which a condition is true.

        Parameters
        ----------
        condition : function of a record, or Polars expression

        Raises
        ------
        InputError
            If it is neither, or the expression looks at more than one row outside ``over``.

        Examples
        --------
        >>> import mapreduce as mr
        >>> import polars as pl
        >>> mr.from_items([{"n": 1}, {"n": 5}]).filter(pl.col("n") > 2).collect()
        [{'n': 5}]
        """
        if isinstance(condition, pl.Expr):
            if not has_windows(parsed := parse([condition], windows=True)):
                return Dataset(nodes.Filter(self._node, parsed[0]))
            return self.with_columns(**{KEPT: condition}).filter(pl.col(KEPT)).drop(KEPT)
        return Dataset(nodes.Apply(self._node, "filter", _function(condition)))

    def union(self, other: Dataset) -> Dataset:
        """These records and then the other's, repeats and all. Columns are matched by name.

        Parameters
        ----------
        other : Dataset

        Raises
        ------
        InputError
            If `other` is not a dataset.

        Examples
        --------
        >>> import mapreduce as mr
        >>> mr.from_items([1, 2]).union(mr.from_items([2])).collect()
        [1, 2, 2]
        """
        return Dataset(nodes.Union(self._node, plan_of(other)))

    def map_batches(self, function: Callable[[pl.DataFrame], pl.DataFrame]) -> Dataset:
        """Replace each batch of rows with what a function makes of it. Where one batch ends is not defined.

        Parameters
        ----------
        function : function of a Polars frame
            Returns a Polars frame.

        Raises
        ------
        InputError
            If `function` cannot be called.

        Examples
        --------
        >>> import mapreduce as mr
        >>> mr.from_items([{"n": 1}, {"n": 5}]).map_batches(lambda frame: frame * 2).collect()
        [{'n': 2}, {'n': 10}]
        """
        return Dataset(nodes.MapBatches(self._node, _function(function)))

    def map_partitions(self, function: Callable[[Iterator[Any]], Iterable[Any]]) -> Dataset:
        """Replace all the records of each task with any others. It is the place for set-up, such as a connection.

        Parameters
        ----------
        function : function of an iterator of records
            Yields the records, or returns them in an iterable. Where one task's records end is not defined.

        Raises
        ------
        InputError
            If `function` cannot be called.

        Examples
        --------
        >>> import mapreduce as mr
        >>> def with_lengths(words):
        ...     lengths = {"to": 2}  # made once for each task
        ...     yield from (lengths.get(word) for word in words)
        >>> mr.from_items(["to", "be"]).map_partitions(with_lengths).collect()
        [2, None]
        """
        return Dataset(nodes.Apply(self._node, "map_partitions", _function(function, or_command=True)))

    def limit(self, n: int) -> Dataset:
        """The first records. Tasks stop, or never start, once there are enough.

        Parameters
        ----------
        n : int
            How many, at most.

        Raises
        ------
        InputError
            If `n` is negative or not a whole number.

        Examples
        --------
        >>> import mapreduce as mr
        >>> mr.from_items(range(100)).limit(2).collect()
        [0, 1]
        """
        node, count = self._node, _count(n, "limit")
        is_sort = isinstance(node, nodes.Sort) and (node.limit is None or node.limit > count)
        return Dataset(dataclasses.replace(node, limit=count) if is_sort else nodes.Limit(node, count))  # type: ignore[call-arg]

    def sample(self, fraction: float, seed: int = 0) -> Dataset:
        """Keep each record with this chance. The same input, seed and ``memory`` give the same ones.

        Parameters
        ----------
        fraction : float
            From 0 to 1.
        seed : int

        Raises
        ------
        InputError
            If `fraction` is not from 0 to 1, or `seed` is not a whole number.

        Examples
        --------
        >>> import mapreduce as mr
        >>> 400 < mr.from_items(range(1000)).sample(0.5).count() < 600
        True
        """
        if not (isinstance(fraction, numbers.Real) and 0 <= fraction <= 1 and isinstance(seed, numbers.Integral)):
            raise InputError(
                f"sample needs a fraction from 0 to 1 and a whole seed, not {brief(fraction)} and {brief(seed)}"
            )
        return Dataset(nodes.Sample(self._node, float(fraction), int(seed) % 2**64))

    def map_reduce(
        self,
        mapper: Function,
        reducer: Function,
        *,
        combiner: Function | None = None,
        sort_by: Function | None = None,
        partitioner: Callable[[Any, int], int] | None = None,
        partitions: int | None = None,
    ) -> Dataset:
        """The classic job. Within a partition, keys are reduced in order. Its first three functions may be a `command`.

        Parameters
        ----------
        mapper : function of a record
            Yields ``(key, value)``. A key is text, a number, a date, None, or a tuple of those.
        reducer : function of a key and its values
            Yields any records. The values are a stream that can be read once, in input order.
        combiner : function of a key and some of its values, optional
            Yields ``(key, value)`` before the shuffle. It may run on its own output.
        sort_by : function of a value, optional
            Orders each key's values. Ties keep their input order.
        partitioner : function of a key and the number of partitions, optional
        partitions : int, optional
            By default chosen from the input's size, or 1 if the reducer is a command.

        Raises
        ------
        InputError
            If a function cannot be called, or `partitions` is not from 1 to 4096.

        Examples
        --------
        >>> import mapreduce as mr
        >>> def words(line):
        ...     for word in line.split():
        ...         yield word, 1
        >>> def total(word, counts):
        ...     yield word, sum(counts)
        >>> mr.from_items(["to be or", "not to be"]).map_reduce(words, total, combiner=total).collect()
        [('be', 2), ('not', 1), ('or', 1), ('to', 2)]
        """
        if partitions is not None and not (isinstance(partitions, int) and 0 < partitions <= MOST_PARTITIONS):
            raise InputError(f"partitions must be a whole number from 1 to {MOST_PARTITIONS}, not {brief(partitions)}")
        main = (_function(each, or_command=True) for each in (mapper, reducer))
        optional = (None if x is None else _function(x, x is combiner) for x in (combiner, sort_by, partitioner))
        return Dataset(nodes.MapReduce(self._node, (*main, *optional), partitions))

    # Tables.

    def select(self, *columns: Column, **named: Any) -> Dataset:
        """Keep just these columns.

        Parameters
        ----------
        *columns : str or Polars expression
            An expression must work on each row by itself, or on the rows of a key with ``over``. Such a window may
            change the order of the rows.
        **named : str or Polars expression
            The same, under new names.

        Raises
        ------
        InputError
            If no column is given, or an expression looks at more than one row.

        Examples
        --------
        >>> import mapreduce as mr
        >>> import polars as pl
        >>> mr.from_items([{"a": 1, "b": 2}]).select("a", twice=pl.col("b") * 2).collect()
        [{'a': 1, 'twice': 4}]
        """
        return Dataset(nodes.Compute(self._node, _some(parse(columns, named, windows=True), "select"), False))

    def with_columns(self, *columns: Column, **named: Any) -> Dataset:
        """Add or replace columns, and keep the others.

        Parameters
        ----------
        *columns, **named
            As for `select`.

        Raises
        ------
        InputError
            If no column is given, or an expression looks at more than one row.

        Examples
        --------
        >>> import mapreduce as mr
        >>> import polars as pl
        >>> mr.from_items([{"a": 1}]).with_columns(b=pl.col("a") + 1).collect()
        [{'a': 1, 'b': 2}]
        """
        return Dataset(nodes.Compute(self._node, _some(parse(columns, named, windows=True), "with_columns"), True))

    def rename(self, mapping: Mapping[str, str]) -> Dataset:
        """Give some columns other names.

        Parameters
        ----------
        mapping : dict
            From the old names to the new.

        Raises
        ------
        InputError
            If it is not a mapping of names.

        Examples
        --------
        >>> import mapreduce as mr
        >>> mr.from_items([{"a": 1, "b": 2}]).rename({"a": "first"}).collect()
        [{'first': 1, 'b': 2}]
        """
        if not isinstance(mapping, Mapping):
            raise InputError(f"rename needs a dict from old names to new, not {brief(mapping)}")
        return Dataset(
            nodes.Rename(self._node, dict(zip(_names([*mapping]), _names([*mapping.values()]), strict=True)))
        )

    def drop(self, *columns: str | Sequence[str]) -> Dataset:
        """Keep all the columns but these.

        Parameters
        ----------
        *columns : str

        Raises
        ------
        InputError
            If no column is given, or one is not a name.

        Examples
        --------
        >>> import mapreduce as mr
        >>> mr.from_items([{"a": 1, "b": 2}]).drop("a").collect()
        [{'b': 2}]
        """
        return Dataset(nodes.Drop(self._node, _some(tuple(name for each in columns for name in _names(each)), "drop")))

    def explode(self, column: str) -> Dataset:
        """A row for each item of a column of lists. As in Polars, an empty list gives none, and a null gives one.

        Parameters
        ----------
        column : str

        Raises
        ------
        InputError
            If it is not a name.

        Examples
        --------
        >>> import mapreduce as mr
        >>> mr.from_items([{"id": 1, "tags": ["a", "b"]}]).explode("tags").collect()
        [{'id': 1, 'tags': 'a'}, {'id': 1, 'tags': 'b'}]
        """
        return Dataset(nodes.Explode(self._node, _name(column, "explode's column")))

    def unnest(self, column: str) -> Dataset:
        """Replace a column of structs with a column for each field.

        Parameters
        ----------
        column : str

        Raises
        ------
        InputError
            If it is not a name.

        Examples
        --------
        >>> import mapreduce as mr
        >>> mr.from_items([{"at": {"x": 1, "y": 2}}]).unnest("at").collect()
        [{'x': 1, 'y': 2}]
        """
        return Dataset(nodes.Unnest(self._node, _name(column, "unnest's column")))

    def sort(self, *by: Column, descending: bool | Sequence[bool] = False) -> Dataset:
        """Put all rows in order. Nulls come last, and ties keep their order.

        Parameters
        ----------
        *by : str or Polars expression
        descending : bool, or one for each column

        Raises
        ------
        InputError
            If no column is given, or `descending` has the wrong length.

        Examples
        --------
        >>> import mapreduce as mr
        >>> mr.from_items([{"n": 1}, {"n": None}, {"n": 5}]).sort("n", descending=True).collect()
        [{'n': 5}, {'n': 1}, {'n': None}]
        """
        keys = _some(parse(by), "sort")
        ways = tuple(map(bool, descending)) if isinstance(descending, Sequence) else (bool(descending),) * len(keys)
        if len(ways) != len(keys):
            raise InputError(f"descending needs one value, or one for each of the {len(keys)} columns")
        return Dataset(nodes.Sort(self._node, keys, ways, None))

    def top(self, n: int, by: Column | Sequence[Column]) -> Dataset:
        """The largest rows, largest first. Nulls come last, and ties keep their order.

        Parameters
        ----------
        n : int
            How many, at most.
        by : str or Polars expression, or several

        Raises
        ------
        InputError
            If `n` is negative or not a whole number, or no column is given.

        Examples
        --------
        >>> import mapreduce as mr
        >>> mr.from_items([{"n": 1}, {"n": 5}, {"n": 3}]).top(2, by="n").collect()
        [{'n': 5}, {'n': 3}]
        """
        keys = _some(parse([by]), "top")
        return Dataset(nodes.Sort(self._node, keys, (True,) * len(keys), _count(n, "top")))

    def distinct(
        self,
        *columns: Column,
        approximate: bool = False,
        keep: str | None = None,
        order_by: str | Sequence[str] | None = None,
    ) -> Dataset:
        """The different combinations of some columns, as SQL's ``SELECT DISTINCT`` gives; or a whole row for each.

        Parameters
        ----------
        *columns : str or Polars expression
            By default all. Without `keep`, the result has only these.
        approximate : bool
            Use a Bloom filter in place of a table or a sort. No row is then repeated, but up to 1% may be missing.
        keep : {"first", "last"}, optional
            Give this whole row for each combination: by `order_by`, or else in the order of the input.
        order_by : str or several, optional
            A null there is chosen only if there is nothing else. By itself it means ``keep="first"``.

        Raises
        ------
        InputError
            If an expression looks at more than one row, or `keep` is unknown or comes with `approximate`.

        Examples
        --------
        >>> import mapreduce as mr
        >>> mr.from_items([{"a": 1, "b": 2}, {"a": 1, "b": 3}]).distinct("a").collect()
        [{'a': 1}]
        >>> mr.from_items([{"a": 1, "b": 2}, {"a": 1, "b": 3}]).distinct("a", keep="last").collect()
        [{'a': 1, 'b': 3}]
        """
        if keep is None and order_by is None:
            return Dataset(nodes.Distinct((self.select(*columns) if columns else self)._node, approximate))
        if keep not in (None, "first", "last") or approximate:
            raise InputError(
                "keep cannot go with approximate" if approximate else unknown("keep", keep, ("first", "last"))
            )
        given = [*(keys := parse(columns)), *parse([] if order_by is None else [order_by])]
        names = [f"key {at}{OWN}" if (name := column_in(each)) is None else name for at, each in enumerate(given)]
        made = {name: each for name, each in zip(names, given, strict=True) if column_in(each) is None}
        parts = (tuple(dict.fromkeys(own)) for own in (names[: len(keys)], names[len(keys) :]))
        kept = Dataset(
            nodes.Distinct((self.with_columns(**made) if made else self)._node, False, keep or "first", *parts)
        )
        return kept.drop(*made) if made else kept

    def sessionize(self, key: str | Sequence[str], time: str, gap: timedelta) -> Dataset:
        """Add the column ``session``, which counts from 0 within each key.

        Parameters
        ----------
        key : str or several
            The columns that say whose row it is.
        time : str
            A column of datetimes, ISO 8601 text or seconds.
        gap : timedelta
            A longer pause starts the next session.

        Raises
        ------
        InputError
            If `gap` is negative or not a timedelta, or `key` or `time` is not a name.

        Examples
        --------
        >>> import mapreduce as mr
        >>> from datetime import timedelta
        >>> clicks = mr.from_items([{"user": "Ann", "at": at} for at in (0, 30, 500)])
        >>> clicks.sessionize("user", "at", timedelta(minutes=1)).to_polars()["session"].to_list()
        [0, 0, 1]
        """
        if not isinstance(gap, timedelta) or gap < timedelta(0):
            raise InputError(f"gap must be a timedelta that is not negative, not {brief(gap)}")
        return Dataset(nodes.Sessionize(self._node, _some(_names(key), "sessionize"), _name(time, "time"), gap))

    def group_by(self, *keys: Column, **named: Any) -> Groups:
        """Group the rows, for `Groups.agg`. A null key is a group too, and with no keys there is one group.

        Parameters
        ----------
        *keys, **named
            As the columns of `select`.

        Raises
        ------
        InputError
            If an expression looks at more than one row.

        Examples
        --------
        >>> import mapreduce as mr
        >>> import polars as pl
        >>> numbers = mr.from_items([{"n": 1}, {"n": 2}, {"n": 3}])
        >>> numbers.group_by(odd=pl.col("n") % 2).agg(total=mr.sum("n")).sort("odd").collect()
        [{'odd': 0, 'total': 2}, {'odd': 1, 'total': 4}]
        """
        return Groups(self._node, parse(keys, named))

    def agg(self, *results: pl.Expr, **named: Aggregate | pl.Expr) -> Dataset:
        """One row, of aggregates of the whole table.

        Parameters
        ----------
        *results, **named
            As for `Groups.agg`.

        Raises
        ------
        InputError
            If there is no result, or one is not an aggregate.

        Examples
        --------
        >>> import mapreduce as mr
        >>> import polars as pl
        >>> mr.from_items([{"n": 1}, {"n": 5}]).agg(pl.col("n").sum(), rows=pl.len()).collect()
        [{'n': 6, 'rows': 2}]
        """
        return self.group_by().agg(*results, **named)

    def join(
        self,
        other: Dataset,
        on: str | Sequence[str] | None = None,
        *,
        left_on: str | Sequence[str] | None = None,
        right_on: str | Sequence[str] | None = None,
        how: str = "inner",
        strategy: str = "auto",
        hot_keys: Iterable[Any] | None = None,
    ) -> Dataset:
        """Join where keys are equal. A null key matches nothing, and a clashing name gets ``_right``.

        Parameters
        ----------
        other : Dataset
            The right side.
        on : str or several, optional
            The columns that both sides have.
        left_on, right_on : str or several, optional
            Instead, if their names differ. The right side's are left out of the result, except in a full join.
        how : {"inner", "left", "right", "full", "semi", "anti", "cross"}
            A cross join has no key, and gives every pair.
        strategy : {"auto", "broadcast", "partitioned_hash", "sort_merge", "skewed", "map_merge"}
            ``"auto"`` chooses from sizes, layout and a sample. `explain` says why.
        hot_keys : iterable, optional
            The keys for a skewed join to spread, instead of those that a sample finds. With several keys, tuples.

        Raises
        ------
        InputError
            If `how` or `strategy` is unknown, the keys do not pair up, or the strategy cannot use `hot_keys`.

        Examples
        --------
        >>> import mapreduce as mr
        >>> people = mr.from_items([{"id": 1, "name": "Ann"}, {"id": 2, "name": "Bob"}])
        >>> people.join(mr.from_items([{"id": 2, "age": 40}]), on="id").collect()
        [{'id': 2, 'name': 'Bob', 'age': 40}]
        """
        for what, value, choices in (("join", how, HOWS), ("strategy", strategy, STRATEGIES)):
            if value not in choices:
                raise InputError(unknown(what, value, choices))
        if hot_keys is not None and (strategy not in ("auto", "skewed") or isinstance(hot_keys, str)):
            raise InputError('hot_keys must be a list, and is only for strategy="skewed"')
        hot = None if hot_keys is None else list(hot_keys)
        plan, (mine, theirs) = plan_of(other), _join_keys(on, left_on, right_on, how)
        if how == "cross" and (strategy not in ("auto", "broadcast") or hot is not None):
            raise InputError("a cross join has no key, so it is always a broadcast")
        if how != "full" or on is not None:
            return Dataset(nodes.Join(self._node, plan, mine, theirs, how, strategy, hot))
        keys = tuple(f"{name}{OWN}" for name in mine)
        left, right = (side._with_keys_as(own, keys) for side, own in ((self, mine), (other, theirs)))
        return Dataset(nodes.Join(left._node, right._node, keys, keys, how, strategy, hot)).drop(*keys)

    def nearest(self, other: Dataset, on: str | Sequence[str], k: int = 1, metric: str = "euclidean") -> Dataset:
        """Join each row to the rows of the other side whose vectors are nearest, nearest first, with ``distance``.

        It is exact. A null vector is near nothing, and a clashing name gets ``_right``.

        Parameters
        ----------
        other : Dataset
        on : str or several
            On both sides: a column of lists of numbers, or several columns of numbers.
        k : int
            How many for each row, at most.
        metric : {"euclidean", "cosine", "haversine"}
            The last takes latitude and longitude in degrees, and gives kilometres.

        Raises
        ------
        InputError
            If `k` is not above 0, or `metric` is unknown. Vectors that are not alike are found when an action runs.

        Examples
        --------
        >>> import mapreduce as mr
        >>> shops = mr.from_items([{"shop": "a", "at": [0, 0]}, {"shop": "b", "at": [3, 5]}])
        >>> mr.from_items([{"at": [3, 4]}]).nearest(shops, on="at").collect()
        [{'at': [3, 4], 'shop': 'b', 'at_right': [3, 5], 'distance': 1.0}]
        """
        if metric not in METRICS:
            raise InputError(unknown("metric", metric, METRICS))
        if not (isinstance(k, numbers.Integral) and k > 0):
            raise InputError(f"k must be a whole number above 0, not {brief(k)}")
        return Dataset(nodes.Nearest(self._node, plan_of(other), _some(_names(on), "nearest"), int(k), metric))

    def fuzzy_join(self, other: Dataset, on: str, max_edits: int = 1) -> Dataset:
        """Join every pair of rows whose texts are within some edits of each other, with ``edits``.

        It is exact. An edit adds, drops or changes one character, and case counts. A null matches nothing, and a
        clashing name gets ``_right``.

        Parameters
        ----------
        other : Dataset
        on : str
            A column of text on both sides.
        max_edits : int
            From 0 to 16.

        Raises
        ------
        InputError
            If `on` is not a name, or `max_edits` is out of range.

        Examples
        --------
        >>> import mapreduce as mr
        >>> known = mr.from_items([{"name": "Anna"}, {"name": "Bob"}])
        >>> mr.from_items([{"name": "Ana"}]).fuzzy_join(known, on="name").collect()
        [{'name': 'Ana', 'name_right': 'Anna', 'edits': 1}]
        """
        if not (isinstance(max_edits, numbers.Integral) and 0 <= max_edits <= MOST_EDITS):
            raise InputError(f"max_edits must be a whole number from 0 to {MOST_EDITS}, not {brief(max_edits)}")
        text, (mine, theirs, edits) = named_column(_name(on, "fuzzy_join's on")), PAIR
        texts = (side.distinct(text)._node for side in (self, Dataset(plan_of(other))))
        pairs = Dataset(nodes.NearTexts(*texts, max_edits=int(max_edits))).distinct()
        left, right = (
            side.with_columns(text.cast(pl.String).alias(key)) for side, key in ((self, mine), (other, theirs))
        )
        joined = left.join(pairs, mine).join(right, theirs).with_columns(named_column(edits).alias(KEPT))
        return joined.drop(*PAIR).rename({KEPT: "edits"})

    def _with_keys_as(self, keys: Sequence[str], copies: Sequence[str]) -> Dataset:
        """The copies take over any partitioning by the keys."""
        pairs = list(zip(keys, copies, strict=True))
        return self.with_columns(*(named_column(key) for key in keys), *(named_column(a).alias(b) for a, b in pairs))

    # Actions.

    def run(self, **execution: Unpack[ExecutionOptions]) -> actions.Results:
        """Run the job. Gives an iterable of the records, which need not fit in memory, with a ``report``.

        Parameters
        ----------
        **execution
            Where, and with how much, the work is done. See `ExecutionOptions`.

        Raises
        ------
        InputError
            If an input, a column's name or an option is not usable.
        ProgramError
            If one of the job's functions or expressions fails.

        Examples
        --------
        >>> import mapreduce as mr
        >>> results = mr.from_items([1, 2]).map(str).run()
        >>> list(results), results.report.rows
        (['1', '2'], 2)
        """
        return actions.run(self._node, execution)

    def collect(self, **execution: Unpack[ExecutionOptions]) -> list[Any]:
        """Run the job, and give its records as a list. A row is a dict.

        Parameters
        ----------
        **execution
            Where, and with how much, the work is done. See `ExecutionOptions`.

        Raises
        ------
        InputError
            If an input, a column's name or an option is not usable.
        ProgramError
            If one of the job's functions or expressions fails.

        Examples
        --------
        >>> import mapreduce as mr
        >>> mr.from_items([1, 2]).map(str).collect(workers=0)
        ['1', '2']
        """
        return list(self.run(**execution))

    def to_polars(self, **execution: Unpack[ExecutionOptions]) -> pl.DataFrame:
        """Run the job, and give a table. A pair becomes ``key`` and ``value``, and a single value ``value``.

        Parameters
        ----------
        **execution
            Where, and with how much, the work is done. See `ExecutionOptions`.

        Raises
        ------
        InputError
            If an input, a column's name or an option is not usable.
        ProgramError
            If one of the job's functions or expressions fails.

        Examples
        --------
        >>> import mapreduce as mr
        >>> mr.from_items([("to", 2)]).to_polars().to_dicts()
        [{'key': 'to', 'value': 2}]
        """
        return actions.to_polars(self._node, execution)

    def to_arrow(self, **execution: Unpack[ExecutionOptions]) -> Any:
        """`to_polars` as a `pyarrow.Table`.

        Parameters
        ----------
        **execution
            Where, and with how much, the work is done. See `ExecutionOptions`.

        Raises
        ------
        InputError
            If an input, a column's name or an option is not usable.
        ProgramError
            If one of the job's functions or expressions fails.

        Examples
        --------
        >>> import mapreduce as mr
        >>> mr.from_items([{"n": 1}]).to_arrow().to_pydict()
        {'n': [1]}
        """
        return self.to_polars(**execution).to_arrow()

    def to_pandas(self, **execution: Unpack[ExecutionOptions]) -> Any:
        """`to_polars` as a pandas table.

        Parameters
        ----------
        **execution
            Where, and with how much, the work is done. See `ExecutionOptions`.

        Raises
        ------
        InputError
            If an input, a column's name or an option is not usable.
        ProgramError
            If one of the job's functions or expressions fails.
        ImportError
            If pandas is not installed. The ``formats`` extra has it.

        Examples
        --------
        >>> import mapreduce as mr
        >>> mr.from_items([{"n": 1}]).to_pandas()["n"].tolist()
        [1]
        """
        require("pandas", "to_pandas", "formats")
        return self.to_polars(**execution).to_pandas()

    def count(self, **execution: Unpack[ExecutionOptions]) -> int:
        """Run the job, and give the number of records.

        Parameters
        ----------
        **execution
            Where, and with how much, the work is done. See `ExecutionOptions`.

        Raises
        ------
        InputError
            If an input, a column's name or an option is not usable.
        ProgramError
            If one of the job's functions or expressions fails.

        Examples
        --------
        >>> import mapreduce as mr
        >>> mr.from_items(range(5)).count()
        5
        """
        return actions.count(self._node, execution)

    def show(self, n: int = 10, **execution: Unpack[ExecutionOptions]) -> None:
        """Print the first rows as a table.

        Parameters
        ----------
        n : int
            How many, at most.
        **execution
            Where, and with how much, the work is done. See `ExecutionOptions`.

        Raises
        ------
        InputError
            If an input, a column's name or an option is not usable.
        ProgramError
            If one of the job's functions or expressions fails.

        Examples
        --------
        >>> import mapreduce as mr
        >>> mr.from_items([{"n": 10}, {"n": 20}]).show(1)
         n
        10
        """
        table = self.limit(n).to_polars(**execution)
        show(table.columns, list(rows_of(table, named=False)))

    @property
    def schema(self) -> pl.Schema:
        """The columns' names and types. It may read the inputs, but runs no job and calls none of your functions.

        Raises
        ------
        InputError
            If they depend on a function of yours, or an input or a column's name is not usable.

        Examples
        --------
        >>> import mapreduce as mr
        >>> dict(mr.from_items([{"n": 1}]).schema)
        {'n': Int64}
        """
        return actions.schema(self._node)

    def persist(
        self, path: PathLike | None = None, *, depends_on: Paths = (), **execution: Unpack[ExecutionOptions]
    ) -> Dataset:
        """Run the job now, and give a dataset that reads its result. That is freed with the dataset, or kept at a path.

        Parameters
        ----------
        path : str or path, optional
            A folder that keeps the result, with its counters, for later processes. They compute only what has changed,
            as under `write`'s ``if_changed``. If the job has no shuffle, each input file is kept apart.
        depends_on : str or path, or several
            As for `write`.
        **execution
            Where, and with how much, the work is done. See `ExecutionOptions`.

        Raises
        ------
        InputError
            If an input, a column's name or an option is not usable, or the folder holds anything else.
        ProgramError
            If one of the job's functions or expressions fails.

        Examples
        --------
        >>> import mapreduce as mr
        >>> squares = mr.from_items([1, 2, 3]).map(lambda n: n * n).persist()
        >>> squares.collect(), squares.map(str).collect()
        ([1, 4, 9], ['1', '4', '9'])
        >>> mr.from_items([1, 2, 3]).map(abs).persist("kept").collect()
        [1, 2, 3]
        """
        if path is not None:
            return Dataset(*Keeper(self._node, path, _paths(depends_on), execution).persist())
        if depends_on:
            raise InputError("depends_on is only for persist with a path")
        return Dataset(*actions.persist(self._node, execution))

    def explain(self, path: PathLike | None = None, **execution: Unpack[ExecutionOptions]) -> str:
        """The stages, and the reason for each choice. It reads the inputs, but calls none of your functions.

        Parameters
        ----------
        path : str or path, optional
            Where this job writes with ``if_changed``, or is persisted. The first line then says whether it would run
            again, with the same arguments as last time, and why.
        **execution
            Where, and with how much, the work is done. See `ExecutionOptions`.

        Raises
        ------
        InputError
            If an input, a column's name or an option is not usable.

        Examples
        --------
        >>> import mapreduce as mr
        >>> import polars as pl
        >>> small = mr.from_items(pl.DataFrame({"id": [1, 2]}))
        >>> "broadcast" in small.join(small, on="id").explain()
        True
        >>> report = small.write("small.csv", if_changed=True)
        >>> small.explain("small.csv")
        'small.csv is up to date'
        """
        return writes.explain(self._node, None if path is None else writes.last_at(path), execution)

    def write(
        self,
        path: PathLike,
        partition_by: str | Sequence[str] | None = None,
        bucket_by: str | None = None,
        compression: str | None = None,
        *,
        format: str | None = None,
        replace: str = "all",
        if_changed: bool = False,
        depends_on: Paths = (),
        **execution: Unpack[ExecutionOptions],
    ) -> Report:
        """Run the job, and write one file or a folder of parts. It appears whole or not at all.

        Parameters
        ----------
        path : str or path
            One file if the name has a format's suffix, and otherwise a folder, or one partition such as ``out/day=3``.
            It replaces a file, or a folder that a job wrote, but never one of its own inputs.
        partition_by : str or several, optional
            A folder for each value, named as in ``day=3``.
        bucket_by : str, optional
            Hash and sort by this column, so that joins and groups on it need no shuffle.
        compression : str, optional
            For text, gzip, bzip2, xz or zstd; by default as the name says.
        format : {"parquet", "csv", "tsv", "jsonl", "text", "orc", "arrow"}, optional
            Of a folder's parts; by default Parquet.
        replace : {"all", "partitions"}
            ``"partitions"`` replaces only those that the job has rows for, and keeps the rest.
        if_changed : bool
            Do nothing if the output is whole, and the inputs, the plan and the code are as they were.
            A file that the code reads with ``open`` is an input.
        depends_on : str or path, or several
            More files, folders or patterns to count as inputs.
        **execution
            Where, and with how much, the work is done. See `ExecutionOptions`.

        Raises
        ------
        InputError
            If the path may not be replaced, the arguments conflict, or an input or option is not usable.
        ProgramError
            If one of the job's functions or expressions fails.

        Examples
        --------
        >>> import mapreduce as mr
        >>> mr.from_items([{"day": 3, "views": 10}]).write("views.csv").rows
        1
        >>> job = mr.read("views.csv")
        >>> [job.write("days", "day", replace="partitions", if_changed=True).up_to_date for _ in range(2)]
        [False, True]
        """
        key = None if bucket_by is None else _name(bucket_by, "bucket_by")
        layout = _names(partition_by or ()), key, format, compression, replace
        return writes.Table(path, if_changed, _paths(depends_on), *layout).write(self._node, execution)

    def write_store(
        self,
        path: PathLike,
        key: str | Sequence[str],
        *,
        update: bool = False,
        delete: str | None = None,
        if_changed: bool = False,
        depends_on: Paths = (),
        **execution: Unpack[ExecutionOptions],
    ) -> Report:
        """Run the job, and write a folder that `Store` opens as a mapping from each key to its row.

        Parameters
        ----------
        path : str or path
            The folder. It replaces one that a job wrote.
        key : str or several
            The columns to look rows up by.
        update : bool
            Keep the store's other rows, and replace only those with the same key. If there is no store, one is made.
        delete : str, optional
            A column of bools, which is not stored. A row where it is true removes its key.
        if_changed, depends_on
            As for `write`.
        **execution
            Where, and with how much, the work is done. See `ExecutionOptions`.

        Raises
        ------
        InputError
            If a key is repeated, the path may not be replaced, or an input or option is not usable.
        ProgramError
            If one of the job's functions or expressions fails.

        Examples
        --------
        >>> import mapreduce as mr
        >>> report = mr.from_items([{"id": 7, "name": "Ann"}]).write_store("people", key="id")
        >>> report = mr.from_items([{"id": 8, "name": "Bob"}]).write_store("people", key="id", update=True)
        >>> [person["name"] for person in mr.Store("people").values()]
        ['Ann', 'Bob']
        """
        keys, marks = _some(_names(key), "a store's key"), None if delete is None else _name(delete, "delete")
        return writes.KeyedStore(path, if_changed, _paths(depends_on), keys, update, marks).write(self._node, execution)


class Groups:
    """What `Dataset.group_by` gives. Call `agg` on it.

    Examples
    --------
    >>> import mapreduce as mr
    >>> groups = mr.from_items([{"user": "Ann"}, {"user": "Ann"}]).group_by("user")
    >>> groups.agg(visits=mr.count()).collect()
    [{'user': 'Ann', 'visits': 2}]
    """

    def __init__(self, child: nodes.Node, keys: list[pl.Expr]) -> None:
        self._child, self._keys = child, keys

    def agg(self, /, *results: pl.Expr, **named: Aggregate | pl.Expr) -> Dataset:
        """A row for each group: its keys, and then these results.

        Parameters
        ----------
        *results : Polars expression
            Any aggregation, such as ``pl.len()`` or ``pl.col("x").median()``.
        **named : Polars expression, or `count`, `count_distinct`, `sum`, `mean`, `min` or `max`
            Each becomes a column of that name.

        Raises
        ------
        InputError
            If a result is none of those, or there is neither a key nor a result.

        Examples
        --------
        >>> import mapreduce as mr
        >>> visits = mr.from_items([{"user": "Ann", "seconds": 4}, {"user": "Ann", "seconds": 9}])
        >>> visits.group_by("user").agg(visits=mr.count(), longest=mr.max("seconds")).collect()
        [{'user': 'Ann', 'visits': 2, 'longest': 9}]
        """
        listed = [each for result in results for each in (result if isinstance(result, list | tuple) else [result])]
        made = [*map(_aggregation, listed), *(_aggregation(result, name) for name, result in named.items())]
        _some([*self._keys, *made], "agg")
        return Dataset(nodes.Group(self._child, self._keys, made))


def _aggregation(given: Any, name: str | None = None) -> Aggregate | pl.Expr:
    if isinstance(given, pl.Expr | str):
        return parse((), {name: given}, groups=True)[0] if name is not None else parse([given], groups=True)[0]
    if not isinstance(given, Aggregate):
        where = "a result" if name is None else f"{name}="
        raise InputError(f"{where} must be a Polars aggregation, or mr.count, mr.sum or their kin, not {brief(given)}")
    if name is None:
        raise InputError(f"mr.{given.function} needs a name, as in agg(total=mr.{given.function}(...))")
    return Aggregate(given.function, None if given.column is None else parse([given.column])[0], name)


def _join_keys(on: Any, left_on: Any, right_on: Any, how: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    given = [each is not None for each in (on, left_on, right_on)]
    if how == "cross":
        if any(given):
            raise InputError("a cross join takes no keys: filter its result, or use another kind of join")
        return (), ()
    if given not in ([True, False, False], [False, True, True]):
        raise InputError('a join needs either on=, or both left_on= and right_on=, or how="cross"')
    left, right = (_some(_names(on if each is None else each), "a join") for each in (left_on, right_on))
    if not len(left) == len(set(left)) == len(right) == len(set(right)):
        raise InputError(f"the keys must pair up, each once, and {brief(list(left))} and {brief(list(right))} do not")
    return left, right


def _count(given: Any, operation: str) -> int:
    if not isinstance(given, numbers.Integral) or given < 0:
        raise InputError(f"{operation} needs a count of 0 or more, not {brief(given)}")
    return int(given)


def _paths(given: Paths) -> tuple[str, ...]:
    paths = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(each, str | os.PathLike) for each in paths):
        raise InputError(f"depends_on needs a path or several, not {brief(given)}")
    return tuple(os.fspath(each) for each in paths)


def _function(given: Any, or_command: bool = False) -> Function:
    if isinstance(given, Command) and not or_command:
        raise InputError("a command can be a mapper, a combiner or a reducer, or the function of map_partitions")
    if not callable(given):
        raise InputError(f"expected a function, not {brief(given)}")
    return given


def report_of(dataset: Dataset) -> Report | None:
    """That of the job that persisted it."""
    return dataset._report


def plan_of(other: Any) -> nodes.Node:
    if not isinstance(other, Dataset):
        raise InputError(f"expected a Dataset, not {brief(type(other))}: from_items makes one")
    return other._node


def _some(items: Any, operation: str) -> Any:
    if not items:
        raise InputError(f"{operation} needs at least one column")
    return items


def _names(given: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(_name(each, "a column") for each in (given if isinstance(given, list | tuple) else [given]))


def _name(given: Any, what: str) -> str:
    name = given[0] if isinstance(given, list | tuple) and len(given) == 1 else given
    if not isinstance(name, str):
        raise InputError(f"{what} must be the name of one column, not {brief(given)}")
    return name

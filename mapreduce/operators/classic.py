"""The two halves of a classic job: map, combine, partition and spill; then merge and reduce."""

from __future__ import annotations

import itertools
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ..errors import Error, ProgramError, blame, brief
from ..execution.budget import Budget, footprint, mean_footprint
from ..execution.metrics import running
from ..shuffle.map_output import MapOutput, Run
from ..shuffle.spills import Spill
from .keys import in_order, stable_hash
from .records import USER_ERRORS, Records, UserFunction, at_record, batched, name_of
from .runs import SortKey, merge_runs, write_run
from .streaming import Command

Table = defaultdict[Any, list[Any]]
BYTES_PER_KEY = 180  # its list, and its place in the dict
MOST_PAIRS_UNWEIGHED = 1 << 13


@dataclass(frozen=True)
class Functions:
    mapper: UserFunction
    reducer: UserFunction
    combiner: UserFunction | None
    sort_by: UserFunction | None
    partitioner: UserFunction | None

    def sort_key(self) -> SortKey:
        if self.sort_by is None:
            return None
        function = self.sort_by.get()

        def sort_key(value: Any) -> Any:
            try:
                return function(value)
            except USER_ERRORS as error:
                raise at_record(error, function, value, "value") from error

        return sort_key


def _hint(error: BaseException, function: Any) -> BaseException:
    """An exception with no frame of the user's came from taking apart what the function gave."""
    if error.__traceback__ and error.__traceback__.tb_next is None:
        return type(error)(f"{name_of(function)} must yield (key, value) pairs, with a hashable key: {error}")
    return error


class _Buffer:
    """The pairs of one map task, grouped by key, until they outgrow the budget."""

    def __init__(self, functions: Functions, partitions: int, budget: Budget, spill: Spill) -> None:
        self._functions, self._budget, self._spill = functions, budget, spill
        self._sort_key = functions.sort_key()
        self._table: Table = defaultdict(list)
        self._weight, self._stride = 0, 16
        self.output = MapOutput(partitions, spill)

    def map(self, records: list[Any]) -> None:
        mapper, unread = self._functions.mapper.get(), iter(records)
        pairs = itertools.chain.from_iterable(map(mapper, unread))
        while True:
            table, keys, count = self._table, len(self._table), 0
            try:
                for count, (key, value) in enumerate(itertools.islice(pairs, self._stride), 1):  # noqa: B007
                    table[key].append(value)
            except USER_ERRORS as error:
                record = records[-1 - operator.length_hint(unread)]
                raise at_record(_hint(error, mapper), mapper, record) from error
            if not count:
                if operator.length_hint(unread):  # `map` takes a StopIteration from the mapper for the end
                    raise at_record(StopIteration(), mapper, records[-1 - operator.length_hint(unread)])
                return
            # A small integer is shared, and costs only its place in a list.
            each = 9 if type(value) is int and -5 <= value <= 256 else footprint(value)
            weight = count * each + (len(table) - keys) * (footprint(key) + BYTES_PER_KEY)
            self._stride = max(min(self._budget.block * count // weight, 2 * self._stride, MOST_PAIRS_UNWEIGHED), 1)
            self._weight += weight
            if self._weight > 2 * self._budget.held:
                self.combine()
                if self._weight > self._budget.held:
                    self.write(self._spill.overflow)

    def _sorted(self, key: Any, values: list[Any]) -> list[Any]:
        if self._sort_key and len(values) > 1:
            try:
                values.sort(key=self._sort_key)
            except TypeError as error:
                raise _unordered(key, error) from None
        return values

    def combine(self) -> None:
        if self._functions.combiner is None or not self._table:
            return
        combiner, old = self._functions.combiner.get(), self._table
        new = self._table = defaultdict(list)
        if isinstance(combiner, Command):
            for key, value in combiner.reduce((key, self._sorted(key, old.pop(key))) for key in in_order(old)):
                new[key].append(value)
        for key, values in old.items():
            stream = iter(self._sorted(key, values))
            try:
                for new_key, value in combiner(key, stream):
                    new[new_key].append(value)
            except USER_ERRORS as error:
                raise at_record(_hint(error, combiner), combiner, key, "key") from error
            values.clear()
        lists = list(new.values())
        each = mean_footprint([values[0] for values in lists[:: len(lists) // 8 or 1]])
        self._weight = sum(map(len, lists)) * each + len(new) * (mean_footprint(list(new)) + BYTES_PER_KEY)

    def write(self, write: Callable[..., Any]) -> None:
        table, count = self._table, len(self.output.counts)
        keys: list[list[Any]] = [[] for _ in range(count)]
        partitioner = self._functions.partitioner and self._functions.partitioner.get()
        for key in in_order(table):
            keys[_ask(partitioner, key, count) if partitioner else count > 1 and stable_hash(key) % count].append(key)
        runs = (write_run(((k, self._sorted(k, table.pop(k))) for k in own), write, self._budget) for own in keys)
        self.output.add((partition, chunk) for partition, run in enumerate(runs) for chunk in run)
        self._table, self._weight = defaultdict(list), 0


def _ask(partitioner: Any, key: Any, count: int) -> int:
    try:
        partition = operator.index(partitioner(key, count))
        if not 0 <= partition < count:
            raise ValueError(f"a partition must be from 0 to {count - 1}, not {partition}")
    except USER_ERRORS as error:
        raise at_record(error, partitioner, key, "key") from error
    return partition


def _unordered(key: Any, error: Exception) -> ProgramError:
    return ProgramError(f"the values of the key {brief(key)} cannot be ordered by sort_by: {error}")


def map_side(functions: Functions, partitions: int, budget: Budget, spill: Spill, batches: Records) -> MapOutput:
    buffer = _Buffer(functions, partitions, budget, spill)
    for records in batches:
        buffer.map(records)
    buffer.combine()
    buffer.write(spill.write)
    running.metrics.rows_out = int(buffer.output.counts.sum())
    return buffer.output


def reduce_side(functions: Functions, runs: list[Run], budget: Budget) -> Records:
    running.metrics.rows_in += sum(chunk.rows for run in runs for chunk in run)
    return batched(_reduce(functions, runs, budget), budget)


def _reduce(functions: Functions, runs: list[Run], budget: Budget) -> Iterator[Any]:
    reducer = functions.reducer.get()
    try:
        groups = merge_runs(runs, functions.sort_key(), budget)
        if isinstance(reducer, Command):
            yield from reducer.reduce(groups)
            return
        for key, values in groups:
            try:
                results = reducer(key, values)
                if isinstance(results, tuple | dict | str):
                    raise TypeError(f"a reducer must yield its records, and this one returned {brief(results)}")
                yield from () if results is None else results
            except Error:
                raise
            except USER_ERRORS as error:
                raise blame(error, f"in {name_of(reducer)}, at the key {brief(key)}", reducer) from error
    except TypeError as error:
        raise ProgramError(f"the values of a key cannot be ordered by sort_by: {error}") from None

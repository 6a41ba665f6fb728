"""A value or a message that is a scalar, or a record of scalars: how it is checked, and how it is stored."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mapreduce.errors import ProgramError, brief
from mapreduce.toolkit.data import Array

from ..compiler.types import fits
from ..storage.ids import Ids

if TYPE_CHECKING:
    Id = Any  # an int or a str, which only the graph decides
else:

    class Id:
        """The type of a value, message, field or parameter that names a vertex.

        In a running program it is the user's own id: an `int` or a `str`.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program(value=pregel.Id)
        ... def follow(v, messages, leader: pregel.Id):
        ...     v.value = leader
        >>> pregel.testing.run_vertex(follow, id="Bob", params={"leader": "Ann"}).value
        'Ann'
        """


STORAGE = {int: np.int64, float: np.float64, bool: np.bool_, Id: np.uint32}
Check = Callable[[Any], Any]


@dataclass(frozen=True)
class Schema:
    cls: Any
    fields: tuple[Any, ...] = ()  # a record's types

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        if not self.fields:
            return np.dtype(STORAGE[self.cls])
        return np.dtype([(name, STORAGE[t]) for name, t in zip(self.cls._fields, self.fields, strict=True)])

    def initial(self, ids: Ids, first: int, last: int) -> Array:
        """The starting values of a range of vertices."""
        values = np.zeros(last - first, self.dtype)
        names = self.cls._fields if self.fields else (None,)
        for name, scalar in zip(names, self.fields or (self.cls,), strict=True):
            column = values if name is None else values[name]
            default = self.cls._field_defaults.get(name) if name else None
            if default is None:
                if scalar is Id:
                    column[:] = np.arange(first, last, dtype=np.uint32)
            elif scalar is Id and ids.find(default) is None:
                raise ProgramError(f"{self.cls.__name__}.{name}: the default {brief(default)} is not a vertex")
            else:
                column[:] = ids.find(default) if scalar is Id else default
        return values

    def checker(self, role: str, check_id: Check) -> Check:
        """A function that gives its argument as exactly this type, or raises."""
        if not self.fields:
            return check_id if self.cls is Id else _SCALAR_CHECKERS[self.cls](role)
        record = self.cls
        checks = [
            Schema(scalar).checker(f"{role}'s field {name}", check_id)
            for name, scalar in zip(record._fields, self.fields, strict=True)
        ]

        def check(x: Any) -> Any:
            if not isinstance(x, record):
                raise TypeError(f"the {role} must be a {record.__name__}, not {brief(x)}")
            return tuple.__new__(record, [each(field) for each, field in zip(checks, x, strict=True)])

        return check

    class_checker = checker

    def to_objects(self, array: Array, ids: Callable[[], Sequence[Any] | Ids]) -> list[Any]:
        if self.fields:
            pairs = zip(self.cls._fields, self.fields, strict=True)
            columns = [Schema(scalar).to_objects(array[name], ids) for name, scalar in pairs]
            return [tuple.__new__(self.cls, row) for row in zip(*columns, strict=True)]
        return list(map(ids().__getitem__, array.tolist())) if self.cls is Id else array.tolist()

    def to_array(self, objects: Sequence[Any], position: Callable[[Any], Any]) -> Array:
        """From checked objects. `position` gives an id's dense number."""
        if not self.fields:
            return np.array(list(map(position, objects)) if self.cls is Id else objects, self.dtype)
        array = np.empty(len(objects), self.dtype)
        for at, (name, scalar) in enumerate(zip(self.cls._fields, self.fields, strict=True)):
            array[name] = Schema(scalar).to_array([record[at] for record in objects], position)
        return array

    @property
    def has_ids(self) -> bool:
        return Id in (self.fields or [self.cls])

    def _id_columns(self, array: Array) -> list[Array]:
        names: Any = self.dtype.names or [...]
        return [array[name] for name, scalar in zip(names, self.fields or [self.cls], strict=True) if scalar is Id]

    def ids_in(self, array: Array) -> Array:
        """The dense numbers, of a type that `has_ids`."""
        return np.concatenate(self._id_columns(array))

    def renumbered(self, array: Array, numbers: Any) -> Array:
        """`numbers` has each vertex's new one."""
        for column in self._id_columns(array := np.array(array)):
            column[:] = numbers[column]
        return array


def wrong_type(role: str, expected: str, x: Any) -> TypeError:
    return TypeError(f"the {role} must be {expected}, not the {type(x).__name__} {brief(x)}")


def _float_checker(role: str) -> Check:
    def check(x: Any) -> float:
        if type(x) is float:
            return x
        if not isinstance(x, float | int | np.floating | np.integer | np.bool_):
            raise wrong_type(role, "a float", x)
        return float(x)

    return check


def _int_checker(role: str) -> Check:
    def check(x: Any) -> int:
        if not isinstance(x, int | np.integer | np.bool_):
            raise wrong_type(role, "an int", x)
        if not fits(int(x)):
            raise OverflowError(f"the {role} overflows 64 bits: {brief(x)}")
        return int(x)

    return check


def _bool_checker(role: str) -> Check:
    def check(x: Any) -> bool:
        if not isinstance(x, bool | np.bool_):
            raise wrong_type(role, "a bool", x)
        return bool(x)

    return check


_SCALAR_CHECKERS = {float: _float_checker, int: _int_checker, bool: _bool_checker}

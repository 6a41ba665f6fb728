"""From an annotation to a schema, and the schema of whatever is not a number, an id or a record of those."""

from __future__ import annotations

import datetime
import types
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from mapreduce.errors import ProgramError, brief
from mapreduce.toolkit.data import Array

from ..storage.ids import Ids
from .blobs import Blobs
from .rich_types import (
    WORD,
    Collection,
    Fields,
    Heads,
    IdCollection,
    Optional,
    Scalar,
    Text,
    Time,
    Type,
    Vector,
    is_hashable,
)
from .schema import STORAGE, Check, Id, Schema, wrong_type

ELEMENTS = ("float64", "float32", "int64", "uint64", "uint8")
ALLOWED = (
    "int, float, bool, str, pregel.Id, date, datetime or np.ndarray; or a NamedTuple, list[T], set[T], dict[K, T], "
    "tuple[A, B], tuple[T, ...] or T | None of those"
)
OWN_ID, NO_VERTEX = object(), 2**32 - 1


@dataclass(frozen=True)
class RichSchema:
    """It has the methods of a `Schema`, with `Blobs` for its arrays. The engine passes on a handle for each."""

    type: Type
    fields = ()  # it has no columns of fixed width
    dtype = np.dtype(np.int64)

    @property
    def cls(self) -> Any:
        return self.type.cls

    @cached_property
    def has_ids(self) -> bool:
        return any(part.cls is Id for part in self.type.within())

    def heads(self, blobs: Blobs) -> Heads:
        return Heads(blobs.words, blobs.starts, blobs.starts + 1)

    def initial(self, ids: Ids, first: int, last: int) -> Blobs:
        def position(id: Any) -> int:
            if (found := NO_VERTEX if id is OWN_ID else ids.find(id)) is None:
                raise ProgramError(f"{self.type}: the default {brief(id)} is not a vertex")
            return found

        one = self.to_array([self.checker("default", lambda id: id)(self.type.start(OWN_ID))], position)
        rows = np.tile(one.words, (last - first, 1))
        for places in self.type.places_of_ids(self.heads(one)):
            rows.view(np.uint32)[:, places[one.words.view(np.uint32)[places] == NO_VERTEX]] = np.arange(first, last)[
                :, None
            ]
        return Blobs(rows.reshape(-1), np.arange(last - first) * len(one.words))

    def checker(self, role: str, check_id: Check) -> Check:
        return self.type.checker(role, check_id)

    def class_checker(self, role: str, check_id: Check) -> Check:
        """For what a program may go on changing, and which is checked in full when its call returns."""
        accepted, inner = self.type.accepted, self.type.inner if isinstance(self.type, Optional) else self.type
        if isinstance(inner, Scalar):
            return self.checker(role, check_id)

        def check(x: Any) -> Any:
            if not isinstance(x, accepted):
                raise wrong_type(role, f"a {self.type}", x)
            return x

        return check

    def to_objects(self, blobs: Blobs, ids: Callable[[], Any]) -> list[Any]:
        return self.type.objects(self.heads(blobs), ids)

    def to_array(self, objects: Sequence[Any], position: Check) -> Blobs:
        blobs, head = [], bytes(8 + 8 * self.type.width)
        for each in objects:
            blobs.append(blob := bytearray(head))
            self.type.write(each, blob, 1, position)
            WORD.pack_into(blob, 0, len(blob) >> 3)
        return Blobs.of(blobs)

    def of_matrix(self, matrix: Array) -> Blobs:
        """A vector for each row."""
        rows, columns = matrix.shape
        words = np.zeros((rows, 2 + -(-columns * np.dtype(self.cls).itemsize // 8)), np.int64)
        words[:, :2], words[:, 2:].view(self.cls)[:, :columns] = (words.shape[1], columns << 32 | 2), matrix
        return Blobs(words.reshape(-1), np.arange(rows) * words.shape[1])

    def ids_in(self, blobs: Blobs) -> Array:
        places = np.concatenate([*self.type.places_of_ids(self.heads(blobs))])
        return blobs.words.view(np.uint32)[places]

    def renumbered(self, blobs: Blobs, numbers: Any) -> Blobs:
        if not self.has_ids:
            return blobs
        own = Blobs.joined([blobs])
        for places in self.type.places_of_ids(self.heads(Blobs(own.words, np.unique(own.starts)))):
            own.words.view(np.uint32)[places] = numbers[own.words.view(np.uint32)[places]]
        return own


AnySchema: TypeAlias = Schema | RichSchema


def schema_of(declared: Any, role: str) -> AnySchema:
    found = type_of(declared, f"{role}=")
    if isinstance(found, Scalar):
        return Schema(found.cls)
    if isinstance(found, Fields) and found.cls is not tuple and all(isinstance(part, Scalar) for part in found.types):
        return Schema(found.cls, tuple(part.cls for part in found.types))
    return RichSchema(found)


def type_of(declared: Any, role: str, around: tuple[Any, ...] = ()) -> Type:
    """`around` are the records that it is inside."""
    origin, arguments = typing.get_origin(declared) or declared, typing.get_args(declared)

    def inner(each: Any) -> Type:
        return type_of(each, role, around)

    def key(each: Any) -> Type:
        if not is_hashable(found := inner(each)):
            raise ProgramError(f"{role}: a {found} cannot be a key, or a member of a set")
        return found

    if isinstance(declared, type) and declared in STORAGE:
        return Scalar(declared)
    if declared is str or declared is datetime.date or declared is datetime.datetime:
        return Text() if declared is str else Time(declared)
    if hasattr(origin, "__value__") and not isinstance(origin, type):  # made by a `type` statement
        return inner(origin.__value__[arguments] if arguments else origin.__value__)
    if origin is np.ndarray:
        return _vector(arguments, role)
    if origin in (typing.Union, types.UnionType) and len(arguments) == 2 and type(None) in arguments:
        return Optional(inner(arguments[arguments[0] is type(None)]))
    if (origin is list and len(arguments) == 1) or (origin is tuple and arguments[1:] == (...,)):
        return _collection(origin, inner(arguments[0]))
    if origin is set and len(arguments) == 1:
        return _collection(set, key(arguments[0]))
    if origin is dict and len(arguments) == 2:
        return Collection(dict, Fields(tuple, ("key", "value"), (key(arguments[0]), inner(arguments[1]))))
    if origin is tuple and arguments:
        return Fields(tuple, tuple(f"field_{at}" for at in range(len(arguments))), tuple(map(inner, arguments)))
    if isinstance(declared, type) and issubclass(declared, tuple) and getattr(declared, "_fields", None):
        return _record(declared, around)
    advice = "" if around else "\nLeave out both value= and message= to use any Python object."
    if any(origin is container for container in (list, set, dict, tuple)):
        advice = f"\nSay what it holds, as in {origin.__name__}[{'str, int' if origin is dict else 'int'}].{advice}"
    raise ProgramError(f"{role} must be {'annotated as ' * bool(around)}{ALLOWED}, not {brief(declared)}{advice}")


def _collection(cls: Any, item: Type) -> Collection:
    return (IdCollection if item == Scalar(Id) else Collection)(cls, item)


def _vector(arguments: tuple[Any, ...], role: str) -> Vector:
    [element] = typing.get_args(arguments[1]) if arguments else [np.float64]
    element = np.float64 if element is Any or isinstance(element, typing.TypeVar) else element
    if not any(element is np.dtype(name).type for name in ELEMENTS):
        raise ProgramError(f"{role}: an array must be of {', '.join(ELEMENTS)}, not of {brief(element)}")
    return Vector(np.dtype(element).name)


def _record(cls: Any, around: tuple[Any, ...]) -> Fields:
    if cls in around:
        raise ProgramError(f"{cls.__name__} cannot hold another {cls.__name__}: leave out value= and message=")
    try:
        hints = typing.get_type_hints(cls, localns={"Id": Id, cls.__name__: cls})
    except NameError as error:
        raise ProgramError(f"{cls.__name__}: an annotation cannot be read: {error}") from None
    parts = [type_of(hints.get(name), f"{cls.__name__}.{name}", (*around, cls)) for name in cls._fields]
    for name, part in zip(cls._fields, parts, strict=True):
        if cls._field_defaults.get(name) is not None or (name in cls._field_defaults and isinstance(part, Scalar)):
            try:  # an id is checked against the graph, when there is one
                part.checker("default", lambda id: id)(cls._field_defaults[name])
            except (TypeError, OverflowError) as error:
                raise ProgramError(f"{cls.__name__}.{name}: {error}") from None
    return Fields(cls, cls._fields, tuple(parts))

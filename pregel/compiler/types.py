"""The types of compiled values, and how two types join where control flow meets."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

ATOMS = (int, float, bool, str, bytes, type(None))


@dataclass(frozen=True)
class Scalar:
    python: type


INT, FLOAT, BOOL = Scalar(int), Scalar(float), Scalar(bool)


class Const:
    """An object that is known while compiling. It takes no space."""

    def __init__(self, value: Any) -> None:
        self.value = value
        # Python's equality would confuse 1, 1.0 and True, and 0.0 with -0.0.
        cls = type(value)
        self._key = (cls, value.hex() if cls is float else value) if cls in ATOMS else id(value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Const) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


@dataclass(frozen=True)
class Product:
    """Several values side by side: a tuple, a record, a `Native`, a closure or a paused generator."""

    kind: Any
    items: tuple[Type, ...]


@dataclass(frozen=True)
class Union:
    """One of several types, told apart at run time: `0` before a loop and a float after it."""

    members: tuple[Type, ...]


@dataclass(frozen=True)
class Pointer:
    """The address of NumPy data."""

    dtype: np.dtype[Any]
    stride: int


@dataclass(frozen=True)
class Slots:
    """The address of values whose type is learned from what is stored at one allocation site."""

    site: Hashable


Type = Scalar | Const | Product | Union | Pointer | Slots


def fits(number: int) -> bool:
    return -(2**63) <= number < 2**63


def widen(t: Type) -> Type:
    """Forget which number a constant is."""
    if isinstance(t, Const):
        cls = type(t.value)
        if cls in (float, bool) or (cls is int and fits(t.value)):
            return Scalar(cls)
    return t


def shape(t: Type) -> Hashable:
    """Types of one shape join without a union."""
    return (t.kind, len(t.items)) if isinstance(t, Product) else widen(t)


def members(t: Type) -> tuple[Type, ...]:
    return t.members if isinstance(t, Union) else (t,)


def join(a: Type, b: Type) -> Type:
    """The narrowest type that holds every value of both."""
    if a is b or a == b:
        return a
    joined = {shape(member): member for member in members(a)}
    for member in members(b):
        other = joined.setdefault(shape(member), member)
        if isinstance(member, Product) and isinstance(other, Product):
            joined[shape(member)] = Product(member.kind, tuple(map(join, other.items, member.items)))
        elif other != member:
            joined[shape(member)] = widen(member)
    found = tuple(joined.values())
    return found[0] if len(found) == 1 else Union(found)


def kinds_within(t: Type) -> Iterator[Any]:
    """The kind of every product in a type, at any depth."""
    for member in members(t):
        if isinstance(member, Product):
            yield member.kind
            for item in member.items:
                yield from kinds_within(item)

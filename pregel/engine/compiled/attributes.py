"""Attributes in compiled code. A program reads only the columns that it names."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...compiler.primitives import Array, Native, Static, from_bits, kind, pointer, refuse, select, static, unchanging
from ...compiler.runtime.numbers import floor_divide, hash_of
from ...compiler.runtime.text import Text
from ...compiler.runtime.times import DAY, Date, DateTime
from ...model.vertex import Edge
from ...storage.attributes import MAGNITUDE, NOTHING, Attribute

__native__ = True

CODES, STARTS, BYTES, KNOWN, COUNT, WIDTH = range(6)  # an attribute's addresses, and how many codes are known


def _form_of(forms: str, name: str) -> Any:
    return tuple(json.loads(forms).get(name, ())) or None


def _unknown(owner: str, name: str) -> str:
    return f"`{owner}[{name!r}]`"


def _place(known: Array, count: int, code: int) -> Any:
    low = 0
    while count > 1:
        half = count >> 1
        low, count = select(known[low + half] <= code, low + half, low), count - half
    return low


def _addresses(attribute: Attribute, codes: Array) -> tuple[int, ...]:
    texts, known = attribute.texts, attribute.known
    of_texts = (0, 0) if texts is None else texts.addresses()
    return codes.ctypes.data, *of_texts, *((0, 0) if known is None else (known.ctypes.data, len(known)))


class Attributes(Native):
    forms: Any  # as one text, which stays a constant wherever an edge is kept
    addresses: Array

    def get(self, owner: Any, name: Any, at: int) -> Any:
        if kind(name) is not str:
            refuse("an attribute's name that is not a literal or a parameter")
        form = static(_form_of, self.forms, name)
        if form is None:
            refuse(static(_unknown, owner, name))
        place, what, dtype, null, has_zone, has_all = form
        addresses = self.addresses[place * WIDTH :]
        code = unchanging(pointer(dtype, unchanging(addresses, CODES)), at)
        if what == NOTHING or (null is not None and code == null):
            return None
        if what == "text":
            if not has_all:
                code = _place(pointer("int64", unchanging(addresses, KNOWN)), unchanging(addresses, COUNT), code)
            starts, data = (
                pointer("int64", unchanging(addresses, STARTS)),
                pointer("uint8", unchanging(addresses, BYTES)),
            )
            return Text(data[unchanging(starts, code) :], unchanging(starts, code + 1) - unchanging(starts, code))
        if what == "float":
            return from_bits(code ^ (code >> 63 & MAGNITUDE))
        if what == "integer" or what == "bool":
            return code if what == "integer" else code != 0
        if what == "date":
            return Date(code * DAY)
        return DateTime(code if what == "datetime" else floor_divide(code, 1000), has_zone)


def open_attributes(attributes: Sequence[Attribute], columns: Sequence[Array]) -> Attributes | None:
    """The columns must outlive it."""
    if not attributes:
        return None
    forms = {
        each.name: (
            at,
            each.kind,
            each.dtype,
            each.null if each.has_nulls else None,
            each.zone is not None,
            each.known is None,
        )
        for at, each in enumerate(attributes)
    }
    addresses = [_addresses(*pair) for pair in zip(attributes, columns, strict=True)]
    return Attributes(Static(json.dumps(forms)), np.array(addresses, np.int64).reshape(-1))


def attribute_of(attributes: Any, owner: Any, name: Any, at: int) -> Any:
    if attributes is not None:
        return attributes.get(owner, name, at)
    return refuse(static(_unknown, owner, name) if kind(name) is str else "an attribute of a graph that has none")


class AttributedEdge(Native):
    _stands_for = Edge
    source: Any
    target: Any
    weight: float
    _attributes: Attributes
    _place: int

    def _bare(self) -> Any:
        return Edge(self.source, self.target, self.weight)

    def __len__(self) -> Any:
        return 3

    def __getitem__(self, key: Any) -> Any:
        return self._attributes.get("Edge", key, self._place) if isinstance(key, str) else self._bare()[key]

    def _hash(self) -> Any:
        return hash_of(self._bare())

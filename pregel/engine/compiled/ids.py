"""Ids and declared types in compiled code. An id is a dense number that behaves as the user's id does."""

from __future__ import annotations

import operator
from typing import Any

from ...compiler.primitives import (
    Array,
    Native,
    Static,
    fail,
    is_constant,
    is_declared,
    kind,
    note,
    pointer,
    refuse,
    static,
)
from ...compiler.runtime.numbers import number, to_float
from ...compiler.runtime.numpy_scalars import NumPyScalar, unwrap
from ...compiler.runtime.text import TEXT_KEYS, Text, Texts
from ...compiler.types import fits
from ...model.schema import Id, Schema
from ...storage.id_pages import PAGE_BITS
from ...storage.id_table import IdTable

__native__ = True

# Notes: what the compiled code needs from the graph.
NEEDS_IDS, NEEDS_TABLE, LITERAL = "ids", "id table", "id:"
# In `ranks`: three addresses, a word for `Pages`, how many ids the graph has, and then the ranks.
STARTS, BYTES, FLAGS, WANTED, COUNT, FIRST_RANK = range(6)
NOT_HELD = "this id is on another node"
NO_SUCH_VERTEX = "ValueError: no vertex has this id"
WRONG_TYPE = "TypeError: this is not of the declared type"


class Pages(Native):
    """On several nodes. A vertex that needs an id which its node lacks says which, fails, and is run again."""

    flags: Array
    wanted: Array

    def check(self, dense: int) -> None:
        if not self.flags[dense >> PAGE_BITS]:
            self.wanted[0] = dense
            fail(NOT_HELD)


class PagedNumbers(Native):
    pages: Pages
    numbers: Array

    def __getitem__(self, dense: int) -> Any:
        self.pages.check(dense)
        return self.numbers[dense]


class PagedTable(Native):
    """Of the pages in which the worker has looked for an id."""

    table: IdTable
    wanted: Array

    def find(self, key: int) -> Any:
        if (dense := self.table.find(key)) < 0:
            self.wanted[0] = key
            fail(NO_SUCH_VERTEX)
        return dense


class IntegerId(Native):
    _stands_for = int
    _dense: int
    _numbers: Array | PagedNumbers

    def __index__(self) -> Any:
        note(NEEDS_IDS)
        return self._numbers[self._dense]

    def _hash(self) -> Any:
        return self.__index__()

    def _compare(self, comparison: Any, other: Any) -> Any:
        if kind(other) is IntegerId:
            return comparison(self._dense, other._dense)
        return comparison(self.__index__(), other)


class TextId(Native):
    _stands_for = str
    _dense: int
    _ranks: Array  # `Ids.rank` of each literal, at the position of its note

    def _text(self) -> Any:
        note(NEEDS_IDS)
        if self._ranks[FLAGS]:
            Pages(pointer("uint8", self._ranks[FLAGS]), self._ranks[WANTED:]).check(self._dense)
        return Texts(pointer("int64", self._ranks[STARTS]), pointer("uint8", self._ranks[BYTES])).at(self._dense)

    _bare = _text

    def __bool__(self) -> Any:
        return True

    def __len__(self) -> Any:
        return len(self._text())

    def _hash(self) -> Any:
        return self._text()._hash() if is_declared(TEXT_KEYS) else self._dense

    def _compare(self, comparison: Any, other: Any) -> Any:
        if kind(other) is TextId:
            return comparison(self._dense, other._dense)
        if kind(other) is str:
            return comparison(2 * self._dense, _rank(self._ranks, other))
        return self._text()._compare(comparison, other)


def _rank(ranks: Array, literal: Any) -> Any:
    return ranks[FIRST_RANK + note(static(operator.add, LITERAL, literal))]


class IntegerIds(Native):
    numbers: Array | PagedNumbers
    table: IdTable | PagedTable

    def at(self, dense: int) -> Any:
        return IntegerId(dense, self.numbers)

    def position(self, id: Any) -> Any:
        if kind(id) is IntegerId:
            return id._dense
        id = unwrap(id)
        if not isinstance(id, int) or _too_large(id):
            fail(NO_SUCH_VERTEX)
        note(NEEDS_TABLE)
        dense = self.table.find(number(id))
        return dense if dense >= 0 else fail(NO_SUCH_VERTEX)

    def key(self, id: Any) -> Any:
        """For an id that may not be a vertex's."""
        if kind(id) is IntegerId:
            return id.__index__()
        id = unwrap(id)
        return number(id) if isinstance(id, int) and not _too_large(id) else fail(WRONG_TYPE)


class TextIds(Native):
    ranks: Array

    def at(self, dense: int) -> Any:
        return TextId(dense, self.ranks)

    def position(self, id: Any) -> Any:
        if kind(id) is TextId:
            return id._dense
        if kind(id) is Text:
            return self._search(id)
        if kind(id) is not str or _rank(self.ranks, id) & 1:
            fail(NO_SUCH_VERTEX)
        return _rank(self.ranks, id) >> 1

    def _search(self, text: Text) -> Any:
        note(NEEDS_IDS)
        low, size = 0, self.ranks[COUNT]
        while size > 1:
            low, size = low + (size >> 1) * (self.at(low + (size >> 1)) <= text), size - (size >> 1)
        return low if self.at(low) == text else fail(NO_SUCH_VERTEX)

    def key(self, id: Any) -> Any:
        """A dense number, or the complement of a literal's note."""
        if kind(id) is TextId:
            return id._dense
        if kind(id) is Text:
            refuse("changing the graph at text that is not declared as a `pregel.Id`")
        return ~note(static(operator.add, LITERAL, id)) if kind(id) is str and id else fail(WRONG_TYPE)


class Keys(Native):
    """Has a codec store keys in the place of dense numbers."""

    ids: Any

    def position(self, id: Any) -> Any:
        return self.ids.key(id)


def _too_large(x: Any) -> Any:
    return is_constant(x) and not static(fits, x)


def encode_scalar(ids: Any, cls: Any, x: Any) -> Any:
    if cls is Id:
        return ids.position(x)
    if cls is float and isinstance(x, (int, float, NumPyScalar)):
        return to_float(x)
    x = unwrap(x)
    if cls is int and isinstance(x, int) and not _too_large(x):
        return number(x)
    if cls is bool and kind(x) is bool:
        return x
    if is_constant(x) and static(_is_numpy_scalar, x):
        refuse("a NumPy number of this type")
    fail(WRONG_TYPE)


def _is_numpy_scalar(x: Any) -> bool:
    return type(x).__module__ == "numpy"


def _each(function: Any, ids: Any, classes: Any, items: Any) -> Any:
    if len(items) == 0:
        return ()
    first = (function(ids, classes[len(classes) - len(items)], items[0]),)
    return first + _each(function, ids, classes, items[1:])


def _decode_scalar(ids: Any, cls: Any, stored: Any) -> Any:
    return ids.at(stored) if cls is Id else stored


class Codec(Native):
    """Between what a program handles and what is stored."""

    is_rich = False
    ids: Any
    cls: Any
    fields: Any

    def decode(self, stored: Any) -> Any:
        if len(self.fields) == 0:
            return _decode_scalar(self.ids, self.cls, stored)
        return self.cls(*_each(_decode_scalar, self.ids, self.fields, stored))

    def encode(self, x: Any) -> Any:
        if len(self.fields) == 0:
            return encode_scalar(self.ids, self.cls, x)
        if not isinstance(x, self.cls):
            fail(WRONG_TYPE)
        return _each(encode_scalar, self.ids, self.fields, x[:])


def codec_for(schema: Schema, ids: IntegerIds | TextIds) -> Codec:
    return Codec(ids, schema.cls, Static(schema.fields))

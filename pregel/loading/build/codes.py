"""From a reader's columns to attributes: each batch codes its own, and then all agree on a type and a dictionary."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from mapreduce.errors import InputError, brief
from mapreduce.toolkit.data import Array, SharedArray

from ...storage.attributes import NOTHING, NULL, Attribute, turned
from ...storage.ids import Ids
from .few_texts import places_among_few

if TYPE_CHECKING:
    import polars as pl

FIRST_LOOK, ROWS_IN_CACHE = 1 << 12, 1 << 16
WIDTHS = ("int8", "int16", "int32", "int64")
FIRST_DAY, LAST_DAY, DAY = -719_162, 2_932_896, 86_400 * 10**6  # of Python's dates, since 1970
RANGES = {"date": (FIRST_DAY, LAST_DAY), "datetime": (FIRST_DAY * DAY, (LAST_DAY + 1) * DAY - 1)}


@dataclass
class Coded:
    """One attribute of a batch's edges. Its dictionary may be in any order, and have repeats."""

    attribute: Attribute
    codes: SharedArray
    low: int = 0
    high: int = 0

    @classmethod
    def empty(cls, attribute: Attribute, folder: str | None) -> Coded:
        return cls(replace(attribute, has_nulls=False), SharedArray(attribute.dtype, folder))

    def append(self, codes: Array) -> None:
        self.codes.append(codes)
        low, self.high = int(codes.min(initial=0)), int(codes.max(initial=self.high))
        if low == self.attribute.null:
            low, self.attribute = int(codes[codes != low].min(initial=0)), replace(self.attribute, has_nulls=True)
        self.low = min(self.low, low)

    def append_narrowed(self, codes: Array, folder: str | None) -> None:
        """Codes of any width, whose least value is a null. They are kept as narrow as all so far allow."""
        null, low, high = np.iinfo(codes.dtype).min, int(codes.min(initial=0)), int(codes.max(initial=0))
        nulls = codes == null if low == null else None
        low = low if nulls is None else int(codes[~nulls].min(initial=0))
        self.low, self.high = min(self.low, low), max(self.high, high)
        if (width := _width_for(max(-self.low, self.high))) != self.attribute.dtype:
            earlier, self.attribute, self.codes = (
                self.codes,
                replace(self.attribute, dtype=width),
                SharedArray(width, folder),
            )
            for piece in earlier.pieces():
                self.append_narrowed(piece, folder)
        codes = codes.astype(width, copy=nulls is not None)
        if nulls is not None:
            codes[nulls], self.attribute = self.attribute.null, replace(self.attribute, has_nulls=True)
        self.codes.append(codes)


def _width_for(reach: int) -> str:
    return next((width for width in WIDTHS if reach <= np.iinfo(width).max), WIDTHS[-1])


def kind_of(dtype: Any) -> str | None:
    """None for a Polars type that no attribute can have."""
    import polars as pl

    if dtype == pl.Datetime:
        return "datetime in nanoseconds" if dtype.time_unit == "ns" else "datetime"
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "float"
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return "text"
    return {pl.Null: NOTHING, pl.Boolean: "bool", pl.Date: "date"}.get(dtype.base_type())


def float_codes(floats: Array) -> Array:
    return turned(np.where(floats != floats, np.nan, floats).view(np.int64))


def codes_of(column: pl.Series) -> Array:
    """Of a column that is not text."""
    import polars as pl

    kind = kind_of(column.dtype)
    if kind == "float":
        codes = float_codes(column.cast(pl.Float64).to_numpy())
        return np.where(column.is_null().to_numpy(), NULL, codes) if column.has_nulls() else codes
    if kind == "datetime":
        column = column.dt.cast_time_unit("us")
    whole, (low, high) = column.cast(pl.Int64, strict=False), RANGES.get(kind or "", (NULL + 1, -NULL - 1))
    extremes: Any = whole.min() or 0, whole.max() or 0
    if whole.null_count() > column.null_count() or extremes[0] < low or extremes[1] > high:
        row = (column.is_not_null() & ~whole.is_between(low, high).fill_null(False)).arg_true()[0]
        if kind in RANGES:
            raise InputError(f"the attribute {brief(column.name)} has a {kind} outside the years 1 to 9999")
        refuse_integer(column.name, column[row])
    return _filled(whole)


def refuse_integer(name: str, value: int) -> NoReturn:
    raise InputError(
        f"the attribute {brief(name)} has {value}, and an integer must lie between -2**63 and 2**63\n"
        f"Read it as text, with schema={{{name!r}: str}}."
    )


class Coder:
    """Codes a column piece by piece, so that no piece need be kept. All have the type of the first."""

    def __init__(self, first: pl.Series, folder: str | None) -> None:
        self._kind, self._folder = kind_of(first.dtype), folder
        zone = getattr(first.dtype, "time_zone", None)
        self._own = Coded.empty(Attribute(first.name, self._kind or str(first.dtype), zone=zone), folder)
        self._starts, self._text = SharedArray.of(np.zeros(1, np.int64), folder), SharedArray(np.uint8, folder)
        self._latest = first.clear()  # the texts at the end of the dictionary

    def add(self, piece: pl.Series) -> None:
        if self._kind == "text":
            self._own.append_narrowed(self._text_codes(piece.cast(str)), self._folder)
        elif self._kind:
            for at in range(0, len(piece), ROWS_IN_CACHE):
                self._own.append_narrowed(codes_of(piece.slice(at, ROWS_IN_CACHE)), self._folder)

    def _text_codes(self, piece: pl.Series) -> Array:
        texts, codes = places_among_few(piece) or _places_among_distinct(piece)
        if not texts.equals(self._latest):
            new, self._latest = Ids.of_series(texts), texts
            self._starts.append(new.numbers[1:] + len(self._text))
            self._text.append(new.arrays()[1].view())
        before = len(self._starts) - 1 - len(texts)
        return np.where(codes < 0, NULL, codes.astype(np.int64) + before) if before else codes

    def coded(self) -> Coded:
        """A column of a type that no attribute can have keeps only its name, with that type for its kind."""
        if self._kind == "text":
            self._own.attribute = replace(self._own.attribute, texts=Ids(self._starts, self._text))
        return self._own


def coded(column: pl.Series, folder: str | None) -> Coded:
    (coder := Coder(column, folder)).add(column)
    return coder.coded()


def _places_among_distinct(column: pl.Series) -> tuple[pl.Series, Array]:
    """The first rows often have every value."""
    import polars as pl

    texts = column.head(FIRST_LOOK).drop_nulls().unique().sort()
    places = column.cast(pl.Enum(texts), strict=False)
    if places.null_count() > column.null_count():
        places = column.cast(pl.Enum(texts := column.drop_nulls().unique()))
    return texts, _filled(places.to_physical().cast(pl.Int32))


def _filled(integers: pl.Series) -> Array:
    """With the least value of their type for a null."""
    return (
        integers.fill_null(np.iinfo(str(integers.dtype).lower()).min) if integers.has_nulls() else integers
    ).to_numpy()


def settled(batches: Iterable[tuple[int, Sequence[Coded]]], unmerged: Collection[str] = ()) -> tuple[Attribute, ...]:
    """A task, given the size and the columns of each batch. A batch that lacks a column has nulls there.

    The texts of the `unmerged` are left to the caller.
    """
    listed = [(size, {column.attribute.name: column for column in columns}) for size, columns in batches]
    return tuple(
        _common(
            name,
            [own[name] for _, own in listed if name in own],
            any(size and _lacks(own.get(name)) for size, own in listed),
            name not in unmerged,
        )
        for name in dict.fromkeys(name for _, own in listed for name in own)
    )


def _lacks(column: Coded | None) -> bool:
    return column is None or column.attribute.kind == NOTHING


def _common(name: str, columns: list[Coded], is_absent: bool, merges: bool) -> Attribute:
    has_nulls = is_absent or any(column.attribute.has_nulls for column in columns)
    columns = [column for column in columns if column.attribute.kind != NOTHING]
    kinds, zones = {each.attribute.kind for each in columns}, {each.attribute.zone for each in columns}
    if kinds == {"integer", "float"}:
        kinds = (
            {"float"} if all(max(-c.low, c.high) <= 2**53 or c.attribute.kind == "float" for c in columns) else kinds
        )
    if len(kinds) > 1 or len(zones) > 1:
        both = " and ".join(sorted(kinds)) if len(kinds) > 1 else "datetimes in different time zones"
        raise InputError(f"the attribute {brief(name)} has values of several types: {both}\nChoose one with schema=.")
    if not kinds:
        return Attribute(name, NOTHING)
    kind = kinds.pop()
    reach = 2**62 if kind == "float" else max(max(-column.low, column.high) for column in columns)
    attribute = Attribute(name, kind, _width_for(reach), has_nulls, zones.pop())
    lists = [each.attribute.texts for each in columns if each.attribute.texts is not None]
    return with_texts(attribute, Ids.sorted_union(lists)) if lists and merges else attribute


def with_texts(attribute: Attribute, texts: Ids) -> Attribute:
    return replace(attribute, dtype=_width_for(len(texts)), texts=texts)


class Recoder:
    """Reads a batch's codes as those of the settled attribute."""

    def __init__(self, columns: Sequence[Coded], attribute: Attribute) -> None:
        found = (c for c in columns if c.attribute.name == attribute.name and c.attribute.kind != NOTHING)
        self._column, self._attribute, self._positions = next(found, None), attribute, None
        if self._column:
            self._column.codes.verify()
            if attribute.texts is not None and (own := self._column.attribute.texts) is not None:
                positions = attribute.texts.locate(own)
                if not np.array_equal(positions, np.arange(len(own))):
                    self._positions = np.append(positions, 0).astype(attribute.dtype)

    def read_into(self, start: int, target: Array) -> None:
        if self._column is None:
            target[:] = self._attribute.null
            return
        own, codes = self._column.attribute, self._column.codes.read(start, start + len(target))
        if self._positions is not None:
            target[:] = self._positions.take(codes, mode="clip")
        else:
            target[:] = codes if own.kind == self._attribute.kind else float_codes(codes.astype(float))
        if own.has_nulls:
            target[codes == own.null] = self._attribute.null

"""One order and one hash for Python keys, the same in every process and every release.

Keys that Python holds equal, such as 1, 1.0 and True, are one key. Types that it will not compare
are ordered by type.
"""

from __future__ import annotations

import dataclasses
import datetime
import enum
import numbers
import uuid
from collections.abc import Iterable
from decimal import Decimal
from pathlib import PurePath
from typing import Any

from xxhash import xxh3_64_intdigest

from ..errors import ProgramError, brief

NONE, NUMBER, TEXT, BYTES, TUPLE, SET, OTHER = range(7)
EPOCH = datetime.datetime(1970, 1, 1)


def order(key: Any) -> tuple[Any, ...]:
    """Made of tuples, numbers, text and bytes alone."""
    if isinstance(key, str):
        return TEXT, key
    if type(key) is int:
        return NUMBER, key
    if isinstance(key, tuple):
        return TUPLE, *map(order, key)
    if key is None:
        return (NONE,)
    if type(key).__module__ == "numpy":
        return order(key.item())
    if isinstance(key, numbers.Real | Decimal) and key == key:
        return NUMBER, key
    if isinstance(key, bytes):
        return BYTES, key
    if isinstance(key, frozenset):
        return SET, *sorted(map(order, key))
    return OTHER, *_other(key)


def _other(key: Any) -> tuple[str, Any]:
    if isinstance(key, datetime.datetime):
        aware = key.utcoffset() is not None
        since = key - (EPOCH.replace(tzinfo=datetime.UTC) if aware else EPOCH)
        return "moment" if aware else "datetime", since // datetime.timedelta(microseconds=1)
    if isinstance(key, datetime.timedelta):
        return "timedelta", key // datetime.timedelta(microseconds=1)
    if isinstance(key, datetime.date | datetime.time | uuid.UUID | PurePath):
        return type(key).__name__, str(key)
    if isinstance(key, enum.Enum):
        return type(key).__name__, key.name
    if dataclasses.is_dataclass(key):
        return type(key).__name__, order(tuple(getattr(key, f.name) for f in dataclasses.fields(key) if f.compare))
    raise ProgramError(
        f"{brief(key)} cannot be a key\nUse text, numbers other than NaN, dates, None, or tuples of those."
    )


def in_order(keys: Iterable[Any]) -> list[Any]:
    keys = list(keys)
    keys.sort(key=None if set(map(type, keys)) in ({str}, {int}) else order)
    return keys


def stable_hash(key: Any) -> int:
    """Stores and buckets depend on this, so it must never change."""
    text = key if isinstance(key, str) else spelled(key)
    return xxh3_64_intdigest(text.encode(errors="surrogatepass"))


def spelled(key: Any) -> str:
    """Text that is the same for equal keys. Stores depend on this too."""
    return _spell(order(key))


def _spell(part: Any) -> str:
    if isinstance(part, tuple):
        return f"({','.join(map(_spell, part))})"
    if isinstance(part, str | bytes):
        return part.hex() if isinstance(part, bytes) else f"{len(part)}:{str.__str__(part)}"
    try:
        numerator, denominator = part.as_integer_ratio()
    except OverflowError:
        return str(float(part))
    return f"{numerator:x}/{denominator:x}"

"""What `Vertex.id_map` gives in Python mode."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .schema import Schema, wrong_type

KINDS: dict[type, Any] = {bool: bool | np.bool_, int: int | np.integer, float: float | np.floating}


class IdMap:
    __slots__ = ("_check", "_check_id", "_default", "_ids", "_numbers")

    def __init__(self, default: Any, check_id: Callable[[Any], Any]) -> None:
        kind = next((kind for kind, classes in KINDS.items() if isinstance(default, classes)), None)
        if kind is None:
            raise wrong_type("default of an id map", "an int, a float or a bool", default)
        self._check, self._check_id = Schema(kind).checker("item of this id map", check_id), check_id
        self._default = self._check(default)
        self._numbers: dict[Any, Any] = {}
        self._ids: list[Any] = []  # a loop over a dict could not take in new keys

    def __repr__(self) -> str:
        return f"<id map {self._numbers!r}>"

    def __len__(self) -> int:
        return len(self._ids)

    def __contains__(self, id: Any) -> bool:
        return self._check_id(id) in self._numbers

    def __getitem__(self, id: Any) -> Any:
        return self._numbers.get(self._check_id(id), self._default)

    def __setitem__(self, id: Any, number: Any) -> None:
        id, number = self._check_id(id), self._check(number)
        if id not in self._numbers:
            self._ids.append(id)
        self._numbers[id] = number

    def __iter__(self) -> Iterator[Any]:
        return iter(self._ids)

    def __reversed__(self) -> Iterator[Any]:
        return reversed(self._ids)

    def items(self) -> Iterator[tuple[Any, Any]]:
        for id in self._ids:
            yield id, self._numbers[id]

    def clear(self) -> None:
        self._numbers.clear()
        self._ids.clear()

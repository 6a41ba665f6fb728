"""On several nodes, the ids as objects: only those that a worker meets, and not the whole graph's.

It takes its own at once, and those that its edges name when it first meets another. The rest come one by one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mapreduce.toolkit.data import Array

from ...storage.ids import Ids


class NamedIds(dict[int, Any]):
    """By position."""

    def __init__(self, ids: Ids, first: int, last: int, named: Sequence[Array]) -> None:
        super().__init__(zip(range(first, last), ids.part(first, last).to_list(), strict=True))
        self.whole, self._own, self._named = ids, (first, last), named

    def learn_named(self) -> bool:
        """Gives whether that was still to do."""
        named, self._named = self._named, ()
        if named:
            others = np.unique(np.concatenate([x[(x < self._own[0]) | (x >= self._own[1])] for x in named]))
            self.update(zip(others.tolist(), self.whole.at_each(others), strict=True))
        return bool(named)

    def __missing__(self, position: int) -> Any:
        if not (self.learn_named() and position in self):
            self[position] = self.whole[position]
        return self[position]


class Positions(dict[Any, int]):
    """By id."""

    def __init__(self, ids: NamedIds) -> None:
        self._ids, self._has_named = ids, False
        self._follow()

    def _follow(self) -> None:
        self.update(zip(self._ids.values(), self._ids, strict=True))

    def __missing__(self, id: Any) -> int:
        if not self._has_named:
            self._has_named = True
            self._ids.learn_named()
            self._follow()
        elif (position := self._ids.whole.find(id)) is None:
            raise KeyError(id)
        else:
            self[id], self._ids[position] = position, (str if self._ids.whole.is_text else int)(id)
        return self[id]

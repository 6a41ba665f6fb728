"""Under "min" and "max" the order of messages cannot matter, so each worker combines them as it sends."""

from __future__ import annotations

from typing import Any

from ...compiler.primitives import Array, Native, prefetch, select
from .combiners import identical

__native__ = True

TOUCHED, SEEN = 1, 2  # marks
SPARSE = 6  # edges that lead to a vertex


class Pending(Native):
    """For each vertex of the graph, or on several nodes of the partition, the best message so far.

    Under `best_first` a slot is never emptied, so it also turns away whatever a vertex has no use for.
    """

    combiner: Any
    best_first: Any
    messages: Array
    marks: Array
    touched: Array  # the vertices whose slot has changed in this superstep
    count: Array  # of those
    is_sparse: bool  # a vertex has so few edges that there is no guessing whether an offer will be taken

    def warm(self, target: int) -> None:
        prefetch(self.messages, target)
        prefetch(self.marks, target)

    def would_take(self, target: int, message: Any) -> Any:
        held = self.messages[target]
        if not self.best_first:
            return not self.combiner.loses(message, held)
        return self.combiner.beats(message, held) or (
            identical(message, self.combiner.identity) and self.marks[target] == 0
        )

    def may_take(self, target: int, message: Any) -> Any:
        """As `would_take`, mostly without a branch."""
        held = self.messages[target]
        return (
            self.combiner.loses(held, message)
            if self.combiner.is_clear(message, held)
            else self.would_take(target, message)
        )

    def offer(self, target: int, message: Any) -> None:
        held = self.messages[target]
        if self.is_sparse and self.combiner.is_clear(message, held):
            wins, mark, count = self.combiner.loses(held, message), self.marks[target], self.count[0]
            self.messages[target], self.marks[target] = select(wins, message, held), mark | -wins & (TOUCHED | SEEN)
            self.touched[count], self.count[0] = target, count + (wins & ~mark & TOUCHED)
        elif self.would_take(target, message):
            mark, count = self.marks[target], self.count[0]
            self.messages[target] = self.combiner.combine(self.messages[target], message)
            self.marks[target] = mark | TOUCHED | SEEN
            self.touched[count], self.count[0] = target, count + (~mark & TOUCHED)

    def release(self, target: int) -> None:
        """Its message has been passed on."""
        if self.best_first:
            self.marks[target] = SEEN
        else:
            self.marks[target], self.messages[target] = 0, self.combiner.identity

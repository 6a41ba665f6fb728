"""On several nodes, how a sender combines under "min" and "max" with no slot for each vertex of the graph.

A table that is sized by the worker's own partition remembers the last vertices that it sent to. One that has lost its
place there costs only a second entry in the log.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...compiler.primitives import Array, Native, prefetch

__native__ = True

PLACE_BITS, EDGES_FOR_AN_ENTRY, SCATTER = 40, 8, 0x3779B1
LAST_TURN = (1 << 63 - PLACE_BITS) - 1


class Recent(Native):
    words: Array  # for each entry: its vertex plus one; and its turn, above the place of its message in the log
    messages: Array  # the best that it has sent
    bits: int
    turn: Array  # counts the supersteps

    def entry(self, target: int) -> Any:
        """Near vertices have near entries, so that few pages are used where edges are short."""
        return (target + (target >> self.bits) * SCATTER) & (1 << self.bits) - 1

    def warm(self, target: int) -> None:
        at = self.entry(max(target, 0))
        prefetch(self.words, 2 * at)
        prefetch(self.messages, at)

    def begin_superstep(self) -> None:
        if self.turn[0] == LAST_TURN:
            for at in range(2 << self.bits):
                self.words[at] = 0
            self.turn[0] = 0
        self.turn[0] += 1

    def send(self, outbox: Any, log: Any, target: int, message: Any) -> None:
        at = self.entry(target)
        is_known, stamp = self.words[2 * at] == target + 1, self.words[2 * at + 1]
        is_logged = is_known and stamp >> PLACE_BITS == self.turn[0]
        has_best = is_known if outbox.pending.best_first else is_logged
        if has_best and not outbox.combiner.beats(message, self.messages[at]):
            return
        self.messages[at] = message = outbox.combiner.combine(message, message)  # of NaNs, it gives one for all
        if is_logged:
            log.messages[stamp & (1 << PLACE_BITS) - 1] = message
        else:
            self.words[2 * at] = target + 1
            self.words[2 * at + 1] = self.turn[0] << PLACE_BITS | outbox.append(log, target, message)


def new_recent(vertices: int, edges: int, total: int, dtype: np.dtype[Any]) -> Recent:
    bits = min(max(vertices, edges // EDGES_FOR_AN_ENTRY), total).bit_length()
    return Recent(np.zeros(2 << bits, np.int64), np.zeros(1 << bits, dtype), bits, np.zeros(1, np.int64))

"""`best_first=True`: the better messages are delivered, and the worse are held back until those have run out.

A *window* reaches from the best message that is due to a limit. When a superstep sends nothing within the limit, the
window moves on. Its width follows the work: it doubles while few vertices are woken twice, and halves when many are.
Every choice rests on totals over the whole graph, so the supersteps are the same at any number of workers.

Meyer and Sanders, "Delta-Stepping: A Parallelizable Shortest Path Algorithm", 2003.
Davidson, Baxter, Garland and Owens, "Work-Efficient Parallel GPU Methods for Single-Source Shortest Paths", 2014.
"""

from __future__ import annotations

import math
from typing import Any

from ...compiler.primitives import Array, Native, prefetch
from ...storage.edges import Edges
from . import reports
from .inbox import FEW_VERTICES, Inbox
from .pending import TOUCHED, Pending

__native__ = True

DELIVERED, HELD, LISTED = 4, 8, 16  # marks, beside those of `Pending`
LIMIT, WIDTH, WORK, REPEATED, LOWEST_HELD, HAS_MOVED = range(6)  # the window
FIRST_WINDOW = (-math.inf, 0.0, 0.0, 0.0, math.inf, 0.0)
LOOK_AHEAD = 12
SUPERSTEP_COST = 64  # in edges: up to so many repeats are cheaper than another superstep


class Schedule(Native):
    pending: Pending
    window: Array
    waiting: Array  # every vertex whose message is held, and some whose message no longer is
    counts: Array  # of the entries of `waiting`, and of the messages that are held
    outward: Edges
    first: int

    def admit(self, inbox: Inbox, messages: Array, report: Array, reals: Array) -> None:
        """Deliver the partition's pending messages that lie within the window."""
        pending, marks, limit = self.pending, self.pending.marks, self.window[LIMIT]
        listed, held, lowest, work, repeated = self.counts[0], self.counts[1], math.inf, 0, 0
        # A window that has moved takes another look at all that are waiting.
        rescan, touched = listed if self.window[HAS_MOVED] else 0, pending.count[0]
        if rescan:
            listed = 0
        for at in range(-rescan, touched):
            target = self.waiting[at + rescan] if at < 0 else pending.touched[at]
            if inbox.size > FEW_VERTICES and at + LOOK_AHEAD < touched:
                ahead = self.waiting[at + LOOK_AHEAD + rescan] if at < -LOOK_AHEAD else pending.touched[at + LOOK_AHEAD]
                pending.warm(ahead)
                prefetch(self.outward.starts, ahead - self.first)
            mark = marks[target]
            if at < 0:
                mark &= ~LISTED
                if mark & (HELD | TOUCHED) != HELD:
                    marks[target] = mark
                    continue
            message, vertex = pending.messages[target], target - self.first
            rank = pending.combiner.rank(message)
            if rank > limit:
                self.waiting[listed] = target
                listed, held = listed + (mark & LISTED == 0), held + (mark & HELD == 0)
                marks[target], lowest = mark & ~TOUCHED | HELD | LISTED, min(lowest, rank)
            else:
                cost = 1 + self.outward.degree(vertex)
                held, work = held - (mark & HELD != 0), work + cost
                repeated += cost * (mark & DELIVERED != 0)
                marks[target] = mark & ~(TOUCHED | HELD) | DELIVERED
                messages[vertex], inbox.counts[vertex] = message, 1
                inbox.due.add(vertex)
        pending.count[0], self.counts[0], self.counts[1] = 0, listed, held
        report[reports.HELD], report[reports.WORK], report[reports.REPEATED] = held, work, repeated
        reals[reports.LOWEST_HELD] = lowest


def move_window(window: Array, table: reports.Reports, parity: int, sent: int) -> Any:
    """Settle the window for the next superstep. Gives how many messages are held."""
    held = table.total(parity, reports.HELD)
    limit, width, lowest_sent = window[LIMIT], window[WIDTH], table.least(parity, reports.LOWEST_SENT)
    work = window[WORK] + table.total(parity, reports.WORK)
    repeated = window[REPEATED] + table.total(parity, reports.REPEATED) - SUPERSTEP_COST
    lowest_held = min(window[LOWEST_HELD], table.least(parity, reports.LOWEST_HELD)) if held else math.inf
    moves = lowest_sent > limit if sent else held > 0
    if moves:
        lowest = min(lowest_sent, lowest_held)
        # Moving costs a look at each held message, which too narrow a window would not repay.
        if limit > -math.inf and (8 * repeated <= work or 4 * work < held):
            width = max(2 * width, lowest - limit)
        limit, work, repeated, lowest_held = lowest + width, 0.0, 0.0, math.inf
    elif sent and 3 * repeated > work and 4 * repeated > held:
        limit, width, work, repeated = min(limit, lowest_sent + width / 2), width / 2, 0.0, 0.0
    window[LIMIT], window[WIDTH], window[WORK], window[REPEATED] = limit, width, work, repeated
    window[LOWEST_HELD], window[HAS_MOVED] = lowest_held, moves
    return held

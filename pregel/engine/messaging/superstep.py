"""A worker's supersteps as native code: receive, compute, send, wait for the others, and decide what comes next.

Supersteps follow one another here until the driver is needed. Whatever takes Python, such as more memory or
another node's data, is a *need*: `advance` returns it, and when it is called again goes on from the same phase.
Every worker makes the same decisions, from the same reports.

This loop is the same for every program. The program, and the phases that touch messages (`phases`), are kernels of
their own, which it calls by address. Each is compiled when it is first needed.
"""

from __future__ import annotations

from typing import Any

from ...compiler.primitives import Array, Native, count_ones, invoke
from ...results import statistics
from ...storage.edges import IN, OUT
from . import best_first, reports
from .aggregators import Aggregators
from .reports import Reports, nanoseconds
from .shared_values import SharedValues

__native__ = True

READ_LOGS, PULL, BEGIN, POST, SEAL, PUSH = range(6)  # the phases that are other kernels
RECEIVE, RECEIVED, COMPUTE, REPORT, WAIT, ROUTE, CONCLUDE = range(6, 13)

# Needs. `AMOUNT` says how much, or which.
NOTHING, DONE, ABANDONED = range(3)
PHASE_KERNEL, PHASE_FAULT, LOG_ROOM, INBOX_ROOM, LOG_MAPPED, LAYOUT, TILES = range(3, 10)
REMOTE_MESSAGES, EARLY_SLOTS, REMOTE_REPORTS = range(10, 13)
AFTER_RECEIVING, BEFORE_COMPUTING, VERTICES_RUN, RECOVERY, EDGE_KERNEL = range(13, 18)  # the mode's

# The state. Its first fields are how far the vertices have got, and are set by whatever runs them.
VERTEX, BUFFERED, ACTIVE, AWAKE, FIRST_BLOCK, LAST_BLOCK, PAYLOAD_BYTES, REQUESTS = range(8)
COUNTED_BY_VERTICES = 4
PHASE, NEED, AMOUNT, STATUS, SUPERSTEP, STOP, STARTED, DEADLINE, ROWS, DUE, HAS_REQUESTS = range(8, 19)
IN_FLIGHT, PULLED_WAYS, PUSHED, LATE, RECEIVE_ONLY, FETCHED, COUNTED, TILED_WAYS = range(19, 27)
INBOX_ADDRESS, INBOX_CAPACITY = 27, 28  # of the messages, which move when they need more room
PROGRAM, PROGRAM_WORDS, MASTER, MASTER_WORDS, PHASE_WORDS = range(29, 34)
ATTENDED = 34  # Python sees each superstep
MERGES, HAS_MERGES = 35, 36  # in this superstep: by this worker's vertices, and by any
ALONG_EDGES, EDGE_PROGRAM = 37, 38  # whether vertices now send to edge slots, and the program that does
NANOSECONDS, BYTES = 39, 40  # over the rows of the history
FIRST_SUITED = 41  # one more than the first superstep that edge slots would have suited, or 0
# On several nodes vertices may pull and run a stretch at a time, so that its slots cross while the next one runs.
STRETCH, UNPULLED = 42, 43  # its length, or 0; and how many vertices have yet to pull
STATE_SIZE = 44

# What it costs to push along an edge, and to look at a vertex in a pull, in edges that are pulled along.
COSTS_THROUGH_LOGS, COSTS_COMBINED_BY_SENDERS = (20, 1), (6, 4)


class Loop(Native):
    state: Array
    phases: Array  # the address of each one's kernel, or 0
    table: Reports
    mapped_logs: Array  # for each parity and worker, an address and a number of chunks
    aggregators: Aggregators
    history: Array
    window: Array
    shared: tuple[SharedValues, int]  # as bytes, and how many a value has
    size: int  # of the partition
    edges_in_a_pull: int  # one way, over the whole graph
    cost_of_vertices: int  # in a pull
    push_cost: int
    push_unasked: int  # up to so many messages, pushing in case it is wanted costs less than another barrier
    is_combined: bool
    is_best_first: bool
    is_spread: bool  # over several nodes, which share no memory


def advance(loop: Loop) -> int:
    state = loop.state
    state[NEED] = NOTHING
    while state[NEED] == NOTHING:
        phase, parity = state[PHASE], state[SUPERSTEP] & 1
        if phase < RECEIVE:
            _call_phase(loop, phase)
        elif phase == RECEIVE:
            _receive(loop, 1 - parity)
        elif phase == RECEIVED:
            _received(state)
        elif phase == COMPUTE:
            _compute(loop)
        elif phase == REPORT:
            _report(loop, parity)
        elif phase == WAIT:
            _wait(loop)
        elif phase == ROUTE:
            _route(loop, parity)
        else:
            _conclude(loop, parity)
    return state[NEED]


def need(state: Array, what: int, amount: int) -> Any:
    state[NEED], state[AMOUNT] = what, amount


def _call_phase(loop: Loop, phase: int) -> Any:
    if phase == BEGIN and loop.state[RECEIVE_ONLY]:
        return need(loop.state, DONE, 0)
    if phase == BEGIN and loop.shared[0].count[0]:
        loop.shared[0].catch_up(loop.state[SUPERSTEP], loop.shared[1])
    if not loop.phases[phase]:
        need(loop.state, PHASE_KERNEL, phase)
    elif status := invoke(loop.phases[phase], loop.state[PHASE_WORDS]):
        need(loop.state, PHASE_FAULT, status)


def _receive(loop: Loop, parity: int) -> Any:
    """What was sent in the superstep before, whose parity is given."""
    state, table = loop.state, loop.table
    if not state[IN_FLIGHT]:
        state[PHASE] = BEGIN
        return None
    if loop.is_spread and not state[FETCHED]:
        state[FETCHED] = 1
        return need(state, REMOTE_MESSAGES, 0)
    for worker in range(table.workers):
        if table.of(parity, worker)[reports.ALL_CHUNKS] > loop.mapped_logs[2 * (parity * table.workers + worker) + 1]:
            return need(state, LOG_MAPPED, worker)
    only_slots = table.total(parity, reports.MESSAGES) == table.total(parity, reports.IN_SLOTS)
    state[PHASE] = PULL if state[PULLED_WAYS] and only_slots else READ_LOGS


def _received(state: Array) -> None:
    state[PHASE], state[IN_FLIGHT], state[FETCHED] = BEGIN, 0, 0
    if state[ATTENDED]:
        need(state, AFTER_RECEIVING, 0)


def _compute(loop: Loop) -> None:
    """A bufferful of messages at a time."""
    state = loop.state
    if state[STATUS]:
        need(state, RECOVERY, 0)
    elif state[UNPULLED] and state[VERTEX] >= loop.size - state[UNPULLED]:
        state[PHASE] = PULL
        need(state, EARLY_SLOTS, loop.size - state[UNPULLED])
    elif state[VERTEX] >= loop.size:
        state[PHASE] = SEAL
    elif state[ALONG_EDGES] and not state[EDGE_PROGRAM]:
        need(state, EDGE_KERNEL, 0)
    elif state[PROGRAM]:
        state[STATUS] = invoke(state[EDGE_PROGRAM if state[ALONG_EDGES] else PROGRAM], state[PROGRAM_WORDS])
        state[PHASE] = POST if state[BUFFERED] else COMPUTE
    else:
        state[PHASE] = POST
        need(state, VERTICES_RUN, 0)


def _report(loop: Loop, parity: int) -> None:
    """Sealing has reported the messages."""
    state, table, aggregators = loop.state, loop.table, loop.aggregators
    report = table.of(parity, table.worker)
    report[reports.ACTIVE], report[reports.AWAKE] = state[ACTIVE], state[AWAKE]
    report[reports.PAYLOAD_BYTES], report[reports.REQUESTS] = state[PAYLOAD_BYTES], state[REQUESTS]
    report[reports.MERGES], state[MERGES] = state[MERGES], 0
    report[reports.WANTS_DRIVER] = state[STARTED] > state[DEADLINE]
    report[reports.UNPUSHED] = report[reports.IN_SLOTS] > loop.push_unasked
    if aggregators.count:
        aggregators.publish(table, parity, state[FIRST_BLOCK], state[LAST_BLOCK])
        report[reports.FIRST_BLOCK] = aggregators.first_block + state[FIRST_BLOCK]
        report[reports.LAST_BLOCK] = aggregators.first_block + state[LAST_BLOCK]
    state[PHASE] = PUSH if 0 < report[reports.IN_SLOTS] <= loop.push_unasked else WAIT


def _wait(loop: Loop) -> None:
    loop.state[PHASE] = CONCLUDE if loop.state[LATE] else ROUTE
    if loop.is_spread:
        need(loop.state, REMOTE_REPORTS, 0)
    elif loop.table.workers > 1 and not loop.table.wait_for_all():
        need(loop.state, ABANDONED, 0)


def _route(loop: Loop, parity: int) -> None:
    """Pull when many vertices broadcast, and push when few do.

    The two add floats in different orders, so the choice rests only on totals over the whole graph.
    """
    state, table = loop.state, loop.table
    in_slots, ways = table.total(parity, reports.IN_SLOTS), table.union(parity, reports.WAYS)
    pull = in_slots * loop.push_cost > count_ones(ways) * loop.edges_in_a_pull + loop.cost_of_vertices
    if not loop.is_combined and (ways == OUT | IN or in_slots < table.total(parity, reports.MESSAGES)):
        pull = False  # one pass over one array is all that gives the senders' order
    state[PULLED_WAYS], state[PHASE] = ways * pull, CONCLUDE
    if not pull and table.union(parity, reports.UNPUSHED):
        state[LATE], state[PHASE] = 1, PUSH if table.of(parity, table.worker)[reports.UNPUSHED] else WAIT


def _conclude(loop: Loop, parity: int) -> None:
    state, table, aggregators, now = loop.state, loop.table, loop.aggregators, nanoseconds()
    sent = table.total(parity, reports.MESSAGES)
    aggregators.fold(table, parity)
    row = loop.history[state[ROWS] * (statistics.AGGREGATED + aggregators.count) :]
    row[statistics.ACTIVE], row[statistics.MESSAGES] = table.total(parity, reports.ACTIVE), sent
    row[statistics.SECONDS], row[statistics.DROPPED] = (now - state[STARTED]) * 1e-9, 0
    state[NANOSECONDS] += now - state[STARTED]
    state[BYTES] += table.total(parity, reports.BYTES)
    for at in range(aggregators.count):
        row[statistics.AGGREGATED + at] = aggregators.results[at]
    held = best_first.move_window(loop.window, table, parity, sent) if loop.is_best_first else 0
    state[DUE] = (sent | held | table.union(parity, reports.AWAKE)) != 0
    state[HAS_REQUESTS], state[HAS_MERGES] = table.union(parity, reports.REQUESTS), table.union(parity, reports.MERGES)
    state[PHASE], state[IN_FLIGHT], state[STARTED] = RECEIVE, sent != 0, now
    state[ROWS] += 1
    state[SUPERSTEP] += 1
    table.signals[table.worker * reports.SIGNALS + reports.SUPERSTEP] = state[SUPERSTEP]
    ends = not state[DUE] or state[HAS_REQUESTS] or state[HAS_MERGES] or state[SUPERSTEP] == state[STOP]
    if (
        ends
        or table.union(parity, reports.WANTS_DRIVER)
        or (state[MASTER] and invoke(state[MASTER], state[MASTER_WORDS]))
    ):
        need(state, DONE, 0)

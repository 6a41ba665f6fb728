"""Runs a partition in Python.

Messages take the same native path as compiled ones, as handles. The `objects` behind the handles travel beside them.
Under `best_first` the engine has to rank them, so they travel as the numbers that they are.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mapreduce.errors import Damaged, Error, ProgramError, blame, brief
from mapreduce.toolkit.data import Array, pack, unpack

from ...checkpoints.worker_state import State
from ...compiler.kernels import Kernel
from ...model.blobs import Blobs
from ...model.combining import fold_for
from ...model.schema import Schema
from ...model.vertex import ADD_VERTEX, Vertex
from ...results.trace import Visit
from ...storage.edges import IN, OUT, open_edges
from ...storage.groups import unite_pairs
from ...storage.ids import Ids
from ..editing import EditedEdges, RowEdits
from ..grouping import Grouping
from ..messaging import superstep
from ..messaging.combiners import combiner_for
from ..messaging.exchange import Exchange
from ..messaging.inbox import SPARE_PLACES, list_due, put_to_sleep
from ..protocol import Assignment, Parameters, Requests
from .context import Context
from .objects import Objects
from .observing import observe

VERTICES_AT_ONCE = 1024  # whose messages exist as Python objects at one time


def at_vertex(name: str, id: Any, superstep: int) -> str:
    return f"in {name}, at vertex {brief(id)}, superstep {superstep}"


class PythonMode:
    def __init__(self, job: Assignment) -> None:
        self._job, self._program = job, job.program.get()
        part = job.partition
        outward, inward = open_edges(part.outward), open_edges(part.inward)
        self.grouping = Grouping(len(job.ids), job.groups)
        message = self._program.message
        self._numbers = schema = message if self._program.best_first and isinstance(message, Schema) else None
        combiner = combiner_for(self._program.combine, schema, None) if schema else None
        self.exchange = Exchange(job, outward, inward, schema.dtype if schema else np.dtype(np.int64), combiner)
        codes, shared = job.edge_codes(), self.exchange.shared
        self._context = Context(job, self._program, outward, inward, self.grouping, codes, shared)
        self.exchange.state[superstep.ATTENDED] = True
        self.exchange.bind()
        self.payloads = Objects(self.exchange, self._context)
        self._values = self._starting_values()
        self._due = np.empty(VERTICES_AT_ONCE + SPARE_PLACES, np.int64)
        self._list_due = Kernel(list_due, self.exchange.inbox, self._due, VERTICES_AT_ONCE)
        self._put_to_sleep = Kernel(put_to_sleep, self.exchange.inbox)
        self._fold = fold_for(self._program.combine, self._program.message, self._context.check_combined)
        self._compute = self._program.compute
        self.visits: list[Visit] = []

    def __del__(self) -> None:
        if "_context" in vars(self):
            self._context.close()

    def _starting_values(self) -> list[Any]:
        job, schema = self._job, self._program.value
        if schema is not None:
            return schema.to_objects(job.initial_values(schema), lambda: self._context.ids)
        values: list[Any] = [None] * (job.partition.last - job.partition.first)
        if job.starting is not None:
            for position, value in zip(job.starting[0].tolist(), unpack(job.starting[1]), strict=True):
                values[position] = value
        return values

    def set_parameters(self, parameters: Parameters) -> None:
        compute = self._program.compute
        self._compute = functools.partial(compute, **parameters.values) if parameters.values else compute
        if len(self._job.watched):
            watched = set(self._job.watched.tolist())
            self._compute = functools.partial(_watching, self._compute, self._context, watched, self.visits)

    def open(self) -> None:
        self.exchange.open_broadcasts((OUT, IN) if self._job.directed else (OUT,))

    def attend(self, need: int) -> None:
        number = self.exchange.state[superstep.SUPERSTEP]
        if need == superstep.AFTER_RECEIVING:
            self.payloads.load()
        elif need == superstep.BEFORE_COMPUTING:
            self._context.begin(number, self.exchange.aggregators)
            self._taken = 0
        else:
            self._compute_some(number & 1)

    def _compute_some(self, parity: int) -> None:
        context, exchange, state = self._context, self.exchange, self.exchange.state
        count = self._list_due(state[superstep.VERTEX])
        due, state[superstep.VERTEX] = self._due[:count], int(self._due[count])
        counts, exchange.inbox.counts[due] = exchange.inbox.counts[due], 0
        ends = np.cumsum(counts).tolist()
        if self._numbers:
            messages = tuple(self._numbers.to_objects(exchange.messages[due[counts > 0]], lambda: context.ids))
        else:
            messages = self.payloads.behind(exchange.messages[self._taken : self._taken + ends[-1]])
            self._taken += ends[-1]
        halted = self._run(due.tolist(), ends, messages)
        self._put_to_sleep(np.array(halted, np.int64), len(halted))
        state[superstep.ACTIVE] += count
        state[superstep.AWAKE] += count - len(halted)
        self._fill_send_buffer()
        self._share_values(parity, due)
        if context.merges:
            unite_pairs(self.grouping.forest, context.merges)
            context.merges, state[superstep.MERGES] = [], True
        if state[superstep.VERTEX] == exchange.inbox.size:
            self._finish(int(due[-1]))

    def _share_values(self, parity: int, due: Array) -> None:
        if (shared := self.exchange.shared) and (schema := self._program.value):
            values = schema.to_array([self._values[at] for at in due.tolist()], self._context.position)
            (shared.even if parity else shared.odd)[shared.first + due] = values
            shared.changed[shared.count[0] :][: len(due)] = due
            shared.count[0] += len(due)

    def _finish(self, last_vertex: int) -> None:
        context, state, aggregators = self._context, self.exchange.state, self.exchange.aggregators
        if context.payloads and not self._numbers:
            state[superstep.PAYLOAD_BYTES] = self.payloads.write()
        aggregators.partials[:] = np.ravel(context.partials)
        state[superstep.LAST_BLOCK] = (last_vertex >> aggregators.shift) + 1
        state[superstep.REQUESTS] = len(context.requests)

    def _run(self, vertices: list[int], ends: list[int], messages: tuple[Any, ...]) -> list[int]:
        """Gives the vertices that voted to halt."""
        vertex, values, compute, fold = Vertex(self._context), self._values, self._compute, self._fold
        start, halted, name, settle = 0, [], self._program.name, self._context.settle_value
        try:
            for index, end in zip(vertices, ends, strict=True):
                vertex._index, vertex._value, vertex._halted = index, values[index], False
                received = messages[start:end]
                if fold and end - start > 1:
                    name = f"the combiner of {self._program.name}"
                    received, name = (fold(received),), self._program.name
                compute(vertex, received)
                values[index], start = settle(vertex._value) if settle else vertex._value, end
                if vertex._halted:
                    halted.append(index)
        except Damaged:  # an id was on a node that is lost
            raise
        except (Exception, SystemExit) as error:
            raise blame(error, at_vertex(name, vertex.id, self._context.superstep)) from error
        return halted

    def _fill_send_buffer(self) -> None:
        context, count = self._context, len(self._context.addresses)
        if count > self.exchange.send_buffer.capacity:
            self.exchange.make_room_to_send(2 * count)
        buffer, first = self.exchange.send_buffer, len(context.payloads) - count
        buffer.addresses[:count], self.exchange.state[superstep.BUFFERED] = context.addresses, count
        if self._numbers:
            buffer.messages[:count] = self._numbers.to_array(context.payloads[first:], context.position)
        else:
            buffer.messages[:count] = self.payloads.handles_from(first)
        context.addresses.clear()

    def requests(self) -> Requests:
        import polars as pl

        rows, self._context.requests = self._context.requests, []
        self.exchange.state[superstep.REQUESTS] = 0
        kinds, vertices, ids, weights = ([row[at] for row in rows] for at in range(4))
        named = Ids.of_series(pl.Series(ids, dtype=pl.String if self._job.ids.is_text else pl.Int64))
        senders = np.array(vertices, np.int64) + self._job.partition.first
        values = pack([row[-1] for row in rows if row[0] == ADD_VERTEX])
        return Requests(np.array(kinds, np.uint8), senders, named, np.array(weights, float), values)

    def follow_edits(self, job: Assignment, edited: EditedEdges, done: dict[int, RowEdits]) -> None:
        self._job = job
        self._context.follow_edits(job, edited, done)

    def contributions(self) -> list[Blobs]:
        return self._context.take_contributions()

    def set_aggregated(self, results: list[Blobs]) -> None:
        self._context.set_aggregated(results)

    def state(self) -> State:
        due, counts, handles = self.exchange.contents()
        if self._numbers and self._program.value:
            array = self._program.value.to_array(self._values, self._context.position)
            return State(array, due, counts, handles, None, *self.exchange.best_so_far())
        (distinct, choices), program = self.payloads.distinct(handles), self._program
        values, messages = (
            items if schema is None else schema.to_array(items, self._context.position)
            for items, schema in ((self._values, program.value), (distinct, program.message))
        )
        return State(values, due, counts, messages, choices)

    def restore(self, state: State) -> None:
        context, program = self._context, self._program
        self._values, messages = (
            items if schema is None else schema.to_objects(items, lambda: context.ids)
            for items, schema in ((state.values, program.value), (state.messages, program.message))
        )
        if self._numbers:
            return self._restore_numbers(self._numbers, state, messages)
        assert state.choices is not None
        self.exchange.refill(state.due, state.counts, self.payloads.restore(messages, state.choices))

    def _restore_numbers(self, schema: Schema, state: State, messages: list[Any]) -> None:
        if state.choices is not None:  # saved before the program was `best_first`, and so not combined yet
            assert self._fold is not None
            received, ends = [messages[at] for at in state.choices.tolist()], np.cumsum(state.counts).tolist()
            messages = [self._fold(received[a:b]) for a, b in itertools.pairwise([0, *ends]) if a < b]
        self.exchange.refill(state.due, state.counts > 0, schema.to_array(messages, self._context.position))
        if state.best is not None and state.marks is not None:
            self.exchange.restore_best(state.best, state.marks)

    def values(self) -> Any:
        schema = self._program.value
        if schema is not None:
            return schema.to_array(self._values, self._context.position)
        return self._packed(self._kept())

    def batches(self, size: int) -> Iterator[tuple[int, Any]]:
        """Of values with no declared type: the count and the packed form of each."""
        kept = self._kept()
        return ((len(own), self._packed(own)) for own in (kept[at : at + size] for at in range(0, len(kept), size)))

    def _kept(self) -> list[Any]:
        removed = set(self._job.removed.tolist())
        return [value for at, value in enumerate(self._values) if at not in removed] if removed else self._values

    def _packed(self, values: list[Any]) -> Any:
        try:
            return pack(values)
        except Error:
            raise
        except Exception as error:
            raise ProgramError(f"a value of {self._program.name} cannot be returned: {error}") from None


def _watching(
    compute: Callable[..., Any], context: Context, watched: set[int], visits: list[Visit], vertex: Vertex, messages: Any
) -> None:
    if vertex._index in watched:
        visits.append(observe(compute, context, vertex, messages))
    else:
        compute(vertex, messages)

"""The objects that the messages of Python mode stand for.

A handle is an object's place in its sender's list, times the number of workers, plus that sender. Each worker writes
its list as msgpack, for its node to read. What it brings from other nodes follows that in the same segment.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import msgpack
import numpy as np

from mapreduce.toolkit.data import Array, Unpacker

from ...model.schema import Schema
from ..messaging import reports, superstep
from ..messaging.exchange import Exchange
from .context import Context

OBJECTS_IN_A_PARCEL = 1 << 16
_packed: Callable[[Any], bytes] = partial(msgpack.packb, unicode_errors="surrogatepass")
_unpacked = partial(msgpack.unpackb, unicode_errors="surrogatepass")


class Objects:
    def __init__(self, exchange: Exchange, context: Context) -> None:
        self._exchange, self._context, job, nodes = exchange, context, exchange.job, exchange.buffers.nodes
        self._schema, self._worker, self._workers = job.program.get().message, job.worker, len(nodes)
        self._near = [worker for worker, node in enumerate(nodes) if node == nodes[job.worker]]
        self._segments = exchange.buffers.payloads[nodes[job.worker]]
        self._table: Array = np.empty(0, object)
        self._handles: Array | None = None  # of its items, in order; unless each is at its handle
        self._unpackers: dict[int, Unpacker] = {}
        self._any_frozen = False

    def handles_from(self, first: int) -> Array:
        """Of this worker's objects, from that place in its list on."""
        return np.arange(first, len(self._context.payloads)) * self._workers + self._worker

    def write(self) -> int:
        """This superstep's list. Gives its size."""
        data = _packed([self._context.packer.classes(), self._context.payloads])
        self._segments[self._exchange.state[superstep.SUPERSTEP] & 1][self._worker].write(0, data)
        return len(data)

    def _last(self, worker: int) -> tuple[Any, int]:
        """A worker's segment of the superstep before, and where its own list ends."""
        size = int(self._exchange.last_reports()[worker, reports.PAYLOAD_BYTES])
        return self._segments[~self._exchange.state[superstep.SUPERSTEP] & 1][worker], size

    def pack(self, handles: Array) -> Iterator[tuple[Array, Any]]:
        for at in range(0, len(handles) or 1, OBJECTS_IN_A_PARCEL):
            own = handles[at : at + OBJECTS_IN_A_PARCEL]
            objects = list(map(self._context.payloads.__getitem__, (own // self._workers).tolist()))
            yield own, _packed([self._context.packer.classes(), objects])

    def unpack(self, parcels: Iterable[tuple[int, Array, Any]]) -> None:
        data = _packed([(sender, handles.tobytes(), data) for sender, handles, data in parcels])
        segment, end = self._last(self._worker)
        segment.write(end, len(data).to_bytes(8, "little"))
        segment.write(end + 8, data)

    def _lists(self) -> Iterator[tuple[int, Array | None, bytes]]:
        has_crossed = len(self._near) < self._workers and self._exchange.last_reports()[:, reports.PAYLOAD_BYTES].any()
        for worker in self._near:
            segment, end = self._last(worker)
            if end:
                yield worker, None, segment.read(0, end)
            if has_crossed:
                parcels = _unpacked(segment.read(end + 8, int.from_bytes(segment.read(end, 8), "little")))
                yield from ((sender, np.frombuffer(handles, np.int64), data) for sender, handles, data in parcels)

    def load(self) -> None:
        """What was sent in the superstep before."""
        self._unpackers, self._any_frozen, schema = {}, False, self._schema
        handles, objects = [np.empty(0, np.int64)], [np.empty(0, object)]
        for sender, own, data in self._lists():
            classes, items = _unpacked(data)
            self._unpackers[sender] = self._unpackers.get(sender) or Unpacker(classes)
            if not isinstance(schema, Schema):
                self._any_frozen |= bytes in map(type, items)
            elif schema.fields:
                items = [tuple.__new__(schema.cls, fields) for fields in items]
            handles.append(np.arange(len(items)) * self._workers + sender if own is None else own)
            objects.append(np.fromiter(items, object, len(items)))
        if len(self._near) < self._workers:
            self._handles, firsts = np.unique(np.concatenate(handles), return_index=True)
            self._table = np.concatenate(objects)[firsts]
        else:
            self._table = np.empty(max(map(len, objects)) * self._workers, object)
            for own, items in zip(handles, objects, strict=True):
                self._table[own] = items

    def behind(self, handles: Array) -> tuple[Any, ...]:
        objects = self._table[handles if self._handles is None else np.searchsorted(self._handles, handles)].tolist()
        if not self._any_frozen:
            return tuple(objects)
        pairs = zip(objects, (handles % self._workers).tolist(), strict=True)
        return tuple(self._unpackers[worker].unpack(x) if type(x) is bytes else x for x, worker in pairs)

    def distinct(self, handles: Array) -> tuple[list[Any], Array]:
        """The objects behind them, each once, and the place of each handle's."""
        places = handles if self._handles is None else np.searchsorted(self._handles, handles)
        used = np.zeros(len(self._table), bool)
        used[places] = True
        objects = self.behind(np.flatnonzero(used) if self._handles is None else self._handles[used])
        return list(objects), (np.cumsum(used) - 1)[places]

    def restore(self, objects: list[Any], choices: Array) -> Array:
        """As if the first worker had sent them all. Gives the handles of these choices among them."""
        self._any_frozen = not isinstance(self._schema, Schema)
        if self._any_frozen:
            objects = list(map(self._context.seal, objects))
            self._unpackers = {0: Unpacker(self._context.packer.classes())}
        if len(self._near) < self._workers:
            self._handles, self._table = np.arange(len(objects)) * self._workers, np.empty(len(objects), object)
        else:
            self._table = np.empty(len(objects) * self._workers, object)
        self._table[:: self._workers if self._handles is None else 1] = np.fromiter(objects, object, len(objects))
        return choices * self._workers

"""Brings to a node what other nodes' workers sent and reported, so that it is read as on one machine.

Slots and payloads cross once for each node, whose workers share the work. A log's chunk crosses once,
to the worker that it is for. Reports go by way of the driver, which is the barrier between nodes.
"""

from __future__ import annotations

from collections.abc import Generator, Mapping
from typing import Any

import numpy as np

from mapreduce.toolkit.cluster import Stretch, fetch
from mapreduce.toolkit.data import Array

from ..protocol import Assignment, MessageBuffers
from . import reports
from .aggregators import Aggregators
from .logs import MappedLogs
from .sending import CHUNK, RECEIVER_BITS, BroadcastArray


def share_reports(table: reports.Reports, aggregators: Aggregators, parity: int) -> Generator[Any, Any, None]:
    rows = table.words.reshape(2, table.workers, reports.WIDTH)[parity]
    partials = table.partials.reshape(2, aggregators.blocks, aggregators.count)[parity]

    def blocks(worker: int) -> Array:
        return partials[rows[worker, reports.FIRST_BLOCK] : rows[worker, reports.LAST_BLOCK]].reshape(-1)

    for worker, (row, values) in enumerate((yield rows[table.worker].tobytes(), blocks(table.worker).tobytes())):
        rows[worker] = np.frombuffer(row, np.int64)
        blocks(worker)[:] = np.frombuffer(values)


def wait_for_node(buffers: MessageBuffers) -> Generator[Any, Any, None]:
    """Until the node's other workers have brought their shares."""
    if len(set(buffers.nodes)) < len(buffers.nodes):
        yield None


def _fetch_into(stretches: list[Stretch], places: list[Array]) -> None:
    for index, piece in fetch(stretches):
        places[index][: len(piece)] = piece
        places[index] = places[index][len(piece) :]


class Relay:
    """For the messages of one superstep. `sent` has each worker's report of it."""

    def __init__(self, job: Assignment, buffers: MessageBuffers, parity: int, sent: Array, pull: bool) -> None:
        self._job, self._buffers, self._parity, self._sent, self._pull = job, buffers, parity, sent, pull
        nodes, self._node = buffers.nodes, buffers.nodes[job.worker]
        self._remote = [worker for worker, node in enumerate(nodes) if node != self._node]
        self._own_share = self._remote[job.worker - nodes.index(self._node) :: nodes.count(self._node)]

    def bring(self, arrays: Mapping[int, BroadcastArray], identity: Any, logs: MappedLogs) -> Generator[Any, Any, None]:
        ways = int(np.bitwise_or.reduce(self._sent[:, reports.WAYS])) * self._pull
        if ways or self._sent[:, reports.PAYLOAD_BYTES].any():
            self._bring_slots({way: slots for way, slots in arrays.items() if way & ways}, identity)
            self._bring_payloads()
            yield from wait_for_node(self._buffers)
        self._bring_chunks(logs)

    def bring_values(self, values: Array) -> None:
        stretches, places = [], []
        for sender in self._own_share:
            first, last = self._job.bounds[sender : sender + 2]
            origin = self._buffers.values[self._buffers.nodes[sender]][self._parity]
            stretches.append(Stretch(origin, first * values.itemsize, values[first:last].nbytes))
            places.append(values[first:last].view(np.uint8))
        _fetch_into(stretches, places)

    def _bring_slots(self, arrays: Mapping[int, BroadcastArray], identity: Any) -> None:
        stretches: list[Stretch] = []
        places: list[Array] = []
        for sender in self._own_share:
            first, last = self._job.bounds[sender : sender + 2]
            for way, slots in arrays.items():
                messages, flags = slots.messages[first:last], slots.flags[first:last]
                if self._sent[sender, reports.WAYS] & way:
                    origin = self._buffers.broadcast_arrays[self._buffers.nodes[sender]][self._parity][way]
                    stretches.append(Stretch(origin, first * messages.itemsize, messages.nbytes))
                    stretches.append(Stretch(origin, slots.messages.nbytes + first, len(flags)))
                    places += messages.view(np.uint8), flags
                else:
                    flags[:] = 0
                    if identity is not None:
                        messages[:] = identity
        _fetch_into(stretches, places)

    def _bring_payloads(self) -> None:
        senders, nodes, sizes = self._own_share, self._buffers.nodes, self._sent[:, reports.PAYLOAD_BYTES].tolist()

        def segment(node: int, worker: int) -> Any:
            segments = self._buffers.spills if self._sent[worker, reports.SPILLED] else self._buffers.payloads
            return segments[node][self._parity][worker]

        written = [0] * len(senders)
        for index, piece in fetch(Stretch(segment(nodes[at], at), 0, sizes[at]) for at in senders):
            segment(self._node, senders[index]).write(written[index], piece)
            written[index] += len(piece)

    def _bring_chunks(self, logs: MappedLogs) -> None:
        """Copies this worker's chunks of each remote log, and counts them in the reports as they are in the copies."""
        senders, worker, record, stretches = self._remote, self._job.worker, CHUNK * logs.entry.itemsize, []
        for sender in senders:
            sent, log = self._sent[sender].tolist(), self._buffers.logs[self._parity][sender]
            any_own, logged = sent[reports.RECEIVERS] >> worker % RECEIVER_BITS & 1, sent[reports.LOGGED_CHUNKS]
            pushed = 0 if self._pull else sent[reports.ALL_CHUNKS] - logged
            stretches.append(Stretch(log, 0, any_own * logged * record, record, worker))
            stretches.append(Stretch(log, logged * record, any_own * pushed * record, record, worker))
        chunks = np.zeros((len(senders), 2), np.int64)
        for index, piece in fetch(stretches):
            logs.copies[senders[index // 2]].write(int(chunks[index // 2].sum()) * record, piece)
            chunks.flat[index] += len(piece) // record
        self._sent[senders, reports.LOGGED_CHUNKS] = chunks[:, 0]
        self._sent[senders, reports.ALL_CHUNKS] = chunks.sum(axis=1)

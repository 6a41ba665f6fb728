"""The workers' logs as one process has them mapped. A log's writer makes it longer, and its readers map it again."""

from __future__ import annotations

from typing import Any

import numpy as np

from mapreduce.toolkit.data import Array, Segment

from ..protocol import Assignment, MessageBuffers
from . import edge_slots
from .phases import Logs
from .sending import CHUNK, HEADER, Log, Outbox


class MappedLogs:
    def __init__(self, job: Assignment, buffers: MessageBuffers, dtype: np.dtype[Any], is_sum: bool) -> None:
        self._worker, nodes = job.worker, buffers.nodes
        self.entry = np.dtype([("target", np.uint32), ("message", dtype)])
        # This worker's chunks of the logs that are on other nodes.
        self.copies = {at: Segment.create(job.folder) for at, node in enumerate(nodes) if node != nodes[job.worker]}
        self._segments = [[self.copies.get(at, log) for at, log in enumerate(logs)] for logs in buffers.logs]
        self._mapped: dict[tuple[int, int], Array] = {}
        self._places, like = np.zeros((2, len(nodes), 2), np.int64), np.empty(2, self.entry)
        example = Log(like["target"], like["message"], 0)
        self._layouts: dict[int, edge_slots.Layout] = {}
        self._layout_segments, self._bands = buffers.layouts, edge_slots.count_bands(job.bounds)
        layouts = np.zeros(4 * len(nodes), np.int64) if is_sum and buffers.layouts else None
        self.native = Logs(self._places.reshape(-1), layouts, example, self.entry.itemsize, len(nodes))

    def open_layout(self, worker: int, own: Outbox) -> None:
        """Of a worker's edge slots. This one's is made now."""
        segment = self._layout_segments[worker]
        if worker == self._worker:
            edge_slots.make_layout(segment, own.outward.others, self._bands, own.owners, own.shift)
        layout = self._layouts[worker] = edge_slots.open_layout(segment.map(), self._bands)
        addresses = (array.ctypes.data for array in (layout.moves, layout.rows, layout.runs))
        self.native.layouts[4 * worker :][:4] = *addresses, self._bands

    def map_again(self, parity: int, worker: int) -> None:
        memory = self._mapped[parity, worker] = np.frombuffer(
            self._segments[parity][worker].map(writable=True), np.uint8
        )
        self._places[parity, worker] = memory.ctypes.data, len(memory) // (CHUNK * self.entry.itemsize)

    def own_chunks(self, parity: int) -> Array:
        """A row of bytes for each."""
        memory = self._mapped.get((parity, self._worker), np.empty(0, np.uint8))
        return memory.reshape(-1, CHUNK * self.entry.itemsize)

    def make_room(self, parity: int, used_chunks: int, messages: int) -> None:
        """In this worker's own log, for so many more messages."""
        chunks = used_chunks + self.native.workers + messages // (CHUNK - HEADER) + 1
        chunks = max(chunks, int(self._places[parity, self._worker, 1]) * 3 // 2)
        self._segments[parity][self._worker].reserve(chunks * CHUNK * self.entry.itemsize)
        self.map_again(parity, self._worker)

"""Every vertex's value as it was when the superstep began, for a program that `reads_values`.

A node has two arrays of them. A superstep reads one, and writes what changes to the other. Each worker lists what it
wrote, and copies that back at the start of the next superstep. So a superstep costs only what changes in it.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...compiler.primitives import Array, Native, move_bytes, select
from ..protocol import Assignment, MessageBuffers

__native__ = True


class SharedValues(Native):
    even: Array
    odd: Array
    changed: Array  # of this partition's vertices
    count: Array
    first: int
    size: int

    def at_start_of(self, superstep: int) -> Any:
        return select(superstep & 1 == 0, self.even, self.odd)

    def change(self, superstep: int, vertex: int, value: Any) -> None:
        """At most once for a vertex in a superstep."""
        self.at_start_of(superstep + 1)[self.first + vertex] = value
        self.changed[self.count[0]] = vertex
        self.count[0] += 1

    def catch_up(self, superstep: int, width: int) -> None:
        """On arrays of bytes, of which a value has `width`, so that one kernel serves every type."""
        new, old = (
            self.at_start_of(superstep)[self.first * width :],
            self.at_start_of(superstep + 1)[self.first * width :],
        )
        if 8 * self.count[0] > self.size:
            move_bytes(old, new, self.size * width)
        else:
            for at in range(self.count[0]):
                move_bytes(old[self.changed[at] * width :], new[self.changed[at] * width :], width)
        self.count[0] = 0


def open_shared_values(job: Assignment, buffers: MessageBuffers) -> SharedValues | None:
    program, part, total = job.program.get(), job.partition, len(job.ids) + 1
    if not (program.reads_values and program.value):
        return None
    arrays = []
    for segment in buffers.values[buffers.nodes[job.worker]]:
        segment.reserve(total * program.value.dtype.itemsize)
        arrays.append(np.frombuffer(segment.map(writable=True, whole=True), program.value.dtype, total))
    size = part.last - part.first
    return SharedValues(arrays[0], arrays[1], np.empty(size, np.uint32), np.zeros(1, np.int64), part.first, size)


def as_bytes(shared: SharedValues | None) -> tuple[SharedValues, int]:
    """For `catch_up`."""
    if shared is None:
        nothing = np.empty(0, np.uint8)
        return SharedValues(nothing, nothing, np.empty(0, np.uint32), np.zeros(1, np.int64), 0, 0), 0
    arrays = shared.even.view(np.uint8), shared.odd.view(np.uint8)
    return SharedValues(*arrays, shared.changed, shared.count, shared.first, shared.size), shared.even.itemsize

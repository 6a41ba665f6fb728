"""What the driver and the workers tell each other.

A superstep's named tuples travel as plain ones: pickling a class's name takes longer than a small superstep.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from mapreduce.arrays import Array
from mapreduce.segments import Segment
from mapreduce.shipping import Shipped

from ..definition import Definition
from ..ids import Ids
from ..partitions import Partition
from ..schema import Schema
from .chance import vertex_keys

NO_CONTRIBUTION = {"sum": 0.0, "min": float("inf"), "max": float("-inf")}


@dataclass(frozen=True)
class Mail:
    """The memory through which messages pass between workers.

    There are two of everything, for even and odd supersteps, so that one worker may write the next
    superstep's messages while another still reads the last one's.
    """

    boards: list[dict[int, Segment]]  # by parity and direction
    logs: list[list[Segment]]  # by parity and worker
    payloads: list[list[Segment]]  # the same, for the objects of Python mode

    @classmethod
    def create(cls, workers: int, folder: str | None) -> Mail:
        def for_each_worker() -> list[list[Segment]]:
            return [[Segment.create(folder) for _ in range(workers)] for _ in range(2)]

        boards = [{way: Segment.create() for way in (1, 2)} for _ in range(2)]
        return cls(boards, for_each_worker(), for_each_worker())


@dataclass(frozen=True)
class Assignment:
    """One worker's share of a run."""

    program: Shipped[Definition]
    worker: int
    bounds: list[int]  # of all the partitions
    partition: Partition
    ids: Ids  # with those of vertices that have been removed
    num_vertices: int
    num_edges: int
    directed: bool
    mail: Mail
    folder: str | None  # for what is too large for memory
    seed: int
    starting: Any  # None, or positions in the partition and their values
    removed: Array  # positions in the partition
    watched: Array  # the same

    def random_keys(self) -> Array:
        return vertex_keys(self.ids, self.partition.first, self.partition.last, self.seed)

    def initial_values(self, schema: Schema) -> Array:
        values = schema.initial(self.ids, self.partition.first, self.partition.last)
        if self.starting is not None:
            values[self.starting[0]] = self.starting[1]
        return values


class Parameters(NamedTuple):
    values: dict[str, Any]
    id_positions: dict[str, int]  # of those that are declared as ids


class Sent(NamedTuple):
    """What one worker sent in a superstep."""

    messages: int
    on_board: int  # how many of them wait in slots
    ways: int  # the directions of those
    identity_sent: int
    best: Any
    logged_chunks: int
    all_chunks: int  # with those that pushing added
    receivers: int  # a bit for each worker that has a chunk
    unpushed: bool
    size: int  # the bytes in slots and in the log
    payload_bytes: int


NOTHING_SENT = Sent(0, 0, 0, 0, None, 0, 0, 0, False, 0, 0)


class Delivery(NamedTuple):
    """How to get the last superstep's messages."""

    pull: bool
    sent: list[Sent]


class Report(NamedTuple):
    active: int
    awake: int
    requests: int  # for changes to the graph
    partials: bytes  # each aggregator's value in each block
    sent: Sent


class Requests(NamedTuple):
    """Changes to the graph, in the order in which they were asked for."""

    kinds: Array
    senders: Array
    ids: Ids
    weights: Array
    values: Any  # packed: one for each vertex that is added

"""Brings to a node what other nodes' workers sent and reported, so that it is read as on one machine.

A slot crosses once to each node that has a mirror of it, and a log's chunk once, to the worker that it is for.
Both go straight from worker to worker, as do the payloads that they name, and the reports. Shared values are read
whole from the nodes' stores.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager, nullcontext
from typing import Any, Protocol

import numpy as np

from mapreduce.toolkit.cluster import Abandoned, Link, Parcel, RemoteSegment
from mapreduce.toolkit.data import Array, Segment

from ...storage.edges import IN, OUT, Edges
from ..protocol import Assignment, MessageBuffers
from . import mirrors, reports
from .aggregators import Aggregators
from .logs import MappedLogs
from .mirrors import WORD, Mirrors, Numbering
from .packing import Packer
from .sending import CHUNK, HEADER, RECEIVER_BITS, BroadcastArray
from .tiles import ROW_BITS

__all__ = ["Abandoned", "Payloads", "Relay"]

# The exchanges within a round. Those of slots are numbered by their way.
TO_LEADER, BETWEEN_LEADERS, FROM_LEADER, CHUNKS, NAMED, WANTED, PAYLOADS = range(8, 15)
LARGEST_PARCEL = 4 << 20
# A parcel costs 0.1 ms of a core. So many mirrors, from all of a node's workers, keep a 10 Gb/s link busy for longer.
MOST_STRETCHES, FEWEST_TO_A_NODE = 8, 1 << 16
BAND = 1 << ROW_BITS
Packers = Mapping[int, Packer]  # by way


class Payloads(Protocol):
    """What the messages of the superstep before stand for, if they are handles."""

    def pack(self, handles: Array) -> Iterator[tuple[Array, Any]]:
        """Some of this worker's own, in one parcel or more: the handles of each, and its bytes."""

    def unpack(self, parcels: Iterable[tuple[int, Array, Any]]) -> None:
        """All that this worker brings to its node, each with its sender."""


class Relay:
    def __init__(self, job: Assignment, buffers: MessageBuffers, link: Link) -> None:
        self._job, self._buffers, self._link, nodes = job, buffers, link, buffers.nodes
        self._node = nodes[job.worker]
        self._near = [worker for worker, node in enumerate(nodes) if node == self._node]  # the first is their leader
        self._remote = [worker for worker, node in enumerate(nodes) if node != self._node]
        self._leaders = [worker for worker in self._remote if worker == nodes.index(nodes[worker])]
        self._own_share = self._remote[self._near.index(job.worker) :: len(self._near)]
        self.own_range = range(job.bounds[self._near[0]], job.bounds[self._near[-1] + 1])
        self._mirrors: dict[int, Mirrors] = {}  # by the direction of the broadcasts
        self._packers: dict[int, tuple[Packer, Packer]] = {}  # by way and parity
        self._is_slow: bool | None = None  # the network, as found in the first pull
        self._round_of_slots = 0
        self._offered: dict[int, tuple[int, int]] = {}  # by way: the last superstep, and up to which vertex
        self._brought: set[tuple[int, int]] = set()  # the superstep and the ways whose slots the mirrors have

    def restart(self) -> None:
        """For another run, with the same mirrors."""
        self._is_slow = None
        self._offered.clear()
        self._brought.clear()
        self._link.forget(self._link.next_round)
        self.take_count()

    # Barriers.

    def _from_all(self, own: list[Any], other_nodes: bool) -> list[Any]:
        """Every worker's frames. They go by way of the leaders, so that there are few parcels."""
        link, (leader, *followers) = self._link, self._near
        with link.round() as number:
            if self._job.worker != leader:
                list(link.exchange(number, TO_LEADER, [Parcel(leader, own)], 0))
                [parcel] = link.exchange(number, FROM_LEADER, (), 1)
                return list(parcel.frames)
            frames = own + [x for each in link.exchange(number, TO_LEADER, (), len(followers)) for x in each.frames]
            outgoing = [Parcel(other, frames) for other in self._leaders if other_nodes]
            parcels = link.exchange(number, BETWEEN_LEADERS, outgoing, len(outgoing))
            frames = frames + [frame for parcel in parcels for frame in parcel.frames]
            list(link.exchange(number, FROM_LEADER, (Parcel(other, frames) for other in followers), 0))
            return frames

    def wait_for_node(self) -> None:
        """Until the node's other workers have brought their shares. One that is alone takes the round too."""
        self._from_all([], False)

    def share_reports(self, table: reports.Reports, aggregators: Aggregators, parity: int) -> None:
        rows = table.words.reshape(2, table.workers, reports.WIDTH)[parity]
        partials = table.partials.reshape(2, aggregators.blocks, aggregators.count)[parity].view(np.int64)

        def blocks(worker: int) -> Array:
            return partials[rows[worker, reports.FIRST_BLOCK] : rows[worker, reports.LAST_BLOCK]].reshape(-1)

        own = bytes([table.worker, *[0] * 7]) + rows[table.worker].tobytes() + blocks(table.worker).tobytes()
        for frame in self._from_all([own], True):
            if (worker := frame[0]) != table.worker:
                words = np.frombuffer(frame, np.int64)
                rows[worker] = words[1 : 1 + reports.WIDTH]
                blocks(worker)[:] = words[1 + reports.WIDTH :]

    # Mirrors.

    def open_broadcasts(self, way: int, even: BroadcastArray, odd: BroadcastArray, identity: Any) -> None:
        self._packers[way] = Packer(even, odd, identity), Packer(odd, even, identity)

    def _packers_of(self, superstep: int, ways: int) -> Packers:
        return {way: both[superstep & 1] for way, both in sorted(self._packers.items()) if way & ways}

    def unopened(self, ways: int) -> list[int]:
        """The directions that have no mirrors yet, of those that a pull of these ways takes."""
        return sorted({_direction_of(way, self._job.directed) for way in self._packers_of(0, ways)} - {*self._mirrors})

    def open_mirrors(self, way: int, edges: Edges, kept: MutableMapping[Any, Segment]) -> Array:
        """With all the other workers, given the edges that are pulled over. What is `kept` serves a later run.

        Gives their ends as slots.
        """
        job, link, total, layout = self._job, self._link, len(self._job.ids), tuple(self._buffers.nodes)
        numbering, siblings = Numbering(self.own_range, total), [x for x in self._near if x != job.worker]
        rows, key = job.partition.last - job.partition.first, ("named", way, layout)
        if key in kept:
            named = np.frombuffer(kept[key].read(0, kept[key].size), WORD)
        else:
            named = mirrors.named_by(edges, rows, self.own_range, total)
            kept[key] = Segment.create(job.folder)
            kept[key].write(0, named.view(np.uint8))
        numbering.add(named)
        with link.round() as number:
            telling = (Parcel(x, [named.view(np.uint8)]) for x in siblings)
            for parcel in link.exchange(number, NAMED, telling, len(siblings)):
                numbering.add(np.frombuffer(parcel.frames[0], WORD))
            numbering.settle()
            words = {x: mirrors.within(numbering.words, *job.bounds[x : x + 2]) for x in self._own_share}
            asking = (Parcel(x, [own.view(np.uint8)]) for x, own in words.items())
            asked = link.exchange(number, WANTED, asking, len(self._leaders))
            wanted = {parcel.worker: mirrors.members(np.frombuffer(parcel.frames[0], WORD)) for parcel in asked}
        slots = {x: numbering.slots_of(*job.bounds[x : x + 2]) for x in words}
        self._mirrors[way] = Mirrors(*({x: own for x, own in each.items() if len(own)} for each in (wanted, slots)))
        if (key := ("slots", way, layout)) not in kept:
            kept[key] = numbering.renumbered(edges, rows, job.folder)
        return np.frombuffer(kept[key].map(), np.uint32)

    def forget_mirrors(self) -> None:
        self._mirrors.clear()
        self._brought.clear()

    def _mirrors_of(self, way: int) -> Mirrors:
        return self._mirrors[_direction_of(way, self._job.directed)]

    def stretch_for(self, ways: int, size: int) -> int:
        """How many vertices run between two offers, or 0 if the crossing is too quick for that to pay."""
        if not self._is_slow:
            return 0
        wanted = [len(own) for way in self._packers_of(0, ways) for own in self._mirrors_of(way).wanted.values()]
        count = min(MOST_STRETCHES, sum(wanted) * len(self._near) // (FEWEST_TO_A_NODE * len(wanted) or 1))
        return max(round(size / count / BAND), 1) * BAND if count > 1 else 0

    def _packed(self, superstep: int, way: int, packer: Packer, ready: int) -> Iterator[Parcel]:
        """The slots that have not been sent, of so many of the partition's vertices."""
        first, last = self._job.bounds[self._job.worker : self._job.worker + 2]
        offered, start = self._offered.get(way, (-1, 0))
        start, stop = start if offered == superstep else first, min(first + ready, last)
        if start < last:
            self._offered[way], ends = (superstep, stop), np.array([start, stop], np.uint32)
            for to, wanted in self._mirrors_of(way).wanted.items():
                own, known = wanted[slice(*wanted.searchsorted(ends))], (superstep - 1, way) in self._brought
                yield Parcel(to, packer.differences(own, known) if self._is_slow else packer.copies(own), stop == last)

    def offer_slots(self, superstep: int, ways: int, ready: int) -> None:
        """Before the barrier, if a pull is likely, so that they cross while vertices still run."""
        for way, packer in self._packers_of(superstep, ways).items():
            if not self.unopened(way):
                list(self._link.exchange(self._link.next_round, way, self._packed(superstep, way, packer, ready), 0))

    def end_offers(self) -> None:
        with self._link.round() as self._round_of_slots:
            self._link.forget(self._round_of_slots)

    # What was sent in a superstep. `sent` has each worker's report of it.

    def bring(self, superstep: int, sent: Array, ways: int, logs: MappedLogs, payloads: Payloads | None) -> None:
        has_payloads, parity = sent[:, reports.PAYLOAD_BYTES].any(), superstep & 1
        pulled = self._packers_of(superstep, ways)
        with self._timing() if pulled and self._is_slow is None else nullcontext(), self._link.round():
            for way, packer in pulled.items():
                self._bring_slots(superstep, way, packer, sent[:, reports.WAYS] & way)
        self._brought = {(superstep, way) for way in pulled}
        with self._link.round() as number:
            if sent[:, reports.RECEIVERS].any():
                self._bring_chunks(number, parity, sent, bool(pulled), logs)
            if payloads and has_payloads:
                self._bring_payloads(number, sent, pulled, logs.own_chunks(parity).view(logs.entry), payloads)
        if pulled or has_payloads:
            self.wait_for_node()

    @contextmanager
    def _timing(self) -> Iterator[None]:
        """Finds whether the workers, all starting together, wait longer for bytes than it would take to pack them."""

        def so_far() -> Array:
            return np.array([self._link.seconds_waited, sum(self._link.bytes_received.values())])

        self._from_all([], True)
        before = so_far()
        yield
        everyones = np.array([np.frombuffer(x) for x in self._from_all([(so_far() - before).tobytes()], True)])
        seconds, count = everyones.mean(axis=0)
        self._is_slow = bool(seconds > self._buffers.slow_link[0] + self._buffers.slow_link[1] * count)

    def _bring_slots(self, superstep: int, way: int, packer: Packer, has_sent: Array) -> None:
        places, known = self._mirrors_of(way).slots, (superstep - 1, way) in self._brought
        nexts = {sender: own for sender, own in places.items() if has_sent[sender]}
        outgoing = self._packed(superstep, way, packer, len(self._job.ids)) if has_sent[self._job.worker] else ()
        for sender, frames, _ in self._link.exchange(self._round_of_slots, way, outgoing, len(nexts)):
            nexts[sender] = packer.unpack(frames, nexts[sender], known)
        for sender in places.keys() - nexts:
            packer.vacate(places[sender])

    def _bring_chunks(self, number: int, parity: int, sent: Array, pull: bool, logs: MappedLogs) -> None:
        """Copies this worker's chunks of each remote log, and counts them in the reports as they are in the copies."""
        worker, record, receivers = self._job.worker, CHUNK * logs.entry.itemsize, sent[:, reports.RECEIVERS].tolist()

        def outgoing() -> Iterator[Parcel]:
            logged = sent[worker, reports.LOGGED_CHUNKS]
            chunks = logs.own_chunks(parity)[: logged if pull else sent[worker, reports.ALL_CHUNKS]]
            owners, step = chunks[:, :4].view(np.uint32)[:, 0].copy(), LARGEST_PARCEL // record + 1
            for other in sorted(self._remote, key=lambda other: other < worker):  # so that not all start with one
                if receivers[worker] >> other % RECEIVER_BITS & 1:
                    own = np.flatnonzero(owners == other)
                    count = np.searchsorted(own, [logged])
                    for at in range(0, len(own) or 1, step):
                        yield Parcel(other, [count, chunks[own[at : at + step]].ravel()], at + step >= len(own))

        senders = [sender for sender in self._remote if receivers[sender] >> worker % RECEIVER_BITS & 1]
        sent[self._remote, reports.LOGGED_CHUNKS] = sent[self._remote, reports.ALL_CHUNKS] = 0
        for sender, (count, chunks), _ in self._link.exchange(number, CHUNKS, outgoing(), len(senders)):
            logs.copies[sender].write(int(sent[sender, reports.ALL_CHUNKS]) * record, chunks)
            sent[sender, reports.LOGGED_CHUNKS] = np.frombuffer(count, np.int64)[0]
            sent[sender, reports.ALL_CHUNKS] += len(chunks) // record

    def _bring_payloads(self, number: int, sent: Array, pulled: Packers, log: Array, payloads: Payloads) -> None:
        worker, ways, receivers = self._job.worker, sent[:, reports.WAYS].tolist(), sent[:, reports.RECEIVERS].tolist()
        chunks = log[: sent[worker, reports.LOGGED_CHUNKS if pulled else reports.ALL_CHUNKS]]

        def lists_for(other: int) -> Iterator[Array]:
            for way, packer in pulled.items():
                if ways[worker] & way and (wanted := self._mirrors_of(way).wanted.get(other)) is not None:
                    yield packer.slots.messages[wanted[packer.slots.flags[wanted] > 0]]
            if receivers[worker] >> other % RECEIVER_BITS & 1:
                own = chunks[chunks["target"][:, 0] == other]
                yield own["message"][:, HEADER:][np.arange(HEADER, CHUNK) < own["target"][:, 1:2]]

        def outgoing() -> Iterator[Parcel]:
            for other in sorted(self._remote, key=lambda other: other < worker):
                if lists := list(lists_for(other)):
                    left = len(handles := _distinct(np.concatenate(lists)))
                    for frames in payloads.pack(handles):
                        yield Parcel(other, frames, not (left := left - len(frames[0])))

        senders = {x for way in pulled for x in self._mirrors_of(way).slots if ways[x] & way}
        senders.update(x for x in self._remote if receivers[x] >> worker % RECEIVER_BITS & 1)
        parcels = self._link.exchange(number, PAYLOADS, outgoing(), len(senders))
        payloads.unpack((sender, np.frombuffer(own, np.int64).copy(), data) for sender, (own, data), _ in parcels)

    def bring_values(self, parity: int, values: Array) -> None:
        reads: list[Any] = []
        for sender in self._own_share:
            first, last = self._job.bounds[sender : sender + 2]
            origin = self._buffers.values[self._buffers.nodes[sender]][parity]
            reads.append((origin, first * values.itemsize, values[first:last].view(np.uint8).data))
            self._link.bytes_received[sender] += values[first:last].nbytes
        RemoteSegment.read_together(reads)

    def take_count(self) -> int:
        """The bytes that have come from other nodes since the last call."""
        counts = self._link.bytes_received
        return sum(counts.pop(worker) for worker in [*counts] if self._buffers.nodes[worker] != self._node)


def _distinct(numbers: Array) -> Array:
    """Of those that are not negative. They are nearly in order, which `np.unique` would not gain by."""
    numbers.sort()
    return numbers[np.diff(numbers, prepend=-1) != 0]


def _direction_of(way: int, directed: bool) -> int:
    """Broadcasts of the ways that share one are pulled over the same edges."""
    return IN if way == IN and directed else OUT

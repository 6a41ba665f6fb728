"""Places a job's workers on the nodes, and sends each task to the node that has its input."""

from __future__ import annotations

import itertools
import os
import sys
import weakref
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import ray

from ...errors import Error, InputError
from ...transport.segments import Segment, pickled
from .. import serving
from ..channel import Message
from ..mending import MendingPool, Origin
from ..pool import MEMORY_ADVICE, MOST_TRIES, Actors, Arguments, NodeLost
from ..rounds import RemoteActors, Reply, Round
from ..scheduling import Schedule, Tasks
from . import modules
from .autoscaling import wait_for_cpus
from .membership import Membership, Node, OwnedSegment, WatchedStore, Worker, membership_of
from .remote_segments import GONE

SHARE_FOR_SPARES = 1 / 8  # of the budget
_tokens = itertools.count()


def _dealt(nodes: list[Node], size: int) -> list[Node]:
    """In turn, to the free CPUs if there are enough, and with each node's workers side by side."""
    room = {node: node.free if sum(n.free for n in nodes) >= size else node.cpus for node in nodes}
    order = [node for turn in range(max(room.values())) for node in nodes if room[node] > turn]
    return sorted(itertools.islice(itertools.cycle(order), size))


def _copied_to_disk(segments: list[Segment], scratch: str) -> list[Segment]:
    """As many of them as there is room for."""
    copies = []
    for segment in segments:
        disk = os.statvfs(scratch)
        if segment.size > disk.f_bavail * disk.f_frsize // 2:
            break
        copies.append(copy := Segment.create(scratch))
        for piece in segment.pieces():
            copy.write(copy.size, piece)
    return copies


class ClusterPool(MendingPool):
    """What a job has let go is kept until it ends, since a lost task may need it again: at first in memory."""

    def __init__(
        self, address: str, size: int | None, wanted: int, most: int, timeout: float, scratch: str, budget: int
    ) -> None:
        """With no `size`, as near to `wanted` as the free CPUs allow, but at least one on each node."""
        super().__init__()
        self._with_spares: weakref.WeakSet[Origin] = weakref.WeakSet()
        self._membership, self.timeout, self.scratch = membership_of(address), timeout, scratch
        self._membership.timeout = timeout
        nodes, lost = self._membership.nodes(), [node for node, _ in self._membership.lost.values()]
        if size is not None and size > sum(node.free for node in nodes) + sum(node.cpus for node in lost):
            with self._membership.holding():  # or its idle workers would end, and their CPUs pass for new ones
                wait_for_cpus(size - sum(worker.cpus for worker in self._membership.workers))
            nodes = self._membership.nodes()
        cpus = sum({node.id: node.cpus for node in (*nodes, *lost)}.values())  # a loss must not end a program
        if size is not None and size > cpus:
            raise InputError(
                f"workers={size} needs {size} CPUs, and the cluster has {sum(node.cpus for node in nodes)}\n"
                "Ask for fewer workers, or add nodes."
            )
        self.size = size or max(min(max(wanted, len(nodes)), sum(node.free for node in nodes), most), 1)
        self._placement, self._losses = _dealt(nodes, self.size), dict(self._membership.lost)
        self.budget = budget or min(node.memory // count for node, count in Counter(self._placement).items()) // 2

    @cached_property
    def context(self) -> modules.Context:
        return modules.gather()

    def _stores(self) -> list[WatchedStore]:
        """That of each worker. After a loss, the workers are dealt again."""
        for tries in itertools.count(1):
            if any(self._membership.lost.get(node.id) != self._losses.get(node.id) for node in self._placement):
                self._placement, self._losses = _dealt(self._membership.nodes(), self.size), dict(self._membership.lost)
            try:
                return self._membership.open(self._placement)
            except NodeLost:
                if tries == MOST_TRIES:
                    raise
        raise AssertionError

    def nodes(self) -> list[int]:
        stores = self._stores()
        return list(map(list(dict.fromkeys(stores)).index, stores))

    def segments(self, folders: Sequence[Sequence[str | None]]) -> list[list[Segment]]:
        with self._membership.lock:
            stores = self._membership.open(list(dict.fromkeys(self._placement)))
            calls = [(store, store.start("create", own, 0)) for store, own in zip(stores, folders, strict=False)]
            return [[self._membership.held(handle, store) for handle in store.result(call)] for store, call in calls]

    def _round(self, stores: list[WatchedStore], with_digests: bool = False) -> _Round:
        return _Round(self, self._membership, stores, with_digests)

    def _request_context(self) -> None:
        return None

    def map(
        self, title: str, function: Callable[..., Any], tasks: Sequence[Arguments], finished: Callable[[int, Any], None]
    ) -> int:
        self._move_spares_to_disk()
        return super().map(title, function, tasks, finished)

    def _deal(self, tasks: Tasks) -> None:
        with self._membership.lock, self._round(stores := self._stores(), with_digests=True) as round_:
            schedule = _NearSchedule(round_, self.size, tasks)
            schedule.homes = dict(enumerate(stores)) if tasks.count == self.size else _homes(tasks)
            schedule.run()

    def _adopt(self, origin: Origin, segment: Segment) -> None:
        assert isinstance(segment, OwnedSegment)
        origin.spare, segment.mend = segment.twin(), weakref.WeakMethod(self.mend)
        self._with_spares.add(origin)

    def _move_spares_to_disk(self) -> None:
        idle: dict[Any, Origin] = {each.spare: each for each in self._with_spares if each.segment() is None}
        idle = {spare: origin for spare, origin in idle.items() if spare is not None and spare.folder is None}
        if sum(spare.size for spare in idle) > SHARE_FOR_SPARES * self.budget * self.size:
            copies = self._copies(idle, 0)
            for spare, origin in idle.items():
                origin.spare = copies.get(spare)

    def replicate(self, value: Any) -> None:
        owned = (each for each in pickled(value)[1] if isinstance(each, OwnedSegment))
        bare = [each for each in owned if each.replica is None or each.replica.client.lost]
        if bare and len(set(self._placement)) > 1:
            for segment, copy in self._copies(bare, 1).items():
                segment.replica = copy

    def _copies(self, segments: Iterable[OwnedSegment], further: int) -> dict[OwnedSegment, OwnedSegment]:
        """Each on the disk of its own node, or of one so many further on. A failure leaves some out."""
        copies: dict[OwnedSegment, OwnedSegment] = {}
        shares: list[list[OwnedSegment]] = [[] for _ in range(self.size)]

        def request(worker: int) -> Message:
            return Message.of((None, _copied_to_disk, (shares[worker], self.scratch)))

        def take(worker: int, reply: Reply) -> None:
            pairs = zip(shares[worker], reply.result, strict=False)
            copies.update((old, new) for old, new in pairs if not further or new.client is not old.client)

        with suppress(Error):
            nodes = list(dict.fromkeys(stores := self._stores()))
            for at, segment in enumerate(dict.fromkeys(segments)):
                keeper = nodes[(nodes.index(segment.client) + further) % len(nodes) if segment.client in nodes else 0]
                shares[stores.index(keeper) + at % stores.count(keeper)].append(segment)
            self._deal(Tasks("copying to disk", self.size, range(self.size), request, take))
        return copies

    @contextmanager
    def actors(self, make: Callable[..., Any], arguments: Sequence[Arguments]) -> Iterator[Actors]:
        membership, token = self._membership, next(_tokens)
        with membership.holding():
            with membership.lock:
                stores = membership.open(self._placement)
                workers = membership.acquire(stores, ())
            try:
                requests = [Message.of((None, serving.create, (token, make, each))) for each in arguments]
                self._round(stores).ask_each(workers, requests)
                yield RemoteActors(workers, token, lambda: self._round(stores))
            finally:
                request = Message.of((None, serving.discard, (token,)))
                with membership.lock:  # an actor takes its calls in order, so nothing need wait for this one
                    for worker in (worker for worker in workers if worker in membership.workers):
                        worker.actor.answer.remote(None, request.data, [], False)


def _homes(tasks: Tasks) -> dict[int, Any]:
    """The node with the most of each task's data, leaving out what all tasks read."""
    inputs = {task: {x for x in tasks.request(task).segments if isinstance(x, OwnedSegment)} for task in tasks.due}
    common = set.intersection(*inputs.values()) if len(inputs) > 1 else set()
    homes = {}
    for task, own in inputs.items():
        sizes: Counter[WatchedStore] = Counter()
        for segment in own - common:
            sizes[segment.client] += segment.size
        homes[task] = max(sizes, key=sizes.__getitem__, default=None)
    return homes


class _NearSchedule(Schedule):
    homes: dict[int, Any]

    def _match(self) -> tuple[Worker, int]:
        """No worker is kept waiting: if none is idle where a task's data is, any takes the first task."""
        idle = {worker.store: worker for worker in reversed(self._idle)}
        near = ((idle[self.homes[task]], task) for task in self._waiting if self.homes[task] in idle)
        return next(near, None) or super()._match()


class _Round(Round):
    """Raises `NodeLost` as soon as a node is, since any worker may be waiting for its data."""

    _busy: dict[Any, tuple[Worker, Message]]  # a request keeps its segments alive

    def __init__(
        self, pool: ClusterPool, membership: Membership, placement: list[WatchedStore], with_digests: bool
    ) -> None:
        self._pool, self._membership, self._placement, self._busy = pool, membership, placement, {}
        self._needed, self._with_digests = set(placement), with_digests

    def __enter__(self) -> Round:
        self._membership.lock.acquire()
        self._membership.timeout = self._pool.timeout
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            for worker, _ in self._busy.values():
                worker.stop()
        finally:
            self._membership.lock.release()

    def acquire(self, count: int, besides: Collection[Worker] = ()) -> list[Worker]:
        vacant = Counter(self._placement) - Counter(worker.store for worker in besides)
        return self._membership.acquire(list(vacant.elements())[:count], list(besides))

    def ask(self, worker: Worker, request: Message) -> None:
        worker.store.check()
        handles = [self._membership.handle_of(each, worker.store, self._pool.scratch) for each in request.segments]
        self._needed.update(self._membership.store_of(handle) for handle in handles)
        context, worker.context = (
            None if worker.context == self._pool.context else self._pool.context,
            self._pool.context,
        )
        self._busy[worker.actor.answer.remote(context, request.data, handles, self._with_digests)] = worker, request

    def reply(self) -> Reply | None:
        ended = self._membership.wait(list(self._busy))
        self._check_nodes()
        for call in ended:
            return self._take(call)
        for worker, _ in list(self._busy.values()):
            if worker.is_frozen(timeout := self._pool.timeout):
                self.cancel(worker)
                return Reply(
                    worker, False, worker.reap(f"gave no sign of life for {timeout:g} s", "See worker_timeout.")
                )
        return None

    def _check_nodes(self) -> None:
        for store in self._needed:
            store.check()

    def _take(self, call: Any) -> Reply:
        worker, _request = self._busy.pop(call)
        try:
            data, handles, digests, printed = ray.get(call)
        except GONE as error:
            killed = isinstance(error, ray.exceptions.OutOfMemoryError)
            lost = worker.reap("was killed by Ray, for its memory" if killed else "died", MEMORY_ADVICE)
            self._membership.ping_all()
            self._check_nodes()
            return Reply(worker, False, lost)
        except ray.exceptions.RayError as error:
            worker.stop()
            raise Error(f"a worker failed unexpectedly:\n{error}") from None
        for text, stream in zip(printed, (sys.stdout, sys.stderr), strict=True):
            if text:
                print(text, end="", file=stream, flush=True)
        segments: list[Segment] = [
            self._membership.held(handle, self._membership.store_of(handle), digest)
            for handle, digest in zip(handles, digests, strict=True)
        ]
        succeeded, result = Message(data, segments).value()
        if not succeeded:  # which a lost node may be the cause of, however the error was dressed
            self._membership.ping_all()
            self._check_nodes()
            if isinstance(result, NodeLost):
                raise result
        return Reply(worker, succeeded, result, segments)

    def cancel(self, worker: Worker) -> None:
        self._busy = {call: pair for call, pair in self._busy.items() if pair[0] is not worker}
        worker.stop()

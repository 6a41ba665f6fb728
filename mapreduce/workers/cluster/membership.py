"""The driver's view of a cluster: the actors that it has started, and which of them have died or frozen."""

from __future__ import annotations

import atexit
import itertools
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ...errors import Damaged, Error, InputError, printable
from ...transport.segments import Segment
from ..liveness import LOOK_EVERY, Silence
from ..pool import NodeLost, WorkerLost
from . import connection
from .modules import Context
from .ray_internals import available_resources_per_node
from .remote_segments import GONE, LARGEST_PIECE, RemoteSegment, StoreClient, loss
from .segment_store import Handle, SegmentStore
from .versions import versions
from .worker_actor import WorkerActor

LINGER = 3.0  # seconds for which idle actors are kept, for the next job of the same program
AVOIDED = 300.0  # seconds for which a lost node is not used, unless there is no other
STARTING = 20.0  # the least seconds that an actor is given to start
T = TypeVar("T")
_names = itertools.count()
_SegmentStore: Any = ray.remote(num_cpus=0, max_concurrency=4, concurrency_groups={"watch": 1})(SegmentStore)
_WorkerActor: Any = ray.remote(WorkerActor)


class Node(NamedTuple):
    id: str
    name: str
    cpus: int
    free: int  # with those that this driver's workers hold
    memory: int


def _on(node: Node) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node.id, soft=False)


class WatchedStore(StoreClient):
    """A node's store, as the driver sees it. It never waits on one without watching."""

    def __init__(self, membership: Membership, node: Node) -> None:
        name = f"{node.name}/{next(_names)}/{membership.identity}"
        super().__init__(name, _SegmentStore.options(name=name, scheduling_strategy=_on(node)).remote(name))
        self.node, self.lost, self._membership = node, "", membership
        self.answers, self.clocks = 0, dict[int, int | None]()
        self._silence, self._look = Silence(), None

    def start(self, method: str, *arguments: Any) -> Any:
        self.check()
        return super().start(method, *arguments)

    def result(self, call: Any) -> Any:
        self.check()
        while not self._membership.wait([call]):
            self.check()
        try:
            return super().result(call)
        except NodeLost:
            self.lose("was lost")
            raise

    def check(self) -> None:
        if self.lost:
            raise loss(self.name, self.lost, "See worker_timeout." * ("sign of life" in self.lost))

    def look(self, timeout: float) -> None:
        """Take the answer to the last question, and ask another."""
        if self._look is not None and ray.wait([self._look], timeout=0)[0]:
            try:
                self.clocks, self.answers, self._look = ray.get(self._look), self.answers + 1, None
            except ray.exceptions.RayError:
                return self.lose("was lost")
        if self._look is None:
            processes = [
                worker.process for worker in self._membership.workers if worker.store is self and worker.process
            ]
            self._look = self._actor.look.options(concurrency_group="watch").remote(processes)
        if self._silence.seconds(self.answers) > (limit := timeout if self.answers else max(timeout, STARTING)):
            self.lose(f"gave no sign of life for {limit:g} s")

    def lose(self, how: str) -> None:
        if not self.lost:
            self._membership.lost[self.node.id] = self.node, time.monotonic()
            self.close(how)

    def close(self, how: str) -> None:
        self.lost = how
        self._idle.clear()
        for worker in [worker for worker in self._membership.workers if worker.store is self]:
            worker.stop()
        del self._membership.stores[self.node.id]
        self._membership.kill(self._actor)


class _Claim:
    """A node's store keeps a segment for as long as this lives."""

    def __init__(self, handle: Handle, store: WatchedStore) -> None:
        self.handle, self.store = handle, store
        store._membership.claims.add(self)

    def __del__(self) -> None:
        self.store._membership.released.append(self.handle)


class OwnedSegment(RemoteSegment):
    """A segment in a node's store, as the driver holds it."""

    client: WatchedStore
    replica: OwnedSegment | None = None  # on another node's disk
    mend: weakref.WeakMethod[Callable[[Segment, NodeLost], bool]] | None = None  # while the job that made it lasts

    def __init__(self, claim: _Claim, digest: int | None = None) -> None:
        super().__init__(claim.handle, claim.store)
        self._claim, self.digest = claim, digest

    def twin(self) -> OwnedSegment:
        """Which keeps the bytes, but not this object."""
        twin = OwnedSegment(self._claim, self.digest)
        twin.folder = self.folder
        return twin

    def become(self, other: OwnedSegment) -> None:
        self._claim, self.handle, self.client = other._claim, other.handle, other.client
        self.client._membership.segments[self.handle] = self

    def is_lost(self) -> bool:
        self.client._membership.ping_all(unless_within=LOOK_EVERY / 4)
        self.fall_back()
        return bool(self.client.lost)

    def fall_back(self) -> None:
        """On its replica, if it has to and that is sound."""
        if self.client.lost and (replica := self.replica):
            self.replica = None
            with suppress(Damaged):
                if replica.client.call("digest", replica.handle) == replica.digest:
                    self.become(replica)

    def read_into(self, offset: int, buffer: Any) -> None:
        self._mending(partial(super().read_into, offset, buffer))

    def complete(self, copy: Segment) -> Segment:
        return self._mending(partial(super().complete, copy))

    def _mending(self, read: Callable[[], T]) -> T:
        try:
            return read()
        except NodeLost as error:
            if self.is_lost() and not (self.mend and (mend := self.mend()) and mend(self, error)):
                raise
        return read()


class Worker:
    def __init__(self, membership: Membership, store: WatchedStore) -> None:
        self.store, self._membership = store, membership
        # After a loss the nodes that remain take all the workers, with or without a CPU for each.
        self.cpus: int = int(sum(other.cpus for other in membership.workers if other.store is store) < store.node.cpus)
        self.actor = _WorkerActor.options(num_cpus=self.cpus, scheduling_strategy=_on(store.node)).remote(store.name)
        self.process = 0
        self.context: Context | None = None
        self._silence, self._answers, self._silent_for = Silence(), 0, 0.0

    def is_frozen(self, timeout: float) -> bool:
        """Not if its whole node is silent, which is for the store to find."""
        if self.store.answers != self._answers:
            self._answers = self.store.answers
            self._silent_for = self._silence.seconds(self.store.clocks.get(self.process))
        return self._silent_for > timeout

    def stop(self) -> None:
        if self in self._membership.workers:
            self._membership.workers.remove(self)
            self._membership.kill(self.actor)

    def reap(self, how: str, advice: str) -> WorkerLost:
        self.stop()
        return WorkerLost(f"worker process {self.process} on {self.store.node.name}", how, advice)


class Membership:
    def __init__(self, identity: str) -> None:
        self.identity, self.timeout = identity, STARTING
        self.lock = threading.RLock()  # held for one round of requests and replies
        self.stores: dict[str, WatchedStore] = {}  # by node
        self.workers: list[Worker] = []
        self.lost: dict[str, tuple[Node, float]] = {}  # and when
        self.released: deque[Handle] = deque()
        self.holds, self.last_use = 0, time.monotonic()
        self.claims: weakref.WeakSet[_Claim] = weakref.WeakSet()
        self.segments: weakref.WeakValueDictionary[Handle, OwnedSegment] = weakref.WeakValueDictionary()
        self._uploads: weakref.WeakKeyDictionary[Segment, OwnedSegment] = weakref.WeakKeyDictionary()
        self._next_look = self._last_ping = 0.0
        self._closed = False
        atexit.register(self._close)  # which comes before Ray's own
        threading.Thread(target=self._tidy_often, daemon=True).start()

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Within this, idle actors are kept."""
        with self.lock:
            self.holds += 1
        try:
            yield
        finally:
            with self.lock:
                self.holds, self.last_use = self.holds - 1, time.monotonic()

    def nodes(self) -> list[Node]:
        """Those to use now, in a steady order."""
        self.ping_all()
        free, nodes = available_resources_per_node(), []
        for facts in sorted(ray.nodes(), key=lambda facts: facts["NodeID"]):
            id, resources = facts["NodeID"], facts["Resources"]
            if facts["Alive"] and (cpus := int(resources.get("CPU", 0))):
                ours = sum(worker.cpus for worker in self.workers if worker.store.node.id == id)
                name = f"{printable(facts['NodeManagerHostname'])} ({id[:6]})"
                spare = min(int(free.get(id, {}).get("CPU", 0)) + ours, cpus)
                nodes.append(Node(id, name, cpus, spare, int(resources.get("memory", 0))))
        avoided = {id for id, (_, when) in self.lost.items() if time.monotonic() < when + AVOIDED}
        if not nodes:
            raise Error("the cluster has no live node with a CPU: add one, with `ray start --address`")
        return [node for node in nodes if node.id not in avoided] or nodes

    def open(self, nodes: Sequence[Node]) -> list[WatchedStore]:
        """The store of each. Raises `NodeLost`."""
        with self.lock:
            self.last_use = time.monotonic()
            new = {node.id: node for node in nodes if node.id not in self.stores}
            self.stores |= {id: WatchedStore(self, node) for id, node in new.items()}
            stores = [self.stores[node.id] for node in nodes]
            try:
                for store, call in [(self.stores[id], self.stores[id].start("versions")) for id in new]:
                    self._compare(store, call)
            except BaseException:
                for id in new.keys() & self.stores.keys():
                    self.stores[id].close("was let go")
                raise
            return stores

    def _compare(self, store: WatchedStore, call: Any) -> None:
        while not self.wait([call]) and not store.lost:
            pass
        cure = "Install the same versions on the driver and on every node."
        try:
            if ray.wait([call], timeout=0)[0]:
                ray.get(call)
        except GONE as error:
            if getattr(error, "actor_init_failed", False):
                cause = printable(str(error).strip().splitlines()[-1], 300)
                raise InputError(f"the node {store.node.name} cannot start pregel: {cause}\n{cure}") from None
        except ray.exceptions.RayTaskError as error:
            raise InputError(f"the node {store.node.name} lacks a package: {error.cause}\n{cure}") from None
        theirs, ours = store.result(call), versions()
        if differing := [f"{key} {theirs.get(key)}, not {ours[key]}" for key in ours if theirs.get(key) != ours[key]]:
            raise InputError(f"the node {store.node.name} has different versions: {'; '.join(differing)}\n{cure}")

    def acquire(self, stores: Sequence[WatchedStore], besides: Sequence[Worker]) -> list[Worker]:
        """One at each of these. Raises `NodeLost`."""
        acquired: list[Worker] = []
        for store in stores:
            store.check()
            idle = (w for w in self.workers if w.store is store and w not in besides and w not in acquired)
            if (worker := next(idle, None)) is None:
                self.workers.append(worker := Worker(self, store))
            acquired.append(worker)
        starting = {worker.actor.process.remote(): worker for worker in acquired if not worker.process}
        patience, limit = Silence(), max(self.timeout, STARTING)
        try:
            while starting:
                for call in self.wait(list(starting)):
                    worker = starting.pop(call)
                    try:
                        worker.process = ray.get(call)
                    except GONE:
                        worker.store.lose("could not start a worker")
                for store in stores:
                    store.check()
                if patience.seconds(len(starting)) > limit:
                    raise InputError(
                        f"the cluster has too few free CPUs: {len(starting)} of {len(acquired)} workers found none in "
                        f"{limit:g} s\nAsk for fewer workers, end other jobs, or add nodes."
                    )
        finally:
            for worker in starting.values():
                worker.stop()
        return acquired

    def wait(self, calls: list[Any]) -> list[Any]:
        """One that has ended, or none after a moment."""
        with self.lock:
            if time.monotonic() > self._next_look:
                self._next_look = time.monotonic() + LOOK_EVERY
                self._release()
                for store in list(self.stores.values()):
                    store.look(self.timeout)
            self.last_use = time.monotonic()
            return ray.wait(calls, timeout=LOOK_EVERY)[0]

    def ping_all(self, unless_within: float = 0.0) -> None:
        """Wait until each node has answered a new question, or is lost."""
        with self.lock:
            if not self._is_connected() or time.monotonic() < self._last_ping + unless_within:
                return
            for store, call in [(store, store.start("look", [])) for store in self.stores.values()]:
                try:
                    store.result(call)
                except NodeLost:
                    continue
            self._last_ping = time.monotonic()

    def store_of(self, handle: Handle) -> WatchedStore:
        for store in self.stores.values():
            if store.name == handle.store:
                return store
        raise loss(handle.store)

    def held(self, handle: Handle, store: WatchedStore, digest: int | None = None) -> OwnedSegment:
        if (segment := self.segments.get(handle)) is None:
            segment = self.segments[handle] = OwnedSegment(_Claim(handle, store), digest)
        return segment

    def handle_of(self, segment: Segment, store: WatchedStore, scratch: str) -> Handle:
        """One that the driver holds is first sent to this node, unless another has it."""
        if not isinstance(segment, OwnedSegment):
            copy = self._uploads.get(segment)
            if copy is None or copy.client.lost or copy.size != segment.size:
                copy = self.held(store.call("create", [segment.folder and scratch], segment.size)[0], store)
                for at in range(0, segment.size, LARGEST_PIECE):
                    store.call("write", copy.handle, at, bytes(segment.read(at, min(LARGEST_PIECE, copy.size - at))))
                self._uploads[segment] = copy
            segment = copy
        segment.fall_back()
        segment.client.check()
        self.segments[segment.handle] = segment  # a twin too, in case the reply names it
        return segment.handle

    def kill(self, actor: Any) -> None:
        if not self._closed:
            ray.kill(actor)

    def _release(self) -> None:
        if handles := [self.released.popleft() for _ in range(len(self.released))]:
            for store in self.stores.values():
                store.start("release", handles)

    def _is_connected(self) -> bool:
        if not self._closed and connection.identity() != self.identity:
            self._close()
        return not self._closed

    def _close(self) -> None:
        """Any call into Ray after its shutdown would start a new cluster."""
        self._closed = True
        with self.lock:
            for store in list(self.stores.values()):
                store.close("is out of reach, since Ray was shut down")

    def _tidy_often(self) -> None:
        while not self._closed:
            time.sleep(LINGER / 6)
            with self.lock:
                if self._is_connected():
                    self._tidy()

    def _tidy(self) -> None:
        if not self.holds and time.monotonic() > self.last_use + LINGER:
            self._uploads.clear()
            for worker in list(self.workers):
                worker.stop()
            for store in set(self.stores.values()) - {claim.store for claim in self.claims}:
                store.close("was let go")
        self._release()


_current: list[Membership] = []
_joining = threading.Lock()


def membership_of(address: str) -> Membership:
    with _joining:
        identity = connection.connect(address)
        if not _current or _current[0].identity != identity:
            for earlier in _current:
                earlier._close()
            _current[:] = [Membership(identity)]
        return _current[0]

"""The driver's view of a cluster: the actors that it has started, and which of them have died or frozen."""

from __future__ import annotations

import atexit
import itertools
import threading
import time
import weakref
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import ray
from ray._private.state import available_resources_per_node
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ...errors import Error, InputError, printable
from ...segments import Segment
from .. import NodeLost, WorkerLost
from ..signs_of_life import LOOK_EVERY, Silence
from . import connection
from .far import GONE, LARGEST_PIECE, FarSegment, Line, loss
from .host import Host
from .modules import Context
from .shelf import Handle, Shelf
from .versions import versions

LINGER = 3.0  # seconds for which idle actors are kept, for the next job of the same program
SHUNNED = 300.0  # seconds for which a lost node is not used, unless there is no other
STARTING = 20.0  # the least seconds that an actor is given to start
_names = itertools.count()
_Shelf: Any = ray.remote(num_cpus=0, max_concurrency=4, concurrency_groups={"watch": 1})(Shelf)
_Host: Any = ray.remote(Host)


class Node(NamedTuple):
    id: str
    name: str
    cpus: int
    free: int  # with those that this driver's workers hold
    memory: int


def _on(node: Node) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node.id, soft=False)


class Depot(Line):
    """A node's shelf, as the driver sees it. It never waits on one without watching."""

    def __init__(self, members: Members, node: Node) -> None:
        name = f"{node.name}/{next(_names)}/{members.identity}"
        super().__init__(name, _Shelf.options(name=name, scheduling_strategy=_on(node)).remote(name))
        self.node, self.lost, self._members = node, "", members
        self.answers, self.clocks = 0, dict[int, int | None]()
        self._silence, self._look = Silence(), None

    def start(self, method: str, *arguments: Any) -> Any:
        self.check()
        return super().start(method, *arguments)

    def result(self, call: Any) -> Any:
        self.check()
        while not self._members.wait([call]):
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
            processes = [worker.process for worker in self._members.workers if worker.depot is self and worker.process]
            self._look = self._actor.look.options(concurrency_group="watch").remote(processes)
        if self._silence.seconds(self.answers) > (limit := timeout if self.answers else max(timeout, STARTING)):
            self.lose(f"gave no sign of life for {limit:g} s")

    def lose(self, how: str) -> None:
        if not self.lost:
            self._members.lost[self.node.id] = self.node, time.monotonic()
            self.close(how)

    def close(self, how: str) -> None:
        self.lost = how
        for worker in [worker for worker in self._members.workers if worker.depot is self]:
            worker.stop()
        del self._members.depots[self.node.id]
        self._members.kill(self._actor)


class Held(FarSegment):
    """A segment on a shelf, which keeps it for as long as this object lives."""

    line: Depot

    def __del__(self, close: Any = None) -> None:
        self.line._members.released.append(self.handle)

    def is_lost(self) -> bool:
        self.line._members.call_roll(unless_within=LOOK_EVERY / 4)
        return bool(self.line.lost)


class Worker:
    def __init__(self, members: Members, depot: Depot) -> None:
        self.depot, self._members = depot, members
        # After a loss the nodes that remain take all the workers, with or without a CPU for each.
        self.cpus: int = int(sum(other.cpus for other in members.workers if other.depot is depot) < depot.node.cpus)
        self.actor = _Host.options(num_cpus=self.cpus, scheduling_strategy=_on(depot.node)).remote(depot.name)
        self.process = 0
        self.context: Context | None = None
        self._silence, self._answers, self._silent_for = Silence(), 0, 0.0

    def is_frozen(self, timeout: float) -> bool:
        """Not if its whole node is silent, which is for the depot to find."""
        if self.depot.answers != self._answers:
            self._answers = self.depot.answers
            self._silent_for = self._silence.seconds(self.depot.clocks.get(self.process))
        return self._silent_for > timeout

    def stop(self) -> None:
        if self in self._members.workers:
            self._members.workers.remove(self)
            self._members.kill(self.actor)

    def bury(self, how: str, advice: str) -> WorkerLost:
        self.stop()
        return WorkerLost(f"worker process {self.process} on {self.depot.node.name}", how, advice)


class Members:
    def __init__(self, identity: str) -> None:
        self.identity, self.timeout = identity, STARTING
        self.lock = threading.RLock()  # held for one round of requests and replies
        self.depots: dict[str, Depot] = {}  # by node
        self.workers: list[Worker] = []
        self.lost: dict[str, tuple[Node, float]] = {}  # and when
        self.released: deque[Handle] = deque()
        self.holds, self.last_use = 0, time.monotonic()
        self._held: weakref.WeakValueDictionary[Handle, Held] = weakref.WeakValueDictionary()
        self._uploads: weakref.WeakKeyDictionary[Segment, Held] = weakref.WeakKeyDictionary()
        self._next_look = self._last_roll = 0.0
        self._closed = False
        atexit.register(self._close)  # which comes before Ray's own
        threading.Thread(target=self._tidy_often, daemon=True).start()

    def nodes(self) -> list[Node]:
        """Those to use now, in a steady order."""
        self.call_roll()
        free, nodes = available_resources_per_node(), []
        for facts in sorted(ray.nodes(), key=lambda facts: facts["NodeID"]):
            id, resources = facts["NodeID"], facts["Resources"]
            if facts["Alive"] and (cpus := int(resources.get("CPU", 0))):
                ours = sum(worker.cpus for worker in self.workers if worker.depot.node.id == id)
                name = f"{printable(facts['NodeManagerHostname'])} ({id[:6]})"
                spare = min(int(free.get(id, {}).get("CPU", 0)) + ours, cpus)
                nodes.append(Node(id, name, cpus, spare, int(resources.get("memory", 0))))
        shunned = {id for id, (_, when) in self.lost.items() if time.monotonic() < when + SHUNNED}
        if not nodes:
            raise Error("the cluster has no live node with a CPU: add one, with `ray start --address`")
        return [node for node in nodes if node.id not in shunned] or nodes

    def open(self, nodes: Sequence[Node]) -> list[Depot]:
        """The shelf of each. Raises `NodeLost`."""
        with self.lock:
            self.last_use = time.monotonic()
            new = {node.id: node for node in nodes if node.id not in self.depots}
            self.depots |= {id: Depot(self, node) for id, node in new.items()}
            depots = [self.depots[node.id] for node in nodes]
            try:
                for depot, call in [(self.depots[id], self.depots[id].start("versions")) for id in new]:
                    self._compare(depot, call)
            except BaseException:
                for id in new.keys() & self.depots.keys():
                    self.depots[id].close("was let go")
                raise
            return depots

    def _compare(self, depot: Depot, call: Any) -> None:
        while not self.wait([call]) and not depot.lost:
            pass
        cure = "Install the same versions on the driver and on every node."
        try:
            if ray.wait([call], timeout=0)[0]:
                ray.get(call)
        except GONE as error:
            if getattr(error, "actor_init_failed", False):
                cause = printable(str(error).strip().splitlines()[-1], 300)
                raise InputError(f"the node {depot.node.name} cannot start pregel: {cause}\n{cure}") from None
        except ray.exceptions.RayTaskError as error:
            raise InputError(f"the node {depot.node.name} lacks a package: {error.cause}\n{cure}") from None
        theirs, ours = depot.result(call), versions()
        if differing := [f"{key} {theirs.get(key)}, not {ours[key]}" for key in ours if theirs.get(key) != ours[key]]:
            raise InputError(f"the node {depot.node.name} has different versions: {'; '.join(differing)}\n{cure}")

    def hire(self, depots: Sequence[Depot], besides: Sequence[Worker]) -> list[Worker]:
        """One at each of these. Raises `NodeLost`."""
        hired: list[Worker] = []
        for depot in depots:
            depot.check()
            idle = (w for w in self.workers if w.depot is depot and w not in besides and w not in hired)
            if (worker := next(idle, None)) is None:
                self.workers.append(worker := Worker(self, depot))
            hired.append(worker)
        starting = {worker.actor.process.remote(): worker for worker in hired if not worker.process}
        patience, limit = Silence(), max(self.timeout, STARTING)
        try:
            while starting:
                for call in self.wait(list(starting)):
                    worker = starting.pop(call)
                    try:
                        worker.process = ray.get(call)
                    except GONE:
                        worker.depot.lose("could not start a worker")
                for depot in depots:
                    depot.check()
                if patience.seconds(len(starting)) > limit:
                    raise InputError(
                        f"the cluster has too few free CPUs: {len(starting)} of {len(hired)} workers found none in "
                        f"{limit:g} s\nAsk for fewer workers, end other jobs, or add nodes."
                    )
        finally:
            for worker in starting.values():
                worker.stop()
        return hired

    def wait(self, calls: list[Any]) -> list[Any]:
        """One that has ended, or none after a moment."""
        with self.lock:
            if time.monotonic() > self._next_look:
                self._next_look = time.monotonic() + LOOK_EVERY
                self._release()
                for depot in list(self.depots.values()):
                    depot.look(self.timeout)
            self.last_use = time.monotonic()
            return ray.wait(calls, timeout=LOOK_EVERY)[0]

    def call_roll(self, unless_within: float = 0.0) -> None:
        """Wait until each node has answered a new question, or is lost."""
        with self.lock:
            if time.monotonic() < self._last_roll + unless_within or not self._is_connected():
                return
            for depot, call in [(depot, depot.start("look", [])) for depot in self.depots.values()]:
                try:
                    depot.result(call)
                except NodeLost:
                    continue
            self._last_roll = time.monotonic()

    def depot_of(self, handle: Handle) -> Depot:
        for depot in self.depots.values():
            if depot.name == handle.shelf:
                return depot
        raise loss(handle.shelf)

    def held(self, handle: Handle, depot: Depot) -> Held:
        if (segment := self._held.get(handle)) is None:
            segment = self._held[handle] = Held(handle, depot)
        return segment

    def handle_of(self, segment: Segment, depot: Depot, scratch: str) -> Handle:
        """One that the driver holds is first sent to this node, unless another has it."""
        if not isinstance(segment, Held):
            copy = self._uploads.get(segment)
            if copy is None or copy.line.lost or copy.size != segment.size:
                copy = self.held(depot.call("create", 1, segment.folder and scratch, segment.size)[0], depot)
                for at in range(0, segment.size, LARGEST_PIECE):
                    depot.call("write", copy.handle, at, bytes(segment.read(at, min(LARGEST_PIECE, copy.size - at))))
                self._uploads[segment] = copy
            segment = copy
        segment.line.check()
        return segment.handle

    def kill(self, actor: Any) -> None:
        if not self._closed:
            ray.kill(actor)

    def _release(self) -> None:
        if handles := [self.released.popleft() for _ in range(len(self.released))]:
            for depot in self.depots.values():
                depot.start("release", handles)

    def _is_connected(self) -> bool:
        if not self._closed and connection.identity() != self.identity:
            self._close()
        return not self._closed

    def _close(self) -> None:
        """Any call into Ray after its shutdown would start a new cluster."""
        self._closed = True
        with self.lock:
            for depot in list(self.depots.values()):
                depot.close("is out of reach, since Ray was shut down")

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
            for depot in set(self.depots.values()) - {segment.line for segment in self._held.values()}:
                depot.close("was let go")
        self._release()


_current: list[Members] = []
_joining = threading.Lock()


def members_of(address: str) -> Members:
    with _joining:
        identity = connection.connect(address)
        if not _current or _current[0].identity != identity:
            for earlier in _current:
                earlier._close()
            _current[:] = [Members(identity)]
        return _current[0]

"""One superstep as the driver sees it: which workers to call, and how their messages will travel."""

from __future__ import annotations

from mapreduce.workers import Actors

from ..graph import Graph
from ..vertex import IN, OUT
from .protocol import NOTHING_SENT, Report, Sent
from .sending import RECEIVER_BITS

PUSH_COST = 20  # pushing along an edge takes about as long as pulling along this many
IDLE = Report(0, 0, 0, b"", NOTHING_SENT)


class Barrier:
    def __init__(self, workers: Actors, nodes: list[int], graph: Graph, combined: bool, first: int) -> None:
        self._workers, self._combined, self._directed = workers, combined, graph.directed
        self._edges, self._vertices = graph.num_edges, graph.num_vertices
        self._pull, self._receivers = False, 0
        self._sent: list[Sent] = []
        # Until this superstep a worker has vertices awake, or slots to empty.
        self._needed_until = [first] * len(nodes)
        # One that is alone on its node relays as it receives.
        self._relayers = [at for at, node in enumerate(nodes) if 1 < nodes.count(node) < len(nodes)]

    def step(self, superstep: int, aggregated: tuple[float, ...], wake: bool) -> list[Report]:
        """Workers with nothing to do are left asleep."""
        called = [
            worker
            for worker, until in enumerate(self._needed_until)
            if wake or self._pull or until >= superstep or self._receivers >> worker % RECEIVER_BITS & 1
        ]
        arguments = superstep, self._pull, list(map(tuple, self._sent)), aggregated, wake
        self._relay(superstep)
        self.seconds_compiling = 0.0
        reports = [IDLE] * len(self._needed_until)
        for worker, reply in zip(called, self._workers.call("step", *arguments, only=called), strict=True):
            report = reports[worker] = Report._make((*reply[:-2], Sent(*reply[-2])))
            self.seconds_compiling = max(self.seconds_compiling, reply[-1])
            if report.awake or report.sent.messages:
                self._needed_until[worker] = superstep + 2
        self._route([report.sent for report in reports])
        return reports

    def deliver(self, superstep: int) -> None:
        """Have the messages for a superstep received ahead of it, so that a checkpoint can hold them."""
        if self._sent:
            self._relay(superstep)
            self._workers.call("receive", superstep, self._pull, list(map(tuple, self._sent)))
            self._needed_until = [max(until, superstep) for until in self._needed_until]
            self._sent, self._pull, self._receivers = [], False, 0

    def _relay(self, superstep: int) -> None:
        if self._relayers and (self._pull or any(part.payload_bytes for part in self._sent)):
            self._workers.call("relay", superstep, self._pull, list(map(tuple, self._sent)), only=self._relayers)

    def _route(self, sent: list[Sent]) -> None:
        """Pull when many vertices broadcast, and push when few do.

        The two add floats in different orders, so the choice rests only on totals over the whole graph.
        """
        messages = on_board = ways = self._receivers = 0
        for part in sent:
            messages, on_board, ways = messages + part.messages, on_board + part.on_board, ways | part.ways
        passes = 2 if ways == OUT | IN or not self._directed else 1
        self._pull = on_board * PUSH_COST > passes * self._edges + self._vertices
        if not self._combined and (on_board < messages or ways == OUT | IN):
            self._pull = False  # one pass over one board is all that gives the senders' order
        late = [] if self._pull else [worker for worker, part in enumerate(sent) if part.unpushed]
        for worker, pushed in zip(late, self._workers.call("push", only=late) if late else (), strict=True):
            sent[worker] = pushed._replace(payload_bytes=sent[worker].payload_bytes)
        for part in sent:
            self._receivers |= part.receivers
        self.bytes_sent = sum(part.size + part.payload_bytes for part in sent)
        self._sent = sent if messages else []

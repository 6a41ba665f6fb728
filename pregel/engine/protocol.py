"""What the driver and the workers tell each other."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import starmap
from typing import Any, NamedTuple

from mapreduce.toolkit.data import Array, Segment, SharedArray, Shipped
from mapreduce.toolkit.running import InProcessPool, Pool

from ..loading.build.renumbering import Renumbering
from ..model.blobs import Blobs
from ..model.program import Definition
from ..model.random_numbers import vertex_keys
from ..model.rich_schema import AnySchema, RichSchema
from ..storage.attributes import Attribute, Column
from ..storage.edges import BY_WEIGHT, IN, OUT, Edges, open_edges
from ..storage.ids import Ids
from ..storage.marks import Marks
from ..storage.partitions import Adjacency, Partition
from ..storage.whole import Whole

# A worker that waits so many seconds, and so many more for each byte, gains by sending differences in stretches.
SLOW_LINK = 1e-3, 2e-9


@dataclass(frozen=True)
class MessageBuffers:
    """The memory through which messages pass between workers.

    There are two of everything, for even and odd supersteps, so that one worker may write the next
    superstep's messages while another still reads the last one's. A worker writes only on its own node.
    """

    nodes: list[int]  # of each worker
    broadcast_arrays: list[list[dict[int, Segment]]]  # by node, parity and direction
    logs: list[list[Segment]]  # by parity and worker
    payloads: list[list[list[Segment]]]  # by node, parity and worker: what messages that are handles stand for
    spills: list[list[list[Segment]]]  # likewise on a disk, if the program's messages are rich
    values: list[list[Segment]]  # by node and parity, if the program `reads_values`
    ids: list[list[Segment]]  # by node: if there are several, for the pages of them that the program needs
    reports: Segment | None  # if all the workers are on one node
    layouts: list[Segment]  # likewise, under "sum": of each worker's edge slots
    slow_link: tuple[float, float]

    @classmethod
    def for_one_worker(cls, job: Assignment) -> MessageBuffers:
        return cls.create(InProcessPool(), job.program.get(), job.folder, job.scratch)

    @classmethod
    def create(cls, pool: Pool, program: Definition, folder: str | None, scratch: str | None) -> MessageBuffers:
        nodes = pool.nodes()
        workers, is_spread = len(nodes), bool(max(nodes))
        plans: list[dict[str, list[Any]]] = [
            {
                "slots": [None] * 6,
                "logs": [folder] * 2 * nodes.count(node),
                "payloads": [folder] * 2 * workers,
                "spills": [scratch] * 2 * workers * isinstance(program.message, RichSchema),
                "values": [None] * 2 * program.reads_values,
                "ids": [None] * 2 * is_spread,
                "reports": [None] * (not is_spread),
                "layouts": [folder] * workers * (not is_spread and program.combine == "sum"),
            }
            for node in range(max(nodes) + 1)
        ]
        made = map(iter, pool.segments([[place for own in plan.values() for place in own] for plan in plans]))
        by_node = [
            {name: [next(own) for _ in plan[name]] for name in plan} for plan, own in zip(plans, made, strict=True)
        ]
        logs = [log for own in by_node for log in own["logs"]]  # a node's workers are side by side
        return cls(
            nodes,
            [[dict(zip((OUT, IN, BY_WEIGHT), own["slots"][at::2], strict=True)) for at in (0, 1)] for own in by_node],
            [logs[::2], logs[1::2]],
            [[own["payloads"][:workers], own["payloads"][workers:]] for own in by_node],
            [[own["spills"][:workers], own["spills"][workers:]] for own in by_node],
            [own["values"] for own in by_node if own["values"]],
            [own["ids"] for own in by_node],
            next(iter(by_node[0]["reports"]), None),
            by_node[0]["layouts"],
            SLOW_LINK,
        )


class Lease(NamedTuple):
    """Leave to keep a run's buffers, for a later run that shows the same name."""

    name: str
    pipe: Segment | None  # on one machine: its other end is closed when there can be no such run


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
    buffers: MessageBuffers | None  # None in the driver's own process, where the worker makes its own
    folder: str | None  # for what is too large for memory
    seed: int
    starting: Any  # None, or positions in the partition and their values; or `PlacedValues`, until a worker has it
    removed: Any  # positions in the partition; or `Marks`, until a worker has it
    watched: Array  # positions in the partition
    neighbors: tuple[Adjacency, ...] = ()  # of the whole graph, by direction
    groups: SharedArray | None = None  # settled, if any vertices have merged
    memory: int = 0  # the worker's budget, in bytes
    scratch: str | None = None  # for what outgrows it
    edge_attributes: tuple[Attribute, ...] = ()
    vertex_attributes: tuple[Column, ...] = ()  # of the whole graph
    whole: Whole | None = None  # all of the graph, if the program `reads_edges`
    lease: Lease | None = None
    link: Any = None  # on several nodes: a `Link` to the other workers, which the worker adds
    crossed: list[tuple[int, int]] = field(default_factory=list)  # supersteps, and the bytes that came in each

    def random_keys(self) -> Array:
        return vertex_keys(self.ids, self.partition.first, self.partition.last, self.seed)

    def edge_codes(self) -> dict[int, list[Array]]:
        sides = {OUT: self.partition.outward, IN: self.partition.inward}
        return {way: [column.view() for column in side.columns] for way, side in sides.items()}

    def own_vertex_codes(self) -> list[Array]:
        return [column.codes.read(self.partition.first, self.partition.last) for column in self.vertex_attributes]

    def with_own_texts(self) -> Assignment:
        """Of an attribute with many, only those of its own vertices and edges."""
        part = self.partition
        sides = [part.outward, part.inward][: 1 + self.directed]

        def of_edges(at: int, attribute: Attribute) -> Attribute:
            return attribute.for_codes(piece for side in sides for piece in side.columns[at].pieces())

        def of_vertices(column: Column) -> Column:
            codes = map(column.codes.read, [part.first], [part.last])  # only if they are needed
            return Column(column.attribute.for_codes(codes), column.codes)

        edges = self.edge_attributes if self.whole else tuple(starmap(of_edges, enumerate(self.edge_attributes)))
        return replace(self, edge_attributes=edges, vertex_attributes=tuple(map(of_vertices, self.vertex_attributes)))

    def open_neighbors(self) -> tuple[Edges, ...]:
        for lists in self.neighbors:
            lists.verify()
        return tuple(map(open_edges, self.neighbors))

    def initial_values(self, schema: AnySchema) -> Any:
        first, last, (positions, given) = self.partition.first, self.partition.last, self.starting or (None, None)
        if isinstance(given, SharedArray):
            given = Blobs.from_array(given.view())
            if len(given) == last - first:
                return given
        values = schema.initial(self.ids, first, last)
        if given is not None:
            values[positions] = given
        return values


class Parameters(NamedTuple):
    values: dict[str, Any]
    id_positions: dict[str, int]  # of those that are declared as ids


class Outcome(NamedTuple):
    """What came of some supersteps in a row."""

    rows: Array  # for each, its counts and then its aggregators
    due: bool  # some vertex is awake, or has a message on its way
    has_merges: bool
    window: list[float] | None  # under `best_first`
    nanoseconds: int  # in all
    bytes_sent: int


class Ending(NamedTuple):
    """What a worker has at the end of a run."""

    values: Any
    crossed: list[tuple[int, int]]  # as in `Assignment`
    derived: dict[Any, Segment]  # from its edges, for the graph's next run


class Requests(NamedTuple):
    """Changes to the graph, in the order in which they were asked for."""

    kinds: Array
    senders: Array
    ids: Ids
    weights: Array
    values: Any  # packed: one for each vertex that is added


class Located(NamedTuple):
    """A worker's requests, with what it has looked up for each."""

    requests: Requests
    places: Array  # of the id that it names, or -1
    copies: Array  # of the edge that it removes
    is_whole: bool = True  # or else it has kept those about edges
    has_vertices: bool = True  # or else it has kept all


class VertexChange(NamedTuple):
    """What a superstep's requests do to the vertices."""

    renumbering: Renumbering | None  # if any vertex is added
    gone_before: Marks  # by their old numbers
    removed: Marks  # in this superstep, likewise
    gone: Marks  # by now, by their new numbers


class DueEdits(NamedTuple):
    """With the graph as it will be, once the workers have made them."""

    edits: Edits | None  # unless each worker has its own already
    removed: Marks  # the vertices that go with them
    num_vertices: int
    num_edges: int


class Edits(NamedTuple):
    """Changes to edges, as two rows of dense sources and targets each."""

    cut: Array  # with a third row: how many such edges there are
    added: Array
    weights: Array  # of those that are added

"""The shuffle of edges to the blocks of their ends, and the reduce task that makes a partition of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mapreduce.errors import brief
from mapreduce.toolkit.data import MapOutput, Spill, chunks_by_stretch, fetch_in_ranges, on_this_node

from ...compiler.kernels import Kernel
from ...compiler.primitives import Array, Static, shift_right
from ...storage.attributes import Attribute
from ...storage.ids import Ids
from ...storage.partitions import Adjacency, Partition, block_shift, count_blocks
from .batches import EdgeBatch, Policy
from .codes import Recoder
from .numbering import Numbers

__native__ = True

# A shuffled edge is a key, with its own vertex above the other end, and then its *cargo*: any weight and attributes.
KEY = np.dtype(np.uint64)
EDGES_IN_A_RUN = 1 << 20
BYTES_IN_A_SORT = 1 << 18  # small enough to stay in a core's cache
NO_VERTEX = 2**32 - 1
LOOPS, UNKNOWN, FIRST_UNKNOWN = 0, 1, 2
DUPLICATES, EDGES = 0, 1


@dataclass(frozen=True)
class Shuffled:
    outward: MapOutput
    inward: MapOutput  # in an undirected graph, the same object
    dtype: np.dtype[Any]  # of their rows
    self_loops: int
    unknown: int  # edges left out because an end is not a vertex
    first_unknown: int
    unknown_id: str  # of that edge, as an error shows it


@dataclass(frozen=True)
class Grouped:
    partition: Partition
    edges: int
    duplicates: int
    isolated: int
    lowest_weight: float


def translate(dense: Array, ends: Array, cargo: Array, count: int, keep_loops: bool, counters: Array) -> int:
    """Renumber edges in place, and close up those that are left out. Gives how many remain."""
    kept = 0
    for edge in range(count):
        source, target = ends[2 * edge], ends[2 * edge + 1]
        if dense is not None:
            source, target = dense[source], dense[target]
        if source == NO_VERTEX or target == NO_VERTEX:
            if counters[UNKNOWN] == 0:
                counters[FIRST_UNKNOWN] += edge
            counters[UNKNOWN] += 1
            continue
        if source == target:
            counters[LOOPS] += 1
            if not keep_loops:
                continue
        ends[2 * kept], ends[2 * kept + 1] = source, target
        if cargo is not None and kept < edge:
            cargo[kept] = cargo[edge]
        kept += 1
    if counters[UNKNOWN] == 0:
        counters[FIRST_UNKNOWN] += count
    return kept


def _arcs(sides: Any, ends: Array, edge: int, visit: Any) -> None:
    source, target = ends[2 * edge], ends[2 * edge + 1]
    if sides != "in":
        visit(source, target, edge)
    if sides == "in" or (sides == "both" and source != target):
        visit(target, source, edge)


def scatter(
    sides: Any, shift: int, blocks: int, ends: Array, cargo: Array, count: int, run: Array, places: Array
) -> None:
    """A counting sort by block. `places` starts as zeros, and ends as each block's end in the run."""

    def count_arc(own: int, other: int, edge: int) -> None:
        places[own >> shift] += 1

    def place(own: int, other: int, edge: int) -> None:
        at = places[own >> shift]
        places[own >> shift] = at + 1
        run[at] = own << 32 | other if cargo is None else (own << 32 | other,) + cargo[edge]

    for edge in range(count):
        _arcs(sides, ends, edge, count_arc)
    total = 0
    for block in range(blocks):
        places[block], total = total, total + places[block]
    for edge in range(count):
        _arcs(sides, ends, edge, place)


def shuffle_batch(
    batch: EdgeBatch,
    ids: Ids | Numbers | range,
    policy: Policy,
    weighted: bool,
    attributes: Sequence[Attribute],
    folder: str | None,
) -> Shuffled:
    """The second map task. With a range for `ids`, the ends are dense numbers already."""
    for array in (*batch.ids.arrays(), batch.ends, batch.weights):
        if array is not None:
            array.verify()
    dense: Any = None if isinstance(ids, range) else ids.locate(batch.ids).astype(np.uint32)
    fields = [("weight", "float64")] * weighted + [(str(at), each.dtype) for at, each in enumerate(attributes)]
    dtype = np.dtype([("key", KEY), *fields]) if fields else KEY
    shift, blocks = block_shift(len(ids)), count_blocks(len(ids))
    recoders = [Recoder(batch.columns, attribute) for attribute in attributes]
    sides = ("out", "in") if policy.directed else ("both",)
    outputs = [MapOutput(blocks, Spill(folder)) for _ in sides]
    scatters = [Kernel(scatter, Static(side), shift, blocks) for side in sides]
    renumber, counters = Kernel(translate, dense), np.zeros(3, np.int64)
    run = np.empty(2 * min(batch.size, EDGES_IN_A_RUN), dtype)
    for start in range(0, batch.size, EDGES_IN_A_RUN):
        ends = batch.ends.read(2 * start, 2 * (start + EDGES_IN_A_RUN))
        cargo: Any = np.empty(len(ends) // 2, np.dtype(fields)) if fields else None
        if weighted:  # -0.0 would tie with 0.0, and keep the input's order
            cargo["weight"] = 1 if batch.weights is None else batch.weights.read(start, start + len(cargo)) + 0.0
        for at, recoder in enumerate(recoders):
            recoder.read_into(start, cargo[str(at)])
        count = renumber(ends, cargo, len(ends) // 2, policy.self_loops == "keep", counters)
        for output, sort in zip(outputs, scatters, strict=True):
            places = np.zeros(blocks, np.int64)
            sort(ends, cargo, count, run, places)
            output.deal(run[: places[-1] if blocks else 0], np.diff(places, prepend=0))
    loops, unknown, first = counters.tolist()
    absent = [int(end) for end in batch.ends.read(2 * first, 2 * first + 2) if unknown and dense[end] == NO_VERTEX]
    unknown_id = brief(batch.ids[absent[0]]) if absent else ""
    return Shuffled(outputs[0], outputs[-1], dtype, loops, unknown, first, unknown_id)


def compress(
    policy: Any,
    both: Any,
    counters: Array,
    keys: Array,
    weights: Array,
    count: int,
    first: int,
    degrees: Array,
    others: Array,
) -> int:
    """From sorted keys to degrees and other ends; weights are closed up in place. Gives how many remain."""
    kept = 0
    for at in range(count):
        own, other = shift_right(keys[at], 32), keys[at] & 0xFFFFFFFF
        counted = not both or own <= other  # an undirected edge is here at both of its ends
        if at and keys[at] == keys[at - 1]:
            counters[DUPLICATES] += counted
            if policy == "sum":
                weights[kept - 1] += weights[at]
            if policy != "keep":
                continue
        counters[EDGES] += counted
        degrees[own - first] += 1
        others[kept] = other
        if weights is not None:
            weights[kept] = weights[at]
        kept += 1
    return kept


def _pack(keys: Array, count: int, other_bits: int, row_bits: int, packed: Array) -> bool:
    """Each key with its row below it. Gives whether there was room."""
    base, reach = shift_right(keys[0], 32) if count else 0, 0
    for at in range(count):
        key = keys[at]
        own = shift_right(key, 32) - base
        packed[at], reach = (own << other_bits | key & 0xFFFFFFFF) << row_bits | at, reach | own ^ own >> 63
    return other_bits + row_bits < 64 and reach >> 63 - other_bits - row_bits == 0


def _gather(rows: Array, order: Array, count: int, mask: int, ordered: Array) -> None:
    for at in range(count):
        ordered[at] = rows[order[at] & mask]


class _Sorter:
    def __init__(self, num_vertices: int) -> None:
        self._other_bits, self._pack, self._gather = num_vertices.bit_length(), Kernel(_pack), Kernel(_gather)

    def __call__(self, rows: Array) -> list[Array]:
        """The keys, and each column of the cargo."""
        if rows.dtype == KEY:
            rows.sort()
            return [rows]
        order, row_bits = np.empty(len(rows), np.int64), len(rows).bit_length()
        if self._pack(rows["key"], len(rows), self._other_bits, row_bits, order):
            order.sort()  # which is several times as fast as `argsort`
        else:
            order = np.argsort(rows["key"])
        self._gather(rows, order, len(rows), (1 << row_bits) - 1, ordered := np.empty_like(rows))
        keys, *cargo = columns = [np.array(ordered[name]) for name in rows.dtype.names or ()]
        if (repeats := keys[1:] == keys[:-1]).any():
            parallel = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
            order = parallel[np.lexsort([column[parallel] for column in reversed(columns)])]
            for column in cargo:
                column[parallel] = column[order]
        return columns


def group_edges(
    shuffled: Sequence[Shuffled],
    num_vertices: int,
    first: int,
    last: int,
    policy: Policy,
    folder: str | None,
    most: int,
) -> Grouped:
    """The reduce task for the vertices from `first` up to `last`. It sorts about `most` edges at a time, or fewer."""
    shift, lowest = block_shift(num_vertices), np.inf
    dtype, sort = shuffled[0].dtype, _Sorter(num_vertices)
    weighted, codes = "weight" in (dtype.names or ()), [dtype[name] for name in dtype.names or () if name.isdecimal()]
    in_a_sort = BYTES_IN_A_SORT // (dtype.itemsize if dtype == KEY else 2 * dtype.itemsize)  # cargo is copied
    has_edges = np.zeros(last - first, bool)
    sides: list[tuple[Adjacency, int, int]] = []
    for side in ("outward", "inward") if policy.directed else ("outward",):
        outputs: list[MapOutput] = [getattr(task, side) for task in shuffled]
        blocks = -(-first >> shift), -(-last >> shift)
        stretches = on_this_node(chunks_by_stretch(outputs, *blocks, in_a_sort), folder)
        adjacency, counters = Adjacency.empty(weighted, folder, codes), np.zeros(2, np.int64)
        degrees = np.zeros(last - first, np.int64)
        close_up = Kernel(compress, Static(policy.duplicates), Static(not policy.directed), counters)
        for rows in (rows for chunks in stretches for rows in fetch_in_ranges(chunks, dtype, most, folder)):
            keys, *cargo = sort(rows)
            weights = cargo.pop(0) if weighted else None
            for column, own in zip(adjacency.columns, cargo, strict=True):  # of a run of repeats, the first stays
                column.append(own if policy.duplicates == "keep" else own[np.diff(keys, prepend=~keys[:1]) != 0])
            others = np.empty(len(keys), np.uint32)
            kept = close_up(keys, weights, len(keys), first, degrees, others)
            adjacency.others.append(others[:kept])
            if adjacency.weights is not None and weights is not None:
                adjacency.weights.append(weights[:kept])
                lowest = weights[:kept].min(initial=lowest)
        adjacency.starts.append(np.cumsum(degrees))
        has_edges |= degrees > 0
        sides.append((adjacency, int(counters[DUPLICATES]), int(counters[EDGES])))
    (outward, duplicates, edges), inward = sides[0], sides[-1][0]
    isolated = int(np.count_nonzero(~has_edges))
    return Grouped(Partition(first, last, outward, inward), edges, duplicates, isolated, float(lowest))

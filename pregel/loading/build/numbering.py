"""Gives every id its dense number, on several nodes: each worker merges one range of the ids, and keeps it."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mapreduce.toolkit.data import Array, SharedArray
from mapreduce.toolkit.running import Execution, run_stage

from ...storage.ids import Ids

SAMPLED = 64  # ids for each range
ABSENT = 2**32 - 1


@dataclass(frozen=True)
class _Sorted:
    ids: Ids
    order: SharedArray  # where each was in its list
    cuts: list[int]  # where each range starts, and the last ends

    def of_range(self, at: int) -> Ids:
        return self.ids.part(*self.cuts[at : at + 2])


@dataclass(frozen=True)
class Numbers:
    """Those of one list's ids. It stands in for the graph's `Ids`, which no task then has to hold."""

    total: int
    order: SharedArray
    ranges: list[tuple[SharedArray, int, int, int]]  # places in a range, where this list's are, and its first number

    def __len__(self) -> int:
        return self.total

    def locate(self, own: Ids) -> Array:
        found = [(places.read(start, stop), first) for places, start, stop, first in self.ranges]
        numbers = np.empty(len(own), np.int64)
        numbers[self.order.view()] = np.concatenate([np.where(x == ABSENT, -1, x.astype(int) + at) for x, at in found])
        return numbers


def _sample(ids: Ids, share: float, as_text: bool) -> list[Any]:
    chosen = np.random.default_rng(0).integers(0, len(ids) or 1, int(share * len(ids)) + bool(len(ids)))
    return [str(ids[at]) if as_text else ids[at] for at in chosen.tolist()]


def _sort(ids: Ids, bounds: list[Any], as_text: bool) -> _Sorted:
    for array in ids.arrays():
        array.verify()
    if as_text:
        order = (texts := ids.series().cast(str)).arg_sort().to_numpy()
        ordered = Ids.of_series(texts.gather(order))
    else:
        ordered = Ids.of_integers(ids.numbers[order := np.argsort(ids.numbers)])
    cuts = [ordered.count_before(bound) for bound in bounds]
    return _Sorted(ordered, SharedArray.of(order.astype(np.uint32)), [0, *cuts, len(ids)])


def _merge(at: int, lists: Sequence[_Sorted], defining: slice, located: slice) -> tuple[Ids, SharedArray]:
    """The distinct ids of a range, and the place among them of each id of some lists."""
    own, places = [each.of_range(at) for each in lists], SharedArray(np.uint32)
    merged = Ids.sorted_union(own[defining])
    for ids in own[located]:
        places.append(merged.locate(ids))
    return Ids(*merged.arrays()), places  # without the table that found them


def _shifted(starts: SharedArray, before: int, is_last: bool) -> SharedArray:
    return SharedArray.of(starts.read(0, len(starts) - (not is_last)) + before)


def number_ids(of_batches: list[Ids], vertices: list[Ids] | None, execution: Execution) -> tuple[Ids, list[Numbers]]:
    """The graph's ids, which are the `vertices` if there are any, and the numbers for each batch."""
    lists, count = of_batches + (vertices or []), execution.pool.size
    as_text = any(ids.is_text for ids in lists)
    share = SAMPLED * count / max(sum(map(len, lists)), 1)
    samples = run_stage(execution, "Sampling ids", _sample, [(ids, share, as_text) for ids in lists])
    sample = sorted(itertools.chain(*samples)) or ["" if as_text else 0]
    bounds = [sample[len(sample) * at // count] for at in range(1, count)]
    ordered = run_stage(execution, "Sorting ids", _sort, [(ids, bounds, as_text) for ids in lists])
    batches = slice(len(of_batches))
    defining = batches if vertices is None else slice(len(of_batches), None)
    tasks = [(at, ordered, defining, batches) for at in range(count)]
    shards, places = zip(*run_stage(execution, "Collecting ids", _merge, tasks), strict=True)
    *firsts, total = [0, *itertools.accumulate(map(len, shards))]
    ends = np.cumsum([np.zeros(count, int), *(np.diff(each.cuts) for each in ordered[batches])], axis=0).tolist()
    numbers = [
        Numbers(total, each.order, list(zip(places, ends[at], ends[at + 1], firsts, strict=True)))
        for at, each in enumerate(ordered[batches])
    ]
    return joined(shards, execution), numbers


def ranges_of(ids: Ids, count: int, plan: Execution) -> list[tuple[int, int]]:
    """One for each worker, if what is made of them has `count` vertices and so stays on the nodes. Or else one."""
    parts = plan.pool.size if Ids.are_many(count) and max(plan.pool.nodes()) else 1
    return list(itertools.pairwise(sorted({len(ids) * at // parts for at in range(parts + 1)}))) or [(0, 0)]


def joined(shards: Sequence[Ids], execution: Execution) -> Ids:
    """One after another. Each stays where it is."""
    if len(shards) == 1 and not shards[0].arrays()[0].is_remote:
        return shards[0]
    starts, *texts = map(list, zip(*(shard.arrays() for shard in shards), strict=True))
    if texts:
        before = [0, *itertools.accumulate(map(len, texts[0]))]
        shifts = [(own, before[at], at == len(shards) - 1) for at, own in enumerate(starts)]
        starts = run_stage(execution, "Joining ids", _shifted, shifts)
    return Ids(*map(SharedArray.joined, (starts, *texts)))

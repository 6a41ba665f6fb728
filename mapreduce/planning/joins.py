"""Chooses how to join, and plans each strategy."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ..display.terminal import size_text
from ..errors import InputError, brief
from ..execution.metrics import collecting_metrics
from ..operators import grouping, joining
from ..operators.conversion import without_misfits
from ..operators.frames import keep_columns
from ..operators.grouping import Grouping
from ..operators.joining import MIRRORED, Joining
from ..operators.key_filters import KeyFilter, can_filter_by, filters_of
from ..operators.nesting import OWN, frame_of
from ..operators.objects import to_column
from ..operators.partitioning import ByBucket, ByHash, Partitioner, Replicating, Spreading
from ..operators.rewriting import named
from ..operators.types import TypeClash, is_text
from . import nodes
from .columns import right_names
from .flow import Flow, Task, in_fewer_tasks
from .job import SMALLEST_PARTITION, Job
from .reshaping import only, renamed
from .sides import common_columns

ALWAYS_BROADCAST = 8 << 20
SMALL = 4 << 20  # the driver fetches this in less time than it takes to start a stage, and maps eight times as much
FEWEST_PARTITIONS_FOR_SKEW = 4
_broadcasts = itertools.count()


@dataclass(frozen=True)
class Sides:
    how: Joining
    left: Flow
    right: Flow

    def mirrored(self) -> Sides:
        return Sides(self.how.mirrored(), self.right, self.left)

    @property
    def can_mirror(self) -> bool:
        return self.how.how in MIRRORED


def join(job: Job, node: nodes.Join, left: Flow, right: Flow, names: dict[str, str] | None) -> Flow:
    """`names` are those of the right side's other columns in the result, if the plan could tell."""
    sides, on = _prepare(job, node, left, right, names), ", ".join(node.left_keys)
    if node.how == "cross":
        return _cross(job, sides)
    if node.strategy == "auto" and node.hot_keys is None:
        return _choose(job, sides, on)
    job.explain(f"join on {on}: {'skewed' if node.strategy == 'auto' else node.strategy}, as asked")
    if node.strategy == "map_merge":
        if not _are_bucketed(sides):
            wanted = f"bucket_by={on!r}" if len(node.left_keys) == 1 else "the same one of the keys for bucket_by"
            raise InputError(
                f"a map_merge join needs both sides as they were written with {wanted}, "
                f"and the {'right' if _is_bucketed(sides.left, sides.how.keys) else 'left'} side is not"
            )
        return _merged(sides)
    if node.strategy == "sort_merge":
        return _paired(_partitioned(job, sides), joining.sort_merge, "sort_merge join")
    if node.strategy == "partitioned_hash":
        return _hashed(_partitioned(job, sides), "partitioned_hash join")
    if node.strategy == "broadcast":
        return _forced_broadcast(job, sides)
    if node.hot_keys is not None:
        return _skewed(job, sides, _given_keys(node.hot_keys, sides))
    sides = Sides(sides.how, job.repeatable(sides.left), job.repeatable(sides.right))
    return _skewed(job, *_find_hot_keys(job, sides))


def key_filters(job: Job, flow: Flow, keys: Sequence[str], others: Sequence[str]) -> tuple[KeyFilter, ...]:
    """From a stored side's keys, for the other side's."""
    names = dict(zip(keys, others, strict=True))
    usable = [key for key in keys if flow.empty is None or can_filter_by(flow.empty[key].dtype)]
    if job.explaining:
        return tuple(KeyFilter(names[key]) for key in usable)
    if not usable or flow.size > job.budget.held:
        return ()
    task = flow.tasks, usable, job.budget.held, job.budget.scratch
    is_small = flow.size < (SMALL if job.execution.cluster else 8 * SMALL)
    with collecting_metrics():
        found = filters_of(*task) if is_small else job.inspect("gather keys", filters_of, [task])[0]
    return tuple(replace(own, column=names[own.column]) for own in found)


def _prepare(job: Job, node: nodes.Join, left: Flow, right: Flow, names: dict[str, str] | None) -> Sides:
    keys, keys_only = node.left_keys, node.how in ("semi", "anti")
    how = Joining(keys, node.how, pl.DataFrame(), job.budget)
    if left.empty is None or right.empty is None:
        return Sides(how, replace(left, empty=None), right)
    if names is None:
        names = {} if keys_only else right_names(left.empty.columns, right.empty.columns, node.right_keys)
    right = only(right, {*names, *node.right_keys})
    right = renamed(right, names | dict(zip(node.right_keys, keys, strict=True)))
    types = {}
    for key in keys:
        assert left.empty is not None and right.empty is not None
        if (dtype := left.empty[key].dtype) != right.empty[key].dtype:
            both, kept = (
                f"{dtype} on the left and {right.empty[key].dtype} on the right",
                (how.keeps_left, how.keeps_right),
            )
            try:
                common, (left, right) = common_columns(job, (left, right), "join", [key], kept)
            except TypeClash:
                raise InputError(f"the key {brief(key)} is {both}: cast one, or read it with schema=") from None
            [dtype] = common.dtypes
        types[key] = pl.Int64() if dtype == pl.Null else pl.String() if is_text(dtype) else dtype

    def prepared(flow: Flow, kept: bool, only_keys: bool) -> Flow:
        assert flow.empty is not None
        for key in set(flow.keys or ()) & types.keys():
            own = flow.empty[key].dtype
            if own != types[key] and not (_is_bucketed(flow, keys) and _keeps_buckets(own, types[key])):
                flow = flow.scattered()
        return flow.then("", partial(joining.prepare, types, not kept, only_keys), is_stored=flow.is_stored)

    left, right = (
        prepared(left, how.keeps_left, False),
        prepared(right, how.keeps_right, keys_only and not right.is_stored),
    )
    assert left.empty is not None and right.empty is not None
    return Sides(replace(how, result=left.empty.hstack([c for c in right.empty if c.name not in keys])), left, right)


def _keeps_buckets(own: pl.DataType, common: pl.DataType) -> bool:
    """A bucket's hash is of the Python value, where Polars' is of its type too.

    But an enum sorts unlike its text, the decimal 0.1 is not Python's float, and a struct's fields may have moved.
    """
    inexact = any(t.is_decimal() for t in (own, common)) and any(t.is_float() for t in (own, common))
    return not (inexact or own.is_nested() or own == pl.Enum)


def _choose(job: Job, sides: Sides, on: str) -> Flow:
    def because(strategy: str, reason: str) -> None:
        guessed = job.explaining and not (sides.left.repeatable and sides.right.repeatable)
        later = " (by estimate; chosen again when the sizes are known)" if guessed else ""
        job.explain(f"join on {on}: {strategy}, because {reason}{later}")

    if _are_bucketed(sides):
        because("map_merge", "both sides are bucketed and sorted by the key")
        return _merged(sides)
    if _partitioner_of(sides.left, sides.how.keys) and sides.left.partitioner == sides.right.partitioner:
        because("partitioned_hash", "both sides are partitioned by the key already")
        return _hashed(sides, "partitioned_hash join")
    small, large = "right", "left"
    for _ in range(2):  # the side that was thought the larger may prove the smaller
        if sides.can_mirror and sides.left.size < sides.right.size:
            sides, small, large = sides.mirrored(), large, small
        # Each task reads all of the one side. That must cost less than a shuffle of the other.
        limit = min(job.budget.held, max(ALWAYS_BROADCAST, 2 * sides.left.size // len(sides.left.tasks)))
        sides = replace(sides, right=(job.stored if sides.right.size <= limit else job.repeatable)(sides.right))
        if sides.right.size <= limit:
            because("broadcast", f"the {small} side is about {size_text(sides.right.size)}, within {size_text(limit)}")
            return _broadcast(job, sides)
        sides = replace(sides, left=job.repeatable(sides.left))
    spread, hot = _find_hot_keys(job, sides)
    if len(hot):
        some = hot.head(5).rows() if hot.width > 1 else hot.head(5).to_series().to_list()
        because("skewed", f"a sample shows hot keys: {brief(some)}")
        return _skewed(job, spread, hot)
    each = min(sides.left.size, sides.right.size) // job.partitions_for(sides.left.size + sides.right.size)
    sizes = f"the {small} side is {size_text(sides.right.size)} and the {large} {size_text(sides.left.size)}"
    if each <= job.budget.held:
        because("partitioned_hash", f"{sizes}: too large to send to every task, but a partition fits in memory")
        return _hashed(_partitioned(job, sides), "partitioned_hash join")
    because("sort_merge", f"{sizes}: a partition of neither fits in memory")
    return _paired(_partitioned(job, sides), joining.sort_merge, "sort_merge join")


def _partitioner_of(flow: Flow, keys: Sequence[str]) -> Partitioner | None:
    """If it is by some of these keys."""
    return flow.partitioner if flow.keys and set(flow.keys) <= set(keys) else None


def _is_bucketed(flow: Flow, keys: Sequence[str]) -> bool:
    return isinstance(_partitioner_of(flow, keys), ByBucket) and flow.is_sorted


def _are_bucketed(sides: Sides) -> bool:
    alike = sides.left.partitioner == sides.right.partitioner
    return alike and all(_is_bucketed(flow, sides.how.keys) for flow in (sides.left, sides.right))


def _merged(sides: Sides) -> Flow:
    """The key of the buckets comes first."""
    keys = tuple(dict.fromkeys((*(sides.left.keys or ()), *sides.how.keys)))
    return _paired(replace(sides, how=replace(sides.how, keys=keys)), joining.merge, "map_merge join")


def _partitioned(job: Job, sides: Sides) -> Sides:
    """Shuffle by the keys. A side that is partitioned by some of them already stays, and the other follows."""
    flows, count = (sides.left, sides.right), job.partitions_for(sides.left.size + sides.right.size)
    present = (_partitioner_of(flow, sides.how.keys) for flow in sorted(flows, key=lambda flow: -flow.size))
    partitioner: Any = next((p for p in present if p and 4 * p.count >= count), ByHash(count, sides.how.keys))
    by = ", ".join(partitioner.keys)

    def follow(flow: Flow) -> Flow:
        if flow.partitioner == partitioner:
            job.explain(f"no shuffle of {flow.label}: it is partitioned by {by} already")
            return flow
        return replace(job.shuffle(flow, partitioner, f"by {by}")[0], keys=partitioner.keys, partitioner=partitioner)

    return Sides(sides.how, *map(follow, flows))


def _cross(job: Job, sides: Sides) -> Flow:
    sides = sides.mirrored() if sides.left.size < sides.right.size else sides
    sides = replace(sides, right=job.stored(sides.right))
    step = partial(joining.cross, sides.how, _whole(sides.right))
    return _result(sides, sides.left.then(f"cross join with ({sides.right.label})", step, empty=None))


def _result(sides: Sides, flow: Flow, **changes: Any) -> Flow:
    empty = sides.how.result if sides.how.result.width else None
    size = sides.left.size + sides.right.size
    return replace(
        flow, empty=empty, size=size, repeatable=False, is_sorted=False, is_stored=False, form="rows", **changes
    )


def _paired(sides: Sides, method: Any, label: str) -> Flow:
    """A task for each pair of partitions."""
    pairs = zip(sides.left.tasks, sides.right.tasks, strict=True)
    tasks = [Task(partial(method, sides.how, left, right)) for left, right in pairs]
    return _result(sides, sides.left, tasks=tasks, label=f"{label} of ({sides.left.label}) and ({sides.right.label})")


def _hashed(sides: Sides, label: str) -> Flow:
    smaller_on_the_left = sides.can_mirror and sides.left.size < sides.right.size
    return _paired(sides.mirrored() if smaller_on_the_left else sides, joining.hash_join, label)


def _forced_broadcast(job: Job, sides: Sides) -> Flow:
    sides = sides.mirrored() if sides.can_mirror and sides.left.size < sides.right.size else sides
    if not sides.can_mirror:
        sides = replace(
            sides, right=sides.right.then("", partial(grouping.combine, Grouping(sides.how.keys), job.budget))
        )
    sides = replace(sides, right=job.stored(sides.right))
    if sides.right.size > job.budget.memory:
        raise InputError(
            f"a broadcast join holds one side in every task, but that side is {size_text(sides.right.size)} "
            f"and the limit, which memory= sets, is {size_text(job.budget.memory)}"
        )
    return _broadcast(job, sides)


def _whole(flow: Flow) -> Task:
    return in_fewer_tasks(flow, 1).tasks[0]


def _broadcast(job: Job, sides: Sides) -> Flow:
    how, left, small = sides.how, sides.left, _whole(sides.right)
    if left.is_stored and not left.keys:  # no task should spend longer on the small side than on its own rows
        left = in_fewer_tasks(left, max(left.size // max(sides.right.size, SMALLEST_PARTITION), 1))

    def probing(flow: Flow, kind: Joining, table: Task, label: str) -> Flow:
        step = partial(joining.broadcast, kind, table, next(_broadcasts))
        return flow.then(label, step, empty=kind.result if kind.result.width else None)

    label = f"broadcast join with ({sides.right.label})"
    if not how.keeps_right or len(left.tasks) == 1:
        return _result(sides, probing(left.scattered() if how.keeps_right else left, how, small, label))
    job.explain("no one task can tell which broadcast rows are unmatched, so a further stage finds the matched keys")
    left = job.stored(left)
    matched = probing(left, replace(how, how="inner" if how.how == "right" else "left"), small, label)
    keys = left.then("", partial(keep_columns, how.keys))
    keys = probing(
        keys,
        replace(how, how="semi", result=how.result.select(pl.selectors.by_name(how.keys, require_all=False))),
        small,
        label,
    )
    keys = job.store(keys.then("combine", partial(grouping.combine, Grouping(how.keys), job.budget)))
    unmatched = Task(partial(joining.hash_join, replace(how, how="anti"), small, _whole(keys)))
    return _result(sides, matched.scattered(), tasks=[*matched.tasks, unmatched])


def _given_keys(given: list[Any], sides: Sides) -> pl.DataFrame:
    """One that does not fit the keys' types is in no row."""
    keys, result = sides.how.keys, sides.how.result
    types = [result[key].dtype if result.width else None for key in keys]
    rows = [(each,) for each in given] if len(keys) == 1 else given
    with suppress(TypeClash):
        if all(isinstance(row, tuple | list) and len(row) == len(keys) for row in rows):
            hot = frame_of(to_column(key, [row[at] for row in rows]) for at, key in enumerate(keys)).drop_nulls()
            if all(
                t is None or not len(hot) or is_text(own) == is_text(t)
                for own, t in zip(hot.dtypes, types, strict=True)
            ):
                for key, dtype in zip(keys, types, strict=True):
                    hot = without_misfits(hot, key, dtype or hot[key].dtype)
                return hot.unique(maintain_order=True)
    wanted = f"of the key's type, {types[0]}" if len(keys) == 1 else f"tuples of {', '.join(map(str, types))}"
    raise InputError(f"hot_keys must be {wanted}, and {brief(given)} are not")


def _skew_partitions(job: Job, sides: Sides) -> int:
    return max(job.partitions_for(sides.left.size + sides.right.size), FEWEST_PARTITIONS_FOR_SKEW)


def _find_hot_keys(job: Job, sides: Sides) -> tuple[Sides, pl.DataFrame]:
    """The sides with the more skewed on the left, and its keys that would fill half a partition by themselves."""
    best, total = (0.0, sides, pl.DataFrame()), sides.left.size + sides.right.size
    least = total / _skew_partitions(job, sides) / 2
    for candidate in [sides, *([sides.mirrored()] if sides.can_mirror else [])]:
        sample = job.sample(candidate.left, sides.how.keys) if candidate.left.size > least else None
        if sample is not None and len(sample):
            counts = sample.group_by(map(named, sides.how.keys), maintain_order=True).len(OWN)
            sizes = counts[OWN].to_numpy() / len(sample) * candidate.left.size
            is_hot = (sizes > least) & (counts[OWN].to_numpy() > 4)
            if sizes[is_hot].sum() > best[0]:
                best = sizes[is_hot].sum(), candidate, counts.filter(is_hot).drop(OWN)
    return best[1:]


def _skewed(job: Job, sides: Sides, hot: pl.DataFrame) -> Flow:
    if sides.can_mirror and 4 * sides.left.size < sides.right.size:
        sides = sides.mirrored()  # given keys are hot on the side that is much the larger
    count, key, hot = _skew_partitions(job, sides), ", ".join(sides.how.keys), hot.drop_nulls()
    others, reached = ByHash(count, sides.how.keys), np.zeros((len(hot), count), bool)
    left, findings = job.shuffle(sides.left, Spreading(count, others, hot, reached), f"by {key}, spreading hot keys")
    reached = np.any([reached, *findings], axis=0)
    right, _ = job.shuffle(sides.right, Replicating(count, others, hot, reached), f"by {key}, copying hot keys")
    return _hashed(Sides(sides.how, left, right), "skewed join")

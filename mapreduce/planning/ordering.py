"""Plans the operations that sort: `sort`, `top` and `sessionize`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from ..operators import sorting
from ..operators.expressions import computing
from ..operators.partitioning import ByRange, Partitioner
from ..operators.reshaping import first_rows
from ..operators.sessions import as_time, number_sessions
from ..operators.sorting import Order
from . import nodes, reshaping
from .flow import Flow
from .job import Job


def without(flow: Flow, names: Sequence[str]) -> Flow:
    return flow.then("", computing([pl.exclude(names)], False)) if names else flow


def sort(job: Job, node: nodes.Sort, flow: Flow) -> Flow:
    names = [by.meta.output_name() if by.meta.is_column() else f"sort key {at}" for at, by in enumerate(node.by)]
    computed = {name: by.alias(name) for name, by in zip(names, node.by, strict=True) if not by.meta.is_column()}
    ways = dict(reversed(list(zip(names, node.descending, strict=True))))  # of a repeated column, the first counts
    order = Order(tuple(dict.fromkeys(names)), tuple(ways[name] for name in dict.fromkeys(names)))
    flow = reshaping.computed(flow, list(computed.values()), True)
    if node.limit is not None:
        flow = flow.then(f"each task's top {node.limit}", partial(sorting.winners, order, node.limit, job.budget))
        flow = job.group(flow.scattered(), ())
    elif len(flow.tasks) > 1:
        flow = job.repeatable(flow)
        flow, _ = job.shuffle(flow, _ranges(job, flow, order), f"by sampled ranges of {', '.join(order.columns)}")
    flow = flow.scattered().then("sort", partial(sorting.sort, order, job.budget), repeatable=False)
    if node.limit is not None:
        flow = flow.then(f"first {node.limit}", partial(first_rows, node.limit))
    return without(flow, list(computed))


def _ranges(job: Job, flow: Flow, order: Order) -> Partitioner:
    count = job.partitions_for(flow.size)
    sample = job.sample(flow, order.columns) if count > 1 and not job.explaining else None
    if sample is None or not len(sample):
        return Partitioner(count if job.explaining else 1)
    bounds = order.sort(sample)[[len(sample) * at // count for at in range(1, count)]]
    if bounds.to_series().n_unique() == len(bounds) > 2:  # the first column is enough, and is much faster
        order, bounds = Order(order.columns[:1], order.descending[:1]), bounds[:, :1]
    return ByRange(count, order, bounds)


def sessionize(job: Job, node: nodes.Sessionize, flow: Flow) -> Flow:
    moment = f"{node.time} as a time"
    if flow.empty is not None:
        flow = reshaping.computed(flow, [as_time(node.time, flow.empty.schema[node.time]).alias(moment)], True)
    flow = replace(job.group(flow, node.keys), repeatable=False, is_sorted=False)
    flow = flow.then("sort", partial(sorting.sort, Order.ascending(*node.keys, moment), job.budget))
    return without(flow.then("sessionize", partial(number_sessions, node.keys, moment, node.gap)), [moment])

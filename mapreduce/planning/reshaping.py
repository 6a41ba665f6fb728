"""Plans the steps that compute, choose or cut rows within each task, and the windows that need a shuffle first."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from ..operators import expressions, key_filters, reshaping
from ..operators.frames import keep_columns
from ..operators.key_filters import KeyFilter
from ..operators.nesting import OWN
from ..operators.rewriting import column_in
from ..operators.whole_groups import shown, whole_groups, without_windows
from . import nodes
from .flow import Flow, Task
from .job import Job, keep
from .outline import copied


def only(flow: Flow, names: Collection[str]) -> Flow:
    """Without its other columns, but with at least one, so that the rows can be counted."""
    if flow.empty is None:
        return flow
    kept = [name for name in flow.empty.columns if name in names] or flow.empty.columns[:1]
    if len(kept) == flow.empty.width:
        return flow
    size, empty = flow.size * len(kept) // flow.empty.width, next(keep_columns(kept, iter([flow.empty])))
    flow = flow.then("", partial(keep_columns, kept), size=size, empty=empty, is_stored=flow.is_stored)
    return flow.with_keys_named({name: name for name in kept})


def renamed(flow: Flow, names: dict[str, str]) -> Flow:
    if all(old == new for old, new in names.items()):
        return flow
    flow = flow.then("", partial(reshaping.rename, names), is_stored=flow.is_stored)
    return flow.with_keys_named({name: names.get(name, name) for name in flow.keys or ()})


def computed(flow: Flow, given: Sequence[pl.Expr], keep_others: bool, label: str = "") -> Flow:
    if not given:
        return flow
    made = expressions.outputs(given)
    names = {old: new for new, old in copied(given).items()} if made else {}
    names |= {name: name for name in flow.keys or () if keep_others and made and name not in made}
    repeatable = flow.repeatable and not expressions.calls_python(given)
    return flow.then(label, expressions.computing(given, keep_others), repeatable=repeatable).with_keys_named(names)


def with_keys(flow: Flow, keys: Sequence[pl.Expr]) -> tuple[Flow, tuple[str, ...]]:
    """With a column for each, which hides none of the others."""
    names = [f"computed key {at}{OWN}" if (name := column_in(key)) is None else name for at, key in enumerate(keys)]
    made = [key.alias(name) for key, name in zip(keys, names, strict=True) if column_in(key) is None]
    return computed(flow, made, True), tuple(names)


def in_whole_groups(job: Job, flow: Flow, keys: tuple[str, ...], purpose: Sequence[pl.Expr]) -> Flow:
    step = partial(whole_groups, keys, shown(purpose), job.budget)
    return job.group(flow, keys).then("", step, repeatable=False, is_sorted=False)


def compute(job: Job, flow: Flow, given: Sequence[pl.Expr], keep_others: bool) -> Flow:
    label = "with_columns" if keep_others else "select"
    if not expressions.has_windows(given):
        return computed(flow, given, keep_others, label)
    windows, given = without_windows(given, flow.empty)
    added = {each.meta.output_name() for own in windows for each in own.expressions}
    for own in windows:
        flow, keys = with_keys(flow, own.keys)
        added |= {name for name, key in zip(keys, own.keys, strict=True) if column_in(key) is None}
        flow = in_whole_groups(job, flow, tuple(dict.fromkeys(keys)), own.expressions)
        flow = computed(flow, own.expressions, True, f"windows by {', '.join(keys) or 'nothing'}")
    flow = computed(flow, given, keep_others, label)
    return flow if flow.empty is None else only(flow, set(flow.empty.columns) - added)


def by_keys(flow: Flow, own: KeyFilter) -> Flow:
    label = str(own)
    if own.dtype is None:
        return flow.then(label, iter, empty=flow.empty)
    if flow.empty is None or own.column not in flow.empty or not own.fits(flow.empty[own.column].dtype):
        return flow
    size = int(flow.size * max(own.share, 1 / 16))
    return flow.then(label, partial(key_filters.keep_rows, own), empty=flow.empty, size=size)


def reshape(job: Job, node: nodes.Rename | nodes.Drop | nodes.Explode | nodes.Unnest, flow: Flow) -> Flow:
    if isinstance(node, nodes.Rename):
        node.applied_to([] if flow.empty is None else flow.empty.columns)
        return renamed(flow, node.names)
    if isinstance(node, nodes.Drop):
        kept = [name for name in ([] if flow.empty is None else flow.empty.columns) if name not in node.names]
        return only(flow, kept)
    flow = flow.with_keys_named({name: name for name in flow.keys or () if name != node.column})
    if isinstance(node, nodes.Explode):
        return flow.then(f"explode {node.column}", partial(reshaping.explode, node.column, job.budget))
    return flow.then(f"unnest {node.column}", partial(reshaping.unnest, node.column))


def sample(node: nodes.Sample, flow: Flow) -> Flow:
    steps = (partial(reshaping.sample, node.fraction, (node.seed, at)) for at in range(len(flow.tasks)))
    tasks = [Task(task.source, (*task.steps, step)) for task, step in zip(flow.tasks, steps, strict=True)]
    label, size = f"{flow.label} → sample {node.fraction:g}", int(flow.size * node.fraction)
    return replace(flow, tasks=tasks, label=label, size=size, is_stored=False)


def limit(job: Job, count: int, flow: Flow) -> Flow:
    """One task runs, then four more, then sixteen, until they have given enough."""
    tasks: list[Task] = []
    flow, size, left = flow.scattered(), 0, count
    while not tasks or (left > 0 and len(tasks) < len(flow.tasks)):
        wave = replace(flow, tasks=flow.tasks[len(tasks) : 4 * len(tasks) + 1])
        wave = wave.then(f"first {left:,}", partial(reshaping.first_rows, left), empty=flow.empty)
        results = job.run(wave, "keep", keep) or [[] for _ in flow.tasks]
        stored = job.after(results, wave)
        for task, chunks in zip(stored.tasks, results, strict=True):
            tasks.append(Task(task.source, (partial(reshaping.first_rows, max(left, 0)),)))
            left -= sum(chunk.rows for chunk in chunks)
        size += stored.size
    return replace(stored, tasks=tasks, size=size)

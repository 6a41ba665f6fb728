"""Plans `group_by` and `distinct`. Where it can, every task reduces its own rows first, so a hot key costs no more."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from ..errors import InputError, brief
from ..operators import aggregations, grouping
from ..operators.aggregations import Aggregate
from ..operators.expressions import Prepared, calls_python, evaluating, inputs, names_made, outputs, parse
from ..operators.grouping import Grouping, Picking
from ..operators.nesting import OWN
from ..operators.rewriting import named, one_for_each, pinned
from ..operators.whole_groups import shown
from ..transport.shipping import Shipped
from . import nodes, reshaping
from .flow import Flow
from .job import Job


def _reduce(job: Job, flow: Flow, how: Grouping) -> Flow:
    if not flow.is_grouped_by(how.keys):
        flow = flow.then("combine", partial(grouping.combine, how, job.budget), size=flow.size // 2)
    flow = job.group(flow, how.keys)
    return flow.then("merge groups", partial(grouping.merge, how, job.budget), repeatable=False, is_sorted=False)


def group_by(job: Job, node: nodes.Group, flow: Flow) -> Flow:
    empty, keys = flow.empty, node.keys
    if empty is not None:
        with evaluating(keys):
            keys = [part for key in keys for part in one_for_each(pinned(key, empty), empty) or [key]]
    names = (outputs(keys) or list(map(str, keys))) if empty is None else names_made(keys, empty)
    found = aggregations.split(node.results, empty, names)
    for name in (name for name, count in Counter([*names, *found.names]).items() if count > 1):
        fault = "is both a key and a result" if name in names else "names two results: give one another name"
        raise InputError(f"{brief(name)} {fault}")
    terms = [each for term in found.terms for each in _parts_of(term)]
    stems = _stems(terms)
    operands = parse(
        (), {stems[term.name]: pl.lit(1, pl.Int64) if term.column is None else term.column for term in terms}
    )
    if found.whole:
        flow, own_keys = reshaping.with_keys(reshaping.computed(flow, operands, True), keys)
    else:
        flow, own_keys = reshaping.computed(flow, [*keys, *operands], False), tuple(names)
    types = dict.fromkeys(stems.values(), pl.Null()) if flow.empty is None else flow.empty.schema
    partials, merges, distinct = _partials({stems[term.name]: term for term in reversed(terms)}, types)
    results = {term.name: (term.function, *(stems[each.name] for each in _parts_of(term))) for term in found.terms}
    if found.whole:
        flow = reshaping.computed(flow, partials, True)
        flow, made = _with_whole_groups(job, flow, Grouping(own_keys, tuple(merges.items())), found.whole, distinct)
        flow = reshaping.renamed(flow, dict(zip(own_keys, names, strict=True)))
        results |= {name: ("whole", stem) for name, stem in made.items()}
    else:
        flow = reshaping.computed(flow, [*map(named, names), *partials], False)
        flow = _in_two_steps(job, flow, tuple(names), merges, distinct)
    flow = flow.then("", partial(grouping.finish, names, results), form="rows")
    flow = _narrow_sums(job, flow, {name: types[stem] for name, (how, stem, *_) in results.items() if how == "sum"})
    if all(isinstance(result, Aggregate) for result in node.results):
        return flow
    return reshaping.computed(flow, [*map(named, names), *found.formulas], False)


def _parts_of(term: Aggregate) -> list[Aggregate]:
    is_mean = term.function == "mean"
    return [replace(term, function="sum"), Aggregate("count", term.column, f"{term.name}{OWN}")] if is_mean else [term]


def _stems(terms: Sequence[Aggregate]) -> dict[str, str]:
    """The column that holds each on its way. Those that are alike share one."""
    found: dict[Any, str] = {}

    def stem(term: Aggregate) -> str:
        is_comparable = isinstance(term.column, pl.Expr) and not calls_python([term.column])
        operand = term.column.meta.serialize() if is_comparable else id(term.column)  # type: ignore[union-attr]
        return found.setdefault((term.function, operand), f"result {len(found)}{OWN}")

    return {term.name: stem(term) for term in terms}


def _partials(terms: Mapping[str, Aggregate], types: Any) -> tuple[list[pl.Expr], dict[str, str], list[str]]:
    """What each row gives, how each of those columns merges, and those whose different values are counted instead."""
    partials = []
    for stem, term in terms.items():
        if term.function == "count":
            is_of_rows = term.column is None
            partials.append(pl.col(stem) if is_of_rows else pl.col(stem).is_not_null().cast(pl.Int64))
        else:
            partials.append(grouping.summable(term.name, stem, types[stem]) if term.function == "sum" else pl.col(stem))
    merges = {stem: "sum" if term.function == "count" else term.function for stem, term in terms.items()}
    distinct = [stem for stem, function in merges.items() if function == "count_distinct"]
    return partials, {stem: function for stem, function in merges.items() if stem not in distinct}, distinct


def _in_two_steps(job: Job, flow: Flow, keys: tuple[str, ...], merges: dict[str, str], distinct: list[str]) -> Flow:
    if distinct:
        job.explain("count_distinct: the values are shuffled as part of the key, and then counted")
        if len(distinct) > 1:
            flow = flow.then("", partial(grouping.one_row_for_each, keys, distinct))
        flow = _reduce(job, flow, Grouping((*keys, *distinct), tuple(merges.items())))
        counted = (pl.col(stem).is_not_null().cast(pl.Int64) for stem in distinct)
        flow = reshaping.computed(flow, [*map(named, (*keys, *merges)), *counted], False)
        merges = merges | dict.fromkeys(distinct, "sum")
    return _reduce(job, flow, Grouping(keys, tuple(merges.items())))


def _with_whole_groups(
    job: Job, flow: Flow, how: Grouping, whole: list[pl.Expr], distinct: list[str]
) -> tuple[Flow, dict[str, str]]:
    """Also gives the column of each result that is made so."""
    job.explain(f"every row is shuffled, because {shown(whole)} cannot be begun in each task")
    names = (outputs(whole) or []) if flow.empty is None else names_made(whole, flow.empty)
    counts = [pl.col(stem).drop_nulls().n_unique().cast(pl.Int64) for stem in distinct]
    results = [*(each.name.suffix(f" whole{OWN}") for each in whole), *counts]
    if (read := inputs([*whole, *counts])) is not None:
        flow = reshaping.only(flow, {*read, *how.keys, *(name for name, _ in how.merges)})
    step = partial(grouping.with_whole_groups, how, Shipped(Prepared(results, whole), "an expression"))
    flow = reshaping.in_whole_groups(job, flow, how.keys, whole).then("aggregate", step)
    return flow, {name: f"{name} whole{OWN}" for name in names}


def _narrow_sums(job: Job, flow: Flow, summed: Mapping[str, pl.DataType]) -> Flow:
    """Integers are summed in 128 bits, and given as Int64. Only a sum that needs it is UInt64, where 0 - 1 wraps."""
    names = [name for name in summed if flow.empty is not None and flow.empty[name].dtype == pl.Int128]
    unsigned: set[str] = set()
    if wide := [name for name in names if summed[name] in (pl.UInt64, pl.Int128, pl.UInt128)]:
        flow = job.repeatable(flow)
        unsigned.update(*job.inspect("check values", grouping.past_signed, [(wide, task) for task in flow.tasks]))
    types = {name: pl.UInt64() if name in unsigned else pl.Int64() for name in names}
    return flow.then("", partial(grouping.narrow_sums, types)) if types else flow


def distinct(job: Job, node: nodes.Distinct, flow: Flow) -> Flow:
    keys = ("every column",) if flow.empty is None else tuple(flow.empty.columns)
    if node.keep:
        return _reduce(job, flow, Picking(node.keys or keys, (), node.order_by, node.keep))
    if not node.approximate:
        return _reduce(job, flow, Grouping(keys))
    flow = flow.then("combine", partial(grouping.combine, Grouping(keys), job.budget))
    flow = job.group(flow, keys, job.partitions_for(flow.size))
    rows = job.last_rows // len(flow.tasks) * 5 // 4
    return replace(flow.then("Bloom filter", partial(grouping.probably_new, rows)), repeatable=False)

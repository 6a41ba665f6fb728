"""Walks a plan from its result to its sources, asking each for only the columns and rows that are needed.

Planning and running are interleaved: a stage runs as soon as a shuffle ends it, so later choices
rest on sizes and types that are known.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from ..errors import InputError
from ..execution.budget import Budget
from ..execution.options import Execution
from ..execution.shared_storage import check_inputs
from ..formats.files import Files
from ..io.finding import Found
from ..io.scratch import clear_abandoned
from ..operators import classic, expressions, records, tabulating
from ..operators.frames import conforming
from ..operators.partitioning import ByBucket
from ..operators.rewriting import conjuncts
from ..operators.streaming import Command, as_pairs
from ..operators.types import TypeClash
from ..shuffle.map_output import runs_by_partition
from ..shuffle.spills import weigh
from ..transport.shipping import Shipped
from . import grouping, joins, nodes, ordering, reshaping, similarity, sources
from .columns import references
from .flow import Flow, Step, Task
from .job import Job
from .outline import Needed, Outline, in_use, plus
from .pushing import Conditions, through_join, through_step
from .sides import common_columns

NO_CONDITIONS = Conditions()
WORTH_FILTERING = 1 << 17  # bytes
PYTHON_COST = 8  # for choosing workers: how much slower a byte is through the user's function than through Polars


def _ship(function: Any) -> Any:
    return function and Shipped(function, f"the function {records.name_of(function)}")


def _through(program: Command, given: nodes.Node) -> Step:
    return partial(program.by_file, isinstance(given, nodes.Scan) and given.options.format == "text")


class Planner:
    def __init__(
        self, root: nodes.Node, options: Mapping[str, Any], explaining: bool = False, found: list[Found] | None = None
    ) -> None:
        """The inputs are added to `found` before they are opened."""
        every = list(root.walk())
        scratch, held_on = Execution.scratch_for(options), (n.cluster for n in every if isinstance(n, nodes.Ready))
        clear_abandoned(scratch)
        scans, found = {n: n.find() for n in every if isinstance(n, nodes.Scan)}, [] if found is None else found
        found += (each for own in scans.values() for each in own)
        self._files = {n: n.files or Files(n.paths, n.options, scratch, n.streams, own) for n, own in scans.items()}
        self._outline = Outline(self._files)
        self.root, self.columns = root, self._outline.columns(root)
        self._shared: dict[nodes.Node, Needed] = {}
        self._kept: dict[nodes.Node, Flow] = {}
        read = [source for files in self._files.values() for source in files.sources]
        self.inputs = [path for files in self._files.values() for path in files.paths]
        self.inputs += [path for node in every if isinstance(node, nodes.Ready) for path in node.inputs]
        self.inputs = list(dict.fromkeys(self.inputs))  # or a loop of `persist` would double them
        size = sum(source.expanded_size for source in read)
        size += sum(node.flow.size for node in every if isinstance(node, nodes.Ready))
        size += sum(weigh(node.items) for node in every if isinstance(node, nodes.Items))
        in_python = any(
            isinstance(node, nodes.Apply | nodes.MapReduce | nodes.Nearest | nodes.NearTexts) for node in every
        )
        execution = Execution.of(
            options, size * PYTHON_COST if in_python else size // 4, next(filter(None, held_on), None)
        )
        check_inputs(execution, read)
        self.job = Job(execution, Budget.of(execution, options.get("memory") is not None), explaining, found)
        for kept in (node for node in every if isinstance(node, nodes.Ready)):
            if kept.report:
                self.job.take_over(kept.report.counters, kept.report.rows_skipped)
                self.job.explanation += kept.remark.splitlines()

    def result(self, needed: Needed = None) -> Flow:
        self._shared = self._outline.shared(self.root, needed)
        return self._lower(self.root, needed)

    def as_records(self, flow: Flow) -> Flow:
        if not flow.is_table:
            return flow
        return flow.scattered().then("", partial(records.rows_as_dicts, self.job.budget), is_table=False, empty=None)

    def as_table(self, flow: Flow) -> Flow:
        if flow.is_table:
            return flow
        return self.job.store_with_types(flow, "make a table")

    def _table(self, node: nodes.Node, needed: Needed, given: Conditions, used: Sequence[Any] = ()) -> Flow:
        """The node as a table, which must have the columns in `used`."""
        flow = self.as_table(self._lower(node, needed, given))
        if flow.empty is not None:
            expressions.check_columns(used, self._outline.columns(node) or flow.empty.columns)
        return flow

    def _lower(self, node: nodes.Node, needed: Needed, given: Conditions = NO_CONDITIONS) -> Flow:
        """A flow with at least the needed columns, whose rows have passed the filters."""
        flow, late = (self._once(node), given) if node in self._shared else self._step(node, needed, given)
        flow = self.as_table(flow) if late.filters else flow
        if not flow.is_table or flow.has_no_columns:
            return flow
        for own in sorted(late.keys, key=lambda own: own.share):
            flow = reshaping.by_keys(flow, own)
        if late.filters:
            expressions.check_columns(late.filters, None if flow.empty is None else flow.empty.columns)
            label = "" if isinstance(node, nodes.Scan) and node not in self._shared else "filter"
            repeatable = flow.repeatable and not expressions.calls_python(late.filters)
            flow = flow.then(label, expressions.filtering(late.filters), repeatable=repeatable)
        is_known = needed is not None and flow.empty is not None and needed <= set(flow.empty.columns)
        return reshaping.only(flow, needed or ()) if is_known else flow

    def _once(self, node: nodes.Node) -> Flow:
        if node in self._kept:
            self.job.explain(f"{self._kept[node].label} is used again, and not computed again")
        else:
            needed = self._shared.pop(node)
            self._kept[node], self._shared[node] = self.job.stored(self._lower(node, needed)), needed
        return self._kept[node]

    def _step(self, node: nodes.Node, needed: Needed, given: Conditions) -> tuple[Flow, Conditions]:
        """Also gives the conditions that its rows have yet to meet."""
        wanted = plus(needed, given.filters)
        match node:
            case nodes.Filter():
                more = replace(given, filters=(*conjuncts(node.predicate), *given.filters))
                return self._lower(node.child, needed, more), NO_CONDITIONS
            case nodes.Scan():
                flow, late = sources.scan(self.job, self._files[node], wanted, given)
                expressions.check_columns(given.filters, self._files[node].columns())
                return flow, late
            case nodes.Items():
                return sources.items(self.job, node.items, wanted), given
            case nodes.Ready():
                return node.flow, given
            case nodes.Union():
                return self._union(node, wanted), given
            case nodes.Nearest():
                [needs, _], on = self._outline.needs(node, wanted), node.on
                sides = (self._table(each, needs, NO_CONDITIONS, on) for each in (node.left, node.right))
                return similarity.nearest(self.job, node, *(with_null_columns(each, on) for each in sides)), given
            case nodes.NearTexts():
                sides = (self._table(each, None, NO_CONDITIONS) for each in (node.left, node.right))
                return similarity.near_pairs(self.job, node, *(with_null_columns(each, ()) for each in sides)), given
            case nodes.Join():
                left, right, late = through_join(self._outline, node, given)
                return self._join(node, plus(needed, late.filters), (left, right)), late
        assert isinstance(node, nodes.Unary)
        early, late = through_step(self._outline, node, given)
        return self._unary(node, plus(needed, late.filters), early), late

    def _unary(self, node: nodes.Unary, wanted: Needed, early: Conditions) -> Flow:
        job, [needed] = self.job, self._outline.needs(node, wanted)
        match node:
            case nodes.Apply():
                step: Step = partial(records.apply, node.kind, _ship(node.function), job.budget)
                step = _through(node.function, node.child) if isinstance(node.function, Command) else step
                label = f"{node.kind} {records.name_of(node.function)}"
                return self.as_records(self._lower(node.child, None)).then(label, step, repeatable=False)
            case nodes.MapReduce():
                return self._map_reduce(node, self.as_records(self._lower(node.child, None)))
            case nodes.Distinct(keep=None):
                return self._distinct(node, early)
            case nodes.Limit():
                return reshaping.limit(job, node.count, self._lower(node.child, needed))
            case nodes.Sample():
                return reshaping.sample(node, self._lower(node.child, needed))
        flow = self._table(node.child, needed, early, references(node))
        if isinstance(node, nodes.Group):
            return grouping.group_by(job, node, with_null_columns(flow, expressions.inputs(references(node)) or ()))
        match node:
            case _ if flow.has_no_columns:
                return flow
            case nodes.Compute():
                return reshaping.compute(job, flow, in_use(node, wanted), node.keep_others)
            case nodes.MapBatches():
                step = partial(tabulating.map_batches, _ship(node.function))
                label = f"map_batches {records.name_of(node.function)}"
                return job.store_with_types(
                    flow.scattered().then(label, step, empty=None, repeatable=False), "find types"
                )
            case nodes.Sort():
                return ordering.sort(job, node, flow)
            case nodes.Distinct():
                return grouping.distinct(job, node, flow)
            case nodes.Sessionize():
                return ordering.sessionize(job, node, flow)
        assert isinstance(node, nodes.Rename | nodes.Drop | nodes.Explode | nodes.Unnest)
        return reshaping.reshape(job, node, flow)

    def _distinct(self, node: nodes.Distinct, early: Conditions) -> Flow:
        """Tuples and single values come out as they went in."""
        given = self._lower(node.child, None, early)
        flow = self.as_table(given)
        if flow.has_no_columns:
            return flow
        flow = grouping.distinct(self.job, node, flow)
        if given.is_table or flow.form == "rows":
            return flow
        step = partial(records.rows_as_given, flow.form, self.job.budget)
        return flow.scattered().then("", step, is_table=False, empty=None)

    def _map_reduce(self, node: nodes.MapReduce, flow: Flow) -> Flow:
        job, functions = self.job, classic.Functions(*map(_ship, node.functions))
        mapper, reducer, combiner, sort_by, _ = (each and records.name_of(each) for each in node.functions)
        # Hadoop's default is one reducer, and a program may count on seeing every key.
        count = node.partitions or (1 if isinstance(node.functions[1], Command) else job.partitions_for(flow.size))
        if isinstance(program := node.functions[0], Command):
            flow = flow.then("", _through(program, node.child)).then("", as_pairs)
            functions = replace(functions, mapper=_ship(iter))
        ending = f"map {mapper}{f' → combine {combiner}' if combiner else ''} → sort by key"
        ending += f"{f' and {sort_by}' if sort_by else ''} → shuffle, to {count} partition{'s' * (count > 1)}"
        outputs = job.run(flow, ending, partial(classic.map_side, functions, count, job.budget), shuffles=True)
        runs = runs_by_partition(outputs, 0, count)
        stored = job.after([[chunk for run in own for chunk in run] for own in runs], flow)
        tasks = [Task(partial(classic.reduce_side, functions, own, job.budget)) for own in runs]
        return Flow(tasks, stored.size, f"{stored.label} → merge → reduce {reducer}", is_table=False)

    def _union(self, node: nodes.Union, wanted: Needed) -> Flow:
        flows = [self._lower(child, wanted) for child in (node.left, node.right)]
        is_table, empty = all(flow.is_table for flow in flows), None
        if not is_table:
            flows = list(map(self.as_records, flows))
        elif all(flow.empty is not None for flow in flows):
            try:
                empty, flows = common_columns(self.job, flows, "union")
            except TypeClash as clash:
                raise InputError(f"in a union, {clash}: cast one side") from None
            flows = [flow.then("", partial(conforming, empty)) for flow in flows]
        left, right = flows
        label, repeatable = f"union of ({left.label}) and ({right.label})", left.repeatable and right.repeatable
        return Flow(left.tasks + right.tasks, left.size + right.size, label, is_table, empty, repeatable)

    def _join(self, node: nodes.Join, wanted: Needed, early: tuple[Conditions, Conditions]) -> Flow:
        """The side that looks the smaller comes first, so that its keys can thin out the other."""
        children, keys = (node.left, node.right), (node.left_keys, node.right_keys)
        needs, names = self._outline.needs(node, wanted), self._outline.names_in_join(node)
        guesses = [self._outline.guess(child) for child in children]
        shares = [guess.share * own.share for guess, own in zip(guesses, early, strict=True)]
        sizes = [guess.whole * share for guess, share in zip(guesses, shares, strict=True)]
        small, large = (0, 1) if sizes[0] < sizes[1] else (1, 0)

        def side(at: int, given: Conditions) -> Flow:
            return with_null_columns(self._table(children[at], needs[at], given, keys[at]), keys[at])

        first, given = side(small, early[small]), early[large]
        may_lose_rows = node.how in (("inner", "semi", "right"), ("inner", "semi", "left", "anti"))[large]
        ratio = 1 if shares[small] < 1 else 8  # a whole table often has every key
        is_worth_it = guesses[large].whole > max(WORTH_FILTERING, ratio * sizes[small])
        if may_lose_rows and is_worth_it and not isinstance(first.partitioner, ByBucket):
            first = self.job.stored(first)
            given = replace(given, keys=(*joins.key_filters(self.job, first, keys[small], keys[large]), *given.keys))
        second = side(large, given)
        return joins.join(self.job, node, *((first, second) if large else (second, first)), names)


def with_null_columns(flow: Flow, names: Any) -> Flow:
    """A table made from no records has no columns, so it is given those that are asked of it."""
    if not flow.has_no_columns:
        return flow
    empty = pl.DataFrame(schema=dict.fromkeys(sorted(names) or ["value"], pl.Null))
    return replace(flow.then("", partial(conforming, empty)), keys=None, partitioner=None)

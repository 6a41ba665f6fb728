"""One action: it runs stages, keeps their outputs for the next, and counts what they did."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from ..errors import InputError, ProgramError
from ..execution.budget import Budget
from ..execution.metrics import TaskMetrics, collecting_metrics, running
from ..execution.options import Execution
from ..execution.report import Report, Stage
from ..execution.side_files import SideFiles, watching
from ..execution.stages import run_stage
from ..io.finding import Found
from ..io.splits import warn_of_skipped
from ..operators.nesting import frame_of
from ..operators.partitioning import ByHash, Partitioner, scatter
from ..operators.settling import Table, settle_tables
from ..operators.tabulating import form_of, to_frame
from ..operators.types import TypeClash
from ..shuffle.map_output import chunks_by_partition
from ..shuffle.spills import Batch, Chunk, Spill
from ..transport.segments import PickledOnce
from .flow import Flow, Step, Stored, Task, in_fewer_tasks, in_own_words, reading

Sink = Callable[[Spill, Iterator[Batch]], Any]
SAMPLED_TASKS, SAMPLED_ROWS = 32, 1000
SMALLEST_PARTITION = 1 << 20


def _counted(batches: Iterator[Batch]) -> Iterator[Batch]:
    for batch in batches:
        running.metrics.rows_out += len(batch)
        yield batch


def _through(steps: PickledOnce[tuple[Step, ...]], batches: Iterator[Batch]) -> Iterator[Batch]:
    return Task(lambda: batches, steps.value)()


def _sharing_steps(tasks: list[Task]) -> list[Task]:
    """Steps are most of what a task's message holds, and are mostly the same for all."""
    keys = [tuple(map(id, task.steps)) for task in tasks]
    shared = {key: (partial(_through, PickledOnce(task.steps)),) for key, task in zip(keys, tasks, strict=True)}
    return [Task(task.source, shared[key]) for key, task in zip(keys, tasks, strict=True)]


def _run_task(
    task: Task, sink: Sink, scratch: str, allowance: int, watches: bool = False
) -> tuple[Any, TaskMetrics, int]:
    with collecting_metrics() as metrics, in_own_words(), watching() if watches else nullcontext() as side_files:
        spill, metrics.side_files = Spill(scratch, allowance), side_files
        try:
            return sink(spill, _counted(task())), metrics, spill.size
        finally:
            if metrics.damage:
                raise copy.copy(metrics.damage)


def keep(spill: Spill, batches: Iterator[Batch]) -> list[Chunk]:
    return [spill.write(batch) for batch in batches if len(batch)]


class _Kept(NamedTuple):
    chunks: list[Chunk]
    empties: list[pl.DataFrame]  # each set of types that a batch had
    forms: set[str]
    clash: str | None  # why some batches were kept as records


def _keep_with_types(or_records: bool, spill: Spill, batches: Iterator[Batch]) -> _Kept:
    chunks, empties, of_nothing, forms, clash = [], {}, pl.DataFrame(), set(), None
    for batch in batches:
        try:
            frame = to_frame(batch) if isinstance(batch, list) else batch
        except TypeClash as error:
            if not or_records:
                raise
            chunks.append(spill.write(batch))
            clash = str(error)
            continue
        if len(frame):
            forms.add(form_of(batch[0]) if isinstance(batch, list) else "rows")
            chunks.append(spill.write(frame))
            empties[tuple(frame.schema.items())] = frame.clear()
        else:
            of_nothing = frame
    return _Kept(chunks, list(empties.values()) or [of_nothing], forms, clash)


def _at_record(row: int, reason: str) -> TypeClash:
    return TypeClash(f"record {row + 1}: {reason}")


def _sample(columns: tuple[str, ...], spill: Spill, frames: Iterator[Batch]) -> pl.DataFrame:
    seen = []
    for frame in frames:
        seen.append(frame_of(frame[name] for name in columns))
        if sum(map(len, seen)) >= SAMPLED_ROWS:
            break
    whole = pl.concat(seen)
    return whole.sample(min(SAMPLED_ROWS, len(whole)), seed=0)


class Job:
    """When `explaining`, a stage is described and not run. Only plain reads run, for types and samples."""

    def __init__(self, execution: Execution, budget: Budget, explaining: bool, inputs: list[Found]) -> None:
        self.inputs = inputs  # that it is still reading
        self.execution, self.budget, self.explaining = execution, budget, explaining
        self.explanation: list[str] = []
        self._stages: list[Stage] = []
        self._total, self._started = TaskMetrics(), time.perf_counter()
        self._count = 0
        self.side_files: SideFiles | None = None  # if set, it gains what the tasks open

    @property
    def last_rows(self) -> int:
        """How many rows the last stage gave."""
        return self._stages[-1].rows_out if self._stages else 0

    @property
    def may_keep(self) -> int:
        """The bytes of one stage's output that may stay in shared memory."""
        return 0 if self.explaining else self.budget.memory * self.execution.pool.size // 4

    def explain(self, reason: str) -> None:
        self.explanation.append(f"  {reason}")

    def take_over(self, counters: dict[str, int], rows_skipped: int) -> None:
        """What was counted when some kept input was made."""
        self._total.counters.update(counters)
        self._total.rows_skipped += rows_skipped

    def partitions_for(self, size: int) -> int:
        """Enough to keep several cores busy, and each within the budget; but few, since a reducer can spill."""
        for_cores = 1 << min(max(size // SMALLEST_PARTITION, 1), 8).bit_length() - 1  # which most can share evenly
        return max(for_cores, min(-(-2 * size // self.budget.held), 64), min(size >> 30, 4096))

    def inspect(self, title: str, function: Callable[..., Any], tasks: list[tuple[Any, ...]]) -> list[Any]:
        """A stage that only looks at the data, and so counts no bad rows."""
        started = time.perf_counter()
        with collecting_metrics():
            results = run_stage(self.execution, title, function, tasks)
        self._stages.append(Stage(title, len(tasks), 0, 0, 0, 0, 0, time.perf_counter() - started))
        return results

    def run(
        self,
        flow: Flow,
        ending: str,
        sink: Sink | list[Sink],
        shuffles: bool = False,
        take: Callable[[Any], None] = lambda result: None,
    ) -> list[Any]:
        """End a stage: each task's batches go to a sink. Gives what the sinks do, and to `take` as they do it."""
        self._count += 1
        name, started, count = f"{flow.label} → {ending}", time.perf_counter(), len(flow.tasks)
        self.explanation.append(f"stage {self._count}, {count} task{'s' * (count != 1)}: {name}")
        if self.explaining:
            return []
        allowance = self.may_keep // count
        sinks = sink if isinstance(sink, list) else [sink] * count
        common = self.budget.scratch, allowance, self.side_files is not None
        tasks = [(task, own, *common) for task, own in zip(_sharing_steps(flow.tasks), sinks, strict=True)]
        outcomes = run_stage(self.execution, f"stage {self._count}", _run_task, tasks, name, lambda own: take(own[0]))
        self.check_inputs()
        results, measured, sizes = zip(*outcomes, strict=True)
        for metrics in measured:
            self._total.counters.update(metrics.counters)
            if self.side_files is not None:
                self.side_files.add(metrics.side_files)
            self._total.rows_skipped += metrics.rows_skipped
            self._total.first_skipped = self._total.first_skipped or metrics.first_skipped
        rows_in, rows_out = [metrics.rows_in for metrics in measured], sum(metrics.rows_out for metrics in measured)
        moved = sum(sizes) * shuffles, sum(metrics.bytes_spilled for metrics in measured)
        seconds = time.perf_counter() - started
        self._stages.append(Stage(name, count, sum(rows_in), rows_out, max(rows_in), *moved, seconds))
        return list(results)

    def check_inputs(self) -> None:
        """That none was replaced while it was read."""
        for found in self.inputs:
            found.check()

    def after(self, chunks: list[list[Chunk]], flow: Flow) -> Flow:
        """The flow that reads what the last stage wrote."""
        stored = reading(chunks, flow, f"stage {self._count}")
        return replace(stored, size=flow.size, repeatable=False) if self.explaining else stored

    def store(self, flow: Flow, ending: str = "keep") -> Flow:
        return self.after(self.run(flow, ending, keep) or [[] for _ in flow.tasks], flow)

    def stored(self, flow: Flow) -> Flow:
        return flow if flow.is_stored else self.store(flow)

    def repeatable(self, flow: Flow) -> Flow:
        """The flow in a form that can be sampled, with a size that can be trusted."""
        return flow if flow.repeatable else self.store(flow)

    def store_with_types(self, flow: Flow, ending: str, or_records: bool = False) -> Flow:
        """Keep what the user's code gave as a table, with one type for each column.

        With `or_records`, what forms no table is not refused. Its batches are then frames or lists, each as it can be.
        """
        explaining, self.explaining = self.explaining, self.explaining and not flow.repeatable
        results: list[_Kept] = self.run(flow, ending, partial(_keep_with_types, or_records))
        self.explaining = explaining
        chunks = [kept.chunks for kept in results] or [[] for _ in flow.tasks]
        forms = {form for kept in results for form in kept.forms}
        with_rows = [kept for kept in results if kept.chunks] or results
        empties = [empty for kept in with_rows for empty in kept.empties]
        try:
            for clash in filter(None, (kept.clash for kept in results)):
                raise TypeClash(clash)
            if len(forms) > 1:
                raise TypeClash(f"the records must be alike to form a table, not {' and '.join(sorted(forms))}")
            table = Table(empties, lambda: [Stored(own, None) for own in chunks], _at_record)
            empty = settle_tables([table], self.inspect) if results else None
        except TypeClash as error:
            if or_records:
                return self.after(chunks, flow)
            raise ProgramError(str(error)) from None
        return self.after(chunks, replace(flow, is_table=True, empty=empty, form=next(iter(forms), "rows")))

    def shuffle(self, flow: Flow, partitioner: Partitioner, how: str) -> tuple[Flow, list[Any]]:
        """Gives the partitions, and each task's findings."""
        if type(partitioner) in (Partitioner, ByHash) and partitioner.count == 1 and flow.is_stored:
            return in_fewer_tasks(flow, 1), []
        ending = f"shuffle {how}, to {partitioner.count} partition{'s' * (partitioner.count > 1)}"
        results = self.run(flow, ending, partial(scatter, partitioner, self.budget), shuffles=True)
        chunks = chunks_by_partition([output for output, _ in results], 0, partitioner.count)
        return self.after(chunks, flow.scattered()), [findings for _, findings in results]

    def group(self, flow: Flow, keys: tuple[str, ...], count: int | None = None) -> Flow:
        """Bring rows with equal keys into one task, unless they are already."""
        if count is None and flow.is_grouped_by(keys):
            if len(flow.tasks) > 1:
                self.explain(f"no shuffle: the rows are partitioned by {', '.join(flow.keys or ())} already")
            return flow
        partitioner = ByHash(count or self.partitions_for(flow.size), keys) if keys else Partitioner(1)
        shuffled, _ = self.shuffle(flow, partitioner, f"by {', '.join(keys)}" if keys else "all")
        fewer = self.partitions_for(shuffled.size)  # if the guess was too high
        if keys and count is None and fewer < partitioner.count and partitioner.count % fewer == 0:
            shuffled, partitioner = in_fewer_tasks(shuffled, fewer), ByHash(fewer, keys)
        return replace(shuffled, keys=keys, partitioner=partitioner)

    def sample(self, flow: Flow, columns: tuple[str, ...]) -> pl.DataFrame | None:
        """Some rows from the start of each of several tasks. None if that would mean running a stage."""
        if not flow.repeatable or flow.empty is None:
            return None
        count = min(len(flow.tasks), SAMPLED_TASKS)
        chosen = [flow.tasks[len(flow.tasks) * at // count] for at in range(count)]
        tasks = [(task, partial(_sample, columns), self.budget.scratch, 0) for task in chosen]
        return pl.concat(sample for sample, _, _ in self.inspect("sample", _run_task, tasks))

    def first_skipped(self) -> InputError | None:
        split, fault = self._total.first_skipped or (None, None)
        return split and split.locate(fault)

    def report(self, bytes_written: int = 0) -> Report:
        if first := self.first_skipped():
            warn_of_skipped(self._total.rows_skipped, first)
        return self.so_far(bytes_written)

    def so_far(self, bytes_written: int = 0) -> Report:
        total = self._total
        counts = self.last_rows, total.rows_skipped, bytes_written, self.execution.retries
        return Report(tuple(self._stages), dict(total.counters), *counts, time.perf_counter() - self._started)

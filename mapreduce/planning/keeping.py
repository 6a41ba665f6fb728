"""`persist(path)`: keeps a dataset between processes, and computes again only the entries whose inputs changed."""

from __future__ import annotations

import base64
import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import polars as pl

from ..execution.options import Execution
from ..execution.report import Report
from ..execution.shared_storage import check_shared
from ..execution.side_files import SideFiles, watching
from ..formats.files import Files
from ..formats.manifest import decode_schema, encode_schema
from ..formats.reader import Request
from ..io.digests import digests_of
from ..io.finding import Found
from ..io.kept_folder import KeptFolder, new_entry
from ..io.location import Location
from ..io.paths import PathLike, locate
from ..io.receipts import Receipt
from ..io.splits import warn_of_skipped
from ..operators.expressions import has_windows
from ..shuffle.kept_files import Part, read_parts, write_part
from ..transport.shipping import Shipped
from . import lineage, nodes
from .fingerprints import INPUT, UP_TO_DATE, Fingerprint, because, damage, digest
from .flow import Flow, Task
from .joins import ALWAYS_BROADCAST
from .planner import Planner
from .sources import LARGEST_SPLIT, packed

ROW_BY_ROW = (nodes.Apply, nodes.MapBatches, nodes.Filter, nodes.Rename, nodes.Drop, nodes.Explode, nodes.Unnest)
TYPES = "the type of a column of the inputs"


def _scan_to_split(node: nodes.Node) -> nodes.Scan | None:
    """That whose files can each go through the plan alone. They may be joined to a table that every task holds."""
    steps = list(node.walk())
    while not isinstance(node, nodes.Scan):
        if isinstance(node, ROW_BY_ROW) or (isinstance(node, nodes.Compute) and not has_windows(node.expressions)):
            node = node.child
        elif isinstance(node, nodes.Join) and node.how not in ("right", "full") and _is_broadcast(node):
            node = node.left
        else:
            return None
    others = (step.right for step in steps if isinstance(step, nodes.Join))
    return None if any(node is each for other in others for each in other.walk()) else node


def _is_broadcast(join: nodes.Join) -> bool:
    if join.strategy != "auto" or join.hot_keys is not None:
        return join.strategy == "broadcast"
    scans = (step for step in join.right.walk() if isinstance(step, nodes.Scan))
    sizes = [file.size() or 0 for scan in scans for found in scan.find() for file in found.files]
    sizes += [step.flow.size for step in join.right.walk() if isinstance(step, nodes.Ready)]
    return sum(sizes) <= ALWAYS_BROADCAST


def _branches(plan: nodes.Node) -> Iterator[nodes.Node]:
    pending = [plan]
    while pending:
        if isinstance(node := pending.pop(), nodes.Union):
            pending += node.right, node.left
        else:
            yield node


@dataclass
class _Entry:
    key: str
    fingerprint: Fingerprint
    file: Location | None = None  # if it is of one
    number: int = 0  # of that, among the scan's
    types: dict[str, str | None] = field(default_factory=dict)  # for `_FileByFile` to remember
    name: str = ""  # once it is there
    receipt: Any = None
    reasons: Sequence[str] = ()  # why it has to be computed

    def look_in(self, folder: Location, receipts: Mapping[str, Receipt]) -> None:
        found = {name: self.fingerprint.changes(then) or damage(then, folder) for name, then in receipts.items()}
        name = min(found, key=lambda name: len(found[name]), default="")
        first = f"{INPUT}{self.file.shown} is new" if self.file else "there is no receipt of an earlier run"
        self.reasons = found[name] if name else [first]
        if not self.reasons:
            self.name, self.receipt = name, receipts[name]


class _Whole:
    """A plan with one entry."""

    def __init__(self, plan: nodes.Node, fingerprint: Fingerprint) -> None:
        self.plan, self.entries = plan, [_Entry(digest(), fingerprint)]

    def settle_types(self, receipts: Iterable[Receipt], options: Mapping[str, Any]) -> None:
        """Only a plan that is cut up has to."""

    def plan_of(self, entry: _Entry) -> nodes.Node:
        return self.plan


class _FileByFile(_Whole):
    """A plan with an entry for each file. Each is read with the types that all of them have together."""

    def __init__(
        self, plan: nodes.Node, common: Fingerprint, scan: nodes.Scan, found: list[Found], scratch: str
    ) -> None:
        self.plan, self._scan, self._found, self._scratch = plan, scan, found, scratch
        files = [(Found({file: x}, own.manifest), file.resolved()) for own in found for file, x in own.files.items()]
        digests = dict(zip((file for _, file in files), digests_of(file for _, file in files), strict=True))
        self.entries = [
            _Entry(digest(str(file)), common.reading([[own]], digests), file, number)
            for number, (own, file) in enumerate(files)
            if file.size()
        ]
        self._types: str | None = None

    @cached_property
    def _files(self) -> Files:
        return Files(self._scan.paths, self._scan.options, self._scratch, self._scan.streams, self._found)

    @cached_property
    def _one_file(self) -> Callable[[int], Files]:
        return self._files.apart(None if self._types is None else pl.DataFrame(schema=decode_schema(self._types)))

    def plan_of(self, entry: _Entry) -> nodes.Node:
        scan = replace(self._scan, paths=(), streams={}, files=self._one_file(entry.number))
        return nodes.substituted(self.plan, lambda leaf: scan if leaf is self._scan else leaf)

    def settle_types(self, receipts: Iterable[Receipt], options: Mapping[str, Any]) -> None:
        """Receipts remember a file's own types, and those of all the files, under a digest of what decides them."""
        known = {key: types for receipt in receipts for key, types in receipt.layout["types"].items()}
        each = [digest(self._scan.options, sorted(entry.fingerprint.facts.items())) for entry in self.entries]
        if (of_all := digest(each)) not in known:
            job, files = Planner(replace(self._scan, files=self._files), options).job, self._files
            request = Request(None, (), LARGEST_SPLIT // 8, job.budget, job.inspect)
            one = files.apart()
            for entry, key in zip(self.entries, each, strict=True):
                if files.finds_types and key not in known:
                    known[key] = _encoded(one(entry.number).own_types(request))
            [first, *others] = {known.get(key) for key in each}
            own = pl.DataFrame(schema=decode_schema(first)) if first and not others else files.own_types(request)
            known[of_all] = None if own is None else _encoded(files.with_folder_columns(own))
        self._types = known[of_all]
        for entry, key in zip(self.entries, each, strict=True):
            entry.fingerprint = entry.fingerprint.plus(TYPES, self._types)
            entry.types = {name: known[name] for name in (key, of_all) if name in known}


def _encoded(empty: pl.DataFrame | None) -> str | None:
    return None if empty is None else encode_schema(empty)


def _cut(plan: nodes.Node, options: Mapping[str, Any], folder: Location, depends_on: Sequence[PathLike]) -> _Whole:
    found = scan.find() if (scan := _scan_to_split(plan)) else []
    sizes = [None if own.is_store or own.standard_input else file.size() for own in found for file in own.files]
    if scan and any(sizes) and None not in sizes:
        common = Fingerprint.of(plan, options, folder, depends_on, apart=scan)
        return _FileByFile(plan, common, scan, found, Execution.scratch_for(options))
    return _Whole(plan, Fingerprint.of(plan, options, folder, depends_on))


def _compute(
    work: Shipped[tuple[nodes.Node, _Entry]],
    earlier: SideFiles,
    folder: Location,
    depends_on: Sequence[PathLike],
    options: Mapping[str, Any],
) -> tuple[str, Receipt, Report, Any]:
    """The receipt comes last, so a run that is killed keeps the entries that it had finished.

    A function may remember a file that it read for an `earlier` entry, so that counts for this one too.
    """
    plan, entry = work.get()
    name = new_entry(entry.key)

    def keep(planner: Planner) -> tuple[str, Receipt, Report, Any]:
        job = planner.job
        with watching() as seen:
            job.side_files, flow = seen, planner.result()
            parts = job.run(flow, "persist", partial(write_part, folder, name))
        earlier.add(seen)
        outputs = dict(zip((x.name for x in parts), digests_of(folder / x.name for x in parts), strict=True))
        empty = None if flow.empty is None else base64.b64encode(flow.empty.serialize()).decode()
        layout = {"parts": parts, "empty": empty, "form": flow.form, "types": entry.types}
        receipt = replace(
            entry.fingerprint.receipt(earlier, job.so_far()),
            outputs=outputs,
            layout=layout,
            arguments={"depends_on": depends_on},
        )
        receipt.save(folder / f"{name}.receipt")
        return name, receipt, job.so_far(), job.first_skipped()

    return lineage.run_plan(plan, options, keep)


class Keeper:
    """What is in a folder, and what a plan still needs."""

    def __init__(self, plan: nodes.Node, path: PathLike, depends_on: Sequence[PathLike], options: Mapping[str, Any]):
        self._earlier = [node.report for node in plan.walk() if isinstance(node, nodes.Ready) and node.report]
        plan = nodes.substituted(
            plan, lambda leaf: replace(leaf, report=None) if isinstance(leaf, nodes.Ready) else leaf
        )
        self._started, self._plan, self._options = time.perf_counter(), plan, options
        Execution.scratch_for(options)
        self._folder, self._depends_on = KeptFolder(locate(path)), depends_on
        self._cuts = [_cut(branch, options, self._folder.place, depends_on) for branch in _branches(plan)]
        self._entries = [entry for cut in self._cuts for entry in cut.entries]
        self._inputs = list(dict.fromkeys(str(x) for entry in self._entries for x in entry.fingerprint.inputs))
        self._inputs += [path for node in plan.walk() if isinstance(node, nodes.Ready) for path in node.inputs]
        self._folder.check(self._inputs)

    def _look(self) -> None:
        receipts = self._folder.receipts()
        for cut in self._cuts:
            cut.settle_types((receipt for own in receipts.values() for receipt in own.values()), self._options)
        for entry in self._entries:
            entry.look_in(self._folder.place, receipts.get(entry.key, {}))

    def explanation(self) -> str:
        self._look()
        return self._account("would be")

    def _account(self, verb: str) -> str:
        count, stale = len(self._entries), [entry for entry in self._entries if entry.reasons]
        if not stale:
            return self._folder.shown + UP_TO_DATE
        what = f"{self._folder.shown}: {len(stale):,} of {count:,} entries" if count > 1 else self._folder.shown
        return f"{what} {verb} computed, {because(list(dict.fromkeys(x for e in stale for x in e.reasons)))}"

    def persist(self) -> tuple[nodes.Node, Report]:
        self._folder.lease({entry.key for entry in self._entries})
        self._look()
        reports = self._compute_stale()
        self._folder.keep_only({x for e in self._entries for x in (f"{e.name}.receipt", *e.receipt.outputs)})
        receipts, counters = [entry.receipt for entry in self._entries], Counter[str]()
        for counted in (*receipts, *self._earlier):
            counters.update(counted.counters)
        stages, retries = tuple(x for each in reports for x in each.stages), sum(each.retries for each in reports)
        rows, skipped = (
            sum(each.rows for each in receipts),
            sum(each.rows_skipped for each in (*receipts, *self._earlier)),
        )
        seconds = time.perf_counter() - self._started
        report = Report(stages, dict(counters), rows, skipped, 0, retries, seconds, up_to_date=not reports)
        return self._node(report), report

    def _compute_stale(self) -> list[Report]:
        """A few go one by one, each on all the workers. Many go side by side, each within one."""
        stale = [(cut.plan_of(entry), entry) for cut in self._cuts for entry in cut.entries if not entry.name]
        if not stale:
            return []
        job, place = Planner(_union([plan for plan, _ in stale]), self._options).job, self._folder.place
        check_shared(job.execution, place, "the kept dataset")
        work = [Shipped((plan, _without_code(entry)), "the plan") for plan, entry in stale]
        holds_data = any(isinstance(node, nodes.Ready) for node in self._plan.walk())
        if len(stale) >= 2 * job.execution.workers > 0 and not holds_data and all(e.file for _, e in stale):
            inner = {
                "workers": 0,
                "memory": job.budget.memory,
                "scratch": self._options.get("scratch"),
                "progress": False,
            }
            outcomes = job.inspect(
                "persist", _compute, [(each, SideFiles(), place, self._depends_on, inner) for each in work]
            )
        else:
            seen = SideFiles()
            outcomes = [_compute(each, seen, place, self._depends_on, self._options) for each in work]
        for (_, entry), (name, receipt, *_) in zip(stale, outcomes, strict=True):
            entry.name, entry.receipt = name, receipt
        for first in [first for *_, first in outcomes if first][:1]:
            warn_of_skipped(sum(report.rows_skipped for _, _, report, _ in outcomes), first)
        return [report for _, _, report, _ in outcomes]

    def _node(self, report: Report) -> nodes.Node:
        """A function can give each file other types. Runs of entries that agree are then put together as in a union."""
        known = {name: own for cut in self._cuts for name, own in cut.entries[0].fingerprint.definitions.items()}
        known_classes = Shipped({name: own for name, own in known.items() if isinstance(own, type)}, "a class")
        receipts = [entry.receipt for entry in self._entries]
        pieces: list[nodes.Node] = []
        for (text, form), run in itertools.groupby(
            [each for each in receipts if each.rows] or receipts[:1], lambda x: (x.layout["empty"], x.layout["form"])
        ):
            own = list(run)
            empty = None if text is None else pl.DataFrame.deserialize(base64.b64decode(text))
            parts = [Part(*part) for receipt in own for part in receipt.layout["parts"]]
            read = partial(read_parts, self._folder.place, empty=empty, known=known_classes)
            tasks = [Task(partial(read, group)) for group in packed(parts, [part.weight for part in parts])]
            label, size = f"read {self._folder.shown}", sum(part.weight for part in parts)
            flow = Flow(tasks, size, label, empty is not None, empty, repeatable=True, is_stored=True, form=form)
            # Records hold objects of classes whose code may have changed.
            contents = digest([(list(x.outputs.values()), empty is None and x.facts) for x in own], text, form)
            inputs = (*self._inputs, f"{self._folder.place}/")
            pieces.append(
                nodes.Ready(flow, inputs, digest=partial(digest, contents, report.counters), held=self._folder)
            )
        pieces[0] = replace(pieces[0], report=report, remark=self._account("had to be"))  # type: ignore[call-arg]
        return _union(pieces)


def _without_code(entry: _Entry) -> _Entry:
    return replace(entry, fingerprint=replace(entry.fingerprint, definitions={}))


def _union(plans: list[nodes.Node]) -> nodes.Node:
    half = len(plans) // 2
    return nodes.Union(_union(plans[:half]), _union(plans[half:])) if half else plans[0]

"""`if_changed`: whether a job's output is up to date, and the receipt that will say so next time."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, ClassVar

from ..errors import InputError
from ..execution.options import Execution
from ..execution.report import Report
from ..execution.side_files import SideFiles, watching
from ..io.digests import digests_of
from ..io.location import Location
from ..io.locks import exclusive
from ..io.output import writing
from ..io.parts import MANIFEST, RECEIPTS
from ..io.paths import PathLike
from ..io.receipts import Receipt, load_receipts
from . import lineage, nodes
from .destinations import Destination, is_leftover, is_receipt, manifest_if_whole
from .fingerprints import PLAN, UP_TO_DATE, Fingerprint, because, damage, digest
from .planner import Planner

ARGUMENTS = "an argument of the output"
Committed = Callable[[list[str]], None]
Action = Callable[[Planner, Committed], Report]


def run(plan: nodes.Node, options: Mapping[str, Any], action: Action, guard: Guard | None) -> Report:
    if guard is None:
        return lineage.run_plan(plan, options, lambda planner: action(planner, lambda scopes: None))
    Execution.scratch_for(options)
    guard.destination.prepare()
    with nullcontext() if isinstance(guard, FileGuard) else exclusive(guard.destination.root):
        if not guard.reasons():
            return guard.report()

    def watched(planner: Planner) -> Report:
        with watching() as seen:
            planner.job.side_files = seen
            return action(planner, lambda scopes: guard.record(scopes, seen, planner.job.so_far()))

    return lineage.run_plan(plan, options, watched)


class Guard:
    """Of a folder, or of the partitions in it that a job replaces. Each job's receipt is a file of its own."""

    def __init__(
        self,
        plan: nodes.Node,
        options: Mapping[str, Any],
        destination: Destination,
        depends_on: Sequence[PathLike],
        arguments: Any,
    ) -> None:
        self._started, self.destination, self._arguments = time.perf_counter(), destination, arguments
        self._paths = [list(map(str, step.paths)) for step in plan.walk() if isinstance(step, nodes.Scan)]
        self._now = Fingerprint.of(
            plan, options, destination.target, depends_on, updates=isinstance(self, UpdateGuard)
        ).plus(ARGUMENTS, arguments)
        self._folder, self._receipts = destination.root, destination.root / RECEIPTS

    @property
    def _name(self) -> str:
        """A loop over days has a job for each, which differ in their inputs or their arguments."""
        job = (self._paths, self._now.facts[PLAN], self._now.facts["the code"]) if self.destination.keeps else None
        return f"{digest(self.destination.prefix, job and job[0])}-{digest(job)}"

    def reasons(self) -> list[str]:
        """Why the job has to run."""
        if self._then is None:
            akin = [name for name in self._names() if name[:16] == self._name[:16]]
            changes = (self._now.changes(each) for each in load_receipts(self._receipts, akin).values())
            return min(changes, key=len, default=None) or [self._now.doubt or "there is no receipt of an earlier run"]
        return self._now.changes(self._then) or self._damage(self._then)

    def explanation(self) -> str:
        reasons = self.reasons()
        return self.destination.shown + (f" would be written, {because(reasons)}" if reasons else UP_TO_DATE)

    @property
    def _then(self) -> Receipt | None:
        return load_receipts(self._receipts, [self._name]).get(self._name)

    def _names(self) -> list[str]:
        return list(self._receipts.files())

    def _damage(self, then: Receipt) -> list[str]:
        manifest = manifest_if_whole(self._folder)
        if manifest is None or not then.outputs.keys() - {MANIFEST} <= manifest.files.keys():
            return [f"the output's {MANIFEST} is damaged, or another job has written there"]
        if self._folder.local and not all(
            (self._folder / x).is_dir() for x in {x.rpartition("/")[0] for x in manifest.files}
        ):
            return ["a partition has been removed"]
        added = sorted(set(self._outputs(then.scopes)) - then.outputs.keys())
        return damage(then, self._folder) or [f"{name} has been added to the output" for name in added]

    def _outputs(self, scopes: list[str]) -> list[str]:
        names = [
            scope + name
            for scope in scopes
            for name in (self._folder / scope.rstrip("/") if scope else self._folder).files()
        ]
        listed = manifest.files if not self._folder.local and (manifest := manifest_if_whole(self._folder)) else {}
        return [n for n in names if not is_receipt(n) and (self._folder.local or n in listed or not is_leftover(n))]

    def report(self) -> Report:
        then = self._then
        assert then
        return Report((), then.counters, then.rows, then.rows_skipped, 0, 0, time.perf_counter() - self._started, True)

    def record(self, scopes: list[str], seen: SideFiles, report: Report) -> None:
        serial = self._forget(scopes)
        names = self._outputs(scopes)
        outputs = dict(zip(names, digests_of(self._folder / name for name in names), strict=True))
        receipt = self._now.receipt(seen, report)
        receipt = replace(receipt, outputs=outputs, scopes=scopes, serial=serial, arguments=self._arguments)
        if self._receipts.local:
            with writing(self._receipts):
                self._receipts.local.mkdir(exist_ok=True)
        receipt.save(self._receipts / self._name)

    def _forget(self, scopes: list[str]) -> int:
        """The receipts that this job outdates. Gives its place in the order of those that stay."""
        for name, receipt in load_receipts(self._receipts).items():
            if not set(receipt.scopes).isdisjoint(scopes):
                (self._receipts / name).unlink()
        return 0


class FileGuard(Guard):
    """The receipt is a hidden file beside the output."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._folder = self._receipts = self.destination.root.parent

    @property
    def _name(self) -> str:
        return self.name_for(self.destination.root)

    @staticmethod
    def name_for(file: Location) -> str:
        return f".{file.name[-60:]}.receipt"

    def _names(self) -> list[str]:
        return []

    def _damage(self, then: Receipt) -> list[str]:
        return damage(then, self._folder)

    def _outputs(self, scopes: list[str]) -> list[str]:
        return [self.destination.root.name]

    def _forget(self, scopes: list[str]) -> int:
        return 0


class UpdateGuard(Guard):
    """Segments merge, so only the newest receipt describes a store's files. It vouches for the earlier ones.

    The store must be as if the jobs had run in the script's order. So one runs again if a job that comes before it has
    run since: as this process has seen them come, or else as they first ran.
    """

    _passes: ClassVar[dict[Location, dict[str, int]]] = {}  # for a store, the jobs so far and their serials
    _is_broken = False  # the chain of receipts, by a job that left none

    @property
    def _name(self) -> str:
        return digest(self._paths)

    def _newest(self) -> Receipt | None:
        return max(load_receipts(self._receipts).values(), key=lambda each: each.serial, default=None)

    def reasons(self) -> list[str]:
        newest = self._newest()
        if newest and (found := damage(newest, self._folder)):
            if not damage(replace(newest, outputs={MANIFEST: newest.outputs.get(MANIFEST)}), self._folder):
                raise InputError(f"{self.destination.shown}: {found[0]}; write the store anew, without update=True")
            self._is_broken = True
            return ["another job has written the store"]
        then, before = self._then, self._jobs_before()
        if then and then.serial < max(before.values(), default=0):
            return ["an update that comes before it has run since"]
        return super().reasons()

    def _jobs_before(self) -> dict[str, int]:
        """A job that comes a second time starts a new pass through the script."""
        so_far = self._passes.get(self._folder, {})
        return {} if self._name in so_far else so_far

    def _has_come(self, serial: int) -> None:
        self._passes[self._folder] = self._jobs_before() | {self._name: serial}

    def report(self) -> Report:
        self._has_come(self._then.serial if self._then else 0)
        return super().report()

    def _damage(self, then: Receipt) -> list[str]:
        return []

    def _outputs(self, scopes: list[str]) -> list[str]:
        manifest = manifest_if_whole(self._folder)
        return [MANIFEST, *(manifest.files if manifest else ())]

    def _forget(self, scopes: list[str]) -> int:
        receipts = load_receipts(self._receipts)
        own = receipts.get(self._name)
        for name, receipt in receipts.items():
            if self._is_broken or (own and receipt.serial >= own.serial and name not in self._jobs_before()):
                (self._receipts / name).unlink()
        self._has_come(serial := 1 + max((receipt.serial for receipt in receipts.values()), default=0))
        return serial

"""The actions that write: a file, a folder of parts, or a store."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, BinaryIO

import polars as pl

from ..errors import InputError, check_choice
from ..execution.report import Report
from ..formats.encoders import Encoder
from ..io.kept_folder import KeptFolder
from ..io.locks import exclusive
from ..io.output import check_destination, to_pipe, whole_file
from ..io.parts import RECEIPTS
from ..io.paths import PathLike, locate
from ..io.receipts import load_receipts
from ..operators.expressions import check_columns
from . import lineage, nodes, outputs, reruns, stores
from .destinations import Destination
from .fingerprints import UP_TO_DATE
from .flow import Flow
from .folders import FolderOutput
from .job import Job
from .keeping import Keeper
from .planner import Planner, with_null_columns
from .reruns import Committed, FileGuard, Guard, UpdateGuard


def _table_with(planner: Planner, names: Sequence[str], or_no_columns: bool = False) -> Flow:
    check_columns(names, planner.columns)
    flow = planner.as_table(planner.result())
    flow = flow if or_no_columns else with_null_columns(flow, names)
    check_columns(names, None if flow.empty is None else flow.empty.columns)
    return flow


def _for_format(planner: Planner, format: str | None) -> Flow:
    """Text needs no table, and JSON Lines can do without one."""
    flow = planner.result()
    if format == "jsonl" and not flow.is_table:
        return planner.job.store_with_types(flow, "make a table", or_records=True)
    return flow if format == "text" else planner.as_table(flow)


@dataclass(frozen=True)
class Output:
    path: PathLike
    if_changed: bool = False
    depends_on: Sequence[PathLike] = ()

    def __post_init__(self) -> None:
        if self.depends_on and not self.if_changed:
            raise InputError("depends_on is only for if_changed=True")

    def _guard(self, kind: type[Guard], plan: nodes.Node, options: Mapping[str, Any], place: Destination) -> Guard:
        arguments = {name: value for name, value in vars(self).items() if name not in ("path", "if_changed")}
        return kind(plan, options, place, self.depends_on, arguments)

    def verdict(self, plan: nodes.Node, options: Mapping[str, Any]) -> str:
        """Whether it would run, and why. With no more than a path, it is that of `persist`."""
        return Keeper(plan, self.path, self.depends_on, options).explanation()


@dataclass(frozen=True)
class Table(Output):
    partition_by: tuple[str, ...] = ()
    bucket_by: str | None = None
    format: str | None = None
    compression: str | None = None
    replace: str = "all"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("replace", self.replace, ("all", "partitions"))
        if self._named and (self._keys or self.format not in (None, self._named.format)):
            wanted = "a folder's name has no such suffix" if self._keys else f"the job writes {self.format}"
            raise InputError(f"this name is one file's, in the format of its suffix; {wanted}")
        if self.bucket_by is not None and (self.partition_by or self._encoder.format == "text"):
            raise InputError("bucket_by cannot be used with partition_by, or for plain text")
        if self.replace == "partitions" and not self.partition_by:
            raise InputError('replace="partitions" needs partition_by')

    @property
    def _named(self) -> Encoder | None:
        return Encoder.for_name(self.path, self.compression)

    @property
    def _encoder(self) -> Encoder:
        return self._named or Encoder(self.format or "parquet", self.compression)

    @property
    def _keys(self) -> list[str]:
        return [*self.partition_by, *([] if self.bucket_by is None else [self.bucket_by])]

    def _destination(self) -> Destination:
        if self._named:
            return Destination(locate(self.path).shown, locate(self.path).resolved())
        return Destination.of(self.path, self.replace == "partitions")

    def verdict(self, plan: nodes.Node, options: Mapping[str, Any]) -> str:
        return self._own_guard(plan, options).explanation()

    def _own_guard(self, plan: nodes.Node, options: Mapping[str, Any]) -> Guard:
        return self._guard(FileGuard if self._named else Guard, plan, options, self._destination())

    def write(self, plan: nodes.Node, options: Mapping[str, Any]) -> Report:
        action = self._one_file if self._named else self._folder
        return reruns.run(plan, options, action, self._own_guard(plan, options) if self.if_changed else None)

    def _one_file(self, planner: Planner, committed: Committed) -> Report:
        check_destination(self.path, planner.inputs)
        flow, place = _for_format(planner, self._encoder.format), locate(self.path)
        run = partial(outputs.one_file, planner.job, flow, self._encoder)
        join_parts = run() if place.is_stream else None  # which cannot start again
        with ExitStack() as locks:
            with whole_file(place) as file:
                (join_parts or run(file))(file)
                if self.if_changed and place.local:
                    locks.enter_context(exclusive(place.resolved()))
            committed([])
        return planner.job.report(place.size() or 0)

    def _folder(self, planner: Planner, committed: Committed) -> Report:
        output, encoder = FolderOutput(planner.job, self._destination(), planner.inputs, committed), self._encoder
        output.check()
        if output.destination.prefix and self.bucket_by is not None:
            raise InputError(f"{output.destination.shown}: this is a partition, where bucket_by cannot be used")
        if self._keys or (output.destination.prefix and encoder.format != "text"):
            flow = _table_with(planner, self._keys, self.bucket_by is None)
        else:
            flow = _for_format(planner, encoder.format)
        encoder = replace(encoder, in_folder=True)
        return planner.job.report(outputs.folder(output, flow, encoder, self.partition_by, self.bucket_by))


@dataclass(frozen=True)
class KeyedStore(Output):
    keys: tuple[str, ...] = ()
    update: bool = False
    delete: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if len({*self.keys, self.delete}) <= len(self.keys):
            raise InputError("key= and delete= must name each column only once")

    def _destination(self) -> Destination:
        return Destination(locate(self.path).shown, locate(self.path).resolved(), keeps=self.update)

    def verdict(self, plan: nodes.Node, options: Mapping[str, Any]) -> str:
        return self._own_guard(plan, options).explanation()

    def _own_guard(self, plan: nodes.Node, options: Mapping[str, Any]) -> Guard:
        return self._guard(UpdateGuard if self.update else Guard, plan, options, self._destination())

    def write(self, plan: nodes.Node, options: Mapping[str, Any]) -> Report:
        """Updates take turns from start to end, so that one may read the store that it changes."""
        (destination := self._destination()).prepare()
        with exclusive(destination.root) if self.update else nullcontext():
            return reruns.run(plan, options, self._store, self._own_guard(plan, options) if self.if_changed else None)

    def _store(self, planner: Planner, committed: Committed) -> Report:
        output = FolderOutput(planner.job, self._destination(), planner.inputs, committed)
        output.check()
        earlier = stores.to_update(output, self.keys) if self.update else None
        flow = _table_with(planner, [*self.keys, *([] if self.delete is None else [self.delete])])
        return planner.job.report(stores.write(output, flow, self.keys, self.delete, earlier))


def last_at(path: PathLike) -> Output:
    """With the arguments that a receipt there records."""
    place = locate(path).resolved()
    if Encoder.for_name(path):
        receipts = [*load_receipts(place.parent, [FileGuard.name_for(place)]).values()]
    else:
        receipts = [*load_receipts(Destination.of(path).root / RECEIPTS).values()]
        receipts = receipts or [each for own in KeptFolder(place).receipts().values() for each in own.values()]
    prefix = Destination.of(path).prefix
    given = next((x.arguments for x in receipts if x.scopes == [prefix] or not prefix), {"replace": "all"})
    kind = KeyedStore if "keys" in given else Table if "replace" in given else Output
    return kind(path, True, **{name: tuple(x) if isinstance(x, list) else x for name, x in given.items()})


def explain(plan: nodes.Node, output: Output | None, options: Mapping[str, Any]) -> str:
    verdict = [output.verdict(plan, options)] if output else []
    if verdict and verdict[0].endswith(UP_TO_DATE):
        return verdict[0]
    planner = Planner(plan, options, explaining=True)
    planner.job.store(planner.result(), "result")
    return "\n".join(verdict + planner.job.explanation)


def write_to_pipe(
    node: nodes.Node, pipe: BinaryIO, format: str | None, compression: str | None, options: Mapping[str, Any]
) -> Report:
    """By default CSV, unless every record is text, which is written as lines."""
    Encoder(format or "csv", compression)

    def encode(planner: Planner) -> tuple[Callable[[BinaryIO], None], Job]:
        flow = _for_format(planner, format)
        is_text = flow.form == "values" and flow.empty is not None and flow.empty.dtypes == [pl.String]
        encoder = Encoder(format or ("text" if is_text else "csv"), compression)
        return outputs.one_file(planner.job, flow, encoder), planner.job

    join_parts, job = lineage.run_plan(node, options, encode)
    with to_pipe(pipe):  # which cannot start again
        join_parts(pipe)
    return job.report()

"""All that a job's result depends on, and how that differs from what a receipt says. In doubt, it differs."""

from __future__ import annotations

import functools
import io
import os
import pickle
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import msgpack
import polars as pl
import xxhash

from ..dependencies.members import CACHED
from ..dependencies.ownership import by_name, is_users_file
from ..dependencies.references import references
from ..dependencies.walk import Walk, entries, instructions
from ..errors import OWN_CODE, InputError, printable
from ..execution.options import parse_size
from ..execution.report import Report
from ..execution.side_files import NOT_DATA, WORKING_FOLDER, SideFiles, state_of
from ..io.digests import ABSENT, digests_of
from ..io.finding import Found, find_files
from ..io.local import LocalPath
from ..io.location import Location
from ..io.paths import PathLike, locate
from ..io.receipts import Digests, Receipt
from ..operators.expression_trees import tree_of
from . import nodes
from .lineage import chunk_lists

PLAN, INPUT, UP_TO_DATE = "the plan", "the input ", " is up to date"
# These change with a fact that has a better name, if there is one.
VAGUE = ("the code", "the list of inputs")
FUNCTION_MARK = b"PLPYFN"
PICKLE_IN_POLARS = re.compile(rb"\x80[\x04\x05]\x95.*", re.DOTALL)


def digest(*parts: Any) -> str:
    return xxhash.xxh3_64_hexdigest(ascii(parts).encode())


def _of_table(table: pl.DataFrame | pl.Series) -> str:
    frame = table.to_frame() if isinstance(table, pl.Series) else table
    data = frame.rechunk().write_ipc_stream(None, compat_level=pl.CompatLevel.oldest())
    return xxhash.xxh3_128_hexdigest(data.getbuffer())


class _PlanWalk(Walk):
    """Also looks inside Polars' objects, and gathers the texts, since any may name a file or a variable."""

    def __init__(self, updated: Location | None) -> None:
        self._updated = updated
        super().__init__({pl.DataFrame: _of_table, pl.Series: _of_table, pl.Expr: self._expression})
        self.texts: set[str] = set()

    def digest(self, obj: Any) -> str:
        if type(obj) is str:
            self.texts.add(obj)
        elif hasattr(type(obj), "_stored_contents") and obj._path == self._updated:
            return "the store that it updates"
        elif isinstance(obj, pl.LazyFrame):
            self._give_up("a LazyFrame")
        elif type(obj) is CACHED and is_users_file(getattr(obj.__wrapped__, "__code__", digest.__code__).co_filename):
            obj.cache_clear()  # as a worker's copy is; or a file that it once read would not be seen again
        return super().digest(obj)

    def _contents(self, obj: Any) -> Iterable[str]:
        if type(obj) in (list, tuple):
            self.texts.update(each for each in obj if type(each) is str)
        return super()._contents(obj)

    def _expression(self, expression: pl.Expr) -> str:
        return self.digest(_with_functions(tree_of(expression)))

    def constants(self) -> Iterator[str]:
        pending: list[Any] = [each.__code__ for each, _ in self.definitions if isinstance(each, FunctionType)]
        for each in pending:
            pending += (
                each.co_consts if isinstance(each, CodeType) else each if type(each) in (tuple, frozenset) else ()
            )
        return (each for each in pending if type(each) is str)


def _with_functions(tree: Any, key: Any = None) -> Any:
    """Polars pickles a function, often as no more than its name."""
    if isinstance(tree, dict):
        return {name: _with_functions(each, name) for name, each in tree.items()}
    if key in ("function", "Map") and isinstance(tree, bytes | list) and all(type(each) is int for each in tree):
        found = PICKLE_IN_POLARS.search(data := bytes(tree))
        return (_declared(data[: found.start()]), pickle.loads(found[0])) if found else tree
    return list(map(_with_functions, tree)) if isinstance(tree, list) else tree


def _declared(header: bytes) -> Any:
    """What it says of the function, without the second field, which Polars fills in when the function first runs."""
    if not header.startswith(FUNCTION_MARK):
        return header
    first, _, *rest = next(msgpack.Unpacker(io.BytesIO(header.removeprefix(FUNCTION_MARK)), strict_map_key=False))
    return first, rest


@functools.cache
def _own_source() -> str:
    files = sorted(file for folder in OWN_CODE for file in Path(folder).rglob("*.py"))
    return digest(digests_of(map(LocalPath, files)))


def _software() -> str:
    """A library's code counts by its version, which is in the name of the folder that describes it."""
    folders = (folder for folder in sys.path if isinstance(folder, str) and os.path.isdir(folder))
    packages = {name for folder in folders for name in os.listdir(folder) if name.endswith((".dist-info", ".egg-info"))}
    return digest(sys.version, sorted(packages), _own_source())


def _variable(name: str) -> str:
    return digest(os.getcwd() if name == WORKING_FOLDER else os.environ.get(name))


def _local_digests(paths: Iterable[str]) -> Digests:
    paths = sorted(paths)
    found = zip(paths, digests_of(map(LocalPath, paths)), strict=True)
    return {path: ABSENT if _is_idle_log(path) else own for path, own in found}


def _is_idle_log(path: str) -> bool:
    """SQLite makes an empty one even to read."""
    return path.endswith("-wal") and not LocalPath(path).size()


def _described(plan: nodes.Node) -> list[Any]:
    """Each step's own fields. A scan's files are facts of their own."""
    every = {node: at for at, node in enumerate(plan.walk())}

    def fields(node: nodes.Node) -> Any:
        if isinstance(node, nodes.Scan):
            return node.options
        if isinstance(node, nodes.Ready):
            checksums = [[chunk.checksum for chunk in own] for own in chunk_lists(node)]
            return node.digest() if node.digest else (checksums, node.flow.empty, node.flow.form)
        return [every[value] if isinstance(value, nodes.Node) else value for value in vars(node).values()]

    return [(type(node).__name__, fields(node)) for node in every]


def _all_of(path: PathLike) -> Found:
    """Unlike a folder of data, with its hidden files."""
    if not (place := locate(os.path.expanduser(path))).is_dir():
        return find_files(os.fspath(path))
    return Found({place / name: () for name in place.files() if not re.search(r"__pycache__/|\.mapreduce-", name)})


@dataclass(frozen=True)
class Fingerprint:
    facts: dict[str, str]
    inputs: dict[Location, str | None]
    texts: list[str]  # that look like paths
    named: Digests
    output: str
    updates: bool
    doubt: str
    definitions: dict[str, Any]  # the user's classes and functions

    @classmethod
    def of(
        cls,
        plan: nodes.Node,
        options: Mapping[str, Any],
        output: Location,
        depends_on: Sequence[PathLike] = (),
        apart: nodes.Scan | None = None,
        updates: bool = False,
    ) -> Fingerprint:
        """The files of the scan that is `apart` are left to the caller.

        To a job that `updates` its output, that is no input, or it would be applied again by every run.
        """
        walk, steps = _PlanWalk(output if updates else None), list(plan.walk())
        facts = {PLAN: walk.add(PLAN, _described(plan)), "Python or an installed package": _software()}
        walk.finish()
        counted, texts = [fact for fact in walk.facts if fact.counts], walk.texts.union(walk.constants())
        facts |= {f"the function {name}": digest(own) for name, own in entries(counted, instructions).items()}
        facts |= {
            name if " " in name else f"the value of {name}": digest(x) for name, x in entries(counted, None).items()
        }
        facts |= {f"the variable ${name}": _variable(name) for name in ("TZ", "LC_ALL")}  # which C reads
        if any("argv" in references(x.__code__).mentions for x, _ in walk.definitions if isinstance(x, FunctionType)):
            facts["sys.argv"] = digest(sys.argv[1:])
        facts[VAGUE[0]] = walk.summary(instructions)
        if any(isinstance(step, nodes.Sample) or getattr(step, "approximate", False) for step in steps):
            facts["memory="] = digest(options.get("memory") and parse_size(options["memory"]))  # it decides their rows
        doubt = "".join(
            f"{label} reaches {what}, which cannot be compared" for label, what in [*walk.unknown.items()][:1]
        )
        paths = [text for text in texts if len(text) < 4096 and ("." in text or "/" in text)]
        found = cls(facts, {}, paths, {}, str(output), updates, doubt, by_name(each for each, _ in walk.definitions))
        scans = [step.find() for step in steps if isinstance(step, nodes.Scan) and step is not apart]
        found = replace(found, named=_local_digests(found.named_now()))
        scans = [
            [own for own in scan if not (updates and all(x.resolved().parent == output for x in own.files))]
            for scan in scans
        ]
        return found.reading([*scans, *([_all_of(path)] for path in depends_on)])

    def reading(self, scans: Sequence[Sequence[Found]], digests: Mapping[Location, str | None] = {}) -> Fingerprint:
        """With these files too. Some of their digests may be known."""
        every = [own for scan in scans for own in scan]
        places = {file: file.resolved() for own in every if not own.standard_input for file in own.files}
        wanted = [place for place in places.values() if place not in digests]
        inputs = {place: digests.get(place) for place in places.values()}
        inputs.update(zip(wanted, digests_of(wanted), strict=True))
        for file in (file for file, place in places.items() if inputs[place] == ABSENT):
            raise InputError(f"{file.shown}: no such file")
        doubts = [f"{place.shown} is not a settled file" for place, own in inputs.items() if own is None]
        doubts += ["it reads standard input" for own in every if own.standard_input]
        listed = [
            [
                ([(str(places.get(f)), f.name, x) for f, x in own.files.items()], own.manifest and own.manifest.schema)
                for own in scan
            ]
            for scan in scans
        ]
        facts = self.facts | {f"{INPUT}{place}": str(own) for place, own in inputs.items()}
        facts[VAGUE[1]] = digest(self.facts.get(VAGUE[1]), listed)
        return replace(self, facts=facts, inputs=self.inputs | inputs, doubt=self.doubt or next(iter(doubts), ""))

    def plus(self, label: str, value: Any) -> Fingerprint:
        return replace(self, facts=self.facts | {label: digest(value)})

    def named_now(self) -> set[str]:
        """A file whose path the code holds may be read by a library in a way that cannot be seen."""
        paths = (os.path.abspath(text) for text in self.texts if os.path.isfile(text))
        return {path for path in paths if not NOT_DATA.match(path) and not self._is_output(path)}

    def _is_output(self, path: str) -> bool:
        return f"{os.path.realpath(path)}/".startswith(f"{self.output}/")

    def changes(self, then: Receipt) -> list[str]:
        """Why the job has to run again, apart from the state of its output."""
        if self.doubt or then.doubt:
            return [self.doubt or then.doubt]
        named = {path: own for path, own in self.named.items() if path not in then.written}
        changed = [*_differences("", then.facts, self.facts), *_differences("the file ", then.named, named)]
        changed += _differences("the file ", then.side_files, _local_digests(then.side_files))
        changed += [
            f"{'the working folder' if name == WORKING_FOLDER else f'the variable ${name}'} has changed"
            for name, own in then.variables.items()
            if _variable(name) != own
        ]
        changed = [each for each in changed if not each.startswith(VAGUE)] or changed
        return [printable(each, 400) for each in dict.fromkeys(changed)]

    def receipt(self, seen: SideFiles, report: Report) -> Receipt:
        """Once the job has run. What changed while it ran cannot be vouched for."""
        used = {path: status for path, status in seen.looked_at.items() if path not in seen.written} | seen.read
        read = {path: status for path, status in used.items() if not (self.updates and self._is_output(path))}
        side_files = _local_digests(read)
        written = sorted(self.named_now() & seen.written - seen.read.keys())
        named = {path: own for path, own in self.named.items() if path not in written}
        before = {LocalPath(path): own for path, own in named.items()} | self.inputs
        moved = [str(place) for place, own in zip(before, digests_of(before), strict=True) if own != before[place]]
        moved += [
            path for path, x in read.items() if not side_files[path] or (state_of(path) != x and not _is_idle_log(path))
        ]
        doubt = self.doubt or "".join(f"{printable(path, None)} changed during the last run" for path in moved[:1])
        variables = {name: _variable(name) for name in sorted(seen.variables)}
        counters = {name: count if isinstance(count, float) else int(count) for name, count in report.counters.items()}
        return Receipt(
            self.facts, named, side_files, written, variables, doubt, report.rows, report.rows_skipped, counters
        )


def _differences(noun: str, then: Mapping[str, str | None], now: Mapping[str, str | None]) -> Iterator[str]:
    for label in dict.fromkeys([*then, *now]):
        old, new = then.get(label, ABSENT), now.get(label, ABSENT)
        if old != new or new is None:
            yield f"{noun}{label} {'is new' if old == ABSENT else 'is gone' if new == ABSENT else 'has changed'}"


def damage(receipt: Receipt, folder: Location) -> list[str]:
    """How the output differs from what the job left."""
    now = dict(zip(receipt.outputs, digests_of(folder / name for name in receipt.outputs), strict=True))
    return [printable(each, 400) for each in _differences("the output ", receipt.outputs, now)]


def because(reasons: Sequence[str]) -> str:
    more = f", and {len(reasons) - 3:,} more" if len(reasons) > 3 else ""
    return f"because {'; '.join(reasons[:3])}{more}"

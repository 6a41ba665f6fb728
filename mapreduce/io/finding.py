"""Which files a path means. A folder is read as the pattern `folder/*` is, here or at a URI."""

from __future__ import annotations

import fnmatch
import os
import re
import urllib.parse
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ..errors import InputError, Replaced, warn
from .digests import despite_links, status_of
from .location import Entries, Location
from .parts import MANIFEST, Manifest, load_manifest, uncommitted
from .paths import PathLike, locate

Names = tuple[str, ...]  # the steps of a path, or of a pattern
FolderValues = tuple[tuple[str, str | None], ...]
NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
WILDCARD = re.compile(r"[*?[]")


@dataclass(frozen=True)
class Found:
    files: dict[Location, FolderValues]  # in the order of a walk by name, each with what folders such as `day=3` say
    manifest: Manifest | None = None  # of the job that wrote them
    whole: bool = False  # they are all that is in one folder
    standard_input: bool = False  # and not a file that is named `-`
    parts: dict[Location, str] = field(default_factory=dict)  # those that a job may replace, each as it was found

    @property
    def is_store(self) -> bool:
        return self.manifest is not None and self.manifest.format == "store"

    def check(self) -> None:
        """After any reading. Parts keep their names, so it could have mixed two states of a folder."""
        for part in (part for part, before in self.parts.items() if _identity(part) != before):
            raise Replaced(f"{part.shown} was replaced while it was being read")


def _identity(place: Location) -> str:
    return despite_links(status_of(str(place)))


def find_files(path: PathLike | Location) -> Found:
    """There is at least one, unless a job wrote none. A local file that does not exist fails when it is opened."""
    text = str(path) if isinstance(path, Location) else os.fspath(path)
    place = path if isinstance(path, Location) else locate(os.path.expanduser(text))
    if text == "-":
        return Found({place: ()}, standard_input=True)
    top, pattern = _fixed_part(place)
    if pattern and (text.endswith("/") or pattern[-1] == "**"):  # these match only folders
        pattern += ("*",)
    while True:  # until it has seen one state of a job's folder
        state = _state_of(top)
        try:
            found = _find(place, top, pattern)
            parts = {file: _identity(file) for file in found.files if file.local and file.name.startswith("part-")}
            if _state_of(top) == state:
                return replace(found, parts=parts)
        except (InputError, FileNotFoundError):
            if _state_of(top) == state:
                raise


def _state_of(folder: Location) -> tuple[str, str]:
    return status_of(str(folder)).partition(" ")[0], status_of(str(folder / MANIFEST))


def _find(place: Location, top: Location, pattern: Names) -> Found:
    if not top.is_dir():
        if not pattern and (top.local or top.is_file()):
            return Found({top: ()})
        raise _nothing_at(place, "no files found" if pattern else "no such file, and no files found under it")
    start = _with_empty_matches({pattern})
    files = {top / "/".join(names): folder_values(names) for names in _walk(top.entries(), start, ())}
    for left in uncommitted(files):
        del files[left]
    manifest = load_manifest(top)
    if manifest and manifest.format == "store":
        if pattern:
            raise InputError(f"{place.shown}: these are the parts of a store; name its folder, with no pattern")
        files = {top / name: () for name in manifest.files}
    parts = [name for name in manifest.files if _matches(start, name.split("/"))] if manifest else []
    if manifest and (parts or not pattern or not manifest.files):
        manifest.verify(top, parts if pattern else manifest.files)
    else:
        manifest = None
    if not files and (manifest is None or manifest.files):
        raise _nothing_at(place, "no files found")
    return Found(files, manifest, whole=not pattern)


def _nothing_at(place: Location, cause: str) -> InputError:
    if not place.local:
        place.check_root()
    return InputError(f"{place.shown}: {cause}")


def _fixed_part(place: Location) -> tuple[Location, Names]:
    """A folder, and the pattern below it. A name that exists stands for itself, whatever is in it."""
    pattern: Names = ()
    while place.name and WILDCARD.search(str(place)) and not place.exists():
        place, pattern = place.parent, (place.name, *pattern)
    return place, pattern


def _is_hidden(name: str) -> bool:
    """As in Hadoop and Spark. A column's name may start with `_`."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _with_empty_matches(patterns: set[Names]) -> set[Names]:
    """`**` also stands for no folders at all."""
    shorter = {pattern[1:] for pattern in patterns if pattern[:1] == ("**",)}
    return patterns | _with_empty_matches(shorter) if shorter else patterns


def _fits(name: str, pattern: str) -> bool:
    """A shell takes `[^a]` for `[!a]`, and `fnmatch` for the opposite."""
    return fnmatch.fnmatchcase(name, re.sub(r"\[\^(?=[^]]+\])", "[!", pattern))


def _after(patterns: set[Names], name: str) -> set[Names]:
    """What is left of each pattern below this name. One that has ended takes all the data in its folder."""
    left, hidden = set(), _is_hidden(name)
    for pattern in patterns:
        if pattern[:1] in ((), ("**",)):
            if not hidden:
                left.add(pattern)
        elif _fits(name, pattern[0]) and (not hidden or pattern[0][0] == name[0]):
            left.add(pattern[1:])
    return _with_empty_matches(left)


def _matches(patterns: set[Names], names: list[str]) -> bool:
    for name in names:
        patterns = _after(patterns, name)
    return () in patterns


def _walk(entries: Entries, patterns: set[Names], above: Names) -> Iterator[Names]:
    for name in sorted(entries):
        left, names, list_folder = _after(patterns, name), (*above, name), entries[name]
        if list_folder is None and () in left:
            yield names
        elif list_folder is not None and left:
            try:
                inside = list_folder()
            except InputError as error:
                if () in left:
                    raise
                warn(f"{error}, so it is not searched")  # such as lost+found
            else:
                yield from _walk(inside, left, names)


def folder_values(names: Names) -> FolderValues:
    """Text that happens to be the mark of a null is told from it by an escape."""
    pairs, unquote = (folder.split("=", 1) for folder in names[:-1] if "=" in folder), urllib.parse.unquote
    return tuple((unquote(column), None if text == NULL_FOLDER else unquote(text)) for column, text in pairs)

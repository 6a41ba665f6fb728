"""Notices the files that a user's code opens, the folders that it lists, and the programs that it starts."""

from __future__ import annotations

import functools
import os
import re
import shutil
import sys
import urllib.parse
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from ..dependencies.ownership import is_users_file
from ..errors import is_own
from ..io.digests import ABSENT, status_of

NOT_DATA = re.compile(r"/(proc|sys|dev)/|.*/\.mapreduce-")
PACKAGE = os.path.dirname(os.path.dirname(__file__))
CALLERS = os.path.join(PACKAGE, "operators", "")  # of the user's functions
READERS = (CALLERS, *(os.path.join(PACKAGE, name) for name in ("io/local.py", "formats/store.py", "store.py")))
LONGEST_SCRIPT = 1 << 20
WORKING_FOLDER = "."  # among the variables, if a path was relative


@dataclass
class SideFiles:
    read: dict[str, str] = field(default_factory=dict)  # the status of each when it was first opened
    written: set[str] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)  # of the environment, that a program may read

    def add(self, other: SideFiles) -> None:
        self.read = other.read | self.read
        self.written |= other.written
        self.variables |= other.variables


_watchers: dict[int, tuple[SideFiles, FrameType]] = {}  # not for each thread, since Polars calls from its own


@contextmanager
def watching() -> Iterator[SideFiles]:
    _install()
    found = SideFiles()
    _watchers[id(found)] = found, sys._getframe(2)
    try:
        yield found
    finally:
        del _watchers[id(found)]


@functools.cache
def _install() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if _watchers and event in EVENTS and _is_for_the_user(sys._getframe().f_back):
        with suppress(OSError, TypeError, ValueError):  # the call itself will say so
            EVENTS[event](*arguments)


def _is_for_the_user(frame: FrameType | None) -> bool:
    """A library's function can be a mapper too. What an import opens is code, which is followed otherwise."""
    outermost, first_own = [frame for _, frame in list(_watchers.values())], None
    while frame and not any(frame is each for each in outermost):
        name = frame.f_code.co_filename
        if name.startswith("<frozen importlib") or name == __file__:
            return False
        if is_users_file(name):
            return not first_own or first_own.startswith(READERS)
        first_own, frame = first_own or (name if is_own(name) else None), frame.f_back
    return first_own.startswith(CALLERS) if first_own else frame is None


def _note(given: Any, reads: bool = True, writes: bool = False) -> None:
    path = os.path.abspath(os.fsdecode(given))
    if not NOT_DATA.match(path) and is_users_file.__wrapped__(path):
        for found, _ in list(_watchers.values()):
            if reads and path not in found.written and path not in found.read:
                found.read[path] = status_of(path)
                found.variables.update(() if os.path.isabs(given) else [WORKING_FOLDER])
            if writes:
                found.written.add(path)


def _open(path: Any, mode: Any, flags: int) -> None:
    if not os.path.isdir(path):
        access = flags & os.O_ACCMODE
        _note(path, access != os.O_WRONLY and not flags & (os.O_TRUNC | os.O_EXCL), access != os.O_RDONLY)


def _database(name: Any) -> None:
    if (path := os.fsdecode(name)).startswith("file:"):
        path = urllib.parse.unquote(urllib.parse.urlsplit(path).path)
    for each in (path, f"{path}-wal") if status_of(path) != ABSENT else ():
        _note(each)


def _program(executable: Any, arguments: Iterable[Any], folder: Any, environment: Any) -> None:
    """What it opens cannot be seen. So it counts as reading all that its arguments and its scripts mention."""
    texts, here = list(map(os.fsdecode, arguments)), os.path.abspath(folder or ".")
    pending, seen = [(text, here, "") for text in (shutil.which(os.fsdecode(executable)) or "", *texts)], set[str]()
    for text, beside, suffix in pending:
        for found, _ in list(_watchers.values()):
            found.variables.update(set(re.findall(r"\w+", text)) & os.environ.keys() - {"_"}, ["PATH", WORKING_FOLDER])
        words = {text, *re.findall(r"[\w./-]+", text)}
        names = words | {word.replace(".", "/") + suffix for word in words if suffix}
        for path in {os.path.join(place, name) for place in (here, beside) for name in names} - seen:
            seen.add(path)
            if os.path.isfile(path) and not NOT_DATA.match(path):
                _note(path)
                if suffix_of_script := _script_suffix(path, is_run=text in texts and path == os.path.join(here, text)):
                    with open(path, errors="replace") as script:
                        pending.append((script.read(), os.path.dirname(path), suffix_of_script))


def _script_suffix(path: str, is_run: bool) -> str:
    """That of the modules which it would import, if it is a script."""
    if os.path.getsize(path) > LONGEST_SCRIPT or not is_users_file.__wrapped__(path):
        return ""
    with open(path, "rb") as file:
        head = file.read(256)
    suffix = os.path.splitext(path)[1]
    is_script = head.startswith(b"#!") or suffix in (".py", ".sh", ".rb", ".pl", ".js", ".R", ".awk", ".php", ".lua")
    return (suffix or ".py") if is_script or (is_run and b"\0" not in head) else ""


EVENTS: dict[str, Any] = {
    "open": _open,
    "os.listdir": lambda path: _note(path or "."),
    "os.scandir": lambda path: _note(path or "."),
    "sqlite3.connect": _database,
    "subprocess.Popen": _program,
    "os.system": lambda command: _program("sh", [command], None, None),
}

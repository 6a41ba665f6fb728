"""Notices the files that a user's code opens, the folders that it lists, and the programs that it starts."""

from __future__ import annotations

import functools
import glob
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
from ..io.digests import ABSENT, despite_links, status_of

NOT_DATA = re.compile(r"/(proc|sys|dev)/|.*/\.mapreduce-")
PACKAGE = os.path.dirname(os.path.dirname(__file__))
CALLERS = os.path.join(PACKAGE, "operators", "")  # of the user's functions
READERS = (CALLERS, *(os.path.join(PACKAGE, name) for name in ("io/local.py", "formats/store.py", "store.py")))
LONGEST_SCRIPT = 1 << 20
WORKING_FOLDER = "."  # among the variables, if a path was relative


@dataclass
class SideFiles:
    read: dict[str, str] = field(default_factory=dict)  # the status of each when it was first opened
    looked_at: dict[str, str] = field(default_factory=dict)  # likewise, for whether it exists or how large it is
    written: set[str] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)  # of the environment

    def add(self, other: SideFiles) -> None:
        self.read, self.looked_at = other.read | self.read, other.looked_at | self.looked_at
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
    """Python has no audit event for a look at a file's status or at a variable, so those functions are wrapped."""

    def audited(function: Any, event: str) -> Any:
        @functools.wraps(function)
        def wrapper(*arguments: Any, **options: Any) -> Any:
            if _watchers and options.get("dir_fd") is None and _is_for_the_user(sys._getframe().f_back, event):
                with suppress(OSError, TypeError, ValueError):
                    EVENTS[event](*arguments)
            return function(*arguments, **options)

        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            able.update([wrapper] * (function in able))
        return wrapper

    sys.addaudithook(_audit)
    os.stat, os.lstat = audited(os.stat, "status"), audited(os.lstat, "status")
    environment: Any = type(os.environ)
    environment.__getitem__ = audited(environment.__getitem__, "variable")


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if _watchers and event in EVENTS and _is_for_the_user(sys._getframe().f_back, event):
        with suppress(OSError, TypeError, ValueError):  # the call itself will say so
            EVENTS[event](*arguments)


def _is_for_the_user(frame: FrameType | None, event: str) -> bool:
    """A library's function can be a mapper too. What an import opens is code, which is followed otherwise."""
    outermost, first_own = [frame for _, frame in list(_watchers.values())], None
    while frame and not any(frame is each for each in outermost):
        name = frame.f_code.co_filename
        if name.startswith("<frozen importlib") or name == __file__:
            return False
        if is_users_file(name):
            return not first_own or first_own.startswith(READERS)
        if is_own(name) and event in ("status", "variable"):
            return False
        first_own, frame = first_own or (name if is_own(name) else None), frame.f_back
    return first_own.startswith(CALLERS) if first_own else frame is None and event not in ("status", "variable")


def state_of(path: str) -> str:
    """What differs if it is written. A job that replaces some partitions makes new folders and links for the others."""
    with suppress(OSError):
        return "/".join(sorted(os.listdir(path)))
    return despite_links(status_of(path)) if os.path.basename(path).startswith("part-") else status_of(path)


def _note(given: Any, reads: bool = True, writes: bool = False) -> None:
    path = os.path.abspath(os.fsdecode(given))
    if not NOT_DATA.match(path) and is_users_file.__wrapped__(path):
        for found, _ in list(_watchers.values()):
            if reads and path not in found.written and path not in found.read:
                found.read[path] = state_of(path)
                found.variables.update(() if os.path.isabs(given) else [WORKING_FOLDER])
            if writes:
                found.written.add(path)


def _open(path: Any, mode: Any, flags: int) -> None:
    if not os.path.isdir(path):
        access = flags & os.O_ACCMODE
        _note(path, access != os.O_WRONLY and not flags & (os.O_TRUNC | os.O_EXCL), access != os.O_RDONLY)


def _status(given: Any) -> None:
    path = os.path.abspath(os.fsdecode(given))
    if not (NOT_DATA.match(path) or os.path.isdir(path)) and is_users_file.__wrapped__(path):
        for found, _ in list(_watchers.values()):
            found.looked_at.setdefault(path, state_of(path))
            found.variables.update(() if os.path.isabs(given) else [WORKING_FOLDER])


def _variable(environment: Any, name: Any) -> None:
    for found, _ in list(_watchers.values()):
        found.variables.add(os.fsdecode(name))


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
        for path in _mentioned(text, {here, beside}, suffix or ".py") - seen:
            seen.add(path)
            if os.path.isfile(path) and not NOT_DATA.match(path):
                _note(path)
                if suffix_of_script := _script_suffix(path, is_run=text in texts and path == os.path.join(here, text)):
                    with open(path, errors="replace") as script:
                        pending.append((script.read(), os.path.dirname(path), suffix_of_script))


def _mentioned(text: str, folders: set[str], suffix: str) -> set[str]:
    """What its words may name: a file, a module, a pattern, or a file in a folder that another word names."""
    words = {text, text.partition("=")[2], *re.findall(r"[\w./-]+", text), *re.findall(r"(?<=['\"])[\w./ -]+", text)}
    modules = {word.replace(".", "/").strip("/") for word in words}
    names = words | {module + end for module in modules for end in (suffix, "/__init__.py", "/__main__.py")}
    paths = {os.path.join(folder, name) for folder in folders for name in names if name.strip("./")}
    inner = [
        path for path in paths if os.path.isdir(path) and os.access(path, os.R_OK) and not NOT_DATA.match(path + "/")
    ]
    paths |= {os.path.join(folder, name) for folder in inner for name in names.intersection(os.listdir(folder))}
    for pattern in {
        os.path.join(x, each) for x in folders for each in re.findall(r"[\w.-][\w./-]*/\*[\w./*-]*|\*\.\w+", text)
    }:
        paths.update(glob.glob(pattern))
        _note(os.path.dirname(pattern.partition("*")[0]))
    return paths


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
    "status": _status,
    "variable": _variable,
    "os.listdir": lambda path: _note(path or "."),
    "os.scandir": lambda path: _note(path or "."),
    "sqlite3.connect": _database,
    "subprocess.Popen": _program,
    "os.system": lambda command: _program("sh", [command], None, None),
}

"""The errors that both packages raise, and the way that they quote a user's text and code."""

from __future__ import annotations

import difflib
import linecache
import os
import sys
import sysconfig
import traceback
import warnings
from collections.abc import Iterable
from typing import Any

_ROOT = os.path.dirname(os.path.dirname(__file__))
OWN_CODE = tuple(os.path.join(_ROOT, package, "") for package in ("mapreduce", "pregel"))
LONGEST_QUOTE = 120


class Error(Exception):
    """Anything that goes wrong with a job. `pregel.Error` and `mapreduce.Error` are this one class.

    Examples
    --------
    >>> import mapreduce as mr
    >>> issubclass(mr.InputError, mr.Error) and issubclass(mr.ProgramError, mr.Error)
    True
    """


class InputError(Error):
    """A file, a table or an option is not usable. The message names the place.

    Examples
    --------
    >>> import mapreduce as mr
    >>> try:
    ...     mr.from_items([1]).collect(workers=-1)
    ... except mr.InputError as error:
    ...     print(error)
    workers must be a whole number from 0 to 256, not -1
    """


class ProgramError(Error):
    """The user's code failed. The message names its line, and the vertex or the record.

    Examples
    --------
    >>> import mapreduce as mr
    >>> try:
    ...     mr.from_items([0]).map(lambda n: 1 / n).collect()
    ... except mr.ProgramError as error:
    ...     print(str(error).split()[0])
    ZeroDivisionError
    """


class Damaged(Error):
    """Data that a run put aside is not as it was written."""

    inode: int | None = None  # of the segment that holds it, if that is known


class Replaced(Damaged):
    """Another job has replaced an input that this one is reading."""


def printable(text: str, limit: int | None = LONGEST_QUOTE) -> str:
    """Text that a terminal will show rather than obey."""
    if limit is not None and len(text) > limit:
        text = text[:limit] + "…"
    return "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in text)


def brief(value: Any) -> str:
    if isinstance(value, int) and value.bit_length() > 256:  # Python refuses to print a huge one
        return f"an integer of {value.bit_length()} bits"
    return printable(repr(value))


def unknown(what: str, name: Any, choices: Iterable[str]) -> str:
    """Say that a name is not among the choices, and list them."""
    choices = list(choices)
    close = difflib.get_close_matches(str(name), choices, 1)
    hint = f" (did you mean {close[0]!r}?)" if close else ""
    listed = printable(", ".join(choices), 600)
    return f"unknown {what} {brief(name)}{hint}; " + (f"there are: {listed}" if choices else "there are none")


def check_choice(option: str, value: Any, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        raise InputError(unknown(f"{option} setting", value, map(str, choices)))


def quote_code(filename: str, line: int) -> str:
    linecache.checkcache(filename)
    source = printable(linecache.getline(filename, line).strip())
    return f"  {os.path.basename(filename)}:{line}" + (f" | {source}" if source else "")


def is_library(filename: str) -> bool:
    """Whether a file belongs to Python or to an installed package."""
    roots = {sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib")}
    installed = f"{os.sep}site-packages{os.sep}" in filename or f"{os.sep}dist-packages{os.sep}" in filename
    return installed or filename.startswith(("<frozen", *(os.path.join(root, "") for root in roots)))


def is_own(filename: str) -> bool:
    return filename.startswith(OWN_CODE)


def blame(error: BaseException, where: str, function: Any = None) -> ProgramError:
    """Describe an exception from user code by its innermost line that is the user's.

    If it has none, as when a function returned the wrong thing, the line is the function's first.
    """
    frames = [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(error.__traceback__)]
    outside = [frame for frame in frames if not is_own(frame[0])]
    theirs = [frame for frame in outside if not is_library(frame[0])] or outside
    if not theirs and (code := getattr(function, "__code__", None)):
        theirs = [(code.co_filename, code.co_firstlineno)]
    lines = [f"{type(error).__name__} {where}", *(quote_code(*frame) for frame in theirs[-1:])]
    detail = [printable(line, 400) for line in str(error).splitlines()[:4]]
    return ProgramError("\n".join(lines + detail))


def warn(message: str) -> None:
    """Warn from the user's line, however deep in these packages the cause was found."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe())]
    outside = [level for level, file in enumerate(files, 1) if not is_own(file)]
    # A library may stand between two of our frames, as `functools.cached_property` does.
    level = next((level for level in outside if not is_library(files[level - 1])), [*outside, 1][0])
    warnings.warn(message, stacklevel=level)


def notice(message: str) -> None:
    """Tell of something that was dealt with. A warning could be filtered into an error, and end the run."""
    print(message, file=sys.stderr, flush=True)

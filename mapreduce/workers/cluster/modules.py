"""The driver's folder and the text of the user's own modules, for nodes that lack the files.

Code travels with the modules that it imports. This serves the lines that an error quotes, and a computed import.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...dependencies.modules import Source, loaded_modules, sources
from ...dependencies.ownership import SCRIPTS
from ...transport import importing


class Context(NamedTuple):
    folder: str
    sources: dict[str, Source]


_last: tuple[Any, dict[str, Source]] = None, {}


def _surroundings(names: list[str], found: dict[str, Source]) -> Any:
    """A module that appears changes the time of its folder."""
    folders = [*map(os.path.abspath, sys.path), *sorted({os.path.dirname(each.filename) for each in found.values()})]
    return names, [(folder, os.stat(folder).st_mtime_ns) for folder in folders if os.path.exists(folder)]


def _are_unchanged(found: dict[str, Source]) -> bool:
    with suppress(OSError):
        return all(Path(filename).read_bytes() == text for filename, text in found.values())
    return False


def gather() -> Context:
    """A search through a large package takes as long as a short job, so it is repeated only after a change."""
    global _last
    names, (before, found) = [*loaded_modules(), *SCRIPTS], _last
    if before != _surroundings(names, found) or not _are_unchanged(found):
        found = sources(names)
        _last = _surroundings(names, found), found
    return Context(os.getcwd(), found)


def adopt(context: Context) -> None:
    """On a worker."""
    importing.use_on_cluster(context.sources)
    with suppress(OSError):
        os.chdir(context.folder)

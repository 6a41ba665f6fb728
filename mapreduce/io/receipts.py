"""What a job read and wrote, saved beside its output so that a later run can tell whether to run again.

A receipt vouches for an output by its digests. So it need not be written in one step with the output: if it is
missing, old or damaged, the job just runs.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from ..errors import InputError
from .location import Location
from .manifests import sealed, unsealed
from .output import whole_file

VERSION = 1
Digests = dict[str, str | None]


@dataclass(frozen=True)
class Receipt:
    facts: dict[str, str]  # a digest of each thing that was known before the run, under the words that name it
    named: Digests  # the files whose paths the code holds
    side_files: Digests  # those that it was seen to read
    written: list[str]  # those of the named that it was seen to write, and so are no inputs
    variables: dict[str, str]  # of the environment, that it was seen to need
    doubt: str  # why it cannot be trusted
    rows: int
    rows_skipped: int
    counters: dict[str, Any]
    outputs: Digests = field(default_factory=dict)  # by their paths from the output's folder
    scopes: list[str] = field(default_factory=list)  # the folders there that hold nothing else, such as "day=3/"
    serial: int = 0  # the order in which jobs wrote
    arguments: dict[str, Any] = field(default_factory=dict)  # of the action, for `explain`
    layout: Any = None  # of a kept dataset

    def save(self, place: Location) -> None:
        with whole_file(place) as file:
            file.write(sealed("mapreduce receipt", VERSION, asdict(self)))


def load_receipts(folder: Location, names: Iterable[str] | None = None) -> dict[str, Receipt]:
    """Those that are whole, of these files or all."""
    found = {}
    for name in folder.files() if names is None else names:
        with suppress(OSError, InputError, TypeError):
            if fields := unsealed((folder / name).read_bytes(), VERSION, name):
                del fields["format"], fields["version"]
                found[name] = Receipt(**fields)
    return found

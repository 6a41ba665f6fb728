"""The folder of `persist(path)`: entries, each a receipt and its parts, which never change once they are written.

A run holds a *lease*, a locked file that lists the entries which it uses or may write. No other run removes those.
"""

from __future__ import annotations

import os
import re
import secrets
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack, suppress

from ..errors import InputError, printable
from .location import Location
from .locks import CLAIM, exclusive
from .output import writing
from .receipts import Receipt, load_receipts
from .scratch import NAME, clear_abandoned, private_folder

# What the entry is of, which attempt at that it is, and which attempt at a part.
ENTRY = re.compile(r"(?P<entry>(?P<key>[0-9a-f]{16})-[0-9a-f]{16})(\.receipt|-[0-9a-f]{16}\.part)")


def new_entry(key: str) -> str:
    return f"{key}-{secrets.token_hex(8)}"


class KeptFolder:
    def __init__(self, place: Location) -> None:
        self.shown, self.place = place.shown, place.resolved()
        self._held = ExitStack()
        self._lease: os.PathLike[str] | None = None

    def check(self, inputs: Sequence[str]) -> None:
        self.place.check_root()
        if any(f"{source}/".startswith(f"{self.place}/") for source in inputs) or self.place.is_file():
            raise InputError(f"{self.shown}: this is a file, or holds an input; persist needs a folder of its own")
        for name in self._names():
            if not (ENTRY.fullmatch(name) or CLAIM.fullmatch(name) or name.startswith(".")):
                raise InputError(f"{self.shown}: persist needs a folder of its own, and this has {printable(name)}")

    def _names(self) -> list[str]:
        return sorted(self.place.entries()) if self.place.is_dir() else []

    def receipts(self) -> dict[str, dict[str, Receipt]]:
        """By their keys, and then by their entries."""
        found: dict[str, dict[str, Receipt]] = {}
        names = sorted(name for name in self._names() if ENTRY.fullmatch(name) and name.endswith(".receipt"))
        for name, receipt in load_receipts(self.place, names).items():
            found.setdefault(name[:16], {})[name.removesuffix(".receipt")] = receipt
        return found

    def lease(self, names: Iterable[str]) -> None:
        """Keys, or entries, in place of any that it held. A URI has no locks, so nothing is held there."""
        if folder := self.place.local:
            with exclusive(self.place), writing(self.place):
                folder.mkdir(exist_ok=True)
                self._lease = self._lease or self._held.enter_context(private_folder(folder)) / "lease"
                with open(self._lease, "w") as file:
                    file.write("\n".join(names))

    def keep_only(self, files: Collection[str]) -> None:
        """These, and what other runs hold."""
        with exclusive(self.place), writing(self.place):
            self.lease({found["entry"] for name in files if (found := ENTRY.fullmatch(name))})
            held: set[str] = set()
            if folder := self.place.local:
                clear_abandoned(folder)
                for lease in (folder / name / "lease" for name in self._names() if NAME.fullmatch(name)):
                    with suppress(FileNotFoundError, NotADirectoryError):
                        held.update(lease.read_text().split() if lease != self._lease else ())
            for name in self._names():
                if (found := ENTRY.fullmatch(name)) and name not in files and held.isdisjoint(found.groups()):
                    (self.place / name).unlink()

    def __del__(self) -> None:
        self._held.close()

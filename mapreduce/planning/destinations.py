"""Which part of which folder a job replaces, and whether it may."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError, printable
from ..io.location import Location
from ..io.locks import CLAIM
from ..io.parts import ATTEMPT, MANIFEST, RECEIPTS, Manifest, load_manifest
from ..io.paths import PathLike, locate
from ..io.receipts import load_receipts


@dataclass(frozen=True)
class Destination:
    shown: str
    root: Location  # resolved: the folder with the manifest
    prefix: str = ""  # such as "day=3/", where the parts go
    keeps: bool = False  # what the job has no rows for

    @classmethod
    def of(cls, path: PathLike, keeps: bool = False) -> Destination:
        """A name such as `out/day=3` is a partition of `out`, if a job partitioned that by `day`."""
        place = locate(path)
        target = root = place.resolved()
        prefix = ""
        while "=" in root.name:
            root, prefix = root.parent, f"{root.name}/{prefix}"
            if (manifest := manifest_if_whole(root)) and manifest.format != "store":
                column = prefix.partition("=")[0]
                if all(name.startswith(f"{column}=") for name in manifest.files):
                    return cls(place.shown, root, prefix, keeps)
        return cls(place.shown, target, "", keeps)

    @property
    def target(self) -> Location:
        return self.root / self.prefix.rstrip("/") if self.prefix else self.root

    @property
    def is_whole(self) -> bool:
        return not (self.prefix or self.keeps)

    def scopes(self, names: Iterable[str] = ()) -> list[str]:
        """The folders that a job with these files replaces."""
        return sorted({name[: name.rfind("/") + 1] for name in names} - {""}) if self.keeps else [self.prefix]

    def prepare(self) -> None:
        """The folders of partitions are made as they are needed, and so is the one above them."""
        top = self.root
        while "=" in top.name:
            top = top.parent
        if top != self.root and self.root.local and top.parent.is_dir():
            try:
                self.root.local.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"{self.shown}: cannot make the folder to write it in: {error.strerror}") from None
        self.root.check_root()

    def check(self, scopes: Sequence[str], inputs: Sequence[str]) -> set[str]:
        """Refuse to replace anything but a file, an empty folder or what a job wrote. Gives the names of the last."""
        places = [self.root / scope.rstrip("/") if scope else self.root for scope in scopes]
        if any(f"{source}/".startswith(f"{place}/") for place in places for source in inputs):
            raise InputError(f"{self.shown}: this is, or holds, an input, and will not be overwritten")
        if self.root.is_file() and not (self.root.local and self.is_whole):
            raise InputError(f"{self.shown}: this is a file, and a folder cannot replace it in one step")
        ours = written_by_jobs(self.root)
        for scope, place in zip(scopes, places, strict=True):
            found = self._found_locally(place.local, bool(ours)) if place.local else place.files()
            names = [scope + name for name in found if place.local or not is_leftover(name)]
            for inner in (name.removesuffix(MANIFEST) for name in names if scope and name.endswith(f"/{MANIFEST}")):
                ours |= {inner + name for name in written_by_jobs(self.root / inner)}
            for name in (name for name in names if name not in ours and not (ours and is_receipt(name))):
                raise InputError(
                    f"{self.shown}: this folder will not be replaced, since no job wrote "
                    f"{printable(name.removeprefix(self.prefix))} in it"
                )
        return ours

    def _found_locally(self, folder: Path, is_a_jobs: bool) -> list[str]:
        """A rename would take all that is in it, links and empty folders too."""
        if not folder.is_dir():
            if folder.exists() and not (folder.is_file() and self.is_whole):
                raise InputError(f"{self.shown}: this is not a {'file or a ' * self.is_whole}folder")
            return []
        entries = (entry for entry in folder.rglob("*") if not ((is_a_jobs or not self.is_whole) and entry.is_dir()))
        return [str(entry.relative_to(folder)) for entry in entries]


def is_receipt(name: str) -> bool:
    return RECEIPTS in name.split("/")[:-1]


def is_leftover(name: str) -> bool:
    """At a URI, whether it could be that of a job that has not finished."""
    own = name.rpartition("/")[2]
    return bool(ATTEMPT.fullmatch(own) or CLAIM.fullmatch(own))


def manifest_if_whole(folder: Location) -> Manifest | None:
    """A damaged one is no obstacle where receipts tell what jobs wrote."""
    try:
        return load_manifest(folder)
    except InputError:
        if not load_receipts(folder / RECEIPTS):
            raise
        return None


def written_by_jobs(folder: Location) -> set[str]:
    if manifest := manifest_if_whole(folder):
        return {MANIFEST, *manifest.files}
    names = {name for receipt in load_receipts(folder / RECEIPTS).values() for name in receipt.outputs}
    return names and names | {MANIFEST}

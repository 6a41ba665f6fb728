"""Makes a job's parts appear all at once: by renaming their folder or, at a URI, by writing its manifest."""

from __future__ import annotations

import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import Error
from ..execution.shared_storage import check_shared
from ..io.digests import keeping_digests
from ..io.local import LocalPath
from ..io.locks import exclusive
from ..io.output import draft_folder, publish, writing
from ..io.parts import ATTEMPT, MANIFEST, Manifest, name_for_attempt
from ..io.scratch import NAME, private_folder
from ..io.uris import Uri
from .destinations import Destination, is_leftover, is_receipt, manifest_if_whole
from .flow import Flow
from .job import Job

Written = dict[str, int]  # the size of each file
Sink = Callable[..., tuple[Written, Any]]  # takes a folder, a file's name, a spill and the batches
Describe = Callable[[Manifest | None, Written, list[Any]], Manifest]  # from the earlier one, and what the sinks gave


@dataclass(frozen=True)
class FolderOutput:
    job: Job
    destination: Destination
    inputs: Sequence[str]
    committed: Callable[[list[str]], None]  # is told the folders that were replaced, before any other job can write

    def check(self) -> None:
        """Before any work."""
        destination, root = self.destination, self.destination.root
        destination.prepare()
        with exclusive(root):
            destination.check(destination.scopes(), self.inputs)
        check_shared(self.job.execution, root.parent if root.local else root, "the output")

    def fill(self, flow: Flow, format: str, suffix: str, sink: Sink, describe: Describe) -> int:
        """Each attempt writes in private, and the winners' files are gathered. Gives the bytes written."""

        def run(attempt: Callable[..., Any]) -> list[Any]:
            sinks: list[Any] = [partial(attempt, f"part-{at:05d}{suffix}") for at in range(len(flow.tasks))]
            return self.job.run(flow, f"write {format}", sinks)

        root, prefix = self.destination.root, self.destination.prefix
        if isinstance(root, Uri):
            token = secrets.token_hex(4)
            try:
                results = run(partial(_upload, sink, root / prefix, token, self.job.budget.scratch))
                return self._commit(results, describe, partial(_replace_at_uri, root))
            except BaseException:
                with suppress(Error):  # the next job here will try again
                    _sweep(root, lambda name: ATTEMPT.fullmatch(own := name.rpartition("/")[2]) and token in own)
                raise
        assert root.local
        with draft_folder(root.local) as draft:
            attempts = run(partial(_attempt, self.destination.shown, sink, draft.parent))
            for private, (written, _) in attempts:
                for name in written:
                    (draft / prefix / name).parent.mkdir(parents=True, exist_ok=True)
                    (private / name).rename(draft / prefix / name)
            return self._commit([own for _, own in attempts], describe, partial(_replace_locally, draft, root.local))

    def _commit(self, results: list[tuple[Written, Any]], describe: Describe, replace: Callable[..., None]) -> int:
        destination = self.destination
        self.job.inputs.clear()  # an update may be about to replace them itself
        files = dict(sorted((destination.prefix + name, size) for own, _ in results for name, size in own.items()))
        scopes = destination.scopes(files)
        with exclusive(destination.root):
            ours = destination.check(scopes, self.inputs)
            earlier = manifest_if_whole(destination.root)
            manifest = describe(earlier, files, [more for _, more in results])
            outdated = earlier.files.keys() - manifest.files.keys() if earlier else set()

            def goes(name: str) -> bool:
                """At a URI, another program may add a file after the check."""
                is_ours = destination.root.local or name in ours or is_leftover(name) or is_receipt(name)
                return name in outdated or bool(is_ours and name.startswith(tuple(scopes)))

            replace(manifest, files, goes)
            self.committed(scopes)
        return sum(files.values())


def _attempt(output: str, sink: Sink, parent: Path, *arguments: Any) -> tuple[Path, tuple[Written, Any]]:
    with writing(output):
        folder = Path(tempfile.mkdtemp(dir=parent))
        return folder, sink(folder, *arguments)


def _replace_locally(draft: Path, root: Path, manifest: Manifest, new: Written, goes: Callable[[str], bool]) -> None:
    """What stays is linked into the draft, so that one rename still does it all."""
    kept: list[Path] = []

    def carry_over(folder: Path, above: str) -> None:
        for entry in os.scandir(folder):
            name = above + entry.name
            if entry.is_dir(follow_symlinks=False):
                if not (goes(f"{name}/") or NAME.fullmatch(entry.name)):
                    (draft / name).mkdir(exist_ok=True)
                    carry_over(Path(entry.path), f"{name}/")
            elif not (goes(name) or name in new or name == MANIFEST):
                kept.append(Path(name))

    if root.is_dir() and not goes(""):
        carry_over(root, "")
        shutil.copymode(root, draft)
    manifest.save(LocalPath(draft))
    with keeping_digests([root / name for name in kept]):
        for name in kept:
            try:
                os.link(root / name, draft / name, follow_symlinks=False)
            except OSError:  # the file system has no links, or the file is another user's
                shutil.copy2(root / name, draft / name, follow_symlinks=False)
        publish(draft, root)
        shutil.rmtree(draft, ignore_errors=True)  # now the earlier folder


def _upload(sink: Sink, target: Uri, token: str, scratch: str, name: str, *arguments: Any) -> tuple[Written, Any]:
    with writing(scratch), private_folder(scratch) as folder:
        written, more = sink(folder, name_for_attempt(name, token), *arguments)
        for file in written:
            (target / file).upload(folder / file)
    return written, more


def _replace_at_uri(root: Uri, manifest: Manifest, new: Written, goes: Callable[[str], bool]) -> None:
    if not new.keys() <= root.files().keys():
        raise Error(f"{root.shown}: another job has just replaced this output, so this one's was not kept")
    manifest.save(root)
    with suppress(Error):
        _sweep(root, lambda name: goes(name) and (is_receipt(name) or not name.startswith("_") or "/" in name))


def _sweep(root: Uri, is_stale: Callable[[str], Any]) -> None:
    """Of the files that the manifest does not list."""
    listed = manifest.files if (manifest := manifest_if_whole(root)) else {}
    stale = [name for name in root.files() if name not in listed and is_stale(name)]
    for name in stale:
        (root / name).unlink()
    for folder in {(root / name).parent for name in stale}:
        folder.remove_if_empty()

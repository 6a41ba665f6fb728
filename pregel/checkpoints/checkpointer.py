"""A run's checkpoints, as its driver sees them: when one is due, and which to go back to."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from mapreduce.errors import Error, InputError, notice, printable, warn
from mapreduce.toolkit.files import Location, PathLike, Uri, locate, private_folder, shown
from mapreduce.toolkit.running import Execution, WorkerLost, check_shared, recomputing

from .folder import Checkpoint, Folder, warn_of_damage
from .identity import AnotherRun, Identity
from .remote import RemoteFolder

# A checkpoint is due after this many times what it will cost, and no sooner than after so many seconds.
SPACING, SHORTEST_GAP, SHORTEST_GAP_AFTER_A_LOSS = 30, 2.0, 0.5
FIXED_SECONDS, BYTES_PER_SECOND = 0.01, 200e6  # a cautious guess at the cost


class Checkpointer:
    def __init__(self, plan: Execution, every: int | None) -> None:
        self._plan, self._every = plan, every
        self._folder: Folder | RemoteFolder | None = None
        self._identity: Identity | None = None
        self._kept: list[Checkpoint] = []
        self._writes = plan.workers > 0  # without workers, none can be lost
        self._gap, self._cost, self._since = SHORTEST_GAP, 0.0, time.perf_counter()

    @cached_property
    def _stack(self) -> ExitStack:
        return ExitStack()

    def __enter__(self) -> Checkpointer:
        return self

    def __exit__(self, *exception: Any) -> None:
        if "_stack" in vars(self):
            self._stack.__exit__(*exception)

    def use_folder(self, given: PathLike, identity: Identity, mode: str, limit: int | None) -> None:
        """Refuses a folder that is another run's."""
        place, name = locate(given), shown(given)
        folder = RemoteFolder(place) if isinstance(place, Uri) else Folder(Path(str(place)).expanduser().absolute())
        try:
            self._stack.enter_context(folder.claim())
            found = folder.checkpoints()
        except BlockingIOError:
            raise InputError(f"{name}: another run is using this checkpoint folder") from None
        except OSError as error:
            cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
            raise InputError(f"{name}: checkpoints cannot be kept here: {cause}") from None
        for checkpoint in found:
            differences = identity.differences(checkpoint.facts["identity"])
            if mode not in ("auto", checkpoint.facts["mode"]):
                differences.append(f"the mode was {checkpoint.facts['mode']}, and is now {mode}")
            if differences:
                lines = "".join(f"  {printable(line, None)}\n" for line in differences)
                refusal = AnotherRun(
                    f"{name}: this checkpoint is from another run\n{lines}Name another folder, or delete it."
                )
                refusal.program = checkpoint.facts["identity"]["name"]
                raise refusal
        recomputing(lambda: check_shared(self._plan, locate(folder.path), "checkpoints"))
        folder.clear_drafts()
        for obstacle in identity.obstacles():
            notice(f"{name}: a later run will not resume from here: {printable(obstacle, None)}")
        self._stack.callback(identity.dependencies.forget_what_changed)  # for the next run in this process
        self._folder, self._identity = folder, identity
        self._kept = [checkpoint for checkpoint in found if limit is None or checkpoint.supersteps <= limit]
        self._writes = len(self._kept) == len(found)  # a shorter run must not displace a longer one's work

    @property
    def latest(self) -> Checkpoint | None:
        return self._kept[-1] if self._kept else None

    @property
    def is_shared(self) -> bool:
        """Whether the workers reach the folder. If not, their parts stay on the nodes, or from one go to the driver."""
        return self._identity is not None or self._plan.cluster is None

    @property
    def known(self) -> dict[str, Any]:
        return self._identity.dependencies.known if self._identity else {}

    @property
    def known_to_workers(self) -> dict[str, Any]:
        return self._identity.dependencies.known_to_workers if self._identity else {}

    def reject_latest(self, cause: str) -> None:
        warn_of_damage(self._kept.pop().path, cause)

    def start_clock(self, after_a_loss: bool) -> None:
        self._since, self._gap = time.perf_counter(), SHORTEST_GAP_AFTER_A_LOSS if after_a_loss else SHORTEST_GAP

    def is_due(self, supersteps: int, size: Callable[[], int], last: bool) -> bool:
        """`size` gives a guess at its bytes. The last superstep's state is kept only for a later process."""
        if not self._writes or last:
            return self._writes and self._identity is not None
        if self._every:
            return supersteps % self._every == 0
        cost = max(self._cost, FIXED_SECONDS + size() / BYTES_PER_SECOND)
        return time.perf_counter() - self._since >= max(self._gap, SPACING * cost)

    def save(
        self, supersteps: int, write_parts: Callable[[Location], dict[str, Any]], on_nodes: Callable[[], Any]
    ) -> None:
        """`write_parts(folder)` gives the facts for the manifest, and `on_nodes()` the rest of a `Checkpoint`."""
        started = time.perf_counter()
        try:
            self._folder = self._folder or Folder(self._stack.enter_context(private_folder(self._plan.scratch)))
            if self._identity:
                self._identity.dependencies.forget_what_changed()
            facts = {"supersteps": supersteps, "identity": self._identity and self._identity.facts}
            rest, new = on_nodes(), self._folder.add(supersteps, lambda draft: facts | write_parts(draft))
            new = Checkpoint(new.path, new.facts, *rest)
            self._kept = [*(old for old in self._kept[-1:] if old.graph in (None, new.graph)), new]  # a graph is large
            self._folder.keep_only([checkpoint.path for checkpoint in self._kept])
        except Error as error:
            if self._identity or self._every or isinstance(error, WorkerLost):
                raise
            warn(f"the run goes on with no further checkpoints: {error}")
            self._writes = False
        self._since = time.perf_counter()
        self._cost = self._since - started

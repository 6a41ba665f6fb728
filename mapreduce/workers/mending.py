"""Remembers which task made each segment of a job, so that a loss costs only the tasks whose work was lost.

A segment is mended in place. Nothing that refers to it has to know, as long as its task writes the same bytes again.
If it does not, or the way back is gone, `Damaged` reaches whatever can start the job again.

Zaharia and others, "Resilient Distributed Datasets", NSDI 2012.
"""

from __future__ import annotations

import itertools
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import Damaged, Error, notice
from ..transport.segments import Segment
from .channel import Message
from .pool import MOST_TRIES, Arguments, NodeLost
from .rounds import Reply
from .scheduling import Tasks
from .serving import Stage

_stages = itertools.count()


@dataclass(eq=False)
class Recipe:
    request: Any  # a message's bytes
    inputs: list[Origin]


@dataclass(eq=False)
class Origin:
    """It does not keep its segment alive."""

    segment: weakref.ref[Segment]
    digest: int | None  # without one, whatever reads it has checksums of its own
    recipe: Recipe | None = None  # if a task of this job made it
    index: int = 0  # among the segments of that task's reply
    spare: Segment | None = None  # the same bytes, for when the job has let it go
    is_damaged: bool = False
    was_damaged: bool = False

    def sound(self) -> Segment | None:
        segment = self.segment() or self.spare
        return None if segment is None or self.is_damaged or segment.is_lost() else segment


class _NoWayBack(Exception):
    pass


class MendingPool(ABC):
    def __init__(self) -> None:
        self._origins: weakref.WeakKeyDictionary[Segment, Origin] = weakref.WeakKeyDictionary()
        self._repeats = 0  # of tasks of earlier stages

    @abstractmethod
    def _request_context(self) -> Any:
        """What a request carries besides its function and arguments."""

    @abstractmethod
    def _deal(self, tasks: Tasks) -> None: ...

    def _adopt(self, origin: Origin, segment: Segment) -> None:  # noqa: B027
        """One that a task has just made."""

    def forget(self) -> None:
        self._origins.clear()

    def map(
        self, title: str, function: Callable[..., Any], tasks: Sequence[Arguments], finished: Callable[[int, Any], None]
    ) -> int:
        context, repeats = Stage(next(_stages), self._request_context()), self._repeats
        requests: dict[int, Message] = {}
        made: dict[int, Sequence[Segment]] = {}

        def is_done(task: int) -> bool:
            return task in made and all(self._origin_of(each).sound() for each in made[task])

        def request(task: int) -> Message:
            if task not in requests:
                requests[task] = Message.of((context, function, tasks[task]))
            return requests[task]

        def keep(task: int, reply: Reply) -> None:
            self._remember(requests.pop(task), reply.segments)
            made[task] = reply.segments
            finished(task, reply.result)

        work, causes = Tasks(title, len(tasks), range(len(tasks)), request, keep), list[Damaged]()
        while True:
            try:
                if causes:
                    work.due = [task for task in range(work.count) if not is_done(task)]
                    self._mend((x for task in work.due for x in request(task).segments), causes[-1])
                self._deal(work)
                return work.attempts - work.count + self._repeats - repeats
            except _NoWayBack:
                raise causes.pop() from None
            except Damaged as error:
                inputs = (segment for each in requests.values() for segment in each.segments)
                if len(causes) + 1 == MOST_TRIES or not (isinstance(error, NodeLost) or self._locate(error, inputs)):
                    raise
                causes.append(error.with_traceback(None))

    def mend(self, segment: Segment, cause: Damaged) -> bool:
        """For the driver's own reading. Gives whether that was possible."""
        try:
            self._mend([segment], cause)
        except _NoWayBack:
            return False
        return True

    def _origin_of(self, segment: Segment) -> Origin:
        if segment not in self._origins:
            self._origins[segment] = Origin(weakref.ref(segment), segment.digest)
        return self._origins[segment]

    def _remember(self, request: Message, made: Sequence[Segment]) -> None:
        if made:
            recipe = Recipe(request.data, list(map(self._origin_of, request.segments)))
            for index, segment in enumerate(made):
                if segment not in self._origins:
                    origin = self._origins[segment] = Origin(weakref.ref(segment), segment.digest, recipe, index)
                    self._adopt(origin, segment)

    def _locate(self, error: Damaged, inputs: Iterable[Segment]) -> bool:
        """Mark what is damaged, which may be nothing but a task's own spill. False if mending has not helped it."""
        origins = [self._origin_of(each) for each in {*inputs, *self._origins} if each.inode == error.inode]
        if error.inode is None or any(origin.was_damaged for origin in origins):
            return False
        for origin in origins:
            origin.is_damaged = origin.was_damaged = True
        return True

    def _mend(self, segments: Iterable[Segment], cause: Damaged) -> None:
        """Those of them that need it. First it finds all that they in turn need, and is gone."""
        levels = [list(dict.fromkeys(map(self._origin_of, segments)))]
        held: dict[Origin, Segment] = {}
        while levels[-1]:
            held |= {origin: segment for origin in levels[-1] if (segment := origin.sound())}
            levels[-1] = [origin for origin in levels[-1] if origin not in held]
            levels.append(list(dict.fromkeys(each for recipe in _recipes(levels[-1]) for each in recipe.inputs)))
        count = sum(len(_recipes(level)) for level in levels)
        earlier = f", after {count:,} earlier task{'s' * (count > 1)} whose output is needed" * bool(count)
        notice(f"{cause}; going on with the tasks that are left{earlier}")
        made: dict[Origin, Segment] = {}
        for level in filter(None, reversed(levels)):
            made = self._make_again(level, held | made)

    def _make_again(self, origins: list[Origin], at_hand: dict[Origin, Segment]) -> dict[Origin, Segment]:
        recipes, made = list(_recipes(origins).items()), {}

        def request(task: int) -> Message:
            return Message(recipes[task][0].request, [at_hand[origin] for origin in recipes[task][0].inputs])

        def take(task: int, reply: Reply) -> None:
            for origin in recipes[task][1]:
                new = reply.segments[origin.index] if origin.index < len(reply.segments) else None
                if new is None or new.digest != origin.digest:
                    raise _NoWayBack
                if old := origin.segment():
                    old.become(new)
                made[origin], origin.is_damaged = old or new, False
                self._adopt(origin, made[origin])

        work = Tasks("making lost data again", len(recipes), range(len(recipes)), request, take)
        try:
            self._deal(work)
        except NodeLost:
            raise
        except Error:  # they ended well before, so some input of theirs has not been made as it was
            raise _NoWayBack from None
        finally:
            self._repeats += work.attempts
        return made


def _recipes(origins: Iterable[Origin]) -> dict[Recipe, list[Origin]]:
    found: dict[Recipe, list[Origin]] = {}
    for origin in origins:
        if origin.recipe is None:
            raise _NoWayBack
        found.setdefault(origin.recipe, []).append(origin)
    return found

"""What a reader of graph files is asked, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from mapreduce.errors import InputError, warn
from mapreduce.toolkit.files import BadLine, Source, Split
from mapreduce.toolkit.running import Execution, usable_memory

from ..storage.ids import Ids
from ..storage.partitions import MOST_VERTICES
from .build.batches import EdgeBatch
from .build.sides import named_numbers
from .tables.column_names import Choices

BYTES_PER_VERTEX = 100  # at the peak of loading


@dataclass(frozen=True)
class Request:
    sources: list[Source]
    choices: Choices
    skip_bad_rows: bool
    execution: Execution

    @property
    def only_source(self) -> Source:
        """For a format whose file is a whole graph."""
        if len(self.sources) > 1:
            raise InputError(f"{self.sources[0].name} and {self.sources[1].name}: each is a whole graph, so read one")
        choices = self.choices
        if (choices.source, choices.target) != (None, None):
            raise InputError(f"{self.sources[0].name}: this format has no columns to choose the ends from")
        return self.sources[0]

    @property
    def folder(self) -> str | None:
        return self.execution.folder_for(4 * sum(source.expanded_size for source in self.sources))

    @property
    def batch_bytes(self) -> int:
        return min(max(self.execution.memory // 8, 1 << 20), 64 << 20)

    def wants_weights(self) -> bool:
        """For a format with no named columns."""
        if self.choices.weight not in (None, False):
            raise InputError(f"{self.sources[0].name}: this format has no columns to choose the weight from")
        return self.choices.weight is None

    def check_count(self, name: str, found: int, declared: int) -> None:
        if found != declared:
            message = f"{name}: it declares {declared:,} edges, and has {found:,}"
            if not self.skip_bad_rows:
                cause = "It may be cut off. " if found < declared else ""
                raise InputError(f'{message}\n{cause}Pass --on-error skip (on_error="skip") to read it all the same.')
            warn(message)


@dataclass
class Contents:
    batches: list[EdgeBatch]  # one with ids and no edges adds vertices
    directed: bool | None = None
    numbered: Ids | None = None  # the only vertices that the file allows
    skipped: int = 0
    first_skipped: InputError | None = None
    place_of_edge: Callable[[int, int], tuple[Split, int]] | None = None  # from a batch and an edge, to a line
    separator: str = ","  # which tells whether an id in a list of vertices can hold a blank
    settle_doubts: Callable[..., None] | None = None  # given the doubtful files of vertices
    names: list[str] = field(default_factory=list)  # of the columns that were met, where no header lists them
    vertex_rows: list[EdgeBatch] | None = None  # the attributes of vertices, if the format has any

    @property
    def rows(self) -> int:
        return self.skipped + sum(batch.size for batch in self.batches)


def bad_line(source: Source, number: int, reason: str, advice: str = "") -> InputError:
    return Split(source).locate(BadLine(number, reason, advice))


def check_one_graph(source: Source, count: int) -> None:
    if count != 1:
        held = f"{count:,} graphs, and only one can be read" if count else "no graph"
        raise InputError(f"{source.name}: it holds {held}")


def numbered_from_one(source: Source, line: int, count: int) -> Ids:
    """A few bytes can declare any number of vertices."""
    if count > MOST_VERTICES:
        raise bad_line(source, line, f"it declares {count:,} vertices, and the limit is {MOST_VERTICES:,}")
    if count * BYTES_PER_VERTEX > usable_memory():
        most = usable_memory() // BYTES_PER_VERTEX
        raise bad_line(
            source, line, f"it declares {count:,} vertices, and this machine's memory has a limit of {most:,}"
        )
    return Ids.of_integers(np.arange(1, count + 1))


def numbered_sides(source: Source, line: int, counts: tuple[int, int], sides: tuple[str, str] | None) -> Ids:
    """Of the sources and of the targets, which are the same vertices unless the sides have names."""
    if sides is None:
        return numbered_from_one(source, line, counts[0])
    return named_numbers(
        sides, (numbered_from_one(source, line, counts[0]), numbered_from_one(source, line, counts[1]))
    )

"""Reshaping streams of frames."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from ..shuffle.spills import weigh
from ..transport.arrays import Array
from .conversion import convert, nulls
from .nesting import frame_of

Frames = Iterator[pl.DataFrame]


def conform(frame: pl.DataFrame, empty: pl.DataFrame) -> pl.DataFrame:
    """The frame with the columns and types of `empty`. Those that it lacks are null. May raise `Misfit`."""
    if frame.columns == empty.columns and frame.dtypes == empty.dtypes:
        return frame
    own = frame.to_dict()
    return frame_of(
        convert(own[name], t) if name in own else nulls(name, t, len(frame)) for name, t in empty.schema.items()
    )


def gathered(frames: Iterable[pl.DataFrame], size: int, rechunk: bool = True) -> Frames:
    """Small frames joined into ones of about this many bytes."""
    held: list[pl.DataFrame] = []
    weight = 0
    for frame in frames:
        more = weigh(frame)
        if weight and weight + more > size:
            yield joined(held, rechunk)
            weight = 0
        held.append(frame)
        weight += more
    yield joined(held, rechunk)


def joined(frames: list[pl.DataFrame], rechunk: bool = True) -> pl.DataFrame:
    """Empties the list, so that the parts can be freed."""
    whole = frames[0] if len(frames) == 1 else pl.concat(frames, rechunk=rechunk)
    frames.clear()
    return whole


def take_within(frames: Frames, size: int, rechunk: bool = True) -> tuple[pl.DataFrame | None, Frames]:
    """The whole stream as one frame if it fits; otherwise None, and the stream from its start."""
    held: list[pl.DataFrame] = []
    for frame in frames:
        held.append(frame)
        size -= weigh(frame)
        if size < 0:
            return None, _then(held, frames)
    return joined(held, rechunk), iter(())


def _then(first: list[pl.DataFrame], rest: Frames) -> Frames:
    first.reverse()
    while first:
        yield first.pop()
    yield from rest


def sliced(frame: pl.DataFrame, size: int) -> Frames:
    """Pieces of about this many bytes."""
    rows = max(len(frame) * size // max(weigh(frame), 1), 1)
    for start in range(0, max(len(frame), 1), rows):
        yield frame.slice(start, rows)


def in_equal_slices(frame: pl.DataFrame, most_rows: int) -> Frames:
    return frame.iter_slices(-(-len(frame) // -(-len(frame) // most_rows)))


def taken(frame: pl.DataFrame, rows: Array) -> pl.DataFrame:
    """As `frame[rows]`, without its search for negative ones."""
    return frame[pl.Series(rows.astype(np.uint32, copy=False))]


def keep_columns(names: Sequence[str], frames: Frames) -> Frames:
    return (frame_of(frame[name] for name in names) for frame in frames)


def conforming(empty: pl.DataFrame, frames: Frames) -> Frames:
    return (conform(frame, empty) for frame in frames)

"""All pairs of texts within some edits of each other, without trying all pairs.

Cut a text into one piece more than the edits allowed, and some piece is in the other text unchanged, at nearly the
same place. Where many texts share a piece, such as "@example.com", that piece is cut out and the rest is cut up again.
RapidFuzz measures the pairs that are left.

Li, Deng, Wang and Feng, "Pass-Join: A Partition-based Method for Similarity Joins", 2011.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..execution.budget import Budget
from .frames import Frames, gathered
from .nesting import OWN
from .partitioning import Partitioner, Places

Array = np.ndarray[Any, Any]
MOST_EDITS = 16  # the places to try grow with the cube of this
PAIR = f"left text{OWN}", f"right text{OWN}", f"edits{OWN}"
MIXERS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)


class Texts(NamedTuple):
    rests: pl.Series  # what is left of each
    rows: Array  # among the whole texts
    groups: Array  # only those of one group can be a pair

    @classmethod
    def of(cls, texts: pl.Series) -> Texts:
        return cls(texts, np.arange(len(texts)), np.zeros(len(texts), np.uint64))

    def slice(self, start: int, count: int) -> Texts:
        return Texts(
            self.rests.slice(start, count), self.rows[start : start + count], self.groups[start : start + count]
        )


class Pieces(NamedTuple):
    owners: Array
    starts: Array
    widths: Array
    keys: Array  # a hash of the group, the indexed text's length, which piece it is, and its letters

    def take(self, chosen: Array) -> Pieces:
        return Pieces(*(each[chosen] for each in self))

    def cut_from(self, texts: Texts) -> Texts:
        rests = texts.rests.gather(self.owners)
        rests = rests.str.slice(0, pl.Series(self.starts)) + rests.str.slice(pl.Series(self.starts + self.widths))
        return Texts(rests, texts.rows[self.owners], self.keys)


@functools.cache
def _places(edits: int, is_probe: bool) -> Array:
    """Rows of how much longer the probing text is, a piece, and how far that may have moved."""
    return np.array(
        [
            (longer, piece, shift)
            for longer in (range(-edits, edits + 1) if is_probe else [0])
            for piece in range(edits + 1)
            for shift in (
                range(max(-piece, longer - edits + piece), min(piece, longer + edits - piece) + 1) if is_probe else [0]
            )
        ]
    )


def pieces_of(texts: Texts, edits: int, indexed_lengths: Array | None = None) -> Pieces:
    """A text's own pieces or, given the lengths of the other side, all that could be one of theirs."""
    lengths, places = (
        texts.rests.str.len_chars().to_numpy().astype(np.int64),
        _places(edits, indexed_lengths is not None),
    )
    if indexed_lengths is None:
        owners, which = np.divmod(np.arange(len(lengths) * len(places)), len(places))
    else:
        owners, which = np.nonzero(np.isin(lengths[:, None] - places[:, 0], indexed_lengths))
    longer, piece, shift = places[which].T
    length = lengths[owners] - longer
    starts = piece * length // (edits + 1)
    widths, starts = (piece + 1) * length // (edits + 1) - starts, starts + shift
    inside = np.flatnonzero((starts >= 0) & (starts + widths <= length + longer))
    owners, starts, widths, kinds = (each[inside] for each in (owners, starts, widths, length * (edits + 1) + piece))
    keys = texts.rests.gather(owners).str.slice(pl.Series(starts), pl.Series(widths)).hash(1).to_numpy()
    return Pieces(
        owners, starts, widths, keys + (texts.groups[owners] + kinds.astype(np.uint64) * MIXERS[0]) * MIXERS[1]
    )


def lengths_of(texts: pl.Series) -> Array:
    return texts.str.len_chars().unique().to_numpy().astype(np.int64)


def _runs(keys: Array) -> tuple[Array, Array]:
    """Where each run of equal keys starts, and how long it is."""
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: len(keys)])
    return starts, np.diff(starts, append=len(keys))


def _spans(starts: Array, counts: Array) -> Array:
    return np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())


class Index:
    def __init__(self, texts: Texts, edits: int, room: int) -> None:
        """`room` is how many pieces, or pairs, to hold at once."""
        self._texts, self._edits, self._room, self._lengths = texts, edits, room, lengths_of(texts.rests)
        pieces = pieces_of(texts, edits)
        self._pieces = pieces.take(np.argsort(pieces.keys))
        self._starts, self._counts = _runs(self._pieces.keys)
        self._keys = self._pieces.keys[self._starts]

    def candidates(self, probes: Texts) -> Iterator[tuple[Array, Array]]:
        """Rows of the probes and of the index. A pair may come several times."""
        step = max(self._room // len(_places(self._edits, True)), 1)
        for at in range(0, len(probes.rows), step):
            yield from self._of_some(probes.slice(at, step))

    def _of_some(self, probes: Texts) -> Iterator[tuple[Array, Array]]:
        pieces = pieces_of(probes, self._edits, self._lengths)
        pieces = pieces.take(np.argsort(pieces.keys))
        starts, counts = _runs(pieces.keys)
        found = np.minimum(np.searchsorted(self._keys, pieces.keys[starts]), len(self._keys) - 1)
        theirs = np.where(self._keys[found] == pieces.keys[starts], self._counts[found], 0)
        cost_of_cutting = 2 * (counts * len(_places(self._edits, True)) + theirs * (self._edits + 1))
        is_crowded = (counts * theirs > cost_of_cutting) & (pieces.widths[starts] > 0)
        plain = np.flatnonzero(~is_crowded & (theirs > 0))
        rows = probes.rows[pieces.owners[_spans(starts[plain], counts[plain])]]
        first, number = (np.repeat(each[plain], counts[plain]) for each in (self._starts[found], theirs))
        ends = np.flatnonzero(np.diff(np.cumsum(number) // self._room)) + 1
        for own in np.split(np.arange(len(rows)), ends) if len(rows) else ():
            yield (
                np.repeat(rows[own], number[own]),
                self._texts.rows[self._pieces.owners[_spans(first[own], number[own])]],
            )
        if is_crowded.any():
            indexed = self._pieces.take(_spans(self._starts[found[is_crowded]], theirs[is_crowded])).cut_from(
                self._texts
            )
            probes = pieces.take(_spans(starts[is_crowded], counts[is_crowded])).cut_from(probes)
            del pieces, rows, first, number
            yield from Index(indexed, self._edits, self._room).candidates(probes)


def _room(budget: Budget) -> int:
    return budget.held // 100


def rows_in_an_index(edits: int, budget: Budget) -> int:
    return 2 * _room(budget) // (edits + 1)


def pairs(edits: int, budget: Budget, indexed: Callable[[], Frames], probing: Callable[[], Frames]) -> Frames:
    """Of two columns of distinct texts: the probing one, the indexed one, and their distance. A pair may repeat."""
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cpdist

    yield pl.DataFrame(schema=dict(zip(PAIR, (pl.String, pl.String, pl.Int64), strict=True)))
    room = max(_room(budget), 1 << 14)
    for block in filter(len, gathered(indexed(), budget.held // 2)):
        for theirs in (each.to_series() for each in block.iter_slices(rows_in_an_index(edits, budget))):
            index = Index(Texts.of(theirs), edits, room)
            for mine in (each.to_series() for each in gathered(probing(), budget.held // 2)):
                for left, right in index.candidates(Texts.of(mine)):
                    for at in range(0, len(left), step := max(min(room // 8, 1 << 16), 1)):
                        both = mine.gather(left[at : at + step]), theirs.gather(right[at : at + step])
                        found = cpdist(*(x.to_list() for x in both), scorer=Levenshtein.distance, score_cutoff=edits)
                        frame = pl.DataFrame(dict(zip(PAIR, (*both, found.astype(np.int64)), strict=True)))
                        yield frame.filter(found <= edits)


@dataclass(frozen=True, eq=False)
class ByPiece(Partitioner):
    """A text goes to the partition of each of its pieces, so every pair meets in at least one."""

    edits: int
    indexed_lengths: Array | None

    def deal(self, frame: pl.DataFrame) -> tuple[pl.DataFrame, Places]:
        texts = Texts.of(frame.to_series())
        step, found = max((1 << 16) // len(_places(self.edits, self.indexed_lengths is not None)), 1), []
        for at in range(0, len(frame), step):
            pieces = pieces_of(texts.slice(at, step), self.edits, self.indexed_lengths)
            found.append(
                np.unique((at + pieces.owners) * self.count + (pieces.keys >> 32).astype(np.int64) % self.count)
            )
        rows, places = np.divmod(np.concatenate(found), self.count)
        return frame[rows], places

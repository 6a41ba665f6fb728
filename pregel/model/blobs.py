"""Values of any size, as runs of 64-bit words.

A *blob* starts with its own length in words, and then has the *head* of its value, whose size follows from the type.
A list, an array or a text has one word in the head: its length above the place of its items within the blob. So a blob
can be moved as it is, and NumPy can read one part of all of them at once.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mapreduce.toolkit.data import Array, SharedArray, working_array

from ..compiler.kernels import Kernel
from ..compiler.primitives import move_bytes

__native__ = True

PLACE = 0xFFFFFFFF  # the lower half of such a word
LONGEST = 1 << 31  # words in a blob, and items in a list


def _copy_blobs(words: Array, starts: Array, count: int, target: Array) -> None:
    end = 0
    for at in range(count):
        move_bytes(target[end:], words[starts[at] :], 8 * words[starts[at]])
        end += words[starts[at]]


def _place_blobs(source: Array, starts: Array, count: int, words: Array) -> None:
    end = 0
    for at in range(count):
        move_bytes(words[starts[at] :], source[end:], 8 * source[end])
        end += source[end]


class Blobs:
    """A sequence of them, which is indexed as an array is. Two items may be the same blob."""

    def __init__(self, words: Array, starts: Array) -> None:
        self.words, self.starts = words, starts

    @classmethod
    def of(cls, blobs: Sequence[bytearray]) -> Blobs:
        lengths = np.fromiter(map(len, blobs), np.int64, len(blobs)) >> 3
        return cls(np.frombuffer(bytearray().join(blobs), np.int64), np.cumsum(lengths) - lengths)

    @classmethod
    def joined(cls, parts: Sequence[Blobs], folder: str | None = None) -> Blobs:
        parts = [part.packed(folder) for part in parts]
        ends = np.cumsum([0, *(len(part.words) for part in parts)])
        words = np.concatenate([part.words for part in parts], out=working_array(ends[-1] + 1, np.int64, folder)[:-1])
        return cls(words, np.concatenate([part.starts + end for part, end in zip(parts, ends, strict=False)]))

    @classmethod
    def from_array(cls, array: Array) -> Blobs:
        """The inverse of `arrays`, once they lie end to end."""
        return cls(array[1 + array[0] :], array[1 : 1 + array[0]])

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, key: Any) -> Blobs:
        return Blobs(self.words, self.starts[key])

    def __setitem__(self, key: Any, others: Blobs) -> None:
        both = Blobs.joined([self, others])
        self.words, self.starts = both.words, both.starts[: len(self)]
        self.starts[key] = both.starts[len(self) :]

    def size(self) -> int:
        """In words, if each item had a blob of its own."""
        return int(self.words[self.starts].sum())

    def copy_to(self, words: Array) -> Blobs:
        """In order, and each item with a blob of its own. If they lie in order, the words may be their own."""
        lengths = self.words[self.starts]
        if len(self):
            Kernel(_copy_blobs)(self.words, np.ascontiguousarray(self.starts), len(self), words)
        return Blobs(words, np.cumsum(lengths) - lengths)

    def copy_from(self, words: Array) -> None:
        """The inverse of `copy_to`."""
        if len(self):
            Kernel(_place_blobs)(words, np.ascontiguousarray(self.starts), len(self), self.words)

    def packed(self, folder: str | None = None) -> Blobs:
        """With no words between the blobs. It may share this one's memory."""
        ends = self.starts + self.words[self.starts]
        if len(self) and (ends[:-1] == self.starts[1:]).all():
            return Blobs(self.words[self.starts[0] : ends[-1]], self.starts - self.starts[0])
        starts, choices = np.unique(self.starts, return_inverse=True)
        distinct = Blobs(self.words, starts)
        return distinct.copy_to(working_array(distinct.size() + 1, np.int64, folder)[:-1])[choices]

    def arrays(self, folder: str | None = None) -> list[Array]:
        """The count, the starts and the words."""
        packed = self.packed(folder)
        return [np.array([len(self)], np.int64), packed.starts, packed.words]

    def shared(self, folder: str | None = None) -> SharedArray:
        whole = SharedArray(np.int64, folder)
        for array in self.arrays(folder):
            whole.append(array)
        return whole

"""What crosses for a mirror: its message if it has one, or on a slow link how that differs from the one before.

Both nodes still have that one. Each eight bytes are XORed with the earlier ones, and the zeros at the top are left out.
Four bits say how many bytes remain. A number that has settled, or a small integer, then takes little room, and no bit
is lost.

Burtscher and Ratanaworabhan, "FPC: A High-Speed Compressor for Double-Precision Floating-Point Data", IEEE ToC 2009.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...compiler.kernels import Kernel
from ...compiler.primitives import Array, Static, embed, leading_zeros, local, move_bytes, prefetch, select, word_at
from .sending import BroadcastArray

__native__ = True

AHEAD = 1024  # bytes
SILENT = 9  # in place of a length: the vertex sent nothing
MASKS = np.array([*((1 << 8 * length) - 1 for length in range(8)), -1, 0])
LENGTHS = np.array([*range(9), 0])
HEADER, PADDING = 8, 8  # bytes: the number of mirrors; and what a whole word's store or load may pass the end by


def _each_word(width: int, visit: Any, start: int = 0) -> None:
    """`visit(start, size)`, with constants."""
    if start < width:
        visit(start, 8 if start + 8 <= width else width - start)
        _each_word(width, visit, start + 8)


def _gather(width: int, now: BroadcastArray, wanted: Array, count: int, messages: Array, flags: Array) -> int:
    """Gives how many were sent."""
    sent = 0
    for at in range(count):
        slot = wanted[at]
        flag = now.flags[slot]
        prefetch(now.messages, slot * width + AHEAD)
        prefetch(messages, sent * width + AHEAD)
        move_bytes(messages[sent * width :], now.messages[slot * width :], width)
        flags[at], sent = flag, sent + flag
    return sent


def _spread(width: int, vacant: Array, now: BroadcastArray, first: int, count: int, messages: Array) -> None:
    """To the slots whose flags are set."""
    taken = 0
    for slot in range(first, first + count):
        move_bytes(now.messages[slot * width :], select(now.flags[slot] != 0, messages[taken * width :], vacant), width)
        taken += now.flags[slot]


def _encode(
    width: int, now: BroadcastArray, before: BroadcastArray, known: int, wanted: Array, count: int, parcel: Array
) -> int:
    """Gives where it ends."""
    words, pair, end = local(0), local(0), local((count * ((width + 7) >> 3) + 1) >> 1)
    for at in range(count):
        slot = wanted[at]

        def encode(start: int, size: int, slot: int = slot) -> None:
            old = word_at(before.messages, slot * width + start) & -(before.flags[slot] & known)
            change = (word_at(now.messages, slot * width + start) ^ old) & embed(MASKS)[size] & -now.flags[slot]
            length = (71 - leading_zeros(change)) >> 3
            move_bytes(parcel[end[0] :], local(change), 8)
            pair[0] = pair[0] >> 4 | select(now.flags[slot] != 0, length, SILENT) << 4
            parcel[words[0] >> 1] = pair[0]
            words[0], end[0] = words[0] + 1, end[0] + length

        _each_word(width, encode)
    if words[0] & 1:
        parcel[words[0] >> 1] = pair[0] >> 4
    return end[0]


def _decode(
    width: int, vacant: Array, now: BroadcastArray, before: BroadcastArray, known: int, first: int, parcel: Array
) -> int:
    """Into the slots from `first` on. Gives how many."""
    count, codes = word_at(parcel, 0), parcel[HEADER:]
    words, end = local(0), local((count * ((width + 7) >> 3) + 1) >> 1)
    for slot in range(first, first + count):

        def decode(start: int, size: int, slot: int = slot) -> None:
            code = codes[words[0] >> 1] >> ((words[0] & 1) << 2) & 15
            old = word_at(before.messages, slot * width + start) & -(before.flags[slot] & known)
            word = select(code == SILENT, word_at(vacant, start), old ^ word_at(codes, end[0]) & embed(MASKS)[code])
            move_bytes(now.messages[slot * width + start :], local(word), size)
            now.flags[slot], words[0], end[0] = code != SILENT, words[0] + 1, end[0] + embed(LENGTHS)[code]

        _each_word(width, decode)
    return count


class Packer:
    """For one way's slots. `known` says whether both nodes have those `before`, as they do if those were pulled."""

    def __init__(self, now: BroadcastArray, before: BroadcastArray, identity: Any) -> None:
        dtype = now.messages.dtype
        self.slots, self._words, self._vacant = now, -(-dtype.itemsize // 8), np.zeros(9, dtype)
        if identity is not None:
            self._vacant[0] = identity
        # The flags lie behind the messages, so a load may pass the last.
        both = [BroadcastArray(each.messages.view(np.uint8), each.flags) for each in (now, before)]
        self._gather = Kernel(_gather, Static(dtype.itemsize), both[0])
        self._encode = Kernel(_encode, Static(dtype.itemsize), *both)
        self._spread = Kernel(_spread, Static(dtype.itemsize), self._vacant.view(np.uint8), both[0])
        self._decode = Kernel(_decode, Static(dtype.itemsize), self._vacant.view(np.uint8), *both)

    def copies(self, wanted: Array) -> list[Array]:
        """A parcel of the messages. Unless all are there, also a bit for each flag, and one that ends them."""
        messages, flags = np.empty(len(wanted) * self._vacant.itemsize, np.uint8), np.empty(len(wanted) + 1, np.uint8)
        sent, flags[-1] = self._gather(wanted, len(wanted), messages, flags), 1
        return [messages[: sent * self._vacant.itemsize], flags[:0] if sent == len(wanted) else np.packbits(flags)]

    def differences(self, wanted: Array, known: bool) -> list[Array]:
        parcel = np.empty(HEADER + 9 * self._words * len(wanted) + PADDING, np.uint8)
        parcel[:HEADER].view(np.int64)[0] = len(wanted)
        end = HEADER + self._encode(int(known), wanted, len(wanted), parcel[HEADER:])
        parcel[end : end + PADDING] = 0
        return [parcel[: end + PADDING]]

    def unpack(self, frames: Sequence[Any], places: range, known: bool) -> range:
        """Into the first of these slots. Gives the rest."""
        data, first = np.frombuffer(frames[0], np.uint8), places.start
        if len(frames) == 1:
            return places[self._decode(int(known), first, data) :]
        if len(bits := np.frombuffer(frames[1], np.uint8)):
            count = 8 * len(bits) - (int(bits[-1]) & -int(bits[-1])).bit_length()
            self.slots.flags[first : first + count] = np.unpackbits(bits, count=count)
            self._spread(first, count, data)
        else:
            count = len(messages := data.view(self._vacant.dtype))
            self.slots.messages[first : first + count], self.slots.flags[first : first + count] = messages, 1
        return places[count:]

    def vacate(self, places: range) -> None:
        own = slice(places.start, places.stop)
        self.slots.messages[own], self.slots.flags[own] = self._vacant[0], 0

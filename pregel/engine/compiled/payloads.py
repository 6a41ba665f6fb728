"""Rich messages in compiled code. The engine carries a handle for each, and its blob stays where its sender wrote it.

So a broadcast is stored once. A combiner runs at the receiver, just before the vertex does, in the senders' order.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ...compiler.primitives import Array, Native, allocate, c_call, pointer
from ...compiler.runtime.lists import Tuple
from ...model.blobs import Blobs
from ..messaging import reports, superstep
from ..messaging.exchange import Exchange
from .rich import Pile, RichCodec, warm

__native__ = True

# A handle is the start of a blob, above the number of its pile: a worker's, or that of a checkpoint.
PILE_BITS, RESTORED = 9, 256
PILES = (1 << PILE_BITS) - 1
PAYLOADS_FULL = "the payloads are full"
LOOK_AHEAD, MOST_WARMED = 12, 64  # messages, and the words of each
FIRST_BYTES, SHARE_OF_MEMORY, WORDS_IN_A_PARCEL = 1 << 16, 4, 1 << 19


class RichMessages(Native):
    is_rich = True
    codec: RichCodec
    combine: Any
    worker: int
    addresses: Array  # of the piles that hold this superstep's messages
    last: Array  # the start of the last blob that was written, or -1

    def encode(self, x: Any) -> Any:
        """A message that repeats the one before shares its blob, and may then be found to be a broadcast."""
        pile, start, last = self.codec.pile, self.codec.encode(x), self.last[0]
        words = pile.at(start)[0]
        if last >= 0 and pile.at(last)[0] == words and c_call("memcmp", pile.at(last), pile.at(start), 8 * words) == 0:
            pile.take_back(start)
        else:
            self.last[0] = start
        return self.last[0] << PILE_BITS | self.worker

    def _blob(self, handle: int) -> Any:
        return pointer("int64", self.addresses[handle & PILES])[handle >> PILE_BITS :]

    def received(self, handles: Array, count: int, readable: int) -> Any:
        """The handles beyond these, up to `readable`, are those of the next vertices."""

        words = min(self._blob(handles[0])[0], MOST_WARMED) if count else 0

        def blob_at(at: int) -> Any:
            warm(self._blob(handles[min(at + LOOK_AHEAD, readable - 1)]), words)
            return self._blob(handles[at])

        items, at = allocate(count if self.combine is None else 1), 0
        if self.combine is not None:
            if count:
                items[0] = self.codec.fold(self.combine, count, blob_at)
            return Tuple(items, min(count, 1))
        while at < count:
            items[at] = self.codec.read(blob_at(at))
            at += 1
        return Tuple(items, count)


class Payloads:
    """Each worker has a pile for even supersteps and one for odd. One that outgrows its budget moves to the disk."""

    def __init__(self, exchange: Exchange) -> None:
        job, buffers = exchange.job, exchange.buffers
        self._exchange, self._worker, self._budget = exchange, job.worker, job.memory // SHARE_OF_MEMORY
        self._segments = buffers.payloads[buffers.nodes[job.worker]], buffers.spills[buffers.nodes[job.worker]]
        self._mapped: dict[tuple[int, int, int], Array] = {}  # by disk, parity and worker
        self._spilled, self._scratch = [0, 0], job.scratch
        self._incoming: dict[int, Array] = {}
        self.place, self.last = np.zeros(2, np.int64), np.full(1, -1)
        self.addresses = np.zeros(PILES + 1, np.int64)

    def pile(self, full: Any) -> Pile:
        return Pile(self.place, self._exchange.progress[superstep.PAYLOAD_BYTES :], full)

    def _words(self, key: tuple[int, int, int], size: int) -> Array:
        if key not in self._mapped or self._mapped[key].nbytes < size:
            segment = self._segments[key[0]][key[1]][key[2]]
            is_near = self._exchange.buffers.nodes[key[2]] == self._exchange.buffers.nodes[self._worker]
            if not is_near:  # only the blobs that this node needs will be there
                segment.reserve(size, sparse=segment.folder is None)
            memory = segment.map(writable=True, whole=is_near and segment.folder is None)
            self._mapped[key] = np.frombuffer(memory, np.int64, len(memory) >> 3)
        return self._mapped[key]

    def _named_by(self, handles: Array, worker: int) -> Blobs:
        """In that worker's pile of the last superstep, or in this node's copy of it."""
        disk, size = self._exchange.last_reports()[worker, [reports.SPILLED, reports.PAYLOAD_BYTES]].tolist()
        words = self._words((disk, ~self._exchange.state[superstep.SUPERSTEP] & 1, worker), size)
        return Blobs(words, handles >> PILE_BITS)

    def pack(self, handles: Array) -> Iterator[tuple[Array, Array]]:
        blobs = self._named_by(handles, self._worker)
        parcels = np.cumsum(blobs.words[blobs.starts]) // WORDS_IN_A_PARCEL
        for start, stop in itertools.pairwise([0, *(np.flatnonzero(np.diff(parcels)) + 1).tolist(), len(handles)]):
            yield handles[start:stop], blobs[start:stop].copy_to(np.empty(blobs[start:stop].size(), np.int64)).words

    def unpack(self, parcels: Iterable[tuple[int, Array, Any]]) -> None:
        """Each blob goes to the same place in a copy of its pile, so that its handle stays true."""
        for sender, handles, words in parcels:
            self._named_by(handles, sender).copy_from(np.require(np.frombuffer(words, np.int64), requirements="A"))

    def open_incoming(self) -> None:
        parity, sent = ~self._exchange.state[superstep.SUPERSTEP] & 1, self._exchange.last_reports()
        sizes = sent[:, [reports.SPILLED, reports.PAYLOAD_BYTES]].tolist()
        self._use({at: self._words((disk, parity, at), size) for at, (disk, size) in enumerate(sizes) if size})

    def _use(self, piles: dict[int, Array]) -> None:
        self._incoming = piles
        for at, words in piles.items():
            self.addresses[at] = words.ctypes.data

    def open_outgoing(self, size: int = 0) -> Array:
        parity, table = self._exchange.state[superstep.SUPERSTEP] & 1, self._exchange.table
        key = self._spilled[parity], parity, self._worker
        if size:
            self._segments[key[0]][parity][self._worker].reserve(size)
        words = self._words(key, size)
        self.place[:], self.last[0] = (words.ctypes.data, len(words)), -1
        table.words[(parity * table.workers + self._worker) * reports.WIDTH + reports.SPILLED] = key[0]
        return words

    def make_room(self) -> None:
        state, old = self._exchange.state, self.open_outgoing()
        # The vertices that have run tell how much the rest will need.
        share = min(self._exchange.inbox.size / (state[superstep.VERTEX] + 1), 8)
        size = max(int(old.nbytes * max(1.05 * share, 1.5)) & -8, FIRST_BYTES)
        parity, used = state[superstep.SUPERSTEP] & 1, state[superstep.PAYLOAD_BYTES] >> 3
        if size > self._budget and not self._spilled[parity]:
            self._spilled[parity] = 1
            self.open_outgoing(size)[:used] = old[:used]
        self.open_outgoing(size)

    def blobs(self, handles: Array) -> Blobs:
        piles, starts = handles & PILES, handles >> PILE_BITS
        order = np.argsort(piles, kind="stable")
        parts = [Blobs(words, starts[piles == at]) for at, words in sorted(self._incoming.items())]
        folder = self._scratch if sum(words.nbytes for words in self._incoming.values()) > self._budget else None
        return Blobs.joined(parts or [Blobs.of([])], folder)[np.argsort(order)]

    def restore(self, blobs: Blobs) -> Array:
        """Gives their handles."""
        self._use({RESTORED: blobs.words})
        return blobs.starts << PILE_BITS | RESTORED

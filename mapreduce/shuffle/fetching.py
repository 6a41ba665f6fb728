"""The reduce side of a shuffle of arrays, whose rows are whole 64-bit words with the key in the first."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import DTypeLike

from ..transport.arrays import Array
from ..transport.segments import Blob
from .map_output import MapOutput, chunks_by_partition
from .spills import Chunk, Spill


def on_this_node(partitions: list[list[Chunk]], folder: str | None) -> list[list[Chunk]]:
    """With remote chunks copied here. A few large transfers are much quicker than one for each read."""
    wanted: dict[Blob, list[Chunk]] = defaultdict(list)
    for chunk in (chunk for chunks in partitions for chunk in chunks if chunk.blob.remote):
        wanted[chunk.blob].append(chunk)
    copies = {}
    for blob, chunks in wanted.items():
        copy, at = Blob(folder), 0
        extents: list[list[int]] = []
        for chunk in sorted(chunks, key=lambda chunk: chunk.offset):
            if extents and sum(extents[-1]) == chunk.offset:
                extents[-1][1] += chunk.size
            else:
                extents.append([chunk.offset, chunk.size])
            copies[chunk], at = chunk._replace(blob=copy, offset=at), at + chunk.size
        for piece in blob.remote.stream(extents):
            copy.append(piece)
    return [[copies.get(chunk, chunk) for chunk in chunks] for chunks in partitions] if copies else partitions


def fetch(chunks: Sequence[Chunk], dtype: DTypeLike) -> Array:
    rows = np.empty(sum(chunk.rows for chunk in chunks), dtype)
    data, filled = rows.view(np.uint8).data, 0
    for chunk in chunks:
        chunk.read_into(data[filled : filled + chunk.size])
        filled += chunk.size
    return rows


def fetch_in_ranges(chunks: Sequence[Chunk], dtype: DTypeLike, most: int, folder: str | None) -> Iterator[Array]:
    """About `most` rows at a time, in rising ranges of their keys. If there are more, they are shuffled again."""
    count = sum(chunk.rows for chunk in chunks)
    if count <= most:
        yield fetch(chunks, dtype)
        return

    def keyed() -> Iterator[tuple[Array, Array]]:
        for rows in (fetch([chunk], dtype) for chunk in chunks):
            yield rows, rows[rows.dtype.names[0]] if rows.dtype.names else rows

    ranges = 2 * count // most
    sample = np.sort(np.concatenate([keys[:: most // 256].copy() for _, keys in keyed()]))
    bounds, dealt = sample[len(sample) * np.arange(1, ranges) // ranges], MapOutput(ranges, Spill(folder))
    for rows, keys in keyed():
        places = np.searchsorted(bounds, keys, "right")
        dealt.deal(rows[np.argsort(places, kind="stable")], np.bincount(places))
    for own in chunks_by_partition([dealt], 0, ranges):
        yield fetch(own, dtype)

"""A digest of a graph, which is the same however the graph is partitioned."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
import xxhash

from mapreduce.toolkit.data import SharedArray
from mapreduce.toolkit.running import Execution, run_stage

from .attributes import Attribute, Column
from .ids import Ids
from .partitions import Partition, block_shift


def _block_digests(part: Partition, num_vertices: int) -> bytes:
    """Sixteen bytes for the out-edges of each block of vertices."""
    part.verify()
    starts, *arrays = (array.view() for array in part.outward.arrays())
    size, digests = 1 << block_shift(num_vertices), []
    for first in range(0, part.last - part.first, size):
        own = starts[first : first + size + 1]
        digest = xxhash.xxh3_128(np.diff(own).data)
        for array in arrays:
            digest.update(array[own[0] : own[-1]].data)
        digests.append(digest.digest())
    return b"".join(digests)


def _array_digest(array: SharedArray) -> bytes:
    digest = xxhash.xxh3_128()
    for piece in array.pieces():
        digest.update(piece.data)
    return digest.digest()


def with_attributes(digest: str, of_edges: Sequence[Attribute], of_vertices: Sequence[Column]) -> str:
    """The edges' codes are in the digest already. That of a graph with no attributes stays as it is."""
    if not (of_edges or of_vertices):
        return digest
    whole = xxhash.xxh3_128(f"{digest} {len(of_edges)}".encode())
    for attribute in (*of_edges, *(column.attribute for column in of_vertices)):
        whole.update(repr(attribute.facts()).encode())
        for array in attribute.texts.arrays() if attribute.texts is not None else ():
            for piece in array.pieces():
                whole.update(piece.data)
    for piece in (piece for column in of_vertices for piece in column.codes.pieces()):
        whole.update(piece.data)
    return whole.hexdigest()


def digest_on(execution: Execution | None, ids: Ids, partitions: list[Partition], directed: bool) -> str:
    """With no execution, in this process."""
    tasks = [(part, len(ids)) for part in partitions]
    if execution is None:
        blocks = list(itertools.starmap(_block_digests, tasks))
    else:
        blocks = run_stage(execution, "Taking a checksum", _block_digests, tasks)
    if execution and ids.stay_on_nodes:
        of_ids = run_stage(execution, "Taking a checksum", _array_digest, [(array,) for array in ids.arrays()])
    else:
        of_ids = list(map(_array_digest, ids.arrays()))
    return xxhash.xxh3_128_hexdigest(b"".join((*of_ids, *blocks, bytes([directed]))))

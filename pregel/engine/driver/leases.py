"""Tells worker processes what they may keep from one run for the next, and when to let it go."""

from __future__ import annotations

import os
import secrets
import weakref
from typing import Any

from mapreduce.toolkit.data import Segment

from ...compiler.fingerprint import fingerprint
from ...model.program import Definition
from ...storage.partitions import Partition
from ..compiled.spares import MOST_KEPT
from ..protocol import Lease

_held: dict[tuple[int, int], tuple[Any, Lease, Any]] = {}  # oldest first


def lease_for(partition: Partition, definition: Definition, on_cluster: Any) -> Lease:
    """It ends when the edges or the program go, or when anything that the program reaches has changed.

    On a cluster, the last argument is whatever else the workers' buffers are bound to.
    """
    key = id(partition.outward), id(definition)
    digest = fingerprint(definition.compute, definition.combine), on_cluster
    before, lease, holders = _held.pop(key, (None, None, None))
    if lease is None or before != digest:
        theirs, ours = (None, None) if on_cluster else map(Segment, os.pipe())
        watches = [weakref.ref(each, lambda _: _held.pop(key, None)) for each in (partition.outward, definition)]
        lease, holders = Lease(secrets.token_hex(8), theirs), (ours, watches)
    _held[key] = digest, lease, holders
    for old in list(_held.copy())[:-MOST_KEPT]:
        _held.pop(old, None)
    return lease

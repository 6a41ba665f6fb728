"""`v.random()`: a hash of the seed, the vertex's id, the superstep and the call's number.

Steele, Lea and Flood, "Fast Splittable Pseudorandom Number Generators", OOPSLA 2014, gives the mixing.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import xxhash

from ..compiler.primitives import Array
from ..storage.ids import Ids

__native__ = True

NEEDS_KEYS = "draws random numbers"  # a note
GOLDEN, FIRST, SECOND = -0x61C8864680B583EB, -0x40A7B892E31B1A47, -0x6B2FB644ECCEEE15


def vertex_keys(ids: Ids, first: int, last: int, seed: int) -> Array:
    salt = xxhash.xxh3_64_intdigest(hex(seed).encode())
    ids = ids.part(first, last)
    if not ids.is_text:
        return ids.numbers ^ np.uint64(salt).view(np.int64)
    hashes = (xxhash.xxh3_64_intdigest(ids[at].encode(), salt) for at in range(len(ids)))
    return np.fromiter(hashes, np.uint64, last - first).view(np.int64)


def _fold(x: int, shift: int) -> Any:
    return x ^ (x >> shift & (1 << 64 - shift) - 1)


def _mix(x: int) -> Any:
    return _fold(_fold(_fold(x, 30) * FIRST, 27) * SECOND, 31)


def draw(key: int, superstep: int, call: int) -> Any:
    """The low 64 bits are the same whether integers wrap, as in native code, or grow, as in Python."""
    return (_mix(_mix(_mix(key) + (superstep + 1) * GOLDEN) + (call + 1) * GOLDEN) >> 11 & (1 << 53) - 1) * 2.0**-53

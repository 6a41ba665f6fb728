"""A digest of everything that compiling a function can read, so that a cached result is never stale."""

from __future__ import annotations

import builtins
import functools
import os
import secrets
import sys
from types import FunctionType
from typing import Any

import numpy as np
import xxhash

import mapreduce
from mapreduce.toolkit.dependencies import SelectiveWalk, Walk, located_bytecode

from .primitives import Native
from .types import ATOMS, Const, Pointer, Product, Scalar

PACKAGES = os.path.dirname(os.path.dirname(__file__)), os.path.dirname(mapreduce.__file__)


@functools.cache
def _own_source() -> bytes:
    """Native code, the constants that it imports and the compiler itself are covered once, as text."""
    digest = xxhash.xxh3_128(f"{sys.version} {np.__version__}".encode())
    for folder, below, names in (entry for package in PACKAGES for entry in os.walk(package, followlinks=True)):
        below[:] = sorted(set(below) - {"__pycache__"})
        for name in sorted(name for name in names if name.endswith(".py")):
            with open(f"{folder}/{name}", "rb", buffering=0) as file:
                digest.update(file.read())
    return digest.digest()


def fingerprint(*roots: Any) -> str:
    """If something within reach cannot be described, the digest is one that never comes again."""
    objects: list[Any] = []
    digest = xxhash.xxh3_128(_own_source())
    digest.update(_spelled(roots, objects).encode(errors="surrogatepass"))
    if objects:
        selective = SelectiveWalk(_is_own_source)
        digest.update(_summary(selective, objects))
        if selective.runs_code and not selective.has_failed:
            digest.update(_summary(whole := Walk(), objects))
        if selective.has_failed or (selective.runs_code and whole.unknown):
            return secrets.token_hex(16)
    return digest.hexdigest()


def _summary(walk: Walk, objects: list[Any]) -> bytes:
    digest = walk.add("", tuple(objects))
    walk.finish()
    return (digest + walk.summary(located_bytecode)).encode()


def _is_own_source(definition: Any) -> bool:
    if isinstance(definition, type):
        return issubclass(definition, Native) or vars(builtins).get(definition.__name__) is definition
    return definition.__globals__.get("__native__") is True


def _spelled(item: Any, objects: list[Any]) -> str:
    """A signature has hundreds of parts, of which few need the walk. Those are added to `objects`."""
    cls = type(item)
    if cls is Pointer:
        return _pointer(item.dtype, item.stride)
    if cls is Product:
        parts = [each.python.__name__ if type(each) is Scalar else _spelled(each, objects) for each in item.items]
        return f"{_own_name(item.kind) or _spelled(item.kind, objects)}<{','.join(parts)}>"
    if cls is tuple:
        return f"({','.join([_spelled(each, objects) for each in item])})"
    if cls is Const:
        return "=" + _spelled(item.value, objects)
    if cls in ATOMS:
        return hex(item) if cls is int else repr(item)
    if cls is Scalar:
        return item.python.__name__
    if (cls is FunctionType or cls is type) and _is_own_source(item):
        return f"{item.__module__}:{item.__qualname__}"
    objects.append(item)
    return "?"


@functools.lru_cache(256)
def _own_name(kind: type) -> str | None:
    return f"{kind.__module__}:{kind.__qualname__}" if _is_own_source(kind) else None


@functools.lru_cache(256)
def _pointer(dtype: np.dtype[Any], stride: int) -> str:
    return f"*{dtype.descr}/{stride}"

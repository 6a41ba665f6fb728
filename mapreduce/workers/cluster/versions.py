"""What must be the same on every node, for pickles to load and for results to have the same bits."""

from __future__ import annotations

import functools
import importlib.metadata
import sys
from pathlib import Path

import xxhash

PACKAGES = ("cloudpickle", "llvmlite", "msgpack", "numpy", "polars", "pyarrow", "pyzmq")


@functools.cache
def versions() -> dict[str, str]:
    """This project is installed from a path or from git, so its source tells more than its number."""
    root, digest = Path(__file__).parents[3], xxhash.xxh3_64()
    for path in sorted(path for package in ("mapreduce", "pregel") for path in (root / package).rglob("*.py")):
        digest.update(path.read_bytes())
    own = {"Python": "{}.{}".format(*sys.version_info), "pregel": f"source {digest.hexdigest()[:8]}"}
    return own | {name: importlib.metadata.version(name) for name in PACKAGES}

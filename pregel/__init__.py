"""Vertex programs in plain Python, compiled and run across worker processes."""

import importlib
from typing import TYPE_CHECKING, Any

from mapreduce.errors import Error, InputError, ProgramError

if TYPE_CHECKING:
    from . import algorithms
    from .definition import program
    from .engine.supersteps import run
    from .graph import Graph
    from .loading.files import read
    from .result import Result
    from .schema import Id
    from .vertex import Vertex

__all__ = [
    "Error",
    "Graph",
    "Id",
    "InputError",
    "ProgramError",
    "Result",
    "Vertex",
    "algorithms",
    "program",
    "read",
    "run",
]

# Loaded on first use, so that `pregel --help` and a starting worker pay for none of it.
_HOMES = {
    "Graph": "graph",
    "Id": "schema",
    "Result": "result",
    "Vertex": "vertex",
    "program": "definition",
    "read": "loading.files",
    "run": "engine.supersteps",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "algorithms":
            return importlib.import_module(".algorithms", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module 'pregel' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]


def __dir__() -> list[str]:
    return __all__

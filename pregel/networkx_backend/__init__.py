"""What networkx loads for ``backend="pregel"``.

Each function has networkx's name and arguments, and raises `NotImplementedError` for a call that it cannot answer
exactly. networkx asks here about every call once pregel has priority, so nothing heavy is imported until one is taken.
"""

import importlib
import inspect
from collections.abc import Callable
from typing import Any

from _nx_pregel import FUNCTIONS
from mapreduce.errors import InputError

from .choosing import should_run

__all__ = ["can_run", "convert_from_nx", "convert_to_nx", "should_run"]


def convert_from_nx(graph: Any, *arguments: Any, **keywords: Any) -> Any:
    """Each function converts what it needs, in `converting`."""
    return graph


def convert_to_nx(result: Any, *, name: str | None = None) -> Any:
    return result


def can_run(name: str, arguments: Any, keywords: Any) -> bool:
    return name in FUNCTIONS


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in FUNCTIONS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def call(G: Any, *arguments: Any, **keywords: Any) -> Any:
        # networkx would keep what `convert_from_nx` gave, and warn on the next call that its weights may be stale.
        (getattr(G, "__networkx_cache__", None) or {}).get("backends", {}).pop("pregel", None)
        function = getattr(importlib.import_module(f"{__name__}.{FUNCTIONS[name].module}"), name)
        try:
            inspect.signature(function).bind(G, *arguments, **keywords)
        except TypeError as error:  # such as an argument that a later networkx added
            raise NotImplementedError(f"pregel's {name} {error}") from None
        try:
            return function(G, *arguments, **keywords)
        except InputError as error:
            raise NotImplementedError(str(error)) from error

    return call

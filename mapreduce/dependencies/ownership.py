"""Tells the user's own code from that of Python, of installed libraries, and of these packages."""

from __future__ import annotations

import functools
import sys
from collections import defaultdict
from collections.abc import Iterable
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import Any

from ..errors import is_library, is_own

SCRIPTS = ("__main__", "__script__")  # which a worker must never run


@functools.cache
def is_users_file(filename: str) -> bool:
    return not is_library(filename) and not is_own(filename)


def is_users_module(module: Any) -> bool:
    if not isinstance(module, ModuleType):
        return False
    namespace = vars(module)
    if isinstance(filename := namespace.get("__file__"), str):
        return is_users_file(filename)
    if spec := namespace.get("__spec__"):  # built in, or a folder with no `__init__.py`
        return is_users_spec(spec)
    return "." not in module.__name__ or module.__name__ not in sys.modules  # made by hand


def is_users_spec(spec: ModuleSpec) -> bool:
    places = [spec.origin] if spec.has_location else list(spec.submodule_search_locations or ())
    return bool(places) and all(is_users_file(str(place)) for place in places)


def is_users_name(module: str | None) -> bool:
    """Of the module that a function or a class says it is from."""
    if module in SCRIPTS or module not in sys.modules:
        return True
    filename = getattr(sys.modules[module], "__file__", None)
    return bool(filename) and is_users_file(str(filename))


def is_users_function(function: FunctionType) -> bool:
    return is_users_file(function.__code__.co_filename) and is_users_file(function.__globals__.get("__file__") or "")


def is_written_in_python(cls: type) -> bool:
    on_the_heap, immutable = 1 << 9, 1 << 8
    return cls.__flags__ & (on_the_heap | immutable) == on_the_heap


def is_users_class(cls: type) -> bool:
    if not is_written_in_python(cls):
        return False
    if cls.__module__ in ("builtins", "types", "abc"):  # where a class that a call makes may seem to be from
        return not is_found_by_name(cls)
    return is_users_name(cls.__module__) or is_users_module(sys.modules[cls.__module__])


def is_found_by_name(obj: Any) -> bool:
    found: Any = sys.modules.get(obj.__module__)
    for name in obj.__qualname__.split("."):
        found = getattr(found, name, None)
    return getattr(found, "__func__", found) is obj


def name_of(definition: Any) -> str:
    """Of a class or a function, which is the same however its script was started."""
    module = definition.__module__
    return f"{SCRIPTS[0] if module in SCRIPTS else module}:{definition.__qualname__}"


def by_name(definitions: Iterable[Any]) -> dict[str, Any]:
    """Those that their names identify."""
    found: dict[str, dict[int, Any]] = defaultdict(dict)
    for each in definitions:
        found[name_of(each)][id(each)] = each
    unique = {name: next(iter(namesakes.values())) for name, namesakes in found.items() if len(namesakes) == 1}
    return {name: each for name, each in unique.items() if isinstance(each, type) or "<" not in name}

"""The one pickler of the user's code. It copies the code as it is in this process, whatever its files now say."""

from __future__ import annotations

import enum
import functools
import linecache
import marshal
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from ..dependencies.members import CACHED, added_attributes, is_dispatcher
from ..dependencies.modules import loaded_modules
from ..dependencies.ownership import SCRIPTS, is_found_by_name, is_users_file, is_users_module, is_users_name
from ..dependencies.references import imported_names, indirect_globals, references
from ..imports.annotations import readable_annotations
from . import copies
from .importing import is_from_text, is_worker

NAMING = ("__name__", "__qualname__", "__module__", "__doc__")
OF_THE_IMPORT = ("__builtins__", "__loader__", "__spec__", "__cached__", "__warningregistry__", "__annotate__")
_registry_lock = Lock()


class _Call:
    """Unpickles as the result of a call, made once however often it is referred to."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


@contextmanager
def modules_by_value() -> Iterator[None]:
    """Within this, what the user's modules define is copied, as a script's own functions always are."""
    with _registry_lock:
        registered = cloudpickle.list_registry_pickle_by_value()
        named = loaded_modules() | {name: sys.modules[name] for name in SCRIPTS[1:] if name in sys.modules}
        modules = [each for name, each in named.items() if name not in registered and not is_from_text(each)]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            yield
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


class CodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Adds what cloudpickle leaves out, and notes what the functions that it copies may import."""

    def __init__(self, file: Any, copies_modules: bool = True) -> None:
        super().__init__(file)
        self.imported: dict[str, None] = {}
        self.computes_imports = False
        self.sealed_code: list[bytes] = []  # Polars pickles the functions in an expression itself
        self.namespaces: dict[int, tuple[dict[str, Any], _Call, _Call]] = {}
        self._copies_modules = copies_modules

    def note_imports(self, code: CodeType, namespace: dict[str, Any]) -> None:
        self.imported |= dict.fromkeys(imported_names(code, namespace))
        self.computes_imports |= references(code).any_module

    def reducer_override(self, obj: Any) -> Any:
        cls = type(obj)
        if cls is CodeType:  # it keeps its file's name, which cloudpickle would drop, and a notebook cell's text
            cached = linecache.cache.get(obj.co_filename, ())
            in_no_file = len(cached) == 4 and cached[1] is None
            return copies.code, (marshal.dumps(obj), cached if in_no_file else None)
        if cls is FunctionType:
            return self._function(obj)
        if cls is ModuleType:
            return self._module(obj)
        if cls is CACHED and _is_copied(obj):  # it would go by name, which a worker lacks
            return copies.cached, (obj.__wrapped__, obj.cache_parameters()), added_attributes(obj)
        if hasattr(cls, "_for_workers"):
            return obj._for_workers()
        if cls is functools.cached_property:
            return cls, (obj.func,), {"attrname": obj.attrname}  # without its lock
        if cls is functools.singledispatchmethod:
            return cls, (obj.func,), (dict(obj.dispatcher.registry), {}), None, None, copies.fill_dispatcher
        if (polars := sys.modules.get("polars")) and isinstance(obj, polars.Expr):
            data = pickle.dumps(obj)
            self.sealed_code += [data] if b"cloudpickle" in data else []
        reduced = super().reducer_override(obj)
        if issubclass(cls, type) and reduced is not NotImplemented and len(reduced) == 6:
            make, arguments, state, _, _, fill = reduced
            copies.travelled.setdefault(obj, set(vars(obj)))
            members = obj.__members__ if issubclass(obj, enum.Enum) else {}
            of_members = {name: added_attributes(member) for name, member in members.items()}
            return make, arguments, (fill, state, of_members, not is_worker()), None, None, copies.fill_class
        return reduced

    def _function(self, function: Any) -> Any:
        with readable_annotations(function):
            reduced = super().reducer_override(function)
        if reduced is NotImplemented:
            return reduced
        if is_dispatcher(function):
            attributes = {name: getattr(function, name) for name in NAMING} | added_attributes(function)
            registry = dict(attributes.pop("registry"))
            return copies.dispatcher, (), (registry, attributes), None, None, copies.fill_dispatcher
        make, arguments, state, _, _, fill = reduced
        more_globals = {}
        if is_users_file(function.__code__.co_filename):
            self.note_imports(function.__code__, function.__globals__)
            if references(function.__code__).any_global:
                self.imported[function.__module__] = None  # it may look itself up in `sys.modules`
            more_globals = indirect_globals(function)
        _, _, namespace = self._namespace(function.__globals__)
        arguments = tuple(namespace if type(each) is dict else each for each in arguments)
        return make, arguments, (fill, state, more_globals), None, None, copies.fill_function

    def _namespace(self, members: dict[str, Any]) -> tuple[dict[str, Any], _Call, _Call]:
        """A module's copy and its functions share their globals, so that each sees what another assigns."""
        if id(members) not in self.namespaces:
            basics = {name: members[name] for name in ("__name__", "__package__", "__file__") if name in members}
            module = _Call(copies.module, basics)
            self.namespaces[id(members)] = members, module, _Call(vars, module)
        return self.namespaces[id(members)]

    def _module(self, module: ModuleType) -> Any:
        is_python = (vars(module).get("__file__") or ".py").endswith(".py") and module.__name__ != "__main__"
        if not (self._copies_modules and is_python and is_users_module(module)) or is_from_text(module):
            return NotImplemented
        members = {name: value for name, value in vars(module).items() if name not in OF_THE_IMPORT}
        if "__path__" in members:
            members["__path__"] = list(members["__path__"])
        return copies.same, (self._namespace(vars(module))[1],), members, None, None, copies.fill_module


def _is_copied(wrapper: Any) -> bool:
    """Unless a library has it under its name."""
    return not hasattr(wrapper, "__qualname__") or is_users_name(wrapper.__module__) or not is_found_by_name(wrapper)

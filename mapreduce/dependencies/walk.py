"""Digests of everything that some code and data can reach. They hold from one process to the next.

The walk has two rounds. The first follows *direct* references: globals, closures, defaults, a class's methods and
public members, and what pickling tells of an object. Checkpoints of the first release hold exactly these digests, so
they must not change. The second round takes in all the rest, and whatever that refers to in turn.
"""

from __future__ import annotations

import copyreg
import dis
import functools
import importlib
import inspect
import os
import pickle
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import xxhash

from . import members
from .modules import find_users_module
from .ownership import (
    is_found_by_name,
    is_users_class,
    is_users_file,
    is_users_function,
    is_users_module,
    is_users_name,
    is_written_in_python,
)
from .references import captured, imported_names, indirect_globals, is_special, references

ATOMS = {type(None), bool, int, float, complex, str, bytes, range, type(...)}
DEFINITIONS = (type, FunctionType)
PICKLING_METHODS = ("__reduce_ex__", "__reduce__", "__getstate__")
# The first round describes a cycle anew from each way into it, which would never end in a dense web of objects.
MOST_RETRACED = 100_000
CodeDigest = Callable[[FunctionType], str]


def _hash(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode())


@dataclass
class InPieces:
    """Has the digest of the array that these would make."""

    dtype: np.dtype[Any]
    size: int
    pieces: Iterable[Any]


class Fact(NamedTuple):
    label: str  # what an error calls it
    value: str | FunctionType  # the digest of some data, or a function that stands for its code alone
    links: Any  # a digest has only the names of functions and classes; this tells namesakes apart
    is_direct: bool
    counts: bool  # in the summary; if not, the second round tells the same in a way that holds on any Python


class _Described(NamedTuple):
    digest: str
    links: list[Any]
    has_cycle: bool
    obj: Any  # kept alive, so that no other object gets its id


class _Namespace(NamedTuple):
    """Of which only those members count that some code mentions, unless some code computes a name."""

    label: str
    number: int
    members: Mapping[str, Any]
    is_users: bool
    taken: set[str]


class Walk:
    """`add` the roots, `finish`, and then take the `summary`, or the `entries` that can name a difference.

    A library's code, and our own, count by name. A module of the user's that a function imports is imported now.
    What cannot be described is listed in `unknown`, and has to be taken as changed.
    """

    def __init__(
        self,
        own_digests: Mapping[type, Callable[[Any], str]] | None = None,
        admits: Callable[[str, Any], bool] | None = None,
    ) -> None:
        """`own_digests` describe the objects of some classes. `admits(label, value)` may leave variables out."""
        self._own_digests, self._admits = own_digests or {}, admits
        self.facts: list[Fact] = []
        self.definitions: list[tuple[Any, bool]] = []  # the user's classes and functions, and whether each is direct
        self.unknown: dict[str, str] = {}  # for a label, what it is that cannot be described
        self.has_failed = False  # to read some data to its end
        self._is_direct, self._counts, self._is_lenient, self._label = True, True, False, ""
        self._waiting: deque[Callable[[], None]] = deque()
        self._postponed: list[Callable[[], None]] = []
        self._numbers: dict[int, tuple[int, Any]] = {}
        self._described: dict[int, _Described] = {}
        self._open: dict[int, int] = {}
        self._links: list[Any] = []
        self._cycles = self._retraced = 0
        self._namespaces: list[_Namespace] = []
        self._left_out: list[tuple[str, Any]] = []
        self._mentions: set[str] = {"__getattr__"}
        self._any_attribute = False

    def add(self, label: str, root: Any) -> str:
        """Gives the root's own digest, which the summary leaves to the caller."""
        digest = self._describe(label, root)
        self.facts.append(Fact(label, "", self._links, False, True))
        return digest

    def finish_direct(self) -> None:
        while self._waiting:
            self._waiting.popleft()()

    def finish(self) -> None:
        self.finish_direct()
        self._is_direct = False
        while True:
            before = len(self.facts)
            self._waiting += self._postponed
            self._postponed.clear()
            self.finish_direct()
            self._follow_mentions()
            if len(self.facts) == before and not self._postponed:
                if not self._left_out:
                    return
                self._follow_left_out()

    def summary(self, code: CodeDigest) -> str:
        listed = [
            (label, value if isinstance(value, str) else code(value), links)
            for label, value, links, _, counts in self.facts
            if counts
        ]
        return xxhash.xxh3_128_hexdigest(ascii(listed).encode())

    def _describe(self, label: str, value: Any) -> str:
        self._label, self._links = label, []
        try:
            return self.digest(value)
        except Exception as error:
            cause = "nested too deeply" if isinstance(error, RecursionError) else f"unreadable ({type(error).__name__})"
            self._give_up(f"data that is {cause}")
            self.has_failed = True
            return "unknown"

    def _give_up(self, what: str) -> None:
        if not self._is_lenient:
            self.unknown.setdefault(self._label, what)

    def _note(self, label: str, value: Any, owner: int | None = None) -> None:
        if self._admits and not self._admits(label, value):
            return
        digest = self._describe(label, value)
        self.facts.append(Fact(label, digest, (owner, self._links), self._is_direct, self._counts))

    def _note_later(self, label: str, value: Any, owner: int) -> None:
        self._postponed.append(partial(self._note, label, value, owner))

    def _link(self, obj: Any) -> tuple[int, bool]:
        """Its number in the order of the walk, and whether this is the first that is seen of it."""
        count = len(self._numbers)
        number, _ = self._numbers.setdefault(id(obj), (count, obj))
        self._links.append(number)
        return number, number == count

    # Data

    def digest(self, obj: Any) -> str:
        cls: Any = np.ndarray if type(obj) is InPieces else type(obj)
        key = id(obj)
        if cls in ATOMS:
            return _hash(hex(obj) if cls is int else ascii(obj))
        if isinstance(obj, DEFINITIONS):
            return self._definition(obj)
        if key in self._open:
            self._cycles += 1
            return f"cycle {len(self._open) - self._open[key]}"
        if known := self._described.get(key):
            self._retraced += known.has_cycle
            if not (known.has_cycle and self._retraces()):
                self._links += known.links
                return known.digest
        self._open[key], start, cycles = len(self._open), len(self._links), self._cycles
        try:
            digest = _hash(" ".join([_BUILT_IN.get(cls) or self.digest(cls), *self._contents(obj)]))
        finally:
            del self._open[key]
        if len(self._links) > start + 1:
            self._links[start:] = [_hash(str(self._links[start:]))]
        self._described[key] = _Described(digest, self._links[start:], self._cycles > cycles, obj)
        return digest

    def _retraces(self) -> bool:
        return self._is_direct and self._retraced < MOST_RETRACED

    def _contents(self, obj: Any) -> Iterable[str]:
        cls = type(obj)
        if cls is tuple or cls is list:
            if len(obj) > 16 and set(map(type, obj)) <= ATOMS:
                with suppress(ValueError):  # Python refuses to print a huge integer
                    return [ascii(obj)]
            return list(map(self.digest, obj))
        if cls is dict:
            return self.digest(list(obj)), self.digest(list(obj.values()))
        if cls is InPieces:
            whole = xxhash.xxh3_64()
            for piece in obj.pieces:
                whole.update(piece.tobytes())
            return str((obj.dtype.descr, (obj.size,))), whole.hexdigest()
        if isinstance(obj, CodeType):
            return [_bytecode(obj, ())]
        if isinstance(obj, ModuleType):
            self._module(obj)
            return [obj.__name__]
        if isinstance(obj, set | frozenset | np.ndarray | np.generic | os.PathLike):
            if isinstance(obj, np.ndarray) and cls is not np.ndarray and not isinstance(obj, np.memmap):
                self._beside(obj, (np.asarray(obj), members.added_attributes(obj)))  # a mask, say
            elif is_users_class(cls):
                self._beside(obj, members.added_attributes(obj))
            return self._plain_contents(obj)
        for kind, digest in self._own_digests.items():
            if isinstance(obj, kind):
                return [digest(obj)]
        return [] if obj is os.environ else [self._state(obj)]

    def _plain_contents(self, obj: Any) -> Iterable[str]:
        if isinstance(obj, set | frozenset):
            is_plain = set(map(type, obj)) <= ATOMS
            return sorted(map(self.digest, obj if is_plain else sorted(obj, key=_outline)))
        if isinstance(obj, os.PathLike):
            return [self.digest(os.fspath(obj))]
        data = self.digest(obj.tolist()) if obj.dtype.hasobject else xxhash.xxh3_64_hexdigest(obj.tobytes())
        return str((obj.dtype.descr, obj.shape)), data

    def _beside(self, obj: Any, parts: Any) -> None:
        """Notes what the object's digest leaves out."""
        number, _ = self._link(obj)
        self._note_later(self._label, parts, number)

    def _state(self, obj: Any) -> str:
        cls, parts = type(obj), members.wrapped_parts(obj)
        try:
            state: Any = copyreg.dispatch_table[cls](obj) if cls in copyreg.dispatch_table else obj.__reduce_ex__(4)
        except RecursionError:
            raise
        except Exception:  # a lock or a file, say
            state = ""
        if parts:
            state = state if self._is_direct else ""  # the rest is a lock or a cache, on some versions of Python
            is_open = cls is members.CACHED or is_users_class(cls)
            self._beside(obj, (parts, members.added_attributes(obj) if is_open else {}))
        elif is_users_class(cls):
            if not state:
                self._beside(obj, members.added_attributes(obj))
                if not all(map(is_written_in_python, cls.__mro__[:-1])):
                    self._give_up(f"a {cls.__name__}")
            elif any(getattr(cls, name) is not getattr(object, name) for name in PICKLING_METHODS):
                self._left_out.append((self._label, obj))
                self._link(obj)
        elif hasattr(cls, "_stored_contents"):  # ours, whose pickle names a folder
            self._beside(obj, obj._stored_contents)
        elif isinstance(state, str) and not members.is_inert(obj):
            if state and _can_pickle(obj):
                self._links.append(members.home_of(obj))
            else:
                self._give_up(f"a {cls.__module__}.{cls.__qualname__}".replace("builtins.", ""))
        if isinstance(state, str):
            return self.digest((state, getattr(obj, "__wrapped__", None)))
        return self.digest(
            [list(part) if at > 2 and isinstance(part, Iterator) else part for at, part in enumerate(state)]
        )

    def _follow_left_out(self) -> None:
        """Attributes that a class keeps out of its pickles. A connection there is opened anew, and is no obstacle."""
        left_out, self._left_out, self._is_lenient = self._left_out, [], True
        for label, obj in left_out:
            self._note(label, members.added_attributes(obj), self._numbers[id(obj)][0])
        self._is_lenient = False

    # Modules

    def _module(self, module: ModuleType) -> None:
        if is_users_module(module):
            number, _ = self._link(module)
            self._watch(module.__name__, number, vars(module), True)
            if (filename := vars(module).get("__file__")) and filename.endswith((".so", ".pyd")):
                self._note_later(module.__name__, Path(filename).read_bytes(), number)

    def _watch(self, label: str, number: int, namespace: Mapping[str, Any], is_users: bool) -> None:
        self._namespaces.append(_Namespace(label, number, namespace, is_users, set()))

    def _follow_mentions(self) -> None:
        for label, number, namespace, is_users, taken in self._namespaces:
            names = self._mentions.intersection(namespace)
            if self._any_attribute and is_users:
                names.update(name for name, value in namespace.items() if _is_users_member(name, value))
            elif not is_users:
                names.discard("__getattr__")
            for name in sorted(names - taken):
                taken.add(name)
                self._note(f"{label}.{name}", namespace[name], number)
            self.finish_direct()

    def _imports(self, function: FunctionType, number: int) -> None:
        for name in imported_names(function.__code__, function.__globals__):
            if name not in sys.modules and find_users_module(name):
                with suppress(Exception, SystemExit):  # as it will for the function, which may expect that
                    importlib.import_module(name)
            if is_users_module(sys.modules.get(name)):
                self._note(name, sys.modules[name], number)
        if references(function.__code__).any_module:
            self._label = function.__name__
            self._give_up("an import by a computed name")

    # Functions and classes

    def _definition(self, obj: Any) -> str:
        if is_users_name(obj.__module__):
            self._enter(obj, self._waiting)
            return obj.__name__
        if is_users_class(obj) if isinstance(obj, type) else is_users_function(obj):
            self._enter(obj, self._postponed)  # it goes by a library's name, as one under `functools.wraps` may
        elif isinstance(obj, FunctionType) and not is_found_by_name(obj):
            number, is_new = self._link(obj)
            if is_new:
                self._postponed.append(partial(self._made_by_a_library, obj, number))
        return f"{obj.__module__.partition('.')[0]}:{obj.__qualname__}"

    def _enter(self, obj: Any, queue: deque[Callable[[], None]] | list[Callable[[], None]]) -> None:
        number, is_new = self._link(obj)
        if is_new:
            queue.append(partial(self._class if isinstance(obj, type) else self._function, obj, number))

    def _function(self, function: FunctionType, number: int) -> None:
        self.definitions.append((function, self._is_direct))
        if is_users_file(function.__code__.co_filename):
            self._code_and_names(function, number)
            self._postponed.append(partial(self._rest_of_function, function, number))
            return
        if self._is_direct:
            self._counts = False
            self._code_and_names(function, number)
            self._counts = True
        self._postponed.append(partial(self._made_by_a_library, function, number))

    def _code_and_names(self, function: FunctionType, number: int) -> None:
        label, found, namespace = function.__name__, references(function.__code__), function.__globals__
        self.facts.append(Fact(label, function, number, self._is_direct, self._counts))
        self._note(f"the defaults of {label}", (function.__defaults__, function.__kwdefaults__))
        reached = {name: namespace[name] for name in found.globals if name in namespace} | captured(function)
        for name in sorted(reached):
            self._note_variable(name, reached[name], found.mentions)

    def _note_variable(self, label: str, value: Any, mentioned: Set[str]) -> None:
        self._note(label, value)
        if isinstance(value, ModuleType) and self._is_direct and is_users_name(value.__name__):
            for name in sorted(mentioned & vars(value).keys()):
                self._note_variable(f"{label}.{name}", vars(value)[name], mentioned - {name})

    def _rest_of_function(self, function: FunctionType, number: int) -> None:
        found = references(function.__code__)
        self._mentions |= found.mentions
        self._any_attribute |= found.any_attribute
        for name, value in indirect_globals(function).items():
            self._note(name, value, number)
        for name, value in members.added_attributes(function).items():
            self._note(f"{function.__name__}.{name}", value, number)
        self._imports(function, number)

    def _made_by_a_library(self, function: FunctionType, number: int) -> None:
        """Its code counts by name, but it was made from something, such as the function that it wraps."""
        held = () if function.__code__ in members.DISPATCHING else (captured(function), function.__defaults__)
        maker = function.__code__.co_qualname
        self._note(function.__name__, (maker, held, members.added_attributes(function)), number)

    def _class(self, cls: type, number: int) -> None:
        self.definitions.append((cls, self._is_direct))
        self._note(f"the bases of {cls.__name__}", cls.__bases__, number)
        for name, member in list(vars(cls).items()) if self._is_direct else ():
            member = member.func if isinstance(member, cached_property) else member
            member = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
            is_public = not name.startswith("_") and name not in getattr(cls, "_fields", ())
            is_method = isinstance(member, FunctionType) and _is_plain_method(member)
            if name not in members.ADDED_BY_PYTHON and (
                is_public or is_method or name in ("_fields", "_field_defaults")
            ):
                self._counts = False  # the second round has each member, in a form that holds on any Python
                self._note(f"{cls.__name__}.{name}", member)
                self._counts = True
        self._postponed.append(partial(self._rest_of_class, cls, number))

    def _rest_of_class(self, cls: type, number: int) -> None:
        for name, member in members.written_members(cls):
            self._note(f"{cls.__name__}.{name}", member, number)
        if is_users_class(type(cls)):
            self._note(f"the metaclass of {cls.__name__}", type(cls), number)
        self._watch(cls.__name__, number, {"__subclasses__": type.__subclasses__(cls)}, True)


_BUILT_IN = {cls: f"builtins:{cls.__name__}" for cls in (tuple, list, dict, set, frozenset)}


def entries(facts: Iterable[Fact], code: CodeDigest | None) -> dict[str, list[str]]:
    """The digests under each label: of the functions' code, or with no `code`, of the data."""
    found: dict[str, set[str]] = defaultdict(set)
    for label, value, *_ in facts:
        if isinstance(value, FunctionType):
            if code:
                found[label].add(code(value))
        elif value and not code:
            found[label].add(value)
    return {label: sorted(digests) for label, digests in found.items()}


def bytecode(function: FunctionType) -> str:
    """As the first release took it, without its docstring and its line numbers."""
    code, doc = function.__code__, function.__doc__
    return _bytecode(code, tuple(at for at, each in enumerate(code.co_consts) if doc and each is doc))


@functools.lru_cache(4096)
def _bytecode(code: CodeType, docstrings: tuple[int, ...]) -> str:
    constants = [None if at in docstrings else each for at, each in enumerate(code.co_consts)]
    return Walk().digest((code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames, constants))


def instructions(function: FunctionType) -> str:
    """Unlike `bytecode`, with the kinds of its arguments, and without the line number that an inner class keeps."""
    return _instructions(function.__code__)


@functools.lru_cache(4096)
def _instructions(code: CodeType) -> str:
    steps: list[Any] = []
    for step in dis.get_instructions(code):
        if (step.opname, step.argval) == ("STORE_NAME", "__firstlineno__"):
            steps.pop()
        elif step.opcode not in dis.hasconst:
            steps.append((step.opname, step.arg))
        else:
            constant = code.co_consts[step.arg or 0]
            steps.append((step.opname, _instructions(constant) if isinstance(constant, CodeType) else constant))
    starred = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_COROUTINE)
    arguments = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, starred
    names = code.co_names, code.co_varnames, code.co_cellvars, code.co_freevars
    return Walk().digest((steps, arguments, names, code.co_exceptiontable))


def source_text(function: FunctionType) -> str:
    """For comparing across versions of Python. Empty if there is none."""
    with suppress(OSError, SyntaxError):
        return _hash("\n".join(map(str.rstrip, inspect.getsource(function.__code__).splitlines())))
    return ""


def _is_users_member(name: str, value: Any) -> bool:
    return name not in members.ADDED_BY_PYTHON and (not is_special(name) or isinstance(value, FunctionType))


def _is_plain_method(method: FunctionType) -> bool:
    is_generated = method.__code__.co_filename == "<string>" or hasattr(method, "__wrapped__")
    return is_users_name(method.__module__) and not is_generated


def _can_pickle(obj: Any) -> bool:
    with suppress(Exception):
        return bool(pickle.dumps(obj))
    return False


def _outline(obj: Any) -> str:
    """For sorting a set, whose own order differs between processes, as the order of the walk must not."""
    if isinstance(obj, DEFINITIONS):
        return obj.__qualname__
    if isinstance(obj, tuple):
        return str(list(map(_outline, obj)))
    if type(obj) in ATOMS:
        return hex(obj) if type(obj) is int else ascii(obj)
    return type(obj).__qualname__ + str(
        [_outline(each) for each in members.attributes(obj).values() if type(each) in ATOMS]
    )

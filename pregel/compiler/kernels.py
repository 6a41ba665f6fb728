"""Calling a function as machine code: compiled on first use, for the types of its arguments."""

from __future__ import annotations

import copy
import ctypes
import struct
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mapreduce.toolkit.dependencies import Bindings

from . import cache
from .errors import INTERRUPTED, Fault
from .fingerprint import fingerprint
from .primitives import Native, Static
from .types import ATOMS, BOOL, FLOAT, INT, Const, Pointer, Product, Type, fits

Loaded = tuple[Any, cache.MachineCode]
Shape = Any  # a type as nested tuples, which are much quicker to make and to hash than a `Type`

SCALARS = {"int": INT, "bool": BOOL, "float": FLOAT}
_by_key: dict[str, Loaded] = {}
_by_shape: dict[tuple[Any, ...], Loaded] = {}
_llvm_lock = threading.Lock()


def is_passed(value: Any) -> bool:
    """Whether it is a number that a kernel takes as an argument, so that another value needs no other code."""
    return type(value) in (float, bool) or (type(value) is int and fits(value))


def _is_fixed(constant: Any) -> bool:
    """Whether it means the same to the compiler for as long as this process lives."""
    cls = type(constant)
    if cls is tuple:
        return all(map(_is_fixed, constant))
    return cls in ATOMS or (cls is type and constant.__module__.partition(".")[0] in ("builtins", "pregel"))


def _describe(argument: Any, words: list[int], constants: list[Any]) -> Shape:
    """What has to be passed is added to `words`, and what is compiled in to `constants`."""
    cls = type(argument)
    if cls is np.ndarray:
        words.append(argument.ctypes.data)
        return "array", argument.dtype, argument.strides[-1] or argument.itemsize
    if cls is bool or (cls is int and fits(argument)):
        words.append(argument)
        return cls.__name__
    if cls is float:
        words += struct.unpack("q", struct.pack("d", argument))
        return "float"
    if cls is tuple or isinstance(argument, Native):
        items = argument if cls is tuple else vars(argument).values()
        return cls, *[_describe(item, words, constants) for item in items]
    if isinstance(argument, np.integer | np.floating):
        return _describe(argument.item(), words, constants)
    constants.append(argument.value if cls is Static else argument)
    return None


def _type_of(shape: Shape, constants: Iterator[Any]) -> Type:
    if shape is None:
        return Const(next(constants))
    if isinstance(shape, str):
        return SCALARS[shape]
    if shape[0] == "array":
        return Pointer(*shape[1:])
    return Product(shape[0], tuple(_type_of(item, constants) for item in shape[1:]))


def _obtain(function: Callable[..., Any], signature: Any) -> Loaded:
    from . import machine

    with _llvm_lock:
        key = fingerprint(function, signature, machine.host())
        if key not in _by_key:
            entry = cache.fetch(key)
            if entry is None:
                from .translation import translate

                assembly, sites, notes = translate(function, signature)
                entry = cache.MachineCode(machine.build(assembly), sites, notes)
                cache.keep(key, entry)
            _by_key[key] = machine.load(entry.code), entry
        return _by_key[key]


class Kernel:
    """A native function with its leading arguments fixed, so that a call costs a microsecond or two.

    Arguments are arrays, numbers, and tuples or `Native`s of those; anything else is a constant.
    The arguments of a call must have the same types every time, and their constants the same values.
    """

    def __init__(self, function: Callable[..., Any], *fixed: Any) -> None:
        self._function, self._fixed = function, list(fixed)
        self._entry: Any = None

    def compile(self, *example: Any) -> cache.MachineCode:
        words, constants = [0], list[Any]()
        places, shapes = [], []
        for argument in (*self._fixed, *example):
            places.append(len(words))
            shapes.append(_describe(argument, words, constants))
        self._fixed_places, self._places, self._last = places, places[len(self._fixed) :], list(example)
        self._words = (ctypes.c_int64 * len(words))(*words)
        self._shapes, self._constants = tuple(shapes), constants
        # Only the user's code and data can change between two calls, so only they are looked through.
        self._changeable = [each for each in constants if not _is_fixed(each)]
        self._digest, self._bindings = self._current_digest(), Bindings(self._changeable)
        self._literals = tuple(x if type(x) is type else repr(x) if _is_fixed(x) else None for x in constants)
        return self._load()

    def _load(self) -> cache.MachineCode:
        is_ours = self._function.__globals__.get("__native__") is True
        key = self._function if is_ours else fingerprint(self._function), self._shapes, self._literals, self._digest
        if key not in _by_shape:
            _by_shape[key] = _obtain(self._function, _type_of((tuple, *self._shapes), iter(self._constants)))
        self._entry, self._code = _by_shape[key]
        return self._code

    def sibling(self, function: Callable[..., Any]) -> Kernel:
        """Another function over the very same arguments, so that refixing either refixes both."""
        other = copy.copy(self)
        other._function = function
        other._load()
        return other

    def variant(self, last: Any) -> Kernel:
        """Likewise the same function, with another literal for its last argument, which is one."""
        other = copy.copy(self)
        other._constants, other._literals = [*self._constants[:-1], last], (*self._literals[:-1], repr(last))
        notes = other._load().notes
        assert notes == self._code.notes  # by which its arguments were made
        return other

    def _current_digest(self) -> str | None:
        return fingerprint(*self._changeable) if self._changeable else None

    def is_current(self) -> bool:
        """Whether all that was compiled in is still as it was."""
        return self._bindings.hold() or self._current_digest() == self._digest

    @property
    def addresses(self) -> tuple[int, int]:
        """Of a compiled kernel's code and of its arguments, for `primitives.invoke`."""
        return self._entry.address, ctypes.addressof(self._words)

    def refix(self, at: int, argument: Any) -> None:
        """Change a fixed argument to another of the same type, with no new look for machine code."""
        self._fixed[at] = argument
        if self._entry is not None:
            self._pass(self._fixed_places[at], argument)

    def refresh(self) -> None:
        """After a fixed argument's fields have been changed to others of the same types."""
        for at, argument in enumerate(self._fixed):
            self.refix(at, argument)

    def _pass(self, place: int, argument: Any) -> None:
        words: list[Any] = []
        _describe(argument, words, [])
        self._words[place : place + len(words)] = words

    def fault(self, status: int) -> BaseException:
        site = self._code.sites[status - 1]
        return KeyboardInterrupt() if site.reason == INTERRUPTED else Fault(site)

    def __call__(self, *arguments: Any) -> int:
        if self._entry is None:
            self.compile(*arguments)
        for at, argument in enumerate(arguments):
            if type(argument) is int:
                self._words[self._places[at]] = argument
            elif argument is not self._last[at]:  # finding an array's address is the slow part of a call
                self._pass(self._places[at], argument)
                self._last[at] = argument
        if status := self._entry(self._words):
            raise self.fault(status)
        return self._words[0]

"""What native code can do that Python cannot.

A module that sets `__native__ = True` is written for the compiler alone. Its integers wrap at
64 bits, `//` and `%` truncate, `/` does not check, and a NumPy array is a bare pointer: `a[i]` is
not checked, and `a[i:]` moves it. A test on a constant is settled while compiling, so one function
serves every type. The functions below have no body: `lowering` emits their code.
"""

import functools
import math
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn, Self, dataclass_transform

import numpy as np

Array = Any
LANES = 64
VECTORISED = "pregel_vectorised"  # a symbol, in assembly whose loops are to be
# What `in_python` may call, and the symbol by which object code finds each.
PYTHON_FUNCTIONS = {f: f"pregel_{f.__name__}" for f in (math.gamma, math.lgamma, math.hypot, np.power)}


@dataclass_transform()
class Native:
    """A record that compiled code keeps in registers. Its fields cannot be assigned.

    Operators call its special methods. User code sees its public attributes only.
    """

    _stands_for: ClassVar[type | None] = None  # what the same value is in Python mode

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        return object.__new__(with_fields(cls))  # type: ignore[arg-type]


@functools.cache
def with_fields(cls: Any) -> Any:
    """A `Native` class, made a dataclass. A run from cached code needs few, and each takes a while."""
    for base in reversed(cls.__mro__[1 : cls.__mro__.index(Native)]):
        with_fields(base)
    return dataclass(eq=False, repr=False)(cls)


@dataclass(frozen=True)
class Static:
    """A kernel argument that is compiled in, rather than passed."""

    value: Any


# Known while compiling.


def kind(value: Any) -> Any:
    """The class of a value."""


def is_constant(value: Any) -> Any:
    """Whether the value is known while compiling."""


def static(function: Any, *constants: Any) -> Any:
    """Call a Python function while compiling."""


def note(fact: Any) -> Any:
    """Add a text to `MachineCode.notes`, once, and give its position there."""


def declare(fact: str) -> None:
    """Have `is_declared` hold everywhere in this kernel, in code that came earlier too."""


def is_declared(fact: str) -> Any:
    """Whether any code of this kernel declares it."""


def compiled(container: Any) -> Any:
    """A constant container as the `Native` that stands for it; anything else as it is."""


def vectorise() -> None:
    """Have this kernel's loops vectorised, which pays only where they are long."""


def call_by_name(function: Any, arguments: Any, names: Any, values: Any) -> Any:
    """`function(*arguments, **dict(zip(names, values)))`."""


def refuse(what: str) -> NoReturn:
    """Stop compiling: `what` is not supported."""
    raise NotImplementedError


def fail(reason: str) -> NoReturn:
    """Leave the kernel, which raises `Fault`."""
    raise NotImplementedError


def on_failure(function: Any, *arguments: Any) -> None:
    """From here on, call this before leaving by `fail`. It lets a kernel keep its progress in registers."""


# Memory.


def local(value: Any, count: int = 1) -> Any:
    """Stack slots that hold `value`. They take the type of whatever is stored in them."""


def use_heap(memory: Array, size: int) -> None:
    """Serve later allocations from these bytes, and forget all earlier ones."""


def allocate(count: int, like: Any = None) -> Any:
    """Heap slots, typed as `like` is or else by whatever is stored in them."""


def allocate_words(count: int) -> Any:
    """Heap slots for integers."""


def free_since(mark: Array) -> None:
    """Forget this allocation, and all later ones."""


def move_bytes(target: Array, source: Array, count: int) -> None:
    """The two may overlap."""


def address_of(array: Array) -> Any:
    """As an integer."""


def pointer(dtype: str, address: int) -> Any:
    """To elements of a NumPy type."""


def embed(array: Any) -> Any:
    """A pointer to a copy of a constant NumPy array."""


def word_at(data: Array, offset: int) -> Any:
    """Eight bytes as a little-endian integer."""


def unchanging(array: Array, index: int) -> Any:
    """`array[index]`, which nothing writes to while this kernel runs, so that it need be loaded only once."""


def prefetch(array: Array, index: int, keep: bool = True) -> None:
    """Start to bring an element into the cache. One that is used just once need not be kept there."""


def at_address(like: Array, address: int) -> Any:
    """A pointer of the same type as another."""


def fence() -> None:
    """Keep earlier loads before later ones, and all earlier accesses before later stores, as other cores see them."""


# The next `LANES` elements of an array of numbers, at once.


def fill_lanes(array: Array, value: Any) -> None:
    """Set them all to one value."""


def number_lanes(array: Array, first: int) -> None:
    """Set them to `first`, `first + 1` and so on."""


def lanes_unlike(array: Array, value: Any) -> Any:
    """An integer with a bit for each, which is set if it differs from the value in any bit."""


def unpack_lanes(array: Array, mask: int) -> None:
    """Set each to its bit of the mask."""


# Other machine code.


def c_call(name: str, *arguments: Any) -> Any:
    """Call a function of the C library that gives an `int`, on integers and pointers."""


def invoke(entry: int, words: int) -> Any:
    """Call another kernel, given its `Kernel.addresses`. Gives 0, or the status that `Kernel.fault` explains."""


# Single instructions.


def shift_right(number: int, count: int) -> Any:
    """`>>` that shifts in zeros."""


def trailing_zeros(number: int) -> Any:
    """The position of the lowest bit that is set, or 64."""


def leading_zeros(number: int) -> Any:
    """How many bits lie above the highest that is set."""


def count_ones(number: int) -> Any:
    """How many bits are set."""


def bits(number: float) -> Any:
    """A float's representation, as an integer."""


def from_bits(number: int) -> Any:
    """The inverse of `bits`."""


def single(number: float) -> Any:
    """Rounded to 32 bits."""


def divide_unsigned(a: int, b: int) -> Any:
    """`//` on two patterns of bits that are never negative."""


def truncate(number: float) -> Any:
    """A float that is known to fit, as an integer."""


def select(condition: bool, yes: Any, no: Any) -> Any:
    """One of two values, without a branch."""


def rarely(condition: bool) -> Any:
    """The condition, with a hint that what depends on it should be behind a branch."""


def c_math(name: str, *numbers: float) -> Any:
    """Call a function of C's math library, or an LLVM intrinsic, on floats."""


def in_python(function: Any, *numbers: float) -> Any:
    """Call one of `PYTHON_FUNCTIONS` on floats: slow, but the only way to have the bits of every version."""

"""The code behind `primitives`, and behind the few built-ins that Python cannot express."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir

from . import attributes, lanes, memory, operators, primitives, sequences
from .emitter import Emitter
from .operators import as_float, as_int
from .primitives import VECTORISED
from .runtime import constants
from .types import BOOL, FLOAT, INT, Const, Pointer, Slots, join
from .values import (
    ANNOTATION,
    F32,
    F64,
    I1,
    I8,
    I32,
    I64,
    NONE,
    POINTER,
    Value,
    assemble,
    class_of,
    constant,
    convert,
    describe,
    flatten,
    is_numpy,
    is_tuple,
    known,
    product,
    python,
)

ONE = constant(1)


def _note(em: Emitter, fact: Value) -> Value:
    if python(fact) not in em.notes:
        em.notes.append(python(fact))
    return constant(em.notes.index(python(fact)))


def _declare(em: Emitter, fact: Value) -> Value:
    em.learn(fact.type, fact.type)
    return NONE


def _vectorise(em: Emitter) -> Value:
    if VECTORISED not in em.module.globals:
        ir.GlobalVariable(em.module, I8, VECTORISED)
    return NONE


def _move_bytes(em: Emitter, target: Value, source: Value, count: Value) -> Value:
    em.call_external("llvm.memmove.p0.p0.i64", ir.VoidType(), target.data, source.data, em.register(count), I1(0))
    return NONE


def _pointer(em: Emitter, name: Value, address: Value) -> Value:
    dtype = np.dtype(python(name))
    return Value(Pointer(dtype, dtype.itemsize), em.builder.inttoptr(em.register(address), POINTER))


def _call_by_name(em: Emitter, function: Value, arguments: Value, names: Value, values: Value) -> Value:
    return em.call(function, *arguments.data, **dict(zip(python(names), values.data, strict=True)))


def _allocate(em: Emitter, count: Value, like: Value = NONE) -> Value:
    slots = Slots(tuple(em.path)) if like.type == NONE.type else like.type
    return memory.on_heap(em, slots, em.register(count))


def _word_at(em: Emitter, data: Value, at: Value) -> Value:
    return memory.load(em, Value(Pointer(np.dtype(np.int64), 1), data.data), em.register(at))


def _unchanging(em: Emitter, array: Value, index: Value) -> Value:
    before = len(em.builder.block.instructions)
    loaded = memory.load(em, array, em.register(index))
    for instruction in em.builder.block.instructions[before:]:
        if instruction.opname == "load":
            instruction.set_metadata("invariant.load", em.module.add_metadata([]))
    if loaded.type == FLOAT:
        # Else `x if c else 1.0` becomes a masked load, which takes 100 ns while nothing has touched its page.
        return Value(FLOAT, em.call_external("llvm.arithmetic.fence.f64", F64, loaded.data))
    return loaded


def _prefetch(em: Emitter, array: Value, index: Value, keep: Value = ONE) -> Value:
    address = memory.offset(em, array, em.register(index)).data
    em.call_external("llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3 * python(keep)), I32(1))
    return NONE


def _count_bits(name: str, flags: list[Any], em: Emitter, number: Value) -> Value:
    return Value(INT, em.call_external(f"llvm.{name}.i64", I64, em.register(number), *flags))


def _select(em: Emitter, condition: Value, yes: Value, no: Value) -> Value:
    joined, chosen = join(yes.type, no.type), em.register(condition)
    pairs = zip(*(flatten(convert(em.builder, value, joined)) for value in (yes, no)), strict=True)
    parts = [em.builder.select(chosen, *pair) for pair in pairs]
    for part in parts:  # or LLVM would turn it back into a branch
        part.set_metadata("unpredictable", em.module.add_metadata([]))
    return assemble(joined, iter(parts))


def _rarely(em: Emitter, condition: Value) -> Value:
    return Value(BOOL, em.call_external("llvm.expect.i1", I1, em.register(condition), I1(0)))


def _c_math(em: Emitter, name: Value, *numbers: Value) -> Value:
    result = em.call_external(python(name), F64, *(as_float(em, number) for number in numbers))
    if not python(name).startswith("llvm."):
        # LLVM would turn `pow(x, 2)` into `x * x`, and the like, whose last bit can differ. Nothing reads `errno`.
        for attribute in ("nobuiltin", "readnone", "nounwind"):
            result.callee.attributes.add(attribute)
    return Value(FLOAT, result)


def _in_python(em: Emitter, function: Value, *numbers: Value) -> Value:
    symbol, floats, void = (
        primitives.PYTHON_FUNCTIONS[python(function)],
        [as_float(em, x) for x in numbers],
        ir.VoidType(),
    )
    if symbol not in em.module.globals:
        ir.GlobalVariable(em.module, I8, symbol).type = POINTER
    with em.holding_the_interpreter():
        arguments = em.call_external("PyTuple_New", POINTER, I64(len(floats)))
        for at, x in enumerate(floats):
            em.call_external(
                "PyTuple_SetItem", I32, arguments, I64(at), em.call_external("PyFloat_FromDouble", POINTER, x)
            )
        returned = em.call_external("PyObject_CallObject", POINTER, em.module.globals[symbol], arguments)
        result = em.call_external("PyFloat_AsDouble", F64, returned)  # these two take a null, too
        for reference in (returned, arguments):
            em.call_external("Py_DecRef", void, reference)
    em.fail_if(em.builder.icmp_unsigned("==", returned, POINTER(None)), "ValueError: math domain or range error")
    return Value(FLOAT, result)


def _fence(em: Emitter) -> Value:
    em.builder.fence("acq_rel")
    return NONE


def _c_call(em: Emitter, name: Value, *arguments: Value) -> Value:
    return Value(INT, em.builder.sext(em.call_external(python(name), I32, *map(em.register, arguments)), I64))


def _invoke(em: Emitter, entry: Value, words: Value) -> Value:
    b = em.builder
    kernel = b.inttoptr(em.register(entry), em.function.type)
    return Value(INT, b.sext(b.call(kernel, [b.inttoptr(em.register(words), POINTER)]), I64))


def _length(em: Emitter, sized: Value) -> Value:
    if is_tuple(sized):
        return constant(len(sized.data))
    if isinstance(sized.type, Const) and class_of(sized) in (*constants.CONTAINERS, str):
        return constant(len(python(sized)))
    return attributes.call_method(em, "__len__", sized)


def _is_instance(em: Emitter, value: Value, classes: Value) -> Value:
    cls = class_of(value)
    internal = cls.__module__.startswith(__package__) and not getattr(cls, "_stands_for", None)
    if not known(classes) or classes == ANNOTATION or ((internal or is_numpy(value)) and not em.in_native_code):
        em.refuse("this use of `isinstance`")
    seen = [cls] if em.in_native_code else []
    seen.append(getattr(cls, "_stands_for", None) or cls)
    return constant(any(issubclass(each, python(classes)) for each in seen))


def _replace(em: Emitter, record: Value, /, **changes: Value) -> Value:
    cls = class_of(record)
    if not set(changes) <= set(cls._fields):
        em.fail(f"ValueError: {describe(record)} has no such field")
    return product(cls, (dict(zip(cls._fields, record.data, strict=True)) | changes).values())


def _operator(operate: Callable[..., Value], symbol: str, em: Emitter, a: Value, b: Value) -> Value:
    return operate(em, symbol, a, b)


LOWERINGS: dict[Any, Callable[..., Value]] = {
    primitives.kind: lambda em, value: constant(class_of(value)),
    primitives.is_constant: lambda em, value: constant(known(value)),
    primitives.static: lambda em, function, *args: constant(python(function)(*map(python, args))),
    primitives.note: _note,
    primitives.declare: _declare,
    primitives.is_declared: lambda em, fact: constant(em.recall(fact.type) is not None),
    primitives.compiled: attributes.compiled_form,
    primitives.vectorise: _vectorise,
    primitives.free_since: memory.free_since,
    primitives.move_bytes: _move_bytes,
    primitives.address_of: lambda em, array: Value(INT, em.builder.ptrtoint(array.data, I64)),
    primitives.pointer: _pointer,
    primitives.from_bits: lambda em, x: Value(FLOAT, em.builder.bitcast(as_int(em, x), F64)),
    primitives.single: lambda em, x: Value(FLOAT, em.builder.fpext(em.builder.fptrunc(as_float(em, x), F32), F64)),
    primitives.divide_unsigned: lambda em, a, b: Value(INT, em.builder.udiv(as_int(em, a), as_int(em, b))),
    primitives.call_by_name: _call_by_name,
    primitives.refuse: lambda em, what: em.refuse(python(what)),
    primitives.fail: lambda em, reason: em.fail(python(reason)),
    primitives.local: lambda em, value, count=ONE: memory.on_stack(em, value, python(count)),
    primitives.use_heap: memory.use_heap,
    primitives.allocate: _allocate,
    primitives.allocate_words: lambda em, count: memory.on_heap(em, memory.WORDS, em.register(count)),
    primitives.embed: lambda em, array: memory.embed(em, python(array)),
    primitives.at_address: lambda em, like, at: Value(like.type, em.builder.inttoptr(em.register(at), POINTER)),
    primitives.fence: _fence,
    primitives.c_call: _c_call,
    primitives.invoke: _invoke,
    primitives.on_failure: lambda em, function, *arguments: em.on_failure(lambda: em.call(function, *arguments)),
    primitives.unchanging: _unchanging,
    primitives.fill_lanes: lanes.fill_lanes,
    primitives.number_lanes: lanes.number_lanes,
    primitives.lanes_unlike: lanes.lanes_unlike,
    primitives.unpack_lanes: lanes.unpack_lanes,
    primitives.word_at: _word_at,
    primitives.prefetch: _prefetch,
    primitives.shift_right: lambda em, a, b: Value(INT, em.builder.lshr(as_int(em, a), as_int(em, b))),
    primitives.trailing_zeros: partial(_count_bits, "cttz", [I1(0)]),
    primitives.leading_zeros: partial(_count_bits, "ctlz", [I1(0)]),
    primitives.count_ones: partial(_count_bits, "ctpop", []),
    primitives.bits: lambda em, x: Value(INT, em.builder.bitcast(as_float(em, x), I64)),
    primitives.truncate: lambda em, x: Value(INT, em.builder.fptosi(as_float(em, x), I64)),
    primitives.select: _select,
    primitives.rarely: _rarely,
    primitives.c_math: _c_math,
    primitives.in_python: _in_python,
    attributes.replace_fields: _replace,
    len: _length,
    isinstance: _is_instance,
    bool: operators.truth,
    operator.getitem: sequences.get_item,
    **{
        getattr(operator, f"__{name}__"): partial(_operator, operators.binary, symbol)
        for symbol, name in operators.BINARY.items()
    },
    **{operators.comparison(symbol): partial(_operator, operators.compare, symbol) for symbol in operators.COMPARISONS},
}

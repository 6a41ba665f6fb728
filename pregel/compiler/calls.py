"""Decides what a call means, and inlines it."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Hashable
from types import FunctionType, MethodType
from typing import Any

from mapreduce.toolkit.imports import signature

from .attributes import Method
from .bytecode import Routine
from .emitter import Emitter
from .interpreter import Activation, Function
from .lowering import LOWERINGS
from .primitives import Native, with_fields
from .runtime import REPLACEMENTS
from .types import Const, Product
from .values import UNBOUND, Value, class_of, constant, describe, is_record, known, product, python

DEEPEST_CALL = 100
_signature_of = functools.cache(inspect.signature)
BAD_ARGUMENTS = "TypeError: the arguments do not match the function"


def call(em: Emitter, callee: Value, arguments: list[Value], keywords: dict[str, Value]) -> Value:
    return em.split(lambda one: _call(em, one, arguments, keywords), callee)


def _call(em: Emitter, callee: Value, arguments: list[Value], keywords: dict[str, Value]) -> Value:
    if class_of(callee) is Method:
        function, receiver = callee.data
        return call(em, function, [receiver, *arguments], keywords)
    if isinstance(callee.type, Product) and isinstance(callee.type.kind, Function):
        captured, defaults = callee.data
        routine = callee.type.kind.routine
        return _inline(em, routine, captured.data, defaults.data, {}, arguments, keywords)
    if not isinstance(callee.type, Const):
        em.refuse(f"calling a {describe(callee)}")
    target = python(callee)
    if module := _source_of_chance(target):
        em.refuse(f"calling `{module}.{target.__name__}`")
    if isinstance(target, MethodType):
        return call(em, constant(target.__func__), [constant(target.__self__), *arguments], keywords)
    if isinstance(target, functools.partial):
        fixed = {name: constant(value) for name, value in target.keywords.items()}
        return call(em, constant(target.func), [*map(constant, target.args), *arguments], fixed | keywords)
    if is_record(target) or (isinstance(target, type) and issubclass(target, Native)):
        return _construct(em, target, arguments, keywords)
    name = getattr(target, "__name__", type(target).__name__)
    if isinstance(target, Hashable):
        target = REPLACEMENTS.get(target, target)
    lowering = LOWERINGS.get(target) if isinstance(target, Hashable) else None
    if lowering is None and not isinstance(target, FunctionType):
        em.refuse(f"calling `{name}`")

    def specialised(*values: Value) -> Value:
        given, named = (
            list(values[: len(arguments)]),
            dict(zip(keywords, values[len(arguments) :], strict=True)),
        )
        if lowering is None:
            return _inline_function(em, target, given, named)
        try:
            _signature_of(lowering).bind(em, *given, **named)
        except TypeError:
            em.refuse(f"calling `{name}` with these arguments")
        return lowering(em, *given, **named)

    if lowering is None and target.__globals__.get("__native__") is not True:
        return specialised(*arguments, *keywords.values())
    # Native code tests the types of its arguments, so it is inlined once for each.
    return em.split(specialised, *arguments, *keywords.values())


def _source_of_chance(target: Any) -> str | None:
    """Such a function is refused by its own name, and not for something deep inside it."""
    owner = getattr(target, "__self__", None)
    names = (str(getattr(target, "__module__", "")), type(owner).__module__)
    if not hasattr(target, "__name__"):
        return None
    return "np.random" if any(n.startswith("numpy.random") for n in names) else "random" if "random" in names else None


def _construct(em: Emitter, cls: Any, arguments: list[Value], keywords: dict[str, Value]) -> Value:
    declared = signature(with_fields(cls) if issubclass(cls, Native) else cls)
    try:
        given = declared.bind(*arguments, **keywords).arguments
    except TypeError:
        em.fail(BAD_ARGUMENTS)
    fields = declared.parameters.values()
    return product(cls, (given[f.name] if f.name in given else constant(f.default) for f in fields))


def _inline_function(em: Emitter, function: Any, arguments: list[Value], keywords: dict[str, Value]) -> Value:
    captured = []
    for cell in function.__closure__ or ():
        try:
            captured.append(constant(cell.cell_contents))
        except ValueError:
            captured.append(UNBOUND)
    routine = em.knowledge.routine(function.__code__, function.__globals__)
    defaults = [constant(value) for value in function.__defaults__ or ()]
    named_defaults = {name: constant(value) for name, value in (function.__kwdefaults__ or {}).items()}
    return _inline(em, routine, captured, defaults, named_defaults, arguments, keywords)


def _inline(
    em: Emitter,
    routine: Routine,
    captured: Any,
    defaults: Any,
    named_defaults: dict[str, Value],
    arguments: list[Value],
    keywords: dict[str, Value],
) -> Value:
    code = routine.code
    recurs = not routine.native and sum(routine is caller for caller, _ in em.path) > 1
    if len(em.path) > DEEPEST_CALL or (recurs and not all(map(known, arguments))):
        em.refuse("recursion")
    if code.co_flags & (inspect.CO_VARKEYWORDS | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        em.refuse(f"calling `{code.co_name}`, which is async or takes `**`,")
    positional, named = code.co_argcount, code.co_argcount + code.co_kwonlyargcount
    variables = dict(enumerate(arguments[:positional]))
    matches = len(arguments) <= positional
    if code.co_flags & inspect.CO_VARARGS:
        variables[named], matches = product(tuple, arguments[positional:]), True
    slots = {name: slot for slot, name in enumerate(code.co_varnames[:named]) if slot >= code.co_posonlyargcount}
    for name, value in keywords.items():
        matches = matches and name in slots and slots[name] not in variables
        variables[slots.get(name, -1)] = value
    for slot, value in enumerate(defaults, positional - len(defaults)):
        variables.setdefault(slot, value)
    for name, value in named_defaults.items():
        variables.setdefault(slots[name], value)
    if not matches or not all(slot in variables for slot in range(named)):
        if routine.native:  # Python's own function may take more than its replacement does
            em.refuse(f"a call of `{code.co_name.strip('_')}` with these arguments")
        em.fail(BAD_ARGUMENTS)
    variables.update(enumerate(captured, routine.first_free))
    activation = Activation(em, routine, variables)
    activation.run(0)
    return em.merge(activation.returns)

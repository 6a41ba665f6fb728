"""Reading and assigning attributes, and finding methods."""

from __future__ import annotations

import dataclasses
import enum
import inspect
import types
from types import FunctionType, MemberDescriptorType, ModuleType, NoneType
from typing import Any, NoReturn

import numpy as np

from .emitter import Emitter
from .primitives import with_fields
from .runtime import constants, numbers, tuples
from .types import ATOMS, Const
from .values import Value, class_of, constant, describe, is_native, is_tuple, product, python

MISSING = object()


class Method:
    """The kind of a bound method. Its items: the function, and the receiver."""


def replace_fields() -> None:
    """Stands for a record's `_replace`."""


def refuse_if_lazy(em: Emitter, name: str, obj: Any) -> None:
    """Python 3.15 binds a lazily imported name to a placeholder, and the cache cannot see what is behind it."""
    if type(obj) is getattr(types, "LazyImportType", None):
        em.refuse(f"`{name}`, which is imported lazily,")


def compiled_form(em: Emitter, value: Value) -> Value:
    """A constant container as a read-only `Native`; anything else as it is."""
    if not (isinstance(value.type, Const) and class_of(value) in constants.CONTAINERS):
        return value
    objects = em.knowledge.objects
    if value.type not in objects:
        objects[value.type] = constants.prepare(python(value))
    if objects[value.type] is None:
        if class_of(value) is np.ndarray:
            em.refuse(f"an array of {python(value).dtype} with {python(value).ndim} dimensions")
        em.refuse(f"this use of a {describe(value)} whose keys or items are not all `int`, all `float` or all `str`")
    make, *arguments = objects[value.type]
    return em.call(make, *map(constant, arguments))


def stood_for(em: Emitter, value: Value) -> Value:
    """A `Native` that is a tuple or text with more to it, as just that; anything else as it is."""
    return call_method(em, "_bare", value) if is_native(value) and hasattr(class_of(value), "_bare") else value


def call_method(em: Emitter, name: str, receiver: Value, *arguments: Value) -> Value:
    """Call a method on behalf of an operator, so a private one too."""
    receiver = compiled_form(em, receiver)
    cls = class_of(receiver)
    if is_native(receiver) and hasattr(cls, name):
        return em.call(getattr(cls, name), receiver, *arguments)
    if cls in (int, float, bool, NoneType):
        em.fail(f"TypeError: {describe(receiver)} has no {name}")
    em.refuse(f"`{name.strip('_')}` on a {describe(receiver)}")


def get(em: Emitter, name: str, owner: Value) -> Value:
    cls = class_of(owner)
    if (cls in constants.CONTAINERS and not is_tuple(owner)) or is_native(owner):
        return _of_native(em, name, compiled_form(em, owner))
    if cls is slice:
        return owner.data[("start", "stop", "step").index(name)]
    if is_tuple(owner):
        if name in getattr(cls, "_fields", ()):
            return owner.data[cls._fields.index(name)]
        member = inspect.getattr_static(cls, name, MISSING)
        if name == "_replace" and cls is not tuple:
            member = replace_fields
        elif member is vars(tuple).get(name):
            member = tuples.METHODS.get(name, MISSING)
        return _bind(em, name, owner, member)
    if cls in ATOMS or not isinstance(owner.type, Const):
        return _bind(em, name, owner, numbers.METHODS.get((cls, name), MISSING))
    return _of_object(em, name, owner)


def _of_native(em: Emitter, name: str, owner: Value) -> Value:
    cls = class_of(owner)
    hidden = name.startswith("_") and not em.in_native_code
    fields = [field.name for field in dataclasses.fields(with_fields(cls))]
    if name in fields and not hidden:
        return owner.data[fields.index(name)]
    member = MISSING if hidden else inspect.getattr_static(cls, name, MISSING)
    if member is MISSING and cls._stands_for is int:
        return get(em, name, call_method(em, "__index__", owner))
    if member is MISSING and not hidden and (twin := stood_for(em, owner)) is not owner:
        return get(em, name, twin)
    return _bind(em, name, owner, member)


def _of_object(em: Emitter, name: str, owner: Value) -> Value:
    """An attribute of a module, a class or a settings object: frozen at its present value."""
    obj = python(owner)
    member = inspect.getattr_static(obj, name, MISSING)
    refuse_if_lazy(em, name, member)
    if isinstance(obj, enum.Enum) and name in ("name", "value"):
        return constant(getattr(obj, name))
    if member is MISSING:
        _absent(em, name, owner, certain=not hasattr(obj, name))
    if isinstance(obj, type):
        if isinstance(member, classmethod):
            return product(Method, [constant(member.__func__), owner])
        return constant(getattr(obj, name))
    if isinstance(obj, ModuleType) or isinstance(member, MemberDescriptorType):
        return constant(getattr(obj, name))
    if isinstance(inspect.getattr_static(obj, "__getattribute__"), FunctionType):
        _absent(em, name, owner, certain=False)
    if getattr(obj, "__dict__", {}).get(name, MISSING) is member:
        return constant(member)
    return _bind(em, name, owner, member)


def _bind(em: Emitter, name: str, owner: Value, member: Any) -> Value:
    """What a member of its class gives when it is read from `owner`."""
    if isinstance(member, FunctionType):
        return product(Method, [constant(member), owner])
    if isinstance(member, property):
        return em.call(member.fget, owner)
    if isinstance(member, staticmethod):
        return constant(member.__func__)
    if member is MISSING or hasattr(member, "__get__"):
        cls = class_of(owner)
        real = getattr(cls, "_stands_for", None) or cls
        _absent(em, name, owner, certain=not hasattr(real, name) and not (is_native(owner) and real is cls))
    return constant(member)


def _absent(em: Emitter, name: str, owner: Value, certain: bool) -> NoReturn:
    if certain:
        em.fail(f"AttributeError: {describe(owner)} has no attribute {name!r}")
    em.refuse(f"`{python(owner).__name__ if class_of(owner) is ModuleType else describe(owner)}.{name}`")


def assign(em: Emitter, name: str, value: Value, owner: Value) -> Value:
    if not (is_native(owner) or is_tuple(owner)):
        em.refuse(f"assigning to an attribute of a {describe(owner)}")
    member = getattr(class_of(owner), name, None)
    if not (isinstance(member, property) and member.fset):
        em.fail(f"AttributeError: `{name}` cannot be assigned")
    return em.call(member.fset, owner, value)

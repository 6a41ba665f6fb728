"""Follows the control flow of one inlined call, emitting code where Python would compute."""

from __future__ import annotations

import builtins
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from . import attributes, operators, sequences
from .bytecode import ENDS_FLOW, Routine, Step
from .emitter import Arm, Emitter, Unreachable
from .runtime import dicts, iteration, lists
from .types import BOOL, INT, Product, Type, Union, kinds_within, members, widen
from .values import (
    I64,
    NONE,
    NULL,
    UNBOUND,
    Value,
    assemble,
    class_of,
    constant,
    convert,
    flatten,
    is_tuple,
    known,
    product,
    python,
    registers,
)


@dataclass(frozen=True)
class Function:
    """The kind of a function made by compiled code. Its items: captured values, and defaults.

    Capturing by value is right only while the variable stays as it is, which `store` checks.
    """

    routine: Routine


@dataclass(frozen=True)
class Generator:
    """The kind of a paused generator. Its items are its frame, so advancing gives a new value.

    That is right only if nothing looks at the old value again, which `load` checks.
    """

    routine: Routine
    resume_at: int


class Cursor:
    """The kind of an iterator over a sequence. Its items: the sequence, and the next index."""


class Activation:
    """Interprets a routine from one step until it returns or yields. Methods are `Step.op`s."""

    def __init__(self, em: Emitter, routine: Routine, variables: dict[int, Value]) -> None:
        self.em, self.routine = em, routine
        self.variables = variables
        self.stack: list[Value] = []
        self.returns: list[Arm] = []
        self.yields: list[Arm] = []  # each value is a pair: the paused generator, and the item
        self._at = 0
        self._keywords: tuple[str, ...] = ()
        self._waiting: dict[int, list[Arm]] = {}
        self._loops: dict[int, tuple[Any, Any, Value]] = {}
        self._fixed = {slot: value for slot, value in variables.items() if slot not in routine.assigned}

    def run(self, start: int) -> None:
        # Types are learned for each place that this call is inlined at, with each set of arguments.
        entry = (tuple(self.em.path), start, tuple(v.type for v in (*self.variables.values(), *self.stack)))
        self.em.path.append((self.routine, start))
        self._go_to(start)
        while self._waiting:
            self._at = min(self._waiting)
            frame = self.em.merge(self._waiting.pop(self._at))
            if self._at in self.routine.loop_heads:
                frame = self._begin_loop((entry, self._at), frame)
            slots = self._changing(self._at)
            self.variables = self._fixed | dict(zip(slots, frame.data, strict=False))
            self.stack = list(frame.data[len(slots) :])
            with suppress(Unreachable):
                self._run_block()
        self.em.path.pop()

    def _paused_at(self, at: int) -> Value:
        saved = (self.variables.get(slot, UNBOUND) for slot in sorted(self.routine.live[at]))
        return product(Generator(self.routine, at), [*saved, *self.stack, NONE])

    def _changing(self, at: int) -> list[int]:
        return sorted(self.routine.live[at] & self.routine.assigned)

    def _run_block(self) -> None:
        if self._at in self.routine.raising:
            self.em.path[-1] = self.routine, self._at
            self.throw(Step("throw"))
        while True:
            step = self.routine.steps[self._at]
            self.em.path[-1] = self.routine, self._at
            getattr(self, step.op)(step)
            if step.target is not None or step.op in ENDS_FLOW or step.op in ("yield_value", "return_generator"):
                return
            self._at += 1
            if self._at in self.routine.labels:
                return self._go_to(self._at)

    def _go_to(self, at: int) -> None:
        em = self.em
        frame = product(tuple, [*(self.variables.get(s, UNBOUND) for s in self._changing(at)), *self.stack])
        if at not in self._loops:
            self._waiting.setdefault(at, []).append((em.builder.block, frame))
            return
        if not self.routine.native and self.routine.steps[at].op != "for_iter":
            em.check_signals()
        key, head, phis = self._loops[at]
        em.learn(key, frame.type)
        if em.recall(key) == phis.type:  # if not, this pass is thrown away
            self._enter(head, phis, frame)

    def _begin_loop(self, key: Any, frame: Value) -> Value:
        em = self.em
        guess = [value.type for value in frame.data]
        stored = {step.arg for step in self.routine.steps[self._at :] if step.op == "store"}
        for at, slot in enumerate(self._changing(self._at)):
            if slot in stored:  # a counter will not stay constant, and finding that out costs a pass
                guess[at] = widen(guess[at])
        em.learn(key, Product(tuple, tuple(guess)))
        settled = em.recall(key)
        assert settled is not None
        before, head = em.builder.block, em.block()
        em.builder.position_at_end(head)
        phis = assemble(settled, (em.builder.phi(register) for register in registers(settled)))
        em.builder.position_at_end(before)
        self._enter(head, phis, frame)
        em.builder.position_at_end(head)
        self._loops[self._at] = key, head, phis
        return phis

    def _enter(self, head: Any, phis: Value, frame: Value) -> None:
        builder = self.em.builder
        for phi, part in zip(flatten(phis), flatten(convert(builder, frame, phis.type)), strict=True):
            phi.add_incoming(part, builder.block)
        builder.branch(head)

    def _pop(self, count: int) -> list[Value]:
        cut = len(self.stack) - count
        popped, self.stack = self.stack[cut:], self.stack[:cut]
        return popped

    def _refuse_to_copy(self, t: Type) -> None:
        if not self.routine.native and any(isinstance(kind, Generator) for kind in kinds_within(t)):
            self.em.refuse("using one generator twice")

    # Variables and the stack.

    def capture(self, step: Step) -> None:
        value = self.variables.get(step.arg, UNBOUND)
        if step.arg in self.routine.live[self._at + 1]:
            self._refuse_to_copy(value.type)
        self.stack.append(value)

    def load(self, step: Step) -> None:
        self.capture(step)
        if UNBOUND.type in members(self.stack[-1].type):
            unbound = "UnboundLocalError: a variable is read before it is assigned"
            value = self.em.split(lambda v: self.em.fail(unbound) if v == UNBOUND else v, self.stack.pop())
            self.stack.append(value)

    def store(self, step: Step) -> None:
        self.variables[step.arg] = self.stack.pop()
        name = self.routine.names[step.arg]
        if name not in self.routine.code.co_cellvars:
            return
        alive = (self.variables.get(slot, UNBOUND) for slot in self.routine.live[self._at + 1])
        for kind in kinds_within(product(tuple, [*alive, *self.stack]).type):
            if isinstance(kind, Function | Generator) and name in kind.routine.code.co_freevars:
                self.em.refuse(f"assigning to `{name}` after an inner function has captured it")

    def load_global(self, step: Step) -> None:
        for namespace in (self.routine.namespace, vars(builtins)):
            if step.arg in namespace:
                attributes.refuse_if_lazy(self.em, step.arg, namespace[step.arg])
                return self.stack.append(constant(namespace[step.arg]))
        self.em.fail(f"NameError: name {step.arg!r} is not defined")

    def load_const(self, step: Step) -> None:
        self.stack.append(constant(step.arg))

    def push_null(self, step: Step) -> None:
        self.stack.append(NULL)

    def push_unbound(self, step: Step) -> None:
        self.stack.append(UNBOUND)

    def pop_top(self, step: Step) -> None:
        self.stack.pop()

    def copy(self, step: Step) -> None:
        self._refuse_to_copy(self.stack[-step.arg].type)
        self.stack.append(self.stack[-step.arg])

    def swap(self, step: Step) -> None:
        self.stack[-1], self.stack[-step.arg] = self.stack[-step.arg], self.stack[-1]

    # Expressions.

    def _apply(self, count: int, operation: Any, *leading: Any) -> None:
        result = self.em.split(lambda *values: operation(self.em, *leading, *values), *self._pop(count))
        self.stack.append(result)

    def unary(self, step: Step) -> None:
        self._apply(1, operators.unary, step.arg)

    def to_bool(self, step: Step) -> None:
        self._apply(1, operators.truth)

    def binary_op(self, step: Step) -> None:
        self._apply(2, operators.unchecked if self.routine.native else operators.binary, step.arg)

    def compare_op(self, step: Step) -> None:
        self._apply(2, operators.compare, step.arg)

    def is_op(self, step: Step) -> None:
        self._apply(2, operators.identical)
        if step.arg:
            self._apply(1, operators.unary, "not")

    def contains_op(self, step: Step) -> None:
        self._apply(2, sequences.contains)
        if step.arg:
            self._apply(1, operators.unary, "not")

    def load_attr(self, step: Step) -> None:
        self._apply(1, attributes.get, step.arg)

    def store_attr(self, step: Step) -> None:
        self._apply(2, attributes.assign, step.arg)
        self.stack.pop()

    def binary_subscr(self, step: Step) -> None:
        self._apply(2, sequences.get_item)

    def store_subscr(self, step: Step) -> None:
        value, *place = self._pop(3)
        self.em.split(lambda *where: sequences.set_item(self.em, where[0], where[1], value), *place)

    def delete_subscr(self, step: Step) -> None:
        self._apply(2, attributes.call_method, "__delitem__")
        self.stack.pop()

    def unpack_sequence(self, step: Step) -> None:
        self._apply(1, sequences.unpack, step.arg)
        self.stack.extend(reversed(self.stack.pop().data))

    def build_tuple(self, step: Step) -> None:
        items = self._pop(step.arg)
        self.stack.append(product(tuple, items))

    def build_slice(self, step: Step) -> None:
        items = self._pop(step.arg)
        self.stack.append(product(slice, [*items, NONE][:3]))

    def _build(self, make: Any, method: str, rows: Any) -> None:
        container = self.em.call(make)
        for row in rows:
            attributes.call_method(self.em, method, container, *row)
        self.stack.append(container)

    def build_list(self, step: Step) -> None:
        self._build(lists.new_list, "append", zip(self._pop(step.arg)))

    def build_set(self, step: Step) -> None:
        self._build(dicts.new_set, "add", zip(self._pop(step.arg)))

    def build_map(self, step: Step) -> None:
        items = self._pop(2 * step.arg)
        self._build(dicts.new_dict, "__setitem__", zip(items[::2], items[1::2], strict=True))

    def build_const_key_map(self, step: Step) -> None:
        keys = map(constant, python(self.stack.pop()))
        self._build(dicts.new_dict, "__setitem__", zip(keys, self._pop(step.arg), strict=True))

    def list_to_tuple(self, step: Step) -> None:
        self._apply(1, attributes.call_method, "_frozen")

    def grow(self, step: Step) -> None:
        method, count, depth = step.arg
        items = self._pop(count)
        attributes.call_method(self.em, method, self.stack[-depth], *items)

    # Calls.

    def name_arguments(self, step: Step) -> None:
        self._keywords = python(self.stack.pop())

    def call(self, step: Step) -> None:
        callee, *arguments = (value for value in self._pop(step.arg + 2) if value.type != NULL.type)
        names, self._keywords = self._keywords, ()
        cut = len(arguments) - len(names)
        keywords = dict(zip(names, arguments[cut:], strict=True))
        result = self.em.call(callee, *arguments[:cut], **keywords)
        self.stack.append(result)

    def call_unpacked(self, step: Step) -> None:
        callee, arguments, *keywords = (value for value in self._pop(step.arg) if value.type != NULL.type)
        if keywords:
            self.em.refuse("a call with both `*` and keywords")
        arguments = attributes.stood_for(self.em, arguments)
        if not is_tuple(arguments):
            self.em.refuse("`*` on anything but a tuple")
        self.stack.append(self.em.call(callee, *arguments.data))

    def make_function(self, step: Step) -> None:
        routine = self.em.knowledge.routine(python(self.stack.pop()), self.routine.namespace)
        self.stack.append(product(Function(routine), [constant(()), constant(())]))

    def equip_function(self, step: Step) -> None:
        part, function = self._pop(2)
        captured, defaults = function.data
        if step.arg == "keyword defaults":
            self.em.refuse("a keyword-only default on an inner function")
        if step.arg != "annotations":
            self._refuse_to_copy(part.type)  # each call would see it afresh
        items = {"closure": (part, defaults), "defaults": (captured, part)}.get(step.arg, function.data)
        assert isinstance(function.type, Product)
        self.stack.append(product(function.type.kind, items))

    # Control flow.

    def jump(self, step: Step) -> None:
        assert step.target is not None
        self._go_to(step.target)

    def branch(self, step: Step) -> None:
        assert step.target is not None
        self._apply(1, operators.truth)
        condition = self.stack.pop()
        ways = (step.target, self._at + 1) if step.arg else (self._at + 1, step.target)
        if known(condition):
            return self._go_to(ways[not python(condition)])
        assert condition.type == BOOL
        blocks = self.em.block(), self.em.block()
        self.em.builder.cbranch(condition.data, *blocks)
        for block, way in zip(blocks, ways, strict=True):
            self.em.builder.position_at_end(block)
            self._go_to(way)

    def get_iter(self, step: Step) -> None:
        self._apply(1, _iterate)

    def for_iter(self, step: Step) -> None:
        assert step.target is not None
        count_above, count_left = step.arg
        iterator, *above = self._pop(1 + count_above)
        below = self.stack
        items: list[Arm] = []
        ends: list[Arm] = []
        _advance(self.em, iterator, items, ends)
        if ends:
            self.em.merge(ends)
            self.stack = [*below, *[NONE] * count_left]
            self._go_to(step.target)
        advanced, item = self.em.merge(items).data
        self.stack = [*below, advanced, *above, item]
        self._go_to(self._at + 1)

    def return_value(self, step: Step) -> None:
        self.returns.append((self.em.builder.block, self.stack.pop()))

    def return_generator(self, step: Step) -> None:
        self.returns.append((self.em.builder.block, self._paused_at(self._at + 1)))

    def yield_value(self, step: Step) -> None:
        item = self.stack.pop()
        if any(isinstance(kind, Function | Generator) for kind in kinds_within(item.type)):
            self.em.refuse("yielding a function or a generator")
        self.yields.append((self.em.builder.block, product(tuple, [self._paused_at(self._at + 1), item])))

    def throw(self, step: Step) -> None:
        self.em.fail("an exception was raised")

    def unsupported(self, step: Step) -> None:
        self.em.refuse(step.arg)


def _without_generator(em: Emitter, iterable: Value) -> Value:
    """`enumerate` of a sequence, not yet begun, as a sequence. A generator is asked at each turn if it has begun."""
    kind = iterable.type.kind if isinstance(iterable.type, Product) else None
    if isinstance(kind, Generator) and kind.routine.code is iteration.enumerate_.__code__:
        items, start = iterable.data[:2]
        is_fresh, is_plain = kind.routine.live[kind.resume_at] == {0, 1}, known(start) and class_of(start) is int
        if is_fresh and is_plain and hasattr(class_of(items), "_at") and python(start) in (0, 1):
            return em.call(iteration.Numbered, items, start)
    return iterable


def _iterate(em: Emitter, iterable: Value) -> Value:
    iterable = _without_generator(em, iterable)
    if class_of(iterable) in (Generator, Cursor):
        return iterable
    iterable = attributes.compiled_form(em, attributes.stood_for(em, iterable))
    if is_tuple(iterable) or hasattr(class_of(iterable), "_at"):
        return product(Cursor, [iterable, Value(INT, I64(0))])
    return em.split(lambda v: _iterate(em, v), attributes.call_method(em, "__iter__", iterable))


def _advance(em: Emitter, iterator: Value, items: list[Arm], ends: list[Arm]) -> None:
    """Add the ways in which an iterator gives (its next state, an item), and those in which it ends."""
    t = iterator.type
    if isinstance(t, Union):
        tag, *options = iterator.data
        return em.cases(tag, len(options), lambda case: _advance(em, options[case], items, ends))
    assert isinstance(t, Product)
    if isinstance(t.kind, Generator):
        slots = sorted(t.kind.routine.live[t.kind.resume_at])
        activation = Activation(em, t.kind.routine, dict(zip(slots, iterator.data, strict=False)))
        activation.stack = list(iterator.data[len(slots) :])
        activation.run(t.kind.resume_at)
        items += activation.yields
        ends += ((block, NONE) for block, _ in activation.returns)
        return
    sequence, index = iterator.data
    more, done = em.block(), em.block()
    size = em.register(em.call(len, sequence))
    em.builder.cbranch(em.builder.icmp_signed("<", index.data, size), more, done)
    ends.append((done, NONE))
    em.builder.position_at_end(more)
    with suppress(Unreachable):
        item = em.split(lambda s: sequences.item_within(em, s, index), sequence)
        following = product(Cursor, [sequence, Value(INT, em.builder.add(index.data, I64(1), flags=["nsw"]))])
        items.append((em.builder.block, product(tuple, [following, item])))

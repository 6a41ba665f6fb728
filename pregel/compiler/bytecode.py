"""Turns the bytecode of Python 3.11 to 3.13 into one small instruction set, and analyses its flow."""

from __future__ import annotations

import dis
import inspect
import re
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

from mapreduce.errors import is_library


class Step(NamedTuple):
    """`op` names a method of the interpreter. `target` is where a jump goes."""

    op: str
    arg: Any = None
    target: int | None = None
    line: int = 0


IGNORED = {"RESUME", "NOP", "PRECALL", "EXTENDED_ARG", "COPY_FREE_VARS", "MAKE_CELL", "RETURN_GENERATOR"}
ENDS_FLOW = {"jump", "return_value", "throw", "unsupported"}
# These keep their name and the argument that `dis` resolves.
DIRECT = {
    *("POP_TOP", "COPY", "SWAP", "LOAD_CONST", "STORE_ATTR", "RETURN_VALUE", "YIELD_VALUE", "GET_ITER"),
    *("BINARY_SUBSCR", "STORE_SUBSCR", "DELETE_SUBSCR", "UNPACK_SEQUENCE", "TO_BOOL", "COMPARE_OP"),
    *("IS_OP", "CONTAINS_OP", "BUILD_TUPLE", "BUILD_SLICE", "BUILD_LIST", "BUILD_SET", "BUILD_MAP"),
    *("BUILD_CONST_KEY_MAP", "CALL", "PUSH_NULL"),
}
UNARY = {"UNARY_NEGATIVE": "-", "UNARY_POSITIVE": "+", "UNARY_INVERT": "~", "UNARY_NOT": "not"}
GROWS = {
    "LIST_APPEND": ("append", 1),
    "LIST_EXTEND": ("extend", 1),
    "SET_ADD": ("add", 1),
    "SET_UPDATE": ("update", 1),
    "MAP_ADD": ("__setitem__", 2),
}
FEATURES = {
    "FORMAT|BUILD_STRING|CONVERT_VALUE": "formatting text",
    "IMPORT": "an import inside the function",
    "(STORE|DELETE)_GLOBAL": "assigning to a global",
    "MATCH": "a `match` on structure",
    "WITH": "`with`",
    "UNPACK_EX|DICT_MERGE|DICT_UPDATE|CALL_INTRINSIC|LIST_TO_TUPLE": "this use of `*` or `**`",
    "SEND|YIELD_FROM": "`yield from`",
    "STORE_SLICE": "assigning to a slice",
}


class Routine:
    """A code object with its globals, ready to be interpreted."""

    def __init__(self, code: CodeType, namespace: dict[str, Any]) -> None:
        self.code, self.namespace = code, namespace
        self.native = namespace.get("__native__") is True
        self.in_library = not self.native and is_library(code.co_filename)
        self.is_generator = bool(code.co_flags & inspect.CO_GENERATOR)
        cells = [name for name in code.co_cellvars if name not in code.co_varnames]
        self.names = (*code.co_varnames, *cells, *code.co_freevars)
        self.first_free = len(self.names) - len(code.co_freevars)
        self.steps = self._translate()
        jumps = [(at, step.target) for at, step in enumerate(self.steps) if step.target is not None]
        self.labels = {target for _, target in jumps}
        self.loop_heads = {target for at, target in jumps if target <= at}
        self.assigned = {step.arg for step in self.steps if step.op == "store"}
        self.live = self._liveness()

    def raises_from(self, at: int) -> bool:
        """Whether the code here runs straight into a `raise`, so that its message need not compile."""
        ends = ("return_value", "throw")
        step = next((s for s in self.steps[at:] if s.target is not None or s.op in ends), self.steps[-1])
        return step.op == "throw" and not self.is_generator

    def _translate(self) -> list[Step]:
        instructions = list(dis.get_instructions(self.code))
        steps: list[Step] = []
        position: dict[int, int] = {}
        line = self.code.co_firstlineno
        for instruction in instructions:
            line = (instruction.positions and instruction.positions.lineno) or line
            if instruction.opname == "PUSH_EXC_INFO":  # no jump leads to a handler, so it would be missed
                return [Step("unsupported", "`try` or `with`", line=line)]
            position[instruction.offset] = len(steps)
            steps += (step._replace(line=line) for step in self._steps_of(instruction))
        return [s if s.target is None else s._replace(target=position[s.target]) for s in steps]

    def _steps_of(self, instruction: dis.Instruction) -> Iterator[Step]:
        name, arg, value = instruction.opname, instruction.arg or 0, instruction.argval
        name = instruction.argrepr.removeprefix("INTRINSIC_") if name == "CALL_INTRINSIC_1" else name
        if name in DIRECT:
            yield Step(name.lower(), value)
        elif name in UNARY:
            yield Step("unary", UNARY[name])
        elif name in GROWS:
            yield Step("grow", (*GROWS[name], arg))
        elif re.fullmatch(r"(LOAD|STORE)_FAST_(LOAD|STORE)_FAST", name):
            words = name.split("_")
            yield from self._variable(f"{words[0]}_FAST", arg >> 4)
            yield from self._variable(f"{words[2]}_FAST", arg & 15)
        elif re.search("_(FAST|DEREF|CLOSURE)", name):
            yield from self._variable(name, arg)
        elif "JUMP" in name:
            yield from _jump(name, value)
        elif name not in IGNORED:
            yield from self._other(name, arg, value, instruction.argrepr)

    def _variable(self, name: str, slot: int) -> Iterator[Step]:
        is_cell = slot >= self.first_free or self.names[slot] in self.code.co_cellvars
        if name == "LOAD_FAST_AND_CLEAR":
            yield from (Step("capture", slot), Step("push_unbound"), Step("store", slot))
        elif name == "LOAD_CLOSURE" or (name == "LOAD_FAST" and is_cell):
            yield Step("capture", slot)
        elif name.startswith("LOAD"):
            yield Step("load", slot)
        elif slot >= self.first_free:
            yield Step("unsupported", "`nonlocal`")
        else:
            if name.startswith("DELETE"):
                yield from (Step("load", slot), Step("pop_top"), Step("push_unbound"))
            yield Step("store", slot)

    def _other(self, name: str, arg: int, value: Any, text: str) -> Iterator[Step]:
        match name:
            case "LOAD_GLOBAL":
                if arg & 1:
                    yield Step("push_null")
                yield Step("load_global", value)
            case "LOAD_ATTR" | "LOAD_METHOD":
                yield Step("load_attr", value)
                if name == "LOAD_METHOD" or (sys.version_info >= (3, 12) and arg & 1):
                    yield Step("push_null")
            case "RETURN_CONST":
                yield from (Step("load_const", value), Step("return_value"))
            case "BINARY_OP":
                yield Step("binary_op", text)
            case "BINARY_SLICE":
                yield from (Step("build_slice", 2), Step("binary_subscr"))
            case "FOR_ITER":
                yield Step("for_iter", 0 if sys.version_info < (3, 12) else 2, value)
            case "END_FOR":
                yield from [Step("pop_top")] * (2 if sys.version_info < (3, 13) else 1)
            case "KW_NAMES":
                yield from (Step("load_const", self.code.co_consts[arg]), Step("name_arguments"))
            case "CALL_KW":
                yield from (Step("name_arguments"), Step("call", arg))
            case "CALL_FUNCTION_EX" if not arg & 1:
                yield Step("call_unpacked")
            case "MAKE_FUNCTION":
                yield Step("make_function")
                yield from (Step("equip_function", flag) for flag in (8, 4, 2, 1) if arg & flag)
            case "SET_FUNCTION_ATTRIBUTE":
                yield Step("equip_function", arg)
            case "LOAD_ASSERTION_ERROR":
                yield Step("load_const", AssertionError)
            case "RAISE_VARARGS":
                yield Step("throw")
            case _:
                features = (feature for pattern, feature in FEATURES.items() if re.search(pattern, name))
                yield Step("unsupported", next(features, f"this statement ({name})"))

    def _liveness(self) -> list[frozenset[int]]:
        """For each step, the variables that may be read from there on before they are assigned."""
        live: list[frozenset[int]] = [frozenset()] * (len(self.steps) + 1)
        changed = True
        while changed:
            changed = False
            for at, step in reversed(list(enumerate(self.steps))):
                now = frozenset() if step.op in ENDS_FLOW else live[at + 1]
                if step.target is not None:
                    now |= live[step.target]
                if step.op == "store":
                    now -= {step.arg}
                elif step.op in ("load", "capture"):
                    now |= {step.arg}
                changed |= now != live[at]
                live[at] = now
        return live


def _jump(name: str, target: int) -> Iterator[Step]:
    if name.endswith("_OR_POP"):
        yield from (Step("copy", 1), Step("branch", "TRUE" in name, target), Step("pop_top"))
    elif name.endswith("NONE"):
        yield from (Step("load_const", None), Step("is_op", "NOT" in name), Step("branch", True, target))
    elif "_IF_" in name:
        yield Step("branch", "TRUE" in name, target)
    else:
        yield Step("jump", None, target)

"""Walks an expression: finds whether it works row by row, and notes what the planner asks about it."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgpack
import polars as pl

from ..errors import InputError, printable
from . import row_wise
from .expression_trees import Call, Tree, applied, call_of, expression_of, find, overwrite, tree_of, variant
from .iso_times import read_times

Typed = Sequence[tuple[pl.Expr, pl.DataType]]


@dataclass
class Structure:
    columns: dict[str, None] = field(default_factory=dict)  # that it reads by name, in order
    reads_any: bool = False  # it may read other columns too
    names_unknown: bool = False  # only the table's types tell which columns it makes
    calls_python: bool = False
    can_fail: bool = False
    multiplies: bool = False
    has_windows: bool = False
    across_rows: str | None = None  # why it cannot run task by task, if it looks at several rows outside any window
    fault: str | None = None  # why it cannot run at all
    is_rewritten: bool = False  # `runnable` gives another expression
    is_opaque: bool = False  # not all of it can be seen, so Polars has to vouch for it once the types are known


# How many values a part has: one; its own number, though it is made of constants; or one for each row.
ONE, OWN, ROWS = range(3)


class _Refusal(Exception):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"{row_wise.spelling(name)} {reason}")


# The planner asks about an expression many times. It cannot be a key itself, because its `==` makes an expression.
_known: dict[int, tuple[Structure, weakref.ref[pl.Expr]]] = {}


def structure_of(expression: pl.Expr) -> Structure:
    key = id(expression)
    if key not in _known:
        _known[key] = _examine(expression)[0], weakref.ref(expression, functools.partial(_known.pop, key))
    return _known[key][0]


def runnable(expression: pl.Expr) -> pl.Expr:
    """The expression with its guessed formats settled, and with checks of the types that decide if it is row-wise."""
    return expression_of(_examine(expression)[1]) if structure_of(expression).is_rewritten else expression


def _examine(expression: pl.Expr) -> tuple[Structure, Tree]:
    walk = _Walk()
    try:
        tree = tree_of(expression)
        if walk.visit(tree, False) == OWN:
            walk.check_constant(tree)
    except _Refusal as refusal:
        walk.found.fault = str(refusal)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, msgpack.UnpackException, RecursionError):
        # It holds a function or an object that cannot be pickled, or is nested hundreds deep.
        return Structure({}, reads_any=True, names_unknown=True, calls_python=True, can_fail=True, is_opaque=True), None
    except (LookupError, TypeError, ValueError, AttributeError):  # another version of Polars lays it out in another way
        raise InputError(f"{printable(str(expression))} {row_wise.NOT_KNOWN}") from None
    return walk.found, tree


class _Walk:
    """Gathers a tree's structure, and rewrites the tree in place."""

    def __init__(self) -> None:
        self.found = Structure()

    def visit(self, tree: Tree, in_list: bool) -> int:
        """Inside `list.eval` and its kin a function sees only one row's list, so there any known one may be used."""
        kind, fields = variant(tree)
        if kind == "Column":
            if fields or not in_list:  # in a list, "" is the element
                self.found.columns[fields] = None
            return ROWS
        if kind == "Literal" and ("Dyn" in fields or "Scalar" in fields):
            return ONE
        call = call_of(tree)
        name = call.name
        is_row_wise = name in row_wise.ROW_WISE or _has_row_wise_options(call)
        if not is_row_wise and name not in row_wise.ACROSS_ROWS:
            raise _Refusal(name, row_wise.NOT_KNOWN)
        if name == "Over" and not in_list:
            return self._window(call, fields["mapping"])
        could_fail, lengths = self.found.can_fail, [self.visit(each, in_list) for each in call.inputs]
        length = max([self._note(call, in_list), *lengths])
        if length < ROWS:
            length = length if is_row_wise else OWN
            self.found.can_fail = could_fail or self.found.calls_python  # a constant fails for all rows or for none
        elif not in_list:
            if not is_row_wise:
                self._note_across_rows(_Refusal(name, row_wise.ACROSS_ROWS[name]))
            elif OWN in lengths or name in row_wise.COLLECTIONS:
                self._check_inputs(call, lengths)
        if call.options is not None or name in _GUARDS:
            self._make_repeatable(tree, call)
        return length

    def _window(self, call: Call, mapping: str) -> int:
        """Its function sees all the rows of a key."""
        if mapping == "Explode":
            raise _Refusal(call.name, 'with mapping_strategy="explode" would put values beside those of other rows')
        self.found.has_windows = self.found.can_fail = True
        for each in call.inputs:
            self.visit(each, True)
        return ROWS

    def _note_across_rows(self, refusal: _Refusal) -> None:
        self.found.across_rows = self.found.across_rows or str(refusal)

    def check_constant(self, constant: Tree, is_collection: bool = False) -> None:
        try:
            _check_constant(constant, is_collection)
        except _Refusal as refusal:
            self._note_across_rows(refusal)

    def _note(self, call: Call, in_list: bool) -> int:
        """Gives the length of what the call reads apart from its inputs."""
        found, (name, options, inputs) = self.found, call
        if name not in row_wise.INFALLIBLE:
            is_literal = all(variant(each)[0] == "Literal" for each in inputs[1:])
            found.can_fail |= name not in row_wise.INFALLIBLE_BY_LITERALS or not is_literal
        found.multiplies |= name == "Operator.Multiply"
        if name == "Selector":
            found.reads_any = found.names_unknown = True
        elif name == "PipeWithDtype":
            found.reads_any = found.names_unknown = found.calls_python = found.is_opaque = True
        elif name == "StructEval" or name.startswith("Eval."):
            for each in options:
                per_list = in_list or name != "StructEval"
                if self.visit(each, per_list) == OWN and not per_list:
                    self.check_constant(each)
        elif name not in ("Len", "Element", "Field"):
            found.names_unknown |= name in ("StructExpr.FieldByName", "StructExpr.SelectFields")
            found.calls_python |= name in row_wise.USERS_FUNCTIONS or name in row_wise.FOLDS
            for each in find("OfExpr", options) if options else ():
                self.visit(each, True)  # only its type is used
            return ONE
        return ROWS

    def _check_inputs(self, call: Call, lengths: list[int]) -> None:
        collections = row_wise.COLLECTIONS.get(call.name, ())
        for at, length in enumerate(lengths):
            if length == OWN:
                self.check_constant(call.inputs[at], at in collections)
            elif length == ROWS and at in collections:
                self._guard(call, at, _must_hold_lists)

    def _make_repeatable(self, tree: Tree, call: Call) -> None:
        """Deal with the functions that look at one row, but whose result depends on the batch or the process."""
        name, options, inputs = call
        if name in _GUARDS:
            self._guard(call, 0, _GUARDS[name])
        elif name == "Categorical.To":  # here it is the result that may be a Categorical
            result = Call(name, options, [dict(tree)])
            self._guard(result, 0, _must_not_show_codes)
            overwrite(tree, result.inputs[0])
        elif name == "StringExpr.Strptime" and options[1]["format"] is None:
            dtype = _time_type(options[0]["Literal"])
            read = functools.partial(read_times, dtype, options[1]["strict"] or not options[1]["exact"])
            overwrite(tree, applied(pl.map_batches(["text"], read, dtype, is_elementwise=True), inputs))
            self.found.is_rewritten = True
        elif _is_random(call) and None in find("seed", options):
            raise _Refusal(name, "gives another answer each time that a task runs\nPass it a seed.")

    def _guard(self, call: Call, at: int, check: Callable[..., pl.Expr]) -> None:
        """Have Polars call `check` with the types of this input and the first, before it evaluates anything."""
        model = pl.pipe_with_dtype(["input"], functools.partial(check, row_wise.spelling(call.name)))
        call.inputs[at] = applied(model, [call.inputs[at], call.inputs[0]] if at else call.inputs[:1])
        self.found.is_rewritten = self.found.can_fail = True


def _has_row_wise_options(call: Call) -> bool:
    name, options, _ = call
    if name in row_wise.FOLDS:
        return not options["returns_scalar"]
    if name in row_wise.USERS_FUNCTIONS:
        flags = (options["flags"] if name == "FfiPlugin" else options)["flags"]
        plain, elementwise, scalar = _flags()
        return flags & (elementwise | scalar) & ~plain == elementwise & ~plain
    if name == "Bin":
        return any(find("Breaks", options["method"].get("Intervals")))
    return name == "DataTypeFunction" and set(find("n", options)) <= {1}


@functools.cache
def _flags() -> list[int]:
    """What Polars sets on a user's function: by default, if it is elementwise, and if it returns a scalar."""
    ways: list[dict[str, Any]] = [{}, {"is_elementwise": True}, {"returns_scalar": True}]
    return [call_of(tree_of(pl.col("any").map_batches(abs, **way))).options["flags"] for way in ways]


def _is_random(call: Call) -> bool:
    return call.name in ("Random", "ListExpr.Sample") or "Random" in find("method", call.options)


def _check_constant(constant: Tree, is_collection: bool = False) -> None:
    """One value suits every row. Several would be matched with the rows by position, unless they are a collection."""
    calls = [call_of(constant)]
    try:
        values = pl.LazyFrame().select(expression_of(constant)).head(2).collect().to_series()
    except (Exception, pl.exceptions.PanicException) as error:
        raise _Refusal(calls[0].name, f"failed: {first_line(error)}") from None
    if len(values) == 1 or (is_collection and not _depth(values.dtype)):
        return
    for call in calls:
        if call.name in row_wise.ACROSS_ROWS:
            raise _Refusal(call.name, row_wise.ACROSS_ROWS[call.name])
        calls += map(call_of, call.inputs)
    raise _Refusal(calls[0].name, row_wise.NOT_KNOWN)


def first_line(error: BaseException) -> str:
    """Polars follows it with its plan, and with advice on its own options."""
    return printable(str(error).partition("\n")[0], 400)


def _time_type(tree: Tree) -> pl.Date | pl.Datetime | pl.Time:
    name, fields = variant(tree)
    if name != "Datetime":
        return pl.Date() if name == "Date" else pl.Time()
    units: dict[str, Any] = {"Milliseconds": "ms", "Microseconds": "us", "Nanoseconds": "ns"}
    return pl.Datetime(units[fields[0]], fields[1] and fields[1]["inner"])


def _depth(dtype: Any) -> int:
    return 1 + _depth(dtype.inner) if isinstance(dtype, pl.List | pl.Array) else 0


def _holds_categories(dtype: Any) -> bool:
    if isinstance(dtype, pl.Struct):
        return any(_holds_categories(each.dtype) for each in dtype.fields)
    if isinstance(dtype, pl.Map):
        return _holds_categories(dtype.key) or _holds_categories(dtype.value)
    return _holds_categories(dtype.inner) if _depth(dtype) else isinstance(dtype, pl.Categorical)


def _must_hold_lists(function: str, inputs: Typed) -> pl.Expr:
    (collection, its_type), (_, value_type) = inputs
    if _depth(its_type) <= _depth(value_type):
        raise InputError(
            f"{function} of a whole column {row_wise.MANY_ROWS}\n"
            'Give it a Python list or a column of lists. To look values up in a table, use a join, such as how="semi".'
        )
    return collection


def _must_not_show_codes(function: str, inputs: Typed) -> pl.Expr:
    if _holds_categories(inputs[0][1]):
        raise InputError(
            f"{function} depends on the codes of a Categorical, which each worker gives out in its own order\n"
            "Cast it to a pl.Enum, whose codes are fixed, or to pl.String."
        )
    return inputs[0][0]


def _must_not_hash_codes(function: str, inputs: Typed) -> pl.Expr:
    """Polars hashes a Categorical by its text, unless it is inside something else."""
    return inputs[0][0] if isinstance(inputs[0][1], pl.Categorical) else _must_not_show_codes(function, inputs)


_GUARDS = {
    "Categorical.Physical": _must_not_show_codes,
    "Hash": _must_not_hash_codes,
    "ToPhysical": _must_not_show_codes,
}

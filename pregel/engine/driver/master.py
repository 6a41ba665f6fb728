"""The driver's side of a program: its parameters, and the master that may change them."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Mapping
from types import FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from mapreduce.errors import Error, InputError, blame, brief, unknown
from mapreduce.toolkit.data import Frozen, Shipped

from ...compiler.kernels import is_passed
from ...model.program import Program
from ...model.step import Step, decisions
from ...results.statistics import StepLog
from ...storage.ids import Ids
from ..protocol import Parameters

PYTHON_CALLS_BEFORE_COMPILING = 12

_compiles: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()


class Master:
    def __init__(self, program: Program, ids: Ids, given: Mapping[str, Any] | None) -> None:
        self._program, self._ids, self._name = program, ids, program._definition.name
        declared = program._parameters
        if given is not None and not isinstance(given, (dict, Mapping)):
            raise InputError(f"params= must be a dict, not {brief(given)}")
        for name in given or ():
            if name not in declared:
                raise InputError(f"{self._name}: {unknown('parameter', name, declared)}")
        self._params = {name: p.default for name, p in declared.items() if p.default is not inspect.Parameter.empty}
        self._params |= given or {}
        self._last_seen: list[Any] | None = None
        self._latest: Shipped[Parameters] | None = None
        self.given = dict(self._params)
        self._at_start = {name: _snapshot(value) for name, value in self.given.items()} if program._master else {}

    @property
    def exists(self) -> bool:
        return self._program._master is not None

    def to_check(self, supersteps: int) -> Callable[..., Any] | None:
        """The master, if it is worth asking the workers to compile it now.

        That costs more than a few supersteps do. One that reaches data of the driver's is never sent.
        """
        function = self._program._master
        if not isinstance(function, FunctionType) or self._program._definition.typed_aggregators:
            return None
        if function not in _compiles and supersteps >= PYTHON_CALLS_BEFORE_COMPILING:
            reached = inspect.getclosurevars(function)
            values = (*reached.nonlocals.values(), *reached.globals.values(), *(function.__defaults__ or ()))
            _compiles[function] = all(isinstance(value, int | float | str | ModuleType | type) for value in values)
        return function if _compiles.get(function) else None

    def does_not_compile(self) -> None:
        _compiles[self._program._master] = False

    def numbers(self) -> dict[str, Any]:
        """The parameters as a compiled master sees them."""
        return {key: x if is_passed(x) else None for key, x in self._params.items() if type(key) is str}

    def use_ids(self, ids: Ids) -> None:
        if ids is not self._ids:
            self._ids, self._last_seen = ids, None

    def changes(self) -> tuple[list[Any], dict[Any, Any]]:
        """The keys of the parameters, and the values that are not as they were at the start."""
        if self._program._master is None:
            return list(self._params), {}
        return list(self._params), {key: x for key, x in self._params.items() if not self._is_as_given(key, x)}

    def _is_as_given(self, key: Any, value: Any) -> bool:
        return key in self._at_start and _snapshot(value) == self._at_start[key]

    def go_back(self, changes: tuple[list[Any], dict[Any, Any]] | None) -> None:
        """To the start, or to an earlier `changes`. The master may have changed a given object in place."""
        if self._program._master is None:
            return
        for key, start in self._at_start.items():
            if isinstance(start, Frozen) and not self._is_as_given(key, self.given[key]):
                self.given[key] = start.thaw()
        keys, changed = changes or (list(self.given), {})
        self._params = {key: changed[key] if key in changed else self.given[key] for key in keys}
        self._last_seen = None

    def parameters(self) -> Shipped[Parameters]:
        latest = self.changed_parameters() or self._latest
        assert latest is not None
        return latest

    def changed_parameters(self) -> Shipped[Parameters] | None:
        """The vertices' parameters, unless they are as they were at the last call."""
        declared = self._program._parameters
        if self._last_seen is not None and self._program._master is None:
            return None
        for name in declared.keys() - self._params.keys():
            raise InputError(f"{self._name} needs the parameter {name!r}: pass --param {name}=… (params=)")
        values = {name: _plain(self._params[name]) for name in declared}
        seen = [_snapshot(value) for value in values.values()] if self._program._master else []
        if seen == self._last_seen:
            return None
        self._last_seen, positions = seen, {}
        for name, parameter in declared.items():
            if parameter.is_id and not (values[name] is None and parameter.default is None):
                positions[name] = find_vertex(self._ids, name, values[name])
                values[name] = self._ids[positions[name]]
        ship = Shipped.plain if all(x is None or is_passed(x) for x in values.values()) else Shipped
        self._latest = ship(Parameters(values, positions), f"a parameter of {self._name}")
        return self._latest

    def review(self, steps: StepLog) -> tuple[bool, bool]:
        """Whether to stop, and whether to wake every vertex."""
        if self._program._master is None:
            return False, False
        superstep, facts = len(steps) - 1, steps.last
        aggregated = copy.deepcopy(facts.aggregated) if steps.typed else facts.aggregated
        step = Step(superstep, facts.active, facts.messages, aggregated, self._params)
        try:
            self._program._master(step)
            self._params = dict(step.params)
        except Error:
            raise
        except Exception as error:
            raise blame(error, f"in the master of {self._name}, after superstep {superstep}") from error
        return decisions(step)


def find_vertex(ids: Ids, name: str, id: Any) -> int:
    """The position of the vertex that a parameter names."""
    position = None if isinstance(id, bool) else ids.find(id)
    if position is None:
        kind = "" if ids.is_kind_of(id) else f": its ids are {'text' if ids.is_text else 'integers'}"
        raise InputError(f"the {name}, {brief(id)}, is not a vertex of the graph{kind}")
    return position


def _plain(value: Any) -> Any:
    """NumPy's numbers round and compare unlike Python's, and both modes must see the same thing."""
    return value.item() if isinstance(value, (np.number, np.bool_)) else value


def _snapshot(value: Any) -> Any:
    """Differs if the value does, even after a change in place."""
    if type(value) in (int, float, bool, str, type(None)):
        return type(value), value.hex() if type(value) is float else value
    try:
        return Frozen.of(value)
    except Exception:  # a lock, say
        return [value]  # which compares by identity first

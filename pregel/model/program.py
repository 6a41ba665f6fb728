"""`pregel.program`: a compute function, with the declarations that the engine needs."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar, overload

from mapreduce.errors import ProgramError, brief, unknown
from mapreduce.toolkit.imports import signature

from .combining import TypedAggregator
from .rich_schema import AnySchema, RichSchema, schema_of, type_of
from .rich_types import Scalar, Type, Vector, is_ordered
from .schema import Id, Schema
from .step import Step

OPERATIONS = ("sum", "min", "max")
Compute = Callable[..., Any]
Master = TypeVar("Master", bound=Callable[[Step], Any])


@dataclass(frozen=True)
class Definition:
    """The part of a program that the workers need. Without schemas, it takes any Python object."""

    compute: Compute
    name: str
    value: AnySchema | None
    message: AnySchema | None
    combine: str | Callable[[Any, Any], Any] | None
    aggregators: dict[str, str]  # those of floats
    best_first: bool = False
    reads_neighbors: bool = False
    typed_aggregators: dict[str, TypedAggregator] = field(default_factory=dict)
    reads_edges: bool = False
    reads_values: bool = False

    @property
    def lists_whole_graph(self) -> bool:
        return self.reads_neighbors or self.reads_edges

    @property
    def is_rich(self) -> bool:
        return (
            isinstance(self.value, RichSchema) or isinstance(self.message, RichSchema) or bool(self.typed_aggregators)
        )


@dataclass(frozen=True)
class Parameter:
    default: Any
    annotation: Any
    is_id: bool


class Program:
    """What `pregel.program` makes of a function. Pass it to `pregel.run`.

    Examples
    --------
    >>> import pregel
    >>> @pregel.program
    ... def idle(v, messages):
    ...     v.vote_to_halt()
    >>> isinstance(idle, pregel.Program)
    True
    """

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self._parameters = _parameters(definition.compute, definition.name)
        self._master: Callable[[Step], Any] | None = None
        self.__doc__ = definition.compute.__doc__

    def master(self, function: Master) -> Master:
        """Decorate a function, to be called on the driver after each superstep. It replaces any earlier master.

        Parameters
        ----------
        function : function of a `Step`
            It may change ``step.params``, wake every vertex, or end the run.

        Examples
        --------
        >>> import pregel
        >>> @pregel.program
        ... def double(v, messages, size=1):
        ...     v.value = size
        >>> @double.master
        ... def grow(step):
        ...     step.params["size"] *= 2
        >>> pregel.run(double, pregel.Graph.from_edges([(1, 2)]), max_supersteps=4).to_dict()
        {1: 8, 2: 8}
        """
        self._master = function
        return function

    def __repr__(self) -> str:
        return f"<pregel.program {self._definition.name}>"


@overload
def program(function: Compute, /) -> Program: ...


@overload
def program(
    *,
    value: Any = None,
    message: Any = None,
    combine: str | Callable[[Any, Any], Any] | None = None,
    aggregators: Mapping[str, str | tuple[str, Any]] | None = None,
    best_first: bool = False,
    reads_neighbors: bool = False,
    reads_edges: bool = False,
    reads_values: bool = False,
) -> Callable[[Compute], Program]: ...


def program(
    function: Compute | None = None,
    /,
    *,
    value: Any = None,
    message: Any = None,
    combine: str | Callable[[Any, Any], Any] | None = None,
    aggregators: Mapping[str, str | tuple[str, Any]] | None = None,
    best_first: bool = False,
    reads_neighbors: bool = False,
    reads_edges: bool = False,
    reads_values: bool = False,
) -> Program | Callable[[Compute], Program]:
    """Make a vertex program of a function of ``v, messages`` and any parameters.

    Parameters
    ----------
    function : function
        Given by ``@pregel.program`` with no brackets.
    value, message : type, optional
        `int`, `float`, `bool`, `str`, `pregel.Id`, `date`, `datetime` or a NumPy vector; or a `NamedTuple`,
        ``list[T]``, ``set[T]``, ``dict[K, T]``, ``tuple[A, B]``, ``tuple[T, ...]`` or ``T | None`` of those.
        `message` defaults to `value`. With neither, any Python object will do, and the program runs in Python mode.
    combine : {"sum", "min", "max"} or function, optional
        Reduces a vertex's messages to one. A function must be associative and commutative.
    aggregators : dict, optional
        Each name's operation: ``"sum"``, ``"min"`` or ``"max"``, of floats. A pair such as ``("sum", int)``
        names another type.
    best_first : bool
        For a search under ``"min"`` or ``"max"``. A vertex then gets a message only if it beats all that the vertex
        has had, and the worse messages wait until the better ones have run out.
    reads_neighbors : bool
        Allows `Vertex.neighbors_of` and `Vertex.count_shared_neighbors`. The run starts by listing all neighbours.
    reads_edges : bool
        Allows `Vertex.edges_of`. The run starts by putting all edges where every worker can read them.
    reads_values : bool
        Allows `Vertex.value_of`. The value must be a number, a bool, an id, or a record of those.

    Raises
    ------
    ProgramError
        If the declarations do not fit together, or the function does not take ``v, messages``.

    Examples
    --------
    >>> import pregel
    >>> @pregel.program(value=int)
    ... def degree(v, messages):
    ...     v.value = v.out_degree
    ...     v.vote_to_halt()
    >>> pregel.run(degree, pregel.read("sample:karate")).top(1)
    [(33, 17)]
    """
    values = None if value is None else schema_of(value, "value")
    messages = values if message is None else schema_of(message, "message")
    if not (combine is None or callable(combine) or combine in OPERATIONS):
        raise ProgramError(unknown("combiner", combine, [*OPERATIONS, "or a function of two messages"]))
    if isinstance(combine, str) and messages:
        declared = type_of(value if message is None else message, "message=")
        _check_operation(combine, declared, f'combine="{combine}"', "messages")
    floats, typed = _aggregators({} if aggregators is None else aggregators)
    if best_first and not (
        combine in ("min", "max") and values and isinstance(messages, Schema) and not messages.fields
    ):
        raise ProgramError(
            'best_first needs combine="min" or "max", a value= type, and messages that are numbers or ids, not records'
        )
    if reads_values and not isinstance(values, Schema):
        raise ProgramError("reads_values needs a value= type that is a number, a bool, an id, or a record of those")

    def decorate(compute: Compute) -> Program:
        name = getattr(compute, "__name__", type(compute).__name__)
        flags = bool(best_first), bool(reads_neighbors), typed, bool(reads_edges), bool(reads_values)
        return Program(Definition(compute, name, values, messages, combine, floats, *flags))

    return decorate if function is None else decorate(function)


def _check_operation(operation: str, declared: Type, what: str, items: str) -> None:
    if isinstance(declared, Vector):
        return
    if operation == "sum" and declared not in (Scalar(int), Scalar(float)):
        raise ProgramError(f"{what} needs int or float {items}, or arrays, not {declared}")
    if not is_ordered(declared):
        raise ProgramError(f"{what} needs {items} that have an order, and a {declared} has none")


def _aggregators(given: Any) -> tuple[dict[str, str], dict[str, TypedAggregator]]:
    if not isinstance(given, Mapping):
        raise ProgramError(f'aggregators= must be a dict such as {{"total": "sum"}}, not {brief(given)}')
    floats, typed = {}, {}
    for name, entry in given.items():
        operation, declared = entry if isinstance(entry, tuple | list) and len(entry) == 2 else (entry, float)
        if not isinstance(name, str) or operation not in OPERATIONS:
            raise ProgramError(f"aggregator {brief(name)}: {unknown('operation', operation, OPERATIONS)}")
        if declared is float:
            floats[name] = operation
        else:
            found = type_of(declared, f"the type of the aggregator {brief(name)}")
            _check_operation(operation, found, f'aggregator {brief(name)}: "{operation}"', "contributions")
            typed[name] = TypedAggregator(operation, RichSchema(found))
    return floats, typed


def _parameters(compute: Compute, name: str) -> dict[str, Parameter]:
    listed = list(signature(compute).parameters.values())
    leading = [p for p in listed[:2] if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    if len(leading) < 2 or any(p.kind not in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in listed[2:]):
        raise ProgramError(f"{name} must take (v, messages), and then only named parameters")
    if inspect.isgeneratorfunction(compute) or inspect.iscoroutinefunction(compute):
        raise ProgramError(f"{name} must be a plain function, with no `yield` or `async`")
    return declared_parameters(compute, 2)


def declared_parameters(function: Callable[..., Any], skip: int) -> dict[str, Parameter]:
    found = {}
    for parameter in list(signature(function).parameters.values())[skip:]:
        if parameter.kind is parameter.VAR_KEYWORD:
            continue
        annotation = parameter.annotation
        if isinstance(annotation, str):
            with suppress(Exception):  # it may name something that only a type checker imports
                annotation = eval(annotation, getattr(inspect.unwrap(function), "__globals__", {}))
        is_id = annotation in (Id, "pregel.Id", "Id") or set(typing.get_args(annotation)) == {Id, type(None)}
        found[parameter.name] = Parameter(parameter.default, annotation, is_id)
    return found

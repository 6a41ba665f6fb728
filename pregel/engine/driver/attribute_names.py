"""Refuses, before a run starts, a program that names an attribute which the graph lacks.

The compiler finds every such name. For a program that runs in Python, its own bytecode is searched.
"""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterator
from types import CodeType, FunctionType

from mapreduce.errors import ProgramError, quote_code

from ...compiler.bytecode import Routine
from ...compiler.errors import Site
from ...model.program import Definition
from ...model.vertex import unknown_attribute
from ...storage.partitioned_graph import PartitionedGraph

LOOKUP = re.compile(r"`(Edge|Vertex)\[(.*)\]`", re.DOTALL)


def _names(graph: PartitionedGraph, owner: str) -> list[str]:
    attributes = graph.edge_attributes if owner == "edge" else [each.attribute for each in graph.vertex_attributes]
    return [attribute.name for attribute in attributes]


def _refuse(definition: Definition, graph: PartitionedGraph, owner: str, name: str, filename: str, line: int) -> None:
    if name not in (names := _names(graph, owner)):
        cause, _, advice = unknown_attribute(owner, name, names).partition("\n")
        if name in _names(graph, other := "vertex" if owner == "edge" else "edge"):
            advice = f"It is among the {other} attributes: write `{'v' if other == 'vertex' else 'edge'}[{name!r}]`."
        raise ProgramError(f"{definition.name}: {cause}\n{quote_code(filename, line)}\n{advice}".strip())


def check_obstacle(definition: Definition, graph: PartitionedGraph, site: Site) -> None:
    if found := LOOKUP.fullmatch(site.reason):
        _refuse(definition, graph, found[1].lower(), ast.literal_eval(found[2]), site.filename, site.line)


def check_bytecode(definition: Definition, graph: PartitionedGraph) -> None:
    if isinstance(function := definition.compute, FunctionType) and function.__code__.co_argcount:
        for owner, name, line in _all_lookups(function.__code__):
            _refuse(definition, graph, owner, name, function.__code__.co_filename, line)


@functools.lru_cache(64)
def _all_lookups(code: CodeType) -> list[tuple[str, str, int]]:
    return list(_lookups(code, {code.co_varnames[0]: "vertex"}, False))


def _lookups(code: CodeType, outer: dict[str, str], loops_over_edges: bool) -> Iterator[tuple[str, str, int]]:
    """Of literal names, in the vertex, and in a variable that is only ever assigned by a loop over its edges."""
    routine = Routine(code, {})
    steps, owners = routine.steps, dict(outer)
    loads = ("load", "capture")

    def is_edges(end: int) -> bool:
        """Whether the steps before this one leave an iterator over edges."""
        last = next((at for at in range(end - 1, 0, -1) if steps[at].op == "load_attr" or steps[at].op in loads), 0)
        between = {step.op for step in steps[last + 1 : end]}
        if steps[last].op in loads and routine.names[steps[last].arg] == ".0":
            return loops_over_edges
        if steps[last].op in loads:  # an inlined comprehension saves its variable
            return "swap" in between and is_edges(last)
        return steps[last].arg in ("out_edges", "in_edges") and not between & {"call", "binary_subscr", "binary_op"}

    stores: dict[str, list[bool]] = {}
    for at, step in enumerate(steps):
        if step.op == "store" and steps[at - 1].op not in ("push_unbound", "swap"):
            stores.setdefault(routine.names[step.arg], []).append(steps[at - 1].op == "for_iter" and is_edges(at - 1))
    for name, each in stores.items():
        owners.pop(name, None)
        owners |= {name: "edge"} if all(each) else {}
    for at, step in enumerate(steps):
        if step.op == "load_const" and isinstance(step.arg, CodeType):
            call = next((later for later in range(at, len(steps)) if steps[later].op == "call"), at)
            captured = {name: owner for name, owner in owners.items() if name in step.arg.co_freevars}
            yield from _lookups(step.arg, captured, is_edges(call))
        elif step.op == "binary_subscr" and steps[at - 2].op in loads and steps[at - 1].op == "load_const":
            owner = owners.get(routine.names[steps[at - 2].arg])
            if owner and isinstance(name := steps[at - 1].arg, str) and not {at, at - 1} & routine.labels:
                yield owner, name, step.line

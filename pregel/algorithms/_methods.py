"""Choosing between two programs that give the same answer."""

from collections.abc import Callable, Mapping
from typing import Any

import pregel

from ..checkpoints.identity import AnotherRun
from ..graph.public import data_of

MOST_FOR_ONE_VERTEX = 1 << 26  # vertices and edges
MOST_TO_MERGE_ON_A_CLUSTER = 1 << 23  # vertices


def first_that_resumes(methods: Mapping[pregel.Program, Callable[[], pregel.Result]]) -> pregel.Result:
    """By the first, unless `checkpoint` holds another's work, as one from an earlier release may."""
    first, *others = methods
    try:
        return methods[first]()
    except AnotherRun as found:
        if not (begun := [program for program in others if program._definition.name == found.program]):
            raise
    return methods[begun[0]]()


def _is_here(graph: pregel.Graph, options: Mapping[str, Any]) -> bool:
    return not (data_of(graph).cluster or options.get("cluster"))


def suits_merging(graph: pregel.Graph, options: Mapping[str, Any]) -> bool:
    """Every worker holds the groups of all the vertices, so more nodes would give no more room."""
    return _is_here(graph, options) or graph.num_vertices <= MOST_TO_MERGE_ON_A_CLUSTER


def suits_one_vertex(graph: pregel.Graph, options: Mapping[str, Any]) -> bool:
    """Whether one vertex may do the work in one call, which is quickest while the graph is of a moderate size.

    A cluster's nodes would each need all the edges. And a limit on the supersteps asks for work in small steps.
    """
    is_moderate = graph.num_vertices + graph.num_edges <= MOST_FOR_ONE_VERTEX
    return _is_here(graph, options) and is_moderate and options.get("max_supersteps") is None

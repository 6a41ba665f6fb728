"""A minimum spanning forest: the lightest edges that keep every component in one piece.

In each round, every tree takes its lightest edge to another tree. So their number at least halves. A tree is a group,
which its smallest id speaks for.

Borůvka, "O jistém problému minimálním", 1926.
"""

from collections.abc import Sequence
from typing import NamedTuple, Unpack

import pregel

from ..graph.public import data_of
from ..results.result import named
from ._arguments import check_call, execution_of


class Link(NamedTuple):
    """The ends break ties, so that no cycle of equal edges is chosen. A loop stands for no edge."""

    weight: float
    low: pregel.Id
    high: pregel.Id
    tree: pregel.Id  # that it leads to; after that round, the vertex's id; at the end, its own tree


@pregel.program(value=Link, message=Link, combine="min", reads_values=True, aggregators={"taken": "sum"})
def boruvka(v: pregel.Vertex, messages: Sequence[Link], is_over: bool) -> None:
    """A value is an edge of the forest. A vertex with no edge to another tree sleeps."""
    if is_over:
        v.value = Link(v.value.weight, v.value.low, v.value.high, v.group_of(v.id))
        v.vote_to_halt()
    elif messages:
        take(v, messages[0])
    elif v.superstep == 0 or v.superstep % 2:
        tree, weight, other, beyond = v.group_of(v.id), 0.0, v.id, v.id
        if v.value.tree != v.id:
            settle(v, tree)
        for edge in v.out_edges:  # in order of their targets, which is that of their ends too
            if other == v.id or edge.weight < weight:
                theirs = v.group_of(edge.target) if v.superstep else edge.target
                if theirs != tree:
                    weight, other, beyond = edge.weight, edge.target, theirs
        link = Link(weight, min(v.id, other), max(v.id, other), beyond)
        if other == v.id:
            v.vote_to_halt()
        elif v.superstep:
            v.send(tree, link)
        else:  # it is a tree by itself
            take(v, link)


@boruvka.master
def name_the_trees(step: pregel.Step) -> None:
    if not (step.messages or step.aggregated["taken"] or step.params["is_over"]):
        step.params["is_over"] = True
        step.wake_all()


def take(v: pregel.Vertex, link: Link) -> None:
    v.aggregate("taken", 1)
    v.value = link
    v.merge(link.tree)


def settle(v: pregel.Vertex, speaker: pregel.Id) -> None:
    """Of trees that have merged, two took the same edge. One of them keeps the speaker's, which must make room."""
    link = v.value
    if speaker == v.id:
        link = Link(0.0, v.id, v.id, v.id)
    elif link.tree < v.id and v.value_of(link.tree).tree == v.id:
        link = v.value_of(speaker)
    v.value = Link(link.weight, link.low, link.high, v.id)


def spanning_forest(graph: pregel.Graph, **options: Unpack[pregel.RunOptions]) -> pregel.Result:
    """Find the lightest edges that keep each component connected. Column: ``component``, the smallest id in it.

    ``result.graph`` is the forest. It is undirected, and has all the vertices and all the attributes.

    Parameters
    ----------
    graph : Graph
        The direction of its edges is ignored. Of edges that weigh the same, those with lower ids are preferred.
    **options
        Those of `pregel.run`, but ``values`` and ``max_supersteps``.

    Raises
    ------
    InputError
        If an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> graph = pregel.Graph.from_edges([(1, 2, 5), (1, 3, 1), (3, 2, 2)])
    >>> pregel.algorithms.spanning_forest(graph).graph.edges().to_polars().rows()
    [(1, 3, 1.0), (2, 3, 2.0)]
    """
    import polars as pl

    check_call("spanning_forest", graph, options)
    if options.get("max_supersteps") is not None:
        raise pregel.InputError("spanning_forest has no forest until its end, so it cannot take max_supersteps")
    execution = execution_of(options)
    whole = graph.to_undirected(**execution) if graph.directed else graph
    found = pregel.run(boruvka, whole, params={"is_over": False}, **options)
    table = found.to_polars()
    links = table.select(source="low", target="high", weight="weight").filter(pl.col("source") != pl.col("target"))
    if data_of(graph).edge_attributes:
        taken = pl.struct("source", "target").is_in(links.select(pl.struct("source", "target")).to_series().implode())
        forest = whole.filter(edges=taken, **execution).to_undirected(**execution)
    else:
        forest = pregel.Graph.from_edges(
            links if graph.describe().weighted else links.drop("weight"),
            directed=False,
            vertices=graph.vertices().to_polars(workers=0),
            vertex_attributes=True,
            **execution,
        )
    return named(found, "component", field="tree", graph=forest)

"""Communities of high modularity, by the methods of Louvain and Leiden.

Vertices `move` to whichever neighbouring community gains most. Each community then becomes one vertex of a smaller
graph, and so on until none moves. Leiden first splits each community into well-knit parts (`refine`), and contracts
those. A part can then leave its community as a whole, and no community falls apart. Leiden then starts again from what
it found, while that is worth it.

Vertices act only in every other superstep, when the totals have caught up with the moves. And only some do, since
neighbours that moved at once could undo each other's gain.
A community is named by the index of a vertex, which keeps its total degree whether or not it still belongs.

Blondel and others, "Fast Unfolding of Communities in Large Networks", 2008. Traag, Waltman and van Eck, "From Louvain
to Leiden", 2019. Parts grow greedily, as in Sahu, "GVE-Leiden", 2024.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np

import pregel

from ..graph.public import data_of
from ..results.result import values_of, with_values
from ._arguments import for_preparing, number, uses_weights
from ._chain import FEW_EDGES, Chain
from ._degrees import degrees

TURNS, LAST_MOVE = 2, 100  # a vertex acts in one of so many turns; after this superstep a smaller graph does the rest
MOST_PASSES, SETTLED = 3, 0.005  # of Leiden, which stops early if no more than this share of the vertices would move


def degree_of(v: pregel.Vertex, weighted: bool) -> float:
    degree = 0.0
    for edge in v.out_edges:
        degree += (edge.weight if weighted else 1.0) * (1 + (edge.target == v.id))
    return degree


class Member(NamedTuple):
    community: int
    total: float


@pregel.program(value=Member, message=float, combine="sum", reads_values=True)
def move(v: pregel.Vertex, messages: Sequence[float], weighted: bool, penalty: float) -> None:
    """A message is a change to the total of the receiver's community, or 0 to say that a neighbour has moved."""
    own, total = v.value.community, v.value.total + sum(messages)
    v.value = Member(own, total)
    if v.superstep == 0:
        v.send(v.id_at(own), degree_of(v, weighted))
    if v.superstep < 2 or v.superstep % 2 or v.random() * TURNS >= 1:
        return
    v.vote_to_halt()
    links, degree = v.id_map(0.0), degree_of(v, weighted)
    for edge in v.out_edges:
        if edge.target != v.id:
            links[v.id_at(v.value_of(edge.target).community)] += edge.weight if weighted else 1.0
    home = best = v.id_at(own)
    most = links[home] - penalty * degree * (v.value_of(home).total - degree * (1 + 1e-9))
    for community, weight in links.items():
        if weight > most and (gain := weight - penalty * degree * v.value_of(community).total) > most:
            best, most = community, gain
    if best != home and v.superstep < LAST_MOVE:
        v.value = Member(v.index_of(best), total)
        v.send(home, -degree)
        v.send(best, degree)
        for edge in v.out_edges:
            if v.value_of(edge.target).community != v.value.community:
                v.send(edge.target, 0.0)


class Part(NamedTuple):
    community: int
    part: int
    total: float
    turn: int  # the superstep in which it may join another part, if it is still alone


@pregel.program(value=Part, message=float, combine="sum", reads_values=True)
def refine(v: pregel.Vertex, messages: Sequence[float], weighted: bool, penalty: float) -> None:
    """A vertex that is alone joins a neighbour's part. One that has been joined stays, so each part is connected."""
    community, part, total, turn = v.value
    if v.superstep == 0:
        part, total, turn = v.index_of(v.id), degree_of(v, weighted), 1 + 2 * int(v.random() * 2 * TURNS)
    elif messages:
        total, turn = total + sum(messages), 0
    elif v.superstep == turn:
        links, best, most, turn = v.id_map(0.0), v.id, 0.0, 0
        for edge in v.out_edges:
            if (other := v.value_of(edge.target)).community == community and edge.target != v.id:
                links[v.id_at(other.part)] += edge.weight if weighted else 1.0
        for candidate, weight in links.items():
            if weight > most and (gain := weight - penalty * total * v.value_of(candidate).total) > most:
                best, most = candidate, gain
        if best != v.id and v.value_of(best).turn == v.superstep:  # it may be leaving just now
            turn = v.superstep + 2 + 2 * int(v.random() * TURNS)
        elif best != v.id:
            part = v.index_of(best)
            v.send(best, total)
    v.value = Part(community, part, total, turn)
    if not turn:
        v.vote_to_halt()


def _numbered(labels: Any) -> Any:
    """From 0, with no gaps."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def _first_members(labels: Any) -> Any:
    """For each item, the place of the first that has its label."""
    first = np.full(labels.max(initial=0) + 1, len(labels))
    np.minimum.at(first, labels, np.arange(len(labels)))
    return first[labels]


def _moved(chain: Chain, graph: pregel.Graph, start: Any, **params: Any) -> pregel.Result:
    chain.for_smaller(graph)
    return chain.run(move, graph, _ids(graph).with_columns(community=start, total=0.0), **params)


def _ids(graph: pregel.Graph) -> Any:
    import polars as pl

    return pl.DataFrame({"id": data_of(graph).ids.series()})


def _one_pass(chain: Chain, moved: pregel.Result, refined: bool, **params: Any) -> Any:
    """From the first moves to each vertex's community."""
    places = np.arange(moved.graph.num_vertices)
    while True:
        graph, ids = moved.graph, _ids(moved.graph)
        communities = parts = values_of(moved)["community"]
        if refined:
            zeros = np.zeros_like(communities)
            values = ids.with_columns(community=communities, part=zeros, total=0.0, turn=zeros)
            parts = values_of(chain.run(refine, graph, values, **params))["part"]
        parts = _numbered(parts)
        if (count := parts.max(initial=-1) + 1) == graph.num_vertices:
            return _first_members(places)
        graph = graph.with_attributes(ids.with_columns(part=parts), **chain.execution)
        graph = graph.contract("part", weighted=params["weighted"], **chain.execution)
        places, start, params["weighted"] = parts[places], np.empty(count, int), True
        start[parts] = communities
        moved = _moved(chain, graph, _first_members(start), **params)


def _communities(name: str, graph: pregel.Graph, weighted: Any, resolution: Any, options: Any) -> pregel.Result:
    chain = Chain(name, graph, options)
    weighted = uses_weights(name, graph, weighted, "finite and not negative", options)
    resolution, total = number("resolution", resolution, 0), 2 * graph.num_edges
    graph = chain.same_vertices(graph.to_undirected("keep", **chain.execution)) if graph.directed else graph
    if weighted:
        total = degrees(graph, True, **for_preparing(options)).to_numpy()["out_degree"].sum()
    communities, params = np.arange(graph.num_vertices), {"weighted": weighted, "penalty": resolution / (total or 1)}
    for done in range(MOST_PASSES if name == "leiden" else 1):
        moved = _moved(chain, graph, communities, **params)
        is_settled = np.count_nonzero(values_of(moved)["community"] != communities) <= SETTLED * len(communities)
        if is_settled and done > (graph.num_edges < FEW_EDGES):  # a small graph gets two, since chance counts for more
            break
        communities = _one_pass(chain, moved, name == "leiden", **params)
    return with_values(chain.finish(moved), "community", communities, kind=pregel.Id)


def louvain(
    graph: pregel.Graph, weighted: bool = False, resolution: float = 1.0, **options: Unpack[pregel.RunOptions]
) -> pregel.Result:
    """Find communities quickly. Column: ``community``, the smallest id in each. `leiden` finds better ones.

    Parameters
    ----------
    graph : Graph
        The direction of its edges is ignored.
    weighted : bool
        Take the weights as the strengths of ties. They must be finite and not negative.
    resolution : float
        Above 1 it favours smaller communities, and below 1 larger ones.
    **options
        Those of `pregel.run`, but ``values`` and ``max_supersteps``. Another ``seed`` gives other communities.

    Raises
    ------
    InputError
        If an argument or a weight is out of its range, or an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> graph = pregel.Graph.from_edges([(1, 2), (2, 3), (3, 1), (3, 4), (4, 5), (5, 6), (6, 4)])
    >>> pregel.algorithms.louvain(graph).to_dict()
    {1: 1, 2: 1, 3: 1, 4: 4, 5: 4, 6: 4}
    """
    return _communities("louvain", graph, weighted, resolution, options)


def leiden(
    graph: pregel.Graph, weighted: bool = False, resolution: float = 1.0, **options: Unpack[pregel.RunOptions]
) -> pregel.Result:
    """Find communities, each of them connected. Column: ``community``, the smallest id in each.

    Parameters
    ----------
    graph, weighted, resolution, **options
        As for `louvain`.

    Raises
    ------
    InputError
        If an argument or a weight is out of its range, or an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> graph = pregel.Graph.from_edges([(1, 2), (2, 3), (3, 1), (3, 4), (4, 5), (5, 6), (6, 4)])
    >>> pregel.algorithms.leiden(graph).to_dict()
    {1: 1, 2: 1, 3: 1, 4: 4, 5: 4, 6: 4}
    """
    return _communities("leiden", graph, weighted, resolution, options)

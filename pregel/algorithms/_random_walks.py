"""Random walks from every vertex, as DeepWalk and node2vec take them.

A *host* makes the walks of a few vertices, by reading the others' edges, and sends each to its start. It makes them
side by side, so that their waits for memory overlap. Hosts take turns, so that few walks are on their way at once.

A step draws an edge, and keeps it with a chance in proportion to its worth. So it needs no table for each pair of
edges. After as many misses as there are edges, it weighs them all.

Grover and Leskovec, "node2vec", KDD 2016. Yang and others, "KnightKing", SOSP 2019.
"""

from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np

import pregel

from ..results.result import named
from ._arguments import check_call, for_preparing, number, options_for, uses_weights, whole_number

Walk = list[pregel.Id]
DEAD_END = -1
SIDE_BY_SIDE, TURNS = 32, 16  # walks; supersteps
STEPS_A_HOP = 20  # a hop waits for memory


@pregel.program(value=float)
def heaviest_edge(v: pregel.Vertex, messages: Sequence[float]) -> None:
    v.value = max((edge.weight for edge in v.out_edges), default=0.0)
    v.vote_to_halt()


def leads_to(edges: Sequence[pregel.Edge], id: pregel.Id) -> bool:
    low, size = 0, len(edges)
    while size > 1:
        low, size = low + size // 2 * (edges[low + size // 2].target <= id), size - size // 2
    return edges[low].target == id


def choose(v: pregel.Vertex, edges: Sequence[pregel.Edge], worth: Callable[[pregel.Edge], float]) -> int:
    """The place of an edge, drawn in proportion to a `worth` from 0 to 1."""
    for _ in edges:
        at = int(v.random() * len(edges))
        if v.random() < worth(edges[at]):
            return at
    total, chosen = 0.0, DEAD_END
    for at, edge in enumerate(edges):
        total += (own := worth(edge))
        if v.random() * total < own:
            chosen = at
    return chosen


def biased_choice(v: pregel.Vertex, walk: Walk, back: float, near: float, far: float, heaviest: Any) -> int:
    def worth(edge: pregel.Edge) -> float:
        share = 1.0 if not len(heaviest) else edge.weight and edge.weight / float(heaviest[v.index_of(edge.source)])
        if len(walk) == 1:
            return share
        if edge.target == walk[-2]:
            return share * back
        return share * (near if near == far or leads_to(v.edges_of(walk[-2]), edge.target) else far)

    return choose(v, v.edges_of(walk[-1]), worth)


@pregel.program(value=list[Walk], message=Walk, reads_edges=True)
def wander(
    v: pregel.Vertex, messages: Sequence[Walk], length: int, walks: int, p: float, q: float, heaviest: Any
) -> None:
    v.value.extend(messages)
    index, size, least = v.index_of(v.id), max(SIDE_BY_SIDE // walks, 1), min(p, 1.0, q)
    is_host, turn = index % size == 0, index // size % TURNS
    if not is_host or v.superstep >= turn:
        v.vote_to_halt()
    if not is_host or v.superstep != turn:
        return
    made = [[v.id_at(at)] for at in range(index, min(index + size, v.num_vertices)) for _ in range(walks)]
    is_plain = p == q == 1 and not len(heaviest)
    for step in range(1, length):
        is_over = True
        for walk in made:
            if len(walk) == step and (edges := v.edges_of(walk[-1])):
                if is_plain:
                    at = int(v.random() * len(edges))
                else:
                    at = biased_choice(v, walk, least / p, least, least / q, heaviest)
                if at != DEAD_END:
                    walk.append(edges[at].target)
                    is_over = False
        if is_over:
            break
    for walk in made:
        v.send(walk[0], walk)


def random_walks(
    graph: pregel.Graph,
    length: int = 80,
    walks: int = 1,
    p: float = 1.0,
    q: float = 1.0,
    weighted: bool = False,
    **options: Unpack[pregel.RunOptions],
) -> pregel.Result:
    """Take random walks from every vertex, as node2vec does. Column: ``walks``, a list of lists of ids.

    Parameters
    ----------
    graph : Graph
    length : int
        The ids in a walk, with its start. It is shorter if it comes to a vertex with no way out.
    walks : int
        How many start at each vertex.
    p, q : float
        The chance of a step back is divided by `p`. That of a step to a vertex that the one before has no edge to is
        divided by `q`.
    weighted : bool
        Follow each edge in proportion to its weight, which must be finite and not negative.
    **options
        Those of `pregel.run`. Another ``seed`` gives other walks.

    Raises
    ------
    InputError
        If an argument or a weight is out of its range, ``values`` is given, or an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> pregel.algorithms.random_walks(pregel.Graph.from_edges([(1, 2), (2, 3)])).to_dict()
    {1: [[1, 2, 3]], 2: [[2, 3]], 3: [[3]]}
    """
    check_call("random_walks", graph, options)
    params: dict[str, Any] = {"length": whole_number("length", length, 1), "walks": whole_number("walks", walks, 1)}
    params |= {"p": number("p", p, 0), "q": number("q", q, 0), "heaviest": np.zeros(0)}
    if uses_weights("random_walks", graph, weighted, "finite and not negative", options):
        params["heaviest"] = pregel.run(heaviest_edge, graph, **for_preparing(options)).to_numpy()
    steps = graph.num_vertices * params["walks"] * params["length"] * STEPS_A_HOP
    options = options_for(steps, graph, options, "random_walks", "Take fewer walks, or shorter ones.")
    return named(pregel.run(wander, graph, params=params, **options), "walks")

"""Connected components, ignoring the direction of edges.

Each vertex merges with its neighbours. In a dense graph two of them are enough to form most of the largest
component, whose members then need not look at their other edges.

Sutton, Ben-Nun and Barak, "Optimizing Parallel Graph Connectivity Computation via Subgraph Sampling", IPDPS 2018.

`smallest_id` is the textbook method, which the other engines use too. It also serves a run with starting values,
and a large graph on a cluster, since a node then holds only its own vertices.
A vertex holds the lowest id that has reached it, and tells its neighbours only when that falls.
Only an id that is below all of its neighbours' sets out, by a message to itself. Under `best_first` the
lowest of those goes first, so most vertices hear their component's id before any other, and speak once.

Kang, Tsourakakis and Faloutsos, "PEGASUS", ICDM 2009.
"""

from collections.abc import Sequence
from typing import Unpack

import pregel

from ..results.result import named
from ._methods import first_that_resumes, suits_merging

DENSE = 4  # edges for each vertex, from which looking at a sample first is worth another superstep


@pregel.program(value=pregel.Id)
def merge_neighbours(v: pregel.Vertex, messages: Sequence[pregel.Id], directed: bool) -> None:
    is_dense = v.num_edges > DENSE * v.num_vertices
    if v.superstep == 0 and is_dense:
        for edge in v.out_edges[:2]:
            v.merge(edge.target)
        if not v.out_degree and v.in_degree:
            v.merge(v.in_edges[0].source)
    elif v.superstep == 0:
        for edge in v.out_edges:  # in order of their targets, and an undirected one need be seen from one end only
            if not directed and edge.target > v.id:
                break
            v.merge(edge.target)
    elif v.superstep == 1 and is_dense:
        if 2 * v.group_size <= v.num_vertices:
            for edge in v.out_edges:
                v.merge(edge.target)
            for edge in v.in_edges[: directed * v.in_degree]:
                v.merge(edge.source)
    else:
        v.value = v.group_of(v.id)
        v.vote_to_halt()


@pregel.program(value=pregel.Id, combine="min", best_first=True)
def smallest_id(v: pregel.Vertex, messages: Sequence[pregel.Id]) -> None:
    if v.superstep == 0:
        outward, inward = v.out_edges, v.in_edges  # each in order of the other end
        if not ((outward and outward[0].target < v.id) or (inward and inward[0].source < v.id)):
            v.send(v.id, v.id)
    elif messages and messages[0] <= v.value:
        v.value = messages[0]
        v.send_to_neighbors(v.value, direction="both")
    v.vote_to_halt()


def connected_components(
    graph: pregel.Graph, engine: str = "pregel", **options: Unpack[pregel.RunOptions]
) -> pregel.Result:
    """Label each vertex with the smallest id in its component. Column: ``component``.

    Parameters
    ----------
    graph : Graph
        The direction of its edges is ignored.
    engine : {"pregel", "mapreduce", "dataflow"}
        The last two run a job for each iteration: through files, or with the state in memory.
    **options
        Those of `pregel.run`. See `pregel.RunOptions`.

    Raises
    ------
    InputError
        If an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> pregel.algorithms.connected_components(pregel.Graph.from_edges([(2, 1), (3, 4)])).to_dict()
    {1: 1, 2: 1, 3: 3, 4: 3}
    """
    if engine != "pregel":
        from ._jobs import spreading

        return named(spreading.connected_components(graph, engine, options), "component")
    if options.get("values") is not None or not isinstance(graph, pregel.Graph):  # which `run` refuses
        return by_spreading(graph, **options)
    methods = {
        merge_neighbours: lambda: _by_merging(graph, **options),
        smallest_id: lambda: by_spreading(graph, **options),
    }
    return first_that_resumes(methods if suits_merging(graph, options) else dict(reversed(methods.items())))


def _by_merging(graph: pregel.Graph, **options: Unpack[pregel.RunOptions]) -> pregel.Result:
    return named(pregel.run(merge_neighbours, graph, params={"directed": graph.directed}, **options), "component")


def by_spreading(graph: pregel.Graph, **options: Unpack[pregel.RunOptions]) -> pregel.Result:
    return named(pregel.run(smallest_id, graph, **options), "component")

"""Breadth-first search: how many edges lie between a source and each vertex.

The search advances one hop in each superstep, so a message need only wake its receiver.

Beamer, Asanović and Patterson, "Direction-Optimizing Breadth-First Search", SC 2012, describes the
choice between pushing and pulling that the engine makes.
"""

from collections.abc import Sequence
from typing import NamedTuple, Unpack

import pregel

from ..results.result import named, with_routes
from ._arguments import check_call, flag
from ._routes import UNREACHED, ids_at, indices_of, is_list, starting_from, trace_routes


class Route(NamedTuple):
    hops: int
    via: pregel.Id


@pregel.program(value=int, message=bool, combine="max", best_first=True)
def hops(v: pregel.Vertex, messages: Sequence[bool], source: pregel.Id) -> None:
    if v.superstep == 0 and v.id != source:
        v.value = UNREACHED
    elif v.superstep == 0 or v.value == UNREACHED:
        v.value = v.superstep
        v.send_to_neighbors(True)
    v.vote_to_halt()


def bfs(
    graph: pregel.Graph,
    source: pregel.Id | Sequence[pregel.Id],
    engine: str = "pregel",
    paths: bool = False,
    **options: Unpack[pregel.RunOptions],
) -> pregel.Result:
    """Count the hops from a source. Column: ``hops``, which is None where there is no path.

    Parameters
    ----------
    graph : Graph
    source : id, or list of ids
        Where to start. With several, the hops are from the nearest.
    engine : {"pregel", "mapreduce", "dataflow"}
        The last two run a job for each iteration: through files, or with the state in memory.
    paths : bool
        Add the column ``via``, the vertex before on a shortest path or else None, for `Result.path`.
    **options
        Those of `pregel.run`. See `pregel.RunOptions`.

    Raises
    ------
    InputError
        If the source is not a vertex, or an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> pregel.algorithms.bfs(pregel.Graph.from_edges([(1, 2), (2, 3), (4, 1)]), source=1).to_dict()
    {1: 0, 2: 1, 3: 2, 4: None}
    """
    if flag("paths", paths) or is_list(source):
        check_call("bfs", graph, options)
        if engine != "pregel":
            raise pregel.InputError('paths, and a list of sources, need engine="pregel"')
        options["values"] = starting_from(ids_at(graph, indices_of(graph, source, "source")))
        result = pregel.run(trace_routes, graph, **options)
        if not paths:
            return named(result, "hops", field="hops", none=UNREACHED, is_score=False)
        return with_routes(result, Route)
    if engine != "pregel":
        from ._jobs import spreading

        return named(spreading.bfs(graph, engine, options, source, UNREACHED), "hops", none=UNREACHED, is_score=False)
    return named(pregel.run(hops, graph, params={"source": source}, **options), "hops", none=UNREACHED, is_score=False)

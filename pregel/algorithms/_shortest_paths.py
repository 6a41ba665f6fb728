"""Shortest paths from one source, by weight.

A vertex whose distance falls offers the new one to its neighbours. With no negative weight, the
nearest offers are delivered first, which is Meyer and Sanders's delta-stepping.

With negative weights, each offer also names a vertex that its path went through, renewed whenever
the superstep is a power of two, as in Brent's cycle finding. A vertex that is improved by a path
through itself is on a negative cycle, which so shows long before the usual bound of one superstep
for each vertex. An offer that is better only by rounding is passed over, so a cycle of zero weight is harmless.

Malewicz and others, "Pregel: A System for Large-Scale Graph Processing", SIGMOD 2010.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np

import pregel

from ..graph.public import data_of
from ..results.result import dataset_near, named, values_of, with_routes
from . import _earlier
from ._arguments import check_call, flag
from ._chain import Chain
from ._methods import first_that_resumes
from ._routes import UNREACHED, ids_at, indices_of, is_list, offer_routes, starting_from, trace_routes


class Route(NamedTuple):
    distance: float
    via: pregel.Id


def start(v: pregel.Vertex, source: pregel.Id) -> float:
    """Gives the vertex's own offer. With no one source, each has a starting value other than 0."""
    is_source, v.value = v.value != 0 if source is None else v.id == source, math.inf
    return 0.0 if is_source else math.inf


@pregel.program(value=float, combine="min", best_first=True)
def distance(v: pregel.Vertex, messages: Sequence[float], source: pregel.Id | None = None) -> None:
    best = min(messages, default=math.inf) if v.superstep else start(v, source)
    if best < v.value:
        v.value = best
        for edge in v.out_edges:
            v.send(edge.target, best + edge.weight)
    v.vote_to_halt()


class Offer(NamedTuple):
    distance: float
    through: pregel.Id
    error: float  # the most that rounding can have taken off the distance


def rounding(distance: float, weight: float) -> float:
    """Of their sum, and of the weight itself, which may stand for a decimal. Whole numbers are exact."""
    size = abs(distance + weight) + abs(weight)
    is_exact = size < 2**53 and distance.is_integer() and weight.is_integer()
    return 0.0 if is_exact or not math.isfinite(size) else size * 2**-53


@pregel.program(value=float, message=Offer, combine="min", aggregators={"cycles": "sum"})
def signed_search(v: pregel.Vertex, messages: Sequence[Offer], source: pregel.Id | None = None) -> None:
    best = messages[0] if v.superstep else Offer(start(v, source), v.id, 0.0)
    if v.value - best.distance > best.error:
        if (messages and best.through == v.id) or v.superstep >= v.num_vertices:
            v.aggregate("cycles", 1)
        v.value = best.distance
        through = v.id if v.superstep & (v.superstep - 1) == 0 else best.through
        for edge in v.out_edges:
            error = best.error + rounding(best.distance, edge.weight)
            v.send(edge.target, Offer(best.distance + edge.weight, through, error))
    v.vote_to_halt()


class NegativeCycle(pregel.InputError):
    pass


@signed_search.master
@_earlier.signed_distance.master
def refuse_cycles(step: pregel.Step) -> None:
    if step.aggregated["cycles"]:
        source = "a source" if step.params["source"] is None else repr(step.params["source"])
        raise NegativeCycle(f"a negative cycle can be reached from {source}, so no path is the shortest")


def _traced(chain: Chain, found: pregel.Result, sources: Any) -> pregel.Result:
    graph, distances = found.graph, found.to_numpy()
    roots = ids_at(graph, sources[distances[sources] == 0])  # another source may lead to one by a negative path
    result = chain.finish(chain.run(trace_routes, graph, starting_from(roots), distances=distances))
    routes = np.empty(len(distances), [("distance", float), ("hops", int), ("via", np.uint32)])
    routes["distance"], routes[["hops", "via"]] = distances, values_of(result)
    return with_routes(result, Route, routes)


def _offered(chain: Chain, found: pregel.Result, sources: Any) -> pregel.Result:
    import polars as pl

    is_root = pl.col("id").is_in(ids_at(found.graph, sources)) & (pl.col("value") == 0)
    hops, via = is_root.cast(pl.Int64) + UNREACHED, pl.lit(0, pl.Int64)
    ways = dataset_near(found).select("id", distance="value", hops=hops, via=via)
    return with_routes(chain.finish(chain.run(offer_routes, found.graph, ways)), Route)


def shortest_paths(
    graph: pregel.Graph,
    source: pregel.Id | Sequence[pregel.Id],
    paths: bool = False,
    **options: Unpack[pregel.RunOptions],
) -> pregel.Result:
    """Measure the distance from a source. Column: ``distance``, which is inf where there is no path.

    Parameters
    ----------
    graph : Graph
        Its weights are the lengths, and may be negative.
    source : id, or list of ids
        Where to start. With several, the distance is from the nearest.
    paths : bool
        Add the column ``via``, the vertex before on a shortest path or else None, for `Result.path`. That takes a
        second run, so it does not go with ``max_supersteps``.
    **options
        Those of `pregel.run`. See `pregel.RunOptions`.

    Raises
    ------
    InputError
        If the source is not a vertex, or can reach a negative cycle. An undirected negative edge is one.

    Examples
    --------
    >>> import pregel
    >>> graph = pregel.Graph.from_edges([(1, 2, 5), (1, 3, 1), (3, 2, 2)])
    >>> pregel.algorithms.shortest_paths(graph, source=1).to_dict()
    {1: 0.0, 2: 3.0, 3: 1.0}
    """
    signed = isinstance(graph, pregel.Graph) and (graph.describe().lowest_weight or 0) < 0
    search, sources, params = (
        signed_search if signed else distance,
        indices_of(graph, source, "source"),
        {"source": source},
    )
    if flag("paths", paths):
        chain = Chain("shortest_paths with paths", graph, options)
        given = chain, chain.run(search, graph, dict.fromkeys(ids_at(graph, sources), 1.0)), sources
        methods = {trace_routes: partial(_traced, *given), offer_routes: partial(_offered, *given)}
        return first_that_resumes(dict(reversed(methods.items())) if data_of(graph).ids.stay_on_nodes else methods)
    if is_list(source):
        check_call("shortest_paths", graph, options)
        params, options["values"] = {}, dict.fromkeys(ids_at(graph, sources), 1.0)
    programs = search, _earlier.signed_distance
    result = first_that_resumes({each: partial(pregel.run, each, graph, params=params, **options) for each in programs})
    return named(result, "distance", is_score=False)

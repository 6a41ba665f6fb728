"""Components and BFS: each job passes on the values that have just fallen, and keeps the least."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import polars as pl

import mapreduce as mr
import pregel

from ...engine.driver.master import find_vertex
from ...graph.public import data_of
from .chain import Chain, arcs, chain_of_jobs

VALUE, OFFER, FELL = pl.col("value"), pl.col("offer"), pl.col("fell")


def _spread(chain: Chain, edges: mr.Dataset, state: mr.Dataset, offer: pl.Expr) -> tuple[mr.Dataset, str]:
    """The last state, and how the run ended. A null value is above every other."""
    state = state.with_columns(fell=VALUE.is_not_null(), offers=pl.lit(0))
    while True:
        state = chain.keep("state", state)
        sums = chain.totals(state, fell=FELL, offers=pl.col("offers"))
        if not chain.goes_on(sums["fell"], sums["offers"]) or not sums["fell"]:
            break
        sent = chain.along_edges(edges, state.filter(FELL).select("id", offer=offer))
        best = sent.group_by(id="target").agg(offer=mr.min("offer"), offers=mr.count())
        state = chain.join(state.select("id", "value"), best, "left")
        lower = (OFFER < VALUE).fill_null(OFFER.is_not_null())
        state = state.select("id", "offers", value=pl.when(lower).then(OFFER).otherwise(VALUE), fell=lower)
    return state, "limit" if sums["fell"] else "halted"


def connected_components(graph: pregel.Graph, engine: str, options: Mapping[str, Any]) -> pregel.Result:
    with chain_of_jobs(graph, engine, options) as chain:
        edges = chain.load(arcs(graph, both_ways=True))
        state, ending = _spread(chain, edges, chain.vertices.with_columns(value=pl.col("id")), VALUE)
        return chain.result(state, "value", pregel.Id, ending)


def bfs(
    graph: pregel.Graph, engine: str, options: Mapping[str, Any], source: pregel.Id, unreached: int
) -> pregel.Result:
    with chain_of_jobs(graph, engine, options) as chain:
        ids = data_of(graph).ids
        start = pl.col("id") == pl.lit(ids[find_vertex(ids, "source", source)])
        state = chain.vertices.with_columns(value=pl.when(start).then(pl.lit(0, pl.Int64)))
        state, ending = _spread(chain, chain.load(arcs(graph)), state, VALUE + 1)
        return chain.result(state.with_columns(VALUE.fill_null(unreached)), "value", int, ending)

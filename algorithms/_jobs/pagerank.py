"""PageRank: each job joins the ranks to the edges, and sums by target."""

from __future__ import annotations

from typing import Any

import polars as pl

import mapreduce as mr
import pregel

from .chain import arcs, chain_of_jobs

RANK, DEGREE = pl.col("rank"), pl.col("degree")


def pagerank(
    graph: pregel.Graph, engine: str, options: dict[str, Any], damping: float, tolerance: float, rounds: int
) -> pregel.Result:
    with chain_of_jobs(graph, engine, options) as chain:
        edges, n = chain.load(arcs(graph)), graph.num_vertices or 1
        degrees = chain.vertices.join(edges.group_by("id").agg(degree=mr.count()), on="id", how="left")
        state = degrees.select("id", DEGREE.fill_null(0), rank=pl.lit(1 / n), change=pl.lit(0.0))
        for iteration in range(rounds + 1):
            state = chain.keep("ranks", state)
            sums = chain.totals(state, lost=RANK * (DEGREE == 0), change=pl.col("change"), sent=DEGREE)
            going_on = chain.goes_on(graph.num_vertices, sums.pop("sent") * (iteration < rounds), **sums)
            settled = iteration > 0 and sums["change"] < tolerance
            if settled or iteration == rounds or not going_on:
                break
            shares = state.filter(DEGREE > 0).select("id", share=RANK / DEGREE)
            received = chain.along_edges(edges, shares).group_by(id="target").agg(received=mr.sum("share"))
            new = (1 - damping + damping * sums["lost"]) / n + damping * pl.col("received").fill_null(0.0)
            state = state.join(received, on="id", how="left", strategy="partitioned_hash")
            state = state.select("id", "degree", rank=new, change=(new - RANK).abs())
        return chain.result(
            state, "rank", float, "stopped" if settled else "halted" if iteration == rounds else "limit"
        )

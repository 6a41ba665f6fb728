"""PageRank: each job joins the ranks to the edges, and sums by target."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import polars as pl

import mapreduce as mr
import pregel

from .chain import arcs, chain_of_jobs

RANK, DEGREE = pl.col("rank"), pl.col("degree")


def pagerank(
    graph: pregel.Graph,
    engine: str,
    weighted: bool,
    shares: Any,
    options: Mapping[str, Any],
    damping: float,
    tolerance: float,
    rounds: int,
) -> pregel.Result:
    with chain_of_jobs(graph, engine, options) as chain:
        edges, n = chain.load(arcs(graph, weighted=weighted)), graph.num_vertices or 1
        totals = {"degree": mr.count()} | ({"total": mr.sum("weight")} if weighted else {})
        state = chain.vertices.join(edges.group_by("id").agg(**totals), on="id", how="left")
        state = state if shares is None else state.join(mr.from_items(shares), on="id", how="left")
        fixed = [pl.col(name).fill_null(0) for name in (*totals, *([] if shares is None else ["restart"]))]
        state = state.select("id", *fixed, rank=pl.lit(1 / n), change=pl.lit(0.0))
        total, restart = pl.col("total") if weighted else DEGREE, 1 / n if shares is None else pl.col("restart")
        for iteration in range(rounds + 1):
            state = chain.keep("ranks", state)
            sums = chain.totals(state, lost=RANK * (total == 0), change=pl.col("change"), sent=DEGREE)
            going_on = chain.goes_on(graph.num_vertices, sums.pop("sent") * (iteration < rounds), **sums)
            settled = iteration > 0 and sums["change"] < tolerance
            if settled or iteration == rounds or not going_on:
                break
            sent = chain.along_edges(edges, state.filter(total > 0).select("id", share=RANK / total))
            share = pl.col("share") * pl.col("weight") if weighted else pl.col("share")
            received = sent.group_by(id="target").agg(received=mr.sum(share))
            new = (1 - damping + damping * sums["lost"]) * restart + damping * pl.col("received").fill_null(0.0)
            state = chain.join(state, received, "left")
            state = state.select("id", *fixed, rank=new, change=(new - RANK).abs())
        return chain.result(
            state, "rank", float, "stopped" if settled else "halted" if iteration == rounds else "limit"
        )

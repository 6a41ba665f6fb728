"""Vectors, lists, attributes and changes to the graph, with 2 workers."""

import math
import runpy
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import pregel

from . import inputs, programs, shapes
from .measuring import alone, compared, race, watch

ROUNDS, FEATURES = 10, 32


@pregel.program(value=np.ndarray, combine="sum")
def smooth(v, messages, rounds=ROUNDS):
    if messages:
        v.value = 0.5 * v.value + 0.5 * messages[0] / v.in_degree
    if v.superstep < rounds:
        v.send_to_neighbors(v.value)
    else:
        v.vote_to_halt()


def smoothing():
    """SciPy's matrix has all the arithmetic folded into it, so a round is one product."""
    import scipy.sparse

    graph, incoming = pregel.read(inputs.yardstick(), workers=2), inputs.adjacency(inputs.yardstick()).T.tocsr()
    degrees = incoming.sum(axis=1)
    own, others = (scipy.sparse.diags_array(x) for x in (np.where(degrees, 0.5, 1), 0.5 / np.maximum(degrees, 1)))
    matrix, features = (own + others @ incoming).tocsr(), np.random.default_rng(0).random((len(degrees), FEATURES))
    table = pl.DataFrame({"id": graph.ids, "value": features})

    def theirs():
        result = features
        for _ in range(ROUNDS):
            result = matrix @ result
        return result

    def ours():
        return pregel.run(smooth, graph, values=table, workers=2, mode="compiled").to_numpy()

    seconds, scipy_seconds = race(ours, theirs, check=np.testing.assert_allclose, times=3)
    yield compared(f"Smoothing {FEATURES} floats a vertex, {ROUNDS} rounds", seconds, "SciPy", scipy_seconds, most=0.6)


class Route(NamedTuple):
    length: float = math.inf
    path: list[pregel.Id] = []  # noqa: RUF012


def routes(v, messages, start):
    best = Route(0.0, []) if v.superstep == 0 and v.id == start else min(messages, default=None)
    if best is not None and (v.value is None or best.length < v.value.length):
        v.value = Route(best.length, [*best.path, v.id])
        for edge in v.out_edges:
            v.send(edge.target, Route(best.length + edge.weight, v.value.path))
    v.vote_to_halt()


def lists():
    """The peer is the same function with no declared types, which is the fastest that it runs in Python."""
    semi = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "semi_clustering.py"))["semi_clusters"]
    social = pregel.read(inputs.generated("rmat-11.txt", "rmat", "--scale", 11), directed=False, duplicates="drop")
    roads = pregel.Graph.from_scipy(shapes.SHAPES["Roads"]().matrix, directed=False)
    skewed = pregel.read(inputs.generated("rmat-17.txt", "rmat", "--scale", 17), workers=2)
    [(hub, _)] = pregel.run(programs.degree, skewed).top(1)
    paths = pregel.program(value=Route | None, message=Route, combine="min")(routes)
    for work, typed, untyped, graph, params in (
        ("Semi-clustering", semi, pregel.program(semi._definition.compute), social, {}),
        ("Path lists on R-MAT at scale 17", paths, pregel.program(combine="min")(routes), skewed, {"start": hub}),
        ("Path lists on roads", paths, pregel.program(combine="min")(routes), roads, {"start": 0}),
    ):
        ours = partial(pregel.run, typed, graph, params=params, workers=2, mode="compiled")
        theirs = partial(pregel.run, untyped, graph, params=params, workers=2)
        found = ours()

        def agree(result, found=found):
            assert found.to_dict() == result.to_dict()

        [seconds], [python] = race(ours), race(theirs, check=agree, times=1, warm_up=False)
        yield compared(f"{work}, in Python mode", python, "compiled", seconds, least=30)


def payments(suffix):
    """The yardstick, with a time and a kind for each edge."""
    path = inputs.DATA / f"payments.{suffix}"
    if not path.exists():
        edges = pl.read_csv(inputs.yardstick(), separator=" ", has_header=False, new_columns=["source", "target"])
        rng, kinds = np.random.default_rng(0), pl.Series(["wire", "card", "cash"])
        times = rng.integers(1_600_000_000, 1_700_000_000, len(edges))
        table = edges.with_columns(time=times, kind=kinds.gather(rng.integers(0, 3, len(edges))))
        getattr(table, f"write_{suffix}")(path)
    return path


def counting(test):
    @pregel.program(value=int)
    def count(v, messages):
        for edge in v.out_edges:
            if test(edge):
                v.value += 1

    return count


def reading_attributes():
    graph = pregel.read(payments("parquet"), weight_column="time", edge_attributes=["time", "kind"], workers=2)
    tests = lambda e: e.weight >= 1.65e9, lambda e: e["time"] >= 1_650_000_000, lambda e: e["kind"] == "wire"
    runs = (partial(pregel.run, counting(test), graph, workers=2, max_supersteps=20) for test in tests)

    def agree(weight, time, kind):
        assert weight.to_dict() == time.to_dict() and 3.01 > 20 * graph.num_edges / kind.to_numpy().sum() > 2.99

    weight, time, kind = race(*runs, check=agree)
    yield compared("Testing an integer attribute of each edge", time, "the weight", weight, most=1.2)
    yield compared("Testing a text attribute", kind, "the weight", weight, most=1.2)


def loading():
    for suffix in ("csv", "parquet"):
        read = partial(pregel.read, payments(suffix), workers=2)
        ours, plain = race(lambda: read(edge_attributes=True).num_edges, lambda: read().num_edges)  # noqa: B023
        yield compared(f"Loading {suffix} with a time and a kind", ours, "without", plain, most=1.6)
    hold = "import sys, time, pregel; graph = pregel.read(sys.argv[1], edge_attributes=%s, workers=2); time.sleep(1)"
    with_them, without = (watch("-c", hold % wanted, payments("parquet"))[-60][0] for wanted in (True, False))
    extra = (with_them - without) / 2 / pregel.read(payments("parquet")).num_edges
    yield alone("Their memory, for each edge and direction; an int64 and a code take 9", [extra], "bytes", most=9)


def pruning(v, messages, rounds=50, share=0):
    """PageRank, in which one vertex in `share` removes an edge in each superstep."""
    v.value = 0.15 + 0.85 * sum(messages)
    if v.out_degree and v.superstep < rounds:
        v.send_to_neighbors(v.value / v.out_degree)
        if share and v.id % share == v.superstep:
            v.remove_edge(v.out_edges[int(v.random() * v.out_degree)].target)
    elif v.superstep == rounds:
        v.vote_to_halt()


def mutation():
    graph, program = pregel.read(inputs.yardstick(), workers=2), pregel.program(value=float, combine="sum")(pruning)
    share = graph.edges().select("source").distinct().to_polars().height // 100 | 1

    def check(pruned, whole):
        assert 4500 < whole.graph.num_edges - pruned.graph.num_edges < 5500

    runs = (partial(pregel.run, program, graph, params={"share": each}, workers=2) for each in (share, 0))
    pruned, whole = race(*runs, check=check)
    yield compared("Removing 100 edges in each of 50 supersteps of PageRank", pruned, "none", whole, most=1.5)


BENCHMARKS = [smoothing, lists, reading_attributes, loading, mutation]

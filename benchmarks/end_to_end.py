"""Whole processes."""

import functools
import os
import statistics
import tempfile

import numpy as np
import polars as pl

from . import inputs
from .measuring import SCRIPTS, alone, compared, peak_memory, process, race, watch

OURS, THEIRS = inputs.DATA / "ours.csv", inputs.DATA / "theirs.csv"


def command(graph, *options):
    return "-m", "pregel", "run", "pagerank", graph, "--param", "iterations=20", "--output", OURS, *options


def same_ranks(*outputs, close=1e-9):
    np.testing.assert_allclose(pl.read_csv(OURS).to_numpy(), pl.read_csv(THEIRS).to_numpy(), rtol=close)


def text_to_ranks():
    path = inputs.yardstick()
    us = process(*command(path, "--workers", 2))
    ours, theirs = race(us, process(SCRIPTS / "scipy_pagerank.py", path, THEIRS, 20), check=same_ranks)
    yield compared("Text file to ranks file", ours, "pyarrow and SciPy", theirs, most=1.5)
    for peer, close in (("NetworKit", 1e-9), ("igraph", 1e-3)):  # igraph always goes on until the ranks settle
        script = process(SCRIPTS / f"{peer.lower()}_pagerank.py", path, THEIRS, 20)
        ours, theirs = race(us, script, check=functools.partial(same_ranks, close=close), times=3, warm_up=False)
        yield compared("Text file to ranks file", ours, peer, theirs, most=0.333)


def ten_times():
    large, small = (process(*command(path, "--workers", 2)) for path in (inputs.ten_yardsticks(), inputs.yardstick()))
    large, small = race(large, small, times=3, warm_up=False)
    yield compared("The same, with 10 times the edges", large, "the yardstick", small, most=15)


def memory():
    tiny = inputs.generated("path-9.txt", "path", "--vertices", 9)

    def per_edge(measure, path):
        edges = pl.scan_csv(path, has_header=False).select(pl.len()).collect().item()
        return [(measure(path) - measure(tiny)) / edges]

    def peak(path):
        return peak_memory(*command(path, "--workers", 2))

    def loaded(path):
        script = "import pregel, sys, time; graph = pregel.read(sys.argv[1], workers=2); time.sleep(1)"
        shared, private = watch("-c", script, path)[-60]
        return shared + sum(private)

    ours, work = per_edge(peak, inputs.yardstick()), "Peak memory above idle, an edge"
    theirs = per_edge(lambda path: peak_memory(SCRIPTS / "scipy_pagerank.py", path, THEIRS, 20), inputs.yardstick())
    yield compared(work, ours, "pyarrow and SciPy", theirs, unit="bytes")
    yield alone("The same, with 10 times the edges", per_edge(peak, inputs.ten_yardsticks()), "bytes", most=32)
    yield alone("The same, once loaded", per_edge(loaded, inputs.ten_yardsticks()), "bytes", most=12)


def start_up():
    karate = process("-m", "pregel", "run", "pagerank", "sample:karate")

    def cold():
        with tempfile.TemporaryDirectory() as os.environ["PREGEL_CACHE_DIR"]:
            karate()
        del os.environ["PREGEL_CACHE_DIR"]

    imports = process("-c", "import numpy, llvmlite.binding")
    warm, first, help, least = race(karate, cold, process("-m", "pregel", "--help"), imports)
    *cells, _ = compared("`pregel run pagerank sample:karate`", warm, "importing NumPy and llvmlite", least)
    is_met = statistics.median(warm) <= max(0.4, 2 * statistics.median(least))
    yield *cells, f"at most 0.4 s, or else 2: {'met' if is_met else '**missed**'}"
    yield alone("The same, with nothing compiled yet", first, "s")
    yield alone("`pregel --help`", help, "s")


BENCHMARKS = [text_to_ranks, ten_times, memory, start_up]

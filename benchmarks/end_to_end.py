"""Whole processes."""

import os
import tempfile

import numpy as np
import polars as pl

from . import inputs
from .measuring import SCRIPTS, alone, compared, peak_memory, process, race

OURS, THEIRS = inputs.DATA / "ours.csv", inputs.DATA / "theirs.csv"


def command(graph, *options):
    return "-m", "pregel", "run", "pagerank", graph, "--param", "iterations=20", "--output", OURS, *options


def same_ranks(*outputs):
    np.testing.assert_allclose(pl.read_csv(OURS).to_numpy(), pl.read_csv(THEIRS).to_numpy(), rtol=1e-9)


def text_to_ranks():
    ours, theirs = race(
        process(*command(inputs.yardstick(), "--workers", 2)),
        process(SCRIPTS / "scipy_pagerank.py", inputs.yardstick(), THEIRS, 20),
        check=same_ranks,
    )
    yield compared("Text file to ranks file", ours, "pyarrow and SciPy", theirs, most=2.5)


def memory():
    edges, tiny = inputs.adjacency(inputs.yardstick()).nnz, inputs.generated("path-9.txt", "path", "--vertices", 9)

    def per_edge(arguments):
        return [(peak_memory(*arguments(inputs.yardstick())) - peak_memory(*arguments(tiny))) / edges]

    ours = per_edge(lambda graph: command(graph, "--workers", 2))
    theirs = per_edge(lambda graph: (SCRIPTS / "scipy_pagerank.py", graph, THEIRS, 20))
    yield compared("Peak memory above idle, an edge", ours, "pyarrow and SciPy", theirs, unit="bytes")
    yield alone("Peak memory above idle, an edge", ours, "bytes", most=40)


def start_up():
    karate = process("-m", "pregel", "run", "pagerank", "sample:karate")

    def cold():
        with tempfile.TemporaryDirectory() as os.environ["PREGEL_CACHE_DIR"]:
            karate()
        del os.environ["PREGEL_CACHE_DIR"]

    warm, first, help = race(karate, cold, process("-m", "pregel", "--help"))
    yield alone("`pregel run pagerank sample:karate`", warm, "s")
    yield alone("The same, with nothing compiled yet", first, "s")
    yield alone("`pregel --help`", help, "s")


BENCHMARKS = [text_to_ranks, memory, start_up]

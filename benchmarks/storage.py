"""Loading, and graphs larger than their budget."""

import filecmp

import polars as pl

import pregel

from . import inputs
from .measuring import alone, compared, process, race, watch

BUDGET = "--memory", "256MB"
SAVED, FROM_DISK, IN_MEMORY = (inputs.DATA / name for name in ("ten.pregel", "ours.csv", "theirs.csv"))


def text_ids():
    integers, text = inputs.yardstick(), inputs.DATA / "rmat-20-text.txt"
    if not text.exists():
        edges = pl.scan_csv(integers, separator=" ", has_header=False, infer_schema=False)
        edges.select(("user-" + pl.all()).name.keep()).sink_csv(text, separator=" ", include_header=False)

    def same(named, numbered):
        assert named.ids == sorted(f"user-{id}" for id in numbered.ids) and named.num_edges == numbered.num_edges

    named, numbered = race(*(lambda path=path: pregel.read(path, workers=2) for path in (text, integers)), check=same)
    yield compared("Reading the yardstick with ids such as `user-123456`", named, "integers", numbered, most=3)


def larger_than_memory():
    """A process is charged with all the shared memory there is."""
    text, scratch = inputs.ten_yardsticks(), ("--scratch", inputs.DATA, "--workers", 2)
    convert = "-m", "pregel", "convert", text, SAVED, *BUDGET, *scratch

    def ranking(graph, output, *options):
        return (
            "-m",
            "pregel",
            "run",
            "pagerank",
            graph,
            "--param",
            "iterations=20",
            "--output",
            output,
            *options,
            *scratch,
        )

    for work, command in (("Converting", convert), ("PageRank on", ranking(SAVED, FROM_DISK, *BUDGET))):
        peak = max(shared + max(private) for shared, private in watch(*command))
        yield alone(f"{work} 163 million edges, with `memory=256MB`: a process's peak", [peak / 1e6], "MB", most=1000)
    converting, from_disk, in_memory = race(
        process(*convert),
        process(*ranking(SAVED, FROM_DISK, *BUDGET)),
        process(*ranking(text, IN_MEMORY)),
        times=3,
        warm_up=False,
    )
    assert filecmp.cmp(FROM_DISK, IN_MEMORY, shallow=False)
    both = [a + b for a, b in zip(converting, from_disk, strict=True)]
    yield compared("The two commands", both, "one, all in memory", in_memory, most=3)
    [opening] = race(lambda: pregel.read(SAVED))
    yield alone("Opening the saved graph", [1e3 * seconds for seconds in opening], "ms", most=100)
    graphs = (pregel.read(SAVED), {"memory": BUDGET[1], "scratch": inputs.DATA}), (pregel.read(text, workers=2), {})
    runs = (lambda g=g, o=o: pregel.algorithms.pagerank(g, iterations=20, workers=2, **o) for g, o in graphs)
    from_disk, in_memory = race(*runs, times=3)
    yield compared("A warm PageRank on it", from_disk, "in memory", in_memory, most=3)
    SAVED.unlink()


BENCHMARKS = [text_ids, larger_than_memory]

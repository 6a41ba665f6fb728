"""PageRank on Ray nodes, a worker on each, which all share this machine's two cores."""

import json
import os
import statistics
from pathlib import Path

from . import inputs
from .measuring import alone, compared, process

ROOT = Path(__file__).parent.parent


def on_cluster(nodes, *arguments):
    script, os.environ["CLUSTER_NODES"] = ROOT / "scripts" / "with_cluster.py", str(nodes)
    return json.loads(process(script, "python", "-m", "benchmarks.on_cluster", *arguments)().splitlines()[-1])


def grid(side):
    return inputs.generated(f"grid-{side}.txt", "grid", "--rows", side, "--columns", side)


def speed():
    found = on_cluster(2, "race", inputs.yardstick(), inputs.generated("path-10000.txt", "path", "--vertices", 10**4))
    yield compared(
        "The yardstick on 2 nodes: 20 rounds, and the ranks fetched",
        found["there"],
        "2 local workers",
        found["here"],
        most=1.3,
    )
    yield compared("A superstep of that", found["step there"], "2 local workers", found["step here"], unit="ms")
    yield compared("Loading it", found["load there"], "2 local workers", found["load here"])
    yield alone("An edge, in a superstep on one machine", [found["edge"] * 1e9], "ns of a core")
    yield alone("A byte between nodes", [found["byte"] * 1e9], "ns", most=1.5)
    yield alone("A barrier between 2 nodes", [statistics.median(found["barrier"]) * 1e3], "ms", most=0.3)


def slow_link():
    found = on_cluster(2, "link", inputs.yardstick(), inputs.wiki_vote())
    work = "A superstep of the yardstick on 2 nodes, over a link of 1 Gb/s"
    yield compared(work, found["chosen"], "with plain messages", found["plain"], unit="ms")
    yield compared("The same", found["chosen"], "the link's time for its bytes", found["link"], unit="ms")
    for name, size in zip(("the yardstick", "wiki-Vote"), found["mirror"], strict=True):
        yield alone(f"A mirror of {name} as a difference, over 20 rounds", [size], "bytes")


def nodes():
    held = {}
    for count in (1, 2, 4, 8):
        squares, skewed = on_cluster(count, "count", grid(2000), inputs.yardstick())
        for name, found in (("The yardstick", skewed), ("A 2000 x 2000 grid", squares)):
            held[name, count], place = [found["held"] / 1e6], f"{name} on {count} nodes"
            if count > 1:
                most = {("The yardstick", 8): 4.5, ("A 2000 x 2000 grid", 4): 0.09}.get((name, count))
                yield alone(f"{place}: to a node in a superstep", [found["received"]], "bytes a vertex", most)
                most = 0.2 if (found, count) == (squares, 8) else None
                yield compared(f"{place}: a node's memory", held[name, count], "1 node", held[name, 1], most, unit="MB")


def driver_memory():
    for name, work in (("ranks", "from text to a folder of ranks"), ("analysis", "through a longer analysis")):
        large, small = (on_cluster(2, "driver", name, grid(side)) for side in (3163, 1000))
        work = f"The driver's peak memory, {work}, on 10 million vertices"
        yield compared(work, [large / 1e6], "on 1 million", [small / 1e6], most=1.2, unit="MB")


BENCHMARKS = [speed, slow_link, nodes, driver_memory]

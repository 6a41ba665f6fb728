"""Two workers on two Ray nodes, which share this machine's cores."""

import json
import statistics
from pathlib import Path

from . import inputs
from .measuring import alone, compared, process

ROOT = Path(__file__).parent.parent


def on_cluster(*arguments):
    script = ROOT / "scripts" / "with_cluster.py"
    return json.loads(process(script, "python", "-m", "benchmarks.on_cluster", *arguments)().splitlines()[-1])


def pagerank():
    found = on_cluster("race", inputs.yardstick(), inputs.generated("path-10000.txt", "path", "--vertices", 10**4))
    yield compared("PageRank, 20 rounds", found["there"], "one machine", found["here"], most=3)
    yield compared("Loading", found["load there"], "one machine", found["load here"])
    yield alone("Between nodes, in a superstep", [found["crossed"] / 1e6], "MB")
    yield alone("The same, for each vertex", [found["crossed"] / found["vertices"]], "bytes")
    yield alone("An edge, in a superstep on one machine", [found["edge"] * 1e9], "ns of a core")
    yield alone("A byte between nodes", [found["byte"] * 1e9], "ns")
    yield alone("A barrier", [statistics.median(found["barrier"]) * 1e3], "ms")


def driver_memory():
    """The same vertices, with four times the edges."""
    dense = inputs.generated("rmat-20-dense.txt", "rmat", "--scale", 20, "--edge-factor", 64)
    large, small = (on_cluster("driver", path) for path in (dense, inputs.yardstick()))
    work = f"The driver's peak memory, on {large['edges'] / 1e6:.0f} million edges"
    peer = f"on {small['edges'] / 1e6:.0f} million"
    yield compared(work, [large["peak"] / 1e6], peer, [small["peak"] / 1e6], most=1.1, unit="MB")


BENCHMARKS = [pagerank, driver_memory]

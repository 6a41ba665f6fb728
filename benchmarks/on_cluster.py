"""What cluster.py runs inside scripts/with_cluster.py. Each function prints its figures as JSON."""

import json
import os
import statistics
import sys
from functools import partial
from pathlib import Path

import pregel

from . import measuring, programs

THERE, HERE = {"cluster": "auto", "workers": 2}, {"workers": 2}


def median_superstep(result):
    return statistics.median(step.seconds for step in result.steps)


def race(path, small):
    def same(there, here):
        assert there.to_polars().equals(here.to_polars())

    loads = [partial(pregel.read, path, **where) for where in (THERE, HERE)]
    found = dict(zip(("load there", "load here"), measuring.race(*loads, times=3), strict=True))
    graphs = [load() for load in loads]
    runs = [partial(pregel.run, programs.rank, graph, workers=2) for graph in graphs]
    found["there"], found["here"] = measuring.race(*runs, check=same, times=11)
    there, here = (run() for run in runs)
    walk = pregel.algorithms.bfs(pregel.read(small, **THERE), 0, max_supersteps=500)
    crossed = statistics.median(there._cost.bytes_between_nodes)
    return found | {
        "crossed": crossed,
        "vertices": graphs[0].num_vertices,
        "edge": 2 * median_superstep(here) / graphs[0].num_edges,
        "byte": (median_superstep(there) - median_superstep(here) - median_superstep(walk)) / (crossed / 2),
        "barrier": [step.seconds for step in walk.steps],
    }


def driver(path):
    graph = pregel.read(path, **THERE)
    pregel.run(programs.rank, graph)
    held = (link for link in list(Path("/proc/self/fd").iterdir()) if link.exists())
    segments = sum(link.stat().st_size for link in held if "memfd:segment" in os.readlink(link))
    return {"edges": graph.num_edges, "peak": measuring.status_field("/proc/self/status", "VmHWM") + segments}


print(json.dumps({"race": race, "driver": driver}[sys.argv[1]](*sys.argv[2:])))

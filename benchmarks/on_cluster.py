"""What cluster.py runs inside scripts/with_cluster.py. Each function prints its figures as JSON."""

import json
import math
import os
import shlex
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import psutil

import pregel
from pregel.engine import protocol

from . import measuring, programs

THERE, HERE = {"cluster": "auto", "workers": 2}, {"workers": 2}
PACKED, PLAIN = (-1, 0), (math.inf, 0)


def median_superstep(result):
    return statistics.median(step.seconds for step in result.steps)


def race(path, small):
    def same(there, here):
        assert there.equals(here)

    loads = [partial(pregel.read, path, **where) for where in (THERE, HERE)]
    found = dict(zip(("load there", "load here"), measuring.race(*loads, times=3), strict=True))
    graphs = [load() for load in loads]
    runs = [partial(pregel.run, programs.rank, graph, workers=2) for graph in graphs]
    found["there"], found["here"] = measuring.race(*(lambda x=x: x().to_polars() for x in runs), check=same, times=21)
    there, here = zip(*([run() for run in runs] for _ in range(21)), strict=True)
    steps = [[1e3 * median_superstep(result) for result in results] for results in (there, here)]
    walk = pregel.algorithms.bfs(pregel.read(small, **THERE), 0, max_supersteps=2000)
    more = (statistics.median(steps[0]) - statistics.median(steps[1])) / 1e3 - median_superstep(walk)
    return found | {
        "step there": steps[0],
        "step here": steps[1],
        "edge": 2 * statistics.median(steps[1]) / 1e3 / graphs[0].num_edges,
        "byte": more / np.median(there[0]._cost.bytes_to_nodes),
        "barrier": [step.seconds for step in walk.steps],
    }


def slow_link(path, other):
    """Both ways share one gigabit a second. What is timed chooses by itself how to send."""

    def ranks(graph, rule=protocol.SLOW_LINK):
        with patch.object(protocol, "SLOW_LINK", rule):
            return pregel.run(programs.rank, graph)

    def bytes_for_a_mirror(graph):
        packed, plain = (ranks(graph, rule)._cost.bytes_to_nodes.sum() for rule in (PACKED, PLAIN))
        return 8 * packed / plain

    graphs = [pregel.read(each, **THERE) for each in (path, other)]
    found = {"mirror": list(map(bytes_for_a_mirror, graphs))}
    subprocess.run(shlex.split("tc qdisc add dev lo root tbf rate 1gbit burst 256kb latency 200ms"), check=True)
    chosen, plain = zip(*((ranks(graphs[0]), ranks(graphs[0], PLAIN)) for _ in range(7)), strict=True)
    assert chosen[0].to_polars().equals(plain[0].to_polars())
    return found | {
        "chosen": [1e3 * median_superstep(result) for result in chosen],
        "plain": [1e3 * median_superstep(result) for result in plain],
        "link": [8e-6 * np.median(result._cost.bytes_to_nodes.sum(axis=1)) for result in chosen],
    }


def held_by_nodes():
    """The private memory of each node's workers, and the shared memory that they or its store have."""
    private, shared = Counter(), defaultdict(dict)
    for each in psutil.process_iter(["cmdline"]):
        if "".join(each.info["cmdline"] or ()).startswith(("ray::WorkerActor", "ray::SegmentStore")):
            node = next(x for x in each.parent().cmdline() if x.startswith("--raylet_socket_name"))
            private[node] += measuring.private_memory(each.pid)
            for link in Path(f"/proc/{each.pid}/fd").iterdir():
                with suppress(OSError):
                    if "memfd:segment" in os.readlink(link):
                        shared[node][link.stat().st_ino] = 512 * link.stat().st_blocks
    return {node: private[node] + sum(shared[node].values()) for node in private}


def count(*paths):
    """The most that any node receives, and holds, in the middle of a run; less what a run on a tiny graph holds."""
    where, found = {"cluster": "auto", "workers": int(os.environ["CLUSTER_NODES"])}, []
    program = pregel.program(value=float, combine="sum", aggregators={"lost": "sum"})(programs.rank._definition.compute)
    held, protocol.SLOW_LINK = [], PLAIN  # for the most that can cross
    program.master(lambda step: step.superstep == 5 and held.append(held_by_nodes()))
    for path in paths:
        for each in ("sample:karate", "sample:karate", path):
            graph = pregel.read(each, **where)
            time.sleep(5)  # for the workers that loaded it to end
            crossed = pregel.run(program, graph, max_supersteps=8)._cost.bytes_to_nodes
        received = 0 if crossed is None else crossed[4].max() / graph.num_vertices
        found.append({"received": received, "held": max(held[-1][node] - held[-2][node] for node in held[-1])})
    return found


def to_ranks(path, folder):
    pregel.run(programs.rank, pregel.read(path, **THERE)).write(folder / "ranks")


@pregel.program(value=float, combine="sum")
def thins(v, messages):
    v.value += sum(messages) + len(v["name"])
    v.send_to_neighbors(v.value)
    if v.superstep == 0 and v.random() < 0.25:
        v.remove_vertex(v.id)
    elif v.superstep == 1 and v.random() < 0.1:
        v.add_vertex(-v.id - 1, 0.0)


def analysis(path, folder):
    """Each step's result is the next one's input."""
    graph = pregel.read(path, **THERE)
    id = pl.col("id")
    graph = graph.with_attributes(graph.vertices().with_columns(name="user " + id.cast(str), team=id // 3))
    graph = graph.filter(vertices=id % 10 > 0)
    ranked = pregel.run(programs.rank, graph, max_supersteps=3)
    thinned = pregel.run(thins, graph, values=ranked, max_supersteps=2, checkpoint_every=1)
    thinned.write(folder / "values")
    thinned.graph.vertices().write(folder / "vertices")
    pregel.algorithms.bfs(graph.contract("team"), 1, paths=True, max_supersteps=50).write(folder / "routes")


def driver(work, path):
    peak = 0

    def watch():
        nonlocal peak
        while True:
            with suppress(OSError):
                links = [link for link in list(Path("/proc/self/fd").iterdir()) if link.exists()]
                segments = sum(link.stat().st_size for link in links if "memfd:segment" in os.readlink(link))
                peak = max(peak, measuring.private_memory(os.getpid()) + segments)
            time.sleep(0.005)

    threading.Thread(target=watch, daemon=True).start()
    {"ranks": to_ranks, "analysis": analysis}[work](path, Path(os.environ["CLUSTER_FOLDER"]))
    return peak


print(json.dumps({"race": race, "link": slow_link, "count": count, "driver": driver}[sys.argv[1]](*sys.argv[2:])))

"""`python -m benchmarks [SUITE ...]` prints the tables of docs/performance.md."""

import argparse
import importlib
import importlib.metadata
import os
import platform
import re
from pathlib import Path

from . import measuring

SUITES = ("engine", "algorithms", "library", "end_to_end", "iterations", "storage", "tables", "classic", "faults")
SUITES += ("analytics", "tpch", "pipelines", "rich", "graph_formats", "cluster")
PACKAGES = ("numpy", "scipy", "polars", "pyarrow", "llvmlite", "duckdb", "mrjob", "pyspark")
PACKAGES += ("python-graphblas", "networkit", "igraph", "rustworkx", "networkx", "ray", "scikit-learn", "rapidfuzz")


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    found = (each for name in PACKAGES for each in importlib.metadata.distributions(name=name))
    versions = ", ".join(f"{each.name} {each.version}" for each in found)
    cores = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
    return f"{cores}, {memory:.0f} GiB; Python {platform.python_version()}, {versions}."


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("suites", nargs="*", metavar="SUITE[:NAME]", help=f"of {', '.join(SUITES)}; by default all")
parser.add_argument("--repeats", type=int, default=measuring.repeats)
arguments = parser.parse_args()
measuring.repeats = arguments.repeats
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
print(machine())
for choice in arguments.suites or SUITES:
    name, _, only = choice.partition(":")
    suite = importlib.import_module(f".{name}", __package__)
    columns = getattr(suite, "COLUMNS", ("Work", "Ours", "Peer", "Its figure", "Ratio", "Target"))
    print(f"\n### {suite.__doc__.strip('.')}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for benchmark in suite.BENCHMARKS:
        if only in benchmark.__name__:
            for row in benchmark():
                print(f"| {' | '.join(row)} |", flush=True)

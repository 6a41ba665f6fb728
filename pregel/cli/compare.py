"""`pregel compare`."""

import dataclasses
import json
import os
import sys
import time
from typing import Annotated, Any

import typer

import pregel
from mapreduce.errors import Error, InputError, unknown
from mapreduce.toolkit.display import show, size_text

from . import parameters
from .reading import GraphPath, Reading, reads_graph

ALGORITHMS = ("pagerank", "connected_components", "bfs")
ROUNDING = 1e-12


@reads_graph
def compare(
    reading: Reading,
    algorithm: Annotated[str, typer.Argument(help=f"One of {', '.join(ALGORITHMS)}.")],
    graph: GraphPath,
    param: parameters.Pairs = None,
    iterations: Annotated[int | None, typer.Option(min=0, help="Of PageRank; by default until it settles.")] = None,
    plot: Annotated[str | None, typer.Option(help="A .png, .svg or .pdf of time and work per iteration.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Run an algorithm as a vertex program, as MapReduce jobs and in SciPy, and check that they agree."""
    from mapreduce.toolkit.files import shown

    from ..comparison.trials import run_trials
    from ..display.figures import check_picture
    from ..graph.public import data_of
    from ..model.program import declared_parameters

    name, texts = algorithm.replace("-", "_"), parameters.split_pairs(param or [])
    if name not in ALGORITHMS:
        raise InputError(unknown("algorithm to compare", algorithm, ALGORITHMS))
    if reading.cluster is not None:
        raise typer.BadParameter("the comparison is of one machine's time and memory", param_hint="--cluster")
    if iterations is not None:
        if name != "pagerank":
            raise typer.BadParameter(f"{name} runs until it is done", param_hint="--iterations")
        texts["iterations"] = [str(iterations)]
    declared = declared_parameters(getattr(pregel.algorithms, name), 1)
    declared = {key: declared[key] for key in ("damping", "tolerance", "iterations", "source") if key in declared}
    parameters.check_names(texts, declared, name)
    if plot is not None:
        check_picture(plot, [graph])
    started = time.perf_counter()
    loaded = reading.read(graph)
    seconds = time.perf_counter() - started
    params = {
        key: parameters.convert(key, text, declared[key], data_of(loaded).ids.is_text) for key, text in texts.items()
    }
    trials = dict(run_trials(name, loaded, seconds, params, reading.execution))
    # Rounding can make one engine settle an iteration before another.
    settles = name == "pagerank" and params.get("iterations") is None
    allowed = ROUNDING + (params.get("tolerance", declared["tolerance"].default) if settles else 0)
    wrong = [engine for engine, trial in trials.items() if not trial.max_difference <= allowed]
    size = f"{loaded.num_vertices:,} vertices, {loaded.num_edges:,} edges"
    if as_json:
        facts = {"algorithm": name, "num_vertices": loaded.num_vertices, "num_edges": loaded.num_edges}
        engines = {engine: dataclasses.asdict(trial) for engine, trial in trials.items()}
        print(json.dumps(facts | {"agree": not wrong, "engines": engines}))
    else:
        _show(trials)
    if plot is not None:
        from ..comparison.chart import draw

        draw(plot, f"{name} on {os.path.basename(shown(graph))}: {size}", trials)
    if wrong:
        raise Error(f"the answer of {' and '.join(wrong)} differs from the vertex program's")
    print(f"{size}; all four answers agree", file=sys.stderr)


def _show(trials: dict[str, Any]) -> None:
    def seconds(x: float) -> str:
        return f"{x:.3f} s" if x < 10 else f"{x:,.1f} s"

    lines: list[tuple[str, str, Any]] = [
        ("load", "load_seconds", seconds),
        ("compile", "compile_seconds", seconds),
        ("iterate", "iteration_seconds", seconds),
        ("total", "seconds", seconds),
        ("iterations", "iterations", "{:,}".format),
        ("shuffled", "bytes_shuffled", size_text),
        ("written", "bytes_written", size_text),
        ("peak memory", "peak_memory", size_text),
        ("difference", "max_difference", "{:.2g}".format),
    ]
    facts = [vars(trial) for trial in trials.values()]
    rows = [[title, *("" if own[key] is None else text(own[key]) for own in facts)] for title, key, text in lines]
    show(["", *trials], rows, figures_from=1)

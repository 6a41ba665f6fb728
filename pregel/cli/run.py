"""`pregel run`."""

import atexit
import gc
import io
import sys
import time
from typing import Annotated, Any, BinaryIO, Literal

import typer

import pregel
from mapreduce.errors import InputError, printable, unknown
from mapreduce.toolkit.commands import load_object, reserve_stdout
from mapreduce.toolkit.display import show

from . import parameters
from .reading import GraphPath, Reading, reads_graph


@reads_graph
def run(
    reading: Reading,
    program: Annotated[str, typer.Argument(help="An algorithm from `pregel list`, or FILE.py:NAME.")],
    graph: GraphPath,
    param: parameters.Pairs = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", help="A .csv, .tsv, .parquet, .jsonl or .xlsx file, or a folder of parts."),
    ] = None,
    output_graph: Annotated[
        str | None, typer.Option(help="A file such as .gexf for the graph as the run left it, with the result in it.")
    ] = None,
    values: Annotated[str | None, typer.Option(help="Starting values: a file like those of --output.")] = None,
    mode: Annotated[Literal["auto", "compiled", "python"], typer.Option(help="Auto compiles if it can.")] = "auto",
    max_supersteps: Annotated[int | None, typer.Option(min=0, help="Stop after this many.")] = None,
    seed: Annotated[int, typer.Option(help="For v.random().")] = 0,
    watch: Annotated[list[str] | None, typer.Option(help="Print this vertex's history. May be repeated.")] = None,
    plot: Annotated[str | None, typer.Option(help="A .png, .svg or .pdf of the supersteps and a small graph.")] = None,
    checkpoint: Annotated[str | None, typer.Option(help="A folder, from which the same command resumes.")] = None,
    checkpoint_every: Annotated[int | None, typer.Option(min=1, help="Supersteps. By default spaced by time.")] = None,
) -> None:
    """Run an algorithm or your own program. A terminal gets the top rows, and a pipe gets all as CSV."""
    from ..display.figures import check_picture
    from ..graph.public import data_of
    from ..results.result import check_output, cost_of, write_result
    from .piping import write_to_pipe

    started, texts = time.perf_counter(), parameters.split_pairs(param or [])
    stdout = reserve_stdout()
    launch, declared = _find(program)
    parameters.check_names(texts, declared, printable(program))
    inputs = [name for name in (graph, reading.vertices, values, program.rpartition(":")[0]) if name]
    is_measure = program == "modularity"
    inputs += texts["communities"] if is_measure else []
    if is_measure:
        import polars as pl

        from mapreduce.toolkit import writing
    if output not in (None, "-"):
        (writing.encoder_for if is_measure else check_output)(output, inputs)
    if output_graph is not None:
        _check_graph_file(output_graph, inputs)
    if plot is not None:
        check_picture(plot, inputs)
    if is_measure and (plot or output_graph):
        raise InputError("modularity gives only a number, so it cannot take --plot or --output-graph")
    loaded = reading.read(graph)
    params = {
        name: parameters.convert(name, text, declared[name], data_of(loaded).ids.is_text)
        for name, text in texts.items()
    }
    options = reading.execution | {"mode": mode, "max_supersteps": max_supersteps, "seed": seed}
    options |= {"checkpoint": checkpoint, "checkpoint_every": checkpoint_every}
    if watch:
        options["watch"] = [parameters.as_id(text, data_of(loaded).ids.is_text) for text in watch]
    if values is not None:
        options["values"] = _read_values(values, loaded, reading.execution)
    if is_measure:
        params["communities"] = _read_values(texts["communities"][-1], loaded, reading.execution)
        table = pl.DataFrame({program: [launch(loaded, params, options)]})
        if output in (None, "-"):
            return writing.write_to_pipe(table, stdout)
        return writing.write_table(table, output, inputs)
    result = launch(loaded, params, options)
    if watch:
        print(result.trace, file=sys.stderr)
    if plot is not None:
        result.plot(plot)
    if output_graph is not None:
        _write_graph(result, output_graph, reading.execution)
    if output not in (None, "-"):
        write_result(result, output, inputs + data_of(loaded).inputs)
    elif stdout.isatty() and output is None:
        _show(result, stdout)
    else:
        write_to_pipe(result, stdout)
    ending = "reached the limit of" if result.ending == "limit" else f"{result.ending} after"
    if (crossed := cost_of(result).bytes_to_nodes) is not None and len(crossed):
        print(f"{crossed.sum() // len(crossed):,} bytes between nodes in a superstep, on average", file=sys.stderr)
    print(
        f"{loaded.num_vertices:,} vertices, {loaded.num_edges:,} edges; {ending} {result.supersteps:,} "
        f"superstep{'s' * (result.supersteps != 1)} ({result.mode}); {time.perf_counter() - started:.2f} s",
        file=sys.stderr,
    )


def _find(name: str) -> tuple[Any, Any]:
    """A function of the graph, the parameters and the options; and the parameters that it declares."""
    from ..model.program import Program, declared_parameters

    if ":" in name or name.endswith(".py"):
        program = load_object(name, "program", lambda name, value, module: isinstance(value, Program))
        return lambda graph, params, options: pregel.run(program, graph, params=params, **options), program._parameters
    if name.replace("-", "_") not in pregel.algorithms.__all__:
        raise InputError(f"{unknown('algorithm', name, pregel.algorithms.__all__)}\nFor your own, use FILE.py:NAME.")
    atexit.register(gc.freeze)  # no object of a user's waits to be collected, and looking takes a tenth of a small run
    algorithm = getattr(pregel.algorithms, name.replace("-", "_"))
    return lambda graph, params, options: algorithm(graph, **params, **options), declared_parameters(algorithm, 1)


def _read_values(path: str, graph: "pregel.Graph", execution: dict[str, Any]) -> Any:
    import mapreduce

    from ..graph.public import data_of

    here = execution | {"cluster": None, "workers": None} if execution["cluster"] else execution
    return mapreduce.read(path, schema={"id": str if data_of(graph).ids.is_text else int}).to_polars(**here)


def _check_graph_file(path: str, inputs: list[str]) -> None:
    from mapreduce.toolkit.files import check_destination

    from ..graph.writing import check_suffix

    check_destination(path, inputs)
    check_suffix(path)


def _write_graph(result: "pregel.Result", path: str, execution: dict[str, Any]) -> None:
    """Only these formats hold what is known of a vertex, and an attribute cannot be a list."""
    import polars.selectors as cs

    graph = result.graph
    if path.lower().endswith((".graphml", ".gexf", ".pregel")):
        scalars = result.to_polars().select(~cs.nested() & ~cs.object())
        graph = graph.with_attributes(scalars, **execution) if scalars.width > 1 else graph
    graph.write(path, **execution)


def _show(result: "pregel.Result", stdout: BinaryIO) -> None:
    from ..results.result import preview

    names, rows, remark = preview(result)
    with io.TextIOWrapper(stdout, sys.stderr.encoding, "backslashreplace") as terminal:
        show(names, rows, terminal)
        if remark:
            terminal.write(f"{remark}; --output FILE writes all.\n")

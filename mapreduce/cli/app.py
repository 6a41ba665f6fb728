"""The `mapreduce` command."""

import io
import itertools
import sys
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO, cast

import typer

from ..display.terminal import show
from ..errors import Error, InputError, ProgramError, blame, brief, printable
from ..imports import annotations
from .commands import (
    Cluster,
    Memory,
    Progress,
    Scratch,
    Workers,
    WorkerTimeout,
    new_app,
    reserve_stdout,
    run_app,
)
from .scripts import load_object

if TYPE_CHECKING:
    from ..dataset import Dataset
    from ..execution.options import ExecutionOptions
    from ..execution.report import Report

ROWS_SHOWN = 20
app = new_app("Run MapReduce jobs.")


@app.callback()
def commands() -> None:
    """Run MapReduce jobs. Try: mapreduce run examples/popular_urls.py:pipeline access.log"""


def _option(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="With --output")


IfChanged = Annotated[
    bool,
    typer.Option(
        "--if-changed",
        help="Do nothing if the inputs, the code and the output are as they were.",
        rich_help_panel="With --output",
    ),
]
DependsOn = Annotated[list[str] | None, _option("Another input, for --if-changed. May be repeated.")]


@app.command()
def run(
    job: Annotated[str, typer.Argument(help="FILE.py:NAME, a function from paths to a Dataset.")],
    paths: Annotated[list[str] | None, typer.Argument(help="Its arguments. With none, it gets - for stdin.")] = None,
    output: Annotated[str | None, typer.Option("--output", "-o", help="A file, or a folder of parts.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Print the plan, and do not run it.")] = False,
    partition_by: Annotated[list[str] | None, _option("A folder for each value. May be repeated.")] = None,
    bucket_by: Annotated[str | None, _option("Hash and sort by this column.")] = None,
    compression: Annotated[str | None, _option("Such as gzip or zstd.")] = None,
    format: Annotated[str | None, typer.Option(help="Of a folder's parts, or of stdout.")] = None,
    replace: Annotated[str, _option("all, or partitions: only those that the job has rows for.")] = "all",
    if_changed: IfChanged = False,
    depends_on: DependsOn = None,
    workers: Workers = None,
    memory: Memory = None,
    scratch: Scratch = None,
    cluster: Cluster = None,
    worker_timeout: WorkerTimeout = None,
    progress: Progress = None,
) -> None:
    """Run a job. A terminal gets the first rows, and a pipe gets all: as CSV, or as lines if they are text."""
    stdout = reserve_stdout()
    execution = _execution(workers, memory, scratch, cluster, worker_timeout, progress)
    is_piped = output == "-"
    output = _file_or_none(output, partition_by or bucket_by or replace != "all" or if_changed or depends_on)
    dataset = _build(load_object(job, "function", _is_job), paths or [])
    if explain:
        stdout.write(f"{dataset.explain(output if if_changed else None, **execution)}\n".encode())
        return stdout.flush()
    if output is not None:
        more: dict[str, Any] = {"replace": replace, "if_changed": if_changed, "depends_on": depends_on or ()}
        report = dataset.write(output, partition_by, bucket_by, compression, format=format, **more, **execution)
    elif stdout.isatty() and not (format or is_piped):
        report = _show(dataset, stdout, execution)
    else:
        report = _to_pipe(dataset, stdout, format, compression, execution)
    _summarize(report)


@app.command()
def stream(
    paths: Annotated[
        list[str] | None, typer.Argument(help="Text files, folders or patterns. By default stdin.")
    ] = None,
    mapper: Annotated[
        str, typer.Option(help="A program and its arguments, quoted as for a shell, though no shell is run.")
    ] = "cat",
    reducer: Annotated[str, typer.Option(help="Likewise; or NONE, for the mapper's lines as they come.")] = "cat",
    combiner: Annotated[str | None, typer.Option(help="Likewise.")] = None,
    partitions: Annotated[int | None, typer.Option(help="How many reducers. By default 1.")] = None,
    encoding: Annotated[str, typer.Option(help="Of the input. The programs get UTF-8.")] = "utf-8",
    output: Annotated[str | None, typer.Option("--output", "-o", help="A .txt file, or a folder of parts.")] = None,
    compression: Annotated[str | None, _option("Such as gzip or zstd.")] = None,
    if_changed: IfChanged = False,
    depends_on: DependsOn = None,
    workers: Workers = None,
    memory: Memory = None,
    scratch: Scratch = None,
    cluster: Cluster = None,
    worker_timeout: WorkerTimeout = None,
    progress: Progress = None,
) -> None:
    """Run a mapper and a reducer that were written for Hadoop Streaming."""
    from .streaming import streaming_job

    stdout = reserve_stdout()
    execution = _execution(workers, memory, scratch, cluster, worker_timeout, progress)
    lines = streaming_job(paths or ["-"], encoding, mapper, combiner, reducer, partitions)
    if (output := _file_or_none(output, if_changed or depends_on)) is None:
        return _summarize(_to_pipe(lines, stdout, "text", compression, execution))
    more: dict[str, Any] = {"if_changed": if_changed, "depends_on": depends_on or ()}
    _summarize(lines.write(output, compression=compression, format="text", **more, **execution))


def _execution(*values: Any) -> "ExecutionOptions":
    from ..execution.options import OPTIONS

    return cast("ExecutionOptions", dict(zip(OPTIONS, values, strict=True)))


def _file_or_none(output: str | None, is_needed: Any) -> str | None:
    if output in (None, "-") and is_needed:
        raise typer.BadParameter(
            "it needs --output", param_hint="--partition-by, --bucket-by, --replace or --if-changed"
        )
    return None if output == "-" else output


def _to_pipe(dataset: "Dataset", *arguments: Any) -> "Report":
    from ..dataset import plan_of
    from ..planning.writes import write_to_pipe

    return write_to_pipe(plan_of(dataset), *arguments)


def _summarize(report: "Report") -> None:
    for name, count in sorted(report.counters.items()):
        print(f"{printable(name)}: {count:,}", file=sys.stderr)
    print(report, file=sys.stderr)


def _is_job(name: str, value: Any, module: ModuleType) -> bool:
    return isinstance(value, FunctionType) and value.__module__ == module.__name__ and not name.startswith("_")


def _build(pipeline: Any, paths: list[str]) -> "Dataset":
    from ..dataset import Dataset

    signature = annotations.signature(pipeline)
    first = next(iter(signature.parameters.values()), None)
    arguments = paths or (["-"] if first and first.default is first.empty else [])
    try:
        signature.bind(*arguments)
    except TypeError:
        raise InputError(f"{pipeline.__name__}{signature} cannot be called with {brief(arguments)}") from None
    try:
        dataset = pipeline(*arguments)
    except Error:
        raise
    except Exception as error:
        raise blame(error, f"in {pipeline.__name__}") from error
    if not isinstance(dataset, Dataset):
        raise ProgramError(f"{pipeline.__name__} must return a Dataset, not {brief(dataset)}")
    return dataset


def _show(dataset: "Dataset", stdout: BinaryIO, execution: "ExecutionOptions") -> "Report":
    results = dataset.run(**execution)
    first = list(itertools.islice(results, ROWS_SHOWN))
    names = list(first[0]) if first and all(isinstance(record, dict) for record in first) else None
    rows = [[r.get(name) for name in names] if names else list(r) if isinstance(r, tuple) else [r] for r in first]
    width = max(map(len, rows), default=0)
    with io.TextIOWrapper(stdout, sys.stderr.encoding, "backslashreplace") as terminal:
        show(list(map(str, names or [""] * width)), [row + [""] * (width - len(row)) for row in rows], terminal)
        if results.report.rows > len(rows):
            terminal.write(f"The first {len(rows)} of {results.report.rows:,}; --output FILE writes all.\n")
    return results.report


def main() -> None:
    run_app(app, "mapreduce")

"""The options of `pregel.read`, for every command that takes a graph."""

import datetime
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import typer

import pregel
from mapreduce.toolkit.commands import Cluster, Memory, Progress, Scratch, Workers, WorkerTimeout

TYPES = {cls.__name__: cls for cls in (int, float, bool, str, datetime.date, datetime.datetime)}
GraphPath = Annotated[
    str, typer.Argument(metavar="GRAPH", help="A file, a folder, a glob, - for stdin, or sample:NAME.")
]


def _option(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Reading the graph")


@dataclass(frozen=True)
class Reading:
    format: Annotated[str | None, _option("Such as csv, adjlist or metis. By default found from the file.")] = None
    directed: Annotated[
        bool | None, _option("By default as the file says, else directed.", "--directed/--undirected")
    ] = None
    header: Annotated[bool | None, _option("Whether the first row names the columns.", "--header/--no-header")] = None
    encoding: Annotated[str, _option("Of the file's text.")] = "utf-8"
    source_column: Annotated[str | None, _option("A name, or a position from 0.")] = None
    target_column: Annotated[str | None, _option("A name, or a position from 0.")] = None
    weight_column: Annotated[str | None, _option("A name, or a position from 0.")] = None
    no_weights: Annotated[bool, _option("Ignore any weights.", "--no-weights")] = False
    vertices: Annotated[str | None, _option("A file that lists every id, isolated ones too.")] = None
    duplicates: Annotated[Literal["keep", "drop", "sum"], _option("What to do with a repeated edge.")] = "keep"
    self_loops: Annotated[Literal["keep", "drop"], _option("What to do with a loop.")] = "keep"
    on_error: Annotated[Literal["raise", "skip"], _option("What to do with a bad row.")] = "raise"
    edge_attributes: Annotated[str | None, _option("Names with commas between them, or all.")] = None
    vertex_attributes: Annotated[str | None, _option("The same, from --vertices or else from the file.")] = None
    schema: Annotated[str | None, _option(f"Such as time=datetime,zip=str. The types: {', '.join(TYPES)}.")] = None
    bipartite: Annotated[str | None, _option("Names for the sources and the targets, such as user,movie.")] = None
    workers: Workers = None
    memory: Memory = None
    scratch: Scratch = None
    cluster: Cluster = None
    worker_timeout: WorkerTimeout = None
    progress: Progress = None

    @property
    def execution(self) -> dict[str, Any]:
        from mapreduce.toolkit.running import OPTIONS

        return {name: getattr(self, name) for name in OPTIONS}

    def read(self, path: str) -> "pregel.Graph":
        options = dict(vars(self))
        if options.pop("no_weights") or self.weight_column in ("False", "false"):
            options["weight_column"] = False
        for name in ("edge_attributes", "vertex_attributes", "bipartite"):
            if options[name] is not None:
                options[name] = options[name] in ("all", "True", "true") or options[name].split(",")
        options["schema"] = None if self.schema is None else dict(map(_typed, self.schema.split(",")))
        return pregel.read(path, **options)


def _typed(pair: str) -> tuple[str, type]:
    name, _, type = pair.rpartition("=")
    if not name or type not in TYPES:
        raise typer.BadParameter(f"--schema takes NAME=TYPE, where the type is one of {', '.join(TYPES)}")
    return name, TYPES[type]


def reads_graph(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options, in place of its first argument, which receives them."""
    own = list(inspect.signature(command).parameters.values())[1:]
    shared = inspect.signature(Reading).parameters

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        from mapreduce.toolkit.data import no_backups

        with no_backups():
            command(Reading(**{name: arguments.pop(name) for name in shared}), **arguments)

    parameters = [*own, *shared.values()]
    vars(with_options)["__signature__"] = inspect.Signature(parameters)
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_options

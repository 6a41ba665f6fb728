"""`pregel info`."""

import dataclasses
import json
import math
from typing import Annotated, Any

import typer

from mapreduce.terminal import show

from .reading import GraphPath, Reading, reads_graph


@reads_graph
def info(
    reading: Reading,
    graph: GraphPath,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Describe a graph, and account for the rows of its file."""
    facts = dataclasses.asdict(reading.read(graph).describe())
    if as_json:
        print(json.dumps({name: None if x in (math.inf, -math.inf) else x for name, x in facts.items()}))
    else:
        show(["", ""], [(name.removeprefix("num_").replace("_", " "), _text(x)) for name, x in facts.items()])


def _text(fact: Any) -> Any:
    if isinstance(fact, bool):
        return "yes" if fact else "no"
    return f"{fact:,}" if isinstance(fact, int) else fact

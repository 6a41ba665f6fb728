"""Vertex programs in plain Python, compiled and run across worker processes."""

from typing import TYPE_CHECKING

from mapreduce.errors import Error, InputError, ProgramError
from mapreduce.lazy import export_lazily

if TYPE_CHECKING:
    from . import algorithms, testing
    from .definition import program
    from .engine.running import run
    from .graph import Graph
    from .loading.files import read
    from .result import Result
    from .schema import Id
    from .vertex import Vertex

__all__ = [
    "Error",
    "Graph",
    "Id",
    "InputError",
    "ProgramError",
    "Result",
    "Vertex",
    "algorithms",
    "program",
    "read",
    "run",
    "testing",
]

export_lazily(
    globals(),
    algorithms="algorithms",
    definition="program",
    engine__running="run",
    graph="Graph",
    loading__files="read",
    result="Result",
    schema="Id",
    testing="testing",
    vertex="Vertex",
)

"""A result on standard output, as CSV."""

from typing import BinaryIO

import numpy as np

import pregel
from mapreduce.toolkit.files import to_pipe

from ..results.result import number_columns, table_of

FEW_ROWS = 20_000  # are spelled in less time than Polars takes to import


def as_polars_spells(number: float | None) -> str:
    if number is None:
        return ""
    if isinstance(number, float) and 0 < abs(number) < 1e-4:
        is_plain = abs(number) >= 1e-5
        return np.format_float_positional(number) if is_plain else repr(number).replace("e-0", "e-")
    return repr(number) if number == number else "NaN"


def write_to_pipe(result: "pregel.Result", pipe: BinaryIO) -> None:
    if columns := result.graph.num_vertices <= FEW_ROWS and number_columns(result):
        rows = (",".join(map(as_polars_spells, row)) for row in zip(*columns.values(), strict=True))
        with to_pipe(pipe):
            pipe.write("\n".join([",".join(columns), *rows, ""]).encode())
    else:
        from mapreduce.toolkit import writing

        writing.write_to_pipe(table_of(result), pipe)

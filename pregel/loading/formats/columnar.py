"""Parquet, ORC and Arrow, through the readers of `mapreduce`."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Callable
from functools import partial

from mapreduce.errors import InputError
from mapreduce.toolkit.files import Source
from mapreduce.toolkit.running import Budget, run_stage
from mapreduce.toolkit.tables import Arrow, Columnar, Frames, Orc, Parquet, gathered
from mapreduce.toolkit.tables import Options as TableOptions
from mapreduce.toolkit.tables import Request as TableRequest

from ..edge_text.parsing import SKIP_ADVICE
from ..request import Contents, Request
from ..tables.column_names import TOO_FEW_COLUMNS, pick_attributes, pick_columns
from ..tables.folder_columns import refuse_folder_columns
from ..tables.rows import Rows
from ..tables.wanted import Wanted

SPLIT = 32 << 20


def _read(format: type[Columnar], request: Request) -> Contents:
    files, plan = format([source for source in request.sources if source.size], TableOptions()), request.execution
    if not files.sources:
        return Contents([])
    names, first = files.columns(), files.sources[0].name
    notes = files.metadata()  # pandas stores an index last, and a group-by leaves the ends in it
    listed = re.search(rb'"index_columns": \["([^"]*)", "([^"]*)"\]', notes.get(b"pandas", b""))
    index = [name.decode(errors="replace") for name in listed.groups()] if listed else []
    if len(index) == 2 and all(name in names for name in index):
        names = [*index, *(name for name in names if name not in index)]
    refuse_folder_columns(files.sources[0], names, request.choices)
    positions = [at for at in pick_columns(first, names, True, request.choices) if at >= 0]
    if max(positions) >= len(names):
        raise InputError(f"{first}: {TOO_FEW_COLUMNS}")
    chosen, size = [names[at] for at in positions], min(SPLIT, sum(s.size for s in files.sources) // plan.pool.size)
    wanted = request.choices.attributes
    attributes = list(pick_attributes(first, names, positions, wanted))
    _, pieces = files.open(
        TableRequest({*chosen, *attributes}, (), size, Budget.of(plan, True), partial(run_stage, plan))
    )
    folder = plan.folder_for(2 * sum(piece.size for piece in pieces))
    tasks = [(piece.read, chosen, attributes, wanted, request.batch_bytes, folder) for piece in pieces]
    contents, before = Contents([]), Counter[Source]()
    for piece, rows in zip(pieces, run_stage(plan, "Reading", _read_piece, tasks), strict=True):
        if rows.first_fault and not contents.first_skipped:
            row, reason = rows.first_fault
            place = f"{piece.source.name}, row {before[piece.source] + row + 1}"
            contents.first_skipped = InputError(f"{place}: {reason}\n{SKIP_ADVICE}")
            if not request.skip_bad_rows:
                raise contents.first_skipped
        before[piece.source] += rows.count
        contents.batches += rows.batches
        contents.skipped += rows.skipped
    return contents


def _read_piece(
    read: Callable[[], Frames], names: list[str], attributes: list[str], wanted: Wanted, size: int, folder: str | None
) -> Rows:
    rows, frames = Rows(folder, wanted, size=size), read()
    for first in frames:
        for frame in gathered(itertools.chain([first], frames), size // 16, rechunk=False):
            rows.add([frame[name] for name in names], {name: frame[name] for name in attributes})
    rows.end_batch()
    return rows


read_parquet, read_orc, read_arrow = (partial(_read, format) for format in (Parquet, Orc, Arrow))

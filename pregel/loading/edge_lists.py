"""The stage that parses text files, with the checks that need all of its tasks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mapreduce.execution import Execution
from mapreduce.io.sources import Source
from mapreduce.io.splits import BadLine, Split, cut
from mapreduce.stages import run_stage

from ..ids import Ids
from .batches import EdgeBatch
from .layout import Layout
from .parsing import Parsed, line_of_edge, parse_split

# Each split lists its own distinct ids, so fewer and larger splits are less work.
SMALLEST_SPLIT, LARGEST_SPLIT = 1 << 20, 256 << 20


@dataclass(frozen=True)
class Piece:
    split: Split
    layout: Layout
    parsed: Parsed


def parse_files(files: list[tuple[Source, Layout]], skip_bad_rows: bool, execution: Execution) -> list[Piece]:
    """Raises an `InputError` for the first bad row, unless those are skipped."""
    total, workers = sum(source.expanded_size for source, _ in files), execution.pool().size
    waves = -(-total // (workers * LARGEST_SPLIT)) or 1
    size, folder = max(-(-total // (workers * waves)), SMALLEST_SPLIT), execution.folder_for(2 * total)

    def parse(splits: list[tuple[Split, Layout]]) -> list[Piece]:
        results = run_stage(execution, "Reading", parse_split, [(*s, skip_bad_rows, folder) for s in splits])
        return [Piece(*split, parsed) for split, parsed in zip(splits, results, strict=True)]

    pieces = parse([(split, layout) for source, layout in files for split in cut(source, size)])
    at = 0
    while at < len(pieces):
        piece = pieces[at]
        if piece.parsed.cut_inside_quotes:  # so the rest of this file is read again, as one split
            source = piece.split.source
            later = [other for other in pieces[at:] if other.split.source is not source]
            pieces[at:] = parse([(Split(source, piece.split.start), piece.layout)]) + later
        elif piece.parsed.error:
            raise piece.split.locate(piece.parsed.error)
        else:
            refuse_repeated_header(piece)
            at += 1
    return pieces


def count_mentions(batch: EdgeBatch, names: Ids) -> int:
    """How many of a batch's ends are among the names."""
    named = names.locate(batch.ids) >= 0
    return int(np.count_nonzero(named[batch.ends.view()])) if named.any() else 0


def refuse_repeated_header(piece: Piece) -> None:
    """As files have that were joined with `cat`. Read as an edge, it would also turn every id into text."""
    batch, names = piece.parsed.batch, piece.layout.header
    if batch is None or not names or not batch.ids.is_text:
        return
    ids, ends = batch.ids.series(), batch.ends.view()
    source, target = (ids.index_of(name) for name in names)
    if source is not None and target is not None:
        for edge in np.flatnonzero((ends[::2] == source) & (ends[1::2] == target))[:1].tolist():
            advice = "Remove it, or read the files as a folder. If it is an edge, pass --header (header=True)."
            raise piece.split.locate(
                BadLine(line_of_edge(piece.split, piece.layout, edge), "the header is repeated", advice)
            )

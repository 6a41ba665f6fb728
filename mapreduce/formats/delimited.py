"""CSV and TSV. A first pass finds each column's type, and proves that every split starts at a record.

It keeps the typed rows too, as far as the budget allows. A split is read again only if they were not kept, or if other
splits have changed a type.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property, partial

import polars as pl

from ..errors import InputError
from ..io.records import read_splits
from ..io.sources import Source
from ..io.splits import BLOCK, BadLine, Split
from ..operators.frames import Frames, conform
from ..shuffle.spills import Chunk
from .csv_blocks import blocks, scanner, typed_as
from .csv_layout import Layout, find_layout
from .csv_types import Findings, examine, settle_types
from .reader import Format, Options, Piece, Request, all_columns, size_of
from .text_types import refuse_casts


def _read(split: Split, layout: Layout, empty: pl.DataFrame, size: int, options: Options) -> Frames:
    columns, skip = layout.positions(empty.columns), options.skip_bad_rows
    try:
        for block in blocks(split, layout, size):
            frame = block.parse_plain(empty.schema)
            frame = block.parse(columns, skip, layout.has_null_rows) if frame is None else frame
            yield refuse_casts(split, *typed_as(frame, empty.schema, layout), block.line_of, skip)
    except BadLine as fault:
        raise split.locate(fault) from None


def _load(chunks: list[Chunk], empty: pl.DataFrame) -> Frames:
    return (conform(chunk.load(), empty) for chunk in chunks)


class Delimited(Format):
    @cached_property
    def _layouts(self) -> dict[Source, Layout]:
        return {source: layout for source in self.sources if (layout := find_layout(source, self.options))}

    def use_copies(self, copies: Mapping[Source, Source]) -> None:
        self._layouts = {copies.get(source, source): layout for source, layout in self._layouts.items()}

    def columns(self) -> list[str]:
        names = {source: [name for name in layout.names if name] for source, layout in self._layouts.items()}
        if not names:
            return list(self.options.schema or ())
        (first, known), *others = names.items()
        for source, own in others:  # a file that lacks its header would give a row as names
            if own and known and (set(own).isdisjoint(known) if self.options.header else own != known):
                fault = "have no column in common" if self.options.header else "have different numbers of columns"
                raise InputError(f"{source.name} and {first.name}: these {fault}; read each, and `union` them")
        return all_columns(names)

    def open(self, request: Request) -> tuple[pl.DataFrame, list[Piece]]:
        names, size = request.choose(self.columns()), min(request.budget.batch // 2, 4 * BLOCK)
        room = request.may_keep / max(sum(source.expanded_size for source in self._layouts), 1)
        first_pass = partial(examine, names=names, size=size, options=self.options, room=room)
        run = partial(request.run_stage, "find types")
        found = list(read_splits(list(self._layouts.items()), request.split_size, first_pass, scanner, run))
        empty = settle_types(names, [(split, findings) for split, _, findings in found], self.options)
        share = len(self.columns())

        def piece(split: Split, layout: Layout, findings: Findings) -> Piece:
            weight, kept = 2 * size_of(split) * len(names) // share, findings.kept_for(empty)
            if kept is None:
                return Piece(split.source, partial(_read, split, layout, empty, size, self.options), weight)
            return Piece(split.source, partial(_load, kept, empty), weight, is_kept=True)

        return empty, [piece(*each) for each in found]

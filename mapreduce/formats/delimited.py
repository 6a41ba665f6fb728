"""CSV and TSV. A first pass finds each column's type, and proves that every split starts at a record."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property, partial

import polars as pl

from ..errors import InputError
from ..io.records import read_splits
from ..io.sources import Source
from ..io.splits import BLOCK, BadLine, Split
from ..operators.frames import Frames, conform
from .csv_blocks import blocks, scanner
from .csv_layout import Layout, find_layout
from .csv_types import examine, settle_types
from .reader import Format, Options, Piece, Request, all_columns, size_of
from .text_types import cast_to, refuse_casts


def _read(split: Split, layout: Layout, empty: pl.DataFrame, size: int, options: Options) -> Frames:
    columns, skip = layout.positions(empty.columns), options.skip_bad_rows
    as_text = pl.DataFrame(schema=dict.fromkeys(empty.columns, pl.String))
    try:
        for block in blocks(split, layout, size):
            text = conform(block.parse(columns, skip, layout.has_null_rows), as_text)
            if layout.separator == ";":
                floats = [name for name, dtype in empty.schema.items() if dtype.is_float() or dtype.is_decimal()]
                text = text.with_columns(text[name].str.replace(",", ".", literal=True) for name in floats)
            typed = pl.DataFrame([cast_to(text[name], dtype) for name, dtype in empty.schema.items()])
            yield refuse_casts(split, text, typed, block.line_of, skip)
    except BadLine as fault:
        raise split.locate(fault) from None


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
        first_pass = partial(examine, names=names, size=size, options=self.options)
        run = partial(request.run_stage, "find types")
        found = list(read_splits(list(self._layouts.items()), request.split_size, first_pass, scanner, run))
        empty = settle_types(names, [(split, findings) for split, _, findings in found], self.options)
        read, share = partial(_read, empty=empty, size=size, options=self.options), len(self.columns())
        return empty, [
            Piece(split.source, partial(read, split, layout), 2 * size_of(split) * len(names) // share)
            for split, layout, _ in found
        ]

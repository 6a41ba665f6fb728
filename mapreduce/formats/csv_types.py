"""The first pass over a CSV or TSV file: the type of each column, what will be left out, and the rows if they fit."""

from __future__ import annotations

import itertools
from contextlib import suppress
from dataclasses import dataclass, field

import polars as pl

from ..errors import InputError, brief, printable, warn
from ..io.records import CutInsideQuotes
from ..io.splits import BadLine, Split
from ..operators.conversion import nulls
from ..operators.rewriting import is_pattern
from ..shuffle.spills import Chunk, Spill
from .csv_blocks import Block, blocks, typed_as
from .csv_layout import Layout
from .number_marks import Doubt, doubts, has_a_number
from .reader import Options, size_of
from .text_types import CANDIDATES, DECIMAL_COMMA, best_type, possible_types

FIRST_BYTES = 1 << 12  # of a split, whose types are tried on the rest
BLANK_LINE = 'a blank line is left out, though with one column it could be a null\nWrite a null as "".'


@dataclass
class Findings:
    """Of one split."""

    possible: dict[str, list[pl.DataType]]
    doubts: dict[tuple[str, Doubt], BadLine | None]  # those that may hold for a column, with any first cause
    left_out: dict[str, BadLine] = field(default_factory=dict)  # the first of each kind
    with_numbers: set[str] = field(default_factory=set)  # of the columns in doubt
    kept: list[Chunk] | None = field(default_factory=list)  # a frame for each block, unless any was not kept
    kept_types: set[tuple[str, pl.DataType]] = field(default_factory=set)

    def kept_for(self, empty: pl.DataFrame) -> list[Chunk] | None:
        """If reading the split again with these types would give the same values."""
        harmless = pl.Int64(), pl.Float64()
        pairs = ((own, empty[name].dtype) for name, own in self.kept_types)
        return self.kept if all(own in (final, pl.Null) or (own, final) == harmless for own, final in pairs) else None


def examine(split: Split, layout: Layout, names: list[str], size: int, options: Options, room: float) -> Findings:
    """For each byte of the split, `room` bytes of typed rows may be kept."""
    given, candidates = options.schema or {}, [*CANDIDATES, *[DECIMAL_COMMA] * (layout.separator == ";")]
    unknown = [name for name in names if name not in given]
    for name in filter(is_pattern, unknown):
        cause = f"{printable(split.source.name, None)}: Polars takes the column's name {brief(name)} for a pattern"
        raise InputError(f"{cause}\nRename it in the file, or pass schema={{{brief(name)}: str}}.")
    pairs = itertools.product(unknown, doubts(layout.separator == ";"))
    found, spill = Findings(dict.fromkeys(unknown, candidates), dict.fromkeys(pairs)), Spill(None)
    unnamed = {f"\0{at}": at for at, name in enumerate(layout.names) if not name}  # no text file has such a name
    blank: tuple[int, bool] | None = None

    def as_text(block: Block) -> pl.DataFrame:
        frame = block.parse(layout.positions(names) | unnamed, options.skip_bad_rows)
        frame = frame.with_columns(nulls(name, pl.String, len(frame)) for name in names if name not in frame)
        found.possible = {name: possible_types(frame[name], types) for name, types in found.possible.items()}
        return frame

    def types() -> dict[str, pl.DataType]:
        return {name: given[name] if name in given else best_type(found.possible[name]) for name in names}

    if size_of(split) > 8 * FIRST_BYTES:
        with suppress(BadLine, InputError, CutInsideQuotes):  # which the blocks below meet in their order
            for block in itertools.islice(blocks(split, layout, FIRST_BYTES), 1):
                as_text(block)
    for block in blocks(split, layout, size):
        short = frozenset(name for name, own in found.possible.items() if own[:2] == [pl.Int64(), pl.Float64()])
        is_settled = all(key in found.left_out for key in unnamed) and _needs_no_text(found)
        if not is_settled or (frame := block.parse_plain(types(), short)) is None:
            frame = as_text(block)
        _look_for_marks(found, block, frame)
        _look_for_values(found, block, frame, unnamed)
        if len(layout.names) == 1 and not layout.blank_is_null:
            blank = (blank[0], True) if blank else block.first_blank_line()
        if found.kept is not None:
            has_room = room * size_of(split) > spill.size + len(frame) * len(names) * 8
            _keep(found, spill, *typed_as(frame, types(), layout), has_room and not block.has_bad_rows, layout)
    if blank and (blank[1] or split.stop is not None):
        found.left_out["blank"] = BadLine(blank[0], BLANK_LINE)
    return found


def _needs_no_text(found: Findings) -> bool:
    """Whether values that are spelled as the best types are would change no finding."""
    if any(DECIMAL_COMMA in own and own[0] not in (pl.Null, pl.Int64) for own in found.possible.values()):
        return False
    return all(not (own := found.possible[name]) or set(own) & set(doubt.unless) for name, doubt in found.doubts)


def _keep(found: Findings, spill: Spill, text: pl.DataFrame, typed: pl.DataFrame, may: bool, layout: Layout) -> None:
    """Not if the second pass has a row to refuse, to count or to leave out."""
    assert found.kept is not None
    counts = [column.null_count() for column in typed]
    may_be_empty = not layout.has_null_rows and len(layout.names) > 1 and all(counts)
    if may_be_empty and typed.select(pl.all_horizontal(pl.all().is_null()).any()).item():
        may = False
    if may and counts == [column.null_count() for column in text]:
        found.kept.append(spill.write(typed))
        found.kept_types.update(typed.schema.items())
    else:
        found.kept = None


def _look_for_values(found: Findings, block: Block, frame: pl.DataFrame, unnamed: dict[str, int]) -> None:
    for key, at in unnamed.items():
        if key not in found.left_out and frame[key].null_count() < len(frame):
            for row in (frame[key].str.strip_chars() != "").arg_true()[:1]:
                advice = f'To read it, give it a name, or pass schema={{"column_{at}": str}}.'
                reason = f"a column with no name is left out, though it holds {brief(frame[row, key])}"
                found.left_out[key] = BadLine(block.line_of(row), f"{reason}\n{advice}")


def _look_for_marks(found: Findings, block: Block, frame: pl.DataFrame) -> None:
    for (name, doubt), first in list(found.doubts.items()):
        is_clear = any(dtype in doubt.unless for dtype in found.possible[name])
        if not is_clear and not doubt.is_possible(frame[name]):
            del found.doubts[name, doubt]
            continue
        is_open = doubt.among_numbers and name not in found.with_numbers
        if is_open and (pl.Null() not in found.possible[name] if is_clear else has_a_number(frame[name])):
            found.with_numbers.add(name)
        if not is_clear and not first and (row := doubt.first_cause(frame[name])) is not None:
            reason = doubt.message.format(name=brief(name), value=brief(frame[row, name]))
            found.doubts[name, doubt] = BadLine(block.line_of(row), reason)


def settle_types(names: list[str], findings: list[tuple[Split, Findings]], options: Options) -> pl.DataFrame:
    """An empty frame of these columns. Warns once of each thing that is not read as a person would read it."""
    schema = dict(options.schema or {})
    for name in set(names) - set(schema):
        fitting = [t for t in (*CANDIDATES, DECIMAL_COMMA) if all(t in found.possible[name] for _, found in findings)]
        schema[name] = best_type(fitting)
    left_out: dict[str, tuple[Split, BadLine]] = {}
    marked: dict[tuple[str, Doubt], tuple[Split, BadLine]] = {}
    for split, found in reversed(findings):
        left_out |= {kind: (split, note) for kind, note in found.left_out.items()}
        marked |= {key: (split, note) for key, note in found.doubts.items() if note}
    with_numbers = {name for _, found in findings for name in found.with_numbers}
    holding = [
        each
        for (name, doubt), each in marked.items()
        if all((name, doubt) in found.doubts for _, found in findings)
        and (name in with_numbers or not doubt.among_numbers)
    ]
    for split, note in (*left_out.values(), *holding):
        warn(f"{split.source.name}, line {split.number_of(note.line)}: {note.reason}")
    return pl.DataFrame(schema={name: schema[name] for name in names})

"""Reads the top of an edge list, and decides what its lines and columns mean."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mapreduce.errors import InputError, brief, unknown
from mapreduce.io.dialect import BLANKS, NUMBER, fields, find_separator
from mapreduce.io.sources import Source
from mapreduce.io.splits import BadLine, Split

Column = str | int
SAMPLE_ROWS = 200
PREFERRED_SEPARATOR = {".csv": ",", ".tsv": "\t"}
# Names are compared without case, punctuation, or a last word such as "id" or "node".
END_NAMES = (
    *(("source", "target"), ("src", "dst"), ("from", "to"), ("start", "end"), ("src", "dest")),
    *(("src", "tgt"), ("source", "destination"), ("origin", "destination"), ("source", "dest")),
    *(("node1", "node2"), ("id1", "id2"), ("vertex1", "vertex2")),
)
ARROWS = ("->", "-->", "=>", "→")
VERTEX_NAMES = ("id", "ids", "vertex", "vertices", "node", "nodes", "name", "label")
OTHER_FORMATS = {
    "Matrix Market": ((".mtx",), "%%matrixmarket"),
    "METIS": ((".graph", ".metis"), None),
    "DIMACS": ((".gr", ".dimacs", ".col", ".clq"), None),
    "an adjacency list": ((".adj", ".adjlist"), None),
    "Pajek": ((), "*vertices"),
    "XML": ((".graphml", ".gexf", ".xml"), "<?xml"),
    "GML": ((".gml",), None),
    "JSON": ((".json", ".jsonl", ".ndjson"), '{"'),
    "a binary table": ((".parquet", ".orc", ".arrow", ".feather", ".xlsx", ".xls"), None),
}


@dataclass(frozen=True)
class Choices:
    """What the user said about the file."""

    format: str | None = None
    header: bool | None = None
    source: Column | None = None
    target: Column | None = None
    weight: Column | bool | None = None


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int  # the fields in the first row
    source: int
    target: int
    weight: int  # -1 if there is none
    first_line: int  # lines before this one are comments, a title or the header
    named: bool
    marks_in_ids: bool  # a line that starts with `#` or `%` might be an edge
    directed: bool | None = None
    doubtful: tuple[str, ...] = ()  # the first row's ids, if it is an edge only provided that one recurs
    header: tuple[str, ...] = ()  # the names of the ends, which must not come again as an edge


class _Line(NamedTuple):
    number: int
    text: str


def _top(source: Source, check_format: bool) -> tuple[list[_Line], list[_Line]]:
    """The comments above the first row, and the first rows."""
    comments: list[_Line] = []
    rows: list[_Line] = []
    split, number = Split(source), 0
    if check_format:
        _refuse_other_formats(source, "")
    try:
        for block in split.blocks(1 << 16):
            for raw in block.splitlines():
                line, number = _Line(number, raw.decode()), number + 1
                if check_format and number == 1:
                    _refuse_other_formats(source, line.text)
                if line.text.lstrip(" \t").startswith(("#", "%")):
                    if not rows and len(comments) < SAMPLE_ROWS:
                        comments.append(line)
                elif line.text.strip(" \t,;"):
                    rows.append(line)
                if len(rows) == SAMPLE_ROWS:
                    return comments, rows
    except BadLine as fault:
        raise split.locate(fault) from None
    return comments, rows


def _refuse_other_formats(source: Source, first_line: str) -> None:
    for name, (suffixes, opening) in OTHER_FORMATS.items():
        if source.suffix in suffixes or (opening and first_line.lower().startswith(opening)):
            raise InputError(
                f"{source.name}: this looks like {name}, and only edge lists can be read\n"
                'If it is an edge list, pass --format edgelist (format="edgelist").'
            )


def _separator(source: Source, rows: list[_Line], fallback: str) -> str:
    lines = [row.text for row in rows]
    separator = find_separator(lines, PREFERRED_SEPARATOR.get(source.suffix)) or fallback
    # `1 2<tab>0.5` and `1 2 0,5` are numbers between blanks, not an id with a space in it.
    spaced = sum(bool(re.match(r"\s*-?\d+ +-?\d+(\s|$)|\s*-?\d+\t-?\d+ +[-.\d]+\s*$", line)) for line in lines)
    numeric = all(NUMBER.fullmatch(word) for line in lines[1:] for word in line.split())
    return BLANKS if spaced and numeric else separator


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", re.sub(r"\(.*\)", "", name.lower()))


def _usual_ends(names: list[str]) -> tuple[int, int] | None:
    exact = [_plain(name) for name in names]
    for plain in (exact, [re.sub(r"(node|vertex)?(id)?$", "", name) for name in exact]):
        for source, target in END_NAMES:
            if source in plain and target in plain:
                return plain.index(source), plain.index(target)
    return None


def _text_above_numbers(table: list[list[str]], columns: tuple[int, ...]) -> bool:
    """Whether the first row has text in these columns, and nearly all of the others have numbers."""
    first, *rest = ([NUMBER.fullmatch(row[c]) for c in columns if c < len(row) and row[c]] for row in table)
    return bool(rest) and len(first) == len(columns) and not any(first) and sum(map(all, rest)) >= 0.9 * len(rest)


def _count_titles(table: list[list[str]], is_header: Callable[[list[str]], bool]) -> int:
    """A title is text of the wrong shape for an edge or a header, above a header or numbers."""
    for count, row in enumerate(table[:10]):
        numbers = len(row) > 1 and all(map(NUMBER.fullmatch, row[:2]))
        if is_header(row) or (numbers and all(any(map(NUMBER.fullmatch, below)) for below in table[count:])):
            for at, above in enumerate(table[:count]):
                if sum(map(bool, above)) > 1 and len(above) == len(row):
                    return at
                if numbers and any(map(NUMBER.fullmatch, above[:2])):
                    return 0
            return count
    return 0


def _column(choice: Column, names: list[str], named: bool, source: Source) -> int:
    if named and isinstance(choice, str):
        for normal in (str, _plain):
            if normal(choice) and normal(choice) in map(normal, names):
                return list(map(normal, names)).index(normal(choice))
    if str(choice).isdecimal() and int(choice) < len(names):
        return int(choice)
    known = names if named else [str(position) for position in range(len(names))]
    raise InputError(f"{source.name}: {unknown('column', choice, known)}")


def edge_layout(source: Source, choices: Choices) -> Layout | None:
    """None if the file has no rows."""
    comments, rows = _top(source, choices.format is None)
    if not rows:
        return None
    separator = {"csv": ",", "tsv": "\t"}.get(choices.format or "") or _separator(source, rows, BLANKS)
    table = [fields(row.text, separator) for row in rows]
    wanted = [c for c in (choices.source, choices.target, choices.weight) if isinstance(c, str) and not c.isdecimal()]

    def is_header(row: list[str]) -> bool:
        return bool(_usual_ends(row)) or (bool(wanted) and set(map(_plain, wanted)) <= set(map(_plain, row)))

    if choices.header is not False:
        titles = _count_titles(table, is_header)
        rows, table = rows[titles:], table[titles:]
    names, named = table[0], choices.header
    if named is None:
        ids_only = _text_above_numbers(table, (0, 1))
        no_numbers = not any(map(NUMBER.fullmatch, names))
        others = no_numbers and any(_text_above_numbers(table, (c,)) for c in range(len(names)))
        named = bool(wanted) or is_header(names) or ids_only or others
    if named and len(rows) > 1 and re.fullmatch(r"[-=|:+\s]+", rows[1].text):  # a rule under the header
        del rows[0], table[1]
    first_line = rows[0].number + named
    if not named and comments and choices.header is None:
        commented = fields(comments[-1].text.lstrip("#% \t"), separator)
        if len(commented) == len(names) and is_header(commented):  # as `numpy.savetxt` writes it
            layout = _columns(source, choices, separator, commented, True, first_line, table)
            return replace(layout, directed=_direction(source, comments, [], table))
    layout = _columns(source, choices, separator, names, named, first_line, table[named:])
    if named and choices.header is None and max(layout.source, layout.target) < len(names):
        layout = replace(layout, header=(names[layout.source], names[layout.target]))
    if not named and _has_text_ids(table, (layout.source, layout.target)):
        layout = replace(layout, first_line=0)  # what looked like a comment may be an edge from `#tag`
        ends = tuple(names[column] for column in (layout.source, layout.target) if column < len(names))
        if choices.header is None and separator in ",;" and not any(map(NUMBER.fullmatch, names)):
            layout = replace(layout, doubtful=ends)
    return replace(layout, directed=_direction(source, comments, names if named else [], table[named:]))


def _columns(
    source: Source,
    choices: Choices,
    separator: str,
    names: list[str],
    named: bool,
    first_line: int,
    table: list[list[str]],
) -> Layout:
    while len(names) > 2 and not names[-1] and not any(row[len(names) - 1 :] != [""] for row in table):
        names, table = names[:-1], [row[:-1] for row in table]  # a separator ends every line
    if separator == BLANKS and not named:
        names = names[: next((at for at, name in enumerate(names) if at > 1 and name[:1] == "#"), None)]
    plain = [_plain(name) for name in names] if named else []
    weight = plain.index("weight") if "weight" in plain else 2 if len(names) == 3 and not named else -1
    if not named and len(names) > 2 and names[2].startswith("{"):
        weight = -1
        if choices.weight is not False and any("weight" in field for row in table for field in row[2:]):
            raise InputError(
                f"{source.name}: the weights are inside dicts, as networkx's write_edgelist puts them\n"
                "Write the file with write_weighted_edgelist, or pass --no-weights (weight_column=False)."
            )
    if not named and len(names) == 3 and names[1] in ARROWS and choices.target is None:
        choices, weight = replace(choices, target=2), -1
    if choices.weight is not None:
        weight = -1 if choices.weight is False else _column(choices.weight, names, named, source)
    given = [None if c is None else _column(c, names, named, source) for c in (choices.source, choices.target)]
    if choices.weight is None and weight in given:
        weight = -1
    usual = (named and _usual_ends(names)) or ()
    has_index = named and len(names) > 2 and not names[0]  # as pandas writes it
    free = (c for c in (*usual, *range(has_index, len(names) + 3)) if c not in (*given, weight))
    ends = [next(free) if column is None else column for column in given]
    if len({*ends, weight}) < 3:
        raise InputError(f"{source.name}: the source, the target and the weight must be different columns")
    marked = any(row[c][:1] in ("#", "%") for row in table for c in ends if c < len(row))
    marks_in_ids = marked if separator == BLANKS else _has_text_ids(table, ends)
    return Layout(separator, max(len(names), 2), ends[0], ends[1], weight, first_line, named, marks_in_ids)


def _has_text_ids(table: list[list[str]], ends: Sequence[int]) -> bool:
    return not all(NUMBER.fullmatch(row[c]) for row in table[:20] for c in ends if c < len(row) and row[c])


def _direction(source: Source, comments: list[_Line], names: list[str], table: list[list[str]]) -> bool | None:
    opening = comments[0].text.lower() if comments else ""
    if re.match(r"% *bip\b", opening):
        raise InputError(f"{source.name}: a bipartite KONECT file numbers its two sides alike, and cannot be read")
    if re.match(r"% *sym\b|# *undirected graph", opening):
        return False
    plain = [_plain(name) for name in names]
    if "type" in plain:  # Gephi's column
        kinds = {row[plain.index("type")].lower() for row in table if len(row) == len(names)}
        return False if kinds == {"undirected"} else None
    return None


def vertex_layout(source: Source, fallback_separator: str) -> Layout | None:
    """The layout of a list of vertices, read as edges from each to itself."""
    _, rows = _top(source, check_format=True)
    if not rows:
        return None
    separator = _separator(source, rows, fallback_separator)
    table = [fields(row.text, separator) for row in rows]
    first = table[0]
    usual = re.sub("(?<=.)id$", "", _plain(first[0])) in VERTEX_NAMES
    no_numbers = not any(map(NUMBER.fullmatch, first))
    named = usual or (no_numbers and any(_text_above_numbers(table, (c,)) for c in range(len(first))))
    doubtful = (first[0],) if not named and no_numbers and source.suffix in PREFERRED_SEPARATOR else ()
    return Layout(separator, len(first), 0, 0, -1, rows[0].number + named, named, False, None, doubtful)


def describe_doubt(source: Source, layout: Layout) -> InputError:
    names = " and ".join(map(brief, layout.doubtful))
    if layout.source == layout.target:
        return InputError(
            f"{source.name}: the first row, {names}, could be a header or a vertex with no edges\n"
            "Give the file a header, and call the column `id`."
        )
    return InputError(
        f"{source.name}: the first row, with {names}, could be a header or an edge\n"
        "Say which: --header (header=True) or --no-header (header=False)."
    )

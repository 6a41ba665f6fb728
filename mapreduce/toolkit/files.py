"""Locations, outputs that appear whole, and text in splits."""

from ..io.dialect import (
    BARE_FIELDS,
    BLANKS,
    GAPS,
    MISSING,
    NUMBER,
    SAMPLE_ROWS,
    Line,
    Top,
    fields,
    find_separator,
    read_top,
)
from ..io.header import Heading, Row, counts_rows, find_heading, rows_of
from ..io.kinds import SYNONYMS, format_by_opening
from ..io.local import LocalPath, sync
from ..io.location import Location
from ..io.manifests import sealed, unsealed
from ..io.output import check_destination, to_pipe, whole_file, writing
from ..io.pages import Pages, PageWriter, Window
from ..io.paths import PathLike, locate, shown
from ..io.records import read_splits, whole_records
from ..io.scratch import cache_folder, clear_abandoned, locked, private_folder
from ..io.sources import Source, find_sources, without_empty
from ..io.splits import BLOCK, BYTE_ORDER_MARK, LONGEST_LINE, BadLine, Split, cut, warn_of_skipped
from ..io.uris import Uri
from ..io.workbooks import sheet_as_text

__all__ = [
    "BARE_FIELDS",
    "BLANKS",
    "BLOCK",
    "BYTE_ORDER_MARK",
    "GAPS",
    "LONGEST_LINE",
    "MISSING",
    "NUMBER",
    "SAMPLE_ROWS",
    "SYNONYMS",
    "BadLine",
    "Heading",
    "Line",
    "LocalPath",
    "Location",
    "PageWriter",
    "Pages",
    "PathLike",
    "Row",
    "Source",
    "Split",
    "Top",
    "Uri",
    "Window",
    "cache_folder",
    "check_destination",
    "clear_abandoned",
    "counts_rows",
    "cut",
    "fields",
    "find_heading",
    "find_separator",
    "find_sources",
    "format_by_opening",
    "locate",
    "locked",
    "private_folder",
    "read_splits",
    "read_top",
    "rows_of",
    "sealed",
    "sheet_as_text",
    "shown",
    "sync",
    "to_pipe",
    "unsealed",
    "warn_of_skipped",
    "whole_file",
    "whole_records",
    "without_empty",
    "writing",
]

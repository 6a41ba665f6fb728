"""Works out how a delimited text file separates its fields."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Sequence

BLANKS = " "  # as a separator: any run of spaces and tabs
SEPARATORS = ("\t", ",", ";", "|")
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)


def fields(line: str, separator: str) -> list[str]:
    """One line's fields, without their quotes or the blanks around them."""
    if separator == BLANKS:
        words = re.findall(r'"((?:[^"]|"")*)"|([^ \t]+)', line)
        return [bare or quoted.replace('""', '"') for quoted, bare in words]
    row = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
    return [field.strip(" \t") for field in row]


def find_separator(lines: Sequence[str], preferred: str | None = None) -> str | None:
    """The separator that cuts most of the lines into the same number of fields, if one does."""
    best, best_score = None, 0.0
    for separator in SEPARATORS:
        widths = Counter(len(fields(line, separator)) for line in lines if separator in line)
        widths.pop(1, None)
        agreeing = max(widths.values(), default=0)
        # A decimal comma, or "Smith, Ann", is as regular as the real separator; the reverse is rare.
        score = agreeing + (0.5 if separator == preferred != "," else 0.25 * (separator != ","))
        if 2 * sum(widths.values()) >= len(lines) and agreeing and score > best_score:
            best, best_score = separator, score
    return best

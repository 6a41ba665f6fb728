"""How the formats of tables are known: by other names, and by their first bytes."""

from __future__ import annotations

import re

from .sources import Source

SYNONYMS = {"ndjson": "jsonl", "json": "jsonl", "feather": "arrow", "ipc": "arrow", "pq": "parquet", "tab": "tsv"}
OPENINGS = {
    rb"PAR1[\x00-\x08\x0e-\x1f]": "parquet",
    rb"(?s)ORC.{0,60}?[\x00-\x08]": "orc",
    rb"ARROW1\0|\xff{4}": "arrow",
    rb"PK\x03\x04": "xlsx",
    rb'(\xef\xbb\xbf)?\s*\{\s*"': "jsonl",
}


def format_by_opening(source: Source) -> str | None:
    head = source.head(64)
    return next((name for opening, name in OPENINGS.items() if re.match(opening, head)), None)

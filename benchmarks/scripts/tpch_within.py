"""Runs all of TPC-H on a folder of tables at scale 10, within a budget."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2]))
from benchmarks.tpch_data import Tables
from benchmarks.tpch_queries import QUERIES

tables = Tables(Path(sys.argv[1]), 10)
for query in QUERIES.values():
    query(tables).to_polars(workers=2, memory=int(sys.argv[2]))

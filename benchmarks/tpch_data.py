"""The tables of TPC-H at one scale, as datasets and in DuckDB."""

import math
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import duckdb

import mapreduce as mr

NAMES = ("customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier")
STATEMENTS = Path(__file__).with_name("tpch.sql").read_text().split(";")


class Tables:
    def __init__(self, folder, scale):
        """They are generated if the folder lacks them."""
        if not folder.exists():
            generator, draft = Path(sys.executable).with_name("tpchgen-cli"), folder.with_name(f"{folder.name}-draft")
            subprocess.run([generator, "parquet", "-s", str(scale), "--output-dir", draft], check=True)
            draft.rename(folder)
        self.fraction = Decimal("0.0001") / Decimal(str(scale))  # of query 11
        self._duckdb = duckdb.connect(config={"threads": 2})
        for name in NAMES:
            setattr(self, name, mr.read(path := folder / f"{name}.parquet"))
            self._duckdb.read_parquet(str(path)).create_view(name)

    def answer(self, number):
        """DuckDB's."""
        return self._duckdb.execute(STATEMENTS[number - 1].format(fraction=self.fraction)).fetchall()


def check(ours, theirs):
    """Only a mean or a ratio is a float. A sum of money must be a decimal, and right to its last digit."""
    for own, other in zip(ours.rows(), theirs, strict=True):
        for a, b in zip(own, other, strict=True):
            assert type(a) is type(b) and (math.isclose(a, b, rel_tol=1e-12) if isinstance(b, float) else a == b), (
                own,
                other,
            )

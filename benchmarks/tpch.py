"""The 22 queries of TPC-H, from Parquet, with 2 workers."""

import statistics

from . import inputs
from .measuring import SCRIPTS, alone, compared, race, verdict, watch
from .tpch_data import Tables, check
from .tpch_queries import QUERIES

BUDGET = 10**9


def tables(scale):
    return Tables(inputs.DATA / f"tpch-{scale}", scale)


def scale_1():
    data, ratios = tables(1), []
    for number, query in QUERIES.items():
        ours, theirs = race(lambda q=query: q(data).to_polars(workers=2), lambda n=number: data.answer(n), check=check)
        ratios.append(statistics.median(ours) / statistics.median(theirs))
        yield compared(f"Query {number}", ours, "DuckDB", theirs, 4)
    mean = statistics.geometric_mean(ratios)
    yield "Geometric mean", "", "", "", f"{mean:.2f}", verdict(mean, 1.5)


def scale_10():
    """Each answer is checked against DuckDB's."""
    totals = []
    for scale in (1, 10):
        data = tables(scale)
        expected = [data.answer(number) for number in QUERIES]
        [seconds] = race(
            lambda data=data: [query(data).to_polars(workers=2, memory=BUDGET) for query in QUERIES.values()],
            check=lambda found, expected=expected: list(map(check, found, expected)),
            times=1,
        )
        totals.append(seconds)
    yield compared('All 22 at scale 10, with `memory="1GB"`', totals[1], "scale 1", totals[0], 12)
    samples = watch(SCRIPTS / "tpch_within.py", inputs.DATA / "tpch-10", BUDGET)
    peak = max(max(private[1:], default=0) + shared / 2 for shared, private in samples)
    yield alone("The same: a worker's peak, with half of the shared memory", [peak / BUDGET], "budgets", 1)


BENCHMARKS = [scale_1, scale_10]

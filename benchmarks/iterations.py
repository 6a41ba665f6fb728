"""An iteration of PageRank as a MapReduce job."""

import math

import duckdb

import pregel
from pregel.algorithms import pagerank

from . import inputs
from .measuring import SCRIPTS, compared, process, race

ROUNDS, WARM_UP = 7, 2


def iteration():
    """DuckDB and Spark keep the edges in memory. DuckDB does only the join and the group-by."""
    graph, edges = pregel.read(inputs.yardstick(), workers=2), inputs.DATA / "theirs.parquet"
    graph.edges().write(edges, workers=2)
    *spark, highest = map(float, process(SCRIPTS / "spark_pagerank.py", edges, ROUNDS)().split())
    connection = duckdb.connect(config={"threads": 2, "preserve_insertion_order": False})
    connection.execute(f"create table edges as select source, target from '{edges}'")
    connection.execute("create table shares as select source, 1 / count(*) as share from edges group by all")
    query = (
        "create or replace table sums as select target, sum(share) from edges join shares using (source) group by all"
    )
    for engine in ("mapreduce", "dataflow"):
        result = pagerank(graph, iterations=ROUNDS, engine=engine, workers=2)
        assert math.isclose(result.top(1)[0][1], highest)
        ours, [duck] = [step.seconds for step in result.steps[1 + WARM_UP :]], race(lambda: connection.execute(query))
        yield compared(f'`engine="{engine}"`', ours, "DuckDB", duck, most=3)
        yield compared(f'`engine="{engine}"`', ours, "PySpark DataFrames", spark[WARM_UP:], most=1)


BENCHMARKS = [iteration]

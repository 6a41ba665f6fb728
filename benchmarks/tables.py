"""Tables, from Parquet to Parquet, and from CSV."""

from functools import partial

import duckdb
import polars as pl

import mapreduce as mr

from . import inputs
from .measuring import alone, compared, race

OURS, THEIRS = inputs.DATA / "ours.parquet", inputs.DATA / "theirs.parquet"


def against_duckdb(work, dataset, query, most, ordered=False):
    def same(*results):
        ours, theirs = (pl.read_parquet(path).with_columns(pl.selectors.float().round(6)) for path in (OURS, THEIRS))
        hashes = [table.cast(ours.schema).hash_rows() for table in (ours, theirs)]
        assert ours["seconds"].equals(theirs["seconds"]) if ordered else hashes[0].sort().equals(hashes[1].sort())

    connection = duckdb.connect(config={"threads": 2, "preserve_insertion_order": ordered})
    ours, theirs = race(
        lambda: dataset.write(OURS, workers=2),
        lambda: connection.execute(f"copy ({query}) to '{THEIRS}'"),
        check=same,
    )
    return compared(work, ours, "DuckDB", theirs, most)


def group_by():
    for key, groups in (("page", "10,000"), ("user", "a million")):
        dataset = mr.read(inputs.events()).group_by(key).agg(views=mr.count(), seconds=mr.sum("seconds"))
        query = f"select {key}, count(*) as views, sum(seconds) as seconds from '{inputs.events()}' group by all"
        yield against_duckdb(f"Group 20 million rows into {groups}", dataset, query, 1)


def join():
    dataset = mr.read(inputs.events()).join(mr.read(inputs.users()), on="user")
    query = f"select * from '{inputs.events()}' join '{inputs.users()}' using (user)"
    yield against_duckdb("Join them with a million", dataset, query, 1.3)


def sort():
    query = f"select * from '{inputs.events()}' order by seconds"
    yield against_duckdb("Sort them", mr.read(inputs.events()).sort("seconds"), query, 1, ordered=True)


def csv():
    """Each is a whole table in memory at the end."""
    path, packed = inputs.DATA / "events.csv", inputs.DATA / "events.csv.gz"
    for each in (each for each in (path, packed) if not each.exists()):
        mr.read(inputs.events(5_000_000)).write(each)

    def same(ours, theirs):
        assert ours.equals(theirs)

    for work, each, most in (("Read 5 million rows of CSV", path, 1.3), ("The same, in gzip", packed, None)):
        ours, theirs = race(
            lambda each=each: mr.read(each).to_polars(workers=2), partial(pl.read_csv, each), check=same
        )
        yield compared(work, ours, "Polars", theirs, most)


def skew():
    """With a budget too small for a broadcast, which would hide the skew."""
    for strategy, most in (("auto", 2), ("partitioned_hash", None)):
        joined = mr.read(inputs.events(hot=0.9)).join(mr.read(inputs.users()), on="user", strategy=strategy)
        report = joined.run(workers=2, memory="64MB").report
        assert report.rows == 20_000_000
        last = report.stages[-1]
        work = f"90% of rows on one key: the busiest of {last.tasks} tasks, {last.name.split(' of ')[0]}"
        yield alone(work, [last.most_rows_in * last.tasks / last.rows_in], "times the mean", most)


BENCHMARKS = [group_by, join, sort, csv, skew]

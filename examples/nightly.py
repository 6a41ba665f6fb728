"""Every night: a site's visits, the graph of their clicks, its PageRank, and a store to look pages up in.

python examples/nightly.py logs site                # logs/ has an access log for each day, in the order of their names
python examples/nightly.py logs site /history/      # and show what is known of a page

Run it again, and it does only what a new, corrected or removed log calls for. Each log is boiled down by itself.
Only the visits near its two ends can go on in another log, so only those are looked at together.
"""

import sys
from datetime import timedelta
from pathlib import Path

import polars as pl

import mapreduce as mr
import pregel

GAP = timedelta(minutes=30)
IS_PAGE = (pl.col("status") < 400) & pl.col("url").str.contains(r"(/|\.html?)$")
url, start, end = pl.col("url"), pl.col("start"), pl.col("end")


def one_day(log, folder):
    """The visits in a log, each with its pages in order; and from those, its clicks and its loose ends."""
    visits = (
        mr.read_access_log(log)
        .sessionize("host", "time", GAP)
        .group_by("host", "session")
        .agg(start=mr.min("time"), end=mr.max("time"), requests=mr.count(), pages=url.filter(IS_PAGE))
        .drop("session")
        .persist(folder / "visits")
    )
    ends = visits.agg(opens=start.min() + GAP, closes=end.max() - GAP)
    is_loose = (start <= pl.col("opens")) | (end >= pl.col("closes"))
    marked = visits.join(ends, how="cross").with_columns(loose=is_loose).drop("opens", "closes")
    return marked.filter(pl.col("loose")).persist(folder / "loose"), totals(marked.filter(~pl.col("loose"))).persist(
        folder / "clicks"
    )


def stitched(loose):
    """One visit for each run of a host's pieces with no long pause between them."""
    is_new = (start - end.shift() > GAP).fill_null(True)
    return (
        loose.with_columns(visit=is_new.cum_sum().over("host", order_by="start"))
        .group_by("host", "visit")
        .agg(pages=pl.col("pages").sort_by("start").explode().drop_nulls())
    )


def totals(visits):
    """How often each page led to each other. A visit's first page comes from none."""
    steps = pl.col("pages").list.eval(pl.struct(source=pl.element().shift(), target=pl.element()))
    return visits.select(step=steps).explode("step").unnest("step").group_by("source", "target").agg(clicks=mr.count())


def ranked(path):
    """A row for each page. As a function of a job, this runs only if the file that it reads has changed."""
    clicks = mr.read(path)
    graph = pregel.Graph.from_edges(clicks.filter(pl.col("source") != pl.col("target")), weight_column="clicks")
    ranks = pregel.algorithms.pagerank(graph, weighted=True).to_dataset()
    entries = pl.col("clicks").filter(pl.col("source").is_null()).sum()
    pages = clicks.group_by(url="target").agg(views=mr.sum("clicks"), entries=entries)
    return pages.join(ranks, left_on="url", right_on="id", how="left").run()


def union(datasets):
    half = len(datasets) // 2
    return union(datasets[:half]).union(union(datasets[half:])) if half else datasets[0]


def night(logs, site):
    days = []
    for log in sorted(Path(logs).iterdir()):
        (folder := Path(site, "days", log.name)).mkdir(parents=True, exist_ok=True)
        days.append(one_day(log, folder))
    loose, settled = zip(*days, strict=True)
    steps = union([*settled, totals(stitched(union(loose)))])
    clicks = str(Path(site, "clicks.parquet"))
    steps.group_by("source", "target").agg(clicks=mr.sum("clicks")).write(clicks, if_changed=True)
    return mr.from_items([clicks]).flat_map(ranked).write_store(Path(site, "pages"), key="url", if_changed=True)


if __name__ == "__main__":
    print(night(*sys.argv[1:3]), file=sys.stderr)
    for page in sys.argv[3:]:
        print(mr.Store(Path(sys.argv[2], "pages")).get(page))

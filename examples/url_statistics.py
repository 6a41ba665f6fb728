"""For each URL of a web log: its requests, bytes, errors and distinct visitors.

mapreduce run examples/url_statistics.py:pipeline access.log --output urls.csv
"""

import polars as pl

import mapreduce as mr


def pipeline(*logs):
    return (
        mr.read_access_log(logs)
        .group_by("url")
        .agg(
            requests=mr.count(),
            bytes=mr.sum("bytes"),
            errors=mr.sum(pl.col("status") >= 400),
            visitors=mr.count_distinct("host"),
        )
        .sort("requests", "url", descending=[True, False])
    )

"""The visits in a web log. A visit ends when its host has been silent for more than 30 minutes.

mapreduce run examples/visits.py:pipeline access.log
"""

from datetime import timedelta

import mapreduce as mr


def pipeline(*logs):
    return (
        mr.read_access_log(logs)
        .sessionize("host", "time", timedelta(minutes=30))
        .group_by("host", "session")
        .agg(start=mr.min("time"), end=mr.max("time"), requests=mr.count())
    )

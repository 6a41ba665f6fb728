"""The five most requested URLs of a web log.

mapreduce run examples/popular_urls.py:pipeline access.log
"""

import mapreduce as mr


def pipeline(*logs):
    return mr.read_access_log(logs).group_by("url").agg(requests=mr.count()).top(5, by="requests")

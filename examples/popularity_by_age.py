"""How often each age group views each page, in two ways that give the same table.

python examples/generate_activity.py data
mapreduce run examples/popularity_by_age.py:pipeline data/users.csv data/activity.csv
mapreduce run examples/popularity_by_age.py:by_hand data/users.csv data/activity.csv
"""

import polars as pl

import mapreduce as mr


def pipeline(users, activity):
    return (
        mr.read(activity)
        .join(mr.read(users), on="user_id")
        .with_columns(age_group=pl.col("age") // 10 * 10)
        .group_by("url", "age_group")
        .agg(views=mr.count())
        .sort("url", "age_group")
    )


def by_hand(users, activity):
    """A reduce-side join. The secondary sort puts a user's age first, so no views are held in memory."""

    def by_user(row):
        yield row["user_id"], ("age", row["age"]) if "age" in row else ("view", row["url"])

    def attach_age(user, values):
        kind, age = next(values)
        if kind != "age":
            mr.increment("unknown users")
            return
        for _, url in values:
            yield url, None if age is None else age // 10 * 10

    def one_view(page_and_age):
        yield page_and_age, 1

    def total(key, counts):
        yield key, sum(counts)

    def as_row(key, counts):
        yield {"url": key[0], "age_group": key[1], "views": sum(counts)}

    # As dicts, so that each row keeps just its own table's columns.
    rows = mr.read(activity).map(dict).union(mr.read(users))
    joined = rows.map_reduce(by_user, attach_age, sort_by=lambda value: value[0] != "age")
    return joined.map_reduce(one_view, as_row, combiner=total).sort("url", "age_group")

"""From two tables to a graph and back: rank the pages by the paths that adults take between them.

python examples/generate_activity.py data
python examples/page_influence.py data/users.csv data/activity.csv influence.csv
"""

import sys

import polars as pl

import mapreduce as mr
import pregel


@pregel.program(value=float, combine="sum", aggregators={"stuck": "sum"})
def influence(v, messages, damping=0.85, rounds=50):
    """A walk that follows each link as often as people did."""
    arriving = sum(messages) + v.aggregated("stuck") / v.num_vertices
    v.value = 1 / v.num_vertices if v.superstep == 0 else (1 - damping) / v.num_vertices + damping * arriving
    clicks = sum(edge.weight for edge in v.out_edges)
    if v.superstep == rounds:
        v.vote_to_halt()
    elif clicks:
        for edge in v.out_edges:
            v.send(edge.target, v.value * edge.weight / clicks)
    else:
        v.aggregate("stuck", v.value)


def main(users, activity, output):
    adults = mr.read(users).filter(pl.col("age") >= 18)
    links = (
        mr.read(activity)
        .filter(pl.col("referrer").is_not_null())
        .join(adults, on="user_id", how="semi")
        .group_by("referrer", "url")
        .agg(clicks=mr.count())
    )
    pregel.run(influence, pregel.Graph.from_edges(links)).write(output)


if __name__ == "__main__":
    main(*sys.argv[1:])

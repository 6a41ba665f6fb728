"""Movies for each user to watch next: from ratings, by alternating least squares and `nearest`, into a store.

python examples/recommender.py ratings.csv picks 7    # the columns are the user, the movie and `rating`

`pregel.algorithms.als` is the built-in form of the program here.

Zhou, Wilkinson, Schreiber and Pan, "Large-Scale Parallel Collaborative Filtering for the Netflix Prize", 2008.
"""

import sys
from typing import NamedTuple

import numpy as np
import polars as pl

import mapreduce as mr
import pregel


class Rated(NamedTuple):
    rating: float
    factors: np.ndarray


@pregel.program(value=np.ndarray, message=Rated)
def factors(v, messages, rank=8, rounds=10, penalty=0.05):
    if v.superstep == 0:
        v.value = np.array([v.random() for _ in range(rank)])
    else:
        gram, target = penalty * len(messages) * np.eye(rank), np.zeros(rank)
        for rating, theirs in messages:
            gram += np.outer(theirs, theirs)
            target += rating * theirs
        v.value = np.linalg.solve(gram, target)
    if v.superstep < 2 * rounds and (v.superstep > 0 or v["side"] == "movie"):
        for edge in v.out_edges:
            v.send(edge.target, Rated(edge.weight, v.value))
    v.vote_to_halt()


def recommend(graph, vectors, count=5):
    """The highest dot products. With one more number that gives all movies one length, those are the nearest."""
    side = pl.col("id").str.starts_with
    squares = pl.col("factors").list.eval(pl.element() ** 2).list.sum()
    users, movies = vectors.filter(side("user:")), vectors.filter(side("movie:"))
    [longest] = movies.agg(squares.max()).collect()
    users = users.select(user="id", at=pl.concat_list("factors", 0.0))
    movies = movies.select(movie="id", at=pl.concat_list("factors", (longest["factors"] - squares).sqrt()))

    seen = graph.edges().select(user=pl.max_horizontal("source", "target"), movie=pl.min_horizontal("source", "target"))
    [most] = seen.group_by("user").agg(pl.len()).agg(pl.col("len").max()).collect()
    unseen = users.nearest(movies, on="at", k=count + most["len"]).join(seen, ["user", "movie"], how="anti")
    return unseen.group_by("user").agg(movies=pl.col("movie").sort_by("distance").head(count))


if __name__ == "__main__":
    ratings, store, *users = sys.argv[1:]
    graph = pregel.read(ratings, weight_column="rating", bipartite=("user", "movie"), directed=False)
    vectors = pregel.run(factors, graph).to_dataset().select("id", factors=pl.nth(1))
    recommend(graph, vectors).write_store(store, key="user")
    for user in users:
        print(*mr.Store(store)[f"user:{user}"]["movies"])

"""Writes users.csv and activity.csv. A few users and pages have most of the views, as in real logs.

python examples/generate_activity.py data --users 10000 --views 1000000 --skew 1.1 --seed 0
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

PAGES = 200


def zipf(rng, choices, count, skew):
    """Choice `i` comes up in proportion to `1 / (i + 1) ** skew`."""
    shares = np.cumsum(np.arange(1, choices + 1) ** -float(skew))
    return np.searchsorted(shares, rng.random(count) * shares[-1])


def generate(folder, users=1000, views=20_000, skew=1.1, seed=0):
    rng, folder = np.random.default_rng(seed), Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    ids = rng.permutation(users + users // 50)  # the last few browse, but have no row among the users
    pl.DataFrame({"user_id": np.sort(ids[:users]), "age": rng.integers(13, 80, users)}).write_csv(folder / "users.csv")
    pages = pl.Series([f"/page/{number}" for number in range(PAGES)])
    seconds = np.sort(rng.integers(0, 7 * 86_400, views))
    pl.DataFrame(
        {
            "user_id": ids[zipf(rng, len(ids), views, skew)],
            "time": np.datetime64("2024-01-01", "ms") + seconds * 1000,
            "url": pages.gather(zipf(rng, PAGES, views, skew)),
            "referrer": pages.gather(zipf(rng, PAGES, views, skew)).set(pl.Series(rng.random(views) < 0.3), None),
        }
    ).write_csv(folder / "activity.csv", datetime_format="%FT%T")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], argument_default=argparse.SUPPRESS)
    parser.add_argument("folder")
    for name, kind in {"users": int, "views": int, "skew": float, "seed": int}.items():
        parser.add_argument(f"--{name}", type=kind)
    generate(**vars(parser.parse_args()))

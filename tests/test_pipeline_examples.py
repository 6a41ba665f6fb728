"""The examples of pipelines and of learning, against a rebuild, plain Python, networkx and scikit-learn."""

import gzip
import itertools
import random
import runpy
from collections import Counter
from datetime import timedelta
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression

import mapreduce as mr

EXAMPLES = Path(__file__).parent.parent / "examples"


def pages_of(logs):
    clicks, last = Counter(), {}
    for hit in sorted(mr.read_access_log(logs).collect(), key=lambda hit: hit["time"]):
        time, page = last.get(hit["host"], (hit["time"], None))
        page = page if hit["time"] - time <= timedelta(minutes=30) else None
        if hit["status"] < 400 and hit["url"].endswith(("/", ".htm", ".html")):
            clicks[page, hit["url"]] += 1
            page = hit["url"]
        last[hit["host"]] = hit["time"], page
    graph = nx.DiGraph((a, b, {"weight": n}) for (a, b), n in clicks.items() if a not in (None, b))
    ranks, views = nx.pagerank(graph, tol=1e-13, max_iter=999), Counter(b for _, b in clicks.elements())
    rows = ({"url": x, "views": views[x], "entries": clicks[None, x], "rank": ranks.get(x)} for x in views)
    return {row["url"]: pytest.approx(row, abs=1e-7) for row in rows}


def test_nightly(data, tmp_path):
    night = runpy.run_path(EXAMPLES / "nightly.py")["night"]
    lines = gzip.decompress((data / "logs" / "nasa-1995-08-01.log.gz").read_bytes()).splitlines(keepends=True)
    (logs := tmp_path / "logs").mkdir()
    for days in ({0: lines[:7000], 1: lines[7000:7100]}, {2: lines[7100:]}, {1: lines[7000:7050]}):
        for day, own in days.items():
            (logs / f"{day}.log").write_bytes(b"".join(own))
        assert [night(logs, tmp_path / "site").up_to_date for _ in "ab"] == [False, True]
        assert dict(mr.Store(tmp_path / "site" / "pages")) == pages_of(logs)


def test_a_search_index_that_is_updated_is_one_that_is_rebuilt(tmp_path):
    example, choose, present = runpy.run_path(EXAMPLES / "search_index.py"), random.Random(0), set()
    for step in range(8):
        paths = [str(tmp_path / f"{n}.txt") for n in choose.sample(range(6), 2)]
        for path in paths:
            Path(path).write_text(" ".join(choose.choices("abcdefgh", k=choose.randrange(6))))
        command = "build" if not step else "remove" if step % 3 == 0 else "update"
        example[command](tmp_path / "index", *paths)
        present = present - {*paths} if command == "remove" else present | {*paths}
        example["build"](tmp_path / "rebuilt", *present)
        assert dict(mr.Store(tmp_path / "index")) == dict(mr.Store(tmp_path / "rebuilt"))
        assert set(example["query"](tmp_path / "index", "a")) == {x for x in present if "a" in Path(x).read_text()}


def test_same_customer(python, write, tmp_path):
    write('id,name\n5,Jon Smith\n2,"JOHN  SMITH."\n3,John Smyth\n4,Mary Jones\n6,\n7,mary jones\n8,?\n', "records.csv")
    assert python(EXAMPLES / "same_customer.py", "records.csv", "out.csv").stderr == ""
    assert dict(pl.read_csv(tmp_path / "out.csv").drop("name").rows()) == {2: 2, 3: 2, 5: 2, 4: 4, 7: 4, 6: 6, 8: 8}


def test_k_means_beyond_memory():
    example, random, options = runpy.run_path(EXAMPLES / "k_means.py"), np.random.default_rng(0), {"memory": "256kB"}
    matrix = random.normal(size=(20_000, 4)) + random.normal(0, 4, (3, 4))[random.integers(0, 3, 20_000)]
    points = mr.from_items(pl.DataFrame(matrix)).persist(**options)
    start = example["spread_out"](points, 3, **options)
    expected = KMeans(3, init=start, tol=0).fit(matrix).cluster_centers_
    np.testing.assert_allclose(example["k_means"](points, start, **options), expected)


def test_logistic_regression_beyond_memory(python, tmp_path):
    random = np.random.default_rng(0)
    matrix = random.normal(size=(20_000, 4))
    labels = matrix @ [1, -2, 0, 0.5] + random.logistic(size=20_000) > 1
    pl.DataFrame(matrix).with_columns(clicked=labels).write_parquet(tmp_path / "rows.parquet")
    done = python(EXAMPLES / "logistic_regression.py", "rows.parquet", "clicked", "256kB")
    model = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(matrix, labels)
    assert list(map(float, done.stdout.split()[1::2])) == pytest.approx([*model.coef_[0], *model.intercept_])


def test_the_recommender_picks_the_unseen_movies_of_a_users_taste(python, write):
    pairs = [(u, m) for u, m in itertools.product(range(40), range(30)) if random.Random(u * 30 + m).random() < 0.5]
    write("user,movie,rating\n" + "".join(f"{u},{m},{5 if u % 2 == m % 2 else 1}\n" for u, m in pairs), "r.csv")
    done = python(EXAMPLES / "recommender.py", "r.csv", "picks", *range(40))
    assert done.stderr == ""
    for user, line in zip(range(40), done.stdout.splitlines(), strict=True):
        picks = [int(name.removeprefix("movie:")) for name in line.split()]
        liked = {movie for movie in range(user % 2, 30, 2) if (user, movie) not in pairs}
        assert len(picks) == 5 and set(picks[: len(liked)]) <= liked

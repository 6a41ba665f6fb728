"""`nearest` against SciPy's and scikit-learn's distances, and `fuzzy_join` against DuckDB's, for all pairs."""

import random

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances

import mapreduce as mr
from mapreduce.operators.near_texts import Index, Texts

SMALL = {"memory": "256kB"}


def points(matrix):
    return mr.from_items(pl.DataFrame({"id": range(len(matrix)), "at": matrix}).cast({"at": pl.List(float)}))


def check_nearest(left, right, k, metric="euclidean", **options):
    every = (
        haversine_distances(*map(np.radians, (left, right))) * 6371.0088
        if metric == "haversine"
        else cdist(left, right, metric)
    )
    found = points(left).nearest(points(right), "at", k, metric).to_polars(**options)
    k, ordered = min(k, len(right)), found.sort("id", maintain_order=True)
    close = {"rtol": 1e-9, "atol": 0 if metric == "euclidean" else 1e-9}
    np.testing.assert_allclose(ordered["distance"].to_numpy().reshape(-1, k), np.sort(every)[:, :k], **close)
    np.testing.assert_allclose(found["distance"], every[found["id"], found["id_right"]], **close)
    assert found.select("id", "id_right").is_unique().all()
    assert found["at_right"].to_list() == right[found["id_right"]].tolist()
    return found


SHAPES = {
    "normal": lambda random, size: random.normal(size=size),
    "ties": lambda random, size: random.integers(1, 3, size).astype(float),
    "far clusters": lambda random, size: random.normal(size=size) + 1e7 * random.integers(0, 3, (size[0], 1)),
    "all scales": lambda random, size: random.normal(size=size) * 10.0 ** random.integers(-60, 60, (size[0], 1)),
}


@given(
    st.sampled_from(list(SHAPES)),
    st.sampled_from([1, 3, 12, 40]),
    st.integers(1, 200),
    st.integers(1, 1500),
    st.integers(1, 9),
    st.sampled_from([{}, SMALL]),
    st.integers(0, 99),
)
def test_nearest_is_exact(shape, width, left, right, k, options, seed):
    random = np.random.default_rng(seed)
    check_nearest(*(SHAPES[shape](random, (count, width)) for count in (left, right)), k, **options)


@pytest.mark.also_on_cluster
@pytest.mark.parametrize(("metric", "width"), [("euclidean", 3), ("cosine", 3), ("cosine", 30), ("haversine", 2)])
def test_nearest_beyond_memory_and_on_any_workers(metric, width):
    left, right = (
        np.random.default_rng(n).uniform(-90, 90, (n, width)) * [1, 2, *[1] * width][:width] for n in (600, 2500)
    )
    assert check_nearest(left, right, 4, metric, **SMALL).equals(
        check_nearest(left, right, 4, metric, workers=2, **SMALL)
    )


def test_nearest_on_several_columns_with_nulls_and_nothing():
    left = mr.from_items([{"x": 0, "y": 0, "n": 1}, {"x": None, "y": 0, "n": 2}])
    right = mr.from_items([{"x": 3.0, "y": 4, "n": 3}, {"x": 0.0, "y": None, "n": 4}])
    job = left.nearest(right, ["x", "y"], k=5)
    assert job.to_polars().rows() == [(0, 0, 1, 3.0, 4, 3, 5.0)] and "k-d trees" in job.explain()
    assert job.select("n_right").collect() == [{"n_right": 3}] and job.filter(pl.col("n_right") > 3).collect() == []
    for pair in ((left, mr.from_items([])), (mr.from_items([]), right)):
        assert pair[0].nearest(pair[1], ["x", "y"]).collect() == []


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ({"at": [1.0]}, {}, r"the vector \[1.0\] does not have 2 numbers"),
        ({"at": [1.0, None]}, {}, "has a null, a NaN"),
        ({"at": [1.0, float("inf")]}, {}, "beyond 1e150"),
        ({"at": [2**60 + 1, 0]}, {}, "where floats round"),
        ({"at": [0, 0]}, {"metric": "cosine"}, "is zero"),
        ({"at": [120, 0]}, {"metric": "haversine"}, "not a latitude"),
        ({"at": "here"}, {}, "on the left, 'at' is of String"),
        ({"at": [1, 2], "distance": 0}, {}, "has already"),
        ({"near": [1, 2]}, {}, "unknown column 'at'"),
        ({}, {"k": 0}, "k must be"),
        ({}, {"metric": "cos"}, "did you mean 'cosine'"),
    ],
)
def test_nearest_refuses(row, options, message):
    with pytest.raises(mr.InputError, match=message):
        mr.from_items([row]).nearest(mr.from_items([{"at": [1, 2]}]), "at", **options).collect()


def check_fuzzy(left, right, edits, **options):
    a, b = (pl.DataFrame({"id": range(len(x)), "t": x}, {"id": int, "t": str}) for x in (left, right))
    found = mr.from_items(a).fuzzy_join(mr.from_items(b), "t", edits).to_polars(**options)
    database, distance = (
        duckdb.connect(),
        "levenshtein(replace(a.t, '😀', '!'), replace(b.t, '😀', '!'))",
    )  # it counts bytes
    database.register("a", a.to_arrow()), database.register("b", b.to_arrow())
    expected = database.sql(f"select *, {distance} as d from a, b where d <= {edits} order by a.id, b.id").fetchall()
    assert found.columns == ["id", "t", "id_right", "t_right", "edits"]
    assert found.sort("id", "id_right").rows() == expected
    return found


TEXTS = st.lists(st.none() | st.text("ab😀", max_size=9), max_size=40)


@given(TEXTS, TEXTS, st.integers(0, 4))
def test_fuzzy_join_is_exact(left, right, edits):
    check_fuzzy(left, right, edits)


def addresses(seed, count, letters="abc"):
    choose = random.Random(seed)
    return [f"mail.{''.join(choose.choices(letters, k=choose.randrange(9)))}@example.com" for _ in range(count)]


@pytest.mark.parametrize(("edits", "count"), [(1, 4000), (2, 2500), (3, 600)])
def test_fuzzy_join_where_all_share_pieces(edits, count):
    check_fuzzy(addresses(0, count, "abcdefg"), addresses(1, 200, "abcdefg"), edits)


@pytest.mark.also_on_cluster
def test_fuzzy_join_beyond_memory_and_on_any_workers():
    left, right = ([str(n * step) for n in range(count)] for step, count in ((37, 300), (91, 6000)))
    assert check_fuzzy(left, right, 1, workers=2, **SMALL).equals(check_fuzzy(left, right, 1, **SMALL))


def test_the_candidates_grow_with_the_texts_and_not_with_their_pairs():
    def candidates(count):
        texts = Texts.of(
            pl.Series([f"https://example.com/{random.Random(n).getrandbits(48):x}/index.html" for n in range(count)])
        )
        return sum(len(left) for left, _ in Index(texts, 1, 1 << 20).candidates(texts))

    assert 20_000 <= candidates(20_000) < 20_000 * 100


def test_fuzzy_join_refuses():
    rows = mr.from_items([{"t": "a", "n": 1}])
    for job, message in (
        (lambda: rows.fuzzy_join(rows, "n"), "needs text, and on the left 'n' is of Int64"),
        (lambda: rows.fuzzy_join(rows, "t", 17), "from 0 to 16"),
        (lambda: rows.fuzzy_join(rows, "x"), "unknown column 'x'"),
        (lambda: rows.with_columns(edits=1).fuzzy_join(rows, "t"), "two columns the name 'edits'"),
    ):
        with pytest.raises(mr.InputError, match=message):
            job().collect()
    assert (
        rows.fuzzy_join(mr.from_items([]), "t").collect() == []
        and "index of pieces" in rows.fuzzy_join(rows, "t").explain()
    )

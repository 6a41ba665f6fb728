"""Table operations and joins against DuckDB: in memory, and with a budget that makes everything spill."""

from collections import Counter
from datetime import timedelta

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mapreduce as mr

HOWS = ["inner", "left", "right", "full", "semi", "anti"]
STRATEGIES = ["auto", "sort_merge", "broadcast", "partitioned_hash", "skewed", "map_merge"]
TINY = {"memory": "256KB"}
AGGREGATES = {
    "rows": (mr.count(), "count(*)"),
    "present": (mr.count("x"), "count(x)"),
    "total": (mr.sum("x"), "sum(x)::bigint"),
    "mean": (mr.mean("x"), "avg(x)"),
    "least": (mr.min("s"), "min(s)"),
    "most": (mr.max("x"), "max(x)"),
    "words": (mr.count_distinct("s"), "count(distinct s)"),
    "numbers": (mr.count_distinct("x"), "count(distinct x)"),
}


def sql(query, **tables):
    with duckdb.connect(config={"threads": 1}) as connection:
        for name, table in tables.items():
            connection.register(name, table.to_arrow())
        return connection.sql(query).pl()


def assert_same_rows(ours, theirs):
    assert ours.columns == theirs.columns
    ours, theirs = (table.with_columns(pl.selectors.float().round(9)) for table in (ours, theirs))
    assert Counter(ours.rows()) == Counter(theirs.rows())


def tables():
    row = st.tuples(
        st.none() | st.integers(0, 5), st.none() | st.integers(-3, 3), st.none() | st.text("ab", max_size=2)
    )
    schema = {"k": pl.Int64, "x": pl.Int64, "s": pl.String}
    return st.lists(row, max_size=25).map(lambda rows: pl.DataFrame(rows, schema, orient="row"))


def in_tasks(table, count=3):
    """The table as several tasks, as a large one would be."""
    step = -(-len(table) // count)
    dataset = mr.from_items(table[:step])
    for at in range(1, count):
        dataset = dataset.union(mr.from_items(table[at * step : (at + 1) * step]))
    return dataset


def large(seed, rows, keys, hot=0.0):
    rng = np.random.default_rng(seed)
    k = np.where(rng.random(rows) < hot, 7, rng.integers(0, keys, rows))
    table = pl.DataFrame({"k": k, "x": rng.integers(-50, 50, rows), "s": rng.integers(0, 40, rows).astype(str)})
    return table.select(pl.when(pl.lit(rng.random(rows) > 0.02)).then(pl.col(name)).alias(name) for name in "kxs")


def check_join(left, right, how, strategy, folder, **options):
    sides = in_tasks(left), in_tasks(right)
    if strategy == "map_merge":
        for side, name in zip(sides, "lr", strict=True):
            side.write(folder / name, bucket_by="k", **options)
        sides = mr.read(folder / "l"), mr.read(folder / "r")
    columns = "k, l.x, l.s" + ("" if how in ("semi", "anti") else ", r.x as x_right, r.s as s_right")
    assert_same_rows(
        sides[0].join(sides[1], on="k", how=how, strategy=strategy).to_polars(**options),
        sql(f"select {columns} from l {how} join r using (k)", l=left, r=right),
    )


@pytest.mark.parametrize("strategy", STRATEGIES)
@given(tables(), tables(), st.sampled_from(HOWS))
def test_small_joins(tmp_path, strategy, left, right, how):
    check_join(left, right, how, strategy, tmp_path)


@pytest.mark.parametrize(
    ("how", "strategy"),
    [
        # On the cluster, each kind of join and each strategy once.
        pytest.param(how, strategy, marks=[pytest.mark.also_on_cluster] * (row == (column + 1) % len(HOWS)))
        for row, how in enumerate(HOWS)
        for column, strategy in enumerate(STRATEGIES)
    ],
)
def test_a_hot_key_and_unmatched_rows_beyond_memory(tmp_path, how, strategy):
    hot, other = large(1, 20_000, 6000, hot=0.9), large(2, 3000 if strategy == "broadcast" else 9000, 9000, hot=0.0004)
    left, right = (other, hot) if how == "right" else (hot, other)
    check_join(left, right, how, strategy, tmp_path, workers=2, **TINY)


def test_a_key_that_is_large_on_both_sides():
    side = mr.from_items(pl.DataFrame({"k": [1] * 2500, "x": range(2500)}))
    sums = side.join(side, "k", strategy="sort_merge").group_by().agg(n=mr.count(), total=mr.sum("x_right"))
    assert sums.collect(**TINY) == [{"n": 2500**2, "total": 2500 * sum(range(2500))}]


@given(tables(), tables(), st.sampled_from(HOWS), st.lists(st.integers(0, 7)))
def test_any_keys_may_be_called_hot(left, right, how, hot):
    left, right = in_tasks(left), in_tasks(right)
    assert_same_rows(
        left.join(right, "k", how=how, hot_keys=hot).to_polars(), left.join(right, "k", how=how).to_polars()
    )


@given(tables(), tables(), st.sampled_from(HOWS[:4]))
def test_filters_and_columns_pushed_through_a_join(left, right, how):
    joined = in_tasks(left).join(in_tasks(right).select("k", "s", y="x"), "k", how=how)
    ours = joined.filter(pl.col("y").is_null() | (pl.col("y") > 0)).with_columns(x=pl.col("x") + 1)
    ours = ours.filter(pl.col("x") != 1).filter(pl.col("k") < 5).select("s_right", "x")
    where = "(r.x is null or r.x > 0) and l.x != 0 and k < 5"
    query = f"select r.s as s_right, l.x + 1 as x from l {how} join r using (k) where {where}"
    assert_same_rows(ours.to_polars(), sql(query, l=left, r=right))


def check_operations(table, keys, names, descending, **options):
    data, listed = in_tasks(table), ", ".join([*keys, *(f"{AGGREGATES[name][1]} as {name}" for name in names)])
    grouped = data.group_by(*keys).agg(**{name: AGGREGATES[name][0] for name in names})
    assert_same_rows(grouped.to_polars(**options), sql(f"select {listed} from t group by all", t=table))
    assert_same_rows(
        data.distinct(*keys).to_polars(**options), sql(f"select distinct {', '.join(keys) or '*'} from t", t=table)
    )
    numbered = table.with_row_index("n")
    order = f"k {'desc' * descending}, s"
    ordered = data.sort("k", "s", descending=[descending, False]).to_polars(**options)
    assert ordered.rows() == sql(f"select k, x, s from t order by {order}, n", t=numbered).rows()
    best = sql("select k, x, s from t order by x desc, n limit 7", t=numbered)
    assert data.top(7, "x").to_polars(**options).rows() == best.rows()
    gaps = "select *, coalesce(x - lag(x) over (partition by k order by x, n) > 1, false)::int as gap from t"
    sessions = "case when x is not null then sum(gap) over (partition by k order by x, n) end::bigint as session"
    assert_same_rows(
        data.sessionize("k", "x", timedelta(seconds=1)).to_polars(**options),
        sql(f"select k, x, s, {sessions} from ({gaps})", t=numbered),
    )


@given(
    tables(),
    st.sampled_from([(), ("k",), ("s", "k")]),
    st.sets(st.sampled_from(list(AGGREGATES)), min_size=1),
    st.booleans(),
)
def test_small_tables(table, keys, names, descending):
    check_operations(table, keys, sorted(names), descending)


@pytest.mark.parametrize(("distinct", "hot"), [(3, 0), (12_000, 0), (5000, 0.8)])
@pytest.mark.parametrize(("rows", "options"), [(90_000, {"workers": 0}), (20_000, {"workers": 2, **TINY})])
def test_large_tables(distinct, hot, rows, options):
    check_operations(large(3, rows, distinct, hot), ("k",), list(AGGREGATES), hot > 0, **options)


@pytest.mark.also_on_cluster
def test_the_same_rows_in_the_same_order_for_any_workers():
    rng = np.random.default_rng(0)
    data = mr.from_items(large(4, 400_000, 900).with_columns(f=rng.lognormal(0, 9, 400_000)))
    joined = data.join(mr.from_items(large(5, 1000, 1000)), "k", how="full", strategy="partitioned_hash")
    jobs = [joined, joined.group_by("s").agg(f=mr.sum("f"), m=mr.mean("f")), data.group_by().agg(f=mr.sum("f"))]
    jobs.append(data.group_by("k").agg(f=mr.sum("f"), s=mr.max("s")))
    for job in [*jobs, data.distinct("k", "s"), data.sort("s")]:
        first, *others = (job.to_polars(workers=workers) for workers in (0, 1, 2, 5))
        assert all(first.equals(other) for other in others)


def test_approximate_distinct_loses_under_one_in_a_hundred():
    found = mr.from_items(pl.DataFrame({"n": np.arange(300_000) % 200_000})).distinct(approximate=True)
    values = found.to_polars(memory="1MB")["n"]
    assert 198_000 < values.n_unique() == len(values)


def test_a_sum_never_wraps_around():
    data = mr.from_items([{"x": 2**62}] * 4)
    assert data.group_by().agg(mean=mr.mean("x")).collect() == [{"mean": 2.0**62}]
    with pytest.raises(mr.ProgramError, match="overflows 64 bits"):
        data.group_by().agg(total=mr.sum("x")).collect()


def test_records_become_one_table():
    records = [{"a": None}] * 40 + [{"a": 1, "b": [1]}] * 40 + [{"a": 0.5, "b": [], "c": {"d": "007"}}]
    table = mr.from_items(records).to_polars()
    assert table.dtypes == [pl.Float64, pl.List(pl.Int64), pl.Struct({"d": pl.String})]
    assert table.row(-1, named=True) == records[-1]
    assert mr.from_items([("a", 1)]).to_polars().columns == ["key", "value"]
    assert sorted(mr.from_items(["c", "b"] * 9).distinct().collect()) == ["b", "c"]
    for odd in ("1", True):
        for count in (1, 50):
            with pytest.raises(mr.ProgramError, match="column 'a' holds both"):
                mr.from_items([{"a": 1}] * count + [{"a": odd}]).to_polars()


def test_no_records_make_an_empty_table_of_any_columns():
    nothing, rows = mr.from_items([{"k": 1}]).filter(lambda row: False), mr.from_items([{"k": 1}])
    assert nothing.filter(pl.col("k") > 0).select("k").sort("k").group_by("k").agg(n=mr.sum("k")).collect() == []
    assert nothing.group_by().agg(n=mr.count()).collect() == [{"n": 0}]
    assert rows.join(nothing, "k", how="left").collect() == nothing.join(rows, "k", how="full").collect() == [{"k": 1}]


def test_map_batches():
    doubled = in_tasks(pl.DataFrame({"n": range(9)})).map_batches(lambda frame: frame.select(m=pl.col("n") * 2))
    assert doubled.filter(pl.col("m") > 12).collect(workers=2) == [{"m": 14}, {"m": 16}]


@given(
    st.sampled_from([0, 2**63 - 9, -(2**63)]), st.lists(st.tuples(st.integers(0, 8), st.integers(-5, 5)), min_size=3)
)
def test_keys_that_lie_close_together(low, pairs):
    rows = [{"key": low + key, "x": x} for key, x in pairs]
    groups = mr.from_items(pl.DataFrame(rows)).group_by("key").agg(sum=mr.sum("x"), least=mr.min("x"))
    asked = [low, low + 4, low + 8, 0, 2**63 - 1, -(2**63)]
    found = mr.from_items(pl.DataFrame({"key": asked})).join(groups, on="key", how="left").to_polars().rows()
    own = [[row["x"] for row in rows if row["key"] == key] for key in asked]
    expected = [(key, sum(xs) if xs else None, min(xs, default=None)) for key, xs in zip(asked, own, strict=True)]
    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize("keys", [[1, 1, 2], [1, 1, 2**60], ["a", "a", "b"], [0.5, 0.5, 2.0]])
def test_a_key_whose_name_is_empty_keeps_it(keys):
    grouped = mr.from_items(pl.DataFrame({"": keys, "n": [1, 2, 4]})).group_by("").agg(n=mr.sum("n"))
    assert grouped.sort("n").collect() == [{"": keys[0], "n": 3}, {"": keys[2], "n": 4}]


@pytest.mark.parametrize("name", ["*", "^a.*$"])
def test_a_name_that_is_also_a_pattern_is_never_taken_for_other_columns(name):
    table = mr.from_items(pl.DataFrame({name: [1, 1], "ab": [5, 6]}))
    for job in (table.group_by(name).agg(n=mr.count()), table.group_by().agg(n=mr.sum(name)), table.sort(name)):
        with pytest.raises(mr.InputError, match="both a column's name and a pattern"):
            job.collect()
    assert table.select(pl.all()).collect() == [{name: 1, "ab": 5}, {name: 1, "ab": 6}]
    assert table.rename({name: "k"}).group_by("k").agg(n=mr.sum("ab")).collect() == [{"k": 1, "n": 11}]


def test_a_pattern_in_a_csv_header(tmp_path):
    (path := tmp_path / "odd.csv").write_text("^a.*$,ab\nx,5\n")
    with pytest.raises(mr.InputError, match=r"odd\.csv: Polars takes .* for a pattern"):
        mr.read(path).collect()
    assert mr.read(path, schema={"^a.*$": str}).collect() == [{"^a.*$": "x", "ab": 5}]

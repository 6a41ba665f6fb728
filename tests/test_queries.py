"""Joins on several keys, aggregations, windows, the small verbs and the planner, against DuckDB and Polars."""

import gzip
import itertools
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import polars.selectors as cs
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars import col
from polars.testing import assert_frame_equal

import mapreduce as mr
import pregel

sys.path.append(str(Path(__file__).parent.parent))
from benchmarks.tpch_data import Tables, check
from benchmarks.tpch_queries import QUERIES

HOWS = ("inner", "left", "right", "full", "semi", "anti")
SMALL = {"memory": "256KiB", "workers": 0}


def same(ours, theirs, **options):
    assert_frame_equal(ours, theirs, **{"check_row_order": False, "check_dtypes": False} | options)


def in_parts(table, count=3):
    step = -(-len(table) // count) or 1
    parts = [mr.from_items(table[at : at + step]) for at in range(0, len(table) or 1, step)]
    return list(itertools.accumulate(parts, mr.Dataset.union))[-1]


def events(rows, keys=50, seed=0):
    random = np.random.default_rng(seed)
    table = pl.DataFrame({name: random.integers(top, size=rows) for name, top in (("a", keys), ("b", 4), ("n", 100))})
    table = table.with_columns(t=pl.Series(random.permutation(rows)), x=pl.Series(random.random(rows)))
    return table.with_columns(
        pl.when(col("t") % 11 > 0).then("n"), b=pl.when(col("t") % 13 > 0).then(col("b").cast(str))
    )


@pytest.fixture(scope="module")
def tpch(tmp_path_factory):
    return Tables(tmp_path_factory.mktemp("tpch") / "tables", 0.01)


def test_tpch_to_the_last_digit_under_a_budget_that_spills(tpch):
    spilled = 0
    for number, query in QUERIES.items():
        results = query(tpch).persist(workers=2 * (number % 2), memory="256KiB")
        check(results.to_polars(), expected := tpch.answer(number))
        spilled += results._report.bytes_spilled
        assert expected
    assert spilled


def test_tpch_is_explained_and_typed_without_running(tpch):
    for query in QUERIES.values():
        assert query(tpch).schema == query(tpch).to_polars(workers=0).schema
    assert "filter l_orderkey by the other side's keys" in QUERIES[3](tpch).explain()
    assert "is used again, and not computed again" in QUERIES[15](tpch).explain()


def sql_join(left, right, how):
    on = "l.a = r.c and l.b = r.d"
    if how in ("semi", "anti"):
        return duckdb.sql(f'select l.* from "left" l {how} join "right" r on {on}').pl()
    keys = "l.a, l.b" if how != "right" else "r.c as a, r.d as b"
    others = "l.v, r.c, r.d" if how == "full" else "l.v"
    return duckdb.sql(f'select {keys}, {others}, r.v as v_right from "left" l {how} join "right" r on {on}').pl()


ROWS = st.lists(st.tuples(st.sampled_from([None, 1, 2, 3]), st.sampled_from([None, "x", "y"]), st.integers(0, 9)))


@settings(max_examples=12)
@given(ROWS, ROWS)
def test_every_strategy_and_kind_of_join_takes_several_keys(left, right):
    left, right = (
        pl.DataFrame(rows, dict(zip(names, (int, str, int), strict=True)), orient="row")
        for rows, names in ((left, "abv"), (right, "cdv"))
    )
    for how, strategy in itertools.product(HOWS, ("auto", "broadcast", "partitioned_hash", "sort_merge", "skewed")):
        hot = {"hot_keys": [(1, "x"), (9, "z")]} if strategy == "skewed" else {}
        joined = in_parts(left, 2).join(
            in_parts(right, 2), left_on=["a", "b"], right_on=["c", "d"], how=how, strategy=strategy, **hot
        )
        same(joined.to_polars(workers=0), sql_join(left, right, how))


@pytest.mark.parametrize("strategy", ["auto", "sort_merge", "map_merge"])
def test_several_keys_beyond_memory_where_the_first_has_few_values(tmp_path, strategy):
    left = events(9000, 3).select(a=col("b").cast(int), b=col("t") // 2, v="n")
    right = events(7000, 3, 1).select(c=col("b").cast(int), d="t", v="n")
    mr.from_items(left).write(tmp_path / "left", bucket_by="a")
    mr.from_items(right).write(tmp_path / "right", bucket_by="c")
    sides = [mr.read(tmp_path / "left"), mr.read(tmp_path / "right")] if strategy != "sort_merge" else None
    ours, theirs = sides or (in_parts(left), in_parts(right))
    for how in HOWS:
        joined = ours.join(theirs, left_on=["b", "a"], right_on=["d", "c"], how=how, strategy=strategy)
        same(joined.to_polars(**SMALL), sql_join(left, right, how))


def test_a_cross_join_beyond_memory():
    left, right = events(5).select("a", "x"), events(4000).select("x", "t", "b")
    for one, other in ((left, right), (right, left), (left.clear(), right)):
        same(in_parts(one).join(in_parts(other), how="cross").to_polars(**SMALL), one.join(other, how="cross"))


SPLIT = [
    pl.len(),
    (col("n") * col("x")).sum().alias("product"),
    (col("n").max() - col("n").min()).alias("range"),
    col("n", "x").mean().name.suffix("_mean"),
    col("n").filter(col("x") > 0.9).sum().alias("few"),
    col("n").filter(col("x") > 0.5).len().alias("half"),
    col("n").null_count().alias("nulls"),
    (col("n") > 98).any().alias("any"),
    (col("n") > 0).all().alias("all"),
]
ENDS, DISTINCT = [col("n").first().alias("first"), col("t").last()], [col("n").n_unique().alias("kinds")]
WHOLE = [
    col("x").median(),
    cs.float().std().name.suffix("_std"),
    col("n").sort_by("t").first().alias("earliest"),
    col("t").head(3).alias("some"),
    (col("x") - col("x").mean()).abs().max().alias("spread"),
    pl.lit(1).sum().alias("one"),
]


@pytest.mark.parametrize("results", [SPLIT + ENDS, SPLIT + DISTINCT, ENDS + DISTINCT, SPLIT + ENDS + DISTINCT + WHOLE])
@pytest.mark.parametrize("rows", [0, 6000])
def test_any_aggregation_is_polars_own(results, rows):
    table = events(rows)
    for keys in (["a", "b"], [(col("a") % 3).alias("key")]):
        ours = in_parts(table).group_by(keys).agg(results).to_polars(workers=0, memory="800KB")
        same(ours, table.group_by(keys).agg(results))
    theirs = table.select(
        each.implode() if each.meta.output_name(raise_if_undetermined=False) == "some" else each for each in results
    )
    same(in_parts(table).agg(results).to_polars(workers=0), theirs)


def test_sums_are_begun_in_each_task_and_the_rest_need_a_group_to_fit():
    table = in_parts(events(30_000, 2))
    assert table.group_by("a").agg(SPLIT).run(**SMALL).report.bytes_shuffled < 50_000
    with pytest.raises(mr.InputError, match=r"median.* needs the rows of \{'a': 0\} at once"):
        table.group_by("a").agg(col("x", "t").median()).collect(**SMALL)
    mixed = table.group_by("a").agg(rows=mr.count(), kinds=mr.count_distinct("n"), middle=col("n").median())
    expected = "select a, count(*) as rows, count(distinct n) as kinds, median(n) as middle from whole group by a"
    whole = table.to_polars()  # noqa: F841
    same(mixed.to_polars(), duckdb.sql(expected).pl())


WINDOWS = [
    col("n").cum_sum().over("a", order_by="t").alias("running"),
    col("x").rank().over("a", "b").alias("rank"),
    col("n", "x").shift().over(col("a") // 2, order_by="t").name.suffix("_before"),
    (col("x").sum().over("a") / col("x").sum().over("n")).alias("two"),
    pl.sum_horizontal(cs.numeric()).alias("across"),
    pl.int_range(pl.len()).over("t").alias("a"),
]


@pytest.mark.parametrize("low", [0, -40, 2**63 - 700, -(2**63)])
@pytest.mark.parametrize("change", ["none", "further keys", "other numbers", "nulls", "large numbers"])
def test_batches_that_share_a_table_of_groups(low, change):
    """Half way through a task, the rows may stop fitting it."""
    rng, count = np.random.default_rng(1), 80_000
    is_late = pl.int_range(count) % 10_000 > 6000
    frame = pl.DataFrame({"k": low + rng.integers(0, 300, count), "n": 1, "x": rng.integers(-9, 9, count) / 4})
    late = {
        "none": {},
        "further keys": {"k": col("k") + 350},
        "other numbers": {"n": pl.lit(-3)},
        "nulls": {"k": None, "x": None},
        "large numbers": {"n": (2 * (col("x") > 0).cast(int) - 1) * 2**52},
    }[change]
    frame = frame.cast({"n": int}).with_columns(
        pl.when(is_late).then(new).otherwise(col(name)).alias(name) for name, new in late.items()
    )
    results = {"rows": pl.len(), "n": col("n").sum(), "x": col("x").sum(), "least": col("n").min()}
    found = mr.from_items(frame).group_by("k").agg(**results).to_polars(**SMALL)
    assert_frame_equal(found, frame.group_by("k").agg(**results), check_row_order=False, check_dtypes=False)


def test_windows_are_polars_own():
    table = events(6000)
    same(in_parts(table).with_columns(WINDOWS).to_polars(**SMALL), table.with_columns(WINDOWS))
    same(in_parts(table).select(WINDOWS[:2]).to_polars(**SMALL), table.select(WINDOWS[:2]))
    best = col("x") == col("x").max().over("a")
    ours = in_parts(table).filter(col("n") > 9).filter(best).filter(col("t") > 999).to_polars(**SMALL)
    same(ours, table.filter(col("n") > 9).filter(best).filter(col("t") > 999))


def test_the_same_bits_and_order_for_any_workers():
    table = mr.from_items(events(150_000, 3))
    lists = table.group_by("a").agg(col("x").std(), (col("x") - col("x").mean()).sum().alias("zero"), s=col("x").sum())
    jobs = [lists, table.with_columns(col("x").sum().over("a")).sample(0.01), table.distinct("n", keep="last")]
    for job in [*jobs, table.agg(col("x").var(), s=col("x").sum()), table.join(lists, "a").limit(70_000)]:
        assert job.to_polars(workers=0).equals(job.to_polars(workers=2))


def test_a_product_of_decimals_keeps_its_digits(tmp_path):
    table = pl.DataFrame({"a": [Decimal("1.05")] * 100, "b": [Decimal("0.05")] * 100})
    table.write_parquet(tmp_path / "money.parquet")
    money, product = mr.read(tmp_path / "money.parquet"), col("a") * col("b")
    assert money.agg(x=product.sum(), y=mr.sum(product), z=product.median()).collect() == [
        {"x": Decimal("5.25"), "y": Decimal("5.25"), "z": 0.0525}
    ]
    assert money.filter(product > Decimal("0.05")).count() == 100
    assert money.select(pl.all() * col("b")).limit(1).collect() == [{"a": Decimal("0.0525"), "b": Decimal("0.0025")}]
    squares = money.select(pl.concat_list("a").list.eval(pl.element() * pl.element()))
    assert squares.limit(1).collect() == [{"a": [Decimal("1.1025")]}]
    with pytest.warns(UserWarning, match=r"rounded to 12 places\nTo keep all 24, cast"):
        money.select(pl.all().cast(pl.Decimal(38, 12))).select(product).collect()


def test_the_small_verbs(capsys):
    table = pl.DataFrame({"id": [1, 2, 3], "tags": [["a", "b"], [], None], "at": [{"x": 1, "y": 2}] * 3})
    ours = in_parts(table).explode("tags").unnest("at").rename({"x": "id", "id": "x"}).drop("y")
    theirs = table.explode("tags").unnest("at").rename({"x": "id", "id": "x"}).drop("y")
    assert_frame_equal(ours.to_polars(), theirs)
    assert (ours.schema, ours.count(), ours.filter(col("x") == 1).select("id").count()) == (theirs.schema, 3, 2)
    assert ours.to_arrow().num_rows == len(ours.to_pandas()) == 3
    mr.from_items([{"text": "[bold]\x1b"}] * 20).show(2)
    assert capsys.readouterr().out.split() == ["text", r"[bold]\x1b", r"[bold]\x1b"]
    ranks = pregel.algorithms.degrees(pregel.Graph.from_edges([(1, 3)])).to_dataset()
    assert ranks.join(mr.from_items(table), "id").select("id", "in_degree").to_polars().rows() == [(1, 0), (3, 1)]


@pytest.mark.parametrize(("keep", "order_by"), [*itertools.product(["first", "last"], [None, "n"])])
def test_distinct_keeps_whole_rows(keep, order_by):
    table = events(20_000, 4000)
    ordered = table if order_by is None else table.sort("n", nulls_last=keep == "first", maintain_order=True)
    ours = in_parts(table).distinct("a", keep=keep, order_by=order_by).filter(col("x") < 0.5)
    same(ours.to_polars(**SMALL), ordered.unique("a", keep=keep, maintain_order=True).filter(col("x") < 0.5))


def counted(record):
    mr.increment("calls")
    return record


def test_limit_stops_and_a_sample_is_the_same_whatever_follows():
    results = mr.from_items(range(80_000)).map(counted).limit(10_003).run(workers=0)
    assert list(results) == list(range(10_003)) and results.report.counters["calls"] < 10_100
    assert mr.from_items(range(5)).limit(0).collect() == [] and mr.from_items(range(5)).limit(9).count() == 5
    sample = mr.from_items(table := events(100_000)).sample(0.1, seed=3)
    assert 9600 < sample.count() < 10_400 and sample.collect() != mr.from_items(table).sample(0.1).collect()
    assert sample.filter(col("a") == 1).select("t").to_polars().equals(sample.to_polars().filter(a=1).select("t"))


def test_map_partitions_sets_up_once_for_each_task_and_hides_no_error():
    def doubled(records):
        mr.increment("set up")
        try:
            yield from (2 * record for record in records)
        except Exception:
            return

    results = mr.from_items(range(80)).map_partitions(doubled).run()
    assert (
        list(results) == list(range(0, 160, 2)) and results.report.counters["set up"] == results.report.stages[0].tasks
    )
    with pytest.raises(mr.ProgramError, match="ZeroDivisionError in <lambda>, at the record 0"):
        mr.from_items(range(80)).map(lambda n: 1 / n).map_partitions(doubled).collect()


def test_a_dataset_that_is_used_twice_is_computed_once():
    rows = mr.from_items([{"id": n, "v": n % 3} for n in range(100)]).map(counted)
    results = rows.join(rows.group_by("v").agg(n=pl.len()), "v").union(rows).run()
    assert (results.report.rows, results.report.counters) == (200, {"calls": 100})
    for _ in range(25):  # which is 2 ** 25 paths to the source
        rows = rows.join(rows.select("id"), "id", how="semi")
    assert rows.count(workers=0) == 100


@pytest.mark.parametrize("key", [col("t"), col("t") * 10**9, col("t").cast(str), (col("t") // 99).cast(pl.Date)])
def test_a_small_side_thins_out_a_large_one_before_it_is_shuffled(tmp_path, key):
    large = events(100_000).with_columns(key=key)
    large.write_parquet(tmp_path / "large.parquet", row_group_size=10_000)
    small = large.head(20).select("key", seen=True)
    sums = mr.read(tmp_path / "large.parquet").group_by(id="key").agg(col("x").sum())
    job = sums.join(mr.from_items(small), left_on="id", right_on="key", strategy="partitioned_hash")
    expected = large.group_by(id="key").agg(col("x").sum()).join(small, left_on="id", right_on="key")
    same(job.to_polars(), expected)
    assert job.run().report.bytes_shuffled < 100_000
    for how in HOWS:
        joined = mr.from_items(small).join(mr.from_items(large), "key", how=how).select("key")
        same(joined.to_polars(), small.join(large, "key", how=how, coalesce=True).select("key"))


CONDITIONS = st.sampled_from([col("a") > 3, col("n").is_null(), col("m") < 50, col("m").is_null(), col("b") == "1"])


@settings(max_examples=25)
@given(st.sampled_from(HOWS[:4]), st.lists(st.lists(CONDITIONS, min_size=1, max_size=2), min_size=1, max_size=2))
def test_a_filter_means_the_same_wherever_it_is_moved(how, choices):
    left, right = events(60, 8).select("a", "n"), events(40, 9, 1).select("a", "b", m="n")
    condition = pl.lit(False)
    for each in choices:
        condition = (each[0] & each[-1]) if each is choices[0] else condition | (each[0] & each[-1])
    ours = in_parts(left).join(in_parts(right.rename({"m": "k"})).rename({"k": "m"}), "a", how=how).filter(condition)
    same(ours.to_polars(), left.join(right, "a", how=how, coalesce=True).filter(condition), check_column_order=False)


def test_a_partitioning_is_kept_through_names_windows_and_joins():
    table = mr.from_items(events(200_000, 100_000))
    totals = table.group_by("a").agg(total=col("x").sum(), last=col("t").max()).rename({"a": "id"})
    job = totals.with_columns(col("total").rank().over("id", "last")).group_by("id", "total").agg(pl.len())
    assert sum(stage.bytes_shuffled > 0 for stage in job.run().report.stages) == 1
    assert "no shuffle: the rows are partitioned by id already" in job.explain()


def test_workers_encode_one_parquet_file_that_others_read(tmp_path):
    table = events(100_000).with_columns(
        day=date(2020, 1, 1),
        tags=pl.concat_list("a", "n"),
        kind=col("b").cast(pl.Enum(list("0123"))),
        pair=pl.struct("a", "b"),
    )
    table = table.with_columns(**{f"more {at}": col("a") for at in range(8)})
    mr.from_items(table).write(path := tmp_path / "out.parquet", workers=2)
    assert pyarrow.parquet.ParquetFile(path).num_row_groups > 1 and pyarrow.parquet.read_table(path).num_rows == len(
        table
    )
    assert_frame_equal(pl.read_parquet(path), table)
    same(duckdb.sql(f"from '{path}' where t < 99").pl(), table.filter(col("t") < 99))


def test_a_large_compressed_file_is_unpacked_once_and_parsed_by_all(tmp_path):
    table = pl.DataFrame({"n": range(400_000)}).with_columns(
        text=pl.format("{}x{}", col("n").hash(1), col("n").hash(2))
    )
    text = table.write_csv().encode()
    (path := tmp_path / "large.csv.gz").write_bytes(gzip.compress(text, 1))
    kept = mr.read(path).persist(workers=2)
    assert (kept._report.stages[0].name, kept._report.stages[0].tasks) == ("unpack", 1)
    assert kept._report.stages[-1].tasks > 2 and kept.to_polars().equals(table)
    path.write_bytes(gzip.compress(text + b"1,2,3\n", 1))
    with pytest.raises(mr.InputError, match=r"large\.csv\.gz, line 400002: this row has 3 fields"):
        mr.read(path).count()


TABLE = mr.from_items(pl.DataFrame({"a": [1], "b": [2]}))
REFUSALS = {
    "either on=": lambda: TABLE.join(TABLE, "a", left_on="a", right_on="b"),
    "pair up": lambda: TABLE.join(TABLE, left_on=["a", "b"], right_on="b"),
    "takes no keys": lambda: TABLE.join(TABLE, "a", how="cross"),
    "tuples of Int64, Int64": lambda: TABLE.join(TABLE, ["a", "b"], hot_keys=[1]),
    "needs a name": lambda: TABLE.agg(mr.count()),
    "'a' names two results": lambda: TABLE.agg(col("a").sum(), col("a").max()),
    "Pass it a seed": lambda: TABLE.agg(col("a").shuffle()),
    "cum_sum looks at more than one row": lambda: TABLE.with_columns(col("a").cum_sum() + col("a").max().over("b")),
    "over cannot be used here": lambda: TABLE.sort(col("a").sum().over("b")),
    "explode": lambda: TABLE.select(col("a").over("b", mapping_strategy="explode")),
    "two columns the name 'b'": lambda: TABLE.rename({"a": "b"}),
    "unknown column 'c'": lambda: TABLE.drop("c"),
    "unknown column 'a'": lambda: TABLE.drop("a").filter(col("a") > 0),
    "leave no column": lambda: TABLE.drop("a", "b"),
    "needs a column of lists": lambda: TABLE.explode("a"),
    "needs a column of structs": lambda: TABLE.unnest("a"),
    "from 0 to 1": lambda: TABLE.sample(2),
    "only a run can tell": lambda: TABLE.map(counted).schema,
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_its_cause(cause):
    with pytest.raises(mr.InputError, match=cause):
        REFUSALS[cause]().collect()

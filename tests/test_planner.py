"""What the planner chooses, and what it refuses before any work."""

import gc

import numpy as np
import polars as pl
import pytest

import mapreduce as mr
from mapreduce.transport.segments import Segment


def table(keys, **more):
    return mr.from_items(pl.DataFrame({"k": keys, "x": np.arange(len(keys)), **more}))


def shuffles(job, **options):
    return sum(stage.bytes_shuffled > 0 for stage in job.run(**options).report.stages)


EVEN, HOT = np.arange(100_000), np.where(np.arange(100_000) % 10, 7, np.arange(100_000))


@pytest.mark.parametrize(
    ("left", "right", "strategy"),
    [(EVEN, EVEN[:9], "broadcast"), (EVEN, EVEN, "partitioned_hash"), (HOT, EVEN, "skewed")],
)
def test_the_join_is_chosen_from_sizes_and_a_sample(left, right, strategy):
    job = table(left).join(table(right), "k")
    assert f"{strategy}, because" in job.explain(memory="2MB")
    assert f"{strategy} join" in job.run(memory="2MB").report.stages[-1].name


def test_a_hot_key_is_spread_evenly():
    stage = table(HOT).join(table(EVEN), "k").run(memory="2MB").report.stages[-1]
    assert stage.tasks > 4 and stage.most_rows_in < 2 * stage.rows_in / stage.tasks


def test_a_hot_group_is_combined_before_the_shuffle():
    mapping, reducing = table(HOT).union(table(HOT)).group_by("k").agg(n=mr.count()).run().report.stages
    assert (mapping.rows_in, reducing.rows_in) == (200_000, 20_002)


def test_partitioning_is_reused(tmp_path):
    joined = table(EVEN).join(table(EVEN), "k", strategy="partitioned_hash")
    assert shuffles(joined.group_by("k", "x").agg(n=mr.count()), memory="2MB") == 2
    assert shuffles(joined.with_columns(k=pl.col("k") % 9).group_by("k").agg(n=mr.count()), memory="2MB") == 3
    table(EVEN).write(tmp_path / "a", bucket_by="k")
    table(HOT.astype(np.int32)).write(tmp_path / "b", bucket_by="k", format="csv")
    a, b = mr.read(tmp_path / "a"), mr.read(tmp_path / "b")
    assert "map_merge, because" in a.join(b, "k").explain()
    assert (shuffles(a.join(b, "k")), len(a.join(b, "k").to_polars())) == (0, 100_000)
    one_side = a.join(table(EVEN), "k", strategy="sort_merge")
    assert (shuffles(one_side), len(one_side.to_polars())) == (1, 100_000)


def test_narrow_steps_are_one_stage_and_reach_the_reader(tmp_path):
    pl.DataFrame({"a": [1, 2], "b": [3, 4], "c": [5, 6]}).write_parquet(tmp_path / "t.parquet")
    job = mr.read(tmp_path / "t.parquet").with_columns(d=pl.col("a") + 1).filter(pl.col("b") > 3).select("d").map(dict)
    assert "(columns a, b) (where " in job.explain()
    results = job.run()
    assert (list(results), len(results.report.stages), results.report.bytes_shuffled) == ([{"d": 3}], 1, 0)


def test_persist_runs_once_and_explain_not_at_all():
    calls = []
    job = mr.from_items(range(5)).map(lambda n: calls.append(n) or {"k": n})
    assert "stage" in job.join(job, "k").sort("k").group_by("k").agg(n=mr.count()).distinct().explain()
    assert not calls
    kept = job.persist(workers=0)
    assert kept.join(kept, "k").collect(workers=2) == kept.collect()
    assert len(calls) == 5


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda t: t.select("kk"), "unknown column 'kk'.*there are: k, x"),
        (lambda t: t.select("k").filter(pl.col("x") > 1), "unknown column 'x'"),
        (lambda t: t.group_by("k").agg(n=mr.sum("y")), "unknown column 'y'"),
        (lambda t: t.join(t, "id"), "unknown column 'id'"),
        (lambda t: t.with_columns(pl.col("x").sum()), "more than one row"),
        (lambda t: t.select(pl.all().shift()), "more than one row"),
        (lambda t: t.join(t, "k", how="outer"), "unknown join"),
        (lambda t: t.join(t, "k", strategy="map_merge"), "bucket_by='k'"),
        (lambda t: t.join(table(["1"]), "k"), "Int64 on the left and String on the right"),
        (lambda t: t.join(t, "k", strategy="broadcast"), "holds one side in every task"),
    ],
)
def test_refusals(build, message):
    with pytest.raises(mr.InputError, match=message):
        build(table(EVEN)).collect(memory="300KB")


def test_an_unknown_column_is_found_before_any_function_runs():
    calls = []
    with pytest.raises(mr.InputError, match="unknown column"):
        mr.from_items([1]).map(calls.append).join(table([1]).select("absent"), "k").collect(workers=0)
    assert not calls


def test_kept_data_is_let_go_without_waiting_for_the_garbage_collector():
    def segments():
        return sum(type(each) is Segment for each in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = segments()
        kept = table(EVEN).persist(workers=2)
        assert kept.join(table(EVEN), "k").count(workers=2) == len(EVEN) and segments() > before
        del kept
        assert segments() == before
    finally:
        gc.enable()

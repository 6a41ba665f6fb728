"""Updating a store, against a dict."""

import datetime
import decimal
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mapreduce as mr

FIXTURES = Path(__file__).parent / "fixtures"


def update(path, changes, **options):
    """None deletes."""
    table = pl.DataFrame(
        [(k, x, x is None) for k, x in changes.items()], {"k": int, "v": str, "gone": bool}, orient="row"
    )
    return mr.from_items(table).write_store(path, "k", update=True, delete="gone", **options)


def size(path):
    return sum(file.stat().st_size for file in path.iterdir())


@given(
    st.lists(
        st.dictionaries(st.integers(0, 20), st.none() | st.sampled_from(["", "a" * 3000, "b" * 30_000])),
        min_size=1,
        max_size=9,
    )
)
def test_any_updates_give_what_a_dict_holds(tmp_path_factory, updates):
    path, expected = tmp_path_factory.mktemp("stores") / "s", {}
    for changes in updates:
        update(path, changes)
        expected |= changes
    rows = {k: {"k": k, "v": x} for k, x in expected.items() if x is not None}
    with mr.Store(path) as store:
        assert dict(store) == rows and len(store) == len(rows)
        assert [store.get(k) for k in range(21)] == [rows.get(k) for k in range(21)]
    assert mr.read(path).sort("k").collect() == [rows[k] for k in sorted(rows)]


@pytest.mark.parametrize("value", ["new" * 30, None])
def test_segments_merge_so_that_files_stay_few_and_small(tmp_path, value):
    update(path := tmp_path / "s", dict.fromkeys(range(10_000), "old" * 30))
    for step in range(45):
        report = update(path, dict.fromkeys(range(200 * step, 200 * step + 200), value))
        if step == 0:
            assert report.bytes_written < size(path) / 20
    mr.read(path).write_store(tmp_path / "fresh", "k")
    assert size(path) < 2 * size(tmp_path / "fresh") and len(list(path.iterdir())) <= 5
    assert len(mr.Store(path)) == (10_000 if value else 1000)


@pytest.mark.parametrize("workers", [0, 2])
def test_an_open_store_keeps_seeing_what_it_opened(tmp_path, workers):
    update(path := tmp_path / "s", {1: "a", 2: "b"})
    with mr.Store(path) as before:
        update(path, {1: "c", 2: None})
        assert mr.from_items([1, 2]).map(lambda k: before[k]["v"]).collect(workers=workers) == ["a", "b"]
    assert dict(mr.Store(path)) == {1: {"k": 1, "v": "c"}}


@pytest.mark.also_on_cluster
def test_several_key_columns_many_buckets_and_a_new_column(tmp_path):
    rows = pl.select(a=pl.int_range(40_000) % 7, b=pl.int_range(40_000).cast(str), v=pl.lit("x" * 60))
    mr.from_items(rows).write_store(path := tmp_path / "s", ["a", "b"], workers=2)
    mr.read(path).filter(pl.col("a") == 3).with_columns(new=1).write_store(path, ["a", "b"], update=True, workers=2)
    with mr.Store(path) as store:
        assert (store[3, "10"]["new"], store[4, "11"]["new"], (3, "11") in store) == (1, None, False)
        assert set(store) == set(rows.select("a", "b").rows())
    assert len(json.loads((path / "_manifest.json").read_text())["segments"]) > 1
    assert mr.read(path).agg(pl.col("new").sum()).collect(workers=2) == [{"new": (rows["a"] == 3).sum()}]


def test_read_gives_the_types_back(tmp_path):
    moment = datetime.datetime(2024, 1, 2, 3, 4, 5, 6)
    row = {"k": 1, "at": moment, "day": moment.date(), "wait": moment - moment, "sum": decimal.Decimal("1.50")}
    row |= {"raw": b"\xff", "all": [{"x": 1, "y": [moment]}], "none": None}
    table = pl.DataFrame([row]).with_columns(
        zoned=pl.col("at").dt.replace_time_zone("Asia/Tokyo"),
        small=pl.lit(0.1, pl.Float32),
        kind=pl.lit("a", pl.Enum(["a"])),
        pair=pl.lit([1, 2], pl.Array(pl.UInt8, 2)),
    )
    mr.from_items(table).write_store(tmp_path / "s", "k")
    found = mr.read(tmp_path / "s").to_polars()
    assert found.schema == table.schema and found.equals(table)
    assert mr.read(tmp_path / "s", schema={"k": str}).select("k").collect() == [{"k": "1"}]


@pytest.mark.parametrize("name", ["store-1", "store-2"])
def test_a_stored_store_opens_and_can_be_updated(tmp_path, name):
    shutil.copytree(FIXTURES / name, path := tmp_path / "s")
    before = dict(mr.Store(path))
    first, second, *_ = before
    mr.from_items([{"name": first, "gone": True}]).write_store(path, "name", update=True, delete="gone")
    assert dict(mr.Store(path)) == {key: row for key, row in before.items() if key != first}
    assert before[second] in mr.read(path).collect()
    assert name == "store-1" or (len(before), before["n1"]["n"], "n2" in before) == (699, -1, False)


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ({"k": 1, "v": "a"}, {"key": "v"}, r"key is \['k'\], not \['v'\]"),
        ({"k": "1"}, {}, "'k' holds both Int64 and String"),
        ({"k": 1, "v": "a"}, {"delete": "v"}, "needs a column of bools"),
        ({"k": 1}, {"delete": "gone"}, "unknown column 'gone'"),
        ({"k": None}, {}, "is null"),
        ({"k": 1}, {}, "more than once"),
    ],
)
def test_a_bad_update_changes_nothing(tmp_path, row, options, message):
    update(path := tmp_path / "s", {1: "old"})
    with pytest.raises(mr.InputError, match=message):
        mr.from_items([row, row]).write_store(path, **{"key": "k", "update": True} | options)
    assert dict(mr.Store(path)) == {1: {"k": 1, "v": "old"}}


def test_only_a_store_is_updated(tmp_path):
    mr.from_items([{"k": 1}]).write(tmp_path / "parts")
    with pytest.raises(mr.InputError, match="not a store"):
        update(tmp_path / "parts", {1: "a"})


COUNTER = """
import sys, mapreduce as mr, polars as pl
for _ in range(int(sys.argv[1])):
    mr.read("s").with_columns(pl.col("n") + 1).write_store("s", "k", update=True)
    print(flush=True)
"""


def test_updates_at_once_take_turns_and_a_kill_leaves_one_state(tmp_path):
    def start(count):
        return subprocess.Popen([sys.executable, "-c", COUNTER, count], cwd=tmp_path, stdout=subprocess.PIPE)

    def counts():
        with mr.Store(tmp_path / "s") as store:
            return {row["n"] for row in store.values()}

    mr.from_items([{"k": k, "n": 0} for k in range(300)]).write_store(tmp_path / "s", "k")
    with start("15") as first, start("15") as second:
        while first.poll() is None or second.poll() is None:
            assert len(counts()) == 1
    assert counts() == {30}
    with start("99999") as killed:
        killed.stdout.readline()
        time.sleep(0.05)
        killed.kill()
    [count] = counts()
    with start("1") as last:
        assert last.wait() == 0 and counts() == {count + 1} and [x.name for x in tmp_path.iterdir()] == ["s"]

"""Replacing some partitions of an output, against a dict of days and DuckDB's reading of the folder."""

import datetime
import os
import shutil
import subprocess
import sys
import time

import duckdb
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mapreduce as mr


def days(**values):
    return mr.from_items([{"day": int(name[1:]), "n": n} for name, n in values.items()])


def held(path):
    return sorted((row["day"], row["n"]) for row in mr.read(path).collect())


@given(st.lists(st.tuples(st.booleans(), st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)))), max_size=4))
def test_any_writes_leave_the_last_rows_of_each_day(tmp_path_factory, writes):
    out, expected = tmp_path_factory.mktemp("days") / "out", {9: [0]}
    days(d9=0).write(out, "day")
    for direct, rows in writes:
        table = pl.DataFrame(rows, {"day": int, "n": int}, orient="row")
        if direct:
            mr.from_items(table.select("n")).write(out / "day=2")
            expected[2] = table["n"].to_list()
        else:
            mr.from_items(table).write(out, "day", replace="partitions")
            expected |= {day: [n for own, n in rows if own == day] for day, _ in rows}
    pairs = sorted((day, n) for day, own in expected.items() for n in own)
    assert held(out) == pairs == duckdb.sql(f"select day, n from '{out}/*/*.parquet' order by all").fetchall()
    assert os.listdir(out.parent) == ["out"]


def test_a_partition_makes_its_folder_and_may_be_replaced_either_way(tmp_path):
    for day in (1, 2):
        mr.from_items([{"n": day}]).write(tmp_path / "out" / f"day={day}")
    (tmp_path / "out" / "README").write_text("")
    days(d2=20, d3=30).write(tmp_path / "out", "day", replace="partitions")
    days(d3=31).write(tmp_path / "out" / "day=3")
    assert held(tmp_path / "out" / "day=*") == [(1, 1), (2, 20), (3, 31)] and (tmp_path / "out" / "README").exists()


def test_types_and_columns_of_all_partitions_are_remembered(tmp_path):
    day, out = datetime.date(2024, 1, 2), tmp_path / "out"
    mr.from_items([{"day": day, "hour": 1, "code": "007", "n": 1}]).write(out, ["day", "hour"], format="csv")
    mr.from_items([{"hour": 2, "code": "8", "n": 0.5, "new": True}]).write(out / "day=2024-01-03", "hour", format="csv")
    assert mr.read(out).to_polars().rows() == [(day, 1, "007", 1.0, None), (day.replace(day=3), 2, "8", 0.5, True)]


def test_a_job_may_read_one_partition_to_write_another(tmp_path):
    days(d1=1).write(out := tmp_path / "out", "day")
    mr.read(out / "day=1").write(out / "day=2")
    assert held(out) == [(1, 1), (2, 1)]
    with pytest.raises(mr.InputError, match="holds, an input"):
        mr.read(out).write(out, "day", replace="partitions")


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda out: days(d2=0).write(out, replace="partitions"), "needs partition_by"),
        (lambda out: days(d2=0).write(out, "day", replace="some"), "unknown replace"),
        (lambda out: days(d2=0).write(out, "n", replace="partitions"), r"by \['day'\], and this job writes .* \['n'\]"),
        (lambda out: days(d2=0).write(out, "day", replace="partitions", format="csv"), "is parquet .* writes csv"),
        (lambda out: days(d2="x").write(out, "day", replace="partitions"), "'n' holds both Int64 and String"),
        (lambda out: days(d1=0, d2=0).write(out / "day=2"), "a row has 1 for 'day'"),
        (lambda out: days(d2=0).write(out / "day=02"), "folder is named day=2"),
        (lambda out: days(d2=0).write(out / "day=x"), "'x' is not a Int64"),
        (lambda out: days(d2=0, d3=0).write(out, "day", replace="partitions"), "no job wrote day=3/mine"),
        (lambda out: days(d2=0).map(lambda row: 1 / 0).write(out / "day=2"), "ZeroDivisionError"),
    ],
)
def test_a_refusal_changes_nothing(tmp_path, job, message):
    days(d1=1, d2=2, d3=3).write(out := tmp_path / "out", "day")
    (out / "day=3" / "mine").write_text("")
    with pytest.raises(mr.Error, match=message):
        job(out)
    assert held(out) == [(1, 1), (2, 2), (3, 3)] and os.listdir(tmp_path) == ["out"]


def test_a_partition_that_was_removed_by_hand_is_let_go(tmp_path):
    days(d1=1, d2=2).write(out := tmp_path / "out", "day")
    shutil.rmtree(out / "day=1")
    with pytest.warns(UserWarning, match="no longer has day=1"):
        days(d3=3).write(out, "day", replace="partitions")
    assert held(out) == [(2, 2), (3, 3)]


WRITER = """
import itertools, sys, mapreduce as mr
for n in range(int(sys.argv[2])):
    mr.from_items([{"day": int(sys.argv[1]) + x, "n": n} for x in (0, 1)]).write("out", "day", replace="partitions")
    print(flush=True)
"""


def test_jobs_at_once_keep_each_others_days_and_a_kill_leaves_all_or_none(tmp_path):
    def start(*arguments):
        return subprocess.Popen([sys.executable, "-c", WRITER, *arguments], cwd=tmp_path, stdout=subprocess.PIPE)

    with start("0", "30") as first, start("2", "30") as second, start("4", "99999") as killed:
        killed.stdout.readline()
        time.sleep(0.1)
        killed.kill()
        assert (first.wait(), second.wait()) == (0, 0)
    *finished, (_, one), (_, other) = held(tmp_path / "out")
    assert finished == [(day, 29) for day in range(4)] and one == other


@pytest.mark.parametrize("is_store", [False, True])
def test_a_job_whose_input_is_replaced_meanwhile_starts_again(tmp_path, is_store):
    def write(n):
        rows = days(d1=n, d2=n)
        return rows.write_store(out, "day") if is_store else rows.write(out, "day", replace="partitions")

    def meddle(row):
        if row["n"] == 1:
            write(2)
        return row

    out = tmp_path / "out"
    write(1)
    results = mr.read(out).map(meddle).run(workers=0, memory="256kB")
    assert [row["n"] for row in results] == [2, 2] and results.report.retries == 1


def test_a_partition_that_is_spelled_otherwise_is_not_written_twice(tmp_path):
    mr.from_items([{"n": 1}]).write(tmp_path / "out" / "day=01")
    with pytest.raises(mr.InputError, match="it has day=01, which this job would write as day=1"):
        days(d1=2).write(tmp_path / "out", "day", replace="partitions")

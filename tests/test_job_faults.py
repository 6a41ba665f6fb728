"""MapReduce jobs whose workers, drivers and disks fail."""

import os
import signal
import subprocess
import sys
import time
from collections import Counter

import polars as pl
import psutil
import pytest
from faults import (
    SLOW_WRITE,
    calls,
    contents,
    counted_stages,
    cut_short,
    first_time,
    flip_a_bit,
    have_ended,
    run_beside_a_small_disk,
    strike_once,
    unnamed_files,
)

import mapreduce as mr

NUMBERS = list(range(40_000))
SUMS = sorted(Counter({key: sum(NUMBERS[key::5000]) for key in range(5000)}).items())


def summing(in_mapper=lambda n: None, in_reducer=lambda key: None):
    def mapper(n):
        mr.increment("mapped")
        in_mapper(n)
        yield n % 5000, (n, os.urandom(20))

    def reducer(key, values):
        mr.increment("reduced")
        in_reducer(key)
        yield key, sum(n for n, _ in values)

    return mr.from_items(NUMBERS).map_reduce(mapper, reducer, partitions=4)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_lost_tasks_are_tried_again_and_counted_once(tmp_path, how):
    job = summing(
        lambda n: n == 7000 and strike_once(tmp_path / "map", how),
        lambda key: key == 4000 and strike_once(tmp_path / "reduce", how),
    )
    results = job.run(workers=2, worker_timeout=0.5)
    assert list(results) == summing().collect(workers=0) and sorted(results) == SUMS
    assert results.report.counters == {"mapped": 40_000, "reduced": 5000} and results.report.retries == 2


def test_a_task_that_always_kills_its_worker():
    job = summing(in_reducer=lambda key: key == 9 and os.kill(os.getpid(), signal.SIGTERM))
    with pytest.raises(mr.Error, match=r"task \d of 4 \(stage 2.*reduce reducer.* 5 times.*SIGTERM"):
        job.collect(workers=2)


@pytest.mark.parametrize("store", [False, True])
def test_a_straggler_gets_a_twin_and_only_one_of_them_writes(tmp_path, store):
    def line(n):
        mr.increment("lines")
        if n == 9000 and first_time(tmp_path / "slow"):
            (tmp_path / "slow").write_text(str(os.getpid()))
            time.sleep(250)
        return {"n": n} if store else str(n)

    (tmp_path / "out").mkdir()
    lines, output = mr.from_items(NUMBERS).map(line), tmp_path / "out" / "parts"
    if store:
        report = lines.write_store(output, "n", workers=2)
        assert sorted(mr.Store(output)) == NUMBERS
    else:
        report = lines.write(output, format="text", workers=2, memory="300kB")
        assert mr.read_text(output).collect() == list(map(str, NUMBERS))
    assert report.retries >= 1 and report.counters == {"lines": 40_000}
    assert os.listdir(output.parent) == ["parts"] and not psutil.pid_exists(int((tmp_path / "slow").read_text()))


@pytest.mark.parametrize("damage", [lambda file: flip_a_bit(file, 0.999), cut_short])
def test_a_job_starts_again_if_a_damaged_shuffle_cannot_be_made_as_it_was(tmp_path, damage):
    scratch, driver = tmp_path / "scratch", os.getpid()
    scratch.mkdir()

    def spoil(key):
        if first_time(tmp_path / "spoiled"):
            for file in unnamed_files(scratch, driver):
                damage(file)

    results = summing(in_reducer=spoil).run(workers=1, scratch=scratch, memory="300kB")
    assert sorted(results) == SUMS
    assert results.report.counters == {"mapped": 40_000, "reduced": 5000} and results.report.retries >= 1


@pytest.mark.parametrize("shuffles", [1, 2])
def test_a_damaged_shuffle_costs_the_task_that_wrote_it(tmp_path, capfd, shuffles):
    """And any before it whose output has been let go."""
    scratch, driver = tmp_path / "scratch", os.getpid()
    scratch.mkdir()

    def spoil(n):
        if n > 20_000 and first_time(tmp_path / "spoiled"):
            flip_a_bit(unnamed_files(scratch, driver)[0], 0.999)

    job = counted_stages(tmp_path, shuffles, spoil)
    assert sorted(job.collect(workers=1, scratch=scratch, memory="300kB")) == [(n, n * 7**20 % 2**61) for n in NUMBERS]
    *earlier, last, reduced = (len(calls(tmp_path, stage)) for stage in range(shuffles + 1))
    assert 40_000 < last < 60_000 and 40_000 <= reduced < 60_000 and earlier == [80_000] * len(earlier)
    assert "damaged; going on with the tasks that are left, after" in capfd.readouterr().err


@pytest.mark.parametrize("is_random", [False, True])
def test_a_parquet_file_is_whole_if_a_piece_is_damaged_while_it_waits_for_its_turn(tmp_path, capfd, is_random):
    scratch, driver, rows = tmp_path / "scratch", os.getpid(), 1_200_000
    scratch.mkdir()
    for part, numbers in enumerate(pl.int_range(rows, eager=True).to_frame("n").iter_slices(rows // 2)):
        numbers.write_parquet(tmp_path / f"in-{part}.parquet", row_group_size=rows)

    def spoil_the_next(numbers):
        if len(numbers) and numbers[0] == 0 and first_time(tmp_path / "spoiled"):
            while not (waiting := unnamed_files(scratch, driver)):
                time.sleep(0.01)
            flip_a_bit(waiting[0], 0.999)
        return numbers.hash(time.time_ns() * is_random)

    other = pl.col("n").map_batches(spoil_the_next, pl.UInt64, is_elementwise=True)
    job = mr.read(tmp_path / "in-*.parquet").with_columns(other=other)
    job.write(tmp_path / "out.parquet", workers=2, scratch=scratch, memory="8MB")
    assert pl.read_parquet(tmp_path / "out.parquet")["n"].equals(pl.int_range(rows, eager=True))
    said = capfd.readouterr().err
    assert "damaged" in said and ("computing it again" in said) == is_random


def test_kept_data_outlives_the_workers_and_is_mended_from_its_lineage(tmp_path):
    options = {"workers": 2, "scratch": tmp_path, "memory": "300kB"}
    state = mr.from_items(pl.DataFrame({"n": NUMBERS, "x": 1}))
    for _ in range(12):  # each state is used twice, and then let go
        state = state.join(state.select("n", y="x"), on="n").select("n", x=pl.col("x") + pl.col("y")).persist(**options)
    results, expected = state.run(**options), {"n": 40_000, "x": 40_000 << 12}
    for worker in psutil.Process().children():
        worker.kill()
    totals = state.group_by().agg(n=mr.count(), x=mr.sum("x"))
    assert totals.collect(**options) == [expected]
    for file in unnamed_files(tmp_path):
        flip_a_bit(file)
    assert sum(row["x"] for row in results) == expected["x"]
    assert totals.collect(**options) == [expected]


def test_kept_data_is_never_mended_with_other_rows(tmp_path):
    kept = mr.from_items(NUMBERS).map(lambda n: os.urandom(20)).persist(scratch=tmp_path, memory="300kB")
    flip_a_bit(unnamed_files(tmp_path)[0])
    with pytest.raises(mr.Error, match="now gives other rows"):
        kept.collect()


@pytest.mark.parametrize("name", ["parts", "one.txt"])
def test_a_killed_driver_leaves_the_old_output_and_the_next_run_clears_up(tmp_path, name):
    earlier = mr.from_items(["old"])
    earlier.write(tmp_path / name, format="text")
    before = contents(tmp_path)
    with subprocess.Popen(
        [sys.executable, "-c", SLOW_WRITE, tmp_path / name, tmp_path, "2"], stdout=subprocess.PIPE
    ) as driver:
        try:
            assert driver.stdout.readline() == b"writing\n"
            workers, in_use = psutil.Process(driver.pid).children(), os.listdir(tmp_path)
            earlier.collect(scratch=tmp_path)
            assert os.listdir(tmp_path) == in_use
        finally:
            driver.kill()
    assert have_ended(workers) and mr.read_text(tmp_path / name).collect() == ["old"]
    earlier.write(tmp_path / name, format="text")
    assert contents(tmp_path) == before and os.listdir(tmp_path) == [name]


def test_a_full_disk(tmp_path):
    script = """
import os, mapreduce as mr
large = mr.from_items(list(range(60_000))).map(lambda n: {"n": n, "text": os.urandom(50).hex()})
small = mr.from_items([{"n": 1}])
def attempt(action):
    try:
        action()
    except mr.Error as error:
        print(error)
for name in ("a.csv", "b.parquet", "parts"):
    small.write(f"small/{name}")
    attempt(lambda: large.write(f"small/{name}", workers=2))
    assert mr.read(f"small/{name}").collect() == [{"n": 1}]
attempt(lambda: large.write_store("small/store", "n", workers=2))
attempt(lambda: large.sort("text").collect(workers=2, scratch="small", memory="1MB"))
assert sorted(os.listdir("small")) == ["a.csv", "b.parquet", "parts"]
"""
    errors = run_beside_a_small_disk(tmp_path, script)
    assert len(errors) == 5 and all("No space left" in error or "disk is full" in error for error in errors), errors
    assert all("small" in error for error in errors), errors

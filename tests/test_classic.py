"""Classic jobs, against a few lines of plain Python."""

import itertools
import random
from collections import Counter, defaultdict
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mapreduce as mr
from mapreduce.operators.keys import stable_hash

atoms = st.none() | st.booleans() | st.integers(-2, 2) | st.sampled_from([1.0, -0.0, 0.5, 2**70, b"a", "a", "1"])
keys = atoms | st.tuples(atoms, atoms) | st.dates(date(2020, 1, 1), date(2020, 1, 3))


def itself(pair):
    yield pair


def listed(key, values):
    yield key, list(values)


def total(key, values):
    yield key, sum(values)


def grouped(pairs, sort_by=None):
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return {key: sorted(values, key=sort_by) if sort_by else values for key, values in groups.items()}


@given(
    st.lists(st.tuples(keys, st.integers(0, 9))),
    st.sampled_from([None, lambda n: n % 3]),
    st.integers(1, 4),
    st.sampled_from([0, 3]),
)
def test_small_jobs(pairs, sort_by, partitions, workers):
    data, expected = mr.from_items(pairs), grouped(pairs, sort_by)
    found = data.map_reduce(itself, listed, sort_by=sort_by, partitions=partitions).collect(workers=workers)
    assert (len(found), dict(found)) == (len(expected), expected)
    sums = data.map_reduce(itself, total, combiner=total, partitions=partitions).collect(workers=workers)
    assert dict(sums) == {key: sum(values) for key, values in expected.items()}


@pytest.mark.parametrize("sort_by", [None, lambda value: value[1] % 100])
@pytest.mark.parametrize("partitions", [1, 3])
def test_beyond_memory(sort_by, partitions):
    rng = random.Random(0)
    pairs = [("hot" if rng.random() < 0.5 else rng.randrange(5000), ("x" * 20, n)) for n in range(60_000)]
    job = mr.from_items(pairs).map_reduce(itself, listed, sort_by=sort_by, partitions=partitions)
    results = job.run(memory="256KB", workers=2)
    assert dict(results) == grouped(pairs, sort_by)
    assert results.report.bytes_spilled > 0
    assert list(results) == job.collect(memory="256KB", workers=0)


def test_a_reducer_may_leave_values_unread():
    data = mr.from_items(range(50_000))
    firsts = data.map_reduce(lambda n: [(n % 3, n)], lambda key, values: itertools.islice(values, 1), partitions=1)
    assert firsts.collect(memory="256KB") == [0, 1, 2]


def test_word_count_with_counters(write):
    rng = random.Random(1)
    lines = [" ".join(f"w{rng.randrange(9000)}" for _ in range(10)) for _ in range(40_000)]

    def words(line):
        mr.increment("lines")
        return ((word, 1) for word in line.split())

    job = mr.read_text(write("\r\n".join(lines))).map_reduce(words, total, combiner=total)
    results = job.run(workers=2, memory="2MB")
    assert dict(results) == Counter(" ".join(lines).split())
    assert (results.report.counters, results.report.stages[0].tasks) == ({"lines": 40_000}, 3)


def test_equal_keys_are_one_group():
    pairs = [(key, 1) for key in (1, 1.0, np.int64(1), True, Decimal(1), np.float32(1))] * 3
    assert mr.from_items(pairs).map_reduce(itself, total, partitions=5).collect(workers=3) == [(1, 18)]


def test_a_partitioner_gives_a_total_order():
    job = mr.from_items([900, 10000, 1000, 5]).map_reduce(
        lambda n: [(n, n)], lambda key, values: values, partitioner=lambda key, count: key >= 1000, partitions=2
    )
    assert job.collect(workers=2) == [5, 900, 1000, 10000]


def test_the_hash_that_stores_and_buckets_rest_on_never_changes():
    found = [stable_hash(key) % 10**6 for key in ("é", 7, -0.5, None, (1, "a"), datetime(2020, 1, 1, tzinfo=UTC))]
    assert found == [391795, 723674, 674414, 943993, 278903, 915834]


def fails_on_three(n):
    yield 1 // (n - 3), n


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.also_on_cluster)])
@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda d: d.map_reduce(fails_on_three, total),
            r"ZeroDivisionError in fails_on_three, at the record 3\n.*\| yield 1 //",
        ),
        (lambda d: d.flat_map(fails_on_three), r"in fails_on_three, at the record 3\n  test_classic.py:\d+"),
        (lambda d: d.map(lambda n: [0][n]), "IndexError in <lambda>, at the record 1"),
        (lambda d: d.filter(lambda n: n.x), "AttributeError in <lambda>, at the record 0"),
        (lambda d: d.map_reduce(itself, total), r"(?s)at the record 0.*must yield \(key, value\) pairs"),
        (lambda d: d.map_reduce(lambda n: [([n], n)], total), "hashable key"),
        (lambda d: d.map_reduce(lambda n: [(float("nan"), n)], total), "cannot be a key"),
        (lambda d: d.map_reduce(lambda n: [("k", "v")], total), "TypeError in total, at the key 'k'"),
        (lambda d: d.map_reduce(lambda n: [(0, n)], lambda k, v: (k, sum(v))), "must yield its records"),
        (lambda d: d.map_reduce(lambda n: [(0, n)], total, sort_by=lambda n: n or None), "cannot be ordered"),
        (lambda d: d.map_reduce(lambda n: [(n, n)], total, partitioner=lambda k, c: k, partitions=2), "from 0 to 1"),
        (lambda d: d.map_batches(lambda frame: 1), "must return a Polars DataFrame"),
    ],
)
def test_errors_name_the_line_and_the_record(build, message, workers):
    with pytest.raises(mr.ProgramError, match=message):
        build(mr.from_items(range(40))).collect(workers=workers)

"""Each quick way through a table gives what the plain way gives."""

import time
import warnings
import weakref
from collections import Counter
from datetime import date, datetime
from decimal import Decimal
from unittest import mock

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import mapreduce as mr
from mapreduce.formats import csv_plain, csv_types, delimited
from mapreduce.operators import joining, key_filters, sorting
from mapreduce.planning import planner, sources
from mapreduce.shuffle.spills import Spill
from mapreduce.workers import memos

USUAL = [["1", "-20", "0"], ["0.5", "-1.25", "3"], ["true", "False"], ["x", '"a, b"', '"c""d"'], ["", "7"], [""]]
ODD = [
    "",
    " ",
    '""',
    "007",
    "+5",
    "-0",
    "1e3",
    "1.",
    ".5",
    "nan",
    "inf",
    "0.1",
    "x",
    " 4",
    '"4"',
    '"1,5"',
    "1,5",
    "1;2",
]
ODD += [str(2**53 + 1), str(2**63), "1" * 30, "TRUE", "2024-01-31", '"a\nb"', 'a"b', '"', "\n", "\r", "\ufeff1", "é"]


@st.composite
def csv_texts(draw):
    columns, rows = draw(st.lists(st.sampled_from(USUAL), min_size=2, max_size=3)), 90
    cells = [[column[row % len(column)] for column in columns] for row in range(rows)]
    for _ in range(draw(st.integers(0, 3))):
        cells[draw(st.integers(1, rows - 1))][draw(st.integers(0, len(columns) - 1))] = draw(st.sampled_from(ODD))
    separator, end = draw(st.sampled_from(",;\t")), draw(st.sampled_from(["\n", "\r\n"]))
    return end.join(map(separator.join, ["abc"[: len(columns)], *cells])) + draw(st.sampled_from(["", end]))


def outcome(path, columns, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            dataset = mr.read(path, **options)
            found = (dataset.select(*columns) if columns else dataset).to_polars(workers=0)
        except mr.InputError as error:
            return str(error)
    return found.schema, repr(found.rows()), [str(each.message) for each in caught]


@settings(max_examples=4 * settings().max_examples)
@given(
    csv_texts(),
    st.sampled_from([(), ("a",), ("b",)]),
    st.sampled_from(["raise", "skip"]),
    st.sampled_from([None, {"a": float}]),
)
def test_csv_in_one_pass_is_as_csv_cell_by_cell(write, text, columns, on_error, schema):
    path = write(text, "t.csv")
    with (
        mock.patch.object(sources, "SMALLEST_SPLIT", 200),
        mock.patch.object(sources, "SPLITS_WANTED", 3),
        mock.patch.object(csv_types, "FIRST_BYTES", 16),
    ):
        quick = outcome(path, columns, on_error=on_error, schema=schema)
        with (
            mock.patch.object(csv_plain, "is_usual", lambda layout: False),
            mock.patch.object(csv_types.Findings, "kept_for", lambda *_: None),
        ):
            assert quick == outcome(path, columns, on_error=on_error, schema=schema)


@pytest.mark.parametrize(("memory", "is_read_again"), [("64MB", False), ("1MB", True)])
def test_csv_is_read_once_if_the_budget_allows(tmp_path, memory, is_read_again):
    frame = pl.DataFrame({"n": range(60_000)}).with_columns(x=pl.col("n") / 4, text=pl.format("a, {}", "n"))
    frame.write_csv(tmp_path / "t.csv")
    with mock.patch.object(delimited, "_read", wraps=delimited._read) as second_pass:
        assert_frame_equal(mr.read(tmp_path / "t.csv").to_polars(workers=0, memory=memory), frame)
    assert second_pass.called == is_read_again


KEYS = st.one_of(
    st.lists(
        st.integers(-3, 3) | st.integers(-(2**63), 2**63 - 1) | st.sampled_from([2**63 - 1, -(2**63)]), min_size=1
    ),
    st.lists(st.floats() | st.sampled_from([0.0, -0.0, 1.0, 1 + 2**-52, 1 + 2**-51]), min_size=1),
    st.lists(st.dates() | st.none(), min_size=1),
    st.lists(st.datetimes(), min_size=1),
)


@settings(max_examples=4 * settings().max_examples)
@given(KEYS, st.booleans())
def test_sorting_by_packed_words_is_stable(keys, descending):
    frame = pl.DataFrame({"key": keys * 3}).with_row_index()
    with mock.patch.object(sorting, "FEWEST_TO_PACK", 1):
        found = sorting.Order(("key",), (descending,)).sort(frame)
    assert_frame_equal(found, frame.sort("key", descending=descending, nulls_last=True, maintain_order=True))


@pytest.mark.parametrize("rows", [0, 3, 100_000])
def test_flat_columns_come_back_from_a_spill(rows):
    model = pl.DataFrame(
        {
            "small": pl.Series([1, None, 3], dtype=pl.UInt32),
            "money": [Decimal("1.05"), Decimal("-2.50"), None],
            "day": [None, date(2024, 2, 29), date(1, 1, 1)],
            "time": pl.Series(
                [datetime(2024, 1, 1), None, datetime(1969, 1, 1)], dtype=pl.Datetime("ns", "Asia/Tokyo")
            ),
            "flag": [True, None, False],
            "text": ["", None, "longer than a view holds: é"],
            "byte": pl.Series([-1, 2, None], dtype=pl.Int8),
        }
    )
    frame, spill = model[np.arange(rows + 1) % 3].slice(1), Spill(None)
    first = spill.write(frame)
    early, second = first.load(), spill.write(frame.reverse())
    assert_frame_equal(second.load(), frame.reverse())
    del spill, first, second
    assert_frame_equal(early, frame)


@pytest.mark.parametrize("how", ["inner", "left", "semi", "anti", "full"])
def test_a_join_whose_batches_each_reach_a_part_of_the_other_side(how):
    left = pl.DataFrame({"k": [None, *range(29_000, 33_000, 3)]}).with_row_index("at")
    right = pl.DataFrame({"k": [*np.random.default_rng(0).permutation(30_000).tolist(), None]}).with_row_index("v")
    found = mr.from_items(left).join(mr.from_items(right), on="k", how=how).to_polars(workers=0)
    assert_frame_equal(found, left.join(right, "k", how, coalesce=True), check_row_order=False)


LOWEST = st.sampled_from([0, 1, 2, 40, -7, 10**12, -(2**63), 2**63 - 61])
OFFSETS = st.one_of(st.integers(0, 60), st.integers(0, 60), st.none())
FAR = [-(2**63), -1, 0, 1, 2**63 - 1, None]


def near(lowest, offsets, stride=1):
    return [None if each is None else min(lowest + stride * each, 2**63 - 1) for each in offsets]


@settings(max_examples=4 * settings().max_examples)
@given(
    LOWEST,
    st.sampled_from([1, 1, 1000, 2**40]),
    st.lists(OFFSETS, max_size=40),
    st.lists(OFFSETS, max_size=40, unique=True) | st.lists(OFFSETS, max_size=40),
    st.sampled_from(["inner", "left", "semi", "anti", "full"]),
    st.booleans(),
)
def test_a_join_on_integers_is_a_loop_over_pairs(lowest, stride, lefts, rights, how, as_bits):
    lefts, rights = near(lowest, lefts, stride) + FAR, near(lowest, rights, stride)
    pairs = [(a, i, j) for i, a in enumerate(lefts) for j, b in enumerate(rights) if a == b and a is not None]
    lone = [(a, i) for i, a in enumerate(lefts) if a is None or a not in rights]
    expected = {
        "inner": pairs,
        "left": pairs + [(*row, None) for row in lone],
        "semi": list({row[:2] for row in pairs}),
        "anti": lone,
    }
    expected["full"] = expected["left"] + [(b, None, j) for j, b in enumerate(rights) if b is None or b not in lefts]
    left, right = (
        mr.from_items(pl.DataFrame({"k": pl.Series(keys, dtype=pl.Int64)}).with_columns(pl.row_index(name)))
        for keys, name in ((lefts, "i"), (rights, "j"))
    )
    with (
        mock.patch.object(planner, "WORTH_FILTERING", 0),
        mock.patch.object(key_filters, "FEWEST_BITS", 0 if as_bits else key_filters.FEWEST_BITS),
    ):
        found = left.join(right.filter(pl.col("j") >= 0), "k", how=how).to_polars(workers=0).rows()
    assert Counter(found) == Counter(expected[how])


@given(
    st.lists(st.tuples(st.integers(-3, 9), st.integers(-(10**6), 10**6) | st.integers(-(2**62), 2**62)), min_size=1),
    st.booleans(),
)
def test_groups_of_keys_in_order_or_not(rows, in_order):
    rows = [(key, Decimal(number).scaleb(-2), number) for key, number in (sorted(rows) if in_order else rows)]
    table = mr.from_items(pl.DataFrame(rows, {"k": pl.Int64, "d": pl.Decimal(30, 2), "n": pl.Int64}, orient="row"))
    found = table.group_by("k").agg(total=mr.sum("d"), rows=mr.count(), low=mr.min("n"), high=mr.max("n"))
    groups = {key: [row for row in rows if row[0] == key] for key, *_ in rows}
    assert sorted(found.to_polars(workers=0).rows()) == sorted(
        (key, sum(row[1] for row in own), len(own), min(own)[2], max(own)[2]) for key, own in groups.items()
    )
    assert table.select("k").distinct().to_polars(workers=0)["k"].to_list() == list(groups)


def test_a_small_side_is_loaded_once_for_all_tasks(tmp_path):
    pl.DataFrame({"k": np.random.default_rng(0).integers(0, 10**6, 10**6)}).write_parquet(
        tmp_path / "a.parquet", row_group_size=50_000
    )
    small = mr.from_items(pl.DataFrame({"k": range(0, 10**6, 100), "name": "x"}))
    joined = mr.read(tmp_path / "a.parquet").join(small, "k", how="left")
    with mock.patch.object(joining, "_lookup", wraps=joining._lookup) as loads:
        here = joined.run(workers=0).report.stages[-1]
    there = joined.run(workers=2).report.stages[-1]
    assert loads.call_count == 1 < here.tasks and here.rows_in == there.rows_in == 10**6 + here.tasks * 10**4


@pytest.mark.parametrize(("room", "makes"), [(10, 1), (9, 3)])
def test_a_worker_remembers_within_its_room_until_the_stage_has_ended(tmp_path, room, makes):
    def look(_):
        def make():
            mr.increment("makes")
            (mark := tmp_path / str(time.time_ns())).touch()
            weakref.finalize(value := np.zeros(10), mark.unlink)
            return value

        return len(memos.remembered("key", make, len, room))

    for _ in range(2):
        assert mr.from_items(range(3)).map(look).run(workers=1).report.counters == {"makes": makes}
    deadline = time.monotonic() + 30
    while any(tmp_path.iterdir()):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("name", ["a\0b", ""])
def test_a_large_column_whose_name_arrow_cannot_carry(name):
    frame = pl.DataFrame({"k": np.random.default_rng(0).permutation(100_000), name: "x"})
    assert_frame_equal(mr.from_items(frame).sort("k").to_polars(workers=0), frame.sort("k"))

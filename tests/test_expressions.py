"""An expression is refused, or gives task by task what Polars gives on the whole table."""

import functools
import operator
import re
import threading
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from expression_calls import OPERATORS, PARTS, TABLE, calls, makers
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import mapreduce as mr
from mapreduce.operators import expressions, row_wise, structure

col, element = pl.col, pl.element()
NOT_CALLED = {
    "deserialize": "gives back any expression, which is then judged like the others",
    "item": "fails on a table of several rows; it is among the refusals below",
    "pl.element": "means something only inside list.eval, where it is tried",
    "pl.field": "means something only inside struct.with_fields, where it is tried",
}
REFUSED_THOUGH_ROW_WISE = {
    "inspect": "looks like any map_batches",
    "over": "is used with aggregations, and is pointless on a plain column",
    "cat.to": "to a Categorical, uses codes that agree only within a process",
    "cat.physical": "of a Categorical, gives codes that agree only within a process",
    "to_physical": "of a Categorical, gives codes that agree only within a process",
}


def in_parts(*parts):
    first, *others = map(mr.from_items, parts or PARTS)
    for other in others:
        first = first.union(other)
    return first


def by_steps(expression, parts=PARTS):
    """What `select` does in each task, with only the columns that the planner would read."""
    parsed = expressions.parse([expression])
    needed = expressions.inputs(parsed)
    frames = [part.select(pl.all() if needed is None else sorted(needed | {"rising"})) for part in parts]
    result = pl.concat(expressions.computing(parsed, False)(iter([frames[0].clear(), *frames])))
    assert expressions.outputs(parsed) in (None, result.columns)
    return result


def by_polars(expression, parts=(TABLE,)):
    """None if it fails, or gives neither one value nor one for each row."""
    try:
        names = TABLE.lazy().select(expression).collect_schema().names()
        return pl.concat(part.with_columns(expression).select(names) for part in parts)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None


def are_same(a, b):
    return a is not None and b is not None and a.schema == b.schema and a.equals(b)


def is_accepted(expression):
    """If it is, the result must be right."""
    try:
        result = by_steps(expression)
    except mr.InputError as refusal:
        assert "not known" not in str(refusal) or "pipe_with_dtype" in str(expression)
        return False
    except mr.ProgramError:
        assert by_polars(expression, [TABLE.clear(), *PARTS]) is None, expression
        return True
    assert are_same(result, by_polars(expression)), expression
    return True


@pytest.mark.filterwarnings("ignore")  # some are deprecated
def test_every_method_is_refused_or_right():
    never_called, needlessly_refused, count = set(), set(), 0
    for name, functions in makers():
        found = list(calls(name, functions))
        refused = [expression for expression, _ in found if not is_accepted(expression)]
        if not found:
            never_called.add(name)
        elif len(refused) < len(found):
            for other in next(others for each, others in found if all(each is not one for one in refused)):
                is_accepted(other)
        # The data must show why: or a method that crosses rows could be accepted, and pass.
        if refused and all(are_same(by_polars(each), by_polars(each, PARTS)) for each in refused):
            needlessly_refused.add(name)
        count += 1
    assert count > 500
    assert never_called == set(NOT_CALLED)
    assert needlessly_refused == set(REFUSED_THOUGH_ROW_WISE)


@pytest.mark.filterwarnings("ignore")
def test_inside_a_list_any_method_sees_only_that_row():
    unordered, mistyped_by_polars = {"mode", "unique", "value_counts"}, {"cumulative_eval"}
    tried = 0
    for name, _ in makers():
        if "." in name or name in {"inspect", *OPERATORS, *unordered, *mistyped_by_polars}:
            continue
        for inner in (element, col("small")):
            for expression, _ in calls(name, [getattr(inner, name)], lambda each: col("list").list.eval(each)):
                assert is_accepted(expression) or not are_same(by_polars(expression), by_polars(expression, PARTS))
                tried += 1
                break
    assert tried > 300


def test_a_function_that_is_in_no_table_is_refused(monkeypatch):
    monkeypatch.setattr(row_wise, "ROW_WISE", row_wise.ROW_WISE - {"Abs"})
    for expression in (col("int").abs(), col("list").list.eval(element.abs()), pl.lit(1).abs()):
        with pytest.raises(mr.InputError, match="abs is not known to work on each row"):
            in_parts().select(expression)


@pytest.mark.parametrize("tree", [{"Novel": {"input": []}}, {"Function": {"arguments": []}}, [1, 2]])
def test_a_layout_that_is_not_known_is_refused(monkeypatch, tree):
    monkeypatch.setattr(structure, "tree_of", lambda expression: tree)
    with pytest.raises(mr.InputError, match="not known to work on each row"):
        in_parts().select(col("int") + 1)


LOCK = threading.Lock()  # a function that holds it cannot be pickled
ACCEPTED = [
    pl.when(col("int") > 2).then(col("iso").str.to_date().dt.month()).otherwise(float("inf")),
    (col("iso").str.to_date().dt.day() + 2**70).alias("Len"),
    cs.by_name("iso").str.to_datetime(time_unit="ms"),
    pl.concat_list("iso").list.eval(element.str.to_date()),
    pl.struct("iso").struct.with_fields(pl.field("iso").str.to_date()),
    pl.sql_expr("DATE(iso) > DATE('2024-03-01') AND small / 2 IN (0, 5)"),
    col("list").list.filter(element > col("small")),
    col("list").list.agg((element * col("small")).sum()),
    col("list").list.eval(element - element.mean() + pl.len()),
    col("list").list.eval(element.shuffle(seed=1)),
    col("list").list.eval(pl.int_range(pl.len())),
    col("struct").struct.with_fields(z=pl.field("x") + col("small")).struct.unnest(),
    col("int").is_in(pl.Series([3, 9])),
    col("int").is_in(pl.Series([3, 9]).implode()),
    col("int").is_in(pl.lit(pl.Series([3, 9, 3])).unique().implode()),
    col("int").is_in(np.array([3, 9])),
    col("int").is_in(pl.int_range(2, 5)),
    col("int").is_in(col("list")),
    cs.by_name("int", "small").is_in(col("array")),
    col("int").replace(pl.Series([3, 1]), pl.Series([4, 5])),
    col("int") + pl.lit(pl.Series([1, 2, 3])).sum(),
    col("int").cast(pl.dtype_of("float")),
    col("int").fill_null(pl.dtype_of("small").default_value()),
    col("text").cast(pl.Categorical),
    col("enum").to_physical(),
    cs.numeric().fill_null(strategy="zero").name.suffix("!"),
    pl.sum_horizontal(cs.integer()),
    pl.fold(0, operator.add, cs.by_name("int", "small")),
    np.hypot(col("real"), col("small")),
    col("int").map_elements(lambda n: n + LOCK.locked(), pl.Int64),
    pl.lit([1, 2]),
]


@pytest.mark.filterwarnings("ignore:`is_in` with a collection")
@pytest.mark.parametrize("expression", ACCEPTED, ids=range(len(ACCEPTED)))
def test_what_works_row_by_row(expression):
    assert_frame_equal(in_parts().select(expression).to_polars(workers=0), by_polars(expression))


REFUSED = [
    (col("iso").str.to_date("%F").is_duplicated(), "is_duplicated looks at more than one row.*\nUse distinct"),
    (col("int", "small").product(), "product looks at more than one row.*\nUse group_by"),
    (cs.integer().quantile(0.5), "quantile looks"),
    (col("int").map_batches(lambda s: s.cum_sum()), "map_batches looks.*\n.*is_elementwise=True"),
    (col("int").map_batches(lambda s: s.sum(), is_elementwise=True, returns_scalar=True), "map_batches looks"),
    (col("int").map_elements(abs, pl.Int64).rank(), "rank looks"),
    (col("int").map_elements(lambda n: n + LOCK.locked(), pl.Int64).rank(), "not known to work on each row"),
    (
        col("one").map_elements(lambda n: n.head(LOCK.locked() + 1), pl.List(pl.Int64)).explode(),
        "not known to work on each row",
    ),
    (pl.fold(0, lambda a, b: (a + b).sum(), ["int"], returns_scalar=True), "returns_scalar"),
    (col("int").item(), "item looks"),
    (col("int").shift(fill_value=0), "shift_and_fill looks.*\n.*order_by="),
    (col("int").clip(upper_bound=col("int").mean()), "mean looks"),
    (col("int").fill_null(strategy="forward"), r"fill_null\(strategy='forward'\) looks"),
    (col("int").bin_intervals(2, labels=["a", "b"]), "Give the breaks"),
    (col("list").list.eval(element * 2).reverse(), "reverse looks"),
    (col("struct").struct.with_fields(pl.field("x").cum_sum()), "cum_sum looks"),
    (pl.int_range(pl.len()), "len looks"),
    (col("int").is_in(col("small")), "is_in of a whole column.*\n.*semi"),
    (col("list").is_in(col("list")), "is_in of a whole column"),
    (col("int").is_in(col("small").implode()), "implode looks"),
    (col("date").dt.is_business_day(holidays=col("date")), "is_business_day of a whole column"),
    (col("int").is_in(TABLE["one"][:4]), "a Series gives each row a value by its position"),
    (col("int") + pl.Series([1, 2, 3, 4]), "a Series gives each row a value by its position"),
    (col("struct").struct.with_fields(z=pl.Series([1, 2, 3, 4])), "a Series"),
    (pl.int_range(4) * 2, "int_range gives each row"),
    (col("one").explode(), "explode changes the number of rows.*\n.*its explode"),
    (col("array").arr.explode(), "explode changes"),
    (col("int").drop_nulls(), "drop_nulls changes"),
    (col("int").filter(col("small") > 0), "filter changes"),
    (col("list").list.sample(fraction=0.5), "Pass it a seed"),
    (col("list").list.eval(element.shuffle()), "Pass it a seed"),
    (col("list").list.eval(element.rank("random")), "Pass it a seed"),
    (pl.lit(pl.Series([1, 2])).sample(1).first(), "Pass it a seed"),
    (col("text").cast(pl.Categorical).to_physical(), "codes of a Categorical.*\n.*Enum"),
    (pl.struct("category").to_physical(), "codes of a Categorical"),
    (pl.concat_list("category").hash(), "codes of a Categorical"),
    (pl.concat_list("category").list.eval(element.cat.physical()), "codes of a Categorical"),
]


@pytest.mark.parametrize(("expression", "message"), REFUSED, ids=range(len(REFUSED)))
def test_a_refusal_names_the_function_and_the_cure(expression, message):
    with pytest.raises(mr.InputError, match=message):
        in_parts().with_columns(expression).collect(workers=0)


PLACES = {
    "select": lambda table, x: table.select(x),
    "select by name": lambda table, x: table.select(x=x),
    "with_columns": lambda table, x: table.with_columns([x]),
    "filter": lambda table, x: table.filter(x.is_not_null()),
    "filter after a join": lambda table, x: table.join(table.select("rising"), "rising").filter(x.is_not_null()),
    "sort": lambda table, x: table.sort("rising", x),
    "top": lambda table, x: table.top(2, x),
    "distinct": lambda table, x: table.distinct(x),
    "group_by": lambda table, x: table.group_by(x).agg(n=mr.count()),
    "group_by by name": lambda table, x: table.group_by(x=x).agg(n=mr.count()),
    **{
        function.__name__: lambda table, x, function=function: table.group_by().agg(n=function(x))
        for function in (mr.count, mr.count_distinct, mr.sum, mr.mean, mr.min, mr.max)
    },
}


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_every_place_that_takes_an_expression(place):
    table = in_parts(*(part.select("rising", "small", "text") for part in PARTS))
    with pytest.raises(mr.InputError, match="product looks"):
        place(table, col("small").product())
    with pytest.raises(mr.InputError, match="is_in of a whole column"):
        place(table, col("small").is_in(col("rising"))).collect(workers=0)
    with pytest.raises(mr.ProgramError, match=r"'pear' in 'text' is not ISO 8601"):
        place(table, col("text").str.to_date().dt.day()).collect(workers=0)
    with pytest.raises(mr.ProgramError, match="failed"):
        place(table, col("text").str.to_date("%F").dt.day()).collect(workers=0)
    with pytest.raises(mr.ProgramError, match="failed"):
        place(table, col("small").struct.field("x")).collect(workers=0)


def test_an_expression_too_deep_to_walk():
    def deep(start):
        return mr.from_items(TABLE[:2].select("small")).select(functools.reduce(operator.add, [1] * 520, start))

    assert deep(col("small")).collect(workers=0) == [{"small": 521}, {"small": 522}]
    with pytest.raises(mr.InputError, match="not known to work on each row"):
        deep(col("small").max()).collect(workers=0)


def test_bob_buys_nothing():
    table = mr.from_items([{"user": "ann", "acts": ["view", "buy"]}, {"user": "bob", "acts": []}])
    with pytest.raises(mr.InputError, match="explode changes the number of rows"):
        table.with_columns(col("acts").explode())


def test_a_panic_is_an_error_of_ours():
    def panic(value):
        raise pl.exceptions.PanicException("out of bounds")

    zero = col("moment").dt.truncate(pl.when(col("small") > 0).then(pl.lit("0d")))
    for expression in (zero, col("int").map_elements(panic, pl.Int64)):
        with pytest.raises(mr.ProgramError, match="failed") as caught:
            in_parts().select(expression).collect(workers=0)
        assert caught.value.__suppress_context__


@pytest.mark.parametrize("given", [object(), pl.when(col("bool")), len, [{1, "a"}]])
def test_what_is_no_expression(given):
    with pytest.raises(mr.InputError, match="expected a column's name or a Polars expression"):
        in_parts().select(x=given)


def test_a_selector_as_the_keys():
    table = pl.DataFrame({"a": [1, 1, 2], "b": [5, 5, 6], "c": ["x", "y", "z"]})
    groups = in_parts(table[:1], table[1:]).group_by(cs.integer()).agg(n=mr.count()).sort("a")
    assert groups.to_polars(workers=0).rows() == [(1, 5, 2), (2, 6, 1)]


def test_the_planner_goes_by_structure_and_not_by_names():
    for name in ("cs.x", "a.struct.b", "python_udf", "f(x)", "x).sum(", "strptime", "Len", "Element"):
        expression = col(name) > 1
        assert (expressions.inputs([expression]), expressions.outputs([expression])) == ({name}, [name])
        assert expressions.cannot_fail(expression) and not expressions.calls_python([expression])
    assert expressions.cannot_fail(col("a") % 2 == 0)
    for risky in (col("a") / col("b"), col("a").cast(pl.Int8), cs.numeric(), col("a").str.to_date()):
        assert not expressions.cannot_fail(risky.is_null())


def texts(*parts):
    return in_parts(*(pl.DataFrame({"s": part}, {"s": pl.String}) for part in parts))


@settings(max_examples=8)
@given(st.lists(st.none() | st.datetimes(datetime(1700, 1, 1), datetime(2200, 1, 1)), min_size=2), st.data())
def test_iso_text_needs_no_format(moments, data):
    cut, mark = data.draw(st.integers(0, len(moments))), data.draw(st.sampled_from("T "))
    for parse, convert, spell in (
        (col("s").str.to_date(), datetime.date, str),
        (col("s").str.to_time(), datetime.time, str),
        (col("s").str.to_datetime(), lambda m: m, lambda m: m.isoformat(mark)),
        (col("s").str.to_datetime(time_zone="UTC"), lambda m: m.replace(tzinfo=UTC), lambda m: m.isoformat(mark)),
    ):
        values = [each and convert(each) for each in moments]
        table = pl.DataFrame({"s": [None if each is None else spell(each) for each in values]}, {"s": pl.String})
        table = table.with_columns(rising=0)
        assert by_steps(parse, [table[:cut], table[cut:]])["s"].to_list() == values


@pytest.mark.parametrize(
    ("parse", "given", "expected"),
    [
        (col("s").str.to_date(), ["2024-02-01", "2024/02/01"], [date(2024, 2, 1)] * 2),
        (col("s").str.to_date(strict=False), ["n/a", "2024-02-01", "2024-02-31"], [None, date(2024, 2, 1), None]),
        (col("s").str.to_time(), ["03:04", "03:04:05.25"], [time(3, 4), time(3, 4, 5, 250000)]),
        (
            col("s").str.to_datetime(time_zone="Asia/Tokyo"),
            ["2024-02-01 09:00", "2024-02-01T00:00:00Z", "2024-02-01T01:00:00+01:00"],
            [datetime(2024, 2, 1, tzinfo=UTC)] * 3,
        ),
        (
            col("s").str.to_datetime(time_zone="Europe/Oslo", ambiguous="latest").dt.convert_time_zone("UTC"),
            ["2024-10-27T02:30:00"] * 2,
            [datetime(2024, 10, 27, 1, 30, tzinfo=UTC)] * 2,
        ),
    ],
)
def test_a_time_is_read_alike_wherever_its_batch_starts(parse, given, expected):
    for parts in ([given], [[each] for each in given]):
        assert texts(*parts).select(parse).to_polars(workers=0)["s"].to_list() == expected
    assert texts(given[::-1]).select(parse).to_polars(workers=0)["s"].to_list() == expected[::-1]


@pytest.mark.parametrize("options", [{}, {"strict": False}, {"exact": False}])
@pytest.mark.parametrize("odd", ["01/02/2024", "1.2.2024", "01-02-03"])
def test_a_date_whose_year_is_not_first_needs_a_format(odd, options):
    for parse in (col("s").str.to_date(**options), col("s").str.to_datetime(**options)):
        for parts in ([["2024-02-01"], [odd]], [["2024-02-01", odd]]):
            with pytest.raises(mr.ProgramError, match=f"'{odd}' in 's' is not ISO 8601.*pass a format"):
                texts(*parts).select(parse).collect(workers=0)


def test_no_records_have_no_dates():
    assert mr.from_items([]).group_by(col("s").str.to_date()).agg(n=mr.count()).collect(workers=0) == []


def test_an_offset_needs_a_time_zone():
    with pytest.raises(mr.ProgramError, match="'2024-02-01T00:00:00Z' has a time zone"):
        texts(["2024-02-01", "2024-02-01T00:00:00Z"]).select(col("s").str.to_datetime(strict=False)).collect(workers=0)


def test_files_that_spell_dates_differently_on_workers(write):
    first = write("day\n2024-02-01\n", "a.csv")
    days = mr.read([first, write("day\n2024-02-03\n", "b.csv")]).select(col("day").str.to_date().dt.day())
    assert days.collect(workers=2) == [{"day": 1}, {"day": 3}]
    days = mr.read([first, write("day\n02/03/2024\n", "c.csv")]).select(col("day").str.to_date())
    with pytest.raises(mr.ProgramError, match="'02/03/2024' in 'day' is not ISO 8601"):
        days.collect(workers=2)


def test_sessions_of_text_times():
    def sessions(*parts):
        table = texts(*parts).with_columns(user=1).sessionize("user", "s", timedelta(minutes=30))
        return table.to_polars(workers=0)["session"].to_list()

    assert sessions(["2024-02-01 10:00:00", "2024-02-01T11:20:00+01:00"], ["2024-02-01T11:00:00Z"]) == [0, 0, 1]
    with pytest.raises(mr.ProgramError, match=r"'01/02/2024 10:10' in 's' is not ISO 8601.*pass a format"):
        sessions(["2024-02-01 10:00:00"], ["01/02/2024 10:10"])


@pytest.mark.parametrize("method", ["to_date", "to_datetime"])
@pytest.mark.parametrize(
    "text",
    [
        "31/01/2024",
        "01/31/24",
        "31.01.2024 10:00:05",
        "1/31/2024 1:05 PM",
        "20240131",
        "31 Jan 2024",
        "January 31, 2024",
    ],
)
def test_the_format_that_is_suggested_reads_the_date(method, text):
    days = mr.from_items([{"day": text}])
    with pytest.raises(mr.ProgramError) as caught:
        days.select(getattr(pl.col("day").str, method)()).collect(workers=0)
    [form] = re.findall(rf'str.{method}\("(.*?)"\)', str(caught.value))
    [row] = days.select(getattr(pl.col("day").str, method)(form)).collect(workers=0)
    assert f"{row['day']:%F}" == "2024-01-31"

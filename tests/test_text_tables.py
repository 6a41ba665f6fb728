"""CSV files and logs as people have them: each row and column is read, left out with a word, or an error."""

import csv
import gzip
import io
import re
import warnings
from datetime import date, datetime, time
from functools import partial

import duckdb
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mapreduce as mr
from mapreduce.formats import csv_blocks, csv_layout
from mapreduce.formats.reader import Options
from mapreduce.io.records import read_splits
from mapreduce.io.sources import find_sources
from pregel.loading.edge_text import layout, parsing
from pregel.loading.tables.column_names import Choices


def table(path, *columns, **options):
    dataset = mr.read(path, **options)
    return (dataset.select(*columns) if columns else dataset).to_polars(workers=0)


@pytest.mark.parametrize(
    "text", ["a,b\n1,\n,\n,4\n", "a;b\r;\r1;\r;4\r;", "a, b\n1, \n, \n, 4\n", "a\tb\n\t\n1\t\n\t4"]
)
def test_an_empty_row_is_left_out_whichever_columns_are_read(write, text):
    path = write(text, "t.csv")
    assert table(path).rows() == [(1, None), (None, 4)]
    assert (table(path, "a").rows(), table(path, "b").rows()) == ([(1,), (None,)], [(None,), (4,)])


def test_lines_are_counted_past_an_empty_row(write):
    with pytest.raises(mr.InputError, match="line 4: 'x' in the column 'a'"):
        table(write("a,b\n1,2\n,\nx,4\n"), schema={"a": int})


def test_a_row_of_nulls_that_a_job_wrote_stays(tmp_path):
    rows = [{"a": 1, "b": "x"}, {"a": None, "b": None}]
    mr.from_items(rows).write(tmp_path / "out", format="csv", workers=0)
    assert table(tmp_path / "out").to_dicts() == table(tmp_path / "out/*").to_dicts() == rows


@pytest.mark.parametrize("header", ["name,score,score", "a,a,a", "a,b,b"])
def test_a_repeated_name(write, header):
    path = write(f"{header}\nx,1,2\n", "t.csv")
    assert table(path).equals(duckdb.read_csv(str(path), header=True).pl())


def test_a_new_name_takes_none_that_the_file_has(write):
    assert table(write("a,a,a_1,,column_3\n1,2,3,4,5\n")).to_dicts() == [
        {"a": 1, "a_2": 2, "a_1": 3, "column_3_1": 4, "column_3": 5}
    ]


@pytest.mark.parametrize(
    ("separator", "number"),
    [
        *((",", number) for number in ("1,200.75", "1,200", "-1,200,300", "1,20,000", "1'200.75", "0,5")),
        *((",", number) for number in ("$1,200", "-5 €", "12.5%", "(3.5)", "3.5-", "\u22123.5")),
        *((";", number) for number in ("1.200,75", "1 200,75", "1\u202f200")),
    ],
)
def test_numbers_with_marks_are_not_text_in_silence(write, separator, number):
    path = write(f"k{separator}n\n" + f"a{separator}12\n" * 100 + f'b{separator}"{number}"\n', "t.csv")
    with pytest.warns(UserWarning, match="t.csv, line 102: the column 'n' is read as text, because of the marks in"):
        assert table(path)["n"][-1] == number
    assert table(path, schema={"n": str})["n"][-1] == number and table(path, "k").width == 1


def test_a_point_that_may_mark_thousands(write):
    path = write("k;n\na;7\nb;1.200\n")
    with pytest.warns(UserWarning, match="line 3: '1.200' in the column 'n' is read with a decimal point"):
        assert table(path).equals(table(path, schema={"n": float}))
    assert table(write("k;n\na;0.125\nb;1.200\n"))["n"].to_list() == [0.125, 1.2]


@pytest.mark.parametrize("values", [["192.168.100.200", "10.100.100.100"], ["1,200", "none"], ["007", "1,200"]])
def test_text_that_only_resembles_such_numbers(write, values):
    assert table(write("k\tn\n" + "".join(f"a\t{value}\n" for value in values)))["n"].to_list() == values


def test_a_column_with_no_name_and_a_late_value(write):
    path = write("a,b,\n" + "1,2,\n" * 300 + "1,2,late\n")
    with pytest.warns(UserWarning, match="line 302: a column with no name is left out, though it holds 'late'"):
        assert table(path).columns == ["a", "b"]
    assert table(path, schema={"column_2": str}).row(-1) == (1, 2, "late")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_blank_line_in_one_column(write, end):
    with pytest.warns(UserWarning, match="line 3: a blank line is left out"):
        assert table(write("a\n1\n\n2\n".replace("\n", end)))["a"].to_list() == [1, 2]
    assert table(write('a\n"x\n\ny"\n\n\n'.replace("\n", end)))["a"].to_list() == [f"x{end}{end}y"]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (",price\n0,5\n1,6\n", [{"column_0": 0, "price": 5}, {"column_0": 1, "price": 6}]),
        (",price\nx,5\ny,6\n", [{"column_0": "x", "price": 5}, {"column_0": "y", "price": 6}]),
        ('"a", "b, c"\n"x", "y, z"\n1, ""\n', [{"a": "x", "b, c": "y, z"}, {"a": "1", "b, c": ""}]),
        ('a,"b\n\n# c"\n1,2\n3,4\n', [{"a": 1, "b\n\n# c": 2}, {"a": 3, "b\n\n# c": 4}]),
        ("#x\nMy title\na, b\n2, 3\n", [{"a": 2, "b": 3}]),
        ("# made today, by hand\na,b\n2,3\n", [{"a": 2, "b": 3}]),
        ("# a,b\n1,2\n3,4\n", [{"# a": 1, "b": 2}, {"# a": 3, "b": 4}]),
        ("a,b\n--,--\nx,y\n", [{"a": "--", "b": "--"}, {"a": "x", "b": "y"}]),
        ("a\tb\n--\t\nx\ty\n", [{"a": "--", "b": None}, {"a": "x", "b": "y"}]),
        ("## note\n" * 300 + "#a\tb\n1\t2\n", [{"#a": 1, "b": 2}]),
        ('a  b\n1  5"\n2  6"\n' + "3  x\n" * 300 + '4  "y  \n z"\n', None),
    ],
    ids=range(11),
)
def test_headers_and_quotes(write, text, rows):
    rows = rows or [{"a": a, "b": b} for a, b in [(1, '5"'), (2, '6"'), *[(3, "x")] * 300, (4, "y  \n z")]]
    assert table(write(text)).to_dicts() == rows


def test_a_quote_that_is_left_open_swallows_no_rows(write):
    with pytest.raises(mr.InputError, match="line 2: a quote is never closed"):
        table(write('a,b\n1,"x\n2,y\n3,"z"\n'))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a,b\n1,2\n3\n", {"on_error": "skip"}),
        ("k,,n\na,x,1\nb,y,2\nTotal,,3\n", {}),
        ("name,\nx,1\ny,2\n", {}),
        ("1,1\n2,3\n", {}),
    ],
)
def test_a_warning_points_at_the_users_line(write, text, options):
    with pytest.warns(UserWarning) as caught:
        table(write(text), **options)
    assert [warning.filename for warning in caught] == [__file__]


def _table_rows(split, layout):
    return [row for block in csv_blocks.blocks(split, layout, 16) for row in block.parse({"from": 0}, False)["from"]]


def _edge_rows(split, layout):
    batch = parsing.parse_split(split, layout, False, None).batch
    return batch.ids.series().gather(batch.ends.view()[::2]).cast(str).to_list()


@given(st.lists(st.text('a,"\n\r', max_size=12), max_size=12), st.integers(30, 60), st.sampled_from(["", "\ufeff"]))
def test_tables_and_edges_are_cut_only_between_records(write, notes, size, mark):
    text = io.StringIO(newline="")
    csv.writer(text).writerows([("from", "to", "note"), *((n, 0, note) for n, note in enumerate(notes))])
    [source] = find_sources(write(mark + text.getvalue(), "t.csv"))
    for found, read, scanner in [
        (csv_layout.find_layout(source, Options()), _table_rows, csv_blocks.scanner),
        (layout.edge_layout(source, Choices()), _edge_rows, parsing.Tokenizer),
    ]:
        results = read_splits([(source, found)], size, read, scanner, lambda call, tasks: [call(*t) for t in tasks])
        assert [row for *_, rows in results for row in rows] == list(map(str, range(len(notes))))


def log(write, client="192.0.2.1 - -", rest='"GET / HTTP/1.1" 200 19', **options):
    path = write(f'h - - [10/Oct/2000:13:55:36 +0000] "-" 408 -\n{client} [10/Oct/2000:13:55:36 +0000] {rest}')
    return mr.read_access_log(path, **options).collect(workers=0)[-1]


@pytest.mark.parametrize(
    ("client", "host"),
    [
        *((f"{host} - -", "192.0.2.1") for host in ("192.0.2.1, 192.0.2.9", "192.0.2.1,a, b", "192.0.2.1:4711")),
        *((f"{server} 192.0.2.1 - jo b", "192.0.2.1") for server in ("example.com:80", "example.com", "10.0.0.1:80")),
        *((f"192.0.2.1:4711 {user}", "192.0.2.1") for user in ("- jo b", "ident jo", "ident jo b", "- [jo]", "- ")),
        *((f"{host} - -", "2001:db8::1") for host in ("2001:db8::1", "[2001:db8::1]:4711", "a.org:80 2001:db8::1")),
        *((client, None) for client in ("- - -", "example.com:80 - - -")),
    ],
)
def test_the_first_fields_of_a_log(write, client, host):
    assert log(write, client)["host"] == host


@pytest.mark.parametrize(
    ("rest", "fields"),
    [
        (r'"GET /x\" 200 1 HTTP/1.1" 400 226', (400, 226, None, None)),
        (r'"GET /x\" 200 1 \"a\" \"b\" HTTP/1.1" 400 226 "r" "a"', (400, 226, "r", "a")),
        (r'"GET /x\\" 400 226 0.25', (400, 226, None, None)),
        (r'"GET /x\" 400 226 "r" "a"', (400, 226, "r", "a")),
        ('"GET /"x" HTTP/1.0" 400 226 0.25', (400, 226, None, None)),
        ('"GET /" 200 1 "r" "a "b" c"', (200, 1, "r", 'a "b" c')),
        ('"GET /" 200 1 "r"', (200, 1, "r", None)),
    ],
)
def test_quotes_in_a_log(write, rest, fields):
    assert tuple(log(write, rest=rest).values())[4:] == fields


def test_a_log_that_is_cut_off(write):
    read, head, tail = partial(log, write), r'"GET /x\" 200 1 HTTP/1.1" 400 19 ', r'"http://r/" "Mozi \"x\" a"'
    for size in set(range(1, len(tail))) - {11, 12}:  # which leave a whole referrer
        with pytest.raises(mr.InputError, match="line 2: this is not in the common"):
            read(rest=head + tail[:size])
    with pytest.raises(mr.InputError, match="line 2"):
        read("Jan 1 00:00:00 web nginx: 192.0.2.1 - -")


def test_a_real_log_against_plain_python(data):
    path = data / "logs" / "nasa-1995-08-01.log.gz"
    words = [line.split(" ") for line in gzip.decompress(path.read_bytes()).decode().splitlines()]
    found = mr.read_access_log(path).select("host", pl.col("status").cast(str)).to_polars(workers=0)
    assert found.rows() == [(each[0], each[-2]) for each in words]


AWKWARD = [
    "x",
    "",
    " y",
    "# a",
    "% b",
    "#",
    "--",
    "a;b",
    "a|b",
    "a,b",
    "a\tb",
    "a  b",
    "my tags",
    '"',
    "a\nb",
    "\ufeffa",
]


@st.composite
def awkward_tables(draw):
    names = draw(st.lists(st.sampled_from(AWKWARD[3:]), min_size=1, max_size=3, unique=True))
    row = st.tuples(*[st.none() | st.sampled_from(AWKWARD)] * len(names))
    rows = [*draw(st.lists(row, max_size=4)), ("x",) * len(names)]
    return pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")


@settings(max_examples=40)
@given(frame=awkward_tables(), format=st.sampled_from(["csv", "tsv"]))
def test_awkward_text_reads_back(tmp_path_factory, frame, format):
    folder = tmp_path_factory.mktemp("back")
    mr.from_items(frame).write(folder / "parts", format=format, workers=0)
    assert table(folder / "parts").equals(frame)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        mr.from_items(frame).write(folder / f"t.{format}", workers=0)
    if caught:
        assert "a row of nulls" in str(caught[0].message) and (None,) * frame.width in frame.rows()
    else:
        assert table(folder / f"t.{format}").equals(frame)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv.gz"])
@pytest.mark.parametrize(
    "columns", [{"a": [None, 1]}, {"a": [1, None], "b": ["x", None]}, {"a": ["x", None], "b": ["y", None]}]
)
def test_a_row_of_nulls_in_one_file_reads_back(tmp_path, name, columns):
    frame = pl.DataFrame(columns)
    mr.from_items(frame).write(tmp_path / name, workers=0)
    assert table(tmp_path / name).equals(frame)
    assert duckdb.read_csv(str(tmp_path / name), header=True).fetchall() == frame.rows()


@pytest.mark.parametrize("header", ['"a","b"', '"a",2020', '"a,c",b'])
def test_a_spreadsheets_quotes_keep_no_empty_row(write, header):
    assert table(write(f"{header}\n1,2\n,\n", "t.csv")).rows() == [(1, 2)]


def test_several_columns_with_no_name(write):
    assert table(write("a,b,,\n1,2,,\n", "t.csv")).to_dicts() == [{"a": 1, "b": 2}]


@pytest.mark.parametrize("cell", ["NA", "NULL", "#N/A", "-", "+1", "1E5", "Infinity", "n"])
@pytest.mark.parametrize("line", [2, 102])
def test_one_cell_does_not_make_numbers_text_in_silence(write, cell, line):
    rows = ["a,12\n"] * 100
    rows.insert(line - 2, f"b,{cell}\n")
    path = write("k,n\n" + "".join(rows), "t.csv")
    with pytest.warns(
        UserWarning, match=re.escape(f"line {line}: the column 'n' is read as text, because of '{cell}'")
    ):
        assert table(path, "n", pl.col("n").cast(float, strict=False).alias("m")).row(50) == ("12", 12.0)
    assert table(write(f"k,n\na,{cell}\nb,\n", "t.csv"))["n"].to_list() == [cell, None]


def test_times_that_a_schema_asks_for(write):
    path = write("d,t,z\n0001-02-03,12:30,2024-01-01T10:00+02:00\n2024-01-02,12:30:05,2024-01-01 10:00\n", "t.csv")
    assert table(path, schema={"d": pl.Date, "t": pl.Time, "z": pl.Datetime}).rows() == [
        (date(1, 2, 3), time(12, 30), datetime(2024, 1, 1, 8)),
        (date(2024, 1, 2), time(12, 30, 5), datetime(2024, 1, 1, 10)),
    ]
    for dtype in (pl.Date, pl.Datetime):
        with pytest.raises(mr.InputError, match="line 2: '01-02-03' in the column 'd' is not a Date"):
            table(write("d\n01-02-03\n", "t.csv"), schema={"d": dtype})


@pytest.mark.parametrize("kept", [12, 50, 60, 70])
def test_a_line_of_a_log_that_runs_into_the_next(write, kept):
    line = 'host - - [10/Oct/2000:13:55:36 -0700] "GET /a HTTP/1.1" 200 26 "http://r/" "agent"'
    with pytest.raises(mr.InputError, match="line 1: this is not in the common"):
        mr.read_access_log(write(f"{line[: kept + 1]}{line}\n")).collect(workers=0)


def test_folders_and_their_values(tmp_path):
    for key in "1x":
        (tmp_path / f"k={key}").mkdir()
        (tmp_path / f"k={key}/t.csv").write_text("v\n5\n")
    assert table(tmp_path / "k=[^x]").rows() == table(tmp_path / "k=[!x]").rows() == [(5, 1)]
    with pytest.raises(mr.InputError, match="'x' in the column 'k' is not a Int64"):
        table(tmp_path, schema={"k": int})


@pytest.mark.parametrize(
    ("late", "dtype", "value"),
    [
        (" 7\t", pl.Int64, 7),
        (" ", pl.Int64, None),
        (str(2**63 - 1), pl.Int64, 2**63 - 1),
        (str(2**63), pl.String, str(2**63)),
        (" 0.5", pl.Float64, 0.5),
        ("1\u0663", pl.String, "1\u0663"),
        ("0.\u0663", pl.String, "0.\u0663"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*is read as text")
def test_one_late_value_decides_the_type(write, late, dtype, value):
    column = mr.read(write("k,x\n" + "a,1\n" * 200 + f"b,{late}\n", "t.csv")).to_polars()["x"]
    assert (column.dtype, column[-1]) == (dtype, value)

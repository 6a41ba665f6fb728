"""Reading and writing tables."""

import gzip
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import duckdb
import polars as pl
import pytest

import mapreduce as mr

FIXTURES = Path(__file__).parent / "fixtures"
ROWS = [
    {"id": 1, "code": "007", "score": 0.5, "ok": True, "note": 'a, "b"\nc'},
    {"id": 2, "code": "7", "score": None, "ok": False, "note": "=1+1"},
    {"id": None, "code": "../é", "score": 1e300, "ok": None, "note": ""},
]


@pytest.mark.parametrize(
    "name", ["t.csv", "t.tsv.gz", "t.csv.bz2", "t.jsonl", "t.jsonl.zst", "t.parquet", "t.orc", "t.arrow", "folder"]
)
@pytest.mark.parametrize("workers", [0, 2])
def test_round_trip(tmp_path, name, workers):
    report = mr.from_items(ROWS).write(tmp_path / name, workers=workers)
    assert mr.read(tmp_path / name).collect(workers=workers) == ROWS
    assert report.rows == 3 and report.bytes_written > 0
    assert [path.name for path in tmp_path.iterdir()] == [name]
    mr.read(tmp_path / name).filter(pl.col("id") > 9).write(tmp_path / f"empty{name}")
    assert mr.read(tmp_path / f"empty{name}").collect() == []


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1,x\n2,y\n",
        "\ufeffa;b\r\n1;x\r\n\r\n2;y",
        "a\tb\r1\tx\r2\ty\r",
        'sep=;\n"a"; b \n 1 ;"x"\n2;y\n',
        "Report,\n,\na,b\n1,x\n2,y\n",
        "a, b\n1, x\n2, y\n",
        "a,b,\n1,x,\n2,y,\n",
    ],
)
def test_dialects(write, text):
    assert mr.read(write(text, "t.csv")).collect() == [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}]


def test_a_column_has_one_type_in_every_split(write):
    body = "".join(f"{n},{n},{n},,{n}\n" for n in range(100_000))
    table = mr.read(write(f"a,b,c,d,e\n{body}007,0.5,{2**70},x,1\n", "t.csv")).to_polars(workers=2)
    assert table.dtypes == [pl.String, pl.Float64, pl.String, pl.String, pl.Int64]
    assert table[[7, -1]].rows() == [("7", 7.0, "7", None, 7), ("007", 0.5, str(2**70), "x", 1)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])  # the second is split in a copy, as a large gzip is
def test_quoted_line_ends_across_splits(write, monkeypatch, encoding):
    monkeypatch.setattr("mapreduce.formats.files.WORTH_UNPACKING", 0)
    note = '1,"x\n' * 3000
    quoted = note.replace('"', '""')
    text = "n,note\n" + "".join(f'{n},"{quoted}"\n{n},5" disk\n' for n in range(200))
    results = mr.read(write(text.encode(encoding), "t.csv"), encoding=encoding).run(workers=2)
    assert list(results) == [{"n": n, "note": text} for n in range(200) for text in (note, '5" disk')]
    assert results.report.stages[-1].tasks > 1


def test_frames_that_are_kept_hold_no_descriptors(tmp_path):
    table = pl.DataFrame({"a": pl.int_range(400_000, eager=True)})
    table.write_csv(path := tmp_path / "t.csv")
    kept = [mr.read(path).to_polars(workers=2)]
    before = len(list(Path("/proc/self/fd").iterdir()))
    kept += [mr.read(path).to_polars(workers=2) for _ in range(5)]
    assert len(list(Path("/proc/self/fd").iterdir())) <= before and all(frame.equals(table) for frame in kept)


def test_schema_and_header(write):
    path = write("7,2024-01-02,2024-01-02 03:04:05\n", "t.csv")
    [row] = mr.read(path, header=False, schema={"id": str, "day": date, "at": datetime}).collect()
    assert row == {"id": "7", "day": date(2024, 1, 2), "at": datetime(2024, 1, 2, 3, 4, 5)}


def test_many_small_files_are_packed(write, tmp_path):
    for n in range(300):
        write(gzip.compress(f"n\n{n}\n".encode()), f"parts/{n:03}.csv.gz")
    results = mr.read(tmp_path / "parts" / "*.gz").run()
    assert [row["n"] for row in results] == list(range(300)) and results.report.stages[-1].tasks == 2


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("t.csv", 'a,b\n1,"x\ny"\n2\n3,z\n', {}, "line 4: this row has 1 field"),
        ("t.csv", "a,b\n1,x\n\n2,y,z\n3,z\n", {}, "line 4: this row has 3 fields"),
        ("t.csv", "a\n1\nx\n3\n", {"schema": {"a": int}}, "line 3: 'x' in the column 'a' is not"),
        ("t.jsonl", '{"a": 1}\n{"a": \n\n{"a": 3}\n', {}, "line 2: this is not JSON"),
        ("t.jsonl", '{"a": 1}\n[2]\n{"a": 3}\n', {}, "line 2: this is not a JSON object"),
    ],
)
def test_a_bad_row_is_named_or_skipped(write, name, content, options, message):
    path = write(content, name)
    with pytest.raises(mr.InputError, match=f"{name}, {message}"):
        mr.read(path, **options).collect(workers=2)
    with pytest.warns(UserWarning, match=f"skipped 1 bad row, such as .*{message}") as caught:
        assert [row["a"] for row in mr.read(path, on_error="skip", **options).collect()] == [1, 3]
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", 'a,b\n1,"x\n2,y\n', "line 2: a quote is never closed"),
        ("t.csv", b"a\n\xe9\n", "line 2: this is not UTF-8"),
        ("t.jsonl", '{"a": 1}\n{"a": "1"}\n', "line 2: the column 'a' holds both"),
        ("t.parquet", "PAR1 cut off", "not Parquet, or is damaged"),
    ],
)
def test_bad_files(write, name, content, message):
    with pytest.raises(mr.InputError, match=message):
        mr.read(write(content, name)).collect()


def test_access_logs(write):
    path = write(
        '::1 - ann [10/Oct/2000:13:55:36 -0700] "GET /a b HTTP/1.1" 200 26 "http://x/" "Bot \\"1\\"" "extra"\n'
        'host - - [10/Oct/2000:20:55:37 +0000] "-" 408 -\n'
    )
    moment = datetime(2000, 10, 10, 20, 55, 36, tzinfo=UTC)
    assert mr.read_access_log(path).to_polars().rows() == [
        ("::1", moment, "GET", "/a b", 200, 26, "http://x/", 'Bot "1"'),
        ("host", moment + timedelta(seconds=1), None, None, 408, None, None, None),
    ]
    with pytest.raises(mr.InputError, match="line 1: this is not in the common"):
        mr.read_access_log(write("hello\n")).collect()


def test_partitioned_output(tmp_path):
    mr.from_items(ROWS).write(tmp_path / "out", partition_by=["code", "ok"], workers=2)
    assert (tmp_path / "out" / "code=007" / "ok=true").is_dir() and len(list(tmp_path.iterdir())) == 1
    assert mr.read(tmp_path / "out").sort("id").collect() == ROWS
    results = mr.read(tmp_path / "out").filter(pl.col("code") == "7").select("id").run()
    assert (list(results), results.report.stages[-1].rows_in) == ([{"id": 2}], 1)
    query = f"select id from read_parquet('{tmp_path}/out/**/*.parquet', hive_partitioning=true) where code = '../é'"
    assert duckdb.sql(query).fetchall() == [(None,)]


@pytest.mark.parametrize("name", ["out.csv", "out"])
def test_an_earlier_output_stays_whole_and_an_input_is_never_replaced(tmp_path, name):
    path = tmp_path / name
    for rows in (ROWS[:1], ROWS):
        mr.from_items(rows).write(path)
    with pytest.raises(mr.ProgramError):
        mr.from_items(pl.DataFrame({"s": ["x"]})).select(pl.col("s").cast(int)).write(path, workers=2)
    with pytest.raises(mr.InputError, match="an input"):
        mr.read(path).persist().write(path)
    assert mr.read(path).collect() == ROWS and list(tmp_path.iterdir()) == [path]


def test_a_folder_of_other_files_is_not_replaced_and_a_lost_part_is_noticed(tmp_path, write):
    mr.from_items(ROWS).write(tmp_path / "out")
    mine = write("precious", "out/notes.txt")
    with pytest.raises(mr.InputError, match=r"notes\.txt"):
        mr.from_items(ROWS).write(tmp_path / "out")
    assert mine.read_text() == "precious"
    next((tmp_path / "out").glob("part*")).unlink()
    with pytest.raises(mr.InputError, match="part is missing"):
        mr.read(tmp_path / "out").collect()


def test_a_store(tmp_path):
    rows = [{"k": n, "day": date(2024, 1, 1) + timedelta(n), "tags": ["a"] * (n % 3)} for n in range(500)]
    mr.from_items(rows).write_store(tmp_path / "s", "k", workers=2)
    with mr.Store(tmp_path / "s") as store:
        assert dict(store) == {row["k"]: row for row in rows} and len(store) == 500
        assert store[7.0] == rows[7] and "7" not in store and store.get([]) is None
        assert mr.from_items([3]).map(lambda k: store[k]).collect(workers=1) == [rows[3]]
    with pytest.raises(mr.InputError, match="value 0 more than once"):
        mr.from_items(rows[:1] * 2).write_store(tmp_path / "s", "k")
    assert mr.Store(tmp_path / "s")[499] == rows[499]


def test_what_format_version_1_stored_still_opens(tmp_path):
    rows = [{"name": name, "day": date(2024, 1, day)} for day, name in enumerate(["Ann", "Bob", "Cy", "Di"], 1)]
    assert dict(mr.Store(FIXTURES / "store-1")) == {row["name"]: row for row in rows}
    mr.from_items(rows).select("name").write(tmp_path / "new", bucket_by="name")
    joined = mr.read(FIXTURES / "buckets-1").join(mr.read(tmp_path / "new"), "name", strategy="map_merge")
    assert joined.sort("name").collect() == rows


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\nname;price\nAnn Lee;0,5\nZoë;2\n",
        "# made, by, hand\n# twice\nname,price\nAnn Lee,0.5\n# a note\nZoë,2\n",
        "Prices\n\n  name      price\n  -------   -----\n  Ann Lee     0.5\n  Zoë         2\n",
        'name price\r"Ann Lee" 0.5\rZoë 2',
    ],
)
def test_tables_are_read_as_tolerantly_as_edges(write, text):
    assert mr.read(write(text)).collect() == [{"name": "Ann Lee", "price": 0.5}, {"name": "Zoë", "price": 2.0}]


def test_points_beside_decimal_commas_stay_text(write):
    assert mr.read(write("a;b\n1.234;x\n0,5;y\n")).to_polars()["a"].to_list() == ["1.234", "0,5"]


@pytest.mark.parametrize(
    "text",
    ["Who,,Sales\nname,town,n\na,x,1\nb,y,2\n", "name,n\n,kg\na,1\nb,2\n", "name,town,n\na,x,1\nb,y,2\nTotal,,3\n"],
)
def test_the_rows_of_a_report_that_are_not_data(write, text):
    with pytest.warns(UserWarning, match="read as data, though it looks like"):
        mr.read(write(text)).collect()


@pytest.mark.parametrize("name", ["t.csv", "t.tsv"])
@pytest.mark.parametrize("column", [["name", "Lee, Ann", "Ray, Bob"], ["tags", "a;b", "c;d"], ["a, b", "c, d", "e, f"]])
def test_one_column_whose_values_hold_separators(tmp_path, name, column):
    rows = [{column[0]: value} for value in column[1:]]
    mr.from_items(rows).write(tmp_path / name)
    assert mr.read(tmp_path / name).collect() == rows


def test_a_table_as_pandas_prints_it(write):
    assert mr.read(write("   a  b\n0  1  3\n1  2  4")).select("a", "b").to_polars().rows() == [(1, 3), (2, 4)]

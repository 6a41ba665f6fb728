"""`if_changed` and `persist(path)`: each kind of change is noticed, and nothing else causes work."""

import functools
import glob
import os
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mapreduce as mr
import pregel


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for day in (1, 2, 3):
        Path(f"in/{day}.csv").write_text(f"day,n\n{day},{10 * day}\n")


def sneak(path, old, new):
    """An edit that keeps the size and the time of modification."""
    before = os.stat(path)
    Path(path).write_bytes(Path(path).read_bytes().replace(old.encode(), new.encode()))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def persisted(job, **options):
    kept = job.persist("out", **options)
    return "is up to date" in kept.explain(), kept.collect()


def written(name, **layout):
    def write(job, **options):
        return job.write(name, if_changed=True, **layout, **options).up_to_date, mr.read(name).sort("day").collect()

    return write


def stored(job, **options):
    return job.write_store("out", "day", if_changed=True, **options).up_to_date, mr.read("out").sort("day").collect()


WAYS = {"persist": persisted, "file": written("out.csv"), "folder": written("out"), "store": stored}
WAYS["partitions"] = written("out", partition_by="day", replace="partitions")
each_way = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)


def totals(outcome):
    return outcome[0], [row["n"] for row in outcome[1]]


@each_way
def test_inputs_arguments_and_damage(way):
    def run(factor=1):
        return totals(way(mr.read("in").with_columns(pl.col("n") * factor)))

    assert [run(), run()] == [(False, [10, 20, 30]), (True, [10, 20, 30])]
    Path("in/1.csv").touch()
    assert run()[0]
    sneak("in/2.csv", "20", "21")
    assert run() == (False, [10, 21, 30])
    Path("in/4.csv").write_text("day,n\n4,40\n")
    assert [run(), run(2), run(), run()] == [
        (x, [n * f for n in (10, 21, 30, 40)]) for x, f in ((0, 1), (0, 2), (0, 1), (1, 1))
    ]
    for harm in (lambda file: file.write_bytes(b"?" * file.stat().st_size), Path.unlink):
        for pattern in ("out.csv", "out/**/*part*", "out/_manifest.json"):
            for file in sorted(Path().glob(pattern))[:1]:
                harm(file)
                assert [run(), run()] == [(False, [10, 21, 30, 40]), (True, [10, 21, 30, 40])]
    Path("in/1.csv").unlink()
    assert run() == (way is persisted, [10] * (way is WAYS["partitions"]) + [21, 30, 40])


@each_way
@pytest.mark.parametrize("workers", [0, 2])
def test_side_files(way, workers):
    @functools.cache
    def rate():
        return sum(int(file.read_text()) for file in Path("rates").iterdir())

    def scaled(row):
        mr.increment("rows")
        with open("calls.log", "a") as log:
            log.write("called\n")
        return row | {"n": row["n"] * rate()}

    def run():
        return totals(way(mr.read("in").map(scaled), workers=workers))

    Path("rates").mkdir()
    Path("rates/a").write_text("2")
    assert [run(), run()] == [(False, [20, 40, 60]), (True, [20, 40, 60])]
    assert Path("calls.log").read_text() == "called\n" * 3
    sneak("rates/a", "2", "3")
    assert run() == (False, [30, 60, 90])
    Path("rates/b").write_text("1")
    assert [run(), run()] == [(False, [40, 80, 120]), (True, [40, 80, 120])]


def test_what_open_does_not_show(monkeypatch):
    def extra(row):
        found = pl.read_parquet("rate.parquet").item() * pl.read_parquet("".join(["hidden", ".parquet"])).item()
        return row | {"n": found * int(os.environ.get("RATE", 1)) * (1 + os.path.exists("double.txt"))}

    def run():
        return totals(WAYS["file"](mr.read("in/1.csv").map(extra), depends_on="hid*"))

    def save(name, n):
        pl.DataFrame({"n": [n]}).write_parquet(f"{name}.parquet")

    save("rate", 1), save("hidden", 1)
    assert [run(), run()] == [(False, [1]), (True, [1])]
    changes = [lambda: save("rate", 2), lambda: save("hidden", 2), lambda: monkeypatch.setenv("RATE", "2")]
    for power, change in enumerate([*changes, Path("double.txt").touch], 1):
        change()
        assert [run(), run()] == [(False, [2**power]), (True, [2**power])]
    with pytest.raises(mr.InputError, match=r"absent\.txt: no such file"):
        mr.read("in").write("x.csv", if_changed=True, depends_on=["absent.txt"])
    with pytest.raises(mr.InputError, match="only for if_changed"):
        mr.read("in").write("x.csv", depends_on="in")


SCRIPT = """
import dataclasses, warnings, mapreduce as mr, polars as pl, helper
warnings.simplefilter("ignore")
OFFSET = 100

@dataclasses.dataclass
class Box:
    n: int

def boxed(row):
    mr.increment("boxes")
    return Box(helper.scale(row["n"]) + OFFSET)

kept = mr.read("in").map(boxed).persist("kept")
assert all(type(box) is Box for box in kept.collect())
first = kept.map(lambda box: box.n).write("first.txt", if_changed=True)
job = mr.read("in/1.csv").select(pl.col("n").map_elements(helper.scale, pl.Int64))
second = job.write("second.txt", if_changed=True)
print(first.up_to_date, first.counters, open("first.txt").read().split(), second.up_to_date, open("second.txt").read())
"""


def test_code_between_processes(python):
    def run():
        done = python("-B", "job.py")
        assert done.stderr == ""
        return done.stdout.strip()

    Path("job.py").write_text(SCRIPT)
    Path("helper.py").write_text("def scale(n):\n    return inner(n)\ndef inner(n):\n    return n * 2\n")
    assert run() == "False {'boxes': 3} ['120', '140', '160'] False 20"
    Path("job.py").write_text(f"# a comment moves the lines\n{SCRIPT}")
    assert run() == "True {'boxes': 3} ['120', '140', '160'] True 20"
    sneak("helper.py", "* 2", "* 3")
    assert run() == "False {'boxes': 3} ['130', '160', '190'] False 30"
    sneak("job.py", "100", "200")
    assert run() == "False {'boxes': 3} ['230', '260', '290'] True 30"


def test_what_cannot_be_compared_always_runs():
    with open("in/1.csv") as file:
        job = mr.read("in").filter(lambda row: file.name)
        assert [job.write("out.csv", if_changed=True).up_to_date for _ in "ab"] == [False, False]
        assert "file reaches a _io.TextIOWrapper, which cannot be compared" in job.explain("out.csv")


def test_an_input_that_changes_during_the_run_is_not_vouched_for():
    def meddle(row):
        os.system("echo 9,9 >> in/1.csv" * (row["day"] == 3))
        return row

    job = mr.read("in").map(meddle)
    job.write("out.csv", if_changed=True)
    Path("in/1.csv").write_text("day,n\n1,10\n")
    assert "1.csv changed during the last run" in job.explain("out.csv")


@pytest.mark.parametrize("direct", [False, True])
def test_a_loop_over_days_reruns_only_those_that_changed(direct):
    def night():
        jobs = {int(log.stem): mr.read(log) for log in sorted(Path("in").iterdir())}
        return [
            day
            for day, job in jobs.items()
            if not (
                job.write(f"out/day={day}", if_changed=True)
                if direct
                else job.write("out", "day", replace="partitions", if_changed=True)
            ).up_to_date
        ]

    assert [night(), night()] == [[1, 2, 3], []]
    sneak("in/2.csv", "20", "22")
    Path("in/4.csv").write_text("day,n\n4,40\n")
    assert mr.read("in/2.csv").explain("out/day=2" if direct else "out").split("\n")[0].endswith("in/2.csv has changed")
    assert [night(), night()] == [[2, 4], []]
    assert mr.read("out").to_polars()["n"].to_list() == [10, 22, 30, 40]
    if not direct:
        shutil.rmtree("out/day=1"), Path("in/1.csv").unlink()
        with pytest.warns(UserWarning, match="no longer has day=1"):
            assert [night(), night(), mr.read("out").count()] == [[2], [], 3]


def test_another_partition_of_the_output_can_be_a_side_file():
    def before(row):
        return {"n": row["n"] + mr.read("out/day=1").collect()[0]["n"]}

    def night():
        mr.read("in/1.csv").write("out", "day", replace="partitions", if_changed=True)
        done = mr.read("in/2.csv").map(before).write("out/day=2", if_changed=True).up_to_date
        return done, mr.read("out/day=2").collect()

    assert [night(), night()] == [(False, [{"n": 30}]), (True, [{"n": 30}])]
    sneak("in/1.csv", "10", "11")
    assert night() == (False, [{"n": 31}])


def test_updates_of_a_store_run_again_from_the_first_that_changed():
    def night():
        jobs = {day: mr.read(f"in/{day}.csv").select("n", k=0) for day in (1, 2, 3)}
        return [d for d, job in jobs.items() if not job.write_store("s", "k", update=True, if_changed=True).up_to_date]

    assert [night(), night()] == [[1, 2, 3], []]
    sneak("in/2.csv", "20", "22")
    assert [night(), night(), mr.Store("s")[0]["n"]] == [[2, 3], [], 30]
    mr.from_items([{"k": 0, "n": 0}]).write_store("s", "k", update=True)
    assert [night(), night(), mr.Store("s")[0]["n"]] == [[1, 2, 3], [], 30]


def test_an_update_that_comes_late_keeps_its_place():
    def night(*days):
        jobs = {day: mr.read(f"in/{day}.csv").select("n", k=0) for day in days}
        ran = [d for d, job in jobs.items() if not job.write_store("s", "k", update=True, if_changed=True).up_to_date]
        return ran, mr.Store("s")[0]["n"]

    assert [night(1, 3), night(1, 2, 3), night(1, 2, 3)] == [([1, 3], 30), ([2, 3], 30), ([], 30)]
    sneak("in/3.csv", "30", "33")
    assert [night(1, 2, 3), night(1, 2, 3)] == [([3], 33), ([], 33)]


def test_an_update_that_reads_its_store_is_applied_once():
    mr.read("in").write_store("s", "day")
    for _ in "ab":
        more = mr.read("in/1.csv").join(mr.read("s"), "day").select("day", n=pl.col("n") + pl.col("n_right"))
        more.write_store("s", "day", update=True, if_changed=True)
    for _ in "ab":
        with mr.Store("s") as old:
            more = mr.read("in/2.csv").map(lambda row, old=old: row | {"n": row["n"] + old[2]["n"]})
            more.write_store("s", "day", update=True, if_changed=True)
    assert [row["n"] for row in mr.read("s").sort("day").collect()] == [20, 40, 30]


@pytest.mark.parametrize(
    ("function", "change"),
    [
        (lambda x: os.path.exists(f"in/{x}.flag"), lambda _: Path("in/a.flag").touch()),
        (lambda x: os.path.getsize(f"in/{len(x)}.csv"), lambda _: Path("in/1.csv").write_text("")),
        (lambda x: len(glob.glob(f"*/{x}.txt")), lambda _: Path("in/a.txt").touch()),
        (lambda x: os.environ.get(f"RATE_{x}"), lambda patch: patch.setenv("RATE_a", "2")),
        (lambda x: os.path.expandvars("$REGION/x"), lambda patch: patch.setenv("REGION", "2")),
        (lambda x: sys.argv[-1], lambda patch: patch.setattr(sys, "argv", ["job.py", "other"])),
        (lambda x: x, lambda _: Path("settings/.env").write_text("1")),
    ],
)
def test_other_ways_to_depend_on_something(monkeypatch, function, change):
    def run():
        return mr.from_items(["a"]).map(function).write("out/x.txt", if_changed=True, depends_on="settings").up_to_date

    Path("settings").mkdir(), Path("out").mkdir(), Path("out/x.txt").touch(), Path("out/.x.txt.receipt").touch()
    assert [run(), run()] == [False, True]
    change(monkeypatch)
    assert [run(), run()] == [False, True]


def test_a_database_that_is_only_read_and_a_function_in_an_expression():
    def rate(n):
        with closing(sqlite3.connect(f"file:rates{n}.db?mode=ro", uri=True)) as database:
            return database.execute("select max(n) from rates").fetchone()[0]

    def run():
        return totals(WAYS["file"](job))

    job = mr.read("in/1.csv").with_columns(pl.col("n").map_elements(rate, pl.Int64))
    with closing(sqlite3.connect("rates10.db")) as database:
        database.executescript("pragma journal_mode=wal; create table rates(n); insert into rates values (1)")
    assert [run(), run()] == [(False, [1]), (True, [1])]
    with closing(sqlite3.connect("rates10.db")) as database:
        database.executescript("insert into rates values (2)")
        assert run() == (False, [2])


def test_a_run_with_nothing_to_do_opens_no_data():
    opened = []

    def night():
        kept = mr.read("in").persist("kept")
        reports = [
            kept.filter(pl.col("day") == d).write("out", "day", replace="partitions", if_changed=True) for d in (1, 2)
        ]
        return [each.up_to_date for each in (*reports, mr.read("out").write_store("s", "day", if_changed=True))]

    assert night() == [False] * 3
    sys.addaudithook(lambda event, arguments: opened is not None and event == "open" and opened.append(arguments[0]))
    done, names, opened = night(), list(map(str, opened)), None
    assert done == [True] * 3 and any("receipt" in name for name in names)
    assert [name for name in names if name.endswith((".csv", ".part", ".parquet", ".sqlite"))] == []


def test_graphs_and_kept_data_count_by_their_contents():
    def run(*edges):
        graph = pregel.Graph.from_edges(edges)
        jobs = graph.edges(), graph.vertices().persist(), pregel.algorithms.pagerank(graph).to_dataset()
        return [job.write(f"{at}.csv", if_changed=True).up_to_date for at, job in enumerate(jobs)]

    assert [run((1, 2)), run((1, 2)), run((2, 1))] == [[False] * 3, [True] * 3, [False, True, False]]


@pytest.mark.parametrize("workers", [0, 1, pytest.param(2, marks=pytest.mark.also_on_cluster)])
def test_persist_reads_only_the_new_file_and_keeps_the_counters(workers, tmp_path):
    def seen(row):
        mr.increment("rows")
        with open(tmp_path / "seen", "a") as log:
            log.write(f"{row['day']} ")
        return row

    def night():
        Path("seen").write_text("")
        names = mr.from_items([{"day": 1, "name": "Monday"}])
        job = mr.read(tmp_path / "in").map(seen).join(names, "day", how="left")
        results = job.persist(tmp_path / "kept", workers=workers).run(workers=workers)
        return sorted(Path("seen").read_text().split()), [row["n"] for row in results], results.report.counters

    Path("in/4.csv").write_text("day,n\n4,40\n")
    assert night() == (["1", "2", "3", "4"], [10, 20, 30, 40], {"rows": 4})
    Path("in/5.csv").write_text("day,n\n5,50\n"), Path("in/1.csv").unlink()
    assert night() == (["5"], [20, 30, 40, 50], {"rows": 4})
    assert night()[0] == [] and len(list(Path("kept").glob("*.receipt"))) == 4


CELLS = st.sampled_from(["1", "007", "1.50", "x", "", "true", "9007199254740993"])


@pytest.mark.filterwarnings("ignore:.*stays text")
@given(
    st.lists(st.tuples(st.sampled_from(["1", "2", "x"]), st.sampled_from(["a", "b"]), CELLS), min_size=1, max_size=4)
)
def test_files_kept_apart_have_the_types_of_all_together(tmp_path_factory, edits):
    folder = tmp_path_factory.mktemp("types")
    for day, column, cell in edits:
        (folder / f"in/day={day}").mkdir(parents=True, exist_ok=True)
        (folder / f"in/day={day}/x.csv").write_text(f"id,{column}\n1,{cell}\n")
        job = mr.read(folder / "in").filter(pl.col("id") > 0)
        kept, whole = job.persist(folder / "kept").to_polars(), job.to_polars()
        assert kept.schema == whole.schema and kept.equals(whole)


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_files_kept_apart_gain_a_later_files_columns(suffix):
    Path("more").mkdir()
    for at, row in enumerate([{"n": 1, "u": {"x": 1}}, {"n": 0.5, "u": {"y": "a"}, "new": [True]}, {"other": None}]):
        mr.from_items([row]).write(f"more/{at}.{suffix}")
        job = mr.read("more").filter(pl.col("n").is_not_null())
        assert job.persist("kept").to_polars().equals(job.to_polars())


def test_a_shuffle_is_kept_whole_and_a_union_by_its_sides():
    job = mr.read("in").agg(pl.col("n").sum()).union(mr.read("in").map_batches(lambda f: f.select(pl.col("n") / 4)))
    assert job.persist("kept").collect() == job.collect()
    Path("in/4.csv").write_text("day,n\n4,40\n")
    assert job.explain("kept").startswith("kept: 2 of 5 entries would be computed, because the input")
    assert job.persist("kept").collect() == job.collect() and job.explain("kept") == "kept is up to date"


def test_a_dataset_in_use_outlives_a_later_run():
    first = mr.read("in").persist("kept")
    sneak("in/1.csv", "10", "11")
    assert mr.read("in").persist("kept").collect()[0]["n"] == 11 and first.collect()[0]["n"] == 10
    del first
    mr.read("in").persist("kept")
    assert len(os.listdir("kept")) == 6
    with pytest.raises(mr.InputError, match=r"a folder of its own, and this has 1\.csv"):
        mr.from_items([1]).persist("in")


KILLED = """
import os, mapreduce as mr
def slow(row):
    print(row["day"], flush=True)
    os.read(0, row["day"] == 3)
    return row
print(sum(row["n"] for row in mr.read("in").map(slow).persist("kept").collect()))
"""


def test_a_killed_run_keeps_its_finished_files_and_two_runs_at_once_agree():
    def start():
        return subprocess.Popen([sys.executable, "-c", KILLED], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    with start() as killed:
        assert [killed.stdout.readline() for _ in range(3)] == [b"1\n", b"2\n", b"3\n"]
        killed.kill()
    with start() as first, start() as second:
        assert [each.stdout.readline() for each in (first, second)] == [b"3\n", b"3\n"]
        assert [each.communicate()[0] for each in (first, second)] == [b"60\n", b"60\n"]
    with start() as last:
        assert last.communicate()[0] == b"60\n"
    assert Counter(Path(name).suffix for name in os.listdir("kept")) == {".part": 3, ".receipt": 3}

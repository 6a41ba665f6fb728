"""Programs as mappers and reducers, against `mapper | sort | reducer` in a shell."""

import os
import subprocess
import sys
import time
from collections import Counter

import psutil
import pytest

import mapreduce as mr

MAPPER = """#!/bin/sh
awk '{ for (i = 1; i <= NF; i++) print $i "\\t" 1 } END { print "reporter:counter:Input,lines," NR > "/dev/stderr" }'
"""
SUM = r"""BEGIN { FS = "\t" } NR > 1 && $1 != key { print key "\t" n; n = 0 }
{ key = $1; n += $2 } END { if (NR) print key "\t" n }"""
TEXT = "".join(f"w{n % 997} é{n % 7} Z\n" for n in range(20_000))
COUNTS = {word: str(count) for word, count in Counter(TEXT.split()).items()}


@pytest.fixture
def mapper(write):
    (path := write(MAPPER, "mapper.sh")).chmod(0o755)
    return path


def words(line):
    return ((word, 1) for word in line.split())


def total(word, counts):
    yield word, str(sum(map(int, counts)))


@pytest.mark.also_on_cluster
@pytest.mark.parametrize("which", ["mapper", "combiner", "reducer", "mapper combiner reducer"])
def test_any_of_the_three_is_a_program(write, mapper, which):
    programs = {"mapper": mr.command(mapper), "combiner": mr.command("awk", SUM), "reducer": mr.command("awk", SUM)}
    functions = {"mapper": words, "reducer": total} | {name: programs[name] for name in which.split()}
    results = mr.read_text(write(TEXT)).map_reduce(**functions, partitions=3).run(workers=2, memory="300kB")
    assert dict(results) == COUNTS and results.report.rows == len(COUNTS)
    assert results.report.counters == ({"Input.lines": 20_000} if "mapper" in which else {})


def test_the_command_line_gives_what_a_shell_does(write, mapper, python, tmp_path):
    def stream(*arguments):
        return python("-m", "mapreduce", "stream", "--mapper", "mapper.sh", "in.txt", *arguments)

    def shell(rest):
        return subprocess.check_output(f"./mapper.sh < in.txt 2> /dev/null {rest}", shell=True, cwd=tmp_path, text=True)

    write(TEXT, "in.txt"), write(SUM, "sum.awk")
    options = "--reducer", "awk -f sum.awk", "--output", "out", "--if-changed"
    assert "Input.lines: 20,000" in stream(*options).stderr and "up to date" in stream(*options).stderr
    assert (tmp_path / "out/part-00000.txt").read_text() == shell("| LC_ALL=C sort | awk -f sum.awk")
    write(SUM.replace("+= $2", "+= 2"), "sum.awk")
    assert "up to date" not in stream(*options).stderr
    assert stream("--reducer", "wc -l").stdout == "60000\n" and stream("--reducer", "NONE").stdout == shell("")
    assert "no shell runs 'sort | uniq'" in stream("--reducer", "sort | uniq").stderr


@pytest.mark.parametrize(
    ("argv", "script", "other"),
    [
        ([sys.executable, "-B", "a/m.py"], "import helper", "a/helper.py"),
        ([sys.executable, "-B", "-m", "a.m"], "from . import helper", "a/helper.py"),
        ([sys.executable, "a/m.py"], "import os; print(open(os.path.join('b', 'c.txt')).read().strip())", "b/c.txt"),
        (["sh", "-c", "cat b/*.txt"], "", "b/c.txt"),
    ],
)
def test_what_a_command_mentions_is_an_input(write, tmp_path, monkeypatch, argv, script, other):
    monkeypatch.chdir(tmp_path)
    write(script, "a/m.py")
    job = mr.from_items(["a"]).map_partitions(mr.command(*argv))
    for key, expected in ((1, False), (1, True), (2, False)):
        write(f"print({key})", other)
        assert job.write("out.txt", if_changed=True).up_to_date == expected
    assert "2" in (tmp_path / "out.txt").read_text()


def test_the_protocol(write):
    write("a\tb\tc\r\n\nno tab\n", "in/1.txt"), (folder := write("z\n", "in/2.txt").parent)
    cat, lines = mr.command("cat"), mr.read_text(folder)
    pairs = lines.map_reduce(cat, lambda key, values: [(key, *values)]).collect()
    assert pairs == [("", None), ("a", "b\tc"), ("no tab", None), ("z", None)]
    named = mr.command("sh", "-c", 'printf %s "${mapreduce_map_input_file##*/}"')
    assert lines.map_reduce(named, cat).collect() == [("1.txt", ""), ("2.txt", "")]
    assert lines.map_partitions(named).collect() == ["1.txt", "2.txt"]
    assert mr.from_items(["$(id) *"]).map_partitions(mr.command("sed", "s/^/$HOME;/")).collect() == ["$HOME;$(id) *"]
    assert mr.from_items(["x" * 10**6] * 3).map_reduce(cat, mr.command("head", "-c", "2")).collect() == [("xx", None)]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_failure_tells_the_status_and_leaves_nothing(tmp_path, workers):
    failing = mr.command("sh", "-c", f"sleep 99 & echo $! > {tmp_path}/pid; seq 30 >&2; printf '\\033[2J' >&2; exit 3")
    with pytest.raises(mr.ProgramError, match=r"exited with status 3\n  \| 22\n(.*\n){8}  \| \\x1b\[2J$"):
        mr.from_items(["a"]).map_reduce(mr.command("cat"), failing).write(tmp_path / "out", workers=workers)
    assert os.listdir(tmp_path) == ["pid"] and ends(int((tmp_path / "pid").read_text()))


def ends(pid):
    for _ in range(500):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.01)
    return False


@pytest.mark.parametrize("workers", ["0", "1"])
def test_a_program_dies_with_its_job(workers):
    command = [sys.executable, "-m", "mapreduce", "stream", __file__, "--workers", workers]
    command += ["--mapper", "sh -c 'read first; sleep 99 & echo $! >&2; wait'"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as driver:
        pid = int(driver.stderr.readline())
        driver.kill()
    assert ends(pid)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda rows: rows.map(mr.command("cat")), "a command can be a mapper"),
        (lambda rows: rows.map_partitions(mr.command(["cat"])), "each as text"),
        (lambda rows: rows.map_partitions(mr.command("wc -l")), "cannot run 'wc -l': no such file"),
        (lambda rows: rows.map_partitions(mr.command("printf", "a\\377")), r"not UTF-8: b'a\\xff'"),
        (lambda rows: rows.map_partitions(mr.command("sh", "-c", "kill -9 $$")), "killed by SIGKILL"),
        (lambda rows: rows.map(lambda x: "a\nb").map_partitions(mr.command("cat")), "for two records"),
        (lambda rows: rows.map_reduce(lambda x: [((1, 2), 3)], mr.command("cat")), r"\(1, 2\) is not one field"),
        (lambda rows: rows.map(int).map_reduce(mr.command("cat"), total), "ValueError in int, at the record 'a'"),
    ],
)
def test_errors(job, message):
    with pytest.raises(mr.Error, match=message):
        job(mr.from_items(["a"])).collect()

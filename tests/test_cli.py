import json
import os
import pty
import subprocess
import sys

import networkx as nx
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pregel
from pregel.cli.piping import as_polars_spells

MINE = """
import pregel
print("loading")

@pregel.program(value=float)
def scale(v, messages, factor=1.0):
    v.value = (v.value + factor) / v.out_degree
    v.vote_to_halt()
"""


@pytest.fixture
def cli(python):
    return lambda line, **options: python("-m", "pregel", *line.split(), **options)


def test_a_result_as_a_folder_of_parts(python, tmp_path):
    assert python("-m", "pregel", "run", "bfs", "sample:karate", "--param", "source=0", "-o", "hops").returncode == 0
    expected = pregel.algorithms.bfs(pregel.read("sample:karate"), 0).to_dict()
    assert dict(pl.read_parquet(tmp_path / "hops" / "*.parquet").rows()) == expected
    assert "holds an input" in python("-m", "pregel", "run", "degrees", "hops", "-o", "hops").stderr


@given(st.lists(st.floats() | st.none() | st.builds(lambda x, e: x * 10.0**e, st.floats(-9, 9), st.integers(-12, 20))))
def test_few_numbers_are_spelled_as_many_are(numbers):
    written = pl.DataFrame({"x": numbers, "y": numbers}, dict.fromkeys("xy", float)).write_csv(include_header=False)
    assert list(map(as_polars_spells, numbers)) == [line.split(",")[0] for line in written.splitlines()]


@pytest.mark.parametrize("what", ["pagerank", "connected_components", "bfs --param source=2"])
def test_a_small_result_is_piped_as_it_is_written_without_polars(python, write, tmp_path, what):
    command = "-m", "pregel", "run", *what.split(), write("1 2\n2 3\n")
    piped = python("-X", "importtime", *command)
    assert python(*command, "-o", "out.csv").returncode == 0
    assert piped.stdout == (tmp_path / "out.csv").read_text() and " polars\n" not in piped.stderr


def test_a_pipe_gets_all_of_the_result_and_nothing_else(cli):
    done = cli("run pagerank sample:karate --param damping=0.9 --progress")
    ranks = dict(pl.read_csv(done.stdout.encode()).rows())
    assert ranks == pytest.approx(nx.pagerank(nx.karate_club_graph(), 0.9, weight=None, tol=1e-12, max_iter=999))
    assert "Running rank" in done.stderr


def test_a_terminal_gets_a_table_in_which_text_stays_text(write):
    path = write('from,to\n[bold]x,"\x1b[31my"\n')
    reader, terminal = pty.openpty()
    subprocess.run([sys.executable, "-m", "pregel", "run", "pagerank", path], stdout=terminal, check=True)
    shown = os.read(reader, 4096).decode()
    os.close(reader), os.close(terminal)
    assert "[bold]x" in shown and "\\x1b[31my" in shown and "0.649123" in shown


def test_a_text_source_that_looks_like_a_number(cli):
    done = cli("run bfs - --param source=7 --undirected --workers 2", input="007 7\n")
    assert done.stdout == "id,hops\n007,1\n7,0\n"


def test_several_sources(cli):
    done = cli("run bfs - -p source=a -p source=7 -p paths=true --no-header", input="a b\nb c\n7 c\n")
    assert done.stdout == "id,hops,via\n7,0,\na,0,\nb,1,a\nc,1,7\n"


def test_communities_go_to_gephi_and_are_scored(cli, tmp_path):
    assert cli("run leiden sample:florentine --output found.csv --output-graph found.gexf").returncode == 0
    theirs, found = nx.read_gexf(tmp_path / "found.gexf"), dict(pl.read_csv(tmp_path / "found.csv").rows())
    assert dict(theirs.nodes(data="community")) == found
    done = cli("run modularity sample:florentine --param communities=found.csv")
    expected = nx.community.modularity(theirs, nx.utils.groups(found).values())
    assert pl.read_csv(done.stdout.encode())["modularity"].item() == pytest.approx(expected)


def test_a_program_of_ones_own(cli, write):
    write(MINE, "my.py"), write("1 2\n2 1\n2 3\n3 1\n"), write("id,value\n2,5\n", "start.csv")
    done = cli("run my.py:scale edges.txt --param factor=3 --values start.csv --workers 2")
    assert (done.stdout, done.stderr.splitlines()[0]) == ("id,value\n1,3.0\n2,4.0\n3,3.0\n", "loading")


def test_an_error_is_short_and_leaves_an_earlier_output_whole(cli, write, tmp_path, mode):
    write(MINE.replace('print("loading")', ""), "my.py"), write("a Hodor\n"), write("earlier", "out.csv")
    done = cli(f"run my.py:scale edges.txt --output out.csv --workers 2 --mode {mode}")
    assert done.returncode == 1
    assert done.stderr.splitlines()[:2] == [
        "error: ZeroDivisionError in scale, at vertex 'Hodor', superstep 0",
        "  my.py:7 | v.value = (v.value + factor) / v.out_degree",
    ]
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["edges.txt", "my.py", "out.csv"]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("run pagernk edges.csv", 1, "did you mean 'pagerank'"),
        ("run pagerank sample:karat", 1, "unknown sample"),
        ("run pagerank edges.csv --param dampin=1", 1, "unknown parameter 'dampin'"),
        ("run pagerank edges.csv --param damping=high", 1, "must be of type float"),
        ("run bfs edges.csv", 1, "needs the parameter 'source'"),
        ("run pagerank edges.csv --output-graph out.png", 1, "the name must end in .graphml"),
        ("run modularity edges.csv -p communities=edges.csv --plot out.png", 1, "gives only a number"),
        ("run bfs edges.csv --param source=9", 1, "is not a vertex"),
        ("run pagerank edges.csv --output edges.csv", 1, "this is an input"),
        ("run pagerank edges.csv --output out.xyz", 1, "must end in"),
        ("run absent.py:rank edges.csv", 1, "no such file"),
        ("run pagerank edges.csv --param damping", 2, "NAME=VALUE"),
        ("generate rmat --scale 50", 1, "limit"),
        ("generate path --scale 5", 2, "does not apply"),
    ],
)
def test_mistakes(cli, write, line, status, message):
    path = write("1,2\n", "edges.csv")
    done = cli(line)
    assert (done.returncode, done.stdout, path.read_text()) == (status, "", "1,2\n")
    assert message in done.stderr and "Traceback" not in done.stderr


def test_generate_and_info(cli):
    assert cli("generate uniform --vertices 50 --edges 200 --output g.csv.gz").returncode == 0
    facts = json.loads(cli("info g.csv.gz --json").stdout)
    assert (facts["num_edges"], facts["duplicates"], facts["self_loops"]) == (200, 0, 0)
    assert cli("generate path --vertices 3").stdout == "0 1\n1 2\n"


def test_list(cli):
    listed = cli("list").stdout
    assert all(name in listed for name in ("shortest_paths", "sample:les_miserables", "Zachary"))


def test_help_imports_nothing_heavy(python):
    done = python("-X", "importtime", "-m", "pregel", "--help")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and not imported & {"numpy", "polars", "pyarrow", "llvmlite"}

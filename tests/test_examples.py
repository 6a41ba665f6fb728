"""Each example, run as its docstring says, against DuckDB, networkx or the published figures."""

import gzip
import io
from pathlib import Path

import duckdb
import networkx as nx
import polars as pl
import pytest

import mapreduce as mr
import pregel

EXAMPLES = Path(__file__).parent.parent / "examples"
JOINED = "from '{0}/activity.csv' join '{0}/users.csv' using (user_id)"


@pytest.fixture
def job(python):
    def job(name, *arguments, **options):
        done = python("-m", "mapreduce", "run", EXAMPLES / name, *arguments, **options)
        assert done.returncode == 0, done.stderr
        return pl.read_csv(io.StringIO(done.stdout))

    return job


@pytest.fixture
def log(data):
    return data / "logs" / "nasa-1995-08-01.log.gz"


@pytest.fixture
def activity(python, tmp_path):
    assert python(EXAMPLES / "generate_activity.py", "data", "--seed", 3).returncode == 0
    return tmp_path / "data"


def test_the_figures_of_the_log(log):
    table = mr.read_access_log(log).to_polars()
    assert (len(table), table["host"].n_unique(), table["bytes"].sum()) == (20_000, 1656, 321_739_411)
    assert ((table["status"] == 404).sum(), table["bytes"].null_count(), table["url"].null_count()) == (187, 251, 0)


def test_popular_urls_from_standard_input(job, log):
    top = job("popular_urls.py:pipeline", input=gzip.decompress(log.read_bytes()).decode())
    assert (len(top), top.row(0)) == (5, ("/images/NASA-logosmall.gif", 1309))


def test_url_statistics(job, log):
    requests = mr.read_access_log(log).to_polars().to_arrow()
    query = "count(*), sum(bytes), count(*) filter (status >= 400), count(distinct host)"
    expected = duckdb.from_arrow(requests).aggregate(f"url, {query}").order("2 desc, 1").fetchall()
    assert job("url_statistics.py", log, "--workers", 2).rows() == expected


def test_visits(job, log):
    visits = job("visits.py:pipeline", log)
    assert (len(visits), visits["requests"].sum()) == (1942, 20_000)


@pytest.mark.parametrize("name", ["pipeline", "by_hand"])
def test_popularity_by_age(job, activity, name):
    expected = duckdb.sql(f"select url, age // 10 * 10, count(*) {JOINED.format(activity)} group by all order by all")
    assert job(f"popularity_by_age.py:{name}", "data/users.csv", "data/activity.csv").rows() == expected.fetchall()


def test_search_index(python, write):
    write("Red fox", "a.txt"), write("the red, red FOX", "b.txt"), write("red hen", "c.txt")
    python(EXAMPLES / "search_index.py", "build", "index", "a.txt", "b.txt", "c.txt")
    assert python(EXAMPLES / "search_index.py", "query", "index", "fox", "red").stdout.split() == ["b.txt", "a.txt"]


def test_page_influence(python, activity, tmp_path):
    done = python(EXAMPLES / "page_influence.py", "data/users.csv", "data/activity.csv", "out.csv")
    assert done.stderr == ""
    query = f"select referrer, url, count(*) {JOINED.format(activity)} where age >= 18 and referrer != '' group by all"
    graph = nx.DiGraph()
    graph.add_weighted_edges_from(duckdb.sql(query).fetchall())
    assert dict(pl.read_csv(tmp_path / "out.csv").rows()) == pytest.approx(nx.pagerank(graph, tol=1e-14), abs=1e-8)


@pytest.mark.parametrize("sample", ["karate", "davis"])
def test_a_graph_goes_to_a_dataset_and_back(sample):
    graph = pregel.read(f"sample:{sample}", workers=3)
    again = pregel.Graph.from_edges(graph.edges(), directed=False, workers=2)
    assert len(graph.edges().collect()) == graph.num_edges and again.edges().collect() == graph.edges().collect()


def test_the_command_is_a_unix_filter(python, write):
    write(
        "import mapreduce as mr\ndef pipeline(path):\n    return mr.read_text(path).map(lambda s: s[1] + ',')\n", "j.py"
    )
    assert python("-m", "mapreduce", "run", "j.py", input="ab\ncd\n").stdout == "b,\nd,\n"
    done = python("-m", "mapreduce", "run", "j.py", input="ab\nc\n")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("error: IndexError in <lambda>, at the record 'c'\n  j.py:3 | ")

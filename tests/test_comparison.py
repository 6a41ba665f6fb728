"""The MapReduce engines, and `pregel compare`."""

import json
from pathlib import Path

import networkx as nx
import pytest
from hypothesis import given, settings
from strategies import graphs
from test_algorithms import both_graphs

import pregel
from pregel.algorithms import bfs, connected_components, pagerank

ENGINES = ["mapreduce", "dataflow"]


@pytest.mark.parametrize("engine", ENGINES)
@settings(max_examples=12)
@given(graphs(most_vertices=10))
def test_against_networkx(engine, drawn):
    graph, theirs = both_graphs(*drawn)
    ids = drawn[0]
    ranks = nx.pagerank(theirs, 0.3, weight=None, tol=1e-14)
    assert pagerank(graph, 0.3, 1e-7, engine=engine).to_dict() == pytest.approx(ranks, abs=1e-7)
    labels = {id: min(part) for part in nx.connected_components(theirs.to_undirected()) for id in part}
    assert connected_components(graph, engine).to_dict() == labels
    assert bfs(graph, ids[0], engine).to_dict() == dict.fromkeys(ids) | nx.shortest_path_length(theirs, ids[0])


@pytest.mark.parametrize("engine", ENGINES)
def test_the_same_bits_for_any_workers_and_nothing_left(engine, data, tmp_path):
    graph = pregel.read(data / "graphs" / "wiki-Vote.txt.gz")
    first, *others = (pagerank(graph, iterations=3, engine=engine, workers=n, scratch=tmp_path) for n in (0, 3))
    assert all(other.to_dict() == first.to_dict() for other in others)
    assert first.to_dict() == pytest.approx(pagerank(graph, iterations=3).to_dict(), rel=1e-12)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("engine", ENGINES)
def test_limits_and_empty_graphs(engine):
    result = bfs(pregel.Graph.from_edges([(1, 2), (2, 3)]), 1, engine, max_supersteps=2)
    assert (result.to_dict(), result.ending) == ({1: 0, 2: 1, 3: None}, "limit")
    for algorithm in (pagerank, connected_components):
        assert algorithm(pregel.Graph.from_edges([]), engine=engine).to_dict() == {}


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"engine": "spark"}, "engine"), ({"mode": "python"}, "mode="), ({"values": {}}, "values="), ({"source": 7}, "7")],
)
def test_refusals(options, cause):
    with pytest.raises(pregel.InputError, match=cause):
        bfs(pregel.Graph.from_edges([(1, 2)]), **{"source": 1, "engine": "dataflow", **options})


@pytest.mark.parametrize("line", ["pagerank --iterations 4", "connected_components", "bfs -p source=Myriel"])
def test_compare(line, python, tmp_path):
    done = python("-m", "pregel", "compare", *line.split(), "sample:les_miserables", "--json", "--plot", "a.png")
    engines = json.loads(done.stdout)["engines"]
    assert (done.returncode, list(engines)) == (0, ["pregel", "dataflow", "mapreduce", "scipy"])
    assert [name for name, trial in engines.items() if trial["bytes_written"]] == ["mapreduce"]
    assert all(trial["max_difference"] < 1e-15 and trial["seconds"] > 0 for trial in engines.values())
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_a_disagreement_is_an_error(python):
    script = """
import numpy, pregel.cli, pregel.comparison.baseline as baseline
baseline.connected_components = lambda matrix: (numpy.arange(34), [])
pregel.cli.main()
"""
    done = python("-c", script, "compare", "connected_components", "sample:karate")
    assert done.returncode == 1 and "scipy differs" in done.stderr and "peak memory" in done.stdout


def test_the_textbook_form(write, python):
    theirs = nx.gnm_random_graph(30, 60, 1, directed=True)
    theirs.remove_nodes_from(list(nx.isolates(theirs)))
    path = write("\n".join(nx.generate_edgelist(theirs, data=False)))
    done = python(Path(__file__).parent.parent / "examples" / "textbook_pagerank.py", path, 60)
    ranks = {int(page): float(rank) for page, rank in map(str.split, done.stdout.splitlines())}
    best = sorted(nx.pagerank(theirs, tol=1e-12).items(), key=lambda pair: -pair[1])[:10]
    assert ranks == pytest.approx(dict(best), abs=1e-6)


def test_a_long_chain_of_kept_tables():
    graph = pregel.read("sample:florentine")
    ours, jobs = (pregel.algorithms.pagerank(graph, engine=engine).to_dict() for engine in ("pregel", "dataflow"))
    assert jobs == pytest.approx(ours)

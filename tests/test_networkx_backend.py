"""The backend against networkx itself: its own tests, then any graph, then what is declined."""

import copy
import inspect
import json
import os
import pickle
from collections.abc import Iterator
from fractions import Fraction
from importlib import import_module
from pathlib import Path

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from networkx_suite import EXCUSED

from _nx_pregel import FUNCTIONS
from pregel.networkx_backend import should_run

THEIR_TESTS = {
    "link_analysis.": "pagerank hits",
    "centrality.": "degree_centrality eigenvector_centrality katz_centrality betweenness_centrality "
    "closeness_centrality harmonic_centrality",
    "community.": "louvain leiden quality",
    "components.": "connected weakly_connected strongly_connected",
    "shortest_paths.": "generic unweighted weighted",
    "traversal.": "bfs",
    "tree.": "mst",
    "": "cluster core dag",
}


def function(name):
    return next(getattr(module, name) for module in (nx, nx.community, nx.dag) if hasattr(module, name))


def test_networkxs_own_tests_pass_and_reach_every_function(python, tmp_path):
    modules = [f"networkx.algorithms.{at}tests.test_{name}" for at, own in THEIR_TESTS.items() for name in own.split()]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    environment |= {"NETWORKX_TEST_BACKEND": "pregel", "NETWORKX_FALLBACK_TO_NX": "True", "CALLS_FILE": "calls.json"}
    environment["PYTHONPATH"] = str(Path(__file__).parent)
    done = python("-m", "pytest", "-q", "-p", "networkx_suite", "--pyargs", *modules, env=environment, timeout=280)
    assert done.returncode == 0, done.stdout[-10_000:]
    assert f" {len(EXCUSED)} xfailed" in done.stdout.splitlines()[-1]
    assert json.loads((tmp_path / "calls.json").read_text())["answered"].keys() == FUNCTIONS.keys()


@pytest.mark.parametrize("module", sorted({each.module for each in FUNCTIONS.values()}))
def test_the_parameters_are_networkxs(module):
    def listed(function):
        found = inspect.signature(function).parameters.values()
        return [(each.name, each.default) for each in found if each.kind is each.POSITIONAL_OR_KEYWORD]

    for name in (name for name, each in FUNCTIONS.items() if each.module == module and name != "k_corona"):
        ours = getattr(import_module(f"pregel.networkx_backend.{module}"), name)
        assert listed(ours) == listed(function(name)), name


NODES = st.sampled_from([0, 7, -1, "a", "7", (1, 2), frozenset([3]), 2.5, 10**30])
WEIGHTS = st.sampled_from([{}, {"weight": 1}, {"weight": 2}, {"weight": 3}, {"weight": 0.5}])


@st.composite
def graphs(draw):
    graph = draw(st.sampled_from([nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]))()
    graph.add_nodes_from(draw(st.lists(NODES, max_size=3)))
    graph.add_edges_from(draw(st.lists(st.tuples(NODES, NODES, WEIGHTS), max_size=16)))
    return graph


def outcome(name, *arguments, **keywords):
    """Comparable with `==`, and with the kind of each container."""

    def plain(value):
        if isinstance(value, nx.Graph):
            return type(value), list(value), [*value.edges(data=True)]
        if isinstance(value, dict):
            return dict, {key: plain(each) for key, each in value.items()}
        if isinstance(value, Iterator):
            return Iterator, [plain(each) for each in value]
        assert type(value).__module__ == "builtins"
        return pytest.approx(value, abs=1e-9) if isinstance(value, float) else value

    try:
        return plain(function(name)(*arguments, **keywords))
    except (nx.NetworkXException, ZeroDivisionError, KeyError, ValueError) as error:
        return type(error)


WHOLE = """pagerank degree_centrality in_degree_centrality eigenvector_centrality katz_centrality betweenness_centrality
closeness_centrality harmonic_centrality connected_components weakly_connected_components is_connected
number_strongly_connected_components is_strongly_connected triangles clustering average_clustering transitivity
core_number k_core minimum_spanning_tree maximum_spanning_edges is_directed_acyclic_graph all_pairs_dijkstra_path_length
"""
FROM_A_NODE = """single_source_shortest_path_length single_target_shortest_path_length
single_source_dijkstra_path_length single_source_bellman_ford_path_length descendants ancestors closeness_centrality
node_connected_component"""


@settings(max_examples=20)
@given(graphs(), NODES, NODES, st.sampled_from([0, 1, 1.5, 3]))
def test_the_answer_or_the_exception_is_networkxs(graph, one, other, cutoff):
    calls = [(name, (), {}) for name in WHOLE.split()] + [(name, (one,), {}) for name in FROM_A_NODE.split()]
    calls += [(name, (one, cutoff), {}) for name in FROM_A_NODE.split()[:3]]
    calls += [(name, (one, other), {}) for name in ("has_path", "shortest_path_length", "dijkstra_path_length")]
    calls += [("betweenness_centrality", (), {"weight": "weight", "k": min(len(graph), 3), "seed": 1})]
    calls += [("pagerank", (), {"personalization": {one: 1, other: 2}, "max_iter": 12})]
    calls += [("modularity", ([{one}, set(graph) - {one}],), {})]
    for name, arguments, keywords in calls:
        try:
            ours = outcome(name, graph, *arguments, **keywords, backend="pregel")
        except NotImplementedError:
            assert (
                name in ("clustering", "average_clustering", "transitivity", "core_number", "k_core", "modularity")
                or len(graph) < 2
            )
        else:
            assert ours == outcome(name, graph, *arguments, **keywords, backend="networkx"), name


@given(graphs())
def test_paths_are_shortest_and_strong_components_come_after_those_that_they_lead_to(graph):
    for source, paths in nx.all_pairs_dijkstra_path(graph, backend="pregel"):
        lengths = nx.single_source_dijkstra_path_length(graph, source)
        assert [(path[0], path[-1]) for path in paths.values()] == [(source, target) for target in paths]
        for target, length in lengths.items():
            assert paths[target] in list(nx.all_shortest_paths(graph, source, target, "weight")), length
    if graph.is_directed():
        found = list(nx.strongly_connected_components(graph, backend="pregel"))
        assert set(map(frozenset, found)) == set(map(frozenset, nx.strongly_connected_components(graph)))
        assert all(later > earlier for later, earlier in nx.condensation(graph, found).edges)


def test_no_answer_is_stale():
    graph = nx.path_graph(4)
    view = graph.subgraph([0, 1, 3])

    def answers():
        return nx.dijkstra_path_length(graph, 0, 3, backend="pregel"), nx.is_connected(view, backend="pregel")

    assert answers() == (3, False)
    graph[0][1]["weight"] = 5  # which networkx does not notice
    assert answers() == (7, False)
    graph.add_edge(0, 3)
    assert answers() == (1, True)
    for other in (copy.deepcopy(graph), pickle.loads(pickle.dumps(graph))):
        assert nx.dijkstra_path_length(other, 0, 1, backend="pregel") == 3


@pytest.mark.parametrize("weight", [Fraction(1, 3), 2**53 + 1, 10**30, float("nan"), None, "7", -1])
def test_weights_that_would_not_give_networkxs_answer_are_declined(weight):
    graph = nx.DiGraph([(0, 1, {"weight": 1}), (1, 2, {"weight": weight})])
    with pytest.raises(NotImplementedError):
        nx.single_source_dijkstra_path_length(graph, 0, backend="pregel")


def test_only_calls_that_gain_are_taken():
    large, tree = nx.fast_gnp_random_graph(20_000, 5e-4, 1), nx.balanced_tree(2, 15, nx.DiGraph)
    assert should_run("pagerank", (large,), {}) is True
    assert should_run("betweenness_centrality", (), {"G": nx.path_graph(1000)}) is True
    assert should_run("single_source_dijkstra_path_length", (tree, 0), {}) is True
    assert "too small" in should_run("pagerank", (nx.karate_club_graph(),), {})
    assert "whole graph" in should_run("triangles", (large, 5), {})
    assert "few nodes" in should_run("single_source_dijkstra_path_length", (tree, 5000), {})
    assert "converting" in should_run("connected_components", (large,), {})


BY_PRIORITY = """
import sys
import networkx as nx

def loaded(): return "pregel.engine" in sys.modules

assert "pregel" not in sys.modules and "numpy" not in sys.modules and "pregel" in nx.pagerank.backends
small, large = nx.karate_club_graph(), nx.path_graph(600)
nx.betweenness_centrality(small), nx.diameter(small)
assert not loaded() and "numpy" not in sys.modules
assert nx.betweenness_centrality(large, normalized=False)[2] == 2 * 597 and loaded()
assert nx.betweenness_centrality(large, normalized=False, endpoints=True)[0] == 599
"""


def test_by_priority_networkx_runs_what_is_declined_and_imports_nothing_for_it(python):
    done = python("-W", "error", "-c", BY_PRIORITY, env=os.environ | {"NETWORKX_BACKEND_PRIORITY": "pregel"})
    assert (done.returncode, done.stderr) == (0, "")

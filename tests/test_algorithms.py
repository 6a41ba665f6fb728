import math

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import graphs

import pregel
from pregel import Graph
from pregel.algorithms import bfs, connected_components, pagerank, shortest_paths


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("kind", ["directed", "undirected"])
def test_graphalytics(data, kind, mode, workers):
    stem = data / "graphalytics" / f"example-{kind}"
    graph = pregel.read(f"{stem}.e", vertices=f"{stem}.v", directed=kind == "directed", workers=workers)
    source, options = 1 if kind == "directed" else 2, {"mode": mode, "workers": workers}

    def expected(name, convert):
        rows = stem.with_name(f"{stem.name}-{name}").read_text().splitlines()
        return {int(id): convert(value) for id, value in map(str.split, rows)}

    assert bfs(graph, source, **options).to_dict() == expected("BFS", lambda x: int(x) if len(x) < 9 else None)
    assert connected_components(graph, **options).to_dict() == expected("WCC", int)
    assert pagerank(graph, iterations=2, **options).to_dict() == pytest.approx(expected("PR", float), rel=1e-4)
    assert shortest_paths(graph, source, **options).to_dict() == pytest.approx(expected("SSSP", float), rel=1e-4)


def test_wiki_vote(data, mode):
    graph = pregel.read(data / "graphs" / "wiki-Vote.txt.gz", workers=2)
    assert (graph.num_vertices, graph.num_edges) == (7115, 103689)
    assert pagerank(graph, mode=mode, workers=2).top(1) == [(4037, pytest.approx(0.00460717, abs=5e-9))]
    sizes = connected_components(graph, mode=mode, workers=2).to_polars()["component"].value_counts()["count"]
    assert (len(sizes), sizes.max()) == (24, 7066)


@pytest.mark.parametrize(
    ("name", "size", "best", "rank"),
    [
        ("foodweb-baydry.konect", (128, 2137), 57, 0.11659487),
        ("asoiaf-book1-edges.csv", (187, 684), "Eddard-Stark", 0.04552079),
    ],
)
def test_published_edge_lists(data, name, size, best, rank):
    graph = pregel.read(data / "graphs" / name)
    assert (graph.num_vertices, graph.num_edges) == size
    assert pagerank(graph).top(1) == [(best, pytest.approx(rank, abs=5e-9))]


def both_graphs(ids, edges, directed):
    theirs = nx.MultiDiGraph() if directed else nx.MultiGraph()
    theirs.add_nodes_from(ids)
    theirs.add_weighted_edges_from(edges)
    return Graph.from_edges(edges, directed=directed, vertices=ids), theirs


@given(graphs(), st.data())
def test_against_networkx(mode, drawn, data):
    graph, theirs = both_graphs(*drawn)
    ids = drawn[0]
    source = data.draw(st.sampled_from(ids))
    ranks = nx.pagerank(theirs, weight=None, tol=1e-14, max_iter=1000)
    assert pagerank(graph, mode=mode).to_dict() == pytest.approx(ranks, abs=1e-9)
    labels = {id: min(part) for part in nx.connected_components(theirs.to_undirected()) for id in part}
    assert connected_components(graph, mode=mode).to_dict() == labels
    assert bfs(graph, source, mode=mode).to_dict() == dict.fromkeys(ids) | nx.shortest_path_length(theirs, source)
    distances = dict.fromkeys(ids, math.inf) | nx.single_source_dijkstra_path_length(theirs, source)
    assert shortest_paths(graph, source, mode=mode).to_dict() == distances


@given(graphs(weights=st.integers(-2, 9).map(float), most_vertices=12))
def test_negative_weights_against_networkx(mode, drawn):
    graph, theirs = both_graphs(*drawn)
    source = drawn[0][0]
    reachable = theirs.subgraph({source, *nx.descendants(theirs, source)})
    try:
        distances = nx.single_source_bellman_ford_path_length(reachable, source)
    except nx.NetworkXUnbounded:
        with pytest.raises(pregel.InputError, match="negative cycle"):
            shortest_paths(graph, source, mode=mode)
    else:
        assert shortest_paths(graph, source, mode=mode).to_dict() == dict.fromkeys(drawn[0], math.inf) | distances


def test_a_negative_cycle_is_found_without_a_superstep_per_vertex():
    graph = Graph.from_edges([(0, 1, 1), (1, 2, 1), (2, 3, -3), (3, 1, 1)], vertices=range(100_000))
    with pytest.raises(pregel.InputError, match="negative cycle"):
        shortest_paths(graph, 0, max_supersteps=20)


def test_the_tolerance_does_not_grow_with_the_graph():
    graph = Graph.from_edges([(0, 1), (1, 2)], vertices=range(2000))
    assert pagerank(graph).to_dict()[2] == pytest.approx(0.001285, abs=5e-7)


def test_vertices_without_messages_keep_their_share():
    ranks = pagerank(Graph.from_edges([(1, 2), (3, 2)])).to_dict()
    assert ranks[1] == ranks[3] > 0.05
    assert sum(ranks.values()) == pytest.approx(1)


def test_only_a_self_loop():
    assert pagerank(Graph.from_edges([(0, 0)])).to_dict() == {0: pytest.approx(1)}


def test_a_graph_with_no_vertices(mode):
    assert pagerank(Graph.from_edges([]), mode=mode, workers=2).to_dict() == {}


def test_an_undamped_walk_that_cycles_ends_with_a_warning():
    with pytest.warns(UserWarning, match="did not settle"):
        pagerank(Graph.from_edges([(0, 1), (0, 2)], directed=False), damping=1)


@pytest.mark.parametrize("arguments", [{"damping": 1.5}, {"tolerance": 0}, {"iterations": -1}, {"iterations": 2.5}])
def test_bad_arguments(arguments):
    with pytest.raises(pregel.InputError, match=next(iter(arguments))):
        pagerank(Graph.from_edges([(0, 1)]), **arguments)


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("karate", nx.karate_club_graph),
        ("les_miserables", nx.les_miserables_graph),
        ("florentine", nx.florentine_families_graph),
        ("davis", nx.davis_southern_women_graph),
    ],
)
def test_samples_are_the_published_graphs(name, theirs):
    graph = pregel.read(f"sample:{name}")
    assert (graph.ids, graph.num_edges) == (sorted(theirs()), theirs().number_of_edges())
    source = graph.ids[0]
    assert shortest_paths(graph, source).to_dict() == nx.single_source_dijkstra_path_length(theirs(), source)

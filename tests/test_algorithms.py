import math
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import graphs

import pregel
from pregel import Graph
from pregel.algorithms import (
    bfs,
    clustering,
    connected_components,
    core_numbers,
    label_propagation,
    pagerank,
    shortest_paths,
    strongly_connected_components,
    triangles,
)


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.also_on_cluster)])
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
    assert label_propagation(graph, 2, **options).to_dict() == expected("CDLP", int)
    assert clustering(graph, **options).to_dict() == pytest.approx(expected("LCC", float), rel=1e-4)


def test_wiki_vote(data, mode):
    graph = pregel.read(data / "graphs" / "wiki-Vote.txt.gz", workers=2)
    assert (graph.num_vertices, graph.num_edges) == (7115, 103689)
    assert pagerank(graph, mode=mode, workers=2).top(1) == [(4037, pytest.approx(0.00460717, abs=5e-9))]
    sizes = connected_components(graph, mode=mode, workers=2).to_polars()["component"].value_counts()["count"]
    assert (len(sizes), sizes.max()) == (24, 7066)
    sizes = strongly_connected_components(graph, mode=mode, workers=2).to_polars()["component"].value_counts()["count"]
    assert (len(sizes), sizes.max()) == (5816, 1300)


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


def test_a_cycle_whose_decimal_weights_sum_to_zero_is_not_negative(mode):
    graph = Graph.from_edges([(0, 1, 0.1), (1, 2, 0.7), (2, 0, -0.8)])
    assert shortest_paths(graph, 0, mode=mode).to_dict() == {0: 0.0, 1: 0.1, 2: 0.1 + 0.7}
    barely = Graph.from_edges([(0, 1, 0.1), (1, 2, 0.7), (2, 0, -0.8000000001)])
    with pytest.raises(pregel.InputError, match="negative cycle"):
        shortest_paths(barely, 0, mode=mode)


@given(st.lists(st.integers(-5000, 5000), min_size=2, max_size=12))
def test_weights_that_are_differences_of_heights_make_no_negative_cycle(heights):
    pairs = [(a, b) for a in range(len(heights)) for b in range(len(heights)) if a != b]
    graph = Graph.from_edges([(a, b, (heights[b] - heights[a]) / 100) for a, b in pairs])
    expected = {id: (height - heights[0]) / 100 for id, height in enumerate(heights)}
    assert shortest_paths(graph, 0).to_dict() == pytest.approx(expected, abs=1e-9)


def test_an_algorithm_is_not_taken_for_a_program():
    with pytest.raises(pregel.Error, match=r"algorithms.pagerank\(graph"):
        pregel.run(pagerank, Graph.from_edges([(0, 1)]))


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


IN_STEPS = {"max_supersteps": 10**9}  # which keeps one vertex from doing all the work


@given(graphs(), st.sampled_from([0, 3]), st.sampled_from([{}, IN_STEPS]))
def test_structure_against_networkx(mode, drawn, workers, method):
    (graph, theirs), options = both_graphs(*drawn), {"mode": mode, "workers": workers} | method
    arcs, simple = nx.DiGraph(theirs), nx.Graph(theirs)
    for each in (arcs, simple):
        each.remove_edges_from(list(nx.selfloop_edges(each)))
    labels = {id: min(part) for part in nx.strongly_connected_components(arcs) for id in part}
    assert strongly_connected_components(graph, **options).to_dict() == labels
    assert triangles(graph, **options).to_dict() == nx.triangles(simple)
    shares = {id: nx.density(arcs.subgraph(simple[id])) for id in simple}
    assert clustering(graph, **options).to_dict() == pytest.approx(shares)
    for each in (graph, Graph.from_networkx(simple)):
        assert core_numbers(each, **options).to_dict() == nx.core_number(simple)


@given(graphs(), st.integers(0, 4))
def test_label_propagation_against_plain_python(mode, drawn, iterations):
    ids, edges, directed = drawn
    arcs, labels = (
        [(a, b) for a, b, _ in edges] + [(b, a) for a, b, _ in edges if directed or a != b],
        dict(zip(ids, ids, strict=True)),
    )
    for _ in range(iterations):
        votes = {id: Counter(labels[a] for a, b in arcs if b == id) or Counter([labels[id]]) for id in ids}
        labels = {id: max(sorted(own), key=own.get) for id, own in votes.items()}
    assert label_propagation(both_graphs(*drawn)[0], iterations, mode=mode).to_dict() == labels


def test_labels_that_swap_for_ever():
    with pytest.warns(UserWarning, match="oscillate"):
        assert label_propagation(Graph.from_edges([(1, 2)], directed=False)).supersteps == 3


def test_a_long_chain_of_components_takes_few_rounds():
    edges = [edge for at in range(0, 600, 2) for edge in ((at, at + 1), (at + 1, at), (at + 1, at + 2))]
    result = strongly_connected_components(Graph.from_edges(edges), **IN_STEPS)
    assert result.to_dict() == {id: id & ~1 for id in range(601)} and result.supersteps < 3000


@given(st.integers(0, 2**32), st.integers(2, 120), st.floats(0.5, 25), st.floats(0, 0.3), st.sampled_from([0, 2]))
def test_strong_components_of_sparse_and_dense_graphs(mode, seed, size, degree, backward, workers):
    """Most edges lead to a lower vertex, so that a dense graph too has many components."""
    rng = np.random.default_rng(seed)
    ends = np.sort(rng.integers(0, size, (int(size * degree), 2)))
    edges = rng.permutation(size)[np.where(rng.random((len(ends), 1)) < backward**2, ends, ends[:, ::-1])].tolist()
    labels = {id: min(part) for part in nx.strongly_connected_components(nx.DiGraph(edges)) for id in part}
    result = strongly_connected_components(Graph.from_edges(list(map(tuple, edges))), mode=mode, workers=workers)
    assert result.to_dict() == labels and result.supersteps < 2 * size + 30


def test_one_component_as_deep_as_the_graph():
    ring = Graph.from_edges(np.column_stack([np.arange(300_000), np.roll(np.arange(300_000), 1)]))
    assert strongly_connected_components(ring, workers=2).to_polars()["component"].max() == 0
    assert (core_numbers(ring, workers=2).to_numpy() == 2).all()


@pytest.mark.parametrize("algorithm", [core_numbers, strongly_connected_components])
def test_a_checkpoint_is_finished_by_the_method_that_began_it(algorithm, tmp_path):
    graph = Graph.from_networkx(nx.gnm_random_graph(60, 150, 1, directed=True))
    expected = algorithm(graph).to_dict()
    assert algorithm(graph, max_supersteps=2, checkpoint=tmp_path / "steps").ending == "limit"
    resumed = algorithm(graph, checkpoint=tmp_path / "steps")
    assert (resumed.resumed_from, resumed.to_dict()) == (2, expected)
    first = algorithm(graph, checkpoint=tmp_path / "alone")
    again = algorithm(graph, checkpoint=tmp_path / "alone", **IN_STEPS)
    assert (again.resumed_from, again.to_dict()) == (first.supersteps, expected)


@pytest.mark.parametrize("how", [{"mode": "compiled"}, {"mode": "python"}, {"engine": "dataflow"}])
@settings(max_examples=15)
@given(graphs(), st.booleans(), st.data())
def test_weighted_and_personalised_pagerank(how, drawn, weighted, data):
    graph, theirs = both_graphs(*drawn)
    shares = data.draw(st.none() | st.dictionaries(st.sampled_from(drawn[0]), st.integers(1, 5), min_size=1))
    ranks = nx.pagerank(theirs, 0.2, shares, weight="weight" if weighted else None, tol=1e-14)
    ours = pagerank(graph, 0.2, weighted=weighted, personalization=shares, **how)
    assert ours.to_dict() == pytest.approx(ranks, abs=1e-9)


def test_sinks_and_repeats_under_a_bias():
    assert pagerank(Graph.from_edges([(1, 2)]), personalization={2: 1}).to_dict() == pytest.approx({1: 0, 2: 1})
    ranks = pagerank(Graph.from_edges([("a", "b", 1), ("a", "b", 2), ("a", "c", 3)]), weighted=True).to_dict()
    assert ranks["b"] == pytest.approx(ranks["c"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"personalization": {9: 1}}, "personalization: 9 is not a vertex"),
        ({"personalization": {}}, "names no vertex"),
        ({"personalization": {1: 0}}, "sum to zero"),
        ({"personalization": {1: -1, 2: 2}}, "share of 1 is -1"),
        ({"weighted": True}, "from 2 to 3 has -2"),
    ],
)
def test_bad_biases(options, message):
    with pytest.raises(pregel.InputError, match=message):
        pagerank(Graph.from_edges([(1, 2, 1), (2, 3, -2)]), **options)


@pytest.mark.parametrize("name", sorted({*pregel.algorithms.__all__} - {"modularity"}))
def test_every_algorithm_on_the_command_line(python, write, name):
    source = ["--param", "source=0"] * (name in ("bfs", "shortest_paths"))
    source += ["--undirected"] * (name == "eigenvector")
    done = python("-m", "pregel", "run", name, write("0 1\n0 2\n1 3\n"), "--mode", "python", *source)
    assert [line[:2] for line in done.stdout.splitlines()] == ["id", "0,", "1,", "2,", "3,"], done.stderr


def test_cores_of_meshes_and_paths_beside_a_dense_part():
    parts = nx.path_graph(3000), nx.grid_2d_graph(30, 40), nx.powerlaw_cluster_graph(500, 9, 0.5, 1), nx.empty_graph(2)
    theirs = nx.disjoint_union_all([*parts, *map(nx.complete_graph, (4, 5, 30))])
    result = core_numbers(Graph.from_networkx(theirs), **IN_STEPS)
    assert result.to_dict() == nx.core_number(theirs) == core_numbers(Graph.from_networkx(theirs)).to_dict()
    assert sum(step.active for step in result.steps) < 60 * len(theirs)
    apart = nx.disjoint_union(nx.empty_graph(1), nx.complete_graph(9))
    assert core_numbers(Graph.from_networkx(apart), **IN_STEPS).to_dict() == nx.core_number(apart)

"""Centralities, communities, similarity, routes, walks and vectors, against networkx, igraph and NumPy.

Odd little graphs run in Python mode, which needs no compiling for each kind of graph. The public ones run compiled.
"""

import ast
import collections
import functools
import itertools
import math
import random
import shutil

import igraph
import networkx as nx
import numpy as np
import polars as pl
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import graphs

import pregel
from pregel import Graph, algorithms

IN_PYTHON = {"mode": "python"}
LENGTHS = st.integers(1, 4).map(float)


def both(drawn):
    ids, edges, directed = drawn
    theirs = nx.MultiDiGraph() if directed else nx.MultiGraph()
    theirs.add_nodes_from(ids)
    theirs.add_weighted_edges_from(edges)
    return Graph.from_edges(edges, directed=directed, vertices=ids), theirs


def merged(theirs, weighted):
    """With one edge for all that are parallel."""
    simple = nx.create_empty_copy(nx.DiGraph(theirs) if theirs.is_directed() else nx.Graph(theirs))
    for a, b, weight in theirs.edges(data="weight", default=1):
        simple.add_edge(a, b, weight=simple.get_edge_data(a, b, {"weight": 0})["weight"] + (weight if weighted else 1))
    return simple


def near(expected):
    return None if expected is None else pytest.approx(expected, rel=1e-7, abs=1e-9)


def members(result):
    groups = collections.defaultdict(set)
    for id, label in result.to_dict().items():
        groups[label].add(id)
    assert all(label == min(group) for label, group in groups.items())
    return list(groups.values())


def check_degrees(ours, theirs, weighted, **options):
    weight, directed = "weight" if weighted else None, theirs.is_directed()
    views = (theirs.in_degree, theirs.out_degree) if directed else (theirs.degree, theirs.degree)
    found = algorithms.degrees(ours, weighted, **options).to_dict()
    assert found == {id: near(tuple(view(id, weight=weight) for view in views)) for id in theirs}


def check_distances(ours, theirs, weighted, **options):
    weight = "weight" if weighted else None
    for normalized in (True, False):
        found = algorithms.betweenness(ours, weighted, normalized, **options).to_dict()
        assert found == near(nx.betweenness_centrality(theirs, normalized=normalized, weight=weight))
    assert algorithms.closeness(ours, weighted, **options).to_dict() == near(
        nx.closeness_centrality(theirs, None, weight)
    )
    assert algorithms.harmonic(ours, weighted, **options).to_dict() == near(
        nx.harmonic_centrality(theirs, None, weight)
    )


def check_spectra(ours, theirs, weighted, **options):
    simple = merged(theirs, weighted)
    alpha = 0.5 / max(1, *dict(simple.degree(weight="weight")).values())
    for name, arguments in (("eigenvector", {}), ("katz", {"alpha": alpha, "beta": 2}), ("katz", {})):
        run = functools.partial(getattr(algorithms, name), ours, weighted=weighted, **arguments, **options)
        try:
            expected = getattr(nx, f"{name}_centrality")(simple, weight="weight", **arguments)
        except (nx.PowerIterationFailedConvergence, OverflowError):
            with pytest.raises(pregel.InputError, match="did not converge"):
                run()
        else:
            assert run().to_dict() == near(expected)
    matrix = nx.to_numpy_array(simple, ours.ids)
    values, vectors = np.linalg.eigh(matrix.T @ matrix)
    first = vectors[:, values > values[-1] * (1 - 1e-9)]
    authority, found = first @ first.sum(axis=0), algorithms.hits(ours, weighted, **options).to_numpy()
    for name, scores in (("authority", authority), ("hub", matrix @ authority)):
        assert found[name] == pytest.approx(scores / (scores.sum() or 1), abs=1e-7)


def check_similarity(ours, theirs, k, **options):
    simple = nx.DiGraph(theirs)
    simple.remove_edges_from(list(nx.selfloop_edges(simple)))
    out = {id: set(simple[id]) for id in simple}
    scores = {
        "jaccard": lambda a, b: len(a & b) / len(a | b),
        "cosine": lambda a, b: len(a & b) / math.sqrt(len(a) * len(b)),
        "overlap": lambda a, b: len(a & b) / min(len(a), len(b)),
        "common": lambda a, b: len(a & b),
        "adamic_adar": lambda a, b: sum([0.0, *(1 / math.log(simple.in_degree(c)) for c in sorted(a & b))]),
    }
    for metric, score in scores.items():
        for id, found in algorithms.similarity(ours, k, metric, **options).to_dict().items():
            pairs = [(other, score(out[id], own)) for other, own in out.items() if other != id and own & out[id]]
            best = sorted(pairs, key=lambda pair: (-pair[1], pair[0]))[:k]
            assert [pair.score for pair in found] == near([score for _, score in best])
            assert metric == "adamic_adar" or [pair.id for pair in found] == [other for other, _ in best]


def check_routes(ours, theirs, sources, **options):
    for search, weight, nowhere in (
        (algorithms.bfs, lambda *_: 1, None),
        (algorithms.shortest_paths, "weight", math.inf),
    ):
        lengths = nx.multi_source_dijkstra_path_length(theirs, sources, weight=weight)
        expected, routes = {id: lengths.get(id, nowhere) for id in theirs}, search(ours, sources, paths=True, **options)
        assert search(ours, sources, **options).to_dict() == {id: near(each) for id, each in expected.items()}
        for id, (length, via) in routes.to_dict().items():
            path = routes.path(id)
            assert length == near(expected[id]) and (path is None) == (id not in lengths)
            assert via == (path[-2] if path and path[1:] else None)
            if path:
                assert (path[0] in sources, path[-1], nx.is_path(theirs, path)) == (True, id, True)
                assert length == near(len(path) - 1 if nowhere is None else nx.path_weight(theirs, path, "weight"))


def check_forest(ours, theirs, **options):
    undirected, result = nx.MultiGraph(), algorithms.spanning_forest(ours, **options)
    undirected.add_nodes_from(theirs)
    undirected.add_weighted_edges_from(theirs.edges(data="weight"))
    forest, best = result.graph.to_networkx(), nx.minimum_spanning_tree(undirected)
    assert (len(forest), forest.size(), forest.size("weight")) == near((len(best), best.size(), best.size("weight")))
    assert all(undirected.has_edge(*edge) for edge in forest.edges())
    assert members(result) == list(nx.connected_components(forest)) == sorted(nx.connected_components(best), key=min)


def check_communities(ours, theirs, weighted, **options):
    """Gives the modularity of Louvain's and of Leiden's."""
    undirected, weight, scores = nx.MultiGraph(), "weight" if weighted else None, []
    undirected.add_nodes_from(theirs)
    undirected.add_weighted_edges_from(theirs.edges(data="weight"))
    for method in (algorithms.louvain, algorithms.leiden):
        result = method(ours, weighted, **options)
        groups, found = members(result), algorithms.modularity(ours, result, weighted, 0.7, **options)
        assert result.graph is ours
        assert found == near(nx.community.modularity(theirs, groups, weight, 0.7) if theirs.size() else 0)
        scores.append(nx.community.modularity(undirected, groups, weight) if theirs.size() else 0)
    assert all(nx.is_connected(undirected.subgraph(group)) for group in groups)
    return scores


@given(graphs(LENGTHS, 12), st.booleans())
def test_scores_on_any_graph(drawn, weighted):
    for check in (check_degrees, check_distances, check_spectra):
        check(*both(drawn), weighted, **IN_PYTHON)


@settings(max_examples=15)
@given(graphs(LENGTHS, 12), st.booleans(), st.integers(1, 4))
def test_communities_and_similarity_on_any_graph(drawn, weighted, k):
    check_communities(*both(drawn), weighted, **IN_PYTHON)
    check_similarity(*both(drawn), k, **IN_PYTHON)


@given(graphs(st.integers(0, 3).map(float), 12), st.integers(1, 3))
def test_routes_and_forests_on_any_graph(drawn, count):
    check_routes(*both(drawn), drawn[0][-count:], **IN_PYTHON)
    check_forest(*both(drawn), **IN_PYTHON)


@pytest.mark.parametrize("name", ["lesmis.graph", "foodweb-baydry.konect"])
def test_the_public_graphs(data, name):
    ours = pregel.read(data / "graphs" / name)
    theirs, options = ours.to_networkx(), {"mode": "compiled"}
    for weighted, check in itertools.product((False, True), (check_degrees, check_distances, check_spectra)):
        check(ours, theirs, weighted, **options)
    check_similarity(ours, theirs, 5, **options)
    check_routes(ours, theirs, ours.ids[:2], **options)
    check_forest(ours, theirs, **options)


@pytest.mark.parametrize(
    "name", ["lesmis.graph", "wiki-Vote.txt.gz", "power.graph", "asoiaf-book1-edges.csv", "chesapeake.mtx"]
)
def test_leiden_is_as_good_as_igraphs(data, name):
    read = pregel.read(data / "graphs" / name)
    theirs = nx.convert_node_labels_to_integers(read.to_networkx())
    nx.set_edge_attributes(theirs, {edge: 1.0 for edge in theirs.edges if "weight" not in theirs.edges[edge]}, "weight")
    peer = igraph.Graph(
        len(theirs), list(theirs.edges()), edge_attrs={"weight": [w for *_, w in theirs.edges(data="weight")]}
    )
    random.seed(0)
    best = np.median([peer.modularity(peer.community_leiden("modularity", "weight"), "weight") for _ in range(5)])
    louvain, leiden = check_communities(Graph.from_networkx(theirs), theirs, True, mode="compiled")
    assert leiden > best - 0.01 and louvain > best - 0.03


def test_resolution_sets_the_size_of_communities():
    ring = Graph.from_networkx(nx.ring_of_cliques(8, 5))
    counts = [len(members(algorithms.leiden(ring, resolution=each, **IN_PYTHON))) for each in (0.001, 1, 100)]
    assert counts == [1, 8, 40]


@given(graphs(most_vertices=12), st.booleans())
def test_topological_levels_or_a_cycle(drawn, acyclic):
    ids, edges, _ = drawn
    ours, theirs = both((ids, [edge for edge in edges if edge[0] > edge[1] or not acyclic], True))
    if nx.is_directed_acyclic_graph(theirs):
        levels = {id: level for level, ids in enumerate(nx.topological_generations(theirs)) for id in ids}
        assert algorithms.topological_order(ours, **IN_PYTHON).to_dict() == levels
    else:
        with pytest.raises(pregel.InputError, match="cycle: ") as raised:
            algorithms.topological_order(ours, **IN_PYTHON)
        cycle = list(map(ast.literal_eval, str(raised.value).partition("cycle: ")[2].split(" → ")))
        assert len(cycle) > 1 and cycle[0] == cycle[-1] and nx.is_path(theirs, cycle)


def test_paths_with_negative_weights_and_a_source_behind_another():
    graph = Graph.from_edges([(1, 2, -2), (2, 3, 0), (3, 2, 0), (3, 4, 1), (1, 4, 0), (5, 1, 1)])
    routes = algorithms.shortest_paths(graph, [1, 2], paths=True, **IN_PYTHON)
    assert routes.to_polars().rows() == [(1, 0, None), (2, -2, 1), (3, -2, 2), (4, -1, 3), (5, math.inf, None)]
    assert routes.path(4) == [1, 2, 3, 4]
    assert algorithms.bfs(graph, 2, paths=True, **IN_PYTHON).top(9, "hops") == [
        (4, (2, 3)),
        (3, (1, 2)),
        (2, (0, None)),
    ]
    with pytest.raises(pregel.InputError, match="paths=True"):
        algorithms.bfs(graph, 1).path(2)


@pytest.mark.parametrize("weights", [1, 3, 10**6])
def test_a_forest_of_many_rounds_and_ties(weights):
    theirs, rng = nx.gnm_random_graph(3000, 4000, seed=weights), random.Random(0)
    nx.set_edge_attributes(theirs, {edge: float(rng.randrange(weights)) for edge in theirs.edges}, "weight")
    check_forest(Graph.from_networkx(theirs), theirs, workers=2, mode="compiled")


def test_a_forest_keeps_the_attributes():
    edges = pl.DataFrame({"source": [2, 1, 1, 2], "target": [1, 2, 3, 3], "weight": [1, 2, 9, 3], "name": [*"abcd"]})
    vertices = pl.DataFrame({"id": [1, 2, 3, 4], "town": [*"wxyz"]})
    for of_edges in (True, False):
        graph = Graph.from_edges(edges, vertices=vertices, edge_attributes=of_edges or None, vertex_attributes=True)
        forest = algorithms.spanning_forest(graph, **IN_PYTHON).graph
        assert forest.edges().to_polars().rows() == [row[: 3 + of_edges] for row in [(1, 2, 1, "a"), (2, 3, 3, "d")]]
        assert forest.vertices().to_polars().equals(vertices)


def test_betweenness_from_samples_and_with_more_paths_than_a_float_can_count():
    theirs = nx.les_miserables_graph()
    sample = random.Random(1).sample(list(theirs), 20)
    found = algorithms.betweenness(Graph.from_networkx(theirs), samples=sample, **IN_PYTHON).to_dict()
    assert found == near(nx.betweenness_centrality(theirs, 20, seed=1))
    first, second = (
        algorithms.betweenness(Graph.from_networkx(theirs), samples=30, seed=seed, **IN_PYTHON) for seed in (0, 1)
    )
    assert first.top(1)[0][0] == second.top(1)[0][0] == "Valjean" and first.top(1) != second.top(1)
    diamonds = [edge for at in range(0, 3300, 3) for side in (1, 2) for edge in [(at, at + side), (at + side, at + 3)]]
    found = algorithms.betweenness(Graph.from_edges(diamonds), normalized=False, samples=[0], **IN_PYTHON).to_dict()
    assert (found[3] / 3300, found[4] / 3300) == near((3297, 3295 / 2))


def test_hyperball_is_near_the_exact_answer(data):
    graph = pregel.read(data / "graphs" / "power.graph")
    peer = igraph.Graph.from_networkx(graph.to_networkx())
    exact = np.array(peer.harmonic_centrality(normalized=False))
    errors = algorithms.harmonic(graph, approximate=True, mode="compiled").to_numpy() / exact - 1
    assert np.sqrt((errors**2).mean()) < 0.1
    few = algorithms.harmonic(Graph.from_edges([(1, 2), (2, 3)]), approximate=True, **IN_PYTHON).to_dict()
    assert few == pytest.approx({1: 0, 2: 1, 3: 1.5}, rel=0.02)


@pytest.mark.parametrize(("p", "q", "weighted"), [(1, 1, False), (1, 1, True), (0.25, 3, True), (1e6, 1e-3, False)])
def test_walks_make_each_transition_as_often_as_they_should(p, q, weighted):
    edges = [
        (0, 1, 1),
        (0, 2, 5),
        (1, 2, 2),
        (1, 0, 3),
        (2, 3, 1),
        (2, 0, 1),
        (2, 1, 4),
        (2, 1, 1),
        (3, 3, 1),
        (3, 0, 2),
        (3, 4, 0.2),
        (1, 4, 0),
    ]
    walks = algorithms.random_walks(Graph.from_edges(edges), 20, 2000, p, q, weighted, mode="compiled").to_dict()
    assert all(walk[0] == id and (len(walk) == 20 or walk[-1] == 4) for id, own in walks.items() for walk in own)
    assert {len(own) for own in walks.values()} == {2000}
    counts, pairs = collections.defaultdict(collections.Counter), {edge[:2] for edge in edges}
    for walk in itertools.chain(*walks.values()):
        for before, here, after in zip([None, *walk], walk, walk[1:], strict=False):
            counts[before, here][after] += 1
    for (before, here), seen in counts.items():
        worth = collections.Counter()
        for _, after, weight in (edge for edge in edges if edge[0] == here):
            bias = 1 if before is None else 1 / p if after == before else 1 if (before, after) in pairs else 1 / q
            worth[after] += bias * (weight if weighted else 1)
        for after in worth.keys() | seen.keys():
            assert scipy.stats.binomtest(seen[after], seen.total(), worth[after] / worth.total()).pvalue > 1e-4


def test_embeddings_are_fastrp_and_tell_groups_apart():
    theirs = nx.planted_partition_graph(3, 40, 0.3, 0.02, seed=1)
    theirs.add_node(120)
    found = algorithms.embeddings(Graph.from_networkx(theirs), 64, mode="compiled").to_numpy()
    assert found.dtype == np.float32 and not found[120].any()
    in_python = algorithms.embeddings(Graph.from_networkx(theirs), 64, **IN_PYTHON).to_numpy()
    assert found == pytest.approx(in_python, abs=1e-5)
    first = algorithms.embeddings(Graph.from_networkx(theirs), 64, watch=theirs, max_supersteps=1, **IN_PYTHON).trace
    rounds, matrix = [np.array([visit.sent[0][1] for visit in first[:120]])], nx.to_numpy_array(theirs)[:120, :120]
    for _ in range(3):
        rounds.append((summed := matrix @ rounds[-1]) / np.linalg.norm(summed, axis=1, keepdims=True))
    assert found[:120] == pytest.approx(rounds[2] + rounds[3], abs=1e-5)
    directions = found[:120] / np.linalg.norm(found[:120], axis=1, keepdims=True)
    assert ((directions @ directions.T - np.eye(120)).argmax(axis=1) // 40 == np.arange(120) // 40).all()


def test_als_recovers_a_planted_matrix():
    rng = np.random.default_rng(0)
    planted = rng.normal(size=(120, 3)) @ rng.normal(size=(3, 80))
    users, items = np.nonzero(known := rng.random(planted.shape) < 0.3)
    ratings = pl.DataFrame({"source": users, "target": 120 + items, "weight": planted[known]})
    graph = Graph.from_edges(ratings, vertices=range(201))
    result = algorithms.als(graph, 3, 30, 1e-6, mode="compiled")
    factors = result.to_numpy()
    assert np.abs(factors[:120] @ factors[120:200].T - planted)[~known].max() < 1e-3
    assert result.graph is graph and not factors[200].any()
    factors = algorithms.als(graph, 3, 2, 0.5, **IN_PYTHON).to_numpy()  # users go last, so theirs are at the optimum
    errors = (factors[:120] @ factors[120:200].T - planted) * known
    assert errors @ factors[120:200] + 0.5 * known.sum(axis=1)[:, None] * factors[:120] == pytest.approx(0, abs=1e-9)


NEW = {
    "als": {"rank": 2, "iterations": 2},
    "betweenness": {"weighted": True},
    "closeness": {},
    "degrees": {"weighted": True},
    "eigenvector": {"tolerance": 1e-3},
    "embeddings": {"dimensions": 4},
    "harmonic": {"approximate": True},
    "hits": {},
    "katz": {"alpha": 0.01},
    "leiden": {"weighted": True},
    "louvain": {},
    "random_walks": {"length": 5, "q": 2},
    "similarity": {},
    "spanning_forest": {},
    "topological_order": {},
}


@pytest.mark.parametrize("ids", [[], ["alone"]])
def test_one_vertex_and_none(ids):
    graph = Graph.from_edges([], vertices=ids)
    for name, arguments in NEW.items():
        found = getattr(algorithms, name)(graph, **arguments, **IN_PYTHON)
        assert list(found.to_dict()) == found.to_polars()["id"].to_list() == ids
    assert algorithms.modularity(graph, dict.fromkeys(ids, 0), **IN_PYTHON) == 0


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.also_on_cluster] * (name in ("betweenness", "leiden"))) for name in NEW],
)
def test_the_same_bits_at_any_worker_count_and_from_a_checkpoint(tmp_path, name):
    rng, run = np.random.default_rng(0), functools.partial(getattr(algorithms, name), **NEW[name], seed=3)
    ends = {"source": rng.integers(150, size=900), "target": 150 + rng.integers(1, 13, 900) ** 2}
    graph = Graph.from_edges(pl.DataFrame(ends | {"weight": rng.random(900)}), directed=name == "topological_order")
    alone, shared = run(graph, workers=0), run(graph, workers=3, checkpoint=tmp_path, checkpoint_every=5, watch=[151])
    assert alone.to_polars().equals(shared.to_polars()) and alone.supersteps == shared.supersteps
    assert shared.mode == "compiled" and {visit.id for visit in shared.trace} == {151}
    for folder in sorted(tmp_path.glob("**/superstep-*"))[-1:]:
        shutil.rmtree(folder)
    assert run(graph, workers=2, checkpoint=tmp_path).to_polars().equals(alone.to_polars())


def test_what_may_take_hours_says_so_first():
    path = Graph.from_edges(np.arange(1_000_001).repeat(2)[1:-1].reshape(-1, 2))
    for name, cheaper in (("betweenness", "samples="), ("closeness", "approximate="), ("harmonic", "approximate=")):
        with pytest.raises(UserWarning, match=f"{name} may take about .* hours.*{cheaper}"):
            getattr(algorithms, name)(path, workers=2)


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("betweenness", {"weighted": True}, "above 0, and the edge from 2 to 3 has -1"),
        ("betweenness", {"samples": 0}, "samples must be a whole number"),
        ("betweenness", {"samples": [9]}, "the sample, 9, is not a vertex"),
        ("closeness", {"weighted": True}, "not negative"),
        ("harmonic", {"weighted": True, "approximate": True}, "cannot be weighted"),
        ("leiden", {"max_supersteps": 3}, "cannot take max_supersteps"),
        ("louvain", {"resolution": math.nan}, "resolution must be"),
        ("hits", {"values": {}}, "its own starting values"),
        ("modularity", {"communities": {1: 0, 3: 0}}, "vertex 2 has none"),
        ("modularity", {"communities": {1: 0, 2: 0, 9: 0}}, "communities: 9 is not a vertex"),
        ("similarity", {"metric": "dice"}, "adamic_adar"),
        ("random_walks", {"p": 0}, "p must be a number above 0"),
        ("bfs", {"source": []}, "at least one source"),
        ("bfs", {"source": 1, "paths": True, "engine": "dataflow"}, 'need engine="pregel"'),
        ("als", {}, "2 and 3 are joined"),
    ],
)
def test_refusals_name_the_cause(name, arguments, cause):
    with pytest.raises(pregel.InputError, match=cause):
        getattr(algorithms, name)(Graph.from_edges([(1, 2, 1), (2, 3, -1), (3, 1, 1)]), **arguments, **IN_PYTHON)

"""`best_first=True`: the same answers with less work, and the same supersteps everywhere."""

import math
import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csgraph
from strategies import graphs

import pregel
from pregel.algorithms import connected_components, shortest_paths


def search(v, messages, source: pregel.Id):
    if v.superstep == 0:
        v.value = math.inf
    best = 0.0 if v.superstep == 0 and v.id == source else min(messages, default=math.inf)
    if best < v.value:
        v.value = best
        for edge in v.out_edges:
            v.send(edge.target, best + edge.weight)
    v.vote_to_halt()


def spread(v, messages):
    best = max(messages, default=v.id)
    if v.superstep == 0 or best > v.value:
        v.value = best
        v.send_to_neighbors(best, direction="both")
    v.vote_to_halt()


nearest = pregel.program(value=float, combine="min", best_first=True)(search)
largest = pregel.program(value=pregel.Id, combine="max", best_first=True)(spread)


def outcome(result):
    return result.to_dict(), result.ending, [(step.active, step.messages) for step in result.steps]


def holey_grid(side, shuffled=False):
    rng, grid = np.random.default_rng(0), nx.convert_node_labels_to_integers(nx.grid_2d_graph(side, side))
    names = rng.permutation(len(grid)) if shuffled else np.arange(len(grid))
    edges = [(names[a], names[b], rng.integers(1, 256)) for a, b in grid.edges if rng.random() > 0.2]
    return pregel.Graph.from_edges(edges, directed=False, vertices=names)


@given(graphs(), st.sampled_from([0, 2, 3]), st.sampled_from(["compiled", "python"]))
@pytest.mark.also_on_cluster
def test_the_answers_are_networkxs_and_the_supersteps_are_the_same_everywhere(drawn, workers, mode):
    ids, edges, directed = drawn
    graph = pregel.Graph.from_edges(edges, directed=directed, vertices=ids)
    theirs = nx.MultiDiGraph() if directed else nx.MultiGraph()
    theirs.add_nodes_from(ids)
    theirs.add_weighted_edges_from(edges)
    distances = dict.fromkeys(ids, math.inf) | nx.single_source_dijkstra_path_length(theirs, ids[0])
    labels = {id: max(part) for part in nx.connected_components(theirs.to_undirected()) for id in part}
    for program, params, expected in ((nearest, {"source": ids[0]}, distances), (largest, {}, labels)):
        result = pregel.run(program, graph, params=params, workers=workers, mode=mode)
        assert result.to_dict() == expected
        assert outcome(result) == outcome(pregel.run(program, graph, params=params, workers=0, mode="compiled"))


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_vertex_runs_only_a_few_times(shuffled):
    graph = holey_grid(150, shuffled)
    source, matrix = graph.ids[11_325], graph.to_scipy()
    paths, parts = shortest_paths(graph, source, workers=2), pregel.run(largest, graph, workers=2)
    assert list(paths.to_dict().values()) == csgraph.dijkstra(matrix, indices=source).tolist()
    assert len(set(parts.to_dict().values())) == csgraph.connected_components(matrix)[0]
    for result in (paths, parts, connected_components(graph)):
        assert sum(step.active for step in result.steps) < 4 * graph.num_vertices
    assert outcome(paths) == outcome(shortest_paths(graph, source, workers=0))


def test_a_vertex_is_woken_only_by_a_better_message(mode):
    @pregel.program(value=int, combine="min", best_first=True)
    def relay(v, messages):
        if v.id == 0 and v.superstep < 6:
            v.send(1, (5, 5, 7, 3, 4, 2**63 - 1)[v.superstep])
            v.send(2, 2**63 - 1)
        else:
            v.vote_to_halt()

    result = pregel.run(relay, pregel.Graph.from_edges([(0, 1), (1, 2)]), mode=mode, watch=[1, 2])
    received = [(visit.id, *visit.received) for visit in result.trace if visit.received]
    assert sorted(received, key=lambda pair: pair[0]) == [(1, 5), (1, 3), (2, 2**63 - 1)]


def test_infinities_and_nans_are_delivered(mode):
    @pregel.program(value=float, combine="min", best_first=True)
    def tell(v, messages):
        v.value = messages[0] if messages else 0.5
        if v.superstep == 0:
            v.send(v.id, (math.inf, -math.inf, math.nan, 1.0)[v.id])
        v.vote_to_halt()

    values = pregel.run(tell, pregel.Graph.from_edges([(0, 1), (2, 3)]), mode=mode).to_dict().values()
    assert repr(list(values)) == "[inf, -inf, nan, 1.0]"


def test_a_run_in_pieces_equals_a_whole_one(tmp_path, mode):
    graph = holey_grid(12)
    whole = pregel.run(nearest, graph, params={"source": 70}, mode=mode)
    for limit, workers in ((2, 0), (5, 3), (6, 2), (13, 0), (None, 2)):
        options = {"mode": mode, "workers": workers, "max_supersteps": limit, "checkpoint": tmp_path}
        part = pregel.run(nearest, graph, params={"source": 70}, **options)
    assert part.resumed_from == 13 and outcome(part) == outcome(whole)
    with pytest.raises(pregel.InputError, match="best_first"):
        plain = pregel.program(value=float, combine="min")(search)
        pregel.run(plain, graph, params={"source": 70}, checkpoint=tmp_path)


def test_the_second_format_still_opens(tmp_path):
    """Written after 3 supersteps on 2 workers, with messages held."""
    shutil.copytree(Path(__file__).parent / "fixtures" / "checkpoint-2", tmp_path, dirs_exist_ok=True)
    graph = pregel.read("sample:karate")
    result = pregel.run(nearest, graph, params={"source": 5}, checkpoint=tmp_path)
    assert result.resumed_from == 3
    assert result.to_dict() == nx.single_source_dijkstra_path_length(graph.to_networkx(), 5)


@pytest.mark.parametrize("declared", [{"value": float}, {"value": float, "combine": "sum"}, {"combine": "min"}])
def test_it_needs_messages_that_can_be_ranked(declared):
    with pytest.raises(pregel.ProgramError, match="best_first needs"):
        pregel.program(best_first=True, **declared)


def test_it_cannot_change_the_graph():
    cut = pregel.program(value=int, combine="min", best_first=True)(lambda v, messages: v.remove_edge(1))
    with pytest.raises(pregel.ProgramError, match="changes the graph"):
        pregel.run(cut, pregel.Graph.from_edges([(0, 1)]))

"""Saved graphs, and graphs that are larger than their budget."""

from pathlib import Path

import numpy as np
import pytest
from faults import cut_short, flip_a_bit

import pregel
from pregel import Graph
from pregel.algorithms import connected_components, pagerank, shortest_paths


@pytest.fixture(scope="module")
def edges():
    """Most of them meet in a few vertices."""
    rng = np.random.default_rng(0)
    return np.column_stack([(rng.random((400_000, 2)) ** [12, 2] * 30_000).astype(int), rng.integers(1, 9, 400_000)])


def answers(graph, **options):
    results = pagerank(graph, iterations=5, **options), connected_components(graph, **options)
    return [result.to_dict() for result in (*results, shortest_paths(graph, 0, **options))], graph.describe()


@pytest.mark.parametrize("directed", [True, False])
def test_the_same_bits_from_disk_under_a_small_budget(edges, tmp_path, python, directed):
    np.savetxt(tmp_path / "edges.txt", edges, "%d")
    options = ["--memory", "1MB", "--workers", 2, "--duplicates", "sum", "--directed" if directed else "--undirected"]
    assert python("-m", "pregel", "convert", "edges.txt", "g.pregel", *options).returncode == 0
    in_memory, saved = Graph.from_edges(edges, directed=directed, duplicates="sum"), pregel.read(tmp_path / "g.pregel")
    for workers in (3, 0):
        assert answers(saved, workers=workers, memory="1MB") == answers(in_memory)
        assert saved.edges().to_polars().equals(in_memory.edges().to_polars())
    pagerank(in_memory, max_supersteps=2, checkpoint=tmp_path / "kept")
    assert pagerank(saved, max_supersteps=3, checkpoint=tmp_path / "kept").resumed_from == 2


def test_uncombined_messages_that_pass_the_budget(edges):
    @pregel.program(value=float)
    def last(v, messages):
        v.value = messages[-1] + len(messages) if messages else v.id
        v.send_to_neighbors(v.value)

    graph = Graph.from_edges(edges)
    spilled, held = (pregel.run(last, graph, max_supersteps=3, **options) for options in ({"memory": "1MB"}, {}))
    assert spilled.to_dict() == held.to_dict()


def test_the_file_does_not_depend_on_the_workers(edges, tmp_path):
    for workers in (0, 3):
        Graph.from_edges(edges, workers=workers).save(tmp_path / str(workers))
    assert (tmp_path / "0").read_bytes() == (tmp_path / "3").read_bytes()


@pytest.mark.parametrize("at", [0.001, 0.3, 0.6, 0.9, 0.9999, 0.99999, None])
def test_damage_is_refused_before_any_answer(edges, tmp_path, python, at):
    path = tmp_path / "g.pregel"
    Graph.from_edges(edges).save(path)
    cut_short(path) if at is None else flip_a_bit(path, at)
    with pytest.raises(pregel.InputError, match=r"g\.pregel: .*damaged"):
        pagerank(pregel.read(path), workers=2)
    assert "damaged" in python("-m", "pregel", "info", path).stderr


def test_only_a_saved_graph_is_replaced(write, tmp_path):
    path, source = tmp_path / "g.pregel", write("1 2\n")
    pregel.read(source).save(path)
    earlier = pregel.read(path)
    Graph.from_edges([]).save(path)
    assert (earlier.ids, pregel.read(path).ids) == ([1, 2], [])
    for graph, target in ((earlier, source), (pregel.read(source), source), (earlier, tmp_path)):
        with pytest.raises(pregel.InputError):
            graph.save(target)
    assert source.read_text() == "1 2\n"


def test_reading_options_apply_to_a_saved_graph(tmp_path):
    rows = [("a", "b", 1.0), ("b", "a", 2.0), ("c", "c", 3.0)]
    Graph.from_edges(rows).save(tmp_path / "g")
    changed = pregel.read(tmp_path / "g", directed=False, duplicates="sum", self_loops="drop")
    assert (changed.ids, changed.edges().to_polars().rows()) == (["a", "b", "c"], [("a", "b", 3.0)])


def test_the_first_format_still_opens():
    graph = pregel.read(Path(__file__).parent / "fixtures" / "graph-1.pregel")
    assert graph.ids == ["007", "Zoë", "a", "alone"] and graph.describe().self_loops == 1
    assert graph.edges().to_polars().rows() == [("007", "Zoë", 0.5), ("Zoë", "a", 2.0), ("a", "a", 1.0)]
    assert connected_components(graph, workers=2).to_dict() == {
        "007": "007",
        "Zoë": "007",
        "a": "007",
        "alone": "alone",
    }

"""What is made for a large graph is made and kept on the nodes, and is what one machine makes."""

import re
import shutil
from datetime import date
from typing import NamedTuple

import networkx as nx
import numpy as np
import polars as pl
import pytest

import mapreduce as mr
import pregel
from pregel import algorithms
from pregel.graph.public import data_of
from pregel.storage.ids import Ids
from pregel.storage.partitioned_graph import PartitionedGraph

ON = {"cluster": "auto", "workers": 3}


@pytest.fixture(scope="module", autouse=True)
def few_are_many():
    """For the driver. A worker goes by what the driver has decided."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pregel.storage.ids.MOST_FOR_THE_DRIVER", 1000)
        patch.setattr("pregel.results.on_nodes.ROWS_IN_A_PIECE", 7000)
        yield


@pytest.fixture(scope="module", params=["", "vé"])
def graphs(request):
    rng = np.random.default_rng(0)
    ends = pl.DataFrame(rng.integers(0, 20_000, (40_000, 2)), ["source", "target"])
    ends = ends.select((request.param + pl.all().cast(str)).name.keep()) if request.param else ends
    table = ends.with_columns(weight=rng.integers(0, 3, len(ends)) / 10)
    return [pregel.Graph.from_edges(table, **where) for where in (ON, {})]


@pytest.fixture
def unread(monkeypatch):
    """Fails if the driver takes all of a result or of a dataset, or all the ids."""

    def guard(cls, name, is_all):
        def guarded(own, usual=getattr(cls, name), **options):  # noqa: B008
            found = usual(own, **options)
            assert not is_all(own, found, options), name
            return found

        monkeypatch.setattr(cls, name, guarded)

    guard(pregel.Result, "to_polars", lambda own, *_: own._is_on_nodes)
    guard(pregel.Result, "to_numpy", lambda own, *_: own._is_on_nodes)
    guard(mr.Dataset, "to_polars", lambda _, found, options: len(found) > 10_000 and "progress" not in options)
    guard(Ids, "series", lambda own, *_: own.is_joined)


def table_of(result):
    return (result.to_dataset() if isinstance(result, pregel.Result) else result).to_polars(progress=False)


def same(there, here):
    assert there._is_on_nodes and "values" not in vars(there._column)
    assert table_of(there).equals(here.to_polars())


def test_routes_components_and_sketches(graphs, unread):
    ids = graphs[1].ids
    for algorithm in (algorithms.bfs, algorithms.shortest_paths):
        there, here = (algorithm(graph, [ids[3], ids[-9]], paths=True) for graph in graphs)
        same(there, here)
        assert [there.path(id) for id in ids[::500]] == [here.path(id) for id in ids[::500]]
        assert all(there.top(20, by) == here.top(20, by) for by in (None, "via"))
    same(*(algorithms.strongly_connected_components(graph) for graph in graphs))
    same(*(algorithms.pagerank(graph, personalization={ids[5]: 1, ids[-1]: 3}, iterations=3) for graph in graphs))


@pytest.mark.parametrize("graphs", [""], indirect=True)
def test_sketches_and_factors(graphs, unread):
    same(*(algorithms.harmonic(graph, approximate=True, max_supersteps=4) for graph in graphs))
    with pytest.raises(pregel.InputError, match="joined though of one kind") as here:
        algorithms.als(graphs[1])
    with pytest.raises(pregel.InputError, match=re.escape(str(here.value))):
        algorithms.als(graphs[0])
    rated = [graph.filter(edges=(pl.col("source") + pl.col("target")) % 2 == 1) for graph in graphs]
    same(*(algorithms.als(graph, 2, 1, mode="python") for graph in rated))


@pytest.mark.parametrize("graphs", [""], indirect=True)
def test_a_checkpoint_of_strong_components_is_resumed_anywhere(graphs, tmp_path):
    there, here = (algorithms.strongly_connected_components(graph, checkpoint=tmp_path) for graph in graphs)
    found = nx.strongly_connected_components(graphs[1].to_networkx())
    assert here.resumed_from and there.to_dict() == here.to_dict() == {id: min(own) for own in found for id in own}


class Tag(NamedTuple):
    friend: pregel.Id
    days: list[date]


def hears(v, messages):
    v.vote_to_halt()


@pytest.mark.parametrize("kind", [float, Tag, None], ids=str)
def test_starting_values(graphs, unread, tmp_path, kind):
    ids, program = pl.Series("id", graphs[1].ids).shuffle(1), pregel.program(value=kind)(hears)
    columns = {"friend": ids.reverse(), "days": [[date(2020, 1, 1 + at % 9)] * (at % 3) for at in range(len(ids))]}
    table = pl.DataFrame({"id": ids} | (columns if kind is Tag else {"x": np.arange(len(ids)) / 4}))[50:]
    table.write_parquet(path := tmp_path / "values.parquet")
    options = {"mode": "python"} | ({"checkpoint": tmp_path / "saved"} if kind else {})
    there = pregel.run(program, graphs[0], values=mr.read(path), **options)
    here = pregel.run(program, graphs[1], values=table, **options)
    assert (here.resumed_from is not None) == bool(kind)  # so both take the values for the same
    same(there, pregel.run(program, graphs[1], values=table, mode="python"))
    same(pregel.run(program, graphs[0], values=there, mode="python", workers=2), here)


@pytest.mark.parametrize("graphs", [""], indirect=True)
def test_bad_starting_values_and_a_file_that_only_the_driver_sees(graphs, hidden):
    program, ids = pregel.program(value=pregel.Id)(hears), graphs[1].ids
    for rows, cause in [
        ([(ids[9], ids[0]), (ids[1], ids[0]), (ids[9], ids[0])], f"vertex {ids[9]} is given twice"),
        ([(-5, ids[0])], "-5 is not a vertex"),
        ([(None, ids[0]), (ids[1], ids[0])], "values, in one row: the id is empty"),
        ([(ids[2], ids[0]), (ids[7], -1)], f"at vertex {ids[7]}: no vertex has the id -1"),
    ]:
        with pytest.raises(pregel.InputError, match=cause):
            pregel.run(program, graphs[0], values=mr.from_items(pl.DataFrame(rows, ["id", "x"], orient="row")))
    (hidden / "values.csv").write_text(f"id,value\n{ids[-1]},{ids[0]}\n")
    for values, last in ((mr.read(hidden / "values.csv"), ids[0]), (mr.from_items([]), ids[-1])):
        assert pregel.run(program, graphs[0], values=values, mode="python").to_dict()[ids[-1]] == last


def same_graph(there, here):
    assert table_of(there.vertices()).equals(table_of(here.vertices()))
    assert table_of(there.edges()).equals(table_of(here.edges())) and there.num_edges


def test_filter_and_contract(graphs, unread):
    found = [algorithms.degrees(graph) for graph in graphs]
    graphs = [graph.with_attributes(own) for graph, own in zip(graphs, found, strict=True)]
    ids, busy = pl.Series("id", graphs[1].ids), pl.col("in_degree") > 1
    for chosen in (
        {"vertices": busy, "edges": pl.col("source") < pl.col("target")},
        {"vertices": pl.col("in_degree") > pl.col("in_degree").mean() + 3},
        {"vertices": ids[::-2].to_list() + ids[-3:].to_list()},
    ):
        same_graph(*(graph.filter(**chosen) for graph in graphs))
    same_graph(graphs[0].filter(vertices=found[0].to_dataset().filter(busy)), graphs[1].filter(vertices=busy))
    teams = ids.to_frame().with_columns(team="t" + (pl.col("id").hash(1) % 3000).cast(str))
    for by in ("team", "in_degree"):
        same_graph(*(graph.with_attributes(teams).contract(by) for graph in graphs))


@pytest.mark.parametrize("graphs", [""], indirect=True)
def test_a_saved_graphs_result_stays_on_the_nodes(graphs, tmp_path):
    graphs[1].save(tmp_path / "saved")
    opened = pregel.read(tmp_path / "saved", **ON)
    same(*(algorithms.connected_components(graph) for graph in (opened, graphs[1])))
    lighter = [graph.filter(edges=pl.col("weight") > 0) for graph in (opened, graphs[1])]
    (tmp_path / "saved").unlink()
    same_graph(*lighter)


def test_a_node_holds_only_its_own_of_many_texts(tmp_path):
    @pregel.program(value=int)
    def measures(v, messages):
        v.value = int(v["name"] is None or v["name"].endswith("7é"))
        for edge in v.out_edges:
            v.value = 3 * v.value + (2 if edge["note"] is None else edge["note"] < "n5")
        for edge in v.in_edges:
            v.value += edge["note"] is not None and edge["note"].endswith("3")
        if v.superstep:
            v.vote_to_halt()
        elif v.id % 1000 == 0:
            v.add_edge(0)

    size, rng = 30_000, np.random.default_rng(0)
    notes = pl.Series(rng.permutation(size)).cast(str).scatter([5, 20_000], None)
    pl.DataFrame({"source": np.arange(size), "target": np.arange(1, size + 1), "note": "n" + notes}).write_csv(
        edges := tmp_path / "edges.csv"
    )
    names = pl.DataFrame({"id": np.arange(size), "name": notes.reverse() + "é"})
    there, here = (pregel.read(edges, edge_attributes=True, **where).with_attributes(names) for where in (ON, {}))
    data, result = data_of(there), pregel.run(measures, here, mode="compiled")
    assert data.edge_attributes[0].texts.stay_on_nodes and data.vertex_attributes[0].attribute.texts.stay_on_nodes
    assert data.digest() == data_of(here).digest()
    same_graph(there, here)
    there.save(tmp_path / "saved")
    for graph in (there, pregel.read(tmp_path / "saved", **ON)):
        same(pregel.run(measures, graph, mode="compiled"), result)
    assert pregel.run(measures, graph, mode="compiled", workers=1).to_dict() == result.to_dict()

    @pregel.program(value=int, reads_edges=True)
    def looks_afar(v, messages):
        v.value = sum(len(edge["note"] or "") for edge in v.edges_of(v.id_at(size - v.id)))
        v.vote_to_halt()

    same(*(pregel.run(looks_afar, graph, mode="compiled") for graph in (there, here)))

    @pregel.program
    def counts(v, messages):
        if v.id % 5000 == 9:
            v.value = v["name"], v.out_edges[0]["note"], len(v._context._job.edge_attributes[0].texts)
        v.vote_to_halt()

    found, largest = pregel.run(counts, there).to_dict(), max(part.last - part.first for part in data.partitions)
    for id in range(9, size, 5000):
        assert found[id][:2] == (names["name"][id], "n" + notes[id]) and found[id][2] <= largest + 1 < 0.6 * size


@pytest.mark.parametrize("graphs", ["vé"], indirect=True)
def test_the_nodes_read_a_changed_graph_from_its_checkpoint(graphs, tmp_path, monkeypatch):
    @pregel.program(value=int, combine="sum")
    def thins(v, messages):
        v.value += sum(messages) + v["again"].endswith("1")
        v.send_to_neighbors(1)
        if v.random() < 0.1:
            v.remove_vertex(v.id)

    names = pl.DataFrame({"id": graphs[1].ids, "again": graphs[1].ids})
    there, here = (graph.with_attributes(names) for graph in graphs)
    expected = pregel.run(thins, here, max_supersteps=4)
    pregel.run(thins, there, max_supersteps=2, checkpoint=tmp_path / "saved")
    monkeypatch.setattr(PartitionedGraph, "verify_saved", None)
    resumed = pregel.run(thins, there, max_supersteps=4, checkpoint=tmp_path / "saved")
    shutil.rmtree(tmp_path / "saved")
    assert resumed.resumed_from == 2
    same(resumed, expected)
    same_graph(resumed.graph, expected.graph)


@pytest.mark.parametrize("prefix", ["", "vé"])
def test_many_vertices_come_and_go_without_the_driver(prefix, tmp_path, monkeypatch):
    @pregel.program(value=pregel.Id, combine="min")
    def changes(v, messages):
        v.value = min(messages, default=v.value)
        v.send_to_neighbors(v.value)
        if v.superstep in (0, 3) and v.random() < 0.5:
            v.remove_vertex(v.id)
        elif v.superstep == 1 or (v.superstep == 2 and v.random() < 0.001):
            new = v.value + "x" if prefix else (v.value + 1) * 7 % 300_000
            v.add_vertex(new, new if v.random() < 0.5 else v.id)
            v.add_edge(new)

    ends = pl.DataFrame(np.random.default_rng(0).integers(0, 100_000, (150_000, 2)), ["source", "target"])
    ends = ends.select((prefix + pl.all().cast(str)).name.keep()) if prefix else ends
    options = {"mode": "python" if prefix else "compiled", "max_supersteps": 5}
    expected = pregel.run(changes, pregel.Graph.from_edges(ends), **options)
    monkeypatch.setattr("pregel.engine.driver.mutation.of_vertices", None)
    graph = pregel.Graph.from_edges(ends, cluster="auto", workers=2)
    result = pregel.run(changes, graph, checkpoint=tmp_path, **options | {"max_supersteps": 1})
    result = pregel.run(changes, graph, checkpoint=tmp_path, **options)
    same(result, expected)
    same_graph(result.graph, expected.graph)
    assert [(x.active, x.dropped) for x in result.steps] == [(x.active, x.dropped) for x in expected.steps]

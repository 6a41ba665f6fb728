"""A node holds no id, and no slot to combine in, for a vertex that it has nothing to do with."""

import math
import os
import re
from datetime import UTC, date, datetime
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pytest

import mapreduce as mr
import pregel
from pregel.engine.protocol import MessageBuffers
from pregel.graph.public import data_of
from pregel.results.result import preview
from pregel.storage.edges import OUT

ON = {"cluster": "auto", "workers": 3}
LONG = 16 * 2**16 - 100


@pytest.fixture
def pages_held(monkeypatch):
    """By each node, of the ids, in the last run."""
    monkeypatch.setattr("pregel.storage.ids.MOST_FOR_THE_DRIVER", 1000)
    monkeypatch.setattr("pregel.engine.driver.worker_group.lease_for", lambda *_: None)  # so that each run has its own
    made, create = [], MessageBuffers.create
    monkeypatch.setattr(MessageBuffers, "create", lambda *x: made.append(create(*x)) or made[-1])

    def pages(ids):
        flags_at, count = 8 * len(ids.arrays()[0]), len(ids) // 2**16 + 1
        return [np.flatnonzero(homes[0].read(flags_at, count)).tolist() for homes in made[-1].ids]

    return lambda graph: pages(data_of(graph).ids)


@pytest.fixture(scope="module", params=["", "vé"])
def chains(request):
    """Sixteen pages of ids, with gaps between them: there, and here."""
    ids = pl.Series(np.arange(LONG) * 3 + 10**7)
    ids = request.param + ids.cast(str) if request.param else ids
    table = pl.DataFrame({"source": ids[:-1], "target": ids[1:]})
    return [pregel.Graph.from_edges(table, **where) for where in (ON, {})]


@pytest.mark.parametrize("mode", ["compiled", "python"])
def test_a_node_takes_only_the_pages_of_ids_that_it_needs(chains, pages_held, mode):
    is_text, far = isinstance(chains[1].ids[0], str), chains[1].ids[LONG - 5]
    number = (lambda id: id.endswith("7")) if is_text else int

    @pregel.program(value=int, combine="sum")
    def weighs(v, messages, reach):
        v.value += sum(messages)
        if v.superstep == 0 and v.random() < 0.01:
            for edge in v.out_edges:
                v.send(edge.target, number(v.id) + number(edge.target) + (v.id < far) if reach > 0 else 1)
            if reach > 1:
                v.send(far, 1)
            if reach > 2:
                v.send(v.id, number(v.id_at(int(v.random() * v.num_vertices))))
        v.vote_to_halt()

    near = (range(11), range(16, 24)) if mode == "compiled" else ([0], [0])
    for reach in range(4):
        result = pregel.run(weighs, chains[0], mode=mode, params={"reach": reach})
        assert sum(map(len, pages_held(chains[0]))) in (*near, range(24), range(24, 33))[reach]
        assert result.to_polars().equals(pregel.run(weighs, chains[1], params={"reach": reach}).to_polars())


@pytest.mark.parametrize("chains", [""], indirect=True)
def test_a_number_becomes_an_id_on_any_node(chains, pages_held):
    @pregel.program(value=int, combine="sum")
    def skips(v, messages, step):
        v.value = sum(messages)
        if v.superstep == 0 and v.id % 100 == 1 and v.id + step < 10**7 + 3 * LONG:
            v.send(v.id + step, v.id)
        if v.superstep == 1 and v.id == 10**7 + 3 and step == 6:
            for at in range(0, LONG, 999):
                v.send(10**7 + 3 * at, 1)
        v.vote_to_halt()

    for step in (3, 6, 900_000):
        there, here = (pregel.run(skips, graph, mode="compiled", params={"step": step}) for graph in chains)
        assert there.to_polars().equals(here.to_polars())
        if step == 3:
            pregel.run(skips, chains[0], mode="compiled", params={"step": step})
            assert max(map(len, pages_held(chains[0]))) < 15
    with pytest.raises(pregel.ProgramError, match="no vertex has the id 1"):
        pregel.run(skips, chains[0], mode="compiled", params={"step": 4})


@pytest.mark.parametrize("mode", ["compiled", "python"])
def test_vertices_come_and_go_and_the_ids_and_values_stay_on_the_nodes(edges, tmp_path, monkeypatch, mode):
    prefix = "vé" * (mode == "python")

    @pregel.program(value=pregel.Id, combine="min")
    def changes(v, messages):
        v.value = min(messages, default=v.value)
        v.send_to_neighbors(v.value)
        if v.superstep < 3 and v.random() < 0.01:
            new = v.id + "x" if prefix else v.id * (2 * v.superstep - 1) - 7 * v.superstep
            v.add_vertex(new, v.id)
            v.add_edge(new)
        elif v.superstep < 4 and v.random() < 0.05:
            v.remove_vertex(v.id)

    monkeypatch.setattr("pregel.storage.ids.MOST_FOR_THE_DRIVER", 1000)
    (path := tmp_path / "edges.txt").write_text(re.sub(r"\d+", rf"{prefix}\g<0>", edges.read_text()))
    graph, options = pregel.read(path, **ON), {"mode": mode, "max_supersteps": 5, "checkpoint_every": 2}
    monkeypatch.setattr("pregel.engine.driver.checkpointing.save_graph", None)
    result = pregel.run(changes, graph, **options)
    monkeypatch.undo()
    expected = pregel.run(changes, pregel.read(path), **options)
    result.write(tmp_path / "parts")
    assert mr.read(tmp_path / "parts").to_polars().equals(expected.to_polars())
    assert result.to_dataset().to_polars().equals(expected.to_polars()) and result.top(9) == expected.top(9)
    assert "values" not in vars(result._column) and data_of(result.graph).ids.backup
    assert result.to_dict() == expected.to_dict()
    assert result.graph.edges().to_polars().equals(expected.graph.edges().to_polars())


def test_an_id_that_no_vertex_has(edges):
    with pytest.raises(pregel.ProgramError, match="no vertex has the id 50000"):
        pregel.run(pregel.program(lambda v, messages: v.send(50_000, 0)), pregel.read(edges, **ON), mode="python")


@pytest.mark.parametrize(("combine", "best_first"), [("min", False), ("max", False), ("min", True)])
def test_many_vertices_share_each_place_in_a_senders_table(combine, best_first):
    """Each worker sends all over a graph that has five times its vertices."""
    size, odd = 30_000, (math.nan, -0.0, 0.0, math.inf, -math.inf)

    @pregel.program(value=float, combine=combine, best_first=best_first)
    def scatters(v, messages):
        v.value = v.value / 2 + sum(messages)
        if v.superstep < 4 or (v.superstep < 30 and v.id % 997 == 0):
            v.send_to_neighbors(v.random())
            for _ in range(6):
                draw = v.random()
                message = odd[int(500 * draw)] if draw < 0.01 and not best_first else draw
                v.send(v.id_at(int(v.random() ** 2 * size)), message)
        v.vote_to_halt()

    ring = np.column_stack([np.arange(size), (np.arange(size) + 1) % size])
    there, here = (
        pregel.run(scatters, pregel.Graph.from_edges(ring, **where), mode="compiled", checkpoint_every=3)
        for where in ({"cluster": "auto", "workers": 5}, {})
    )
    assert there.to_polars()["value"].to_numpy().tobytes() == here.to_polars()["value"].to_numpy().tobytes()
    assert [(x.active, x.messages) for x in there.steps] == [(x.active, x.messages) for x in here.steps]


def test_components_of_a_large_graph_need_no_groups(edges, tmp_path, monkeypatch, pages_held):
    graph, expected = pregel.read(edges, **ON), pregel.algorithms.connected_components(pregel.read(edges))
    pregel.algorithms.connected_components(graph, checkpoint=tmp_path / "merging", max_supersteps=1)
    monkeypatch.setattr("pregel.algorithms._methods.MOST_TO_MERGE_ON_A_CLUSTER", 1000)
    resumed = pregel.algorithms.connected_components(graph, checkpoint=tmp_path / "merging")
    assert (resumed.to_dict(), len(resumed.steps)) == (expected.to_dict(), len(expected.steps))

    result = pregel.algorithms.connected_components(graph)
    assert len(result.steps) > len(expected.steps)
    assert pages_held(graph) == [[], []]
    assert result.to_dict() == expected.to_dict()


class Seen(NamedTuple):
    score: float
    senders: list[pregel.Id]
    others: set[pregel.Id]
    best: pregel.Id | None
    note: str
    day: date = date(2024, 2, 29)


@pregel.program(value=Seen, message=pregel.Id)
def remembers(v, messages):
    senders = [sender for sender in messages]  # noqa: C416
    score = math.nan if len(senders) == 3 else float(len(senders) % 5)
    v.value = Seen(score, senders, set(senders), max(senders) if senders else None, v.value.note, v.value.day)
    v.send_to_neighbors(v.id)


def rich_results(graph, mode):
    yield pregel.run(remembers, graph, max_supersteps=2, mode=mode), "score"
    yield pregel.algorithms.random_walks(graph, length=3, mode=mode), None
    yield pregel.algorithms.connected_components(graph, mode=mode), None


@pytest.mark.parametrize(("prefix", "mode"), [("", "python"), ("vé", "compiled")])
def test_a_result_of_lists_and_ids_is_written_and_ranked_in_pieces(edges, tmp_path, monkeypatch, prefix, mode):
    monkeypatch.setattr("pregel.storage.ids.MOST_FOR_THE_DRIVER", 1000)
    monkeypatch.setattr("pregel.results.on_nodes.BYTES_IN_A_PIECE", 100_000 if prefix else 1 << 20)
    some = "".join(edges.read_text().splitlines(keepends=True)[:40_000])
    (path := tmp_path / "edges.txt").write_text(re.sub(r"\d+", rf"{prefix}\g<0>", some))
    graph, local = pregel.read(path, **ON), pregel.read(path)
    for (result, by), (expected, _) in zip(rich_results(graph, mode), rich_results(local, mode), strict=True):
        result.write(tmp_path / "parts")
        assert mr.read(tmp_path / "parts").to_polars().equals(expected.to_polars())
        assert repr(preview(result)) == repr(preview(expected))
        assert [id for id, _ in result.top(50, by)] == [id for id, _ in expected.top(50, by)]
        assert "values" not in vars(result._column)
        assert data_of(graph).ids.stay_on_nodes and data_of(graph).ids.pages is None
    assert result.to_dict() == expected.to_dict()


def test_scaled_scores_and_times_stay_on_the_nodes(edges, tmp_path, monkeypatch):
    class Visits(NamedTuple):  # which no worker can import, as in a script
        first: datetime
        later: list[datetime]

    @pregel.program(value=Visits)
    def visits(v, messages):
        v.value = Visits(
            datetime(2024, 1, 1, v.id % 24), [datetime(2025, 1, 1, tzinfo=UTC if v.id == 20_000 else None)]
        )
        v.vote_to_halt()

    monkeypatch.setattr("pregel.storage.ids.MOST_FOR_THE_DRIVER", 1000)
    monkeypatch.setattr("pregel.results.on_nodes.ROWS_IN_A_PIECE", 9000)
    monkeypatch.setattr("pregel.results.result.ROWS_IN_A_PIECE", 7000)
    graphs = pregel.read(edges, **ON), pregel.read(edges)
    katz = partial(pregel.algorithms.katz, alpha=0.001)
    for algorithm in (pregel.algorithms.hits, katz, partial(pregel.run, visits, mode="python")):
        there, here = map(algorithm, graphs)
        there.write(tmp_path / "parts")
        assert mr.read(tmp_path / "parts").to_polars().equals(here.to_polars()) and "values" not in vars(there._column)
        assert there.to_dataset().to_polars(workers=2).equals(here.to_polars()) and there.to_dict() == here.to_dict()
    assert mr.read(tmp_path / "parts").to_polars().dtypes[1:] == [pl.Datetime(), pl.List(pl.Datetime("us", "UTC"))]


@pytest.mark.parametrize("kind", ["numbers", "lists", "mixed", "objects"])
def test_values_of_no_declared_type_stay_on_the_nodes(tmp_path, monkeypatch, kind):
    class Own(NamedTuple):
        score: int
        rest: Any

    def value_of(id):
        others = {"numbers": id % 99, "lists": [str(id)], "mixed": id if id < 9000 else id / 2}
        return None if id < 3000 else others.get(kind, Own(id % 99, {id: range(2)}))

    @pregel.program
    def sets(v, messages):
        v.value = value_of(v.id)
        if v.id % 7 == 0:
            v.remove_vertex(v.id)
        v.vote_to_halt()

    monkeypatch.setattr("pregel.storage.ids.MOST_FOR_THE_DRIVER", 1000)
    monkeypatch.setattr("pregel.results.on_nodes.OBJECTS_IN_A_PIECE", 2500)
    chain = np.column_stack([np.arange(19_999), np.arange(1, 20_000)])
    there, here = (pregel.run(sets, pregel.Graph.from_edges(chain, **where)) for where in (ON, {}))
    for name, result in (("there", there), ("here", here)):
        result.write(tmp_path / name)
    written, expected = (mr.read(tmp_path / name).to_polars() for name in ("there", "here"))
    assert written.equals(expected) and written.schema == expected.schema
    assert (len(list((tmp_path / "there").glob("part*"))) > 1) == (kind in ("numbers", "lists"))
    by = "score" if kind == "objects" else None
    assert there.top(300, by) == here.top(300, by) and preview(there) == preview(here)
    assert "values" not in vars(there._column)
    assert there.to_dict() == {id: value_of(id) for id in range(20_000) if id % 7}


def test_vectors_that_stay_on_the_nodes_come_as_a_matrix(edges, monkeypatch):
    monkeypatch.setattr("pregel.storage.ids.MOST_FOR_THE_DRIVER", 1000)
    there, here = (pregel.algorithms.embeddings(pregel.read(edges, **where), 4) for where in (ON, {}))
    assert "values" not in vars(there._column) and there.to_numpy().tobytes() == here.to_numpy().tobytes()


def test_the_mirrors_of_an_edited_graph_lie_side_by_side(monkeypatch):
    """Each node names one vertex in every page of the other's slots."""
    size, made, create = 2**19, [], MessageBuffers.create
    monkeypatch.setattr(MessageBuffers, "create", lambda *x: made.append(create(*x)) or made[-1])

    @pregel.program(value=float, combine="sum")
    def reaches(v, messages):
        v.value += sum(messages)
        v.send_to_neighbors(v.random())
        if v.id % 256 == v.superstep < 2:
            v.add_edge((v.id + size // 2) % size)

    chain = np.column_stack([np.arange(size - 1), np.arange(1, size)])
    here, there = (
        pregel.run(reaches, pregel.Graph.from_edges(chain, **where), max_supersteps=5)
        for where in ({}, {"cluster": "auto", "workers": 2})
    )
    assert there.to_polars().equals(here.to_polars())
    for arrays in made[-1].broadcast_arrays:
        handle = arrays[0][OUT].handle
        assert 4 * size < 512 * os.stat(f"/proc/{handle.process}/fd/{handle.descriptor}").st_blocks < 5 * size

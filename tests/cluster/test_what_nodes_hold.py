"""A node holds no id, and no slot to combine in, for a vertex that it has nothing to do with."""

import math
import re
from datetime import date
from typing import NamedTuple

import numpy as np
import pytest

import mapreduce as mr
import pregel
from mapreduce.errors import Damaged
from pregel.engine.protocol import MessageBuffers
from pregel.graph.public import data_of
from pregel.results.result import preview

ON = {"cluster": "auto", "workers": 3}


@pytest.fixture
def has_copied_the_ids(monkeypatch):
    """Whether any node has, in the last run."""
    monkeypatch.setattr("pregel.storage.ids.MOST_FOR_THE_DRIVER", 1000)
    made, create = [], MessageBuffers.create
    monkeypatch.setattr(MessageBuffers, "create", lambda *x: made.append(create(*x)) or made[-1])

    def is_written(segment):
        try:
            return bool(segment.read(0, 8))
        except Damaged:
            return False

    return lambda: any(is_written(segments[0]) for segments in made[-1].ids)


@pytest.mark.parametrize("mode", ["compiled", "python"])
@pytest.mark.parametrize("prefix", ["", "vé"])
def test_a_worker_takes_other_ids_only_when_it_needs_them(edges, tmp_path, has_copied_the_ids, prefix, mode):
    number, special = (len, "vé39000") if prefix else (int, 39_000)

    @pregel.program(value=int, combine="sum")
    def weighs(v, messages, reach):
        v.value += sum(messages) + number(v.id) + 1000 * (v.id == special)
        for edge in v.out_edges:
            v.send(edge.target, number(edge.target) if reach > 0 else 1)
        if reach > 1 and v.superstep:
            v.send(v.id_at(v.value % v.num_vertices), number(v.id_at(int(v.random() * v.num_vertices))))

    (path := tmp_path / "edges.txt").write_text(re.sub(r"\d+", rf"{prefix}\g<0>", edges.read_text()))
    graph, local = pregel.read(path, **ON), pregel.read(path)
    for reach in range(3):
        options = {"params": {"reach": reach}, "max_supersteps": 3}
        result = pregel.run(weighs, graph, mode=mode, **options)
        assert has_copied_the_ids() == (reach > (mode == "python"))
        assert result.to_dict() == pregel.run(weighs, local, **options).to_dict()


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


def test_components_of_a_large_graph_need_no_groups(edges, tmp_path, monkeypatch, has_copied_the_ids):
    graph, expected = pregel.read(edges, **ON), pregel.algorithms.connected_components(pregel.read(edges))
    pregel.algorithms.connected_components(graph, checkpoint=tmp_path / "merging", max_supersteps=1)
    monkeypatch.setattr("pregel.algorithms._methods.MOST_TO_MERGE_ON_A_CLUSTER", 1000)
    resumed = pregel.algorithms.connected_components(graph, checkpoint=tmp_path / "merging")
    assert (resumed.to_dict(), len(resumed.steps)) == (expected.to_dict(), len(expected.steps))

    result = pregel.algorithms.connected_components(graph)
    assert len(result.steps) > len(expected.steps)
    assert not has_copied_the_ids()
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
        assert all(array.as_joined._copy is None for array in data_of(graph).ids.arrays())
    assert result.to_dict() == expected.to_dict()


def test_vectors_that_stay_on_the_nodes_come_as_a_matrix(edges, monkeypatch):
    monkeypatch.setattr("pregel.storage.ids.MOST_FOR_THE_DRIVER", 1000)
    there, here = (pregel.algorithms.embeddings(pregel.read(edges, **where), 4) for where in (ON, {}))
    assert "values" not in vars(there._column) and there.to_numpy().tobytes() == here.to_numpy().tobytes()

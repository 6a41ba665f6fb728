"""A node holds no id, and no slot to combine in, for a vertex that it has nothing to do with."""

import math
import re

import numpy as np
import pytest

import pregel
from mapreduce.errors import Damaged
from pregel.engine.protocol import MessageBuffers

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

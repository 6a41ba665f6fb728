"""Programs that change their graph, against the rules as plain Python."""

import os
import signal
from collections import Counter, defaultdict
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

import numpy as np
import polars as pl
import pytest
from faults import flip_a_bit
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import graphs

import pregel
from mapreduce.workers import children
from pregel.engine import edge_requests
from pregel.engine.driver import mutation
from pregel.engine.messaging import bands


class Cell(NamedTuple):
    total: int
    friend: pregel.Id


def churn(v, messages, salt):
    total = (v.value.total * 3 + sum(m.total for m in messages) + 7 * v.num_edges + v.num_vertices + v.in_degree) % 1009
    v.value = Cell(total, messages[-1].friend if messages else v.value.friend)
    dice = (v.id * 31 + v.superstep * 17 + salt + total) % 11
    v.send_to_neighbors(Cell(total, v.id))
    if dice == 0:
        v.remove_vertex(v.value.friend)
    elif dice == 1:
        v.remove_vertex(v.id)
        v.add_vertex(v.id, Cell(5, v.id))
    elif dice < 4:
        v.add_vertex(total % 50 - 25, Cell(total, total % 50 - 25))
        v.add_edge(total % 50 - 25, dice)
    elif dice < 6:
        for edge in v.out_edges[:2]:
            v.remove_edge(edge.target)
        v.remove_edge(10**6)
    elif dice == 6:
        v.send(v.value.friend, v.value)
    if dice > 7:
        v.vote_to_halt()


def churn_edges(v, messages, salt):
    """It adds no vertex and no weight, so the edges are edited where they lie, and keep outgrowing that place."""
    total = (v.value.total * 3 + sum(m.total for m in messages) + 7 * v.num_edges + v.in_degree + salt) % 1009
    v.value = Cell(total, v.id)
    v.send_to_neighbors(v.value)
    for edge in v.out_edges[:3]:
        if (edge.target + total) % 5 == 0:
            v.remove_edge(edge.target)
        elif v.superstep > salt % 3:
            v.add_edge(edge.target if total % 7 else v.id, 1.0)
    if total % 59 == 0:
        v.remove_vertex(v.id)


def by_the_rules(ids, edges, directed, salt, limit, compute=churn):
    values, awake, inbox, dropped = {id: Cell(0, id) for id in ids}, set(ids), {}, []
    while len(dropped) < limit and (awake or inbox):
        arcs = sorted(edges + [(b, a, w) for a, b, w in edges if a != b and not directed])
        asked, outbox = defaultdict(list), defaultdict(list)
        for id in sorted(awake | set(inbox)):
            out = [SimpleNamespace(target=b) for a, b, _ in arcs if a == id]
            v = SimpleNamespace(id=id, value=values[id], superstep=len(dropped), out_edges=out)
            v.num_vertices, v.num_edges, v.in_degree = len(values), len(edges), sum(b == id for _, b, _ in arcs)
            for name in ("remove_edge", "remove_vertex", "add_vertex", "add_edge"):
                setattr(v, name, lambda *details, into=asked[name], id=id: into.append((id, *details)))
            v.send = lambda target, message, outbox=outbox: outbox[target].append(message)
            v.send_to_neighbors = lambda message, v=v: [v.send(edge.target, message) for edge in v.out_edges]
            v.vote_to_halt = lambda id=id: awake.discard(id)
            awake.add(id)
            compute(v, inbox.get(id, []), salt)
            values[id] = v.value
        cut = {*asked["remove_edge"], *((b, a) for a, b in asked["remove_edge"] if not directed)}
        for _, id in asked["remove_vertex"]:
            values.pop(id, None)
            awake.discard(id)
        edges = [edge for edge in edges if edge[:2] not in cut and set(edge[:2]) <= values.keys()]
        inbox = {id: messages for id, messages in outbox.items() if id in values}
        dropped.append(sum(len(messages) for id, messages in outbox.items() if id not in values))
        for _, id, value in asked["add_vertex"]:
            if id not in values:
                values[id] = value
                awake.add(id)
        edges += [edge for edge in asked["add_edge"] if set(edge[:2]) <= values.keys()]
    return values, Counter(edge if directed else (*sorted(edge[:2]), edge[2]) for edge in edges), dropped


def outcome(result):
    return result.to_dict(), Counter(result.graph.edges().to_polars().rows()), [step.dropped for step in result.steps]


def resolved_by(whom):
    """The driver or the workers resolve the changes to edges. With ranges, the workers settle the vertices too."""
    if whom == "ranges":
        return mock.patch.object(mutation, "is_for_workers", lambda *_: True)
    return mock.patch.object(edge_requests, "MOST_FOR_THE_DRIVER", {"driver": 10**6, "workers": -1}[whom])


@pytest.mark.parametrize("how", ["compiled", "python", "untyped"])
@settings(max_examples=20)
@given(graphs().filter(lambda drawn: isinstance(drawn[0][0], int)), st.integers(0, 10), st.sampled_from([0, 3]))
def test_against_the_rules(how, drawn, salt, workers):
    ids, edges, directed = drawn
    graph = pregel.Graph.from_edges(edges, directed=directed, vertices=ids)
    before, program = graph.edges().to_polars(), pregel.program(value=None if how == "untyped" else Cell)(churn)
    options = {"values": {id: Cell(0, id) for id in ids}} if how == "untyped" else {"mode": how}
    for whom in ("driver", "workers", "ranges"):
        with resolved_by(whom):
            result = pregel.run(program, graph, params={"salt": salt}, max_supersteps=6, workers=workers, **options)
        assert outcome(result) == by_the_rules(ids, edges, directed, salt, 6)
    assert graph.ids == ids and graph.edges().to_polars().equals(before)
    assert how == "untyped" or result.to_polars().rows() == [(id, *cell) for id, cell in result.to_dict().items()]


@pytest.mark.parametrize("whom", ["driver", "workers", "ranges"])
@pytest.mark.parametrize("directed", [True, False])
def test_edits_in_place_against_the_rules(mode, directed, whom):
    program = pregel.program(value=Cell)(churn_edges)
    for salt in range(6):
        ids, ends = list(range(30)), np.random.default_rng(salt).integers(0, 30, (90, 2)).tolist()
        graph = pregel.Graph.from_edges(ends, directed=directed, vertices=ids)
        with resolved_by(whom):
            result = pregel.run(
                program, graph, params={"salt": salt}, max_supersteps=9, mode=mode, workers=salt % 2 * 3
            )
        assert outcome(result) == by_the_rules(ids, [(a, b, 1.0) for a, b in ends], directed, salt, 9, churn_edges)


def test_changes_survive_a_recovery_and_a_resume(mode, tmp_path):
    graph, victims = pregel.read("sample:karate"), []
    calm, struck = (pregel.program(value=Cell)(churn) for _ in range(2))

    @struck.master
    def strike(step):
        if step.superstep == 2 and not victims:
            victims.append(children.process_ids()[0])
            os.kill(victims[0], signal.SIGKILL)

    options = {"params": {"salt": 0}, "mode": mode, "watch": [0, 5]}
    expected = pregel.run(calm, graph, max_supersteps=8, **options)
    options |= {"checkpoint": tmp_path, "checkpoint_every": 2}
    assert pregel.run(struck, graph, max_supersteps=5, workers=2, **options).recoveries == 1
    flip_a_bit(max(tmp_path.glob("*/graph")))
    with pytest.warns(UserWarning, match="damaged"):
        resumed = pregel.run(struck, graph, max_supersteps=8, workers=3, **options)
    assert resumed.resumed_from == 4 and outcome(resumed) == outcome(expected) and resumed.trace == expected.trace


@pytest.mark.also_on_cluster
def test_text_ids_and_many_requests(mode):
    @pregel.program(value=pregel.Id, combine="min")
    def hub(v, messages):
        if v.superstep == 0:
            v.add_vertex("centre", v.id)
            v.add_edge("centre")
            v.remove_vertex("nobody")
            for edge in v.out_edges:
                v.remove_edge(edge.target)
        v.vote_to_halt()

    result = pregel.run(hub, pregel.read("sample:les_miserables", directed=True), mode=mode, workers=2)
    assert result.to_dict()["centre"] == "Anzelma" and [step.active for step in result.steps] == [77, 1]
    assert result.graph.edges().to_polars()["target"].to_list() == ["centre"] * 77


@pytest.mark.also_on_cluster
@pytest.mark.parametrize("weight", [1.0, 0.5])  # a first weight builds the graph anew
def test_many_changes_to_edges_stay_out_of_the_driver(weight):
    @pregel.program(value=int)
    def turns(v, messages, weight, absent):
        if v.superstep == 0:
            for edge in v.out_edges:
                if edge.target > v.id:
                    v.remove_edge(edge.target)
                    v.add_edge(edge.target // 2 if v.id < absent else -v.id, weight)
            if v.id % 1000 == 999:
                v.remove_vertex(v.id)
        v.value = v.num_edges + v.in_degree

    ends = np.random.default_rng(0).integers(0, 20_000, (300_000, 2)).tolist()
    graph, options = pregel.Graph.from_edges(ends), {"workers": 2, "max_supersteps": 2}
    with mock.patch.object(mutation, "of_vertices", wraps=mutation.of_vertices) as resolving:
        result = pregel.run(turns, graph, params={"weight": weight, "absent": 10**6}, **options)
    assert sum(len(own.places) for call in resolving.call_args_list for own in call.args[1]) == 20
    edges = [(a, b // 2, weight) if b > a else (a, b, 1.0) for a, b in ends]
    edges = [edge for edge in edges if 999 not in (edge[0] % 1000, edge[1] % 1000)]
    assert Counter(result.graph.edges().to_polars().rows()) == Counter(edges)
    degrees = Counter(edge[1] for edge in edges)
    assert result.to_dict() == {id: len(edges) + degrees[id] for id in range(20_000) if id % 1000 != 999}
    with pytest.raises(pregel.ProgramError, match="vertex 500, superstep 0\nadd_edge: no vertex has the id -500"):
        pregel.run(turns, graph, params={"weight": weight, "absent": 500}, **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda v, messages: v.add_edge(99), "at vertex 1, superstep 0\nadd_edge: no vertex has the id 99"),
        (lambda v, messages: v.add_vertex("x", v.id), "'x' is not an id: this graph's are integers"),
        (lambda v, messages: v.remove_edge(1.5), "1.5 is not an id"),
        (lambda v, messages: v.add_edge(2, float("nan")), "NaN"),
        (lambda v, messages: v.add_vertex(7, 8), "add_vertex .* no vertex has the id 8"),
    ],
)
def test_bad_changes(mode, change, message):
    with pytest.raises(pregel.ProgramError, match=message):
        pregel.run(pregel.program(value=pregel.Id)(change), pregel.Graph.from_edges([(1, 2)]), mode=mode)


@pregel.program(value=float, combine="sum")
def rewire(v, messages, last=4):
    v.value = sum(messages) / 7 + v.id / 3 + v.num_edges % 5
    v.send_to_neighbors(v.value, "both")
    dice = (v.id * 31 + v.superstep * 17) % 997
    if v.superstep < last and dice < 9 and v.out_degree:
        v.remove_edge(v.out_edges[v.id % v.out_degree].target)
        v.add_edge(v.out_edges[0].target, 1 + v.id % 3)
        v.add_edge(v.id)
    elif v.superstep < last and dice == 9:
        v.remove_vertex(v.id)


@pytest.mark.also_on_cluster
@pytest.mark.parametrize("directed", [True, False])
def test_edits_in_place_give_the_bits_of_a_graph_built_afresh(directed, tmp_path):
    """The graph is large enough for tiles. A resumed run reads the changed graph from its checkpoint."""
    rng = np.random.default_rng(0)
    ends = (rng.random((2, 150_000)) ** 2 * 40_000).astype(int)
    edges = pl.DataFrame({"source": ends[0], "target": ends[1], "weight": rng.integers(1, 4, ends.shape[1])})
    graph = pregel.Graph.from_edges(edges, directed=directed)
    straight = pregel.run(rewire, graph, max_supersteps=6, workers=2)
    for limit in range(1, 7):
        resumed = pregel.run(rewire, graph, max_supersteps=limit, checkpoint=tmp_path / "kept", workers=limit % 2 * 3)
    assert resumed.resumed_from == 5 and resumed.to_polars().equals(straight.to_polars())
    assert straight.graph.edges().to_polars().equals(resumed.graph.edges().to_polars())


@pytest.mark.parametrize("memory", ["1GB", "2MB"])  # the second has room for the copies of one band at a time
def test_bands_give_the_bits_of_tiles_and_give_way_to_them(memory, monkeypatch):
    ends = (np.random.default_rng(0).random((300_000, 2)) ** 2 * 110_000).astype(int)
    runs, made, make_bands = [], [], bands.make_bands
    monkeypatch.setattr(bands, "make_bands", lambda *arguments: made.append(1) or make_bands(*arguments))
    for most_cached in (bands.MOST_CACHED, 0):
        monkeypatch.setattr(bands, "MOST_CACHED", most_cached)
        graph = pregel.Graph.from_edges(ends, workers=0)
        for last in (0, 2):
            runs.append(pregel.run(rewire, graph, params={"last": last}, max_supersteps=4, workers=0, memory=memory))
    assert made and runs[0].to_polars().equals(runs[2].to_polars()) and runs[1].to_polars().equals(runs[3].to_polars())


def test_an_edited_graph_is_described_as_a_fresh_one(mode):
    @pregel.program(value=int)
    def edit(v, messages):
        v.remove_edge(0)
        v.add_edge(33 - v.id % 2, -v.id)
        v.vote_to_halt()

    for directed in (True, False):
        graph = pregel.run(edit, pregel.read("sample:karate", directed=directed), mode=mode, workers=2).graph
        assert (
            graph.describe() == pregel.Graph.from_edges(graph.edges(), directed=directed, vertices=graph.ids).describe()
        )

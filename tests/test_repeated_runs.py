"""Workers keep a run's buffers for the next. That must never show in a result, or outlive the graph."""

import gc
import os
import signal
import time
import weakref
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest

import pregel
from mapreduce.toolkit.running import process_ids, stop_all
from pregel.algorithms import bfs, connected_components, pagerank, shortest_paths
from pregel.engine.driver import brief_runs, running

THEIRS = nx.gnm_random_graph(300, 500, 1, directed=True)
FACTOR = 2


@pregel.program(value=int, combine="sum")
def scaled(v, messages):
    v.value += FACTOR * sum(messages)
    if not v.superstep:
        v.send_to_neighbors(1)
    v.vote_to_halt()


def outcome(result):
    return result.to_dict(), [(step.active, step.messages, step.aggregated) for step in result.steps]


def mapped_segments(pid):
    return Path(f"/proc/{pid}/maps").read_text().count("memfd:segment")


def test_each_run_is_as_a_first_one():
    calls = [lambda graph, **more: pagerank(graph, **more), lambda graph, **more: connected_components(graph, **more)]
    calls += [
        lambda graph, f=f, id=id, **more: f(graph, id, **more) for f in (bfs, shortest_paths) for id in (0, 7, 11)
    ]
    graph = pregel.Graph.from_networkx(THEIRS)
    for call in calls:
        for limit in (3, None, 2, None):  # one that is cut short leaves messages behind
            first = call(pregel.Graph.from_networkx(THEIRS), max_supersteps=limit, workers=0)
            assert outcome(call(graph, max_supersteps=limit, workers=2)) == outcome(first)


@pregel.program(value=int, combine="sum", aggregators={"seen": "sum"})
def counts_down(v, messages, start: pregel.Id, turns=2, act=0):
    v.value += sum(messages) + int(v.aggregated("seen")) + (v.id == start) + int(9 * v.random()) // turns
    v.aggregate("seen", 1)
    if act == 1:
        v.remove_edge(start)
    elif act == 2:
        v.merge(start)
    if v.superstep < turns:
        v.send_to_neighbors((v.group_size + v.value) % 5)
    else:
        v.value = v.value % 7
        v.vote_to_halt()


def test_a_brief_run_is_repeated_without_a_driver(monkeypatch):
    graph, drivers, run_to_the_end = pregel.Graph.from_networkx(THEIRS), [], running.run_to_the_end
    monkeypatch.setattr(brief_runs, "LONGEST_NANOSECONDS", 10**12)
    monkeypatch.setattr(running, "run_to_the_end", lambda run, graph: drivers.append(run) or run_to_the_end(run, graph))

    def needs_driver(**keywords):
        before, result = len(drivers), pregel.run(counts_down, graph, **keywords)
        is_driven = len(drivers) > before
        fresh = pregel.run(counts_down, pregel.Graph.from_networkx(THEIRS), **keywords)
        assert outcome(result) == outcome(fresh) and result.graph.num_edges == fresh.graph.num_edges
        return is_driven

    assert [needs_driver(params={"start": start}) for start in (0, 7, 11, 7)] == [True, False, False, False]
    for params, options in [
        *(({}, each) for each in ({"seed": 3}, {"max_supersteps": 1}, {"values": {4: 40}}, {"watch": (4,)})),
        *((params, {}) for params in ({"act": 1}, {"act": 2}, {"turns": 5000})),
    ]:
        assert needs_driver(params={"start": 7} | params, **options)
        assert [needs_driver(params={"start": start}) for start in (0, 11)][1] is False
    with pytest.raises(pregel.ProgramError, match="ZeroDivisionError"):
        pregel.run(counts_down, graph, params={"start": 7, "turns": 0})
    with pytest.raises(pregel.InputError, match="not a vertex"):
        pregel.run(counts_down, graph, params={"start": -1})


def test_programs_that_hold_their_graphs_do_not_keep_them_all():
    def run_on_a_new_graph():
        graph = pregel.Graph.from_networkx(THEIRS)

        def halts(v, messages):
            v.vote_to_halt()

        halts.graph = graph
        assert pregel.run(pregel.program(value=float)(halts), graph).mode == "compiled"
        return weakref.ref(graph)

    graphs = [run_on_a_new_graph() for _ in range(3 * brief_runs.MOST_KEPT)]
    gc.collect()
    assert sum(graph() is not None for graph in graphs) <= brief_runs.MOST_KEPT


def length_of_id(v, messages):
    v.value = len(v.id) + ("7" in v.id)


def length_of_town(v, messages):
    v.value = len(v["town"]) + ("7" in v["town"])


def length_of_kinds(v, messages):
    v.value = sum(len(edge["kind"]) + ("7" in edge["kind"]) for edge in v.out_edges)


@pytest.mark.parametrize("size", [100, 100_000])  # copied, and mapped
@pytest.mark.parametrize(("function", "more"), [(length_of_id, 0), (length_of_town, 3), (length_of_kinds, 4)])
def test_texts_are_still_there_for_a_later_run(function, more, size):
    ids = "v" + pl.int_range(size, eager=True).cast(str)
    edges = pl.DataFrame({"source": ids, "target": ids.reverse(), "kind": ids + "kind"})
    graph = pregel.Graph.from_edges(edges, edge_attributes=["kind"], workers=2)
    graph = graph.with_attributes(pl.DataFrame({"id": ids, "town": ids + "ton"}))
    program, expected = pregel.program(value=int)(function), {id: len(id) + ("7" in id) + more for id in ids}
    for workers in (2, 2, 2, 0, 0):
        assert pregel.run(program, graph, mode="compiled", max_supersteps=1, workers=workers).to_dict() == expected
        pagerank(pregel.Graph.from_networkx(THEIRS), workers=workers)  # which takes whatever memory is free


def test_a_changed_global_is_seen(monkeypatch):
    graph = pregel.Graph.from_networkx(THEIRS)
    for factor in (2, 2, 5):
        monkeypatch.setitem(globals(), "FACTOR", factor)
        assert pregel.run(scaled, graph, workers=2).to_dict() == {id: factor * n for id, n in THEIRS.in_degree}


@pytest.mark.parametrize("worker", [0, 1])
def test_a_worker_that_dies_between_two_runs(worker):
    graph = pregel.Graph.from_networkx(THEIRS)
    first = outcome(pagerank(graph, workers=2))
    os.kill(pid := process_ids()[worker], signal.SIGKILL)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert outcome(pagerank(graph, workers=2)) == first == outcome(pagerank(graph, workers=2))


def test_buffers_are_used_again_and_go_with_the_graph():
    stop_all()
    graph = pregel.Graph.from_networkx(THEIRS, workers=0)
    counts = [(pregel.run(scaled, graph, workers=2), list(map(mapped_segments, process_ids())))[1] for _ in range(3)]
    assert counts[0] == counts[2] and all(counts[0])
    del graph
    gc.collect()
    deadline = time.monotonic() + 20
    while any(map(mapped_segments, process_ids())):
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("directed", [True, False])
def test_partitions_that_are_mapped_side_by_side(mode, directed):
    @pregel.program(value=float, reads_edges=True)
    def of_the_opposite(v, messages):
        other = v.id_at(v.num_vertices - 1 - v.index_of(v.id))
        v.value = float(sum(edge.weight * edge["kind"] + edge.source for edge in v.edges_of(other, "in")))
        v.vote_to_halt()

    ends = np.random.default_rng(0).integers(0, 500, (4, 120_000))
    table = pl.DataFrame(dict(zip(("source", "target", "weight", "kind"), ends, strict=True)))
    graph = pregel.Graph.from_edges(table, directed=directed, edge_attributes=["kind"])
    arcs = ends if directed else np.hstack([ends, ends[[1, 0, 2, 3]][:, ends[0] != ends[1]]])
    expected = np.bincount(arcs[1], arcs[2] * arcs[3] + arcs[0])[::-1]
    for _ in range(2 if mode == "compiled" else 1):
        assert np.array_equal(pregel.run(of_the_opposite, graph, workers=3, mode=mode).to_numpy(), expected)

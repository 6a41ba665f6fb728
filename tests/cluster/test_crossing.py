"""On a slow link, broadcasts cross a stretch at a time, as differences, and the bits stay those of one machine."""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

import pregel

SIZE = 340_000  # so that a node wants enough mirrors for two stretches


@pytest.fixture(scope="module")
def graphs():
    rng = np.random.default_rng(0)
    ends = rng.integers(0, SIZE, (2, 4 * SIZE))
    table = pl.DataFrame({"source": ends[0], "target": ends[1], "weight": rng.random(4 * SIZE)})
    return pregel.Graph.from_edges(table, cluster="auto", workers=2), pregel.Graph.from_edges(table)


@pytest.fixture(autouse=True)
def slow_link(monkeypatch):
    monkeypatch.setattr("pregel.engine.protocol.SLOW_LINK", (-1, 0))


def talks(v, messages):
    """Whole stretches sleep, fall silent, or begin another way."""
    v.value = v.value / 3 + sum(messages) + v.aggregated("total") / SIZE**2
    v.aggregate("total", v.value)
    place, step = v.id * 8 // SIZE, v.superstep
    if step != 4 or v.id % 100 == 0:
        if place != step and v.random() < 0.9:
            v.send_to_neighbors(v.random() if v.id % 2 else 1.0, "both" if place % 4 == 3 and step % 2 else "out")
        if step == 6 and v.id % 7 == 0:
            v.send(v.id_at(int(v.random() * v.num_vertices)), -v.random())
    v.vote_to_halt()


class Best(NamedTuple):
    score: float
    origin: pregel.Id
    is_odd: bool


@pregel.program(value=Best, combine=lambda a, b: a if a.score > b.score else b)
def hears(v, messages):
    v.value = max(messages, default=Best(v.random(), v.id, v.superstep % 2 == 1))
    v.send_to_neighbors(v.value)


def same(there, here):
    assert there.to_polars().equals(here.to_polars())
    assert [(x.active, x.messages, x.aggregated) for x in there.steps] == [
        (x.active, x.messages, x.aggregated) for x in here.steps
    ]


@pytest.mark.parametrize(("combine", "workers"), [("sum", 2), ("min", 2), ("sum", 3)])
def test_scalars(graphs, combine, workers):
    program = pregel.program(value=float, combine=combine, aggregators={"total": "sum"})(talks)
    options = {"max_supersteps": 10, "checkpoint_every": 8, "mode": "compiled", "workers": workers}
    same(*(pregel.run(program, graph, **options) for graph in graphs))


def test_records_and_weights(graphs):
    same(*(pregel.run(hears, graph, max_supersteps=5, mode="compiled") for graph in graphs))
    same(*(pregel.algorithms.pagerank(graph, weighted=True, iterations=5) for graph in graphs))


def test_what_has_settled_takes_less_room_unless_the_link_is_quick(graphs, monkeypatch):
    slow = pregel.algorithms.pagerank(graphs[0], iterations=40)
    monkeypatch.setattr("pregel.engine.protocol.SLOW_LINK", (60, 0))
    same(slow, quick := pregel.algorithms.pagerank(graphs[0], iterations=40))
    packed, plain = (result._cost.bytes_to_nodes.sum(axis=1) for result in (slow, quick))
    assert packed[39] < packed[2] / 2 and plain[39] == plain[2]


def test_a_failure_in_a_late_stretch_ends_the_run(graphs):
    @pregel.program(value=float, combine="sum")
    def fails(v, messages):
        v.send_to_neighbors(1 / (v.superstep != 3 or v.id < SIZE - 1000))

    with pytest.raises(pregel.ProgramError, match=r"ZeroDivisionError .* superstep 3"):
        pregel.run(fails, graphs[0], mode="compiled")


@pytest.mark.parametrize(("workers", "patience"), [(2, -1), (5, -1), (3, 60)])
def test_an_edited_graph_has_mirrors_only_for_its_edges(monkeypatch, workers, patience):
    monkeypatch.setattr("pregel.engine.protocol.SLOW_LINK", (patience, 0))

    @pregel.program(value=float, combine="sum")
    def rewires(v, messages):
        v.value = v.value / 2 + sum(messages)
        v.send_to_neighbors(v.random(), "both")
        if v.id % 400 == v.superstep < 4:
            v.add_edge((v.id + 20_000) % 40_000)
            v.remove_edge(v.id + 1)

    chain = np.column_stack([np.arange(39_999), np.arange(1, 40_000)])
    there, here = (
        pregel.run(rewires, pregel.Graph.from_edges(chain, **where), max_supersteps=7)
        for where in ({"cluster": "auto", "workers": workers}, {})
    )
    same(there, here)
    assert 0 < there._cost.bytes_to_nodes[2:].max() < 20_000


@pytest.mark.parametrize("workers", [2, 3])
def test_a_run_that_takes_over_the_last_ones_buffers_shows_nothing_of_it(edges, monkeypatch, workers):
    from pregel.engine.driver.worker_group import WorkerGroup

    taken, take = [], WorkerGroup._take_spares
    monkeypatch.setattr(WorkerGroup, "_take_spares", lambda *x: taken.append(take(*x)) or taken[-1])
    program = pregel.program(value=float, combine="sum", aggregators={"total": "sum"})(talks)
    there, here = pregel.read(edges, cluster="auto", workers=workers), pregel.read(edges)
    runs = [partial(pregel.run, program, max_supersteps=limit, seed=limit) for limit in (3, 8, 2, 7)]
    runs += [partial(pregel.algorithms.shortest_paths, source=source) for source in (0, 900, 0)]
    runs += [partial(pregel.algorithms.bfs, source=source, max_supersteps=limit) for source, limit in ((5, 3), (0, 9))]
    expected = [run(here, workers=0) for run in runs]
    taken.clear()
    for run, own in zip(runs, expected, strict=True):
        same(run(there), own)
    assert taken == [False, True, True, True, False, True, True, False, True]

"""A whole node is killed or frozen, and the run goes on with the other."""

import os
import shutil
import signal
import threading
import time

import numpy as np
import polars as pl
import pytest
from faults import calls, counted_stages, first_time, strike_once
from test_recovery import outcome, walking

import mapreduce as mr
import pregel
from mapreduce.toolkit.data import no_backups
from mapreduce.workers.cluster import pool
from mapreduce.workers.rounds import RemoteActors
from pregel.engine.driver import mutation
from pregel.engine.driver.worker_group import WorkerGroup
from pregel.graph.public import data_of
from pregel.loading.build import numbering

ON = {"cluster": "auto", "workers": 2}


@pytest.mark.parametrize(
    ("how", "mode", "where"), [(signal.SIGKILL, "compiled", "scratch"), (signal.SIGSTOP, "python", "bucket")]
)
def test_during_a_run(edges, second_node, bucket, tmp_path, capfd, how, mode, where):
    seen = []

    def strike(superstep):
        seen.append(superstep)
        if len(seen) == 5:
            second_node.signal(how)

    options = {"mode": mode, "max_supersteps": 7}
    kept = {"checkpoint": bucket} if where == "bucket" else {}
    graph = pregel.read(edges, **ON)
    result = pregel.run(walking(strike), graph, worker_timeout=3, checkpoint_every=3, **options, **kept)
    assert outcome(result) == outcome(pregel.run(walking(), pregel.read(edges), workers=0, **options))
    assert result.recoveries == 1 and seen[5] == 3
    assert "in superstep 5 of walk; recovering from the checkpoint at superstep 3" in capfd.readouterr().err


def test_between_uses_of_what_the_nodes_hold(edges, second_node, tmp_path, monkeypatch):
    """A graph has a replica. One for which there was no room is read again."""
    local, replicated = pregel.read(edges), pregel.read(shutil.copy(edges, tmp_path / "gone.txt"), **ON)
    (tmp_path / "gone.txt").unlink()
    monkeypatch.setattr(pool.ClusterPool, "replicate", lambda pool, value: None)
    graph = pregel.read(edges, **ON)
    table = graph.edges().group_by("source").agg(n=mr.count())
    kept = graph.edges().sort("target").persist()
    local.save(tmp_path / "saved")
    saved, altered = pregel.read(tmp_path / "saved", **ON), pregel.read(shutil.copy(edges, tmp_path), **ON)
    hops = pregel.algorithms.bfs(saved, 0).to_dict()
    (tmp_path / edges.name).write_text(edges.read_text().replace(" 1\n", " 2\n", 1))
    second_node.signal(signal.SIGKILL)
    assert table.to_polars().equals(local.edges().group_by("source").agg(n=mr.count()).to_polars())
    assert kept.to_polars().equals(local.edges().sort("target").to_polars())
    assert pregel.algorithms.triangles(graph).to_dict() == pregel.algorithms.triangles(local).to_dict()
    assert pregel.algorithms.bfs(saved, 0).to_dict() == pregel.algorithms.bfs(replicated, 0).to_dict() == hops
    with pytest.raises(pregel.Error, match="lost with a node, and its source has changed"):
        pregel.algorithms.bfs(altered, 0)


def test_a_changed_graph_outlives_one_loss_after_another(edges, second_node):
    @pregel.program(value=int)
    def loops(v, messages):
        v.add_edge(v.id)
        v.vote_to_halt()

    changed, expected = (pregel.run(loops, pregel.read(edges, **where)).graph for where in (ON, {}))
    for workers in (None, 3):
        changed.to_undirected(workers=workers)  # which may cut it into other partitions
        second_node.signal(signal.SIGKILL)
        assert changed.edges().to_polars().equals(expected.edges().to_polars())
        second_node.replace()
        assert pregel.algorithms.bfs(changed, 0).to_dict() == pregel.algorithms.bfs(expected, 0).to_dict()


def test_attributes_of_vertices_lie_on_the_nodes_and_outlive_one(edges, second_node, monkeypatch, tmp_path):
    @pregel.program(value=float)
    def weighs(v, messages):
        v.value = (v["size"] or 0) + (v["kind"] == "k1") + v["more"]
        if v.id % 9 == 0:
            v.remove_vertex(v.id)
        v.vote_to_halt()

    monkeypatch.setattr("pregel.storage.ids.MOST_FOR_THE_DRIVER", 1000)
    ids = np.random.default_rng(0).permutation(50_000)
    table = pl.DataFrame({"id": ids, "size": ids / 2, "kind": [f"k{id % 3}" for id in ids]})
    table = table.with_columns(size=pl.when(pl.col("id") != 39_000).then("size"))
    table.write_csv(listed := tmp_path / "vertices.csv")
    more = pl.DataFrame({"id": np.arange(60_000), "more": np.arange(60_000) * 1000})
    there, here = (
        pregel.read(edges, vertices=listed, vertex_attributes=True, **where).with_attributes(more) for where in (ON, {})
    )
    spread = [name for name, array in data_of(there).lists() if array.as_joined]
    assert spread == ["ids", "vertex 0 codes", "vertex 1 codes", "vertex 2 codes"]  # but not the three texts
    with pytest.raises(pregel.InputError, match="vertex 45000 is given twice"):
        there.with_attributes(pl.concat([more, more[45_000:45_002]]))
    second_node.signal(signal.SIGKILL)
    assert there.vertices().to_polars().equals(table.join(more, "id").sort("id"))
    second_node.replace()
    there, here = (pregel.run(weighs, graph.filter(vertices=pl.col("id") % 5 > 0)) for graph in (there, here))
    assert there.to_dict() == here.to_dict()
    assert there.graph.vertices().to_polars().equals(here.graph.vertices().to_polars())


def test_a_checkpoint_keeps_a_changed_graph_on_the_nodes(edges, second_node, monkeypatch, capfd):
    @pregel.program(value=float, combine="sum")
    def grows(v, messages):
        v.value = v.value / 2 + sum(messages) + 1
        v.send_to_neighbors(v.value / 100)
        if v.id % 50 == v.superstep:
            v.add_vertex(-v.id - 1, 0.5)
            v.add_edge(-v.id - 1)

    monkeypatch.setattr("pregel.storage.ids.MOST_FOR_THE_DRIVER", 1000)
    options, struck = {"max_supersteps": 6, "checkpoint_every": 3}, []
    here = pregel.run(grows, pregel.read(edges), **options)
    grows.master(lambda step: step.superstep == 4 and not struck and struck.append(second_node.signal(signal.SIGKILL)))
    there = pregel.run(grows, pregel.read(edges, **ON), **options)
    notices = capfd.readouterr().err
    assert "from the checkpoint at superstep 3" in notices and "lost with their nodes" not in notices
    assert there.to_dict() == here.to_dict() and there.graph.edges().to_polars().equals(here.graph.edges().to_polars())


@pytest.mark.parametrize("share", [1, 0])  # of the budget, for what the job has let go
def test_a_job_repeats_only_the_lost_nodes_tasks(second_node, tmp_path, monkeypatch, share):
    monkeypatch.setattr(pool, "SHARE_FOR_SPARES", share)
    striking = once_reached(tmp_path, second_node)
    job = counted_stages(tmp_path, 2, striking, lambda: os.environ["TMPDIR"][-1])
    assert sorted(job.collect(memory="300kB", **ON)) == [(n, n * 7**20 % 2**61) for n in range(40_000)]
    for stage in (0, 1):
        first, again = calls(tmp_path, stage)[:40_000], calls(tmp_path, stage)[40_000:]
        [lost] = set(first) - set(again)
        assert 0 < len(again) <= first.count(lost)


def test_a_task_that_gives_other_rows_starts_the_job_again(second_node, tmp_path, capfd):
    striking = once_reached(tmp_path, second_node)
    job = mr.from_items(list(range(40_000))).map_reduce(
        lambda n: [(n, os.urandom(8)), (-n - 1, n)],
        lambda key, own: [striking(key) or (key, len(list(own)))],
        partitions=6,
    )
    assert sorted(job.collect(memory="300kB", **ON)) == [(n, 1) for n in range(-40_000, 40_000)]
    assert "computing it again" in capfd.readouterr().err


def once_reached(tmp_path, second_node):
    """Gives a function for a task to call, upon which the node is killed."""

    def strike():
        while not (tmp_path / "reached").exists():
            time.sleep(0.02)
        second_node.signal(signal.SIGKILL)

    threading.Thread(target=strike, daemon=True).start()
    return lambda item: time.sleep(2) if first_time(tmp_path / "reached") else None


def test_during_a_join(second_node, tmp_path):
    striking = once_reached(tmp_path, second_node)
    side = mr.from_items(pl.select(k=pl.int_range(400_000), x=pl.int_range(400_000).sqrt()))
    joined = side.join(side, "k", strategy="sort_merge")
    results = joined.map_batches(lambda frame: striking(0) or frame).group_by().agg(x=mr.sum("x_right")).run(**ON)
    assert list(results) == joined.map_batches(lambda frame: frame).group_by().agg(x=mr.sum("x_right")).collect()
    assert results.report.retries >= 1


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_one_worker(tmp_path, how):
    @pregel.program
    def count(v, messages):
        if v.superstep == 1 and v.id == 33:
            strike_once(tmp_path / "struck", how)
        v.value = (v.value or 0) + len(messages)
        v.send_to_neighbors(1)

    result = pregel.run(count, pregel.read("sample:karate"), max_supersteps=3, worker_timeout=2, **ON)
    assert result.recoveries == 1 and result.to_dict()[33] == 2 * 17


def test_under_a_large_graphs_ids_and_result(second_node, monkeypatch, tmp_path):
    (edges := tmp_path / "tree.txt").write_text("".join(f"{n // 2} {n}\n" for n in range(100_000)))
    monkeypatch.setattr("pregel.storage.ids.MOST_FOR_THE_DRIVER", 1000)
    expected, backed_up = (pregel.algorithms.bfs(pregel.read(edges, **where), 0) for where in ({}, ON))
    for module in ("pregel.storage.ids", "pregel.engine.driver.worker_group"):
        monkeypatch.setattr(f"{module}.usable_memory", lambda: 1000)
    result = pregel.algorithms.bfs(graph := pregel.read(edges, **ON), 0)
    second_node.signal(signal.SIGKILL)
    backed_up.write(tmp_path / "parts")
    assert mr.read(tmp_path / "parts").to_polars().equals(expected.to_polars())
    assert backed_up.to_dict() == expected.to_dict()
    with pytest.raises(pregel.Error, match="this result was lost with a node"):
        result.top(1)
    assert graph.ids == expected.graph.ids and pregel.algorithms.bfs(graph, 0).to_dict() == expected.to_dict()


@pytest.mark.parametrize(("how", "stage"), [(signal.SIGKILL, "Sorting ids"), (signal.SIGSTOP, "Collecting ids")])
def test_during_loading(edges, second_node, monkeypatch, how, stage):
    stages, run_stage = [], numbering.run_stage

    def striking(execution, title, *rest):
        stages.append(title)
        if title == stage and stages.count(stage) == 1:
            second_node.signal(how)
        return run_stage(execution, title, *rest)

    monkeypatch.setattr(numbering, "run_stage", striking)
    graph = pregel.read(edges, worker_timeout=3, **ON)
    assert stages.count("Sampling ids") == 1  # the load did not start again
    assert stage in stages and graph.edges().to_polars().equals(pregel.read(edges).edges().to_polars())


def test_during_the_exchanges_of_a_run_without_the_driver(edges, second_node):
    graph, options = pregel.read(edges, **ON), {"iterations": 3000}
    expected = pregel.algorithms.pagerank(pregel.read(edges), workers=0, **options).to_dict()
    pregel.algorithms.pagerank(graph, iterations=3)
    threading.Timer(0.5, second_node.signal, [signal.SIGSTOP]).start()
    result = pregel.algorithms.pagerank(graph, worker_timeout=2, checkpoint_every=100, **options)
    assert result.recoveries == 1 and result.to_dict() == expected


def test_during_a_checkpoint(edges, second_node, monkeypatch):
    calls, copy = [], WorkerGroup.state_in_two_copies

    def striking(workers):
        calls.append(len(calls) == 1 and second_node.signal(signal.SIGKILL))
        return copy(workers)

    monkeypatch.setattr(WorkerGroup, "state_in_two_copies", striking)
    result = pregel.algorithms.pagerank(pregel.read(edges, **ON), iterations=6, checkpoint_every=2)
    assert result.to_dict() == pregel.algorithms.pagerank(pregel.read(edges), iterations=6).to_dict()
    assert result.recoveries == 1


@pytest.mark.parametrize(("weight", "call"), [(1.0, "route"), (0.5, "share_edits")])
def test_while_the_workers_hand_on_their_changes(edges, second_node, monkeypatch, weight, call):
    @pregel.program(value=int)
    def doubles(v, messages, weight):
        for edge in v.out_edges:
            v.add_edge(edge.target, weight)
        v.vote_to_halt()

    def striking(actors, method, *arguments, **options):
        replies = asks(actors, method, *arguments, **options)
        if method == call and not struck:
            struck.append(second_node.signal(signal.SIGKILL))
        return replies

    asks, struck = RemoteActors.call, []
    monkeypatch.setattr(RemoteActors, "call", striking)
    there, here = (pregel.run(doubles, pregel.read(edges, **on), params={"weight": weight}) for on in (ON, {}))
    assert there.recoveries and there.graph.edges().to_polars().equals(here.graph.edges().to_polars())


def test_while_removed_vertices_are_taken_out_at_the_end(edges, second_node, monkeypatch, tmp_path):
    """The graph's ids and its starting values were on that node too, with no backup."""

    @pregel.program(value=float)
    def thins(v, messages):
        if v.id % 5 == 0:
            v.remove_vertex(v.id)
        v.vote_to_halt()

    def strike(*arguments):
        monkeypatch.setattr(mutation, "without", without)
        second_node.signal(signal.SIGKILL)
        return without(*arguments)

    monkeypatch.setattr("pregel.storage.ids.MOST_FOR_THE_DRIVER", 1000)
    (here := pregel.read(edges)).save(tmp_path / "saved")
    values, without = here.vertices().with_columns(x=pl.col("id") / 2).to_polars(), mutation.without
    expected = pregel.run(thins, here, values=values, mode="python")
    with no_backups():
        there = pregel.read(tmp_path / "saved", **ON)
    monkeypatch.setattr(mutation, "without", strike)
    result = pregel.run(thins, there, values=mr.from_items(values), mode="python")
    assert result.recoveries and result.to_dict() == expected.to_dict()
    assert result.graph.edges().to_polars().equals(expected.graph.edges().to_polars())

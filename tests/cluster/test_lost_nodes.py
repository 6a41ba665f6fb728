"""A whole node is killed or frozen, and the run goes on with the other."""

import shutil
import signal
import threading
import time

import polars as pl
import pytest
from faults import first_time, strike_once
from test_recovery import outcome, walking

import mapreduce as mr
import pregel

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


def test_between_uses_of_what_the_nodes_hold(edges, second_node, tmp_path):
    local, graph = pregel.read(edges), pregel.read(edges, **ON)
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
    assert pregel.algorithms.bfs(saved, 0).to_dict() == hops
    with pytest.raises(pregel.Error, match="lost with a node, and its source has changed"):
        pregel.algorithms.bfs(altered, 0)


def test_during_a_join(second_node, tmp_path):
    def wait_for_the_blow(frame):
        if first_time(tmp_path / "reached"):
            time.sleep(2)
        return frame

    def strike():
        while not (tmp_path / "reached").exists():
            time.sleep(0.02)
        second_node.signal(signal.SIGKILL)

    side = mr.from_items(pl.select(k=pl.int_range(400_000), x=pl.int_range(400_000).sqrt()))
    joined = side.join(side, "k", strategy="sort_merge")
    threading.Thread(target=strike, daemon=True).start()
    results = joined.map_batches(wait_for_the_blow).group_by().agg(x=mr.sum("x_right")).run(**ON)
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

"""What goes where, what is released, and set-ups that cannot work."""

import contextlib
import gc
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
import psutil
import pytest
import ray
from faults import have_ended

import mapreduce as mr
import pregel
from mapreduce.workers.cluster.remote_segments import RemoteSegment
from pregel.algorithms import connected_components, pagerank
from pregel.graph.public import data_of

ON = {"cluster": "auto", "workers": 2}


def test_workers_are_spread_and_a_graph_stays_on_its_cluster(edges):
    @pregel.program
    def where(v, messages):
        v.value = tempfile.gettempdir()
        v.vote_to_halt()

    folders = pregel.run(where, pregel.read(edges, **ON)).to_dict().values()
    assert {os.path.basename(folder) for folder in folders} == {"first", "second"}


@pytest.mark.parametrize("workers", [2, 5])
def test_a_broadcast_crosses_once_to_a_node_whose_edges_name_it(edges, monkeypatch, workers):
    monkeypatch.setattr("pregel.engine.protocol.SLOW_LINK", (60, 0))  # so that each takes its 8 bytes
    graph, local = pregel.read(edges, **ON), pregel.read(edges)
    result = pagerank(graph, iterations=4, workers=workers)
    assert result.to_dict() == pagerank(local, iterations=4, workers=0).to_dict()
    ends = np.searchsorted(local.ids, np.loadtxt(edges, int))
    cut = data_of(graph).partitions[-(-workers // 2)].first, data_of(graph).partitions[workers // 2].first
    mirrors = [len(np.unique(ends[(ends[:, 0] < at) != (ends[:, 1] < at), 0])) for at in cut]
    assert any(0 < result._cost.bytes_to_nodes[2].sum() - 8 * count < 12_000 for count in mirrors)  # and reports
    assert connected_components(graph, workers=workers).to_dict() == connected_components(local).to_dict()


@pytest.mark.parametrize(
    ("workers", "memory", "mode"), [(2, "1GB", "compiled"), (5, "1MB", "compiled"), (5, "1GB", "python")]
)
def test_a_list_crosses_only_to_a_node_that_receives_it(workers, memory, mode):
    @pregel.program(value=list[int], message=list[int])
    def passes_on(v, messages):
        v.value = [sum(sum(each) for each in messages) % 1009 + v.id] * (20 + v.id % 3)
        if v.superstep % 2 or v.id % 50 == 49:
            v.send_to_neighbors(v.value, "both" if v.superstep == 3 else "out")
        if v.superstep == 2 and v.id % 1000 == 0:
            v.send((v.id + 20_000) % 40_000, [v.id])

    chain = np.column_stack([np.arange(39_999), np.arange(1, 40_000)])
    graph, options = pregel.Graph.from_edges(chain, cluster="auto", workers=workers), {"max_supersteps": 5}
    result = pregel.run(passes_on, graph, memory=memory, mode=mode, checkpoint_every=2, **options)
    assert result.to_dict() == pregel.run(passes_on, pregel.Graph.from_edges(chain), **options).to_dict()
    assert result._cost.bytes_to_nodes.max() < 40_000 < result._cost.bytes_shuffled / 100


@pytest.mark.parametrize("prefix", ["", "vé"])
def test_the_ids_and_the_result_of_a_large_graph_stay_on_the_nodes(edges, tmp_path, monkeypatch, prefix):
    monkeypatch.setattr("pregel.storage.ids.MOST_FOR_THE_DRIVER", 1000)
    monkeypatch.setattr("pregel.results.on_nodes.ROWS_IN_A_PIECE", 9000)
    (path := tmp_path / "edges.txt").write_text(re.sub(r"\d+", rf"{prefix}\g<0>", edges.read_text()))
    graph, local = pregel.read(path, cluster="auto", workers=3), pregel.read(path)
    for algorithm in (pagerank, connected_components, partial(pregel.algorithms.bfs, source=local.ids[7])):
        result, expected = algorithm(graph), algorithm(local)
        result.write(tmp_path / "parts")
        assert mr.read(tmp_path / "parts").to_polars().equals(expected.to_polars())
        assert "values" not in vars(result._column) and result.top(3) == expected.top(3)
    assert data_of(graph).ids.stay_on_nodes and data_of(graph).ids.pages is None
    assert result.to_dict() == expected.to_dict() and data_of(graph).digest() == data_of(local).digest()


AFTER_SHUTDOWN = """
import sys, ray, pregel, pregel.storage.ids
pregel.storage.ids.MOST_FOR_THE_DRIVER = 1000
expected = pregel.algorithms.connected_components(pregel.read(sys.argv[1]))
result = pregel.algorithms.connected_components(pregel.read(sys.argv[1], cluster="auto", workers=2))
table = result.to_dataset()
result.write("unseen by the nodes")
ray.shutdown()
result.write("parts")
assert table.to_polars().equals(expected.to_polars()) and result.to_dict() == expected.to_dict()
assert result.graph.ids == expected.graph.ids and result.top(3) == expected.top(3)
assert not ray.is_initialized()
"""


def test_a_large_result_outlives_its_cluster(edges, hidden):
    done = subprocess.run([sys.executable, "-c", AFTER_SHUTDOWN, edges], cwd=hidden, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    expected = connected_components(pregel.read(edges)).to_polars()
    assert all(mr.read(hidden / name).to_polars().equals(expected) for name in ("parts", "unseen by the nodes"))


def test_an_error_on_one_node_is_that_of_one_machine(edges):
    @pregel.program(value=float, combine="sum")
    def failing(v, messages):
        v.value = 1 / (v.superstep < 3 or v.id < 39_000)
        v.send_to_neighbors(v.value)

    def error(**where):
        with pytest.raises(pregel.ProgramError) as caught:
            pregel.run(failing, pregel.read(edges, **where))
        return str(caught.value)

    assert error(**ON) == error()


def test_only_the_runs_secret_opens_a_link():
    from mapreduce.workers.cluster.links import Link, Parcel

    def greets(secret):
        own, other = Link(0, b"secret"), Link(1, secret)
        other.connect([own.address], [], 1)
        list(other.exchange(1, 0, [Parcel(0, ())], 0))
        with contextlib.suppress(pregel.InputError):
            own.connect([own.address, other.address], [1], 1)
            return True

    pregel.read("sample:karate", **ON)
    assert greets(b"secret") and not greets(b"guess")


def test_an_exact_combiner_runs_before_the_network(edges):
    @pregel.program(value=int, combine="max")
    def tell_the_ends(v, messages, last):
        v.value = max(messages, default=0)
        if v.superstep == 0:
            v.send(0, v.id)
            v.send(last, v.id)
        v.vote_to_halt()

    graph = pregel.read(edges, **ON)
    result = pregel.run(tell_the_ends, graph, params={"last": graph.ids[-1]})
    assert result.to_dict()[0] == graph.ids[-1] and 0 < result._cost.bytes_to_nodes[1].sum() <= 3 * 512 * 12


@pytest.mark.parametrize("engine", ["mapreduce", "dataflow"])
def test_the_other_engines(edges, tmp_path, engine):
    options = {"iterations": 2, "engine": engine, "scratch": tmp_path}
    assert pagerank(pregel.read(edges, **ON), **options).to_dict() == pagerank(pregel.read(edges), **options).to_dict()


SCRIPT = """
import mapreduce as mr, pregel
from helper import twice
@pregel.program(value=int)
def double(v, messages):
    v.value = twice(v.id)
    v.vote_to_halt()
def fail(n):
    import later
    return later.inverse(n)
print(pregel.run(double, pregel.read("sample:karate", cluster="auto"), mode="compiled").to_dict()[7])
mr.from_items([1, 0]).map(fail).collect(cluster="auto")
"""


def test_modules_beside_the_script_arrive_by_themselves(hidden):
    (hidden / "main.py").write_text(SCRIPT)
    (hidden / "helper.py").write_text("def twice(x):\n    return 2 * x\n")
    (hidden / "later.py").write_text("def inverse(x):\n    return 1 / x\n")
    done = subprocess.run([sys.executable, "main.py"], cwd=hidden, capture_output=True, text=True)
    assert done.stdout == "14\n" and "later.py:2 | return 1 / x" in done.stderr, done.stderr


def actors():
    return [each for each in psutil.process_iter(["cmdline"]) if "".join(each.info["cmdline"] or ()).startswith(OURS)]


OURS = ("ray::WorkerActor", "ray::SegmentStore")
ENDLESS = """
import pregel
program = pregel.program(lambda v, messages: None)
program.master(lambda step: step.superstep == 1 and print("running", flush=True))
pregel.run(program, pregel.read("sample:karate"), cluster="auto", workers=2)
"""


def test_actors_end_with_their_driver_or_soon_after_their_run(edges):
    gc.collect()  # Ray's errors are in cycles, which hold the data of the tests that lost a node
    before = set(actors())
    with subprocess.Popen([sys.executable, "-c", ENDLESS], stdout=subprocess.PIPE) as driver:
        try:
            assert driver.stdout.readline() == b"running\n"
            theirs = set(actors()) - before
        finally:
            driver.kill()
    assert len(theirs) == 4 and have_ended(theirs)
    pagerank(pregel.read(edges, **ON), iterations=1)
    assert len(ours := actors()) >= 4 and have_ended(ours)


def test_too_few_cpus(monkeypatch):
    monkeypatch.setattr("mapreduce.workers.cluster.autoscaling.PATIENCE", 2)
    with pytest.raises(pregel.InputError, match=r"workers=99 needs 99 CPUs, .*\nAsk for fewer"):
        pregel.read("sample:karate", cluster="auto", workers=99)
    asked = [each for each in ray.util.placement_group_table().values() if len(each["bundles"]) > 90]
    assert [each["state"] for each in asked] == ["REMOVED"]


def test_no_cluster_at_the_address(python):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address, started = f"127.0.0.1:{unused.getsockname()[1]}", time.monotonic()
        done = python("-m", "pregel", "run", "pagerank", "sample:karate", "--cluster", address)
    assert done.returncode == 1 and f"no Ray cluster at {address}" in done.stderr and "ray start" in done.stderr
    assert time.monotonic() < started + 30  # Ray's own wait is minutes


def test_paths_that_a_node_cannot_see(hidden):
    (hidden / "edges.txt").write_text("1 2\n")
    for action in (
        lambda: pregel.read(hidden / "edges.txt", **ON),
        lambda: mr.read_text(hidden / "edges.txt").collect(**ON),
        lambda: mr.from_items([{"n": 1}]).write(hidden / "parts", **ON),
        lambda: pagerank(pregel.read("sample:karate"), checkpoint=hidden / "kept", **ON),
    ):
        with pytest.raises(pregel.InputError, match=f"(?s)on the node .*{hidden}.*cannot be seen.*s3://"):
            action()


def test_different_versions(hidden):
    (hidden / "msgpack-0.1.dist-info").mkdir()
    (hidden / "msgpack-0.1.dist-info" / "METADATA").write_text("Name: msgpack\nVersion: 0.1\n")
    command = [sys.executable, "-m", "pregel", "run", "pagerank", "sample:karate", "--cluster", "auto"]
    done = subprocess.run(command, cwd=hidden, capture_output=True, text=True)
    assert "has different versions: msgpack" in done.stderr and "not 0.1\nInstall the same" in done.stderr


def test_every_printed_line_arrives(capsys):
    pregel.run(
        pregel.program(lambda v, messages: print("at", v.id)), pregel.read("sample:karate"), max_supersteps=1, **ON
    )
    assert sorted(capsys.readouterr().out.splitlines()) == sorted(f"at {id}" for id in range(34))


def test_the_driver_reads_no_edges_to_save_a_graph_and_no_values_for_a_checkpoint(edges, tmp_path, hidden, monkeypatch):
    graph, local = pregel.read(edges, **ON), pregel.read(edges)
    local.save(tmp_path / "expected")
    graph.save(hidden / "by the driver")
    fetched, read_into = [], RemoteSegment.read_into
    monkeypatch.setattr(RemoteSegment, "read_into", lambda *x: fetched.append(len(x[2])) or read_into(*x))
    graph.save(tmp_path / "saved")
    pagerank(graph, iterations=6, checkpoint_every=1)
    assert 0 < sum(fetched) <= 8 * graph.num_vertices  # the result
    assert (
        len({path.read_bytes() for path in (tmp_path / "expected", tmp_path / "saved", hidden / "by the driver")}) == 1
    )

"""Real processes and real signals."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from faults import have_ended

import pregel

PROGRAM = """
import pregel, helper
print("the script ran")
@pregel.program(value=int)
def mine(v, messages):
    v.value = helper.triple(v.id)
    v.vote_to_halt()
for helper.FACTOR in (3, 4):
    for mode in ("compiled", "python"):
        print(pregel.run(mine, pregel.Graph.from_edges([(1, 2)]), workers=2, mode=mode).to_dict())
"""
ENDLESS = """
import sys, pregel
@pregel.program(value=int)
def spin(v, messages):
    while v.superstep == 1:
        v.value = v.value * 3 % 7
spin.master(lambda step: print("running", flush=True))
pregel.run(spin, pregel.read("sample:karate"), workers=int(sys.argv[1]), mode=sys.argv[2])
"""


@pytest.mark.parametrize("from_stdin", [False, True])
def test_a_script_with_no_main_guard_and_a_module_beside_it(write, python, from_stdin):
    write("FACTOR = 0\ndef triple(x):\n    return FACTOR * x\n", "helper.py")
    done = python("-", input=PROGRAM) if from_stdin else python(write(PROGRAM, "script.py"))
    assert done.stdout.splitlines() == ["the script ran", *["{1: 3, 2: 6}"] * 2, *["{1: 4, 2: 8}"] * 2], done.stderr


def test_a_module_that_cannot_be_pickled_is_imported(write, python):
    write("import threading\nLOCK = threading.Lock()\ndef triple(x):\n    return 3 * x\n", "helper.py")
    assert python(write(PROGRAM, "script.py")).stdout.count("{1: 3, 2: 6}") == 4


@pytest.fixture
def spinning(write, tmp_path):
    """Starts a driver whose vertices never return, and gives it with its workers."""
    started = []

    def start(workers, mode):
        (tmp_path / "scratch").mkdir()
        driver = subprocess.Popen(
            [sys.executable, write(ENDLESS, "endless.py"), str(workers), mode],
            env=os.environ | {"TMPDIR": str(tmp_path / "scratch")},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        started.append(driver)
        assert driver.stdout.readline() == "running\n"
        time.sleep(0.3)
        return driver, psutil.Process(driver.pid).children()

    yield start
    for driver in started:
        driver.kill()
        driver.communicate()
    assert not list((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_the_driver(spinning, mode, how):
    driver, workers = spinning(2, mode)
    workers[0].suspend()
    driver.send_signal(how)
    assert driver.wait(10) == -how
    assert len(workers) == 2 and have_ended(workers)


def test_ctrl_c_ends_a_compiled_loop_in_the_calling_process(spinning):
    driver, _ = spinning(0, "compiled")
    driver.send_signal(signal.SIGINT)
    assert driver.wait(10) == -signal.SIGINT


@pregel.program
def process_id(v, messages):
    v.value = os.getpid()
    v.vote_to_halt()


def test_workers_are_kept_between_runs_and_replaced_if_they_die():
    graph = pregel.read("sample:karate")

    def pids(workers):
        return set(pregel.run(process_id, graph, workers=workers).to_dict().values())

    assert pids(0) == {os.getpid()}
    first = pids(2)
    assert len(first) == 2 and os.getpid() not in first and pids(2) == first
    with pytest.raises(pregel.Error, match="exited with status 3"):
        pregel.run(pregel.program(lambda v, messages: os._exit(3)), graph, workers=2)
    assert len(pids(2) - first) == 2


def test_threads_can_share_the_workers():
    graph = pregel.read("sample:karate")
    expected = [pregel.algorithms.bfs(graph, source).to_dict() for source in range(6)]
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(lambda s: pregel.algorithms.bfs(graph, s, workers=2).to_dict(), range(6))) == expected


def test_runs_leave_no_descriptors_open():
    def open_files():
        graph = pregel.Graph.from_edges([(i, i // 2) for i in range(50_000)], workers=2)
        pids = set(pregel.run(process_id, graph, workers=2).to_dict().values())
        pregel.algorithms.pagerank(graph, iterations=2, workers=2)
        del graph
        return [psutil.Process(pid).num_fds() for pid in sorted({os.getpid(), *pids})]

    before = open_files()
    assert all(now <= then for now, then in zip(open_files(), before, strict=True))


def test_cached_functions_of_a_script_reach_the_workers(write, python):
    script = """
import functools, mapreduce as mr
@functools.cache
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
class Box:
    @functools.cached_property
    def size(self):
        return fibonacci(50)
print(mr.from_items([0]).map(lambda _: Box().size).collect(workers=1))
"""
    assert python(write(script, "script.py")).stdout == "[12586269025]\n"

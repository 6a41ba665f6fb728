"""Faults."""

import contextlib
import io
import os
import random
import signal
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil

import mapreduce as mr
import pregel

from . import inputs, programs
from .measuring import alone, compared, race

SOAK_RUNS, HUNG_AFTER = 200, 120


def workers():
    return sorted(psutil.Process().children(), key=lambda process: process.pid)


def ranking(at_each_step=lambda superstep: None):
    program = pregel.program(value=float, combine="sum", aggregators={"lost": "sum"})(programs.rank._definition.compute)
    program.master(lambda step: at_each_step(step.superstep))
    return program


def same_bits(*results):
    assert all(result.to_polars().equals(results[0].to_polars()) for result in results)


def costs():
    graph = pregel.read(inputs.yardstick(), workers=2)

    def run(rounds, program=None, **options):
        return lambda: pregel.run(program or ranking(), graph, params={"rounds": rounds}, workers=2, **options)

    def protected():
        """Whole runs vary by more than 5% here, so each is set against its own supersteps."""
        times = []
        steps = run(600, ranking(lambda at: times.append(time.perf_counter())))().steps
        return times[-1] - times[0], sum(step.seconds for step in steps[1:])

    whole, supersteps = zip(*(protected() for _ in range(3)), strict=True)
    yield compared(
        "PageRank, 600 rounds, with the default protection", whole, "its supersteps alone", supersteps, most=1.05
    )

    def killed_once():
        victims = workers()[:1]
        result = run(40, ranking(lambda at: at == 20 and victims and victims.pop().kill()), checkpoint_every=10)()
        assert result.recoveries == 1
        return result

    with contextlib.redirect_stderr(io.StringIO()):
        contenders = run(40, checkpoint_every=1), run(40, checkpoint_every=10), run(40), killed_once
        every, tenth, never, killed = race(*contenders, check=same_bits)
    yield alone("One checkpoint", [1e3 * (a - b) / 40 for a, b in zip(every, never, strict=True)], "ms")
    yield alone("One recovery from SIGKILL", [a - b for a, b in zip(killed, tenth, strict=True)], "s")


def digits(n):
    mr.increment("records")
    yield n % 1009, n


def total(key, values):
    yield key, sum(values)


def soak_jobs(folder):
    """Each gives something to compare, from some execution options."""
    edges = inputs.generated("rmat-16.txt", "rmat", "--scale", 16)
    small = pregel.read(inputs.generated("rmat-12.txt", "rmat", "--scale", 12))

    def vertex_program(**options):
        return pregel.algorithms.pagerank(pregel.read(edges, **options), iterations=100, **options).to_dict()

    def with_checkpoints(**options):
        with tempfile.TemporaryDirectory(dir=folder) as saved:
            run = {"mode": "python", "checkpoint": saved, "checkpoint_every": 2, **options}
            return pregel.run(programs.rank_uncombined, small, **run).to_dict()

    def classic_job(**options):
        results = mr.from_items(list(range(300_000))).map_reduce(digits, total).run(memory="4MB", **options)
        return list(results), results.report.counters

    def table_job(**options):
        events = mr.read(inputs.events(1_000_000)).join(mr.read(inputs.users()), on="user")
        events.group_by("page", "age").agg(seconds=mr.sum("seconds")).write(folder / "output", **options)
        return (
            mr.read(folder / "output")
            .to_polars(workers=0)
            .write_ipc(None, compat_level=pl.CompatLevel.oldest())
            .getvalue()
        )

    def dataflow(**options):
        return pregel.algorithms.pagerank(small, iterations=8, engine="dataflow", **options).to_dict()

    return [vertex_program, with_checkpoints, classic_job, table_job, dataflow]


def strike(rng, seconds, done, struck):
    """Up to three signals. Later ones tend to fall in the recovery from the one before."""
    for pause in [rng.uniform(0, seconds), *(rng.uniform(0, 1) for _ in range(rng.randrange(3)))]:
        if done.wait(pause):
            return
        how, which = rng.choice([signal.SIGKILL] * 3 + [signal.SIGSTOP]), rng.randrange(6)
        with contextlib.suppress(psutil.Error, ZeroDivisionError):
            alive = workers()
            alive[which % len(alive)].send_signal(how)
            struck.append(how)


def hung(*details):
    raise TimeoutError


def soak():
    """A run that gives a wrong answer, an error or no answer at all counts against it."""
    rng, struck, failures, disturbed = random.Random(0), [], 0, 0
    signal.signal(signal.SIGALRM, hung)
    with tempfile.TemporaryDirectory() as folder:
        jobs, options = soak_jobs(Path(folder)), {"scratch": folder, "worker_timeout": 0.5}
        expected = [job(workers=0) for job in jobs]
        seconds = [min(times) for times in race(*(lambda job=job: job(workers=2) for job in jobs), times=1)]
        for run in range(SOAK_RUNS):
            at, done, notices = run % len(jobs), threading.Event(), io.StringIO()
            striker = threading.Thread(target=strike, args=(random.Random(rng.random()), seconds[at], done, struck))
            striker.start()
            signal.alarm(HUNG_AFTER)
            try:
                with contextlib.redirect_stderr(notices):
                    outcome = "" if jobs[at](workers=rng.choice([2, 2, 3]), **options) == expected[at] else "wrong"
            except (pregel.Error, TimeoutError) as error:
                outcome = repr(error)
            signal.alarm(0)
            done.set()
            striker.join()
            failures, disturbed = failures + bool(outcome), disturbed + bool(notices.getvalue())
            if outcome:
                print(f"run {run}, {jobs[at].__name__}: {outcome}\n{notices.getvalue()}")
        assert os.listdir(folder) == ["output"]
    for worker in workers():
        worker.kill()
    work = f"{SOAK_RUNS} runs under {len(struck)} signals, {disturbed} of which had to recover: wrong, failed or hung"
    yield alone(work, [failures], "runs", most=0)


def preemption():
    """Each attempt at each of 400 tasks is killed with a chance of 5%, which the seed fixes."""
    with tempfile.TemporaryDirectory() as folder:

        def reducer(key, values, chance):
            if key < 400:
                with open(Path(folder, f"{key}-{chance}"), "a") as attempts:
                    attempts.write(".")
                    attempt = attempts.tell()
                if random.Random(f"{key} {attempt}").random() < chance:
                    os.kill(os.getpid(), signal.SIGKILL)
            yield key, sum(values)

        def job(chance):
            pairs = mr.from_items(list(range(2_000_000)))
            return pairs.map_reduce(
                digits, lambda k, v: reducer(k, v, chance), partitions=400, partitioner=lambda key, n: key % n
            ).run(workers=2)

        def agree(disturbed, calm):
            sums = np.bincount(np.arange(2_000_000) % 1009, np.arange(2_000_000))
            assert list(disturbed) == list(calm) and dict(calm) == dict(enumerate(sums))
            assert disturbed.report.counters == calm.report.counters
            retries.append(disturbed.report.retries)

        retries = []
        job(0)
        with contextlib.redirect_stderr(io.StringIO()):
            disturbed, calm = race(lambda: job(0.05), lambda: job(0), check=agree, times=1, warm_up=False)
    yield compared(f"A job of 400 reducers, with {retries[0]} attempts preempted", disturbed, "undisturbed", calm)


BENCHMARKS = [costs, soak, preemption]

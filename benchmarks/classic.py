"""Classic jobs, and data larger than memory, as whole processes."""

import json
import time
from collections import Counter

from . import inputs
from .measuring import SCRIPTS, alone, compared, process, race, watch

BUDGET = 64 * 10**6


def word_count():
    text, expected = inputs.text(100), Counter()
    with open(text) as lines:
        for line in lines:
            expected.update(line.split())

    def check(*outputs):
        ours, spark = (dict(map(str.split, output.splitlines())) for output in outputs[:2])
        mrjob = {json.loads(word): count for word, count in map(str.split, outputs[2].splitlines())}
        assert ours == spark == mrjob == {word: str(count) for word, count in expected.items()}

    ours, spark, mrjob = race(
        process("-m", "mapreduce", "run", f"{SCRIPTS}/jobs.py:word_count", text, "--workers", 2, "--format", "text"),
        process(SCRIPTS / "spark_word_count.py", text),
        process(SCRIPTS / "mrjob_word_count.py", "-r", "local", "--num-cores", 2, text),
        check=check,
        warm_up=False,
        times=1,
    )
    yield compared("Word count, 100 MB", ours, "mrjob, local", mrjob, most=0.2)
    yield compared("Word count, 100 MB", ours, "PySpark RDDs", spark, most=0.5)


def beyond_memory():
    """The inputs are a sliver, the budget's size, and ten times that."""
    inputs_of = {
        "sort": [inputs.events(rows) for rows in (200_000, BUDGET // 24, 10 * BUDGET // 24)],
        "group_lines": [inputs.text(megabytes) for megabytes in (1, BUDGET // 10**6, 10 * BUDGET // 10**6)],
    }
    for (job, paths), work in zip(inputs_of.items(), ("A sort", "A classic job"), strict=True):
        peaks, seconds = [], []
        for path in paths:
            started = time.perf_counter()
            options = "--workers", 2, "--memory", BUDGET, "--output", inputs.DATA / "output"
            samples = watch("-m", "mapreduce", "run", f"{SCRIPTS}/jobs.py:{job}", path, *options)
            seconds.append(time.perf_counter() - started)
            peaks.append(max(max(private[1:], default=0) + shared / 2 for shared, private in samples))
        yield alone(
            f"{work} on 10 times 64 MB: a worker's peak above idle", [(peaks[2] - peaks[0]) / BUDGET], "budgets", 2
        )
        yield compared(f"{work} on 10 times 64 MB", seconds[2:], "a tenth of the data", seconds[1:2], most=13)


BENCHMARKS = [word_count, beyond_memory]

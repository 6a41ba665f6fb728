"""Nightly pipelines, updates of a store, and joins by similarity."""

import datetime
import itertools
import shutil
import statistics
import time
from pathlib import Path

import numpy as np
import polars as pl
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist
from sklearn.neighbors import NearestNeighbors

import mapreduce as mr

from . import inputs
from .measuring import compared, process, race

NIGHTLY = Path(__file__).parent.parent / "examples" / "nightly.py"
REQUESTS_A_DAY, ROWS = 1_000_000, 1_000_000


def fresh(name):
    shutil.rmtree(folder := inputs.DATA / name, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def skewed(random, count, size):
    return (count ** random.random(size)).astype(int) - 1


def write_log(path, day, seed):
    """Visits of 10 requests in the mean, at any hour. A third of the requests are for pages, along a site's links."""
    random, count = np.random.default_rng([day, seed]), REQUESTS_A_DAY
    visit = np.sort(random.integers(0, count // 10, count))
    second = (random.integers(0, 86_400, count // 10)[visit] + random.integers(0, 900, count)) % 86_400
    page = skewed(random, 2000, count // 10)[visit] + skewed(random, 8, count)
    table = pl.DataFrame({"host": random.integers(0, 200_000, count // 10)[visit], "second": second, "page": page})
    moment = datetime.datetime(2024, 1, 1) + datetime.timedelta(days=day) + pl.duration(seconds="second")
    kind = pl.when(pl.int_range(count) % 3 == 0).then(pl.lit("html")).otherwise(pl.lit("gif"))
    line = 'host{}.example.com - - [{} +0000] "GET /pages/{}.{} HTTP/1.0" 200 1839'
    lines = table.sort("second").select(pl.format(line, "host", moment.dt.strftime("%d/%b/%Y:%H:%M:%S"), "page", kind))
    lines.write_csv(path, include_header=False, quote_style="never")


def nightly():
    logs, site = fresh("nightly-logs"), fresh("nightly-site")
    night = process(NIGHTLY, logs, site)

    def timed():
        return race(night, times=1, warm_up=False)[0]

    for day in range(30):
        write_log(logs / f"{day:02}.log", day, 0)
    full, idle = timed(), timed()
    write_log(logs / "30.log", 30, 0)
    yield compared("The nightly example: a 31st log", timed(), "all 30, from nothing", full, most=0.1)
    write_log(logs / "14.log", 14, 1)
    yield compared("The nightly example: a corrected log", timed(), "all 30, from nothing", full, most=0.1)
    yield compared("The nightly example: nothing to do", idle, "all 30, from nothing", full)
    found = dict(mr.Store(site / "pages"))
    shutil.rmtree(site)
    night()
    assert found == dict(mr.Store(site / "pages"))
    shutil.rmtree(logs)


def store_updates():
    random, folder = np.random.default_rng(0), fresh("stores")

    def rows(keys):
        table = pl.DataFrame({"key": keys, "score": random.random(len(keys))})
        return mr.from_items(table.with_columns(name=pl.format("the customer with the number {}", "key")))

    def size(name):
        return [sum(file.stat().st_size for file in (folder / name).iterdir()) / 1e6]

    def look_up(name):
        store, keys = mr.Store(folder / name), random.integers(0, ROWS, 100_000).tolist()
        return lambda: [store[key] for key in keys]

    everything = rows(np.arange(ROWS))
    [rebuilds] = race(lambda: everything.write_store(folder / "updated", "key", workers=2))
    updates, sizes = [], []
    for _ in range(100):
        some = rows(random.choice(ROWS, ROWS // 100, replace=False))
        updates.append(some.write_store(folder / "updated", "key", update=True, workers=2).seconds)
        sizes += size("updated")
    yield compared("A store: the mean of 100 updates of 1%", [statistics.mean(updates)], "a rebuild", rebuilds, 0.05)
    yield compared("A store: the slowest of them, which merges", [max(updates)], "a rebuild", rebuilds)
    mr.read(folder / "updated").write_store(folder / "fresh", "key", workers=2)
    ours, theirs = race(look_up("updated"), look_up("fresh"))
    yield compared("A store: 100,000 look-ups after them", ours, "a fresh store", theirs, 2)
    yield compared("A store: its files, at their largest", [max(sizes)], "a fresh store", size("fresh"), 2, unit="MB")


def nearest():
    def check(ours, *theirs):
        for distances, _ in theirs:
            np.testing.assert_allclose(ours.sort("id", maintain_order=True)["distance"], distances.ravel(), rtol=1e-5)

    for (count, width), k in itertools.product(((1_000_000, 3), (50_000, 128)), (1, 10)):
        left, right = np.random.default_rng(0).normal(size=(2, count, width))
        sides = [mr.from_items(pl.DataFrame({"id": np.arange(count), "at": each})) for each in (left, right)]
        job = sides[0].nearest(sides[1], "at", k).select("id", "id_right", "distance")
        peer = NearestNeighbors(n_neighbors=k, n_jobs=2)
        ours, theirs = race(
            lambda job=job: job.to_polars(workers=2),
            lambda peer=peer, left=left, right=right: peer.fit(right).kneighbors(left),
            check=check,
        )
        yield compared(f"The {k} nearest, {count:,} points in {width} dimensions", ours, "scikit-learn", theirs, 1)


def names(random, count):
    """Of 5,000 first names and 100,000 last names, some of them very common."""
    syllables = [a + b + c for a in "bcdfghjklmnprstvwz" for b in "aeiou" for c in ("", "", "l", "n", "r", "s")]
    words = np.random.default_rng(0)
    first, last = (
        ["".join(words.choice(syllables, words.integers(2, most))).title() for _ in range(size)]
        for size, most in ((5000, 4), (100_000, 5))
    )
    return [
        f"{first[a]} {last[b]}" for a, b in zip(*(skewed(random, len(x), count) for x in (first, last)), strict=True)
    ]


def mistyped(random, texts, edits, letters):
    for text in texts:
        for _ in range(random.integers(edits + 1)):
            at, kind = random.integers([len(text), 3]).tolist()
            text = text[:at] + letters[random.integers(len(letters))] * (kind > 0) + text[at + (kind < 2) :]
        yield text


def fuzzy():
    random = np.random.default_rng(1)
    people = list(dict.fromkeys(names(random, 3_000_000)))[:1_000_000]
    reads = random.choice(np.frombuffer(b"ACGT", np.uint8), (1_000_000, 100)).view("S100").ravel().astype(str).tolist()
    for work, left, right, edits in (
        ("A million names against a million, 1 edit", list(mistyped(random, people, 1, "aeilnorst")), people, 1),
        ("100,000 reads against a million, 3 edits", list(mistyped(random, reads[::10], 4, "ACGT")), reads, 3),
    ):
        sides = [mr.from_items(pl.DataFrame({"id": range(len(each)), "text": each})) for each in (left, right)]
        job, step = sides[0].fuzzy_join(sides[1], "text", edits), len(left) // 512
        started = time.perf_counter()
        every = cdist(left[::step], right, scorer=Levenshtein.distance, score_cutoff=edits, dtype=np.uint8, workers=2)
        theirs = (time.perf_counter() - started) * len(left) / len(every)

        def check(found, every=every, step=step, edits=edits):
            pairs = found.filter(pl.col("id") % step == 0).select(pl.col("id") // step, "id_right")
            assert np.array_equal(pairs.sort("id", "id_right"), np.argwhere(every <= edits))

        [ours] = race(lambda job=job: job.to_polars(workers=2), check=check)
        yield compared(work, ours, "RapidFuzz's cdist, scaled from a sample", [theirs], 0.02)


BENCHMARKS = [nightly, store_updates, nearest, fuzzy]

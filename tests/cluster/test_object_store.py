"""Inputs, outputs, saved graphs and checkpoints on S3, with and without Ray. pyarrow is the witness."""

import gzip
import signal
import subprocess
import sys
from functools import partial

import polars as pl
import pyarrow.fs
import pytest
from faults import SLOW_WRITE
from test_mutation import Cell, churn
from test_recovery import outcome, walking

import mapreduce as mr
import pregel
from mapreduce.io.parts import Manifest
from pregel.algorithms import pagerank

ROWS = pl.select(k=pl.int_range(50_000) % 7, n=pl.int_range(50_000))


@pytest.fixture(params=[{"workers": 2}, {"workers": 2, "cluster": "auto"}], ids=["here", "ray"])
def where(request):
    return request.param


def put(uri, data):
    storage, path = pyarrow.fs.FileSystem.from_uri(uri)
    with storage.open_output_stream(path, compression=None) as file:
        file.write(data)


def get(uri):
    storage, path = pyarrow.fs.FileSystem.from_uri(uri)
    with storage.open_input_stream(path, compression=None) as file:
        return file.read()


def listing(uri):
    storage, path = pyarrow.fs.FileSystem.from_uri(uri)
    infos = storage.get_file_info(pyarrow.fs.FileSelector(path, allow_not_found=True, recursive=True))
    return sorted(info.path.removeprefix(f"{path}/") for info in infos if info.is_file)


def test_graphs(edges, bucket, where, tmp_path):
    first, _, rest = edges.read_bytes().partition(b"\n")
    put(f"{bucket}/in/a.txt.gz", gzip.compress(first))
    put(f"{bucket}/in/b%20b.txt", rest)
    pagerank(pregel.read(edges), iterations=3).write(tmp_path / "ranks.csv")
    pregel.read(f"{bucket}/in", **where).save(f"{bucket}/saved")
    for source in ("in/*.txt*", "saved"):
        pagerank(pregel.read(f"{bucket}/{source}", **where), iterations=3, **where).write(f"{bucket}/ranks.csv")
        assert get(f"{bucket}/ranks.csv") == (tmp_path / "ranks.csv").read_bytes()
    saved = bytearray(get(f"{bucket}/saved"))
    saved[-100_000] ^= 1
    put(f"{bucket}/saved", saved)
    with pytest.raises(pregel.InputError, match="saved: the file is damaged"):
        pagerank(pregel.read(f"{bucket}/saved", **where), **where)


@pytest.mark.parametrize("name", ["one.csv", "one.parquet", "parts"])
def test_tables(bucket, where, name):
    mr.from_items(ROWS).write(f"{bucket}/{name}", **where)
    assert mr.read(f"{bucket}/{name}").sort("n").to_polars(**where).equals(ROWS)


@pytest.mark.parametrize("pattern", ["", "/*", "/*/*.csv", "/**/*.csv"])
def test_a_pattern_is_read_as_its_folder(bucket, pattern):
    for name, row in {"day=1/a.csv": b"1,2", "day=2/a.csv": b"2,3", "_temporary/a.csv": b"8,9"}.items():
        put(f"{bucket}/out/{name}", b"src,dst\n" + row)
    assert mr.read(f"{bucket}/out{pattern}").to_polars(workers=0).rows() == [(1, 2, 1), (2, 3, 2)]
    assert pregel.read(f"{bucket}/out{pattern}", workers=0).ids == [1, 2, 3]


def test_stores_and_buckets(bucket, where):
    mr.from_items(ROWS).write_store(f"{bucket}/store", "n", **where)
    assert mr.Store(f"{bucket}/store")[9] == {"k": 2, "n": 9}
    mr.from_items(ROWS).write(f"{bucket}/buckets", bucket_by="n", **where)
    side = mr.read(f"{bucket}/buckets")
    assert side.join(side, "n", strategy="map_merge").sort("n").select("k", "n").to_polars(**where).equals(ROWS)


def test_a_pipeline(bucket, where):
    def night():
        kept = mr.read(f"{bucket}/in").persist(f"{bucket}/kept", **where)
        options, logs = {"if_changed": True} | where, [mr.read(f"{bucket}/in/{day}.csv") for day in (1, 2)]
        reports = [log.write(f"{bucket}/days", "day", replace="partitions", **options) for log in logs]
        reports += [log.write_store(f"{bucket}/store", "day", update=True, **options) for log in logs]
        reports.append(kept.write(f"{bucket}/all.csv", **options))
        return [report.up_to_date for report in reports]

    put(f"{bucket}/in/1.csv", b"day,n\n1,10\n"), put(f"{bucket}/in/2.csv", b"day,n\n2,20\n")
    assert [night(), night()] == [[False] * 5, [True] * 5]
    put(f"{bucket}/in/2.csv", b"day,n\n2,21\n")
    assert night() == [True, False, True, False, False]
    for name in ("days", "store", "all.csv"):
        assert mr.read(f"{bucket}/{name}").sort("day").to_polars().rows() == [(1, 10), (2, 21)]
    assert [len(listing(f"{bucket}/{name}")) for name in ("days", "store", "kept")] == [5, 4, 4]


def test_only_the_manifest_makes_an_output_exist(bucket, tmp_path):
    def killed_while_writing():
        with subprocess.Popen(
            [sys.executable, "-c", SLOW_WRITE, bucket, tmp_path, "0"], stdout=subprocess.PIPE
        ) as driver:
            assert driver.stdout.readline() == b"writing\n"
            driver.kill()

    killed_while_writing()
    assert (left := len(listing(bucket)))
    with pytest.raises(mr.InputError, match=r"no files|manifest"):
        mr.read(bucket).collect()
    mr.from_items([{"n": 0}]).write(bucket)
    assert len(listing(bucket)) == 2
    killed_while_writing()
    assert len(listing(bucket)) == 2 + left and mr.read(bucket).collect() == [{"n": 0}]


def test_a_file_that_arrives_during_a_commit_is_not_swept(bucket, monkeypatch):
    def save_and_add(manifest, folder):
        save(manifest, folder)
        put(f"{bucket}/notes.txt", b"mine")

    mr.from_items([{"n": 0}]).write(bucket)
    save = Manifest.save
    monkeypatch.setattr(Manifest, "save", save_and_add)
    mr.from_items([{"n": 1}]).write(bucket)
    assert get(f"{bucket}/notes.txt") == b"mine" and len(listing(bucket)) == 3


def test_checkpoints_resume_on_other_workers(bucket, where, mode):
    karate = pregel.read("sample:karate")
    put(f"{bucket}/notes.txt", b"mine")
    options = {"mode": mode, "checkpoint": bucket, "checkpoint_every": 2}
    pregel.run(walking(), karate, max_supersteps=6, **options, **where)
    names = listing(bucket)
    assert names[0] == "notes.txt" and len(names) == 1 + 2 * 4
    put(f"{bucket}/{names[-1]}", b"cut")
    with pytest.warns(UserWarning, match="superstep-000000006.* is damaged"):
        result = pregel.run(walking(), karate, max_supersteps=9, **options, **where | {"workers": 3})
    assert result.resumed_from == 4 and get(f"{bucket}/notes.txt") == b"mine"
    assert outcome(result) == outcome(pregel.run(walking(), karate, max_supersteps=9, mode=mode))


def test_a_changed_graph_outlives_its_checkpoint(bucket, where):
    run = partial(pregel.run, pregel.program(value=Cell)(churn), pregel.read("sample:karate"), params={"salt": 0})
    run(max_supersteps=3, checkpoint=bucket, **where)
    resumed, whole = run(max_supersteps=6, checkpoint=bucket, checkpoint_every=1, **where), run(max_supersteps=6)
    assert (resumed.resumed_from, resumed.to_dict()) == (3, whole.to_dict())
    assert resumed.graph.edges().collect() == whole.graph.edges().collect()


def test_a_folder_is_refused_while_its_run_lives(bucket, python):
    command = ["-m", "pregel", "run", "pagerank", "sample:karate", "--param", "iterations=10000000"]
    command += ["--checkpoint", bucket, "--checkpoint-every", "500"]
    with subprocess.Popen([sys.executable, *command]) as first:
        try:
            while not any(name.endswith("manifest") for name in listing(bucket)):
                assert first.poll() is None
            assert "another run is using" in python(*command).stderr
        finally:
            first.send_signal(signal.SIGKILL)
    newest = max(int(name.split("-")[1]) for name in listing(bucket) if name.endswith("manifest"))
    assert f"resumed from superstep {newest}\n" in python(*command, "--max-supersteps", newest + 1).stderr


@pytest.mark.parametrize(
    ("change", "uri", "message"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "wrong"}, "s3://bucket/x.txt", "credentials are missing or wrong. Set AWS_ACCESS"),
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "s3://bucket/x.txt", "credentials are missing"),
        ({"AWS_ENDPOINT_URL": "http://127.0.0.1:1"}, "s3://bucket/x.txt", "cannot be reached. Check AWS_ENDPOINT_URL"),
        ({}, "s3:/bucket/x.txt", "needs two slashes"),
        ({}, "s3://bucket/a/../x.txt", "does not follow"),
        ({}, "s3://absent/x.txt", "there is no bucket"),
        ({}, "s3://test-key:test-secret@bucket/x.txt", "^s3://bucket/x.txt: no such file"),
    ],
)
@pytest.mark.usefixtures("bucket")
def test_bad_set_ups(monkeypatch, change, uri, message):
    for name, value in change.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(pregel.InputError, match=message):
        pregel.read(uri)

"""Rich values, messages and aggregators: their rules, in both modes, and everywhere that a value goes."""

import datetime
import os
import random
import runpy
import shutil
import signal
from pathlib import Path
from typing import NamedTuple, Optional

import numpy as np
import polars as pl
import pytest
from numpy.typing import NDArray

import pregel
from mapreduce.workers import children

PATH = pregel.Graph.from_edges([("a", "b"), ("b", "c"), ("a", "c")])
FIXTURES = Path(__file__).parent / "fixtures"


class Inner(NamedTuple):
    owner: pregel.Id
    tags: set[str]
    weight: float | None = 0.5


class Outer(NamedTuple):
    id: int
    inner: Inner
    more: list[Inner]


def draw(rng, depth, is_key=False):
    """A type, and a function that gives a value of it."""
    scalars = [
        (int, lambda: rng.choice([0, -1, 2**63 - 1, -(2**63)])),
        (float, lambda: rng.choice([0.5, -1e300, float("inf")])),
        (bool, lambda: rng.random() < 0.5),
        (str, lambda: rng.choice(["", "é", "eight by", "nine byte", "\0"])),
        (pregel.Id, lambda: rng.choice("abc")),
        (datetime.date, lambda: datetime.date(rng.randint(1, 9999), 2, 28)),
        (datetime.datetime, lambda: datetime.datetime(rng.randint(1700, 2200), 1, 2, 3, 4, 5, 6)),
    ]
    form = rng.choice(["optional", "pair", "tuple", *["list", "set", "dict", "record", "vector"] * (not is_key)])
    if not depth:
        return rng.choice(scalars)
    (a, make_a), (b, make_b) = draw(rng, depth - 1, is_key or form in ("set", "dict")), draw(rng, depth - 1, is_key)
    record, dtype = (
        NamedTuple("Record", [("x", a), ("y", b)]),
        rng.choice(["float64", "float32", "int64", "uint64", "uint8"]),
    )

    def some():
        return [make_a() for _ in range(rng.randrange(4))]

    return {
        "optional": (Optional[a], lambda: make_a() if rng.random() < 0.6 else None),  # noqa: UP045
        "pair": (tuple[a, b], lambda: (make_a(), make_b())),
        "tuple": (tuple[a, ...], lambda: tuple(some())),
        "list": (list[a], some),
        "set": (set[a], lambda: set(some())),
        "dict": (dict[a, b], lambda: {key: make_b() for key in some()}),
        "record": (record, lambda: record(make_a(), make_b())),
        "vector": (NDArray[np.dtype(dtype).type], lambda: np.arange(rng.randrange(11)).astype(dtype)),
    }[form]


def spelled(x):
    if isinstance(x, set):
        return sorted(map(str, map(spelled, x)))
    if isinstance(x, dict | list | tuple):
        return type(x).__name__, [spelled(each) for each in (x.items() if isinstance(x, dict) else x)]
    return repr(x)


def pass_on(v, messages):
    if v.superstep == 0:
        v.send_to_neighbors(v.value)
    elif messages:
        v.value = messages[-1]
    v.vote_to_halt()


@pytest.mark.parametrize("seed", range(10))
def test_a_value_of_any_type_travels_unchanged(seed, tmp_path):
    declared, make = draw(random.Random(seed), 3 - seed % 2)
    program, values = pregel.program(value=declared)(pass_on), {id: make() for id in "abc"}
    expected = spelled({"a": values["a"], "b": values["a"], "c": values["b"]})
    for mode in ("compiled", "python"):
        options = {"values": values, "mode": mode, "checkpoint": tmp_path / mode}
        pregel.run(program, PATH, max_supersteps=1, workers=2, **options)
        result = pregel.run(program, PATH, **options)
        assert result.resumed_from == 1 and spelled(result.to_dict()) == expected
        again = pregel.run(program, PATH, values=result, max_supersteps=0, mode=mode)
        assert spelled(again.to_dict()) == expected


@pregel.program(value=Outer, message=list[int])
def grow(v, messages):
    mine = [v.out_degree]
    if v.superstep == 0:
        v.send_to_neighbors(mine)
    mine.append(9)  # after it was sent
    for each in messages:
        each.append(len(each))
        v.value.more.append(Inner(v.id, {v.id, "z"}, None if each[0] == 1 else each[-1]))
    v.value.inner.tags.add("seen" if messages else "alone")
    v.vote_to_halt()


def test_starting_values_changes_in_place_and_tables(mode, tmp_path):
    result = pregel.run(grow, PATH, mode=mode, watch=["c"])
    heard = [Inner("c", {"c", "z"}, 1.0), Inner("c", {"c", "z"}, None)]
    assert result.to_dict()["c"] == Outer(0, Inner("c", {"alone", "seen"}, 0.5), heard)
    assert [visit.received for visit in result.trace] == [(), ([2], [1])]
    assert result.to_polars().row(0, named=True) == {
        "id": "a",
        "value_id": 0,
        "inner": {"owner": "a", "tags": ["alone"], "weight": 0.5},
        "more": [],
    }
    for name in ("out.parquet", "out.jsonl", "out.csv"):
        result.write(tmp_path / name)
    assert pl.read_parquet(tmp_path / "out.parquet").equals(result.to_polars())
    assert pl.read_ndjson(tmp_path / "out.jsonl")["more"].list.len().to_list() == [0, 1, 2]
    assert pregel.testing.run_vertex(grow, id="c", superstep=1, messages=[[2], [1]]).value.more == heard


def test_a_checkpoint_of_blobs_still_opens(tmp_path):
    """Written after one superstep, on 2 workers."""
    shutil.copytree(FIXTURES / "checkpoint-2-blobs", tmp_path, dirs_exist_ok=True)
    program = runpy.run_path(str(tmp_path / "program.py"))["relay"]
    result = pregel.run(program, PATH, checkpoint=tmp_path / "kept")
    ids, texts, vector = result.to_dict()["c"]
    assert (result.resumed_from, ids, texts, vector.tolist()) == (1, ["b", "c"], {"é": None, "n": 1}, [1, 2])
    assert result.steps[0].aggregated == {"last": "c"}


class Pick(NamedTuple):
    score: float
    id: pregel.Id


TYPED = {
    "count": ("sum", int),
    "best": ("max", Pick),
    "total": ("sum", np.ndarray),
    "low": ("min", int),
    "plain": "sum",
}


@pregel.program(value=tuple[int, Pick | None, float], aggregators=TYPED)
def tally(v, messages):
    if v.superstep == 0:
        if v.aggregated("best") is not None or v.aggregated("count") != 0 or v.aggregated("low") < 2**62:
            raise ValueError("an aggregator does not start empty")
        v.aggregate("count", 2**53 + 1)
        v.aggregate("count", 1)
        v.aggregate("best", Pick(v.out_degree % 5, v.id))
        v.aggregate("total", np.array([0.1 * v.id, 1]))
        v.aggregate("plain", 1)
    else:
        v.aggregated("total")[0] = 7  # a copy
        v.value = v.aggregated("count"), v.aggregated("best"), v.aggregated("total")[0]
        v.vote_to_halt()


@pytest.mark.also_on_cluster
def test_typed_aggregators(mode, tmp_path):
    graph = pregel.read("sample:karate")
    options = {"mode": mode, "checkpoint": tmp_path / "kept"}
    pregel.run(tally, graph, max_supersteps=1, workers=2, **options)
    result, degrees = pregel.run(tally, graph, workers=3, **options), dict(graph.to_networkx().degree)
    best = max((degree % 5, id) for id, degree in degrees.items())
    assert set(result.to_dict().values()) == {(34 * (2**53 + 2), best, result.to_dict()[0][2])}
    assert (
        result.to_dict()[0][2] == pytest.approx(56.1)
        and result.to_dict() == pregel.run(tally, graph, mode=mode).to_dict()
    )
    first, last = (step.aggregated for step in result.steps)
    assert (first["best"], first["plain"], first["total"][1]) == (Pick(*best), 34, 34)
    assert last == {"count": 0, "best": None, "total": None, "low": float("inf"), "plain": 0}


@pregel.program(value=np.ndarray, combine="sum")
def uneven(v, messages):
    v.send_to_neighbors(np.ones(v.out_degree))


@pregel.program(value=list[int])
def spoil(v, messages):
    v.value.append(0.5)


@pregel.program(value=list[int])
def forget(v, messages):
    v.value = v.value.sort()


@pregel.program(value=NDArray[np.uint8])
def overfill(v, messages):
    v.value = np.array([255 + v.in_degree])


@pregel.program(value=int, aggregators={"total": ("sum", np.ndarray)})
def clash(v, messages):
    v.aggregate("total", np.ones(v.in_degree))


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (uneven, "vertex 'c', superstep 1(?s:.*)arrays of 2 and 1 elements"),
        (spoil, "vertex 'a'(?s:.*)the value's item must be an int, not the float 0.5"),
        (forget, r"v.value.sort\(\)\n.*must be a list\[int\], not the NoneType"),
        (overfill, "vertex 'b'(?s:.*)does not fit uint8"),
        (clash, "the aggregator 'total'(?s:.*)arrays of 0 and 1 elements"),
    ],
)
def test_errors(mode, program, message):
    with pytest.raises(pregel.ProgramError, match=message):
        pregel.run(program, PATH, mode=mode, max_supersteps=3)


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"value": list}, r"as in list\[int\]"),
        ({"value": set[list[int]]}, "cannot be a key"),
        ({"value": int | str}, "must be int, float"),
        ({"value": NDArray[np.int16]}, "an array must be of float64"),
        ({"value": list[int], "combine": "sum"}, "needs int or float messages, or arrays"),
        ({"value": set[int], "combine": "min"}, "have an order"),
        ({"value": str, "combine": "min", "best_first": True}, "best_first needs"),
        ({"aggregators": {"a": ("sum", str)}}, "needs int or float contributions"),
    ],
)
def test_declarations_that_are_refused(declared, message):
    with pytest.raises(pregel.ProgramError, match=message):
        pregel.program(**declared)


@pregel.program(value=set[pregel.Id], combine=lambda a, b: a | b)
def reached(v, messages):
    news = messages[0] - v.value if messages else {v.id} - v.value
    if news:
        v.value |= news
        v.send_to_neighbors(news)
    if v.superstep == 1 and v.id % 10 == 0:
        v.add_vertex(-1 - v.id, {v.id, -1 - v.id})
        v.add_edge(-1 - v.id)
    v.vote_to_halt()


@pytest.mark.also_on_cluster
def test_sets_survive_new_vertices_and_a_lost_worker(mode, request):
    graph, victims = pregel.read("sample:karate"), []
    struck = pregel.program(value=set[pregel.Id], combine=lambda a, b: a | b)(reached._definition.compute)

    @struck.master
    def strike(step):
        if step.superstep == 2 and not victims and not request.config.getoption("--on-cluster"):
            victims.append(children.process_ids()[0])
            os.kill(victims[0], signal.SIGKILL)

    result = pregel.run(struck, graph, mode=mode, workers=2, checkpoint_every=1)
    found = result.to_dict()
    assert result.recoveries == len(victims) and found == pregel.run(reached, graph, mode=mode).to_dict()
    assert all(found[id] >= set(range(34)) for id in range(34)) and {10, -11} <= found[-11]


@pregel.program(value=list[int])
def double(v, messages, most):
    v.value = [x for each in messages for x in each][:most] if v.superstep else [v.id] * 1000
    if v.superstep < 4:
        for edge in v.out_edges:
            v.send(edge.target, [edge.target, *v.value])
    v.vote_to_halt()


@pytest.mark.also_on_cluster
def test_what_outgrows_the_budget_goes_to_the_disk(tmp_path):
    graph, options = pregel.read("sample:karate"), {"params": {"most": 40_000}, "mode": "compiled", "workers": 2}
    tight = pregel.run(double, graph, memory="2MB", checkpoint_every=2, **options)
    assert tight.to_polars().equals(pregel.run(double, graph, **options).to_polars())
    assert tight.to_polars()["value"].list.len().min() == 40_000


def test_a_value_beyond_all_bounds_names_its_vertex():
    @pregel.program(value=np.ndarray)
    def huge(v, messages):
        v.value = np.zeros(10**11 * v.in_degree)

    with pytest.raises(pregel.ProgramError, match=r"MemoryError in huge, at vertex 'b'"):
        pregel.run(huge, PATH, mode="compiled")


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("random.choice(v.out_edges).weight", r"`random.choice`(?s:.*)v.random\(\) \* len"),
        ("random.random()", r"Use `v.random\(\)`"),
        ("np.random.rand(3)[0]", r"np.array\(\[v.random"),
        ("[x for x in {1, v.out_degree}][0]", "Loop over `sorted"),
        ("len(set().union(*[{1}, {v.out_degree}]))", "Loop over the items"),
        ("np.linalg.inv(np.eye(2))[0, 0]", "np.linalg.solve"),
    ],
)
def test_a_fallback_says_what_to_write_instead(line, advice):
    names = {"random": random, "np": np}
    exec(f"def compute(v, messages):\n v.value = {line} if v.out_degree else 0", names)
    with pytest.warns(UserWarning, match=advice):
        assert pregel.run(pregel.program(value=float)(names["compute"]), PATH, max_supersteps=1).mode == "python"


@pytest.mark.parametrize("ids", [[0, 1, 2], ["b", "a", "c"]])
def test_a_matrix_of_starting_values_is_in_id_order(mode, ids):
    @pregel.program(value=np.ndarray)
    def double(v, messages):
        v.value = 2 * v.value
        v.vote_to_halt()

    graph = pregel.Graph.from_edges([ids[:2], ids[1:]])
    for matrix in (np.eye(3), np.random.default_rng(0).random((3, 5)), np.arange(6).reshape(3, 2)):
        np.testing.assert_array_equal(pregel.run(double, graph, values=matrix, mode=mode).to_numpy(), 2 * matrix)
    with pytest.raises(pregel.InputError, match="first column could be the ids"):
        pregel.run(double, pregel.Graph.from_edges([(0, 1)]), values=np.array([[1.0, 5], [0, 7]]), mode=mode)

"""The meaning of a vertex program, in both modes."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pytest

import pregel
from pregel import Graph

SPARSE = [(10, 20, 2.0), (10, 30, 1.0), (20, 30, 0.5), (30, -5, 1.0)]
NAMES = [("Ann", "Bob"), ("Bob", "Cy"), ("Cy", "Ann"), ("Cy", "Di")]


@pytest.fixture(params=[0, pytest.param(2, marks=pytest.mark.also_on_cluster)])
def run(request, mode):
    def run(program, edges=SPARSE, **options):
        return pregel.run(program, Graph.from_edges(edges), mode=mode, workers=request.param, **options)

    return run


class State(NamedTuple):
    parent: pregel.Id
    distance: float = math.inf
    seen: bool = False


@pregel.program(value=State)
def idle(v, messages):
    v.vote_to_halt()


def test_a_record_starts_from_its_defaults_and_its_own_id(run):
    result = run(idle, NAMES, max_supersteps=100)
    assert (result.supersteps, result.ending) == (1, "halted")
    assert result.to_dict()["Bob"] == State("Bob", math.inf, False)
    assert result.to_polars().row(1, named=True) == {"id": "Bob", "parent": "Bob", "distance": math.inf, "seen": False}


@pytest.mark.parametrize(
    "values",
    [
        {"Cy": State("Ann", 2, True)},
        {"Cy": ("Ann", 2.0, True)},
        pl.DataFrame({"who": ["Cy"], "seen": [True], "parent": ["Ann"], "distance": [2.0]}),
        pd.DataFrame({"who": ["Cy"], "a": ["Ann"], "b": [2], "c": [True]}),
    ],
)
def test_starting_values(run, values):
    found = run(idle, NAMES, values=values).to_dict()
    assert (found["Cy"], found["Di"]) == (State("Ann", 2.0, True), State("Di"))


def test_records_with_ids_and_a_combiner(run):
    @pregel.program(value=State, combine=lambda a, b: a if (a.distance, a.parent) < (b.distance, b.parent) else b)
    def tree(v, messages, root: pregel.Id):
        best = messages[0] if messages else v.value._replace(distance=0 if v.id == root else math.inf)
        if best.distance < v.value.distance:
            v.value = best._replace(seen=True)
            for _, target, weight in v.out_edges:
                v.send(target, State(v.id, best.distance + weight))
        v.vote_to_halt()

    result = run(tree, params={"root": 10})
    assert result.to_dict() == {-5: (30, 2, True), 10: (10, 0, True), 20: (10, 2, True), 30: (10, 1, True)}
    assert [id for id, _ in result.top(3, by="distance")] == [-5, 20, 30]


def test_integer_ids_are_the_users_own(run):
    @pregel.program(value=int)
    def count(v, messages):
        if v.superstep == 0 and v.id in (10, 20):
            v.send(v.id + 10, v.id * 2)
            v.send(-5, max(edge.target for edge in v.out_edges))
        v.value = sum(messages) + (v.id < 15)
        v.vote_to_halt()

    assert run(count).to_dict() == {-5: 61, 10: 1, 20: 20, 30: 40}


def test_text_ids_compare_with_literals_and_parameters(run):
    @pregel.program(value=int, message=pregel.Id)
    def compare(v, messages, friend="Di"):
        v.value = (v.id < "Bz") + 2 * (v.id == "Cy") + 4 * (v.id == friend) + 8 * (v.id in {"Ann", "Zed"})
        v.value += 16 * (v.id == 3) + 32 * ("Cy" in messages)
        if v.superstep == 0:
            v.send("Bob", v.id)
        v.vote_to_halt()

    assert run(compare, NAMES).to_dict() == {"Ann": 9, "Bob": 33, "Cy": 2, "Di": 4}


@pytest.mark.parametrize(
    ("kind", "combine", "identity"),
    [(int, "sum", 0), (float, "sum", -0.0), (float, "min", math.inf), (int, "max", -(2**63)), (bool, "max", False)],
)
@pytest.mark.parametrize("senders", [1, 300])
def test_a_message_equal_to_the_identity_still_wakes(run, kind, combine, identity, senders):
    @pregel.program(value=int, message=kind, combine=combine)
    def wake(v, messages):
        v.value = len(messages)
        if v.superstep == 0 and v.id < senders:
            v.send_to_neighbors(identity)
        v.vote_to_halt()

    assert sum(run(wake, [(i, i + 1) for i in range(400)]).to_dict().values()) == senders


@pytest.mark.parametrize(("sent", "least"), [((1.0, math.nan, 0.0), "nan"), ((0.0, -0.0, 0.0), "-0.0")])
def test_min_does_not_depend_on_order_for_nan_or_signed_zero(run, sent, least):
    @pregel.program(value=float, combine="min")
    def smallest(v, messages):
        if messages:
            v.value = messages[0]
        elif v.id < 3:
            v.send_to_neighbors(sent[v.id])
        v.vote_to_halt()

    assert repr(run(smallest, [(0, 3), (1, 3), (2, 3)]).to_dict()[3]) == least


def test_one_vertex_may_send_and_keep_a_great_deal(run):
    @pregel.program(value=int)
    def flood(v, messages):
        if v.superstep == 0 and v.id == 10:
            v.value += 1  # if the vertex has to run again with more room, this must not count twice
            for i in sorted(range(300_000), reverse=True):
                v.send(30, i)
        elif messages:
            v.value = sum(1 for i, m in enumerate(reversed(messages)) if i == m)
        v.vote_to_halt()

    assert run(flood).to_dict() == {-5: 0, 10: 1, 20: 0, 30: 300_000}


def test_the_master_drives_phases(run):
    @pregel.program(value=float, aggregators={"total": "sum", "least": "min"})
    def phases(v, messages, step=1, phase="add"):
        v.value = v.value + step if phase == "add" else v.value * step
        v.aggregate("total", v.value)
        v.vote_to_halt()

    seen = []

    @phases.master
    def drive(step):
        seen.append((step.superstep, step.active, step.aggregated, step.params.get("calls")))
        step.params.update(step=2.5, phase="multiply", calls=len(seen))
        step.wake_all() if step.superstep == 0 else step.halt()

    result = run(phases, max_supersteps=2)
    assert (result.ending, result.to_dict()[10]) == ("stopped", 2.5)
    assert seen == [(0, 4, {"total": 4, "least": math.inf}, None), (1, 4, {"total": 10, "least": math.inf}, 1)]


@pytest.mark.parametrize(("limit", "ending", "count"), [(0, "limit", 0), (2, "limit", 2), (3, "halted", 3)])
def test_the_ending_is_honest(run, limit, ending, count):
    @pregel.program(value=int)
    def three(v, messages):
        v.value += 1
        if v.superstep == 2:
            v.vote_to_halt()

    result = run(three, max_supersteps=limit)
    assert (result.ending, result.supersteps, result.to_dict()[10]) == (ending, count, count)


@dataclass
class Parcel:
    items: list


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.also_on_cluster)])
def test_any_object_travels_intact_and_unshared(workers):
    things = [(1, (2, [3])), {4: {5}, (6,): None}, 2**70, b"\0", "\ud800", np.float32(1.5), Parcel([7]), State("x")]

    @pregel.program
    def share(v, messages):
        if v.superstep == 0 and v.id == 10:
            for thing in things:
                v.send(-5, thing)
            parcel = Parcel([1])
            v.send_to_neighbors(parcel)
            parcel.items.append("too late")
        elif messages:
            v.value = list(messages)
            if v.id != -5:
                messages[0].items.append(v.id)
        v.vote_to_halt()

    result = pregel.run(share, Graph.from_edges(SPARSE), workers=workers)
    found = result.to_dict()
    assert found == {-5: things, 10: None, 20: [Parcel([1, 20])], 30: [Parcel([1, 30])]}
    assert list(map(type, found[-5])) == list(map(type, things))
    assert result.mode == "python"


def test_starting_objects_are_copied():
    @pregel.program
    def grow(v, messages):
        v.value.append(v.id)
        v.vote_to_halt()

    start = dict.fromkeys([1, 2], [])  # noqa: RUF024
    assert pregel.run(grow, Graph.from_edges([(1, 2)]), values=start).to_dict() == {1: [1], 2: [2]}
    assert start == {1: [], 2: []}


def test_auto_mode_warns_once_and_names_the_line():
    @pregel.program(value=int)
    def spelled(v, messages):
        v.value = len(str(v.id))
        v.vote_to_halt()

    graph = Graph.from_edges(SPARSE)
    with pytest.warns(UserWarning, match=r"(?s)calling `str`.*test_programs.py:\d+ \| v.value = len") as caught:
        result = pregel.run(spelled, graph, workers=2)
    assert (len(caught), caught[0].filename, result.mode, result.to_dict()[-5]) == (1, __file__, "python", 2)
    with pytest.raises(pregel.ProgramError, match="does not compile"):
        pregel.run(spelled, graph, mode="compiled")


def test_results_as_tables(tmp_path):
    result = pregel.algorithms.bfs(Graph.from_edges([("007", "7"), ("a,b", "007")]), "007")
    rows = [("007", 0), ("7", 1), ("a,b", None)]
    assert result.top(5) == [("7", 1), ("007", 0)]
    assert result.to_polars().rows() == rows
    assert result.to_arrow().column_names == list(result.to_pandas().columns) == ["id", "hops"]
    for suffix in ("csv", "parquet", "jsonl"):
        result.write(tmp_path / f"out.{suffix}")
    assert (tmp_path / "out.csv").read_text() == 'id,hops\n007,0\n7,1\n"a,b",\n'
    assert pl.read_parquet(tmp_path / "out.parquet").rows() == pl.read_ndjson(tmp_path / "out.jsonl").rows() == rows


def test_top_breaks_ties_by_id_and_puts_nan_last(run):
    values = {-5: math.nan, 10: 1.0, 20: 2.0, 30: 1.0}
    assert [id for id, _ in run(pregel.program(value=float)(idle._definition.compute), values=values).top(9)] == [
        *(20, 10, 30, -5)
    ]


def test_a_numpy_parameter_is_a_plain_number(run):
    @pregel.program(value=float)
    def rounded(v, messages, x):
        v.value = round(x, 2) + (x > 1) + (x > 2)
        v.vote_to_halt()

    assert run(rounded, params={"x": np.float64(2.675)}).to_dict()[10] == round(2.675, 2) + 1 + 1


@pytest.mark.also_on_cluster
def test_a_parameter_of_megabytes_reaches_every_worker():
    @pregel.program(value=int)
    def look_up(v, messages, table):
        v.value = table[-1 - v.id]
        v.vote_to_halt()

    params = {"table": np.arange(400_000)}
    result = pregel.run(look_up, pregel.read("sample:karate"), params=params, workers=2, mode="compiled")
    assert result.to_dict() == {id: 399_999 - id for id in range(34)}

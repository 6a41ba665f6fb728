"""A sum of a different message along each edge has the bits of adding them in the order of sending."""

import functools
import math

import numpy as np
import pytest

import pregel
from pregel.engine.compiled.mode import CompiledMode

ROUNDS = 3
EACH_EDGE, SOME_EDGES, SOME_VERTICES, ONE_ELSEWHERE, ONE_VACANT, ONLY_THE_FIRST = FORMS = range(6)


@functools.cache
def edges():
    """Several windows and bands, with parallel edges, loops, a hub, and vertices of one edge and of none."""
    random, count = np.random.default_rng(5), 70_000
    sources = np.concatenate([random.integers(0, count, 260_000), np.full(40_000, 30_000), np.arange(0, count, 7)])
    targets = random.integers(0, count, len(sources))
    targets[:500] = sources[:500]
    rows = zip(sources.tolist(), targets.tolist(), random.uniform(0.5, 2, len(sources)).tolist(), strict=True)
    return sorted(rows)


@functools.cache
def graph():
    return pregel.Graph.from_edges(edges())


def sends(v, form, base, vacant, scale):
    if (form == SOME_VERTICES and v.id % 3 == v.superstep % 3) or (form == ONLY_THE_FIRST and 9000 < v.id < 69_990):
        return
    for at, edge in enumerate(v.out_edges):
        if form == ONE_VACANT and v.id % 20_000 == 19_999:
            v.send(edge.target, vacant)
        elif form != SOME_EDGES or edge.weight > 0.8:
            v.send(edge.target, scale(base + at, edge.weight))
    if form == ONE_ELSEWHERE and v.id % 20_000 == 19_999:
        v.send(7, base)


def floats(v, messages, form):
    v.value = sum(messages) / 3 + (1 if messages else v.id)
    if v.superstep < ROUNDS:
        sends(v, form, v.value, -0.0, lambda x, weight: x * weight)


def integers(v, messages, form):
    v.value = sum(messages) % 1009 + (1 if messages else v.id % 5)
    if v.superstep < ROUNDS:
        sends(v, form, v.value, -(2**63) if v.id == 19_999 else 0, lambda x, weight: x * int(4 * weight - 2))


def stopping(compute):
    def function(v, messages, form):
        compute(v, messages, form)
        if v.superstep == ROUNDS:
            v.vote_to_halt()

    return function


PROGRAMS = {
    compute: pregel.program(value=kind, combine="sum")(stopping(compute))
    for compute, kind in ((floats, float), (integers, int))
}


class ByHand:
    """Those who send one message along all their edges are few, so theirs come last."""

    def __init__(self, compute, form):
        rows = {id: [] for edge in edges() for id in edge[:2]}
        for source, target, weight in edges():
            rows[source].append(pregel.Edge(source, target, weight))
        self.values, totals = {}, {}
        for self.superstep in range(ROUNDS + 1):
            early, late = [], []
            for self.id, self.out_edges in sorted(rows.items()):
                self.sent = []
                compute(self, [totals[self.id]] if self.id in totals else [], form)
                self.values[self.id], targets = self.value, [edge.target for edge in self.out_edges]
                is_alike = len({repr(message) for _, message in self.sent}) == 1
                (late if is_alike and [target for target, _ in self.sent] == targets else early).extend(self.sent)
            totals = {}
            for target, message in early + late:
                totals[target] = totals[target] + message if target in totals else message

    def send(self, target, message):
        self.sent.append((target, message))


@pytest.fixture
def compilations(monkeypatch):
    """Of programs for edge slots, in this process: whether each may skip an edge."""
    seen, original = [], CompiledMode._send_along_edges

    def spy(self, may_skip):
        seen.append(may_skip)
        original(self, may_skip)

    monkeypatch.setattr(CompiledMode, "_send_along_edges", spy)
    return seen


@pytest.mark.parametrize(
    ("compute", "form"), [*((floats, form) for form in FORMS), (integers, SOME_EDGES), (integers, ONE_VACANT)]
)
def test_the_bits_are_those_of_the_order_of_sending(compute, form, compilations):
    expected = ByHand(compute, form).values
    for workers in (0, 3, 3):  # the last with the buffers of the one before
        assert pregel.run(PROGRAMS[compute], graph(), params={"form": form}, workers=workers).to_dict() == expected
    assert form in (SOME_EDGES, ONE_ELSEWHERE) or True not in compilations
    assert form != SOME_EDGES or compilations == [False, True]


def test_counts_checkpoints_and_a_small_budget(tmp_path, compilations):
    run = functools.partial(pregel.run, PROGRAMS[floats], graph(), params={"form": SOME_EDGES})
    in_python = run(mode="python", workers=2)
    run(checkpoint=tmp_path, max_supersteps=2, workers=0)
    resumed = run(checkpoint=tmp_path, workers=2, memory="1MB")
    assert compilations and resumed.resumed_from == 2
    assert resumed.to_dict() == ByHand(floats, SOME_EDGES).values
    assert [step.messages for step in resumed.steps] == [step.messages for step in in_python.steps]


def test_a_vertex_with_no_message_sleeps_on(compilations):
    @pregel.program(value=int, message=float, combine="sum")
    def woken(v, messages):
        v.value = v.superstep
        for edge in v.out_edges if v.superstep < 2 else ():
            if edge.weight > 0.7:
                v.send(edge.target, edge.weight * (v.id % 2) * math.copysign(1, 60_000 - v.id))
        if v.superstep:
            v.vote_to_halt()

    found = pregel.run(woken, graph(), workers=0).to_dict()
    assert compilations
    assert {id for id in found if found[id] == 2} == {target for _, target, weight in edges() if weight > 0.7}


def test_one_such_superstep_makes_no_layout(compilations):
    pregel.run(PROGRAMS[floats], pregel.Graph.from_edges(edges()), params={"form": 0}, workers=0, max_supersteps=1)
    assert not compilations


def test_an_error_names_its_vertex(compilations):
    @pregel.program(value=float, combine="sum")
    def divides(v, messages):
        for edge in v.out_edges:
            v.send(edge.target, edge.weight / (v.id - 30_000 if v.superstep else 1))

    with pytest.raises(pregel.ProgramError, match=r"ZeroDivisionError.*vertex 30000"):
        pregel.run(divides, graph(), workers=0)
    assert compilations


def test_edges_may_change_later(compilations):
    @pregel.program(value=int, combine="sum")
    def thinning(v, messages):
        v.value = sum(messages)
        for at, edge in enumerate(v.out_edges):
            v.send(edge.target, at + 1)
            if v.superstep == 1 and at == 0 and v.id % 200 == 0:
                v.remove_edge(edge.target)

    found, expected = (
        pregel.run(thinning, graph(), workers=0, max_supersteps=4, mode=m) for m in ("compiled", "python")
    )
    assert compilations
    assert found.to_dict() == expected.to_dict()

"""A mistake in a program gives the same short error in both modes."""

import threading
from typing import NamedTuple

import pytest

import pregel
from pregel import Graph

GRAPH = [(1, 2), (2, 3), (1, 3)]


def load(write, line, declaration="value=int, aggregators={'total': 'sum'}"):
    source = (
        f"import math, pregel\n@pregel.program({declaration})\ndef mine(v, messages):\n"
        f"    if v.id == 3 and v.superstep == 1:\n        {line}\n"
    )
    namespace = {}
    exec(compile(source, write(source, "my.py"), "exec"), namespace)
    return namespace["mine"]


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.also_on_cluster)])
@pytest.mark.parametrize(
    ("line", "kind", "detail"),
    [
        ("v.value = 1 // v.out_degree", "ZeroDivisionError", "by zero"),
        ("v.value = messages[0]", "IndexError", "out of range"),
        ("v.value = v.out_edges[0].target", "IndexError", "out of range"),
        ("v.value = 0.5", "TypeError", "must be an int, not the float 0.5"),
        ("v.value = None", "TypeError", "must be an int"),
        ("v.send_to_neighbors(v.id / 2)", "TypeError", "the message must be an int"),
        ("v.send(v.id + 96, 1)", "ValueError", "no vertex has the id 99"),
        ("v.send('1', 1)", "TypeError", "'1' is not an id"),
        ("v.send(1.0, 1)", "TypeError", "1.0 is not an id"),
        ("v.send_to_neighbors(1, direction='up')", "ValueError", "unknown direction 'up'"),
        ("v.aggregate('totl', 1)", "ValueError", "unknown aggregator 'totl' (did you mean 'total'?)"),
        ("v.aggregated('other')", "ValueError", "unknown aggregator 'other'"),
        ("v.value = v.id * 2**62", "OverflowError", "64 bits"),
        ("v.value = 2**63", "OverflowError", "64 bits"),
        ("math.log(v.out_degree)", "ValueError", ""),
        ("raise KeyError(f'no {v.id}')", "KeyError", "no 3"),
        ("assert v.value, 'unset'", "AssertionError", "unset"),
        ("v.valeu = 1", "AttributeError", "valeu"),
        ("v.id = 1", "AttributeError", "id"),
        ("v.halt()", "AttributeError", "halt"),
        ("v.value = undefined", "NameError", "undefined"),
    ],
)
def test_an_error_names_the_line_the_vertex_and_the_superstep(write, mode, workers, line, kind, detail):
    with pytest.raises(pregel.ProgramError) as caught:
        pregel.run(load(write, line), Graph.from_edges(GRAPH), mode=mode, workers=workers, max_supersteps=3)
    head, code, rest = str(caught.value).split("\n")
    assert (head, code) == (f"{kind} in mine, at vertex 3, superstep 1", f"  my.py:5 | {line}")
    assert detail in rest


def test_an_intermediate_overflow_is_an_error_only_when_compiled(write):
    program, graph = load(write, "v.value = v.id * 2**62 // 2**61"), Graph.from_edges(GRAPH)
    assert pregel.run(program, graph, mode="python", max_supersteps=2).to_dict()[3] == 6
    with pytest.raises(pregel.ProgramError, match=r"OverflowError in mine, at vertex 3.*\n  my.py:5"):
        pregel.run(program, graph, max_supersteps=2)


@pytest.mark.parametrize(("combine", "kind"), [("sum", "OverflowError"), (lambda a, b: a // (a - b), "ZeroDivision")])
def test_an_error_in_a_combiner(mode, combine, kind):
    @pregel.program(value=int, combine=combine)
    def large(v, messages):
        v.send_to_neighbors(2**62)

    with pytest.raises(pregel.ProgramError, match=f"{kind}.* in the combiner of large, at vertex 3, superstep 1"):
        pregel.run(large, Graph.from_edges(GRAPH), mode=mode, workers=2, max_supersteps=2)


@pregel.program(value=int)
def needy(v, messages, source: pregel.Id, rate=1.0):
    v.vote_to_halt()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": {}}, "needs the parameter 'source'"),
        ({"params": {"source": 1, "rat": 2}}, "unknown parameter 'rat'"),
        ({"params": {"source": 7}}, "source, 7, is not a vertex"),
        ({"params": {"source": "1"}}, "its ids are integers"),
        ({"values": {9: 1}}, "9 is not a vertex"),
        ({"values": {"1": 1}}, "'1' is not a vertex"),
        ({"values": {2: 1.5}}, "at vertex 2: the value must be an int"),
        ({"values": [(2, 1), (2, 1)]}, "given twice"),
        ({"mode": "fast"}, "unknown mode"),
        ({"workers": -1}, "workers must be"),
        ({"memory": "plenty"}, "memory must be"),
        ({"max_supersteps": -1}, "max_supersteps must be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(pregel.InputError, match=message):
        pregel.run(needy, Graph.from_edges(GRAPH), **{"params": {"source": 1}} | options)


class Loose(NamedTuple):
    name: bytes


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ({"value": list}, "value= must be"),
        ({"value": Loose}, "Loose.name must be annotated"),
        ({"value": pregel.Id, "combine": "sum"}, "needs int or float"),
        ({"combine": "mean"}, "unknown combiner"),
        ({"aggregators": {"a": "mean"}}, "unknown operation"),
    ],
)
def test_bad_declarations(declaration, message):
    with pytest.raises(pregel.ProgramError, match=message):
        pregel.program(**declaration)


def test_an_error_in_the_master():
    program = pregel.program(lambda v, messages: None)
    program.master(lambda step: step.aggregated["absent"])
    with pytest.raises(pregel.ProgramError, match="KeyError in the master of <lambda>, after superstep 0"):
        pregel.run(program, Graph.from_edges(GRAPH))


def test_what_cannot_travel_is_named():
    lock = threading.Lock()
    with pytest.raises(pregel.ProgramError, match=r"cannot be sent to the workers.*lock"):
        pregel.run(pregel.program(lambda v, messages: lock), Graph.from_edges(GRAPH), workers=1)
    with pytest.raises(pregel.ProgramError, match=r"(?s)at vertex 1, superstep 0.*lock"):
        pregel.run(pregel.program(lambda v, messages: v.send(1, lock)), Graph.from_edges(GRAPH), workers=0)


def test_a_late_vertex_with_a_combined_message_is_replayed():
    @pregel.program(value=float, combine="sum")
    def failing(v, messages, last):
        v.value = 1 / (v.superstep == 0 or v.id != last)
        v.send_to_neighbors(v.value)

    graph = pregel.Graph.from_edges([(n, n + 1) for n in range(300)])
    result = pregel.run(failing, graph, params={"last": -1}, watch=[300], max_supersteps=2)
    assert [list(visit.received) for visit in result.trace] == [[], [1.0]]
    with pytest.raises(pregel.ProgramError, match=r"ZeroDivisionError .* vertex 300"):
        pregel.run(failing, graph, params={"last": 300})

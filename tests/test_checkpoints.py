"""`checkpoint=`: resuming, refusing, and damage."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest
from faults import contents, cut_short, flip_a_bit, have_ended, run_beside_a_small_disk
from hypothesis import given
from hypothesis import strategies as st
from strategies import graphs

import pregel
from pregel.algorithms import pagerank

FIXTURES = Path(__file__).parent / "fixtures"
KARATE = pregel.read("sample:karate")
DECAY = 0.5


class Heard(NamedTuple):
    mass: float
    last: pregel.Id


def gossip(v, messages, gain=1.0):
    mass = DECAY * v.value.mass + sum(m.mass / (at + 2) for at, m in enumerate(messages)) + gain * v.random()
    v.value = Heard(mass + v.aggregated("most") * 1e-3 * (v.superstep > 0) if v.superstep else mass, v.id)
    if messages:
        v.value = Heard(v.value.mass, messages[-1].last)
    v.aggregate("most", mass)
    if v.random() < 0.4:
        v.send_to_neighbors(v.value, "both")
    if v.random() < 0.3:
        v.send(v.value.last, v.value)
    if v.random() < 0.7:
        v.vote_to_halt()


def add(a, b):
    return Heard(a.mass + b.mass, max(a.last, b.last))


def steer(step):
    step.params["turns"] = step.params.get("turns", 0) + 1
    step.params["gain"] /= step.params["turns"]
    if step.superstep % 3 == 1:
        step.wake_all()


def gossiping(combine=None, compute=gossip):
    program = pregel.program(value=Heard, combine=combine, aggregators={"most": "max"})(compute)
    program.master(steer)
    return program


def outcome(result):
    return result.to_dict(), result.ending, [(s.active, s.messages, s.aggregated) for s in result.steps]


@given(
    graphs(),
    st.sampled_from([None, "min", add]),
    st.sampled_from(["compiled", "python"]),
    st.lists(st.tuples(st.integers(1, 7), st.sampled_from([0, 2, 3]), st.sampled_from([None, 1, 2])), max_size=3),
)
def test_a_run_in_pieces_equals_a_whole_one(tmp_path_factory, drawn, combine, mode, pieces):
    ids, edges, directed = drawn
    graph, folder = pregel.Graph.from_edges(edges, directed=directed, vertices=ids), tmp_path_factory.mktemp("saved")
    for limit, workers, every in [*pieces, (8, 2, None)]:
        options = {"mode": mode, "max_supersteps": limit, "seed": 5}
        part = pregel.run(
            gossiping(combine), graph, workers=workers, checkpoint=folder, checkpoint_every=every, **options
        )
        assert outcome(part) == outcome(pregel.run(gossiping(combine), graph, workers=0, **options))
    assert bool(part.resumed_from) == bool(pieces)


def test_random_numbers_follow_the_id_and_the_seed():
    @pregel.program(value=float)
    def draw(v, messages):
        v.value = v.random() if v.superstep else -v.random() * v.random()

    def drawn(ids, **options):
        graph = pregel.Graph.from_edges([], vertices=ids)
        return pregel.run(draw, graph, max_supersteps=2, **options).to_dict()

    for ids in (list(range(-2000, 2000)), list(map(str, range(4000)))):
        numbers = drawn(ids)
        assert numbers == drawn(ids, mode="python", workers=2) and drawn(ids[::7]).items() <= numbers.items()
        assert len({*numbers.values(), *drawn(ids, seed=1).values()}) == 8000
        tenths = [int(10 * x) for x in numbers.values()]
        assert all(330 < tenths.count(tenth) < 470 for tenth in range(10))


def test_a_finished_run_gives_its_result_again(tmp_path, capfd):
    first = pagerank(KARATE, checkpoint=tmp_path / "new" / "folder")
    again = pagerank(KARATE, checkpoint=tmp_path / "new" / "folder", workers=2)
    assert outcome(again) == outcome(first) and again.steps == first.steps
    assert (first.resumed_from, again.resumed_from) == (None, first.supersteps)
    assert capfd.readouterr().err == f"resumed from superstep {first.supersteps}\n"


@pytest.mark.parametrize("damage", [flip_a_bit, cut_short, os.remove])
@pytest.mark.parametrize("file", ["manifest", "master", "part-00001"])
def test_two_are_kept_and_a_damaged_one_is_passed_over(tmp_path, damage, file):
    options = {"iterations": 30, "checkpoint": tmp_path, "checkpoint_every": 1, "workers": 2}
    (tmp_path / "notes.txt").write_text("mine")
    pagerank(KARATE, max_supersteps=20, **options)
    older, newest = sorted(tmp_path.glob("superstep-*"))
    (older / "also mine").write_text("too")
    damage(newest / file)
    with pytest.warns(UserWarning, match=f"{newest.name} is damaged.*{file}"):
        result = pagerank(KARATE, **options)
    assert result.resumed_from == 19 and outcome(result) == outcome(pagerank(KARATE, iterations=30))
    assert {b"mine", b"too"} <= set(contents(tmp_path).values()) and len(list(tmp_path.glob("*/manifest"))) == 2


def other_code(v, messages, gain=1.0):
    v.vote_to_halt()


other_code.__name__ = "gossip"


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"params": {"gain": 2.0}}, "parameter gain .* was 1.0, and is now 2.0"),
        ({"seed": 1}, "seed was 0, and is now 1"),
        ({"values": {0: Heard(1.0, 0)}}, "starting values"),
        ({"mode": "python"}, "mode was compiled"),
        ({"graph": pregel.read("sample:karate", weight_column=False)}, "graph differs"),
        ({"graph": pregel.Graph.from_edges([(*e.values(),) for e in KARATE.edges().collect()])}, "graph differs"),
        ({"program": gossiping("min")}, "program differs in its declarations"),
        ({"program": gossiping(compute=other_code)}, "program differs in .*gossip"),
        ({"DECAY": 0.25}, "program differs in DECAY"),
    ],
)
def test_another_runs_checkpoint_is_refused_and_left_alone(tmp_path, monkeypatch, change, named):
    run = {"program": gossiping(), "graph": KARATE, "checkpoint": tmp_path, "max_supersteps": 3}
    pregel.run(**run)
    before, change = contents(tmp_path), dict(change)
    monkeypatch.setitem(globals(), "DECAY", change.pop("DECAY", DECAY))
    with pytest.raises(pregel.InputError, match=f"(?s)from another run.*{named}"):
        pregel.run(**run | change)
    assert contents(tmp_path) == before


def test_a_changed_pattern_is_another_program(tmp_path):
    def matching(pattern):
        return pregel.program(lambda v, messages: setattr(v, "value", bool(pattern.match("aa"))))

    pregel.run(matching(re.compile("a")), KARATE, checkpoint=tmp_path, max_supersteps=1)
    with pytest.raises(pregel.InputError, match="differs in pattern"):
        pregel.run(matching(re.compile("b")), KARATE, checkpoint=tmp_path, max_supersteps=1)


SCRIPT = """
import dataclasses, os, sys, time
import pregel

@dataclasses.dataclass
class Tally:
    seen: list
    alias: list

@pregel.program
def tally(v, messages):
    if v.value is None:
        v.value = Tally(seen := [], seen)
    assert all(isinstance(each, Tally) for each in (v.value, *messages))
    v.value.seen.append(sum(len(m.alias) + m.seen[-1] for m in messages) % 97)
    v.send_to_neighbors(v.value)

@tally.master
def pause(step):
    if step.superstep == 6 and os.environ.get("PAUSE"):
        print("paused", file=sys.stderr, flush=True)
        time.sleep(100)
"""


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_the_same_command_resumes(write, python, tmp_path, how):
    write(SCRIPT, "my.py")
    plain = ["-m", "pregel", "run", "my.py:tally", "sample:karate", "--max-supersteps", "10"]
    command = [*plain, "--checkpoint", "saved", "--checkpoint-every", "2"]
    with subprocess.Popen(
        [sys.executable, *command, "--workers", "2"],
        cwd=tmp_path,
        env=os.environ | {"PAUSE": "1"},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as driver:
        try:
            assert driver.stderr.readline() == b"paused\n"
            workers = psutil.Process(driver.pid).children()
            assert "another run is using" in python(*command).stderr
        finally:
            driver.send_signal(how)
    assert driver.returncode in (-signal.SIGKILL, 130) and have_ended(workers)
    write("# A comment, and so other line numbers.\n" + SCRIPT, "my.py")
    resumed = python(*command, "--workers", 3)
    assert resumed.stderr.startswith("resumed from superstep 6\n") and resumed.stdout == python(*plain).stdout


def test_a_full_disk(tmp_path):
    script = """
import pregel
@pregel.program
def grow(v, messages):
    v.value = str(v.id) * 8000 * v.superstep
graph = pregel.read("sample:karate")
try:
    pregel.run(grow, graph, checkpoint="small", checkpoint_every=1, workers=2, max_supersteps=9)
except pregel.Error as error:
    print(error)
print(pregel.run(grow, graph, checkpoint="small", max_supersteps=3).resumed_from)
"""
    error, resumed = run_beside_a_small_disk(tmp_path, script)
    assert "cannot write" in error and "small/superstep" in error and "No space left" in error and resumed == "3"


@pytest.mark.parametrize("name", ["pagerank", "objects"])
def test_the_first_format_still_opens(tmp_path, python, name):
    """Written by Python 3.11, after 4 supersteps on 2 workers."""
    shutil.copytree(FIXTURES / "checkpoint-1", tmp_path, dirs_exist_ok=True)
    program = ["pagerank", "--param", "iterations=9"] if name == "pagerank" else ["program.py"]
    command = ["-m", "pregel", "run", *program, "sample:florentine", "--max-supersteps", 8]
    resumed = python(*command, "--checkpoint", name)
    assert resumed.stderr.startswith("resumed from superstep 4\n") and resumed.stdout == python(*command).stdout


@pytest.mark.parametrize(
    "options", [{"checkpoint_every": 0}, {"seed": 0.5}, {"checkpoint": __file__}, {"worker_timeout": 0}]
)
def test_bad_options(options):
    with pytest.raises(pregel.InputError, match=next(iter(options))):
        pagerank(KARATE, **options)

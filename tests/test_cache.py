"""Machine code is reused, and never when anything that it was made from has changed."""

import os
from types import ModuleType, SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

import pregel

SCRIPT = """
import sys, pregel, helper
@pregel.program(value=int)
def mine(v, messages):
    v.value = helper.answer()
    v.vote_to_halt()
print(pregel.run(mine, pregel.Graph.from_edges([(0, 1)]), mode="compiled").to_dict()[0])
print("pregel.compiler.translation" in sys.modules)
"""


def test_across_processes(write, python, tmp_path):
    def outcome():
        environment = os.environ | {"PREGEL_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
        return python("script.py", env=environment).stdout.split()

    write(SCRIPT, "script.py")
    write("def answer():\n    return 1\n", "helper.py")
    assert (outcome(), outcome()) == (["1", "True"], ["1", "False"])
    write("def answer():\n    return 2\n", "helper.py")
    assert outcome() == ["2", "True"]
    folder = tmp_path / "cache" / "kernels"
    assert folder.stat().st_mode & 0o077 == 0
    for entry in folder.iterdir():
        entry.write_bytes(entry.read_bytes()[:-9] + bytes(9))
    assert outcome() == ["2", "True"]
    folder.chmod(0o777)  # others could have planted code here
    assert outcome() == ["2", "True"]


def record_with_default(n):
    class Record(NamedTuple):
        x: int = n

    return Record


def class_with_method(n):
    class Holder:
        def get(self):
            return n

    return Holder()


def module_with(n):
    module = ModuleType("settings")
    module.inner = SimpleNamespace(n=n)
    return module


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(
    ("expression", "make"),
    [
        ("thing", lambda n: n),
        ("thing[v.id]", lambda n: [n] * 40),
        ("thing[v.id]", lambda n: np.full(3, n)),
        ("thing['key']", lambda n: {"key": n}),
        ("max(thing)", lambda n: {0, n}),
        ("thing()", lambda n: lambda: n),
        ("thing()", lambda n: lambda x=n: x),
        ("thing().x", record_with_default),
        ("thing.get()", class_with_method),
        ("sum(thing.inner.n for _ in range(1))", module_with),
        ("thing(1, 2)", lambda n: (min, max)[n - 1]),
    ],
)
def test_a_change_to_anything_reachable_is_seen(expression, make, workers):
    namespace = {}
    exec(f"def mine(v, messages):\n    v.value = {expression}\n    v.vote_to_halt()", namespace)
    program, graph = pregel.program(value=int)(namespace["mine"]), pregel.Graph.from_edges([(0, 1)])
    for n in (1, 2, 1):
        namespace["thing"] = make(n)
        assert pregel.run(program, graph, mode="compiled", workers=workers).to_dict()[0] == n

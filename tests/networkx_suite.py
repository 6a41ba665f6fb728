"""A pytest plug-in for networkx's own tests. It counts the calls that reach our backend, and excuses a few tests."""

import json
import os
from collections import Counter

import pytest

from _nx_pregel import FUNCTIONS
from pregel import networkx_backend

SEEDED = "it wants the communities that networkx's own random numbers give, in their order"
EXCUSED = {
    "test_louvain::test_karate_club_partition": SEEDED,
    "test_louvain::test_undirected_selfloops": SEEDED,
    "test_louvain::test_none_weight_param": SEEDED,
    "test_dag::test_topological_sort6": "it changes the graph while it reads the order, which we have made by then",
}
answered, declined = Counter(), Counter()


def counting(name, function):
    def call(*arguments, **keywords):
        answered[name] += 1
        try:
            return function(*arguments, **keywords)
        except NotImplementedError:
            answered[name] -= 1
            declined[name] += 1
            raise

    return call


def pytest_collection_modifyitems(items):
    for name in FUNCTIONS:
        setattr(networkx_backend, name, counting(name, getattr(networkx_backend, name)))
    for item in items:
        if reason := EXCUSED.get(f"{item.path.stem}::{item.originalname}"):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))


def pytest_sessionfinish():
    with open(os.environ["CALLS_FILE"], "w") as file:
        json.dump({"answered": +answered, "declined": declined}, file)

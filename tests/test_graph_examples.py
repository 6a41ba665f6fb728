"""The vertex programs of examples/, each against its defining property."""

import itertools
import runpy
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest

import pregel

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.mark.parametrize("seed", range(3))
def test_the_matching_is_maximal(mode, seed):
    theirs = nx.bipartite.random_graph(40, 30, 0.08, seed=seed)
    graph = pregel.Graph.from_edges([sorted(edge) for edge in theirs.edges])
    pairs = runpy.run_path(str(EXAMPLES / "bipartite_matching.py"))["match"](graph, mode=mode, seed=seed)
    assert all(pairs[other] == id for id, other in pairs.items())
    assert nx.is_maximal_matching(theirs, {(a, b) for a, b in pairs.items() if a < b})


def test_semi_clusters_are_scored_rightly_and_find_planted_groups():
    theirs = nx.ring_of_cliques(5, 4)
    program = runpy.run_path(str(EXAMPLES / "semi_clustering.py"))["semi_clusters"]
    for id, clusters in pregel.run(program, pregel.Graph.from_networkx(theirs), workers=2).to_dict().items():
        for members, inner, boundary in clusters:
            assert id in members and len(members) <= 4
            assert (inner, boundary) == (theirs.subgraph(members).size(), nx.cut_size(theirs, members))
        assert set(clusters[0].members) <= set(range(id // 4 * 4, id // 4 * 4 + 4))


def test_the_forest_is_minimal(write, python, tmp_path):
    rng = np.random.default_rng(0)
    edges = np.column_stack([rng.integers(0, 120, (200, 2)), rng.integers(1, 5, 200)]).tolist()
    path = write("".join(f"{a} {b} {weight}\n" for a, b, weight in edges))
    assert python(EXAMPLES / "spanning_forest.py", path, "forest.csv").stderr == ""
    theirs, ours = nx.MultiGraph(), nx.MultiGraph()
    theirs.add_weighted_edges_from(edges)
    ours.add_weighted_edges_from(pl.read_csv(tmp_path / "forest.csv").rows())
    expected = nx.minimum_spanning_tree(theirs)
    assert nx.is_forest(ours) and all(theirs.has_edge(*edge) for edge in ours.edges())
    assert (ours.size(), ours.size("weight")) == (expected.size(), expected.size("weight"))


def test_risk_is_a_fixed_point(write, python, tmp_path):
    rng = np.random.default_rng(1)
    rows = [(a, b, rng.integers(1, 100)) for a, b in itertools.product("abcdefgh", repeat=2) if rng.random() < 0.3] * 2
    write("payer,payee,amount\n" + "".join(f"{a},{b},{amount}\n" for a, b, amount in rows), "payments.csv")
    write("account,risk\na,1\nc,0.25\nstranger,1\n", "flagged.csv")
    assert python(EXAMPLES / "payment_risk.py", "payments.csv", "flagged.csv", "risk.csv").stderr == ""
    risk = dict(pl.read_csv(tmp_path / "risk.csv").select("id", "risk").rows())
    for account, found in risk.items():
        income = [(risk[payer], amount) for payer, payee, amount in rows if payee == account]
        carried = 0.8 * sum(r * amount for r, amount in income) / (sum(amount for _, amount in income) or 1)
        assert found == pytest.approx(max({"a": 1, "c": 0.25}.get(account, 0), carried), abs=1e-8)
    assert sum(0 < value < 1 for value in risk.values()) > 3

"""Other libraries, spreadsheets and notebooks."""

import datetime
import sys

import networkx as nx
import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given
from strategies import graphs

import mapreduce as mr
import pregel
from pregel import Graph

ODD_IDS = ["=1+1", "007", "7", "<b>$x$</b>", "http://a.example", "[red]", "1e5"]


@given(graphs())
def test_networkx_and_scipy(drawn):
    ids, edges, directed = drawn
    theirs = nx.MultiDiGraph() if directed else nx.MultiGraph()
    theirs.add_nodes_from(ids)
    theirs.add_weighted_edges_from(edges)
    graph = Graph.from_networkx(theirs)
    back = graph.to_networkx()
    assert (list(back), back.is_directed(), back.number_of_edges()) == (ids, directed, len(edges))
    assert back.is_multigraph() == (len(edges) > len(set(theirs.edges())))
    matrix = nx.to_numpy_array(theirs, ids)
    for each in (nx.to_numpy_array(back, ids), graph.to_scipy().toarray()):
        np.testing.assert_array_equal(each, matrix)
    for given_ in (graph.to_scipy(), matrix):
        again = Graph.from_scipy(given_, directed=directed, ids=ids)
        assert again.ids == ids and (again.to_scipy().toarray() == matrix).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Graph.from_networkx(nx.grid_2d_graph(2, 2)), r"must be an integer or text, not \(0, 0\)"),
        (lambda: Graph.from_networkx([(1, 2)]), "expected a networkx graph"),
        (lambda: Graph.from_scipy(np.ones((2, 3))), "square"),
        (lambda: Graph.from_scipy([[0, 1], [2, 0]], directed=False), "symmetric"),
        (lambda: Graph.from_scipy(np.eye(2), ids=["a", "a"]), "2 different"),
        (lambda: pregel.read(np.eye(2)), "expected a path"),
    ],
)
def test_what_cannot_be_a_graph(make, message):
    with pytest.raises(pregel.InputError, match=message):
        make()


def test_ids_stay_text_in_a_spreadsheet_and_in_a_notebook(tmp_path):
    graph = Graph.from_edges([(ODD_IDS[0], id) for id in ODD_IDS[1:]])
    result = pregel.algorithms.shortest_paths(graph, "007")
    result.write(tmp_path / "out.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows()
    assert [cell.value for cell in header] == ["id", "distance"]
    assert [(id.value, id.data_type, id.hyperlink) for id, _ in rows] == [(id, "s", None) for id in sorted(ODD_IDS)]
    assert [distance.value for _, distance in rows[:2]] == [0, "inf"]
    assert "&lt;b&gt;$x$" in result._repr_html_() and "<b>" not in result._repr_html_()
    assert "7 vertices" in graph._repr_html_()


def test_tables_through_a_spreadsheet(tmp_path):
    table = pl.DataFrame({"n": [1, 2**60, None], "text": ["=1+1", "007", '#a, "b"'], "day": datetime.date(2020, 1, 2)})
    mr.from_items(table).write(tmp_path / "t.xlsx")
    assert mr.read(tmp_path / "t.xlsx", schema={"day": pl.Date}).to_polars().equals(table)
    with pytest.raises(mr.InputError, match="is an input"):
        mr.read(tmp_path / "t.xlsx").write(tmp_path / "t.xlsx")
    with pytest.raises(mr.InputError, match="at most 1,048,575 rows"):
        mr.from_items(pl.int_range(1 << 20, eager=True).to_frame()).write(tmp_path / "t.xlsx")


def test_a_workbook_of_several_sheets(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Id", "Label"])
    for name in ("Edges", "Links"):
        book.create_sheet(name).append([7, 8])
    book["Edges"]["A1"].number_format = "000"
    book.save(tmp_path / "g.xlsx")
    assert pregel.read(tmp_path / "g.xlsx").ids == ["007", "8"]
    with pytest.warns(UserWarning, match="of its 3 sheets, only 'Sheet' is read"):
        mr.read(tmp_path / "g.xlsx").collect()


@pytest.mark.parametrize(
    ("module", "call"),
    [
        ("networkx", lambda write: Graph.from_edges([(1, 2)]).to_networkx()),
        ("openpyxl", lambda write: pregel.read(write("x", "g.xlsx"))),
    ],
)
def test_a_missing_extra_names_its_command(write, monkeypatch, module, call):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(pregel.Error, match=rf"pip install {module}.*\[formats\]"):
        call(write)


@pytest.mark.parametrize("lowest", [-(2**63), -3, 2**63 - 7])
@pytest.mark.parametrize("far", [[], [(2**63 - 1, -(2**63))]])
def test_integer_ids_that_lie_close_together_or_far_apart(lowest, far):
    edges = [(lowest + a, lowest + b) for a, b in [(6, 0), (0, 2), (2, 5), (5, 5), (6, 2)]] + far
    graph = pregel.Graph.from_edges(edges)
    assert [row[:2] for row in graph.edges().to_polars().rows()] == sorted(edges)
    assert list(graph.ids) == sorted({end for edge in edges for end in edge})

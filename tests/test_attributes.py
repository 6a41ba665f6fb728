"""Attributes of edges and vertices: from every format, in programs, and through saved graphs."""

import csv
import json
import random
import runpy
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import mapreduce as mr
import pregel

FIXTURES = Path(__file__).parent / "fixtures"
VALUES = {
    "count": [0, -1, 7, 300, 2**40, None],
    "amount": [0.5, -2.25, 1e300, -0.0, 0.1, float("inf"), None],
    "ok": [True, False, None],
    "kind": ["wire", "cash", "007", 'é <&> "x", y', None],
    "day": [date(1969, 12, 31), date(2024, 2, 29), None],
    "time": [datetime(1950, 1, 2, 3, 4, 5, 6), datetime(2023, 5, 1), None],
}
TIMES = {"day": date, "time": datetime}


def random_tables(seed=0, rows=200):
    rng = random.Random(seed)

    def table(size, **own):
        return pl.DataFrame(own | {name: [rng.choice(each) for _ in range(size)] for name, each in VALUES.items()})

    ends = {end: [rng.randrange(12) for _ in range(rows)] for end in ("source", "target")}
    return table(rows, **ends, weight=[float(rng.randrange(2)) for _ in range(rows)]), table(14, id=range(14))


EDGES, VERTICES = random_tables()
ALL = {"edge_attributes": True, "vertex_attributes": True}


def check(graph, edges=EDGES, vertices=VERTICES):
    """Parallel edges are in order of weight and then of attributes, with null first."""
    assert_frame_equal(graph.edges().to_polars(), edges.sort(edges.columns), check_exact=True)
    assert_frame_equal(graph.vertices().to_polars(), vertices, check_exact=True)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "jsonl", "parquet", "arrow", "orc"])
def test_tables(tmp_path, suffix):
    edges = EDGES.filter(pl.col("amount").is_finite().fill_null(True)) if suffix == "jsonl" else EDGES
    vertices = VERTICES.drop("amount")
    for name, table in (("edges", edges), ("vertices", vertices)):
        mr.from_items(table).write(tmp_path / f"{name}.{suffix}")
    graph = pregel.read(tmp_path / f"edges.{suffix}", vertices=tmp_path / f"vertices.{suffix}", schema=TIMES, **ALL)
    check(graph, edges, vertices)
    some = pregel.read(tmp_path / f"edges.{suffix}", edge_attributes=["kind", "count"])
    assert some.edges().to_polars().columns == ["source", "target", "weight", "kind", "count"]
    with pytest.raises(pregel.InputError, match=r"unknown edge attribute 'knid' \(did you mean 'kind'.*count"):
        pregel.read(tmp_path / f"edges.{suffix}", edge_attributes=["knid"])


@pytest.mark.also_on_cluster
@pytest.mark.parametrize("form", [lambda x: x, pl.DataFrame.to_arrow, mr.from_items, pl.DataFrame.to_dicts])
def test_from_memory(form):
    check(pregel.Graph.from_edges(form(EDGES), vertices=form(VERTICES), workers=3, **ALL))


def test_columns_that_change_along_a_parquet_file(tmp_path):
    """It is coded in pieces, whose texts repeat, change and multiply, and whose integers widen."""
    rng, rows = np.random.default_rng(0), 6000
    words = [["a", "b"], ["b", "a"], ["c", "a", None], [f"é{n}" for n in range(300)], [None], ["", "a"]]
    table = pl.DataFrame(
        {
            "source": np.arange(rows * len(words)),
            "target": rng.integers(0, 50, rows * len(words)),
            "kind": [own[at] for own in words for at in rng.integers(0, len(own), rows)],
            "amount": [None if x == 7 else x * 90**at for at in range(len(words)) for x in range(-9, rows - 9)],
        }
    )
    table.write_parquet(tmp_path / "edges.parquet", row_group_size=2000)
    for memory in ("1MB", "4MB", "1GB"):
        graph = pregel.read(tmp_path / "edges.parquet", edge_attributes=True, memory=memory)
        assert graph.edges().select(table.columns).to_polars().equals(table)


@pytest.mark.parametrize("form", ["parquet", "csv", "frame"])
def test_long_columns_of_few_texts(tmp_path, form):
    """Texts of over 12 bytes differ only past the start that a view holds. The last two stretches have too many."""
    rng, rows = np.random.default_rng(0), 40_000
    words = [
        ["b", "a", "a twelve one", "é"],
        [f"a longer text {n}" for n in range(5)],
        [f"a longer text {n}" for n in (7, 2)],
    ]
    words += [[f"{start}{n}" for n in range(count)] for start, count in (("x", 127), ("y", 127), ("z", 128))]
    for chosen in (words[:3], words[3:4], words[3:5], words):
        kinds = pl.concat([pl.Series(own).gather(rng.integers(0, len(own), rows)) for own in chosen], rechunk=False)
        table = pl.DataFrame({"source": np.arange(len(kinds)), "target": 0, "kind": kinds})[3:]
        if form == "frame":
            graph = pregel.Graph.from_edges(table, edge_attributes=True)
        else:
            getattr(table, f"write_{form}")(path := tmp_path / f"edges.{form}")
            graph = pregel.read(path, edge_attributes=True, workers=0)
        assert graph.edges().to_polars()["kind"].equals(table["kind"])


def test_hundreds_of_attributes():
    columns = np.random.default_rng(0).integers(0, 1000, (200, 50))
    table = pl.DataFrame({"source": np.arange(50), "target": 0} | {f"a{at}": own for at, own in enumerate(columns)})
    graph = pregel.Graph.from_edges(table.reverse(), edge_attributes=True)
    assert graph.edges().select(table.columns).to_polars().equals(table)


def test_the_weight_is_only_what_is_named_so():
    table = pl.DataFrame({"a": [1], "b": [2], "time": [5], "amount": [0.5]})
    assert pregel.Graph.from_edges(table, edge_attributes=True).edges().to_polars().row(0) == (1, 2, 1.0, 5, 0.5)
    graph = pregel.Graph.from_edges(table.to_pandas(), edge_attributes=True, weight_column="amount")
    assert graph.edges().collect() == [{"source": 1, "target": 2, "weight": 0.5, "time": 5}]


def test_networkx_both_ways():
    graph = pregel.Graph.from_edges(EDGES, vertices=VERTICES, **ALL)
    theirs = graph.to_networkx()
    assert dict(theirs.nodes[3], id=3) == {k: x for k, x in VERTICES.row(3, named=True).items() if x is not None}
    check(pregel.Graph.from_networkx(theirs, edge_attributes=list(VALUES), vertex_attributes=list(VALUES)))


@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml"])
def test_what_networkx_writes(tmp_path, suffix):
    edges = EDGES.unique(["source", "target"], maintain_order=True).drop(*TIMES, *["ok"] * (suffix == "gml"))
    edges, names = edges.filter(pl.col("count").fill_null(0) < 2**31), edges.columns[3:]
    vertices = VERTICES.select("id", *names).with_columns(pl.col("count") % 1000)
    theirs = pregel.Graph.from_edges(edges, vertices=vertices, **ALL).to_networkx()
    getattr(nx, f"write_{suffix}")(theirs, path := tmp_path / f"graph.{suffix}")
    check(pregel.read(path, edge_attributes=names, vertex_attributes=names), edges, vertices)
    everything = pregel.read(path, **ALL)
    assert set(everything.edges().to_polars().columns) == set(edges.columns)
    assert set(everything.vertices().to_polars().columns) - {"label"} == set(vertices.columns)


def test_graphml_defaults_and_bad_values(write):
    text = """<graphml><key id="a" for="node" attr.name="age" attr.type="int"><default>3</default></key>
    <key id="b" attr.name="note"/><graph edgedefault="directed"><node id="x"/>
    <node id="y"><data key="a">%s</data><data key="b">007</data></node>
    <edge source="x" target="y" directed="false"><data key="b">hi</data></edge>
    <edge source="x" target="x"/></graph></graphml>"""
    graph = pregel.read(write(text % " 4 ", "a.graphml"), **ALL)
    assert graph.vertices().to_polars().rows() == [("x", 3, None), ("y", 4, "007")]
    assert graph.edges().to_polars()["note"].to_list() == [None, "hi", "hi"]
    with pytest.raises(pregel.InputError, match="line 3: 'four' in the attribute 'age' is not Int64"):
        pregel.read(write(text % "four", "b.graphml"), **ALL)


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ("1", "2.5"),
        ("1", "x"),
        ("", "7"),
        ("1.50", "007"),
        ("true", "FALSE"),
        ("true", "1"),
        ("1" * 17, "0.5"),
        ("1e-05", "3"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*is read as text")
def test_a_late_value_decides_the_type_as_in_mapreduce(write, early, late):
    path = write(
        "source,target,x\n" + "".join(f"{at},1,{early}\n" for at in range(250_000)) + f"250000,1,{late}\n", "a.csv"
    )
    expected = mr.read(path).to_polars()["x"]
    for workers in (0, 2):
        assert (
            pregel.read(path, edge_attributes=True, workers=workers)
            .edges()
            .to_polars()["x"]
            .equals(expected, check_dtypes=True)
        )


def test_a_column_that_is_nearly_numbers_is_pointed_out(write):
    path = write("source,target,x\n1,2,5\n2,3,NA\n", "a.csv")
    with pytest.warns(UserWarning, match="'x' is read as text, because of 'NA' among its numbers"):
        pregel.read(path, edge_attributes=True)
    assert pregel.read(path, edge_attributes=True, schema={"x": str}).num_edges == 2


def test_text_as_people_save_it(write):
    text = '\ufeff;source;target;amount;note;note\r\n0;a;b;1,5;"";"two\nlines"\r\n1;b;c;2;y;x\r\n2;c;a\r\n'
    rows = pregel.read(write(text, "a.csv"), edge_attributes=True).edges().to_polars().drop("weight")
    assert rows.columns[2:] == ["amount", "note", "note_1"]
    assert rows.rows() == [("a", "b", 1.5, "", "two\nlines"), ("b", "c", 2.0, "y", "x"), ("c", "a", None, None, None)]
    konect = pregel.read(
        write("% asym positive\n1 2 3 1700000000\n2 1 4 1700000001\n", "out.x"), edge_attributes=["time"]
    )
    assert konect.edges().to_polars().row(1) == (2, 1, 4.0, 1700000001)


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_a_value_that_does_not_fit_is_a_bad_row(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    mr.from_items(
        [{"source": 1, "target": at, "day": day} for at, day in enumerate(["2020-01-02", "soon", None])]
    ).write(path)
    options = {"edge_attributes": True, "schema": {"day": date}}
    with pytest.raises(pregel.InputError, match=rf"line {2 + (suffix == 'csv')}: 'soon' in the column 'day'"):
        pregel.read(path, **options)
    with pytest.warns(UserWarning, match="soon"):
        graph = pregel.read(path, on_error="skip", **options)
    assert graph.edges().to_polars()["day"].to_list() == [date(2020, 1, 2), None]


def test_refusals(write):
    table = pl.DataFrame({"source": [1], "target": [2], "tags": [[1]], "big": [-(2**63)]})
    for options, message in (
        ({"edge_attributes": ["tags"]}, "'tags' cannot be an attribute"),
        ({"edge_attributes": ["big"]}, "an integer must lie between"),
        ({"edge_attributes": 3}, "takes a list of names"),
        ({"schema": {"tags": str}}, "schema=: unknown attribute 'tags'"),
        ({"vertex_attributes": ["age"]}, "with no vertices="),
        ({"vertices": pl.DataFrame({"id": [1, 2, 2], "a": [1, 2, 3]}), "vertex_attributes": True}, "2 is given twice"),
    ):
        with pytest.raises(pregel.InputError, match=message):
            pregel.Graph.from_edges(table, **options)
    with pytest.warns(UserWarning, match="'tags' is left out"):
        assert pregel.Graph.from_edges(table.drop("big"), edge_attributes=True).num_edges == 1
    with pytest.raises(pregel.InputError, match="unknown edge attribute 'time'; there are none"):
        pregel.read(write("2 1\n2\n1\n", "a.graph"), edge_attributes=["time"])


def test_a_saved_graph_keeps_them(tmp_path):
    pregel.Graph.from_edges(EDGES, vertices=VERTICES, workers=2, **ALL).save(path := tmp_path / "a.pregel")
    check(pregel.read(path))
    some = pregel.read(path, edge_attributes=["time", "kind"], vertex_attributes=False)
    check(some, EDGES.select("source", "target", "weight", "time", "kind"), VERTICES.select("id"))
    check(pregel.read(path, duplicates="drop"), EDGES.sort(EDGES.columns).unique(["source", "target"], keep="first"))
    check(pregel.read(FIXTURES / "graph-2.pregel"), *random_tables(rows=20))


Row = tuple[int | None, float | None, bool | None, str | None, date | None, datetime | None]


def row_of(x):
    return x["count"], x["amount"], x["ok"], x["kind"], x["day"], x["time"]


@pregel.program(value=tuple[Row, list[Row], list[Row]])
def everything(v, messages):
    edges = [edge for edge in v.out_edges for a, b, weight in [edge] if edge == (a, b, weight) and edge[0] == v.id]
    v.value = row_of(v), [row_of(edge) for edge in edges], [row_of(edge) for edge in v.in_edges]
    v.vote_to_halt()


@pytest.mark.also_on_cluster
def test_a_program_reads_them(mode, tmp_path):
    pregel.Graph.from_edges(EDGES, vertices=VERTICES, **ALL).save(tmp_path / "a.pregel")
    found = pregel.run(everything, pregel.read(tmp_path / "a.pregel"), mode=mode, workers=3).to_dict()
    for id, *own in VERTICES.rows():
        lists = (EDGES.filter(**{end: id}).sort(EDGES.columns)[:, 3:].rows() for end in ("source", "target"))
        assert repr(found[id]) == repr((tuple(own), *lists))


RATES, START = {"wire": 2.0, "cash": 0.5}, datetime(2023, 1, 1, tzinfo=UTC)


@pregel.program(value=list[tuple[float, int, int, int, int, int, bool]])
def calendar(v, messages):
    for edge in v.out_edges:
        t, span = edge["time"], edge["time"] - START
        recent = t + timedelta(days=30) > START and edge["kind"].startswith("wi")
        v.value.append(
            (
                RATES.get(edge["kind"], 0) * span.total_seconds(),
                span.days,
                t.year,
                t.month * 100 + t.day,
                t.hour,
                t.weekday(),
                recent,
            )
        )
    v.vote_to_halt()


def test_times_and_text_compute_as_in_python():
    rng = np.random.default_rng(0)
    times = (
        pl.Series(rng.integers(-(2**62), 2**62, 500)).cast(pl.Datetime("ns", "UTC")).dt.convert_time_zone("Asia/Tokyo")
    )
    table = pl.DataFrame({"source": 0, "target": 1, "time": times, "kind": rng.choice(["wire", "cash", "w"], 500)})
    graph = pregel.Graph.from_edges(table, edge_attributes=True)
    assert graph.edges().to_polars()["time"].equals(times.sort().rename("time"), check_dtypes=True)
    assert (
        pregel.run(calendar, graph, mode="compiled").to_dict() == pregel.run(calendar, graph, mode="python").to_dict()
    )


def test_taint_respects_time(tmp_path, python):
    rng, start = random.Random(0), datetime(2023, 1, 1)
    rows = [
        (rng.randrange(60), rng.randrange(60), start + timedelta(hours=at), rng.choice(["wire", "cash"]))
        for at in range(400)
    ]
    with open(tmp_path / "payments.csv", "w", newline="") as file:
        csv.writer(file).writerows([("source", "target", "time", "kind"), *rng.sample(rows, len(rows))])
    pl.DataFrame({"id": range(60), "flagged": [id < 2 for id in range(60)]}).write_csv(tmp_path / "accounts.csv")
    example = Path(__file__).parent.parent / "examples" / "tainted_money.py"
    assert python(example, "payments.csv", "accounts.csv", "out.gexf").stderr == ""
    expected = dict.fromkeys([0, 1], datetime(1970, 1, 1))
    for source, target, time, kind in rows:
        if kind == "wire" and source in expected:
            expected.setdefault(target, time)
    found = nx.get_node_attributes(nx.read_gexf(tmp_path / "out.gexf", node_type=int), "since")
    assert {id: datetime.fromisoformat(text) for id, text in found.items()} == expected and 5 < len(expected) < 60
    program = runpy.run_path(str(example))["tainted_since"]
    edges = {1: {"kind": "wire", "time": start}, 2: {"kind": "cash", "time": start}}
    assert pregel.testing.run_vertex(program, attributes={"flagged": True}, out_edges=edges).sent == [(1, start)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "for e in v.out_edges: v.value = e['tiem']",
            r"unknown edge attribute 'tiem' \(did you mean 'time'\?\); there are: count",
        ),
        ("v.value = sum(e['x'] for e in v.in_edges)", "unknown edge attribute 'x'"),
        ("v.value = len([e for e in v.in_edges if e['x']])", "unknown edge attribute 'x'"),
        ("v.value = v['age']", "unknown vertex attribute 'age'; there are none"),
        ("for e in v.out_edges: v.value = e['weight']", "Write `edge.weight`"),
    ],
)
def test_an_unknown_attribute_is_found_before_the_run(mode, line, message):
    exec(f"def compute(v, messages):\n if v.superstep == 5:\n  {line}", names := {})
    program = pregel.program(value=float)(names["compute"])
    with pytest.raises(pregel.ProgramError, match=message):
        pregel.run(program, pregel.Graph.from_edges(EDGES, edge_attributes=True), mode=mode, max_supersteps=1)
    with pytest.raises(pregel.ProgramError, match=r"attributes=\[|Write `edge"):
        pregel.run(program, pregel.Graph.from_edges(EDGES), mode=mode, max_supersteps=1)


def test_they_are_read_only_and_not_fields(mode):
    graph = pregel.Graph.from_edges(EDGES, vertices=VERTICES, **ALL)
    with pytest.raises(pregel.ProgramError, match=r'write edge\["time"\]'):
        pregel.run(pregel.program(value=int)(lambda v, _: v.out_edges[0].time), graph, mode=mode)

    @pregel.program(value=int)
    def assign(v, messages):
        v["count"] = 1

    with pytest.raises(pregel.ProgramError, match="TypeError"):
        pregel.run(assign, graph, mode=mode)


@pregel.program(value=list[tuple[pregel.Id, int | None]])
def rewire(v, messages):
    v.value = [(edge.target, edge["at"]) for edge in v.out_edges]
    if v.superstep < 2:
        v.add_edge(0)
        v.remove_edge(2 + v.superstep)
    elif v.superstep == 2:
        v.add_vertex(9, [])
    else:
        v.vote_to_halt()


def test_what_is_added_has_nulls(mode):
    edges, vertices = pl.DataFrame({"source": 1, "target": [0, 2, 3, 4], "at": [5, 6, 7, 8]}), VERTICES[:5, :2]
    result = pregel.run(rewire, pregel.Graph.from_edges(edges, vertices=vertices, **ALL), mode=mode, workers=2)
    assert result.to_dict()[1] == [(0, None), (0, None), (0, 5), (4, 8)]
    assert result.graph.vertices().to_polars().rows() == [*vertices.rows(), (9, None)]


def test_another_attribute_is_another_graph_to_a_checkpoint(tmp_path):
    graph = pregel.Graph.from_edges(EDGES, vertices=VERTICES, **ALL)
    pregel.algorithms.bfs(graph, 0, checkpoint=tmp_path)
    with pytest.raises(pregel.InputError, match="the graph differs"):
        pregel.algorithms.bfs(graph.with_attributes([{"id": 1, "kind": "new"}]), 0, checkpoint=tmp_path)


def test_the_command_line(write, python, tmp_path):
    write("user,movie,day,note\n1,1,2020-01-02,x\n", "a.csv")
    flags = "--bipartite", "user,movie", "--edge-attributes", "all", "--schema", "day=date"
    assert python("-m", "pregel", "convert", "a.csv", "a.pregel", *flags).returncode == 0
    assert "day (date)" in python("-m", "pregel", "info", "a.pregel").stdout
    assert python("-m", "pregel", "convert", "a.pregel", "a.jsonl", "--edge-attributes", "day").returncode == 0
    expected = {"source": "user:1", "target": "movie:1", "weight": 1, "day": "2020-01-02"}
    assert json.loads((tmp_path / "a.jsonl").read_text()) == expected


@pytest.mark.parametrize("name", ["ratings.csv", "ratings.parquet", "ratings.jsonl"])
def test_columns_named_for_the_sides_are_the_ends_in_any_order(tmp_path, name):
    table = pl.DataFrame({"movieId": [7, 7], "userId": [1, 2]})
    mr.from_items(table.to_dicts()).write(tmp_path / name)
    sides = {"bipartite": ("user", "movie")}
    for graph in (pregel.read(tmp_path / name, **sides), pregel.Graph.from_edges(table, **sides)):
        assert graph.edges().to_polars().rows() == [("user:1", "movie:7", 1), ("user:2", "movie:7", 1)]


def test_the_column_id_holds_the_ids_wherever_it_stands(tmp_path):
    table = pl.DataFrame({"age": [2, 1], "id": [1, 2]})
    table.write_csv(tmp_path / "people.csv")
    graphs = [
        pregel.Graph.from_edges([(1, 2)], vertices=each, vertex_attributes=True)
        for each in (table, tmp_path / "people.csv")
    ]
    for graph in (*graphs, pregel.Graph.from_edges([(1, 2)]).with_attributes(table)):
        assert graph.vertices().to_polars().rows(named=True) == [{"id": 1, "age": 2}, {"id": 2, "age": 1}]


def test_a_column_called_side_is_kept_beside_the_sides():
    table = pl.DataFrame({"id": ["a:1", "b:1"], "side": ["left", "right"]})
    graph = pregel.Graph.from_edges([(1, 1)], bipartite=("a", "b"), vertices=table, vertex_attributes=True)
    assert graph.vertices().to_polars().select("side", "side_1").rows() == [("a", "left"), ("b", "right")]


def test_a_number_is_not_taken_for_a_time():
    table = pl.DataFrame({"source": [1], "target": [2], "at": [1_700_000_000]})
    with pytest.raises(pregel.InputError, match="1700000000"):
        pregel.Graph.from_edges(table, edge_attributes=True, schema={"at": pl.Datetime("us")})


def test_triples_with_dicts_are_sent_to_from_networkx():
    with pytest.raises(pregel.InputError, match="from_networkx"):
        pregel.Graph.from_edges([(1, 2, {"weight": 3})], edge_attributes=True)


def test_run_vertex_takes_attributes_after_a_weight():
    @pregel.program(value=float)
    def total(v, messages):
        v.value = sum(edge.weight * edge["count"] for edge in v.out_edges)

    edges = [(1, 2.0, {"count": 3}), (2, {"count": 5})]
    assert pregel.testing.run_vertex(total, out_edges=edges).value == 11


def test_a_constant_date_is_compared_with_one_that_may_be_null():
    @pregel.program(value=int)
    def early(v, messages):
        v.value = sum(1 for edge in v.out_edges if edge["day"] is not None and date(2024, 6, 1) > edge["day"])
        v.vote_to_halt()

    table = pl.DataFrame({"source": 1, "target": [2, 3, 4], "day": [date(2024, 1, 1), None, date(2025, 1, 1)]})
    assert pregel.run(early, pregel.Graph.from_edges(table, edge_attributes=True), mode="compiled").to_dict()[1] == 1


def test_advice_on_an_attribute_of_the_other_kind_and_on_dates_as_text(mode, write):
    @pregel.program(value=int)
    def confused(v, messages):
        v.value = len(v["day"])

    graph = pregel.read(write("source,target,day\n1,2,2023-01-02\n"), edge_attributes=True)
    with pytest.raises(pregel.ProgramError, match=r"among the edge attributes: write `edge\['day'\]`"):
        pregel.run(confused, graph, mode=mode)
    with pytest.raises(pregel.ProgramError, match="dates stay text, unless schema="):
        graph.filter(edges=pl.col("day").dt.year() == 2023)


def test_a_table_of_vertices_may_have_a_title_but_not_two_headers(tmp_path):
    def read(top):
        (tmp_path / "people.csv").write_text(f"{top}id,town,age\nAnn,Rome,30\nBob,Oslo,41\n")
        return pregel.Graph.from_edges([("Ann", "Bob")], vertices=tmp_path / "people.csv", vertex_attributes=True)

    assert read("Staff report,,\n,,\n").vertices().to_polars().rows() == [("Ann", "Rome", 30), ("Bob", "Oslo", 41)]
    with pytest.raises(pregel.InputError, match="line 2: the header seems to have a second row"):
        read("Details,,Values\n")

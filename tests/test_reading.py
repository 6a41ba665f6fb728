import bz2
import csv
import gzip
import io
import lzma
import os
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import edges_of
from strategies import graphs

import pregel
from pregel import Graph

PLAIN = [(1, 2, 1.0), (2, 3, 1.0)]
WEIGHTED = [(1, 2, 0.5), (2, 3, 2.0)]
NAMED = [("a", "b", 1.0), ("b", "c", 1.0)]


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("1 2\n2 3\n", PLAIN),
        ("1\t2\r\n2\t3", PLAIN),
        ("\ufeff1,2\r2,3\r", PLAIN),
        ("  1    2 \n\n  2 \t 3\n \n", PLAIN),
        ("# a, b, c\n% more\n1 2 # first\n#9 9\n2 3\n", PLAIN),
        ('"1", "2"\n,,\n 2 , 3 \n', PLAIN),
        ("1,2,\n2,3,\n", PLAIN),
        ("1 -> 2\n2 -> 3\n", PLAIN),
        ("1 2 {}\n2 3 {}\n", PLAIN),
        ("src dst\n--- ---\n1 2\n2 3\n", PLAIN),
        ("u v\n1 2\n2 3\n", PLAIN),
        ("1 2 9 9\n2 3 9 9\n", PLAIN),
        ("source,target,year\n1,2,1999\n2,3,\n", PLAIN),
        ("My edges\n\nTo,Note,From\n2,x,1\n3,y,2\n", PLAIN),
        (",a,b\n0,1,2\n1,2,3\n", PLAIN),
        ("Costs\t\t\n\t\t\n1\t2\t0.5\n2\t3\t2\n", WEIGHTED),
        ("1 2 .5\n2 3 2e0\n", WEIGHTED),
        ("sep=;\nfrom;to;weight\n1;2;0,5\n2;3;2\n", WEIGHTED),
        ('"from" "to" "weight"\n"1" 1 2 0.5\n"2" 2 3 2\n', WEIGHTED),
        ('"V1" "V2" "V3"\n"1" 1 2 0.5\n"2" 2 3 2\n', WEIGHTED),
        ("column_0,column_1,column_2\n1,2,0.5\n2,3,2\n", WEIGHTED),
        ("   person  friend\n0       1       2\n1       2       3\n", PLAIN),
        ("Unnamed: 0,person,friend\n0,1,2\n1,2,3\n", PLAIN),
        (",person,friend\n0,a,b\n1,b,c\n", NAMED),
        ("0,1\na,b\nb,c\n", NAMED),
        (",0,1,2\n0,1,2,0.5\n1,2,3,2\n", WEIGHTED),
        ("% asym posweighted\n1 2 0.5 1999\n2 3 2 2001\n", WEIGHTED),
        ("% asym positive\n1 2\n2 3 5 2001\n", [(1, 2, 1.0), (2, 3, 5.0)]),
        ("% asym positive\n1 2 5\n2 3\n3 1\n", [(1, 2, 5.0), (2, 3, 1.0), (3, 1, 1.0)]),
        ("% asym positive\n1 2\n2 3 5\n3 1 2\n", [(1, 2, 1.0), (2, 3, 5.0), (3, 1, 2.0)]),
        ('from,to,"a note\nof two lines"\n1,2,x\n2,3,y\n', PLAIN),
        ("u\tv\n--\t--\n1\t2\n2\t3\n", PLAIN),
        ("0,1\n2,3\n4,5\n", [(0, 1, 1.0), (2, 3, 1.0), (4, 5, 1.0)]),
        (":START_ID(P),:END_ID(P),weight:float,:TYPE\n1,2,0.5,KNOWS\n2,3,2,KNOWS\n", WEIGHTED),
        (
            "from        to\nNew York    Rio\nRio         San José\n",
            [("New York", "Rio", 1.0), ("Rio", "San José", 1.0)],
        ),
        (
            "From  To  Weight\n JFK LAX     0.5\n LAX SFO     2.0\n",  # as pandas prints it
            [("JFK", "LAX", 0.5), ("LAX", "SFO", 2.0)],
        ),
        (" Weight  To From\n    0.5 LAX  JFK\n", [("JFK", "LAX", 0.5)]),
        ("Room A  Room B\nRoom B  Room C\n", [("Room A", "Room B", 1.0), ("Room B", "Room C", 1.0)]),
        ("1 2\t0.5\n2 3\t2\n", WEIGHTED),
        ("1;2;0,5\n2;3;2\n", WEIGHTED),
        ("Weight|SRC|DST\n0.5|1|2\n+2|2|3\n", WEIGHTED),
        ("# source target weight\n1 2 0.5\n2 3 2\n", WEIGHTED),
        ("a b\nb c\n", NAMED),
        ("a,b\nb,c\n", NAMED),
        ("who,whom,year\na,b,1\nb,c,2\n", NAMED),
        ('source,target,note\na,b,"two\nlines, ""quoted"""\nb,c,\n', NAMED),
        ("New York\tSão Paulo\n", [("New York", "São Paulo", 1.0)]),
        ('from,to\n"Smith, Ann"," say ""hi"""\n', [("Smith, Ann", ' say "hi"', 1.0)]),
        ("C# F#\nF# Go\n", [("C#", "F#", 1.0), ("F#", "Go", 1.0)]),
        ("x 1\n1 2\n", [("1", "2", 1.0), ("x", "1", 1.0)]),
        ("1 1000000\n", [(1, 1000000, 1.0)]),
        ("-9223372036854775808 9223372036854775807\n", [(-(2**63), 2**63 - 1, 1.0)]),
    ],
)
def test_dialects(write, text, edges):
    assert edges_of(pregel.read(write(text))) == edges


@pytest.mark.parametrize(
    "text",
    [
        "007 7\nNA null\n9007199254740993 9007199254740992",
        "123456789012345678901 123456789012345678902",
        *(f"1 {odd}" for odd in ("9223372036854775808", "-9223372036854775809", "-0", "+2", "2.0", "1e3", "-", "٣")),
    ],
)
def test_ids_are_never_altered(write, text):
    assert pregel.read(write(text)).ids == sorted(text.split())


def test_a_text_id_far_down_makes_every_id_text(write):
    graph = pregel.read(write("".join(f"{i} {i + 1}\n" for i in range(400_000)) + "x 1\n"), workers=3)
    assert graph.ids == sorted(["x", *map(str, range(400_001))])
    assert pregel.algorithms.bfs(graph, "x", max_supersteps=3).to_dict()["2"] == 2


def test_a_split_that_falls_inside_quotes(write):
    note = '"' + "7,8,9\n" * 3000 + '"'
    graph = pregel.read(write("from,to,note\n" + "".join(f"{i},0,{note}\n" for i in range(200))), workers=3)
    assert edges_of(graph) == [(i, 0, 1.0) for i in range(200)]


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, lambda b: pa.compress(b, "zstd")])
def test_compressed_files(write, compress):
    data = bytes(compress(b"1 2\n2 3\n"))
    assert edges_of(pregel.read(write(data))) == PLAIN
    with pytest.raises(pregel.InputError, match="damaged or cut off"):
        pregel.read(write(data[:-5]))


def test_folders_globs_and_encodings(write, tmp_path):
    write("from,to\né,b\n".encode("utf-16"), "parts/1.csv")
    write("to,from\nc,b\n".encode("utf-16"), "parts/2.csv")
    write("", "parts/_SUCCESS")
    for path in ("parts", "parts/*.csv"):
        assert edges_of(pregel.read(tmp_path / path, encoding="utf-16")) == [("b", "c", 1.0), ("é", "b", 1.0)]


def test_choosing_columns(write):
    path = write("cost,a,b\n0.5,1,2\n2,2,3\n")
    assert edges_of(pregel.read(path, source_column="a", target_column="b", weight_column="cost")) == WEIGHTED
    assert edges_of(pregel.read(path, source_column=1, target_column=2)) == PLAIN
    assert edges_of(pregel.read(write("1 2 x\n2 3 y\n"), weight_column=False)) == PLAIN
    with pytest.raises(pregel.InputError, match=r"unknown column 'c'.*cost, a, b"):
        pregel.read(write("cost,a,b\n0.5,1,2\n"), source_column="c")


@pytest.mark.parametrize("header", ["id,user,friend", "target,who,note", "source,weight,note"])
def test_a_doubtful_choice_of_columns_is_not_made_in_silence(write, header):
    with pytest.warns(UserWarning, match="--source-column"):
        pregel.read(write(f"{header}\n1,2,3\n"))


def test_a_konect_weight_far_down(write):
    path = write("% asym positive\n" + "1 2\n" * 300 + "2 3 5 1999\n")
    assert edges_of(pregel.read(path, duplicates="sum")) == [(1, 2, 300.0), (2, 3, 5.0)]
    assert edges_of(pregel.read(path, weight_column=False, duplicates="drop")) == PLAIN
    assert not pregel.read(write("% asym unweighted\n1 2\n")).describe().weighted
    assert edges_of(pregel.read(write("% asym dynamic\n1 2 -1 20\n"), weight_column=2)) == [(1, 2, -1.0)]


@pytest.mark.parametrize("header", ["# FromNodeId\tToNodeId\tSign", "# src\tdst\tRating", "from\tto\tsign"])
def test_a_signed_network(write, header):
    path = write(f"{header}\n0\t1\t-1\n")
    with pytest.warns(UserWarning, match="is left out\nPass --weight-column 2") as caught:
        assert edges_of(pregel.read(path)) == edges_of(pregel.read(path, weight_column=False)) == [(0, 1, 1.0)]
    assert [warning.filename for warning in caught] == [__file__]
    assert edges_of(pregel.read(path, weight_column=2)) == [(0, 1, -1.0)]


@pytest.mark.parametrize("weights", [{}, {2: [0.5, 2, 1]}])
def test_the_numbers_that_pandas_gives_for_names(write, weights):
    text = pd.DataFrame({0: [10, 20, 30], 1: [20, 30, 10], **weights}).to_csv(index=False)
    with pytest.warns(UserWarning, match="'0' and '1', could be a header or an edge"):
        assert pregel.read(write(text)).num_edges == 4
    assert pregel.read(write(text), header=True).ids == [10, 20, 30]
    rows = text.splitlines(keepends=True)
    assert pregel.read(write("".join(rows + rows[1:] * 100 + rows[:1]))).ids == [0, 1, 10, 20, 30]


@pytest.mark.parametrize(
    "text",
    [",id\n0,9\n1,2\n2,1\n", '"x"\n"1" 9\n"2" 2\n"3" 1\n', "Everyone\n\nid  age\n--  ---\n9   1\n2   1\n1   1\n"],
)
def test_a_list_of_vertices_has_its_header_found_as_edges_do(write, text):
    assert pregel.read(write("1 2\n"), vertices=write(text, "v.txt")).ids == [1, 2, 9]


def test_a_first_row_that_could_be_either(write):
    path = write("left,right\na,b\nb,c\n")
    with pytest.raises(pregel.InputError, match="header="):
        pregel.read(path)
    assert (pregel.read(path, header=True).num_edges, pregel.read(path, header=False).num_edges) == (2, 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("# only this\nsource,target\n", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\n", "binary"),
        (b"a b\nb caf\xe9\n", r"line 2: this is not UTF-8(.|\n)*encoding="),
        ("1,2\n3,\n4,5\n", r"edges.txt, line 2: the target is empty\n  2 \| 3,\nPass --on-error skip"),
        ("1 2\r\n\r\n3\r\n", "line 3: the target is empty"),
        ("a #b\n#b c\n", "line 2: this could be a comment or an edge"),
        ("1 2 {'weight': 3}\n", "write_weighted_edgelist"),
        ("from,to\n1,2\nfrom,to\n2,3\n", "line 3: the header is repeated"),
        ("1 2\n3 4 5\n", "line 2: this row has more fields"),
        ("1 2 1\n3 4\n", "line 2: the weight is empty"),
        ("1 2 1\n3 4 nan\n", "line 2: the weight is not a number"),
        ("1 2 1\n3 4 1_0\n", "line 2: the weight is not a number"),
        ('from,to\n"a,b\nc,d\n', "line 2: a quote is never closed"),
        ('from,to\n"a,b\nc",d\n', "line 2: an id runs over"),
        ("from,to\na,b\n#tag,b\n", "line 3: this could be a comment or an edge"),
        ("3\n1 2\n2 3\n", "line 1: the first row has fewer fields(.|\n)*counts"),
        (";A;B;C\nA;0;1;0\nB;1;0;1\nC;0;1;0\n", "adjacency matrix"),
        ("1: 2 3\n2: 3 1\n", "--format adjlist"),
        ("1\t2,3\n2\t3,1\n", "--format adjlist"),
        ("# Nodes: 3 Edges: 3\n1 2\n2 3\n", "declares 3 edges, and has 2"),
        ("% asym unweighted\n% 3 3 3\n1 2\n2 3\n", "declares 3 edges, and has 2"),
        ("Source,Target,Type\n" + "1,2,Directed\n" * 300 + "2,3,Undirected\n", "line 302: .* both directed and"),
        ("% sym dynamic\n1 2 +1 10\n1 2 -1 20\n", "add and remove edges"),
        ("% asym positive\n" + "1 2\n" * 300 + "1 2 3 4 5\n", "line 302: this row has more fields"),
        ("a b\n" * 300 + "#b c\nc #b\n", "line 301: this could be a comment or an edge"),
        pytest.param("1 " + "x" * (2 << 20), "line 1: an id is longer than the limit", id="id"),
        ("1 2\n\x1b[2J\n", r"\| \\x1b\[2J"),
        pytest.param("1 " + "2" * (20 << 20), "longer than the limit", id="long"),
    ],
)
def test_bad_files(write, content, message):
    with pytest.raises(pregel.InputError, match=message):
        pregel.read(write(content))


def test_a_missing_file():
    with pytest.raises(pregel.InputError, match=r"absent\.csv: no such file"):
        pregel.read("absent.csv")


@pytest.mark.parametrize("workers", [0, 3])
def test_the_first_bad_row_is_named_whichever_split_has_it(write, workers):
    rows = [f"{i},{i + 1}" for i in range(300_000)]
    rows[200_000] = rows[290_000] = "x,"
    path = write("\r\n".join(rows))
    with pytest.raises(pregel.InputError, match="line 200001: the target is empty"):
        pregel.read(path, workers=workers)
    with pytest.warns(UserWarning, match="skipped 2 bad rows, such as .*line 200001") as caught:
        facts = pregel.read(path, workers=workers, on_error="skip").describe()
    assert (len(caught), facts.rows_read, facts.rows_skipped, facts.id_type) == (1, 300_000, 2, "integer")


def test_vertices(write):
    path = write("1 2\n# note\n2 9\n")
    for vertices in ([1, 2, 3, 9], write("id,age\n9,1\n3,1\n2,1\n1,1\n", "v.csv"), pl.DataFrame({"v": [9, 3, 2, 1]})):
        graph = pregel.read(path, vertices=vertices)
        assert (graph.ids, graph.describe().isolated_vertices) == ([1, 2, 3, 9], 1)
    assert pregel.read(path, vertices=write("1\n2\n9\nx\n", "v.txt")).ids == ["1", "2", "9", "x"]
    with pytest.raises(pregel.InputError, match="line 3: an end is not among the vertices"):
        pregel.read(path, vertices=[1, 2])
    with pytest.warns(UserWarning, match="skipped 1 bad row"):
        assert pregel.read(path, vertices=[1, 2], on_error="skip").num_edges == 1


def test_a_small_memory_budget_gives_the_same_graph(write, tmp_path):
    path = write("".join(f"{i * 7 % 5000} {i % 4999} {i % 13}\n" for i in range(100_000)))
    assert edges_of(pregel.read(path, memory="100KB", scratch=tmp_path, workers=2)) == edges_of(pregel.read(path))
    assert list(tmp_path.iterdir()) == [path]


@given(graphs(), st.sampled_from(["keep", "drop", "sum"]), st.sampled_from(["keep", "drop"]), st.sampled_from([0, 3]))
def test_policies_against_plain_python(drawn, duplicates, self_loops, workers):
    ids, rows, directed = drawn
    weights = {}
    for a, b, weight in rows:
        if a != b or self_loops == "keep":
            weights.setdefault((a, b) if directed else (min(a, b), max(a, b)), []).append(weight)
    reduce = {"keep": list, "drop": lambda w: [min(w)], "sum": lambda w: [sum(w)]}[duplicates]
    edges = [(a, b, w) for (a, b), each in weights.items() for w in reduce(each)]
    mirrored = [] if directed else [(b, a, w) for a, b, w in edges if a != b]
    options = {"duplicates": duplicates, "self_loops": self_loops, "workers": workers}
    graph = Graph.from_edges(rows, directed=directed, vertices=ids, **options)
    facts = graph.describe()
    assert edges_of(graph) == sorted(edges + mirrored)
    assert (graph.ids, graph.num_edges, facts.rows_read) == (ids, len(edges), len(rows))
    assert facts.duplicates == sum(len(each) - 1 for each in weights.values())
    assert facts.self_loops == sum(a == b for a, b, _ in rows)
    assert facts.isolated_vertices == len(set(ids) - {end for edge in edges for end in edge[:2]})


@given(
    st.lists(st.tuples(*[st.text('ab #,;\t"é1', min_size=1).map("x{}y".format)] * 2, st.floats(allow_nan=False))),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes(write, rows, separator, newline, quoting):
    text, rows = io.StringIO(newline=""), [*rows, ("p", "q", 1.0)]
    csv.writer(text, delimiter=separator, lineterminator=newline, quoting=quoting).writerows(
        [("source", "target", "weight"), *rows]
    )
    assert Counter(edges_of(pregel.read(write(text.getvalue())))) == Counter(rows)


@pytest.mark.filterwarnings("ignore:skipped")
@given(st.lists(st.sampled_from([*'12a ,;\t\n\n\r"#%-.', "source", "to"])), st.sampled_from(["raise", "skip"]))
def test_any_text_gives_a_graph_or_an_input_error(write, pieces, on_error):
    try:
        graph = pregel.read(write("".join(pieces)), on_error=on_error)
    except pregel.InputError as error:
        assert "edges.txt" in str(error)
    else:
        assert graph.describe().rows_read - graph.describe().rows_skipped == graph.num_edges > 0


@pytest.mark.parametrize(
    "make",
    [
        iter,
        np.array,
        pd.DataFrame,
        lambda rows: pl.DataFrame(rows, orient="row"),
        lambda rows: pl.DataFrame(rows, orient="row").to_arrow(),
    ],
)
def test_from_edges(make):
    graph = Graph.from_edges(make(WEIGHTED))
    assert edges_of(graph) == WEIGHTED
    assert type(graph.ids[0]) is int
    assert Graph.from_edges(make([("1", "007")])).ids == ["007", "1"]


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([(1, 2), (3, None)], "row 1: the target must be"),
        ([(1, 2), ("a", 3)], "row 1: the ids must be all integers or all text"),
        ([(1, "a")], "the sources are integers and the targets text"),
        ([(1, 2), (3,)], "row 1: expected 2 fields"),
        ([(1, 2**63)], "does not fit"),
        (np.array([[1.5, 2]]), "row 0: the source 1.5 is not"),
        (np.array([[1, 2**63]], np.uint64), "is not a 64-bit integer"),
        (pd.DataFrame({"a": ["x", None], "b": ["y", "z"]}), "row 1: the source"),
        ([(1, 2, "heavy")], "the weight 'heavy' is not a number"),
        ("edges.csv", "expected rows"),
    ],
)
def test_bad_edges(edges, message):
    with pytest.raises(pregel.InputError, match=message):
        Graph.from_edges(edges)


def test_a_folder_that_holds_the_vertices_too(write):
    write("id,label\n1,Ann\n2,Bob\n", "gephi/nodes.csv")
    with pytest.raises(pregel.InputError, match="--vertices"):
        pregel.read(write("source,target\n1,2\n", "gephi/edges.csv").parent)


def test_parquet_from_a_pandas_group_by(tmp_path):
    pd.DataFrame({"a": [1, 1, 2], "b": [2, 2, 3]}).groupby(["a", "b"]).size().to_frame("n").to_parquet(tmp_path / "e")
    assert edges_of(pregel.read(tmp_path / "e")) == PLAIN


def test_a_path_that_is_not_pathlibs(write, tmp_path):
    write("1 2\n", "edges.txt"), write("", "ranks.csv")
    edges, ranks = sorted(os.scandir(tmp_path), key=os.fspath)
    pregel.algorithms.pagerank(pregel.read(edges)).write(ranks)
    assert (tmp_path / "ranks.csv").read_text().startswith("id,rank\n1,")


def test_from_edges_tells_how_to_choose_the_columns():
    with pytest.raises(TypeError, match=r"no option 'source': .*select\(source="):
        pregel.Graph.from_edges([(1, 2)], source="a")

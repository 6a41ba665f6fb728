"""`python igraph_pagerank.py EDGES RANKS`, with igraph's own reader."""

import sys

import igraph

graph = igraph.Graph.Read_Edgelist(sys.argv[1])
# Unused ids are isolated vertices, which scale every other rank alike.
ranks = {
    vertex: rank for vertex, (rank, degree) in enumerate(zip(graph.pagerank(), graph.degree(), strict=True)) if degree
}
total = sum(ranks.values())
with open(sys.argv[2], "w") as file:
    file.write("id,rank\n" + "".join(f"{vertex},{rank / total}\n" for vertex, rank in ranks.items()))

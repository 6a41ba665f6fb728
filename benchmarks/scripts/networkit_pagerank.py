"""`python networkit_pagerank.py EDGES RANKS ROUNDS`, with NetworKit's own reader."""

import sys

import networkit as nk

edges, output, rounds = sys.argv[1:]
nk.setNumberOfThreads(2)
# Taking ids as positions and dropping the unused ones is much quicker than having them mapped.
graph = nk.graphio.EdgeListReader(" ", 0, continuous=True, directed=True).read(edges)
for vertex in [vertex for vertex in graph.iterNodes() if graph.isIsolated(vertex)]:
    graph.removeNode(vertex)
ranking = nk.centrality.PageRank(graph, 0.85, tol=0, distributeSinks=nk.centrality.SinkHandling.DistributeSinks)
ranking.maxIterations = int(rounds)
ranks = ranking.run().scores()
with open(output, "w") as file:
    file.write("id,rank\n" + "".join(f"{vertex},{ranks[vertex]}\n" for vertex in graph.iterNodes()))

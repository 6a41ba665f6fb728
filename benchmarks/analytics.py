"""What analysts ask for, on a social graph and a road network of a size where the fastest peer takes about a second."""

import functools
import gc
import itertools
import statistics

import networkit as nk
import networkx as nx
import numpy as np
import rustworkx as rx
import scipy.sparse
import scipy.sparse.linalg
from scipy.sparse import csgraph

import pregel
from pregel import algorithms

from . import inputs, shapes
from .measuring import compared, peak_memory, race, verdict
from .peers import THREADS, Igraph, NetworKit

TOLERANCE, WALK, DIMENSIONS, RANK, ROUNDS, PENALTY, MOST_ALIKE = 1e-6, 80, 128, 16, 10, 0.1, 10
ratios = {}


class Graphs:
    """One undirected graph, as each library holds it. None of these forms is made while the clock runs."""

    def __init__(self, matrix, directed=False):
        self.matrix, self.plain, self.n, self.directed = matrix, matrix.sign(), matrix.shape[0], directed
        self.ours = pregel.Graph.from_scipy(matrix, directed=directed, workers=THREADS)

    def run(self, name, *arguments, **options):
        return functools.partial(getattr(algorithms, name), self.ours, *arguments, workers=THREADS, **options)

    @functools.cached_property
    def igraph(self):
        graph = (peer := Igraph(self.matrix, 0, self.directed)).graph
        graph.es["weight"] = peer.edges().data
        return graph

    def networkit(self, weighted=False):
        return NetworKit(self.matrix, 0, self.directed).graph(directed=self.directed, weighted=weighted)

    @functools.cached_property
    def rustworkx(self):
        graph, edges = rx.PyDiGraph() if self.directed else rx.PyGraph(), Igraph(self.matrix, 0, self.directed).edges()
        graph.add_nodes_from(range(self.n))
        graph.add_edges_from(list(zip(edges.row.tolist(), edges.col.tolist(), edges.data.tolist(), strict=True)))
        return graph


@functools.lru_cache(4)
def graph_of(kind, size):
    return Graphs((shapes.social if kind == "social" else shapes.roads)(size).matrix)


def on_both(social, roads):
    """For a function that gives its work's name, our call, the peers' calls and a check against the first peer."""

    def decorate(contest):
        @functools.wraps(contest)
        def benchmark():
            for kind, size in (("social", social), ("roads", roads)):
                work, ours, peers, agree = contest(graph_of(kind, size))
                first = {name: race(peer, times=1, warm_up=False)[0][0] for name, peer in peers.items()}
                remark = agree(ours(), next(iter(peers.values()))()) or ""
                near = [name for name in peers if first[name] < 2 * min(first.values())]
                own, *others = race(ours, *map(peers.get, near), warm_up=False)
                peer, fastest = min(zip(near, others, strict=True), key=lambda pair: statistics.median(pair[1]))
                ratios[work, kind] = statistics.median(own) / statistics.median(fastest)
                yield compared(f"{work}: {kind}, {size:,}{remark}", own, peer, fastest, 3)

        return benchmark

    return decorate


def close(ours, theirs, rtol=1e-6):
    np.testing.assert_allclose(ours.to_numpy() if hasattr(ours, "to_numpy") else ours, theirs, rtol=rtol, atol=1e-9)


@on_both(1_000_000, 2_000_000)
def degrees(g):
    peers = {"SciPy": lambda: g.matrix.sum(axis=1), "igraph": functools.partial(g.igraph.strength, weights="weight")}
    return "Weighted degrees", g.run("degrees", True), peers, lambda a, b: close(a.to_numpy()["in_degree"], b)


@on_both(4000, 8000)
def betweenness(g):
    kit, rust = g.networkit(), g.rustworkx
    peers = {
        "igraph": g.igraph.betweenness,
        "NetworKit": lambda: nk.centrality.Betweenness(kit).run(),
        "rustworkx": lambda: rx.betweenness_centrality(rust),
    }
    return "Betweenness", g.run("betweenness", normalized=False), peers, close


@on_both(2000, 4000)
def weighted_betweenness(g):
    kit = g.networkit(True)
    peers = {
        "igraph": functools.partial(g.igraph.betweenness, weights="weight"),
        "NetworKit": lambda: nk.centrality.Betweenness(kit).run(),
    }
    return "Weighted betweenness", g.run("betweenness", True, normalized=False), peers, close


@on_both(8000, 16_000)
def closeness(g):
    kit, rust = g.networkit(), g.rustworkx
    peers = {
        "NetworKit": lambda: (
            nk.centrality.Closeness(kit, True, nk.centrality.ClosenessVariant.GENERALIZED).run().scores()
        ),
        "igraph": g.igraph.closeness,
        "rustworkx": lambda: rx.closeness_centrality(rust),
    }
    return "Closeness", g.run("closeness"), peers, close


@on_both(2000, 4000)
def weighted_harmonic(g):
    kit = g.networkit(True)
    peers = {
        "igraph": functools.partial(g.igraph.harmonic_centrality, weights="weight", normalized=False),
        "NetworKit": lambda: nk.centrality.HarmonicCloseness(kit, False).run(),
    }
    return "Weighted harmonic", g.run("harmonic", True), peers, close


def iterating(matrix, step, start):
    """By networkx's rule for stopping, which is ours."""

    def iterate():
        x, change = np.full(matrix.shape[0], start), np.inf
        while change >= TOLERANCE * len(x):
            new = step(x, matrix @ x)
            x, change = new, np.abs(new - x).sum()
        return x / np.linalg.norm(x)

    return iterate


@on_both(1_000_000, 2_000_000)
def eigenvector(g):
    peers = {"SciPy": iterating(g.plain, lambda x, sums: (new := x + sums) / np.linalg.norm(new), 1 / g.n)}
    return "Eigenvector", g.run("eigenvector", iterations=1000), peers, close


@on_both(1_000_000, 2_000_000)
def katz(g):
    alpha = 0.8 / scipy.sparse.linalg.eigsh(g.plain, 1, which="LA", tol=0.01)[0][0]
    return "Katz", g.run("katz", alpha), {"SciPy": iterating(g.plain, lambda x, sums: alpha * sums + 1, 0.0)}, close


@on_both(250_000, 250_000)
def hits(g):
    arcs = g.plain.copy()
    arcs.data = (np.random.default_rng(0).random(arcs.nnz) < 0.7).astype(float)  # some ties go one way
    arcs.eliminate_zeros()
    g = Graphs(arcs, directed=True)
    peers = {"SciPy": lambda: scipy.sparse.linalg.svds(arcs, 1, tol=1e-5)[2][0], "igraph": g.igraph.authority_score}
    return (
        "Hubs and authorities",
        g.run("hits"),
        peers,
        lambda a, b: np.testing.assert_allclose(a.to_numpy()["authority"], b / b.sum(), atol=1e-7),
    )


def modularities(g):
    def score(labels):
        return g.igraph.modularity(np.unique(labels, return_inverse=True)[1].tolist())

    return lambda ours, theirs: f" (modularity {score(ours.to_numpy()):.3f}; theirs {score(theirs()):.3f})"


@on_both(250_000, 1_000_000)
def louvain(g):
    kit = g.networkit()
    peers = {"NetworKit": lambda: nk.community.PLM(kit).run().getPartition().getVector}
    return "Louvain", g.run("louvain"), peers, modularities(g)


@on_both(100_000, 250_000)
def leiden(g):
    kit, other = g.networkit(), g.igraph
    peers = {
        "igraph": lambda: other.community_leiden("modularity").membership.copy,
        "NetworKit": lambda: nk.community.ParallelLeiden(kit).run(),
    }
    return "Leiden", g.run("leiden"), peers, modularities(g)


@on_both(1_000_000, 2_000_000)
def modularity(g):
    found, kit = algorithms.louvain(g.ours, workers=THREADS), g.networkit()
    labels = np.unique(found.to_numpy(), return_inverse=True)[1].tolist()
    partition = nk.Partition(g.n, labels)
    peers = {
        "igraph": functools.partial(g.igraph.modularity, labels),
        "NetworKit": lambda: nk.community.Modularity().getQuality(partition, kit),
    }
    return "Modularity", g.run("modularity", found), peers, close


@on_both(16_000, 1_000_000)
def similarity(g):
    def best_scores():
        """A sparse product, a block of rows at a time, and a sort by row and score."""
        sizes, best = np.diff(g.plain.indptr), []
        for first in range(0, g.n, step := max(g.n * 20_000 // g.plain.nnz, 1)):
            shared = (g.plain[first : first + step] @ g.plain).tocoo()
            scores = shared.data / (sizes[first + shared.row] + sizes[shared.col] - shared.data)
            scores[first + shared.row == shared.col] = 0
            order = np.argsort(shared.row - scores / 2)
            starts = np.searchsorted(shared.row, np.arange(step))
            kept = order[(np.arange(len(order)) - starts[shared.row] < MOST_ALIKE) & (scores[order] > 0)]
            best.append((shared.col[kept], scores[kept]))
        return np.concatenate([scores for _, scores in best])

    def agree(ours, theirs):
        close(ours.to_polars()["similar"].explode().drop_nulls().struct.field("score"), theirs)

    return "Similarity", g.run("similarity", MOST_ALIKE), {"SciPy": best_scores}, agree


@on_both(1_000_000, 2_000_000)
def routes(g):
    kit = g.networkit(True)
    peers = {
        "SciPy": lambda: csgraph.dijkstra(g.matrix, indices=[0, 1], min_only=True, return_predecessors=True)[0],
        "NetworKit": lambda: nk.distance.Dijkstra(kit, 0, storePaths=False).run(),
    }
    ours = g.run("shortest_paths", [0, 1], paths=True)
    return "Shortest paths, with routes", ours, peers, lambda a, b: close(a.to_polars()["distance"], b)


@on_both(250_000, 2_000_000)
def spanning_forest(g):
    upper, kit, rust = scipy.sparse.triu(g.matrix).tocsr(), g.networkit(True), g.rustworkx
    peers = {
        "SciPy": lambda: csgraph.minimum_spanning_tree(upper),
        "igraph": functools.partial(g.igraph.spanning_tree, "weight"),
        "NetworKit": lambda: nk.graph.KruskalMSF(kit).run(),
        "rustworkx": lambda: rx.minimum_spanning_tree(rust, float),
    }
    return "Spanning forest", g.run("spanning_forest"), peers, lambda a, b: close(a.graph.to_scipy().sum() / 2, b.sum())


@on_both(1_000_000, 2_000_000)
def topological_order(g):
    g = Graphs(scipy.sparse.triu(g.matrix).tocsr(), directed=True)
    kit, rust = g.networkit(), g.rustworkx
    peers = {
        "rustworkx": lambda: rx.topological_generations(rust),
        "igraph": g.igraph.topological_sorting,
        "NetworKit": lambda: nk.graphtools.topologicalSort(kit),
    }
    return (
        "Topological order",
        g.run("topological_order"),
        peers,
        lambda a, b: close(np.bincount(a.to_numpy()), list(map(len, b))),
    )


@on_both(250_000, 250_000)
def random_walks(g):
    other, (starts, ends), sizes = g.igraph, (g.matrix.indptr, g.matrix.indices), np.diff(g.matrix.indptr)

    def all_at_once():
        rng, walks = np.random.default_rng(0), np.empty((WALK, g.n), np.int32)
        walks[0] = np.arange(g.n)
        for here, after in itertools.pairwise(walks):
            after[:] = ends[starts[here] + (rng.random(g.n) * sizes[here]).astype(np.int32)]
        return walks.T

    def agree(ours, theirs):
        close(sizes[ours.to_polars()["walks"].explode().explode()].mean(), sizes[theirs].mean(), 0.02)

    peers = {"SciPy": all_at_once, "igraph": lambda: [other.random_walk(at, WALK - 1) for at in range(g.n)]}
    return "Random walks", g.run("random_walks", WALK), peers, agree


@on_both(100_000, 250_000)
def embeddings(g):
    matrix, signs = g.plain.astype(np.float32), np.array([1, -1, 0, 0, 0, 0], np.float32)

    def project():
        rounds = [signs[np.random.default_rng(0).integers(6, size=(g.n, DIMENSIONS), dtype=np.uint8)]]
        for _ in range(3):
            rounds.append(sums := matrix @ rounds[-1])
            sums /= np.sqrt(np.einsum("ij,ij->i", sums, sums))[:, None]
        return rounds[2] + rounds[3]

    def agree(ours, theirs):
        close(*(np.linalg.norm(each, axis=1).mean() for each in (ours.to_numpy(), theirs)), 0.02)

    return "Embeddings", g.run("embeddings", DIMENSIONS), {"SciPy": project}, agree


@on_both(16_000, 16_000)
def als(g):
    """Each vertex is both a user and an item, and rates its neighbours."""
    ratings, penalty = g.matrix / g.matrix.max(), PENALTY * np.eye(RANK)
    sizes = np.diff(ratings.indptr)
    groups = [np.flatnonzero(sizes == size) for size in np.unique(sizes)]
    places = [ratings.indptr[rows][:, None] + np.arange(sizes[rows[0]]) for rows in groups]
    batches = [
        (rows, ratings.indices[at], ratings.data[at][..., None]) for rows, at in zip(groups, places, strict=True)
    ]

    def in_batches():
        """The vertices of one degree are solved for at once."""
        sides = [np.random.default_rng(0).random((g.n, RANK)), np.empty((g.n, RANK))]
        for _ in range(2 * ROUNDS):
            for rows, others, rated in batches:
                across = (theirs := sides[0][others]).transpose(0, 2, 1)
                sides[1][rows] = np.linalg.solve(across @ theirs + others.shape[1] * penalty, across @ rated)[..., 0]
            sides.reverse()
        return np.concatenate(sides)

    def agree(ours, theirs):
        known = ratings.tocoo()
        fits = ((each[known.row] * each[g.n + known.col]).sum(axis=1) for each in (ours.to_numpy(), theirs))
        return " (error {:.3f}; theirs {:.3f})".format(*(np.std(fit - known.data) for fit in fits))

    two_sided = Graphs(scipy.sparse.block_array([[None, ratings], [ratings, None]], format="csr"))
    return "ALS", two_sided.run("als", RANK, ROUNDS, PENALTY), {"NumPy": in_batches}, agree


def summary():
    mean, worst = statistics.geometric_mean(ratios.values() or [1]), max(ratios.values(), default=1)
    yield f"Geometric mean of {len(ratios)}", "", "", "", f"{mean:.2f}", verdict(mean, 1)
    yield "The worst", "", "", "", f"{worst:.2f}", verdict(worst, 3)


def through_networkx():
    """Conversion is timed each time. networkx runs once, since it takes a minute."""
    graph_of.cache_clear()  # or networkx would pay for the garbage collector's walks through those graphs
    gc.collect()
    graph = nx.read_edgelist(inputs.wiki_vote(), create_using=nx.DiGraph, nodetype=int)
    calls = {"betweenness_centrality": 1 / 50, "closeness_centrality": None, "pagerank": None, "hits": None}
    for name, target in calls.items():
        call, answers = functools.partial(getattr(nx, name), graph), []
        with nx.config(cache_converted_graphs=False):
            [ours] = race(functools.partial(call, backend="pregel"), check=answers.append)
        [theirs] = race(functools.partial(call, backend="networkx"), check=answers.append, times=1, warm_up=False)
        found, expected = (each[0] if name == "hits" else each for each in answers)
        close([found[node] for node in graph], [expected[node] for node in graph])
        *row, _, verdict_ = compared(f"`nx.{name}`: wiki-Vote", ours, "networkx", theirs, target)
        yield *row, f"{statistics.median(ours) / theirs[0]:.3f}", verdict_


FROM_EVERY_VERTEX = """
import sys, pregel
graph = pregel.read(sys.argv[1])
for name in ("betweenness", "closeness", "harmonic", "similarity"):
    getattr(pregel.algorithms, name)(graph, workers=2)
"""


def memory():
    """Of all processes. A float for each pair of vertices would take 0.5 GB, and then 8 GB."""
    peaks = []
    for size in (8000, 8000, 32_000):  # the first compiles
        graph_of("roads", size).ours.save(path := inputs.DATA / f"roads-{size}.pregel")
        peaks.append([peak_memory("-c", FROM_EVERY_VERTEX, path) / 1e6])
    work = "Peak memory of betweenness, closeness, harmonic and similarity: roads, 32,000"
    yield compared(work, peaks[2], "a quarter of the vertices", peaks[1], 4, unit="MB")


BENCHMARKS = [betweenness, weighted_betweenness, closeness, weighted_harmonic, similarity, als, embeddings, leiden]
BENCHMARKS += [hits, random_walks, louvain, spanning_forest, degrees, eigenvector, katz, modularity, routes]
BENCHMARKS += [topological_order, summary, through_networkx, memory]

"""The Pregel model in the most obvious Python, to compare the engine with."""

import copy
import functools
import math
from collections import defaultdict, namedtuple
from types import SimpleNamespace

import pregel

Edge = namedtuple("Edge", "source target weight")
FOLDS = {"sum": lambda a, b: a + b, "min": min, "max": max}
EMPTY = {"sum": 0.0, "min": math.inf, "max": -math.inf}


def interpret(compute, ids, edges, directed, initial, combine=None, aggregators=(), limit=None):
    """Gives the values, each superstep's (active, messages, aggregated), and the ending."""
    aggregators = dict(aggregators)
    arcs = [Edge(*edge) for edge in edges]
    if not directed:
        arcs += [Edge(b, a, w) for a, b, w in edges if a != b]
    values, awake, inbox = {id: initial(id) for id in ids}, set(ids), {}
    aggregated, steps = {name: EMPTY[op] for name, op in aggregators.items()}, []

    def run_vertex(id, outbox, totals):
        v = SimpleNamespace(id=id, value=values[id], superstep=len(steps))
        v.out_edges = sorted(edge for edge in arcs if edge.source == id)
        v.in_edges = sorted(edge for edge in arcs if edge.target == id)
        v.out_degree, v.in_degree = len(v.out_edges), len(v.in_edges)
        v.num_vertices, v.num_edges = len(ids), len(edges)
        v.send = lambda target, message: outbox[target].append(copy.deepcopy(message))
        v.vote_to_halt = lambda: awake.discard(id)
        v.aggregated = aggregated.get
        v.aggregate = lambda name, x: totals.update({name: FOLDS[aggregators[name]](totals[name], x)})

        def send_to_neighbors(message, direction="out"):
            if direction != "in" or not directed:
                for edge in v.out_edges:
                    v.send(edge.target, message)
            if direction != "out" and directed:
                for edge in v.in_edges:
                    v.send(edge.source, message)

        v.send_to_neighbors = send_to_neighbors
        messages = inbox.get(id, [])
        if combine and messages:
            messages = [functools.reduce(FOLDS.get(combine, combine), messages)]
        awake.add(id)
        compute(v, tuple(messages))
        values[id] = v.value

    while len(steps) != limit:
        due, outbox = sorted(awake | set(inbox)), defaultdict(list)
        totals = {name: EMPTY[op] for name, op in aggregators.items()}
        for id in due:
            run_vertex(id, outbox, totals)
        inbox, aggregated = outbox, totals
        steps.append((len(due), sum(map(len, outbox.values())), totals))
        if not awake and not inbox:
            return values, steps, "halted"
    return values, steps, "limit"


def edges_of(graph):
    """Every (source, target, weight), as the vertices see them."""

    @pregel.program
    def look(v, messages):
        v.value = [tuple(edge) for edge in v.out_edges]
        v.vote_to_halt()

    return [edge for edges in pregel.run(look, graph, workers=0).to_dict().values() for edge in edges]

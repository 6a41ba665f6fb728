"""A minimum spanning forest, by Borůvka's method, which cuts the graph itself down to the answer.

python examples/spanning_forest.py sample:les_miserables forest.csv

Every vertex first takes its edges out of the graph and remembers them. In each round, a tree then finds its
lightest edge to another tree, and puts that back.
"""

import sys

import pregel

TAKE, TELL, OFFER, AGREE, LINK, RENAME = range(6)


@pregel.program(aggregators={"offers": "sum"})
def boruvka(v, messages, phase=TAKE):
    v.vote_to_halt()
    if phase == TAKE:
        v.value = {"tree": v.id, "spare": {}}
        for edge in reversed(v.out_edges):  # of parallel edges, the lightest comes last
            v.value["spare"][edge.target] = edge.weight
            v.remove_edge(edge.target)
        return
    state = v.value
    if phase == TELL:
        for other in state["spare"]:
            v.send(other, (v.id, state["tree"]))
    elif phase == OFFER:
        state["spare"] = {other: state["spare"][other] for other, tree in messages if tree != state["tree"]}
        # The ends break ties, so that no cycle of equal edges is chosen.
        offers = [(weight, min(v.id, other), max(v.id, other)) for other, weight in state["spare"].items()]
        if offers:
            v.send(state["tree"], min(offers))
            v.aggregate("offers", 1)
    elif phase == AGREE and messages:
        weight, low, high = min(messages)
        v.send(low, (high, weight))
    elif phase == LINK:
        for other, weight in sorted(set(messages)):  # both trees may have chosen it
            v.add_edge(other, weight)
    elif phase == RENAME and (not messages or min(messages) < state["tree"]):
        state["tree"] = min([state["tree"], *messages])
        v.send_to_neighbors(state["tree"])


@boruvka.master
def next_phase(step):
    phase = step.params["phase"]
    if phase == OFFER and not step.aggregated["offers"]:
        step.halt()
    elif phase != RENAME or not step.messages:
        step.params["phase"] = TELL if phase == RENAME else phase + 1
        step.wake_all()


if __name__ == "__main__":
    pregel.run(boruvka, pregel.read(sys.argv[1], directed=False)).graph.edges().write(sys.argv[2])

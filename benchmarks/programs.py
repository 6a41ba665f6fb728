"""Vertex programs as a user would write them."""

import pregel


@pregel.program(value=float, message=float, combine="sum", aggregators={"lost": "sum"})
def rank(v, messages, damping=0.85, rounds=20):
    n = v.num_vertices
    if v.superstep == 0:
        v.value = 1 / n
    else:
        v.value = (1 - damping) / n + damping * (sum(messages) + v.aggregated("lost") / n)
    if v.superstep == rounds:
        v.vote_to_halt()
    elif v.out_degree:
        v.send_to_neighbors(v.value / v.out_degree)
    else:
        v.aggregate("lost", v.value)

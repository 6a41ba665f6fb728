"""Communities by label propagation, as Graphalytics defines it.

All vertices at once take the commonest label at the other ends of their edges, in or out, and the
smallest wins a tie. Labels then either settle, or swap back and forth for ever.

Raghavan, Albert and Kumara, "Near Linear Time Algorithm to Detect Community Structures", 2007.
"""

from collections.abc import Sequence
from typing import NamedTuple, Unpack

import pregel
from mapreduce.errors import warn

from ..results.result import named
from ._arguments import whole_number


class Labels(NamedTuple):
    label: pregel.Id
    before: pregel.Id


@pregel.program(value=Labels, message=pregel.Id, aggregators={"changed": "sum", "new": "sum"})
def commonest_label(v: pregel.Vertex, messages: Sequence[pregel.Id], rounds: int) -> None:
    if messages:
        # A label with over half of the votes needs no count of the others, and most vertices soon have one.
        label = messages[len(messages) // 2]
        if 2 * sum(other == label for other in messages) <= len(messages):
            votes: dict[pregel.Id, int] = {}
            most = 0
            for other in messages:
                count = votes[other] = votes.get(other, 0) + 1
                if count > most or (count == most and other < label):
                    label, most = other, count
        v.aggregate("changed", label != v.value.label)
        v.aggregate("new", label != v.value.before)
        v.value = Labels(label, v.value.label)
    if v.superstep != rounds:
        v.send_to_neighbors(v.value.label, direction="both")
    v.vote_to_halt()


@commonest_label.master
def stop_when_settled(step: pregel.Step) -> None:
    swapping = step.superstep > 1 and not step.aggregated["new"] and step.params["rounds"] < 0
    if step.superstep and (swapping or not step.aggregated["changed"]):
        step.halt()


def label_propagation(
    graph: pregel.Graph, iterations: int | None = None, **options: Unpack[pregel.RunOptions]
) -> pregel.Result:
    """Find communities, each named by one of the ids. Weights are ignored. Column: ``community``.

    Parameters
    ----------
    graph : Graph
    iterations : int, optional
        By default, go on until the labels settle; or stop with a warning if they oscillate.
    **options
        Those of `pregel.run`. See `pregel.RunOptions`.

    Raises
    ------
    InputError
        If `iterations` is negative or not a whole number, or an option is not usable.

    Examples
    --------
    >>> import pregel
    >>> pregel.algorithms.label_propagation(pregel.Graph.from_edges([(1, 2), (2, 3), (3, 1)])).to_dict()
    {1: 1, 2: 1, 3: 1}
    """
    rounds = -1 if iterations is None else whole_number("iterations", iterations, 0)
    result = pregel.run(commonest_label, graph, params={"rounds": rounds}, **options)
    if result.ending == "stopped" and (changed := int(result.steps[-1].aggregated["changed"])):
        warn(f"label propagation stopped, because the labels of {changed:,} vertices oscillate")
    return named(result, "community", field="label")

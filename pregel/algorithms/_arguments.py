"""What algorithms check and decide before they start: arguments, weights, options, and how long the work will take."""

import math
import numbers
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

import pregel
from mapreduce.errors import brief, check_choice, warn
from mapreduce.toolkit.running import OPTIONS, recomputing, run_stage, usable_cores

from ..graph.public import data_of
from ..storage.partitions import Partition, arcs

WEIGHTS = {"finite": -np.finfo(float).max, "finite and not negative": 0.0, "finite and above 0": 5e-324}  # the lowest
SECONDS_A_STEP = {"compiled": 4e-9, "python": 4e-7}  # along one edge, roughly
WORTH_WORKERS, HOUR = 1.0, 3600  # seconds


def whole_number(name: str, given: Any, least: int) -> int:
    if not (isinstance(given, numbers.Integral) and least <= int(given) < 2**63):
        raise pregel.InputError(f"{name} must be a whole number, {least} or more, not {brief(given)}")
    return int(given)


def number(name: str, given: Any, above: float = -math.inf) -> float:
    if not (isinstance(given, numbers.Real) and above < given < math.inf):  # type: ignore[operator]
        wanted = "a finite number" if above == -math.inf else f"a number above {above:g}"
        raise pregel.InputError(f"{name} must be {wanted}, not {brief(given)}")
    return float(given)


def flag(name: str, given: Any) -> bool:
    check_choice(name, given, (True, False))
    return bool(given)


def check_call(algorithm: str, graph: pregel.Graph, options: Mapping[str, Any]) -> None:
    """For one that sets its own starting values."""
    data_of(graph)
    if options.get("values") is not None:
        raise pregel.InputError(f"{algorithm} sets its own starting values")


def execution_of(options: Mapping[str, Any]) -> pregel.ExecutionOptions:
    own: Any = {name: options[name] for name in OPTIONS if name in options}
    return own


def for_preparing(options: Mapping[str, Any]) -> pregel.RunOptions:
    """The options for a short run beside the main one."""
    own: Any = {**execution_of(options), "mode": options.get("mode", "auto")}
    return own


def _bad_edge(lowest: float, may_be_lower: bool, part: Partition) -> tuple[Any, ...] | None:
    weights = np.ones(0) if part.outward.weights is None else part.outward.weights.view()
    if not (may_be_lower and weights.min(initial=1) < lowest) and weights.max(initial=1) < np.inf:
        return None
    at = int(weights.argmin() if weights.min() < lowest else weights.argmax())
    return tuple(column.item() for column in arcs([part], at, at + 1, True)[:3])


def uses_weights(algorithm: str, graph: pregel.Graph, weighted: Any, wanted: str, options: Mapping[str, Any]) -> bool:
    """Whether it has weights, and they are asked for. If so, they must be as `wanted`, a key of `WEIGHTS`."""
    data, lowest = data_of(graph), WEIGHTS[wanted]
    if not (flag("weighted", weighted) and data.description.weighted):
        return False
    bad_edge = partial(_bad_edge, lowest, (data.description.lowest_weight or 0.0) < lowest)

    def find() -> list[Any]:
        if data.cluster is None:
            return list(map(bad_edge, data.partitions))
        plan = data.execution(execution_of(options), 16 * graph.num_edges)
        return run_stage(plan, "Checking the weights", bad_edge, [(part,) for part in data.partitions_for(plan)])

    for source, target, weight in filter(None, recomputing(find, data.restore)):
        raise pregel.InputError(
            f"{algorithm} needs weights that are {wanted}, "
            f"and the edge from {brief(data.ids[source])} to {brief(data.ids[target])} has {weight:g}"
        )
    return True


def options_for(steps: float, graph: pregel.Graph, options: Any, algorithm: str, cheaper: str) -> pregel.RunOptions:
    """For work of so many steps along edges. `pregel.run` would choose its workers by the size of the graph."""
    seconds = steps * SECONDS_A_STEP["python" if options.get("mode") == "python" else "compiled"]
    is_open = options.get("workers") is None and not options.get("cluster") and not data_of(graph).cluster
    if is_open and seconds > WORTH_WORKERS and usable_cores() > 1:
        options = {**options, "workers": min(usable_cores(), 16 + int(seconds), 256)}
    workers = options.get("workers")
    if (hours := seconds / HOUR / (workers if isinstance(workers, int) and workers > 0 else 1)) >= 1:
        warn(f"{algorithm} may take about {hours:,.0f} hour{'s' * (hours >= 1.5)} on this graph. {cheaper}")
    return options

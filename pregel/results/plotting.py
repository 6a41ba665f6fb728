"""`Result.plot`."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from mapreduce.errors import printable
from mapreduce.toolkit.data import Array
from mapreduce.toolkit.display import cell_text
from mapreduce.toolkit.files import PathLike

from ..display.figures import figure, plain_log_scale
from ..model.schema import Id
from ..storage.partitioned_graph import PartitionedGraph
from .column import Column
from .statistics import Superstep

MOST_DRAWN, MOST_EDGES_DRAWN, MOST_LABELLED, MOST_AGGREGATORS = 300, 5000, 80, 6


def draw(path: PathLike, title: str, graph: PartitionedGraph, column: Column, steps: list[Superstep]) -> None:
    names = list(steps[0].aggregated) if steps else []
    names = [name for name in names if all(isinstance(s.aggregated.get(name), numbers.Real) for s in steps)]
    names = names[:MOST_AGGREGATORS]
    small = 0 < graph.num_vertices <= MOST_DRAWN and graph.num_edges <= MOST_EDGES_DRAWN
    rows = ["work", "work", *range(len(names))] if steps else []
    mosaic = [[row] * bool(steps) + ["graph"] * (small or not steps) for row in rows or ["work"]]
    with figure(path, (12 if small and steps else 7, max(5.5, 1.3 * len(rows))), graph.inputs) as picture:
        panels = picture.subplot_mosaic(mosaic, width_ratios=[2, 3] if small and steps else None)
        marker = "o" if len(steps) <= 60 else None
        if steps:
            for label, counts in (
                ("active vertices", [s.active for s in steps]),
                ("messages", [s.messages for s in steps]),
            ):
                panels["work"].plot(counts, label=label, marker=marker, markersize=3)
            panels["work"].set_ylim(0.7, 2 * max(max(step.active, step.messages, 1) for step in steps))
            plain_log_scale(panels["work"])
            panels["work"].legend()
            for at, name in enumerate(names):
                panels[at].plot([step.aggregated[name] for step in steps], color="#555555", marker=marker, markersize=3)
                panels[at].sharex(panels["work"])
                panels[at].set_title(printable(name), loc="left", fontsize="medium")
            panels[rows[-1]].set_xlabel("superstep")
        if "graph" in panels:
            panels["graph"].set_axis_off()
        if small:
            _draw_graph(picture, panels["graph"], graph, column)
        picture.suptitle(printable(title))


def _layout(matrix: Any) -> Array:
    """Distances on the page follow those in the graph: classical scaling, and then stress majorisation."""
    from scipy.sparse import csgraph

    hops = csgraph.shortest_path(matrix, directed=False, unweighted=True)
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1
    centre = np.eye(len(hops)) - 1 / len(hops)
    _, vectors = np.linalg.eigh(-centre @ hops**2 @ centre)
    points = np.random.default_rng(0).normal(0, 0.01, (len(hops), 2)) + vectors[:, [-1, -min(2, len(hops))]]
    pull = np.divide(1, hops**2, where=hops > 0, out=np.zeros_like(hops))
    inverse = np.linalg.pinv(np.diag(pull.sum(1)) - pull)
    for _ in range(150):
        force = pull * hops / np.maximum(np.linalg.norm(points[:, None] - points, axis=2), 1e-9)
        points = inverse @ (np.diag(force.sum(1)) - force) @ points
    return points


def _draw_graph(picture: Any, axes: Any, graph: PartitionedGraph, column: Column) -> None:
    """A record is coloured by its first field."""
    import matplotlib

    matrix, values = graph.matrix(weighted=False), list(column.to_dict(graph.ids).values())
    name, kind = column.name, column.schema and column.schema.cls
    if column.schema and column.schema.fields:
        name, kind, values = column.schema.cls._fields[0], column.schema.fields[0], [value[0] for value in values]
    points, edges = _layout(matrix), matrix.tocoo()
    if graph.directed:
        along, style = points[edges.col] - points[edges.row], {"angles": "xy", "scale_units": "xy", "scale": 1}
        axes.quiver(*points[edges.row].T, *(0.92 * along).T, color="#aaaaaa", width=0.002, headwidth=6, **style)
    else:
        axes.plot(*points[[edges.row, edges.col]].transpose(2, 0, 1), color="#cccccc", linewidth=0.6, zorder=1)
    dots = {"s": 130 if len(points) <= MOST_LABELLED else 40, "edgecolors": "#444444", "linewidths": 0.5, "zorder": 2}
    if kind not in (Id, bool) and all(isinstance(value, numbers.Real | None) for value in values):
        colours = matplotlib.colormaps["viridis"].with_extremes(bad="white")
        shown = axes.scatter(*points.T, c=np.array(values, float), cmap=colours, plotnonfinite=True, **dots)
        picture.colorbar(shown, ax=axes, label=name, shrink=0.7)
    else:
        texts = np.array(list(map(cell_text, values)))
        kinds, counts = np.unique(texts, return_counts=True)
        palette = matplotlib.colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)])
        order = kinds[np.argsort(-counts, kind="stable")]
        handles = [
            axes.scatter(*points[texts == text].T, color=palette[at % 20], **dots) for at, text in enumerate(order)
        ]
        labels = [f" {printable(text, 24)}" for text in order[:12]]  # one that starts with `_` would be left out
        axes.legend(handles[:12], labels, title=name, loc="upper left", bbox_to_anchor=(1, 1))
    for id, point in zip(graph.ids.to_list(), points, strict=True) if len(points) <= MOST_LABELLED else ():
        axes.annotate(printable(str(id), 20), point, (0, 8), textcoords="offset points", ha="center", fontsize=7)

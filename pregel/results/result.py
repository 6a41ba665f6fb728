"""What a run gives back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

import mapreduce
from mapreduce.errors import InputError, brief
from mapreduce.toolkit.data import Array
from mapreduce.toolkit.files import PathLike, locate
from mapreduce.toolkit.imports import require

from ..display.notebooks import html_table
from ..graph.public import Graph, data_of
from ..model.schema import Id, Schema
from .column import Column
from .on_nodes import ROWS_IN_A_PIECE, OnNodes
from .statistics import Cost, Superstep
from .trace import Trace

if TYPE_CHECKING:
    import polars as pl

ROWS_SHOWN = 10


class Result:
    """The value of every vertex, and how the run went.

    Attributes
    ----------
    ending : {"stopped", "halted", "limit"}
        The first that holds: the master stopped it, all vertices slept, or `max_supersteps` ran.
    steps : list of Superstep
        For each superstep: ``active``, ``messages``, ``dropped``, ``aggregated`` and ``seconds``.
    mode : {"compiled", "python"}
        Or the engine, if a built-in ran on another.
    recoveries : int
        How many times a lost worker was replaced.
    resumed_from : int or None
        The superstep that an earlier run's checkpoint let this one start at.
    trace : Trace
        The ``superstep``, ``id``, ``received``, ``value``, ``sent`` and ``halted`` of each visit to a watched
        vertex. It prints as a table.
    graph : Graph
        After any changes that the program made.

    Examples
    --------
    >>> import pregel
    >>> result = pregel.algorithms.bfs(pregel.Graph.from_edges([(1, 2), (2, 3)]), source=1)
    >>> result
    <Result: hops of 3 vertices; halted after 3 supersteps, compiled>
    """

    def __init__(
        self,
        graph: Graph,
        column: Column,
        ending: str,
        steps: Sequence[Superstep],
        mode: str,
        cost: Cost,
        recoveries: int,
        resumed_from: int | None = None,
        trace: Trace | None = None,
    ) -> None:
        self.graph, self.ending, self._steps, self.mode = graph, ending, steps, mode
        self.recoveries, self.resumed_from = recoveries, resumed_from
        self.trace = trace or Trace()
        self._data, self._column, self._cost = data_of(graph), column, cost

    @cached_property
    def steps(self) -> list[Superstep]:
        """What each superstep did.

        Examples
        --------
        >>> import pregel
        >>> [step.messages for step in pregel.algorithms.bfs(pregel.Graph.from_edges([(1, 2)]), 1).steps]
        [1, 0]
        """
        return list(self._steps)

    @property
    def supersteps(self) -> int:
        """How many supersteps ran.

        Examples
        --------
        >>> import pregel
        >>> result = pregel.algorithms.bfs(pregel.Graph.from_edges([(1, 2), (2, 3)]), source=1)
        >>> result.supersteps
        3
        """
        return len(self._steps)

    def __repr__(self) -> str:
        size = f"{self._column.name} of {self.graph.num_vertices:,} vertices"
        return f"<Result: {size}; {self.ending} after {self.supersteps:,} supersteps, {self.mode}>"

    def _repr_html_(self) -> str:
        names, rows, remark = preview(self)
        return html_table(f"{repr(self)[1:-1]}. {remark}", names, rows)

    def to_dict(self) -> dict[Any, Any]:
        """``{id: value}``, in id order.

        Examples
        --------
        >>> import pregel
        >>> result = pregel.algorithms.bfs(pregel.Graph.from_edges([(1, 2), (2, 3)]), source=1)
        >>> result.to_dict()
        {1: 0, 2: 1, 3: 2}
        """
        return self._column.to_dict(self._data.ids)

    def top(self, k: int, by: str | None = None) -> list[tuple[Any, Any]]:
        """The largest values as ``(id, value)``, with ties in id order. None is left out, and NaN comes last.

        Parameters
        ----------
        k : int
            How many, at most.
        by : str, optional
            The field of a record to rank by. By default records compare as tuples.

        Raises
        ------
        InputError
            If `k` is negative, there is no such field, or the values cannot be compared.

        Examples
        --------
        >>> import pregel
        >>> result = pregel.algorithms.bfs(pregel.Graph.from_edges([(1, 2), (2, 3)]), source=1)
        >>> result.top(2)
        [(3, 2), (2, 1)]
        """
        if not isinstance(k, int | np.integer) or k < 0:
            raise InputError(f"top needs a count of 0 or more, not {brief(k)}")
        return self._column.top(self._data.ids, k, by)

    def path(self, target: Any) -> list[Any] | None:
        """The ids along a shortest path from a source to the target, or None if there is none.

        Parameters
        ----------
        target : int or str

        Raises
        ------
        InputError
            If the target is not a vertex, or this is not from `bfs` or `shortest_paths` with ``paths=True``.

        Examples
        --------
        >>> import pregel
        >>> pregel.algorithms.bfs(pregel.Graph.from_edges([(1, 2), (2, 3)]), source=1, paths=True).path(3)
        [1, 2, 3]
        """
        column, ids = self._column, self._data.ids
        if not callable(column.none):
            raise InputError("this result has no paths: use bfs or shortest_paths, with paths=True")
        if isinstance(target, bool) or (at := ids.find(target)) is None:
            raise InputError(f"the target, {brief(target)}, is not a vertex of the graph")
        places, hops, via = [at], column.reader("hops")(at), column.reader("via")
        for _ in range(hops):
            places.append(via(places[-1]))
        return [ids[place] for place in reversed(places)] if hops >= 0 else None

    def to_polars(self) -> pl.DataFrame:
        """A table in id order: ``id``, and then the value or a record's fields.

        Examples
        --------
        >>> import pregel
        >>> result = pregel.algorithms.bfs(pregel.Graph.from_edges([(1, 2), (2, 3)]), source=1)
        >>> result.to_polars().row(2, named=True)
        {'id': 3, 'hops': 2}
        """
        return self._column.to_polars(self._data.ids)

    def to_dataset(self) -> mapreduce.Dataset:
        """`to_polars` as a `mapreduce.Dataset`, to join it to the tables that the graph came from.

        Examples
        --------
        >>> import pregel
        >>> result = pregel.algorithms.bfs(pregel.Graph.from_edges([(1, 2)]), source=1)
        >>> result.to_dataset().collect()
        [{'id': 1, 'hops': 0}, {'id': 2, 'hops': 1}]
        """
        if self._is_on_nodes:
            from .datasets import dataset_of

            return dataset_of(self._column, self._data)
        return mapreduce.from_items(table_of(self))

    @property
    def _is_on_nodes(self) -> bool:
        return isinstance(self._column.held, OnNodes)

    def _on_nodes(self) -> mapreduce.Dataset | None:
        from .datasets import dataset_on_nodes

        return dataset_on_nodes(self._column, self._data)

    def to_numpy(self) -> np.ndarray[Any, Any]:
        """The values in id order. Arrays of one length give a matrix, with a row for each vertex.

        Records of scalars give a structured array. Among numbers, None becomes NaN. Containers stay objects.

        Examples
        --------
        >>> import pregel
        >>> result = pregel.algorithms.bfs(pregel.Graph.from_edges([(1, 2), (2, 3)]), source=1)
        >>> result.to_numpy().tolist()
        [0, 1, 2]
        """
        return self._column.to_numpy(self._data.ids)

    def to_arrow(self) -> Any:
        """`to_polars` as a `pyarrow.Table`. Objects that Arrow has no type for become their `repr`.

        Examples
        --------
        >>> import pregel
        >>> result = pregel.algorithms.bfs(pregel.Graph.from_edges([(1, 2), (2, 3)]), source=1)
        >>> result.to_arrow().to_pydict()
        {'id': [1, 2, 3], 'hops': [0, 1, 2]}
        """
        return table_of(self).to_arrow()

    def to_pandas(self) -> Any:
        """`to_polars` as a pandas table.

        Raises
        ------
        ImportError
            If pandas is not installed. The ``formats`` extra has it.

        Examples
        --------
        >>> import pregel
        >>> result = pregel.algorithms.bfs(pregel.Graph.from_edges([(1, 2), (2, 3)]), source=1)
        >>> result.to_pandas()["hops"].tolist()
        [0, 1, 2]
        """
        require("pandas", "to_pandas", "formats")
        return self.to_polars().to_pandas()

    def write(self, path: PathLike) -> None:
        """Write `to_arrow`'s table, whole or not at all.

        Parameters
        ----------
        path : str or path
            A file or a URI. Its suffix gives the format, such as .csv, .tsv, .jsonl, .parquet, .orc, .arrow or .xlsx.
            A name with no suffix is a folder of Parquet parts, which on a cluster the workers write.

        Raises
        ------
        InputError
            If the suffix is unknown, the folder does not exist, or the graph was read from that file.

        Examples
        --------
        >>> import pregel
        >>> from pathlib import Path
        >>> result = pregel.algorithms.bfs(pregel.Graph.from_edges([(1, 2), (2, 3)]), source=1)
        >>> result.write("hops.csv")
        >>> Path("hops.csv").read_text().splitlines()
        ['id,hops', '1,0', '2,1', '3,2']
        """
        write_result(self, path, self._data.inputs)

    def plot(self, path: PathLike) -> None:
        """Draw the supersteps and, for a graph of up to 300 vertices and 5,000 edges, the values.

        Parameters
        ----------
        path : str or path
            A name that ends in .png, .svg or .pdf.

        Raises
        ------
        InputError
            If the name has another suffix.
        ImportError
            If matplotlib is not installed. The ``plot`` extra has it.

        Examples
        --------
        >>> import pregel
        >>> result = pregel.algorithms.bfs(pregel.Graph.from_edges([(1, 2), (2, 3)]), source=1)
        >>> result.plot("hops.svg")
        """
        from .plotting import draw

        draw(path, repr(self)[1:-1].removeprefix("Result: "), self._data, self._column, self.steps)


def check_output(path: PathLike, inputs: Sequence[str]) -> bool:
    """Before any work. Gives whether it is a folder of parts."""
    from mapreduce.toolkit.writing import encoder_for

    place = locate(path).resolved()
    if "." in locate(path).name or (place.exists() and not place.is_dir()):
        encoder_for(path, inputs)
        return False
    place.check_root()
    if any(f"{locate(source).resolved()}/".startswith(f"{place}/") for source in inputs):
        raise InputError(f"{locate(path).shown}: this holds an input, and will not be overwritten")
    return True


def write_result(result: Result, path: PathLike, inputs: Sequence[str]) -> None:
    from mapreduce.toolkit.writing import write_table

    if not check_output(path, inputs):
        write_table(table_of(result), path, inputs)
    elif result._is_on_nodes:
        from .datasets import write_parts

        write_parts(result._column, result._data, path)
    else:
        result.to_dataset().write(path)


def cost_of(result: Result) -> Cost:
    return result._cost


def values_of(result: Result) -> Any:
    """As `Result.to_numpy` for scalars and records of them, but with indices for ids, and without a copy."""
    return result._column.values


def pieces_of(result: Result) -> Iterator[Array]:
    """As `values_of`, but it holds little of a result that is on the nodes. The pieces are the same on one machine."""
    held = result._column.held
    for at in range(0, len(held), ROWS_IN_A_PIECE):
        yield held.read(at, at + ROWS_IN_A_PIECE) if isinstance(held, OnNodes) else held[at : at + ROWS_IN_A_PIECE]


def _through(change: partial[Array], held: Any) -> Any:
    """Values that are on the nodes are changed as they are read."""
    return replace(held, change=change) if isinstance(held, OnNodes) else change(held)


def _record(cls: Any) -> Schema:
    return Schema(cls, tuple(cls.__annotations__.values()))


def mapped(result: Result, name: Any, change: partial[Array]) -> Result:
    """With a column of floats under a name, or with a record's fields. `change` makes them from any piece."""
    held = _through(change, result._column.held)
    if isinstance(name, str):
        return _changed(result, Column(held, Schema(float), name))
    return _changed(result, Column(held, _record(name)))


def _changed(result: Result, column: Column, graph: Graph | None = None) -> Result:
    changed, graph = Result.__new__(Result), result.graph if graph is None else graph
    vars(changed).update(vars(result), _column=column, graph=graph, _data=data_of(graph))
    return changed


def with_values(result: Result, name: str, values: Any, kind: Any = float) -> Result:
    """With a column of this `kind`, from an array, or from another result of numbers on the same vertices."""
    held = values._column.held if isinstance(values, Result) else values
    held = _through(partial(np.asarray, dtype=Schema(kind).dtype), held)
    return _changed(result, Column(held, Schema(kind), name))


def _no_routes(routes: Array) -> Array:
    missing = np.zeros(len(routes), [(name, bool) for name in routes.dtype.names or ()])
    missing["hops"], missing["via"] = routes["hops"] < 0, routes["hops"] < 1
    return missing


def with_routes(result: Result, shown: Any, routes: Array | None = None) -> Result:
    """For `Result.path`. They have ``hops`` and ``via``, and the fields of a record that is `shown`."""
    return _changed(result, Column(result._column.held if routes is None else routes, _record(shown), none=_no_routes))


def dataset_near(result: Result) -> mapreduce.Dataset:
    """As `Result.to_dataset`, but one that lies on the nodes is read there."""
    return dataset if result._is_on_nodes and (dataset := result._on_nodes()) is not None else result.to_dataset()


class Summary:
    """How several runs went, as if they were one."""

    def __init__(self) -> None:
        self._steps: list[Superstep] = []
        self._visits: list[Any] = []
        self._facts: dict[str, Any] = {"recoveries": 0, "resumed_from": None}

    def add(self, result: Result) -> None:
        before = len(self._steps)
        self._visits += (replace(visit, superstep=before + visit.superstep) for visit in result.trace)
        self._steps += result.steps
        self._facts["recoveries"] += result.recoveries
        if result.resumed_from is not None:
            self._facts["resumed_from"] = before + result.resumed_from

    def result(self, last: Result, graph: Graph) -> Result:
        whole = _changed(last, last._column, graph)
        vars(whole).update(self._facts, steps=self._steps, _steps=self._steps, trace=Trace(self._visits))
        return whole


def named(
    result: Result,
    name: str,
    *,
    field: str | None = None,
    none: Any = None,
    is_score: bool = True,
    graph: Graph | None = None,
) -> Result:
    """With its column, or one `field` of it, under a name. `none` is the value that stands for None."""
    column = result._column if field is None else result._column.field(field, name)
    return _changed(result, Column(column.held, column.schema, name, column.named_ids, is_score, none), graph)


def table_of(result: Result) -> pl.DataFrame:
    """As a file holds it."""
    return result._column.to_storable(result._data.ids)


def number_columns(result: Result) -> dict[str, list[Any]] | None:
    """The same table without Polars, if it is of integer ids and one column of numbers or ids."""
    column, ids = result._column, result._data.ids
    if ids.is_text or not (isinstance(column.schema, Schema) and column.schema.cls in (int, float, Id)):
        return None
    values = column.to_dict(ids)
    return {"id": list(values), column.name: list(values.values())}


def preview(result: Result) -> tuple[list[str], list[Any], str]:
    """The names and a few rows, with a remark if there are more."""
    column, total = result._column, result.graph.num_vertices
    ranked = column.is_score and column.schema is not None and column.schema.cls in (int, float)
    remark = f"The {'top' if ranked else 'first'} {ROWS_SHOWN} of {total:,}" if total > ROWS_SHOWN else ""
    if ranked:
        return ["id", column.name], result.top(ROWS_SHOWN), remark
    whole = column, result._data.ids
    is_afar = isinstance(column.held, OnNodes)
    head = Column.to_storable(*(column.part(whole[1], 0, ROWS_SHOWN) if is_afar else whole)).head(ROWS_SHOWN)
    return head.columns, head.rows(), remark

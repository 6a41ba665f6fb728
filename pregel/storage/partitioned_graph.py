"""A graph as the engine sees it: its ids, its partitions, and the way back to them if a node is lost."""

from __future__ import annotations

import dataclasses
import itertools
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from mapreduce.errors import Error
from mapreduce.toolkit.data import Array, SharedArray, any_lost
from mapreduce.toolkit.running import Execution, recomputing, run_stage, usable_memory

from .attributes import Attribute, Column
from .description import Description
from .digests import digest_on, with_attributes
from .ids import Ids
from .matrices import adjacency_matrix
from .partitions import Partition, balance, cut_partition, overlapping, view_partition
from .whole import Whole


def _if_alive(method: weakref.WeakMethod[Callable[[], None]]) -> None:
    if alive := method():
        alive()


class PartitionedGraph:
    edge_attributes: tuple[Attribute, ...] = ()  # whose codes are in the partitions
    vertex_attributes: tuple[Column, ...] = ()
    stored_lists: Sequence[SharedArray] = ()  # `beside_edges` in its saved file, if it has copies of them

    def __init__(
        self,
        ids: Ids,
        partitions: list[Partition],
        costs: Array,
        description: Description,
        inputs: list[str],
        cluster: str | None = None,
    ) -> None:
        self.ids, self.partitions, self.description = ids, partitions, description
        self.costs = costs  # of each block of vertices, by which partitions are balanced
        self.inputs = inputs  # the files that it came from, which no output may replace
        self.cluster = cluster  # that holds it
        self.num_vertices, self.num_edges = description.num_vertices, description.num_edges
        self.directed = description.directed
        self._saved = partitions[0] if partitions[0].outward.others.is_stored else None
        self._reload: Callable[[], PartitionedGraph] | None = None
        self._known_digest: str | None = None

    @property
    def partitions(self) -> list[Partition]:
        return self._partitions

    @partitions.setter
    def partitions(self, partitions: list[Partition]) -> None:
        self._partitions, self._remote = partitions, [part for part in partitions if part.is_remote]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_reload": None, "_remote": []}

    def __repr__(self) -> str:
        kind = "directed" if self.directed else "undirected"
        weights = ", weighted" if self.description.weighted else ""
        return f"<Graph: {self.num_vertices:,} vertices, {self.num_edges:,} edges, {kind}{weights}>"

    def beside_edges(self) -> list[SharedArray]:
        """The arrays of `lists`. Those that are joined lie on the nodes."""
        return [array for _, array in self.lists()]

    def reload_with(self, reload: Callable[[], PartitionedGraph], execution: Execution) -> None:
        """If both copies of a part are lost. Its digest then shows whether the source is still the same."""
        self._known_digest = digest_on(execution, self.ids, self.partitions, self.directed)
        self.replicate(execution)
        self._reload = reload
        self.restore_when_read()

    def restore_when_read(self) -> None:
        """Has the driver's reads of a list that was lost bring it back."""
        restore = weakref.WeakMethod(self.restore)
        for blob in filter(None, (array.as_joined for array in self.beside_edges())):
            blob.restore = blob.restore or partial(_if_alive, restore)  # an earlier graph may have these ids

    def replicate(self, execution: Execution) -> None:
        """So that a lost node costs only the copying of its own partitions."""
        if self._remote:
            execution.pool.replicate(([(part.outward, part.inward) for part in self._remote], self.beside_edges()))

    def back_up(self, execution: Execution) -> PartitionedGraph:
        """What lies on the nodes, beside its edges."""
        for array in self.beside_edges():
            array.back_up(execution.scratch, usable_memory())
        return self

    def digest(self, execution: Execution | None = None) -> str:
        """Of all that it holds, however that is partitioned. A cluster's workers read their own edges."""

        def digest() -> str:
            plan = execution if execution and execution.cluster and (self.cluster or self._saved) else None
            return digest_on(plan, self.ids, self.partitions_for(plan) if plan else self.partitions, self.directed)

        self._known_digest = self._known_digest or recomputing(digest, self.restore)
        return with_attributes(self._known_digest, self.edge_attributes, self.vertex_attributes)

    def restore(self) -> None:
        """If some of its edges went with a node, get them again from where they came."""
        for part in self._remote:
            if any_lost(part.derived):
                part.derived.clear()
        spread = [array for array in self.beside_edges() if array.as_joined]
        if not ((self._remote or spread) and any_lost((self._remote, spread))):
            return
        if any_lost((self._remote, [array for array in spread if array.backup is None])):
            self._load_again()
        for array in filter(any_lost, spread):
            if (backup := array.backup) is None:
                raise Error("the graph's attributes were lost with a node: add them again")
            array.renew(backup)

    def _load_again(self) -> None:
        if self._saved:
            self.partitions = [self._saved]
            for own, stored in zip(self.beside_edges(), self.stored_lists, strict=False):
                own.renew(stored)
        elif self._reload is None:
            raise Error(
                "a graph that a program changed was lost with a node, or with Ray's shutdown: "
                "run the program again, and save it"
            )
        else:
            again = self._reload()
            if self._known_digest and again.digest() != self.digest():
                raise Error("part of the graph was lost with a node, and its source has changed since it was read")
            self.partitions = again.partitions
            for own, new in zip(self.beside_edges(), again.beside_edges(), strict=True):
                own.renew(new)

    def sharing_edges(self, vertex_attributes: tuple[Column, ...], reverse: bool = False) -> PartitionedGraph:
        """Another graph over the same arrays."""

        def share(part: Partition) -> Partition:
            outward = dataclasses.replace(part.outward)  # what is kept for a graph's next run goes by this object
            inward = outward if part.inward is part.outward else dataclasses.replace(part.inward)
            if reverse:
                return Partition(part.first, part.last, inward, outward)
            return Partition(part.first, part.last, outward, inward, dict(part.derived))

        def reload() -> PartitionedGraph:
            self.restore()
            return self.sharing_edges(vertex_attributes, reverse)

        own = [self._saved] if self._saved else self.partitions
        new = PartitionedGraph(self.ids, list(map(share, own)), self.costs, self.description, self.inputs, self.cluster)
        new.edge_attributes, new.vertex_attributes = self.edge_attributes, vertex_attributes
        new._reload, new._known_digest = reload if self._remote else None, None if reverse else self._known_digest
        return new

    def verify_saved(self) -> None:
        """All of its file, now."""
        for side in (self._saved.outward, self._saved.inward) if self._saved else ():
            for array in side.arrays():
                array.view()
        for _, array in self.lists() if self._saved else ():
            array.view()

    def lists(self) -> Iterator[tuple[str, SharedArray]]:
        """All the arrays that are not of edges, under their names in a saved graph."""
        yield from zip(("ids", "text"), self.ids.arrays(), strict=False)
        for owner, attributes in (
            ("edge", self.edge_attributes),
            ("vertex", [c.attribute for c in self.vertex_attributes]),
        ):
            for at, texts in enumerate(attribute.texts for attribute in attributes):
                names = f"{owner} {at} starts", f"{owner} {at} text"
                yield from zip(names, () if texts is None else texts.arrays(), strict=False)
        yield from ((f"vertex {at} codes", column.codes) for at, column in enumerate(self.vertex_attributes))

    def matrix(self, weighted: bool) -> Any:
        return recomputing(lambda: adjacency_matrix(self.partitions, weighted), self.restore)

    def execution(self, options: Mapping[str, Any], input_bytes: int) -> Execution:
        """By default on the cluster that holds it, with a worker for each of the partitions there."""
        held_by = len(self.partitions) if self._remote else 0
        return Execution.of(options, input_bytes, self.cluster, held_by)

    def in_one_piece(self, execution: Execution, folder: str | None) -> Whole:
        """On a cluster it is a copy, which each node then fetches."""
        if self._saved and self._saved.outward.others.is_mappable:
            return Whole([self._saved])
        parts = self.partitions_for(execution)
        if len(parts) > 1 and (execution.cluster or self._remote):
            parts = run_stage(execution, "Joining the edges", cut_partition, [(parts, 0, self.num_vertices, folder)])
        return Whole.of(parts)

    def partitions_for(self, execution: Execution) -> list[Partition]:
        """One partition for each worker. A new layout replaces the old, so the edges are held once."""
        old, count = self.partitions, execution.pool.size
        mappable = self._saved is not None and self._saved.outward.others.is_mappable
        if len(old) == count and (mappable or old[0] is not self._saved):
            return old
        ranges = itertools.pairwise(balance(self.costs, self.num_vertices, count))
        if self._saved and mappable:
            self.partitions = [view_partition(self._saved, first, last) for first, last in ranges]
            return self.partitions
        folder = execution.folder_for(
            self.num_edges * (8 + 16 * (self.description.weighted + len(self.edge_attributes)))
        )
        tasks = [(overlapping(old, first, last), first, last, folder) for first, last in ranges]
        if execution.cluster and not (self.cluster or self._saved):  # it stays here, and the nodes get copies
            self.partitions = list(itertools.starmap(cut_partition, tasks))
        else:
            self.partitions = run_stage(execution, "Partitioning", cut_partition, tasks)
            self.replicate(execution)
        return self.partitions

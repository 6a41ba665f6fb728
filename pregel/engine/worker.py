"""The actor that holds one partition for the length of a run."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from mapreduce.arrays import SharedArray
from mapreduce.segments import Segment
from mapreduce.shipping import Shipped

from ..checkpoints.parts import Part
from ..compiler.errors import Site, Unsupported
from ..compiler.kernels import seconds_compiling
from ..partitions import block_shift
from . import saved_state
from .compiled_mode import CompiledMode
from .protocol import NO_CONTRIBUTION, Assignment, Delivery, Parameters, Sent
from .python_mode import PythonMode


class Worker:
    def __init__(self, job: Assignment) -> None:
        self._job = job
        job.partition.verify()
        self._empty = np.array([NO_CONTRIBUTION[op] for op in job.program.get().aggregators.values()])
        blocks = -(job.partition.first - job.partition.last >> block_shift(len(job.ids)))
        self._partials = np.zeros((blocks, len(self._empty)))
        self._mode: CompiledMode | PythonMode | None = None

    def compile(self, compiled: bool, parameters: Shipped[Parameters]) -> Site | None:
        """Gives what is in the way of compiling with these parameters, if anything."""
        try:
            if self._mode is None or isinstance(self._mode, CompiledMode) != compiled:
                self._mode = CompiledMode(self._job, self._partials) if compiled else PythonMode(self._job)
            self._mode.set_parameters(parameters.get())
        except Unsupported as error:
            return error.site
        return None

    def prepare(self, compiled: bool, parameters: Shipped[Parameters]) -> Site | None:
        """Compile, and then get ready for a superstep."""
        obstacle = self.compile(compiled, parameters)
        if self._mode is not None and obstacle is None:
            self._mode.open()
        return obstacle

    def step(
        self, superstep: int, pull: bool, sent: list[Any], aggregated: tuple[float, ...], wake: bool
    ) -> tuple[Any, ...]:
        """Receive, and run the vertices that are due. Gives a `Report`, and the seconds spent compiling."""
        mode, before = self._mode, seconds_compiling()
        assert mode is not None
        if wake:
            mode.office.wake_all()
        if sent:
            self.receive(superstep, pull, sent)
        if aggregated:
            self._partials[:] = self._empty
        mode.office.begin(superstep)
        report = mode.compute(superstep, aggregated, self._partials)
        return *report[:-1], tuple(report.sent), seconds_compiling() - before

    def receive(self, superstep: int, pull: bool, sent: list[Any]) -> None:
        assert self._mode is not None
        self._mode.receive(superstep, Delivery(pull, [Sent(*part) for part in sent]))

    def save(self, folder: Path) -> Part:
        assert self._mode is not None
        path = folder / f"part-{self._job.worker:05d}"
        return saved_state.save(self._mode.state(), path, self._job.program.get().name)

    def restore(self, folder: Path, parts: list[Part], bounds: list[int], known: Shipped[dict[str, Any]]) -> None:
        assert self._mode is not None
        own = range(self._job.partition.first, self._job.partition.last)
        if state := saved_state.load(folder, parts, bounds, own, self._job.program.get(), known.get()):
            self._mode.restore(state)

    def push(self) -> Sent:
        assert self._mode is not None
        return self._mode.office.sender.finish(push=True)

    def tiles(self) -> dict[int, Segment]:
        assert self._mode is not None
        return self._mode.office.tile_segments

    def values(self) -> Any:
        assert self._mode is not None
        values = self._mode.values()
        return SharedArray.of(values) if isinstance(values, np.ndarray) else values

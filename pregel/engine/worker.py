"""The actor that holds one partition for the length of a run."""

from __future__ import annotations

from typing import Any

import numpy as np

from mapreduce.arrays import SharedArray
from mapreduce.shipping import Shipped

from ..compiler.errors import Site, Unsupported
from ..compiler.kernels import seconds_compiling
from ..partitions import block_shift
from .compiled_mode import CompiledMode
from .protocol import NO_CONTRIBUTION, Assignment, Delivery, Parameters, Sent
from .python_mode import PythonMode


class Worker:
    def __init__(self, job: Assignment) -> None:
        self._job = job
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
        """Receive what was sent, and run the vertices that are due. Gives a `Report`, and the seconds spent compiling."""
        mode, before = self._mode, seconds_compiling()
        assert mode is not None
        if wake:
            mode.office.wake_all()
        if sent:
            mode.receive(superstep, Delivery(pull, [Sent(*part) for part in sent]))
        if aggregated:
            self._partials[:] = self._empty
        mode.office.begin(superstep)
        report = mode.compute(superstep, aggregated, self._partials)
        return *report[:-1], tuple(report.sent), seconds_compiling() - before

    def push(self) -> Sent:
        assert self._mode is not None
        return self._mode.office.sender.finish(push=True)

    def values(self) -> Any:
        assert self._mode is not None
        values = self._mode.values()
        return SharedArray.of(values) if isinstance(values, np.ndarray) else values

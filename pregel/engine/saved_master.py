"""The driver's part of a checkpoint: the supersteps so far, with their aggregators, and the parameters."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..checkpoints import objects
from ..checkpoints.folder import Checkpoint
from ..checkpoints.parts import Part, read_part, write_part
from ..definition import Definition
from ..result import Superstep
from .master import Master


def _row(program: Definition) -> np.dtype[Any]:
    return np.dtype(",".join(["<i8", "<i8", *["<f8"] * (1 + len(program.aggregators))]))


def save(folder: Path, steps: list[Superstep], program: Definition, master: Master) -> Part:
    rows = np.array([(s.active, s.messages, s.seconds, *s.aggregated.values()) for s in steps], _row(program))
    params = objects.encode(master.changes(), f"a parameter of {program.name}")
    return write_part(folder / "master", {"steps": rows, "params": params})


def load(saved: Checkpoint, program: Definition, known: Mapping[str, Any]) -> tuple[list[Superstep], Any]:
    """The steps, and the master's changes."""
    sections = read_part(saved.path, saved.facts["master"])
    steps = [
        Superstep(active, messages, dict(zip(program.aggregators, aggregated, strict=True)), seconds)
        for active, messages, seconds, *aggregated in sections["steps"].view(_row(program)).tolist()
    ]
    return steps, objects.decode(sections["params"].tobytes(), known)

"""A worker's part of a checkpoint. It is in vertex order, so any number of workers can read it back."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mapreduce.arrays import Array

from ..checkpoints import objects
from ..checkpoints.parts import Part, read_part, write_part
from ..definition import Definition
from ..schema import Schema


class State(NamedTuple):
    """Values and messages are arrays if their type is declared, and otherwise lists."""

    values: Any
    due: Array  # whether each vertex is awake, or has a message
    counts: Array  # of each vertex's messages
    messages: Any  # in the order of their receivers; or, if there are `choices`, each distinct one once
    choices: Array | None = None  # in Python mode, the place in `messages` of each one that is received


def save(state: State, path: Path, name: str) -> Part:
    def stored(items: Any, what: str) -> Any:
        return objects.encode(items, f"a {what} of {name}") if isinstance(items, list) else items

    sections = {
        "values": stored(state.values, "value"),
        "due": np.packbits(state.due, bitorder="little"),
        "counts": state.counts,
        "messages": stored(state.messages, "message"),
    }
    return write_part(path, sections if state.choices is None else sections | {"choices": state.choices})


def load(
    folder: Path, parts: Sequence[Part], bounds: list[int], own: range, program: Definition, known: Mapping[str, Any]
) -> State | None:
    """The state of a range of vertices; None if it is empty. `bounds` are those of the parts."""

    def loaded(data: Array, schema: Schema | None) -> Any:
        return objects.decode(data.tobytes(), known) if schema is None else data.view(schema.dtype)

    pieces, held = [], 0
    for part, (first, last) in zip(parts, itertools.pairwise(bounds), strict=True):
        low, high = max(own.start, first) - first, min(own.stop, last) - first
        if low >= high:
            continue
        sections = read_part(folder, part)
        counts = sections["counts"].view(f"u{len(sections['counts']) // (last - first)}")
        received = slice(int(counts[:low].sum()), int(counts[:high].sum()))
        messages, choices = loaded(sections["messages"], program.message), None
        if "choices" in sections:
            choices, held = sections["choices"].view(np.int64)[received] + held, held + len(messages)
        pieces.append(
            State(
                loaded(sections["values"], program.value)[low:high],
                np.unpackbits(sections["due"], bitorder="little")[low:high].view(bool),
                counts[low:high],
                messages[received] if choices is None else messages,
                choices,
            )
        )
    return State(*map(_joined, zip(*pieces, strict=True))) if pieces else None


def _joined(pieces: Sequence[Any]) -> Any:
    if pieces[0] is None:
        return None
    return list(itertools.chain(*pieces)) if isinstance(pieces[0], list) else np.concatenate(pieces)

"""A worker's part of a checkpoint. It is in vertex order, so any number of workers can read it back."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mapreduce.toolkit.data import Array

from ..model.blobs import Blobs
from ..model.program import Definition
from ..model.rich_schema import AnySchema, RichSchema
from . import objects
from .parts import Reader

LARGE = 1 << 22  # words of blobs, which go by way of the disk


class State(NamedTuple):
    """Values and messages are arrays or `Blobs` if their type is declared, and otherwise lists."""

    values: Any
    due: Array  # whether each vertex is awake, or has a message
    counts: Array  # of each vertex's messages
    messages: Any  # in the order of their receivers; or, if there are `choices`, each distinct one once
    choices: Array | None = None  # in Python mode, the place in `messages` of each one that is received
    best: Array | None = None  # under `best_first`, each vertex's best message so far
    marks: Array | None = None  # and what has become of it


def sections_of(state: State, name: str, scratch: str | None) -> dict[str, Any]:
    def stored(items: Any, what: str) -> Any:
        if isinstance(items, Blobs):
            return items.shared(scratch if len(items.words) > LARGE else None)
        return objects.encode(items, f"a {what} of {name}") if isinstance(items, list) else items

    sections = {
        "values": stored(state.values, "value"),
        "due": np.packbits(state.due, bitorder="little"),
        "counts": state.counts,
        "messages": stored(state.messages, "message"),
    }
    optional = {"choices": state.choices, "best": state.best, "marks": state.marks}
    return sections | {key: array for key, array in optional.items() if array is not None}


def load(
    parts: Sequence[Reader],
    bounds: list[int],
    own: range,
    program: Definition,
    known: Mapping[str, Any],
) -> State | None:
    """Of a range of vertices; None if it is empty. `bounds` are those of the parts, which give their sections."""

    def loaded(data: Array, schema: AnySchema | None) -> Any:
        if isinstance(schema, RichSchema):
            return Blobs.from_array(data.view(np.int64))
        return objects.decode(data.tobytes(), known) if schema is None else data.view(schema.dtype)

    pieces, held = [], 0
    for part, (first, last) in zip(parts, itertools.pairwise(bounds), strict=True):
        low, high = max(own.start, first) - first, min(own.stop, last) - first
        if low >= high:
            continue
        sections = part()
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
                loaded(sections["best"], program.message)[low:high] if "best" in sections else None,
                sections["marks"][low:high] if "marks" in sections else None,
            )
        )
    return State(*map(_joined, zip(*pieces, strict=True))) if pieces else None


def _joined(pieces: Sequence[Any]) -> Any:
    if pieces[0] is None:
        return None
    if isinstance(pieces[0], Blobs):
        return Blobs.joined(pieces)
    return list(itertools.chain(*pieces)) if isinstance(pieces[0], list) else np.concatenate(pieces)


def renumbered(old: State, fresh: State, numbers: Any, places: Array, program: Definition) -> State:
    """An old state in a graph with more vertices. `numbers` gives each old vertex's new one.

    `places` are where the old vertices are in `fresh`, or -1 for one that starts afresh.
    """

    def renamed(items: Any, schema: AnySchema | None) -> Any:
        return items if schema is None else schema.renumbered(items, numbers)

    stays, values = np.flatnonzero(places >= 0), renamed(old.values, program.value)
    if program.value is None:
        for at, place in zip(stays.tolist(), places[stays].tolist(), strict=True):
            fresh.values[place] = values[at]
    else:
        fresh.values[places[stays]] = values[stays]
    due, counts = fresh.due.copy(), fresh.counts.copy()
    due[places[stays]], counts[places[stays]] = old.due[stays], old.counts[stays]
    return State(fresh.values, due, counts, renamed(old.messages, program.message), old.choices)

"""Settles the attributes of all batches. On several nodes, a dictionary of many texts is merged as the ids are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mapreduce.toolkit.running import Execution, run_stage

from ...storage.attributes import Attribute
from ...storage.ids import Ids
from .batches import EdgeBatch
from .codes import settled, with_texts
from .numbering import number_ids

Attributes = tuple[Attribute, ...]


def _texts_of(batches: Sequence[EdgeBatch]) -> dict[str, dict[int, Ids]]:
    """By attribute, and by batch."""
    found: dict[str, dict[int, Ids]] = {}
    for at, batch in enumerate(batches):
        for own in (column.attribute for column in batch.columns):
            if own.texts is not None:
                found.setdefault(own.name, {})[at] = own.texts
    return found


def too_many_for_one(batches: Sequence[EdgeBatch], plan: Execution) -> dict[str, dict[int, Ids]]:
    lists = _texts_of(batches) if max(plan.pool.nodes()) else {}
    return {name: own for name, own in lists.items() if Ids.are_many(sum(map(len, own.values())))}


def settle(batches: Sequence[EdgeBatch], title: str, plan: Execution) -> tuple[Attributes, list[Attributes]]:
    """The attributes as the driver keeps them, and as each batch needs them to recode its own."""
    spread, columns = too_many_for_one(batches, plan), [(batch.size, batch.columns) for batch in batches]
    [common] = run_stage(plan, title, settled, [(columns, list(spread))])
    whole, for_batches = [], [list(common) for _ in batches]
    for at, attribute in enumerate(common):
        if lists := spread.get(attribute.name):
            texts, numbers = number_ids(list(lists.values()), None, plan)
            attribute, locators = with_texts(attribute, texts), dict[int, Any](zip(lists, numbers, strict=True))
            for batch, own in enumerate(for_batches):
                own[at] = replace(attribute, texts=locators.get(batch))
        whole.append(attribute.for_the_driver(plan.scratch))
    return tuple(whole), list(map(tuple, for_batches))

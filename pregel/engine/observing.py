"""Runs one vertex in Python, and notes what it did."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from mapreduce.packing import Unpacker

from ..trace import Visit
from ..vertex import IN, OUT, Vertex


def _as_it_is_now(value: Any) -> Any:
    try:
        return copy.deepcopy(value)
    except TypeError:  # a generator, say
        return repr(value)


def observe(compute: Callable[..., Any], vertex: Vertex, messages: tuple[Any, ...]) -> Visit:
    world, received = vertex._world, _as_it_is_now(messages)
    addresses, payloads = len(world.addresses), len(world.payloads)
    compute(vertex, messages)
    sent: list[tuple[Any, Any]] = []
    unpacker = Unpacker(world.packer.classes())
    for address, payload in zip(world.addresses[addresses:], world.payloads[payloads:], strict=True):
        message = unpacker.unpack(payload) if type(payload) is bytes else payload
        if address >= 0:
            sent.append((world.ids[address], message))
        else:
            sent += [(id, message) for way in (OUT, IN) if ~address & way for id in world.edges(way, vertex._index)[0]]
    return Visit(world.superstep, vertex.id, received, _as_it_is_now(vertex.value), tuple(sent), vertex._halted)

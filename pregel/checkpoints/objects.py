"""Python objects in a checkpoint: a list of the classes and functions that they use, by name, and then a pickle."""

from __future__ import annotations

import io
import pickle
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgpack

from mapreduce.errors import InputError, ProgramError
from mapreduce.toolkit.data import Frozen, dump
from mapreduce.toolkit.dependencies import SCRIPTS, name_of

from . import moved_names


def encode(value: Any, what: str) -> bytes:
    try:
        data, definitions = Frozen.of(value)
        return msgpack.packb([[name_of(each), *_spare(each)] for each in definitions]) + data
    except MemoryError:
        raise
    except Exception as error:
        raise ProgramError(f"{what} cannot be kept in a checkpoint: {error}") from None


def _spare(definition: Any) -> tuple[str | None, bytes]:
    """For a reader that does not know the name: a reference, or else a copy and the Python that it is for."""
    if definition.__module__ not in SCRIPTS:
        with suppress(pickle.PicklingError, AttributeError):
            return None, pickle.dumps(definition, 5)
    return sys.implementation.cache_tag, dump(definition, with_imports=False)


def decode(data: bytes, known: Mapping[str, Any]) -> Any:
    reader = msgpack.Unpacker(io.BytesIO(data), max_buffer_size=0)
    definitions = []
    for name, python, spare in reader.unpack():
        if name not in known and python not in (None, sys.implementation.cache_tag):
            raise InputError(f"the checkpoint holds the code of {name}, which only {python} can run")
        definitions.append(known[name] if name in known else moved_names.loads(spare, []))
    return moved_names.loads(data[reader.tell() :], definitions)

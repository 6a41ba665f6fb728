"""The job of `mapreduce stream`."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator

from ..dataset import Dataset
from ..errors import InputError, brief
from ..operators.streaming import Command, Pair, command
from ..reading import read_text

OF_A_SHELL = {"|", "||", "&&", ";", "<", ">", ">>"}


def streaming_job(
    paths: list[str], encoding: str, mapper: str, combiner: str | None, reducer: str, partitions: int | None
) -> Dataset:
    """Its records are the lines that the last program printed."""
    lines = read_text(paths, encoding=encoding)
    if reducer != "NONE":
        optional = None if combiner is None else _parsed(combiner)
        pairs = lines.map_reduce(_parsed(mapper), _parsed(reducer), combiner=optional, partitions=partitions)
        return pairs.map_partitions(_as_printed)
    if combiner is not None or partitions is not None:
        raise InputError("--combiner and --partitions cannot go with --reducer NONE")
    return lines.map_partitions(_parsed(mapper))


def _parsed(text: str) -> Command:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(f"in {brief(text)}: {str(error).lower()}") from None
    if any(f" {word} " in text for word in OF_A_SHELL.intersection(words)):  # and is not in quotes of its own
        raise InputError(f"no shell runs {brief(text)}: for that, write sh -c and then the command in quotes")
    return command(*words)


def _as_printed(pairs: Iterable[Pair]) -> Iterator[str]:
    return (key if value is None else f"{key}\t{value}" for key, value in pairs)

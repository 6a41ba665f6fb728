"""What a program reaches, as a manifest records it, and how that differs from an earlier record."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from mapreduce.toolkit.dependencies import ATOMS, Fact, Walk, by_name, bytecode, entries, instructions, source_text

from ..graph.public import Graph, data_of

UNCHANGING = (*ATOMS, tuple, frozenset, FunctionType, type, ModuleType, partial, np.generic)
OWN_DIGESTS: dict[type, Callable[[Any], str]] = {Graph: lambda graph: data_of(graph).digest()}
CODE = {"bytecode": instructions, "source": source_text}

_changed_by_runs: dict[Any, set[str]] = defaultdict(set)  # for each master's code, the labels of its own state


class Dependencies:
    """`add` what the vertices use, and then `finish`.

    A master may keep a log. So beyond its constants, what it reaches counts only until a run changes it.
    """

    def __init__(self, master: Any) -> None:
        self._vertices, self._master = Walk(OWN_DIGESTS), master
        self._constants = Walk(OWN_DIGESTS, lambda _, value: isinstance(value, UNCHANGING))
        self._state = _changed_by_runs[getattr(master, "__code__", type(master))]
        self.add = self._vertices.add

    def finish(self) -> dict[str, Any]:
        """The manifest's facts. The first release wrote all but `reach`."""
        self._vertices.finish()
        facts: dict[str, Any] = {"master": self._constants.add("the master", self._master)}
        self._constants.finish_direct()
        both = [*self._vertices.facts, *self._constants.facts]
        direct = [fact for fact in both if fact.is_direct]
        for kind, code in (("bytecode", bytecode), ("source", source_text), ("data", None)):
            facts[kind] = entries(direct, code)
        self._of_master = _entries(self._walk_master().facts)
        facts["reach"] = {
            "summary": {
                kind: self._vertices.summary(code) + self._constants.summary(code) for kind, code in CODE.items()
            },
            "entries": _entries(both),
            "unknown": self._vertices.unknown,
            "master": self._of_master,
        }
        self.forget_what_changed()
        return facts

    def _walk_master(self) -> Walk:
        walk = Walk(OWN_DIGESTS, lambda label, _: label not in self._state)
        walk.add("the master", self._master)
        walk.finish()
        self._unknown = set(walk.unknown)
        return walk

    def forget_what_changed(self) -> None:
        """Takes the master's own state out of the facts."""
        data = self._of_master["data"]
        if data:
            now = entries(self._walk_master().facts, None)
            self._state.update(label for label in data if now.get(label, data[label]) != data[label])
            for label in (self._state | self._unknown) & data.keys():
                del data[label]

    @cached_property
    def known(self) -> dict[str, Any]:
        """The classes and functions that their names identify."""
        both = [*self._vertices.definitions, *self._constants.definitions]
        return by_name(each for each, _ in both) | by_name(each for each, is_direct in both if is_direct)

    @cached_property
    def known_to_workers(self) -> dict[str, Any]:
        """Without the master's functions, which may hold what cannot be sent."""
        used = {id(each) for each, _ in self._vertices.definitions}
        return {name: each for name, each in self.known.items() if id(each) in used or isinstance(each, type)}


def _entries(facts: Iterable[Fact]) -> dict[str, dict[str, list[str]]]:
    counted = [fact for fact in facts if fact.counts]
    return {kind: entries(counted, code) for kind, code in (*CODE.items(), ("data", None))}


def changed_labels(then: dict[str, Any], now: dict[str, Any], code: str) -> Iterator[str]:
    """A manifest of the first release is compared on what it recorded."""
    old, new = (facts["reach"]["entries"] if "reach" in then else facts for facts in (then, now))
    for kind in (code, "data"):
        labels = old[kind].keys() | new[kind].keys()
        yield from sorted(label for label in labels if old[kind].get(label) != new[kind].get(label))
        if "reach" in then:
            before, after = (facts["reach"]["master"][kind] for facts in (then, now))
            yield from sorted(label for label in before if after.get(label, before[label]) != before[label])


def obstacles(then: dict[str, Any], now: dict[str, Any], code: str) -> Iterator[str]:
    """Why a program with no change that has a name still cannot be taken for the same."""
    if any("" in digests for digests in (now["reach"]["entries"] if "reach" in then else now)[code].values()):
        yield f"it is from Python {then['python'].split()[0]}, and the program has no source text to compare"
    elif "reach" in then:
        yield from map(cannot_compare, (then["reach"]["unknown"] | now["reach"]["unknown"]).items())
        if then["reach"]["summary"][code] != now["reach"]["summary"][code]:
            yield "the program differs in which of its functions, classes or objects is used where"


def cannot_compare(unknown: tuple[str, str]) -> str:
    return "the program reaches {1} through {0}, which cannot be compared from one run to the next".format(*unknown)

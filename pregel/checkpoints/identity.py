"""What a run's result depends on. A checkpoint serves only a run for which all of it is the same."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from types import FunctionType
from typing import Any

from mapreduce.errors import InputError, brief, is_own
from mapreduce.toolkit.running import Execution

from ..model.program import Program
from ..model.rich_schema import AnySchema, RichSchema
from ..storage.partitioned_graph import PartitionedGraph
from .dependencies import Dependencies, changed_labels, obstacles

PARTS = ("declarations", "best_first", "compute", "master")


class AnotherRun(InputError):
    """The checkpoint folder is that of a different run."""

    program = ""  # the name of that run's


def _classes(schema: AnySchema | None) -> Any:
    return [part.cls for part in schema.type.within()] if isinstance(schema, RichSchema) else schema and schema.cls


def _declared(schema: AnySchema | None) -> Any:
    if isinstance(schema, RichSchema):
        return [(str(part), getattr(part, "names", None)) for part in schema.type.within()]
    return schema and (str(schema.dtype.descr), [scalar.__name__ for scalar in schema.fields or [schema.cls]])


def _file_of(compute: Any) -> str:
    return compute.__code__.co_filename if isinstance(compute, FunctionType) else ""


class Identity:
    def __init__(
        self,
        program: Program,
        graph: PartitionedGraph,
        params: Mapping[str, Any],
        starting: Any,
        seed: int,
        plan: Execution,
    ) -> None:
        definition = program._definition
        self.dependencies = code = Dependencies(program._master)
        types = _declared(definition.value), _declared(definition.message)
        typed = definition.typed_aggregators
        schemas = definition.value, definition.message, *(each.schema for each in typed.values())
        code.add("its types", list(map(_classes, schemas)))
        aggregators: list[Any] = list(definition.aggregators.items())
        aggregators += [(name, each.operation, _declared(each.schema)) for name, each in typed.items()]
        self.facts: dict[str, Any] = {
            "name": definition.name,
            "compute": code.add(definition.name, definition.compute),
            "declarations": code.add("its combiner", (types, definition.combine, aggregators)),
            "params": {
                name: [code.add(f"the parameter {name}", params[name]), brief(params[name])] for name in sorted(params)
            },
            "values": code.add("the starting values", starting),
            "best_first": definition.best_first,
            "seed": brief(seed),
            "graph": [graph.digest(plan), repr(graph)],
            "python": sys.version,
        }
        self.facts |= code.finish()
        # A built-in that has become `best_first` can still finish what it began without.
        self._unless_stated = {"best_first": definition.best_first and is_own(_file_of(definition.compute))}

    def differences(self, then: dict[str, Any]) -> list[str]:
        then = self._unless_stated | then
        code = "bytecode" if then["python"] == self.facts["python"] else "source"
        return list(self._named_differences(then, code)) or list(obstacles(then, self.facts, code))

    def obstacles(self) -> list[str]:
        """Why no later run could resume from this one's checkpoints."""
        return list(obstacles(self.facts, self.facts, "bytecode"))

    def _named_differences(self, then: dict[str, Any], code: str) -> Iterator[str]:
        now = self.facts
        if then["name"] != now["name"]:
            yield f"the program was {then['name']}, and is now {now['name']}"
        else:
            changed = [f"its {part}" for part in PARTS if then[part] != now[part]]
            if changed := list(dict.fromkeys([*changed, *changed_labels(then, now, code)])):
                yield f"the program differs in {', '.join(changed[:8])}"
            for name in sorted(then["params"].keys() | now["params"].keys()):
                old, new = (facts["params"].get(name, [None, "absent"]) for facts in (then, now))
                if old[0] != new[0]:
                    yield f"the parameter {name} (params=) was {old[1]}, and is now {new[1]}"
        if then["graph"][0] != now["graph"][0]:
            old, new = then["graph"][1], now["graph"][1]
            yield "the graph differs" + (
                " in its ids, edges or weights" if old == new else f": it was {old}, not {new}"
            )
        if then["values"] != now["values"]:
            yield "the starting values differ"
        if then["seed"] != now["seed"]:
            yield f"the seed was {then['seed']}, and is now {now['seed']}"

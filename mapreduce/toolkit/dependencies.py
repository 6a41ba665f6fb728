"""What a user's code depends on."""

from ..dependencies.bindings import Bindings
from ..dependencies.ownership import SCRIPTS, by_name, name_of
from ..dependencies.selective import SelectiveWalk, located_bytecode
from ..dependencies.walk import ATOMS, Fact, InPieces, Walk, bytecode, entries, instructions, source_text

__all__ = [
    "ATOMS",
    "SCRIPTS",
    "Bindings",
    "Fact",
    "InPieces",
    "SelectiveWalk",
    "Walk",
    "by_name",
    "bytecode",
    "entries",
    "instructions",
    "located_bytecode",
    "name_of",
    "source_text",
]

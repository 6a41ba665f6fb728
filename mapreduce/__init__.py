"""The batch engine under `pregel`: workers, input splits, shuffles and outputs."""

from .errors import Error, InputError, ProgramError

__all__ = ["Error", "InputError", "ProgramError"]

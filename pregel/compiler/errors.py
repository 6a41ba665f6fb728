"""How compiling, and compiled code, go wrong."""

from typing import NamedTuple

OVERFLOW = "OverflowError: an integer does not fit in 64 bits"
HEAP_FULL = "MemoryError: the heap is full"
INTERRUPTED = "KeyboardInterrupt"


class Site(NamedTuple):
    """A reason, and the innermost line of user code that led to it."""

    reason: str
    filename: str
    line: int


class Unsupported(Exception):
    """The function uses something that the compiler cannot do exactly as Python would."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.site = site


class Fault(Exception):
    """Compiled code met a case in which Python raises, or which 64 bits cannot express."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.site = site

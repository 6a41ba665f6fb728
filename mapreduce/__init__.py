"""MapReduce for Python: classic jobs, tables and joins, on worker processes and beyond memory."""

from typing import TYPE_CHECKING

from .errors import Error, InputError, ProgramError
from .imports.lazy import export_lazily

if TYPE_CHECKING:
    from .aggregates import count, count_distinct, max, mean, min, sum
    from .dataset import Dataset
    from .execution.metrics import increment
    from .execution.options import ExecutionOptions
    from .execution.report import Report
    from .operators.streaming import command
    from .planning.actions import Results
    from .reading import from_items, read, read_access_log, read_text
    from .store import Store

__all__ = [
    "Dataset",
    "Error",
    "ExecutionOptions",
    "InputError",
    "ProgramError",
    "Report",
    "Results",
    "Store",
    "command",
    "count",
    "count_distinct",
    "from_items",
    "increment",
    "max",
    "mean",
    "min",
    "read",
    "read_access_log",
    "read_text",
    "sum",
]

export_lazily(
    globals(),
    aggregates="count count_distinct max mean min sum",
    dataset="Dataset",
    reading="from_items read read_access_log read_text",
    store="Store",
    execution__metrics="increment",
    execution__options="ExecutionOptions",
    execution__report="Report",
    operators__streaming="command",
    planning__actions="Results",
)

"""Running stages and actors on workers, within the user's options."""

from ..execution.budget import Budget
from ..execution.limits import usable_cores, usable_memory
from ..execution.metrics import collecting_metrics, running
from ..execution.options import OPTIONS, Execution, ExecutionOptions, parse_size
from ..execution.shared_storage import check_inputs, check_shared, is_shared
from ..execution.stages import recomputing, run_stage
from ..workers.children import process_ids, stop_all
from ..workers.in_process import InProcessPool
from ..workers.pool import MOST_TRIES, Actors, NodeLost, Pool, WorkerLost

__all__ = [
    "MOST_TRIES",
    "OPTIONS",
    "Actors",
    "Budget",
    "Execution",
    "ExecutionOptions",
    "InProcessPool",
    "NodeLost",
    "Pool",
    "WorkerLost",
    "check_inputs",
    "check_shared",
    "collecting_metrics",
    "is_shared",
    "parse_size",
    "process_ids",
    "recomputing",
    "run_stage",
    "running",
    "stop_all",
    "usable_cores",
    "usable_memory",
]

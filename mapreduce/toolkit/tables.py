"""Reading tables, and the plans behind datasets. This imports Polars."""

from ..dataset import Dataset, plan_of, report_of
from ..formats.columnar import Arrow, Columnar, Orc, Parquet
from ..formats.given_types import as_given, checked_schema
from ..formats.json_objects import read_objects
from ..formats.lines import read_lines
from ..formats.number_marks import doubt_about
from ..formats.reader import Options, Request
from ..formats.text_types import read_as_type
from ..operators.conversion import Misfit
from ..operators.expressions import check_columns, evaluating, filtering, parse
from ..operators.frames import Frames, gathered
from ..operators.objects import to_column
from ..operators.structure import structure_of
from ..operators.types import TypeClash
from ..planning.flow import Flow, Task
from ..planning.lineage import run_plan
from ..planning.nodes import Ready
from ..planning.planner import Planner
from ..shuffle.spills import weigh

__all__ = [
    "Arrow",
    "Columnar",
    "Dataset",
    "Flow",
    "Frames",
    "Misfit",
    "Options",
    "Orc",
    "Parquet",
    "Planner",
    "Ready",
    "Request",
    "Task",
    "TypeClash",
    "as_given",
    "check_columns",
    "checked_schema",
    "doubt_about",
    "evaluating",
    "filtering",
    "gathered",
    "parse",
    "plan_of",
    "read_as_type",
    "read_lines",
    "read_objects",
    "report_of",
    "run_plan",
    "structure_of",
    "to_column",
    "weigh",
]

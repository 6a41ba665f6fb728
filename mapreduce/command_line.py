"""What both commands share: the execution options, loading a user's script, and reporting errors."""

from __future__ import annotations

import os
import signal
import sys
import warnings
from types import ModuleType
from typing import Annotated, Any, BinaryIO

import typer

from .errors import Error, InputError, ProgramError, blame, printable, quote_code, unknown

PANEL = "Execution"
Workers = Annotated[
    int | None,
    typer.Option(help="Worker processes; 0 for none. By default chosen by size.", min=0, rich_help_panel=PANEL),
]
Memory = Annotated[str | None, typer.Option(help="The budget of each worker, such as 256MB.", rich_help_panel=PANEL)]
Scratch = Annotated[str | None, typer.Option(help="Where temporary data goes.", rich_help_panel=PANEL)]
Cluster = Annotated[str | None, typer.Option(help="A Ray cluster's address, or auto.", rich_help_panel=PANEL)]
WorkerTimeout = Annotated[
    float | None,
    typer.Option(help="Seconds without a sign of life before a worker is replaced.", rich_help_panel=PANEL),
]
Progress = Annotated[
    bool | None,
    typer.Option("--progress/--no-progress", help="Bars on stderr. By default at a terminal.", rich_help_panel=PANEL),
]


def new_app(help: str) -> typer.Typer:
    return typer.Typer(
        help=help,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def run_app(app: typer.Typer, name: str) -> None:
    """Exit with 0, 1 for an error, 2 for wrong usage, or 130 for Ctrl-C."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin while workers start
    warnings.formatwarning = lambda message, *where, **more: f"warning: {message}\n"
    try:
        app(prog_name=name)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except (Error, MemoryError) as error:
        print(f"error: {str(error) or 'out of memory'}", file=sys.stderr)
        sys.exit(1)


def reserve_stdout() -> BinaryIO:
    """Standard output, for the result alone. From now on, what anyone prints goes to stderr."""
    sys.stdout.flush()
    results = open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return results


def load_object(reference: str, what: str, accepts: Any) -> Any:
    """The object that `script.py:name` names. The name may be left out if only one would do."""
    path, name = reference, ""
    if not os.path.exists(reference) and ":" in reference:
        path, _, name = reference.rpartition(":")
    module = _load_script(path)
    found = {key: value for key, value in vars(module).items() if accepts(key, value, module)}
    name = name or ("pipeline" if "pipeline" in found else "")
    if name in found or (not name and len(found) == 1):
        return found[name or next(iter(found))]
    problem = unknown(what, name, found) if name else f"name the {what}, as in {path}:{next(iter(found), 'name')}"
    raise InputError(f"{printable(path, None)}: {problem}")


def _load_script(path: str) -> ModuleType:
    """Runs it as an import would, so not its main guard, with the modules beside it importable."""
    filename = os.path.abspath(path)
    module = sys.modules["__script__"] = ModuleType("__script__")
    module.__file__ = filename
    sys.path.insert(0, os.path.dirname(filename))
    try:
        with open(filename, "rb") as file:
            code = compile(file.read(), filename, "exec", dont_inherit=True)
    except OSError as error:
        raise InputError(f"{printable(path, None)}: {(error.strerror or '').lower()}") from None
    except (SyntaxError, ValueError) as error:
        line = quote_code(filename, getattr(error, "lineno", None) or 1)
        raise ProgramError(f"SyntaxError: {getattr(error, 'msg', error)}\n{line}") from None
    try:
        exec(code, vars(module))
    except Exception as error:
        raise blame(error, f"while loading {printable(path, None)}") from error
    return module

"""Progress bars on stderr."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext


def bar(shown: bool, title: str, total: int | None) -> AbstractContextManager[Callable[..., None]]:
    """Gives a function of a remark and a count, by default 1, that advances the bar. It is erased at the end."""
    return _bar(title, total) if shown else nullcontext(lambda remark, count=1: None)


@contextmanager
def _bar(title: str, total: int | None) -> Iterator[Callable[..., None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[remark]}", markup=False),
        TimeElapsedColumn(),
    )
    # In a log nothing can be erased, so the finished bar is the one line that shows.
    with Progress(*columns, console=console, transient=console.is_terminal, redirect_stdout=False) as progress:
        task = progress.add_task(title, total=total, remark="")
        yield lambda remark, count=1: progress.update(task, advance=count, remark=remark)

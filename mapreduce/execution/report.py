"""What a job did."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Stage:
    """One stage of a job: the tasks that ran side by side.

    Attributes
    ----------
    name : str
    tasks : int
    rows_in, rows_out : int
    most_rows_in : int
        Those of the busiest task, which shows skew.
    bytes_shuffled : int
    bytes_spilled : int
        Written out because a task reached its budget.
    seconds : float

    Examples
    --------
    >>> import mapreduce as mr
    >>> stages = mr.from_items(range(5)).filter(lambda n: n > 2).run().report.stages
    >>> stages[0].rows_in, stages[-1].rows_out
    (5, 2)
    """

    name: str
    tasks: int
    rows_in: int
    rows_out: int
    most_rows_in: int
    bytes_shuffled: int
    bytes_spilled: int
    seconds: float


@dataclass(frozen=True)
class Report:
    """What a job did. `Dataset.write` returns one, and `Dataset.run` gives one as ``report``. It prints as a line.

    Attributes
    ----------
    stages : tuple of Stage
    counters : dict
        The totals of `increment`.
    rows : int
        In the result.
    rows_skipped : int
        Bad rows that ``on_error="skip"`` left out.
    bytes_written : int
        To the output.
    retries : int
        Attempts after a lost worker, backups for stragglers, and new starts after damage.
    seconds : float
    up_to_date : bool
        Whether ``if_changed=True`` found nothing to do. The counters and rows are then those of the run that did it.

    Examples
    --------
    >>> import mapreduce as mr
    >>> report = mr.from_items(range(5)).run().report
    >>> report.rows, report.retries
    (5, 0)
    """

    stages: tuple[Stage, ...]
    counters: dict[str, int]
    rows: int
    rows_skipped: int
    bytes_written: int
    retries: int
    seconds: float
    up_to_date: bool = False

    @property
    def bytes_shuffled(self) -> int:
        """The bytes that all stages sent through a shuffle.

        Examples
        --------
        >>> import mapreduce as mr
        >>> mr.from_items(range(5)).map(str).run().report.bytes_shuffled
        0
        """
        return sum(stage.bytes_shuffled for stage in self.stages)

    @property
    def bytes_spilled(self) -> int:
        """The bytes that all stages wrote out because a task reached its budget.

        Examples
        --------
        >>> import mapreduce as mr
        >>> mr.from_items(range(5)).map(str).run().report.bytes_spilled
        0
        """
        return sum(stage.bytes_spilled for stage in self.stages)

    def __str__(self) -> str:
        stages = f"{len(self.stages)} stage{'s' * (len(self.stages) != 1)}"
        moved = f"{self.bytes_shuffled / 1e6:,.1f} MB shuffled, {self.bytes_spilled / 1e6:,.1f} MB spilled"
        moved += f", {self.retries:,} retried" if self.retries else ""
        work = "up to date" if self.up_to_date else f"{stages}, {moved}"
        return f"{self.rows:,} row{'s' * (self.rows != 1)}; {work}; {self.seconds:.2f} s"

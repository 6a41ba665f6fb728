"""Programs as mappers, combiners and reducers, by the protocol of Hadoop Streaming."""

from __future__ import annotations

import collections
import itertools
import os
import re
import selectors
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

from ..errors import InputError, ProgramError, brief, notice, printable
from ..execution.metrics import running
from ..workers.serving import kill_when_closed
from .python_values import as_line

Pair = tuple[str, str | None]
COUNTER = re.compile(r"reporter:counter:([^,]*),(.*),\s*([-+]?[0-9]{1,18})\s*")
FILE_VARIABLES = ("mapreduce_map_input_file", "map_input_file")
BLOCK, LONGEST_LINE, LINES_SHOWN = 1 << 16, 1 << 28, 10


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]

    @property
    def __name__(self) -> str:
        return printable(shlex.join(self.argv))

    def __repr__(self) -> str:
        return f"<command {self.__name__}>"

    def __call__(self, records: Iterable[Any]) -> Iterator[str]:
        """Records in, and lines out."""
        return itertools.chain.from_iterable(self._lines(map(as_line, records), {}))

    def by_file(self, knows_files: bool, batches: Iterator[list[Any]]) -> Iterator[list[str]]:
        """Batches of its lines. If it `knows_files`, each gets a process."""
        for file, own in itertools.groupby(batches, lambda _: running.metrics.reading if knows_files else None):
            lines = map(as_line, itertools.chain.from_iterable(own))
            yield from self._lines(lines, dict.fromkeys(FILE_VARIABLES, file) if file else {})

    def reduce(self, groups: Iterable[tuple[Any, Iterable[Any]]]) -> Iterator[Pair]:
        def lines() -> Iterator[str]:
            for key, values in groups:
                if "\t" in (text := as_line(key)):
                    raise ProgramError(f"the key {brief(key)} is not one field, so {self.__name__} cannot be given it")
                yield from (f"{text}\t{as_line(value)}" for value in values)

        return itertools.chain.from_iterable(map(_pairs, self._lines(lines(), {})))

    def _blocks(self, lines: Iterator[str]) -> Iterator[bytes]:
        count = 16
        while some := list(itertools.islice(lines, count)):
            data = "\n".join([*some, ""]).encode(errors="backslashreplace")
            if data.count(b"\n") > len(some):
                broken = next(line for line in some if "\n" in line)
                raise ProgramError(f"{brief(broken)} has a line end, so {self.__name__} would take it for two records")
            count = max(min(BLOCK * len(some) // len(data), 4 * count), 1)
            yield data

    def _lines(self, given: Iterator[str], variables: Mapping[str, str]) -> Iterator[list[str]]:
        with ExitStack() as stack:
            process = self._start(stack, variables)
            output, errors, last = bytearray(), bytearray(), collections.deque[str](maxlen=LINES_SHOWN)
            for is_output, data in _exchange(process, self._blocks(given)):
                held = output if is_output else errors
                held += data or b"\n" * bool(held)
                if len(held) > LONGEST_LINE:
                    raise ProgramError(f"{self.__name__} printed a line of over {LONGEST_LINE >> 20} MiB")
                if end := held.rfind(b"\n", -len(data)) + 1:
                    whole, held[:end] = bytes(held[:end]), b""
                    if is_output:
                        yield self._decoded(whole)
                    else:
                        last.extend(_reported(whole))
            if status := process.wait():
                how = f"exited with status {status}" if status > 0 else f"was killed by {_signal_name(-status)}"
                raise ProgramError("\n".join([f"the command {self.__name__} {how}", *(f"  | {x}" for x in last)]))

    def _start(self, stack: ExitStack, variables: Mapping[str, str]) -> subprocess.Popen[bytes]:
        """In a process group of its own, which ends with the block, or with this process if that is killed."""
        program, pipe = self.argv[0], subprocess.PIPE
        program = program if shutil.which(program) or not os.path.isfile(program) else os.path.abspath(program)
        lifeline, own_end = os.pipe()
        stack.callback(os.close, own_end)
        with open(lifeline, "rb", buffering=0):
            try:
                process = subprocess.Popen(
                    self.argv,
                    0,
                    program,
                    pipe,
                    pipe,
                    pipe,
                    env=os.environ | variables,
                    pass_fds=[lifeline],
                    process_group=0,
                )
            except OSError as error:
                advice = "There is no shell: give the program and each argument apart, or name its interpreter first."
                raise InputError(f"cannot run {self.__name__}: {(error.strerror or '').lower()}\n{advice}") from None
            stack.enter_context(process)
            stack.callback(_kill_group, process.pid)
            kill_when_closed(lifeline, process.pid)
        return process

    def _decoded(self, data: bytes) -> list[str]:
        try:
            return data.decode().replace("\r\n", "\n").split("\n")[:-1]
        except UnicodeDecodeError as error:
            line = data[data.rfind(b"\n", 0, error.start) + 1 :].partition(b"\n")[0]
            raise ProgramError(f"{self.__name__} printed a line that is not UTF-8: {brief(line)}") from None


def _pairs(lines: list[str]) -> list[Pair]:
    return [(key, value if tab else None) for key, tab, value in (line.partition("\t") for line in lines)]


def as_pairs(batches: Iterator[list[str]]) -> Iterator[list[list[Pair]]]:
    """Each batch becomes one record, which is a list of pairs."""
    return ([_pairs(lines)] for lines in batches)


def _reported(data: bytes) -> Iterator[str]:
    """Takes the counters out of what a program wrote to stderr, and passes on the rest."""
    for line in data.decode(errors="backslashreplace").splitlines():
        if counter := COUNTER.fullmatch(line):
            running.metrics.counters[f"{counter[1]}.{counter[2]}"] += int(counter[3])
        elif not line.startswith("reporter:status:"):
            notice(shown := printable(line, 400))
            yield shown


def _signal_name(number: int) -> str:
    return {each.value: each.name for each in signal.Signals}.get(number, f"signal {number}")


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _exchange(process: subprocess.Popen[bytes], blocks: Iterator[bytes]) -> Iterator[tuple[bool, bytes]]:
    """Feeds it, and gives what it prints: whether on stdout, and the bytes. No bytes mean the end of one of the two."""
    assert process.stdin and process.stdout and process.stderr
    unsent = memoryview(b"")
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.DefaultSelector() as pipes:
        pipes.register(process.stdin, selectors.EVENT_WRITE)
        pipes.register(process.stdout, selectors.EVENT_READ)
        pipes.register(process.stderr, selectors.EVENT_READ)
        while pipes.get_map():
            if process.poll() is not None:
                _kill_group(process.pid)  # what it left in the background would hold the pipes open
            for ready, _ in pipes.select(0.2):
                if ready.fileobj is not process.stdin:
                    if not (data := os.read(ready.fd, BLOCK)):
                        pipes.unregister(ready.fileobj)
                    yield ready.fileobj is process.stdout, data
                    continue
                unsent = unsent or memoryview(next(blocks, b""))
                with suppress(BrokenPipeError):  # it need not read all, as `head` does not
                    if unsent:
                        unsent = unsent[os.write(ready.fd, unsent) :]
                        continue
                pipes.unregister(process.stdin)
                process.stdin.close()


def command(*argv: str | os.PathLike[str]) -> Command:
    r"""A program to use as the mapper, combiner or reducer of `Dataset.map_reduce`, as in Hadoop Streaming.

    It reads lines and prints lines. The key is what comes before the first tab, and the value is the rest, or None.
    A reducer gets its lines in the order of their keys. A line ``reporter:counter:GROUP,NAME,N`` on stderr adds to
    the counter ``GROUP.NAME``. For a job with no reducer, give it to `Dataset.map_partitions`.

    Parameters
    ----------
    *argv : str or path
        The program and its arguments. No shell reads them.

    Raises
    ------
    InputError
        If there is none, or one is not text. If it fails when the job runs, that is a `ProgramError`.

    Examples
    --------
    >>> import mapreduce as mr
    >>> swap = mr.command("awk", '{ print $2 "\t" $1 }')
    >>> mr.from_items(["1 b", "2 a"]).map_reduce(swap, mr.command("cat")).collect()
    [('a', '2'), ('b', '1')]
    """
    words = tuple(os.fspath(each) for each in argv if isinstance(each, str | os.PathLike))
    if not words or len(words) < len(argv) or any("\0" in word for word in words):
        raise InputError(f"a command needs a program and its arguments, each as text, not {brief(argv)}")
    return Command(words)

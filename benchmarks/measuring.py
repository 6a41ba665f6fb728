"""Timing in turns, peak memory, and the rows of a table."""

import re
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

repeats = 5
SCRIPTS = Path(__file__).parent / "scripts"


def race(*contenders, check=None, times=None, warm_up=True):
    """The seconds of each run of each. They take turns, so that a busy spell slows all alike.

    With `warm_up`, the first round is not timed. The results of the last one go to `check`.
    """
    seconds = [[] for _ in contenders]
    for _ in range((times or repeats) + warm_up):
        results = []
        for contender, record in zip(contenders, seconds, strict=True):
            started = time.perf_counter()
            results.append(contender())
            record.append(time.perf_counter() - started)
    if check:
        check(*results)
    return [record[warm_up:] for record in seconds]


def process(*arguments):
    """A contender that is a whole Python process."""
    command = [sys.executable, *map(str, arguments)]
    return lambda: subprocess.run(command, check=True, capture_output=True, text=True).stdout


def spread(samples, unit="s"):
    low, middle, high = (f"{float(f'{x:.3g}'):g}" for x in (min(samples), statistics.median(samples), max(samples)))
    return f"{middle} {unit}".strip() + (f" ({low} to {high})" if len(samples) > 1 else "")


def verdict(value, most, least=None):
    if least is not None:
        return f"at least {least:g}: {'met' if value >= least else '**missed**'}"
    return "" if most is None else f"at most {most:g}: {'met' if value <= most else '**missed**'}"


def compared(work, ours, peer, theirs, most=None, least=None, unit="s"):
    """A row whose target is for the ratio of the medians."""
    ratio = statistics.median(ours) / statistics.median(theirs)
    return (
        work,
        spread(ours, unit),
        peer,
        spread(theirs, unit),
        f"{ratio:.2f}" if ratio >= 0.1 else f"{ratio:.2g}",
        verdict(ratio, most, least),
    )


def alone(work, ours, unit, most=None):
    return work, spread(ours, unit), "", "", "", verdict(statistics.median(ours), most)


def status_field(path, name):
    found = re.search(rf"^{name}:\s+(\d+) kB", Path(path).read_text(), re.MULTILINE)
    return int(found[1]) * 1024 if found else 0


def private_memory(pid):
    with suppress(OSError):
        return status_field(f"/proc/{pid}/status", "RssAnon")
    return 0


def shared_memory():
    """Of the whole machine, since a segment that no process has mapped shows in none."""
    return status_field("/proc/meminfo", "Shmem")


def watch(*arguments):
    """Runs Python, and gives samples of (shared memory, [the private memory of each of its processes])."""
    before, samples = shared_memory(), []
    with psutil.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as child:
        while child.poll() is None:
            with suppress(psutil.Error):
                family = [child, *child.children(recursive=True)]
                samples.append((shared_memory() - before, [private_memory(member.pid) for member in family]))
            time.sleep(0.005)
        assert child.returncode == 0, child.stderr.read().decode()
    return samples


def peak_memory(*arguments):
    """Over all the processes together."""
    return max(shared + sum(private) for shared, private in watch(*arguments))

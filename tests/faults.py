"""What the tests of faults share."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import mapreduce as mr

# Takes an output, a scratch folder and a number of workers.
SLOW_WRITE = """
import sys, time, mapreduce as mr
def line(n):
    if n == 30_000:
        print("writing", flush=True)
        time.sleep(100)
    return str(n)
lines = mr.from_items(list(range(40_000))).map(line)
lines.write(sys.argv[1], format="text", workers=int(sys.argv[3]), scratch=sys.argv[2])
"""


def first_time(marker):
    """True once, among all processes."""
    try:
        os.close(os.open(marker, os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        return False
    return True


def strike_once(marker, how=signal.SIGKILL):
    if first_time(marker):
        os.kill(os.getpid(), how)


def counted_stages(folder, shuffles, in_last_stage, mark=lambda: "."):
    """A job of the numbers up to 40,000, each of whose stages writes a mark to a file for each."""

    def noting(stage):
        def note(pair):
            if stage == shuffles:
                in_last_stage(pair[0])
            with open(folder / f"stage-{stage}", "a") as file:
                file.write(mark())
            return pair

        return note

    job = mr.from_items([(n, n * 7**20 % 2**61) for n in range(40_000)]).map(noting(0))
    for stage in range(1, shuffles + 1):
        job = job.map_reduce(lambda pair: [pair], lambda n, own: [(n, sum(own))], partitions=6).map(noting(stage))
    return job


def calls(folder, stage):
    return (folder / f"stage-{stage}").read_text()


def flip_a_bit(path, at=0.5):
    with open(path, "r+b") as file:
        place = int(file.seek(0, os.SEEK_END) * at)
        os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, place)[0] ^ 4]), place)


def cut_short(path):
    os.truncate(path, os.stat(path).st_size // 2)


def unnamed_files(folder, process="self"):
    """The temporary data that a process holds in this folder."""
    found = []
    for link in Path(f"/proc/{process}/fd").iterdir():
        with contextlib.suppress(OSError):
            if os.readlink(link).startswith(f"{folder}/") and link.stat().st_size:
                found.append(link)
    return found


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def have_ended(processes):
    deadline = time.monotonic() + 10

    def running(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    while any(map(running, processes)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return not any(map(running, processes))


def run_beside_a_small_disk(folder, script):
    """Runs Python in a mount namespace of its own, where `folder/small` holds 2 MB."""
    (folder / "small").mkdir()
    command = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=2m none small && exec "$@"', "sh"]
    if subprocess.run(
        " ".join(["command -v unshare &&", *command[:2], "true"]), shell=True, capture_output=True
    ).returncode:
        pytest.skip("this system does not let a user mount a small file system")
    (folder / "script.py").write_text(script)
    done = subprocess.run([*command, sys.executable, "script.py"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()

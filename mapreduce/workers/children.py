"""The worker processes of this machine: starting them, and telling when one has died or frozen.

A worker is a fresh interpreter. A fork of the user's process can hang on a lock that one of its
threads held, and `multiprocessing` would run the user's script again.
"""

from __future__ import annotations

import atexit
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Collection
from contextlib import suppress

from ..transport.segments import allow_many_files
from .liveness import LOOK_EVERY, Silence, processor_time
from .pool import MEMORY_ADVICE, WorkerLost

START = """
import sys
sys.path[:] = {path!r}
from mapreduce.workers.serving import serve
serve({channel}, {lifeline})
"""
ONE_THREAD = dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class Child:
    def __init__(self) -> None:
        self.channel, theirs = socket.socketpair()
        for end in (self.channel, theirs):
            end.setblocking(True)  # whatever `socket.setdefaulttimeout` says
        for option in (socket.SO_SNDTIMEO, socket.SO_RCVTIMEO):  # it may freeze in the middle of a message
            self.channel.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", 0, int(LOOK_EVERY * 1e6)))
        lifeline, self._lifeline = os.pipe()
        self._silence = Silence()
        path = [entry for entry in sys.path if isinstance(entry, str)]
        script = START.format(path=path, channel=theirs.fileno(), lifeline=lifeline)
        with theirs, open(lifeline, "rb", buffering=0):
            self.process = subprocess.Popen(
                [sys.executable, "-P", *["-O"] * sys.flags.optimize, "-c", script],
                stdin=subprocess.DEVNULL,
                pass_fds=(theirs.fileno(), lifeline),
                env=os.environ | ONE_THREAD,
                start_new_session=True,  # Ctrl-C is for the driver to handle
            )

    @property
    def _name(self) -> str:
        return f"worker process {self.process.pid}"

    def release(self) -> None:
        if self.channel.fileno() >= 0:
            self.channel.close()
            os.close(self._lifeline)

    def stop(self) -> None:
        self.process.kill()
        self.release()
        self.process.wait()

    def look(self, timeout: float) -> None:
        """Raises `WorkerLost` if it is dead or frozen. A process that it forked can hold its socket open."""
        if self.process.poll() is not None:
            raise self.reap()
        if self._silence.seconds(processor_time(self.process.pid)) > timeout:
            self.stop()
            raise WorkerLost(self._name, f"gave no sign of life for {timeout:g} s", "See worker_timeout.")

    def reap(self) -> WorkerLost:
        """Once its socket has closed."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        self.stop()
        code = self.process.returncode
        if code >= 0:
            return WorkerLost(self._name, f"exited with status {code}")
        name = {number.value: number.name for number in signal.Signals}.get(-code, f"signal {-code}")
        return WorkerLost(self._name, f"was killed by {name}", MEMORY_ADVICE if name in ("SIGKILL", "SIGABRT") else "")


_children: list[Child] = []
lock = threading.RLock()  # held for one round of requests and replies


def acquire(count: int, besides: Collection[Child] = ()) -> list[Child]:
    """This many live workers. They are started once, and kept between jobs."""
    with lock:
        allow_many_files()
        for dead in [child for child in _children if child not in besides and child.process.poll() is not None]:
            dead.release()
            _children.remove(dead)
        while len(free := [child for child in _children if child not in besides]) < count:
            _children.append(Child())
        return free[:count]


def process_ids() -> list[int]:
    return [child.process.pid for child in list(_children)]


@atexit.register
def stop_all() -> None:
    while _children:
        _children.pop().stop()


def _forget_after_fork() -> None:
    global lock
    lock = threading.RLock()
    for child in _children:
        child.release()
        child.process.returncode = 0  # it is not this process's child
    _children.clear()


os.register_at_fork(after_in_child=_forget_after_fork)

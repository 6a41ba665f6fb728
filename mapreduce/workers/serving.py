"""The life of a worker process: answer the driver's calls, and die when the driver does."""

from __future__ import annotations

import errno
import fcntl
import functools
import importlib
import io
import os
import pickle
import select
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from ..errors import Error
from ..transport.importing import become_worker
from ..transport.segments import allow_many_files
from . import memos
from .channel import Message, receive, send, wait
from .liveness import start_heartbeat

IDLE_MILLISECONDS = 200  # with no task for this long, a stage is taken to have ended
_actors: dict[int, Any] = {}
_discarded: list[Any] = []  # freed after the reply, since unmapping a graph takes a while


class Stage(NamedTuple):
    """What the requests for a stage's tasks begin with."""

    number: int
    context: Any


def serve(descriptor: int, lifeline: int) -> None:
    _die_when_closed(lifeline)
    start_heartbeat()
    become_worker()
    allow_many_files()
    channel = socket.socket(fileno=descriptor)
    channel.set_inheritable(False)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # a worker ends by a signal, which flushes nothing
    poller = select.poll()
    poller.register(channel, select.POLLIN)
    with suppress(EOFError, ConnectionError):
        while True:
            if not wait(poller, IDLE_MILLISECONDS if memos.holds_any() else None):
                memos.enter(None)
                continue
            reply = answer(receive(channel))
            send(channel, reply)
            del reply  # and with it, its segments
            free_discarded()


def answer(request: Message) -> Message:
    try:
        stage, function, arguments = request.value()
        memos.enter(stage.number if isinstance(stage, Stage) else None)
        if type(function) is tuple:
            function = getattr(_actors[function[0]], function[1])
        return Message.of((True, function(*arguments)))
    except Error as error:
        return Message.of((False, error))
    except BaseException as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
            return Message.of((False, Error("a worker ran out of memory: try fewer, or a lower memory= budget")))
        return Message.of((False, Error(f"a worker failed unexpectedly:\n{traceback.format_exc()}")))


def kill_when_closed(pipe: int, group: int) -> bool:
    """Ask the kernel to kill a process group when the other end of this pipe closes. Gives whether it can."""
    if can := hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(pipe, fcntl.F_SETOWN, -group)
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    return can


def _die_when_closed(lifeline: int) -> None:
    """The driver holds the other end of this pipe, and never writes to it."""
    if kill_when_closed(lifeline, os.getpgrp()):  # so this works on a worker that is stopped, or deep inside C
        with suppress(BlockingIOError):
            os.read(lifeline, 1)
            os._exit(1)  # it was closed already
        return

    def watch() -> None:
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


@functools.lru_cache(1)
def follow_driver(context: bytes) -> None:
    """Resolve imports, relative paths and environment variables as the driver now would."""
    path, folder, environment = pickle.loads(context)
    sys.path[:] = path
    importlib.invalidate_caches()
    with suppress(OSError):
        os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)


def create(token: int, make: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    _actors[token] = make(*arguments)


def discard(token: int) -> None:
    _discarded.append(_actors.pop(token, None))


def free_discarded() -> None:
    _discarded.clear()

"""Carries bytes straight from one worker to another, over ZeroMQ. Through Ray, each message would take a millisecond.

All the workers of a run go through the same rounds, in the same order. Ray still decides which of them are alive.
"""

from __future__ import annotations

import hmac
import os
import struct
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import ray
import zmq

from ...errors import InputError
from ..channel import EAGER_SECONDS

HEADER = struct.Struct("<qqi?")  # the round, which exchange within it, the sender, and whether this is its last
GONE = -1  # in place of an exchange: the sender has failed after that round
QUEUED = 8  # messages, at each end of a connection
AUTHENTICATOR = "inproc://zeromq.zap.01"  # where ZeroMQ asks whether to admit a connection


class Parcel(NamedTuple):
    worker: int  # that it is for, or from
    frames: Sequence[Any]  # buffers, which must stay as they are until it has arrived
    is_last: bool = True  # between these two workers, in this exchange


class Abandoned(Exception):
    """Another worker has failed, and will never come to this round."""


class Link:
    """One worker's end. It listens on the node's address, and admits only those that know the run's secret."""

    def __init__(self, worker: int, secret: bytes) -> None:
        self._worker, self._secret = worker, secret
        self._context = zmq.Context()
        self._context.setsockopt(zmq.LINGER, 0)
        self._context.setsockopt(zmq.IPV6, ":" in (host := ray.util.get_node_ip_address()))
        self._authenticator, self._inbox = self._context.socket(zmq.REP), self._context.socket(zmq.PULL)
        self._authenticator.bind(AUTHENTICATOR)
        self._inbox.plain_server, self._inbox.rcvhwm = True, QUEUED
        self._inbox.bind(f"tcp://[{host}]:*" if ":" in host else f"tcp://{host}:*")
        self.address = self._inbox.getsockopt_string(zmq.LAST_ENDPOINT)
        self._poller = zmq.Poller()
        for socket in (self._authenticator, self._inbox):
            self._poller.register(socket, zmq.POLLIN)
        self.addresses: Sequence[str] = ()
        self._outboxes: dict[int, zmq.Socket[bytes]] = {}
        self._early: dict[tuple[int, int], list[Parcel]] = defaultdict(list)
        self._rounds = self._finished = 0
        self._last_possible = self._deadline = float("inf")
        self.bytes_received: dict[int, int] = defaultdict(int)  # from each worker
        self.seconds_waited = 0.0

    def __del__(self) -> None:
        self._context.destroy()

    def connect(self, addresses: Sequence[str], others: Sequence[int], seconds: float) -> None:
        """A firewall would otherwise be a wait with no end, so it greets these others, which must greet it too."""
        self.addresses, self._deadline, silent = addresses, time.monotonic() + seconds, set(others)
        try:
            with self.round() as number:
                for parcel in self.exchange(number, 0, (Parcel(other, ()) for other in others), len(others)):
                    silent.remove(parcel.worker)
        except TimeoutError:
            raise InputError(
                f"the worker at {addresses[min(silent)]} cannot reach the one at {self.address}\n"
                "Let the nodes open TCP connections to each other, on any port."
            ) from None
        self._deadline = float("inf")

    @contextmanager
    def round(self) -> Iterator[int]:
        self._rounds += 1
        yield self._rounds
        self._finished = self._rounds

    @property
    def next_round(self) -> int:
        """Parcels may be sent for it ahead of time."""
        return self._rounds + 1

    def forget(self, before: int) -> None:
        """What was sent for these rounds in case it was wanted."""
        for tag in [tag for tag in self._early if tag[0] < before]:
            self._count(self._early.pop(tag))

    def _count(self, parcels: list[Parcel]) -> None:
        for parcel in parcels:
            self.bytes_received[parcel.worker] += HEADER.size + sum(map(len, parcel.frames))

    def exchange(self, round: int, part: int, outgoing: Iterable[Parcel], senders: int) -> Iterator[Parcel]:
        """Sends some parcels, and gives those of so many senders. It does both by turns, so few are ever held."""
        unsent, arrived = iter(outgoing), self._early[round, part]
        parcel = next(unsent, None)
        while parcel or senders:
            while parcel and self._send(round, part, parcel):
                parcel = next(unsent, None)
            while arrived and senders:
                senders -= (received := arrived.pop(0)).is_last
                self._count([received])
                yield received
            if parcel or senders:
                if max(round, self._rounds) > self._last_possible:
                    raise Abandoned
                if time.monotonic() > self._deadline:
                    raise TimeoutError
                started = time.perf_counter()
                self._listen(1 if parcel else 200)
                self.seconds_waited += time.perf_counter() - started

    def give_up(self) -> None:
        """So that no other worker waits for this one. Those that are told need not pass it on."""
        if self._rounds <= self._last_possible:
            self._last_possible, self._deadline = float("inf"), time.monotonic() + 5
            others = (Parcel(other, ()) for other in range(len(self.addresses)) if other != self._worker)
            with suppress(TimeoutError, Abandoned):
                list(self.exchange(self._finished, GONE, others, 0))

    def _send(self, round: int, part: int, parcel: Parcel) -> bool:
        if (socket := self._outboxes.get(parcel.worker)) is None:
            socket = self._outboxes[parcel.worker] = self._context.socket(zmq.PUSH)
            socket.plain_username, socket.plain_password, socket.sndhwm = b"worker", self._secret, QUEUED
            socket.connect(self.addresses[parcel.worker])
        last = len(parcel.frames) - 1
        try:  # once the first frame is taken, so are the rest
            socket.send(HEADER.pack(round, part, self._worker, parcel.is_last), _FLAGS[last >= 0])
        except zmq.Again:
            return False
        for at, frame in enumerate(parcel.frames):
            socket.send(frame, _FLAGS[at < last], copy=False)
        return True

    def _listen(self, milliseconds: int) -> None:
        """It looks again and again at first: waking a sleeping core takes longer than a small superstep."""
        until = time.perf_counter() + EAGER_SECONDS
        while not (ready := self._poller.poll(0)) and time.perf_counter() < until:
            os.sched_yield()
        for socket, _ in ready or self._poller.poll(milliseconds):
            if socket is self._authenticator:
                version, request, *_, password = socket.recv_multipart()
                status = b"200" if hmac.compare_digest(password, self._secret) else b"400"
                socket.send_multipart([version, request, status, b"", b"", b""])
                continue
            frames = [socket.recv(copy=False)]
            while frames[-1].more:
                frames.append(socket.recv(copy=False))
            round, part, sender, is_last = HEADER.unpack(frames[0].buffer)
            if part == GONE:
                self._last_possible = min(self._last_possible, round)
            else:
                self._early[round, part].append(Parcel(sender, [frame.buffer for frame in frames[1:]], is_last))


_FLAGS = int(zmq.NOBLOCK), int(zmq.NOBLOCK | zmq.SNDMORE)

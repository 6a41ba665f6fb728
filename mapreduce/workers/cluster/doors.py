"""How a node's segments are read from outside it: over TCP, since Ray's object store takes several times as long.

A reader shows a secret that it had through Ray. It then lists some pieces, and gets their bytes. The door only closes
the connection if anything is amiss, and the reader asks through Ray what that was.
"""

from __future__ import annotations

import hmac
import os
import secrets
import socket
import ssl
import struct
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

COUNT, PIECE = struct.Struct("<q"), struct.Struct("<5q")
SECRET_BYTES, BUFFER_BYTES, SECONDS_TO_GREET = 32, 1 << 18, 30
Piece = tuple[int, int, int, int, int]  # a segment's descriptor, inode and size; an offset, and a count of bytes


class Address(NamedTuple):
    host: str
    port: int
    secret: bytes


def uses_tls() -> bool:
    return os.environ.get("RAY_USE_TLS", "").lower() in ("1", "true")


def _secured(connection: socket.socket, is_server: bool) -> socket.socket:
    """If Ray's own connections are, and with their certificates."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    if not uses_tls():
        return connection
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if is_server else ssl.PROTOCOL_TLS_CLIENT)
    context.load_cert_chain(os.environ["RAY_TLS_SERVER_CERT"], os.environ["RAY_TLS_SERVER_KEY"])
    context.load_verify_locations(os.environ["RAY_TLS_CA_CERT"])
    context.verify_mode = ssl.CERT_REQUIRED
    return context.wrap_socket(
        connection, is_server, server_hostname=None if is_server else connection.getpeername()[0]
    )


def open_door(host: str, read: Callable[[Piece], Iterator[Any]]) -> Address:
    """For as long as this process lives."""
    server = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=4096)
    address = Address(host, server.getsockname()[1], secrets.token_bytes(SECRET_BYTES))

    def serve(bare: socket.socket) -> None:
        bare.settimeout(SECONDS_TO_GREET)
        with suppress(Exception), bare, _secured(bare, True) as own, own.makefile("rwb", BUFFER_BYTES) as file:
            if hmac.compare_digest(file.read(SECRET_BYTES), address.secret):
                own.settimeout(None)
                while header := file.read(COUNT.size):
                    for piece in PIECE.iter_unpack(file.read(COUNT.unpack(header)[0] * PIECE.size)):
                        file.writelines(read(piece))
                    file.flush()

    def accept() -> None:
        while True:
            try:
                threading.Thread(target=serve, args=server.accept()[:1], daemon=True).start()
            except (OSError, RuntimeError):  # no descriptor or thread is left just now
                time.sleep(0.1)

    threading.Thread(target=accept, daemon=True).start()
    return address


class Reader:
    """One connection, with one request at a time. After each wait of `patience` it calls `on_silence`."""

    def __init__(self, address: Address, patience: float) -> None:
        self._socket = _secured(socket.create_connection(address[:2], patience), False)
        # A firewall may forget an idle connection, and the system would try it for a quarter of an hour.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 1000 * SECONDS_TO_GREET)
        self._socket.sendall(address.secret)

    def __del__(self) -> None:
        if "_socket" in vars(self):
            self._socket.close()

    def ask(self, pieces: Sequence[Piece], on_silence: Callable[[], Any]) -> None:
        request = COUNT.pack(len(pieces)) + b"".join(PIECE.pack(*piece) for piece in pieces)
        self._move(self._socket.send, memoryview(request), on_silence)

    def read_into(self, buffer: Any, on_silence: Callable[[], Any]) -> None:
        self._move(self._socket.recv_into, memoryview(buffer), on_silence)

    def _move(self, some: Callable[[memoryview], int], rest: memoryview, on_silence: Callable[[], Any]) -> None:
        while rest:
            try:
                if not (count := some(rest)):
                    raise ConnectionResetError(0, "the connection was closed")
                rest = rest[count:]
            except TimeoutError as error:
                if error.errno:  # the system's, and not our own
                    raise
                on_silence()

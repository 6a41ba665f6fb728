"""Joins a Ray cluster, or says quickly why it cannot."""

from __future__ import annotations

import logging
import socket

import ray

from ...errors import InputError, brief, printable
from .doors import uses_tls
from .ray_internals import canonicalize_bootstrap_address

ANSWER_SECONDS = 5
START = "Start one with `ray start --head`, and run this on one of its nodes."


def connect(address: str) -> str:
    """Gives what tells this connection from any other. A program's own connection is used as it is."""
    if "://" in address:
        raise InputError(
            f'cluster={brief(address)}: the driver must be on a node, so use `ray job submit`, and cluster="auto"'
        )
    if not (ray.is_initialized() and address == "auto"):
        resolved = _resolve(address)
        if not ray.is_initialized():
            _join(resolved)
        elif (current := ray.get_runtime_context().gcs_address) != resolved:
            raise InputError(f"cluster={brief(address)}: this process has already joined the cluster at {current}")
    return identity() or ""


def identity() -> str | None:
    if not ray.is_initialized():
        return None
    context = ray.get_runtime_context()
    return f"{context.gcs_address} {context.get_session_name()} {context.get_job_id()}"


def _resolve(address: str) -> str:
    """Ray would take None to mean a new cluster of its own."""
    try:
        if address != "auto":
            socket.getaddrinfo(address.rpartition(":")[0].strip("[]") or address, None)  # or Ray would log a traceback
        if resolved := canonicalize_bootstrap_address(address):
            return resolved
    except ConnectionError:
        raise InputError(f'cluster="auto": no Ray cluster is running on this machine\n{START}') from None
    except (ValueError, OSError):
        pass
    raise InputError(f'cluster={brief(address)}: this is not "auto" or the host:port of a Ray cluster\n{START}')


def _join(address: str) -> None:
    host, _, port = address.rpartition(":")
    try:  # Ray would go on trying for minutes
        with socket.create_connection((host.strip("[]"), int(port)), ANSWER_SECONDS) as server:
            server.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
            is_grpc = server.recv(9)[3:4] == b"\x04"  # its first frame holds its settings
    except (OSError, ValueError, OverflowError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).lower()
        raise InputError(f"there is no Ray cluster at {printable(address)}: {cause}\n{START}") from None
    if not is_grpc and not uses_tls():
        raise InputError(f"there is no Ray cluster at {printable(address)}: something else answers\n{START}")
    try:
        ray.init(address, logging_level=logging.ERROR)
    except Exception as error:
        ray.shutdown()
        lines = "\n".join(printable(line, 300) for line in str(error).splitlines()[:12])
        cure = "Run this on one of its nodes, with the same Python and Ray."
        raise InputError(f"the Ray cluster at {printable(address)} cannot be joined: {lines}\n{cure}") from None

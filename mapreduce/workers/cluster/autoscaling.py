"""Asks Ray's autoscaler for CPUs."""

from __future__ import annotations

import time

import ray
from ray.autoscaler.v2.sdk import get_cluster_status

from ...errors import notice

PATIENCE, LONGEST = 12.0, 900.0  # seconds: for a sign that a node is being started, and for the node


def wait_for_cpus(count: int) -> None:
    """Until so many are free, or no node is on its way.

    The request is a placement group. Unlike `request_resources`, that replaces no other job's, and ends with this one.
    """
    request, started = ray.util.placement_group([{"CPU": 1}] * count), time.monotonic()
    deadline, has_told = started + PATIENCE, False
    try:
        while not request.wait(1) and time.monotonic() < min(deadline, started + LONGEST):
            status = get_cluster_status(ray.get_runtime_context().gcs_address)
            if status.pending_launches or status.pending_nodes:
                if not has_told:
                    notice("waiting for the nodes that Ray's autoscaler is starting")
                deadline, has_told = time.monotonic() + PATIENCE, True
    finally:
        ray.util.remove_placement_group(request)

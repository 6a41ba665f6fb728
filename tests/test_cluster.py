"""Runs tests beside a real two-node Ray cluster and a real S3 server."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
CANNOT_START = 77


def beside_a_cluster(inner, environment):
    command = [sys.executable, "scripts/with_cluster.py", *inner]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    if done.returncode == CANNOT_START:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(done.stderr.strip())
    assert done.returncode == 0, done.stdout[-20_000:] + done.stderr[-5000:]
    return done


@pytest.mark.timeout(840)
@pytest.mark.parametrize("chosen", ["tests/cluster", "--on-cluster -m also_on_cluster"])
def test_on_a_cluster(chosen):
    inner = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *chosen.split()]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    environment.setdefault("HYPOTHESIS_PROFILE", "brief")
    if "--on-cluster" in chosen:  # these run on one machine too, so their code need be compiled only once
        environment |= dict.fromkeys(("CLUSTER_CACHE", "PREGEL_TEST_CACHE"), os.environ["PREGEL_CACHE_DIR"])
    beside_a_cluster(inner, environment)


GROWING = """
import mapreduce as mr
from mapreduce.workers.cluster import membership
membership.LINGER = 0.2  # so the first job's workers would end before any node has started
for workers in (3, 6):
    print(mr.from_items(range(100)).map(abs).count(cluster="auto", workers=workers))
import ray
print(sum(node["Alive"] for node in ray.nodes()) > 1)
"""


def test_a_job_gets_its_workers_from_a_live_autoscaler():
    done = beside_a_cluster([sys.executable, "-c", GROWING], os.environ | {"CLUSTER_AUTOSCALER": "2"})
    assert [line for line in done.stdout.splitlines() if "autoscaler" not in line] == ["100", "100", "True"]

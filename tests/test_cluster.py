"""Runs tests beside a real two-node Ray cluster and a real S3 server."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
CANNOT_START = 77


@pytest.mark.timeout(840)
@pytest.mark.parametrize("chosen", ["tests/cluster", "--on-cluster -m also_on_cluster"])
def test_on_a_cluster(chosen):
    inner = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *chosen.split()]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    environment.setdefault("HYPOTHESIS_PROFILE", "brief")
    if "--on-cluster" in chosen:  # these run on one machine too, so their code need be compiled only once
        environment |= dict.fromkeys(("CLUSTER_CACHE", "PREGEL_TEST_CACHE"), os.environ["PREGEL_CACHE_DIR"])
    command = [sys.executable, "scripts/with_cluster.py", *inner]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    if done.returncode == CANNOT_START:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(done.stderr.strip())
    assert done.returncode == 0, done.stdout[-20_000:] + done.stderr[-5000:]

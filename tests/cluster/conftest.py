"""These tests run only under scripts/with_cluster.py."""

import os
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

if "CLUSTER_FOLDER" not in os.environ:
    pytest.exit("run these under scripts/with_cluster.py")
FOLDER = Path(os.environ["CLUSTER_FOLDER"])


class SecondNode:
    def __init__(self):
        self._marker, self._struck = FOLDER / "second-node", []

    def signal(self, how):
        """To its raylet and all that this has started."""
        raylet = psutil.Process(int(self._marker.read_text()))
        self._struck = [raylet, *raylet.children(recursive=True)]
        for process in self._struck:
            process.send_signal(how)

    def replace(self):
        if self._struck:
            for process in self._struck:
                if process.is_running():
                    process.kill()
            self._marker.unlink()
            while not self._marker.exists():
                time.sleep(0.1)


@pytest.fixture
def second_node():
    yield (node := SecondNode())
    node.replace()


@pytest.fixture
def hidden(tmp_path):
    """A folder that only the driver sees."""
    (folder := FOLDER / "driver" / tmp_path.name).mkdir()
    return folder


@pytest.fixture
def bucket(tmp_path):
    return f"s3://bucket/{tmp_path.name}"


@pytest.fixture(scope="session")
def edges(tmp_path_factory):
    """Too many to travel inside messages."""
    path = tmp_path_factory.mktemp("edges") / "edges.txt"
    np.savetxt(path, (np.random.default_rng(0).random((300_000, 2)) ** 2 * 40_000).astype(int), "%d")
    return path

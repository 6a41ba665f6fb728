import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from mapreduce.execution.options import Execution

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
settings.register_profile("brief", settings.get_profile("quick"), max_examples=10)
settings.register_profile("long", settings.get_profile("quick"), max_examples=1000, derandomize=False)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

collect_ignore = ["test_cluster.py" if "CLUSTER_FOLDER" in os.environ else "cluster"]  # the first runs the second


def pytest_addoption(parser):
    parser.addoption("--on-cluster", action="store_true", help="give cluster='auto' to all that asks for workers")


def pytest_collection_modifyitems(items):
    if "CLUSTER_FOLDER" in os.environ:
        items.sort(key=lambda item: "bucket" not in item.fixturenames)


@pytest.fixture(autouse=True)
def s3_only_while_it_is_needed(request):
    """An idle SeaweedFS soon spins a whole core. So the tests that use it come first, and the next one ends it."""
    if "CLUSTER_FOLDER" in os.environ and "bucket" not in request.fixturenames:
        noted = Path(os.environ["CLUSTER_FOLDER"], "s3", "pid")
        if noted.exists():
            os.kill(int(noted.read_text()), signal.SIGKILL)
            noted.unlink()


@pytest.fixture(autouse=True)
def on_cluster(request, monkeypatch):
    """With --on-cluster. A test that then starts nothing there fails."""
    if not request.config.getoption("--on-cluster"):
        yield
        return
    assert "CLUSTER_FOLDER" in os.environ, "Ray may run only under scripts/with_cluster.py"
    used, real = [], Execution.of

    def of(options, *arguments):
        used.append(real(options | {"cluster": "auto"} if options.get("workers") else options, *arguments))
        return used[-1]

    monkeypatch.setattr(Execution, "of", of)
    monkeypatch.setattr("pregel.storage.ids.MOST_FOR_THE_DRIVER", 100)
    yield
    assert any(execution.cluster for execution in used)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Compiled code is shared between the test processes, and kept out of the user's cache."""
    base = tmp_path_factory.getbasetemp()
    fresh = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    os.environ["PREGEL_CACHE_DIR"] = os.environ.get("PREGEL_TEST_CACHE", str(fresh))


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("PREGEL_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        outcome = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        outcome(f"the public test data is not in {folder}; see docs/development.md")
    return folder


@pytest.fixture(params=["compiled", "python"])
def mode(request):
    return request.param


@pytest.fixture
def write(tmp_path):
    def write(content, name="edges.txt"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def python(tmp_path):
    """Runs Python in the test's folder."""

    def run(*arguments, timeout=120, **options):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=timeout, **options)

    return run

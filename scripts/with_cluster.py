"""Runs a command beside a two-node Ray cluster and an S3 server, in a network that reaches nothing else.

    .venv/bin/python scripts/with_cluster.py bash

Ray and the AWS library probe outside addresses, so they are kept in a network namespace. It is a process
namespace too, and all ends with the command. The command finds these in its environment:

    RAY_ADDRESS       so that `--cluster auto` works
    AWS_*             for s3://bucket/
    CLUSTER_FOLDER    which holds each node's scratch folder; `driver`, which no node can see into; and
                      `second-node`, with that node's process id. Remove that file to have the node replaced.
                      `s3/pid` has the S3 server's.
CLUSTER_NODES asks for another number of nodes than two.
Each node compiles for itself, unless CLUSTER_CACHE names a folder of compiled code for all of them.
It exits with 77 if it cannot start, and says why.
"""

import importlib.util
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

CANNOT_START = 77
CPUS_ON_A_NODE, MEMORY_OF_A_NODE, S3_PORT = 3, 8 << 30, 8333
UNSHARE = ["unshare", "-n", "-p", "-f", "--mount-proc", "--kill-child", *(["-r"] if os.geteuid() else [])]
SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "none",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_worker_niceness": "0",  # or whatever else runs on this machine starves the workers
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL": f"http://127.0.0.1:{S3_PORT}",
    "AWS_REGION": "us-east-1",
    "AWS_ACCESS_KEY_ID": "test-key",
    "AWS_SECRET_ACCESS_KEY": "test-secret",
}


def obstacle():
    if not importlib.util.find_spec("ray"):
        return 'Ray is not installed: pip install ".[ray]"'
    if not shutil.which("weed"):
        return "SeaweedFS (`weed`) is not on the PATH: conda-forge has it, as seaweedfs"
    if not (shutil.which("unshare") and shutil.which("ip")):
        return "it needs `unshare` and `ip`, from util-linux and iproute2"
    trial = subprocess.run([*UNSHARE, "ip", "link", "set", "lo", "up"], capture_output=True, text=True)
    return trial.returncode and f"this system allows no private network: {trial.stderr.strip()}"


def start_s3(folder):
    """It has sockets at fixed paths in /tmp, so the folder is its /tmp."""
    command = ["unshare", "-m", "sh", "-c", 'exec 3<"$0" && mount --bind . /tmp && exec /proc/self/fd/3 "$@"']
    command += [shutil.which("weed"), "server", "-s3", f"-s3.port={S3_PORT}", "-ip=127.0.0.1", "-dir=/tmp"]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=1024", "-volume.max=64"]
    folder.mkdir()
    with open(folder / "log", "w") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder)
    (folder / "pid").write_text(str(server.pid))


def make_bucket():
    import pyarrow.fs

    deadline = time.monotonic() + 90
    while True:
        try:
            socket.create_connection(("127.0.0.1", S3_PORT), 1).close()
            endpoint, region = SETTINGS["AWS_ENDPOINT_URL"], SETTINGS["AWS_REGION"]
            storage = pyarrow.fs.S3FileSystem(endpoint_override=endpoint, region=region, allow_bucket_creation=True)
            storage.create_dir("bucket")
            storage.open_output_stream("bucket/ready").close()
            return storage.delete_file("bucket/ready")
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def add_node(cluster, folder):
    """Its workers inherit a scratch folder that no other node has."""
    folder.mkdir(exist_ok=True)
    os.environ.update(TMPDIR=str(folder), PREGEL_CACHE_DIR=os.environ.get("CLUSTER_CACHE", f"{folder}-cache"))
    options = {"num_cpus": CPUS_ON_A_NODE, "memory": MEMORY_OF_A_NODE, "object_store_memory": 300 << 20}
    return cluster.add_node(node_ip_address="127.0.0.1", include_dashboard=False, **options)


def inside(root, command):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for name in ("home", "driver"):
        (root / name).mkdir()
    (root / "home" / "ray_bootstrap_config.yaml").write_text("{}")
    for name in [name for name in os.environ if name.startswith(("AWS_", "RAY_")) or name.lower().endswith("_proxy")]:
        del os.environ[name]
    os.environ.update(SETTINGS, HOME=str(root / "home"), RAY_TMPDIR=str(root), CLUSTER_FOLDER=str(root))
    start_s3(root / "s3")
    from ray.cluster_utils import Cluster

    cluster, marker, running = Cluster(shutdown_at_exit=False), root / "second-node", None
    add_node(cluster, root / "first")
    nodes, second = int(os.environ.get("CLUSTER_NODES", 2)), None
    for number in range(3, nodes + 1):
        add_node(cluster, root / f"node-{number}")
    while running is None or running.poll() is None:
        if nodes > 1 and not marker.exists():
            if second:
                cluster.remove_node(second, allow_graceful=False)
            [raylet] = (second := add_node(cluster, root / "second")).all_processes["raylet"]
            (root / "new").write_text(str(raylet.process.pid))
            (root / "new").rename(marker)
        if running is None:
            make_bucket()
            own = {"RAY_ADDRESS": cluster.address, "TMPDIR": str(root), "PREGEL_CACHE_DIR": str(root / "cache")}
            hidden = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', root / "driver"]
            running = subprocess.Popen([*hidden, *command], env=os.environ | own)
        with suppress(KeyboardInterrupt):  # which is for the command
            time.sleep(0.1)
    return running.returncode


def main():
    if sys.argv[1:2] == ["--inside"]:
        assert os.getpid() == 1
        os._exit(inside(Path(sys.argv[2]), sys.argv[3:]))
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    if cause := obstacle():
        print(f"the test cluster cannot start: {cause}", file=sys.stderr)
        sys.exit(CANNOT_START)
    with tempfile.TemporaryDirectory(dir="/tmp") as root:  # short, for the names of Ray's sockets
        os.environ["PATH"] = os.pathsep.join((os.path.dirname(sys.executable), os.environ["PATH"]))
        with subprocess.Popen([*UNSHARE, sys.executable, __file__, "--inside", root, *sys.argv[1:]]) as namespace:
            while namespace.poll() is None:
                with suppress(KeyboardInterrupt):
                    namespace.wait()
    sys.exit(namespace.returncode)


if __name__ == "__main__":
    main()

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
CLUSTER_AUTOSCALER=1 or 2 instead starts one node, and that version of Ray's autoscaler, which may add two more.
Each node compiles for itself, unless CLUSTER_CACHE names a folder of compiled code for all of them.
It exits with 77 if it cannot start, and says why.
"""

import importlib.util
import json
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


def start_with_autoscaler(root, version):
    """Gives the address. Ray's provider for tests starts each node as processes on this machine."""
    from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID as head

    resources = {"CPU": CPUS_ON_A_NODE, "object_store_memory": 300 << 20}
    provider = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
    kinds = {"ray.head.default": 0, "added": 2}
    config = {
        "cluster_name": "test",
        "provider": {"type": "external", "module": provider, "launch_multiple": True, "head_node_id": head}
        | dict.fromkeys(("use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check"), True),
        "available_node_types": {
            name: {"resources": resources, "node_config": {}, "max_workers": most} for name, most in kinds.items()
        },
        "head_node_type": "ray.head.default",
        "max_workers": 2,
        "idle_timeout_minutes": 0.1,
        "upscaling_speed": 1.0,
        **{key: {} for key in ("auth", "docker", "file_mounts")},
        **{f"{key}_commands": [] for key in ("initialization", "setup", "head_setup", "worker_setup")},
        **{key: [] for key in ("head_start_ray_commands", "worker_start_ray_commands", "cluster_synced_files")},
        **{"file_mounts_sync_continuously": False, "rsync_exclude": [], "rsync_filter": []},
    }
    (path := root / "autoscaler.json").write_text(json.dumps(config))
    os.environ["PREGEL_CACHE_DIR"] = os.environ.get("CLUSTER_CACHE", str(root / "cache"))
    own = {"RAY_FAKE_CLUSTER": "1", "RAY_enable_autoscaler_v2": str(version - 1), "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
    own |= dict.fromkeys(("RAY_CLOUD_INSTANCE_ID", "RAY_OVERRIDE_NODE_ID_FOR_TESTING"), head)
    command = ["ray", "start", "--head", f"--autoscaling-config={path}", "--include-dashboard=false"]
    command += [f"--num-cpus={CPUS_ON_A_NODE}", f"--object-store-memory={300 << 20}"]
    for each in (["ray", "get-auth-token", "--generate"], command):
        subprocess.run(each, env=os.environ | own, check=True, stdout=subprocess.DEVNULL)
    return "127.0.0.1:6379"


def inside(root, command):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for name in ("home", "driver"):
        (root / name).mkdir()
    (root / "home" / "ray_bootstrap_config.yaml").write_text("{}")
    for name in [name for name in os.environ if name.startswith(("AWS_", "RAY_")) or name.lower().endswith("_proxy")]:
        del os.environ[name]
    os.environ.update(SETTINGS, HOME=str(root / "home"), RAY_TMPDIR=str(root), CLUSTER_FOLDER=str(root))
    if version := os.environ.get("CLUSTER_AUTOSCALER"):
        address = start_with_autoscaler(root, int(version))
        return subprocess.run(command, env=os.environ | {"RAY_ADDRESS": address}).returncode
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

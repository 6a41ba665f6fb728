"""A node's data is read over TCP, by those that know its secret."""

import shutil
import socket
import subprocess

import pytest

import pregel
from mapreduce.errors import Damaged
from mapreduce.workers.cluster.doors import Reader, open_door
from mapreduce.workers.cluster.remote_segments import RemoteSegment
from pregel.graph.public import data_of

DATA = bytes(range(256)) * 5000


def door():
    return open_door("127.0.0.1", lambda piece: [DATA[piece[3] :][: piece[4]]])


def read_from(address):
    reader, buffer = Reader(address, 5), bytearray(10**6 + 3)
    reader.ask([(0, 0, 0, 7, 10**6), (0, 0, 0, 1, 3)], pytest.fail)
    reader.read_into(buffer, pytest.fail)
    return buffer


def test_only_the_secret_opens_it():
    address = door()
    assert read_from(address) == DATA[7:][: 10**6] + DATA[1:4]
    with pytest.raises(ConnectionError):
        read_from(address._replace(secret=bytes(32)))


@pytest.mark.skipif(not shutil.which("openssl"), reason="it makes the certificate")
def test_it_uses_tls_if_ray_does(tmp_path, monkeypatch):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=ray -addext"
    subprocess.run([*command.split(), "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True, capture_output=True)
    for name, file in (("SERVER_CERT", "cert"), ("CA_CERT", "cert"), ("SERVER_KEY", "key")):
        monkeypatch.setenv(f"RAY_TLS_{name}", str(tmp_path / file))
    monkeypatch.setenv("RAY_USE_TLS", "1")
    address = door()
    assert read_from(address) == DATA[7:][: 10**6] + DATA[1:4]
    with socket.create_connection(address[:2], 5) as plain, pytest.raises(ConnectionError):
        for _ in range(1000):
            plain.sendall(address.secret)
            assert not plain.recv(100).startswith(DATA[:3])


def test_a_broken_connection_is_replaced_and_a_fault_is_named(edges):
    graph = pregel.read(edges, cluster="auto", workers=2)
    segment = data_of(graph).partitions[1].outward.others._blob.remote
    expected = segment.read(5, 1000)
    for reader in segment.client._idle:
        reader._socket.shutdown(socket.SHUT_RDWR)
    assert segment.client._idle and segment.read(5, 1000) == expected
    with pytest.raises(Damaged, match="shorter than when it was written"):
        segment.read(segment.size - 1, 2)
    with pytest.raises(Damaged, match="let go too soon"):
        RemoteSegment(segment.handle._replace(inode=0), segment.client).read(0, 1)


def test_a_port_that_is_closed_to_other_nodes_is_named(edges, monkeypatch):
    graph = pregel.read(edges, cluster="auto", workers=2)
    segment = data_of(graph).partitions[1].outward.others._blob.remote
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setattr(segment.client, "_door", segment.client._door._replace(port=unheard.getsockname()[1]))
        monkeypatch.setattr(segment.client, "_idle", [])
        with pytest.raises(pregel.InputError, match=r"cannot be reached at .*\nLet the nodes open TCP"):
            segment.read(0, 1)

"""Packets over UDP, and an Ouster's HTTP interface. Every address here is on loopback."""

import http.client
import json
import socket
import time

import pytest

import packet_rooms as rooms
from wpm_ros import ConfigError, SceneError, Simulation

CONFIG = "/api/v1/sensor/config"
ALLOWED, OTHER = "127.0.0.2", "127.0.0.3"


def start(folder, preset, *calibration, **settings):
    rig = rooms.rig(folder / "rig.yaml", preset, *calibration, **settings)
    return Simulation(rooms.room(folder), rig=rig, strict=True)


def test_no_socket_is_opened_until_a_port_is_set(tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    with start(tmp_path, "velodyne_vlp16") as sim:
        assert len(sim.step(0.1)) == 1


def test_the_packets_of_a_recording_are_sent_through_the_scan(tmp_path):
    with rooms.listener() as udp, start(tmp_path, "velodyne_vlp16", udp_port=udp.getsockname()[1]) as sim:
        started_s = time.monotonic()
        sim.step(0.1)
        received = [(udp.recv(2000), time.monotonic() - started_s) for _ in range(75)]
    assert rooms.record(rooms.room(tmp_path), tmp_path / "rig.yaml", tmp_path / "scan.pcap", duration=0.1) == 0
    for (payload, after_s), (due_us, _, expected) in zip(
        received, rooms.read_pcap(tmp_path / "scan.pcap"), strict=True
    ):
        assert payload == expected and after_s >= due_us / 1e6


def test_an_edit_reaches_the_packets_unless_they_cannot_carry_it(tmp_path):
    with rooms.listener(ALLOWED) as udp:
        with start(tmp_path, "velodyne_vlp16", udp_host=ALLOWED, udp_port=udp.getsockname()[1]) as sim:
            with pytest.raises(ConfigError, match="maxReturns: should be 1 or 2"):
                sim.update("top", {"maxReturns": 3})
            with pytest.raises(ConfigError, match="udp_host: cannot change"):
                sim.update("top", {"udp_host": OTHER})
            sim.update("top", {"maxReturns": 2})
            sim.step(0.1)
        assert {udp.recv(2000)[1204] for _ in range(150)} == {0x39}


@pytest.mark.parametrize(
    ("preset", "settings", "message"),
    [
        ("livox_mid360", {"udp_port": 5000}, "has no packets"),
        ("velodyne_vlp16", {"udp_port": 5000, "http_port": 5001}, "http_port: only an Ouster"),
        ("ouster_os1_64", {"http_port": 5001}, "without udp_port"),
        ("ouster_os1_64", {"udp_host": "localhost"}, "udp_host: should be an IPv4 address"),
    ],
)
def test_a_port_that_cannot_be_served_is_refused(tmp_path, preset, settings, message):
    with pytest.raises(SceneError, match=message):
        start(tmp_path, preset, **settings)


class Ouster:
    """A simulated Ouster, and a client of its HTTP interface."""

    def __init__(self, folder):
        self.http_port, self.udp_port = rooms.free_port(socket.SOCK_STREAM), rooms.free_port()
        self.settings = {"udp_port": self.udp_port, "http_port": self.http_port, "http_destinations": [ALLOWED]}
        self.sim = start(folder, "ouster_os1_64", rooms.ouster_file(folder / "unit.json"), **self.settings)

    def call(self, target, body=None, *, host="127.0.0.1", caller="127.0.0.1", headers=()):
        connection = http.client.HTTPConnection(host, self.http_port, timeout=20, source_address=(caller, 0))
        try:
            text = json.dumps(body) if isinstance(body, dict) else body
            connection.request("GET" if body is None else "POST", target, text, dict(headers))
            response = connection.getresponse()
            return response.status, json.loads(response.read())
        finally:
            connection.close()


@pytest.fixture
def ouster(tmp_path):
    unit = Ouster(tmp_path)
    yield unit
    unit.sim.close()


def test_a_request_moves_the_packets_to_an_allowed_host_once_it_reinitialises(ouster):
    with rooms.listener(ALLOWED) as udp:
        change = {"udp_dest": "@auto", "udp_port_lidar": udp.getsockname()[1]}
        assert ouster.call(f"{CONFIG}?staging=true&reinit=false", change, caller=ALLOWED)[0] == 200
        assert ouster.call(f"{CONFIG}?staging=true")[1]["udp_dest"] == ALLOWED
        assert ouster.call(CONFIG)[1]["udp_dest"] == "127.0.0.1"
        assert ouster.call(f"{CONFIG}?reinit=true", {})[0] == 200
        ouster.sim.step(0.05)
        assert len(udp.recv(2**16)) == 32 + 16 * (12 + 16 * 12) + 32


@pytest.mark.parametrize(("destination", "caller"), [(OTHER, "127.0.0.1"), ("@auto", OTHER)])
def test_a_request_cannot_move_the_packets_to_another_host(ouster, caplog, destination, caller):
    with rooms.listener(OTHER, ouster.udp_port) as other, rooms.listener(port=ouster.udp_port) as own:
        assert ouster.call(CONFIG, {"udp_dest": destination}, caller=caller)[0] == 400
        assert "http_destinations" in caplog.text
        assert ouster.call(CONFIG, {})[0] == 200
        ouster.sim.step(0.05)
        ouster.sim.close()
        assert own.recv(2**16)
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.recv(2**16)


def test_a_wrong_request_is_refused_and_changes_nothing(ouster):
    before = ouster.call(CONFIG)
    status, answer = ouster.call(CONFIG, {"udp_port_imu": 4000, "lidar_mode": "1024x10"})
    assert status == 400 and "512x20" in answer["error"]["title"]
    for body in ({"udp_port_lidar": 70000}, {"udp_port_lidar": "80"}, {"udp_dest": [1]}, {"new": 1}, "{", "[]"):
        assert ouster.call(CONFIG, body)[0] == 400
    assert ouster.call(CONFIG, "", headers={"Content-Length": "16385"})[0] == 413
    assert ouster.call(CONFIG, "{}".ljust(16384))[0] == 200
    assert ouster.call("/api/v1/nothing")[0] == 404
    assert ouster.call(CONFIG) == before


def test_the_server_has_one_address_and_holds_its_port_until_it_closes(ouster, tmp_path):
    with pytest.raises(ConnectionRefusedError):
        ouster.call(CONFIG, host=ALLOWED)
    with pytest.raises(SceneError, match=r"http_port: cannot listen on 127\.0\.0\.1"):
        start(tmp_path, "ouster_os1_64", **ouster.settings)
    ouster.sim.close()
    start(tmp_path, "ouster_os1_64", **ouster.settings).close()


def test_a_frozen_lidar_repeats_its_ranges_with_new_stamps(tmp_path):
    with rooms.listener() as udp:
        with start(tmp_path, "velodyne_vlp16", udp_port=udp.getsockname()[1], ideal=False) as sim:
            sim.step(0.1)
            live = [udp.recv(2000) for _ in range(75)]
            sim.update("top", {"frozen": True})
            sim.step(0.1)
        frozen = [udp.recv(2000) for _ in range(75)]
    assert [payload[:1200] for payload in frozen] == [payload[:1200] for payload in live]
    assert int.from_bytes(frozen[0][1200:1204], "little") == 100_000

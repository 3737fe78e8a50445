import json
import logging
import math
import os
import select
import socket
import struct
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from pymavlink.dialects.v20 import common

import stand_in_autopilot
from multirotors import FIELD_NED_GAUSS, GRAVITY, HEXA, ORIGIN, QUAD, field, own_address
from wpm_ros import SceneError, Simulation

DRONE, BODY = "/Drone", "/Drone/body"
TICK_S = 0.004
FACING_WEST = (math.sqrt(0.5), math.sqrt(0.5), 0, 0)


class Bench:
    """A simulation that gives up on its autopilot at once, so that one thread can play both sides."""

    def __init__(self, folder, stack):
        self.folder, self.stack, self.address = folder, stack, own_address()

    def start(self, *vehicles, **options):
        files = [field(self.folder), *(vehicles or [QUAD.write(self.folder, px4=True)])]
        options = {"autopilot_address": self.address, "autopilot_timeout": 0.01} | options
        self.simulation = self.stack.enter_context(Simulation(files, physics=True, strict=True, **options))
        return self.simulation

    def connect(self, port=4560):
        client = self.stack.enter_context(socket.create_connection((self.address, port), timeout=10))
        # Otherwise a second write would wait for the acknowledgement of the first.
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return client

    def ardupilot(self):
        client = self.stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        client.settimeout(10)
        client.connect((self.address, 9002))
        return client

    def stall(self, seconds=0):
        """Runs until the autopilot is awaited, and returns the reason."""
        with pytest.raises(TimeoutError) as raised:
            self.simulation.step(seconds)
        return str(raised.value)

    def lockstep(self):
        """Returns a client that has answered once, and owes the next answer."""
        client = self.connect()
        self.stall(5)
        receive(client)
        client.sendall(controls())
        self.stall()
        receive(client)
        return client


@pytest.fixture
def bench(tmp_path, caplog):
    caplog.set_level(logging.INFO, "wpm_ros")
    with ExitStack() as stack:
        yield Bench(tmp_path, stack)


def controls(*values):
    link = common.MAVLink(None, 1, 1)
    return link.hil_actuator_controls_encode(0, [*values, *[0] * (16 - len(values))], 128, 1).pack(link)


def receive(client):
    return {message.get_type(): message for message in common.MAVLink(None).parse_buffer(client.recv(65536))}


def servos(count, *pulses):
    return struct.pack("<HHI16H", 18458, 500, count, *pulses, *[0] * (16 - len(pulses)))


def test_a_stand_in_autopilot_takes_off_flies_a_square_and_lands(bench):
    simulation = bench.start(QUAD.write(bench.folder, px4=True, noise=1), autopilot_timeout=60)
    autopilot = subprocess.Popen([sys.executable, stand_in_autopilot.__file__, bench.address, "4560"])
    bench.stack.callback(autopilot.wait)
    bench.stack.callback(autopilot.kill)
    path = []
    while len(path) < 10 or simulation.rotors(DRONE)["control"].any():
        assert len(path) < 250
        simulation.step(0.1)
        path.append(simulation.pose(BODY)[0] * (1, -1, -1) + (0, 0, QUAD.half_height))
    simulation.step(0.4)

    distances = np.linalg.norm(np.array(path)[:, None] - stand_in_autopilot.CORNERS[:4], axis=2)
    assert distances.min(0).max() < 0.4
    assert distances[:, 1:].argmin(0).tolist() == sorted(distances[:, 1:].argmin(0))
    assert simulation.pose(BODY)[0][:2] == pytest.approx([0, 0], abs=0.2)
    assert simulation.pose(BODY)[0][2] == pytest.approx(QUAD.half_height, abs=0.003)
    assert simulation.contacts == []
    simulation.close()
    assert autopilot.wait(10) == 0


@pytest.mark.parametrize("world_axes", ["nwu", "enu"])
def test_px4_gets_its_own_frames_and_units_at_each_sensors_rate(bench, world_axes):
    simulation = bench.start(world_axes=world_axes)
    west = (100, 100) if world_axes == "nwu" else (-100, 100)
    simulation.set_pose(BODY, (*west, QUAD.half_height), FACING_WEST if world_axes == "nwu" else (0, 1, 0, 0))
    client = bench.lockstep()
    ticks = []
    for _ in range(50):
        client.sendall(controls())
        bench.stall()
        ticks.append(receive(client))

    sensors = [tick["HIL_SENSOR"] for tick in ticks]
    assert [sensor.time_usec for sensor in sensors] == list(range(12_000, 212_000, 4000))
    for bits, rate_hz in ((0x3F, 250), (0x1C0, 50), (0x1E00, 30)):
        assert sum(sensor.fields_updated & bits == bits for sensor in sensors) == rate_hz / 5
    (_, located), sensor = [tick for tick in ticks if "HIL_GPS" in tick], sensors[-1]
    north, east, down = FIELD_NED_GAUSS
    assert (sensor.xacc, sensor.yacc, sensor.zacc) == pytest.approx((0, 0, -GRAVITY), abs=0.02)
    assert (sensor.xmag, sensor.ymag, sensor.zmag) == pytest.approx((-east, north, down), abs=1e-4)
    altitude = ORIGIN[2] + QUAD.half_height
    assert sensor.abs_pressure == pytest.approx(1013.25 * (1 - 2.25577e-5 * altitude) ** 5.25588, abs=0.01)
    assert (sensor.pressure_alt, sensor.temperature) == pytest.approx((altitude, 25), abs=0.05)
    gps = located["HIL_GPS"]
    assert (gps.lat / 1e7, gps.lon / 1e7) == pytest.approx((47.4 + 100 / 111_186, 8.55 - 100 / 75_494), abs=2e-7)
    assert gps.alt == pytest.approx(1000 * altitude, abs=5)
    attitude = located["HIL_STATE_QUATERNION"].attitude_quaternion
    assert attitude == pytest.approx([math.sqrt(0.5), 0, 0, -math.sqrt(0.5)], abs=1e-3)


def test_px4_reads_the_chosen_imu_with_the_noise_of_its_topic(bench):
    path = QUAD.write(bench.folder, px4=True, body='def Sphere "loud" (apiSchemas = ["NexusImuAPI"]) {}')
    choice = '_1"]) {\n rel nexus:inputs:imu = </Drone/body/loud>\n}'
    path.write_text(path.read_text().replace('_1"]) {}', choice))
    simulation = bench.start(path)
    client = bench.connect()
    frames = simulation.step(TICK_S)
    bench.stall(TICK_S)
    sensor = receive(client)["HIL_SENSOR"]
    (expected,) = [frame["linear_acceleration"] for frame in frames if frame.sensor.endswith("loud")]
    assert np.abs(expected).max() > 0.005
    assert (sensor.xacc, sensor.yacc, sensor.zacc) == pytest.approx(expected, abs=1e-4)


def test_a_sensors_faults_reach_px4(bench):
    simulation = bench.start()
    simulation.update("/Drone/body/gps", {"enabled": False})
    simulation.update("/Drone/body/baro", {"latency": 0.008})
    simulation.update("/Drone/body/imu", {"frozen": True})
    client = bench.lockstep()
    ticks = []
    for _ in range(30):
        client.sendall(controls())
        bench.stall()
        ticks.append(receive(client))
    sensors = [tick.pop("HIL_SENSOR") for tick in ticks]
    assert not any(ticks)
    assert [item.time_usec for item in sensors if item.fields_updated & 0x200] == [12_000, 44_000, 76_000, 108_000]
    # It has landed by now, and its first sample was in free fall.
    assert sensors[-1].zacc == sensors[0].zacc == pytest.approx(0, abs=0.01)


def test_time_waits_for_px4_on_loopback_and_no_frame_is_lost(bench, caplog):
    port = 20_000 + os.getpid() % 10_000
    files = [field(bench.folder), QUAD.write(bench.folder, px4=True)]
    with Simulation(files, physics=True, autopilot_port=port, autopilot_timeout=0.01) as simulation:
        assert f"0100007F:{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()
        with pytest.raises(
            TimeoutError, match=f"at 0.000 s: /Drone: waiting for PX4 to connect to TCP 127.0.0.1:{port}"
        ):
            simulation.step(TICK_S)
        with pytest.raises(ValueError, match="PX4 flies it"):
            simulation.set_controls(DRONE, [1] * 4)
        with socket.create_connection(("127.0.0.1", port)):
            assert [frame.end_ns for frame in simulation.step(0)] == [4_000_000]
    assert "waiting for PX4 on TCP 127.0.0.1" in caplog.text


def test_garbage_half_a_message_and_nan_are_reported_and_the_flight_goes_on(bench, caplog):
    bench.start()
    client = bench.lockstep()
    assert "at 0.008 s: /Drone: waiting for HIL_ACTUATOR_CONTROLS: PX4 has been silent" in bench.stall()
    client.sendall(b"GET / HTTP/1.1\r\n" + controls(1, 1, 1, 1)[:30])
    assert "stopped after 30 bytes of a message" in bench.stall()
    assert "skipped 16 bytes" in caplog.text
    client.sendall(controls(0.5, math.nan, 7, -1))
    assert "at 0.012 s" in bench.stall()
    assert bench.simulation.rotors(DRONE)["control"].tolist() == [0.5, 0, 1, 0]
    assert "sent nan on channel 1, which counts as 0" in caplog.text


def test_a_second_client_is_refused_and_a_reconnect_resumes(bench, caplog):
    bench.start()
    first = bench.lockstep()
    second = bench.connect()
    bench.stall()
    assert second.recv(1) == b""
    assert "refused a second client" in caplog.text

    first.sendall(controls()[:20])
    first.close()
    assert "waiting for PX4 to connect" in bench.stall()
    assert "PX4 disconnected in the middle of a message" in caplog.text
    third = bench.connect()
    third.sendall(controls(0.25))
    assert "at 0.012 s" in bench.stall()
    assert "PX4 reconnected" in caplog.text
    assert bench.simulation.rotors(DRONE)["control"][0] == 0.25


def test_a_reset_is_announced_and_does_not_turn_back_the_autopilots_clock(bench):
    simulation = bench.start()
    client = bench.lockstep()
    simulation.reset()
    client.sendall(controls())
    bench.stall(1)
    sensor = receive(client)["HIL_SENSOR"]
    assert (sensor.time_usec, sensor.fields_updated >> 31) == (12_000, 1)


def test_vehicles_take_successive_ports_and_a_taken_port_is_named(bench):
    aside = 'double3 xformOp:translate = (5, 0, 0); uniform token[] xformOpOrder = ["xformOp:translate"]'
    bench.start(QUAD.write(bench.folder, px4=True), HEXA.write(bench.folder, "Other", aside, px4=True))
    reason = bench.stall(1)
    assert f"{bench.address}:4560" in reason
    assert f"{bench.address}:4561" in reason
    clients = [bench.connect(4560), bench.connect(4561)]
    bench.stall()
    latitudes = sorted(receive(client)["HIL_GPS"].lat / 1e7 for client in clients)
    assert latitudes == pytest.approx([47.4, 47.4 + 5 / 111_186], abs=2e-7)
    with pytest.raises(SceneError, match=f"cannot await PX4 on TCP {bench.address}:4560"):
        bench.start()


def test_ardupilot_is_answered_one_tick_later_in_its_own_frames(bench, caplog):
    simulation = bench.start(QUAD.write(bench.folder), autopilot="ardupilot")
    simulation.set_pose(BODY, (1, 2, 30), FACING_WEST)
    assert f"waiting for ArduPilot to send to UDP {bench.address}:9002" in bench.stall(1)
    client = bench.ardupilot()
    for count in range(50):
        client.send(servos(count))
        bench.stall()
        reply = client.recv(2048)
    assert reply[:1] == reply[-1:] == b"\n"
    state = json.loads(reply)
    assert state["timestamp"] == 0.1
    assert state["position"] == pytest.approx([1, -2, -30 + GRAVITY / 2 * 0.1**2], abs=1e-3)
    assert state["velocity"] == pytest.approx([0, 0, GRAVITY * 0.1], abs=1e-4)
    assert state["quaternion"] == pytest.approx([math.sqrt(0.5), 0, 0, -math.sqrt(0.5)], abs=1e-6)
    assert state["imu"]["accel_body"] + state["imu"]["gyro"] == pytest.approx([0] * 6, abs=1e-3)

    bench.ardupilot().send(servos(50))
    for packet in (b"hello", servos(50)[:20], servos(49)):
        client.send(packet)
    assert "at 0.100 s: /Drone: waiting for pulse widths" in bench.stall()
    assert client.recv(2048) == reply
    client.send(servos(0, 1000, 1250, 2000, 2500))
    assert "at 0.102 s" in bench.stall()
    assert simulation.rotors(DRONE)["control"].tolist() == [0, 0.25, 1, 1]
    for text in ("ignored a second client", "skipped 5 bytes", "ArduPilot has restarted"):
        assert text in caplog.text


def px4_tree(folder, program):
    """A folder that is laid out as a built PX4 is, with a Python program in place of PX4."""
    build = folder / "PX4 Autopilot" / "build" / "px4_sitl_default"
    airframes = build / "etc" / "init.d-posix" / "airframes"
    airframes.mkdir(parents=True)
    (airframes / "10016_none_iris").touch()
    (build / "bin").mkdir()
    (build / "bin" / "px4").write_text(f"#!{sys.executable}\nimport json, os, socket, sys\n{program}\n")
    (build / "bin" / "px4").chmod(0o755)
    return build.parents[1]


def on_airframe(folder, airframe):
    peer = f'def Scope "Px4Sitl" (apiSchemas = ["NexusPx4SitlAPI"]) {{\n string nexus:airframe = "{airframe}"\n}}'
    return QUAD.write(folder, root=peer, px4=True)


def test_px4_is_started_on_its_airframe_restarted_by_a_reset_and_stopped_with_the_run(bench):
    report = bench.folder / "report.json"
    program = f"""
open({str(report)!r}, "w").write(json.dumps([os.getpid(), os.environ["PX4_SYS_AUTOSTART"], sys.argv[1:4]]))
connection = socket.create_connection((os.environ["PX4_SIM_HOST_ADDR"], 4560 + int(sys.argv[3])))
while connection.recv(4096):
    connection.sendall({controls(0.5)!r})
import time; time.sleep(60)
"""
    folder = px4_tree(bench.folder, program)
    simulation = bench.start(
        on_airframe(bench.folder, "iris"), px4_folder=folder, autopilot_port=4562, autopilot_timeout=60
    )
    pids = []
    for end in (simulation.reset, simulation.close):
        simulation.step(0.02)
        assert simulation.rotors(DRONE)["control"][0] == 0.5
        pid, *started = json.loads(report.read_text())
        assert started == ["10016", ["-d", "-i", "2"]]
        end()
        assert not Path(f"/proc/{pid}").exists()
        pids.append(pid)
    assert pids[0] != pids[1]


def test_px4_ends_when_its_run_is_killed(tmp_path):
    folder = px4_tree(tmp_path, "import time; print(os.getpid(), file=open(sys.argv[4] + '.pid', 'w')); time.sleep(60)")
    report = folder / "build/px4_sitl_default/etc.pid"
    script = f"""import time
from wpm_ros.bodies.flight.links.px4_process import Px4Process
px4 = Px4Process("/Drone", {str(folder)!r}, "iris", 0, "127.0.0.1")
time.sleep(60)"""
    with subprocess.Popen([sys.executable, "-c", script], env=os.environ | {"TMPDIR": str(tmp_path)}) as run:
        while not (report.exists() and report.read_text()):
            assert run.poll() is None
            time.sleep(0.05)
        time.sleep(0.2)
        px4 = os.pidfd_open(int(report.read_text()))
        run.kill()
    assert select.select([px4], [], [], 10)[0], "PX4 is still running"
    os.close(px4)


def test_a_px4_that_ends_fails_the_step_at_once_with_its_last_words(bench):
    folder = px4_tree(bench.folder, "sys.exit('no such parameter')")
    bench.start(on_airframe(bench.folder, "iris"), px4_folder=folder, autopilot_timeout=600)
    assert "PX4 ended with status 1: no such parameter" in bench.stall(1)


@pytest.mark.parametrize(
    ("airframe", "message"),
    [*((name, "plain name") for name in ("iris; echo", "$(echo)", "../iris", "-iris", "iris\\n")), ("irsi", "iris")],
)
def test_an_airframe_has_to_be_a_plain_name_that_px4_has(bench, airframe, message):
    with pytest.raises(SceneError, match=f"nexus:airframe.*{message}"):
        bench.start(on_airframe(bench.folder, airframe), px4_folder=px4_tree(bench.folder, ""))
    bench.start()

"""`wpm record -o scan.pcap`, and the packets that no decoder on PyPI judges."""

import json
import struct

import numpy as np
import pytest
import yaml

import packet_rooms as rooms

XT32_DATE = bytes([119, 7, 25, 3, 19, 29])
XT32_SECOND = "1564024769"
"""25 July 2019 at 03:19:29 UTC, which is the date in tier4/nebula's recording of an XT32."""


def recorded(folder, preset, *words, pane=False, **settings):
    rig = rooms.rig(folder / "rig.yaml", preset, **settings)
    assert rooms.record(rooms.room(folder, pane=pane), rig, folder / "scan.pcap", *words) == 0
    return rooms.read_pcap(folder / "scan.pcap")


def xt32_fields(packets):
    """The [packets, blocks] azimuths, and the [packets, blocks, channels] ranges in metres."""
    blocks = np.array([list(payload[12:1052]) for *_, payload in packets]).reshape(-1, 8, 130)
    assert (blocks[..., 5::4] == 0xFF).all()
    return blocks[..., 0] + 256 * blocks[..., 1], (blocks[..., 2::4] + 256 * blocks[..., 3::4]) * 0.004


def test_dual_xt32_packets_have_the_fields_of_the_recording(tmp_path):
    packets = recorded(tmp_path, "hesai_xt32", "--time-origin", XT32_SECOND, pane=True, maxReturns=2)
    assert len(packets) == 1000
    for number, (_, port, payload) in enumerate(packets):
        assert (port, len(payload)) == (2368, 1080)
        assert payload[:12] == bytes.fromhex("ee ff 06 01 00 00 20 08 01 04 02 01")
        # The fourth sequence starts at 150 us, and its top beam fires 0.368 us later, which is 6 us after the stamp.
        assert struct.unpack("<BH6sIBI", payload[1062:]) == (0x39, 600, XT32_DATE, 144 + 200 * number, 0x42, number)
    azimuths, ranges = xt32_fields(packets)
    np.testing.assert_array_equal(azimuths.ravel(), np.repeat(np.arange(4000) * 18 % 36000, 2))
    nearer, farther = ranges[:, ::2], ranges[:, 1::2]
    assert (nearer > 0).all() and (nearer <= farther).all()
    # The pane is straight ahead, which is 90 degrees clockwise from +y, and spans 14 degrees each way.
    split_azimuths = azimuths[:, ::2][(nearer < farther).any(-1)]
    assert len(split_azimuths) and (np.abs(split_azimuths - 9000) < 1450).all()


def test_single_xt32_packets_give_the_room_with_a_units_own_angles(tmp_path, device):
    (tmp_path / "unit.csv").write_text(rooms.hesai_text())
    packets = recorded(tmp_path, "hesai_xt32", "--device", device, calibration="unit.csv")
    assert len(packets) == 500
    assert {payload[6:12] + payload[1062:1063] for *_, payload in packets} == {bytes([32, 8, 0, 4, 1, 1, 0x37])}
    azimuths, ranges = xt32_fields(packets)
    beams = np.arange(32)
    turned_deg = 3600 * (0.368 + 1.512 * beams) * 1e-6
    bearings = np.radians(azimuths[..., None] / 100 + 0.3 - 0.02 * beams + turned_deg)
    level, up = ranges * np.cos(np.radians(15.2 - beams)), ranges * np.sin(np.radians(15.2 - beams))
    assert rooms.wall_errors(np.stack([level * np.sin(bearings), level * np.cos(bearings), up], -1)).max() < 0.003


def test_velodyne_packets_run_on_across_turns(tmp_path):
    packets = recorded(tmp_path, "velodyne_hdl32e")
    assert len(packets) == 2 * 2170 // 12
    azimuths = np.array([struct.unpack_from("<" + "2xH96x" * 12, payload) for *_, payload in packets])
    assert set(np.diff(azimuths.ravel()) % 36000) == {16, 17}


def test_a_dual_velodyne_puts_the_farther_echo_first_and_a_lone_one_twice(tmp_path):
    packets = recorded(tmp_path, "velodyne_vlp16", pane=True, maxReturns=2)
    ranges = np.array([struct.unpack_from("<" + ("4x" + "Hx" * 32) * 12, payload) for *_, payload in packets])
    first, second = ranges.reshape(-1, 2, 32).transpose(1, 0, 2)
    assert second.all() and (first >= second).all() and 0 < (first > second).mean() < 0.1


def test_an_azimuth_window_sends_all_its_firings_and_no_others(tmp_path):
    packets = recorded(tmp_path, "velodyne_vlp32c", validStartAzimuthDeg=-10, validEndAzimuthDeg=10)
    blocks = np.array([struct.unpack_from("<" + "2xHH94x" * 12, payload) for *_, payload in packets]).reshape(-1, 2)
    assert blocks[blocks[:, 1] > 0, 0].tolist() == 2 * [azimuth % 36000 for azimuth in range(-1000, 1001, 20)]


def test_an_ousters_imu_measures_a_turn(tmp_path):
    poses = [f"{t} 0 0 0 0 0 {np.sin(t / 2)} {np.cos(t / 2)}\n" for t in np.arange(0, 1, 0.01)]
    (tmp_path / "turn.tum").write_text("".join(poses))
    far_off = [1, 0, 0, 200, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]
    unit = rooms.ouster_file(tmp_path / "unit.json", imu_to_sensor_transform=far_off)
    sensor = {"name": "top", "preset": "ouster_os1_64", "parent": "table", "calibration": str(unit)}
    rig = tmp_path / "rig.yaml"
    rig.write_text(yaml.safe_dump({"bases": [{"name": "table", "trajectory": "turn.tum"}], "sensors": [sensor]}))
    assert rooms.record(rooms.room(tmp_path), rig, tmp_path / "scan.pcap", duration=0.4) == 0
    packets = rooms.read_pcap(tmp_path / "scan.pcap")
    assert [time_us for time_us, *_ in packets] == sorted(time_us for time_us, *_ in packets)
    samples = np.array([struct.unpack("<3Q6f", payload) for _, port, payload in packets if port == 7503])
    assert len(samples) > 25 and samples[:, 0].tolist() == [1e7 * (index + 1) for index in range(len(samples))]
    # At 1 rad/s, a point 0.2 m from the axis is pulled in by 0.2 m/s^2.
    np.testing.assert_allclose(samples[-1, 3:6], (-0.2 / 9.80665, 0, 1), atol=1e-3)
    np.testing.assert_allclose(samples[-1, 6:], (0, 0, np.degrees(1)), atol=0.01)


def test_no_file_is_replaced_unasked_and_the_calibration_never(tmp_path, capsys):
    scene, unit = rooms.room(tmp_path), rooms.ouster_file(tmp_path / "unit.json")
    rig, original = rooms.rig(tmp_path / "rig.yaml", "ouster_os1_64", unit), unit.read_text()
    assert rooms.record(scene, rig, tmp_path / "unit.pcap", "--overwrite") == 1
    assert "would replace the calibration" in capsys.readouterr().err and unit.read_text() == original
    (tmp_path / "scan.json").write_text("mine")
    assert rooms.record(scene, rig, tmp_path / "scan.pcap") == 1
    assert (tmp_path / "scan.json").read_text() == "mine" and not list(tmp_path.glob("*.pcap*"))
    assert rooms.record(scene, rig, tmp_path / "scan.pcap", "--overwrite") == 0
    assert json.loads((tmp_path / "scan.json").read_text())["config_params"]["lidar_mode"] == "512x20"


def test_two_lidars_need_ports_of_their_own_and_are_written_in_time_order(tmp_path, capsys):
    sensors = [{"name": "a", "preset": "velodyne_vlp16"}, {"name": "b", "preset": "velodyne_vlp16"}]
    scene, rig = rooms.room(tmp_path), tmp_path / "rig.yaml"
    rig.write_text(yaml.safe_dump({"sensors": sensors}))
    assert rooms.record(scene, rig, tmp_path / "scan.pcap") == 1
    assert "both send to port 2368" in capsys.readouterr().err
    sensors[1]["overrides"] = {"udp_port": 2369, "frameRate": 5, "rotPatternFiringResDeg": 0.1}
    rig.write_text(yaml.safe_dump({"sensors": sensors}))
    assert rooms.record(scene, rig, tmp_path / "scan.pcap", duration=0.4) == 0
    times_us, ports, _ = zip(*rooms.read_pcap(tmp_path / "scan.pcap"), strict=True)
    assert list(times_us) == sorted(times_us) and ports.count(2368) == ports.count(2369) == 300


@pytest.mark.parametrize(
    ("preset", "settings", "message"),
    [
        ("livox_mid360", {}, "has no packets"),
        ("velodyne_vlp16", {"frameRate": 20}, "rotPatternFiringResDeg: should be 0.398 at 20 Hz"),
        ("velodyne_vlp16", {"maxReturns": 3}, "maxReturns: should be 1 or 2"),
        ("hesai_xt32", {"spin_direction": "counterclockwise"}, "spin_direction: should be clockwise"),
        ("ouster_os1_64", {"rotPatternFiringResDeg": 1}, "not 360x10"),
    ],
)
def test_a_lidar_that_a_decoder_would_misread_is_refused(tmp_path, capsys, preset, settings, message):
    rig = rooms.rig(tmp_path / "rig.yaml", preset, **settings)
    assert rooms.record(rooms.room(tmp_path), rig, tmp_path / "scan.pcap") == 1
    assert message in capsys.readouterr().err and not (tmp_path / "scan.pcap").exists()


def test_latency_delays_the_packets_and_a_stamp_offset_moves_their_stamps(tmp_path):
    plain = recorded(tmp_path, "velodyne_vlp16")
    faulty = recorded(tmp_path, "velodyne_vlp16", "--overwrite", latency=0.03, stamp_offset=0.5)
    for (time_us, _, payload), (late_us, _, late) in zip(plain[:75], faulty, strict=True):
        assert late_us - time_us == 30_000 and late[:1200] == payload[:1200]
        assert int.from_bytes(late[1200:1204], "little") - int.from_bytes(payload[1200:1204], "little") == 500_000

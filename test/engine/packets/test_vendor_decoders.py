"""Our packets, as ouster-sdk and velodyne-decoder read them. `make test` installs those, and names their Python."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import packet_rooms as rooms
from wpm_ros import Simulation

VENDOR_PYTHON = os.environ.get("WPM_VENDOR_PYTHON")
pytestmark = pytest.mark.skipif(not VENDOR_PYTHON, reason="`make test` runs these, with the vendors' decoders")

JUDGE = [VENDOR_PYTHON, str(Path(rooms.__file__).with_name("vendor_judge.py"))]
SENSOR = "127.0.0.2"
ORIGIN_S = 1_699_999_199.875
"""An eighth of a second before a full hour, at which Velodyne's clock starts over."""
ORIGIN_NS = 1_699_999_199_875_000_000
VELODYNES = {
    "velodyne_vlp16": (0.002, 16 * 1800, [0]),
    "velodyne_hdl32e": (0.002, 32 * 2170, [0]),
    "velodyne_vlp32c": (0.004, 32 * 1800, [-4.2, -1.4, 1.4, 4.2]),
}
"""Each one's range step, firings in a scan and beam azimuths."""
OUSTERS = ("ouster_os0_128", "ouster_os1_64", "ouster_os2_128")


@pytest.fixture(scope="module")
def decoded(tmp_path_factory):
    """What the decoders find in two scans of each case, by its name."""
    folder = tmp_path_factory.mktemp("pcaps")
    window = {"udp_profile_lidar": "RNG15_RFL8_NIR8", "column_window": [100, 299]}
    cases = {name: (name, {}) for name in (*VELODYNES, *OUSTERS)}
    cases |= {f"{name}_dual": (name, {"maxReturns": 2}) for name in (*VELODYNES, "ouster_os1_64")}
    cases["velodyne_unit"] = "velodyne_vlp16", {"calibration": rooms.velodyne_file(folder / "velodyne_unit.yaml")}
    cases["ouster_unit"] = "ouster_os1_64", {"calibration": rooms.ouster_file(folder / "a.json")}
    cases["ouster_window"] = "ouster_os1_64", {"calibration": rooms.ouster_file(folder / "b.json", data_format=window)}
    for name, (preset, settings) in cases.items():
        scene, rig = rooms.room(folder, pane="dual" in name), rooms.rig(folder / f"{name}.rig", preset, **settings)
        assert rooms.record(scene, rig, folder / f"{name}.pcap", "--time-origin", str(ORIGIN_S)) == 0
    subprocess.run([*JUDGE, "files", *(folder / f"{name}.pcap" for name in cases)], check=True)
    yield {name: dict(np.load(folder / f"{name}.pcap.npz")) for name in cases}
    shutil.rmtree(folder)


def on_pane(points):
    return (np.abs(points[..., 0] - rooms.PANE_X) < 0.006) & (np.abs(points[..., 1:]) < 0.51).all(-1)


@pytest.mark.parametrize("dual", ["", "_dual"])
@pytest.mark.parametrize("name", VELODYNES)
def test_velodyne_decoder_finds_the_room_at_the_right_times(decoded, name, dual):
    step_m, firings, azimuths_deg = VELODYNES[name]
    points, times_s = decoded[name + dual]["points"], decoded[name + dual]["times_s"] - ORIGIN_S
    is_pane = on_pane(points) if dual else np.zeros(len(points), bool)
    assert rooms.wall_errors(points[~is_pane]).max() < step_m + 0.002
    # The last packet of a recording is sent only if it is full.
    assert 2 * firings - 12 * 32 < np.count_nonzero(~is_pane) <= 2 * firings
    assert is_pane.any() == bool(dual)
    assert (times_s.min(), times_s.max()) == pytest.approx((0, 0.2), abs=6e-4)
    # The head turns clockwise from +x at 3,600 degrees a second, so 0.036 degrees is 10 us.
    leads_deg = (np.degrees(np.arctan2(points[:, 1], points[:, 0])) + 3600 * times_s + 180) % 360 - 180
    assert np.abs(leads_deg[:, None] - azimuths_deg).min(1).max() < 0.036


def test_velodyne_decoder_finds_the_room_with_a_units_own_calibration(decoded):
    assert len(decoded["velodyne_unit"]["points"]) == 2 * 16 * 1800
    assert rooms.wall_errors(decoded["velodyne_unit"]["points"]).max() < 0.004


@pytest.mark.parametrize("name", [*OUSTERS, "ouster_unit"])
def test_ouster_sdk_finds_the_room_at_the_right_times(decoded, name):
    found = decoded[name]
    scans, columns = (4, 512) if name == "ouster_unit" else (2, 1024)
    assert found["frames"].tolist() == list(range(scans)) and found["RANGE"].all()
    assert rooms.wall_errors(found["RANGE_points"]).max() < 0.003
    expected_ns = np.arange(scans * columns) * 0.2e9 / (scans * columns)
    np.testing.assert_allclose(found["times_ns"].ravel().astype(np.int64) - ORIGIN_NS, expected_ns, atol=1)
    assert len(found["checks"]) == scans * columns // 16 and found["checks"].all()
    assert found["REFLECTIVITY"].max() > 10 and found["SIGNAL"].all()
    backwards = found["destaggered"][:, 0]
    assert np.abs(np.degrees(np.arctan2(backwards[:, 1], -backwards[:, 0]))).max() < 360 / columns


def test_ouster_sdk_finds_the_stronger_echo_first_and_the_second_only_behind_glass(decoded):
    found = decoded["ouster_os1_64_dual"]
    has_two = found["RANGE2"] > 0
    pairs = np.stack([found["RANGE_points"][has_two], found["RANGE2_points"][has_two]])
    assert has_two.any() and (on_pane(pairs).sum(0) == 1).all()
    assert rooms.wall_errors(pairs[~on_pane(pairs)]).max() < 0.003
    assert rooms.wall_errors(found["RANGE_points"][~has_two]).max() < 0.003
    assert (found["SIGNAL"] >= found["SIGNAL2"]).all()


def test_ouster_sdk_finds_a_units_serial_number_window_and_low_rate_profile(decoded):
    found = decoded["ouster_window"]
    assert found["serial"] == 123456789012 and "SIGNAL" not in found and len(found["frames"]) == 4
    assert np.flatnonzero(found["RANGE"].any((0, 1))).tolist() == list(range(100, 300))
    assert rooms.wall_errors(found["RANGE_points"][:, :, 100:300]).max() < 0.008 + 0.002


def test_ouster_sdk_finds_an_imu_at_rest(decoded):
    imu = decoded["ouster_os1_64"]["imu"]
    np.testing.assert_allclose(imu[:, 0] - ORIGIN_NS, np.arange(1, 21) * 1e7, atol=1000)
    np.testing.assert_allclose(imu[:, 1:], np.tile([0, 0, 1, 0, 0, 0], (20, 1)), atol=1e-3)


@pytest.mark.skipif(os.geteuid() != 0, reason="the SDK calls only port 80, which needs the private network's root")
def test_ouster_sdk_connects_to_the_live_sensor_and_gets_scans(tmp_path):
    ports = {"udp_port": rooms.free_port(), "udp_imu_port": rooms.free_port(), "http_port": 80, "http_host": SENSOR}
    rig = rooms.rig(tmp_path / "rig.yaml", "ouster_os1_64", rooms.ouster_file(tmp_path / "unit.json"), **ports)
    with Simulation(rooms.room(tmp_path), rig=rig, strict=True) as sim:
        sim.step(0.05)
        with subprocess.Popen([*JUDGE, "live", SENSOR, tmp_path / "live.npz"]) as client:
            while client.poll() is None and sim.time_ns < 90e9:
                sim.step(0.05)
            client.kill()
    assert client.returncode == 0
    found = np.load(tmp_path / "live.npz")
    seen = found["RANGE"] > 0
    assert seen[1:].mean() > 0.9 and found["serial"] == 123456789012
    assert rooms.wall_errors(found["RANGE_points"][seen]).max() < 0.003

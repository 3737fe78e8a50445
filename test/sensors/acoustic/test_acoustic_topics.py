"""The ultrasonic sensor's topics, as another process receives them."""

import math

import numpy as np
import pytest
from sensor_msgs.msg import Range

import stages
from acoustic_scenes import SPEED_MPS, STEP_M, capture, sequence, wall_stage
from wpm_ros import Simulation
from wpm_ros.acoustic import RangeDetector, SignalWayArrays
from wpm_ros.ros.testing import DriverProcess
from wpm_ros.sensors.base.ros.messages import nanoseconds

# The second mount faces backward, and fires in every other cycle, late in it.
VALUES = {
    "raysPerDeg": 1,
    "sensorMount.m002.position": (-0.5, 0.25, 0),
    "sensorMount.m002.rotation": (0, 0, 180),
    "rxGroup.g001.receiverIndices": [0, 1],
    **sequence([1e6], [0], [0], [0]),
    **sequence([9e7], [1], [0], [0], "seq002"),
}


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    path = tmp_path_factory.mktemp("acoustic") / "wall.usda"
    wall_stage(VALUES).Export(str(path))
    return path


@pytest.fixture(scope="module")
def running_driver(scene):
    with DriverProcess(scene, device="cpu") as driver:
        yield driver


@pytest.fixture
def driver(running_driver):
    running_driver.reset()
    return running_driver


def test_signal_ways_carry_the_frame_and_show_the_wall(driver, scene):
    messages = driver.subscribe("/sonar/signal_ways")
    driver.step(0.2)
    first, second = messages
    assert (second.header.frame_id, nanoseconds(second.header.stamp)) == ("sonar", 100_000_000)
    assert (second.capture_index, second.cycle_index, nanoseconds(second.capture_end)) == (1, 1, 200_000_000)
    assert (first.num_mounts, first.num_channels, first.num_signal_ways, first.num_elements) == (2, 1, 2, 640)
    assert (first.center_frequency_hz, first.sample_duration_us) == pytest.approx((51200, 102.4))
    assert (first.sensor_pose.position.z, first.sensor_pose.orientation.w) == pytest.approx((0.5, 1))
    assert first.sensor_end_pose == second.sensor_pose and not first.interference
    behind = first.mount_poses[first.mount_names.index("m002")]
    assert (behind.position.x, behind.position.y, abs(behind.orientation.z)) == pytest.approx((-0.5, 0.25, 1))
    assert (list(second.flags), list(second.receiver_ids), list(second.transmitter_ids)) == ([0, 64], [0, 1], [0, 1])

    received = SignalWayArrays.from_message(first)
    assert RangeDetector().detect(received)[received.direct] == pytest.approx([3], abs=STEP_M / 2)
    traced = SignalWayArrays.from_frame(capture(Simulation(scene, device="cpu")))
    for name, expected in vars(traced).items():
        assert np.array_equal(getattr(received, name), expected), name


def test_a_mount_reports_a_range_when_it_has_fired(driver):
    ahead, behind = driver.subscribe("/sonar/m001/range"), driver.subscribe("/sonar/m002/range")
    driver.step(0.1)
    assert (len(ahead), len(behind)) == (1, 0)
    driver.step(0.1)
    (wall,), (nothing,) = ahead, behind
    assert (wall.header.frame_id, wall.radiation_type) == ("sonar_m001", Range.ULTRASOUND)
    assert wall.range == pytest.approx(3, abs=STEP_M / 2)
    assert nanoseconds(wall.header.stamp) == pytest.approx(1e6 + 6e9 / SPEED_MPS, abs=60_000)
    assert (wall.min_range, wall.max_range) == pytest.approx((0.15, 321 * STEP_M))
    half_angle = wall.field_of_view / 2
    pattern = np.polynomial.Polynomial([0.711616, 0.2579289, -2.109056, 1.637317, -0.371015])
    assert pattern(half_angle) == pytest.approx(pattern(np.linspace(0, 1, 200)).max() / 2, rel=0.01)
    assert (nothing.range, nanoseconds(nothing.header.stamp)) == (math.inf, 200_000_000)


def test_the_detectors_settings_apply_while_running(driver):
    ranges = driver.subscribe("/sonar/m001/range")
    names = ("no_echo", "blanking_m", "threshold_ranges_m", "threshold_levels")
    original = {name: driver.get("/sonar", name) for name in names}
    # The wall, at 3 m, is too close for the first setting, and too faint for the second.
    too_close, too_faint = (
        {"no_echo": "max_range", "blanking_m": 4.0},
        {"threshold_levels": [1e6] * 8, "blanking_m": 0.2},
    )
    for changes, limit in ((too_close, "min_range"), (too_faint, "max_range")):
        driver.set("/sonar", changes)
        driver.step(0.2)
        # Nav2 clears the cone only on exact equality, and drops what is outside the limits.
        assert ranges[-1].range == getattr(ranges[-1], limit)
        assert ranges[-1].min_range == pytest.approx(changes["blanking_m"])
    driver.set("/sonar", original)


def test_a_panel_just_before_contact_is_too_close_on_every_topic(tmp_path):
    stage = wall_stage({"raysPerDeg": 1})
    stages.add_box(stage, "/World/Panel", (0.055, 0, 0.5), (0.01, 3, 1))
    stage.Export(str(tmp_path / "scene.usda"))
    with DriverProcess(tmp_path / "scene.usda", device="cpu") as driver:
        ranges, ways = driver.subscribe("/sonar/m001/range"), driver.subscribe("/sonar/signal_ways")
        driver.step(0.1)
        assert [message.range for message in ranges] == [-math.inf]
        assert nanoseconds(ranges[0].header.stamp) == pytest.approx(0.3e9 / SPEED_MPS, abs=1)
        assert RangeDetector().detect(SignalWayArrays.from_message(ways[0])).tolist() == [[-math.inf]]


def test_a_mount_a_group_and_a_sequence_are_added_while_running(tmp_path):
    stage = wall_stage({"raysPerDeg": 1})
    stages.add_sheet(stage, "/World/Side", (0, 1.5, 1), (2, 2), rotation=(0, 0, 90))
    stage.Export(str(tmp_path / "scene.usda"))
    with DriverProcess(tmp_path / "scene.usda", device="cpu") as driver:
        static = driver.subscribe("/tf_static")
        added = {"sensorMount.left.position": [0, 0.5, 0], "sensorMount.left.rotation": [0, 0, 90]}
        driver.set("/sonar", added)  # By name it comes first, and so it is the mount that fires.
        ranges = driver.subscribe("/sonar/left/range")
        driver.step(0.1)
        assert [message.range for message in ranges] == pytest.approx([1], abs=STEP_M / 2)

        def frames():
            return {item.child_frame_id: item for message in static for item in message.transforms}

        driver.wait_for(lambda: "sonar_left" in frames(), "the new mount's frame")
        frame = frames()[ranges[0].header.frame_id]
        assert (frame.header.frame_id, frame.transform.translation.y) == ("sonar", 0.5)
        assert frame.transform.rotation.z == pytest.approx(math.sqrt(0.5))

        ways, ahead = driver.subscribe("/sonar/signal_ways"), driver.subscribe("/sonar/m001/range")
        edit = {"rxGroup.g002.receiverIndices": [1], "enableInterference": True}
        driver.set("/sonar", edit | sequence([0], [1], [1], [1], "seq002"))
        driver.step(0.1)
        (message,) = ways
        assert message.interference and message.mount_names == ["left", "m001"]
        assert (message.cycle_index, list(message.direct_ways), list(message.flags)) == (1, [3], [0, 0, 0, 64])
        assert len(ranges) == 1 and [reading.range for reading in ahead] == pytest.approx([3], abs=STEP_M / 2)

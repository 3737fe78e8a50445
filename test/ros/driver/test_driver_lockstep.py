"""One driver that publishes its own clock, with a robot that USD animates at 1 m/s toward the wall."""

import time
from fractions import Fraction

import numpy as np
import pytest
from visualization_msgs.msg import Marker

import stages
from driver_kit import AZIMUTHS_DEG, FIRE_TIMES_S, MS, add_fan, linger, links, make_body, points, stamps_ms, status, xyz
from stages import WALL_X, saved, wall_stage
from wpm_ros import Simulation
from wpm_ros.ros.testing import DriverProcess
from wpm_ros.sensors.base.ros.messages import nanoseconds


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    stage = wall_stage(tmp_path_factory.mktemp("lockstep") / "scene.usda")
    robot = stages.add_xform(stage, "/World/Robot", {0: (0, 0, 0), 8: (8, 0, 0)})
    make_body(robot, frame_id="base_link", ground_truth_topic="truth")
    add_fan(stage, "/World/Robot/FrontLidar", (0.5, 0, 1))
    add_fan(stage, "/World/Noisy", frameRate=30, range_noise_m=0.05, **{"firingPattern.p001.fireTimeNs": [0] * 5})
    stages.add_box(stage, "/World/Walker", {0: (-5, 0, 0), 8: (-5, 8, 0)}, (1, 2, 3))
    with DriverProcess(saved(stage), seed=3) as driver:
        yield driver


@pytest.fixture
def driver(running):
    running.pause()
    running.reset()
    return running


def test_scans_are_whole_and_each_ray_sees_the_wall_from_where_it_was_fired(driver):
    clouds = driver.subscribe("/front_lidar/points")
    driver.step(0.35)
    assert stamps_ms(clouds) == [0, 100, 200]
    for index, cloud in enumerate(clouds):
        distances = WALL_X - 0.5 - (0.1 * index + FIRE_TIMES_S)
        assert cloud.header.frame_id == "front_lidar"
        np.testing.assert_allclose(points(cloud)["x"], distances, atol=1e-3)
        np.testing.assert_allclose(points(cloud)["y"], distances * np.tan(np.radians(AZIMUTHS_DEG)), atol=1e-3)


def test_a_run_repeats_exactly_whatever_its_steps_and_loses_nothing(driver):
    clouds = driver.subscribe("/noisy/points")
    driver.step(2)
    whole = [bytes(cloud.data) for cloud in clouds]
    assert len(set(whole)) == 60
    driver.reset()
    clouds.clear()
    for step in [Fraction(1, 30)] * 3 + [0.007, 0, 1.893]:
        driver.step(step)
    assert [bytes(cloud.data) for cloud in clouds] == whole
    assert driver.time_ns == 2000 * MS


def test_a_step_of_one_period_gives_one_capture_every_time(driver):
    clouds = driver.subscribe("/noisy/points")
    for count in range(1, 8):
        driver.step(1 / 30)
        assert len(clouds) == count


def test_a_short_step_still_publishes_every_tick_of_the_clock(driver):
    clocks = driver.subscribe("/clock")
    driver.step(0.045)
    driver.wait_for(lambda: clocks and nanoseconds(clocks[-1].clock) == 45 * MS)
    assert sorted({nanoseconds(message.clock) // MS for message in clocks} - {0}) == [10, 20, 30, 40, 45]


def test_a_negative_step_is_refused(driver):
    with pytest.raises(RuntimeError, match="zero or more"):
        driver.step(-1)


def test_a_paused_clock_publishes_no_capture_but_still_tells_the_time(driver):
    clouds = driver.subscribe("/front_lidar/points")
    driver.resume()
    driver.wait_for(lambda: len(clouds) >= 2)
    driver.pause()
    driver.step(0)
    linger(driver)
    count, clocks = len(clouds), driver.subscribe("/clock")
    driver.wait_for(lambda: len(clocks) >= 5)
    assert len(clouds) == count
    assert {nanoseconds(message.clock) for message in clocks} == {driver.time_ns}


def test_the_real_time_factor_holds_the_clock_back(driver):
    """Load can only slow the clock, so this bound holds on any machine."""
    clocks = driver.subscribe("/clock")
    driver.set("wpm", {"real_time_factor": 0.1})
    started_s = time.monotonic()
    driver.step(0)
    driver.resume()
    driver.wait_for(lambda: clocks and nanoseconds(clocks[-1].clock) >= 50 * MS)
    elapsed_s = time.monotonic() - started_s
    driver.set("wpm", {"real_time_factor": 1})
    assert elapsed_s > 0.25


def test_the_seed_gives_the_noise_that_it_gives_in_python(driver):
    clouds = driver.subscribe("/noisy/points")
    driver.step(1 / 30)
    with Simulation(driver.get("wpm", "scene"), seed=3) as simulation:
        (same,) = simulation.step(1 / 30)
        simulation.reset(seed=4)
        (other,) = simulation.step(1 / 30)
    ranges = np.hypot(points(clouds[0])["x"], points(clouds[0])["y"])
    np.testing.assert_allclose(ranges, same["Coordinates"][:, 2], atol=1e-4)
    assert np.abs(ranges - other["Coordinates"][:, 2]).max() > 0.01


def test_as_fast_as_possible_drops_nothing(driver):
    clouds = driver.subscribe("/front_lidar/points")
    driver.set("wpm", {"real_time_factor": 0, "max_lag": 1e-6})
    driver.resume()
    driver.wait_for(lambda: len(clouds) >= 25)
    driver.pause()
    driver.set("wpm", {"real_time_factor": 1, "max_lag": 0.5})
    linger(driver)
    assert stamps_ms(clouds) == list(range(0, 100 * len(clouds), 100))


def test_mounts_are_static_and_moving_frames_cover_every_stamp(driver):
    static, moving = driver.subscribe("/tf_static"), driver.subscribe("/tf")
    driver.step(0.125)
    assert set(links(static)) == {("base_link", "front_lidar"), ("world", "noisy")}
    mount = links(static)["base_link", "front_lidar"].transform
    np.testing.assert_allclose([*xyz(mount.translation), mount.rotation.w], [0.5, 0, 1, 1], atol=1e-9)
    robot = links(moving)["world", "base_link"]
    assert stamps_ms([robot]) == [130]
    assert robot.transform.translation.x == pytest.approx(0.13)


def test_ground_truth_has_the_pose_and_the_velocity(driver):
    truth = driver.subscribe("/truth")
    driver.step(0.1)
    assert stamps_ms(truth) == [20, 40, 60, 80, 100]
    assert (truth[-1].header.frame_id, truth[-1].child_frame_id) == ("world", "base_link")
    np.testing.assert_allclose(xyz(truth[-1].pose.pose.position), [0.1, 0, 0], atol=1e-9)
    np.testing.assert_allclose(xyz(truth[-1].twist.twist.linear), [1, 0, 0], atol=1e-6)


def test_the_scene_is_latched_as_markers_that_move_with_their_prims(driver):
    scene, moving = driver.subscribe("/wpm/scene")[0], driver.subscribe("/tf")
    driver.step(1)
    markers = {marker.ns: marker for marker in scene.markers}
    corners = {name: np.array([xyz(point) for point in marker.points]) for name, marker in markers.items()}
    assert {marker.type for marker in scene.markers} == {Marker.TRIANGLE_LIST}
    assert markers["static"].header.frame_id == "world"
    assert (markers["static"].frame_locked, markers["moving"].frame_locked) == (False, True)
    assert corners["static"].shape == (6, 3)
    np.testing.assert_allclose(corners["static"][:, 0], WALL_X)
    np.testing.assert_allclose(np.abs(corners["moving"]), np.tile([0.5, 1, 1.5], (36, 1)), atol=1e-6)
    walker = links(moving)["world", markers["moving"].header.frame_id]
    np.testing.assert_allclose(xyz(walker.transform.translation), [-5, 1, 0], atol=1e-9)


def test_diagnostics_count_the_captures(driver):
    before = int(status(driver, "/front_lidar")["published"])
    driver.step(0.5)
    report = status(driver, "/front_lidar", lambda report: int(report["published"]) >= before + 5)
    assert (report["level"], report["configured_rate_hz"], report["failed"]) == ("ok", "10", "0")
    assert int(report["published"]) == before + 5

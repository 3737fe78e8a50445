"""The examples of docs/guides, as they are printed there, against what each consumer needs."""

import math
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import Twist, Vector3

from driver_kit import MS, links, points, send_tf, stamps_ms, tick, xyz
from stages import WALL_X, saved, wall_stage
from wpm_ros.core.resources import resource_path

GUIDES = Path(__file__).parents[2] / "docs" / "guides"
STACK = """
import rclpy
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu, PointCloud2
rclpy.init()
node = rclpy.create_node("stack")
poses = node.create_publisher(Odometry, "/Odometry", 20)
scans, samples = [], []
node.create_subscription(PointCloud2, "/lidar/points", scans.append, 20)
node.create_subscription(Imu, "/imu/imu", samples.append, 10)
seconds = lambda message: message.header.stamp.sec + message.header.stamp.nanosec / 1e9
while True:
    rclpy.spin_once(node)
    while scans and samples and seconds(samples[-1]) >= seconds(scans[0]) + 0.0999:
        scan = scans.pop(0)
        if seconds(scan) > 0.15:
            poses.publish(Odometry(header=scan.header))
"""
"""A stand-in for FAST-LIO. It answers each scan but the first two, once the IMU has reached the scan's end."""


def example(guide, language, path):
    path.write_text(re.search(rf"```{language}\n(.*?)```", (GUIDES / f"{guide}.md").read_text(), re.DOTALL)[1])
    return path


@pytest.fixture
def wall(tmp_path):
    return saved(wall_stage(tmp_path / "wall.usda"))


def test_the_ten_line_test_passes(tmp_path):
    example("nav2", "yaml", tmp_path / "nav2_rig.yaml")
    example("ci", "python", tmp_path / "test_robot.py")
    (tmp_path / "plaza.usda").write_bytes(resource_path("demo", "plaza.usda").read_bytes())
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "1 passed" in done.stdout, done.stdout + done.stderr


def test_jobs_that_share_only_a_network_take_different_domains(wpm_driver, wall, tmp_path, monkeypatch):
    rig = example("nav2", "yaml", tmp_path / "rig.yaml")
    first = wpm_driver(wall, rig=rig)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    second = wpm_driver(wall, rig=rig)
    assert first.env["ROS_DOMAIN_ID"] != second.env["ROS_DOMAIN_ID"]


def test_the_nav2_rig_has_the_frames_and_topics_of_nav2s_defaults(wpm_driver, wall, tmp_path):
    driver = wpm_driver(
        wall, rig=example("nav2", "yaml", tmp_path / "rig.yaml"), strict=True, ros_args=["-r", "/scanner/scan:=/scan"]
    )
    static, moving, scans, ranges = map(driver.subscribe, ("/tf_static", "/tf", "/scan", "/sonar/m001/range"))
    driver.step(0.2)
    assert {child: parent for parent, child in links(static + moving)} == {
        "world": "odom",
        "base_footprint": "odom",
        "base_link": "base_footprint",
        "scanner": "base_link",
        "sonar": "base_link",
        "sonar_m001": "sonar",
    }
    scan = scans[-1]
    assert scan.header.frame_id == "scanner"
    assert scan.ranges[round(-scan.angle_min / scan.angle_increment)] == pytest.approx(WALL_X + 8 - 0.2, abs=0.06)
    assert scan.ranges[0] == math.inf
    assert ranges[-1].range == ranges[-1].max_range


def test_the_fast_lio_rig_gives_timed_points_and_an_imu_that_covers_them(wpm_driver, wall, tmp_path):
    driver = wpm_driver(wall, rig=example("fast-lio", "yaml", tmp_path / "rig.yaml"), strict=True)
    static, clouds, readings = map(driver.subscribe, ("/tf_static", "/lidar/points", "/imu/imu"))
    driver.publish("/cmd_vel", Twist(linear=Vector3(x=2.0)))
    driver.step(0.35)
    cloud = points(clouds[1])
    assert [cloud.dtype[name] for name in ("intensity", "ring", "time")] == ["f4", "u2", "f4"]
    assert cloud["ring"].max() == 15
    assert np.all(np.diff(cloud["time"]) >= 0) and 0.09 < cloud["time"][-1] < 0.1
    assert stamps_ms(readings)[-1] >= stamps_ms(clouds)[1] + 100
    # The base's acceleration limit, and gravity.
    force = np.mean([xyz(reading.linear_acceleration) for reading in readings[10:]], axis=0)
    np.testing.assert_allclose(force, [2.5, 0, 9.81], atol=0.1)
    lidar, imu = (xyz(links(static)["base_link", name].transform.translation) for name in ("lidar", "imu"))
    np.testing.assert_allclose(np.subtract(lidar, imu), [0, 0, 0.7], atol=1e-6)


def test_the_fast_lio_guides_test_gets_a_pose_for_each_scan_from_a_stack_that_waits_for_the_imu(
    wpm_driver, wall, tmp_path
):
    driver = wpm_driver(wall, rig=example("fast-lio", "yaml", tmp_path / "rig.yaml"), strict=True)
    stack = subprocess.Popen([sys.executable, "-c", STACK], env=driver.env)
    code = example("fast-lio", "python", tmp_path / "guide.py").read_text().replace("10.0", "1.0")
    names = {"wpm_driver": lambda *_, **__: driver, "time": time}
    try:
        exec(code, names)
        driver.wait_for(lambda: len(names["poses"]) == 18)
    finally:
        stack.kill()
        stack.wait()
    assert stamps_ms(names["poses"]) == list(range(200, 2000, 100))


def test_a_rig_rides_on_another_simulators_frames(wpm_driver, wall, tmp_path):
    rig = example("other-simulator", "yaml", tmp_path / "rig.yaml")
    driver = wpm_driver(wall, rig=rig, use_sim_time=True, world_frame="odom", max_lag=600, strict=True)
    static, top, low = map(driver.subscribe, ("/tf_static", "/top_lidar/points", "/scanner/points"))
    assert set(links(static)) == {("base_link", "top_lidar"), ("laser_link", "scanner")}
    send_tf(driver, "base_link", "laser_link", 0, (0.5, 0, 0), topic="/tf_static")
    for time_ms in (0, 100):
        send_tf(driver, "odom", "base_link", time_ms * MS, (3, 0, 0))
        tick(driver, time_ms * MS)
    driver.wait_for(lambda: top and low)
    assert np.median(points(top[0])["x"]) == pytest.approx(WALL_X - 3, abs=0.01)
    assert np.median(points(low[0])["x"]) == pytest.approx(WALL_X - 3.5, abs=0.01)

"""Starting and stopping, and large messages."""

import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2

import stages
from driver_kit import WPM, fan_scene, points, run_wpm, stamps_ms
from namespaces import in_own_namespaces
from stages import saved, wall_stage
from wpm_ros.ros.testing import DriverProcess
from wpm_ros.ros.transport.dds import bundled_profile
from wpm_ros.sensors.lidar.profile.config import LidarConfig


@pytest.fixture(autouse=True)
def _on_loopback(monkeypatch):
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")


def assert_fails_with(reason, *words):
    done = run_wpm("run", *words)
    assert done.returncode == 1
    assert reason in done.stderr.partition("wpm: ")[2]
    assert "Traceback" not in done.stderr


def test_a_scene_that_cannot_run_gives_one_message(tmp_path):
    (tmp_path / "garbled.usda").write_text("#usda 1.0\ndef {")
    assert_fails_with("no scene")
    assert_fails_with("missing.usda", tmp_path / "missing.usda")
    assert_fails_with("garbled.usda", "--ros-args", "-p", f"scene:={tmp_path / 'garbled.usda'}")
    assert_fails_with("empty.usda: no sensor", saved(wall_stage(tmp_path / "empty.usda")))


def test_bad_arguments_give_one_message(tmp_path):
    scene = fan_scene(tmp_path)
    (tmp_path / "mixed.yaml").write_text("lidar:\n  ros__parameters:\n    a: [0, 1.5]\n")
    assert_fails_with("write [0.0, 1.5]", scene, "--ros-args", "--params-file", tmp_path / "mixed.yaml")
    (tmp_path / "tabs.yaml").write_text("lidar:\n\tros__parameters:\n")
    assert_fails_with("line 2 has a tab", scene, "--ros-args", "--params-file", tmp_path / "tabs.yaml")
    assert_fails_with("clock: should be", scene, "--ros-args", "-p", "clock:=folow")
    assert_fails_with("did you mean lidar?", scene, "--ros-args", "-p", "sensors:=[lidr]")


def test_the_topics_can_be_listed(tmp_path):
    listing = yaml.safe_load(run_wpm("run", fan_scene(tmp_path, "FrontLidar"), "--list").stdout)
    assert listing["front_lidar"]["points"] == "sensor_msgs/msg/PointCloud2"


@pytest.mark.parametrize("signals", [(signal.SIGINT, signal.SIGINT), (signal.SIGTERM,)])
def test_a_signal_stops_it_cleanly_and_the_scene_is_untouched(wpm_driver, tmp_path, signals):
    scene = fan_scene(tmp_path)
    authored = (tmp_path / "scene.usda").read_bytes()
    driver = wpm_driver(scene, start_paused=False, real_time_factor=0)
    clouds = driver.subscribe("/lidar/points")
    driver.set("lidar", {"farRangeM": 30})
    driver.wait_for(lambda: clouds)
    said = driver.log
    for number in signals:
        driver.process.send_signal(number)
    assert driver.process.wait(60) == 0
    assert driver.log == said
    assert (tmp_path / "scene.usda").read_bytes() == authored


def test_a_driver_that_cannot_start_fails_the_test_with_its_message(wpm_driver, tmp_path):
    with pytest.raises(RuntimeError, match=r"missing\.usda"):
        wpm_driver(tmp_path / "missing.usda")


def deliver_large_clouds(scene):
    """Four clouds of 128 x 1440 points, 4.4 MB each, to a reliable and a best-effort reader. Gives the log."""
    with DriverProcess(scene) as driver:
        best_effort = []
        driver.node.create_subscription(PointCloud2, "/lidar/points", best_effort.append, qos_profile_sensor_data)
        reliable = driver.subscribe("/lidar/points")
        for _ in range(4):
            driver.step(0.1)
        driver.wait_for(lambda: len(best_effort) == 4, timeout=10)
        assert stamps_ms(reliable) == stamps_ms(best_effort) == [0, 100, 200, 300]
        for cloud in reliable + best_effort:
            assert len(cloud.data) > 4e6
            assert np.count_nonzero(points(cloud)["x"]) > 128 * 1400
        return driver.log


@pytest.fixture
def room(tmp_path):
    stage = stages.new_stage(tmp_path / "room.usda")
    stages.add_box(stage, "/World/Room", (0, 0, 0), 20, "concrete")
    values = {"returnProcessingMode": "directMaterial", "maxReturns": 1, "rotPatternFiringResDeg": 0.25}
    stages.add_sensor(stage, "/World/Lidar", "OmniLidar", LidarConfig, values)
    return saved(stage)


def test_large_clouds_arrive_whole(room):
    deliver_large_clouds(room)


def test_large_clouds_arrive_whole_in_dockers_small_shared_memory(room):
    code = f"from test_driver_process import *; print(deliver_large_clouds({room!r}))"
    with in_own_namespaces(code, shared_memory="64m") as process:
        log = process.communicate()[0]
    assert process.returncode == 0, log
    assert "--shm-size" in log
    assert "RTPS_TRANSPORT_SHM" not in log


def test_the_users_own_dds_profile_is_left_alone(monkeypatch):
    variable = "FASTRTPS_DEFAULT_PROFILES_FILE"
    monkeypatch.delenv(variable, raising=False)
    with bundled_profile():
        assert "wpm_shared_memory" in Path(os.environ[variable]).read_text()
    monkeypatch.setenv(variable, "mine.xml")
    with bundled_profile():
        assert os.environ[variable] == "mine.xml"


def test_a_reader_that_has_stopped_does_not_hold_up_the_others(wpm_driver, tmp_path):
    driver = wpm_driver(fan_scene(tmp_path))
    code = (
        "import rclpy, sensor_msgs.msg as m; rclpy.init(); node = rclpy.create_node('slow');"
        "node.create_subscription(m.PointCloud2, '/lidar/points', print, 1); rclpy.spin(node)"
    )
    with subprocess.Popen([WPM[0], "-c", code], env=driver.env, stdout=subprocess.DEVNULL) as reader:
        try:
            driver.wait_for(lambda: driver.node.count_subscribers("/lidar/points"))
            clouds = driver.subscribe("/lidar/points")
            reader.send_signal(signal.SIGSTOP)
            driver.step(4)
        finally:
            reader.kill()
    assert stamps_ms(clouds) == list(range(0, 4000, 100))

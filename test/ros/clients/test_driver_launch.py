"""The launch files, and clouds as sensor_msgs_py reads them. Both need packages that only a ROS install has."""

import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import yaml
from rclpy.parameter_client import AsyncParameterClient

from driver_kit import FIRE_TIMES_S, fan_scene
from stages import WALL_X

LAUNCH_FILES = Path(__file__).parents[3] / "launch"
LAUNCH = """
import sys
from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription
service = LaunchService()
arguments = [word.split(":=", 1) for word in sys.argv[2:]]
include = IncludeLaunchDescription(sys.argv[1], launch_arguments=arguments)
service.include_launch_description(LaunchDescription([include]))
sys.exit(service.run())
"""


@pytest.fixture
def observer(wpm_driver, tmp_path):
    """A driver that publishes no clock, for its domain and its node."""
    pytest.importorskip("launch_ros", reason="launch_ros is not installed")
    return wpm_driver(fan_scene(tmp_path, "Front", "Rear"), primary=False, ros_args=["-r", "__ns:=/observer"])


@contextmanager
def launched(observer, folder, name, *arguments):
    command = [sys.executable, "-c", LAUNCH, str(LAUNCH_FILES / name), *arguments]
    env = observer.env | {"ROS_LOG_DIR": str(folder)}
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield
        finally:
            process.send_signal(signal.SIGINT)
            log = process.communicate(timeout=60)[0]
            print(log)
    assert log.count("process has finished cleanly") == log.count("process started") > 0


def parameter(observer, node, name):
    client = AsyncParameterClient(observer.node, node)
    observer.wait_for(client.services_are_ready)
    future = client.get_parameters([name])
    observer.wait_for(future.done)
    return future.result().values[0]


def test_a_users_scene_runs_with_its_arguments_and_parameter_file(observer, tmp_path):
    scene = (tmp_path / "scene.usda").rename(tmp_path / "my scène: #1.usda")
    (tmp_path / "p.yaml").write_text(
        "/**/front: {ros__parameters: {frame_id: laser}}\n/**/wpm: {ros__parameters: {seed: 1}}"
    )
    arguments = [f"scene:={scene}", "namespace:=robot", "params_file:=p.yaml", "seed:=2", "sensors:=front"]
    with launched(observer, tmp_path, "sensors.launch.py", *arguments):
        clouds = observer.subscribe("/robot/front/points")
        observer.wait_for(lambda: clouds)
        assert clouds[0].header.frame_id == "laser"
        assert parameter(observer, "/robot/wpm", "seed").integer_value == 2
        assert observer.node.count_publishers("/robot/rear/points") == 0


def test_each_sensor_gets_a_process_with_the_same_settings(observer, tmp_path):
    (tmp_path / "p.yaml").write_text("wpm: {ros__parameters: {seed: 7}}")
    with launched(observer, tmp_path, "process_per_sensor.launch.py", "scene:=scene.usda", "params_file:=p.yaml"):
        front, rear = observer.subscribe("/front/points"), observer.subscribe("/rear/points")
        observer.wait_for(lambda: front and rear)
        assert parameter(observer, "/wpm_rear", "seed").integer_value == 7
        assert {observer.node.count_publishers(topic) for topic in ("/clock", "/front/points", "/rear/points")} == {1}


def test_the_demo_runs_with_the_example_parameters(observer, tmp_path):
    example = LAUNCH_FILES.parent / "config" / "demo_parameters.yaml"
    with launched(observer, tmp_path, "demo.launch.py", f"params_file:={example}"):
        clouds = observer.subscribe("/lidar/points")
        observer.wait_for(lambda: clouds)
        assert "reflectivity" in [field.name for field in clouds[0].fields]


def test_the_drone_takes_off_and_scans(observer, tmp_path):
    with launched(observer, tmp_path, "drone.launch.py", "strict:=true"):
        clouds, fixes = observer.subscribe("/lidar/points"), observer.subscribe("/gps/fix")
        observer.wait_for(lambda: clouds and fixes and fixes[-1].altitude > fixes[0].altitude + 1)


def test_a_robot_file_starts_at_its_pose(observer, tmp_path):
    (tmp_path / "rig.yaml").write_text("sensors: [{name: ranger, preset: rplidar_a2, parent: base_link}]")
    (tmp_path / "cart.urdf").write_text('<robot name="cart"><link name="base_link"/></robot>')
    arguments = "scene:=scene.usda", "robot:=cart.urdf", "robot_pose:=4 0 0 0", "rig:=rig.yaml", "strict:=true"
    with launched(observer, tmp_path, "sensors.launch.py", *arguments):
        scans = observer.subscribe("/ranger/scan")
        observer.wait_for(lambda: scans)
        assert min(scans[0].ranges) == pytest.approx(WALL_X - 4, abs=0.2)


def test_rviz_opens_on_the_fitted_view(observer, tmp_path):
    script = tmp_path / "lib/rviz2/rviz2"
    for path in (script, tmp_path / "share/ament_index/resource_index/packages/rviz2"):
        path.parent.mkdir(parents=True)
        path.touch(0o755)
    script.write_text('#!/bin/sh\ncp "$2" opened.rviz\n')
    observer.env["AMENT_PREFIX_PATH"] = f"{tmp_path}:{observer.env.get('AMENT_PREFIX_PATH', sys.prefix)}"
    with launched(observer, tmp_path, "sensors.launch.py", "scene:=scene.usda", "namespace:=robot", "rviz:=true"):
        clouds = observer.subscribe("/robot/front/points")
        observer.wait_for(lambda: clouds)
    view = yaml.safe_load((tmp_path / "opened.rviz").read_text())
    assert "/robot/front/points" in [display["Name"] for display in view["Visualization Manager"]["Displays"]]
    assert view["Visualization Manager"]["Views"]["Current"]["Target Frame"] == "front"


def test_sensor_msgs_py_reads_the_clouds(wpm_driver, tmp_path):
    point_cloud2 = pytest.importorskip("sensor_msgs_py.point_cloud2", reason="sensor_msgs_py is not installed")
    driver = wpm_driver(fan_scene(tmp_path))
    clouds = driver.subscribe("/lidar/points")
    driver.step(0.1)
    cloud = point_cloud2.read_points(clouds[0], ["x", "time"])
    np.testing.assert_allclose(cloud["x"], WALL_X, atol=1e-3)
    np.testing.assert_allclose(cloud["time"], FIRE_TIMES_S, atol=1e-6)

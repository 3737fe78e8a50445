import subprocess
import sys

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")


def test_the_demo_runs_anywhere_saves_its_picture_and_lists_every_sensors_topics(tmp_path):
    command = [sys.executable, "-m", "wpm_ros.cli.main", "demo", "--duration", "2"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "wpm_demo.png").read_bytes().startswith(b"\x89PNG")
    rows = [line.split() for line in done.stdout.splitlines() if line.startswith("/")]
    rates_hz = {topic: float(rate) for topic, _, rate, _ in rows}
    assert {topic.split("/")[1] for topic in rates_hz} == {
        *("lidar", "camera", "thermal_camera", "bumper", "radar"),
        *("imu", "magnetometer", "barometer", "gps"),
    }
    assert rates_hz["/imu/imu"] > 0

"""The ROS driver, in its own process, on the CUDA branch."""

import numpy as np
import pytest

from lidars import add_lidar, flash
from stages import add_sheet, new_stage
from stand_in_gpu import subprocess_path
from stand_in_gpu.memory import LIMIT_VARIABLE
from wpm_ros import ConfigError
from wpm_ros.ros.testing import DriverProcess


def forward_distances(cloud):
    return np.ndarray(cloud.width * cloud.height, np.float32, cloud.data, strides=cloud.point_step)


def test_the_driver_publishes_a_receding_wall_through_a_refused_and_an_accepted_edit(stand_in, tmp_path, monkeypatch):
    stage = new_stage(tmp_path / "scene.usda")
    add_sheet(stage, "/World/Cover", (2, 0, 0))
    add_sheet(stage, "/World/Wall", {0: (10, 0, 0), 1: (20, 0, 0)})
    add_lidar(stage, flash([-10, 0, 10], ignore_prims=["/World/Cover"]))
    stage.Save()
    monkeypatch.setenv("PYTHONPATH", subprocess_path(), prepend=":")
    monkeypatch.setenv(LIMIT_VARIABLE, str(20_000_000))

    with DriverProcess(tmp_path / "scene.usda", device="cuda") as driver:
        clouds = driver.subscribe("/lidar/points")
        driver.step(0.2)
        with pytest.raises(ConfigError, match=r"not enough memory.*cuda:0 has no room"):
            driver.set("lidar", {"scanType": "rotary", "rotPatternFiringResDeg": 0.01})
        driver.step(0.1)
        driver.set("lidar", {"ignore_prims": ["/World/Wall"]})
        driver.step(0.2)
        assert "Tracing on cuda:0 (stand-in)" in driver.log

    expected = [[distance] * 3 for distance in (10, 11, 12, 2, 2)]
    np.testing.assert_allclose([forward_distances(cloud) for cloud in clouds], expected, rtol=0, atol=1e-4)

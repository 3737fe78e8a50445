"""`wpm run --rviz`, with a script in the place of rviz2."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from driver_kit import WPM, fan_scene, run_wpm


def test_a_missing_rviz_is_reported_before_the_scene_is_read(tmp_path):
    done = run_wpm("run", tmp_path / "absent.usda", "--rviz", env=os.environ | {"PATH": str(tmp_path)})
    assert done.returncode == 1
    assert "rviz2 is not on the PATH" in done.stderr and "absent.usda" not in done.stderr


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda ending: ending.name)
def test_rviz_opens_on_the_fitted_view_and_ends_with_the_driver(wpm_driver, tmp_path, ending):
    scene = fan_scene(tmp_path)
    script = tmp_path / "rviz2"
    script.write_text('#!/bin/sh\necho "started $*"\nexec sleep 100\n')
    script.chmod(0o755)
    # This driver is here for its domain.
    env = wpm_driver(scene, primary=False, ros_args=["-r", "__ns:=/other"]).env
    env = env | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
    command = [*WPM, "run", scene, "--rviz", "--ros-args", "-r", "/tf:=/robot/tf"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as driver:
        try:
            _, flag, path, *ros_args = next(line for line in driver.stdout if line.startswith("started")).split()
            view = yaml.safe_load(Path(path).read_text())
        finally:
            driver.send_signal(ending)
        # The script shares the pipe, which therefore closes only once it has ended too.
        driver.communicate(timeout=30)
    assert flag == "-d" and {"use_sim_time:=true", "/tf:=/robot/tf"} <= set(ros_args)
    assert "/lidar/points" in [display["Name"] for display in view["Visualization Manager"]["Displays"]]

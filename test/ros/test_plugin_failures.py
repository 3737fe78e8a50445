"""A test cannot pass on a driver that is broken, misconfigured or left over from another."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from rosgraph_msgs.msg import Clock

from driver_kit import MS, add_fan, fan_scene, intercept_captures, run_wpm, stamps_ms, tick
from stages import saved, wall_stage
from wpm_ros import SceneError
from wpm_ros.ros.testing import DriverProcess


@pytest.fixture
def broken_scene(tmp_path):
    stage = wall_stage(tmp_path / "scene.usda")
    add_fan(stage, "/World/Lidar")
    stage.DefinePrim("/World/Shelf").GetReferences().AddReference("gone.usda")
    return saved(stage)


MISTAKES = {
    "parameters": {"lidar": {"farRangeM": -1}, "laser": {"farRangeM": 5}, "lidr": {"farRangeM": 5}},
    "ros_args": ["-p", "lider:farRangeM:=5"],
    "sead": 1,
}
CAUSES = ["gone.usda", "none of its start-up parameters", "section **/lidr", "no node lider", "parameter sead"]


def test_each_mistake_is_a_warning(wpm_driver, broken_scene):
    with pytest.warns(RuntimeWarning) as caught:
        wpm_driver(broken_scene, **MISTAKES)
    text = "\n".join(str(item.message) for item in caught)
    assert [cause for cause in [*CAUSES, "there is no node laser"] if cause not in text] == []


def test_with_strict_each_mistake_is_named_and_nothing_starts(wpm_driver, broken_scene):
    with pytest.raises(SceneError, match="ended with status 1") as caught:
        wpm_driver(broken_scene, strict=True, **MISTAKES)
    assert [cause for cause in CAUSES if cause not in str(caught.value)] == []


def test_the_ini_option_makes_a_test_with_a_misspelt_node_fail(tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\nwpm_strict = true\n")
    (tmp_path / "test_robot.py").write_text(
        'pytest_plugins = ["wpm_ros.ros.testing"]\n'
        f'def test(wpm_driver): wpm_driver({fan_scene(tmp_path)!r}, parameters={{"scanner": {{"farRangeM": 5}}}})\n'
    )
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "SceneError: parameters: there is no node scanner" in done.stdout


def test_a_failed_warm_up_is_fatal(wpm_driver, tmp_path, monkeypatch):
    intercept_captures(monkeypatch, tmp_path, "1 / 0")
    with pytest.raises(RuntimeError, match=r"status 1(.|\n)*/World/Lidar cannot be traced: ZeroDivisionError.*Try"):
        wpm_driver(fan_scene(tmp_path))


def test_a_strict_driver_ends_when_a_capture_fails(tmp_path, monkeypatch):
    intercept_captures(monkeypatch, tmp_path, "assert job.capture.index < 2, 'boom'")
    done = run_wpm("run", fan_scene(tmp_path), "--strict", env=os.environ | {"ROS_DOMAIN_ID": "0"})
    assert done.returncode == 1 and "wpm: /World/Lidar: capture" in done.stderr


def is_running(pid):
    status = Path(f"/proc/{pid}/stat")
    try:
        return status.read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_a_driver_ends_when_its_owner_is_killed(tmp_path):
    script = "import sys, time; from wpm_ros.ros.testing import DriverProcess; "
    script += "print((driver := DriverProcess(sys.argv[1])).process.pid, flush=True); time.sleep(600)"
    with subprocess.Popen([sys.executable, "-c", script, fan_scene(tmp_path)], stdout=subprocess.PIPE) as owner:
        pid = int(owner.stdout.readline())
        assert is_running(pid)
        owner.kill()
    deadline_s = time.monotonic() + 30
    while is_running(pid):
        if time.monotonic() > deadline_s:
            os.kill(pid, signal.SIGKILL)
            pytest.fail("the driver outlived its owner")
        time.sleep(0.05)


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    with DriverProcess(fan_scene(tmp_path_factory.mktemp("plugin")), strict=True) as driver:
        yield driver


def test_a_topic_that_nothing_publishes_is_refused_with_the_nearest(driver):
    for typed in ("/lidar/pointz", "/points"):
        with pytest.raises(TimeoutError, match=rf"nothing publishes {typed} \(did you mean /lidar/points"):
            driver.subscribe(typed)


def test_a_long_step_is_taken_in_slices_with_a_wait_after_each(driver):
    driver.reset()
    clouds, seen = driver.subscribe("/lidar/points"), []
    driver.step(0.25, slice_seconds=0.1, after_slice=lambda: seen.append((driver.time_ns // MS, len(clouds))))
    assert seen == [(100, 1), (200, 2), (250, 2)]
    assert stamps_ms(clouds) == [0, 100]


def test_nanoseconds_for_seconds_are_refused(driver):
    with pytest.raises(ValueError, match="were nanoseconds given as seconds"):
        driver.step(100_000_000)


def test_a_clock_that_goes_back_or_has_two_publishers_is_logged(wpm_driver, tmp_path):
    follower = wpm_driver(fan_scene(tmp_path), clock="follow")
    for time_ms in (500, 200):
        tick(follower, time_ms * MS)
    follower.wait_for(lambda: "/clock went back from 0.500 s to 0.200 s" in follower.log)
    follower.node.create_publisher(Clock, "/clock", 1)
    follower.wait_for(lambda: "/clock has 2 publishers" in follower.log)

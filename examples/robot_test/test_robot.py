"""Tests of a robot with its controller in the loop. Copy this folder, and run `pytest` in it."""

# ruff: noqa: ANN001, ANN002, ANN201, ANN202

import subprocess
import sys
from pathlib import Path

import pytest

pytest_plugins = ["wpm_ros.ros.testing"]

CONTROL_PERIOD_S = 0.1


@pytest.fixture(autouse=True)
def _in_this_folder(monkeypatch):
    monkeypatch.chdir(Path(__file__).parent)


@pytest.fixture
def start_stack():
    """Starts the nodes under test beside a driver, and returns a function that runs both for some seconds."""
    processes = []

    def start(driver, *ros_args):
        # Put your own `ros2 launch` command here.
        command = [sys.executable, "controller.py", "--ros-args", "-p", "use_sim_time:=true", *ros_args]
        processes.append(subprocess.Popen(command, env=driver.env))
        commands = driver.subscribe("/cmd_vel")
        driver.wait_for(lambda: driver.node.count_subscribers("/scan"), "the controller to subscribe")

        def wait_for_a_command():
            driver.wait_for(lambda: commands, "the controller's command")
            commands.clear()

        # Time waits for the controller, so a slow machine cannot make it late.
        return lambda seconds: driver.step(seconds, slice_seconds=CONTROL_PERIOD_S, after_slice=wait_for_a_command)

    yield start
    for process in processes:
        process.kill()
        process.wait()


def position_x(driver):
    position, _ = driver.pose("amr")
    return position[0]


def speed(driver):
    return driver.odometry("amr")["linear_velocity"][0]


def test_it_stops_for_an_obstacle_that_appears(wpm_driver, start_stack):
    driver = wpm_driver("warehouse.world", robot="amr.urdf.xacro", strict=True)
    run = start_stack(driver)
    run(1.5)
    assert speed(driver) == pytest.approx(1.0)

    driver.spawn("crate", "box", (3.5, 0, 0.3), size=(0.6, 0.6, 0.6))
    run(2.5)
    assert speed(driver) == pytest.approx(0)
    assert 0.3 < driver.clearance("amr") < 1.2

    driver.remove("crate")
    run(1.5)
    assert speed(driver) == pytest.approx(1.0)


def test_it_waits_for_a_person_who_crosses(wpm_driver, start_stack):
    driver = wpm_driver("warehouse.world", robot="amr.urdf.xacro", strict=True)
    run = start_stack(driver)
    run(2.5)  # A robot that kept going would now meet the person.

    person = driver.spawn("walker", "person", (4, -2, 0))
    driver.move_along(person, [(4, 2, 0)], speed=1.4)
    run(5.0)
    assert driver.clearance("amr") > 0.3  # A collision would already have failed the test.
    assert driver.min_clearance("amr") > 0.3
    assert position_x(driver) > 4


def test_it_stops_when_the_lidar_drops_out(wpm_driver, start_stack):
    driver = wpm_driver("warehouse.world", robot="amr.urdf.xacro", strict=True)
    run = start_stack(driver)
    run(1.5)
    assert speed(driver) == pytest.approx(1.0)

    driver.set("lidar", {"enabled": False})
    blind_from_x = position_x(driver)
    run(1.5)
    assert speed(driver) == pytest.approx(0)
    assert position_x(driver) - blind_from_x < 0.9

    driver.set("lidar", {"enabled": True})
    run(1.5)
    assert speed(driver) == pytest.approx(1.0)


@pytest.mark.xfail(raises=AssertionError, strict=True, reason="it crashes; `pytest --runxfail` shows the failure")
def test_a_broken_controller_crashes(wpm_driver, start_stack):
    driver = wpm_driver("warehouse.world", robot="amr.urdf.xacro", strict=True)
    run = start_stack(driver, "-p", "stop_distance:=0.1")  # That is too short to brake in.
    driver.spawn("crate", "box", (3.5, 0, 0.3), size=(0.6, 0.6, 0.6))
    run(5.0)

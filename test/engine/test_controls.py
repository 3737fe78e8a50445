"""Driving a base and asking for poses, from Python."""

import math

import numpy as np
import pytest
from pxr import Sdf

from lidars import add_lidar, as_bytes, flash, ranges
from stages import add_sheet, add_xform, new_stage
from wpm_ros import Simulation

ROBOT = "/World/Robot"
LEVEL = (0, 0, 0, 1)


def robot_scene(position=(2, 1, 0), yaw_deg=0, **limits):
    stage = new_stage()
    add_sheet(stage, "/World/Wall", (10, 0, 0))
    robot = add_xform(stage, ROBOT, position, (0, 0, yaw_deg))
    robot.CreateAttribute("wpm:body:cmd_vel_topic", Sdf.ValueTypeNames.String).Set("cmd_vel")
    for name, limit in limits.items():
        robot.CreateAttribute(f"wpm:body:max_{name}_acceleration", Sdf.ValueTypeNames.Double).Set(limit)
    add_lidar(stage, flash(returnProcessingMode="directMaterial"), f"{ROBOT}/Lidar", position=(0, 0, 1))
    return Simulation(stage, device="cpu")


def test_a_command_holds_until_the_next_and_carries_the_sensors():
    simulation = robot_scene(linear=2)
    simulation.drive(ROBOT, 1, 0)
    frames = simulation.step(3)
    # It takes 0.5 s and 0.25 m to reach 1 m/s.
    np.testing.assert_allclose(simulation.pose(ROBOT)[0], [2 + 2.75, 1, 0], atol=1e-9)
    assert ranges(frames[-1])[0] == pytest.approx(8 - 2.65, abs=1e-4)
    simulation.drive(ROBOT, 0, 0)
    simulation.step(2)
    np.testing.assert_allclose(simulation.pose(f"{ROBOT}/Lidar")[0], [5, 1, 1], atol=1e-9)


def test_a_base_moves_along_its_own_axes():
    simulation = robot_scene(yaw_deg=90, linear=2)
    simulation.drive(ROBOT, 0, 0, linear_y=1)
    simulation.step(1)
    np.testing.assert_allclose(simulation.pose(ROBOT)[0], [2 - 0.75, 1, 0], atol=1e-9)


def test_a_turn_stays_on_its_circle_over_a_long_step():
    simulation = robot_scene(linear=2, angular=1)
    simulation.update(f"{ROBOT}/Lidar", {"frameRate": 0.1})
    simulation.drive(ROBOT, 1, 0.5)
    simulation.step(120)
    yaw = 0.5 * (120 - 0.25)
    position, xyzw = simulation.pose(ROBOT)
    np.testing.assert_allclose(position, [2 + 2 * math.sin(yaw), 3 - 2 * math.cos(yaw), 0], atol=1e-6)
    assert abs(xyzw @ [0, 0, math.sin(yaw / 2), math.cos(yaw / 2)]) == pytest.approx(1)


def test_the_bytes_do_not_depend_on_the_steps_and_a_reset_forgets_the_command():
    simulation, runs = robot_scene(), []
    for steps in ([0.6], [0.003, 0.25, 0.047, 0.3]):
        simulation.drive(ROBOT, 1, 0.5)
        runs.append([as_bytes(frame) for step in steps for frame in simulation.step(step)])
        simulation.reset()
    assert len(set(runs[0])) == 6 and runs[0] == runs[1]
    simulation.step(1)
    assert simulation.pose(ROBOT)[0].tolist() == [2, 1, 0]


def test_set_pose_stops_a_base_and_drive_goes_on_from_there():
    simulation = robot_scene(linear=2)
    simulation.drive(ROBOT, 1, 0)
    simulation.step(1.005)
    simulation.set_pose(ROBOT, (-5, 0, 0), LEVEL, teleport=True)
    simulation.step(0.5)
    assert simulation.pose(ROBOT)[0].tolist() == [-5, 0, 0]
    simulation.drive(ROBOT, 1, 0)
    simulation.step(1.005)
    np.testing.assert_allclose(simulation.pose(ROBOT)[0], [-5 + 0.75, 0, 0], atol=1e-9)


def test_a_base_that_nobody_drives_keeps_its_animation():
    simulation = robot_scene({0: (0, 0, 0), 10: (5, 0, 0)})
    simulation.step(2)
    np.testing.assert_allclose(simulation.pose(ROBOT)[0], [1, 0, 0])


def test_a_sensors_pose_is_its_prims_unless_ros_axes_are_asked_for():
    simulation = robot_scene()
    np.testing.assert_allclose(simulation.pose(f"{ROBOT}/Lidar")[1], [0.5, -0.5, -0.5, 0.5], atol=1e-9)
    np.testing.assert_allclose(simulation.pose(f"{ROBOT}/Lidar", axes="ros")[1], LEVEL, atol=1e-9)


def test_what_cannot_be_driven_is_refused_by_name():
    simulation = robot_scene()
    with pytest.raises(ValueError, match=r"/World/Wall is not a base.*the bases are /World/Robot"):
        simulation.drive("/World/Wall", 1, 0)
    with pytest.raises(KeyError, match="did you mean /World/Robot"):
        simulation.drive("/World/Robt", 1, 0)
    with pytest.raises(ValueError, match="/World/Robot: a command should be finite"):
        simulation.drive(ROBOT, math.nan, 0)

"""An IMU and a GPS on a body whose motion source supplies its velocity."""

import numpy as np
import pytest
from pxr import Sdf, UsdGeom

import stages
from mounts import BODY, ORIGIN, SENSOR, body_stage, dead_reckon, exact_imu, mount, seconds, series
from wpm_ros import Simulation
from wpm_ros.bodies.course import BaseCourse
from wpm_ros.core.pose import Pose
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load
from wpm_ros.scene.trajectory import Trajectory
from wpm_ros.sensors.navigation.config import GpsConfig

G = 9.81
UPRIGHT = (0, 0, 0, 1)
COMMANDS = ((1.0, 0.0, 0.0), (0.6, 1.2, 0.0), (-0.4, -2.0, 0.3), (1.5, 0.3, -0.2), (0.0, 0.0, 0.0))
"""Forward speed, yaw rate and sideways speed."""


def base_stage(position=(0, 0, 0), rotation=(0, 0, 0)):
    stage = body_stage(position, rotation, geodeticOrigin=ORIGIN)
    stage.GetPrimAtPath(BODY).CreateAttribute("wpm:body:cmd_vel_topic", Sdf.ValueTypeNames.String).Set("cmd_vel")
    return stage


def test_one_step_delivers_the_samples_that_cover_it_with_the_bases_own_acceleration():
    sim = Simulation(exact_imu(base_stage()))
    sim.drive(BODY, 1.0, 0.0)
    frames = sim.step(0.1)
    assert [frame.end_ns for frame in frames] == list(range(4_000_000, 100_000_001, 4_000_000))
    # The default limit is 2.5 m/s^2, and the first tick of 10 ms shows half of it.
    assert np.allclose(series(frames, "linear_acceleration")[3:], (2.5, 0, G), atol=1e-9)


def test_a_steady_turn_has_the_closed_form_of_an_offset_and_turned_mount():
    sim = Simulation(exact_imu(base_stage((3, 4, 0), (0, 0, 170)), position=(0.5, 0, 0.2), rotation=(180, 0, 0)))
    sim.drive(BODY, 1.0, 0.8)
    frames = sim.step(2)[125:]
    assert np.allclose(series(frames, "linear_acceleration"), (-0.5 * 0.8**2, -0.8, -G), atol=1e-8)
    assert np.allclose(series(frames, "angular_velocity"), (0, 0, -0.8), atol=1e-9)


def test_units_up_axis_and_scale_do_not_reach_the_readings_on_a_base():
    stage = exact_imu(base_stage(), position=(50, 0, 0))
    UsdGeom.SetStageMetersPerUnit(stage, 0.01)
    UsdGeom.SetStageUpAxis(stage, "Y")
    stages.place(stage.GetPrimAtPath(BODY), scale=(2, 2, 2))
    sim = Simulation(stage)
    sim.drive(BODY, 1.0, 0.5)
    frame = sim.step(1)[-1]
    # The mount is 1 m ahead, and the body's left is its -Z.
    assert frame["linear_acceleration"] == pytest.approx([-0.25, G, -0.5], abs=1e-6)
    assert frame["angular_velocity"] == pytest.approx([0, 0.5, 0], abs=1e-9)


@pytest.mark.parametrize("rate", [250, 173, 100])
def test_samples_integrate_back_to_the_bases_motion(rate):
    sim = Simulation(exact_imu(base_stage(), position=(0.3, 0.2, 0.5), rate=rate))
    frames, truths = sim.step(0.1)[-1:], {}
    for forward, yaw_rate, left in COMMANDS:
        sim.drive(BODY, forward, yaw_rate, left)
        frames += sim.step(2 if truths else 1.9)
        truths[len(frames) - 1] = sim.pose(SENSOR)[0]
    start = np.eye(4)
    start[:3, 3] = 0.3, 0.2, 0.5
    positions = dead_reckon(frames, start)
    assert np.ptp(positions, axis=0).max() > 2
    assert np.abs(positions[list(truths)] - list(truths.values())).max() < 0.02


@pytest.mark.parametrize("rate", [0, 173])
def test_the_bytes_do_not_depend_on_the_step_even_when_poses_and_commands_take_turns(rate):
    def run(parts):
        stage = exact_imu(base_stage(), (0.3, 0.1, 0), (10, 20, 30), rate=rate)
        mount(stage, GpsConfig, path=f"{BODY}/Gps", rate=50)
        sim, frames = Simulation(stage), []
        for turn, (forward, yaw_rate, left) in enumerate(COMMANDS):
            if turn == 2:
                sim.set_pose(BODY, (0.1, 0, 0), UPRIGHT, time_ns=sim.time_ns + 200_000_000)
            else:
                sim.drive(BODY, forward, yaw_rate, left)
            frames += [frame for _ in range(parts) for frame in sim.step(0.231 / parts)]
        return sorted((item.sensor, item.end_ns, *(item[name].tobytes() for name in item.channels)) for item in frames)

    whole = run(1)
    assert whole[-1][1] > 1_149_000_000
    assert run(7) == whole
    assert run(77) == whole


def test_a_gps_on_a_base_is_on_time():
    stage = base_stage(rotation=(0, 0, 90))
    mount(stage, GpsConfig, rate=10)
    sim = Simulation(stage)
    sim.drive(BODY, 0.5, 0.0)
    frames = sim.step(0.3)
    assert seconds(frames).tolist() == [0.1, 0.2, 0.3]
    assert frames[-1]["velocity"] == pytest.approx([-0.5, 0, 0], abs=1e-9)


def test_a_base_that_is_first_seen_under_way_feels_no_jolt():
    engine = Engine(load(exact_imu(base_stage())))
    (body,) = engine.bodies
    course = BaseCourse(engine.motion, engine.motion.node(BODY), body.axes, body.config)
    course.extend((tick * 10_000_000, Pose((tick * 0.02, 0, 0))) for tick in range(11))
    frames = [job.run() for job in engine.advance(100_000_000)]
    assert len(frames) == 25
    assert np.allclose(series(frames, "linear_acceleration"), (0, 0, G), atol=1e-9)


@pytest.mark.parametrize("rate", [250, 30])
def test_an_impact_between_two_samples_keeps_its_whole_impulse(rate):
    engine = Engine(load(exact_imu(body_stage(), rate=rate)))
    # It meets a wall at 2 m/s, and rebounds at 1 m/s.
    times_ns = np.array([0, 101_000_000, 101_000_000, 201_000_000])
    positions = np.outer([0, 0.202, 0.202, 0.102], (1, 0, 0))
    velocities = np.outer([2, 2, -1, -1], np.eye(6)[0])
    keys = Trajectory(times_ns, positions, np.tile(np.eye(4)[3], (4, 1)), velocities=velocities)
    engine.motion.drive_along(engine.motion.node(BODY), keys)
    forward = series([job.run() for job in engine.advance(200_000_000)], "linear_acceleration")[:, 0]
    assert len(forward) == rate // 5
    assert np.count_nonzero(forward) == 1
    assert forward.sum() / rate == pytest.approx(-3)

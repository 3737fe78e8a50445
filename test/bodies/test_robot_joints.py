"""A robot's joints and its base's odometry, with no ROS."""

import math

import numpy as np
import pytest

from arm_robot import WHEEL_RADIUS_M, robot_files
from wpm_ros import ConfigError, Simulation


@pytest.fixture
def sim(tmp_path):
    scene, rig = robot_files(tmp_path)
    with Simulation(scene, rig=rig, strict=True) as sim:
        for path in sim.sensors:
            sim.update(path, {"enabled": False})
        yield sim


def yaw(xyzw):
    return 2 * math.atan2(xyzw[2], xyzw[3])


def test_links_move_by_their_joints_on_a_driving_base(sim):
    assert sim.pose("bot/weight")[0] == pytest.approx([-0.7, 0, 0.6])
    sim.drive("bot", 1.0, 0.0)
    sim.set_joints("bot", {"pan": math.pi / 2, "lift": 0.25})
    sim.step(1.0)
    # At 2.5 m/s^2 the base loses 0.2 m to its start.
    assert sim.pose("bot/laser")[0] == pytest.approx([0.8 + 0.3, 1.2, 0.75], abs=1e-6)
    assert sim.pose("bot/weight")[0] == pytest.approx([0.8 + 0.3, -1, 0.5 + 0.1 - 0.5], abs=1e-6)
    wheel = 0.8 / WHEEL_RADIUS_M
    expected = {"left": wheel, "right": wheel, "pan": math.pi / 2, "lift": 0.25, "counter": -0.4, "raise": 0}
    assert sim.joints("bot") == pytest.approx(expected)
    sim.reset()
    assert sim.pose("bot/laser")[0] == pytest.approx([1.5, 0, 0.5])


def test_an_imu_feels_its_joint_turn(sim):
    sim.update("bot/gyro", {"enabled": True, "gyroNoise": 0.0, "accNoise": 0.0})
    sim.set_joints("bot", {"pan": 2.0})
    middle = sim.step(2.0)[50]
    assert middle["angular_velocity"] == pytest.approx([0, 0, 1], abs=1e-3)
    assert middle["linear_acceleration"][0] == pytest.approx(-1.2, abs=0.02)


@pytest.mark.parametrize(
    ("positions", "message"),
    [
        ({"pann": 0.1}, "no movable joint pann.*pan"),
        ({"pan": 2.5}, "from -2 to 2 rad"),
        ({"pan": math.nan}, "from -2 to 2 rad"),
        ({"counter": 0.1}, "mimics lift"),
        ({"left": 0.1}, "is a wheel"),
    ],
)
def test_a_bad_position_is_refused_and_moves_nothing(sim, positions, message):
    with pytest.raises((KeyError, ValueError), match=message):
        sim.set_joints("bot", {"lift": 0.5} | positions, teleport=True)
    assert sim.joints("bot")["lift"] == 0


def test_steady_errors_bend_the_odometry_and_not_the_path(sim):
    sim.update("bot", {"odom_scale_error": 0.05, "odom_yaw_bias": 0.1})
    sim.drive("bot", 1.0, 0.0)
    sim.step(5.2)
    odometry, radius = sim.odometry("bot"), 1.05 / 0.1
    assert sim.pose("bot")[0] == pytest.approx([5, 0, 0])
    assert odometry["position"] == pytest.approx([radius * math.sin(0.5), radius * (1 - math.cos(0.5)), 0], abs=1e-5)
    assert (odometry["linear_velocity"][0], odometry["angular_velocity"][2]) == pytest.approx((1.05, 0.1))
    assert odometry["pose_covariance"][5, 5] == pytest.approx(0.5**2, rel=1e-4)
    with pytest.raises(ConfigError, match="did you mean odom_noise"):
        sim.update("bot", {"odom_nois": 0.1})


def test_the_covariance_is_that_of_the_errors_and_no_step_size_changes_them(sim):
    def run(seed, steps=1):
        sim.reset(seed=seed)
        sim.drive("bot", 2.0, 1.0)
        for _ in range(steps):
            sim.step(0.75 / steps)
        return sim.odometry("bot")

    sim.update("bot", {"odom_noise": 0.03, "odom_yaw_noise": 0.02})
    scores = []
    for seed in range(100):
        odometry, (position, orientation) = run(seed), sim.pose("bot")
        error = [*(odometry["position"] - position)[:2], yaw(odometry["orientation"]) - yaw(orientation)]
        scores.append(error @ np.linalg.solve(odometry["pose_covariance"][np.ix_((0, 1, 5), (0, 1, 5))], error))
    # These are chi-squared with three degrees of freedom, so their mean is 3 with a deviation of 0.245.
    assert np.mean(scores) == pytest.approx(3, abs=0.7)
    assert run(0)["position"].tobytes() == run(0, steps=30)["position"].tobytes()

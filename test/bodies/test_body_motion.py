"""Poses, the TF buffer and the planar base."""

import math

import numpy as np
import pytest

from wpm_ros.bodies import BodyConfig
from wpm_ros.bodies.planar_base import PlanarBase
from wpm_ros.bodies.transform_buffer import TransformBuffer
from wpm_ros.core.pose import Pose
from wpm_ros.scene.trajectory import Trajectory

TICK_NS = 10_000_000


def random_pose(generator):
    rotation = generator.normal(size=4)
    return Pose(tuple(generator.normal(size=3)), tuple(rotation / np.linalg.norm(rotation)))


def test_poses_agree_with_matrices_and_trajectories():
    generator = np.random.default_rng(0)
    for _ in range(20):
        first, second = random_pose(generator), random_pose(generator)
        np.testing.assert_allclose((first @ second).matrix(), first.matrix() @ second.matrix(), atol=1e-12)
        np.testing.assert_allclose(first.inverse().matrix(), np.linalg.inv(first.matrix()), atol=1e-12)
        keys = Trajectory(np.array([0, 10]), *map(np.array, zip(first, second, strict=True)))
        np.testing.assert_allclose(first.toward(second, 0.3).matrix(), keys.matrices([3])[0], atol=1e-12)


def test_a_chain_runs_through_the_common_ancestor_and_is_known_as_far_as_its_slowest_link():
    buffer = TransformBuffer()
    buffer.add("base", "laser", 0, Pose((0, 0, 1)), static=True)
    buffer.add("map", "dock", 0, Pose((5, 0, 0), (0, 0, 1, 0)), static=True)
    assert buffer.chain("laser", "dock") is None
    for time_ns in (10, 20, 30):
        buffer.add("odom", "base", time_ns, Pose((time_ns, 0, 0)))
    for time_ns in (0, 25):
        buffer.add("map", "odom", time_ns, Pose((0, time_ns, 0)))
    chain = buffer.chain("laser", "dock")
    assert chain.span_ns() == (10, 25)
    assert chain.stamps_ns(10, 25) == {20, 25}
    assert chain.pose(15).position == pytest.approx((-10, -15, 1))


def test_a_late_stamp_is_ignored_but_a_much_earlier_one_is_a_restart():
    buffer = TransformBuffer()
    for time_ms in (1000, 1020, 1010):
        buffer.add("odom", "base", time_ms * 10**6, Pose())
    assert buffer.chain("base", "odom").stamps_ns(0, 10**10) == {1000 * 10**6, 1020 * 10**6}
    buffer.add("odom", "base", 0, Pose())
    assert buffer.chain("base", "odom").span_ns() == (0, 0)


def test_a_loop_in_the_tree_does_not_hang():
    buffer = TransformBuffer()
    buffer.add("a", "b", 0, Pose())
    buffer.add("b", "a", 0, Pose())
    assert buffer.chain("a", "world") is None


def test_a_base_whose_speed_and_turn_rise_together_stays_on_its_circle():
    base = PlanarBase(BodyConfig(cmd_vel_timeout=60, max_linear_acceleration=2, max_angular_acceleration=1))
    base.command(1.0, 0.0, 0.5)
    for _ in range(300):
        base.advance(TICK_NS)
    yaw = 0.5 * (3 - 0.25)
    assert base.pose().position == pytest.approx((2 * math.sin(yaw), 2 * (1 - math.cos(yaw)), 0), abs=1e-9)
    assert base.pose().rotation == pytest.approx((0, 0, math.sin(yaw / 2), math.cos(yaw / 2)))


def test_the_acceleration_limit_bounds_the_whole_vector():
    base = PlanarBase(BodyConfig(max_linear_acceleration=1))
    base.command(3.0, 4.0, 0.0)
    for _ in range(50):
        base.advance(TICK_NS)
    assert base.velocity == pytest.approx(0.3 + 0.4j)

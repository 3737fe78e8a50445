"""Trajectories and rotations, against USD's own mathematics."""

import numpy as np
import pytest
from pxr import Gf

from wpm_ros.core.rotations import matrix_from_quaternion, matrix_from_rpy, quaternion_from_matrix, split_stretch
from wpm_ros.scene.trajectory import Bundle, Trajectory

EPOCH_NS = 1_800_000_000 * 10**9


def quaternions(random, count):
    values = random.normal(size=(count, 4))
    return values / np.linalg.norm(values, axis=1, keepdims=True)


def usd_quaternion(xyzw):
    return Gf.Quatd(xyzw[3], *xyzw[:3])


def usd_matrix(rotation):
    return np.array(Gf.Matrix3d(rotation)).T


def test_rotations_convert_as_usds_do():
    half_turns = np.eye(4)[:3]
    for xyzw in [*quaternions(np.random.default_rng(0), 20), *half_turns]:
        matrix = usd_matrix(usd_quaternion(xyzw))
        np.testing.assert_allclose(matrix_from_quaternion(xyzw), matrix, atol=1e-14)
        assert abs(quaternion_from_matrix(matrix) @ xyzw) == pytest.approx(1, abs=1e-14)
    roll, pitch, yaw = (
        Gf.Rotation(axis, angle) for axis, angle in zip(np.eye(3).tolist(), (10, 70, -130), strict=True)
    )
    np.testing.assert_allclose(matrix_from_rpy(np.radians([10, 70, -130])), usd_matrix(roll * pitch * yaw), atol=1e-14)


def test_any_linear_map_splits_into_a_rotation_and_a_stretch():
    matrices = np.array([*np.random.default_rng(0).normal(size=(10, 3, 3)), np.diag([1, -2, 3]), np.diag([1, 2, 0])])
    rotations, stretches = split_stretch(matrices)
    np.testing.assert_allclose(matrix_from_quaternion(rotations) @ stretches, matrices, atol=1e-12)


def test_a_trajectory_slerps_between_its_keys_jumps_and_holds_its_ends():
    rotations, positions = quaternions(np.random.default_rng(0), 3), np.array([(0.0, 0, 0), (4, 0, 0), (9, 9, 9)])
    trajectory = Trajectory(EPOCH_NS + np.array([0, 400, 400]), positions, rotations)
    matrices = trajectory.matrices(EPOCH_NS + np.array([-50, 100, 399, 400, 900]))
    assert matrices[:, 0, 3] == pytest.approx([0, 1, 3.99, 9, 9])
    between = Gf.Slerp(0.25, *map(usd_quaternion, rotations[:2]))
    np.testing.assert_allclose(matrices[1, :3, :3], usd_matrix(between), atol=1e-12)


def test_a_bundle_is_its_trajectories():
    random, trajectories = np.random.default_rng(0), []
    for number in range(12):
        count = 1 + number % 5
        stretches = random.normal(size=(count, 3, 3)) if number % 3 == 1 else None
        times_ns = EPOCH_NS + np.sort(random.integers(0, 6, count)) * 10
        trajectories.append(Trajectory(times_ns, random.normal(size=(count, 3)), quaternions(random, count), stretches))
    bundle, rows, times_ns = Bundle(trajectories), np.array([0, 1, 4, 7, 8, 9, 10]), EPOCH_NS + np.arange(-5, 60, 5)

    np.testing.assert_array_equal(
        bundle.matrices(rows, times_ns), [trajectories[row].matrices(times_ns) for row in rows]
    )
    owners, keys_ns, is_jump = bundle.keys_between(rows, EPOCH_NS + 10, EPOCH_NS + 40)
    inside = [[time for time in trajectories[row].times_ns if 10 < time - EPOCH_NS <= 40] for row in rows]
    assert keys_ns.tolist() == [time for times in inside for time in times]
    assert owners.tolist() == [owner for owner, times in enumerate(inside) for _ in times]
    assert set(keys_ns[is_jump]) == {time for times in inside for time in times if times.count(time) > 1} != set()

"""The two ways of evaluating motion agree: all nodes at shared times, and each node at its own."""

import numpy as np
import pytest

from stages import add_xform, new_stage
from wpm_ros.core.pose import Pose
from wpm_ros.engine.loading import load
from wpm_ros.scene.motion import Motion

MS = 10**6
PATHS = "/World/Cart", "/World/Cart/Mast", "/World/Cart/Mast/Head", "/World/Cart/Mast/Head/Eye", "/World/Post"


@pytest.fixture
def motion():
    """The head is animated on an animated cart until 70 ms, when poses from outside take it over."""
    stage = new_stage()
    add_xform(stage, PATHS[0], {0: (0, 0, 0), 0.02: (1, 2, 0), 1: (5, 0, 0)}, {0: (0, 0, 0), 1: (0, 0, 80)})
    add_xform(stage, PATHS[1], (0, 0, 2), (10, 20, 30))
    add_xform(stage, PATHS[2], {0: (0, 0, 0), 0.05: (0, 1, 0), 1: (0, 0, 1)})
    add_xform(stage, PATHS[3], (1, 0, 0))
    add_xform(stage, PATHS[4], (7, 0, 0))
    motion = Motion(load(stage).scene)
    motion.drive(motion.node(PATHS[2]), 70 * MS, (9, 9, 9), (0, 0, 0, 1))
    motion.drive(motion.node(PATHS[2]), 90 * MS, (8, 9, 9), (0, 0, 1, 0))
    return motion


def test_each_node_at_its_own_time_is_where_it_is_at_shared_times(motion):
    nodes, times_ns = np.array([motion.node(path) for path in PATHS], np.int32), np.arange(0, 120, 5) * MS
    apart = motion.matrices_at(np.repeat(nodes, len(times_ns)), np.tile(times_ns, len(nodes)))
    np.testing.assert_allclose(apart, motion.matrices(nodes, times_ns).reshape(-1, 4, 4), rtol=0, atol=1e-12)


def test_a_nodes_own_keys_are_those_of_all_that_carries_it(motion):
    nodes = np.array([motion.node(path) for path in (PATHS[1], PATHS[3], PATHS[4])], np.int32)
    owners, times_ns = motion.own_key_times(nodes, 0, 100 * MS)
    mast, eye, post = (times_ns[owners == row].tolist() for row in range(3))
    assert mast == [0, 20 * MS, 100 * MS]
    assert eye == [0, 20 * MS, 50 * MS, 70 * MS - 1, 70 * MS, 90 * MS, 100 * MS]
    assert post == [0, 100 * MS]


def test_poses_added_one_at_a_time_are_seen_at_once_and_a_pause_is_held(motion):
    post = motion.node(PATHS[4])
    for start_ms, end_ms, x in ((0, 10, 8), (10, 20, 10), (20, 30, 14), (50, 60, 0)):
        motion.move_on(post, start_ms * MS, end_ms * MS, Pose((x, 0, 0)))
        assert motion.last_pose_ns(post) == end_ms * MS
    times_ms = np.array([5, 15, 25, 40, 55])
    np.testing.assert_allclose(motion.matrices([post], times_ms * MS)[0, :, 0, 3], [7.5, 9, 12, 14, 7])
    assert motion.key_times([post], 0, 60 * MS).tolist() == [time_ms * MS for time_ms in (10, 20, 30, 50, 60)]

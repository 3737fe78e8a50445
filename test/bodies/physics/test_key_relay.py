"""The keys that one process's physics hands to another."""

import numpy as np
import pytest

from solid_worlds import box, floor, write_world
from wpm_ros.bodies.physics.relay import Relay, rows_of
from wpm_ros.engine.loading import load
from wpm_ros.scene.motion import Motion
from wpm_ros.scene.trajectory import Trajectory

SECOND_NS = 10**9


def rising(node, *seconds):
    """Returns the rows of a node that is as many metres up as the time has seconds."""
    positions, rotations = np.outer(seconds, (0.0, 0, 1)), np.tile((0.0, 0, 0, 1), (len(seconds), 1))
    return rows_of(node, Trajectory(np.array(seconds) * SECOND_NS, positions, rotations, velocities=np.zeros((2, 6))))


def test_keys_that_come_before_their_body_is_spawned_are_kept_for_it(tmp_path):
    motion = Motion(load(write_world(tmp_path, floor(), box("crate", (0, 0, 9), (1, 1, 1)))).scene)
    node, spawned = motion.node("/World/crate"), set()
    relay = Relay(motion, spawned.__contains__)
    relay.hear(1, rising(node, 0, 1))
    relay.advance(SECOND_NS)
    spawned.add(node)
    relay.hear(1, rising(node, 2, 3))
    relay.advance(3 * SECOND_NS)
    assert motion.poses([node], [0, SECOND_NS, 2 * SECOND_NS])[0, :, 2, 3] == pytest.approx((0, 1, 2))

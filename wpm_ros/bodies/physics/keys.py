"""Turning a body's states into the keys of its node's motion."""

from collections.abc import Sequence

import numpy as np

from wpm_ros.bodies.physics.body import BodyState
from wpm_ros.core.pose import Pose
from wpm_ros.scene.trajectory import Trajectory


def keys_of(states: Sequence[BodyState], node_in_frame: Pose | None) -> Trajectory:
    """Returns the keys of a node that is turned by `node_in_frame` in the body. They carry the engine's velocities."""
    if node_in_frame:
        states = [_of_node(state, node_in_frame) for state in states]
    rows = np.array([position + rotation + velocity + spin for _, position, rotation, velocity, spin in states])
    times_ns = np.array([state.time_ns for state in states], np.int64)
    return Trajectory(times_ns, rows[:, :3], rows[:, 3:7], velocities=rows[:, 7:])


def _of_node(state: BodyState, node_in_frame: Pose) -> BodyState:
    to_node = node_in_frame.inverse()
    velocities = ((to_node @ Pose(vector)).position for vector in (state.velocity, state.angular_velocity))
    return BodyState(state.time_ns, *(Pose(state.position, state.rotation) @ node_in_frame), *velocities)

"""Moving a body along its trajectory file."""

from dataclasses import replace

from wpm_ros.bodies.source import MotionSource
from wpm_ros.core.rotations import Floats, matrix_from_quaternion, quaternion_from_matrix
from wpm_ros.scene.motion import Motion
from wpm_ros.scene.trajectory import Trajectory


class TrajectoryFile(MotionSource):
    """The `poses` of a frame that `axes` takes to the node. They are all known, so they are given at once."""

    def __init__(self, motion: Motion, node: int, axes: Floats, poses: Trajectory) -> None:
        rotations = quaternion_from_matrix(matrix_from_quaternion(poses.rotations) @ axes.T)
        motion.follow(node, replace(poses, rotations=rotations))

    def advance(self, until_ns: int) -> None:
        """There is nothing left to add."""

    def reset(self, time_ns: int) -> None:
        """The motion keeps a whole trajectory through a reset."""

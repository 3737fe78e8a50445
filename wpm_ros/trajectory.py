"""Timestamped poses: the one form that animation, `set_pose`, TF and trajectory files all take."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wpm_ros.rotations import matrix_from_quaternion, slerp, split_stretch

NS_PER_S = 10**9


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Keys joined by straight lines and slerp, and held before the first and after the last.

    Two keys with one time are a jump, and the later one holds from that time on.
    """

    times_ns: NDArray[np.int64]
    positions: NDArray[np.float64]
    """[keys, 3] metres."""
    rotations: NDArray[np.float64]
    """[keys, 4] unit quaternions, xyzw."""
    stretches: NDArray[np.float64] | None = None
    """[keys, 3, 3] scale, shear and mirroring, applied before the rotation. None for a rigid body."""

    @classmethod
    def from_matrices(cls, times_ns: ArrayLike, matrices: NDArray[np.float64]) -> "Trajectory":
        rotations, stretches = split_stretch(matrices[:, :3, :3])
        rigid = np.allclose(stretches, np.eye(3), rtol=0, atol=1e-9)
        return cls(np.asarray(times_ns, np.int64), matrices[:, :3, 3].copy(), rotations, None if rigid else stretches)

    def matrices(self, times_ns: ArrayLike) -> NDArray[np.float64]:
        """The [times, 4, 4] transforms."""
        matrices: NDArray[np.float64] = evaluate([self], np.asarray(times_ns, np.int64))[0]
        return matrices


def evaluate(trajectories: Sequence[Trajectory], times_ns: NDArray[np.int64]) -> NDArray[np.float64]:
    """The [trajectories, times, 4, 4] transforms, interpolated in one batch."""
    count = len(trajectories)
    key_times = np.empty((count, 2, len(times_ns)), np.int64)
    positions, rotations = np.empty((*key_times.shape, 3)), np.empty((*key_times.shape, 4))
    stretches = {}
    around = np.array([[-1], [0]])
    for row, trajectory in enumerate(trajectories):
        keys = trajectory.times_ns.searchsorted(times_ns, "right") + around
        trajectory.times_ns.take(keys, 0, key_times[row], "clip")
        trajectory.positions.take(keys, 0, positions[row], "clip")
        trajectory.rotations.take(keys, 0, rotations[row], "clip")
        if trajectory.stretches is not None:
            stretches[row] = trajectory.stretches.take(keys, 0, mode="clip")

    spans = key_times[:, 1] - key_times[:, 0]
    shares = np.where(spans > 0, (times_ns - key_times[:, 0]) / np.maximum(spans, 1), 0.0)[..., None]
    matrices = np.zeros((count, len(times_ns), 4, 4))
    matrices[..., :3, :3] = matrix_from_quaternion(slerp(rotations[:, 0], rotations[:, 1], shares))
    matrices[..., :3, 3] = positions[:, 0] + shares * (positions[:, 1] - positions[:, 0])
    matrices[..., 3, 3] = 1
    if stretches:
        rows, ends = list(stretches), np.array(list(stretches.values()))
        matrices[rows, :, :3, :3] @= ends[:, 0] + shares[rows, ..., None] * (ends[:, 1] - ends[:, 0])
    return matrices

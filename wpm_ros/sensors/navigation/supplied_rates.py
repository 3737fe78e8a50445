"""Velocity and acceleration from the velocities that a motion source gives with its poses. No later pose is needed.

Like a real IMU, a sample is the mean over the time since the one before. So the samples add up to the whole change of
velocity and of heading at any rate, even through an impact that is shorter than one of them.

Every step works sample by sample, so that a result has the same bytes whichever batch it is part of.
"""

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats, cross, rotation_vector_between, unrotate, without_scale
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.scene.motion import Motion
from wpm_ros.scene.trajectory import Trajectory


class SuppliedVelocities:
    """The velocities among the keys of the body on which a sensor is fixed."""

    def __init__(self, keys: Trajectory, velocities: Floats) -> None:
        self._times_ns = keys.times_ns
        self._velocities = velocities
        is_known = ~np.isnan(velocities[:, 0])
        padded = np.concatenate([[False], is_known, [False]])
        (edges,) = (padded[1:] != padded[:-1]).nonzero()
        self._first_keys, self._last_keys = edges[::2], edges[1::2] - 1
        self.starts_ns = keys.times_ns[self._first_keys]
        """When each run of keys with velocities begins."""

    def runs_at(self, times_ns: NDArray[np.int64]) -> NDArray[np.intp]:
        """Returns the run of keys with velocities that covers each time, or -1 where none does."""
        runs = self.starts_ns.searchsorted(times_ns, "right") - 1
        ends_ns = np.append(self._times_ns[self._last_keys], -1)
        return np.where(times_ns <= ends_ns[runs], runs, -1)

    def at(self, times_ns: NDArray[np.int64], runs: NDArray[np.intp]) -> Floats:
        """Returns [..., times, 6] velocities, each from its run of keys. A time before the run gets the run's first."""
        first_keys, last_keys = self._first_keys[runs], self._last_keys[runs]
        before = np.minimum(np.maximum(self._times_ns.searchsorted(times_ns, "right") - 1, first_keys), last_keys)
        after = np.minimum(before + 1, last_keys)
        spans_ns = np.maximum(self._times_ns[after] - self._times_ns[before], 1)
        shares = np.maximum(times_ns - self._times_ns[before], 0) / spans_ns
        velocities: Floats = self._velocities[before] + shares[..., None] * (
            self._velocities[after] - self._velocities[before]
        )
        return velocities


def mean_rates(
    motion: Motion, node: int, axes: Floats, window_ns: NDArray[np.int64], velocities: Floats, jumped: NDArray[np.bool_]
) -> tuple[Floats, Floats, Floats, Floats]:
    """Returns a sensor's pose and world velocity at the end of each window, and its mean acceleration and rate of turn.

    The last two are in the sensor's axes. `window_ns` is [(start, end), windows], `velocities` are the anchor's at
    those times, and `jumped` marks the windows that hold a teleport.
    """
    anchor = int(motion.anchoring.anchors[node])
    bodies, mounts = motion.matrices([anchor, node], window_ns.ravel()).reshape(2, 2, -1, 4, 4)
    body = without_scale(bodies[1])
    earlier, poses = without_scale(mounts, axes)
    mount_rotations = np.swapaxes(body[:, :3, :3], 1, 2) @ poses[:, :3, :3]
    levers = unrotate(body[:, :3, :3], poses[:, :3, 3] - body[:, :3, 3])
    linear, angular = velocities[..., :3], velocities[..., 3:]
    before, now = unrotate(mount_rotations, linear + cross(angular, levers))

    duration_s = (window_ns[1] - window_ns[0])[:, None] / NS_PER_S
    turning = rotation_vector_between(earlier[:, :3, :3], poses[:, :3, :3]) / duration_s
    turning = np.where(jumped[:, None], unrotate(mount_rotations, angular[1]), turning)
    accelerations = (now - before) / duration_s + cross(turning, (before + now) / 2)
    return poses, (poses[:, :3, :3] * now[:, None]).sum(-1), accelerations, turning

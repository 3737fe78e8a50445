"""Velocity and acceleration from a motion that is only piecewise linear.

Differentiating that twice gives an impulse at every key. So the poses are sampled on a fixed grid and averaged
under a Hann window, and all rates are derivatives of that one smooth trajectory, which they integrate back to.
The average is taken of the body that moves and the lever arm is added afterwards, so a turn loses nothing.

Every step works sample by sample, so that a result has the same bytes whichever batch it is part of.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from wpm_ros.core.constants import SCENE_GRAVITY_MPS2
from wpm_ros.core.rotations import (
    Floats,
    matrix_from_quaternion,
    matrix_from_rotation_vector,
    quaternion_from_matrix,
    rigid_transform,
    rotation_vector_between,
    unit_quaternions,
    unrotate,
    with_continuous_signs,
)
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.scene.motion import Motion

Times = NDArray[np.int64]

_GRAVITY = np.array([0.0, 0.0, -SCENE_GRAVITY_MPS2])
_CELLS = 25
"""Grid cells from the middle of the window to its end."""
_WEIGHTS = np.hanning(2 * _CELLS + 1)[1:-1] / _CELLS
_SEAMLESS = 1e-3
"""A jump of less than this many metres and radians, as where an animation loops, is ordinary motion."""


@dataclass(frozen=True)
class Kinematics:
    """The pose of a sensor and its rates of change, with one row for each time."""

    poses: Floats
    """[times, 4, 4] sensor to world, exactly as rays and TF see it."""
    velocities: Floats
    """[times, 3] in m/s, in world axes."""
    specific_forces: Floats
    """[times, 3] in m/s^2, in the sensor's axes."""
    angular_velocities: Floats
    """[times, 3] in rad/s, in the sensor's axes."""


class Differentiator:
    """The source of one sensor's velocity and acceleration, which it derives from smoothed poses."""

    def __init__(self, motion: Motion, node: int, axes: Floats, smoothing_s: float) -> None:
        self._motion, self._node, self._axes = motion, node, axes
        self.cell_ns = round(smoothing_s * NS_PER_S / _CELLS)
        self.reach_ns = (_CELLS + 1) * self.cell_ns
        """How far ahead of a sample the motion bears on it."""

    def at(self, times_ns: Times) -> Kinematics:
        """Returns the sensor's kinematics at times that increase and are not negative."""
        nodes = [int(self._motion.anchoring.anchors[self._node]), self._node]
        cuts = self._cuts(int(times_ns[0]) - 2 * self.reach_ns, int(times_ns[-1]) + self.reach_ns)
        stretches = cuts.searchsorted(times_ns, "right")
        parts = [
            self._between_cuts(nodes, times_ns[stretches == after], int(cuts[after - 1]), int(cuts[after]) - 1)
            for after in sorted(set(stretches.tolist()))
        ]
        return Kinematics(*map(np.concatenate, zip(*parts, strict=True)))

    def _cuts(self, start_ns: int, end_ns: int) -> Times:
        """Returns the times that no average reaches across: zero, the teleports in (start, end], and a time beyond."""
        jumps = self._motion.jump_times([self._node], max(start_ns, 0), end_ns)
        if len(jumps):
            before, after = np.split(self._motion.poses([self._node], np.concatenate([jumps - 1, jumps]))[0], 2)
            jumps = jumps[np.abs(after - before).max((1, 2)) > _SEAMLESS]
        return np.concatenate([[0], jumps, [end_ns + self.reach_ns]]).astype(np.int64)

    def _between_cuts(self, nodes: list[int], times_ns: Times, first_ns: int, last_ns: int) -> tuple[Floats, ...]:
        cells, remainders = np.divmod(times_ns, self.cell_ns)
        grid_ns = np.arange(cells[0] - _CELLS, cells[-1] + _CELLS + 2) * self.cell_ns
        bodies, mounts = self._motion.poses(
            nodes, np.concatenate([times_ns, grid_ns.clip(first_ns, last_ns)]), self._axes
        )
        poses, bodies, mounts = mounts[: len(times_ns)], bodies[len(times_ns) :], mounts[len(times_ns) :]
        origins, rotations = bodies[:, :3, 3], mounts[:, :3, :3]
        levers = unrotate(rotations, mounts[:, :3, 3] - origins)

        span_ns = min(_CELLS * self.cell_ns, last_ns - first_ns) // 2
        for edge_ns, inward, outside in ((first_ns, 1, grid_ns < first_ns), (last_ns, -1, grid_ns > last_ns)):
            if span_ns and outside.any():
                bodies, mounts = self._motion.poses(nodes, edge_ns + inward * span_ns * np.arange(3), self._axes)
                known = rigid_transform(bodies[:, :3, 3], mounts[:, :3, :3])
                origins[outside], rotations[outside] = _extrapolate(
                    known, inward * (grid_ns[outside] - edge_ns) / span_ns
                )

        rates = self._rates(origins, rotations, levers)
        rows, shares = cells - cells[0], (remainders / self.cell_ns)[:, None]
        return poses, *np.split((1 - shares) * rates[rows] + shares * rates[rows + 1], 3, axis=1)

    def _rates(self, origins: Floats, rotations: Floats, levers: Floats) -> Floats:
        """Returns velocity, specific force and angular velocity side by side, for all but `_CELLS` at each end."""
        quaternions = with_continuous_signs(quaternion_from_matrix(rotations))
        windows = sliding_window_view(np.hstack([origins, levers, quaternions]), len(_WEIGHTS), axis=0)
        origins, levers, quaternions = np.split(np.multiply(windows, _WEIGHTS, order="C").sum(-1), [3, 6], axis=1)
        rotations = matrix_from_quaternion(unit_quaternions(quaternions))

        cell_s = self.cell_ns / NS_PER_S
        steps = (np.diff(origins, axis=0) + np.diff((rotations * levers[:, None]).sum(-1), axis=0)) / cell_s
        forces = unrotate(rotations[1:-1], np.diff(steps, axis=0) / cell_s - _GRAVITY)
        return np.hstack(
            [
                (steps[1:] + steps[:-1]) / 2,
                forces,
                rotation_vector_between(rotations[:-2], rotations[2:]) / (2 * cell_s),
            ]
        )


def _extrapolate(poses: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """Continues three poses, which are at steps 0, 1 and 2, at constant acceleration."""
    rotations, steps = poses[:, :3, :3], steps[:, None]
    first, second = np.hstack(
        [np.diff(poses[:, :3, 3], axis=0), rotation_vector_between(rotations[:-1], rotations[1:])]
    )
    moves, turns = np.split(steps * first + steps * (steps - 1) / 2 * (second - first), 2, axis=1)
    return poses[0, :3, 3] + moves, rotations[0] @ matrix_from_rotation_vector(turns)

"""A sensor's velocity and acceleration: from its motion source if that knows them, and otherwise from its poses.

The poses are only piecewise linear, so differentiating them twice gives an impulse at every key. They are therefore
sampled on a fixed grid and averaged under a Hann window, and all rates are derivatives of that one smooth trajectory,
which they integrate back to.
The average is taken of the body that moves and the lever arm is added afterwards, so a turn loses nothing.

Every step works sample by sample, so that a result has the same bytes whichever batch it is part of.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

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
from wpm_ros.core.timing import NS_PER_S, Timing
from wpm_ros.scene.motion import Motion
from wpm_ros.sensors.navigation.supplied_rates import SuppliedVelocities, mean_rates

Times = NDArray[np.int64]

_NO_TIMES = np.empty(0, np.int64)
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
    """The source of one sensor's velocity and acceleration."""

    def __init__(self, motion: Motion, node: int, axes: Floats, smoothing_s: float, rate_hz: Fraction) -> None:
        self._motion = motion
        self._node = node
        self._axes = axes
        self._gravity = np.array(motion.gravity)
        self._timing = Timing(rate_hz)
        self.cell_ns = round(smoothing_s * NS_PER_S / _CELLS)
        self.reach_ns = (_CELLS + 1) * self.cell_ns
        """How far ahead of a sample the motion bears on it, unless its source supplies velocities."""

    def at(self, times_ns: Times) -> Kinematics:
        """Returns the sensor's kinematics at the times of consecutive samples."""
        keys = self._motion.carrying_keys(self._node)
        if keys is None or keys.velocities is None:
            return Kinematics(*self._differentiated(times_ns, _NO_TIMES))
        supplied = SuppliedVelocities(keys, keys.velocities)
        runs = supplied.runs_at(times_ns)
        is_supplied = runs >= 0
        if is_supplied.all():
            return Kinematics(*self._supplied(supplied, self._windows_ns(times_ns), runs))
        columns = [np.empty((len(times_ns), *shape)) for shape in ((4, 4), (3,), (3,), (3,))]
        if is_supplied.any():
            window_ns = self._windows_ns(times_ns)[:, is_supplied]
            for column, values in zip(columns, self._supplied(supplied, window_ns, runs[is_supplied]), strict=True):
                column[is_supplied] = values
        # These are delivered as soon as velocities begin, so they cannot depend on any pose after that.
        rest = self._differentiated(times_ns[~is_supplied], supplied.starts_ns)
        for column, values in zip(columns, rest, strict=True):
            column[~is_supplied] = values
        return Kinematics(*columns)

    def _windows_ns(self, times_ns: Times) -> Times:
        """Returns [(start, end), samples]. Each covers the time since the one before, but at most the smoothing."""
        previous_ns = self._timing.start_ns(self._timing.index_at(int(times_ns[0]) - 1))
        starts_ns = np.maximum(np.append(previous_ns, times_ns[:-1]), times_ns - _CELLS * self.cell_ns)
        return np.array([starts_ns, times_ns])

    def _supplied(self, supplied: SuppliedVelocities, window_ns: Times, runs: NDArray[np.intp]) -> list[Floats]:
        """Returns the fields of `Kinematics` from the source's velocities, over [(start, end), samples] windows."""
        jumps_ns = self._teleports(int(window_ns[0, 0]), int(window_ns[1, -1]))
        jumps_before, jumps_until_end = jumps_ns.searchsorted(window_ns, "right")
        velocities = supplied.at(window_ns, runs)
        poses, linear, accelerations, angular = mean_rates(
            self._motion, self._node, self._axes, window_ns, velocities, jumps_until_end > jumps_before
        )
        return [poses, linear, accelerations - unrotate(poses[:, :3, :3], self._gravity), angular]

    def _differentiated(self, times_ns: Times, more_cuts_ns: Times) -> list[Floats]:
        """Returns the fields of `Kinematics` from smoothed poses.

        No average reaches across time zero, a teleport or one of `more_cuts_ns`.
        """
        nodes = [int(self._motion.anchoring.anchors[self._node]), self._node]
        start_ns, end_ns = int(times_ns[0]) - 2 * self.reach_ns, int(times_ns[-1]) + self.reach_ns
        cuts = np.concatenate([[0, end_ns + self.reach_ns], self._teleports(start_ns, end_ns), more_cuts_ns])
        cuts.sort()
        stretches = cuts.searchsorted(times_ns, "right")
        parts = [
            self._between_cuts(nodes, times_ns[stretches == after], int(cuts[after - 1]), int(cuts[after]) - 1)
            for after in sorted(set(stretches.tolist()))
        ]
        return [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]

    def _teleports(self, start_ns: int, end_ns: int) -> Times:
        """Returns the times in (start, end] at which the sensor jumps noticeably."""
        jumps = self._motion.jump_times([self._node], max(start_ns, 0), end_ns)
        if len(jumps):
            before, after = np.split(self._motion.poses([self._node], np.concatenate([jumps - 1, jumps]))[0], 2)
            jumps = jumps[np.abs(after - before).max((1, 2)) > _SEAMLESS]
        return jumps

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
        forces = unrotate(rotations[1:-1], np.diff(steps, axis=0) / cell_s - self._gravity)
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

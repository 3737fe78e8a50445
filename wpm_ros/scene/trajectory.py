"""Timestamped poses: the one form that animation, `set_pose`, TF and trajectory files all take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wpm_ros.core.rotations import matrix_from_quaternion, slerp, split_stretch

_BEFORE_AND_AFTER = np.array([[-1], [0]])
"""Added to the index of the first key after a time, this gives the keys on both sides of that time."""


@dataclass(frozen=True, eq=False)
class Trajectory:
    """A trajectory is keys joined by straight lines and slerp, and held before the first and after the last.

    Two keys with one time are a jump, and the later one holds from that time on.
    """

    times_ns: NDArray[np.int64]
    positions: NDArray[np.float64]
    """[keys, 3] metres."""
    rotations: NDArray[np.float64]
    """[keys, 4] unit quaternions, xyzw."""
    stretches: NDArray[np.float64] | None = None
    """[keys, 3, 3] scale, shear and mirroring, applied before the rotation. None for a rigid body."""
    velocities: NDArray[np.float64] | None = None
    """[keys, 6] linear (m/s) and angular (rad/s) velocity in the node's own axes, from a source that knows them.

    They change linearly from key to key, and an IMU reads them instead of differentiating. A row is NaN where
    they are unknown, and None means that they all are.
    """

    @classmethod
    def from_matrices(cls, times_ns: ArrayLike, matrices: NDArray[np.float64]) -> "Trajectory":
        """Makes the trajectory through [keys, 4, 4] transforms."""
        rotations, stretches = split_stretch(matrices[:, :3, :3])
        rigid = np.allclose(stretches, np.eye(3), rtol=0, atol=1e-9)
        return cls(np.asarray(times_ns, np.int64), matrices[:, :3, 3].copy(), rotations, None if rigid else stretches)

    @classmethod
    def from_keys(cls, keys: Sequence[tuple[int, ArrayLike, ArrayLike]]) -> "Trajectory":
        """Makes the rigid trajectory through keys that are each a time, a position and a quaternion."""
        times_ns, positions, rotations = zip(*keys, strict=True)
        return cls(np.array(times_ns, np.int64), np.array(positions, np.float64), np.array(rotations, np.float64))

    @classmethod
    def joined(cls, *parts: "Trajectory") -> "Trajectory":
        """Joins rigid trajectories, one after the other."""
        velocities = None
        if any(part.velocities is not None for part in parts):
            velocities = np.concatenate([_velocities_or_nan(part) for part in parts])
        return cls(
            np.concatenate([part.times_ns for part in parts]),
            np.concatenate([part.positions for part in parts]),
            np.concatenate([part.rotations for part in parts]),
            velocities=velocities,
        )

    def part(self, first: int, end: int | None = None) -> "Trajectory":
        """Returns the keys of a rigid trajectory from number `first` up to `end`."""
        keys = slice(first, end)
        velocities = None if self.velocities is None else self.velocities[keys]
        return Trajectory(self.times_ns[keys], self.positions[keys], self.rotations[keys], velocities=velocities)

    def around(self, start_ns: int, end_ns: int) -> "Trajectory":
        """Returns the part of a rigid trajectory that decides its poses from `start_ns` to `end_ns`."""
        first, last = self.times_ns.searchsorted([start_ns, end_ns], "right").tolist()
        return self.part(max(first - 1, 0), last + 1)

    def jumps_at(self, time_ns: int) -> bool:
        """Says whether several keys have this time."""
        first, end = self.times_ns.searchsorted([time_ns, time_ns + 1])
        return bool(end - first > 1)

    def matrices(self, times_ns: ArrayLike) -> NDArray[np.float64]:
        """Returns the [times, 4, 4] transforms."""
        matrices: NDArray[np.float64] = evaluate([self], np.asarray(times_ns, np.int64))[0]
        return matrices


def _velocities_or_nan(keys: Trajectory) -> NDArray[np.float64]:
    return np.full((len(keys.times_ns), 6), np.nan) if keys.velocities is None else keys.velocities


class KeyTimes(NamedTuple):
    """These are the times of the keys of several trajectories, with an entry in each array for each key."""

    owners: NDArray[np.intp]
    times_ns: NDArray[np.int64]
    is_jump: NDArray[np.bool_]


class Bundle:
    """A bundle holds many trajectories end to end, so that they are evaluated without a Python loop."""

    def __init__(self, trajectories: Sequence[Trajectory]) -> None:
        counts = np.array([len(item.times_ns) for item in trajectories], np.int64)
        self._firsts, self._lasts = np.cumsum(counts) - counts, np.cumsum(counts) - 1
        self._times_ns = np.concatenate([np.empty(0, np.int64), *(item.times_ns for item in trajectories)])
        self._positions = np.concatenate([np.empty((0, 3)), *(item.positions for item in trajectories)])
        self._rotations = np.concatenate([np.empty((0, 4)), *(item.rotations for item in trajectories)])
        stretches = [item.stretches for item in trajectories if item.stretches is not None]
        self._stretches = np.concatenate([np.empty((0, 3, 3)), *stretches])
        self._is_stretched = np.array([item.stretches is not None for item in trajectories], bool)
        self._rigid_keys_before = np.cumsum(counts * ~self._is_stretched)
        # With times as ranks, a row and a time make one sorted integer that cannot overflow.
        self._distinct_ns, ranks = np.unique(self._times_ns, return_inverse=True)
        self._sort_keys = np.repeat(np.arange(len(counts)), counts) * len(self._distinct_ns) + ranks

    def matrices(self, rows: NDArray[np.intp], times_ns: NDArray[np.int64]) -> NDArray[np.float64]:
        """Returns the [rows, times, 4, 4] transforms of the trajectories numbered `rows`.

        `times_ns` is one array for all of them, or has a row for each.
        """
        keys = self._keys_after(rows, times_ns)[:, None] + _BEFORE_AND_AFTER
        keys = keys.clip(self._firsts[rows, None, None], self._lasts[rows, None, None])
        stretched = np.flatnonzero(self._is_stretched[rows])
        stretches = self._stretches[keys[stretched] - self._rigid_keys_before[rows[stretched], None, None]]
        ends = self._times_ns[keys], self._positions.take(keys, 0), self._rotations.take(keys, 0)
        return _blend(times_ns, *ends, stretched, stretches)

    def keys_between(self, rows: NDArray[np.intp], start_ns: int, end_ns: int) -> KeyTimes:
        """Returns the keys in (start, end] of the trajectories numbered `rows`. Their owners are indices of `rows`."""
        firsts, ends = self._keys_after(rows, np.array([start_ns, end_ns])).T
        counts = ends - firsts
        keys = np.repeat(ends - np.cumsum(counts), counts) + np.arange(counts.sum())
        repeats = (self._sort_keys[keys] == self._sort_keys[keys - 1]) & (keys > 0)
        return KeyTimes(np.repeat(np.arange(len(rows)), counts), self._times_ns[keys], repeats)

    def _keys_after(self, rows: NDArray[np.intp], times_ns: NDArray[np.int64]) -> NDArray[np.intp]:
        """Returns the [rows, times] index of the first key after each time."""
        ranks = self._distinct_ns.searchsorted(times_ns, "right")
        return self._sort_keys.searchsorted(rows[:, None] * len(self._distinct_ns) + ranks)


def evaluate(trajectories: Sequence[Trajectory], times_ns: NDArray[np.int64]) -> NDArray[np.float64]:
    """Returns the [trajectories, times, 4, 4] transforms of trajectories that change too often to be bundled."""
    key_times = np.empty((len(trajectories), 2, len(times_ns)), np.int64)
    positions, rotations = np.empty((*key_times.shape, 3)), np.empty((*key_times.shape, 4))
    stretches = {}
    for row, trajectory in enumerate(trajectories):
        keys = trajectory.times_ns.searchsorted(times_ns, "right") + _BEFORE_AND_AFTER
        if trajectory.velocities is not None:
            # An IMU reads the newest key at once, so its pose must round alike once there is a later one.
            keys[1] -= trajectory.times_ns.take(keys[0], mode="clip") == times_ns
        trajectory.times_ns.take(keys, 0, key_times[row], "clip")
        trajectory.positions.take(keys, 0, positions[row], "clip")
        trajectory.rotations.take(keys, 0, rotations[row], "clip")
        if trajectory.stretches is not None:
            stretches[row] = trajectory.stretches.take(keys, 0, mode="clip")
    stretched_rows = np.array(list(stretches))
    return _blend(times_ns, key_times, positions, rotations, stretched_rows, np.array(list(stretches.values())))


def _blend(
    times_ns: NDArray[np.int64],
    key_times: NDArray[np.int64],
    positions: NDArray[np.float64],
    rotations: NDArray[np.float64],
    stretched: NDArray[np.intp],
    stretches: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Returns the transforms between pairs of keys, which come as [trajectories, (before, after), times].

    `stretches` are those of the rows in `stretched`.
    """
    spans = key_times[:, 1] - key_times[:, 0]
    shares = np.where(spans > 0, (times_ns - key_times[:, 0]) / np.maximum(spans, 1), 0.0)[..., None]
    matrices = np.zeros((*spans.shape, 4, 4))
    linear = matrix_from_quaternion(slerp(rotations[:, 0], rotations[:, 1], shares))
    if len(stretched):
        linear[stretched] @= stretches[:, 0] + shares[stretched, ..., None] * (stretches[:, 1] - stretches[:, 0])
    matrices[..., :3, :3] = linear
    matrices[..., :3, 3] = positions[:, 0] + shares * (positions[:, 1] - positions[:, 0])
    matrices[..., 3, 3] = 1
    return matrices

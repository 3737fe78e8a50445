"""The poses of something that goes through some points at a steady speed."""

import math

import numpy as np
from numpy.typing import ArrayLike

from wpm_ros.core.pose import MAX_POSITION_M, Pose
from wpm_ros.core.rotations import Floats
from wpm_ros.core.timing import MAX_TIME_NS, NS_PER_S
from wpm_ros.scene.trajectory import Trajectory

MAX_POINTS = 100_000
MAX_SPEED_MPS = 1e3

_TURNING_NS = NS_PER_S * 3 // 10
"""How long it takes to face a new way, unless the next point comes sooner."""


def route(start_ns: int, start: Pose, points: ArrayLike, speed_mps: float, *, turns: bool) -> Trajectory:
    """Returns the keys from `start` through `points`. Raises ValueError for a bad point or speed.

    With `turns`, it stays upright and its +X turns to face the way that it goes. Otherwise it keeps its rotation.
    """
    if not isinstance(speed_mps, int | float | np.number) or not 0 < speed_mps <= MAX_SPEED_MPS:
        raise ValueError(f"speed should be above 0 and at most {MAX_SPEED_MPS:g} m/s, not {speed_mps!r}")
    positions = np.concatenate([[start.position], _checked_points(points, start.position[2])])
    seconds = np.cumsum(np.linalg.norm(np.diff(positions, axis=0), axis=1)) / float(speed_mps)
    if not seconds[-1] * NS_PER_S <= MAX_TIME_NS - start_ns:
        raise ValueError(f"at {speed_mps:g} m/s the path takes {seconds[-1]:.3g} s, which is beyond the clock's end")
    times_ns = start_ns + np.append(0, np.rint(seconds * NS_PER_S)).astype(np.int64)
    times_ns, distinct = np.unique(times_ns, return_index=True)
    straight = Trajectory(times_ns, positions[distinct], np.tile(start.rotation, (len(times_ns), 1)))
    return _facing_ahead(straight) if turns and len(times_ns) > 1 else straight


def length_m(keys: Trajectory) -> float:
    """Returns how far a trajectory goes."""
    return math.fsum(np.linalg.norm(np.diff(keys.positions, axis=0), axis=1))


def _checked_points(points: ArrayLike, height_m: float) -> Floats:
    try:
        array = np.array(points, np.float64)
    except (TypeError, ValueError):
        array = np.empty(0)
    if array.ndim != 2 or array.shape[1] not in (2, 3) or not 1 <= len(array) <= MAX_POINTS:
        raise ValueError(f"points should be a list of 1 to {MAX_POINTS:,} points, all (x, y, z) or all (x, y)")
    if not (np.abs(array) <= MAX_POSITION_M).all():
        raise ValueError(f"points should be finite, and within {MAX_POSITION_M:g} m")
    return array if array.shape[1] == 3 else np.column_stack([array, np.full(len(array), height_m)])


def _facing_ahead(straight: Trajectory) -> Trajectory:
    """Adds a key early in each leg, by which the turn toward the leg's end is done."""
    legs, durations_ns = np.diff(straight.positions, axis=0), np.diff(straight.times_ns)
    yaws = np.arctan2(legs[:, 1], legs[:, 0])
    headings = np.column_stack([np.zeros((len(legs), 2)), np.sin(yaws / 2), np.cos(yaws / 2)])
    headings = np.concatenate([straight.rotations[:1], headings])
    # A leg that goes straight up or down keeps the heading before it.
    has_heading = np.append(True, np.hypot(legs[:, 0], legs[:, 1]) > 1e-9)
    headings = headings[np.maximum.accumulate(np.arange(len(headings)) * has_heading)]

    turning = np.flatnonzero(durations_ns > _TURNING_NS)
    turned = straight.positions[turning] + legs[turning] * (_TURNING_NS / durations_ns[turning, None])
    return Trajectory(
        np.insert(straight.times_ns, turning + 1, straight.times_ns[turning] + _TURNING_NS),
        np.insert(straight.positions, turning + 1, turned, 0),
        np.insert(headings, turning + 1, headings[turning + 1], 0),
    )

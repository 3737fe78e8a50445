"""Tells ceilings and floors from other triangles, so that rviz2 can show the inside of a building.

Triangles are [triangles, 3, 3] arrays of world positions, in metres.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats

_MOST_SENSORS = 16
_CLEARANCE_M = 0.3
"""Anything nearer than this above a sensor is taken for its mount."""
_HEADROOM_M = 1.0
_LARGE_M2 = 4.0
_MIN_UPWARD_SHARE = 0.5
"""The vertical part of the normal of a surface that slopes by 60 degrees, as the steepest roofs do."""
_LEVEL_UPWARD_SHARE = 0.999


@dataclass(frozen=True)
class Roof:
    """What lies above the sensors when the scene starts."""

    covers_a_sensor: bool
    ceiling_above_m: float
    """The height above which a surface may be a ceiling."""
    floor_below_m: float
    """The height below which a surface may be a floor."""


def find_roof(surfaces: Sequence[Floats], sensor_positions: Floats) -> Roof:
    """Looks straight up from each sensor for the triangles of `surfaces`."""
    triangles = np.concatenate([np.empty((0, 3, 3)), *surfaces])
    lowest_m = float(sensor_positions[:, 2].min())
    for position in sensor_positions[:_MOST_SENSORS]:
        heights_m = _heights_over(triangles - position)
        heights_m = heights_m[heights_m > _CLEARANCE_M]
        if len(heights_m):
            return Roof(True, float(position[2] + heights_m.min() / 2), lowest_m)
    return Roof(False, lowest_m + _HEADROOM_M, lowest_m)


def is_ceiling(triangles: Floats, roof: Roof) -> NDArray[np.bool_]:
    """Returns a mask of the triangles overhead.

    Outdoors only large, level ones count. Trees then stay whole, and a building that the robot may enter is open.
    """
    areas_m2, upward_shares = _areas_and_upward_shares(triangles)
    overhead = triangles[:, :, 2].mean(1) > roof.ceiling_above_m
    if roof.covers_a_sensor:
        return overhead & (upward_shares > _MIN_UPWARD_SHARE)
    return overhead & (upward_shares > _LEVEL_UPWARD_SHARE) & (areas_m2 > _LARGE_M2)


def is_floor(triangles: Floats, roof: Roof) -> NDArray[np.bool_]:
    _, upward_shares = _areas_and_upward_shares(triangles)
    return (triangles[:, :, 2].mean(1) <= roof.floor_below_m) & (upward_shares > _MIN_UPWARD_SHARE)


def _areas_and_upward_shares(triangles: Floats) -> tuple[Floats, Floats]:
    """Returns each triangle's area, and the size of its unit normal's Z."""
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    lengths = np.linalg.norm(normals, axis=1)
    return lengths / 2, np.abs(normals[:, 2]) / lengths.clip(1e-30)


def _heights_over(triangles: Floats) -> Floats:
    """Returns the heights at which the Z axis passes through the triangles."""
    following, opposite = np.roll(triangles, -1, 1), np.roll(triangles, -2, 1)
    # Seen from above, a corner's barycentric weight is the area between the origin and the other two corners.
    weights = following[..., 0] * opposite[..., 1] - following[..., 1] * opposite[..., 0]
    totals = weights.sum(1)
    crossed = (totals != 0) & (weights * totals[:, None] >= 0).all(1)
    return (weights[crossed] * triangles[crossed, :, 2]).sum(1) / totals[crossed]

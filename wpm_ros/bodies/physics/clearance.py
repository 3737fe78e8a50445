"""How near a body comes to obstacles."""

import math

import numpy as np
from numpy.typing import NDArray

from wpm_ros.bodies.physics.body import SimulatedBody
from wpm_ros.bodies.physics.distances import least_distance
from wpm_ros.bodies.physics.moving import MoverPoses
from wpm_ros.bodies.physics.still import StillSurfaces
from wpm_ros.core.rotations import Floats

_REACHES_M = (1.0, 4.0, 16.0, 64.0)
"""The search widens in these steps. Beyond the last, a clearance is infinite."""


def least_clearance(
    body: SimulatedBody,
    poses: dict[SimulatedBody, Floats],
    still: StillSurfaces,
    movers: MoverPoses | None,
    limit_m: float,
) -> float:
    """Returns a body's least clearance at some times, or `limit_m` if that is less. `poses` are all bodies' then."""
    own = poses[body]
    if not len(body.outline):
        return limit_m
    for other, theirs in poses.items():
        if other is not body and _gaps_m(body, own, theirs[:, :3, 3], other.radius_m).min() < limit_m:
            limit_m = least_distance(body, np.linalg.inv(theirs) @ own, other.corners, limit_m)
    limit_m = _to_still(body, own, still, limit_m)
    if movers:
        gaps_m = np.where(movers.is_there, _gaps_m(body, own, movers.centers, movers.radii_m[:, None]), np.inf)
        for row in gaps_m.min(1).argsort(kind="stable").tolist():
            is_near: NDArray[np.bool_] = gaps_m[row] < limit_m
            if not is_near.any():
                break
            relative = np.linalg.inv(movers.poses[row, is_near]) @ own[is_near]
            limit_m = least_distance(body, relative, movers.movers[row].corners, limit_m)
    return limit_m if limit_m < _REACHES_M[-1] else math.inf


def _gaps_m(body: SimulatedBody, poses: Floats, centers: Floats, radii_m: Floats | float) -> Floats:
    """Returns the distances between bounding spheres."""
    return np.asarray(np.linalg.norm(centers - poses[:, :3, 3], axis=-1) - radii_m - body.radius_m)


def _to_still(body: SimulatedBody, poses: Floats, still: StillSurfaces, limit_m: float) -> float:
    positions = poses[:, :3, 3]
    tilt = float(np.hypot(poses[:, 2, 0], poses[:, 2, 1]).max())
    for reach_m in _REACHES_M:
        across_m = min(reach_m, limit_m) + body.radius_m
        margins = np.array([across_m, across_m, body.radius_m + tilt * across_m])
        corners, _ = still.triangles(np.array([[positions.min(0) - margins, positions.max(0) + margins]]))
        limit_m = least_distance(body, poses, corners, limit_m)
        if limit_m <= reach_m:
            break
    return limit_m

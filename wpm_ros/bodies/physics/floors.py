"""Whether a base has anything to stand on."""

import numpy as np

from wpm_ros.bodies.physics.body import SimulatedBody
from wpm_ros.bodies.physics.moving import MoverPoses
from wpm_ros.bodies.physics.still import StillSurfaces, overlaps, triangle_boxes
from wpm_ros.bodies.physics.surfaces import transformed

_STEEPEST = 0.3
"""The least vertical part of the normal of a floor."""


def has_floor(body: SimulatedBody, still: StillSurfaces, movers: MoverPoses | None) -> bool:
    """Says whether the box around any triangle that is not a wall reaches below the middle of a body."""
    x, y, z = body.state.position
    reach_m = float(np.abs(body.outline).max(initial=0.0))
    middle_m = z + (body.bottom_m + body.top_m) / 2
    column = np.array([[[x - reach_m, y - reach_m, -np.inf], [x + reach_m, y + reach_m, middle_m]]])
    parts = [still.triangles(column)[0]]
    if movers:
        centers, radii_m = movers.centers[:, 0], movers.radii_m[:, None]
        near = np.flatnonzero(overlaps(centers - radii_m, centers + radii_m, column))
        parts += [transformed(movers.poses[row, 0], movers.movers[row].corners) for row in near.tolist()]
    corners = np.concatenate(parts)
    corners = corners[overlaps(*triangle_boxes(corners), column)]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    return bool((np.abs(normals[:, 2]) > _STEEPEST * np.linalg.norm(normals, axis=1)).any())

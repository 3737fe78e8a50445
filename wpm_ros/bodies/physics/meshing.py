"""Preparing loose triangles for an engine that works in single precision."""

import numpy as np
import rapier3d as rapier
from numpy.typing import NDArray

from wpm_ros.bodies.physics.still import overlaps, triangle_boxes
from wpm_ros.bodies.physics.surfaces import Rows
from wpm_ros.core.rotations import Floats

_LONGEST_EDGE_M = 24.0
_LEVEL = 0.7
"""The least vertical part of the normal of a triangle that things can rest on."""


def cut_to(boxes: Floats, corners: Floats, rows: Rows) -> tuple[Floats, Rows]:
    """Halves long triangles, and drops the halves outside the boxes, until no corner is far from those."""
    kept_corners, kept_rows = [corners[:0]], [rows[:0]]
    while len(corners):
        lengths = np.linalg.norm(np.roll(corners, -1, 1) - corners, axis=2)
        is_long = lengths.max(1) > _LONGEST_EDGE_M
        kept_corners.append(corners[~is_long])
        kept_rows.append(rows[~is_long])
        order = (lengths[is_long].argmax(1)[:, None] + np.arange(3)) % 3
        start, end, apex = np.take_along_axis(corners[is_long], order[..., None], 1).transpose(1, 0, 2)
        middle = (start + end) / 2
        corners = np.concatenate([np.stack([start, middle, apex], 1), np.stack([middle, end, apex], 1)])
        is_inside = overlaps(*triangle_boxes(corners), boxes)
        corners, rows = corners[is_inside], np.tile(rows[is_long], 2)[is_inside]
    return np.concatenate(kept_corners), np.concatenate(kept_rows)


def welded_mesh(corners: Floats, *, is_smoothed: bool) -> tuple[rapier.SharedShape, Rows] | None:
    """Returns one two-sided mesh and which of the triangles it has, in its order. None means that none has an area.

    Boxes glide over the seams of a smoothed mesh, if its triangles share their vertices and wind alike. But the free
    edge of a smoothed sheet stops nothing.
    """
    points = corners.astype(np.float32)
    normals = np.cross(points[:, 1] - points[:, 0], points[:, 2] - points[:, 0])
    areas = np.linalg.norm(normals, axis=1)
    faces_down = normals[:, 2] < -_LEVEL * areas
    points[faces_down] = points[faces_down, ::-1]
    kept = np.flatnonzero(areas > 1e-12)
    if not len(kept):
        return None
    vertices, indices = welded(points[kept])
    flags = rapier.TriMeshFlags.FIX_INTERNAL_EDGES_TWO_SIDED if is_smoothed else None
    return rapier.SharedShape.trimesh(vertices, indices.astype(np.uint32), flags), kept


def welded(corners: NDArray[np.floating]) -> tuple[NDArray[np.float32], Rows]:
    """Returns the distinct vertices of [triangles, 3, 3], and the [triangles, 3] indices of the corners in them."""
    points = np.ascontiguousarray(corners, np.float32) + np.float32(0)  # This turns -0 into 0.
    vertices, indices = np.unique(points.reshape(-1, 3).view("V12").ravel(), return_inverse=True)
    return vertices.view(np.float32).reshape(-1, 3), indices.reshape(-1, 3)

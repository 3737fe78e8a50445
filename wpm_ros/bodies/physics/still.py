"""The surfaces that stand still, from which the triangles near a body are picked."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from wpm_ros.bodies.physics.surfaces import Rows, Surfaces, transformed
from wpm_ros.core.rotations import Floats
from wpm_ros.scene.motion import Motion

_RUN = 128
"""How many consecutive triangles of a mesh share a bounding box."""


class StillSurfaces:
    """This finds the triangles in a box, so that the engine never has to hold a whole town."""

    def __init__(self, surfaces: Surfaces, motion: Motion) -> None:
        self.surfaces = surfaces
        self.is_still = np.ones(len(surfaces.nodes), bool)
        """Which rows count. The others move, belong to a body or have been removed."""
        self._to_world = motion.anchoring.offsets[surfaces.nodes] @ surfaces.matrices
        boxes = np.array([(mesh.points.min(0), mesh.points.max(0)) for mesh in surfaces.meshes]).reshape(-1, 2, 3)
        self._lows, self._highs = _moved_boxes(self._to_world, *boxes[surfaces.mesh_rows].transpose(1, 0, 2))
        self._run_boxes = cache(self._find_run_boxes)

    def triangles(self, boxes: Floats) -> tuple[Floats, Rows]:
        """Returns the [triangles, 3, 3] corners that may be in any of [boxes, (low, high), 3], and each one's row."""
        corners, rows = [np.empty((0, 3, 3))], [np.empty(0, np.intp)]
        near = np.flatnonzero(self.is_still & overlaps(self._lows, self._highs, boxes))
        for mesh_row in np.unique(self.surfaces.mesh_rows[near]).tolist():
            mesh, copies = self.surfaces.meshes[mesh_row], near[self.surfaces.mesh_rows[near] == mesh_row]
            run_boxes = _moved_boxes(self._to_world[copies, None], *self._run_boxes(mesh_row))
            for row, is_near in zip(copies.tolist(), overlaps(*run_boxes, boxes), strict=True):
                picked = mesh.triangles[is_near.repeat(_RUN)[: len(mesh.triangles)]]
                corners.append(transformed(self._to_world[row], mesh.points[picked.ravel()]).reshape(-1, 3, 3))
                rows.append(np.full(len(picked), row))
        found = np.concatenate(corners)
        is_inside = overlaps(*triangle_boxes(found), boxes)
        return found[is_inside], np.concatenate(rows)[is_inside]

    def _find_run_boxes(self, mesh_row: int) -> tuple[Floats, Floats]:
        mesh = self.surfaces.meshes[mesh_row]
        corners = mesh.points[mesh.triangles.ravel()]
        starts = np.arange(0, len(corners), 3 * _RUN)
        return np.minimum.reduceat(corners, starts), np.maximum.reduceat(corners, starts)


def triangle_boxes(corners: Floats) -> tuple[Floats, Floats]:
    """Returns the low and the high corner of each triangle's bounding box."""
    first, second, third = corners.transpose(1, 0, 2)
    return np.minimum(np.minimum(first, second), third), np.maximum(np.maximum(first, second), third)


def overlaps(lows: Floats, highs: Floats, boxes: Floats) -> NDArray[np.bool_]:
    """Says which of the boxes from [..., 3] `lows` to `highs` meet any of [boxes, (low, high), 3]."""
    found = np.zeros(lows.shape[:-1], bool)
    for low, high in boxes:
        meets = (lows <= high) & (highs >= low)
        found |= meets[..., 0] & meets[..., 1] & meets[..., 2]
    return found


def _moved_boxes(matrices: Floats, lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
    linear = matrices[..., :3, :3]
    centers = np.einsum("...ij,...j->...i", linear, (lows + highs) / 2) + matrices[..., :3, 3]
    # The margin covers the rounding of single-precision points.
    halves = np.einsum("...ij,...j->...i", np.abs(linear), (highs - lows) / 2 + 1e-6 * (np.abs(lows) + np.abs(highs)))
    return centers - halves, centers + halves
